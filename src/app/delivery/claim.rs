//! The right to use a ledger. Of the processes that share a watch, one has it and the others stand by.

use std::{
    collections::BTreeSet,
    fs::{File, TryLockError},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};

use super::ledger::{Ledger, Receipts};
use crate::config::store;

/// A holder that is suspended or blind stops renewing its claim, and loses it after this long to one that can see.
const LEASE: Duration = Duration::from_mins(1);

pub struct Claim {
    path: PathBuf,
    lock: File,
}

impl Claim {
    /// `None` while another process has it. The same watch with other credentials is another's, and gets the next number.
    pub fn take(stem: &Path, places: &BTreeSet<String>, can_see: bool) -> Result<Option<(Self, Ledger)>> {
        let mut number = 1;
        let path = loop {
            let path = PathBuf::from(format!("{}-{number}.json", stem.display()));
            let theirs = store::load::<Ledger>(&path)?.places;
            if theirs.is_empty() || places.is_empty() || !theirs.is_disjoint(places) {
                break path;
            }
            number += 1;
        };
        let Some(lock) = lock(&path, can_see).with_context(|| path.display().to_string())? else { return Ok(None) };
        let claim = Self { path, lock };
        let (mut ledger, Receipts { delivered }) =
            (store::load::<Ledger>(&claim.path)?, store::load(&claim.receipts())?);
        ledger.outbox.messages.retain(|message| !delivered.contains(&message.number));
        ledger.outbox.next = delivered.last().map_or(0, |last| last.saturating_add(1)).max(ledger.outbox.next);
        Ok(Some((claim, ledger)))
    }

    fn receipts(&self) -> PathBuf {
        self.path.with_extension("sent.json")
    }

    fn is_held(&self) -> bool {
        !self.lock.metadata().is_ok_and(|metadata| metadata.nlink() == 0)
    }

    /// Returns whether it is still ours.
    pub fn renew(&self, can_see: bool) -> bool {
        let _ = can_see.then(|| self.lock.set_modified(SystemTime::now()));
        self.is_held()
    }

    pub fn save(&self, ledger: &Ledger) -> Result<()> {
        Ok(self.is_held().then(|| store::write(&self.path, ledger)).transpose().map(drop)?)
    }

    pub fn save_receipts(&self, receipts: &Receipts) -> Result<()> {
        Ok(self.is_held().then(|| store::write(&self.receipts(), receipts)).transpose().map(drop)?)
    }
}

fn lock(path: &Path, can_see: bool) -> io::Result<Option<File>> {
    let file = store::lock_file(path)?;
    match file.try_lock() {
        Ok(()) => file.set_modified(SystemTime::now()).map(|()| Some(file)),
        Err(TryLockError::Error(error)) => Err(error),
        Err(TryLockError::WouldBlock)
            if can_see && file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > LEASE) =>
        {
            // Its holder learns of this from the file that it still has open.
            std::fs::remove_file(path.with_extension("lock"))?;
            lock(path, false)
        }
        Err(TryLockError::WouldBlock) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take(stem: &Path, place: &str, can_see: bool) -> Option<Claim> {
        let places = BTreeSet::from([place.to_owned()]);
        let (claim, ledger) = Claim::take(stem, &places, can_see).unwrap()?;
        claim.save(&Ledger { places, ..ledger }).unwrap();
        Some(claim)
    }

    #[test]
    fn one_process_has_a_ledger_until_it_stops_renewing_and_another_account_has_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let stem = folder.path().join("watch");
        let first = take(&stem, "prod", true).unwrap();
        assert!(take(&stem, "prod", true).is_none() && take(&stem, "dev", true).is_some());
        first.lock.set_modified(SystemTime::now() - 2 * LEASE).unwrap();
        assert!(take(&stem, "prod", false).is_none() && first.renew(false));
        assert!(take(&stem, "prod", true).is_some() && !first.renew(true));
    }

    #[test]
    fn the_first_format_opens_whole() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("watch-1.json"), include_str!("../../../tests/fixtures/ledger-v1.json"))
            .unwrap();
        std::fs::write(
            folder.path().join("watch-1.sent.json"),
            include_str!("../../../tests/fixtures/ledger-v1.sent.json"),
        )
        .unwrap();
        let (_, ledger) = Claim::take(&folder.path().join("watch"), &BTreeSet::new(), true).unwrap().unwrap();
        let sizes = [
            ledger.alerts.len(),
            ledger.pages.len(),
            ledger.incidents.len(),
            ledger.outbox.messages.len(),
            ledger.recall().len(),
        ];
        assert_eq!(sizes, [1, 1, 1, 1, 2]);
    }
}
