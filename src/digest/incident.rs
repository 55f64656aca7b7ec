//! An incident as one row: what its members share, and what is suspected of it.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{Digest, Entry};
use crate::{
    model::{
        Incident, Kind, ResourceId, State, Suspect, Text, WorkerId, Zone,
        units::{duration, plural},
    },
    rules::Policies,
};

/// An owner is named if it has at least this share of the members.
const MOSTLY: f64 = 0.5;
const MOST_NAMED: usize = 3;

pub struct Group<'a> {
    digest: &'a Digest,
    pub incident: &'a Incident,
    /// Those in scope, worst first. There is at least one. A DLQ that is on its source's row is stood for by that row.
    pub rows: Vec<&'a Entry>,
}

impl Digest {
    /// `index` is that of an incident in the snapshot.
    pub fn group(&self, index: usize) -> Option<Group<'_>> {
        let incident = self.snapshot.incidents.get(index)?;
        self.part_of(incident, incident.ids())
    }

    /// Some resources as the incident that they are in, without its other members.
    pub fn group_of(&self, ids: &BTreeSet<ResourceId>) -> Option<Group<'_>> {
        self.part_of(ids.iter().find_map(|id| self.snapshot.incident_of(id))?, ids.iter())
    }

    fn part_of<'a, 'b>(
        &'a self,
        incident: &'a Incident,
        ids: impl Iterator<Item = &'b ResourceId>,
    ) -> Option<Group<'a>> {
        let mut rows: Vec<usize> =
            ids.filter_map(|id| self.row_of(id)).filter(|&row| self.entries[row].is_in_scope).collect();
        rows.sort_unstable();
        rows.dedup();
        rows.sort_by_cached_key(|&row| self.entries[row].rank(self.snapshot.now));
        (!rows.is_empty()).then(|| Group {
            digest: self,
            incident,
            rows: rows.into_iter().map(|row| &self.entries[row]).collect(),
        })
    }

    /// The worst first.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let mut groups: Vec<_> = (0..self.snapshot.incidents.len()).filter_map(|index| self.group(index)).collect();
        groups.sort_by_cached_key(|group| (group.worst().rank(self.snapshot.now), Reverse(group.rows.len())));
        groups
    }

    /// The suspects of the incident that a row is in.
    pub fn suspects(&self, entry: &Entry, zone: Zone) -> Vec<String> {
        let incident = entry.incident.and_then(|index| self.snapshot.incidents.get(index));
        let words = |incident: &Incident, Suspect { write, is_own }: &Suspect| {
            let fields = if write.fields.is_empty() {
                String::new()
            } else {
                format!(" ({})", write.fields.iter().map(Text::as_str).collect::<Vec<_>>().join(", "))
            };
            let place = if *is_own { "" } else { ", elsewhere in the account" };
            format!("{} {}{fields}{place}", zone.format(write.at, "%H:%M"), self.snapshot.describe(write, incident))
        };
        incident.iter().flat_map(|incident| incident.suspects.iter().map(|suspect| words(incident, suspect))).collect()
    }
}

/// Each value with how often it comes, the commonest first.
fn tally<T: Ord>(values: impl Iterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

impl<'a> Group<'a> {
    pub fn worst(&self) -> &'a Entry {
        self.rows[0]
    }

    pub fn state(&self) -> State {
        self.worst().state
    }

    pub fn is_many(&self) -> bool {
        self.rows.len() > 1
    }

    /// Its worst member, and how many others there are.
    pub fn name(&self) -> String {
        let title = self.digest.title(&self.worst().resource);
        if self.is_many() { format!("{title} +{}", self.rows.len() - 1) } else { title }
    }

    /// `12 queues, mostly payments`.
    pub fn title(&self, policies: &Policies) -> String {
        let kinds = tally(self.rows.iter().map(|row| row.resource.id.kind));
        let noun = match kinds[..] {
            [(kind @ (Kind::Queue | Kind::Stream | Kind::Topic | Kind::Rule | Kind::Pipe), _)] => kind.to_string(),
            _ => "resource".into(),
        };
        let whose = match &tally(self.rows.iter().filter_map(|row| policies.of(&row.resource).owner(&row.resource)))[..]
        {
            [(owner, count), ..] if *count == self.rows.len() => format!(", all {owner}"),
            [(owner, count), ..] if *count as f64 > MOSTLY * self.rows.len() as f64 => format!(", mostly {owner}"),
            owners @ [_, _, ..] => format!(", of {}", plural(owners.len(), "owner")),
            _ => String::new(),
        };
        plural(self.rows.len(), &noun) + &whose
    }

    /// `6 not deleting, 6 consumers slow`.
    pub fn verdicts(&self) -> String {
        let verdicts = tally(self.rows.iter().map(|row| row.words()));
        let words = |(verdict, count): &(String, usize)| {
            if *count == self.rows.len() { format!("all {verdict}") } else { format!("{count} {verdict}") }
        };
        verdicts.iter().take(MOST_NAMED).map(words).collect::<Vec<_>>().join(", ")
    }

    /// What makes them one incident, and what else they have in common.
    pub fn shared(&self) -> String {
        let resources = || self.rows.iter().map(|row| &row.resource);
        let common = |values: Vec<String>| {
            tally(values.into_iter()).into_iter().filter(|&(_, count)| count >= self.rows.len()).map(|(value, _)| value)
        };
        let last = self.incident.members.iter().map(|&(_, onset)| onset).max().unwrap_or_default();
        let is_fed = |id| self.incident.ids().any(|member| member == id);
        let timing = if resources().filter(|it| it.upstream.iter().any(|link| is_fed(&link.other))).count() + 1
            >= self.rows.len()
        {
            "they are one pipeline".into()
        } else {
            format!("all within {}", duration((last - self.incident.since).max(1)))
        };
        let workers = resources()
            .flat_map(|it| it.function_names().into_iter().chain(it.workers.iter().map(WorkerId::name)))
            .map(|name| format!("{name} consumes all"));
        let producers =
            resources().flat_map(|it| it.producers()).map(|id| format!("{} feeds all", self.digest.snapshot.label(id)));
        let tags = resources()
            .flat_map(|it| it.tags.iter())
            .filter(|(key, _)| !key.starts_with("aws:"))
            .map(|(key, value)| format!("{key}={value}"));
        let tags: Vec<_> = common(tags.collect()).take(MOST_NAMED).collect();
        let tags = (!tags.is_empty()).then(|| format!("all have {}", tags.join(" ")));
        [timing]
            .into_iter()
            .chain(common(workers.chain(producers).collect()))
            .chain(tags)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// `ModifyDBInstance 1m before`.
    pub fn lead(&self) -> Option<String> {
        let write = &self.incident.suspects.first()?.write;
        let gap = self.incident.since - write.at;
        Some(format!("{} {} {}", write.event, duration(gap.abs()), if gap < 0 { "after" } else { "before" }))
    }

    /// One line that says what is wrong, for a page or a script.
    pub fn summary(&self, policies: &Policies) -> String {
        match self.worst().headline() {
            Some(cited) if !self.is_many() => {
                format!("{}: {}", self.digest.title(cited.resource), cited.finding.summary)
            }
            _ => format!("{} ({}): {}", self.name(), self.title(policies), self.verdicts()),
        }
    }
}
