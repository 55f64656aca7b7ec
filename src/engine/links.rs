//! Works out which resources feed which, and watches those that others depend on.

use std::{collections::BTreeMap, sync::Arc};

use super::{Engine, events};
use crate::model::{
    Alarm, Endpoint, HOUR, Kind, Link, MINUTE, Mapping, Origin, Relation, Resource, ResourceId, Settings, StreamReader,
    Target, TargetId, Text, WorkerId,
};

type Edge = (ResourceId, Relation, ResourceId);

#[derive(Default)]
struct Neighbourhood {
    upstream: Vec<Link>,
    downstream: Vec<Link>,
    mappings: Vec<Mapping>,
    alarms: Vec<Alarm>,
    readers: Vec<StreamReader>,
    failing_functions: Vec<Text>,
    scaled: Vec<WorkerId>,
}

impl Engine {
    /// A first read only adds links, which is cheap. Any other change has them all worked out again.
    pub(super) fn update_links(&mut self, id: &ResourceId, before: &[Edge]) {
        let after = self.snapshot.get(id).map(declared_by).unwrap_or_default();
        let is_watched = |(from, _, to): &Edge| [from, to].iter().all(|&end| self.snapshot.get(end).is_some());
        if after == before {
            return;
        }
        if !before.is_empty() || !after.iter().all(is_watched) {
            self.links_are_stale = true;
            return;
        }
        for (from, relation, to) in after {
            for (end, other, is_upstream) in [(&to, &from, true), (&from, &to, false)] {
                let Some(resource) = self.snapshot.resources.get_mut(end).map(Arc::make_mut) else { continue };
                let (links, link) = (
                    if is_upstream { &mut resource.upstream } else { &mut resource.downstream },
                    Link { relation, other: other.clone() },
                );
                if let Err(position) = links.binary_search(&link) {
                    links.insert(position, link);
                }
                self.dirty.insert(end.clone());
            }
        }
    }

    pub(super) fn relink(&mut self) {
        self.watch_mapped();
        let mut around = BTreeMap::<ResourceId, Neighbourhood>::new();
        let mut edges: Vec<(TargetId, Edge)> = Vec::new();
        for resource in self.snapshot.iter() {
            edges.extend(declared_by(resource).into_iter().map(|edge| (resource.target, edge)));
        }
        for (target, attachments) in self.attachments.iter().enumerate() {
            let is_own = |id: &ResourceId| self.snapshot.get(id).is_some_and(|resource| resource.target == target);
            for mapping in attachments.mappings.iter() {
                let destination = mapping.on_failure.as_ref().and_then(Endpoint::resource);
                if let Some(source) = mapping.source.as_ref().filter(|source| is_own(source)) {
                    around.entry(source.clone()).or_default().mappings.push(mapping.clone());
                    edges.extend(destination.map(|to| (target, (source.clone(), Relation::DeadLetters, to.clone()))));
                } else if let Some(destination) = destination {
                    around.entry(destination.clone()).or_default().failing_functions.push(mapping.function.clone());
                }
            }
            for alarm in attachments.alarms.iter().filter(|alarm| is_own(&alarm.resource)) {
                let around = around.entry(alarm.resource.clone()).or_default();
                around.alarms.push(alarm.clone());
                around.scaled.extend(alarm.scales.iter().filter(|_| alarm.resource.kind == Kind::Queue).cloned());
            }
            for scaling in attachments.scalings.iter() {
                around.entry(scaling.queue.clone()).or_default().scaled.push(scaling.worker.clone());
            }
            let scope = self.snapshot.targets.get(target).and_then(Target::scope);
            for (reader, scope) in attachments
                .readers
                .values()
                .flat_map(|readers| readers.iter())
                .filter_map(|reader| Some((reader, scope.as_ref()?)))
            {
                around.entry(scope.id(Kind::Stream, reader.stream.clone())).or_default().readers.push(reader.clone());
            }
        }
        self.imply(&edges);
        for (_, (from, relation, to)) in edges {
            around.entry(from.clone()).or_default().downstream.push(Link { relation, other: to.clone() });
            around.entry(to).or_default().upstream.push(Link { relation, other: from });
        }
        self.snapshot.missing.retain(|id| around.get(id).is_some_and(|around| !around.upstream.is_empty()));
        self.attach(around);
    }

    /// Watches the sources that no call lists, such as table streams, for as long as a mapping names them.
    fn watch_mapped(&mut self) {
        let mut mapped = BTreeMap::new();
        for (index, (target, attachments)) in self.snapshot.targets.iter().zip(&self.attachments).enumerate() {
            let sources = attachments.mappings.iter().filter_map(|mapping| mapping.source.clone());
            mapped.extend(
                sources
                    .filter(|id| !id.kind.is_listed() && target.label.kinds.contains(&id.kind))
                    .map(|id| (id, index)),
            );
        }
        let is_unmapped =
            |it: &&Resource| it.origin == Origin::Listed && !it.id.kind.is_listed() && !mapped.contains_key(&it.id);
        for id in self.snapshot.iter().filter(is_unmapped).map(|it| it.id.clone()).collect::<Vec<_>>() {
            self.forget(&id);
        }
        for (id, target) in mapped {
            self.watch(&id, target, Origin::Listed);
        }
    }

    /// A list shows when a missing DLQ has been made. Where nothing is listed, it is looked for again now and then.
    pub(super) fn recheck_missing(&mut self) {
        let (now, targets) = (self.snapshot.now, &self.snapshot.targets);
        self.links_are_stale |=
            self.snapshot.unwatched.extract_if(.., |_, (_, outage)| now - outage.since >= HOUR).count() > 0;
        if self.snapshot.missing.is_empty() {
            self.missing_checked = now;
        } else if now - self.missing_checked >= 5 * MINUTE {
            let is_listed = |id: &ResourceId| {
                targets.iter().any(|it| it.label.region == id.scope.region && it.label.kinds.contains(&Kind::Queue))
            };
            self.snapshot.missing.retain(is_listed);
            (self.missing_checked, self.links_are_stale) = (now, true);
        }
    }

    /// Watches the DLQs and the KMS quota that watched resources depend on, and no others.
    fn imply(&mut self, edges: &[(TargetId, Edge)]) {
        let is_implied = |(target, (_, relation, to)): &&(TargetId, Edge)| {
            let Some(label) = self.snapshot.targets.get(*target).map(|target| &target.label) else { return false };
            let is_dlq = *relation == Relation::DeadLetters
                && to.kind == Kind::Queue
                && !self.snapshot.missing.contains(to)
                && !self.snapshot.unwatched.contains_key(to);
            to.scope.region == label.region && (is_dlq || (to.kind == Kind::Kms && label.kinds.contains(&Kind::Kms)))
        };
        let implied: BTreeMap<&ResourceId, TargetId> =
            edges.iter().filter(is_implied).map(|(target, (_, _, to))| (to, *target)).collect();
        let orphans = self.snapshot.iter().filter(|it| it.origin == Origin::Implied && !implied.contains_key(&it.id));
        for id in orphans.map(|orphan| orphan.id.clone()).collect::<Vec<_>>() {
            self.forget(&id);
        }
        for (id, target) in implied {
            self.watch(id, target, Origin::Implied);
        }
    }

    fn attach(&mut self, mut around: BTreeMap<ResourceId, Neighbourhood>) {
        let (now, mut changes) = (self.snapshot.now, Vec::new());
        for (id, shared) in &mut self.snapshot.resources {
            let Neighbourhood {
                mut upstream,
                mut downstream,
                mappings,
                alarms,
                mut readers,
                failing_functions,
                scaled,
            } = around.remove(id).unwrap_or_default();
            for links in [&mut upstream, &mut downstream] {
                links.sort();
                links.dedup();
            }
            // A fan-out reader that has just deregistered may not be in CloudWatch's list yet.
            let unlisted: Vec<_> = shared
                .seen_readers
                .iter()
                .filter(|seen| {
                    seen.queue_id.is_none() && !readers.contains(seen) && !shared.retired_readers.contains(&seen.name)
                })
                .cloned()
                .collect();
            readers.extend(unlisted);
            if (&upstream, &downstream, &mappings, &alarms)
                == (&shared.upstream, &shared.downstream, &shared.mappings, &shared.alarms)
                && (&readers, &failing_functions, &scaled)
                    == (&shared.seen_readers, &shared.failing_functions, &shared.scaled)
            {
                continue;
            }
            let resource = Arc::make_mut(shared);
            let before = (!resource.mappings.is_empty()).then(|| events::settings(resource));
            (resource.upstream, resource.downstream, resource.mappings, resource.alarms) =
                (upstream, downstream, mappings, alarms);
            (resource.seen_readers, resource.failing_functions, resource.scaled) = (readers, failing_functions, scaled);
            changes.extend(before.into_iter().flat_map(|before| events::setting_changes(resource, &before, now)));
            self.dirty.insert(id.clone());
        }
        for event in changes {
            self.tell(event);
        }
    }
}

/// The links that a resource's own settings state.
pub(super) fn declared_by(resource: &Resource) -> Vec<Edge> {
    let id = &resource.id;
    let to = |relation, other: &ResourceId| (id.clone(), relation, other.clone());
    // A key that AWS manages counts against the quota too.
    let uses_kms = || to(Relation::EncryptsWith, &id.scope.id(Kind::Kms, "kms-requests"));
    let mut edges: Vec<Edge> =
        resource.unwatched_sources.iter().map(|source| (source.clone(), Relation::DeadLetters, id.clone())).collect();
    for outlet in &resource.outlets {
        edges.extend(outlet.to.resource().map(|other| to(Relation::Delivers, other)));
        edges.extend(outlet.dead_letter.as_ref().map(|dlq| to(Relation::DeadLetters, dlq)));
    }
    match resource.settings.as_deref() {
        Some(Settings::Queue(queue)) => {
            edges.extend(queue.redrive.as_ref().map(|redrive| to(Relation::DeadLetters, &redrive.queue)));
            edges.extend(queue.kms_key.is_some().then(uses_kms));
        }
        Some(Settings::Stream(stream)) => edges.extend(stream.is_encrypted.then(uses_kms)),
        Some(Settings::Pipe(pipe)) => {
            edges.extend(pipe.source.resource().map(|source| (source.clone(), Relation::Delivers, id.clone())));
            edges.extend(pipe.target.resource().map(|target| to(Relation::Delivers, target)));
        }
        _ => {}
    }
    edges
}
