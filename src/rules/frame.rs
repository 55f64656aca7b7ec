//! Lines a resource's series up on the minutes that CloudWatch has finished counting.

use super::minutes::Minutes;
use crate::model::{Aspect, MINUTE, Metrics, Resource, Seconds, SeriesKey, Time};

/// How long after it began a minute can still be short of counts when no later one has appeared.
const SETTLING: Seconds = 5 * MINUTE;
/// How long a resource with work waiting may go without a point.
const SILENCE_LIMIT: Seconds = 10 * MINUTE;
const LENGTH: usize = (Metrics::KEPT / MINUTE) as usize;

pub struct Frame<'a> {
    metrics: &'a Metrics,
    pub read_at: Time,
    /// The end of the last complete minute.
    pub end: Time,
    /// Whether each minute is known, oldest first, with one more for the minute being counted.
    published: Vec<bool>,
}

impl<'a> Frame<'a> {
    /// For a resource that publishes every minute. An absent point is zero only if the minute has other points.
    pub fn continuous(resource: &'a Resource) -> Self {
        let (metrics, read_at) = (&*resource.metrics, read_at(resource));
        let Some(newest) = metrics.newest() else {
            return Self { metrics, read_at, end: read_at, published: Vec::new() };
        };
        let end =
            if read_at - newest < SETTLING { newest } else { newest + MINUTE }.min((read_at - MINUTE).floor(MINUTE));
        let mut published = vec![false; LENGTH + 1];
        for (_, series) in metrics.iter().filter(|(key, _)| key.part.is_none()) {
            let values = series.slice(end + MINUTE, LENGTH + 1);
            published.iter_mut().zip(values).for_each(|(known, value)| *known |= !value.is_nan());
        }
        published.drain(..published.iter().position(|&known| known).unwrap_or(LENGTH).min(LENGTH));
        Self { metrics, read_at, end, published }
    }

    /// For a resource that publishes only when something happens, so that every absent point is zero.
    pub fn sparse(resource: &'a Resource) -> Self {
        let read = resource.read(Aspect::Metrics).succeeded;
        let published = if read.is_some() { vec![true; LENGTH * 3 / 4] } else { Vec::new() };
        let read_at = read_at(resource);
        Self { metrics: &resource.metrics, read_at, end: (read_at - 2 * MINUTE).floor(MINUTE), published }
    }

    /// Complete minutes, with absent points as zero where that is known.
    pub fn complete(&self, key: impl Into<SeriesKey>) -> Minutes {
        let mut minutes = self.minutes(key.into(), 0.0);
        minutes.values.pop();
        Minutes { end: self.end, ..minutes }
    }

    /// A gauge, which unlike a sum already means something in the minute being counted.
    pub fn latest(&self, key: impl Into<SeriesKey>) -> Minutes {
        self.to_newest(self.minutes(key.into(), 0.0))
    }

    /// A gauge whose absence means that nothing measured it.
    pub fn measured(&self, key: impl Into<SeriesKey>) -> Minutes {
        self.to_newest(self.minutes(key.into(), f64::NAN))
    }

    /// What has been counted so far of the minute after the last complete one.
    pub fn partial(&self, key: impl Into<SeriesKey>) -> f64 {
        self.metrics.get(key).and_then(|series| series.at(self.end)).unwrap_or(0.0)
    }

    pub fn has_gone_quiet(&self) -> bool {
        self.published.is_empty() || self.read_at - self.end > SILENCE_LIMIT
    }

    fn to_newest(&self, mut minutes: Minutes) -> Minutes {
        if self.published.last() == Some(&false) {
            minutes.values.pop();
            minutes.end = self.end;
        }
        minutes
    }

    fn minutes(&self, key: SeriesKey, absent: f64) -> Minutes {
        let (end, length) = (self.end + MINUTE, self.published.len());
        let Some(series) = self.metrics.get(key) else { return Minutes { end, values: vec![f64::NAN; length] } };
        let fill = |(value, &published): (f32, &bool)| if value.is_nan() && published { absent } else { value.into() };
        Minutes { end, values: series.slice(end, length).into_iter().zip(&self.published).map(fill).collect() }
    }
}

fn read_at(resource: &Resource) -> Time {
    resource.read(Aspect::Metrics).succeeded.unwrap_or_default()
}
