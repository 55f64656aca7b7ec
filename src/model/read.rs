use std::sync::Arc;

use strum::{EnumCount, EnumIter};

use super::{Failure, Fault, Kind, Seconds, Time};

/// Something that is read about one resource, on a schedule of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumCount, EnumIter)]
pub enum Aspect {
    /// Settings and, for a queue, its live counts.
    Settings,
    Metrics,
    /// One metric that tells whether a resting resource has had any traffic.
    Activity,
    /// The few series that tell whether a busy resource needs a full read before its turn.
    Pulse,
    /// The past week by the hour, which shows what is routine.
    EarlierDays,
    /// The past week's traffic by the minute, which shows how long it is usually silent.
    EarlierTraffic,
    /// The long range that the detail screen shows.
    History,
    /// The same range a day or a week earlier.
    Comparison,
    Shards,
    ShardMetrics,
    Readers,
    /// Where a topic, rule or pipe delivers.
    Outlets,
    Functions,
    /// Unwatched queues that dead-letter into this one.
    Sources,
    Redrive,
    Tags,
    /// The services and groups that poll a queue.
    Workers,
    /// The one or two series of a queue that the audit needs.
    Audit,
}

impl Aspect {
    /// Whether it is read from CloudWatch, at a price for each series.
    pub fn is_metrics(self) -> bool {
        matches!(
            self,
            Self::Metrics
                | Self::Activity
                | Self::Pulse
                | Self::EarlierDays
                | Self::EarlierTraffic
                | Self::History
                | Self::Comparison
                | Self::ShardMetrics
                | Self::Audit
        )
    }

    /// Whether a resource's state cannot be told without it.
    pub fn is_essential(self) -> bool {
        matches!(self, Self::Settings | Self::Metrics | Self::Activity | Self::Readers)
    }
}

/// Something that is read about a whole account and Region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Survey {
    Identity,
    List(Kind),
    Mappings,
    Alarms,
    /// The fan-out readers that have published a lag lately, registered or not.
    Readers,
    /// Kinesis queues, each of which reads one stream.
    StreamQueues,
    Tags,
    ScalingPolicies,
    /// What changed around the onset of an incident.
    Trail,
}

/// How far a value can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    Fresh,
    #[default]
    Loading,
    /// There is an old value, and the newer one failed or is overdue.
    Stale,
    Unavailable,
}

#[derive(Clone, Debug)]
pub struct Outage {
    pub failure: Failure,
    pub since: Time,
}

/// The record of attempts at one aspect or survey.
#[derive(Clone, Debug, Default)]
pub struct Read {
    pub tried: Option<Time>,
    pub succeeded: Option<Time>,
    /// The success before the last one. What happened between the two is seen for the first time.
    pub previous: Option<Time>,
    pub outage: Option<Arc<Outage>>,
}

impl Read {
    pub fn succeed(&mut self, at: Time) {
        *self = Self { tried: Some(at), succeeded: Some(at), previous: self.succeeded, outage: None };
    }

    pub fn fail(&mut self, at: Time, failure: &Failure) {
        let since = self.outage.as_ref().map_or(at, |outage| outage.since);
        self.tried = Some(at);
        self.outage = Some(Arc::new(Outage { failure: failure.clone(), since }));
    }

    pub fn has_failed_with(&self, fault: Fault) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.failure.cause == fault)
    }

    pub fn freshness(&self, now: Time, max_age: Seconds) -> Freshness {
        match (self.succeeded, &self.outage) {
            (None, None) => Freshness::Loading,
            (None, Some(_)) => Freshness::Unavailable,
            (Some(at), None) if now - at <= max_age => Freshness::Fresh,
            (Some(_), _) => Freshness::Stale,
        }
    }
}
