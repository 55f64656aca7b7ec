use serde::Serialize;
use strum::{Display, EnumIter, EnumString};

/// Every audit check's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Check {
    NoDlq,
    DlqMissing,
    DlqRefusesSource,
    DlqRetention,
    DlqNoAlarm,
    DlqAlarmOnSent,
    AlarmCannotFire,
    AlarmTellsNobody,
    MaxReceiveCount,
    RetriesOutliveRetention,
    VisibilityTimeout,
    NoBatchItemFailures,
    ReservedConcurrency,
    CompetingFilters,
    StreamUnlimitedRetries,
    StreamNoFailureDestination,
    StreamStartsAtLatest,
    StreamNoBisect,
    ShortPolling,
    FifoQuota,
    NoEncryption,
    OpenPolicy,
    NoSourceCondition,
    PolicyOmitsTopic,
    AwsManagedKey,
    SubscriptionNoDlq,
    TargetNoDlq,
    NoSubscribers,
}
