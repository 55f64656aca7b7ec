//! A rule's one declaration: what it claims, what it needs, and its check.

use super::{Case, Outcome, Truth};
use crate::model::{Claim, Finding, Phase, Rule, Severity, Signal, Symptom, Text};

/// What must be fresh for a rule to raise or resolve anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Live counts and settings. It uses metrics too where there are any.
    Counts,
    Metrics,
}

/// A rule on a view `V` of one resource, or of one of its readers.
pub struct RuleDef<V> {
    rule: Rule,
    claim: Claim,
    symptom: Symptom,
    need: Need,
    check: fn(&V) -> Outcome,
}

pub const fn cause<V>(rule: Rule, symptom: Symptom, check: fn(&V) -> Outcome) -> RuleDef<V> {
    RuleDef { rule, claim: Claim::Cause, symptom, need: Need::Metrics, check }
}

pub const fn symptom<V>(rule: Rule, symptom: Symptom, check: fn(&V) -> Outcome) -> RuleDef<V> {
    RuleDef { claim: Claim::Symptom, ..cause(rule, symptom, check) }
}

pub fn threshold<V>(signal: Signal, symptom: Symptom, check: fn(&V) -> Outcome) -> RuleDef<V> {
    RuleDef { claim: Claim::Threshold, ..cause(signal.rule(), symptom, check) }
}

impl<V> RuleDef<V> {
    pub const fn on_counts(self) -> Self {
        Self { need: Need::Counts, ..self }
    }

    pub fn evaluate(&self, view: &V, part: Option<&Text>) -> Evaluation {
        let Self { rule, claim, symptom, need, check } = *self;
        Evaluation { rule, part: part.cloned(), claim, symptom, need, table: None, outcome: check(view) }
    }
}

/// One rule's answer for one resource or reader.
pub struct Evaluation {
    pub rule: Rule,
    pub part: Option<Text>,
    pub claim: Claim,
    pub symptom: Symptom,
    pub need: Need,
    /// The first rule of its table, if it is a row of one. A table has one alert at a time: that of its first row to match.
    pub table: Option<Rule>,
    pub outcome: Outcome,
}

impl Evaluation {
    pub fn key(&self) -> (Rule, Option<&Text>) {
        (self.rule, self.part.as_ref())
    }

    pub fn truth(&self, case: Case) -> Truth {
        if case.has(self.need) { self.outcome.truth() } else { Truth::Unknown }
    }

    /// The finding under the user's settings, if the rule matches or is pending, and is not turned off.
    pub fn finding(&self, case: Case) -> Option<Finding> {
        let report = self.outcome.report.clone().filter(|_| case.has(self.need))?;
        let severity = case.policy.severity(self.rule, report.harm.severity())?;
        Some(Finding {
            rule: self.rule,
            part: self.part.clone(),
            claim: self.claim,
            symptom: self.symptom,
            severity: if self.outcome.excuse.is_some() { Severity::Info } else { severity },
            since: report.since.min(case.now),
            summary: report.summary,
            evidence: report.evidence,
            advice: report.advice,
            remedy: report.remedy,
            phase: Phase::Firing,
        })
    }
}
