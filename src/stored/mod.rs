//! What is written to disk, as types of its own. `docs/formats.md` describes the files.
//!
//! Each type here has a namesake in `model`, which is free to change. When it does, its conversion stops compiling, and
//! the type here keeps the stored spelling with `#[serde(rename)]` or `#[serde(default)]`.

mod alerts;
mod aliases;
mod facts;
mod format;
mod names;
mod resources;

pub use alerts::{Acknowledgement, Finding, Incident, Silence};
pub use aliases::{Aliases, Anonymous};
pub use facts::Observation;
pub use format::{Format, via};
pub use names::{Extent, Mode, Severity};
