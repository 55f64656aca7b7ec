//! A snapshot arranged and worded for people. Screens and reports both start from here.

mod entry;
mod errors;
mod explanation;
mod incident;
pub mod live;
mod plot;
mod problems;
mod remedy;
mod scope;
pub mod summary;

use std::sync::Arc;

pub use entry::{Cited, Entry};
pub use errors::{ErrorLog, ErrorPattern};
pub use explanation::{Explained, Explanation};
pub use incident::Group;
pub use plot::{plot, plot_from, signal_plot};
pub use problems::ProblemGroup;
pub use remedy::{command, peek_command, tail_command};
use strum::IntoEnumIterator;

use crate::model::{Aspect, MINUTE, Resource, ResourceId, Rule, Snapshot, State, Target, TargetId, Time};

#[derive(Default)]
pub struct Digest {
    pub snapshot: Arc<Snapshot>,
    /// One for each resource, in the order of their ids.
    pub entries: Vec<Entry>,
    /// Those in scope.
    targets: Vec<TargetId>,
    pub problems: Vec<ProblemGroup>,
    pub state: State,
}

impl Digest {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let entries = snapshot.resources.values().map(|resource| Entry::new(resource, &snapshot)).collect();
        let mut digest = Self {
            entries,
            targets: (0..snapshot.targets.len()).collect(),
            problems: problems::grouped(&snapshot, |_| true),
            state: snapshot.state(),
            snapshot,
        };
        let incidents = Arc::clone(&digest.snapshot.incidents);
        for (index, id) in
            incidents.iter().enumerate().flat_map(|(index, incident)| incident.ids().map(move |id| (index, id)))
        {
            for position in [digest.position(id), digest.row_of(id)].into_iter().flatten() {
                digest.entries[position].incident.get_or_insert(index);
            }
        }
        digest
    }

    /// The position of the entry on whose row a resource is shown.
    fn row_of(&self, id: &ResourceId) -> Option<usize> {
        let position = self.position(id)?;
        let entry = &self.entries[position];
        if entry.is_folded { self.position(entry.resource.dead_letter_sources().next()?) } else { Some(position) }
    }

    pub fn position(&self, id: &ResourceId) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.resource.id.cmp(id)).ok()
    }

    pub fn entry(&self, id: &ResourceId) -> Option<&Entry> {
        self.entries.get(self.position(id)?)
    }

    /// The entries that have a row of their own.
    pub fn rows(&self) -> impl Iterator<Item = &Entry> {
        self.in_scope().filter(|entry| !entry.is_folded)
    }

    pub fn worst_first(&self) -> Vec<&Entry> {
        let mut rows: Vec<_> = self.rows().collect();
        rows.sort_by_cached_key(|entry| entry.rank(self.snapshot.now));
        rows
    }

    /// How many rows are in each state, worst first, without those still loading.
    pub fn tally(&self) -> Vec<(State, usize)> {
        let mut counts: Vec<_> = State::iter().map(|state| (state, 0)).collect();
        self.rows()
            .filter(|entry| !entry.is_loading() && entry.pending().is_none())
            .for_each(|entry| counts[entry.state as usize].1 += 1);
        counts.into_iter().rev().filter(|&(_, count)| count > 0).collect()
    }

    /// The rows that look odd. The tally leaves them out.
    pub fn pending(&self) -> usize {
        self.rows().filter(|entry| entry.pending().is_some()).count()
    }

    pub fn loading(&self) -> usize {
        self.in_scope().filter(|entry| entry.resource.verdict.is_loading()).count()
    }

    /// A warning for a past moment of which CloudWatch knows nothing.
    pub fn blank_note(&self) -> Option<String> {
        (self.snapshot.is_blank() && !self.entries.is_empty() && self.loading() == 0)
            .then(|| "CloudWatch has no points for that time, so what looks idle may only be unknown".into())
    }

    /// One line for all that cannot be seen and that the user may well do without.
    pub fn quiet_note(&self) -> Option<String> {
        let counted = self
            .in_scope()
            .filter(|entry| entry.resource.verdict.is_from_counts && !entry.resource.is_dead_letter_queue())
            .count();
        problems::quiet_note(&self.problems, counted)
    }

    /// The soonest loss among what is in trouble.
    pub fn first_loss(&self) -> Option<(Time, &Resource)> {
        let troubled =
            self.in_scope().map(|entry| &*entry.resource).filter(|resource| resource.verdict.state.is_trouble());
        let losses =
            troubled.filter(|it| !it.is_dead_letter_queue() || it.verdict.finding(Rule::DlqExpiring).is_some());
        losses
            .filter_map(|resource| Some((resource.verdict.forecast.first_loss_at?, resource)))
            .min_by_key(|&(at, _)| at)
    }

    /// When live counts last arrived, and the end of the newest minute of metrics.
    pub fn freshness(&self) -> (Option<Time>, Option<Time>) {
        let counted =
            self.snapshot.iter().filter(|it| it.counts.is_some()).filter_map(|it| it.read(Aspect::Settings).succeeded);
        let published = self.snapshot.iter().filter(|it| it.verdict.is_active).filter_map(|it| it.metrics.newest());
        (counted.max(), published.max().map(|minute| minute + MINUTE))
    }

    /// Where a resource is, in as few words as tell the targets apart. Empty if there is only one.
    pub fn place(&self, resource: &Resource) -> String {
        let Some(own) = self.snapshot.targets.get(resource.target) else { return String::new() };
        let who =
            resource.account_name.as_deref().or(own.label.profile.as_deref()).unwrap_or(&resource.id.scope.account);
        let is_another = |other: &Target| {
            other.label.profile != own.label.profile || other.label.account_name != own.label.account_name
        };
        let who = self.targets().any(is_another).then_some(who);
        let region =
            self.targets().any(|other| other.label.region != own.label.region).then_some(own.label.region.as_str());
        // A label that would otherwise be shared has its Region in it already.
        who.into_iter()
            .chain(region)
            .filter(|word| !resource.label.split(' ').skip(1).any(|own| own == *word))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The label, with its place if there are several.
    pub fn title(&self, resource: &Resource) -> String {
        format!("{} {}", resource.label, self.place(resource)).trim_end().into()
    }
}
