//! Acknowledgements on disk. `docs/recordings.md` has the format.

use std::{
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::FileError;
use crate::model::{Acknowledgement, Acknowledgements, Time};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    acknowledgements: Acknowledgements,
}

pub fn default_path() -> Option<PathBuf> {
    let folders = super::folders()?;
    Some(folders.state_dir().unwrap_or(folders.data_local_dir()).join("acknowledgements.json"))
}

pub fn load(path: &Path) -> Result<Acknowledgements, FileError> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Acknowledgements::default()),
        bytes => bytes.map_err(|error| FileError::new(path, error))?,
    };
    let damaged = |error| FileError::new(path, format!("the file is damaged ({error}); move it away to start afresh"));
    let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
    if value["version"].as_u64() > Some(VERSION) {
        return Err(FileError::new(path, "the file is from a newer queuewatch; upgrade to use it"));
    }
    Ok(serde_json::from_value::<Stored>(value).map_err(damaged)?.acknowledgements)
}

/// Reads the file again first, so that another dashboard's entries are kept and a damaged file is never replaced.
pub fn save(path: &Path, changes: &[Acknowledgement], now: Time) -> Result<(), FileError> {
    let mut acknowledgements = load(path)?;
    acknowledgements.apply(changes, now);
    let write = || {
        let folder = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&serde_json::to_vec_pretty(&Stored { version: VERSION, acknowledgements })?)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(std::io::Error::from)
    };
    write().map_err(|error| FileError::new(path, error))
}
