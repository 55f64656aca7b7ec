//! The flags, the environment and the configuration file, merged in that order of precedence.

use std::{
    fs::OpenOptions,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow};
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use super::Options;
use crate::{
    app::delivery::Store,
    config::{self, Config, edits::Edits, store, theme},
    rules::Clause,
    ui::Theme,
};

pub struct Context {
    pub options: Options,
    pub patterns: Vec<String>,
    pub config: Config,
    pub theme: Theme,
    /// The files whose edits apply while running.
    files: Vec<PathBuf>,
    edits: Edits,
}

impl Context {
    pub fn new(options: Options, patterns: Vec<String>) -> Result<Self> {
        options.log_file.as_deref().map(start_log).transpose()?;
        let config = load(&options)?;
        let (theme, files) = (load_theme(&options, &config)?, files(&options, &config));
        Ok(Self { edits: Edits::new(&files), options, patterns, config, theme, files })
    }

    /// Reads the files again if they were edited, and says how that went. If they are wrong, nothing changes.
    pub fn take_edits(&mut self) -> Option<Result<&'static str, String>> {
        let is_edited = self.edits.have_settled(|| self.files.clone());
        is_edited.then(|| self.reload().map_err(|error| format!("{error}; the last good settings stay")))
    }

    fn reload(&mut self) -> Result<&'static str> {
        let config = load(&self.options)?;
        // A theme that is wrong is watched too, so that mending it is noticed.
        self.files = files(&self.options, &config);
        self.theme = load_theme(&self.options, &config)?;
        let old = std::mem::replace(&mut self.config, config);
        let [before, after] = [&old, &self.config].map(|it| (&it.targets, it.mouse, it.reads_function_timeouts));
        Ok(if before == after {
            "the configuration was reloaded"
        } else {
            "reloaded; targets, mouse and function_timeouts change on restart"
        })
    }

    /// What tells this watch from the user's others. It outlives an edit to the configuration.
    pub fn store(&self) -> Store {
        let Options { profile, region, tag, kind, .. } = &self.options;
        let file = config_path(&self.options).and_then(|path| std::path::absolute(path).ok()).unwrap_or_default();
        let tags = tag.iter().map(|tag| Clause::from(tag.clone()).to_string());
        let mut choices: Vec<_> = [profile, region, &self.patterns]
            .into_iter()
            .flatten()
            .cloned()
            .chain(tags)
            .chain(kind.iter().map(ToString::to_string))
            .collect();
        choices.sort();
        Store { folder: store::folder(), configuration: file.display().to_string(), selection: choices.join(" ") }
    }

    pub fn timeout(&self) -> Duration {
        const DEFAULT: Duration = Duration::from_secs(45);
        self.options.timeout.map_or(DEFAULT, Duration::from_secs_f64)
    }
}

pub fn config_path(options: &Options) -> Option<PathBuf> {
    options.config.clone().or_else(config::default_path)
}

/// A theme's path is relative to where it was written: the command line, or the configuration file.
fn theme_folder(options: &Options) -> PathBuf {
    let is_typed_path = options.theme.as_deref().is_some_and(theme::is_path);
    config_path(options).filter(|_| !is_typed_path).and_then(|path| Some(path.parent()?.into())).unwrap_or_default()
}

fn files(options: &Options, config: &Config) -> Vec<PathBuf> {
    let folder = theme_folder(options);
    // The folder's own date shows that a theme has been added.
    [config_path(options), theme::file(&config.theme, &folder), Some(folder.join("themes"))]
        .into_iter()
        .flatten()
        .collect()
}

fn load_theme(options: &Options, config: &Config) -> Result<Theme> {
    theme::load(&config.theme, &theme_folder(options)).map_err(|message| anyhow!(message))
}

fn load(options: &Options) -> Result<Config> {
    let path = config_path(options).filter(|path| options.config.is_some() || path.exists());
    let mut config = path.as_deref().map(Config::load).transpose()?.unwrap_or_default();
    config.theme = options.theme.clone().unwrap_or(config.theme);
    config.ascii = options.ascii.then_some(true).or(config.ascii);
    config.zone = options.time_zone.unwrap_or(config.zone);
    config.spending.usd_per_day = options.budget.unwrap_or(config.spending.usd_per_day);
    config.reads_function_timeouts |= options.function_timeouts;
    Ok(config)
}

/// Only our own events are logged: the SDK's can hold headers and bodies.
fn start_log(path: &Path) -> Result<()> {
    let file = OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)
        .with_context(|| format!("cannot open the log file {}", path.display()))?;
    let format =
        tracing_subscriber::fmt::layer().with_writer(Mutex::new(file)).with_target(false).log_internal_errors(false);
    tracing_subscriber::registry()
        .with(format)
        .with(Targets::new().with_target("queuewatch", tracing::Level::INFO))
        .try_init()?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), "started");
    Ok(())
}
