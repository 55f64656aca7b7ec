//! Keeps the screen's acknowledgements in step with the file that a user's dashboards share.

use std::path::PathBuf;

use crate::{
    config::{acknowledgements, edits::Edits, silences},
    model::{Acknowledgement, Mode, Silence, Snapshot, Time},
    ui::App,
};

const TOPIC: &str = "acknowledgements";

#[derive(Default)]
pub struct Acknowledged {
    /// None until the feed is known to be real.
    store: Option<(PathBuf, Edits)>,
}

impl Acknowledged {
    /// Loads the stored ones, once the feed is known to be real.
    pub fn keep(&mut self, snapshot: &Snapshot, app: &mut App) {
        if self.store.is_none() && snapshot.mode == Mode::Live {
            self.store = acknowledgements::default_path().map(|path| (path.clone(), Edits::new(&[path])));
            self.load(app);
        }
    }

    /// Takes in what another dashboard has saved.
    pub fn catch_up(&mut self, app: &mut App) {
        if self.store.as_mut().is_some_and(|(path, edits)| edits.have_settled(|| vec![path.clone()])) {
            self.load(app);
        }
    }

    pub fn save(&self, changes: &[Acknowledgement], now: Time, app: &mut App) {
        let failure = self.store.as_ref().and_then(|(path, _)| acknowledgements::save(path, changes, now).err());
        app.warn(TOPIC, failure.map(|error| format!("acknowledgements will not survive a restart: {error}")));
    }

    pub fn save_silence(&self, silence: &Silence, now: Time, app: &mut App) {
        let path = silences::paths().into_iter().next().filter(|_| self.store.is_some());
        let failure = path.and_then(|path| silences::save(&path, silence.clone(), now).err());
        app.warn("silences", failure.map(|error| format!("only this dashboard has the silence: {error}")));
    }

    fn load(&self, app: &mut App) {
        let Some((path, _)) = &self.store else { return };
        let failure = acknowledgements::load(path).map(|stored| app.set_acknowledgements(stored)).err();
        app.warn(TOPIC, failure.map(|error| error.to_string()));
    }
}
