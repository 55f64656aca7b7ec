//! A queue as its rules see it: CloudWatch's history, the live counts, its baseline, and what follows from them.

use super::{
    History, counts, excuses, forecast,
    history::{CALM_SECONDS, ENOUGH, JOB_TIMES},
    routine::{self, Routine, Usual},
};
use crate::{
    model::{Excuse, Forecast, Levels, Metric, QueueSettings, Seconds, Severity, Signal, Time, Trend},
    rules::{
        Case, Condition, above, all_of, any_of, at_least, at_most, below, critical_if, holds, retention::Exposure,
    },
    signals::{HOUR, Live, MINUTE, Span},
};

/// The age that counts as late where the user has turned the threshold off.
const LATE: f64 = 5.0 * MINUTE;
/// An age must be back under this share of late to have recovered.
const RECOVERED_SHARE: f64 = 0.9;
/// A backlog that has stood this many seconds, and in which nothing waits for over a minute, is the new usual.
const SETTLED: f64 = 10.0 * MINUTE;
/// Work in flight is crowded at this many times its usual level, with this many seconds of traffic and messages more.
const CROWDED: (f64, f64, f64) = (3.0, 20.0, 10.0);
/// And at this many times its routine peak.
const OVER_ROUTINE: f64 = 1.5;
/// A share of failures under this is clean.
pub const CLEAN_SHARE: f64 = 0.05;

pub struct Queue<'a> {
    pub case: Case<'a>,
    pub settings: &'a QueueSettings,
    pub past: History<'a>,
    pub live: Live,
    pub usual: Usual,
    pub routine: Routine,
    /// When the trouble began, or now if there is none.
    pub onset: Time,
    pub levels: Levels,
    /// The age that counts as late.
    pub late: f64,
    /// The most that can wait without being a backlog.
    pub calm: f64,
    /// Seconds for which more than that has waited.
    pub building_for: f64,
    /// Seconds since a consumer last took a message.
    pub untaken_for: f64,
    /// The most that can be in flight for work alone, and the seconds for which there has been more.
    pub crowded_level: f64,
    pub crowded_for: f64,
    /// The change in the backlog each second.
    pub net: f64,
    pub trend: Trend,
    /// Whether the live counts show that the old messages in CloudWatch's last minutes have gone.
    pub is_overtaken: bool,
    pub excuse: Option<Excuse>,
    pub forecast: Forecast,
}

impl<'a> Queue<'a> {
    pub fn new(case: Case<'a>, settings: &'a QueueSettings) -> Self {
        let (past, live) = (History::new(case.resource, settings, None), case.live());
        let for_jobs = ((JOB_TIMES * past.job_time / MINUTE).floor() * MINUTE).clamp(0.0, HOUR).max(0.0);
        let levels = case.policy.age_levels(Signal::OldestAge, past.batch_window + for_jobs, settings.retention.into());
        let late = levels.first().unwrap_or(LATE);
        let fills_history = past.onset.is_some_and(|onset| past.age.until(onset).is_empty());
        let onset = past.onset.map(|onset| {
            onset.min(routine::onset_in_earlier_days(case, &past, late).filter(|_| fills_history).unwrap_or(onset))
        });
        let (usual, routine) =
            (Usual::before(case, &past, onset), Routine::before(case, &past, onset.unwrap_or(case.now)));

        let (calm, (times, seconds, more)) = (counts::calm_level(&usual, &live), CROWDED);
        let crowded_level =
            (times * usual.in_flight + seconds * usual.sent / MINUTE + more).max(OVER_ROUTINE * routine.in_flight);
        let crowded_level = if usual.sent.is_nan() { f64::NAN } else { crowded_level };
        let incoming = past.incoming.max(usual.sent);
        let building_for =
            counts::time_over(&live, |sample| sample.waiting, calm, &past.frame.latest(Metric::Visible), incoming);
        // A minute's highest count can hide that the queue was emptied in it, and the age cannot.
        let aged = past.age.run(|age| age > CALM_SECONDS || age.is_nan());
        let since_emptied = if aged > 0 && aged < past.age.len() {
            case.now.since(past.age.back(aged + 1)) as f64
        } else {
            f64::INFINITY
        };
        let building_for = if building_for > since_emptied { since_emptied } else { building_for };
        let crowded_for = counts::time_over(
            &live,
            |sample| sample.in_flight,
            crowded_level,
            &past.frame.latest(Metric::InFlight),
            incoming,
        );
        let (net, trend) = counts::direction(&live, &past, &usual);
        let live_onset = case.now - building_for.max(crowded_for).max(0.0) as Seconds;
        let mut queue = Self {
            onset: onset.map_or(live_onset, |onset| onset.min(live_onset)),
            untaken_for: counts::time_untaken(&live, &past, settings.visibility_timeout.into(), case.now),
            is_overtaken: false,
            excuse: None,
            forecast: Forecast::default(),
            case,
            settings,
            past,
            live,
            usual,
            routine,
            levels,
            late,
            calm,
            building_for,
            crowded_level,
            crowded_for,
            net,
            trend,
        };
        queue.is_overtaken = counts::is_overtaken(&queue);
        if queue.is_overtaken && queue.waiting() <= calm && crowded_for.max(0.0) == 0.0 {
            queue.trend = Trend::Steady;
        }
        queue.forecast = forecast::of(&queue);
        queue.excuse = excuses::excuse(&queue);
        queue
    }

    pub fn waiting(&self) -> f64 {
        self.case.counts().visible.map_or_else(|| self.past.visible.recent(5).latest(), |count| count as f64)
    }

    pub fn held(&self) -> f64 {
        self.case.counts().in_flight.map_or_else(|| self.past.in_flight.recent(5).latest(), |count| count as f64)
    }

    /// Seconds.
    pub fn visibility(&self) -> f64 {
        self.settings.visibility_timeout.max(1).into()
    }

    /// The complete minutes that lie wholly after the onset.
    pub fn minutes_troubled(&self) -> usize {
        self.past.sent.minutes_since(self.onset)
    }

    pub fn is_late(&self) -> Condition {
        all_of(
            "messages are late",
            [
                at_least("the oldest age in three of the last five minutes", self.past.age.sustained(), self.late)
                    .seconds(),
                holds("the live counts do not show that it is over", !self.is_overtaken),
            ],
        )
    }

    /// How bad lateness has become.
    pub fn urgency(&self) -> Severity {
        critical_if(self.levels.critical.is_some_and(|critical| self.past.age.sustained() >= critical))
    }

    pub fn is_not_draining(&self) -> Condition {
        holds("the backlog is not draining", self.trend != Trend::Draining)
    }

    /// Whether next to nothing waits, so that an old message must be one in flight.
    pub fn is_all_in_flight(&self) -> bool {
        /// Next to nothing is this share of what is in flight, or of a minute's deletes.
        const FEW: f64 = 0.1;
        let in_flight = self.past.in_flight.recent(5).mean();
        in_flight > 0.0 && self.past.visible.recent(5).low() <= FEW * in_flight.max(self.past.outgoing)
    }

    /// The evidence that ends every alert about a backlog.
    pub fn has_caught_up(&self) -> Condition {
        let ages = self.past.age.recent(2).peak();
        let has_no_metrics = self.case.resource.metrics.newest().is_none();
        let is_young = any_of(
            "nothing is late",
            [
                below("the oldest age", ages, RECOVERED_SHARE * self.late).seconds(),
                holds("the live counts show that the old messages have gone", self.is_overtaken || has_no_metrics),
            ],
        );
        let new_level = [
            at_least("time with this backlog", self.building_for, SETTLED).seconds(),
            at_most("the oldest age for five minutes", self.past.age.recent(5).peak(), MINUTE.min(self.late / 2.0))
                .seconds(),
            holds(
                "messages are being deleted",
                self.past.deleted.recent(3).low() > 0.0 && self.trend != Trend::Growing,
            ),
        ];
        any_of(
            "it has caught up",
            [
                all_of("the backlog has gone", [at_most("messages waiting", self.waiting(), self.calm), is_young]),
                all_of("it keeps up at a new level", new_level),
            ],
        )
    }

    /// Whether work in flight, which failures had raised in CloudWatch's last minutes, is back to usual.
    pub fn are_failures_overtaken(&self) -> bool {
        let (published, usual) = (
            self.past.in_flight.recent(6).peak(),
            OVER_ROUTINE * self.usual.in_flight.min(self.past.in_flight.median()) + CROWDED.2 / 2.0,
        );
        let lately = self.live.after(self.case.now - 2 * counts::WATCHED_ENOUGH as Seconds);
        published > 2.0 * usual
            && !lately.is_empty()
            && lately
                .iter()
                .all(|sample| f64::from(sample.in_flight) <= usual && f64::from(sample.waiting) <= self.calm)
    }

    /// The evidence that ends every alert about failures. `level` is the share of them that is trouble.
    pub fn has_stopped_failing(&self, level: f64) -> Condition {
        let minutes = if self.past.received.recent(3).total() >= ENOUGH { 3 } else { 10 };
        let is_clean = [
            above("deleted in the last minutes", self.past.deleted.recent(minutes).total(), 0.0),
            below(
                "the share of receives that end in no delete",
                self.past.failing_share(0, minutes, 1.0),
                (level / 2.0).max(CLEAN_SHARE),
            )
            .share(),
            holds(
                "no more is in flight than work explains",
                self.crowded_for == 0.0
                    || self.crowded_for.is_nan()
                    || self.minutes_troubled() > minutes && self.past.hold(minutes) < self.visibility() / 4.0,
            ),
        ];
        any_of(
            "deliveries succeed",
            [
                all_of("CloudWatch shows it", is_clean),
                holds("work in flight is back to usual", self.are_failures_overtaken()),
            ],
        )
    }

    pub fn exposure(&self) -> Exposure<'_> {
        Exposure {
            case: self.case,
            ages: &self.past.age,
            retention: self.settings.retention.into(),
            first_loss_at: self.forecast.first_loss_at,
            surplus: self.past.incoming - self.past.outgoing,
            is_overtaken: self.is_overtaken,
        }
    }
}
