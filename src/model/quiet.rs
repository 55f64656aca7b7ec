//! What keeps routes quiet: acknowledgements and silences. Neither changes a verdict.

use super::{Finding, Resource, ResourceId, Rule, Severity, Text, Time};

/// An alert that someone has seen. It covers the lesser ones that join it, until a time or the end of its incident.
#[derive(Clone, Debug, PartialEq)]
pub struct Acknowledgement {
    pub resource: ResourceId,
    pub rule: Rule,
    /// The reader that the alert is about.
    pub part: Option<Text>,
    pub severity: Severity,
    /// `None` if it was saved without its time and its reader, as the first releases did.
    pub given_at: Option<Time>,
    pub until: Time,
    pub by: Option<Text>,
    pub reason: Option<Text>,
}

impl Acknowledgement {
    pub fn key(&self) -> (&ResourceId, Rule, Option<&Text>) {
        (&self.resource, self.rule, self.part.as_ref())
    }

    pub fn cover(&self) -> Cover {
        Cover { is_silence: false, until: Some(self.until), by: self.by.clone(), reason: self.reason.clone() }
    }

    fn covers(&self, resource: &Resource, alert: &Finding) -> bool {
        let has_its_rule = || resource.verdict.alerts().any(|it| it.key() == (self.rule, alert.part.as_ref()));
        let is_its_reader = self.part == alert.part || (self.given_at.is_none() && has_its_rule());
        let is_later_incident = || self.given_at.is_some_and(|at| resource.verdict.onset() > Some(at));
        let is_its_subject = if self.resource == resource.id {
            is_its_reader && !is_later_incident()
        } else {
            resource.dead_letter_sources().eq([&self.resource])
        };
        is_its_subject && self.severity >= alert.severity && (!alert.is_loss() || self.rule == alert.rule)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Acknowledgements(pub Vec<Acknowledgement>);

impl Acknowledgements {
    pub fn of(&self, resource: &Resource, alert: &Finding, now: Time) -> Option<Cover> {
        let given =
            self.0.iter().filter(|it| it.until > now && it.covers(resource, alert)).max_by_key(|it| it.until)?;
        Some(given.cover())
    }

    /// Each change replaces the entry for its alert. One that has already run out removes all of its resource's.
    pub fn apply(&mut self, changes: &[Acknowledgement], now: Time) {
        let replaces = |new: &Acknowledgement, old: &Acknowledgement| {
            new.key() == old.key() || (new.until <= now && new.resource == old.resource && new.part == old.part)
        };
        self.0.retain(|old| !changes.iter().any(|new| replaces(new, old)));
        self.0.extend_from_slice(changes);
        self.0.retain(|acknowledgement| acknowledgement.until > now);
    }
}

/// A silence that someone has asked for, by a command or a key.
#[derive(Clone, Debug, PartialEq)]
pub struct Silence {
    pub id: Text,
    /// As they are typed on the command line.
    pub patterns: Vec<Text>,
    /// All, if empty.
    pub rules: Vec<Rule>,
    pub from: Time,
    pub until: Time,
    pub by: Option<Text>,
    pub reason: Option<Text>,
}

/// A silence that is in force, with the resources that it covers.
#[derive(Clone, Debug, PartialEq)]
pub struct Silenced {
    /// In order.
    pub resources: Vec<ResourceId>,
    /// All, if empty.
    pub rules: Vec<Rule>,
    pub until: Option<Time>,
    pub by: Option<Text>,
    pub reason: Option<Text>,
}

impl Silenced {
    pub fn cover(&self) -> Cover {
        Cover { is_silence: true, until: self.until, by: self.by.clone(), reason: self.reason.clone() }
    }
}

/// Why something is kept quiet, and until when.
#[derive(Clone, Debug, PartialEq)]
pub struct Cover {
    pub is_silence: bool,
    /// `None` for a silence that has no end.
    pub until: Option<Time>,
    pub by: Option<Text>,
    pub reason: Option<Text>,
}

impl Cover {
    pub fn word(&self) -> &'static str {
        if self.is_silence { "silenced" } else { "acked" }
    }

    /// `, by ana: database failover`, where either part may be missing.
    pub fn credit(&self) -> String {
        let part = |lead: &str, words: Option<&Text>| words.map(|words| format!("{lead} {words}")).unwrap_or_default();
        part(", by", self.by.as_ref()) + &part(":", self.reason.as_ref())
    }

    /// `until 14:05 UTC, by ana: database failover`.
    pub fn words(&self, moment: impl Fn(Time) -> String) -> String {
        self.until.map_or("always".into(), |until| format!("until {}", moment(until))) + &self.credit()
    }

    /// The one that ends first, if there are some and none is missing.
    pub fn of_all(covers: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        covers.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(|cover| (cover.until.is_none(), cover.until))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quiet {
    pub acknowledgements: Acknowledgements,
    pub silences: Vec<Silenced>,
}

impl Quiet {
    /// The silence on a resource that ends last. With a `rule`, only one that takes that in counts.
    pub fn silence(&self, id: &ResourceId, rule: Option<Rule>) -> Option<Cover> {
        let covers = |it: &&Silenced| {
            it.resources.binary_search(id).is_ok()
                && (it.rules.is_empty() || rule.is_none_or(|rule| it.rules.contains(&rule)))
        };
        self.silences.iter().filter(covers).max_by_key(|it| (it.until.is_none(), it.until)).map(Silenced::cover)
    }

    /// What keeps an alert quiet. A silence of a cause takes in the symptoms that it explains, but no loss of data.
    pub fn of(&self, resource: &Resource, alert: &Finding, now: Time) -> Option<Cover> {
        let is_explained = !alert.is_cause() && !alert.is_loss();
        let causes = resource.verdict.alerts().filter(|it| is_explained && it.is_cause() && it.part == alert.part);
        let silence = [alert].into_iter().chain(causes).find_map(|it| self.silence(&resource.id, Some(it.rule)));
        silence.or_else(|| self.acknowledgements.of(resource, alert, now))
    }

    /// What acknowledges all of a resource's alerts.
    pub fn acknowledged(&self, resource: &Resource, now: Time) -> Option<Cover> {
        Cover::of_all(resource.verdict.alerts().map(|alert| self.acknowledgements.of(resource, alert, now)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        model::Metric,
        services::testing::{now, stream},
    };

    #[test]
    fn an_acknowledgement_covers_lesser_findings_and_no_other_reader_loss_or_later_incident() {
        let scene = stream().series(Metric::IteratorAge, "1*30 60..1800*30");
        let resource = Resource { verdict: Arc::new(scene.verdict()), ..scene.built() };
        let alert = resource.verdict.headline().unwrap().clone();
        let given = Acknowledgement {
            resource: resource.id.clone(),
            rule: alert.rule,
            part: alert.part.clone(),
            severity: alert.severity,
            given_at: Some(now()),
            until: now() + 60,
            by: None,
            reason: None,
        };
        let lesser = Finding { rule: Rule::Backlog, severity: Severity::Warning, ..alert.clone() };
        let old_format = Acknowledgement { given_at: None, part: None, ..given.clone() };
        assert!(given.covers(&resource, &lesser) && old_format.covers(&resource, &lesser));
        assert!(!given.covers(&resource, &Finding { part: Some("other".into()), ..alert.clone() }));
        let loss = Finding { rule: Rule::LosingData, symptom: crate::model::Symptom::LosingData, ..alert.clone() };
        assert!(!given.covers(&resource, &loss));
        assert!(!Acknowledgement { given_at: Some(now() - 86_400), ..given }.covers(&resource, &alert));
    }
}
