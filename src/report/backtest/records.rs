//! Each resource's record against its objective, and when it was in trouble.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    Aspect, Healthy, Kind, MINUTE, Metric, Resource, ResourceId, Seconds, Series, Signal, Snapshot, State, Text, Time,
};

/// Whole minutes in a row that were over the objective.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub from: Time,
    pub to: Time,
    /// The longest wait, in seconds.
    pub peak: f64,
}

#[derive(Default)]
pub struct Record {
    pub label: Text,
    /// In seconds, as it last stood.
    pub objective: Option<f64>,
    pub stretches: Vec<Stretch>,
    /// When each spell of trouble began and ended.
    pub troubles: Vec<(Time, Option<Time>)>,
    /// The names of the alarms that watch it, without those that only scale its workers.
    pub alarms: BTreeSet<Text>,
    /// For how long nothing could be said of it.
    pub unknown_seconds: Seconds,
    followed_at: Option<Time>,
    routine_wait: f64,
    known_seconds: i64,
    counted_to: Time,
    read_at: Option<Time>,
}

impl Record {
    /// The series and the gauge of a resource's wait, if it has one.
    pub fn wait(resource: &Resource) -> Option<(Metric, Signal)> {
        match resource.id.kind {
            Kind::Queue if !resource.is_dead_letter_queue() => Some((Metric::OldestAge, Signal::OldestAge)),
            Kind::Stream => Some((Metric::IteratorAge, Signal::IteratorAge)),
            _ => None,
        }
    }

    /// The share of the known minutes in which the wait was within the objective.
    pub fn objective_met(&self) -> Option<f64> {
        let late: i64 = self.stretches.iter().map(|stretch| stretch.to - stretch.from).sum();
        (self.known_seconds > 0).then(|| 1.0 - late as f64 / self.known_seconds as f64)
    }

    /// Counts the periods of `waits` that begin in `from..to`.
    pub fn count(&mut self, waits: &Series, from: Time, to: Time) {
        let Some(objective) = self.objective else { return };
        for (at, wait) in waits.points().filter(|(at, _)| (from..to).contains(at)) {
            let end = at + waits.period();
            self.known_seconds += waits.period();
            match self.stretches.last_mut() {
                _ if wait <= objective => {}
                Some(last) if last.to == at => *last = Stretch { to: end, peak: last.peak.max(wait), ..*last },
                _ => self.stretches.push(Stretch { from: at, to: end, peak: wait }),
            }
        }
    }

    fn follow(&mut self, resource: &Resource, now: Time) {
        match (self.troubles.last_mut(), resource.verdict.state.is_trouble()) {
            (Some((_, ended @ None)), false) => *ended = Some(now),
            (None | Some((_, Some(_))), true) => self.troubles.push((now, None)),
            _ => {}
        }
        let elapsed = self.followed_at.replace(now).map_or(0, |before| now.since(before));
        if resource.verdict.state == State::Unknown {
            self.unknown_seconds += elapsed;
        }
        let read_at = resource.read(Aspect::Metrics).succeeded;
        if std::mem::replace(&mut self.read_at, read_at) == read_at {
            return;
        }
        self.label.clone_from(&resource.label);
        self.alarms.extend(resource.alarms.iter().filter(|alarm| alarm.scales.is_empty()).map(|it| it.name.clone()));
        let Some((metric, signal)) = Self::wait(resource) else { return };
        let gauge = resource.verdict.gauges.iter().find(|gauge| gauge.signal == signal);
        // Long jobs and timers have a longer objective of their own. A drain's allowance is only for that drain.
        if let Some(excuse) = resource.verdict.excuse.filter(|excuse| excuse.state != Healthy::Draining) {
            self.routine_wait = excuse.lapses_at;
        }
        self.objective =
            gauge.and_then(|gauge| gauge.levels.first()).map(|level| level.max(self.routine_wait)).or(self.objective);
        if let Some((waits, (newest, _))) = resource.metrics.get(metric).and_then(|it| Some((it, it.latest()?))) {
            self.count(waits, self.counted_to, newest + MINUTE);
            self.counted_to = self.counted_to.max(newest + MINUTE);
        }
    }
}

#[derive(Default)]
pub struct Records(BTreeMap<ResourceId, Record>);

impl Records {
    pub fn follow(&mut self, snapshot: &Snapshot) {
        for resource in snapshot.iter() {
            if let Some(record) = self.0.get_mut(&resource.id) {
                record.follow(resource, snapshot.now);
            } else {
                let mut record = Record {
                    label: resource.label.clone(),
                    counted_to: snapshot.now.floor(MINUTE),
                    ..Record::default()
                };
                record.follow(resource, snapshot.now);
                self.0.insert(resource.id.clone(), record);
            }
        }
    }

    pub fn get(&self, id: &ResourceId) -> Option<&Record> {
        self.0.get(id)
    }

    pub fn get_mut(&mut self, id: &ResourceId) -> Option<&mut Record> {
        self.0.get_mut(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ResourceId, &Record)> {
        self.0.iter()
    }
}
