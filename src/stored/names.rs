//! The names of rules, metrics, reads and the like, which are stored as strings.

use super::format::stored_enum;

stored_enum!(Kind as "kebab-case" {
    Queue, Stream, Topic, Rule, Pipe, ScheduleGroup, ConsumerGroup, Kms, TableStream,
});

stored_enum!(Mode as "snake_case" {
    Live, Demo, Past,
});

stored_enum!(Severity as "snake_case" {
    Info, Warning, Critical,
});

stored_enum!(Extent as "snake_case" {
    None, Partial, Total,
});

stored_enum!(Claim as "kebab-case" {
    Cause, Symptom, Threshold,
});

stored_enum!(Symptom as "kebab-case" {
    Late, Failing, Silent, NearCeiling, DeadLetters, LosingData, Blind,
});

stored_enum!(Rule as "kebab-case" {
    TriggerOff, InflightCeiling, ConsumersStopped, LambdaThrottled, FifoBlocked, NotDeleting, LeaseTooShort, RetryChurn,
    PoisonLoop, FifoFewGroups, NoisyTenant, ConcurrencyCapped, ProducerSurge, ConsumersSlow, MessageStuck,
    FallingBehind, BatchesDiscarded, WriteThrottled, ReaderGone, ShardStuck, ReadThrottled, StreamLagging,
    ProducersSilent, SendsDeduplicated, BacklogVanished,
    RedriveFailing, DeliveriesFailing, AllFilteredOut, EventsDropped, InvocationsFailing,
    InvocationsThrottled, InvocationsRetried, RuleDisabled, PipeStopped, PipeFailing, SchedulesDropped, ScheduleErrors,
    LagVanished, LagGrowing, GroupBehind, KmsQuota, Stalled, InFlightSurge, BacklogGrowing, LagRising, LosingData,
    RetentionRisk, DlqFilling, DlqExpiring, NoData, OldestAge, Divergence, InFlight, BusyGroups, NoisyGroups,
    IteratorAge, DlqDepth, Backlog,
});

stored_enum!(Metric as "snake_case" {
    OldestAge, Visible, InFlight, Delayed, Sent, Received, Deleted, EmptyReceives, BusyGroups, NoisyGroups, QuietAge,
    QuietVisible, Duplicates, IteratorAge, IteratorAgeAverage, IncomingRecords, IncomingBytes, ReadRecords,
    WriteThrottles, ReadThrottleShare, ReaderLag, ReaderRecords, ShardRecords, ShardBytes, ShardIteratorAge,
    QueuedRecords, AcknowledgedRecords, Invocations, FunctionErrors, FunctionThrottles, Concurrency, FunctionDuration,
    FunctionLag, MappingInvoked, MappingFailed, MappingDropped, MappingDiverted, ApplicationLag,
    QueuedDeadLetters, Published, Delivered, DeliveriesFailed, Redriven,
    RedrivesFailed, FilteredOut, RuleTriggers, RuleInvocations, RuleFailures, RuleRetries, RuleThrottles,
    RuleDeadLetters, RuleDeadLettersFailed, PipeEvents, PipeFailures, PipePartialFailures, ScheduleAttempts,
    ScheduleErrors, ScheduleDrops, ScheduleDeadLetters, OffsetLag, TimeLag, KmsCalls,
});

stored_enum!(Aspect as "snake_case" {
    Settings, Metrics, Activity, Pulse, EarlierDays, EarlierTraffic, History, Comparison, Shards, ShardMetrics, Readers,
    Outlets, Functions, Sources, Redrive, Tags, Workers, Audit,
});

stored_enum!(Operation as "PascalCase" {
    GetCallerIdentity, AssumeRole, GetMetricData, ListMetrics, DescribeAlarms, DescribeAlarmHistory,
    ListAccounts, ListQueues, GetQueueAttributes,
    ListQueueTags, ListDeadLetterSourceQueues, ListMessageMoveTasks, ListStreams, DescribeStreamSummary,
    ListStreamConsumers, ListShards, ListTagsForStream, ListStreamQueues, ListEventSourceMappings,
    GetFunctionConcurrency, GetFunctionConfiguration, ListTopics, ListSubscriptionsByTopic, GetSubscriptionAttributes,
    ListEventBuses, ListRules, ListTargetsByRule, ListPipes, DescribePipe, GetResources, DescribeScalingPolicies,
    DescribeScalableTargets, DescribeServices, DescribeAutoScalingGroups, LookupEvents, FilterLogEvents,
});

stored_enum!(Fault as "snake_case" {
    Expired, Credentials, Region, Clock, Network, Timeout, Throttled, Service, Denied, Gone,
});

stored_enum!(Doubt as "snake_case" {
    NoSuchMetric, TellsNobody, UnderZero, Unreadable,
});
