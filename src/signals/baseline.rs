//! What is routine for a resource: one learner for every kind and series.

use super::{Minutes, Span};
use crate::model::{DAY, HOUR, MINUTE, Seconds, Series, Time};

/// How many earlier days are read.
pub const DAYS: Seconds = 14;
pub(super) const WEEK: Seconds = 7;
/// A daily routine may come this much earlier or later on another day.
pub(super) const DRIFT: Seconds = 2 * HOUR;
/// A level is routine once it has been reached on this many occasions. One or two may have been incidents.
pub(super) const OCCASIONS: usize = 3;
/// With fewer days known than this, two of them are enough.
const MANY_DAYS: usize = 5;
/// A climb is over once the value has fallen to this share of its peak.
const COMES_DOWN_TO: f64 = 0.5;

/// How far past its routine a wait may go before it is unusual, in seconds: half as much again, or less if it is long.
pub fn allowed(routine: f64) -> f64 {
    const MARGINS: [(f64, f64); 2] = [(1.5, 15.0), (1.25, 300.0)];
    MARGINS.iter().map(|(times, seconds)| times * routine + seconds).fold(f64::INFINITY, f64::min)
}

/// The `rank`-th highest value, counting from one. Zero if there are too few.
pub fn highest(values: impl Iterator<Item = f64>, rank: usize) -> f64 {
    let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
    values.sort_by(|a, b| b.total_cmp(a));
    values.get(rank - 1).copied().unwrap_or(0.0)
}

/// One series' peaks: by the hour over the earlier days, and by the minute over the last hours.
pub struct Baseline {
    /// Oldest first.
    points: Vec<(Time, f64)>,
    minutes_from: Time,
    now: Time,
}

/// A rise, and the fall after it.
struct Climb {
    began: Time,
    peak: f64,
    /// How many of its points were no higher than an earlier one.
    level_points: usize,
}

impl Baseline {
    pub fn new(hours: impl IntoIterator<Item = (Time, f64)>, minutes: &Minutes, now: Time) -> Self {
        let minutes_from = minutes.timed().next().map_or(now, |(at, _)| at);
        let hours = hours.into_iter().take_while(|&(at, _)| at + HOUR <= minutes_from);
        Self { points: hours.chain(minutes.timed()).collect(), minutes_from, now }
    }

    pub fn of(hours: Option<&Series>, minutes: &Minutes, now: Time) -> Self {
        Self::new(hours.into_iter().flat_map(Series::points), minutes, now)
    }

    /// Without what has happened since `onset`, so that an incident never becomes routine by lasting.
    pub fn before(mut self, onset: Time) -> Self {
        let minutes_from = self.minutes_from;
        self.points.retain(|&(at, _)| at + if at < minutes_from { HOUR } else { MINUTE } <= onset);
        self
    }

    /// When the series last began to climb, unless it has come down again. This can be days ago.
    pub fn climbing_since(&self) -> Option<Time> {
        let latest = self.points.last()?.1;
        self.climbs(Time::default()).pop().filter(|climb| latest > COMES_DOWN_TO * climb.peak).map(|climb| climb.began)
    }

    fn climbs(&self, from: Time) -> Vec<Climb> {
        let mut climbs = Vec::<Climb>::new();
        // The lowest value since the last climb came down.
        let mut trough = Some(0.0);
        for &(at, value) in self.points.iter().filter(|(at, _)| *at >= from) {
            match (trough, climbs.last_mut()) {
                (Some(low), _) if COMES_DOWN_TO * value > low => {
                    climbs.push(Climb { began: at, peak: value, level_points: 0 });
                    trough = None;
                }
                (Some(low), _) => trough = Some(value.min(low)),
                // A rise from a level at which the series has stood is a climb of its own.
                (None, Some(climb)) if climb.level_points >= OCCASIONS && COMES_DOWN_TO * value > climb.peak => {
                    climbs.push(Climb { began: at, peak: value, level_points: 0 });
                }
                (None, Some(climb)) if value > COMES_DOWN_TO * climb.peak => {
                    climb.level_points += usize::from(value <= climb.peak);
                    climb.peak = climb.peak.max(value);
                }
                (None, _) => trough = Some(value),
            }
        }
        climbs
    }

    /// The peak at about this time of day, so many days ago, if that is known.
    fn days_ago(&self, days: Seconds) -> Option<f64> {
        let then = self.now - days * DAY;
        let near = &self.points[self.points.partition_point(|&(at, _)| at < then - DRIFT)..];
        near.iter().take_while(|&&(at, _)| at < then + DRIFT).map(|point| point.1).reduce(f64::max)
    }

    /// The level that it reaches at about this hour on most days, or on this weekday in every week that is known.
    pub fn at_this_hour(&self) -> f64 {
        let daily: Vec<f64> = (1..=WEEK).filter_map(|days| self.days_ago(days)).collect();
        let rank = if daily.len() >= MANY_DAYS { OCCASIONS } else { OCCASIONS - 1 };
        let weekly = (1..=DAYS / WEEK).filter_map(|weeks| self.days_ago(weeks * WEEK)).reduce(f64::min);
        highest(daily.into_iter(), rank).max(weekly.unwrap_or(0.0))
    }

    /// The level that it has reached again and again, at whatever hour.
    pub fn at_any_hour(&self) -> f64 {
        highest(self.climbs(Time::default()).iter().map(|climb| climb.peak), OCCASIONS)
    }

    /// The highest level of the last hours.
    pub fn lately(&self) -> f64 {
        highest(self.climbs(self.minutes_from).iter().map(|climb| climb.peak), 1)
    }

    /// The level that it has reached again and again in the last hours.
    pub fn often_lately(&self) -> f64 {
        highest(self.climbs(self.minutes_from).iter().map(|climb| climb.peak), OCCASIONS)
    }

    /// The level at which it has mostly stood in the last hours.
    pub fn typical(&self) -> f64 {
        let minutes = self.points.iter().filter(|(at, _)| *at >= self.minutes_from).map(|point| point.1);
        minutes.collect::<Vec<_>>().median().max(0.0)
    }

    /// Whatever is routine, for whichever reason.
    pub fn routine(&self) -> f64 {
        self.at_this_hour().max(self.at_any_hour())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Seconds = 100 * DAY;

    /// Two weeks of hourly values, by how many hours ago.
    fn days(value: impl Fn(Seconds) -> f64) -> Baseline {
        let hours = (1..=340).rev().map(|ago| ((NOW - ago * HOUR).into(), value(ago)));
        Baseline::new(hours, &Minutes::default(), NOW.into())
    }

    fn peak_if(is_peak: bool) -> f64 {
        if is_peak { 900.0 } else { 2.0 }
    }

    #[test]
    fn daily_and_weekly_peaks_are_routine_at_their_hour() {
        let at_this_hour = |every, hour| days(|ago| peak_if(ago % every == hour)).at_this_hour() as i64;
        assert_eq!(
            [at_this_hour(24, 1), at_this_hour(24, 12), at_this_hour(168, 0), at_this_hour(168, 24)],
            [900, 2, 900, 2]
        );
    }

    #[test]
    fn neither_an_earlier_incident_nor_this_one_is_routine() {
        let earlier = days(|ago| if (150..190).contains(&ago) { 100.0 * (ago - 149) as f64 } else { 2.0 });
        let ongoing = days(|ago| peak_if(ago <= 120));
        let onset = ongoing.climbing_since().unwrap();
        assert_eq!(onset, (NOW - 120 * HOUR).into());
        assert_eq!([earlier.routine(), ongoing.before(onset).routine()].map(|level| level as i64), [2; 2]);
    }

    #[test]
    fn a_new_resource_learns_from_its_first_hours() {
        let after = |cycles: usize| {
            let minutes = Minutes { end: NOW.into(), values: [0.0, 200.0, 400.0, 600.0, 0.0].repeat(cycles) };
            Baseline::of(None, &minutes, NOW.into()).routine() as i64
        };
        assert_eq!([after(2), after(3)], [0, 600]);
    }
}
