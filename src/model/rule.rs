use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

/// Causes come first, in order of precedence; then consequences; then thresholds.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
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
    ConsumersSlow,
    ProducerSurge,
    FallingBehind,
    ProducersSilent,
    WriteThrottled,
    ReaderGone,
    ShardStuck,
    ReadThrottled,
    StreamLagging,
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
    KmsQuota,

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
}

impl Rule {
    pub fn is_cause(self) -> bool {
        self < Self::LosingData
    }

    pub fn is_threshold(self) -> bool {
        self >= Self::OldestAge
    }

    /// The id as a phrase for a narrow column.
    pub fn words(self) -> String {
        let id: &str = self.into();
        let capitals =
            [("dlq", "DLQ"), ("fifo", "FIFO"), ("kms", "KMS"), ("lambda", "Lambda"), ("inflight", "in-flight")];
        capitals.iter().fold(id.replace('-', " "), |words, (plain, proper)| words.replace(plain, proper))
    }
}
