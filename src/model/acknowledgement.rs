use super::{Change, Event, Finding, ResourceId, Rule, Severity, Text, Time};

/// A finding that someone has seen, which stays dim until a time unless it worsens.
#[derive(Clone, Debug, PartialEq)]
pub struct Acknowledgement {
    pub resource: ResourceId,
    pub rule: Rule,
    pub severity: Severity,
    pub until: Time,
    pub by: Option<Text>,
    pub reason: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Acknowledgements(pub Vec<Acknowledgement>);

impl Acknowledgements {
    pub fn of(&self, resource: &ResourceId, finding: &Finding, now: Time) -> Option<&Acknowledgement> {
        self.0.iter().find(|it| {
            it.resource == *resource && it.rule == finding.rule && it.severity >= finding.severity && it.until > now
        })
    }

    /// Until when every one of some findings is acknowledged, if there are any and they all are.
    pub fn cover<'a>(&self, findings: impl Iterator<Item = (&'a ResourceId, &'a Finding)>, now: Time) -> Option<Time> {
        findings.map(|(resource, finding)| self.of(resource, finding, now).map(|it| it.until)).min()?
    }

    /// The changes that end those whose findings have resolved, so that a relapse is news.
    pub fn ended_by<'a>(&self, events: impl Iterator<Item = &'a Event>, now: Time) -> Vec<Acknowledgement> {
        let resolved: Vec<_> = events
            .filter(|event| event.change == Change::Resolved)
            .filter_map(|event| Some((event.resource.as_ref()?, event.finding?.0)))
            .collect();
        let ended = self.0.iter().filter(|it| resolved.contains(&(&it.resource, it.rule)));
        ended.map(|it| Acknowledgement { until: now, ..it.clone() }).collect()
    }

    /// Each change replaces the entry for its finding. One that has already run out only removes it.
    pub fn apply(&mut self, changes: &[Acknowledgement], now: Time) {
        self.0.retain(|old| !changes.iter().any(|new| new.resource == old.resource && new.rule == old.rule));
        self.0.extend_from_slice(changes);
        self.0.retain(|acknowledgement| acknowledgement.until > now);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Acknowledgement> {
        self.0.iter()
    }
}
