//! A queue's baseline: its levels just before the trouble, and the peaks that are routine for it.

use super::History;
use crate::{
    model::{self, Metric, Seconds, Time},
    rules::Case,
    signals::{
        HOUR, MINUTE, Minutes, Span,
        baseline::{self, EarlierDays, highest},
        known,
    },
};

/// The usual levels are those of this many minutes, which end a margin before the onset.
const USUAL_MINUTES: usize = 20;
const MARGIN: Seconds = 2 * model::MINUTE;
const FEWEST_MINUTES: usize = 5;
/// A wait of up to this many seconds is routine if it has happened even once, as a deploy's pause does.
const BRIEF: f64 = 150.0;
/// An age under this many seconds is between climbs.
const BETWEEN_CLIMBS: f64 = 120.0;
/// A consumer that is seen in under this share of minutes runs on a timer, or scales from zero.
const PART_TIME: f64 = 0.5;
/// A backlog that is worth this share of the oldest age is the reason for it, rather than a retry or a long job.
const EXPLAINS_AGE: f64 = 1.0 / 3.0;

/// Rates are per minute.
#[derive(Clone, Copy, Debug)]
pub struct Usual {
    pub sent: f64,
    pub received: f64,
    pub deleted: f64,
    pub in_flight: f64,
    pub busy_groups: f64,
    /// The least that waited in any minute.
    pub waiting: f64,
}

impl Usual {
    /// Unknown if neither the history nor the earlier days reach back to before the onset.
    pub fn before(case: Case, past: &History, onset: Option<Time>) -> Self {
        let end = onset.map_or(case.now, |onset| onset - MARGIN);
        if past.sent.until(end).points().count() < FEWEST_MINUTES {
            return Self::of_earlier_days(case, end);
        }
        let level = |series: &Minutes| series.until(end).recent(USUAL_MINUTES).mean();
        Self {
            sent: level(&past.sent),
            received: level(&past.received),
            deleted: level(&past.deleted),
            in_flight: level(&past.in_flight),
            busy_groups: level(&past.groups),
            waiting: past.visible.until(end).recent(USUAL_MINUTES).low(),
        }
    }

    fn of_earlier_days(case: Case, end: Time) -> Self {
        let last_hour =
            |metric| EarlierDays::of(case.resource.earlier_days.as_deref(), metric, end, case.now).values().latest();
        let deleted = last_hour(Metric::Deleted) / MINUTE;
        Self {
            sent: last_hour(Metric::Sent) / MINUTE,
            received: deleted,
            deleted,
            in_flight: last_hour(Metric::InFlight),
            busy_groups: f64::NAN,
            waiting: 0.0,
        }
    }
}

/// When trouble that fills the whole history began: after the last hour of the earlier days in which nothing was late.
/// A consumer on a timer leaves messages late in every hour, so there it is when the age began to climb.
pub fn onset_in_earlier_days(case: Case, past: &History, late: f64) -> Option<Time> {
    let ages: Vec<_> = case.resource.earlier_days.as_ref()?.get(Metric::OldestAge)?.points().collect();
    let last_calm = ages.iter().rposition(|&(_, age)| age < late);
    let is_on_a_timer = last_calm.is_none() && is_part_time(&past.polls);
    let usual = baseline::allowed(ages.iter().map(|point| point.1).collect::<Vec<_>>().median());
    let last_level =
        || ages.array_windows().rposition(|[(_, before), (_, after)]| *after <= usual && *after < before + HOUR / 2.0);
    let first = if is_on_a_timer { last_level().map(|index| index + 2) } else { last_calm.map(|index| index + 1) };
    ages.get(first.unwrap_or(0)).map(|&(at, _)| at)
}

fn is_part_time(polls: &[f64]) -> bool {
    (polls.count(|polls| polls > 0.0) as f64) < PART_TIME * polls.points().count() as f64
}

/// What the queue reaches when nothing is wrong.
#[derive(Clone, Copy, Debug, Default)]
pub struct Routine {
    /// Seconds that messages wait for a consumer.
    pub wait: f64,
    /// Seconds of the oldest age, which retries and long jobs raise too.
    pub age: f64,
    pub waiting: f64,
    pub in_flight: f64,
    /// The highest age from which the backlog of a recurring burst has drained, and the deletes a minute as it did.
    pub burst: (f64, f64),
}

impl Routine {
    pub fn before(case: Case, past: &History, onset: Time) -> Self {
        let days = |metric| EarlierDays::of(case.resource.earlier_days.as_deref(), metric, onset, case.now);
        let (ages, visible) = (days(Metric::OldestAge), days(Metric::Visible));
        let backlogs = visible
            .with(&days(Metric::Sent), |waiting, sent| seconds_of_traffic(waiting, sent.unwrap_or(0.0) / MINUTE));
        let waits = ages.with(&backlogs, |age, backlog| wait(age, backlog.unwrap_or(f64::NAN)));

        let (recent_ages, polls) = (past.age.until(onset), past.polls.until(onset));
        let rate = past.sent.until(onset).mean();
        // A climb that has come down again is over, even if the queue was never empty for a whole minute after it.
        let climbed = past.age.before(past.age.run(|age| age > BETWEEN_CLIMBS || age.is_nan()));
        let recent_waits: Vec<f64> = climbed
            .iter()
            .zip(past.visible.iter())
            .map(|(&age, &waiting)| wait(age, seconds_of_traffic(waiting, rate)))
            .collect();
        // Two pauses may be two deploys. A consumer on a schedule is away more often, or for most of the time.
        let needed = if is_part_time(polls) { 1 } else { 3 };
        let level = |daily: f64, days: &EarlierDays, recent: &[f64]| {
            [
                daily,
                days.brief(BRIEF),
                highest(climbs(recent), needed),
                recent.iter().copied().take(recent_ages.len()).filter(|&value| value <= BRIEF).fold(0.0, f64::max),
            ]
            .peak()
        };
        let paces: Vec<f64> = recent_waits
            .iter()
            .zip(past.deleted.iter())
            .filter(|&(&wait, &deleted)| wait > BETWEEN_CLIMBS && deleted > 0.0)
            .map(|(_, &deleted)| deleted)
            .collect();
        Self {
            wait: level(waits.passing_at_this_hour(&past.age), &waits, &recent_waits),
            age: level(ages.at_this_hour(), &ages, climbed),
            waiting: visible.on_most_days(),
            in_flight: days(Metric::InFlight).on_most_days(),
            burst: (highest(climbs(&recent_waits), 2), paces.mean()),
        }
    }
}

/// The peak of each climb that came down again.
fn climbs(ages: &[f64]) -> impl Iterator<Item = f64> {
    ages.split(|&age| age <= BETWEEN_CLIMBS).map(Span::peak)
}

fn seconds_of_traffic(waiting: f64, per_minute: f64) -> f64 {
    if waiting == 0.0 { 0.0 } else { MINUTE * waiting / per_minute }
}

/// The part of an age that was spent waiting for a consumer. All of it, if the backlog is not known.
fn wait(age: f64, backlog_seconds: f64) -> f64 {
    known(backlog_seconds).filter(|&seconds| seconds < EXPLAINS_AGE * age).unwrap_or(age)
}
