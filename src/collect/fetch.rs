//! Turns due reads into calls on one target's backend.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{Backend, Selection, backend::MAX_QUERIES, lane::Lane, orders::Order, tagged::Tagged};
use crate::{
    model::{
        Aspect, Failure, Fault, Found, Kind, Listing, Mapping, Metrics, Origin, Reply, Resource, ResourceId, Survey,
        Text, Time,
    },
    services::Query,
};

/// How many calls of one sort may be out at once, where a quota paces them anyway.
const FEW_AT_ONCE: usize = 8;

/// One target's backend, and what its calls share.
pub struct Fetcher {
    backend: Arc<dyn Backend>,
    pub selection: Selection,
    lanes: Mutex<HashMap<(Aspect, Kind), Arc<Lane>>>,
    metrics_lane: Lane,
    tagged: Mutex<Tagged>,
}

impl Fetcher {
    pub fn new(backend: Arc<dyn Backend>, selection: Selection) -> Self {
        Self {
            backend,
            selection,
            lanes: Mutex::default(),
            metrics_lane: Lane::new(2 * FEW_AT_ONCE),
            tagged: Mutex::default(),
        }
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
            Ok(Found::Mappings(mappings)) => Found::Mappings(self.of_selected(mappings)),
            other => other.unwrap_or_else(Found::Failed),
        }
    }

    /// Marks the mappings that share a function, and unties those whose unlisted source was not selected.
    fn of_selected(&self, mut mappings: Vec<Mapping>) -> Vec<Mapping> {
        let mut enabled = HashMap::<Text, usize>::new();
        for mapping in mappings.iter().filter(|mapping| !mapping.is_disabled()) {
            *enabled.entry(mapping.function.clone()).or_default() += 1;
        }
        for mapping in &mut mappings {
            mapping.shares_function =
                enabled.get(&mapping.function).is_some_and(|&count| count > usize::from(!mapping.is_disabled()));
            mapping.source.take_if(|source| {
                !(source.kind.is_listed() || self.selection.admits(&source.name) && self.selection.tags.is_empty())
            });
        }
        mappings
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
                Reply::Failed(_, failure) => failure.cause == Fault::Denied,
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
            let is_unpaced = resource.id.kind == Kind::Queue && matches!(aspect, Aspect::Settings | Aspect::Sources);
            let new = || Arc::new(if is_unpaced { Lane::following_latency() } else { Lane::new(FEW_AT_ONCE) });
            Arc::clone(lanes.entry((aspect, resource.id.kind)).or_insert_with(new))
        };
        match lane.run(|| self.backend.read(resource, aspect)).await {
            Ok(Reply::Settings(settings, Some(counts))) if resource.settings.as_deref() == Some(&settings) => {
                Reply::Counts(counts)
            }
            Ok(reply) => reply,
            Err(failure) => Reply::Failed(aspect, failure),
        }
    }

    /// The orders share one window.
    pub async fn metrics(&self, mut orders: Vec<Order>, now: Time) -> Vec<(ResourceId, Reply)> {
        let Some(window) = orders.first().map(|order| order.window) else { return Vec::new() };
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
            let reply = own.into_iter().collect::<Result<Metrics, Failure>>().map(|metrics| order.reply(metrics, now));
            (order.id, reply.unwrap_or_else(|failure| Reply::Failed(order.aspect, failure)))
        };
        orders.into_iter().zip(sizes).map(answer).collect()
    }
}
