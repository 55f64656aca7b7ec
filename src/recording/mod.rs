//! Recordings: observations as JSON Lines, in one gzip member for each batch. `docs/recordings.md` has the format.

mod player;
mod reader;
mod writer;

use std::path::{Path, PathBuf};

pub use player::Player;
pub use reader::{ReadError, Reader};
use serde::{Deserialize, Serialize};
pub use writer::Recorder;

use crate::model::{Mode, Time};

const FORMAT: &str = "queuewatch-recording";
const VERSION: u32 = 2;
const MEGABYTE: u64 = 1 << 20;
/// The text after which a recording goes on in a new file.
pub const ROTATE_AT: u64 = 128 * MEGABYTE;

/// The first line of each file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    format: String,
    version: u32,
    pub mode: Mode,
    /// The same in every part of one recording.
    pub started: Time,
    part: u32,
}

/// `night.jsonl.gz` goes on in `night-2.jsonl.gz`, and that in `night-3.jsonl.gz`.
fn later_part(path: &Path, part: u32, later: u32) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
    let stem = stem.strip_suffix(&format!("-{part}")).filter(|_| part > 1).unwrap_or(stem);
    path.with_file_name(format!("{stem}-{later}{extensions}"))
}
