//! How far each of a resource's reads can be trusted.

use super::{has_unread_series, service};
use crate::{
    model::{Aspect, Fault, Freshness, HOUR, Kind, MINUTE, Mode, Resource, Rule, Seconds, Settings, Snapshot, Survey},
    rules::{Assessment, Case, Policy},
};

pub fn case<'a>(resource: &'a Resource, world: &'a Snapshot, policy: &'a Policy) -> Case<'a> {
    Case {
        resource,
        world,
        policy,
        now: world.now,
        counts: of_counts(resource, world),
        metrics: of_metrics(resource, world),
    }
}

/// Whether what was fresh at the last verdict has since grown stale, or the reverse.
pub fn has_freshness_changed(resource: &Resource, world: &Snapshot) -> bool {
    let verdict = &resource.verdict;
    of_counts(resource, world) != verdict.counts_freshness
        || (verdict.metrics_freshness == Freshness::Fresh && of_metrics(resource, world) != Freshness::Fresh)
}

/// Whether a read of metrics is due that could change the verdict.
pub fn awaits_metrics(case: Case, assessment: &Assessment) -> bool {
    let (resource, read) = (case.resource, case.resource.read(Aspect::Metrics));
    let is_incomplete = || read.succeeded.is_some() && has_unread_series(resource);
    // A queue that was asleep at the last read may well have points by now.
    let has_woken = assessment.missing.is_some()
        && resource.verdict.finding(Rule::NoData).is_none()
        && !resource.verdict.is_from_counts
        && read.tried.is_none_or(|tried| case.now - tried > MINUTE);
    case.metrics == Freshness::Loading || (case.metrics == Freshness::Fresh && (has_woken || is_incomplete()))
}

fn of_counts(resource: &Resource, world: &Snapshot) -> Freshness {
    let read = resource.read(Aspect::Settings);
    let has_settings = service(resource.id.kind).operation(Aspect::Settings).is_some()
        || matches!(resource.settings.as_deref(), Some(Settings::Rule(_) | Settings::Pipe(_)));
    let freshness = match resource.id.kind {
        _ if has_settings && world.mode == Mode::Past && read.tried.is_some() => {
            read.freshness(world.now, Seconds::MAX)
        }
        Kind::Queue => read.freshness(world.now, world.max_age(|cadence| cadence.counts)),
        // Describing a stream is paced by a small quota. Its readers are found in bulk, and its lag needs nothing else.
        Kind::Stream if read.tried.is_none() && has_found_readers(resource, world) => Freshness::Fresh,
        _ if has_settings => read.freshness(world.now, world.max_age(|cadence| cadence.metrics).max(HOUR)),
        // CloudWatch answers for a topic that does not exist, so only its subscriptions can tell.
        _ if resource.read(Aspect::Outlets).has_failed_with(Fault::Gone) => Freshness::Unavailable,
        _ => Freshness::Fresh,
    };
    if freshness == Freshness::Fresh && world.is_blind(world.now) { Freshness::Stale } else { freshness }
}

fn of_metrics(resource: &Resource, world: &Snapshot) -> Freshness {
    // In the past, what is well is not read again until it changes.
    let max_age = if world.mode == Mode::Past { Seconds::MAX } else { world.max_age(|cadence| cadence.metrics) };
    let freshness = |aspect| resource.read(aspect).freshness(world.now, max_age);
    let probed_last = resource.read(Aspect::Activity).tried > resource.read(Aspect::Metrics).tried;
    let own = match freshness(Aspect::Activity) {
        Freshness::Fresh if probed_last && resource.has_unread_traffic() => Freshness::Loading,
        probe if probed_last => probe,
        _ => freshness(Aspect::Metrics),
    };
    // A fan-out reader that cannot be listed could be any distance behind.
    let has_readers = resource.stream().is_some_and(|stream| stream.reader_count.is_some_and(|count| count > 0));
    let readers = resource.read(Aspect::Readers);
    if has_readers && readers.succeeded.is_none() && !(readers.tried.is_none() && has_found_readers(resource, world)) {
        own.max(readers.freshness(world.now, HOUR))
    } else {
        own
    }
}

fn has_found_readers(stream: &Resource, world: &Snapshot) -> bool {
    world
        .targets
        .get(stream.target)
        .and_then(|target| target.survey(Survey::Readers))
        .is_some_and(|read| read.succeeded.is_some())
}
