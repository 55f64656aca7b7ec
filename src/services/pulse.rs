//! A pulse is two or three series, read often, in place of all of them. It decides only when to read the rest.

use super::{Statistic, keys_of, service, spec};
use crate::{
    model::{Aspect, MINUTE, Metric, Resource, Seconds, Series, SeriesKey, Time},
    signals::Span,
};

/// How long after it began a minute is sure to have been published.
const PUBLISHED_AFTER: Seconds = 2 * MINUTE;
/// The minutes that give a series its level, and the share of them at or under that level.
const USUAL_MINUTES: usize = 30;
const USUAL_SHARE: f64 = 0.75;
/// A series that has a point in this share of them does not stop by chance.
const STEADY_SHARE: f64 = 0.7;
/// A value is raised at this many times its level and, for an age or a depth, this much more.
const RAISED: (f64, f64) = (2.0, 15.0);
/// Traffic of this many a minute does not miss a minute by chance.
const STEADY_RATE: f64 = 10.0;

pub fn keys(resource: &Resource) -> Vec<SeriesKey> {
    keys_of(resource, service(resource.id.kind).pulse)
}

/// Whether the newest minute of any of the pulse's series has left its level.
pub fn is_odd(resource: &Resource) -> bool {
    let (pulsed, read) = (resource.read(Aspect::Pulse).succeeded, resource.read(Aspect::Metrics).succeeded);
    let Some(read_at) = pulsed.max(read) else { return false };
    let (service, newest) =
        (service(resource.id.kind), resource.pulse.as_deref().filter(|_| pulsed > read).unwrap_or(&resource.metrics));
    let expected = (read_at - PUBLISHED_AFTER).floor(MINUTE);
    // Publication can be a minute late, unless another series shows that it was not.
    let due = if newest.newest() >= Some(expected) { expected } else { expected - MINUTE };
    let is_odd = |(key, series): &(SeriesKey, Series)| {
        let (value, earlier) =
            (series.latest().filter(|&(at, _)| at >= due).map(|(_, value)| value), earlier(resource, key, due));
        let was_steady = earlier.points().count() as f64 >= STEADY_SHARE * USUAL_MINUTES as f64;
        let is_counter = spec(key.metric).is_some_and(|spec| spec.statistic == Statistic::Sum);
        match value {
            _ if service.traffic.contains(&key.metric) => {
                was_steady && value <= Some(0.0) && earlier.median() >= STEADY_RATE
            }
            Some(value) => {
                value > RAISED.0 * earlier.quantile(USUAL_SHARE).max(0.0) + if is_counter { 0.0 } else { RAISED.1 }
            }
            // An empty queue has no age, and a reader that has stopped has no lag.
            None => was_steady && !is_counter && key.metric != Metric::OldestAge,
        }
    };
    newest.iter().filter(|(key, _)| service.pulse.contains(&key.metric)).any(is_odd)
}

/// The minutes of a series before `end`, or before the last full read if that was earlier.
fn earlier(resource: &Resource, key: &SeriesKey, end: Time) -> Vec<f64> {
    let end = resource.metrics.newest().map_or(end, |newest| newest.min(end));
    resource
        .metrics
        .get(key.clone())
        .into_iter()
        .flat_map(|series| series.slice(end, USUAL_MINUTES))
        .map(f64::from)
        .collect()
}
