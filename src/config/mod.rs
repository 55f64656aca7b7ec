//! What the user keeps on disk: the configuration, themes, acknowledgements, silences and notes.

pub mod acknowledgements;
mod document;
pub mod edits;
mod file;
pub mod notes;
pub mod route;
pub mod silences;
pub mod store;
mod table;
mod target;
#[cfg(test)]
mod tests;
pub mod theme;
mod tuning;
pub mod values;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

pub use document::FileError;
use file::File;

use crate::{
    collect::Spending,
    model::{Kind, Text, Zone},
    rules::{Clause, Pattern, Policies, TagFilter},
    ui::Keys,
};

/// The commented file that `config init` writes. As it stands, it changes nothing.
pub const EXAMPLE: &str = include_str!("../../config/config.toml");

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub theme: String,
    pub ascii: Option<bool>,
    pub mouse: bool,
    pub zone: Zone,
    pub spending: Spending,
    pub targets: Vec<TargetConfig>,
    pub policies: Arc<Policies>,
    pub reads_function_timeouts: bool,
    pub notify: Notify,
    pub routes: Vec<route::Route>,
    pub keys: Keys,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetConfig {
    /// A name, or a glob of them.
    pub profile: Option<String>,
    pub accounts: Option<Accounts>,
    pub regions: Vec<String>,
    pub include: Vec<Clause>,
    pub exclude: Vec<Pattern>,
    pub tags: Vec<TagFilter>,
    /// All, if empty.
    pub kinds: Vec<Kind>,
}

/// The accounts in which a role is assumed.
#[derive(Clone, Debug, PartialEq)]
pub struct Accounts {
    /// On their ids or their names.
    pub patterns: Vec<Pattern>,
    /// Its name, after any path.
    pub role: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Notify {
    pub bell: bool,
    pub title: bool,
    pub desktop: bool,
    /// A program and its arguments, or nothing.
    pub command: Vec<String>,
    pub timeout: Duration,
}

impl Default for Config {
    fn default() -> Self {
        File::default().into()
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, FileError> {
        let text = document::read(path)?;
        let file: File = document::parse(&text, path)?;
        // A theme of the user's own reports its faults with its own path.
        let folder = path.parent().unwrap_or(path);
        if let Some(name) = file.theme.as_ref().filter(|name| theme::file(name.get_ref(), folder).is_none()) {
            theme::load(name.get_ref(), folder)
                .map_err(|message| FileError::new(path, message).at(&text, name.span().start))?;
        }
        Ok(file.into())
    }

    pub fn parse(text: &str) -> Result<Self, FileError> {
        document::parse::<File>(text, Path::new("config.toml")).map(Self::from)
    }
}

fn folders() -> Option<directories::ProjectDirs> {
    directories::ProjectDirs::from("", "", "queuewatch")
}

pub fn default_path() -> Option<PathBuf> {
    Some(folders()?.config_dir().join("config.toml"))
}

/// Who is acknowledging or silencing.
pub fn user() -> Option<Text> {
    let named = |variable| std::env::var(variable).ok().filter(|user| !user.is_empty());
    ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(named).map(Text::from)
}

pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(File).as_value())
}
