//! Finds a theme by name. A user's theme is a patch over a built-in one.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{
    document,
    table::Table,
    values::{Choice, Form, Parsed, Typed, unknown},
};
use crate::ui::{Colour, Ink, Theme};

pub const BUILT_IN: [(&str, &str); 7] = [
    ("default", include_str!("../../themes/default.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("colour-blind", include_str!("../../themes/colour-blind.toml")),
    ("nord", include_str!("../../themes/nord.toml")),
    ("gruvbox", include_str!("../../themes/gruvbox.toml")),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ThemeFile {
    base: Option<Typed<BuiltIn>>,
    #[serde(default, alias = "colors")]
    colours: Table<Choice<Ink>, Typed<Parsed<Colour>>>,
}

struct BuiltIn;

impl Form for BuiltIn {
    type Value = Theme;
    const EXAMPLE: &'static str = "dark";

    fn read(name: &str) -> Result<Theme, String> {
        let plain = name.to_lowercase().replace(['_', ' '], "-").replace("color", "colour");
        let (_, text) = BUILT_IN
            .iter()
            .find(|(name, _)| *name == plain)
            .ok_or_else(|| unknown("theme", name, BUILT_IN.iter().map(|(name, _)| name)))?;
        let file = document::parse(text, Path::new(name)).map_err(|error| error.to_string())?;
        Ok(patched(Theme::default(), file))
    }
}

fn patched(fallback: Theme, file: ThemeFile) -> Theme {
    file.colours
        .0
        .into_iter()
        .fold(file.base.map_or(fallback, |base| base.0), |theme, (ink, colour)| theme.with(ink, colour.0))
}

pub fn is_path(name: &str) -> bool {
    name.contains('/') || Path::new(name).extension().is_some()
}

/// The file that a theme's name stands for, if it is the user's. `folder` holds the configuration.
pub fn file(name: &str, folder: &Path) -> Option<PathBuf> {
    let is_path = is_path(name);
    let path = if is_path { folder.join(name) } else { folder.join("themes").join(format!("{name}.toml")) };
    (is_path || path.exists()).then_some(path)
}

pub fn load(name: &str, folder: &Path) -> Result<Theme, String> {
    let Some(path) = file(name.trim(), folder) else { return BuiltIn::read(name.trim()) };
    // A file named after a built-in theme patches that one.
    let fallback = BuiltIn::read(name).or_else(|_| BuiltIn::read("default"))?;
    let file = document::read(&path).and_then(|text| document::parse(&text, &path));
    file.map(|file| patched(fallback, file)).map_err(|error| error.to_string())
}
