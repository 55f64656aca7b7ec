//! Gathers the resources that are in trouble into incidents.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use sha1::{Digest, Sha1};

use super::{Engine, suspects};
use crate::model::{
    HOUR, Incident, MINUTE, Metrics, Resource, ResourceId, Rule, Seconds, Snapshot, Text, Time, WorkerId, Zone,
};

/// This many resources going bad within this time, in one Region, suggests one cause for all.
const TOGETHER: (usize, Seconds) = (3, 5 * MINUTE);
/// Trouble that begins within this time of trouble along its pipeline, or of its worker's, is part of it.
const KNOCK_ON: Seconds = 30 * MINUTE;

/// Which of some members are one group.
struct Groups(Vec<usize>);

impl Groups {
    fn root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.0[one.max(other)] = one.min(other);
    }
}

struct Member<'a> {
    resource: &'a Resource,
    onset: Time,
    /// The incident that it was in.
    was_in: Option<&'a Incident>,
    /// Whether it stays with that incident's others. One whose onset has turned out much earlier is placed afresh.
    is_settled: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Bond<'a> {
    Function(&'a Text),
    Worker(&'a WorkerId),
}

impl Engine {
    pub(super) fn regroup(&mut self) {
        let before = Arc::clone(&self.snapshot.incidents);
        let mut incidents = grouped(&self.snapshot, &before);
        // Alerts from an earlier run keep their incident until their resources appear.
        for old in before.iter() {
            let absent =
                old.members.iter().filter(|(id, _)| self.inherited.contains_key(id)).cloned().collect::<Vec<_>>();
            match incidents.iter_mut().find(|new| new.id == old.id) {
                Some(new) => {
                    new.members.extend(absent);
                    new.members.sort();
                }
                None => incidents.extend((!absent.is_empty()).then(|| Incident { members: absent, ..old.clone() })),
            }
        }
        incidents.sort_by(|a, b| (a.since, &a.id).cmp(&(b.since, &b.id)));
        suspects::name(&mut incidents, &mut self.snapshot);
        self.snapshot.incidents = Arc::new(incidents);

        let both = [&before, &self.snapshot.incidents];
        let ids: HashMap<&ResourceId, &Text> =
            both.iter().flat_map(|all| all.iter()).flat_map(|it| it.ids().map(move |id| (id, &it.id))).collect();
        for event in &mut self.news {
            event.incident = event.resource.as_ref().and_then(|id| ids.get(id)).map(|&id| id.clone());
        }
    }
}

fn grouped<'a>(snapshot: &'a Snapshot, before: &'a [Incident]) -> Vec<Incident> {
    let earlier: HashMap<&ResourceId, (&Incident, Time)> =
        before.iter().flat_map(|it| it.members.iter().map(move |(id, onset)| (id, (it, *onset)))).collect();
    let member = |resource: &'a Resource| {
        let (onset, old) =
            (resource.verdict.onset().filter(|_| !resource.verdict.is_chore)?, earlier.get(&resource.id));
        Some(Member {
            resource,
            onset,
            was_in: old.map(|old| old.0),
            is_settled: old.is_some_and(|old| old.1 - onset <= TOGETHER.1),
        })
    };
    let members: Vec<Member> = snapshot.iter().filter_map(member).collect();
    let mut groups = Groups((0..members.len()).collect());
    join_settled(&members, &mut groups);
    join_linked(&members, &mut groups);
    join_simultaneous(&members, snapshot, &mut groups);

    let mut by_root = BTreeMap::<usize, Vec<&Member>>::new();
    members.iter().enumerate().for_each(|(index, member)| by_root.entry(groups.root(index)).or_default().push(member));
    let (mut all, mut taken): (Vec<_>, _) = (by_root.into_values().collect(), HashSet::new());
    // Where an incident has come apart, its larger part keeps the id.
    all.sort_by_key(|members| std::cmp::Reverse(members.len()));
    all.iter().map(|members| incident(members, &mut taken)).collect()
}

fn incident(members: &[&Member], taken: &mut HashSet<Text>) -> Incident {
    let olds = members.iter().filter_map(|member| member.was_in).filter(|old| !taken.contains(&old.id));
    let old = olds.max_by_key(|old| (old.members.len(), std::cmp::Reverse((old.since, &old.id))));
    let onset = members.iter().map(|member| member.onset).min().unwrap_or_default();
    // Another run that finds the same trouble gives it the same id.
    let fresh = (0..).map(|attempt: u32| {
        let hash = Sha1::digest(format!("{} {attempt}", members[0].resource.id));
        Text::from(format!(
            "{}-{:02x}{:02x}{:02x}{:02x}",
            Zone::Utc.format(onset.floor(HOUR), "%Y%m%d-%H"),
            hash[0],
            hash[1],
            hash[2],
            hash[3]
        ))
    });
    let id =
        old.map(|old| old.id.clone()).into_iter().chain(fresh).find(|id| taken.insert(id.clone())).unwrap_or_default();
    let is_whole = |old: &&Incident| {
        members.iter().any(|member| member.is_settled && member.was_in.is_some_and(|own| own.id == old.id))
            && old.members.len() > 1
    };
    Incident {
        id,
        since: old.filter(is_whole).map_or(onset, |old| old.since.min(onset)),
        members: members.iter().map(|member| (member.resource.id.clone(), member.onset)).collect(),
        suspects: old.map(|old| old.suspects.clone()).unwrap_or_default(),
    }
}

/// An incident does not fall apart as its members recover.
fn join_settled(members: &[Member], groups: &mut Groups) {
    let mut firsts = HashMap::new();
    for (index, old) in members
        .iter()
        .enumerate()
        .filter(|(_, member)| member.is_settled)
        .filter_map(|(index, member)| Some((index, member.was_in?)))
    {
        groups.join(*firsts.entry(&old.id).or_insert(index), index);
    }
}

fn join_linked(members: &[Member], groups: &mut Groups) {
    let mut bonds = BTreeMap::new();
    for (index, Member { resource, onset, .. }) in members.iter().enumerate() {
        let is_near = |other: usize| (members[other].onset - *onset).abs() <= KNOCK_ON;
        for link in &resource.downstream {
            let Ok(other) = members.binary_search_by_key(&&link.other, |member| &member.resource.id) else { continue };
            // A DLQ with one source is on that source's row, however old its letters.
            if is_near(other) || members[other].resource.dead_letter_sources().eq([&resource.id]) {
                groups.join(index, other);
            }
        }
        for bond in resource
            .mappings
            .iter()
            .map(|mapping| Bond::Function(&mapping.function))
            .chain(resource.workers.iter().map(Bond::Worker))
        {
            let first = *bonds.entry((&resource.id.scope, bond)).or_insert(index);
            if is_near(first) {
                groups.join(index, first);
            }
        }
    }
}

fn join_simultaneous(members: &[Member], snapshot: &Snapshot, groups: &mut Groups) {
    // An onset at or before the start of the history is not known to the minute, and old dead letters have none.
    let known_from = snapshot.first_seen.unwrap_or(snapshot.now) - Metrics::FIRST_LOAD + TOGETHER.1;
    let is_dated = |member: &Member| {
        member.onset > known_from
            && member.resource.verdict.alerts().any(|alert| !matches!(alert.rule, Rule::DlqDepth | Rule::DlqExpiring))
    };
    let mut onsets: Vec<_> = members
        .iter()
        .enumerate()
        .filter(|(_, member)| is_dated(member))
        .map(|(index, member)| (&member.resource.id.scope.region, member.onset, index))
        .collect();
    onsets.sort();
    // A pipeline counts once, or any queue and its DLQ would need only one more.
    let is_knock_on = |member: &Member| {
        member
            .resource
            .upstream
            .iter()
            .filter_map(|link| snapshot.get(&link.other).filter(|it| !it.verdict.is_chore)?.verdict.onset())
            .any(|onset| (member.onset - onset).abs() <= KNOCK_ON)
    };
    onsets.retain(|&(_, _, index)| !is_knock_on(&members[index]));
    for run in onsets.windows(TOGETHER.0) {
        if let [first, .., last] = run
            && first.0 == last.0
            && last.1 - first.1 <= TOGETHER.1
        {
            for other in run {
                groups.join(first.2, other.2);
            }
        }
    }
}
