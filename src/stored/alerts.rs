//! Findings, incidents and acknowledgements.

use super::{
    format::{stored_enum, stored_struct},
    names::{Claim, Rule, Severity, Symptom},
    resources::WorkerId,
};
use crate::model::{ResourceId, Seconds, Text, Time};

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
    severity: Severity,
    until: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    by: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reason: Option<Text>,
});
