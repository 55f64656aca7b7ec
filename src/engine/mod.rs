//! Observations in, a snapshot out. The same observations always give the same snapshot.

mod absorb;
mod events;
mod links;
mod restate;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

use events::Blindness;

use crate::{
    model::{
        Alarm, Change, Event, Fact, Kind, MINUTE, Mapping, Mode, Observation, Origin, Prices, Resource, ResourceId,
        Snapshot, Target, TargetId, Time,
    },
    rules::{self, Policies},
};

#[derive(Clone)]
pub struct Engine {
    snapshot: Snapshot,
    policies: Arc<Policies>,
    prices: Prices,
    /// What each target's surveys last found, for resources that appear later.
    attachments: Vec<Attachments>,
    dirty: BTreeSet<ResourceId>,
    links_are_stale: bool,
    blindness: Blindness,
    missing_checked: Time,
}

#[derive(Clone, Default)]
struct Attachments {
    mappings: Arc<Vec<Mapping>>,
    alarms: Arc<Vec<Alarm>>,
}

/// Why resources are being judged.
#[derive(Clone, Copy, PartialEq)]
enum Occasion {
    /// The first verdicts are reached as reads arrive, and must not depend on the order in which they did.
    Starting,
    Routine,
    /// The settings changed, so a finding that they clear ends at once, and not by a recovery.
    Retuned,
}

impl Engine {
    pub fn new(mode: Mode, policies: Arc<Policies>, prices: Prices) -> Self {
        Self {
            snapshot: Snapshot { mode, ..Snapshot::default() },
            policies,
            prices,
            attachments: Vec::new(),
            dirty: BTreeSet::new(),
            links_are_stale: false,
            blindness: Blindness::None,
            missing_checked: Time::default(),
        }
    }

    /// An engine with the same settings that has seen nothing.
    pub fn afresh(&self, mode: Mode) -> Self {
        Self::new(mode, Arc::clone(&self.policies), self.prices)
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn apply(&mut self, observation: &Observation) {
        if let Fact::Earlier(earlier) = &observation.fact {
            return self.recall(earlier, observation.at);
        }
        let now = observation.at;
        self.absorb(observation);
        // A clock that was fast is put back by AWS's first answer.
        self.snapshot.first_seen = Some(self.snapshot.first_seen.map_or(now, |first| first.min(now)));
        let is_starting = self.snapshot.has_watched_under(MINUTE, now);
        self.judge(if is_starting { Occasion::Starting } else { Occasion::Routine });
        if matches!(observation.fact, Fact::Tick { .. }) {
            self.note_blindness();
        }
    }

    fn absorb(&mut self, observation: &Observation) {
        let now = observation.at;
        self.snapshot.now = now;
        match &observation.fact {
            Fact::Watching(labels) => {
                let target = |label| Target { label, account: None, surveys: [].into() };
                self.snapshot.targets = labels.iter().cloned().map(target).collect();
                self.attachments = vec![Attachments::default(); labels.len()];
            }
            Fact::Named { target, id } => self.watch(id, *target, Origin::Named),
            Fact::Surveyed { target, survey, found } => self.absorb_survey(*target, *survey, found),
            Fact::Read(replies) => replies.iter().for_each(|(id, reply)| self.absorb_reply(id, reply)),
            Fact::Planned(pace) => self.snapshot.pace = pace.clone(),
            Fact::Tick { usage, skew } => {
                (self.snapshot.usd_spent, self.snapshot.skew) = (self.prices.of(*usage), (*skew).into());
                self.recheck_missing();
                let expired = self.snapshot.iter().filter(|resource| rules::has_expired(resource, &self.snapshot));
                self.dirty.extend(expired.map(|resource| resource.id.clone()));
            }
            Fact::Note(text) => self.snapshot.timeline.push(Event::new(now, Change::Note, None, text.as_str())),
            Fact::Earlier(_) => {}
        }
        if std::mem::take(&mut self.links_are_stale) {
            self.relink();
        }
    }

    pub fn retune(&mut self, policies: Arc<Policies>, prices: Prices) {
        (self.policies, self.prices) = (policies, prices);
        self.dirty.extend(self.snapshot.resources.keys().cloned());
        self.judge(Occasion::Retuned);
    }

    fn watch(&mut self, id: &ResourceId, target: TargetId, origin: Origin) {
        match self.snapshot.resources.get_mut(id) {
            Some(known) if known.origin == Origin::Implied && origin != Origin::Implied => {
                Arc::make_mut(known).origin = origin;
            }
            Some(_) => {}
            None => {
                self.snapshot.missing.remove(id);
                self.snapshot.resources.insert(id.clone(), Arc::new(Resource::new(id.clone(), target, origin)));
                self.links_are_stale = true;
            }
        }
    }

    fn forget(&mut self, id: &ResourceId) {
        if let Some(resource) = self.snapshot.resources.remove(id) {
            events::withdraw(&mut self.snapshot.timeline, &resource, self.snapshot.now, "it is no longer there");
            self.links_are_stale = true;
        }
    }

    /// Judges upstream first, because a verdict can cite its neighbours'. Those of a changed one are judged again.
    fn judge(&mut self, occasion: Occasion) {
        let mut neighbours = BTreeSet::new();
        for id in self.in_flow_order() {
            neighbours.extend(self.judge_one(&id, occasion));
        }
        self.dirty = neighbours;
        for id in self.in_flow_order() {
            self.judge_one(&id, occasion);
        }
    }

    fn in_flow_order(&mut self) -> Vec<ResourceId> {
        let mut ids = Vec::from_iter(std::mem::take(&mut self.dirty));
        let is_dlq = |id: &ResourceId| self.snapshot.get(id).is_some_and(Resource::is_dead_letter_queue);
        ids.sort_by_cached_key(|id| (id.kind == Kind::Queue, is_dlq(id)));
        ids
    }

    /// Returns the neighbours that the new verdict could affect.
    fn judge_one(&mut self, id: &ResourceId, occasion: Occasion) -> Vec<ResourceId> {
        let Some(resource) = self.snapshot.get(id) else { return Vec::new() };
        let easing = if occasion == Occasion::Routine { rules::EASING } else { 0 };
        let mut verdict = rules::judge(resource, &self.snapshot, &self.policies.of(&id.name), easing);
        let old = Arc::clone(&resource.verdict);
        if occasion == Occasion::Retuned {
            verdict.recovered_at = old.recovered_at;
        }
        if verdict == *old {
            return Vec::new();
        }
        let changes = events::between(id, &old, &verdict, self.snapshot.now, occasion);
        let matters = !changes.is_empty() || verdict.state != old.state || verdict.metrics_sight != old.metrics_sight;
        let links = resource.upstream.iter().chain(&resource.downstream).filter(|_| matters);
        let neighbours = links.map(|link| link.other.clone()).collect();
        events::backdate(&mut self.snapshot.timeline, id, &old, &verdict);
        for event in changes {
            self.snapshot.timeline.push(event);
        }
        if let Some(resource) = self.snapshot.resources.get_mut(id) {
            Arc::make_mut(resource).verdict = Arc::new(verdict);
        }
        neighbours
    }
}
