//! Acknowledgements on disk. `docs/formats.md` has the format.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{
    FileError,
    store::{self, Stored},
};
use crate::{
    model::{Acknowledgement, Acknowledgements, Time},
    stored,
};

#[derive(Default, Serialize, Deserialize)]
struct File {
    #[serde(with = "stored::via::<Vec<stored::Acknowledgement>>")]
    acknowledgements: Vec<Acknowledgement>,
}

impl Stored for File {
    const VERSION: u64 = 1;
}

/// Its name in the state folder.
pub const FILE: &str = "acknowledgements.json";

pub fn default_path() -> Option<PathBuf> {
    Some(store::folder()?.join(FILE))
}

pub fn load(path: &Path) -> Result<Acknowledgements, FileError> {
    store::load(path).map(|file: File| Acknowledgements(file.acknowledgements))
}

pub fn save(path: &Path, changes: &[Acknowledgement], now: Time) -> Result<(), FileError> {
    store::update(path, |file: &mut File| {
        let mut all = Acknowledgements(std::mem::take(&mut file.acknowledgements));
        all.apply(changes, now);
        file.acknowledgements = all.0;
    })
}
