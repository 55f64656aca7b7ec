//! The facts of an incident, gathered from every snapshot of a recording.

mod ledger;
mod markdown;

use std::collections::BTreeMap;

use ledger::Ledger;

use crate::model::{Change, Event, Incident, MINUTE, ResourceId, Seconds, Snapshot, Text, Time, Zone};

/// For how long after its recovery a resource is still followed, so that CloudWatch's last minutes of it are in.
const AFTERMATH: Seconds = 15 * MINUTE;

#[derive(Default)]
pub struct Postmortem {
    events: Vec<Event>,
    /// Only for what has been in trouble. A resource brings its earlier hours with it.
    ledgers: BTreeMap<ResourceId, Ledger>,
    /// Each with all who were ever its members, and when it was last seen to stand.
    incidents: BTreeMap<Text, (Incident, Time)>,
    first_look: Option<Time>,
    last_look: Time,
    /// Stretches in which nothing was recorded at all.
    gaps: Vec<(Time, Time)>,
}

impl Postmortem {
    pub fn observe(&mut self, snapshot: &Snapshot) {
        let now = snapshot.now;
        if self.first_look.is_some() && now - self.last_look > Snapshot::BLIND_AFTER {
            self.gaps.push((self.last_look, now));
        }
        self.first_look = self.first_look.or(snapshot.first_seen);
        // The timeline keeps only its latest events, and those that it still holds may have been backdated.
        if now.floor(MINUTE) != self.last_look.floor(MINUTE) {
            self.events.truncate(snapshot.timeline.total() - snapshot.timeline.events().len());
        }
        self.events.extend(snapshot.timeline.after(self.events.len()).cloned());
        self.last_look = now;
        for resource in snapshot.iter().filter(|it| {
            it.verdict.state.is_trouble() || it.verdict.recovered_at.is_some_and(|at| now - at <= AFTERMATH)
        }) {
            self.ledgers.entry(resource.id.clone()).or_default().note(resource);
        }
        for incident in snapshot.incidents.iter() {
            let (known, seen) = self.incidents.entry(incident.id.clone()).or_insert_with(|| (incident.clone(), now));
            let mut members: BTreeMap<_, _> = std::mem::take(&mut known.members).into_iter().collect();
            members.extend(incident.members.iter().cloned());
            (*known, *seen) = (Incident { members: members.into_iter().collect(), ..incident.clone() }, now);
        }
    }

    /// Takes the last snapshot, and writes the whole as Markdown.
    pub fn finish(mut self, snapshot: &Snapshot, zone: Zone, is_torn: bool) -> String {
        self.events.truncate(snapshot.timeline.total() - snapshot.timeline.events().len());
        self.observe(snapshot);
        // One that was merged into another is told of there.
        let all: Vec<_> = self.incidents.values().cloned().collect();
        let holds = |(whole, until): &(Incident, Time), (part, seen): &(Incident, Time)| {
            whole.id != part.id
                && whole.since <= *seen
                && until > seen
                && part.ids().all(|id| whole.ids().any(|own| own == id))
        };
        self.incidents.retain(|_, part| !all.iter().any(|whole| holds(whole, part)));
        self.events.dedup_by(|later, earlier| later.change == Change::Note && later == earlier);
        markdown::write(&self, snapshot, zone, is_torn)
    }
}
