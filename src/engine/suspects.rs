//! Ranks the changes near each incident's onset.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::model::{
    Change, Event, Incident, MINUTE, Resource, Seconds, Snapshot, Suspect, Text, Time, WorkerId, Write,
};

const MOST_SUSPECTS: usize = 5;
/// How many of an incident's go on the timeline.
const MARKED: usize = 2;
/// A write that is made this often in one window is routine, unless it touches the incident's own.
const ROUTINE: usize = 5;
/// A time of modification this near a write to the same thing is that write.
const SAME_MOMENT: Seconds = 2 * MINUTE;
/// An onset is an estimate, so a change this soon after it may still have come first.
const ONSET_ERROR: Seconds = MINUTE;

pub(super) fn name(incidents: &mut [Incident], snapshot: &mut Snapshot) {
    let has_writes = snapshot.targets.iter().flat_map(|target| &target.lookups).any(|lookup| !lookup.writes.is_empty());
    let watched: HashSet<&str> = snapshot.iter().filter(|_| has_writes).flat_map(names).collect();
    let troubled: HashSet<&str> =
        snapshot.iter().filter(|it| has_writes && it.verdict.state.is_trouble()).flat_map(names).collect();
    let mut marks = Vec::new();
    for incident in incidents {
        let suspects = ranked(incident, snapshot, &watched, &troubled);
        for Suspect { write, .. } in suspects.iter().take(MARKED).filter(|new| !incident.suspects.contains(new)) {
            let is_its_subject = |member: &&Resource| names(member).any(|name| Some(name) == write.subject.as_deref());
            let member = incident
                .ids()
                .filter_map(|id| snapshot.get(id))
                .find(is_its_subject)
                .map(|member| &member.id)
                .or(incident.ids().next());
            marks.push(Event {
                since: write.at,
                ..Event::new(snapshot.now, Change::Suspect, member, snapshot.describe(write, incident))
            });
        }
        incident.suspects = suspects;
    }
    // They are no news to pass on: they go with their incident.
    for mark in marks {
        snapshot.timeline.mark(mark, SAME_MOMENT);
    }
}

/// What CloudTrail could call a resource, or what consumes it.
fn names(resource: &Resource) -> impl Iterator<Item = &str> {
    let mappings = resource.mappings.iter().flat_map(|mapping| [&mapping.function, &mapping.uuid]);
    let key = resource.queue().and_then(|queue| queue.kms_key.as_ref()?.rsplit('/').next());
    mappings
        .chain(resource.workers.iter().map(WorkerId::name))
        .map(Text::as_str)
        .chain([resource.id.on_bus().1])
        .chain(key)
}

fn ranked(incident: &Incident, snapshot: &Snapshot, watched: &HashSet<&str>, troubled: &HashSet<&str>) -> Vec<Suspect> {
    let ((from, to), members): (_, Vec<&Resource>) =
        (incident.window(), incident.ids().filter_map(|id| snapshot.get(id)).collect());
    let neighbours = members.iter().flat_map(|member| &member.upstream).filter_map(|link| snapshot.get(&link.other));
    let own: HashSet<&str> = members.iter().copied().chain(neighbours).flat_map(names).collect();
    let targets: BTreeSet<_> = members.iter().map(|member| member.target).collect();
    let lookups =
        targets.into_iter().filter_map(|target| snapshot.targets.get(target)).flat_map(|target| &target.lookups);
    let mut writes: BTreeSet<Write> = lookups
        .flat_map(|lookup| &lookup.writes)
        .filter(|write| (from..=to).contains(&write.at))
        .cloned()
        .map(|write| with_function(write, &members))
        .collect();
    let is_new = |write: &Write| {
        (from..=to).contains(&write.at)
            && !writes.iter().any(|known| known.subject == write.subject && (known.at - write.at).abs() <= SAME_MOMENT)
    };
    writes.extend(members.iter().flat_map(|member| modifications(member)).filter(is_new).collect::<Vec<_>>());

    let mut times = HashMap::<Text, usize>::new();
    for write in &writes {
        *times.entry(write.event.clone()).or_default() += 1;
    }
    let is_among = |write: &Write, names: &HashSet<&str>| {
        write.subject.as_ref().is_some_and(|subject| names.contains(subject.as_str()))
    };
    let mut suspects: Vec<Suspect> = writes
        .into_iter()
        .map(|write| Suspect { is_own: is_among(&write, &own) && !is_namesake(&write, &members), write })
        .collect();
    // A write to what is in another incident is that one's suspect. An autoscaler only reacts.
    suspects.retain(|Suspect { write, is_own }| {
        !write.is_automatic && (*is_own || (times[&write.event] < ROUTINE && !is_among(write, troubled)))
    });
    // A write to another watched resource or its worker is most likely about that one.
    suspects.sort_by_key(|Suspect { write, is_own }| {
        (
            !is_own,
            !is_own && is_among(write, watched),
            write.at > incident.since + ONSET_ERROR,
            (incident.since - write.at).abs(),
        )
    });
    suspects.truncate(MOST_SUSPECTS);
    suspects
}

/// Whether it is to an ECS service of the same name in another cluster.
fn is_namesake(write: &Write, members: &[&Resource]) -> bool {
    let is_its_subject = |worker: &WorkerId| matches!(worker, WorkerId::EcsService { cluster, name } if (Some(cluster), Some(name)) == (write.cluster.as_ref(), write.subject.as_ref()));
    let mut workers = members.iter().flat_map(|member| &member.workers).peekable();
    write.cluster.is_some() && workers.peek().is_some() && !workers.any(is_its_subject)
}

/// A mapping's id means nothing to a reader.
fn with_function(write: Write, members: &[&Resource]) -> Write {
    let mapping = members
        .iter()
        .flat_map(|member| &member.mappings)
        .find(|mapping| Some(&mapping.uuid) == write.subject.as_ref());
    Write { subject: mapping.map(|mapping| mapping.function.clone()).or(write.subject), ..write }
}

/// The changes that show in what is read anyway, without saying who made them.
fn modifications(resource: &Resource) -> impl Iterator<Item = Write> {
    let write = |at: Option<Time>, event: &str, subject: &Text| {
        Some(Write {
            at: at?,
            event: event.into(),
            subject: Some(subject.clone()),
            cluster: None,
            by: None,
            fields: Vec::new(),
            is_automatic: false,
        })
    };
    let mappings = resource
        .mappings
        .iter()
        .filter(|mapping| !mapping.was_changed_by_lambda)
        .map(move |mapping| write(mapping.modified, "UpdateEventSourceMapping", &mapping.function));
    let rollouts = resource.fleets.iter().map(move |fleet| {
        write(fleet.rollout.as_ref().map(|rollout| rollout.started), "UpdateService", fleet.id.name())
    });
    mappings
        .chain(rollouts)
        .chain([write(resource.queue().and_then(|queue| queue.modified), "SetQueueAttributes", &resource.id.name)])
        .flatten()
}
