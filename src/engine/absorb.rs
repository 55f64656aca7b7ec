//! Takes what pollers report into the model.

use std::{collections::HashSet, sync::Arc};

use super::{Engine, events};
use crate::{
    model::{
        Aspect, Cause, Counts, Failure, Found, Kind, Listing, MINUTE, Metric, Metrics, Mode, Origin, Reply, Resource,
        ResourceId, Seconds, Settings, Sight, Survey, TargetId, Time,
    },
    rules,
};

/// How long live counts are remembered: the window in which dead letters count as arriving.
const LOWS_KEPT: Seconds = 15 * MINUTE;

impl Engine {
    pub(super) fn absorb_survey(&mut self, index: TargetId, survey: Survey, found: &Found) {
        let now = self.snapshot.now;
        let (Some(target), Some(attachments)) = (self.snapshot.targets.get_mut(index), self.attachments.get_mut(index))
        else {
            return;
        };
        let read = target.surveys.entry(survey).or_default();
        match found {
            Found::Failed(failure) => read.fail(now, failure),
            _ => read.succeed(now),
        }
        match (survey, found) {
            (_, Found::Account(account)) => {
                target.account = Some(account.clone());
                self.snapshot.last_good_read =
                    if target.lists_core() { self.snapshot.last_good_read } else { Some(now) };
            }
            (_, Found::Mappings(mappings)) if *attachments.mappings != *mappings => {
                (attachments.mappings, self.links_are_stale) = (Arc::new(mappings.clone()), true);
            }
            (_, Found::Alarms(alarms)) if *attachments.alarms != *alarms => {
                (attachments.alarms, self.links_are_stale) = (Arc::new(alarms.clone()), true);
            }
            (Survey::List(kind), Found::Resources(listings)) => {
                target.account = target.account.take().or_else(|| Some(listings.first()?.id.scope.account.clone()));
                self.absorb_list(index, kind, listings);
            }
            // These kinds' settings come with their list, so they grow stale with it.
            (Survey::List(kind @ (Kind::Rule | Kind::Pipe)), Found::Failed(failure)) => {
                let failed = Reply::Failed(
                    Aspect::Settings,
                    Failure { cause: failure.cause.min(Cause::Denied), ..failure.clone() },
                );
                self.ids_of(index, kind).iter().for_each(|id| self.absorb_reply(id, &failed));
            }
            _ => {}
        }
    }

    fn ids_of(&self, target: TargetId, kind: Kind) -> Vec<ResourceId> {
        let listed =
            self.snapshot.iter().filter(|it| it.target == target && it.id.kind == kind && it.origin == Origin::Listed);
        listed.map(|resource| resource.id.clone()).collect()
    }

    fn absorb_list(&mut self, target: TargetId, kind: Kind, listings: &[Listing]) {
        if kind.is_core() {
            self.snapshot.last_good_read = Some(self.snapshot.now);
        }
        let listed: HashSet<_> = listings.iter().map(|listing| &listing.id).collect();
        for id in self.ids_of(target, kind).iter().filter(|id| !listed.contains(id)) {
            self.forget(id);
        }
        for Listing { id, settings } in listings {
            self.watch(id, target, Origin::Listed);
            if let Some(settings) = settings {
                self.absorb_reply(id, &Reply::Settings(Box::new(settings.clone()), None));
            }
        }
    }

    pub(super) fn absorb_reply(&mut self, id: &ResourceId, reply: &Reply) {
        let (now, aspect) = (self.snapshot.now, reply.aspect());
        let Some(resource) = self.snapshot.resources.get_mut(id).map(Arc::make_mut) else { return };
        if let Reply::Failed(_, failure) = reply {
            resource.reads[aspect as usize].fail(now, failure);
            // One that was in trouble stays, unknown, until a list agrees that it has gone.
            let can_go = resource.origin == Origin::Implied
                || (resource.origin == Origin::Listed && !resource.verdict.state.is_trouble());
            if aspect == Aspect::Settings && failure.cause == Cause::Gone && can_go {
                self.forget(id);
                self.snapshot.missing.insert(id.clone());
            }
            self.dirty.insert(id.clone());
            return;
        }
        resource.reads[aspect as usize].succeed(now);
        if aspect.is_essential() {
            self.snapshot.last_good_read = Some(now);
        }
        let before = matches!(reply, Reply::Settings(..)).then(|| events::settings(resource));
        self.links_are_stale |= store(resource, reply, now);
        if self.snapshot.mode == Mode::Past && aspect == Aspect::Metrics && id.kind == Kind::Queue {
            resource.counts = Some(counts_from_metrics(resource, now));
        }
        let is_routine = matches!(reply, Reply::Counts(_)) && resource.verdict.counts_sight == Sight::Fresh;
        if !is_routine || rules::counts_matter(resource, &self.policies) {
            self.dirty.insert(id.clone());
        }
        if let Some(before) = before {
            events::note_settings(&mut self.snapshot.timeline, resource, &before, now);
        }
    }
}

/// Returns whether the links between resources may have changed.
fn store(resource: &mut Resource, reply: &Reply, now: Time) -> bool {
    let replace = |slot: &mut Option<Arc<Metrics>>, metrics: &Metrics| *slot = Some(Arc::new(metrics.clone()));
    match reply {
        Reply::Settings(settings, counts) => {
            if let Some(counts) = counts {
                store_counts(resource, *counts, now);
            }
            if matches!(&**settings, Settings::Stream(stream) if stream.reader_count == Some(0)) {
                resource.readers.clear();
            }
            let changed = resource.settings.as_deref() != Some(settings);
            resource.settings = Some(Arc::new((**settings).clone()));
            return changed;
        }
        Reply::Outlets(outlets) => return std::mem::replace(&mut resource.outlets, outlets.clone()) != *outlets,
        Reply::Sources(sources) => {
            return std::mem::replace(&mut resource.unwatched_sources, sources.clone()) != *sources;
        }
        Reply::Counts(counts) => store_counts(resource, *counts, now),
        Reply::Metrics(metrics) => resource.metrics = Arc::new(resource.metrics.merged(metrics, now)),
        Reply::Activity(last) => resource.last_active = resource.last_active.max(*last),
        Reply::EarlierDays(metrics) => replace(&mut resource.earlier_days, metrics),
        Reply::History(metrics) => replace(&mut resource.history, metrics),
        Reply::ShardMetrics(metrics) => replace(&mut resource.shard_metrics, metrics),
        Reply::Shards(shards) => resource.shards.clone_from(shards),
        Reply::Readers(readers) => resource.readers.clone_from(readers),
        Reply::Functions(functions) => resource.functions.clone_from(functions),
        Reply::Redrive(redrive) => resource.redrive.clone_from(redrive),
        Reply::Tags(tags) => resource.tags.clone_from(tags),
        Reply::Failed(..) => {}
    }
    false
}

fn store_counts(resource: &mut Resource, counts: Counts, now: Time) {
    if resource.counts.is_some_and(|before| moved_oddly(resource, before, counts)) {
        resource.stirred = Some(now);
    }
    resource.counts = Some(counts);
    resource.lows.retain(|&(at, _)| now - at <= LOWS_KEPT);
    match (resource.lows.last_mut(), counts.backlog()) {
        (Some((at, low)), Some(backlog)) if *at == now.floor(MINUTE) || *low == backlog => {
            (*at, *low) = (now.floor(MINUTE), backlog.min(*low));
        }
        (_, backlog) => resource.lows.extend(backlog.map(|backlog| (now.floor(MINUTE), backlog))),
    }
}

/// Whether counts changed as they do when trouble starts, rather than as they always wander.
fn moved_oddly(resource: &Resource, before: Counts, after: Counts) -> bool {
    let count = |count: Option<u64>| count.unwrap_or(0) as f64;
    let (was, waiting, was_held, held) =
        (count(before.visible), count(after.visible), count(before.in_flight), count(after.in_flight));
    if resource.is_dead_letter_queue() {
        return before.visible != after.visible;
    }
    let lowest = resource.lows.iter().rev().take(5).map(|&(_, low)| low as f64).fold(was + was_held, f64::min);
    let unattended = waiting > was && held == 0.0 && (was > 0.0 || !resource.verdict.lively);
    let never_clears = was > 0.0 && waiting > was && waiting + held > 2.0 * lowest + 20.0;
    unattended || never_clears || held > 3.0 * lowest + 50.0
}

fn counts_from_metrics(queue: &Resource, now: Time) -> Counts {
    let newest = queue.metrics.newest().filter(|&newest| now - newest <= 10 * MINUTE);
    let gauge = |metric: Metric| {
        newest.map(|at| queue.metrics.get(metric).and_then(|series| series.at(at)).unwrap_or(0.0) as u64)
    };
    Counts { visible: gauge(Metric::Visible), in_flight: gauge(Metric::InFlight), delayed: None }
}
