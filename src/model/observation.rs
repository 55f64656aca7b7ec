//! What pollers report.

use super::{
    Alarm, Aspect, Counts, Failure, Finding, Fleet, Function, Incident, Lookup, Mapping, Metrics, Outlet, Pace, Quiet,
    Redrive, ResourceId, Samples, Scaling, Seconds, Settings, StreamReader, Survey, Tags, TargetId, TargetLabel, Text,
    Time, Usage,
};

#[derive(Clone, Debug)]
pub struct Observation {
    pub at: Time,
    pub fact: Fact,
}

#[derive(Clone, Debug)]
pub enum Fact {
    /// The targets, in the order that numbers them.
    Watching(Vec<TargetLabel>),
    /// A further target, which takes the next number.
    Added(TargetLabel),
    /// A resource that the user gave by URL or ARN.
    Named {
        target: TargetId,
        id: ResourceId,
    },
    Surveyed {
        target: TargetId,
        survey: Survey,
        found: Found,
    },
    Read(Vec<(ResourceId, Reply)>),
    Planned(Pace),
    /// Time has passed. `skew` is how many seconds AWS's clock is ahead of the local one.
    Tick {
        usage: Usage,
        skew: i32,
    },
    Note(Text),
    /// A note from an earlier run, with its own time.
    Noted(Time, Text),
    /// What is acknowledged and silenced from now on.
    Quiet(Quiet),
    /// Which of the standing alerts were one incident, and under what id.
    Incidents(Vec<Incident>),
    /// No more reads are coming, so no verdict waits for one.
    Finished,
    /// Alerts that stood when an earlier part of a recording, or an earlier run, ended. They stand until seen to clear.
    Standing(Vec<(ResourceId, Finding)>),
    /// What an earlier part of a recording had seen, with the time when it saw it.
    Earlier(Box<Observation>),
}

impl Fact {
    pub fn standing(alerts: &[(ResourceId, Finding)], incidents: &[Incident]) -> Vec<Self> {
        let incidents = incidents.chunks(Self::BATCH).map(|incidents| Self::Incidents(incidents.into()));
        alerts.chunks(Self::BATCH).map(|alerts| Self::Standing(alerts.into())).chain(incidents).collect()
    }

    /// How many replies or alerts go on one line of a recording.
    pub const BATCH: usize = 250;

    /// Replies in batches small enough for a line of a recording.
    pub fn reads(replies: Vec<(ResourceId, Reply)>) -> impl Iterator<Item = Self> {
        let mut replies = replies.into_iter();
        std::iter::from_fn(move || {
            Some(replies.by_ref().take(Self::BATCH).collect::<Vec<_>>())
                .filter(|batch| !batch.is_empty())
                .map(Self::Read)
        })
    }
}

/// The answer to a [`Survey`].
#[derive(Clone, Debug)]
pub enum Found {
    Account(Text),
    Resources(Vec<Listing>),
    /// Some of a list, and why the rest is missing.
    Partly(Vec<Listing>, Failure),
    Tags(Vec<(ResourceId, Tags)>),
    Mappings(Vec<Mapping>),
    Alarms(Vec<Alarm>),
    Readers(Vec<StreamReader>),
    Scalings(Vec<Scaling>),
    Trail(Lookup),
    Failed(Failure),
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub id: ResourceId,
    /// Present for the kinds whose list call gives them.
    pub settings: Option<Settings>,
    /// On the first queue of a list: what comes before the account in its URL.
    pub url_prefix: Option<Text>,
}

impl Listing {
    pub fn described(id: ResourceId, settings: Settings) -> Self {
        Self { settings: Some(settings), ..id.into() }
    }
}

impl From<ResourceId> for Listing {
    fn from(id: ResourceId) -> Self {
        Self { id, settings: None, url_prefix: None }
    }
}

/// The answer to a read of one [`Aspect`].
#[derive(Clone, Debug)]
pub enum Reply {
    Settings(Box<Settings>, Option<Counts>),
    /// A queue's counts, with its settings as they were.
    Counts(Counts),
    /// The live counts that an earlier part of a recording had gathered.
    Samples(Samples),
    Metrics(Metrics),
    /// The last minutes only, as a first read in a large account.
    Glance(Metrics),
    /// When there was last traffic, if there was any in the hours probed.
    Activity(Option<Time>),
    Pulse(Metrics),
    EarlierDays(Metrics),
    EarlierTraffic(Metrics),
    History(Metrics),
    /// The metrics of so many seconds ago, moved forward to now.
    Comparison(Seconds, Metrics),
    Shards(Vec<Text>),
    ShardMetrics(Metrics),
    Readers(Vec<Text>),
    Outlets(Vec<Outlet>),
    Functions(Vec<Function>),
    Sources(Vec<ResourceId>),
    Redrive(Option<Redrive>),
    Tags(Tags),
    Workers(Vec<Fleet>),
    Audit(Metrics),
    Failed(Aspect, Failure),
}

impl Reply {
    pub fn aspect(&self) -> Aspect {
        match self {
            Self::Settings(..) | Self::Counts(_) | Self::Samples(_) => Aspect::Settings,
            Self::Metrics(_) | Self::Glance(_) => Aspect::Metrics,
            Self::Activity(_) => Aspect::Activity,
            Self::Pulse(_) => Aspect::Pulse,
            Self::EarlierDays(_) => Aspect::EarlierDays,
            Self::EarlierTraffic(_) => Aspect::EarlierTraffic,
            Self::History(_) => Aspect::History,
            Self::Comparison(..) => Aspect::Comparison,
            Self::Shards(_) => Aspect::Shards,
            Self::ShardMetrics(_) => Aspect::ShardMetrics,
            Self::Readers(_) => Aspect::Readers,
            Self::Outlets(_) => Aspect::Outlets,
            Self::Functions(_) => Aspect::Functions,
            Self::Sources(_) => Aspect::Sources,
            Self::Redrive(_) => Aspect::Redrive,
            Self::Tags(_) => Aspect::Tags,
            Self::Workers(_) => Aspect::Workers,
            Self::Audit(_) => Aspect::Audit,
            Self::Failed(aspect, _) => *aspect,
        }
    }
}
