//! Starts the reads that are due, and gathers their answers as facts.

use std::{collections::HashSet, sync::Arc};

use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};

use super::{
    Backend, Selection,
    fetch::{self, Fetcher},
    schedule::Schedule,
};
use crate::{
    catalog::permissions,
    model::{Aspect, Cause, Fact, Failure, Found, Reply, ResourceId, Snapshot, Survey, TargetId, TargetLabel, Text},
};

/// One target to poll.
pub struct Watch {
    pub label: TargetLabel,
    pub backend: Arc<dyn Backend>,
    pub selection: Selection,
}

pub struct Poller {
    fetchers: Vec<Arc<Fetcher>>,
    calls: FuturesUnordered<LocalBoxFuture<'static, Fact>>,
    surveying: HashSet<(TargetId, Survey)>,
    reading: HashSet<(ResourceId, Aspect)>,
    surveyed: Vec<Fact>,
    replies: Vec<(ResourceId, Reply)>,
}

impl Poller {
    pub fn new(watches: Vec<Watch>) -> Self {
        Self {
            fetchers: watches.into_iter().map(|watch| Arc::new(Fetcher::new(watch.backend, watch.selection))).collect(),
            calls: FuturesUnordered::new(),
            surveying: HashSet::new(),
            reading: HashSet::new(),
            surveyed: Vec::new(),
            replies: Vec::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn has_answers(&self) -> bool {
        !self.surveyed.is_empty() || !self.replies.is_empty()
    }

    pub fn launch(&mut self, schedule: &Schedule) {
        self.launch_surveys(schedule);
        let (snapshot, now) = (schedule.snapshot, schedule.now);
        let overviews = schedule.overviews(|target| self.fetchers[target].selection.is_partial());
        let mut orders: Vec<_> = self.fetchers.iter().map(|_| Vec::new()).collect();
        for resource in snapshot.resources.values() {
            for aspect in schedule.aspects(resource, overviews[resource.target]) {
                if !self.reading.insert((resource.id.clone(), aspect)) {
                    continue;
                }
                if let Some(order) = fetch::order(resource, aspect, schedule.focus.detail, now) {
                    orders[resource.target].push(order);
                } else {
                    let (fetcher, resource) = (Arc::clone(&self.fetchers[resource.target]), Arc::clone(resource));
                    let read =
                        async move { Fact::Read(vec![(resource.id.clone(), fetcher.read(&resource, aspect).await)]) };
                    self.calls.push(read.boxed_local());
                }
            }
        }
        for (fetcher, orders) in self.fetchers.iter().zip(orders) {
            for batch in fetch::batches(orders) {
                let fetcher = Arc::clone(fetcher);
                self.calls.push(async move { Fact::Read(fetcher.metrics(batch, now).await) }.boxed_local());
            }
        }
    }

    fn launch_surveys(&mut self, schedule: &Schedule) {
        let (snapshot, now) = (schedule.snapshot, schedule.now);
        for (target, state) in snapshot.targets.iter().enumerate() {
            for survey in schedule.surveys(state).into_iter().filter(|&survey| self.surveying.insert((target, survey)))
            {
                let (fetcher, account) =
                    (Arc::clone(&self.fetchers[target]), state.account.clone().unwrap_or_default());
                let awaited: Vec<_> = snapshot.missing.iter().cloned().collect();
                let call = async move {
                    Fact::Surveyed { target, survey, found: fetcher.survey(survey, &account, &awaited, now).await }
                };
                self.calls.push(call.boxed_local());
            }
        }
    }

    /// Waits for one call to end, or for ever if there is none. Nothing is lost if it is cancelled.
    pub async fn gather(&mut self) {
        match self.calls.next().await {
            Some(Fact::Read(replies)) => self.replies.extend(replies),
            Some(fact) => self.surveyed.push(fact),
            None => std::future::pending().await,
        }
    }

    pub fn take_answers(&mut self) -> Vec<Fact> {
        for fact in &self.surveyed {
            if let Fact::Surveyed { target, survey, found } = fact {
                self.surveying.remove(&(*target, *survey));
                match (survey, found) {
                    (_, Found::Failed(failure)) => log(None, failure),
                    (Survey::List(kind), _) => self.replies.extend(self.fetchers[*target].tagged().take_untold(*kind)),
                    _ => {}
                }
            }
        }
        for (id, reply) in &self.replies {
            self.reading.remove(&(id.clone(), reply.aspect()));
            if let Reply::Failed(_, failure) = reply {
                log(Some(&id.name), failure);
            }
        }
        self.surveyed.drain(..).chain(Fact::reads(std::mem::take(&mut self.replies))).collect()
    }

    /// Gives up on every call still out, as timed out.
    pub fn abandon(&mut self, snapshot: &Snapshot) {
        self.calls.clear();
        let late = |operation| {
            Failure::new(
                operation,
                Cause::Timeout,
                "it had not finished by the deadline; raise --timeout, or watch less",
            )
        };
        for (target, survey) in self.surveying.drain() {
            let operation = match survey {
                Survey::List(kind) if kind.is_core() && !self.fetchers[target].tagged().is_empty() => {
                    permissions::read_operation(kind, Aspect::Tags)
                }
                _ => permissions::survey_operation(survey),
            };
            self.surveyed.push(Fact::Surveyed { target, survey, found: Found::Failed(late(operation)) });
        }
        let unstarted = snapshot
            .iter()
            .filter(|it| it.verdict.is_loading() && it.settings.is_some())
            .map(|it| (it.id.clone(), Aspect::Metrics));
        for (id, aspect) in self.reading.drain().chain(unstarted) {
            let failure = late(permissions::read_operation(id.kind, aspect));
            self.replies.push((id, Reply::Failed(aspect, failure)));
        }
    }
}

fn log(resource: Option<&Text>, failure: &Failure) {
    let action = permissions::action(failure.operation);
    tracing::warn!(action, resource = resource.map(Text::as_str), cause = %failure.cause, "{}", failure.message);
}
