//! What AWS offers for each kind of resource, as data: metrics, charts, settings and permissions.

mod eventbridge;
mod kinesis;
mod kms;
mod lambda;
mod msk;
pub mod permissions;
mod sns;
mod sqs;

pub use kinesis::{SHARD_BYTES_PER_SECOND, SHARD_RECORDS_PER_SECOND, shard_keys};
pub use kms::kms_quota;
pub use lambda::describe_mapping;
pub use msk::DIMENSIONS as CONSUMER_GROUP_DIMENSIONS;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use strum::{Display, IntoEnumIterator};

use crate::model::{Kind, Metric, Resource, ResourceId, SeriesKey, Text, units::Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Statistic {
    Sum,
    Maximum,
    Average,
}

/// A [`Metric`] as CloudWatch knows it.
#[derive(Debug)]
pub struct Spec {
    pub metric: Metric,
    pub name: &'static str,
    pub statistic: Statistic,
    /// What a legend calls it.
    pub label: &'static str,
    /// The dimension that names the reader, shard or function.
    part: Option<&'static str>,
    /// Whether a minute without a point was not measured, rather than zero.
    pub has_gaps: bool,
    /// Turns AWS's unit into ours.
    pub scale: f64,
}

impl Spec {
    const fn new(metric: Metric, name: &'static str, statistic: Statistic, label: &'static str) -> Self {
        Self { metric, name, statistic, label, part: None, has_gaps: false, scale: 1.0 }
    }

    const fn counter(metric: Metric, name: &'static str, label: &'static str) -> Self {
        Self::new(metric, name, Statistic::Sum, label)
    }

    const fn gauge(metric: Metric, name: &'static str, label: &'static str) -> Self {
        Self::new(metric, name, Statistic::Maximum, label)
    }

    /// These are timings, which exist only when something was timed.
    const fn in_milliseconds(self) -> Self {
        Self { scale: 0.001, has_gaps: true, ..self }
    }

    const fn for_each(self, dimension: &'static str) -> Self {
        Self { part: Some(dimension), ..self }
    }
}

/// Series that share an axis on the detail screen.
#[derive(Debug)]
pub struct Chart {
    pub title: &'static str,
    pub unit: Unit,
    pub metrics: &'static [Metric],
}

impl Chart {
    const fn new(title: &'static str, unit: Unit, metrics: &'static [Metric]) -> Self {
        Self { title, unit, metrics }
    }
}

pub type Dimensions = Vec<(&'static str, Text)>;

/// A setting's name and its value, as shown.
pub type Setting = (&'static str, String);

/// All that is particular to one kind of resource, outside its rules and its API calls.
pub struct Service {
    pub namespace: &'static str,
    specs: &'static [Spec],
    /// The dimension that holds the resource's name, if one does.
    pub named_by: Option<&'static str>,
    /// Any others that its metrics have.
    dimensions: fn(&Resource) -> Dimensions,
    /// The series that the rules need for this resource as it now stands.
    wanted: fn(&Resource) -> Vec<SeriesKey>,
    /// A counter that is zero for as long as the resource rests, if one is enough to tell.
    pub activity: Option<Metric>,
    pub charts: &'static [Chart],
    pub settings: fn(&Resource) -> Vec<Setting>,
    /// The console's path and fragment for a resource.
    console: fn(&Resource) -> (&'static str, String),
}

pub fn service(kind: Kind) -> &'static Service {
    match kind {
        Kind::Queue => &sqs::QUEUE,
        Kind::Stream => &kinesis::STREAM,
        Kind::Topic => &sns::TOPIC,
        Kind::Rule => &eventbridge::RULE,
        Kind::Pipe => &eventbridge::PIPE,
        Kind::ScheduleGroup => &eventbridge::SCHEDULE_GROUP,
        Kind::ConsumerGroup => &msk::CONSUMER_GROUP,
        Kind::Kms => &kms::QUOTA,
    }
}

/// One series to ask CloudWatch for.
#[derive(Debug)]
pub struct Query {
    pub subject: ResourceId,
    pub key: SeriesKey,
    pub namespace: &'static str,
    pub spec: &'static Spec,
    pub dimensions: Dimensions,
}

pub fn spec(metric: Metric) -> Option<&'static Spec> {
    let specs = Kind::iter().flat_map(|kind| service(kind).specs).chain(lambda::SPECS);
    specs.into_iter().find(|spec| spec.metric == metric)
}

pub fn wanted(resource: &Resource) -> Vec<SeriesKey> {
    let mut keys = (service(resource.id.kind).wanted)(resource);
    keys.extend(lambda::wanted(resource));
    keys
}

/// Whether the rules need a series that the last read did not ask for, such as a new reader's.
pub fn has_unread_series(resource: &Resource) -> bool {
    wanted(resource).into_iter().any(|key| resource.metrics.get(key).is_none())
}

/// The series that tell a daily rhythm from an outage.
pub fn earlier_days_keys(resource: &Resource) -> Vec<SeriesKey> {
    let telling = [Metric::Sent, Metric::OldestAge, Metric::IncomingRecords, Metric::IteratorAge, Metric::ReaderLag];
    wanted(resource).into_iter().filter(|key| telling.contains(&key.metric)).collect()
}

pub fn query(resource: &Resource, key: SeriesKey) -> Option<Query> {
    let (service, spec) = (service(resource.id.kind), spec(key.metric)?);
    let (namespace, mut dimensions) = if spec.part == Some(lambda::DIMENSION) {
        (lambda::NAMESPACE, Vec::new())
    } else {
        let name = service.named_by.map(|dimension| (dimension, resource.id.on_bus().1.into()));
        (service.namespace, (service.dimensions)(resource).into_iter().chain(name).collect())
    };
    dimensions.extend(spec.part.zip(key.part.clone()));
    Some(Query { subject: resource.id.clone(), key, namespace, spec, dimensions })
}

pub fn charts(resource: &Resource) -> impl Iterator<Item = &'static Chart> {
    service(resource.id.kind).charts.iter().chain(lambda::CHARTS)
}

pub fn console_url(resource: &Resource) -> String {
    let (region, (path, fragment)) = (&resource.id.scope.region, (service(resource.id.kind).console)(resource));
    let domain = match resource.id.scope.partition() {
        "aws-cn" => "console.amazonaws.cn",
        "aws-us-gov" => "console.amazonaws-us-gov.com",
        _ => "console.aws.amazon.com",
    };
    format!("https://{region}.{domain}/{path}/home?region={region}#{fragment}")
}

fn url_part(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Every series of a service that has no parts and no conditions.
fn all_of(specs: &[Spec]) -> Vec<SeriesKey> {
    specs.iter().map(|spec| spec.metric.into()).collect()
}

fn outlet_settings(name: &'static str, resource: &Resource) -> Vec<Setting> {
    let describe = |outlet: &crate::model::Outlet| match &outlet.dead_letter {
        Some(queue) => format!("{}, DLQ {}", outlet.to, queue.name),
        None if outlet.is_private => format!("{}, DLQ unknown", outlet.to),
        None => format!("{}, no DLQ", outlet.to),
    };
    resource.outlets.iter().map(|outlet| (name, describe(outlet))).collect()
}
