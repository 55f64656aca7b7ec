//! What CloudWatch shows of a queue, and the sums that tell deliveries from repeats. Rates are per minute.

use crate::{
    model::{Counts, Metric, QueueSettings, Resource, Time},
    signals::{Frame, MINUTE, Minutes, Span},
};

/// How many events a ratio needs.
pub const ENOUGH: f64 = 50.0;
/// The minutes over which a share of receives is taken.
pub const SHARE_MINUTES: usize = 10;
/// Work in flight is explained by up to this many usual job times.
pub const JOB_TIMES: f64 = 3.0;
/// A job time needs this many deliveries behind it.
const FEWEST_JOBS: f64 = 3.0;
/// An age over this many seconds is more than ordinary waiting.
const RAISED_AGE: f64 = 75.0;
/// An age that is over this in three quarters of the history is an old incident, not a level.
const HIGHEST_USUAL_AGE: f64 = 150.0;
/// Up to this many seconds of traffic waiting is no backlog.
pub const CALM_SECONDS: f64 = 5.0;
/// In-flight messages are raised at this many times their low level, and this many more.
const RAISED_IN_FLIGHT: (f64, f64) = (3.0, 10.0);
/// With deletes under this share of receives, messages that are still in flight are not being worked on.
pub const FAILING_SHARE: f64 = 0.1;

/// Some minutes are the wake of a burst if work in flight fell by this share of their receives.
const WAKE: f64 = 0.25;

pub struct History<'a> {
    pub frame: Frame<'a>,
    /// With the minute being counted. The rest are complete minutes.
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
    pub incoming: f64,
    pub outgoing: f64,
    /// When the age, the backlog or the work in flight left its level, if one has.
    pub onset: Option<Time>,
    /// Seconds for which a delivery stayed in flight before the onset.
    pub job_time: f64,
    /// Seconds.
    pub batch_window: f64,
    has_delay: bool,
    lease_minutes: usize,
}

impl<'a> History<'a> {
    /// `known_onset` stands in where the metrics show none.
    pub fn new(resource: &'a Resource, settings: &QueueSettings, known_onset: Option<Time>) -> Self {
        let frame = Frame::continuous(resource);
        let visible = frame.depth(Metric::Visible, resource.waiting().unwrap_or(f64::NAN));
        let backlog = visible.with(&frame.latest(Metric::InFlight), |waiting, in_flight| waiting + in_flight);
        let age = frame.zero_with(Metric::OldestAge, &backlog).despiked();
        let received = frame.completed(frame.zero_with(Metric::Received, &frame.latest(Metric::Deleted)));
        // A FIFO queue counts the duplicates that it drops as sent.
        let sent = frame.complete(Metric::Sent);
        let sent = if frame.has_points(Metric::Duplicates) {
            sent.with(&frame.complete(Metric::Duplicates), |sent, dropped| (sent - dropped).max(0.0))
        } else {
            sent
        };
        let (deleted, empty) = (frame.complete(Metric::Deleted), frame.complete(Metric::EmptyReceives));
        let batch_window = resource.mappings.iter().map(|mapping| mapping.batch_window).max().unwrap_or(0).into();
        let mut history = Self {
            visible: frame.completed(visible),
            in_flight: frame.complete(Metric::InFlight),
            backlog: frame.completed(backlog),
            polls: received.or_higher(&deleted).or_higher(&empty),
            groups: frame.complete(Metric::BusyGroups),
            incoming: sent.rate(),
            outgoing: throughput(&deleted, frame.partial(Metric::Deleted), batch_window),
            onset: None,
            job_time: f64::NAN,
            has_delay: settings.delay > 0,
            lease_minutes: (f64::from(settings.visibility_timeout) / MINUTE).ceil() as usize,
            frame,
            age,
            sent,
            received,
            deleted,
            empty,
            batch_window,
        };
        history.onset = history.find_onset().or(known_onset);
        history.job_time = history.find_job_time();
        let during_trouble =
            history.sent.recent(history.onset.map_or(0, |onset| history.sent.minutes_since(onset)) + 5);
        history.incoming = rate_over_bursts(during_trouble, history.outgoing).unwrap_or(history.incoming);
        history
    }

    fn find_onset(&self) -> Option<Time> {
        let low_age = Some(self.age.quantile(0.25)).filter(|&age| age < HIGHEST_USUAL_AGE).unwrap_or(0.0);
        let (times, more) = RAISED_IN_FLIGHT;
        let levels = [
            (&self.age, (RAISED_AGE + self.batch_window).max(1.5 * low_age)),
            (&self.visible, (2.0 * self.visible.quantile(0.25)).max(self.sent.median() * CALM_SECONDS / MINUTE)),
            (&self.in_flight, times * self.in_flight.quantile(0.25) + more),
        ];
        let onset = |(series, level): (&Minutes, f64)| {
            let unknown = series.run(f64::is_nan);
            let raised = series.before(unknown).run(|value| value > level || value.is_nan());
            (raised > 0).then(|| series.back(unknown + raised))
        };
        // The oldest message was sent before its age could show.
        let oldest_sent = onset(levels[0]).map(|at| at - (levels[0].1 as i64));
        levels.into_iter().filter_map(onset).chain(oldest_sent).min()
    }

    /// By Little's law, from before the onset if enough was delivered then.
    fn find_job_time(&self) -> f64 {
        let over = |end: Time| {
            let received = self.received.until(end).total();
            if received >= FEWEST_JOBS { MINUTE * self.in_flight.until(end).total() / received } else { f64::NAN }
        };
        self.onset.map(over).filter(|time| !time.is_nan()).unwrap_or_else(|| over(self.received.end))
    }

    /// What CloudWatch should have published for the work that can be seen, and has not.
    pub fn missing(&self, live: Counts) -> Option<&'static str> {
        let is_unknown = |series: &Minutes| series.recent(5).latest().is_nan();
        let is_busy = |series: &Minutes| series.recent(5).total() >= ENOUGH;
        let holds_work = live.backlog() > Some(0);
        [
            (holds_work && self.frame.has_gone_quiet, "work is waiting, and CloudWatch has no recent points"),
            (holds_work && is_unknown(&self.age), "work is waiting, and CloudWatch gives no age for it"),
            (
                is_busy(&self.deleted) && is_unknown(&self.received),
                "messages are deleted, and CloudWatch gives no receives",
            ),
            (
                self.received.total() > self.backlog.peak() + ENOUGH
                    && self.deleted.total() > self.backlog.peak()
                    && !self.frame.has_points(Metric::Sent),
                "messages are received, and CloudWatch gives no sends",
            ),
        ]
        .into_iter()
        .find_map(|(is_missing, words)| is_missing.then_some(words))
    }

    /// How long a delivery has lately stayed in flight, in seconds.
    pub fn hold(&self, minutes: usize) -> f64 {
        MINUTE * self.in_flight.recent(minutes).total() / self.received.recent(minutes).total()
    }

    /// Receives in `minutes`, ending `ago`, that were neither deleted nor can still be being worked on.
    pub fn undeleted(&self, ago: usize, minutes: usize) -> f64 {
        let (received, held) =
            (self.received.before(ago).recent(minutes), self.in_flight.before(ago).recent(minutes + 1));
        // Under a long lease, failures stay in flight too. Work explains only what a few job times, or two minutes, would hold.
        let working_minutes =
            if self.job_time.is_nan() { f64::INFINITY } else { (JOB_TIMES * self.job_time / MINUTE).max(2.0) };
        let explained = received.peak() * working_minutes;
        let growth = held.latest().min(explained) - (held.latest() - held.change()).min(explained);
        let deleted = self
            .deleted
            .before(ago)
            .recent(minutes)
            .iter()
            .zip(received)
            .filter(|(_, received)| !received.is_nan() || self.job_time > MINUTE);
        let undeleted = received.total() - deleted.map(|(deleted, _)| deleted.max(0.0)).sum::<f64>() - growth;
        // A batch or a peak can be deleted within its own minute, which a gauge's maximum hides; a true failure also shows as a repeat.
        match self.can_count_repeats() {
            _ if self.batch_window > 0.0 => undeleted.min(self.repeats(ago, minutes)),
            true if growth < 0.0 => undeleted.min((undeleted + growth).max(self.repeats(ago, minutes))),
            _ => undeleted,
        }
    }

    /// Receives in `minutes`, ending `ago`, beyond the first of each message.
    pub fn repeats(&self, ago: usize, minutes: usize) -> f64 {
        let total = |series: &Minutes| series.before(ago).recent(minutes).total();
        total(&self.received) - total(&self.sent) + self.visible.before(ago).recent(minutes + 1).change()
    }

    /// Whether sends can be set against receives, which a delay holds apart.
    pub fn can_count_repeats(&self) -> bool {
        !self.has_delay
    }

    /// The share of the receives in `minutes`, ending `ago`, that ended in no delete. Unknown if there were under `enough`.
    pub fn failing_share(&self, ago: usize, minutes: usize, enough: f64) -> f64 {
        let received = self.received.before(ago).recent(minutes).total();
        // In the wake of a burst, what comes back is a share of the burst, and not of the few receives since.
        let released = -self.in_flight.before(ago).recent(minutes + 1).change();
        let earlier = if released > WAKE * received {
            self.received.before(ago + minutes).recent(self.lease_minutes + 1).total()
        } else {
            0.0
        };
        if received >= enough {
            (self.undeleted(ago, minutes) / (received + earlier)).clamp(0.0, 1.0)
        } else {
            f64::NAN
        }
    }

    pub fn divergence(&self) -> f64 {
        self.failing_share(0, SHARE_MINUTES, ENOUGH)
    }

    /// The share undeleted at each of the last `minutes`. Once deletes have stopped, what is still in flight counts too.
    pub fn divergences(&self, minutes: usize, enough: f64) -> Minutes {
        let share = |ago| {
            let [received, deleted] =
                [&self.received, &self.deleted].map(|series| series.before(ago).recent(5).total());
            let has_stopped = received >= enough
                && deleted < FAILING_SHARE * received
                && JOB_TIMES * self.job_time + self.batch_window < 5.0 * MINUTE;
            if has_stopped { 1.0 - deleted / received } else { self.failing_share(ago, SHARE_MINUTES, enough) }
        };
        Minutes { end: self.received.end, values: (0..self.received.len().min(minutes)).rev().map(share).collect() }
    }
}

/// Deletes a minute. Just after consumers come back, the minutes without them say nothing of their pace.
fn throughput(deleted: &[f64], partial: f64, batch_window: f64) -> f64 {
    let (newest, idle) =
        (deleted.recent(1).latest().max(partial), deleted.recent(8).longest_run(|deleted| deleted == 0.0));
    let has_resumed = idle >= 2 && deleted.recent(4).low() == 0.0 && newest >= ENOUGH / 2.0 && batch_window == 0.0;
    if has_resumed { newest } else { deleted.rate() }
}

/// Sends a minute over whole cycles, if bursts keep coming before the backlog has cleared.
fn rate_over_bursts(sent: &[f64], outgoing: f64) -> Option<f64> {
    /// A burst is this many times what the consumers take in a minute, and this many more.
    const BURST: (f64, f64) = (3.0, 10.0);
    let is_burst = |sent: f64| sent > BURST.0 * outgoing + BURST.1;
    let starts: Vec<usize> =
        (1..sent.len()).filter(|&minute| is_burst(sent[minute]) && !is_burst(sent[minute - 1])).collect();
    let &[first, _, .., last] = &starts[..] else { return None };
    let cycle = (last - first) / (starts.len() - 1);
    (sent.len() - last <= cycle * 3 / 2).then(|| sent[first..last].mean())
}
