//! Narrows a digest to what a filter admits, for the whole screen at once.

use std::sync::Arc;

use super::{Digest, Entry, problems};
use crate::{
    model::{ResourceId, State, Target},
    rules::{Clause, Context, Pattern},
};

/// A shorter word would start too many verdicts to mean one.
const SHORTEST_WORD: usize = 2;

struct Row<'a>(&'a Digest, &'a Entry);

impl Context for Row<'_> {
    fn is_described_by(&self, word: &str) -> bool {
        let Self(digest, entry) = self;
        let rules = entry.alerts().map(|cited| cited.finding.rule.words());
        let phrases =
            [entry.state.to_string(), entry.resource.id.kind.to_string(), digest.place(&entry.resource), entry.words()]
                .into_iter()
                .chain(rules);
        let starts = |own: &str| own.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        word.len() >= SHORTEST_WORD && phrases.into_iter().any(|phrase| phrase.split(' ').any(starts))
    }

    /// Two profiles can lead to one account, and a resource is kept under the first.
    fn has_profile(&self, pattern: &Pattern) -> bool {
        let (resource, targets) = (&self.1.resource, &self.0.snapshot.targets);
        let leads_to_it = |(index, target): &(usize, &Target)| {
            *index == resource.target || target.scope().as_ref() == Some(&resource.id.scope)
        };
        targets.iter().enumerate().filter(leads_to_it).any(|(_, target)| pattern.matches(target.profile()))
    }
}

impl Digest {
    /// What is left out stays in the digest, since links can lead to it.
    pub fn scoped(&self, filter: &Clause) -> Self {
        let admitted: Vec<bool> =
            self.entries.iter().map(|entry| filter.admits(&entry.resource, &Row(self, entry))).collect();
        let is_admitted = |id: &ResourceId| self.position(id).is_some_and(|index| admitted[index]);
        let scope = |(entry, &is_own): (&Entry, &bool)| {
            // A DLQ that is asked for gets a row of its own, unless its source is there to show it.
            let is_folded = entry.is_folded && (!is_own || entry.resource.dead_letter_sources().any(is_admitted));
            Entry {
                is_in_scope: is_own || (is_folded && entry.resource.dead_letter_sources().any(is_admitted)),
                is_folded,
                ..entry.clone()
            }
        };
        let is_target = |target: &Target| {
            filter.allows("region", &target.label.region) && filter.allows("profile", target.profile())
        };
        let mut digest = Self {
            snapshot: Arc::clone(&self.snapshot),
            entries: self.entries.iter().zip(&admitted).map(scope).collect(),
            targets: self.targets.iter().copied().filter(|&index| is_target(&self.snapshot.targets[index])).collect(),
            problems: Vec::new(),
            state: State::Unknown,
        };
        digest.problems = problems::grouped(&digest.snapshot, |problem| {
            digest.targets.contains(&problem.target)
                && problem.resource.as_ref().is_none_or(|id| digest.entry(id).is_none_or(|entry| entry.is_in_scope))
        });
        digest.state = digest.snapshot.state_of(digest.targets(), digest.in_scope().map(|entry| &*entry.resource));
        digest
    }

    pub fn in_scope(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_in_scope)
    }

    pub fn targets(&self) -> impl Iterator<Item = &Target> + Clone {
        self.targets.iter().map(|&index| &self.snapshot.targets[index])
    }

    pub fn is_whole(&self) -> bool {
        self.entries.iter().all(|entry| entry.is_in_scope)
    }

    /// Whether something about this resource belongs on the screen. One that has gone does only if nothing is left out.
    pub fn shows(&self, id: &ResourceId) -> bool {
        self.entry(id).map_or_else(|| self.is_whole(), |entry| entry.is_in_scope)
    }

    pub fn criticals_outside(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| !entry.is_in_scope && entry.resource.verdict.state == State::Critical)
            .count()
    }
}
