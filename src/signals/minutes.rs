//! Arithmetic on runs of minutes.

use std::ops::Deref;

use super::MINUTE;
use crate::model::{self, Seconds, Time};

/// A condition that lapses for up to this many minutes has not ended.
const LAPSE: usize = 2;
/// An age that rose faster than the clock is believed once it has lasted this many minutes.
const SPIKE_MINUTES: usize = 3;
/// How much faster than the clock an age can seem to rise, as a factor and in seconds, since it is sampled unevenly.
const SPIKE_TOLERANCE: (f64, f64) = (1.02, 90.0);
/// A rate is taken over this many minutes, or over the longer span if there were fewer than [`SPARSE_EVENTS`].
const RATE_MINUTES: (usize, usize) = (10, 30);
const SPARSE_EVENTS: f64 = 50.0;
/// A count that is this many times the latest ones, beyond three standard deviations, belongs to another level.
const STEP_RATIO: f64 = 1.25;
/// An age that falls this fast, in seconds a second, has turned.
const TURN: f64 = -0.1;

/// One value a minute, oldest first, up to `end`.
#[derive(Clone, Debug, Default)]
pub struct Minutes {
    pub end: Time,
    pub values: Vec<f64>,
}

impl Minutes {
    /// The start of the last `minutes`.
    pub fn back(&self, minutes: usize) -> Time {
        self.end - minutes as Seconds * model::MINUTE
    }

    /// Each known value, with the start of its minute.
    pub fn timed(&self) -> impl DoubleEndedIterator<Item = (Time, f64)> {
        let timed = self.iter().enumerate().map(|(index, &value)| (self.back(self.len() - index), value));
        timed.filter(|(_, value)| !value.is_nan())
    }

    /// How many whole minutes lie between `at` and the end.
    pub fn minutes_since(&self, at: Time) -> usize {
        (self.end.since(at) / model::MINUTE) as usize
    }

    /// The minutes that had ended by `at`.
    pub fn until(&self, at: Time) -> &[f64] {
        self.before((self.end.since(at) as usize).div_ceil(model::MINUTE as usize))
    }

    /// When `holds` began to hold, overlooking short lapses.
    pub fn since(&self, holds: impl Fn(f64) -> bool) -> Time {
        let mut run = 0;
        for (back, &value) in self.iter().rev().enumerate() {
            if holds(value) {
                run = back + 1;
            } else if back >= run + LAPSE {
                break;
            }
        }
        self.back(run)
    }

    /// The two combined minute by minute. A minute that is unknown in either is unknown.
    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        let both = |(&a, &b): (&f64, &f64)| if a.is_nan() || b.is_nan() { f64::NAN } else { combine(a, b) };
        Self { end: self.end, values: self.iter().zip(other.iter()).map(both).collect() }
    }

    /// The higher of the two in each minute, or whichever is known.
    pub fn or_higher(&self, other: &Self) -> Self {
        Self { end: self.end, values: self.iter().zip(other.iter()).map(|(a, &b)| a.max(b)).collect() }
    }

    pub fn map(&self, convert: impl Fn(f64) -> f64) -> Self {
        Self { end: self.end, values: self.iter().copied().map(convert).collect() }
    }

    /// Carries each value of at least `level` on through up to `minutes` of the gap after it.
    pub fn hold_over_gaps(&mut self, level: f64, minutes: usize) {
        let (mut last, mut gap) = (f64::NAN, 0);
        for value in &mut self.values {
            (last, gap) = if value.is_nan() { (last, gap + 1) } else { (*value, 0) };
            if last >= level && gap <= minutes {
                *value = last;
            }
        }
    }

    /// Ages without those that rose faster than the clock, unless they lasted.
    pub fn despiked(&self) -> Self {
        let (mut calm, (factor, margin)) = (self.clone(), SPIKE_TOLERANCE);
        let mut trusted: Option<(usize, f64)> = None;
        for (minute, &age) in self.iter().enumerate().filter(|(_, age)| !age.is_nan()) {
            let lasts = || {
                self[minute..].iter().take(SPIKE_MINUTES).filter(|&&later| later >= age / 2.0).count() == SPIKE_MINUTES
            };
            match trusted {
                Some((then, was)) if age > was * factor + MINUTE * (minute - then) as f64 + margin && !lasts() => {
                    calm.values[minute] = was;
                }
                _ => trusted = Some((minute, age)),
            }
        }
        calm
    }
}

impl Deref for Minutes {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.values
    }
}

pub fn known(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// Figures over some minutes. Unknown minutes are passed over, and a figure of none but those is unknown.
pub trait Span: AsRef<[f64]> {
    fn recent(&self, minutes: usize) -> &[f64] {
        let all = self.as_ref();
        &all[all.len().saturating_sub(minutes)..]
    }

    /// All but the last `minutes`.
    fn before(&self, minutes: usize) -> &[f64] {
        let all = self.as_ref();
        &all[..all.len().saturating_sub(minutes)]
    }

    fn points(&self) -> impl DoubleEndedIterator<Item = f64> {
        self.as_ref().iter().copied().filter(|value| !value.is_nan())
    }

    fn total(&self) -> f64 {
        self.points().reduce(|sum, value| sum + value).unwrap_or(f64::NAN)
    }

    fn mean(&self) -> f64 {
        self.total() / self.points().count() as f64
    }

    fn peak(&self) -> f64 {
        self.points().fold(f64::NAN, f64::max)
    }

    fn low(&self) -> f64 {
        self.points().fold(f64::NAN, f64::min)
    }

    fn latest(&self) -> f64 {
        self.points().next_back().unwrap_or(f64::NAN)
    }

    /// The value that `share` of the points are at or under.
    fn quantile(&self, share: f64) -> f64 {
        let mut points: Vec<f64> = self.points().collect();
        let Some(last) = points.len().checked_sub(1) else { return f64::NAN };
        *points.select_nth_unstable_by((last as f64 * share).round() as usize, f64::total_cmp).1
    }

    fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The last value less the first.
    fn change(&self) -> f64 {
        self.latest() - self.points().next().unwrap_or(f64::NAN)
    }

    fn count(&self, holds: impl Fn(f64) -> bool) -> usize {
        self.as_ref().iter().filter(|&&value| holds(value)).count()
    }

    /// For how many minutes on end `holds` has held.
    fn run(&self, holds: impl Fn(f64) -> bool) -> usize {
        self.as_ref().iter().rev().take_while(|&&value| holds(value)).count()
    }

    /// The same in seconds, or unknown if the latest minute is.
    fn lasted(&self, holds: impl Fn(f64) -> bool) -> f64 {
        if self.recent(1).latest().is_nan() { f64::NAN } else { self.run(holds) as f64 * MINUTE }
    }

    fn longest_run(&self, holds: impl Fn(f64) -> bool) -> usize {
        self.as_ref().split(|&value| !holds(value)).map(<[f64]>::len).max().unwrap_or(0)
    }

    /// The highest level that three of the last five minutes reached, one of the last two among them.
    fn sustained(&self) -> f64 {
        let mut points: Vec<f64> = self.recent(5).points().collect();
        points.sort_by(|a, b| b.total_cmp(a));
        points.get(2).zip(known(self.recent(2).peak())).map_or(f64::NAN, |(third, lately)| third.min(lately))
    }

    /// The least-squares change in a minute.
    fn slope(&self) -> f64 {
        let points = || self.as_ref().iter().enumerate().filter(|(_, y)| !y.is_nan()).map(|(x, &y)| (x as f64, y));
        let (mean_x, mean_y) = (points().map(|(x, _)| x).sum::<f64>() / points().count() as f64, self.mean());
        let spread: f64 = points().map(|(x, _)| (x - mean_x).powi(2)).sum();
        points().map(|(x, y)| (x - mean_x) * (y - mean_y)).sum::<f64>() / spread
    }

    /// A counter's recent mean, or its mean since a step change.
    fn rate(&self) -> f64 {
        let (low, high) = (self.recent(3).low(), self.recent(3).peak());
        let noise = 3.0 * (high + 1.0).sqrt();
        let stepped = |value: f64| value < low / STEP_RATIO - noise || value > high * STEP_RATIO + noise;
        let (short, long) = RATE_MINUTES;
        let is_sparse = self.recent(short).total() < SPARSE_EVENTS && self.recent(short).peak() > 0.0;
        self.recent(self.recent(if is_sparse { long } else { short }).run(|value| !stepped(value))).mean()
    }

    /// Seconds of age gained each second, over ten minutes. A turn downwards in the last four counts at once.
    fn trend(&self) -> f64 {
        let (short, long) = (self.recent(4).slope() / MINUTE, self.recent(10).slope() / MINUTE);
        if short < TURN && long > short / 2.0 { short } else { long }
    }
}

impl Span for [f64] {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_concluded_from_gaps() {
        let gaps = [f64::NAN; 5];
        let figures = [gaps.total(), gaps.mean(), gaps.peak(), gaps.slope(), gaps.rate(), gaps.sustained()];
        assert_eq!(figures.map(known), [None; 6]);
    }

    #[test]
    fn a_rate_starts_again_at_a_step() {
        let counts = [9000.0, 9000.0, 9000.0, 9000.0, 9000.0, 9000.0, 300.0, 310.0, 290.0, 300.0];
        assert_eq!(counts.rate().round() as i64, 300);
    }

    #[test]
    fn a_jump_in_age_counts_only_once_it_lasts() {
        let peak = |ages: &[f64]| Minutes { end: 0.into(), values: ages.to_vec() }.despiked().peak() as i64;
        assert_eq!(peak(&[5.0, 9e4, 5.0, 9e4, 9e4]), 5);
        assert_eq!(peak(&[5.0, 9e4, 9e4, 9e4]), 90_000);
        assert_eq!(peak(&[5.0, 65.0, 125.0]), 125);
    }
}
