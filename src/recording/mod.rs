//! Recordings: observations as JSON Lines, in one gzip member for each batch. `docs/formats.md` has the format.

mod parts;
mod player;
mod reader;
mod tape;
mod writer;

pub use player::Player;
pub use reader::{ReadError, Reader};
use serde::{Deserialize, Serialize};
pub use tape::Tape;
pub use writer::{Keep, Recorder};

use crate::{
    model::{Mode, Time},
    stored,
};

const FORMAT: &str = "queuewatch-recording";
const VERSION: u32 = 3;
const MEGABYTE: u64 = 1 << 20;
/// The text after which a recording goes on in a new file.
pub const ROTATE_AT: u64 = 128 * MEGABYTE;

/// The first line of each file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    format: String,
    version: u32,
    #[serde(with = "stored::via::<stored::Mode>")]
    pub mode: Mode,
    /// The same in every part of one recording.
    pub started: Time,
    part: u32,
}
