//! The one loop that polls and judges, and the sinks that it feeds. No sink can hold the loop up.

mod background;
mod hook;
mod recorder;
mod session;

use std::sync::Arc;

pub use background::{Background, Handle, with_runtime};
pub use hook::Hook;
pub use recorder::RecordingSink;
pub use session::{Command, Session, Setup};

use crate::{config::Config, engine::Engine, model::Observation};

/// Something that is told what the loop sees. It must return at once, and do any slow work elsewhere.
pub trait Sink: Send {
    /// The engine has just taken this in, and holds its news.
    fn observed(&mut self, _observation: &Observation, _engine: &Engine) {}

    /// A round of observations is over, or the settings have changed.
    fn settled(&mut self, _engine: &Engine) {}

    /// The engine has judged everything again under these settings, and holds its news.
    fn retuned(&mut self, _config: &Config, _engine: &Engine) {}
}

/// Shows a standing message on a topic, or withdraws it with `None`. It never waits.
pub type Warn = Arc<dyn Fn(&'static str, Option<String>) + Send + Sync>;
