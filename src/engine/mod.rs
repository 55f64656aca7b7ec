//! Observations in, a snapshot out. The same observations always give the same snapshot.

mod absorb;
mod blindness;
mod events;
mod excerpt;
mod incidents;
mod inheritance;
mod links;
mod quiet;
mod restate;
mod suspects;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub use excerpt::Excerpt;

use crate::{
    alerts::{self, Judgement, Occasion},
    model::{
        Alarm, Change, Event, Extent, Fact, Finding, Kind, Mapping, Mode, Observation, Origin, Prices, Resource,
        ResourceId, Scaling, Snapshot, StreamReader, Survey, Tags, Target, TargetId, Time,
    },
    rules::Policies,
    services,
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
    labels_are_stale: bool,
    incidents_are_stale: bool,
    /// How much is unseen at this moment, and since when.
    unseen: Option<(Extent, Time)>,
    missing_checked: Time,
    /// Alerts from before this engine began, on resources that have not appeared yet.
    inherited: BTreeMap<ResourceId, Vec<Finding>>,
    /// What has happened since it was last asked for. Unlike the timeline, it forgets nothing.
    news: Vec<Event>,
    /// The resources that have changed since they were last asked for.
    touched: BTreeSet<ResourceId>,
}

#[derive(Clone, Default)]
struct Attachments {
    mappings: Arc<Vec<Mapping>>,
    alarms: Arc<Vec<Alarm>>,
    scalings: Arc<Vec<Scaling>>,
    readers: BTreeMap<Survey, Arc<Vec<StreamReader>>>,
    /// In the order of their ids.
    tags: Arc<Vec<(ResourceId, Tags)>>,
}

impl Attachments {
    fn tags_of(&self, id: &ResourceId) -> Tags {
        self.tags.binary_search_by_key(&id, |(id, _)| id).map(|index| self.tags[index].1.clone()).unwrap_or_default()
    }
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
            labels_are_stale: false,
            incidents_are_stale: false,
            unseen: None,
            missing_checked: Time::default(),
            inherited: BTreeMap::new(),
            news: Vec::new(),
            touched: BTreeSet::new(),
        }
    }

    /// An engine with the same settings that has seen nothing.
    pub fn afresh(&self, mode: Mode) -> Self {
        Self::new(mode, Arc::clone(&self.policies), self.prices)
    }

    /// An engine that can take up a later part of a recording as if it had been there for the earlier ones.
    pub fn with_only_its_timeline(&self) -> Self {
        let mut engine = self.afresh(self.snapshot.mode);
        (engine.snapshot.timeline, engine.snapshot.blindness) =
            (self.snapshot.timeline.clone(), self.snapshot.blindness.clone());
        engine
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn policies(&self) -> &Arc<Policies> {
        &self.policies
    }

    /// The events of the last observation or change of settings.
    pub fn news(&self) -> &[Event] {
        &self.news
    }

    /// The resources that the last observation changed.
    pub fn touched(&self) -> &BTreeSet<ResourceId> {
        &self.touched
    }

    pub fn apply(&mut self, observation: &Observation) {
        self.news.clear();
        self.touched.clear();
        if let Fact::Earlier(earlier) = &observation.fact {
            return self.recall(earlier, observation.at);
        }
        // A recorder that was started again goes on in the same recording, and knows nothing of before.
        if matches!(observation.fact, Fact::Watching(_)) && self.snapshot.first_seen.is_some() {
            *self = self.with_only_its_timeline();
        }
        let now = observation.at;
        self.absorb(observation);
        // A clock that was fast is put back by AWS's first answer.
        self.snapshot.first_seen = Some(self.snapshot.first_seen.map_or(now, |first| first.min(now)));
        self.judge(Occasion::Routine);
        if matches!(observation.fact, Fact::Tick { .. }) {
            self.note_blindness();
        }
    }

    fn absorb(&mut self, observation: &Observation) {
        let now = observation.at;
        self.snapshot.now = now;
        match &observation.fact {
            Fact::Watching(labels) => {
                let target = |label| Target::new(label, now);
                self.snapshot.targets = labels.iter().cloned().map(target).collect();
                self.attachments = vec![Attachments::default(); labels.len()];
            }
            Fact::Added(label) => {
                self.snapshot.targets.push(Target::new(label.clone(), now));
                self.attachments.push(Attachments::default());
            }
            Fact::Named { target, id } => self.watch(id, *target, Origin::Named),
            Fact::Surveyed { target, survey, found } => self.absorb_survey(*target, *survey, found),
            Fact::Read(replies) => replies.iter().for_each(|(id, reply)| self.absorb_reply(id, reply)),
            Fact::Planned(pace) => self.snapshot.set_pace(pace.clone()),
            Fact::Tick { usage, skew } => {
                (self.snapshot.usd_spent, self.snapshot.skew) = (self.prices.of(*usage), (*skew).into());
                self.recheck_missing();
                self.close_unclaimed();
                let expired = self.snapshot.iter().filter(|resource| alerts::is_due(resource, &self.snapshot));
                self.dirty.extend(expired.map(|resource| resource.id.clone()));
            }
            Fact::Note(text) => self.tell(Event::new(now, Change::Note, None, text.as_str())),
            Fact::Noted(at, text) => self.snapshot.timeline.push(Event::new(*at, Change::Note, None, text.as_str())),
            Fact::Quiet(quiet) => self.set_quiet(quiet),
            Fact::Incidents(incidents) => self.inherit_incidents(incidents),
            Fact::Finished => {
                self.snapshot.is_finished = true;
                self.dirty.extend(
                    self.snapshot.iter().filter(|it| it.verdict.awaiting_since.is_some()).map(|it| it.id.clone()),
                );
            }
            Fact::Standing(alerts) => self.inherit(alerts),
            Fact::Earlier(_) => {}
        }
        if std::mem::take(&mut self.links_are_stale) {
            self.relink();
        }
        if std::mem::take(&mut self.labels_are_stale) {
            self.relabel();
        }
    }

    fn relabel(&mut self) {
        let labels = self.policies.labels(self.snapshot.iter());
        let labelled = self.snapshot.resources.values_mut().zip(labels);
        for (resource, labels) in labelled.filter(|(it, (label, lone))| (&it.label, &it.lone_label) != (label, lone)) {
            let resource = Arc::make_mut(resource);
            (resource.label, resource.lone_label) = labels;
            self.dirty.insert(resource.id.clone());
        }
    }

    pub fn retune(&mut self, policies: Arc<Policies>, prices: Prices) {
        let before = std::mem::replace(&mut self.policies, policies);
        self.prices = prices;
        self.news.clear();
        self.relabel();
        // An edit about something else must not end an alert that is waiting for its recovery.
        let retuned = self.snapshot.iter().filter(|resource| before.of(resource) != self.policies.of(resource));
        self.dirty = retuned.map(|resource| resource.id.clone()).collect();
        self.judge(Occasion::Retuned);
        self.dirty.extend(self.snapshot.resources.keys().cloned());
        self.judge(Occasion::Routine);
    }

    fn watch(&mut self, id: &ResourceId, target: TargetId, origin: Origin) {
        match self.snapshot.resources.get_mut(id) {
            Some(known) if known.origin == Origin::Implied && origin != Origin::Implied => {
                Arc::make_mut(known).origin = origin;
            }
            Some(_) => {}
            None => {
                self.snapshot.missing.remove(id);
                self.snapshot.unwatched.remove(id);
                let tags = self.attachments.get(target).map(|attachments| attachments.tags_of(id)).unwrap_or_default();
                let account_name = self.snapshot.targets.get(target).and_then(|own| own.name_of(&id.scope.account));
                let mut resource = Resource { account_name, tags, ..Resource::new(id.clone(), target, origin) };
                if let Some(alerts) = self.inherited.remove(id) {
                    inheritance::restore(&mut resource, alerts);
                    self.incidents_are_stale = true;
                }
                self.snapshot.resources.insert(id.clone(), Arc::new(resource));
                self.touched.insert(id.clone());
                (self.links_are_stale, self.labels_are_stale) = (true, true);
            }
        }
    }

    fn forget(&mut self, id: &ResourceId) {
        if let Some(resource) = self.snapshot.resources.remove(id) {
            self.withdraw(id, resource.verdict.alerts(), "it is no longer there");
            (self.links_are_stale, self.labels_are_stale) = (true, true);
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
            self.judge_one(&id, Occasion::Routine);
        }
        if std::mem::take(&mut self.incidents_are_stale) || self.news.iter().any(|event| event.resource.is_some()) {
            self.regroup();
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
        let sources = self.snapshot.get(id).into_iter().flat_map(Resource::dead_letter_sources);
        let source_names: Vec<_> =
            sources.filter_map(|source| self.snapshot.get(source)).map(Resource::names).collect();
        let Some(shared) = self.snapshot.resources.get_mut(id) else { return Vec::new() };
        if shared.source_names != source_names {
            Arc::make_mut(shared).source_names = source_names;
        }
        let policy = self.policies.of(shared);
        if !shared.was_consumed && services::has_doubtful_role(shared) && services::is_consumed(shared) {
            Arc::make_mut(shared).was_consumed = true;
        }
        let (role, workers) = (services::role(shared, &policy), policy.workers(shared));
        if role != shared.role || workers != shared.workers {
            let resource = Arc::make_mut(shared);
            resource.fleets.retain(|fleet| workers.contains(&fleet.id));
            (resource.role, resource.workers) = (role, workers);
            self.incidents_are_stale = true;
        }
        let resource = Arc::clone(shared);
        let (Judgement { verdict, ended }, old) =
            (alerts::judge(&resource, &self.snapshot, &policy, occasion), &resource.verdict);
        self.touched.insert(id.clone());
        if verdict == **old {
            return Vec::new();
        }
        self.incidents_are_stale |= (verdict.onset(), verdict.is_chore) != (old.onset(), old.is_chore);
        let changes = events::between(id, old, &verdict, &ended, self.snapshot.now);
        let matters =
            !changes.is_empty() || verdict.state != old.state || verdict.metrics_freshness != old.metrics_freshness;
        let links = resource.upstream.iter().chain(&resource.downstream).filter(|_| matters);
        let neighbours = links.map(|link| link.other.clone()).collect();
        events::backdate(&mut self.snapshot.timeline, id, old, &verdict);
        for event in changes {
            self.tell(event);
        }
        drop(resource);
        if let Some(resource) = self.snapshot.resources.get_mut(id) {
            Arc::make_mut(resource).verdict = Arc::new(verdict);
        }
        neighbours
    }
}
