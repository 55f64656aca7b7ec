//! Findings, incidents, acknowledgements and silences.

use super::{
    Aliases, Anonymous, Format,
    format::{stored_enum, stored_struct},
    names::{Claim, Rule, Severity, Symptom},
    resources::WorkerId,
};
use crate::model::{self, ResourceId, Seconds, Text, Time};

stored_struct!(Finding {
    rule: Rule,
    part: Option<Text>,
    claim: Claim,
    symptom: Symptom,
    severity: Severity,
    since: Time,
    summary: Text,
    evidence: Vec<Text>,
    advice: Text,
    remedy: Option<Remedy>,
    phase: Phase,
});

stored_enum!(Phase as "snake_case" {
    Firing,
    Easing(since: Time),
    Lingering(since: Time),
    Clearing(since: Time),
    Recalled,
});

stored_enum!(Remedy as "snake_case" {
    RaiseRetention,
    SetVisibilityTimeout(seconds: Seconds),
    Redrive { per_second: u32 },
    EnableMapping(uuid: Text),
    CapMapping { uuid: Text, concurrency: u32 },
    Unreserve(function: Text),
    SetShards(shards: u32),
    EnableRule,
    StartPipe,
    RollBack(worker: WorkerId, task: Text),
    SetDesired(worker: WorkerId, count: u32),
    RaiseMaximum(worker: WorkerId, maximum: u32),
    Inspect(worker: WorkerId),
});

stored_struct!(Incident {
    id: Text,
    since: Time,
    members: Vec<(ResourceId, Time)>,
} without suspects);

stored_struct!(Acknowledgement {
    resource: ResourceId,
    rule: Rule,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    part: Option<Text>,
    severity: Severity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    given_at: Option<Time>,
    until: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    by: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<Text>,
});

stored_struct!(Silence {
    id: Text,
    patterns: Vec<Text>,
    rules: Vec<Rule>,
    from: Time,
    until: Time,
    by: Option<Text>,
    reason: Option<Text>,
});

stored_struct!(Silenced {
    resources: Vec<ResourceId>,
    rules: Vec<Rule>,
    until: Option<Time>,
    by: Option<Text>,
    reason: Option<Text>,
});

stored_struct!(Quiet {
    acknowledgements: Acknowledgements,
    silences: Vec<Silenced>,
});

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Acknowledgements(Vec<Acknowledgement>);

impl Anonymous for Acknowledgements {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        self.0.anonymise(aliases);
    }
}

impl Format for Acknowledgements {
    type Model = model::Acknowledgements;

    fn of(all: &Self::Model) -> Self {
        Self(Format::of(&all.0))
    }

    fn open(self) -> Self::Model {
        model::Acknowledgements(self.0.open())
    }
}
