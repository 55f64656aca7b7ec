use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use strum::EnumCount;

use super::{
    Alarm, Aspect, Function, Mapping, Metrics, Outlet, QueueSettings, Read, Redrive, ResourceId, Settings,
    StreamSettings, TargetId, Text, Time, Verdict,
};

/// A queue's live message counts. One that AWS left out is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub visible: Option<u64>,
    pub in_flight: Option<u64>,
    pub delayed: Option<u64>,
}

impl Counts {
    pub fn new(visible: u64, in_flight: u64, delayed: u64) -> Self {
        Self { visible: Some(visible), in_flight: Some(in_flight), delayed: Some(delayed) }
    }

    /// Whether the queue is known to hold nothing at all.
    pub fn is_empty(&self) -> bool {
        self.visible == Some(0) && self.in_flight.unwrap_or(0) == 0 && self.delayed.unwrap_or(0) == 0
    }

    pub fn backlog(&self) -> Option<u64> {
        Some(self.visible?.saturating_add(self.in_flight.unwrap_or(0)))
    }
}

/// Why a resource is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Listed,
    /// The user gave its URL or ARN.
    Named,
    /// A watched resource depends on it.
    Implied,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Delivers,
    DeadLetters,
    EncryptsWith,
}

/// An edge to or from another resource, which may not be watched.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub role: Role,
    pub other: ResourceId,
}

/// Everything known about one resource. The large parts are shared between snapshots.
#[derive(Clone, Debug)]
pub struct Resource {
    pub id: ResourceId,
    pub target: TargetId,
    pub origin: Origin,
    pub reads: [Read; Aspect::COUNT],

    pub settings: Option<Arc<Settings>>,
    pub counts: Option<Counts>,
    /// The lowest backlog seen live in each recent minute, oldest first.
    pub lows: Vec<(Time, u64)>,
    /// When the live counts last moved in a way that deserves a look at the metrics.
    pub stirred: Option<Time>,

    pub metrics: Arc<Metrics>,
    /// The last traffic that the activity probe saw.
    pub last_active: Option<Time>,
    pub earlier_days: Option<Arc<Metrics>>,
    pub history: Option<Arc<Metrics>>,
    pub shard_metrics: Option<Arc<Metrics>>,

    pub shards: Vec<Text>,
    pub readers: Vec<Text>,
    pub outlets: Vec<Outlet>,
    pub mappings: Vec<Mapping>,
    pub functions: Vec<Function>,
    pub unwatched_sources: Vec<ResourceId>,
    pub redrive: Option<Redrive>,
    pub tags: BTreeMap<Text, Text>,
    pub alarms: Vec<Alarm>,

    pub upstream: Vec<Link>,
    pub downstream: Vec<Link>,
    pub verdict: Arc<Verdict>,
}

impl Resource {
    pub fn new(id: ResourceId, target: TargetId, origin: Origin) -> Self {
        Self {
            id,
            target,
            origin,
            reads: Default::default(),
            settings: None,
            counts: None,
            lows: Vec::new(),
            stirred: None,
            metrics: Arc::default(),
            last_active: None,
            earlier_days: None,
            history: None,
            shard_metrics: None,
            shards: Vec::new(),
            readers: Vec::new(),
            outlets: Vec::new(),
            mappings: Vec::new(),
            functions: Vec::new(),
            unwatched_sources: Vec::new(),
            redrive: None,
            tags: BTreeMap::new(),
            alarms: Vec::new(),
            upstream: Vec::new(),
            downstream: Vec::new(),
            verdict: Arc::default(),
        }
    }

    pub fn read(&self, aspect: Aspect) -> &Read {
        &self.reads[aspect as usize]
    }

    /// Whether messages have come, by the live counts or the activity probe, since the metrics were last read.
    pub fn has_unread_traffic(&self) -> bool {
        let holds_work = self.counts.is_some_and(|counts| !counts.is_empty());
        holds_work || self.last_active > self.read(Aspect::Metrics).succeeded
    }

    /// A queue's visible messages, live, or the records that a consumer group is behind.
    pub fn waiting(&self) -> Option<f64> {
        self.counts.map_or(self.verdict.vitals.waiting, |counts| counts.visible.map(|count| count as f64))
    }

    pub fn queue(&self) -> Option<&QueueSettings> {
        if let Settings::Queue(queue) = self.settings.as_deref()? { Some(queue) } else { None }
    }

    pub fn stream(&self) -> Option<&StreamSettings> {
        if let Settings::Stream(stream) = self.settings.as_deref()? { Some(stream) } else { None }
    }

    pub fn function(&self, name: &Text) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == *name)
    }

    /// The functions that consume this resource, each once.
    pub fn function_names(&self) -> Vec<&Text> {
        let mut names: Vec<_> = self.mappings.iter().map(|mapping| &mapping.function).collect();
        names.sort();
        names.dedup();
        names
    }

    /// Whatever dead-letters into this queue. Nothing on a queue itself says that it is a DLQ.
    pub fn dead_letter_sources(&self) -> impl Iterator<Item = &ResourceId> {
        with_role(&self.upstream, Role::DeadLetters)
    }

    pub fn dead_letter_queues(&self) -> impl Iterator<Item = &ResourceId> {
        with_role(&self.downstream, Role::DeadLetters)
    }

    pub fn producers(&self) -> impl Iterator<Item = &ResourceId> {
        with_role(&self.upstream, Role::Delivers)
    }

    pub fn consumers(&self) -> impl Iterator<Item = &ResourceId> {
        with_role(&self.downstream, Role::Delivers)
    }

    pub fn is_dead_letter_queue(&self) -> bool {
        self.dead_letter_sources().next().is_some()
    }

    /// The value of the first of these tags, whatever the letter case of its key.
    pub fn tag(&self, keys: &[&str]) -> Option<&Text> {
        keys.iter().find_map(|wanted| Some(self.tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted))?.1))
    }
}

fn with_role(links: &[Link], role: Role) -> impl Iterator<Item = &ResourceId> {
    links.iter().filter(move |link| link.role == role).map(|link| &link.other)
}
