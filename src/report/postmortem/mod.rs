//! The facts of an incident, gathered from every snapshot of a recording.

mod markdown;

use std::collections::BTreeMap;

use crate::model::{Aspect, Event, HOUR, MINUTE, Metric, Metrics, Resource, ResourceId, Snapshot, Time, Zone};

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

#[derive(Default)]
pub struct Postmortem {
    events: Vec<Event>,
    ledgers: BTreeMap<ResourceId, Ledger>,
    last_copy: Time,
    last_look: Time,
    /// Stretches in which nothing was recorded at all.
    gaps: Vec<(Time, Time)>,
}

/// One resource's minutes, each as last revised.
#[derive(Default)]
struct Ledger {
    minutes: [BTreeMap<Time, f64>; KEPT.len()],
    /// The live count of waiting messages, whenever it changed.
    waiting: Vec<(Time, f64)>,
    first_read: Option<Time>,
    read_at: Option<Time>,
    retention: Option<f64>,
    is_dlq: bool,
}

impl Postmortem {
    pub fn observe(&mut self, snapshot: &Snapshot) {
        if self.last_look != Time::default() && snapshot.now - self.last_look > Snapshot::BLIND_AFTER {
            self.gaps.push((self.last_look, snapshot.now));
        }
        self.last_look = snapshot.now;
        // Resources keep four hours, so an hourly copy misses nothing of those that stay.
        let is_due = snapshot.now - self.last_copy >= HOUR;
        if is_due {
            self.last_copy = snapshot.now;
            // Those that the timeline still holds may have been backdated.
            self.events.truncate(snapshot.timeline.total() - snapshot.timeline.events().len());
        }
        self.events.extend(snapshot.timeline.after(self.events.len()).cloned());
        for resource in snapshot.iter().filter(|resource| is_due || resource.verdict.state.is_trouble()) {
            self.ledgers.entry(resource.id.clone()).or_default().note(resource, snapshot.now);
        }
    }

    /// Takes the last snapshot, and writes the whole as Markdown.
    pub fn finish(mut self, snapshot: &Snapshot, zone: Zone, is_torn: bool) -> String {
        self.last_copy = Time::default();
        self.observe(snapshot);
        markdown::write(&self, snapshot, zone, is_torn)
    }
}

impl Ledger {
    fn note(&mut self, resource: &Resource, now: Time) {
        if let Some(waiting) =
            resource.waiting().filter(|waiting| self.waiting.last().map(|(_, last)| last) != Some(waiting))
        {
            self.waiting.push((now, waiting));
        }
        let read_at = resource.read(Aspect::Metrics).succeeded;
        self.first_read = self.first_read.or(read_at);
        if std::mem::replace(&mut self.read_at, read_at) == read_at {
            return;
        }
        for (key, series) in resource.metrics.iter() {
            let Some(index) = KEPT.iter().position(|&metric| metric == key.metric) else { continue };
            // A revision only ever adds to a sum or raises a maximum, and the worst reader stands for all.
            for (at, value) in series.points() {
                let kept = self.minutes[index].entry(at).or_default();
                *kept = kept.max(value);
            }
        }
        self.retention = resource.queue().map(|queue| queue.retention.into());
        self.is_dlq = resource.is_dead_letter_queue();
    }

    fn of(&self, metric: Metric, from: Time, to: Time) -> impl Iterator<Item = (Time, f64)> {
        let minutes = KEPT.iter().zip(&self.minutes).filter(move |(kept, _)| **kept == metric);
        minutes.flat_map(move |(_, minutes)| minutes.range(from..to.max(from))).map(|(&at, &value)| (at, value))
    }

    fn at(&self, metric: Metric, minute: Time) -> f64 {
        self.of(metric, minute, minute + 1).next().map_or(0.0, |(_, value)| value)
    }

    fn peak(&self, metrics: &[Metric], from: Time, to: Time) -> Option<(Time, f64)> {
        let live = self.waiting.iter().copied().filter(|_| metrics.contains(&Metric::Visible));
        metrics
            .iter()
            .flat_map(|&metric| self.of(metric, from, to))
            .chain(live)
            .reduce(|peak, point| if point.1 > peak.1 { point } else { peak })
    }

    /// Each figure is what the counters leave unexplained over the published minutes of `from..to`.
    fn balance(&self, from: Time, to: Time) -> Balance {
        let (from, to) =
            (self.of(Metric::Visible, from, to).next().map_or(from, |(at, _)| at), self.last_complete(from, to));
        let total = |metric| self.of(metric, from + MINUTE, to + MINUTE).map(|(_, count)| count).sum::<f64>();
        let change = |metric| self.at(metric, to) - self.at(metric, from);
        let vanished =
            total(Metric::Sent) - total(Metric::Deleted) - change(Metric::Visible) - change(Metric::InFlight);
        let reached_retention = self
            .retention
            .zip(self.peak(&[Metric::OldestAge], from, to))
            .is_some_and(|(limit, (_, age))| age >= 0.98 * limit);
        let expired = if reached_retention { vanished.max(0.0) } else { 0.0 };
        let last_depth = self.waiting.last().map_or(0.0, |&(_, depth)| depth).max(self.at(Metric::Visible, to));
        let repeats = total(Metric::Received) - total(Metric::Sent) + change(Metric::Visible) + expired;
        Balance {
            // Gauges are approximate, so a balance within a hundredth of the traffic is noise.
            repeats: if repeats > 0.01 * total(Metric::Sent) { repeats } else { 0.0 },
            expired,
            dead_letters: (last_depth - self.depth_before(from) + total(Metric::Deleted)).max(0.0),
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

struct Balance {
    repeats: f64,
    expired: f64,
    dead_letters: f64,
}
