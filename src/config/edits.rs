//! Notices edits to files.

use std::{
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

const LOOK_EVERY: Duration = Duration::from_millis(800);

type Stamps = Vec<Option<(SystemTime, u64)>>;

pub struct Edits {
    applied: Stamps,
    seen: Stamps,
    looked: Instant,
}

fn stamps(files: &[PathBuf]) -> Stamps {
    files
        .iter()
        .map(|file| file.metadata().ok().and_then(|metadata| Some((metadata.modified().ok()?, metadata.len()))))
        .collect()
}

impl Edits {
    pub fn new(files: &[PathBuf]) -> Self {
        Self { applied: stamps(files), seen: stamps(files), looked: Instant::now() }
    }

    /// Whether files that are always replaced whole have changed.
    pub fn have_changed(&mut self, files: &[PathBuf]) -> bool {
        std::mem::replace(&mut self.applied, stamps(files)) != self.applied
    }

    /// Whether the files have changed and then stayed the same, so that a half-saved one is never read.
    pub fn have_settled(&mut self, files: impl FnOnce() -> Vec<PathBuf>) -> bool {
        if self.looked.elapsed() < LOOK_EVERY {
            return false;
        }
        self.looked = Instant::now();
        let before = std::mem::replace(&mut self.seen, stamps(&files()));
        before == self.seen && std::mem::replace(&mut self.applied, before) != self.seen
    }
}
