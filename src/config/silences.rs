//! Silences on disk. `docs/formats.md` has the format.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use super::{
    FileError,
    store::{self, Stored},
};
use crate::{
    model::{Silence, Text, Time},
    stored,
};

/// Its name in a state folder.
pub const FILE: &str = "silences.json";
/// The folder that the packaged service shares with the members of its group.
const SHARED: &str = "/var/lib/queuewatch/shared";

#[derive(Default, Serialize, Deserialize)]
struct File {
    #[serde(with = "stored::via::<Vec<stored::Silence>>")]
    silences: Vec<Silence>,
}

impl Stored for File {
    const VERSION: u64 = 1;
    const MODE: u32 = 0o660;
}

/// The files whose silences count, with the one that new silences go to first.
pub fn paths() -> Vec<PathBuf> {
    let shared = Some(PathBuf::from(SHARED)).filter(|folder| folder.read_dir().is_ok());
    shared.into_iter().chain(store::folder()).map(|folder| folder.join(FILE)).collect()
}

/// Whether the packaged service is installed, and this user cannot write where it reads.
pub fn is_service_out_of_reach() -> bool {
    Path::new(SHARED).parent().is_some_and(Path::exists) && Path::new(SHARED).read_dir().is_err()
}

/// Short enough to type.
pub fn new_id(patterns: &[Text], now: Time) -> Text {
    let hash = Sha1::digest(format!("{patterns:?} {now:?} {}", std::process::id()));
    format!("{:02x}{:02x}{:02x}", hash[0], hash[1], hash[2]).into()
}

pub fn load(path: &Path) -> Result<Vec<Silence>, FileError> {
    store::load(path).map(|file: File| file.silences)
}

/// Replaces the silence of the same id. Any that has run out is removed.
pub fn save(path: &Path, silence: Silence, now: Time) -> Result<(), FileError> {
    store::update(path, |file: &mut File| {
        file.silences.retain(|old| old.id != silence.id);
        file.silences.push(silence);
        file.silences.retain(|silence| silence.until > now);
    })
}
