//! Small versioned JSON files in the state folder, which are safe under kills and between processes.

use std::{
    fs::{DirBuilder, File, Permissions},
    io::{self, BufWriter, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::FileError;

pub trait Stored: Default + Serialize + DeserializeOwned {
    const VERSION: u64;
    /// Who may read and write it, where the folder lets them in.
    const MODE: u32 = 0o600;
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    content: T,
}

pub fn folder() -> Option<PathBuf> {
    let folders = super::folders()?;
    Some(folders.state_dir().unwrap_or(folders.data_local_dir()).into())
}

pub fn load<T: Stored>(path: &Path) -> Result<T, FileError> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
        bytes => bytes.map_err(|error| FileError::new(path, error))?,
    };
    let damaged = |error: serde_json::Error| {
        FileError::new(path, format!("the file is damaged at line {}; move it away to start afresh", error.line()))
            .damaged()
    };
    if serde_json::from_slice::<Versioned<serde::de::IgnoredAny>>(&bytes).map_err(damaged)?.version > T::VERSION {
        return Err(FileError::new(path, "the file is from a newer queuewatch; upgrade to use it"));
    }
    serde_json::from_slice(&bytes).map_err(damaged)
}

/// The file that stands for the right to write `path`, which is itself replaced at each write.
pub fn lock_file(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))?;
    let lock = path.with_extension("lock");
    match File::create_new(&lock) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => File::open(lock),
        // It holds nothing, and whoever shares the folder must be able to open it.
        file => file.and_then(|file| file.set_permissions(Permissions::from_mode(0o644)).map(|()| file)),
    }
}

/// Replaces the file whole or not at all. The caller holds its lock.
pub fn write<T: Stored>(path: &Path, content: &T) -> Result<(), FileError> {
    let write = || {
        // One name, so that kills leave no pile of half-written files.
        let next = path.with_extension("next");
        // It is made anew, so that a link which was left in a shared folder is not followed.
        let _ = std::fs::remove_file(&next);
        let mut file = BufWriter::new(File::options().create_new(true).write(true).mode(T::MODE).open(&next)?);
        file.get_ref().set_permissions(Permissions::from_mode(T::MODE))?;
        serde_json::to_writer(&mut file, &Versioned { version: T::VERSION, content })?;
        file.flush()?;
        file.get_ref().sync_all()?;
        std::fs::rename(next, path)
    };
    write().map_err(|error| FileError::new(path, error))
}

/// Reads the file again under its lock, so that another process's change is kept and a damaged file is never replaced.
pub fn update<T: Stored>(path: &Path, change: impl FnOnce(&mut T)) -> Result<(), FileError> {
    let _lock =
        lock_file(path).and_then(|file| file.lock().map(|()| file)).map_err(|error| FileError::new(path, error))?;
    let mut content = load(path)?;
    change(&mut content);
    write(path, &content)
}
