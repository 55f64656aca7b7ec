//! Turns changes in the model into the timeline.

use super::Engine;
use crate::{
    alerts::Ending,
    model::{Change, Event, Finding, Resource, ResourceId, Time, Timeline, Verdict, units::duration},
    services,
};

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
        Some(Event::about(id, finding, change, now, finding.summary.as_str()))
    });
    let ended = ended.iter().map(|(finding, ending)| {
        let (change, text) = match ending {
            Ending::Resolved => (Change::Resolved, format!("after {}", duration(now - finding.since))),
            Ending::Replaced(rule) => (Change::Withdrawn, format!("it now looks like {}", rule.words())),
            Ending::Retuned => (Change::Withdrawn, "the configuration changed".into()),
            Ending::Gone => (Change::Withdrawn, "the rule no longer applies".into()),
        };
        Event::about(id, finding, change, now, text)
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
        alerts.for_each(|alert| self.tell(Event::about(id, alert, Change::Withdrawn, self.snapshot.now, reason)));
    }
}
