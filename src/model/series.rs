use serde::{Deserialize, Deserializer, Serialize};

use super::{DAY, HOUR, MINUTE, Seconds, Time};

/// A span of time cut into equal periods. The start is inclusive and the end exclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Window {
    pub start: Time,
    pub end: Time,
    pub period: Seconds,
}

impl Window {
    pub const MINUTES_KEPT: Seconds = 15 * DAY;
    const FIVE_MINUTES_KEPT: Seconds = 63 * DAY;

    /// The `span` up to `now`, aligned to whole periods and including the one in progress.
    pub fn ending(now: Time, span: Seconds, period: Seconds) -> Self {
        Self { start: (now - span).floor(period), end: now.floor(period) + period, period }
    }

    /// In periods that CloudWatch still has `today`. It answers a finer one with no points at all.
    pub fn as_kept(self, today: Time) -> Self {
        let finest = match today - self.start {
            ..Self::MINUTES_KEPT => MINUTE,
            Self::MINUTES_KEPT..Self::FIVE_MINUTES_KEPT => 5 * MINUTE,
            _ => HOUR,
        };
        let period = (self.period + finest - 1) / finest * finest;
        Self { start: self.start.floor(period), period, ..self }
    }

    pub fn periods(&self) -> usize {
        (self.end.since(self.start) / self.period) as usize
    }
}

/// Evenly spaced values with gaps. A gap is NaN in memory and `null` when stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Series {
    start: Time,
    #[serde(deserialize_with = "valid_period")]
    period: Seconds,
    #[serde(deserialize_with = "nulls_as_gaps")]
    values: Vec<f32>,
}

impl Series {
    pub fn new(start: Time, period: Seconds, values: impl IntoIterator<Item = Option<f64>>) -> Self {
        let values = values.into_iter().map(|value| value.map_or(f32::NAN, |value| value as f32)).collect();
        Self { start, period, values }
    }

    pub fn empty(window: Window) -> Self {
        Self { start: window.start, period: window.period, values: Vec::new() }
    }

    /// Records a point of `window`. One outside it, or one that is no measurement, is dropped.
    pub fn insert(&mut self, window: Window, at: Time, value: f64) {
        if (window.start..window.end).contains(&at) && (value as f32).is_finite() && value >= 0.0 {
            self.set(at, value as f32);
        }
    }

    fn set(&mut self, at: Time, value: f32) {
        let Ok(index) = usize::try_from((at - self.start).div_euclid(self.period)) else { return };
        if index >= self.values.len() {
            self.values.resize(index + 1, f32::NAN);
        }
        self.values[index] = value;
    }

    /// Takes in each point of another series of the same period that is higher than its own.
    pub fn raise_to(&mut self, other: &Self) {
        for (at, value) in other.points() {
            self.set(at, self.at(at).map_or(value, |own| own.max(value)) as f32);
        }
    }

    /// Without spare room, for one that is kept long.
    pub fn compact(mut self) -> Self {
        self.values.shrink_to_fit();
        self
    }

    pub fn period(&self) -> Seconds {
        self.period
    }

    /// The start of the window that it was read for.
    pub fn start(&self) -> Time {
        self.start
    }

    /// The same values, `seconds` later.
    pub fn shifted(self, seconds: Seconds) -> Self {
        Self { start: self.start + seconds, ..self }
    }

    /// The value of the period that holds `at`.
    pub fn at(&self, at: Time) -> Option<f64> {
        let index = usize::try_from((at - self.start).div_euclid(self.period)).ok()?;
        self.values.get(index).filter(|value| !value.is_nan()).map(|&value| value.into())
    }

    pub fn points(&self) -> impl DoubleEndedIterator<Item = (Time, f64)> + '_ {
        let present = self.values.iter().enumerate().filter(|(_, value)| !value.is_nan());
        present.map(|(index, &value)| (self.start + index as Seconds * self.period, value.into()))
    }

    /// The highest value of the periods that overlap `from..to`.
    pub fn peak(&self, from: Time, to: Time) -> Option<f64> {
        let index =
            |at: Time| ((at - self.start).div_euclid(self.period) + 1).clamp(0, self.values.len() as i64 + 1) as usize;
        let values = self.values.iter().take(index(to - 1)).skip(index(from).saturating_sub(1));
        values.filter(|value| !value.is_nan()).map(|&value| f64::from(value)).reduce(f64::max)
    }

    pub fn latest(&self) -> Option<(Time, f64)> {
        self.points().next_back()
    }

    /// The `length` periods before `end`, oldest first, with NaN for gaps.
    pub fn slice(&self, end: Time, length: usize) -> Vec<f32> {
        let first = (end - self.start).div_euclid(self.period) - length as i64;
        let from = first.clamp(0, self.values.len() as i64) as usize;
        let to = (first + length as i64).clamp(0, self.values.len() as i64) as usize;
        let mut slice = Vec::with_capacity(length);
        slice.resize((-first).clamp(0, length as i64) as usize, f32::NAN);
        slice.extend_from_slice(&self.values[from..to]);
        slice.resize(length, f32::NAN);
        slice
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        self.values.iter_mut().for_each(|value| *value = (f64::from(*value) * factor) as f32);
        self
    }

    /// The same values for a counter, as a rate: equal traffic reads the same at any period.
    pub fn per_second(&self) -> Self {
        self.clone().scaled(1.0 / self.period as f64)
    }

    /// Takes in a later read, whose points replace ours because CloudWatch revises them, and keeps `span` up to `now`.
    pub fn merged(&self, later: &Self, now: Time, span: Seconds) -> Self {
        let window = Window::ending(now, span, MINUTE);
        let mut values = self.slice(window.end, window.periods());
        let revisions = later.slice(window.end, window.periods());
        for (value, revised) in values.iter_mut().zip(revisions).filter(|(_, revised)| !revised.is_nan()) {
            *value = revised;
        }
        values.truncate(values.iter().rposition(|value| !value.is_nan()).map_or(0, |last| last + 1));
        values.shrink_to_fit();
        Self { start: window.start, period: MINUTE, values }
    }
}

fn valid_period<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Seconds, D::Error> {
    let period = Seconds::deserialize(deserializer)?;
    (MINUTE..=DAY).contains(&period).then_some(period).ok_or_else(|| serde::de::Error::custom("impossible period"))
}

fn nulls_as_gaps<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f32>, D::Error> {
    let values = Vec::<Option<f32>>::deserialize(deserializer)?;
    Ok(values.into_iter().map(|value| value.filter(|value| value.is_finite()).unwrap_or(f32::NAN)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minutes(start: i64, values: &[Option<f64>]) -> Series {
        Series::new((start * 60).into(), 60, values.iter().copied())
    }

    #[test]
    fn a_later_read_replaces_points_and_keeps_gaps() {
        let first = minutes(100, &[Some(1.0), None, Some(70_000.0)]);
        let merged = first.merged(&minutes(102, &[Some(120_000.0), Some(5.0)]), 6300.into(), 600);
        let values = [100, 101, 102, 103].map(|minute| merged.at((minute * 60).into()));
        assert_eq!(values, [Some(1.0), None, Some(120_000.0), Some(5.0)]);
    }

    #[test]
    fn old_points_fall_off() {
        let merged = minutes(0, &[Some(1.0); 500]).merged(&minutes(0, &[]), 30_000.into(), 600);
        assert_eq!(merged.points().count(), 10);
    }

    #[test]
    fn one_steady_rate_reads_the_same_at_any_period() {
        let (fine, coarse) = (minutes(0, &[Some(600.0)]), Series::new(0.into(), 300, [Some(3000.0)]));
        assert_eq!([fine.per_second().at(0.into()), coarse.per_second().at(0.into())], [Some(10.0); 2]);
    }

    #[test]
    fn a_slice_is_padded_at_both_ends() {
        let slice = minutes(10, &[Some(1.0), Some(2.0)]).slice(780.into(), 4);
        assert_eq!(format!("{slice:?}"), "[NaN, 1.0, 2.0, NaN]");
    }
}
