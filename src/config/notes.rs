//! Notes on disk, so that they outlive a dashboard that was not recording. `docs/formats.md` has the format.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    FileError,
    store::{self, Stored},
};
use crate::model::{DAY, Seconds, TargetLabel, Text, Time};

/// As long as the charts go back.
const KEPT: Seconds = 14 * DAY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub at: Time,
    pub text: Text,
    /// The profiles and Regions that were being watched.
    pub places: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct File {
    notes: Vec<Note>,
}

impl Stored for File {
    const VERSION: u64 = 1;
}

pub fn default_path() -> Option<PathBuf> {
    Some(store::folder()?.join("notes.json"))
}

pub fn place(target: &TargetLabel) -> String {
    format!("{} {}", target.profile.as_deref().unwrap_or("default"), target.region)
}

/// Those that were made while any of these places was watched.
pub fn load(path: &Path, places: &[String], now: Time) -> Result<Vec<Note>, FileError> {
    let File { mut notes } = store::load(path)?;
    notes.retain(|note| now - note.at < KEPT && note.places.iter().any(|place| places.contains(place)));
    Ok(notes)
}

pub fn add(path: &Path, note: Note) -> Result<(), FileError> {
    store::update(path, |file: &mut File| {
        file.notes.retain(|old| note.at - old.at < KEPT);
        file.notes.push(note);
    })
}
