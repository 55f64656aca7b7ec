use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use serde::Serialize;
use strum::IntoEnumIterator;

use super::{
    Alarm, Aspect, Blindness, Cadence, Extent, Finding, Incident, Kind, Lookup, MINUTE, Operation, Outage, Pace,
    Problem, Quiet, Read, Resource, ResourceId, Scope, Seconds, State, Survey, Text, Time, Timeline, Write,
};

/// An index into [`Snapshot::targets`].
pub type TargetId = usize;

/// Where a snapshot's facts come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Live,
    Demo,
    /// A past moment rebuilt from CloudWatch, without live counts.
    Past,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TargetLabel {
    pub profile: Option<Text>,
    /// For one of the accounts that a role is assumed in: its name, or else its id.
    pub account_name: Option<Text>,
    pub region: Text,
    /// The kinds of resource that are listed here.
    pub kinds: Vec<Kind>,
    /// Whether only those with certain tags are.
    pub by_tag: bool,
    /// From `--endpoint-url`, so that a copied command goes where the reads went.
    pub endpoint_url: Option<Text>,
}

/// One profile in one Region.
#[derive(Clone, Debug)]
pub struct Target {
    pub label: TargetLabel,
    pub account: Option<Text>,
    pub surveys: BTreeMap<Survey, Read>,
    /// When it began to be watched.
    pub since: Time,
    /// What comes before the account in the URLs of its queues.
    pub queue_prefix: Option<Text>,
    /// Alarms that are queries over many resources.
    pub broad_alarms: Arc<Vec<Alarm>>,
    pub lookups: Vec<Arc<Lookup>>,
}

impl Target {
    pub fn new(label: TargetLabel, since: Time) -> Self {
        Self {
            label,
            account: None,
            surveys: BTreeMap::new(),
            since,
            queue_prefix: None,
            broad_alarms: Arc::default(),
            lookups: Vec::new(),
        }
    }

    /// The name of an account, if it is this target's. A DLQ may be in another.
    pub fn name_of(&self, account: &Text) -> Option<Text> {
        self.label.account_name.clone().filter(|_| self.account.as_ref().is_none_or(|own| own == account))
    }

    pub fn profile(&self) -> &str {
        self.label.profile.as_deref().unwrap_or("default")
    }

    pub fn has_read(&self, survey: Survey) -> bool {
        self.survey(survey).is_some_and(|read| read.succeeded.is_some())
    }

    pub fn survey(&self, survey: Survey) -> Option<&Read> {
        self.surveys.get(&survey)
    }

    pub fn scope(&self) -> Option<Scope> {
        Some(Scope { account: self.account.clone()?, region: self.label.region.clone() })
    }

    pub fn has_tried(&self, survey: Survey) -> bool {
        self.survey(survey).is_some_and(|read| read.tried.is_some())
    }

    pub fn lists_core(&self) -> bool {
        self.label.kinds.iter().any(|kind| kind.is_core())
    }

    /// Whether its failure means being blind: it lists queues or streams, or a kind that the user picked out.
    pub fn needs(&self, survey: Survey) -> bool {
        let were_picked = || Kind::iter().any(|kind| kind.is_listed() && !self.label.kinds.contains(&kind));
        let failure = self.survey(survey).and_then(|read| read.outage.as_ref()).map(|outage| &outage.failure);
        // Without the tags that choose among them, nobody knows which of a list are watched.
        let hides_selection =
            survey != Survey::Tags && failure.is_some_and(|it| it.operation == Operation::GetResources);
        hides_selection || matches!(survey, Survey::List(kind) if kind.is_core() || were_picked())
    }

    /// Whether the latest try at a survey succeeded.
    pub fn is_current(&self, survey: Survey) -> bool {
        self.survey(survey).is_some_and(|read| read.succeeded.is_some() && read.outage.is_none())
    }

    /// Whether the latest of every list that is needed has arrived.
    pub fn is_listed(&self) -> bool {
        let lists = self.label.kinds.iter().filter(|kind| kind.is_listed()).map(|&kind| Survey::List(kind));
        lists.filter(|&list| self.needs(list)).all(|list| self.is_current(list)) && !self.is_failing()
    }

    pub fn is_failing(&self) -> bool {
        self.surveys.iter().any(|(&survey, read)| self.needs(survey) && read.outage.is_some())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.label.profile.as_deref(),
            self.label.account_name.as_deref().or(self.account.as_deref()),
            Some(&self.label.region),
        ];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

/// The whole model at one moment. Cloning it shares the resources.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub mode: Mode,
    pub now: Time,
    pub targets: Vec<Target>,
    pub resources: BTreeMap<ResourceId, Arc<Resource>>,
    /// Dead-letter queues that are named in a policy and do not exist.
    pub missing: BTreeSet<ResourceId>,
    /// Resources that are known of and cannot be watched, and why. They blind nothing else.
    pub unwatched: BTreeMap<ResourceId, (TargetId, Outage)>,
    /// The oldest first.
    pub incidents: Arc<Vec<Incident>>,
    pub quiet: Arc<Quiet>,
    pub timeline: Timeline,
    pub pace: Pace,
    /// The plans that were replaced in the last minute, and when. Reads that they left older have that long to catch up.
    pub replaced_paces: Vec<(Time, Pace)>,
    pub usd_spent: f64,
    /// Seconds by which AWS's clock is ahead of the local one. All times here are AWS's.
    pub skew: Seconds,
    pub last_good_read: Option<Time>,
    pub first_seen: Option<Time>,
    /// `None` until everything has been seen, or something has been unseen for a while.
    pub blindness: Option<Blindness>,
    /// Whether no more reads are coming.
    pub is_finished: bool,
}

impl Snapshot {
    /// How long with no good read makes everything stale.
    pub const BLIND_AFTER: Seconds = 3 * MINUTE;

    pub fn get(&self, id: &ResourceId) -> Option<&Resource> {
        self.resources.get(id).map(Arc::as_ref)
    }

    /// A resource's label, or its name if it is not watched.
    pub fn label<'a>(&'a self, id: &'a ResourceId) -> &'a Text {
        self.get(id).map_or(&id.name, |resource| &resource.label)
    }

    pub fn queue_url(&self, queue: &Resource) -> String {
        queue.id.queue_url_at(self.targets.get(queue.target).and_then(|target| target.queue_prefix.as_deref()))
    }

    /// Whether the read of tags in bulk covers a resource, or is still to be tried.
    pub fn has_bulk_tags(&self, resource: &Resource) -> Option<bool> {
        let target = self.targets.get(resource.target)?;
        let is_own = target.account.as_ref().is_none_or(|account| *account == resource.id.scope.account);
        target.has_tried(Survey::Tags).then(|| is_own && target.has_read(Survey::Tags))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Resource> {
        self.resources.values().map(Arc::as_ref)
    }

    /// A write in words, with the label of the member that it was to, if it was to one.
    pub fn describe(&self, write: &Write, incident: &Incident) -> String {
        let member = incident.ids().find(|id| Some(&id.name) == write.subject.as_ref());
        write.words(member.map(|id| self.label(id)).or(write.subject.as_ref()).map(Text::as_str))
    }

    pub fn incident_of(&self, id: &ResourceId) -> Option<&Incident> {
        self.incidents.iter().find(|incident| incident.members.binary_search_by_key(&id, |(member, _)| member).is_ok())
    }

    pub fn alerts(&self) -> impl Iterator<Item = (&ResourceId, &Finding)> {
        self.iter().flat_map(|resource| resource.verdict.alerts().map(|alert| (&resource.id, alert)))
    }

    pub fn set_pace(&mut self, pace: Pace) {
        self.replaced_paces.retain(|&(at, _)| self.now - at < Pace::GRACE);
        self.replaced_paces.push((self.now, std::mem::replace(&mut self.pace, pace)));
    }

    /// The age past which counts or metrics are stale, whichever attention they were read under.
    pub fn max_age(&self, interval: fn(&Cadence) -> u32) -> Seconds {
        let lately = self.replaced_paces.iter().filter(|&&(at, _)| self.now - at < Pace::GRACE).map(|(_, pace)| pace);
        lately.fold(self.pace.max_age(interval), |age, pace| age.max(pace.max_age(interval)))
    }

    pub fn is_blind(&self, now: Time) -> bool {
        // In the past, what is well is not read again until it changes.
        self.mode != Mode::Past
            && self.last_good_read.or(self.first_seen).is_some_and(|at| now - at > Self::BLIND_AFTER)
    }

    /// The first target of which no queue or stream can be seen, or that cannot be listed and has none.
    pub fn unseen_target(&self) -> Option<&Target> {
        let mut seen = vec![None; self.targets.len()];
        for resource in self.iter().filter(|it| it.id.kind.is_core()) {
            if let Some(is_seen) = seen.get_mut(resource.target) {
                *is_seen = (*is_seen).max(Some(!resource.is_out_of_sight()));
            }
        }
        let mut targets = self.targets.iter().zip(seen);
        targets.find(|(target, is_seen)| !is_seen.unwrap_or(!target.is_failing())).map(|(target, _)| target)
    }

    /// How much cannot be seen at this moment. Everything that speaks of the watch's own health goes by this.
    pub fn unseen(&self) -> Extent {
        if self.is_blind(self.now) || self.unseen_target().is_some() {
            Extent::Total
        } else if self.iter().any(|it| it.verdict.is_unseen()) || self.targets.iter().any(Target::is_failing) {
            Extent::Partial
        } else {
            Extent::None
        }
    }

    pub fn has_watched_under(&self, span: Seconds, now: Time) -> bool {
        self.first_seen.is_some_and(|at| now - at < span)
    }

    /// With no live counts, a past in which nothing has a point is only a guess.
    pub fn is_blank(&self) -> bool {
        self.mode == Mode::Past && self.iter().all(|resource| resource.metrics.newest().is_none())
    }

    /// The worst state of anything, counting a list that could not be read as unknown.
    pub fn state(&self) -> State {
        self.state_of(self.targets.iter(), self.iter())
    }

    pub fn state_of<'a>(
        &self,
        mut targets: impl Iterator<Item = &'a Target> + Clone,
        resources: impl Iterator<Item = &'a Resource>,
    ) -> State {
        let is_seen = targets.clone().next().is_some() && targets.all(Target::is_listed) && !self.is_blind(self.now);
        let floor = if is_seen && !self.is_blank() { State::Idle } else { State::Unknown };
        resources.map(|resource| resource.verdict.state).fold(floor, State::max)
    }

    /// Whether there is anything to report: a resource that could be read, or a list that shows there are none.
    pub fn has_read_anything(&self) -> bool {
        let was_read = |resource: &Resource| resource.reads.iter().any(|read| read.succeeded.is_some());
        let listed = |target: &Target| target.is_listed() && target.surveys.keys().any(|&survey| target.needs(survey));
        self.iter().any(was_read) || (self.resources.is_empty() && self.targets.iter().any(listed))
    }

    /// Every failing read, those that blind first.
    pub fn problems(&self) -> Vec<Problem> {
        let problem = |target, resource: Option<&ResourceId>, read: &Read, blinding| {
            let outage = read.outage.as_ref()?;
            let failure = outage.failure.clone();
            Some(Problem { target, resource: resource.cloned(), failure, since: outage.since, blinding })
        };
        let mut problems = Vec::new();
        for (index, target) in self.targets.iter().enumerate() {
            let surveys = target.surveys.iter();
            problems.extend(surveys.filter_map(|(&survey, read)| problem(index, None, read, target.needs(survey))));
        }
        for resource in self.iter() {
            let (id, blind) = (&resource.id, resource.verdict.is_unseen());
            problems.extend(Aspect::iter().filter_map(|aspect| {
                problem(resource.target, Some(id), resource.read(aspect), blind && aspect.is_essential())
            }));
        }
        problems.extend(self.unwatched.iter().map(|(id, (target, Outage { failure, since }))| Problem {
            target: *target,
            resource: Some(id.clone()),
            failure: failure.clone(),
            since: *since,
            blinding: false,
        }));
        problems.sort_by_key(|problem| (!problem.blinding, problem.failure.cause, problem.failure.operation));
        problems
    }
}
