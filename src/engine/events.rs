//! Turns changes in the model into the timeline.

use super::Engine;
use crate::{
    alerts::Ending,
    model::{
        Change, Event, Finding, Freshness, Resource, ResourceId, Target, Time, Timeline, Verdict,
        units::{duration, plural},
    },
    services::{self, permissions},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blindness {
    None,
    Partial,
    Total,
}

fn about(id: &ResourceId, finding: &Finding, change: Change, now: Time, text: impl Into<String>) -> Event {
    Event {
        since: finding.since,
        part: finding.part.clone(),
        finding: Some((finding.rule, finding.severity)),
        ..Event::new(now, change, Some(id), text)
    }
}

/// New alerts come before those that they replace, so that a listener never sees the resource as well in between.
pub(super) fn between(
    id: &ResourceId,
    old: &Verdict,
    new: &Verdict,
    ended: &[(Finding, Ending)],
    now: Time,
) -> Vec<Event> {
    let changed = new.alerts().filter_map(|finding| {
        let change = match old.alerts().find(|was| was.key() == finding.key()).map(|was| was.severity) {
            None => Change::Raised,
            Some(was) if was < finding.severity => Change::Worsened,
            Some(was) if was > finding.severity => Change::Eased,
            Some(_) => return None,
        };
        Some(about(id, finding, change, now, finding.summary.as_str()))
    });
    let ended = ended.iter().map(|(finding, ending)| {
        let (change, text) = match ending {
            Ending::Resolved => (Change::Resolved, format!("after {}", duration(now - finding.since))),
            Ending::Replaced(rule) => (Change::Withdrawn, format!("it now looks like {}", rule.words())),
            Ending::Retuned => (Change::Withdrawn, "the configuration changed".into()),
            Ending::Gone => (Change::Withdrawn, "the rule no longer applies".into()),
        };
        about(id, finding, change, now, text)
    });
    changed.chain(ended).collect()
}

pub fn backdate(timeline: &mut Timeline, id: &ResourceId, old: &Verdict, new: &Verdict) {
    for finding in new.alerts() {
        if old.alerts().any(|was| was.key() == finding.key() && was.since > finding.since) {
            timeline.backdate(id, finding.rule, finding.since);
        }
    }
}

/// A resource's settings and its mappings', by name.
pub fn settings(resource: &Resource) -> Vec<(String, String)> {
    let own =
        (services::service(resource.id.kind).settings)(resource).into_iter().map(|(name, value)| (name.into(), value));
    let mappings = resource
        .mappings
        .iter()
        .map(|mapping| (format!("trigger of {}", mapping.function), services::describe_mapping(mapping)));
    own.chain(mappings).collect()
}

pub fn setting_changes(resource: &Resource, before: &[(String, String)], now: Time) -> Vec<Event> {
    let after = settings(resource);
    let change = |(name, was): &(String, String)| {
        let is = after
            .iter()
            .find(|setting| setting.0 == *name && !before.contains(setting))
            .map_or("removed", |(_, is)| is);
        Event::new(now, Change::Setting, Some(&resource.id), format!("{name}: {was} → {is}"))
    };
    before.iter().filter(|setting| !after.contains(setting)).map(change).collect()
}

impl Engine {
    pub(super) fn tell(&mut self, event: Event) {
        self.news.push(event.clone());
        self.snapshot.timeline.push(event);
    }

    pub(super) fn withdraw<'a>(&mut self, id: &ResourceId, alerts: impl Iterator<Item = &'a Finding>, reason: &str) {
        alerts.for_each(|alert| self.tell(about(id, alert, Change::Withdrawn, self.snapshot.now, reason)));
    }

    pub(super) fn note_blindness(&mut self) {
        let (snapshot, now) = (&self.snapshot, self.snapshot.now);
        let unseen = snapshot.iter().filter(|resource| resource.verdict.freshness() > Freshness::Loading).count();
        let unlisted = snapshot.targets.iter().any(Target::is_failing);
        let blindness = match (snapshot.is_blind(now), unseen > 0 || unlisted) {
            (true, _) => Blindness::Total,
            (false, true) => Blindness::Partial,
            (false, false) => Blindness::None,
        };
        if std::mem::replace(&mut self.blindness, blindness) == blindness {
            return;
        }
        let problem = snapshot.problems().into_iter().find(|problem| problem.blinding).map(|problem| problem.failure);
        let reason = problem
            .map(|it| format!(": {} on {}", it.cause.words(), permissions::action(it.operation)))
            .unwrap_or_default();
        let (change, since, text) = match blindness {
            Blindness::None => (Change::Sighted, now, "everything can be read again".into()),
            Blindness::Partial if unseen == 0 => (Change::Blind, now, format!("new resources cannot be found{reason}")),
            Blindness::Partial => {
                (Change::Blind, now, format!("{} cannot be seen{reason}", plural(unseen, "resource")))
            }
            Blindness::Total => (
                Change::Blind,
                snapshot.last_good_read.or(snapshot.first_seen).unwrap_or(now),
                format!("nothing can be read{reason}"),
            ),
        };
        self.tell(Event { since, ..Event::new(now, change, None, text) });
    }
}
