//! What a rule's check gives back.

use super::{Condition, Harm, Truth};
use crate::model::{Aspect, Excuse, Remedy, Text, Time};

pub struct Outcome {
    /// All must hold for the rule to match.
    pub conditions: Vec<Condition>,
    /// The evidence of health. Nothing else resolves an alert.
    pub recovery: Condition,
    pub excuse: Option<Excuse>,
    /// The harm as it stands whether or not the rule matches, by which an alert that only lingers can ease.
    pub harm: Option<Harm>,
    /// Reads that could change the answer. An alert is not raised while they are on their way.
    pub awaits: Vec<Aspect>,
    /// Present if the rule matches or is pending.
    pub report: Option<Report>,
}

/// The start of every check: `when([...]).until(...).then(|| report)`.
pub fn when(conditions: impl Into<Vec<Condition>>) -> Trigger {
    Trigger(conditions.into())
}

/// A rule's conditions, which cannot be used without saying what ends it.
pub struct Trigger(Vec<Condition>);

impl Trigger {
    pub fn until(self, recovery: Condition) -> Outcome {
        Outcome { conditions: self.0, recovery, excuse: None, harm: None, awaits: Vec::new(), report: None }
    }
}

impl Outcome {
    pub fn truth(&self) -> Truth {
        self.conditions.iter().map(|it| it.truth).min().unwrap_or(Truth::Yes)
    }

    pub fn unless(self, excuse: Option<Excuse>) -> Self {
        Self { excuse, ..self }
    }

    pub fn harming(self, harm: Harm) -> Self {
        Self { harm: Some(harm), ..self }
    }

    pub fn awaiting(mut self, aspect: impl Into<Option<Aspect>>) -> Self {
        self.awaits.extend(aspect.into());
        self
    }

    /// Words are put together only for a rule that has something to say.
    pub fn then(self, report: impl FnOnce() -> Report) -> Self {
        Self { report: (self.truth() >= Truth::Pending).then(report), ..self }
    }
}

/// A finding's harm and words.
#[derive(Clone, Debug)]
pub struct Report {
    pub harm: Harm,
    pub since: Time,
    pub summary: Text,
    pub evidence: Vec<Text>,
    pub advice: Text,
    pub remedy: Option<Remedy>,
}

impl Report {
    pub fn new(harm: Harm, since: Time, summary: impl Into<Text>) -> Self {
        Self { harm, since, summary: summary.into(), evidence: Vec::new(), advice: Text::default(), remedy: None }
    }

    pub fn because(mut self, evidence: impl Into<Option<String>>) -> Self {
        self.evidence.extend(evidence.into().map(Text::from));
        self
    }

    pub fn advise(self, advice: impl Into<Text>) -> Self {
        Self { advice: advice.into(), ..self }
    }

    pub fn remedy(self, remedy: impl Into<Option<Remedy>>) -> Self {
        Self { remedy: remedy.into(), ..self }
    }
}
