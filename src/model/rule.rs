use serde::Serialize;
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

/// Every rule's id. Where a resource has several findings, they are listed in this order.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString, IntoStaticStr, Serialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Rule {
    TriggerOff,
    InflightCeiling,
    ConsumersStopped,
    LambdaThrottled,
    FifoBlocked,
    NotDeleting,
    LeaseTooShort,
    RetryChurn,
    PoisonLoop,
    FifoFewGroups,
    NoisyTenant,
    ConcurrencyCapped,
    ProducerSurge,
    ConsumersSlow,
    MessageStuck,
    FallingBehind,
    BatchesDiscarded,
    WriteThrottled,
    ReaderGone,
    ShardStuck,
    ReadThrottled,
    StreamLagging,
    ProducersSilent,
    SendsDeduplicated,
    BacklogVanished,
    RedriveFailing,
    DeliveriesFailing,
    AllFilteredOut,
    EventsDropped,
    InvocationsFailing,
    InvocationsThrottled,
    InvocationsRetried,
    RuleDisabled,
    PipeStopped,
    PipeFailing,
    SchedulesDropped,
    ScheduleErrors,
    LagVanished,
    LagGrowing,
    GroupBehind,
    KmsQuota,
    Stalled,
    InFlightSurge,
    BacklogGrowing,
    LagRising,
    LosingData,
    RetentionRisk,
    DlqFilling,
    DlqExpiring,
    NoData,
    OldestAge,
    Divergence,
    InFlight,
    BusyGroups,
    NoisyGroups,
    IteratorAge,
    DlqDepth,
    Backlog,
}

impl Rule {
    /// The id as a phrase for a narrow column.
    pub fn words(self) -> String {
        let id: &str = self.into();
        let spellings = [
            ("dlq", "DLQ"),
            ("fifo", "FIFO"),
            ("kms", "KMS"),
            ("lease too short", "visibility too short"),
            ("lambda", "Lambda"),
            ("in flight ", "in-flight "),
            ("inflight", "in-flight"),
        ];
        spellings.iter().fold(id.replace('-', " "), |words, (plain, proper)| words.replace(plain, proper))
    }
}

/// What is wrong, whatever the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Symptom {
    /// Work waits longer than it should, or has stopped moving.
    Late,
    Failing,
    /// Nothing arrives.
    Silent,
    NearCeiling,
    DeadLetters,
    LosingData,
    Blind,
}

/// What a rule says of its symptom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Claim {
    /// Why it is there.
    Cause,
    /// That it is there, by the resource's own routine or settings.
    Symptom,
    /// That it is there, by a level that the user can set.
    Threshold,
}
