use std::{collections::BTreeMap, sync::Arc};

use strum::{Display, EnumCount, EnumIter};

use super::{
    Alarm, Aspect, Fleet, Function, Kind, Mapping, Metrics, Outlet, QueueSettings, Read, Redrive, ResourceId, Samples,
    Seconds, Series, SeriesKey, Settings, StreamReader, StreamSettings, TargetId, Text, Time, Verdict, WorkerId,
};

/// A queue's live message counts. One that AWS left out is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

pub type Tags = Arc<BTreeMap<Text, Text>>;

/// What a queue is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Work,
    Dlq,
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
pub enum Relation {
    Delivers,
    DeadLetters,
    EncryptsWith,
}

/// An edge to or from another resource, which may not be watched.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    pub relation: Relation,
    pub other: ResourceId,
}

/// What a filter picks a resource by.
#[derive(Clone, Debug, PartialEq)]
pub struct Names {
    pub id: ResourceId,
    pub label: Text,
    pub lone_label: Text,
    pub account_name: Option<Text>,
    pub tags: Tags,
}

/// Everything known about one resource. The large parts are shared between snapshots.
#[derive(Clone, Debug)]
pub struct Resource {
    pub id: ResourceId,
    /// A short name that no other resource has.
    pub label: Text,
    /// The label that it would have with no neighbours. Filters take it too, so that a new neighbour changes no choice.
    pub lone_label: Text,
    /// Those of the watched queues whose DLQ it is.
    pub source_names: Vec<Names>,
    /// What its organisation calls its account.
    pub account_name: Option<Text>,
    pub target: TargetId,
    pub origin: Origin,
    pub reads: [Read; Aspect::COUNT],

    pub settings: Option<Arc<Settings>>,
    pub counts: Option<Counts>,
    pub samples: Samples,

    pub metrics: Arc<Metrics>,
    /// Whether only the last minutes of the metrics have been read so far.
    pub is_glanced: bool,
    /// The last traffic that the activity probe saw.
    pub last_active: Option<Time>,
    pub pulse: Option<Arc<Metrics>>,
    pub earlier_days: Option<Arc<Metrics>>,
    pub earlier_traffic: Option<Arc<Metrics>>,
    pub history: Option<Arc<Metrics>>,
    /// The metrics of so many seconds ago, moved forward to now.
    pub comparison: Option<(Seconds, Arc<Metrics>)>,
    pub shard_metrics: Option<Arc<Metrics>>,
    pub audit_metrics: Option<Arc<Metrics>>,

    pub shards: Vec<Text>,
    /// The fan-out readers that are registered.
    pub readers: Vec<Text>,
    /// Kinesis queues, and the fan-out readers that have read lately, registered or not.
    pub seen_readers: Vec<StreamReader>,
    /// Those of them that are no longer registered, and last read long ago.
    pub retired_readers: Vec<Text>,
    pub outlets: Vec<Outlet>,
    pub mappings: Vec<Mapping>,
    pub functions: Vec<Function>,
    /// The workers that are scaled on it.
    pub scaled: Vec<WorkerId>,
    /// Those and any that the user named, and what was last read of them.
    pub workers: Vec<WorkerId>,
    pub fleets: Vec<Fleet>,
    pub unwatched_sources: Vec<ResourceId>,
    /// The functions whose mappings send their failures here.
    pub failing_functions: Vec<Text>,
    pub role: Role,
    /// Whether a consumer has been seen. It outlasts the metrics that showed one.
    pub was_consumed: bool,
    pub redrive: Option<Redrive>,
    pub tags: Tags,
    pub alarms: Vec<Alarm>,

    pub upstream: Vec<Link>,
    pub downstream: Vec<Link>,
    pub verdict: Arc<Verdict>,
}

impl Resource {
    pub fn new(id: ResourceId, target: TargetId, origin: Origin) -> Self {
        Self {
            label: id.name.clone(),
            lone_label: id.name.clone(),
            source_names: Vec::new(),
            account_name: None,
            id,
            target,
            origin,
            reads: Default::default(),
            settings: None,
            counts: None,
            samples: Samples::default(),
            metrics: Arc::default(),
            is_glanced: false,
            comparison: None,
            retired_readers: Vec::new(),
            last_active: None,
            pulse: None,
            earlier_days: None,
            earlier_traffic: None,
            history: None,
            shard_metrics: None,
            audit_metrics: None,
            shards: Vec::new(),
            readers: Vec::new(),
            seen_readers: Vec::new(),
            outlets: Vec::new(),
            mappings: Vec::new(),
            functions: Vec::new(),
            scaled: Vec::new(),
            workers: Vec::new(),
            fleets: Vec::new(),
            unwatched_sources: Vec::new(),
            failing_functions: Vec::new(),
            role: Role::Work,
            was_consumed: false,
            redrive: None,
            tags: Tags::default(),
            alarms: Vec::new(),
            upstream: Vec::new(),
            downstream: Vec::new(),
            verdict: Arc::default(),
        }
    }

    pub fn names(&self) -> Names {
        Names {
            id: self.id.clone(),
            label: self.label.clone(),
            lone_label: self.lone_label.clone(),
            account_name: self.account_name.clone(),
            tags: self.tags.clone(),
        }
    }

    /// Whether it cannot be judged because reads fail or are overdue. CloudWatch having no points for it is not that.
    pub fn is_out_of_sight(&self) -> bool {
        let has_failed = [Aspect::Metrics, Aspect::Activity].iter().any(|&aspect| self.read(aspect).outage.is_some());
        self.verdict.is_unseen() && (has_failed || self.verdict.counts_freshness > super::Freshness::Loading)
    }

    /// The KCL applications that the user has said read it.
    pub fn applications(&self) -> impl Iterator<Item = &Text> {
        self.workers.iter().filter(|worker| matches!(worker, WorkerId::KclApplication(_))).map(WorkerId::name)
    }

    pub fn read(&self, aspect: Aspect) -> &Read {
        &self.reads[aspect as usize]
    }

    /// Whether an aspect is still to be tried. A glance at the metrics is not all of them.
    pub fn lacks(&self, aspect: Aspect) -> bool {
        let read = self.read(aspect);
        read.tried.is_none() || (aspect == Aspect::Metrics && self.is_glanced && read.outage.is_none())
    }

    /// Whether it delivers to places that take a read of their own to learn.
    pub fn has_outlets(&self) -> bool {
        match self.settings.as_deref() {
            // A pipe from a queue uses that queue's DLQ.
            Some(Settings::Pipe(pipe)) => pipe.source.resource().is_none_or(|source| source.kind != Kind::Queue),
            _ => matches!(self.id.kind, Kind::Topic | Kind::Rule),
        }
    }

    /// Whether messages have come, by the live counts or the activity probe, since the metrics were last read.
    pub fn has_unread_traffic(&self) -> bool {
        let holds_work = self.counts.is_some_and(|counts| !counts.is_empty());
        holds_work || self.last_active > self.read(Aspect::Metrics).succeeded
    }

    /// The estimate of a queue's visible messages, or of the records that a consumer group is behind.
    pub fn waiting(&self) -> Option<f64> {
        self.verdict.vitals.waiting
    }

    /// One series of the earlier days, by the hour.
    pub fn hours(&self, key: impl Into<SeriesKey>) -> Option<&Series> {
        self.earlier_days.as_ref()?.get(key)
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
        related(&self.upstream, Relation::DeadLetters)
    }

    pub fn dead_letter_queues(&self) -> impl Iterator<Item = &ResourceId> {
        related(&self.downstream, Relation::DeadLetters)
    }

    pub fn producers(&self) -> impl Iterator<Item = &ResourceId> {
        related(&self.upstream, Relation::Delivers)
    }

    pub fn consumers(&self) -> impl Iterator<Item = &ResourceId> {
        related(&self.downstream, Relation::Delivers)
    }

    pub fn is_dead_letter_queue(&self) -> bool {
        self.role == Role::Dlq
    }

    /// Every fan-out reader that is registered or has read lately.
    pub fn fan_out_readers(&self) -> impl Iterator<Item = &Text> {
        let unregistered = self.seen_readers.iter().filter(|reader| {
            reader.queue_id.is_none()
                && !self.readers.contains(&reader.name)
                && !self.retired_readers.contains(&reader.name)
        });
        self.readers.iter().chain(unregistered.map(|reader| &reader.name))
    }

    /// The names of the Kinesis queues that read this stream.
    pub fn stream_queues(&self) -> impl Iterator<Item = &Text> {
        self.seen_readers.iter().filter(|reader| reader.queue_id.is_some()).map(|reader| &reader.name)
    }

    /// For how many seconds a message or record is kept.
    pub fn retention(&self) -> Option<f64> {
        self.queue().map(|queue| queue.retention).or(self.stream().map(|stream| stream.retention)).map(f64::from)
    }

    /// The value of the first of these tags, whatever the letter case of its key.
    pub fn tag(&self, keys: &[&str]) -> Option<&Text> {
        keys.iter().find_map(|wanted| Some(self.tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted))?.1))
    }
}

fn related(links: &[Link], relation: Relation) -> impl Iterator<Item = &ResourceId> {
    links.iter().filter(move |link| link.relation == relation).map(|link| &link.other)
}
