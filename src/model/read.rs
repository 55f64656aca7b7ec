use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{EnumCount, EnumIter};

use super::{Failure, Kind, Seconds, Time};

/// Something that is read about one resource, on a schedule of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumCount, EnumIter, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    /// Settings and, for a queue, its live counts.
    Settings,
    Metrics,
    /// One metric that tells whether a resting resource has had any traffic.
    Activity,
    /// The past week, coarsely, to tell a night from an outage.
    EarlierDays,
    /// The long range that the detail screen shows.
    History,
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
}

impl Aspect {
    /// Whether a resource's state cannot be told without it.
    pub fn is_essential(self) -> bool {
        matches!(self, Self::Settings | Self::Metrics | Self::Activity | Self::Readers)
    }
}

/// Something that is read about a whole account and Region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Survey {
    Identity,
    List(Kind),
    Mappings,
    Alarms,
}

/// How far a value can be trusted, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sight {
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
    pub outage: Option<Arc<Outage>>,
}

impl Read {
    pub fn succeed(&mut self, at: Time) {
        *self = Self { tried: Some(at), succeeded: Some(at), outage: None };
    }

    pub fn fail(&mut self, at: Time, failure: &Failure) {
        let since = self.outage.as_ref().map_or(at, |outage| outage.since);
        self.tried = Some(at);
        self.outage = Some(Arc::new(Outage { failure: failure.clone(), since }));
    }

    pub fn sight(&self, now: Time, max_age: Seconds) -> Sight {
        match (self.succeeded, &self.outage) {
            (None, None) => Sight::Loading,
            (None, Some(_)) => Sight::Unavailable,
            (Some(at), None) if now - at <= max_age => Sight::Fresh,
            (Some(_), _) => Sight::Stale,
        }
    }
}
