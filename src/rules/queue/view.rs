//! A queue's series and the figures that several rules share. Rates are per minute.

use super::rhythm;
use crate::{
    model::{Levels, Metric, QueueSettings, Rule, Severity, Signal, Time, Usual, units::rate},
    rules::{
        Case,
        case::critical_if,
        frame::Frame,
        minutes::{Minutes, Span},
    },
};

/// How many events a ratio needs.
pub const ENOUGH: f64 = 50.0;

pub struct Queue<'a> {
    pub case: Case<'a>,
    pub settings: &'a QueueSettings,
    pub frame: Frame<'a>,
    pub age: Minutes,
    pub visible: Minutes,
    pub in_flight: Minutes,
    pub backlog: Minutes,
    pub sent: Minutes,
    pub received: Minutes,
    pub deleted: Minutes,
    pub empty: Minutes,
    /// Any sign of a consumer: receives, empty receives and deletes.
    pub polls: Minutes,
    pub groups: Minutes,
    pub noisy: Minutes,
    pub incoming: f64,
    pub outgoing: f64,
    pub age_levels: Levels,
    /// The age that counts as late, even with the threshold turned off.
    pub late: f64,
    /// For how many minutes the age has been raised.
    pub troubled: usize,
    pub usual: Option<Usual>,
}

impl<'a> Queue<'a> {
    pub fn new(case: Case<'a>, settings: &'a QueueSettings) -> Self {
        let frame = Frame::continuous(case.resource);
        let series = |metric| frame.complete(metric);
        let (visible, in_flight) = (series(Metric::Visible), series(Metric::InFlight));
        let (sent, received, deleted) = (series(Metric::Sent), series(Metric::Received), series(Metric::Deleted));
        let empty = series(Metric::EmptyReceives);
        let age = frame.latest(Metric::OldestAge).despiked();

        let job_time = (60.0 * in_flight.total() / received.total().max(1.0)).max(0.0);
        let job_allowance = if received.total() > 0.0 { (3.0 * job_time / 60.0).floor() * 60.0 } else { 0.0 };
        let allowance = f64::from(settings.delay) + batch_window(case) + job_allowance;
        let age_levels = case.policy.levels(Signal::OldestAge, allowance);
        let late = age_levels.first().unwrap_or(300.0 + allowance);
        let raised = (late / 4.0).min(75.0 + allowance);
        let mut queue = Self {
            case,
            settings,
            troubled: age.run(|age| age > raised || age.is_nan()),
            backlog: visible.with(&in_flight, |visible, in_flight| visible + in_flight),
            polls: received.with(&deleted, f64::max).with(&empty, f64::max),
            groups: series(Metric::BusyGroups),
            noisy: frame.latest(Metric::NoisyGroups),
            incoming: sent.rate(),
            outgoing: throughput(&deleted, frame.partial(Metric::Deleted), batch_window(case)),
            usual: None,
            frame,
            age,
            visible,
            in_flight,
            sent,
            received,
            deleted,
            empty,
            age_levels,
            late,
        };
        let during_trouble = queue.sent.recent(queue.troubled + 5);
        queue.incoming = rhythm::rate_over_bursts(during_trouble, queue.outgoing).unwrap_or(queue.incoming);
        let verdict = &case.resource.verdict;
        queue.usual = verdict.cause().and(verdict.usual).or_else(|| queue.usual_before(queue.troubled));
        queue
    }

    /// The levels of the twenty minutes that ended a little before the last `minutes`.
    pub fn usual_before(&self, minutes: usize) -> Option<Usual> {
        let margin = if minutes == 0 { 0 } else { minutes + 4 };
        let level = |series: &Minutes| series.before(margin).recent(20).mean();
        (self.sent.before(margin).points().count() >= 5).then(|| Usual {
            sent: level(&self.sent),
            received: level(&self.received),
            deleted: level(&self.deleted),
            in_flight: level(&self.in_flight),
            busy_groups: level(&self.groups),
        })
    }

    pub fn is_late(&self) -> bool {
        self.is_over_late(&self.age)
    }

    pub fn is_over_late(&self, ages: &[f64]) -> bool {
        let level = if self.case.resource.verdict.cause().is_some() { self.late * 0.9 } else { self.late };
        ages.mostly(|age| age >= level)
    }

    /// How bad lateness has become.
    pub fn urgency(&self) -> Severity {
        critical_if(self.age_levels.critical.is_some_and(|critical| self.age.mostly(|age| age >= critical)))
    }

    pub fn onset(&self) -> Time {
        self.age.back(self.troubled + 1)
    }

    pub fn waiting(&self) -> f64 {
        self.case.live().visible.map_or_else(|| self.visible.latest(), |count| count as f64)
    }

    pub fn held(&self) -> f64 {
        self.case.live().in_flight.map_or_else(|| self.in_flight.latest(), |count| count as f64)
    }

    /// Seconds.
    pub fn visibility(&self) -> f64 {
        self.settings.visibility_timeout.max(1).into()
    }

    /// Seconds.
    pub fn batch_window(&self) -> f64 {
        batch_window(self.case)
    }

    /// How long a delivery has lately stayed in flight, in seconds.
    pub fn hold(&self) -> f64 {
        60.0 * self.in_flight.recent(10).total() / self.received.recent(10).total()
    }

    pub fn is_draining(&self) -> bool {
        let has_fallen = self.backlog.recent(4).change() < 0.0 || self.waiting() + self.held() < self.backlog.latest();
        self.outgoing > 1.05 * self.incoming && has_fallen
    }

    /// Whether next to nothing waits, so that an old message must be one in flight.
    pub fn is_all_in_flight(&self) -> bool {
        let in_flight = self.in_flight.recent(5).mean();
        in_flight > 0.0 && self.visible.recent(5).low() <= (0.1 * in_flight).max(self.outgoing / 10.0)
    }

    /// Receives in `minutes`, ending `ago`, that were neither deleted nor can still be being worked on.
    pub fn undeleted(&self, ago: usize, minutes: usize) -> f64 {
        let (received, held) =
            (self.received.before(ago).recent(minutes), self.in_flight.before(ago).recent(minutes + 1));
        // Under a long lease, failures stay in flight too. Work explains only what a few usual job times would hold.
        let job_minutes = self
            .usual
            .filter(|usual| usual.received >= 1.0 && usual.deleted >= 0.8 * usual.received)
            .map_or(f64::INFINITY, |usual| usual.in_flight / usual.received);
        let explained = received.peak() * (3.0 * job_minutes).max(2.0);
        let growth = held.latest().min(explained) - (held.latest() - held.change()).min(explained);
        let undeleted = received.total() - self.deleted.before(ago).recent(minutes).total() - growth;
        // A batch is deleted all at once, which a gauge's maximum hides; a true failure also shows as a repeat.
        if self.batch_window() > 0.0 { undeleted.min(self.repeats(ago, minutes)) } else { undeleted }
    }

    /// Receives in `minutes`, ending `ago`, beyond the first of each message.
    pub fn repeats(&self, ago: usize, minutes: usize) -> f64 {
        let total = |series: &Minutes| series.before(ago).recent(minutes).total();
        total(&self.received) - total(&self.sent) + self.visible.before(ago).recent(minutes + 1).change()
    }

    /// The share of ten minutes' receives, ending `ago`, that ended in no delete. NaN if there were under `enough`.
    pub fn divergence_at(&self, ago: usize, enough: f64) -> f64 {
        let received = self.received.before(ago).recent(10).total();
        if received >= enough { (self.undeleted(ago, 10) / received).clamp(0.0, 1.0) } else { f64::NAN }
    }

    /// Whether the last minutes were clean, though a burst of failures is still in the ten-minute share.
    pub fn has_stopped_failing(&self) -> bool {
        self.undeleted(0, 3) < 0.05 * self.received.recent(3).total() && self.received.recent(3).total() >= ENOUGH
    }

    pub fn divergence(&self) -> f64 {
        self.divergence_at(0, ENOUGH)
    }

    /// The share undeleted at each minute. Once deletes have stopped, messages still in flight count as undeleted too.
    pub fn divergences(&self, cause: Option<Rule>, enough: f64) -> Minutes {
        let has_stopped = matches!(cause, Some(Rule::NotDeleting | Rule::InflightCeiling));
        let plain = |ago| {
            let [received, deleted] =
                [&self.received, &self.deleted].map(|series| series.before(ago).recent(5).total());
            if received >= enough { (1.0 - deleted / received).max(0.0) } else { f64::NAN }
        };
        let share = |ago| if has_stopped { plain(ago) } else { self.divergence_at(ago, enough) };
        Minutes { end: self.received.end, values: (0..self.received.len()).rev().map(share).collect() }
    }

    /// The rates in and out, as evidence.
    pub fn flow(&self) -> String {
        let usual = self.usual.map(|usual| format!(" (usually {} and {})", rate(usual.sent), rate(usual.deleted)));
        format!("{} in and {} out{}", rate(self.incoming), rate(self.outgoing), usual.unwrap_or_default())
    }
}

/// Deletes a minute. Just after consumers come back, the minutes without them say nothing of their pace.
fn throughput(deleted: &[f64], partial: f64, batch_window: f64) -> f64 {
    let (newest, idle) = (deleted.latest().max(partial), deleted.recent(8).longest_run(|deleted| deleted == 0.0));
    let has_resumed = idle >= 2 && deleted.recent(4).low() == 0.0 && newest >= ENOUGH / 2.0 && batch_window == 0.0;
    if has_resumed { newest } else { deleted.rate() }
}

fn batch_window(case: Case) -> f64 {
    case.resource.mappings.iter().map(|mapping| mapping.batch_window).max().unwrap_or(0).into()
}
