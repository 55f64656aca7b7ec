//! What CloudWatch has published of a queue. Its counters are exact and late, and a gauge is one sample a minute.

use crate::{
    model::{Counts, Metric, Resource, Seconds, Time},
    signals::{Frame, MINUTE, Measure, Minutes, Span},
};

/// How many events a comparison of two series needs.
const ENOUGH: f64 = 50.0;
/// The minutes in which a series must have a point to count as published.
pub const RECENT: usize = 5;
/// The minutes that speak for the present. The newest alone may be missing or short of counts.
pub const LATEST: usize = 2;
/// An age is spent waiting, and not in a retry or a long job, up to this many times what the backlog took to arrive.
const EXPLAINED_BY_BACKLOG: f64 = 3.0;
/// Work in flight is explained by up to this many usual jobs' worth of receives.
pub const JOBS_IN_FLIGHT: f64 = 2.0;
/// The standard deviations by which a share of failures must be sure. It is tested every minute, so more than usual.
const SURE_BY: f64 = 3.0;

/// Each series ends with the minute that is being counted.
pub struct Published<'a> {
    pub frame: Frame<'a>,
    pub age: Minutes,
    /// The part of each age that was spent waiting for a consumer.
    pub wait: Minutes,
    pub visible: Minutes,
    pub in_flight: Minutes,
    /// In flight or delayed.
    pub held: Minutes,
    pub sent: Minutes,
    pub received: Minutes,
    pub deleted: Minutes,
    pub empty: Minutes,
    /// Any sign of a consumer: receives, empty receives and deletes.
    pub polls: Minutes,
    /// Seconds.
    pub batch_window: f64,
}

/// The means of some minutes. Counters are per second.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flow {
    pub minutes: usize,
    pub sent: Measure,
    pub received: Measure,
    pub deleted: Measure,
    pub in_flight: Measure,
    pub held: Measure,
}

/// The share of some receives that ended in no delete.
#[derive(Clone, Copy, Debug, Default)]
pub struct Failing {
    pub share: Measure,
    /// Less what chance could have added.
    pub at_least: Measure,
}

/// The seconds of an `age` that a backlog accounts for, at so many sends a minute. All of it, if those are not known.
pub fn waited(age: f64, visible: f64, sent: f64) -> f64 {
    if visible == 0.0 { 0.0 } else { age.min(EXPLAINED_BY_BACKLOG * MINUTE * visible / sent) }
}

impl<'a> Published<'a> {
    pub fn of(queue: &'a Resource) -> Self {
        let frame = Frame::continuous(queue);
        let live = queue.counts.and_then(|counts| counts.visible);
        let visible = frame.depth(Metric::Visible, live == Some(0));
        let in_flight = frame.latest(Metric::InFlight);
        let age = frame.zero_with(Metric::OldestAge, &visible.with(&in_flight, |a, b| a + b)).despiked();
        let deleted = frame.latest(Metric::Deleted);
        let received = frame.zero_with(Metric::Received, &deleted);
        let empty = frame.latest(Metric::EmptyReceives);
        let optional = |metric: Metric| frame.has_points(metric).then(|| frame.latest(metric));
        // A FIFO queue counts the duplicates that it drops as sent.
        let mut sent = frame.latest(Metric::Sent);
        if let Some(duplicates) = optional(Metric::Duplicates) {
            sent = sent.with(&duplicates, |sent, dropped| (sent - dropped).max(0.0));
        }
        let traffic = sent.median();
        Self {
            wait: age.with(&visible, |age, visible| waited(age, visible, traffic)),
            held: optional(Metric::Delayed).map_or_else(|| in_flight.clone(), |it| in_flight.with(&it, |a, b| a + b)),
            polls: received.or_higher(&deleted).or_higher(&empty),
            batch_window: queue.mappings.iter().map(|mapping| mapping.batch_window).max().unwrap_or(0).into(),
            frame,
            age,
            visible,
            in_flight,
            sent,
            received,
            deleted,
            empty,
        }
    }

    /// A series without the minute that is being counted.
    pub fn whole<'m>(&self, series: &'m Minutes) -> &'m [f64] {
        series.until(self.frame.end)
    }

    /// A counter's recent rate, per second.
    pub fn rate(&self, series: &Minutes) -> Measure {
        Measure::from(self.whole(series).rate()) / MINUTE
    }

    /// The `most` minutes up to `end`, without those that began before `from`.
    pub fn flow(&self, from: Time, end: Time, most: usize) -> Flow {
        let minutes = ((end.since(from) as f64 / MINUTE) as usize).min(most);
        let mean = |series: &Minutes| Measure::from(series.until(end).recent(minutes).mean());
        Flow {
            minutes: self.sent.until(end).recent(minutes).points().count(),
            sent: mean(&self.sent) / MINUTE,
            received: mean(&self.received) / MINUTE,
            deleted: mean(&self.deleted) / MINUTE,
            in_flight: mean(&self.in_flight),
            held: mean(&self.held),
        }
    }

    /// Over the `minutes` that ended `ago`. What is still in flight has not failed, unless it is more than jobs of
    /// `job` seconds explain. With no `job`, only visibility timeouts that have run out are counted.
    pub fn failing(&self, minutes: usize, ago: usize, job: Measure) -> Failing {
        let ago = ago + self.received.run(f64::is_nan).min(1);
        let receives = self.received.before(ago).recent(minutes);
        let received = Measure::from(receives.total()).get().filter(|&received| received > 0.0);
        let deleted = self.deleted.before(ago).recent(minutes).total();
        let peak_rate = Measure::from(receives.peak()) / MINUTE;
        // A gauge can be sampled before its minute begins, so the growth is taken from a minute on each side too.
        let in_flight = self.in_flight.before(ago.saturating_sub(1)).recent(minutes + LATEST);
        let growth = Measure::from(in_flight.peak() - in_flight[..in_flight.len().min(LATEST)].low());
        // By Little's law, work in flight grows with the rate of receives.
        let reach = job * JOBS_IN_FLIGHT;
        let earlier =
            self.received.before(ago).recent((reach / MINUTE + (minutes + 1) as f64).unwrap_or(0.0) as usize).low();
        let working = ((peak_rate - earlier / MINUTE) * reach).or(growth).or(0.0) + peak_rate * self.batch_window / 2.0;
        let share = ((Measure::from(received) - deleted - working) / received).map(|share| share.clamp(0.0, 1.0));
        // Wilson's interval, which is fair to small counts and to shares near 1.
        let spread = Measure::from(SURE_BY * SURE_BY) / received;
        let margin = (spread * (share - share * share) + spread * spread / 4.0).map(f64::sqrt);
        Failing { share, at_least: (share + spread / 2.0 - margin) / (spread + 1.0) }
    }

    /// What CloudWatch should have published for the work that can be seen, and has not.
    pub fn missing(&self, live: Counts) -> Option<&'static str> {
        let is_absent = |series: &Minutes| series.recent(RECENT).latest().is_nan();
        let holds_work = live.backlog() > Some(0);
        let most_held = self.visible.peak() + self.in_flight.peak();
        if holds_work && self.frame.has_gone_quiet {
            Some("work is waiting, and CloudWatch has no recent points")
        } else if holds_work && is_absent(&self.age) {
            Some("work is waiting, and CloudWatch gives no age for it")
        } else if self.deleted.recent(RECENT).total() >= ENOUGH && is_absent(&self.received) {
            Some("messages are deleted, and CloudWatch gives no receives")
        } else if self.deleted.total() > most_held + ENOUGH && !self.frame.has_points(Metric::Sent) {
            Some("messages are received, and CloudWatch gives no sends")
        } else {
            None
        }
    }

    /// When the oldest message was sent, by the newest age.
    pub fn oldest_sent(&self) -> Option<Time> {
        self.age.timed().next_back().map(|(at, age)| at - age as Seconds)
    }
}
