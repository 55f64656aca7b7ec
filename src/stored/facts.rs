//! The lines of a recording.

use serde::{Deserialize, Serialize};

use super::{
    Aliases, Anonymous, Format,
    alerts::{Finding, Incident, Quiet},
    format::{stored_enum, stored_struct},
    names::{Aspect, Fault, Kind, Metric, Operation},
    resources::{Alarm, Fleet, Function, Mapping, Outlet, Redrive, Scaling, Settings, StreamReader},
};
use crate::model::{self, ResourceId, Seconds, Series, Tags, TargetId, Text, Time};

stored_struct!(Observation { at: Time, fact: Fact });

stored_enum!(Fact as "snake_case" {
    Watching(targets: Vec<TargetLabel>),
    Added(target: TargetLabel),
    Named { target: TargetId, id: ResourceId },
    Surveyed { target: TargetId, survey: Survey, found: Found },
    Read(replies: Vec<(ResourceId, Reply)>),
    Planned(pace: Pace),
    Tick { usage: Usage, skew: i32 },
    Note(text: Text),
    Noted(at: Time, text: Text),
    Quiet(quiet: Quiet),
    Incidents(incidents: Vec<Incident>),
    Finished,
    Standing(alerts: Vec<(ResourceId, Finding)>),
    Earlier(observation: Box<Observation>),
});

stored_enum!(Survey as "snake_case" {
    Identity,
    List(kind: Kind),
    Mappings,
    Alarms,
    Readers,
    StreamQueues,
    Tags,
    ScalingPolicies,
    Trail,
});

stored_enum!(Found as "snake_case" {
    Account(account: Text),
    Resources(listings: Vec<Listing>),
    Partly(listings: Vec<Listing>, failure: Failure),
    Tags(tags: Vec<(ResourceId, Tags)>),
    Mappings(mappings: Vec<Mapping>),
    Alarms(alarms: Vec<Alarm>),
    Readers(readers: Vec<StreamReader>),
    Scalings(scalings: Vec<Scaling>),
    Trail(lookup: Lookup),
    Failed(failure: Failure),
});

stored_enum!(Reply as "snake_case" {
    Settings(settings: Box<Settings>, counts: Option<Counts>),
    Counts(counts: Counts),
    Samples(samples: Samples),
    Metrics(metrics: Metrics),
    Glance(metrics: Metrics),
    Activity(last: Option<Time>),
    Pulse(metrics: Metrics),
    EarlierDays(metrics: Metrics),
    EarlierTraffic(metrics: Metrics),
    History(metrics: Metrics),
    Comparison(ago: Seconds, metrics: Metrics),
    Shards(shards: Vec<Text>),
    ShardMetrics(metrics: Metrics),
    Readers(readers: Vec<Text>),
    Outlets(outlets: Vec<Outlet>),
    Functions(functions: Vec<Function>),
    Sources(sources: Vec<ResourceId>),
    Redrive(redrive: Option<Redrive>),
    Tags(tags: Tags),
    Workers(fleets: Vec<Fleet>),
    Audit(metrics: Metrics),
    Failed(aspect: Aspect, failure: Failure),
});

stored_struct!(TargetLabel {
    profile: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    account_name: Option<Text>,
    region: Text,
    kinds: Vec<Kind>,
    #[serde(default)]
    by_tag: bool,
} without endpoint_url);

stored_struct!(Listing {
    id: ResourceId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    settings: Option<Settings>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    url_prefix: Option<Text>,
});

stored_struct!(Failure {
    operation: Operation,
    cause: Fault,
    message: Text,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_billed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_unimplemented: bool,
});

stored_struct!(Counts {
    visible: Option<u64>,
    in_flight: Option<u64>,
    delayed: Option<u64>,
});

stored_struct!(Sample {
    at: Time,
    waiting: u32,
    in_flight: u32,
    #[serde(default)]
    delayed: u32,
});

stored_struct!(SeriesKey {
    metric: Metric,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    part: Option<Text>,
});

stored_struct!(Pace { cadences: [Cadence; 6], stretch: f64, usd_per_day: f64 });

stored_struct!(Cadence { counts: u32, metrics: u32 });

stored_struct!(Usage { metrics: u64, cloudwatch_requests: u64, sqs_requests: u64, sns_requests: u64 });

stored_struct!(Lookup {
    from: Time,
    to: Time,
    made_at: Time,
    writes: Vec<Write>,
});

stored_struct!(Write {
    at: Time,
    event: Text,
    subject: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cluster: Option<Text>,
    by: Option<Text>,
    fields: Vec<Text>,
    is_automatic: bool,
});

#[derive(Serialize, Deserialize)]
pub struct Samples(Vec<Sample>);

impl Anonymous for Samples {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        self.0.anonymise(aliases);
    }
}

impl Format for Samples {
    type Model = model::Samples;

    fn of(samples: &Self::Model) -> Self {
        Self(samples.all().iter().map(Sample::of).collect())
    }

    fn open(self) -> Self::Model {
        self.0.into_iter().map(Sample::open).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Metrics(Vec<(SeriesKey, Series)>);

impl Anonymous for Metrics {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        self.0.anonymise(aliases);
    }
}

impl Format for Metrics {
    type Model = model::Metrics;

    fn of(metrics: &Self::Model) -> Self {
        Self(metrics.iter().map(Format::of).collect())
    }

    fn open(self) -> Self::Model {
        self.0.into_iter().map(Format::open).collect()
    }
}
