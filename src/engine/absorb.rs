//! Takes what pollers report into the model.

use std::{collections::HashSet, sync::Arc};

use super::{Engine, events, links};
use crate::model::{
    Alarm, Aspect, Counts, DAY, Failure, Fault, Found, Freshness, Incident, Kind, Listing, Lookup, MINUTE, Metric,
    Metrics, Mode, Origin, Outage, Read, Reply, Resource, ResourceId, Seconds, Settings, State, StreamReader, Survey,
    TargetId, Text, Time,
};

/// For how long a fan-out reader that has gone and deregistered keeps its alert.
const GONE_READERS_KEPT: Seconds = 7 * DAY;

/// Drops the lookups that the new one covers, and those that no incident needs.
fn keep_lookup(lookups: &mut Vec<Arc<Lookup>>, new: &Lookup, incidents: &[Incident]) {
    let is_wanted =
        |old: &Lookup| incidents.iter().map(Incident::window).any(|(from, to)| old.from < to && from < old.to);
    lookups.retain(|old| is_wanted(old) && (old.from < new.from || old.to > new.to));
    lookups.push(Arc::new(new.clone()));
}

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
            Found::Partly(_, failure) => {
                read.succeeded = Some(now);
                read.fail(now, failure);
            }
            _ => read.succeed(now),
        }
        let awaits_it = |it: &&Arc<Resource>| match survey {
            Survey::Tags => it.verdict.wants.contains(&Aspect::Tags),
            Survey::Readers => it.id.kind == Kind::Stream,
            // A stall's cause waits for a fresh look at the triggers.
            Survey::Mappings => !it.mappings.is_empty() && it.verdict.state.is_trouble(),
            _ => false,
        };
        self.dirty.extend(self.snapshot.resources.values().filter(awaits_it).map(|resource| resource.id.clone()));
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
                target.broad_alarms = Arc::new(
                    alarms.iter().filter(|alarm| alarm.resource.name.as_str() == Alarm::EVERY).cloned().collect(),
                );
                (attachments.alarms, self.links_are_stale) = (Arc::new(alarms.clone()), true);
            }
            (_, Found::Readers(readers))
                if attachments.readers.get(&survey).is_none_or(|known| **known != *readers) =>
            {
                attachments.readers.insert(survey, Arc::new(readers.clone()));
                self.links_are_stale = true;
            }
            (_, Found::Scalings(scalings)) if *attachments.scalings != *scalings => {
                (attachments.scalings, self.links_are_stale) = (Arc::new(scalings.clone()), true);
            }
            (_, Found::Trail(lookup)) => {
                keep_lookup(&mut target.lookups, lookup, &self.snapshot.incidents);
                self.incidents_are_stale = true;
            }
            (_, Found::Tags(tags)) if *attachments.tags != *tags => {
                attachments.tags = Arc::new(tags.clone());
                self.retag(index);
            }
            (Survey::List(kind), Found::Resources(listings) | Found::Partly(listings, _)) => {
                target.account = target.account.take().or_else(|| Some(listings.first()?.id.scope.account.clone()));
                target.queue_prefix =
                    listings.first().and_then(|first| first.url_prefix.clone()).or(target.queue_prefix.take());
                self.absorb_list(
                    index,
                    kind,
                    listings,
                    if let Found::Partly(_, failure) = found { Some(failure) } else { None },
                );
            }
            // These kinds' settings come with their list, so they grow stale with it.
            (Survey::List(kind @ (Kind::Rule | Kind::Pipe)), Found::Failed(failure)) => {
                self.ids_of(index, kind).iter().for_each(|id| self.absorb_reply(id, &unlisted(failure)));
            }
            _ => {}
        }
    }

    fn ids_of(&self, target: TargetId, kind: Kind) -> Vec<ResourceId> {
        let listed =
            self.snapshot.iter().filter(|it| it.target == target && it.id.kind == kind && it.origin == Origin::Listed);
        listed.map(|resource| resource.id.clone()).collect()
    }

    fn retag(&mut self, target: TargetId) {
        // One that was read alone is another account's, or was read when the bulk read was failing.
        let is_covered = |it: &&mut Arc<Resource>| {
            it.target == target && (it.read(Aspect::Tags).succeeded.is_none() || it.origin == Origin::Listed)
        };
        for resource in self.snapshot.resources.values_mut().filter(is_covered) {
            let tags = self.attachments[target].tags_of(&resource.id);
            if tags != resource.tags {
                Arc::make_mut(resource).tags = tags;
                self.dirty.insert(resource.id.clone());
                self.labels_are_stale = true;
            }
        }
    }

    /// With a `failure` the list is not whole, and so says nothing of what it leaves out.
    fn absorb_list(&mut self, target: TargetId, kind: Kind, listings: &[Listing], failure: Option<&Failure>) {
        if kind.is_core() {
            self.snapshot.last_good_read = Some(self.snapshot.now);
        }
        let listed: HashSet<_> = listings.iter().map(|listing| &listing.id).collect();
        for id in self.ids_of(target, kind).iter().filter(|id| !listed.contains(id)) {
            match failure {
                None => self.forget(id),
                Some(failure) if !kind.is_core() => self.absorb_reply(id, &unlisted(failure)),
                Some(_) => {}
            }
        }
        self.snapshot
            .unwatched
            .retain(|id, (own, outage)| (*own, id.kind, outage.failure.cause) != (target, kind, Fault::Gone));
        for Listing { id, settings, .. } in listings {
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
            self.dirty.insert(id.clone());
            // Old counts of tasks would be taken for evidence.
            if aspect == Aspect::Workers {
                resource.fleets.clear();
            }
            if aspect == Aspect::Settings {
                self.let_go(id, failure);
            }
            return;
        }
        self.incidents_are_stale |= matches!(reply, Reply::Workers(fleets) if *fleets != resource.fleets);
        self.labels_are_stale |= matches!(reply, Reply::Tags(tags) if *tags != resource.tags);
        resource.reads[aspect as usize].succeed(now);
        if aspect.is_essential() {
            self.snapshot.last_good_read = Some(now);
        }
        let before = matches!(reply, Reply::Settings(..)).then(|| events::settings(resource));
        let (counted, links) = (
            resource.counts,
            matches!(reply, Reply::Settings(..) | Reply::Outlets(_) | Reply::Sources(_))
                .then(|| links::declared_by(resource)),
        );
        store(resource, reply, now);
        if self.snapshot.mode == Mode::Past && aspect == Aspect::Metrics && id.kind == Kind::Queue {
            store_counts(resource, counts_from_metrics(resource, now), now);
        }
        let verdict = &resource.verdict;
        let is_at_rest =
            verdict.counts_freshness == Freshness::Fresh && verdict.state == State::Idle && counted == resource.counts;
        if !(matches!(reply, Reply::Counts(_)) && is_at_rest) {
            self.dirty.insert(id.clone());
        }
        let changes = before.map(|before| events::setting_changes(resource, &before, now));
        changes.into_iter().flatten().for_each(|event| self.tell(event));
        if let Some(before) = links {
            self.update_links(id, &before);
        }
    }

    /// Stops watching what does not exist, and another account's DLQ that was never ours to see.
    /// One that was in trouble stays, unknown, until a list agrees that it has gone.
    fn let_go(&mut self, id: &ResourceId, failure: &Failure) {
        let Some(resource) = self.snapshot.get(id) else { return };
        let own = self.snapshot.targets.get(resource.target).and_then(|target| target.account.as_ref());
        let is_foreign = own.is_some_and(|own| *own != id.scope.account) && resource.settings.is_none();
        let note = match (failure.cause, resource.origin) {
            (Fault::Gone, Origin::Implied) => None,
            (Fault::Gone, Origin::Listed) if !resource.verdict.state.is_trouble() => {
                Some("it was listed, and then did not exist".into())
            }
            (Fault::Denied, Origin::Implied) if is_foreign => {
                Some(format!("it is a DLQ in account {}, and only its owner can let it be read", id.scope.account))
            }
            _ => return,
        };
        let outage = |note: String| {
            (
                resource.target,
                Outage { failure: Failure { message: note.into(), ..failure.clone() }, since: self.snapshot.now },
            )
        };
        let unwatched = note.map(outage).map(|outage| (id.clone(), outage));
        self.snapshot.unwatched.extend(unwatched);
        self.snapshot.missing.extend((failure.cause == Fault::Gone).then(|| id.clone()));
        self.forget(id);
    }
}

/// What a failing list means for one whose settings come with it. It never means that the resource has gone.
fn unlisted(failure: &Failure) -> Reply {
    Reply::Failed(Aspect::Settings, Failure { cause: failure.cause.min(Fault::Denied), ..failure.clone() })
}

fn store(resource: &mut Resource, reply: &Reply, now: Time) {
    let replace = |slot: &mut Option<Arc<Metrics>>, metrics: &Metrics| *slot = Some(Arc::new(metrics.clone()));
    match reply {
        Reply::Settings(settings, counts) => {
            if let Some(counts) = counts {
                store_counts(resource, *counts, now);
            }
            if matches!(&**settings, Settings::Stream(stream) if stream.reader_count == Some(0)) {
                store_readers(resource, &[]);
            }
            resource.settings = Some(Arc::new((**settings).clone()));
        }
        Reply::Outlets(outlets) => resource.outlets.clone_from(outlets),
        Reply::Sources(sources) => resource.unwatched_sources.clone_from(sources),
        Reply::Counts(counts) => store_counts(resource, *counts, now),
        Reply::Samples(samples) => resource.samples.clone_from(samples),
        Reply::Metrics(metrics) | Reply::Glance(metrics) => {
            resource.metrics = Arc::new(resource.metrics.merged(metrics, now));
            resource.is_glanced = matches!(reply, Reply::Glance(_));
        }
        Reply::Comparison(ago, metrics) => resource.comparison = Some((*ago, Arc::new(metrics.clone()))),
        Reply::Activity(last) => resource.last_active = resource.last_active.max(*last),
        Reply::Pulse(metrics) => replace(&mut resource.pulse, metrics),
        Reply::EarlierDays(metrics) => replace(&mut resource.earlier_days, metrics),
        Reply::EarlierTraffic(metrics) => replace(&mut resource.earlier_traffic, metrics),
        Reply::History(metrics) => replace(&mut resource.history, metrics),
        Reply::ShardMetrics(metrics) => replace(&mut resource.shard_metrics, metrics),
        Reply::Audit(metrics) => replace(&mut resource.audit_metrics, metrics),
        Reply::Shards(shards) => resource.shards.clone_from(shards),
        Reply::Readers(readers) => store_readers(resource, readers),
        Reply::Functions(functions) => resource.functions.clone_from(functions),
        Reply::Redrive(redrive) => resource.redrive.clone_from(redrive),
        Reply::Tags(tags) => resource.tags.clone_from(tags),
        Reply::Workers(fleets) => resource.fleets.clone_from(fleets),
        Reply::Failed(..) => {}
    }
    if resource.id.kind == Kind::Stream {
        retire_old_readers(resource, now);
    }
    if matches!(reply, Reply::Metrics(_)) {
        // A week by the minute is large, and is read again when it is next needed.
        let is_old = resource.read(Aspect::EarlierTraffic).tried.is_some_and(|at| now - at > DAY / 4);
        if is_old && !resource.verdict.wants.contains(&Aspect::EarlierTraffic) {
            (resource.earlier_traffic, resource.reads[Aspect::EarlierTraffic as usize]) = (None, Read::default());
        }
    }
}

fn store_counts(resource: &mut Resource, counts: Counts, now: Time) {
    resource.samples.push(now, counts);
    resource.counts = Some(counts);
}

/// A reader that deregisters is still watched, since it may have stopped with records unread.
fn store_readers(stream: &mut Resource, registered: &[Text]) {
    for name in std::mem::replace(&mut stream.readers, registered.into()) {
        if !registered.contains(&name) && stream.seen_readers.iter().all(|seen| seen.name != name) {
            stream.seen_readers.push(StreamReader { stream: stream.id.name.clone(), name, queue_id: None });
        }
    }
}

/// CloudWatch lists a reader for two weeks. One that is not registered and has no recent point was taken away on purpose,
/// unless it was seen to stop.
fn retire_old_readers(stream: &mut Resource, now: Time) {
    let knows_registered = stream.stream().is_some_and(|settings| settings.reader_count == Some(0))
        || stream.read(Aspect::Readers).succeeded.is_some();
    let is_retired = |name: &&Text| {
        let is_silent = stream.metrics.get(Metric::ReaderLag.of(name)).is_some_and(|lag| lag.latest().is_none());
        let is_missed = stream
            .verdict
            .alerts()
            .any(|alert| alert.part.as_ref() == Some(name) && now - alert.since < GONE_READERS_KEPT);
        knows_registered && is_silent && !is_missed && !stream.readers.contains(name)
    };
    let retired: Vec<Text> = stream.fan_out_readers().filter(is_retired).cloned().collect();
    stream.retired_readers.retain(|name| !stream.readers.contains(name));
    stream.retired_readers.extend(retired);
}

fn counts_from_metrics(queue: &Resource, now: Time) -> Counts {
    let newest = queue.metrics.newest().filter(|&newest| now - newest <= 10 * MINUTE);
    let gauge = |metric: Metric| {
        newest.map(|at| queue.metrics.get(metric).and_then(|series| series.at(at)).unwrap_or(0.0) as u64)
    };
    Counts { visible: gauge(Metric::Visible), in_flight: gauge(Metric::InFlight), delayed: None }
}
