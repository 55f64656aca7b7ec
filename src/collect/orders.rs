//! Which series, over which window, each aspect that is made of metrics asks for. Many resources share a call.

use std::collections::BTreeMap;

use super::backend::MAX_QUERIES;
use crate::{
    model::{
        Aspect, DAY, Focus, HOUR, Kind, MINUTE, Metric, Metrics, Reply, Resource, ResourceId, Seconds, Series,
        SeriesKey, Time, Window,
    },
    services::{self, Query},
    signals::baseline,
};

/// How far back CloudWatch still revises points, a long-running function's included.
const REVISED_FOR: Seconds = 20 * MINUTE;
/// The minutes that are enough to see that busy work is going well.
const GLANCE: Seconds = 20 * MINUTE;
const PULSE: Seconds = 5 * MINUTE;
pub const PROBE_PERIOD: Seconds = 15 * MINUTE;
/// The past has no live counts, so there a queue's probe asks what it held as well.
const STAND_INS_FOR_COUNTS: [Metric; 2] = [Metric::Visible, Metric::InFlight];
/// The period in which the audit reads a rate that it only averages.
const AUDIT_PERIOD: Seconds = 5 * MINUTE;
/// The earlier days, with some hours more for a routine that drifts.
const EARLIER_DAYS: Seconds = baseline::DAYS * DAY + 3 * HOUR;
/// The most points that one reply holds. Each further page is billed again.
pub const MAX_POINTS: usize = 100_800;

/// The series wanted for one aspect of one resource.
pub struct Order {
    pub id: ResourceId,
    pub aspect: Aspect,
    pub window: Window,
    pub queries: Vec<Query>,
    is_glance: bool,
    /// How long ago the compared stretch is.
    ago: Seconds,
}

impl Order {
    /// `None` for an aspect that is not made of metrics.
    pub fn new(resource: &Resource, aspect: Aspect, focus: &Focus, may_glance: bool, now: Time) -> Option<Self> {
        // Rounded up, so that resources last read at different times still share a window.
        let unread = |since: Option<Time>| {
            let span = since.map_or(Metrics::FIRST_LOAD, |since| (now - since).abs() + REVISED_FOR);
            ((span / PROBE_PERIOD + 1) * PROBE_PERIOD).min(Metrics::FIRST_LOAD)
        };
        let (service, succeeded) = (services::service(resource.id.kind), |aspect| resource.read(aspect).succeeded);
        let is_glance = aspect == Aspect::Metrics && may_glance && suits_a_glance(resource, now);
        let ago = focus.comparison.filter(|_| aspect == Aspect::Comparison).unwrap_or(0);
        let (span, period, keys) = match aspect {
            Aspect::Metrics if is_glance => (GLANCE, MINUTE, services::wanted(resource)),
            Aspect::Metrics => {
                let since =
                    succeeded(aspect).filter(|_| !resource.is_glanced && !services::has_unread_series(resource));
                (unread(since), MINUTE, services::wanted(resource))
            }
            Aspect::Activity => {
                (unread(succeeded(aspect).max(succeeded(Aspect::Metrics))), PROBE_PERIOD, probe(resource))
            }
            Aspect::Pulse => (PULSE, MINUTE, services::pulse::keys(resource)),
            Aspect::EarlierDays => (EARLIER_DAYS, HOUR, services::keys_of(resource, service.routine)),
            Aspect::EarlierTraffic => {
                (EARLIER_DAYS, traffic_period(resource), services::keys_of(resource, service.traffic))
            }
            Aspect::History | Aspect::Comparison => {
                (focus.detail?.max(Metrics::KEPT), period(focus.detail?, ago), services::wanted(resource))
            }
            Aspect::Audit => {
                let metrics = services::audited(resource);
                // A peak of sends shows only by the minute.
                let (span, period) =
                    if metrics.contains(&Metric::Sent) { (Metrics::FIRST_LOAD, MINUTE) } else { (HOUR, AUDIT_PERIOD) };
                (span, period, metrics.into_iter().map(SeriesKey::from).collect())
            }
            Aspect::ShardMetrics => (15 * MINUTE, MINUTE, services::shard_keys(resource)),
            _ => return None,
        };
        // A stretch of the past can be read ahead of the clock, so that it need not be read again each minute.
        let ahead = if ago > 0 { HOUR } else { 0 };
        let queries = keys.into_iter().filter_map(|key| services::query(resource, key)).collect();
        Some(Self {
            id: resource.id.clone(),
            aspect,
            window: Window::ending(now - ago + ahead, span + ahead, period),
            queries,
            is_glance,
            ago,
        })
    }

    pub fn reply(&self, metrics: Metrics, now: Time) -> Reply {
        let last_traffic = |series: &Series| {
            series.points().rfind(|&(_, count)| count > 0.0).map(|(at, _)| (at + series.period()).min(now))
        };
        match self.aspect {
            Aspect::Activity => Reply::Activity(metrics.iter().filter_map(|(_, series)| last_traffic(series)).max()),
            Aspect::Pulse => Reply::Pulse(metrics),
            Aspect::EarlierDays => Reply::EarlierDays(metrics),
            Aspect::EarlierTraffic => Reply::EarlierTraffic(metrics),
            Aspect::History => Reply::History(metrics),
            Aspect::Comparison => Reply::Comparison(
                self.ago,
                metrics.iter().map(|(key, series)| (key.clone(), series.clone().shifted(self.ago))).collect(),
            ),
            Aspect::ShardMetrics => Reply::ShardMetrics(metrics),
            Aspect::Audit => Reply::Audit(metrics),
            _ if self.is_glance => Reply::Glance(metrics),
            _ => Reply::Metrics(metrics),
        }
    }
}

/// Short pauses matter only while there is traffic. For a long silence, hours are enough.
pub fn traffic_period(resource: &Resource) -> Seconds {
    if resource.verdict.is_active && !resource.verdict.pending.is_empty() { MINUTE } else { HOUR }
}

fn probe(resource: &Resource) -> Vec<SeriesKey> {
    let lacks_counts = resource.id.kind == Kind::Queue && resource.counts.is_none();
    let own = services::service(resource.id.kind).probe.iter().copied();
    own.chain(STAND_INS_FOR_COUNTS.into_iter().filter(|_| lacks_counts)).map(SeriesKey::from).collect()
}

/// Whether this is the first read of something that has had traffic within the last minutes.
fn suits_a_glance(resource: &Resource, now: Time) -> bool {
    let is_busy = resource.counts.is_some_and(|counts| !counts.is_empty())
        || resource.last_active.is_some_and(|at| now - at < GLANCE);
    is_busy && resource.read(Aspect::Metrics).succeeded.is_none() && !resource.is_dead_letter_queue()
}

/// The period that gives a range a few hundred points, when it ends `ago`.
pub fn period(range: Seconds, ago: Seconds) -> Seconds {
    const POINTS: Seconds = 360;
    let unit = if range + ago >= Window::MINUTES_KEPT { 5 * MINUTE } else { MINUTE };
    (range / POINTS / unit).max(1) * unit
}

/// Packs orders of one window into as few calls as will hold them. One order can need several.
/// Those with the fewest points go first, so that a long read holds no verdict up.
pub fn batches(orders: Vec<Order>) -> Vec<Vec<Order>> {
    let mut open = BTreeMap::<Window, (usize, Vec<Order>)>::new();
    let mut batches = Vec::new();
    for order in orders {
        let (size, batch) = open.entry(order.window).or_default();
        if *size + order.queries.len() > MAX_QUERIES.min(MAX_POINTS / order.window.periods()) && !batch.is_empty() {
            batches.push(std::mem::take(batch));
            *size = 0;
        }
        *size += order.queries.len();
        batch.push(order);
    }
    batches.extend(open.into_values().map(|(_, batch)| batch));
    batches.sort_by_key(|batch| batch.first().map(|order| (order.aspect == Aspect::Activity, order.window.periods())));
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_fifteen_days_a_period_is_whole_five_minutes() {
        assert_eq!([period(HOUR, 7 * DAY), period(14 * DAY, 0), period(14 * DAY, 7 * DAY)], [60, 3360, 3300]);
    }
}
