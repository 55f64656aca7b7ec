use serde::Serialize;
use strum::{Display, EnumIter, IntoStaticStr};

use super::{ResourceId, TargetId, Text, Time};

/// Every AWS operation that queuewatch can call. All of them only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumIter, IntoStaticStr)]
pub enum Operation {
    GetCallerIdentity,
    AssumeRole,
    ListAccounts,
    GetMetricData,
    ListMetrics,
    DescribeAlarms,
    DescribeAlarmHistory,
    ListQueues,
    GetQueueAttributes,
    ListQueueTags,
    ListDeadLetterSourceQueues,
    ListMessageMoveTasks,
    ListStreams,
    DescribeStreamSummary,
    ListStreamConsumers,
    ListShards,
    ListTagsForStream,
    /// Kinesis's `ListQueues`, which shares its name with SQS's.
    #[strum(serialize = "ListQueues")]
    ListStreamQueues,
    ListEventSourceMappings,
    GetFunctionConcurrency,
    GetFunctionConfiguration,
    ListTopics,
    ListSubscriptionsByTopic,
    GetSubscriptionAttributes,
    ListEventBuses,
    ListRules,
    ListTargetsByRule,
    ListPipes,
    DescribePipe,
    GetResources,
    DescribeScalingPolicies,
    DescribeScalableTargets,
    DescribeServices,
    DescribeAutoScalingGroups,
    LookupEvents,
    FilterLogEvents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    Expired,
    Credentials,
    /// An opt-in Region refuses the credentials.
    Region,
    Clock,
    Network,
    Timeout,
    Throttled,
    Service,
    Denied,
    /// The resource does not exist.
    Gone,
}

impl Fault {
    pub fn words(self) -> &'static str {
        match self {
            Self::Expired => "sign-in expired",
            Self::Credentials => "bad credentials",
            Self::Region => "Region not enabled",
            Self::Clock => "clock is wrong",
            Self::Network => "network error",
            Self::Timeout => "timed out",
            Self::Throttled => "throttled",
            Self::Service => "AWS error",
            Self::Denied => "access denied",
            Self::Gone => "does not exist",
        }
    }

    /// Whether the failure is an answer about one resource, which says nothing of how other calls will go.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Denied | Self::Gone)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub operation: Operation,
    pub cause: Fault,
    pub message: Text,
    /// Whether it came inside a successful call, which AWS charges for.
    pub is_billed: bool,
    /// Whether the endpoint has no such call, as an emulator of SQS alone has none of CloudWatch's.
    pub is_unimplemented: bool,
}

impl Failure {
    pub fn new(operation: Operation, cause: Fault, message: impl Into<Text>) -> Self {
        Self { operation, cause, message: message.into(), is_billed: false, is_unimplemented: false }
    }

    /// Whether a grant would help. None overrides an explicit deny, or an organisation's policy.
    pub fn can_be_granted(&self) -> bool {
        let is_final = ["explicit deny", "service control policy", "resource control policy"];
        self.cause == Fault::Denied && !is_final.iter().any(|words| self.message.contains(words))
    }

    pub fn billed(self) -> Self {
        Self { is_billed: true, ..self }
    }
}

/// A read that is failing now.
#[derive(Clone, Debug)]
pub struct Problem {
    pub target: TargetId,
    pub resource: Option<ResourceId>,
    pub failure: Failure,
    pub since: Time,
    /// Whether it hides a queue's or stream's state, rather than only some detail.
    pub blinding: bool,
}
