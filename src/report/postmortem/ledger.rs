//! One resource's minutes and live counts over a whole recording, and what they add up to.

use crate::{
    model::{Aspect, HOUR, MINUTE, Metric, Metrics, Resource, Seconds, Series, Time},
    signals::Live,
};

const KEPT: [Metric; 8] = [
    Metric::OldestAge,
    Metric::IteratorAge,
    Metric::ReaderLag,
    Metric::Visible,
    Metric::InFlight,
    Metric::Sent,
    Metric::Received,
    Metric::Deleted,
];

/// A lower count must last this long to be a purge or a redrive, rather than a stale reply.
const SETTLED: Seconds = MINUTE;
/// The share of retention at which messages are taken to expire, and the share of traffic that is noise.
const EXPIRING: f64 = 0.98;
const NOISE: f64 = 0.01;

#[derive(Default)]
pub struct Ledger {
    /// Each minute as last revised.
    minutes: [Option<Series>; KEPT.len()],
    live: Tally,
    first_read: Option<Time>,
    read_at: Option<Time>,
    pub retention: Option<f64>,
    pub is_dlq: bool,
}

/// What the live counts of waiting messages have shown.
#[derive(Default)]
struct Tally {
    last: Option<(Time, f64)>,
    peak: Option<(Time, f64)>,
    /// The level that a rise is counted from, and when the count was last that high.
    mark: (f64, Time),
    risen: f64,
}

impl Tally {
    fn note(&mut self, at: Time, waiting: f64) {
        if self.last.replace((at, waiting)).is_some() {
            self.risen += (waiting - self.mark.0).max(0.0);
        }
        if waiting >= self.mark.0 || at - self.mark.1 >= SETTLED {
            self.mark = (waiting, at);
        }
        self.peak = self.peak.filter(|peak| peak.1 >= waiting).or(Some((at, waiting)));
    }
}

pub struct Balance {
    pub repeats: f64,
    pub expired: f64,
    pub dead_letters: f64,
}

impl Ledger {
    pub fn note(&mut self, resource: &Resource) {
        let noted = self.live.last.map_or_else(Time::default, |(at, _)| at + 1);
        if resource.samples.all().last().is_some_and(|last| last.at >= noted) {
            Live::new(&resource.samples)
                .after(noted)
                .iter()
                .for_each(|sample| self.live.note(sample.at, sample.waiting.into()));
        }
        let read_at = resource.read(Aspect::Metrics).succeeded;
        self.first_read = self.first_read.or(read_at);
        if std::mem::replace(&mut self.read_at, read_at) == read_at {
            return;
        }
        for (key, series) in resource.metrics.iter() {
            let Some(index) = KEPT.iter().position(|&metric| metric == key.metric) else { continue };
            // A revision only ever adds to a sum or raises a maximum, and the worst reader stands for all.
            self.minutes[index].get_or_insert_with(|| series.clone()).raise_to(series);
        }
        self.retention = resource.queue().map(|queue| queue.retention.into());
        self.is_dlq = resource.is_dead_letter_queue();
    }

    fn of(&self, metric: Metric, from: Time, to: Time) -> impl Iterator<Item = (Time, f64)> {
        let minutes = KEPT.iter().zip(&self.minutes).filter(move |(kept, _)| **kept == metric);
        minutes.flat_map(|(_, series)| series).flat_map(Series::points).filter(move |(at, _)| (from..to).contains(at))
    }

    fn at(&self, metric: Metric, minute: Time) -> f64 {
        self.of(metric, minute, minute + 1).next().map_or(0.0, |(_, value)| value)
    }

    pub fn peak(&self, metrics: &[Metric], from: Time, to: Time) -> Option<(Time, f64)> {
        let live = self.live.peak.filter(|_| metrics.contains(&Metric::Visible));
        metrics
            .iter()
            .flat_map(|&metric| self.of(metric, from, to))
            .chain(live)
            .reduce(|peak, point| if point.1 > peak.1 { point } else { peak })
    }

    /// Each figure is what the counters leave unexplained over the published minutes of `from..to`.
    pub fn balance(&self, from: Time, to: Time) -> Balance {
        let (from, to) =
            (self.of(Metric::Visible, from, to).next().map_or(from, |(at, _)| at), self.last_complete(from, to));
        let total = |metric| self.of(metric, from + MINUTE, to + MINUTE).map(|(_, count)| count).sum::<f64>();
        let change = |metric| self.at(metric, to) - self.at(metric, from);
        let vanished =
            total(Metric::Sent) - total(Metric::Deleted) - change(Metric::Visible) - change(Metric::InFlight);
        let reached_retention = self
            .retention
            .zip(self.peak(&[Metric::OldestAge], from, to))
            .is_some_and(|(limit, (_, age))| age >= EXPIRING * limit);
        let expired = if reached_retention { vanished.max(0.0) } else { 0.0 };
        let last_depth = self.live.last.map_or(0.0, |(_, depth)| depth).max(self.at(Metric::Visible, to));
        let repeats = total(Metric::Received) - total(Metric::Sent) + change(Metric::Visible) + expired;
        Balance {
            // Gauges are approximate, so a balance within a hundredth of the traffic is noise.
            repeats: if repeats > NOISE * total(Metric::Sent) { repeats } else { 0.0 },
            expired,
            dead_letters: (last_depth - self.depth_before(from) + total(Metric::Deleted)).max(self.live.risen),
        }
    }

    /// A queue that sleeps is empty and publishes nothing, so all that it holds on waking is new.
    fn depth_before(&self, minute: Time) -> f64 {
        let was_read = self.first_read.is_some_and(|read| minute - 5 * MINUTE > read - Metrics::FIRST_LOAD);
        let was_asleep = was_read && self.of(Metric::Visible, minute - HOUR, minute).next().is_none();
        if was_asleep { 0.0 } else { self.at(Metric::Visible, minute) }
    }

    fn last_complete(&self, from: Time, to: Time) -> Time {
        self.of(Metric::Visible, from, to).last().map_or(from, |(newest, _)| (newest - MINUTE).max(from))
    }
}
