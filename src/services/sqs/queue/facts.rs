//! A queue as its rules see it: the estimate, set against the baseline and the user's objective.

use super::{
    estimate::Estimate,
    forecast,
    published::{Failing, LATEST, Published, RECENT},
    routine::{Peaks, Routine},
};
use crate::{
    model::{Aspect, DAY, Forecast, Levels, Metric, QueueSettings, Seconds, Series, Signal, Time, Trend, units::rate},
    rules::{Case, Harm, retention::Exposure},
    signals::{HOUR, MINUTE, Measure, Span, Truth},
};

/// Consumers are impaired under this share of their usual work, and of what is sent.
pub const IMPAIRED: f64 = 0.75;
/// A fall in the backlog is more than impaired consumers would make with no sends at all from this many times that.
const BEYOND_A_PAUSE: f64 = 1.25;
/// A backlog is recovering only if it will be gone within this many seconds, and only up to this age.
const LONGEST_DRAIN: f64 = 3.0 * HOUR;
pub const OLDEST_WHILE_DRAINING: f64 = 6.0 * HOUR;
/// How many seconds ahead the wait behind impaired consumers is sure enough to page on.
const FORESEEN: f64 = 3.0 * MINUTE;
/// A message may be in flight for this many usual jobs.
pub const JOB_TIMES: f64 = 3.0;
/// A standard queue's age follows a message through this many visibility timeouts.
const RECEIVES_IN_AGE: f64 = 3.0;
/// The minutes over which failures are counted: the fewest that make their share sure.
const FAILING_MINUTES: [usize; 4] = [2, 5, 10, 30];
/// The minutes over which the share of failures is shown.
pub const SHARE_MINUTES: usize = 10;
/// From this share of failures on, some deliveries are being retried.
pub const SOME_RETRIES: f64 = 0.01;
/// Trouble has eased under this share of the level at which it counts.
pub const EASED: f64 = 0.5;
/// A wait or an age under this many seconds is routine anywhere, and needs no baseline.
const UNREMARKABLE: f64 = 10.0;

pub struct Queue<'a> {
    pub case: Case<'a>,
    pub settings: &'a QueueSettings,
    pub published: &'a Published<'a>,
    pub routine: &'a Routine<'a>,
    pub peaks: Peaks,
    pub now: Estimate,
    /// The thresholds of the oldest age.
    pub levels: Levels,
    pub harm: Harm,
    pub forecast: Forecast,
}

impl<'a> Queue<'a> {
    pub fn new(case: Case<'a>, settings: &'a QueueSettings, published: &'a Published, routine: &'a Routine) -> Self {
        let now = Estimate::of(case, published, routine);
        let is_calm = now.age().raised_to(published.age.recent(RECENT).peak()).below(UNREMARKABLE).is_yes();
        let facts = Self {
            peaks: if is_calm && !now.has_pile() { Peaks::default() } else { routine.peaks(published) },
            levels: case.policy.age_levels(Signal::OldestAge, published.batch_window, settings.retention.into()),
            case,
            settings,
            published,
            routine,
            now,
            harm: Harm::NotYet,
            forecast: Forecast::default(),
        };
        Self { harm: facts.find_harm(), forecast: forecast::of(&facts), ..facts }
    }

    /// Whether the oldest age is over its plain threshold.
    pub fn is_old(&self) -> bool {
        !self.now.has_cleared && self.published.age.recent(LATEST).latest() >= self.objective(0.0)
    }

    /// When consumers were last at work.
    pub fn stopped_at(&self) -> Time {
        let stalled_for = self.now.stalled_for.get().filter(|&seconds| seconds > 0.0);
        let began = stalled_for.map_or(self.now.onset, |seconds| self.case.now - seconds as Seconds);
        // A stall that fills the history is as old as the oldest message.
        if self.published.polls.peak() == 0.0 {
            began.min(self.case.now - self.now.wait.unwrap_or(0.0) as Seconds)
        } else {
            began
        }
    }

    /// Whether a tenant floods it while the quiet ones are seen to be served in time.
    pub fn is_noise_contained(&self) -> bool {
        let frame = &self.published.frame;
        frame.latest(Metric::NoisyGroups).recent(RECENT).low() > 0.0
            && frame.measured(Metric::QuietAge).despiked().sustained() < self.objective(0.0)
    }

    /// Seconds.
    pub fn visibility(&self) -> f64 {
        self.settings.visibility_timeout.max(1).into()
    }

    /// The seconds that work may take, if `routine` is what it routinely takes.
    pub fn objective(&self, routine: f64) -> f64 {
        self.case.policy.objective(Signal::OldestAge, self.levels, routine, self.settings.retention.into())
    }

    /// The objective of a message that waits for a consumer. A burst's long wait is no routine for impaired consumers.
    pub fn wait_objective(&self) -> f64 {
        self.objective(if self.is_impaired().is_yes() { self.peaks.pause } else { self.peaks.wait })
    }

    /// The objective of a message that a consumer holds. With no job on record, only its timeout says how long one takes.
    pub fn held_objective(&self) -> f64 {
        let jobs = (self.routine.job * JOB_TIMES).capped_at(HOUR).unwrap_or(self.visibility());
        let retries = if self.is_retrying() { RECEIVES_IN_AGE * self.visibility() } else { 0.0 };
        self.objective(self.peaks.age.max(jobs).max(retries))
    }

    /// Whether deliveries fail, and the other messages are not held for as long as those are.
    pub fn is_retrying(&self) -> bool {
        let share = self.published.failing(SHARE_MINUTES, 0, Measure::UNKNOWN).share;
        !self.settings.fifo && (share.at_least(SOME_RETRIES) & self.routine.job.below(self.visibility())).is_yes()
    }

    /// Whether consumers do less than they usually do, although there is work for them. A burst makes them do more.
    pub fn is_impaired(&self) -> Truth {
        let Estimate { evidence, newest, in_flight, .. } = self.now;
        let usual = self.routine.usual;
        let flow = if evidence.minutes > 0 { evidence } else { newest };
        let deletes_less = flow.deleted.below(usual.deleted.capped_at(flow.sent) * IMPAIRED)
            | (flow.deleted.at_most(0.0) & usual.deleted.above(0.0));
        let is_short_handed =
            in_flight.above(0.0) & in_flight.below(usual.in_flight * IMPAIRED) & self.now.has_backlog();
        deletes_less | self.now.stalled_for.above(0.0) | is_short_handed
    }

    /// Seconds until the consumers have cleared the backlog, if they are clearing it.
    pub fn drains_in(&self) -> Measure {
        let is_draining = self.now.trend == Trend::Draining && self.now.has_backlog();
        let is_worked = self.now.deleted.above(self.now.arriving).is_yes() || !self.now.deleted.is_known();
        if is_draining && is_worked { self.now.waiting / -self.now.net } else { Measure::UNKNOWN }
    }

    /// The seconds that the backlog will take to work through, allowing for workers that have been added since.
    pub fn wait_ahead(&self) -> Measure {
        let Estimate { waiting, in_flight, evidence, .. } = self.now;
        (waiting / evidence.deleted / (in_flight / evidence.in_flight).raised_to(1.0)).or(0.0)
    }

    /// Whether the trouble is on its way to being over. A backlog also falls when its producers pause, and that is no recovery.
    pub fn is_recovering(&self) -> bool {
        let Estimate { net, evidence, .. } = self.now;
        let usual = self.routine.usual.deleted.or(Measure::from(self.published.sent.mean()) / MINUTE);
        let could_be_a_pause =
            evidence.deleted.below(usual * IMPAIRED) & (-net).below(evidence.deleted * BEYOND_A_PAUSE);
        let is_in_time = self.drains_in().at_most(LONGEST_DRAIN) & self.now.wait.at_most(OLDEST_WHILE_DRAINING);
        let pile_falls =
            self.now.trend == Trend::Draining && !self.now.has_backlog() && self.now.deleted.above(0.0).is_yes();
        (is_in_time.is_yes() || pile_falls) && !could_be_a_pause.is_yes()
    }

    /// The surest share of receives that end in no delete. See [`Published::failing`] for `job`.
    pub fn failing(&self, job: Measure) -> Failing {
        let shares = FAILING_MINUTES.map(|minutes| self.published.failing(minutes, 0, job));
        let surest = shares.into_iter().max_by(|a, b| a.at_least.unwrap_or(0.0).total_cmp(&b.at_least.unwrap_or(0.0)));
        surest.unwrap_or_default()
    }

    /// The wait that is sure. In a burst, nobody knows yet how fast the backlog came, so only a published age is.
    pub fn sure_wait(&self) -> Measure {
        if self.is_impaired().is_yes() {
            self.now.wait
        } else {
            self.now.wait.capped_at(self.published.age.sustained())
        }
    }

    fn find_harm(&self) -> Harm {
        if self.is_noise_contained() {
            return Harm::NotYet;
        }
        let Estimate { held, pile_for, rising_for, net, arriving, .. } = self.now;
        let paging = |objective| self.case.policy.paging_wait(Signal::OldestAge, objective);
        let objective = paging(self.wait_objective());
        // A replaced worker is back within the objective. Consumers that stay impaired for longer are not coming back.
        let has_lasted = (self.is_impaired() & rising_for.at_least(objective)).is_yes();
        let gain = (net / arriving).get().filter(|_| has_lasted).map_or(0.0, |gain| gain.clamp(0.0, 1.0));
        let piled = ((held - self.routine.usual.held) / self.routine.usual.sent).or(0.0);
        let piled =
            if self.now.has_pile() { piled.capped_at(self.case.now.since(self.now.onset) as f64) } else { pile_for };
        let is_unfinished = (self.now.evidence.deleted.at_most(0.0) & self.now.newest.received.above(0.0)).is_yes();
        let unfinished = if is_unfinished { self.case.now.since(self.now.onset) as f64 } else { 0.0 };
        let delay = |wait: Measure, objective| Harm::Delay { wait, objective, is_recovering: self.is_recovering() };
        delay(self.sure_wait() + gain * FORESEEN, objective)
            .or_worse(delay(piled.raised_to(unfinished), paging(self.objective(self.routine.job.unwrap_or(0.0)))))
            .or_worse(delay(self.sure_held_age(), paging(self.held_objective())))
    }

    /// The most that were in flight or delayed, now or in the recent minutes.
    pub fn held_lately(&self) -> Measure {
        self.now.held.raised_to(self.published.held.recent(RECENT).peak())
    }

    pub fn sure_held_age(&self) -> Measure {
        self.now.held_age.capped_at(self.published.age.sustained())
    }

    /// Whether it has been left with some messages, and no consumer or recent producer is known in all its history.
    pub fn is_abandoned(&self) -> bool {
        let Case { resource, now, .. } = self.case;
        let had = |metric: Metric, within| {
            let hours = resource.hours(metric).into_iter().flat_map(Series::points);
            hours.into_iter().any(|(at, count)| count > 0.0 && now - at <= within)
        };
        // It is taken for one while the earlier days are on their way, since an incident never becomes a chore.
        (resource.earlier_days.is_some() || resource.lacks(Aspect::EarlierDays))
            && resource.mappings.is_empty()
            && resource.consumers().next().is_none()
            && self.published.polls.or_higher(&self.published.sent).or_higher(&self.published.in_flight).peak() == 0.0
            && self.now.waiting.at_most(self.published.visible.peak()).is_yes()
            && !had(Metric::Deleted, i64::MAX)
            && !had(Metric::Sent, DAY)
    }

    pub fn exposure(&self) -> Exposure<'_> {
        Exposure {
            case: self.case,
            ages: &self.published.age,
            retention: self.settings.retention.into(),
            first_loss_at: self.forecast.first_loss_at,
            surplus: ((self.now.arriving - self.now.deleted) * MINUTE).unwrap_or(0.0),
            has_cleared: self.now.has_cleared,
        }
    }

    /// The rates in and out, as evidence.
    pub fn flow(&self) -> Option<String> {
        let pair = |first: Measure, second: Measure| Some([first.get()?, second.get()?].map(|it| rate(it * MINUTE)));
        let [arriving, deleted] = pair(self.now.arriving, self.now.deleted)?;
        let usual = pair(self.routine.usual.sent, self.routine.usual.deleted);
        let usual = usual.map(|[sent, deleted]| format!(" (usually {sent} and {deleted})")).unwrap_or_default();
        Some(format!("{arriving} in and {deleted} out{usual}"))
    }
}
