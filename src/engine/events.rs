//! Turns changes in the model into the timeline.

use super::{Engine, Occasion};
use crate::{
    catalog::{self, permissions},
    model::{
        Change, Event, Finding, Resource, ResourceId, Rule, Sight, Target, Time, Timeline, Verdict,
        units::{duration, plural},
    },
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
        finding: Some((finding.rule, finding.severity)),
        ..Event::new(now, change, Some(id), text)
    }
}

pub(super) fn between(id: &ResourceId, old: &Verdict, new: &Verdict, now: Time, occasion: Occasion) -> Vec<Event> {
    let alert = |verdict: &Verdict, rule: Rule| {
        verdict.alerts().find(|finding| finding.rule == rule).map(|finding| finding.severity)
    };
    let ended = old.alerts().filter(|finding| alert(new, finding.rule).is_none()).map(|finding| match new.cause() {
        Some(cause) if finding.rule.is_cause() && cause.rule != finding.rule => {
            about(id, finding, Change::Withdrawn, now, format!("it now looks like {}", cause.rule.words()))
        }
        _ if occasion == Occasion::Retuned && finding.easing_since.is_none() => {
            about(id, finding, Change::Withdrawn, now, "the configuration changed")
        }
        _ => about(id, finding, Change::Resolved, now, format!("after {}", duration(now - finding.since))),
    });
    let changed = new.alerts().filter_map(|finding| {
        let change = match alert(old, finding.rule) {
            None => Change::Raised,
            Some(was) if was < finding.severity => Change::Worsened,
            Some(was) if was > finding.severity => Change::Eased,
            Some(_) => return None,
        };
        Some(about(id, finding, change, now, &finding.summary))
    });
    ended.chain(changed).collect()
}

pub fn backdate(timeline: &mut Timeline, id: &ResourceId, old: &Verdict, new: &Verdict) {
    for finding in new.alerts() {
        if old.alerts().any(|was| was.rule == finding.rule && was.since > finding.since) {
            timeline.backdate(id, finding.rule, finding.since);
        }
    }
}

pub fn withdraw(timeline: &mut Timeline, resource: &Resource, now: Time, reason: &str) {
    for finding in resource.verdict.alerts() {
        timeline.push(about(&resource.id, finding, Change::Withdrawn, now, reason));
    }
}

/// A resource's settings and its mappings', by name.
pub fn settings(resource: &Resource) -> Vec<(String, String)> {
    let own =
        (catalog::service(resource.id.kind).settings)(resource).into_iter().map(|(name, value)| (name.into(), value));
    let mappings = resource
        .mappings
        .iter()
        .map(|mapping| (format!("trigger of {}", mapping.function), catalog::describe_mapping(mapping)));
    own.chain(mappings).collect()
}

pub fn note_settings(timeline: &mut Timeline, resource: &Resource, before: &[(String, String)], now: Time) {
    let after = settings(resource);
    for (name, was) in before.iter().filter(|setting| !after.contains(setting)) {
        let is = after
            .iter()
            .find(|setting| setting.0 == *name && !before.contains(setting))
            .map_or("removed", |(_, is)| is);
        timeline.push(Event::new(now, Change::Setting, Some(&resource.id), format!("{name}: {was} → {is}")));
    }
}

impl Engine {
    pub(super) fn note_blindness(&mut self) {
        let (snapshot, now) = (&self.snapshot, self.snapshot.now);
        let unseen = snapshot.iter().filter(|resource| resource.verdict.sight() > Sight::Loading).count();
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
        self.snapshot.timeline.push(Event { since, ..Event::new(now, change, None, text) });
    }
}
