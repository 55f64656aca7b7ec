//! Works out which resources feed which, and watches those that others depend on.

use std::{collections::BTreeMap, sync::Arc};

use super::{Engine, events};
use crate::model::{
    Alarm, Endpoint, Kind, Link, MINUTE, Mapping, Origin, Resource, ResourceId, Role, Settings, TargetId,
};

type Edge = (ResourceId, Role, ResourceId);

#[derive(Default)]
struct Neighbourhood {
    upstream: Vec<Link>,
    downstream: Vec<Link>,
    mappings: Vec<Mapping>,
    alarms: Vec<Alarm>,
}

impl Engine {
    pub(super) fn relink(&mut self) {
        let mut around = BTreeMap::<ResourceId, Neighbourhood>::new();
        let mut edges: Vec<(TargetId, Edge)> = Vec::new();
        for resource in self.snapshot.iter() {
            edges.extend(declared_by(resource).into_iter().map(|edge| (resource.target, edge)));
        }
        for (target, attachments) in self.attachments.iter().enumerate() {
            let is_own = |id: &ResourceId| self.snapshot.get(id).is_some_and(|resource| resource.target == target);
            for mapping in attachments.mappings.iter().filter(|mapping| is_own(&mapping.source)) {
                around.entry(mapping.source.clone()).or_default().mappings.push(mapping.clone());
                let destination = mapping.on_failure.as_ref().and_then(Endpoint::resource);
                edges.extend(destination.map(|to| (target, (mapping.source.clone(), Role::DeadLetters, to.clone()))));
            }
            for alarm in attachments.alarms.iter().filter(|alarm| is_own(&alarm.resource)) {
                around.entry(alarm.resource.clone()).or_default().alarms.push(alarm.clone());
            }
        }
        self.imply(&edges);
        for (_, (from, role, to)) in edges {
            around.entry(from.clone()).or_default().downstream.push(Link { role, other: to.clone() });
            around.entry(to).or_default().upstream.push(Link { role, other: from });
        }
        self.snapshot.missing.retain(|id| around.get(id).is_some_and(|around| !around.upstream.is_empty()));
        self.attach(around);
    }

    /// A list shows when a missing DLQ has been made. Where nothing is listed, it is looked for again now and then.
    pub(super) fn recheck_missing(&mut self) {
        let (now, targets) = (self.snapshot.now, &self.snapshot.targets);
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
        let is_implied = |(target, (_, role, to)): &&(TargetId, Edge)| {
            let Some(label) = self.snapshot.targets.get(*target).map(|target| &target.label) else { return false };
            let is_dlq = *role == Role::DeadLetters && to.kind == Kind::Queue && !self.snapshot.missing.contains(to);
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
        let now = self.snapshot.now;
        for (id, shared) in &mut self.snapshot.resources {
            let Neighbourhood { mut upstream, mut downstream, mappings, alarms } =
                around.remove(id).unwrap_or_default();
            for links in [&mut upstream, &mut downstream] {
                links.sort();
                links.dedup();
            }
            if (&upstream, &downstream, &mappings, &alarms)
                == (&shared.upstream, &shared.downstream, &shared.mappings, &shared.alarms)
            {
                continue;
            }
            let resource = Arc::make_mut(shared);
            let (was_dlq, before) = (resource.is_dead_letter_queue(), events::settings(resource));
            let had_mappings = !resource.mappings.is_empty();
            (resource.upstream, resource.downstream, resource.mappings, resource.alarms) =
                (upstream, downstream, mappings, alarms);
            if had_mappings {
                events::note_settings(&mut self.snapshot.timeline, resource, &before, now);
            }
            if was_dlq != resource.is_dead_letter_queue() {
                events::withdraw(&mut self.snapshot.timeline, resource, now, "its role as a dead-letter queue changed");
                resource.verdict = Arc::default();
            }
            self.dirty.insert(id.clone());
        }
    }
}

/// The links that a resource's own settings state.
fn declared_by(resource: &Resource) -> Vec<Edge> {
    let id = &resource.id;
    let to = |role, other: &ResourceId| (id.clone(), role, other.clone());
    let mut edges: Vec<Edge> =
        resource.unwatched_sources.iter().map(|source| (source.clone(), Role::DeadLetters, id.clone())).collect();
    for outlet in &resource.outlets {
        edges.extend(outlet.to.resource().map(|other| to(Role::Delivers, other)));
        edges.extend(outlet.dead_letter.as_ref().map(|dlq| to(Role::DeadLetters, dlq)));
    }
    match resource.settings.as_deref() {
        Some(Settings::Queue(queue)) => {
            edges.extend(queue.redrive.as_ref().map(|redrive| to(Role::DeadLetters, &redrive.queue)));
            edges.extend(
                queue.has_customer_key().then(|| to(Role::EncryptsWith, &id.scope.id(Kind::Kms, "kms-requests"))),
            );
        }
        Some(Settings::Pipe(pipe)) => {
            edges.extend(pipe.source.resource().map(|source| (source.clone(), Role::Delivers, id.clone())));
            edges.extend(pipe.target.resource().map(|target| to(Role::Delivers, target)));
        }
        _ => {}
    }
    edges
}
