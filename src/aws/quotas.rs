//! The quotas that queuewatch shares with the rest of an account. It keeps under half of each, in any one second.

use crate::model::Operation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quota {
    /// Lambda's whole control plane, which deployments and rollbacks need too.
    Lambda,
    EventBridge,
    Pipes,
    /// Points of `GetMetricData` that start within the last three hours, and before that.
    RecentPoints,
    OlderPoints,
    Own(Operation),
}

pub fn of(operation: Operation) -> Option<Quota> {
    use Operation as Op;
    let quota = match operation {
        Op::ListEventSourceMappings | Op::GetFunctionConcurrency | Op::GetFunctionConfiguration => Quota::Lambda,
        Op::ListEventBuses | Op::ListRules | Op::ListTargetsByRule => Quota::EventBridge,
        Op::ListPipes | Op::DescribePipe => Quota::Pipes,
        _ => Quota::Own(operation),
    };
    quota.per_second().is_finite().then_some(quota)
}

impl Quota {
    /// What we allow ourselves.
    pub fn per_second(self) -> f64 {
        use Operation as Op;
        match self {
            Self::Lambda => 5.0,
            Self::EventBridge => 14.0,
            Self::Pipes => 4.0,
            Self::RecentPoints => 90_000.0,
            Self::OlderPoints => 198_000.0,
            Self::Own(Op::ListStreams | Op::ListTagsForStream) => 1.8,
            Self::Own(Op::LookupEvents) => 0.98,
            Self::Own(Op::FilterLogEvents) => 2.0,
            Self::Own(
                Op::DescribeAlarms
                | Op::DescribeAlarmHistory
                | Op::ListAccounts
                | Op::DescribeScalingPolicies
                | Op::DescribeScalableTargets
                | Op::DescribeAutoScalingGroups,
            ) => 3.5,
            Self::Own(Op::GetResources) => 6.0,
            Self::Own(Op::DescribeStreamSummary | Op::ListMetrics | Op::DescribeServices) => 8.0,
            Self::Own(
                Op::ListQueueTags | Op::ListTopics | Op::ListSubscriptionsByTopic | Op::GetSubscriptionAttributes,
            ) => 12.0,
            Self::Own(Op::GetMetricData) => 24.0,
            Self::Own(_) => f64::INFINITY,
        }
    }
}
