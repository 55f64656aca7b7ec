//! Each [`Metric`] as CloudWatch knows it, and the queries that read it.

use std::sync::LazyLock;

use strum::{Display, EnumCount, IntoEnumIterator};

use super::{lambda, service};
use crate::model::{Kind, Metric, Resource, ResourceId, SeriesKey, Text, units::Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Statistic {
    Sum,
    Maximum,
    Average,
}

pub type Dimensions = Vec<(&'static str, Text)>;

/// Under which dimensions a metric is published.
#[derive(Clone, Copy, Debug)]
enum Subject {
    /// The resource's own.
    Whole,
    /// Those, and this one for the reader or shard.
    Part(&'static str),
    /// Those that the function gives for a part, and none of the resource's.
    Apart(fn(&Resource, &Text) -> Dimensions),
}

#[derive(Debug)]
pub struct Spec {
    pub metric: Metric,
    pub name: &'static str,
    pub statistic: Statistic,
    /// What a legend calls it.
    pub label: &'static str,
    subject: Subject,
    /// Whether a minute without a point was not measured, rather than zero.
    pub has_gaps: bool,
    /// Turns AWS's unit into ours.
    pub scale: f64,
}

impl Spec {
    pub(super) const fn new(metric: Metric, name: &'static str, statistic: Statistic, label: &'static str) -> Self {
        Self { metric, name, statistic, label, subject: Subject::Whole, has_gaps: false, scale: 1.0 }
    }

    pub(super) const fn counter(metric: Metric, name: &'static str, label: &'static str) -> Self {
        Self::new(metric, name, Statistic::Sum, label)
    }

    pub(super) const fn gauge(metric: Metric, name: &'static str, label: &'static str) -> Self {
        Self::new(metric, name, Statistic::Maximum, label)
    }

    pub(super) const fn with_gaps(self) -> Self {
        Self { has_gaps: true, ..self }
    }

    /// These are timings, which exist only when something was timed.
    pub(super) const fn in_milliseconds(self) -> Self {
        Self { scale: 0.001, ..self.with_gaps() }
    }

    pub(super) const fn for_each(self, dimension: &'static str) -> Self {
        Self { subject: Subject::Part(dimension), ..self }
    }

    pub(super) const fn apart(self, dimensions: fn(&Resource, &Text) -> Dimensions) -> Self {
        Self { subject: Subject::Apart(dimensions), ..self }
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
    pub(super) const fn new(title: &'static str, unit: Unit, metrics: &'static [Metric]) -> Self {
        Self { title, unit, metrics }
    }
}

/// One series to ask CloudWatch for.
#[derive(Clone, Debug)]
pub struct Query {
    pub subject: ResourceId,
    pub key: SeriesKey,
    pub namespace: Text,
    pub spec: &'static Spec,
    pub dimensions: Dimensions,
}

pub fn spec(metric: Metric) -> Option<&'static Spec> {
    static BY_METRIC: LazyLock<[Option<&Spec>; Metric::COUNT]> = LazyLock::new(|| {
        let mut table = [None; Metric::COUNT];
        for spec in Kind::iter().flat_map(|kind| service(kind).specs).chain(lambda::SPECS) {
            table[spec.metric as usize] = Some(spec);
        }
        table
    });
    BY_METRIC[metric as usize]
}

/// Whether a metric of this name is among those known for a kind.
pub fn publishes(kind: Kind, name: &str) -> bool {
    service(kind).specs.iter().any(|spec| spec.name == name)
}

pub fn wanted(resource: &Resource) -> Vec<SeriesKey> {
    let mut keys = (service(resource.id.kind).wanted)(resource);
    keys.extend(lambda::wanted(resource));
    keys
}

/// What a full read is billed for. Several statistics of one metric count once.
pub fn billed_series(resource: &Resource) -> usize {
    let name = |key: &SeriesKey| spec(key.metric).map(|spec| spec.name);
    wanted(resource).chunk_by(|a, b| name(a) == name(b) && a.part == b.part).count()
}

/// The wanted series that are of these metrics.
pub fn keys_of(resource: &Resource, metrics: &[Metric]) -> Vec<SeriesKey> {
    wanted(resource).into_iter().filter(|key| metrics.contains(&key.metric)).collect()
}

/// Whether the rules need a series that the last read did not ask for, such as a new reader's.
pub fn has_unread_series(resource: &Resource) -> bool {
    wanted(resource).into_iter().any(|key| resource.metrics.get(key).is_none())
}

pub fn query(resource: &Resource, key: SeriesKey) -> Option<Query> {
    let (service, spec) = (service(resource.id.kind), spec(key.metric)?);
    let own = || {
        let name = service.named_by.map(|dimension| (dimension, resource.id.on_bus().1.into()));
        (service.dimensions)(resource).into_iter().chain(name)
    };
    let dimensions = match spec.subject {
        Subject::Whole => own().collect(),
        Subject::Part(dimension) => own().chain([(dimension, key.part.clone()?)]).collect(),
        Subject::Apart(dimensions) => dimensions(resource, key.part.as_ref()?),
    };
    let namespace = match key.metric {
        Metric::ApplicationLag => key.part.clone()?,
        metric if metric.is_from_lambda() => lambda::NAMESPACE.into(),
        _ => service.namespace.into(),
    };
    Some(Query { subject: resource.id.clone(), key, namespace, spec, dimensions })
}

pub fn charts(resource: &Resource) -> impl Iterator<Item = &'static Chart> {
    service(resource.id.kind).charts.iter().chain(lambda::CHARTS)
}

/// Every series of a service that has no parts and no conditions.
pub(super) fn all_of(specs: &[Spec]) -> Vec<SeriesKey> {
    specs.iter().map(|spec| spec.metric.into()).collect()
}
