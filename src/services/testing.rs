//! Scenes for the rules' tests, written as compact series.

use std::sync::Arc;

use strum::IntoEnumIterator;

use crate::{
    alerts::{Occasion, judge},
    model::{
        Aspect, Counts, Failure, Fault, Kind, Link, MINUTE, Mapping, Metric, Metrics, Operation, Origin, QueueSettings,
        RedrivePolicy, Relation, Resource, ResourceId, Rule, Scope, Series, SeriesKey, Settings, Severity, Snapshot,
        StreamSettings, Time, Verdict,
    },
    rules::{Policies, Tuning},
    services,
};

pub fn now() -> Time {
    1_800_000_000.into()
}

pub fn named(name: &str) -> Resource {
    Resource::new(id(Kind::Queue, name), 0, Origin::Listed)
}

pub fn id(kind: Kind, name: &str) -> ResourceId {
    Scope { account: "123456789012".into(), region: "us-east-1".into() }.id(kind, name)
}

/// `7` is one minute, `7*3` three, `0..60*4` a ramp over four, and `_*2` a gap of two.
pub fn values(notation: &str) -> Vec<Option<f64>> {
    let expand = |term: &str| {
        let (value, times) = term.split_once('*').map_or((term, 1), |(value, times)| (value, times.parse().unwrap()));
        let (from, to) = value.split_once("..").unwrap_or((value, value));
        let ends = from.parse::<f64>().ok().zip(to.parse::<f64>().ok());
        (0..times).map(move |step| {
            ends.map(|(from, to)| from + (to - from) * f64::from(step) / f64::from((times - 1).max(1)))
        })
    };
    notation.split_whitespace().flat_map(expand).collect()
}

#[derive(Clone)]
pub struct Scene {
    pub resource: Resource,
    pub world: Snapshot,
    pub policies: Policies,
    series: Vec<(SeriesKey, Series)>,
}

impl Scene {
    pub fn new(kind: Kind) -> Self {
        let mut resource = Resource::new(id(kind, "subject"), 0, Origin::Listed);
        for aspect in Aspect::iter().filter(|&aspect| !matches!(aspect, Aspect::Activity | Aspect::Pulse)) {
            resource.reads[aspect as usize].succeed(now());
        }
        let world = Snapshot { now: now(), last_good_read: Some(now()), ..Snapshot::default() };
        Self { resource, world, policies: Policies::default(), series: Vec::new() }
    }

    /// The last value is the minute that CloudWatch is still counting.
    pub fn series(mut self, key: impl Into<SeriesKey>, notation: &str) -> Self {
        let (key, values) = (key.into(), values(notation));
        self.series.retain(|(other, _)| *other != key);
        self.series.push((key, Series::new(now() - (values.len() as i64 + 1) * MINUTE, MINUTE, values)));
        self
    }

    pub fn function(self, metric: Metric, notation: &str) -> Self {
        self.series(metric.of(&"worker".into()), notation)
    }

    /// Hourly values that end now.
    pub fn earlier_days(mut self, metric: Metric, notation: &str) -> Self {
        let values = values(notation);
        let series = Series::new(now() - values.len() as i64 * 3600, 3600, values);
        self.resource.earlier_days = Some(Arc::new([(metric.into(), series)].into_iter().collect()));
        self.resource.earlier_traffic.clone_from(&self.resource.earlier_days);
        self
    }

    pub fn counts(mut self, visible: u64, in_flight: u64) -> Self {
        self.resource.counts = Some(Counts::new(visible, in_flight, 0));
        self
    }

    pub fn settings(mut self, settings: Settings) -> Self {
        self.resource.settings = Some(Arc::new(settings));
        self
    }

    pub fn queue(self, change: impl FnOnce(&mut QueueSettings)) -> Self {
        let mut settings = self.resource.queue().cloned().unwrap_or_default();
        change(&mut settings);
        self.settings(Settings::Queue(settings))
    }

    pub fn mapping(mut self, change: impl FnOnce(&mut Mapping)) -> Self {
        let mut mapping = Mapping::new("uuid".into(), self.resource.id.clone(), "worker".into());
        change(&mut mapping);
        self.resource.mappings.push(mapping);
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Resource)) -> Self {
        change(&mut self.resource);
        self
    }

    pub fn tuned(mut self, change: impl FnOnce(&mut Tuning)) -> Self {
        change(&mut self.policies.base);
        self
    }

    pub fn failing(self, aspect: Aspect) -> Self {
        let failure = Failure::new(Operation::GetMetricData, Fault::Denied, "no");
        self.with(|resource| resource.reads[aspect as usize].fail(now(), &failure))
    }

    pub fn upstream(mut self, role: Relation, other: Self) -> Self {
        let other = self.join(other);
        self.with(|resource| resource.upstream.push(Link { relation: role, other }))
    }

    pub fn downstream(mut self, role: Relation, other: Self) -> Self {
        let other = self.join(other);
        self.with(|resource| resource.downstream.push(Link { relation: role, other }))
    }

    fn join(&mut self, other: Self) -> ResourceId {
        let mut joined = Resource { verdict: Arc::new(other.verdict()), ..other.built() };
        self.world.resources.extend(other.world.resources);
        (joined.id.name, joined.label) = ("other".into(), "other".into());
        let id = joined.id.clone();
        self.world.resources.insert(id.clone(), Arc::new(joined));
        id
    }

    /// Live counts follow the gauges unless given, and a series that was not given was read and empty.
    pub fn built(&self) -> Resource {
        let mut resource = self.resource.clone();
        resource.metrics = Arc::new(self.series.iter().cloned().collect());
        let unread = services::wanted(&resource).into_iter().filter(|key| resource.metrics.get(key.clone()).is_none());
        let metrics: Metrics =
            self.series.iter().cloned().chain(unread.map(|key| (key, Series::new(now(), MINUTE, [])))).collect();
        let latest = |metric: Metric| metrics.get(metric).and_then(Series::latest).map_or(0, |(_, count)| count as u64);
        if resource.id.kind == Kind::Queue {
            resource.counts.get_or_insert(Counts::new(latest(Metric::Visible), latest(Metric::InFlight), 0));
        }
        resource.counts.into_iter().for_each(|counts| resource.samples.push(self.world.now, counts));
        let resource = Resource { metrics: Arc::new(metrics), ..resource };
        Resource { role: services::role(&resource, &self.policies.of(&resource)), ..resource }
    }

    /// Live counts five seconds apart, up to now.
    pub fn live(mut self, waiting: &str, in_flight: &str) -> Self {
        let counts: Vec<_> = values(waiting)
            .into_iter()
            .zip(values(in_flight))
            .map(|(a, b)| Counts::new(a.unwrap() as u64, b.unwrap() as u64, 0))
            .collect();
        for (index, &counted) in counts.iter().enumerate() {
            self.resource.samples.push(now() - 5 * (counts.len() - 1 - index) as i64, counted);
            self.resource.counts = Some(counted);
        }
        self
    }

    /// The verdict once the same data has been judged again and again for ten minutes.
    pub fn settled(mut self) -> Verdict {
        for cadence in &mut self.world.pace.cadences {
            (cadence.counts, cadence.metrics) = (3600, 3600);
        }
        for _ in 0..10 {
            self.resource.verdict = Arc::new(self.verdict());
            self.world.now = self.world.now + MINUTE;
            self.world.last_good_read = Some(self.world.now);
        }
        self.verdict()
    }

    pub fn after(self, verdict: Verdict) -> Self {
        self.with(|resource| resource.verdict = Arc::new(verdict))
    }

    pub fn verdict(&self) -> Verdict {
        let resource = self.built();
        judge(&resource, &self.world, &self.policies.of(&resource), Occasion::Routine).verdict
    }

    pub fn diagnosis(&self) -> Option<Rule> {
        self.verdict().cause().map(|cause| cause.rule)
    }
}

/// A healthy queue with an hour at ten messages a second.
pub fn steady() -> Scene {
    let series = [
        (Metric::OldestAge, "2*60"),
        (Metric::Visible, "0*60"),
        (Metric::InFlight, "20*60"),
        (Metric::Sent, "600*60"),
        (Metric::Received, "600*60"),
        (Metric::Deleted, "600*60"),
        (Metric::EmptyReceives, "6*60"),
    ];
    series
        .into_iter()
        .fold(Scene::new(Kind::Queue).queue(|_| ()), |scene, (metric, values)| scene.series(metric, values))
}

pub fn redrive_to(name: &str, max_receives: u32) -> RedrivePolicy {
    RedrivePolicy { queue: id(Kind::Queue, name), max_receives }
}

pub fn dlq() -> Scene {
    let source = steady().queue(|queue| queue.redrive = Some(redrive_to("subject", 5)));
    Scene::new(Kind::Queue).queue(|_| ()).upstream(Relation::DeadLetters, source)
}

/// A healthy stream of four shards with one polling reader.
pub fn stream() -> Scene {
    let settings =
        StreamSettings { open_shards: 4, retention: 86_400, reader_count: Some(0), ..StreamSettings::default() };
    Scene::new(Kind::Stream)
        .settings(Settings::Stream(settings))
        .series(Metric::IncomingRecords, "60000*60")
        .series(Metric::ReadRecords, "60000*60")
        .series(Metric::IteratorAge, "1*60")
}

pub fn cause(verdict: &Verdict) -> Option<(Rule, Severity)> {
    verdict.cause().map(|cause| (cause.rule, cause.severity))
}

pub fn rules(verdict: &Verdict) -> Vec<Rule> {
    verdict.findings.iter().map(|finding| finding.rule).collect()
}
