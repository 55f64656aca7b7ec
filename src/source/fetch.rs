//! Turns due reads into calls on a backend. Metrics for many resources share a call.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Backend, Selection, backend::MAX_QUERIES, lane::Lane, schedule::history_period, tagged::Tagged};
use crate::{
    catalog::{self, Query},
    model::{
        Aspect, Cause, DAY, Failure, Found, HOUR, Kind, Listing, MINUTE, Metrics, Origin, Reply, Resource, ResourceId,
        Seconds, Series, Survey, Text, Time, Window,
    },
};

/// How far back CloudWatch still revises points, a long-running function's included.
const REVISED_FOR: Seconds = 20 * MINUTE;
const PROBE_PERIOD: Seconds = 15 * MINUTE;

/// One target's backend, and what its calls share.
pub struct Fetcher {
    backend: Arc<dyn Backend>,
    pub selection: Selection,
    lanes: Mutex<HashMap<(Aspect, Kind), Arc<Lane>>>,
    metrics_lane: Lane,
    tagged: Mutex<Tagged>,
}

/// The series wanted for one aspect of one resource.
pub struct Order {
    pub id: ResourceId,
    pub aspect: Aspect,
    pub queries: Vec<Query>,
}

/// Orders that fit one call, or one order that needs several.
pub struct Batch {
    window: Window,
    pub orders: Vec<Order>,
}

impl Fetcher {
    pub fn new(backend: Arc<dyn Backend>, selection: Selection) -> Self {
        Self { backend, selection, lanes: Mutex::default(), metrics_lane: Lane::new(4), tagged: Mutex::default() }
    }

    /// A list keeps what is selected, and any of `awaited`: DLQs that were found missing.
    pub async fn survey(&self, survey: Survey, account: &Text, awaited: &[ResourceId], now: Time) -> Found {
        match self.backend.survey(survey, account).await {
            Ok(Found::Resources(listings)) => {
                let (made, mut rest): (Vec<_>, Vec<_>) = listings.into_iter().partition(|it| awaited.contains(&it.id));
                rest.retain(|listing| self.selection.admits(&listing.id.name));
                let selected = if self.selection.tags.is_empty() { Ok(rest) } else { self.with_tags(rest, now).await };
                selected.map_or_else(Found::Failed, |selected| Found::Resources([selected, made].concat()))
            }
            other => other.unwrap_or_else(Found::Failed),
        }
    }

    pub fn tagged(&self) -> MutexGuard<'_, Tagged> {
        self.tagged.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn with_tags(&self, listings: Vec<Listing>, now: Time) -> Result<Vec<Listing>, Failure> {
        self.tagged().forget_old(now);
        let check = async |listing: Listing| {
            if let Some(is_chosen) = self.tagged().is_chosen(&listing.id) {
                return Ok(is_chosen.then_some(listing));
            }
            let reply = self.read(&Resource::new(listing.id.clone(), 0, Origin::Listed), Aspect::Tags).await;
            let is_chosen = match &reply {
                Reply::Tags(tags) => self.selection.admits_tags(tags),
                Reply::Failed(_, failure) if !failure.cause.is_refusal() => return Err(failure.clone()),
                // One whose tags are hidden might be wanted, and leaving it out would hide its trouble.
                Reply::Failed(_, failure) => failure.cause == Cause::Denied,
                _ => false,
            };
            self.tagged().remember(listing.id.clone(), is_chosen, reply, now);
            Ok(is_chosen.then_some(listing))
        };
        let checked =
            stream::iter(listings.into_iter().filter(|listing| listing.id.kind.is_core())).map(check).buffered(8);
        Ok(checked.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    pub async fn read(&self, resource: &Resource, aspect: Aspect) -> Reply {
        let lane = {
            let mut lanes = self.lanes.lock().unwrap_or_else(PoisonError::into_inner);
            let concurrency = if aspect == Aspect::Settings { 64 } else { 8 };
            Arc::clone(lanes.entry((aspect, resource.id.kind)).or_insert_with(|| Arc::new(Lane::new(concurrency))))
        };
        match lane.run(|| self.backend.read(resource, aspect)).await {
            Ok(Reply::Settings(settings, Some(counts))) if resource.settings.as_deref() == Some(&settings) => {
                Reply::Counts(counts)
            }
            Ok(reply) => reply,
            Err(failure) => Reply::Failed(aspect, failure),
        }
    }

    pub async fn metrics(&self, batch: Batch, now: Time) -> Vec<(ResourceId, Reply)> {
        let Batch { window, mut orders } = batch;
        let sizes: Vec<usize> = orders.iter().map(|order| order.queries.len()).collect();
        let queries: Vec<Query> = orders.iter_mut().flat_map(|order| std::mem::take(&mut order.queries)).collect();
        let mut results = Vec::with_capacity(queries.len());
        for queries in queries.chunks(MAX_QUERIES) {
            let answer = self.metrics_lane.run(|| self.backend.metrics(window, queries)).await;
            results.extend(answer.unwrap_or_else(|failure| vec![Err(failure); queries.len()]));
        }
        let mut series =
            queries.into_iter().zip(results).map(|(query, result)| Ok((query.key, result?.scaled(query.spec.scale))));
        let answer = |(order, size): (Order, usize)| {
            let own: Vec<_> = series.by_ref().take(size).collect();
            let reply =
                own.into_iter().collect::<Result<Metrics, Failure>>().map(|metrics| reply(order.aspect, metrics, now));
            (order.id, reply.unwrap_or_else(|failure| Reply::Failed(order.aspect, failure)))
        };
        orders.into_iter().zip(sizes).map(answer).collect()
    }
}

fn reply(aspect: Aspect, metrics: Metrics, now: Time) -> Reply {
    let last_traffic = |series: &Series| {
        series.points().rfind(|&(_, count)| count > 0.0).map(|(at, _)| (at + series.period()).min(now))
    };
    match aspect {
        Aspect::Activity => Reply::Activity(metrics.iter().find_map(|(_, series)| last_traffic(series))),
        Aspect::EarlierDays => Reply::EarlierDays(metrics),
        Aspect::History => Reply::History(metrics),
        Aspect::ShardMetrics => Reply::ShardMetrics(metrics),
        _ => Reply::Metrics(metrics),
    }
}

/// The window and series for an aspect, if it is made of metrics. `range` is the detail screen's.
pub fn order(resource: &Resource, aspect: Aspect, range: Option<Seconds>, now: Time) -> Option<(Window, Order)> {
    // Rounded up, so that resources last read at different times still share a window.
    let unread = |since: Option<Time>| {
        let span = since.map_or(Metrics::FIRST_LOAD, |since| (now - since).abs() + REVISED_FOR);
        ((span / PROBE_PERIOD + 1) * PROBE_PERIOD).min(Metrics::FIRST_LOAD)
    };
    let succeeded = |aspect| resource.read(aspect).succeeded;
    let (span, period, keys) = match aspect {
        Aspect::Metrics => {
            let since = succeeded(aspect).filter(|_| !catalog::has_unread_series(resource));
            (unread(since), MINUTE, catalog::wanted(resource))
        }
        Aspect::Activity => {
            let probe = catalog::service(resource.id.kind).activity?;
            (unread(succeeded(aspect).max(succeeded(Aspect::Metrics))), PROBE_PERIOD, vec![probe.into()])
        }
        Aspect::EarlierDays => (8 * DAY, HOUR, catalog::earlier_days_keys(resource)),
        Aspect::History => (range?, history_period(range?), catalog::wanted(resource)),
        Aspect::ShardMetrics => (15 * MINUTE, MINUTE, catalog::shard_keys(resource)),
        _ => return None,
    };
    let queries = keys.into_iter().filter_map(|key| catalog::query(resource, key)).collect();
    Some((Window::ending(now, span, period), Order { id: resource.id.clone(), aspect, queries }))
}

/// Packs orders into as few calls as will hold them, with full reads ahead of probes.
pub fn batches(orders: Vec<(Window, Order)>) -> Vec<Batch> {
    let mut open = BTreeMap::<Window, (usize, Vec<Order>)>::new();
    let mut batches = Vec::new();
    for (window, order) in orders {
        let (size, orders) = open.entry(window).or_default();
        if *size + order.queries.len() > MAX_QUERIES && !orders.is_empty() {
            batches.push(Batch { window, orders: std::mem::take(orders) });
            *size = 0;
        }
        *size += order.queries.len();
        orders.push(order);
    }
    batches.extend(open.into_iter().map(|(window, (_, orders))| Batch { window, orders }));
    batches.sort_by_key(|batch| batch.window.period);
    batches
}
