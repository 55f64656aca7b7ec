//! Alerts that an earlier run, or an earlier part of a recording, left standing.

use std::{collections::HashSet, sync::Arc};

use super::Engine;
use crate::model::{
    Aspect, Change, Event, Fact, Finding, Incident, Kind, Resource, ResourceId, Seconds, Snapshot, State, Survey,
    Target, Verdict,
};

impl Engine {
    /// They are taken up without being raised again, and then end as any alert does.
    pub(super) fn inherit(&mut self, alerts: &[(ResourceId, Finding)]) {
        for (id, alert) in alerts {
            let known = self.snapshot.get(id).map(|it| &it.verdict.findings).or(self.inherited.get(id));
            if known.is_some_and(|known| known.iter().any(|own| own.is_alert() && own.key() == alert.key())) {
                continue;
            }
            // The opening of a recording's next part restates what is on the timeline already.
            if self.snapshot.first_seen.is_some() {
                self.snapshot.timeline.push(Event::about(
                    id,
                    alert,
                    Change::Raised,
                    self.snapshot.now,
                    alert.summary.as_str(),
                ));
            }
            match self.snapshot.resources.get_mut(id) {
                Some(resource) => {
                    restore(Arc::make_mut(resource), vec![alert.clone()]);
                    self.dirty.insert(id.clone());
                    self.incidents_are_stale = true;
                }
                None => self.inherited.entry(id.clone()).or_default().push(alert.clone()),
            }
        }
    }

    pub(super) fn inherit_incidents(&mut self, incidents: &[Incident]) {
        let own = Arc::make_mut(&mut self.snapshot.incidents);
        let known: HashSet<_> = own.iter().map(|incident| incident.id.clone()).collect();
        own.extend(incidents.iter().filter(|incident| !known.contains(&incident.id)).cloned());
        self.incidents_are_stale = true;
    }

    /// The facts from which another engine takes up the alerts that stand, and their incidents.
    pub fn standing(&self) -> Vec<Fact> {
        let absent = self.inherited.iter().flat_map(|(id, alerts)| alerts.iter().map(move |alert| (id, alert)));
        let alerts: Vec<_> =
            self.snapshot.alerts().chain(absent).map(|(id, alert)| (id.clone(), alert.clone())).collect();
        Fact::standing(&alerts, &self.snapshot.incidents)
    }

    /// The resources that have alerts from before, and have not appeared yet.
    pub fn awaited(&self) -> impl Iterator<Item = &ResourceId> {
        self.inherited.keys()
    }

    /// Withdraws those whose resources have not appeared, once the reads that could bring them have been made.
    pub(super) fn close_unclaimed(&mut self) {
        let snapshot = &self.snapshot;
        if self.inherited.is_empty()
            || snapshot.has_watched_under(SETTLING, snapshot.now)
            || snapshot.iter().any(|it| it.verdict.is_loading())
        {
            return;
        }
        let gone: Vec<_> = self.inherited.extract_if(.., |id, _| is_surely_gone(id, snapshot)).collect();
        for (id, alerts) in gone {
            self.withdraw(&id, alerts.iter(), "it is no longer there, or no longer watched");
        }
    }
}

fn is_surely_gone(id: &ResourceId, snapshot: &Snapshot) -> bool {
    let could_hold = |target: &Target| {
        target.label.region == id.scope.region && target.account.as_ref().is_none_or(|it| *it == id.scope.account)
    };
    let has_looked = |target: &Target| match id.kind {
        _ if target.account.is_none() => false,
        kind if !target.label.kinds.contains(&kind) => true,
        Kind::TableStream => target.is_current(Survey::Mappings),
        kind if kind.is_listed() => target.is_current(Survey::List(kind)),
        _ => target.is_listed(),
    };
    // A DLQ outside the selection comes with its source's settings.
    let may_be_implied = id.kind == Kind::Queue
        && snapshot.iter().any(|it| {
            it.id.kind == Kind::Queue
                && it.id.scope == id.scope
                && it.settings.is_none()
                && it.read(Aspect::Settings).outage.as_ref().is_none_or(|it| !it.failure.cause.is_refusal())
        });
    !may_be_implied
        && snapshot.targets.iter().any(|target| target.account.is_some())
        && snapshot.targets.iter().filter(|target| could_hold(target)).all(has_looked)
}

/// Long enough for every list to have been tried, in seconds.
const SETTLING: Seconds = 15;

pub(super) fn restore(resource: &mut Resource, alerts: Vec<Finding>) {
    let mut verdict = Verdict::clone(&resource.verdict);
    verdict.findings.retain(|own| alerts.iter().all(|alert| alert.key() != own.key()));
    verdict.state = alerts.iter().map(|alert| alert.severity.into()).fold(verdict.state, State::max);
    verdict.findings.extend(alerts);
    resource.verdict = Arc::new(verdict);
}
