//! Narrows a list to what the user wants watched. No list call gives tags, so they are read here where they decide.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};

use tokio::time::timeout;

use super::fetch::{FEW_AT_ONCE, Fetcher};
use crate::model::{
    Aspect, Failure, Fault, Found, HOUR, Kind, Listing, MINUTE, Operation, Origin, Reply, Resource, ResourceId,
    Seconds, Survey, Tags, Text, Time,
};

/// Tags in bulk are kept for this many seconds for each hundred resources, which take a call, within these bounds.
const KEPT_FOR_A_PAGE: Seconds = 10;
const KEPT_FOR: (Seconds, Seconds) = (MINUTE - 5, 15 * MINUTE);

const LABELS_WAIT: Duration = Duration::from_millis(1500);

type BulkTags = Result<Arc<HashMap<ResourceId, Tags>>, Failure>;

#[derive(Default)]
pub struct KnownTags {
    /// Locked while it is read, so that lists which come together share one read.
    bulk: tokio::sync::Mutex<Option<(Time, BulkTags)>>,
    last_good: std::sync::Mutex<Option<Arc<HashMap<ResourceId, Tags>>>>,
    /// Those read one by one: when, the reply, and whether the model has been told.
    single: std::sync::Mutex<HashMap<ResourceId, (Time, Reply, bool)>>,
}

impl KnownTags {
    fn single(&self) -> std::sync::MutexGuard<'_, HashMap<ResourceId, (Time, Reply, bool)>> {
        self.single.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn are_read_singly(&self) -> bool {
        !self.single().is_empty()
    }

    pub fn take_untold(&self, kind: Kind) -> Vec<(ResourceId, Reply)> {
        let mut single = self.single();
        let untold = single.iter_mut().filter(|(id, _)| id.kind == kind).filter_map(|(id, (_, reply, is_told))| {
            (!std::mem::replace(is_told, true)).then(|| (id.clone(), reply.clone()))
        });
        untold.collect()
    }
}

impl Fetcher {
    pub(super) async fn bulk_tags(&self, now: Time) -> BulkTags {
        let mut bulk = self.tags.bulk.lock().await;
        let kept_for = |tags: &BulkTags| {
            tags.as_ref().map_or(KEPT_FOR.0, |tags| {
                (KEPT_FOR_A_PAGE * tags.len() as Seconds / 100).clamp(KEPT_FOR.0, KEPT_FOR.1)
            })
        };
        if let Some((_, tags)) = bulk.as_ref().filter(|(at, tags)| (now - *at).abs() < kept_for(tags)) {
            return tags.clone();
        }
        let found = self.backend.survey(Survey::Tags, &Text::default()).await;
        let tags = found.map(|found| {
            Arc::new(if let Found::Tags(tags) = found { tags.into_iter().collect() } else { HashMap::new() })
        });
        if let (Ok(tags), Ok(mut last_good)) = (&tags, self.tags.last_good.lock()) {
            *last_good = Some(Arc::clone(tags));
        }
        bulk.insert((now, tags)).1.clone()
    }

    /// Keeps what is selected, and any of `awaited`: DLQs that were found missing.
    pub(super) async fn choose(
        &self,
        mut listings: Vec<Listing>,
        awaited: &[ResourceId],
        now: Time,
    ) -> Result<Vec<Listing>, Failure> {
        if self.selection.filter.is_empty() {
            return Ok(listings);
        }
        let chosen = self.chosen(listings.iter().map(|listing| &listing.id), now).await?;
        let prefix = listings.first_mut().and_then(|first| first.url_prefix.take());
        let mut kept: Vec<_> = listings
            .into_iter()
            .zip(chosen)
            .filter(|(listing, is_chosen)| *is_chosen || awaited.contains(&listing.id))
            .map(|(listing, _)| listing)
            .collect();
        if let Some(first) = kept.first_mut() {
            first.url_prefix = prefix;
        }
        Ok(kept)
    }

    pub(super) async fn chosen(&self, ids: impl Iterator<Item = &ResourceId>, now: Time) -> Result<Vec<bool>, Failure> {
        let (filter, policies) = (&self.selection.filter, &self.selection.policies);
        let mut resources: Vec<_> = ids.map(|id| Resource::new(id.clone(), 0, Origin::Listed)).collect();
        let label = |resources: &mut [Resource]| {
            policies
                .labels(resources.iter())
                .into_iter()
                .zip(resources)
                .for_each(|(labels, resource)| (resource.label, resource.lone_label) = labels);
        };
        label(&mut resources);
        // A word may be a label that comes from a tag. Where it fits a name too, tags that are slow are not waited for.
        let has_match = !filter.uses_tags() && resources.iter().any(|it| filter.admits(it));
        let may_be_labelled =
            !filter.alternatives.is_empty() && resources.first().is_some_and(|it| it.id.kind.is_core());
        if filter.uses_tags() || may_be_labelled {
            let last_good = || self.tags.last_good.lock().ok()?.clone();
            let read = timeout(
                if has_match || (!filter.uses_tags() && resources[0].id.kind != Kind::Queue) {
                    LABELS_WAIT
                } else {
                    Duration::MAX
                },
                self.bulk_tags(now),
            )
            .await;
            let read = read
                .unwrap_or_else(|_| Err(Failure::new(Operation::GetResources, Fault::Timeout, "no answer in time")));
            match read.or_else(|failure| last_good().ok_or(failure)) {
                Ok(tags) => resources.iter_mut().for_each(|it| it.tags = tags.get(&it.id).cloned().unwrap_or_default()),
                // Only queues and streams have a call for their own tags.
                Err(_) if filter.uses_tags() && resources.iter().all(|it| it.id.kind.is_core()) => {
                    return self.chosen_one_by_one(resources, now).await;
                }
                Err(failure) if failure.cause.is_refusal() || failure.is_unimplemented || has_match => {}
                // No stream need have the name, and the tagging API often cannot be reached from a private network.
                Err(failure)
                    if !filter.uses_tags()
                        && (failure.cause != Fault::Throttled || resources[0].id.kind != Kind::Queue) => {}
                // A list that fails leaves the selection as it was. One that left these out would shrink it.
                Err(failure) => return Err(failure),
            }
            label(&mut resources);
        }
        Ok(resources.iter().map(|resource| filter.admits(resource)).collect())
    }

    async fn chosen_one_by_one(&self, resources: Vec<Resource>, now: Time) -> Result<Vec<bool>, Failure> {
        let (filter, by_name) = (&self.selection.filter, self.selection.filter.by_name());
        self.tags.single().retain(|_, (at, ..)| now - *at < HOUR);
        let check = async |resource: Resource| {
            if !by_name.admits(&resource) {
                return Ok(false);
            }
            let known = self.tags.single().get(&resource.id).map(|(_, reply, _)| reply.clone());
            let reply = match known {
                Some(reply) => reply,
                None => self.read(&resource, Aspect::Tags).await,
            };
            let id = resource.id.clone();
            let is_chosen = match &reply {
                Reply::Tags(tags) => filter.admits(&Resource { tags: tags.clone(), ..resource }),
                Reply::Failed(_, failure) if !failure.cause.is_refusal() => return Err(failure.clone()),
                // One whose tags are hidden might be wanted, and leaving it out would hide its trouble.
                Reply::Failed(_, failure) => failure.cause == Fault::Denied,
                _ => false,
            };
            self.tags.single().entry(id).or_insert((now, reply, !is_chosen));
            Ok(is_chosen)
        };
        stream::iter(resources).map(check).buffered(FEW_AT_ONCE).try_collect().await
    }
}
