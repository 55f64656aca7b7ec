//! Arithmetic on runs of minutes. What is not known is NaN, so that no comparison with it holds and no rule fires on it.

use std::ops::Deref;

use crate::model::{MINUTE, Seconds, Time};

/// One value a minute, oldest first, up to `end`.
#[derive(Clone, Debug, Default)]
pub struct Minutes {
    pub end: Time,
    pub values: Vec<f64>,
}

impl Minutes {
    /// The start of the last `minutes`.
    pub fn back(&self, minutes: usize) -> Time {
        self.end - minutes as Seconds * MINUTE
    }

    /// When `holds` began to hold, overlooking lapses of up to two minutes.
    pub fn since(&self, holds: impl Fn(f64) -> bool) -> Time {
        let mut run = 0;
        for (back, &value) in self.iter().rev().enumerate() {
            if holds(value) {
                run = back + 1;
            } else if back >= run + 2 {
                break;
            }
        }
        self.back(run)
    }

    /// For a count of rare failures: the total of the last ten minutes, if any, and when they began.
    pub fn lately(&self) -> Option<(f64, Time)> {
        let mut began = 0;
        for (back, _) in self.iter().rev().enumerate().filter(|&(_, &count)| count > 0.0) {
            if back >= began + 10 {
                break;
            }
            began = back + 1;
        }
        (began > 0).then(|| (self.recent(10).total(), self.back(began)))
    }

    pub fn with(&self, other: &Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        Self { end: self.end, values: self.iter().zip(other.iter()).map(|(&a, &b)| combine(a, b)).collect() }
    }

    /// Carries each value on through the gap after it.
    pub fn fill_gaps(&mut self) {
        let mut last = f64::NAN;
        for value in &mut self.values {
            last = if value.is_nan() { last } else { *value };
            *value = last;
        }
    }

    pub fn map(&self, convert: impl Fn(f64) -> f64) -> Self {
        Self { end: self.end, values: self.iter().copied().map(convert).collect() }
    }

    /// Ages without those that rose faster than the clock, unless they lasted three minutes.
    pub fn despiked(&self) -> Self {
        let mut calm = self.clone();
        let mut trusted: Option<(usize, f64)> = None;
        for (minute, &age) in self.iter().enumerate().filter(|(_, age)| !age.is_nan()) {
            let lasts = self[minute..].iter().take(3).filter(|&&later| later >= age / 2.0).count() == 3;
            match trusted {
                Some((then, was)) if !lasts && age > was * 1.02 + 60.0 * (minute - then) as f64 + 90.0 => {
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

    fn longest_run(&self, holds: impl Fn(f64) -> bool) -> usize {
        self.as_ref().split(|&value| !holds(value)).map(<[f64]>::len).max().unwrap_or(0)
    }

    /// Three of the last five minutes, and one of the last two.
    fn mostly(&self, holds: impl Fn(f64) -> bool) -> bool {
        self.recent(5).count(&holds) >= 3 && self.recent(2).count(&holds) > 0
    }

    /// The least-squares change in a minute.
    fn slope(&self) -> f64 {
        let points = || self.as_ref().iter().enumerate().filter(|(_, y)| !y.is_nan()).map(|(x, &y)| (x as f64, y));
        let (mean_x, mean_y) = (points().map(|(x, _)| x).sum::<f64>() / points().count() as f64, self.mean());
        let spread: f64 = points().map(|(x, _)| (x - mean_x).powi(2)).sum();
        points().map(|(x, y)| (x - mean_x) * (y - mean_y)).sum::<f64>() / spread
    }

    /// A counter's mean over ten minutes, or since a step change. A sparse one is taken over thirty.
    fn rate(&self) -> f64 {
        let (low, high) = (self.recent(3).low(), self.recent(3).peak());
        let noise = 3.0 * (high + 1.0).sqrt();
        let stepped = |value: f64| value < low / 1.25 - noise || value > high * 1.25 + noise;
        let longest = if self.recent(10).total() < 50.0 && self.recent(10).peak() > 0.0 { 30 } else { 10 };
        self.recent(self.recent(longest).run(|value| !stepped(value))).mean()
    }

    /// Seconds of age gained each second. A turn downwards counts at once.
    fn trend(&self) -> f64 {
        let (short, long) = (self.recent(4).slope() / 60.0, self.recent(10).slope() / 60.0);
        if short < -0.1 && long > short / 2.0 { short } else { long }
    }
}

impl Span for [f64] {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_concluded_from_gaps() {
        let gaps = [f64::NAN; 5];
        let figures = [gaps.total(), gaps.mean(), gaps.peak(), gaps.slope(), gaps.rate(), gaps.change()];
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
