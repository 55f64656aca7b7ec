//! A resource's own routine: what it reached before its trouble began, and reaches again and again.

use super::Span;
use crate::model::{DAY, HOUR, MINUTE, Metrics, Seconds, Series, SeriesKey, Time};

/// How many earlier days are read.
pub const DAYS: Seconds = 7;
/// A daily routine may come this much earlier or later on another day.
const DRIFT: Seconds = 2 * HOUR;
/// With this many days known, a level must be reached on three of them, so that one long incident is no routine.
const MANY_DAYS: usize = 5;
/// A routine wait ends by falling under this share of its height.
const COMES_DOWN_TO: f64 = 0.5;
/// A silence up to this many minutes counts as routine if it has happened even once.
const BRIEF_SILENCE: usize = 15;
/// A silence that recurs at any time of day counts as routine up to this many minutes.
const LONGEST_RANDOM_SILENCE: usize = 60;

/// How far past its routine a wait may go before it is unusual, in seconds: half as much again, or less if it is long.
pub fn allowed(routine: f64) -> f64 {
    (1.5 * routine + 15.0).min(1.25 * routine + 300.0)
}

/// The `rank`-th highest value, counting from one. Zero if there are too few.
pub fn highest(values: impl Iterator<Item = f64>, rank: usize) -> f64 {
    let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values.get(rank - 1).copied().unwrap_or(0.0)
}

/// One series of the earlier days, up to the period in which the trouble began.
pub struct EarlierDays {
    points: Vec<(Time, f64)>,
    now: Time,
}

impl EarlierDays {
    pub fn of(days: Option<&Metrics>, key: impl Into<SeriesKey>, onset: Time, now: Time) -> Self {
        let series = days.and_then(|days| days.get(key));
        let before = |series: &Series| series.points().take_while(|&(at, _)| at + series.period() <= onset).collect();
        Self { points: series.map(before).unwrap_or_default(), now }
    }

    /// Each point, changed by what another series had in the same period.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, Option<f64>) -> f64) -> Self {
        let other_at = |at| Some(other.points[other.points.binary_search_by_key(&at, |point| point.0).ok()?].1);
        Self {
            points: self.points.iter().map(|&(at, value)| (at, combine(value, other_at(at)))).collect(),
            now: self.now,
        }
    }

    pub fn values(&self) -> Vec<f64> {
        self.points.iter().map(|point| point.1).collect()
    }

    fn peak(&self, from: Time, to: Time) -> f64 {
        self.points.iter().filter(|(at, _)| (from..to).contains(at)).fold(f64::NAN, |peak, point| peak.max(point.1))
    }

    /// The level that it reaches at about this time of day.
    pub fn at_this_hour(&self) -> f64 {
        let peaks: Vec<f64> =
            (1..=DAYS).map(|day| self.now - day * DAY).map(|then| self.peak(then - DRIFT, then + DRIFT)).collect();
        highest(peaks.points(), if peaks.points().count() >= MANY_DAYS { 3 } else { 2 })
    }

    /// The same, unless it has never come down again, on those days or in the last `minutes`. Being always behind is no routine.
    pub fn passing_at_this_hour(&self, minutes: &[f64]) -> f64 {
        let level = self.at_this_hour();
        let is_unbroken = self.points.array_windows().all(|[(last, _), (next, _)]| *next - *last <= HOUR);
        let stays_up = self.values().iter().chain(minutes).all(|&value| value >= COMES_DOWN_TO * level);
        if is_unbroken && stays_up { 0.0 } else { level }
    }

    /// The level that it has reached, at any hour, on at least three days.
    pub fn on_most_days(&self) -> f64 {
        highest((0..=DAYS).map(|day| self.now - day * DAY).map(|end| self.peak(end - DAY, end)), 3)
    }

    /// The highest level under `limit` that it has reached even once.
    pub fn brief(&self, limit: f64) -> f64 {
        self.points.iter().map(|point| point.1).filter(|&value| value <= limit).fold(0.0, f64::max)
    }
}

/// The longest silence, in seconds, that is routine for one that began at `onset`. Unknown without two days of traffic.
pub fn routine_silence(traffic: &Series, onset: Time) -> f64 {
    let busy: Vec<Time> = traffic.points().filter(|&(at, count)| count > 0.0 && at < onset).map(|(at, _)| at).collect();
    if busy.first().is_none_or(|&first| onset - first < DAY) {
        return f64::NAN;
    }
    let gaps =
        busy.array_windows().map(|&[last, next]| (last + traffic.period(), (next - last - traffic.period()) as f64));
    let gaps: Vec<(Time, f64)> = gaps.filter(|gap| gap.1 > 0.0).collect();
    let lengths = || gaps.iter().map(|gap| gap.1);
    let [brief, random] = [BRIEF_SILENCE, LONGEST_RANDOM_SILENCE].map(|minutes| (minutes as Seconds * MINUTE) as f64);
    // A silence at this hour counts if it was there on two days, or on this day last week.
    let days_ago = |days: Seconds| {
        let then = onset - days * DAY;
        let near =
            gaps.iter().filter(|&&(start, length)| start <= then + DRIFT && start + length as Seconds >= then - DRIFT);
        near.map(|gap| gap.1).fold(0.0, f64::max)
    };
    [
        lengths().filter(|&length| length <= brief).fold(0.0, f64::max),
        highest(lengths(), 3).min(random),
        highest((1..=DAYS).map(days_ago), 2),
        days_ago(DAYS),
    ]
    .peak()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Metric;

    const NOW: Seconds = 100 * DAY;

    /// Hourly values, by how many hours ago.
    fn days(value: impl Fn(Seconds) -> f64, onset_hours_ago: Seconds) -> EarlierDays {
        let series = Series::new((NOW - 192 * HOUR).into(), HOUR, (1..=192).rev().map(|ago| Some(value(ago))));
        let metrics: Metrics = [(Metric::OldestAge.into(), series)].into_iter().collect();
        EarlierDays::of(Some(&metrics), Metric::OldestAge, (NOW - onset_hours_ago * HOUR).into(), NOW.into())
    }

    #[test]
    fn a_daily_peak_is_routine_only_at_its_hour() {
        let peak_at = |hour| days(move |ago| if ago % 24 == hour { 900.0 } else { 2.0 }, 0).at_this_hour() as i64;
        assert_eq!([peak_at(1), peak_at(12)], [900, 2]);
    }

    #[test]
    fn neither_an_earlier_incident_nor_this_one_is_routine() {
        let earlier = days(|ago| if (40..80).contains(&ago) { 5000.0 } else { 2.0 }, 0);
        let ongoing = days(|ago| if ago <= 120 { 5000.0 } else { 2.0 }, 120);
        assert_eq!(
            [earlier.at_this_hour(), ongoing.at_this_hour(), ongoing.on_most_days()].map(|level| level as i64),
            [2; 3]
        );
    }
}
