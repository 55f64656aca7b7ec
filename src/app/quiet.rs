//! Keeps the model's acknowledgements and silences in step with their files, the configuration and the clock.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use super::Warn;
use crate::{
    config::{acknowledgements, edits::Edits, silences},
    model::{Acknowledgement, Acknowledgements, Quiet, Resource, ResourceId, Silence, Silenced, Snapshot, Text},
    rules::{Filter, Policies, Wanted},
};

const TOPIC: &str = "silences and acknowledgements";

struct Files {
    acknowledgements: PathBuf,
    silences: Vec<PathBuf>,
    edits: Edits,
    warn: Warn,
}

/// By default it has no files, as in the demo.
#[derive(Default)]
pub struct QuietKeeper {
    files: Option<Files>,
    acknowledgements: Acknowledgements,
    silences: Vec<Silence>,
    /// The acknowledged readers and resources that have been seen in trouble, and whether that was a chore.
    troubled: BTreeMap<(ResourceId, Option<Text>), bool>,
}

impl Files {
    fn paths(&self) -> Vec<PathBuf> {
        self.silences.iter().chain([&self.acknowledgements]).cloned().collect()
    }
}

impl QuietKeeper {
    pub fn reading(acknowledgements: PathBuf, silences: Vec<PathBuf>, warn: Warn) -> Self {
        let mut files = Files { acknowledgements, silences, edits: Edits::new(&[]), warn };
        files.edits = Edits::new(&files.paths());
        let mut keeper = Self { files: Some(files), ..Self::default() };
        keeper.load();
        keeper
    }

    /// A file that cannot be read keeps nothing quiet.
    fn load(&mut self) {
        let Some(files) = &self.files else { return };
        let mut failure = None;
        let mut note = |error| failure = Some(format!("{error}; what it holds is not kept quiet"));
        self.acknowledgements = acknowledgements::load(&files.acknowledgements).map_err(&mut note).unwrap_or_default();
        let loaded = files.silences.iter().flat_map(|path| silences::load(path).map_err(&mut note));
        self.silences = loaded.flatten().collect();
        (files.warn)(TOPIC, failure);
    }

    pub(super) fn add(&mut self, silence: Silence) {
        self.silences.retain(|old| old.id != silence.id);
        self.silences.push(silence);
    }

    /// What keeps routes quiet now.
    pub fn quiet(&mut self, snapshot: &Snapshot, policies: &Policies) -> Quiet {
        if let Some(files) = &mut self.files {
            let paths = files.paths();
            if files.edits.have_changed(&paths) {
                self.load();
            }
        }
        self.end_acknowledgements(snapshot);
        let now = snapshot.now;
        let picked = |covers: &dyn Fn(&Resource) -> bool| {
            snapshot.iter().filter(|it| covers(it)).map(|it| it.id.clone()).collect::<Vec<_>>()
        };
        let asked = self.silences.iter().filter(|it| (it.from..it.until).contains(&now)).filter_map(|it| {
            let wanted = Wanted::read(it.patterns.iter().map(Text::as_str)).ok()?;
            Some(Silenced {
                resources: picked(&|resource| wanted.owns(resource)),
                rules: it.rules.clone(),
                until: Some(it.until),
                by: it.by.clone(),
                reason: it.reason.clone(),
            })
        });
        let configured = policies.maintenance.iter().filter_map(|it| {
            let until = it.every.as_ref().map_or(Some(None), |every| every.end(now, &it.zone).map(Some))?;
            let resources = picked(&|resource| Filter::owns(&it.filter, resource));
            Some(Silenced { resources, rules: it.rules.clone(), until, by: None, reason: it.reason.clone() })
        });
        let silences = asked.chain(configured).filter(|it| !it.resources.is_empty()).collect();
        Quiet { acknowledgements: self.acknowledgements.clone(), silences }
    }

    /// An acknowledgement ends with its incident, so that a relapse is news.
    fn end_acknowledgements(&mut self, snapshot: &Snapshot) {
        let before = std::mem::take(&mut self.troubled);
        let mut ended = Vec::new();
        for given in &self.acknowledgements.0 {
            let Some(verdict) = snapshot.get(&given.resource).map(|it| &it.verdict) else { continue };
            let key = (given.resource.clone(), given.part.clone());
            let stands = verdict.alerts().any(|alert| given.part.is_none() || alert.part == given.part);
            match before.get(&key) {
                Some(&was_chore) if !stands || (verdict.is_chore && !was_chore) => {
                    ended.push(Acknowledgement { until: snapshot.now, ..given.clone() });
                }
                _ => self.troubled.extend(stands.then_some((key, verdict.is_chore))),
            }
        }
        self.acknowledgements.apply(&ended, snapshot.now);
        if let Some(files) = self.files.as_ref().filter(|_| !ended.is_empty()) {
            let (path, warn, now) = (files.acknowledgements.clone(), Arc::clone(&files.warn), snapshot.now);
            tokio::task::spawn_blocking(move || {
                warn(TOPIC, acknowledgements::save(&path, &ended, now).err().map(|error| error.to_string()));
            });
        }
    }
}
