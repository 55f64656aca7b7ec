//! Starts the reads that are due, and gathers their answers as facts.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};

use super::{
    Backend, Selection,
    fetch::Fetcher,
    orders::{self, Order},
    schedule::{Priority, STEP, Schedule},
    surveys::Overview,
};
use crate::{
    model::{
        Aspect, Fact, Failure, Fault, Found, Kind, Reply, Resource, ResourceId, Survey, TargetId, TargetLabel, Text,
        Time,
    },
    services::permissions,
};

/// How many reads of one sort may be out before a background one waits its turn. Details of trouble get twice as many.
const QUEUED_CALLS: usize = 8;
/// The same for reads of metrics, many of which share a call.
const QUEUED_ORDERS: usize = 32;

/// One target to poll.
pub struct Watch {
    pub label: TargetLabel,
    pub backend: Arc<dyn Backend>,
    pub selection: Selection,
}

/// A sort of read that shares a quota.
type Sort = (TargetId, Kind, Aspect);

#[derive(Default)]
pub struct Poller {
    fetchers: Vec<Arc<Fetcher>>,
    calls: FuturesUnordered<LocalBoxFuture<'static, Fact>>,
    surveying: HashSet<(TargetId, Survey)>,
    /// The reads that are out, each with its sort if it is only a detail.
    reading: HashMap<(ResourceId, Aspect), Option<Sort>>,
    details: HashMap<Sort, usize>,
    /// Resources whose details are waiting their turn.
    waiting: BTreeSet<ResourceId>,
    /// Resources that have changed since they were last looked at.
    changed: BTreeSet<ResourceId>,
    /// The step and the overviews under which every resource was last looked at.
    swept: Option<(Time, Vec<Overview>)>,
    surveyed: Vec<Fact>,
    replies: Vec<(ResourceId, Reply)>,
}

impl Poller {
    pub fn add(&mut self, watch: Watch) {
        self.fetchers.push(Arc::new(Fetcher::new(watch.backend, watch.selection)));
    }

    pub fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn has_answers(&self) -> bool {
        !self.surveyed.is_empty() || !self.replies.is_empty()
    }

    /// Whether a report may go without all that is still out: surveys that it can spare, and more details than
    /// their quotas let through at once.
    pub fn has_only_extras(&self, can_spare: impl Fn(TargetId, Survey) -> bool, can_spare_details: bool) -> bool {
        let are_details = self.reading.len() == self.details.values().sum::<usize>();
        self.surveying.iter().all(|&(target, survey)| can_spare(target, survey))
            && (self.reading.is_empty() || (can_spare_details && are_details && !self.waiting.is_empty()))
    }

    pub fn note_changes(&mut self, changed: &BTreeSet<ResourceId>) {
        self.changed.extend(changed.iter().cloned());
    }

    /// Has every resource looked at again, because what the schedule goes by has changed.
    pub fn reconsider(&mut self) {
        self.swept = None;
    }

    /// Looks at every resource once a step, and in between only at those that changed, so that the work grows in
    /// proportion to the account.
    pub fn launch(&mut self, schedule: &Schedule) {
        let (snapshot, step) = (schedule.snapshot, schedule.now.floor(STEP));
        let is_same_step =
            self.swept.as_ref().is_some_and(|(swept, _)| *swept == step) && !schedule.focus.is_on_everything;
        let overviews = match &self.swept {
            Some((_, overviews)) if is_same_step && self.changed.is_empty() && self.is_idle() => overviews.clone(),
            _ => schedule.overviews(|target| self.fetchers[target].selection.is_partial()),
        };
        self.launch_surveys(schedule, &overviews);
        let is_sweep = self.swept.replace((step, overviews.clone())).is_none_or(|(_, before)| before != overviews)
            || !is_same_step;
        let mut some = std::mem::take(&mut self.changed);
        some.append(&mut self.waiting);
        some.extend(schedule.focus.selected.clone());
        let mut orders: Vec<Vec<Order>> = self.fetchers.iter().map(|_| Vec::new()).collect();
        let look_at = |resource: &Arc<Resource>| {
            if !schedule.is_resting(resource) {
                self.launch_reads(schedule, resource, overviews[resource.target], &mut orders[resource.target]);
            }
        };
        if is_sweep {
            snapshot.resources.values().for_each(look_at);
        } else {
            some.iter().filter_map(|id| snapshot.resources.get(id)).for_each(look_at);
        }
        for (fetcher, orders) in self.fetchers.iter().zip(orders) {
            for batch in orders::batches(orders) {
                let (fetcher, now) = (Arc::clone(fetcher), schedule.now);
                self.calls.push(async move { Fact::Read(fetcher.metrics(batch, now).await) }.boxed_local());
            }
        }
    }

    fn launch_reads(
        &mut self,
        schedule: &Schedule,
        resource: &Arc<Resource>,
        overview: Overview,
        orders: &mut Vec<Order>,
    ) {
        for (aspect, priority) in schedule.aspects(resource, overview) {
            if !self.admit(resource, aspect, priority) {
                continue;
            }
            if let Some(order) =
                Order::new(resource, aspect, schedule.focus, schedule.may_glance(overview), schedule.now)
            {
                orders.push(order);
            } else {
                let (fetcher, resource) = (Arc::clone(&self.fetchers[resource.target]), Arc::clone(resource));
                let read =
                    async move { Fact::Read(vec![(resource.id.clone(), fetcher.read(&resource, aspect).await)]) };
                self.calls.push(read.boxed_local());
            }
        }
    }

    /// Books a read, unless it is out already or must wait its turn.
    fn admit(&mut self, resource: &Resource, aspect: Aspect, priority: Priority) -> bool {
        let key = (resource.id.clone(), aspect);
        if self.reading.contains_key(&key) {
            return false;
        }
        let sort = (priority != Priority::Needed).then_some((resource.target, resource.id.kind, aspect));
        if let Some(out) = sort.map(|sort| self.details.entry(sort).or_default()) {
            let room = if aspect.is_metrics() { QUEUED_ORDERS } else { QUEUED_CALLS };
            if *out >= if priority == Priority::Detail { 2 * room } else { room } {
                self.waiting.insert(key.0);
                return false;
            }
            *out += 1;
        }
        self.reading.insert(key, sort);
        true
    }

    fn launch_surveys(&mut self, schedule: &Schedule, overviews: &[Overview]) {
        let (snapshot, now) = (schedule.snapshot, schedule.now);
        for (target, (state, &overview)) in snapshot.targets.iter().zip(overviews).enumerate() {
            for survey in
                schedule.surveys(state, overview).into_iter().filter(|&survey| self.surveying.insert((target, survey)))
            {
                let (fetcher, account) =
                    (Arc::clone(&self.fetchers[target]), state.account.clone().unwrap_or_default());
                let awaited: Vec<_> = snapshot.missing.iter().cloned().collect();
                let call = async move {
                    Fact::Surveyed { target, survey, found: fetcher.survey(survey, &account, &awaited, now).await }
                };
                self.calls.push(call.boxed_local());
            }
            if !self.surveying.contains(&(target, Survey::Trail))
                && let Some(window) = schedule.next_lookup(target)
            {
                let fetcher = Arc::clone(&self.fetchers[target]);
                self.surveying.insert((target, Survey::Trail));
                self.calls.push(
                    async move {
                        Fact::Surveyed { target, survey: Survey::Trail, found: fetcher.look_up(window, now).await }
                    }
                    .boxed_local(),
                );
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
                self.swept = None;
                match (survey, found) {
                    (_, Found::Failed(failure) | Found::Partly(_, failure)) => log(None, failure),
                    (Survey::List(kind), _) => self.replies.extend(self.fetchers[*target].tags.take_untold(*kind)),
                    _ => {}
                }
            }
        }
        for (id, reply) in &self.replies {
            if let Some(Some(sort)) = self.reading.remove(&(id.clone(), reply.aspect())) {
                self.details.entry(sort).and_modify(|out| *out -= 1);
            }
            if let Reply::Failed(_, failure) = reply {
                log(Some(&id.name), failure);
            }
        }
        self.surveyed.drain(..).chain(Fact::reads(std::mem::take(&mut self.replies))).collect()
    }

    /// Gives up on every call still out. Those that were needed have timed out, for this reason.
    /// So have the metrics of any resource in `to_judge` that still waits for its first verdict.
    pub fn abandon<'a>(&mut self, to_judge: impl Iterator<Item = &'a Resource>, reason: &str) {
        self.calls.clear();
        let late = |operation| Failure::new(operation, Fault::Timeout, reason);
        for (target, survey) in self.surveying.drain() {
            let operation = match survey {
                Survey::List(kind) if kind.is_core() && self.fetchers[target].tags.are_read_singly() => {
                    permissions::read_operation(kind, Aspect::Tags)
                }
                _ => permissions::survey_operation(survey),
            };
            self.surveyed.push(Fact::Surveyed { target, survey, found: Found::Failed(late(operation)) });
        }
        let unstarted = to_judge
            .filter(|it| it.verdict.is_loading() && it.settings.is_some())
            .map(|it| (it.id.clone(), Aspect::Metrics));
        for (id, aspect) in
            self.reading.drain().filter(|(_, sort)| sort.is_none()).map(|(read, _)| read).chain(unstarted)
        {
            let failure = late(permissions::read_operation(id.kind, aspect));
            self.replies.push((id, Reply::Failed(aspect, failure)));
        }
    }
}

fn log(resource: Option<&Text>, failure: &Failure) {
    let action = permissions::action(failure.operation);
    tracing::warn!(action, resource = resource.map(Text::as_str), cause = %failure.cause, "{}", failure.message);
}
