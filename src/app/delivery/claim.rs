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
use sha1::{Digest, Sha1};

use super::ledger::{Ledger, Receipts};
use crate::config::store::{self, Stored};

/// A holder that is suspended or blind stops renewing its claim, and loses it after this long to one that can see.
const LEASE: Duration = Duration::from_mins(1);

const RECEIPTS: &str = "sent.json";

pub struct Claim {
    path: PathBuf,
    lock: File,
    /// Where a damaged file was moved to.
    pub set_aside: Option<PathBuf>,
}

/// Short, and of no use for finding the text.
pub fn hash(text: &str) -> String {
    format!("{:016x}", Sha1::digest(text).iter().take(8).fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

/// A damaged file is set aside, so that it neither stops the paging nor is lost.
fn load<T: Stored>(path: &Path, set_aside: &mut Option<PathBuf>) -> Result<T> {
    match store::load(path) {
        Err(error) if error.is_damaged => {
            std::fs::rename(path, set_aside.insert(path.with_extension("damaged")))?;
            Ok(T::default())
        }
        loaded => Ok(loaded?),
    }
}

/// Takes over the ledger that the same route had in these places under another selection, unless that is in use.
fn adopt(path: &Path, route: &str, places: &BTreeSet<String>) -> Option<()> {
    let others = path.parent()?.read_dir().ok()?.flatten().map(|entry| entry.path());
    others.filter(|other| other.extension() == path.extension()).find_map(|other| {
        let ledger = store::load::<Ledger>(&other).ok()?;
        let is_heir = ledger.route.as_deref() == Some(route) && !ledger.places.is_disjoint(places);
        let old = Claim { lock: is_heir.then(|| lock(&other, false))?.ok()??, path: other, set_aside: None };
        let _ = std::fs::rename(old.receipts(), path.with_extension(RECEIPTS));
        std::fs::rename(&old.path, path).ok()
    })
}

impl Claim {
    /// `None` while another process has it. The same watch with other credentials is another's, and gets the next number.
    pub fn take(
        stem: &Path,
        route: Option<&str>,
        places: &BTreeSet<String>,
        can_see: bool,
    ) -> Result<Option<(Self, Ledger)>> {
        let (mut number, mut set_aside) = (1, None);
        let path = loop {
            let path = PathBuf::from(format!("{}-{number}.json", stem.display()));
            let theirs = load::<Ledger>(&path, &mut set_aside)?.places;
            if theirs.is_empty() || places.is_empty() || !theirs.is_disjoint(places) {
                break path;
            }
            number += 1;
        };
        let Some(lock) = lock(&path, can_see).with_context(|| path.display().to_string())? else { return Ok(None) };
        route.filter(|_| !path.exists()).and_then(|route| adopt(&path, route, places));
        let mut ledger: Ledger = load(&path, &mut set_aside)?;
        let Receipts { delivered } = load(&path.with_extension(RECEIPTS), &mut set_aside)?;
        ledger.outbox.messages.retain(|message| !delivered.contains(&message.number));
        ledger.outbox.next = delivered.last().map_or(0, |last| last.saturating_add(1)).max(ledger.outbox.next);
        ledger.route = route.map(String::from);
        Ok(Some((Self { path, lock, set_aside }, ledger)))
    }

    fn receipts(&self) -> PathBuf {
        self.path.with_extension(RECEIPTS)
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
        let (claim, ledger) = Claim::take(stem, Some("route"), &places, can_see).unwrap()?;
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
    fn a_changed_selection_takes_over_only_a_ledger_that_is_not_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let first = take(&folder.path().join("all"), "prod", true).unwrap();
        let _beside = take(&folder.path().join("beside"), "prod", true);
        let path = first.path.clone();
        assert!(path.exists());
        drop(first);
        assert!(take(&folder.path().join("dev"), "dev", true).is_some() && path.exists());
        assert!(take(&folder.path().join("narrowed"), "prod", true).is_some() && !path.exists());
    }

    #[test]
    fn a_damaged_ledger_is_set_aside_once() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("watch-1.json"), "{\"version\": 1, \"pa").unwrap();
        let set_aside = || take(&folder.path().join("watch"), "prod", true).unwrap().set_aside;
        assert_eq!([set_aside(), set_aside()], [Some(folder.path().join("watch-1.damaged")), None]);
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
        let (_, ledger) = Claim::take(&folder.path().join("watch"), None, &BTreeSet::new(), true).unwrap().unwrap();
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
