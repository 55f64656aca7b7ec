//! What a rule is given, and what it gives back.

use super::{
    Policy,
    minutes::{Minutes, Span, known},
};
use crate::model::{
    Aspect, Counts, Finding, Forecast, Gauge, Healthy, Remedy, Resource, ResourceId, Rule, Severity, Snapshot, Time,
    Usual, Vitals,
};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub resource: &'a Resource,
    pub world: &'a Snapshot,
    pub policy: &'a Policy,
    pub now: Time,
}

impl<'a> Case<'a> {
    /// The finding that a rule gave last time.
    pub fn standing(&self, rule: Rule) -> Option<&'a Finding> {
        self.resource.verdict.finding(rule)
    }

    pub fn watched(&self, ids: impl Iterator<Item = &'a ResourceId>) -> impl Iterator<Item = &'a Resource> {
        let world = self.world;
        ids.filter_map(move |id| world.get(id))
    }

    /// The live counts, unless they are too old to set beside newer metrics.
    pub fn live(&self) -> Counts {
        let failing = self.resource.read(Aspect::Settings).outage.is_some();
        self.resource.counts.filter(|_| !failing).unwrap_or_default()
    }
}

/// What the rules make of the data as it stands, before earlier findings and sight are weighed.
#[derive(Default)]
pub struct Assessment {
    pub findings: Vec<Finding>,
    pub healthy: Option<Healthy>,
    pub forecast: Forecast,
    pub vitals: Vitals,
    pub gauges: Vec<Gauge>,
    pub usual: Option<Usual>,
    pub lively: bool,
    pub wants_earlier_days: bool,
    /// Work is waiting, and CloudWatch answers with no recent points.
    pub unpublished: bool,
}

impl Assessment {
    /// For a service that passes events on and holds none.
    pub fn of_relay(cause: Option<Finding>, incoming: &Minutes, outgoing: &Minutes) -> Self {
        let (per_second, lively) = (|counts: &Minutes| known(counts.rate() / 60.0), incoming.recent(30).peak() > 0.0);
        let vitals = Vitals { incoming: per_second(incoming), outgoing: per_second(outgoing), ..Vitals::default() };
        Self { findings: cause.into_iter().collect(), vitals, lively, ..Self::default() }
    }

    pub fn add(&mut self, (gauge, finding): (Gauge, Option<Finding>)) {
        self.gauges.push(gauge);
        self.findings.extend(finding);
    }
}

impl Finding {
    pub fn new(rule: Rule, severity: Severity, since: Time, summary: impl Into<String>) -> Self {
        let summary = summary.into();
        Self {
            rule,
            severity,
            since,
            summary,
            evidence: Vec::new(),
            advice: String::new(),
            remedy: None,
            easing_since: None,
        }
    }

    pub(super) fn because(mut self, evidence: impl Into<Option<String>>) -> Self {
        self.evidence.extend(evidence.into());
        self
    }

    pub(super) fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    pub(super) fn remedy(self, remedy: impl Into<Option<Remedy>>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }
}

pub fn critical_if(condition: bool) -> Severity {
    if condition { Severity::Critical } else { Severity::Warning }
}
