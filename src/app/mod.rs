//! The one loop that polls and judges, and the sinks that it feeds. No sink can hold the loop up.

mod background;
pub mod delivery;
mod quiet;
mod recorder;
pub mod server;
mod session;
mod share;

use std::sync::Arc;

pub use background::{Background, Handle, with_runtime};

pub use quiet::QuietKeeper;
pub use recorder::RecordingSink;
pub use session::{Command, Session, Setup};
pub use share::share;

use crate::{
    config::Config,
    engine::Engine,
    model::{Fact, Observation},
};

/// Something that is told what the loop sees. It must return at once, and do any slow work elsewhere.
pub trait Sink: Send {
    /// The engine has just taken this in, and holds its news.
    fn observed(&mut self, _observation: &Observation, _engine: &Engine) {}

    /// A round of observations is over, or the settings have changed.
    fn settled(&mut self, _engine: &Engine) {}

    /// The engine has judged everything again under these settings, and holds its news.
    fn retuned(&mut self, _config: &Config, _engine: &Engine) {}

    /// The next thing that it has learnt of earlier runs, for the engine to take in.
    fn recalled(&mut self) -> Option<Fact> {
        None
    }
}

/// Shows a standing message on a topic, or withdraws it with `None`. It never waits.
pub type Warn = Arc<dyn Fn(&str, Option<String>) + Send + Sync>;
