//! Lines a resource's series up on the minutes that CloudWatch has finished counting.

use super::{Minutes, Span};
use crate::model::{Aspect, MINUTE, Metrics, Resource, Seconds, SeriesKey, Time};

/// How long after a minute began CloudWatch first shows it.
const PUBLISHED_AFTER: Seconds = 2 * MINUTE;
/// How long after it began a minute can still be short of counts when no later one has appeared.
const SETTLING: Seconds = 5 * MINUTE;
/// How long a resource that publishes every minute may go without a point.
const SILENCE_LIMIT: Seconds = 10 * MINUTE;
/// How long after it began a minute's sums are whole.
const WHOLE_AFTER: Seconds = 150;
/// How far a resource's gauges and its counters can be published apart.
const APART: Seconds = 2 * MINUTE;
const LENGTH: usize = (Metrics::KEPT / MINUTE) as usize;

pub struct Frame<'a> {
    metrics: &'a Metrics,
    pub read_at: Time,
    /// The end of the last complete minute.
    pub end: Time,
    /// Whether each minute is known, oldest first, with one more for the minute being counted.
    published: Vec<bool>,
    /// Where the counters' points end and where the gauges' do, if the others are only a little ahead.
    late_from: [Option<Time>; 2],
    /// Whether the resource has published nothing for a while. Its last minutes are then unknown.
    pub has_gone_quiet: bool,
    /// How many of the last minutes no earlier read could have seen.
    pub unjudged: usize,
}

impl<'a> Frame<'a> {
    /// For a resource that publishes every minute. A minute in which it has no point at all is unknown.
    pub fn continuous(resource: &'a Resource) -> Self {
        let blank = Self::blank(resource);
        let (metrics, read_at) = (blank.metrics, blank.read_at);
        let Some(newest) = metrics.newest() else { return Self { has_gone_quiet: true, ..blank } };
        let has_gone_quiet = read_at - (newest + MINUTE) > SILENCE_LIMIT;
        let end = match read_at - newest {
            _ if has_gone_quiet => blank.end,
            ..SETTLING => newest.min((read_at - WHOLE_AFTER).floor(MINUTE) + MINUTE),
            _ => newest + MINUTE,
        };
        let mut published = vec![false; LENGTH + 1];
        for series in metrics.own() {
            let values = series.slice(end + MINUTE, LENGTH + 1);
            published.iter_mut().zip(values).for_each(|(known, value)| *known |= !value.is_nan());
        }
        published.drain(..published.iter().position(|&known| known).unwrap_or(LENGTH).min(LENGTH));
        let late_from = [false, true].map(|is_gauge| {
            let alike =
                metrics.iter().filter(|(key, _)| !key.metric.is_from_lambda() && key.metric.is_gauge() == is_gauge);
            let last = alike.filter_map(|(_, series)| Some(series.latest()?.0)).max()?;
            (newest - last <= APART && read_at - last < SILENCE_LIMIT + APART).then_some(last + MINUTE)
        });
        Self { end, published, late_from, has_gone_quiet, ..blank }
    }

    /// For a resource that publishes only when something happens, so that any minute that was read is known.
    pub fn sparse(resource: &'a Resource) -> Self {
        let was_read = resource.read(Aspect::Metrics).succeeded.is_some();
        Self { published: if was_read { vec![true; LENGTH] } else { Vec::new() }, ..Self::blank(resource) }
    }

    fn blank(resource: &'a Resource) -> Self {
        let read = resource.read(Aspect::Metrics);
        let read_at = read.succeeded.unwrap_or_default();
        let unjudged = read.previous.map_or(0, |previous| ((read_at.since(previous) + SETTLING) / MINUTE) as usize);
        let end = (read_at - PUBLISHED_AFTER).floor(MINUTE);
        Self {
            metrics: &resource.metrics,
            read_at,
            end,
            published: Vec::new(),
            late_from: [None; 2],
            has_gone_quiet: false,
            unjudged,
        }
    }

    /// Complete minutes of a series that AWS leaves out when it would be zero, as it does with counters.
    pub fn complete(&self, key: impl Into<SeriesKey>) -> Minutes {
        self.completed(self.minutes(key.into(), 0.0))
    }

    /// The same with the minute being counted, in which a gauge already means something.
    pub fn latest(&self, key: impl Into<SeriesKey>) -> Minutes {
        self.to_newest(self.minutes(key.into(), 0.0))
    }

    /// A gauge whose absence means that nothing measured it.
    pub fn measured(&self, key: impl Into<SeriesKey>) -> Minutes {
        self.to_newest(self.minutes(key.into(), f64::NAN))
    }

    /// A gauge whose absence means zero only in the minutes in which `others` are zero too.
    pub fn zero_with(&self, key: impl Into<SeriesKey>, others: &Minutes) -> Minutes {
        let mut minutes = self.measured(key);
        for (value, &other) in minutes.values.iter_mut().zip(others.iter()) {
            if value.is_nan() && other == 0.0 {
                *value = 0.0;
            }
        }
        minutes
    }

    /// A depth. It cannot have fallen to zero unseen, so it is unknown where its points stop at a higher level.
    /// If it has no points at all, it is zero only if the live count agrees.
    pub fn depth(&self, key: impl Into<SeriesKey>, is_empty_now: bool) -> Minutes {
        let mut minutes = self.measured(key);
        let mut was_empty = is_empty_now || !minutes.latest().is_nan();
        for (value, &is_published) in minutes.values.iter_mut().zip(&self.published) {
            if !value.is_nan() {
                was_empty = *value == 0.0;
            } else if was_empty && is_published {
                *value = 0.0;
            }
        }
        minutes
    }

    /// Without the minute being counted.
    pub fn completed(&self, mut minutes: Minutes) -> Minutes {
        if minutes.end > self.end {
            minutes.values.pop();
        }
        Minutes { end: self.end, ..minutes }
    }

    /// What has been counted so far of the minute after the last complete one. Unknown if that has not appeared.
    pub fn partial(&self, key: impl Into<SeriesKey>) -> f64 {
        let key = key.into();
        let is_published =
            self.published.last() == Some(&true) && self.late_from(&key).is_none_or(|late| late > self.end);
        let value = self.metrics.get(key).and_then(|series| series.at(self.end));
        value.unwrap_or(if is_published { 0.0 } else { f64::NAN })
    }

    fn late_from(&self, key: &SeriesKey) -> Option<Time> {
        self.late_from[usize::from(key.metric.is_gauge())].filter(|_| !key.metric.is_from_lambda())
    }

    pub fn has_points(&self, key: impl Into<SeriesKey>) -> bool {
        self.metrics.get(key).is_some_and(|series| series.latest().is_some())
    }

    fn to_newest(&self, minutes: Minutes) -> Minutes {
        if self.published.last() == Some(&false) { self.completed(minutes) } else { minutes }
    }

    fn minutes(&self, key: SeriesKey, absent: f64) -> Minutes {
        let end = self.end + MINUTE;
        let length = self.published.len();
        let late = self.late_from(&key).map_or(0, |late| (end.since(late) / MINUTE) as usize);
        let Some(series) = self.metrics.get(key) else { return Minutes { end, values: vec![f64::NAN; length] } };
        let mut values: Vec<f64> = series.slice(end, length).into_iter().map(f64::from).collect();
        for (value, &is_published) in values.iter_mut().zip(&self.published).take(length.saturating_sub(late)) {
            if value.is_nan() && is_published {
                *value = absent;
            }
        }
        Minutes { end, values }
    }
}
