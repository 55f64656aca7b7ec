//! Turns due reads into calls on one target's backend.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use super::{Backend, Selection, backend::MAX_QUERIES, choose::KnownTags, lane::Lane, orders::Order};
use crate::{
    model::{Aspect, Failure, Found, Kind, Lookup, Mapping, Metrics, Reply, Resource, ResourceId, Survey, Text, Time},
    services::Query,
};

/// How many calls of one sort may be out at once, where a quota paces them anyway.
pub const FEW_AT_ONCE: usize = 8;

/// One target's backend, and what its calls share.
pub struct Fetcher {
    pub(super) backend: Arc<dyn Backend>,
    pub selection: Selection,
    lanes: Mutex<HashMap<(Aspect, Kind), Arc<Lane>>>,
    metrics_lane: Lane,
    pub tags: KnownTags,
}

impl Fetcher {
    pub fn new(backend: Arc<dyn Backend>, selection: Selection) -> Self {
        Self {
            backend,
            selection,
            lanes: Mutex::default(),
            metrics_lane: Lane::new(2 * FEW_AT_ONCE),
            tags: KnownTags::default(),
        }
    }

    /// `awaited` are DLQs that were found missing, which a list keeps whatever is selected.
    pub async fn survey(&self, survey: Survey, account: &Text, awaited: &[ResourceId], now: Time) -> Found {
        let found = async {
            if survey == Survey::Tags {
                let mut tags: Vec<_> =
                    self.bulk_tags(now).await?.iter().map(|(id, tags)| (id.clone(), tags.clone())).collect();
                tags.sort_unstable();
                return Ok(Found::Tags(tags));
            }
            Ok(match self.backend.survey(survey, account).await? {
                Found::Resources(listings) => Found::Resources(self.choose(listings, awaited, now).await?),
                Found::Partly(listings, failure) => Found::Partly(self.choose(listings, awaited, now).await?, failure),
                Found::Mappings(mappings) => Found::Mappings(self.of_selected(mappings, now).await?),
                other => other,
            })
        };
        found.await.unwrap_or_else(Found::Failed)
    }

    pub async fn look_up(&self, (from, to): (Time, Time), now: Time) -> Found {
        self.backend
            .writes(from, to.min(now))
            .await
            .map_or_else(Found::Failed, |writes| Found::Trail(Lookup { from, to, made_at: now, writes }))
    }

    /// Marks the mappings that share a function, and unties those whose unlisted source was not selected.
    async fn of_selected(&self, mut mappings: Vec<Mapping>, now: Time) -> Result<Vec<Mapping>, Failure> {
        let mut enabled = HashMap::<Text, usize>::new();
        for mapping in mappings.iter().filter(|mapping| !mapping.is_disabled()) {
            *enabled.entry(mapping.function.clone()).or_default() += 1;
        }
        for mapping in &mut mappings {
            mapping.shares_function =
                enabled.get(&mapping.function).is_some_and(|&count| count > usize::from(!mapping.is_disabled()));
        }
        let is_unlisted = |source: &ResourceId| !source.kind.is_listed();
        let sources: Vec<_> =
            mappings.iter().filter_map(|mapping| mapping.source.clone()).filter(is_unlisted).collect();
        if !sources.is_empty() {
            let mut chosen = self.chosen(sources.iter(), now).await?.into_iter();
            for mapping in &mut mappings {
                mapping.source.take_if(|source| is_unlisted(source) && chosen.next() == Some(false));
            }
        }
        Ok(mappings)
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
