//! The IAM action behind each operation, and what is lost without it.

use super::service;
use crate::model::{Aspect, Failure, Fault, Kind, Operation, Survey};

/// When an operation is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Part of signing in, and not granted by the policy that queuewatch runs under.
    SignIn,
    Always,
    /// While any of these kinds is watched.
    For(&'static [Kind]),
    /// Granted only on request, because its replies can hold secrets.
    OptIn(Extra),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Extra {
    Changes,
    Logs,
    FunctionTimeouts,
}

#[derive(Clone, Copy, Debug)]
pub struct Permission {
    pub service: &'static str,
    pub need: Need,
    /// Completes "Without it, ...".
    pub without: &'static str,
}

pub fn permission(operation: Operation) -> Permission {
    use Operation as Op;
    const QUEUES: Need = Need::For(&[Kind::Queue]);
    /// Each of these brings its DLQs along.
    const DEAD_LETTERS: Need =
        Need::For(&[Kind::Queue, Kind::Stream, Kind::Topic, Kind::Rule, Kind::Pipe, Kind::TableStream]);
    const STREAMS: Need = Need::For(&[Kind::Stream]);
    const CONSUMED: Need = Need::For(&[Kind::Queue, Kind::Stream, Kind::TableStream]);
    const TOPICS: Need = Need::For(&[Kind::Topic]);
    const RULES: Need = Need::For(&[Kind::Rule]);
    const PIPES: Need = Need::For(&[Kind::Pipe]);
    const UNLISTED: Need = Need::For(&[Kind::Stream, Kind::ScheduleGroup, Kind::ConsumerGroup]);
    let (service, need, without) = match operation {
        Op::GetCallerIdentity => ("sts", Need::SignIn, "the account number is taken from the queues"),
        Op::AssumeRole => ("sts", Need::SignIn, "the profile's role cannot be used"),
        Op::ListAccounts => ("organizations", Need::SignIn, "a target's accounts must be given by their ids"),
        Op::DescribeAlarmHistory => ("cloudwatch", Need::Always, "a backtest is not compared with your alarms"),
        Op::GetMetricData => ("cloudwatch", Need::Always, "there are no ages or causes, only what live counts show"),
        Op::ListMetrics => {
            ("cloudwatch", UNLISTED, "schedule groups, MSK consumer groups and deregistered readers are not found")
        }
        Op::DescribeAlarms => ("cloudwatch", Need::Always, "existing alarms are not shown or audited"),
        Op::ListQueues => ("sqs", QUEUES, "only queues given by URL or ARN are watched"),
        Op::GetQueueAttributes => ("sqs", DEAD_LETTERS, "a queue has no counts or settings, and is unknown"),
        Op::ListQueueTags => ("sqs", DEAD_LETTERS, "queues have no tags where tag:GetResources fails"),
        Op::ListDeadLetterSourceQueues => ("sqs", QUEUES, "a DLQ watched without its source looks like a plain queue"),
        Op::ListMessageMoveTasks => ("sqs", DEAD_LETTERS, "a running redrive's progress is not shown"),
        Op::ListStreams => ("kinesis", STREAMS, "only streams given by ARN are watched"),
        Op::DescribeStreamSummary => ("kinesis", STREAMS, "a stream has no retention or capacity, and is unknown"),
        Op::ListStreamConsumers => ("kinesis", STREAMS, "a stream with fan-out readers is unknown"),
        Op::ListShards => ("kinesis", STREAMS, "the hottest shards are not shown"),
        Op::ListTagsForStream => ("kinesis", STREAMS, "streams have no tags where tag:GetResources fails"),
        Op::ListStreamQueues => ("kinesis", STREAMS, "a stream that Kinesis queues read is unknown"),
        Op::ListEventSourceMappings => {
            ("lambda", CONSUMED, "Lambda consumers and table streams are not shown or diagnosed")
        }
        Op::GetFunctionConcurrency => ("lambda", CONSUMED, "reserved concurrency is not checked"),
        Op::GetFunctionConfiguration => {
            ("lambda", Need::OptIn(Extra::FunctionTimeouts), "function timeouts are not audited")
        }
        Op::ListTopics => ("sns", TOPICS, "topics are not watched"),
        Op::ListSubscriptionsByTopic => ("sns", TOPICS, "topics are not linked to their subscribers"),
        Op::GetSubscriptionAttributes => ("sns", TOPICS, "subscriptions and their DLQs are not linked"),
        Op::ListEventBuses | Op::ListRules => ("events", RULES, "rules are not watched"),
        Op::ListTargetsByRule => ("events", RULES, "rules are not linked to their targets and DLQs"),
        Op::ListPipes => ("pipes", PIPES, "pipes are not watched"),
        Op::DescribePipe => ("pipes", PIPES, "a stream pipe's DLQ is not linked"),
        Op::GetResources => ("tag", Need::Always, "tags are read one by one, and only for queues and streams"),
        Op::DescribeScalingPolicies => {
            ("application-autoscaling", QUEUES, "ECS services are found only through alarms, tags and `worker`")
        }
        Op::DescribeScalableTargets => ("application-autoscaling", QUEUES, "a service's maximum is not shown"),
        Op::DescribeServices => ("ecs", QUEUES, "a service's tasks and deployments are not shown"),
        Op::DescribeAutoScalingGroups => ("autoscaling", QUEUES, "a group's instances are not shown"),
        Op::LookupEvents => {
            ("cloudtrail", Need::OptIn(Extra::Changes), "suspects come only from times of modification and deployment")
        }
        Op::FilterLogEvents => ("logs", Need::OptIn(Extra::Logs), "the errors screen offers only a command and a link"),
    };
    Permission { service, need, without }
}

/// The IAM action, such as `sqs:ListQueues`.
pub fn action(operation: Operation) -> String {
    format!("{}:{}", permission(operation).service, <&str>::from(operation))
}

/// Whether the policy for this set-up must grant the operation.
pub fn is_needed(operation: Operation, kinds: &[Kind], extras: &[Extra]) -> bool {
    match permission(operation).need {
        Need::SignIn => false,
        Need::Always => true,
        Need::For(any) => any.iter().any(|kind| kinds.contains(kind)),
        Need::OptIn(extra) => extras.contains(&extra),
    }
}

/// The first operation that a survey calls.
pub fn survey_operation(survey: Survey) -> Operation {
    match survey {
        Survey::Identity => Operation::GetCallerIdentity,
        Survey::Mappings => Operation::ListEventSourceMappings,
        Survey::Alarms => Operation::DescribeAlarms,
        Survey::Tags => Operation::GetResources,
        Survey::ScalingPolicies => Operation::DescribeScalingPolicies,
        Survey::Trail => Operation::LookupEvents,
        Survey::Readers => Operation::ListMetrics,
        Survey::StreamQueues => Operation::ListStreamQueues,
        Survey::List(kind) => service(kind).list.unwrap_or(Operation::ListMetrics),
    }
}

/// The first operation that a read calls.
pub fn read_operation(kind: Kind, aspect: Aspect) -> Operation {
    service(kind).operation(aspect).unwrap_or(Operation::GetMetricData)
}

/// What to do about a read that fails.
pub fn advice(failure: &Failure) -> String {
    let action = action(failure.operation);
    match failure.cause {
        Fault::Denied if !failure.can_be_granted() => {
            format!("A policy denies {action} in a way that no grant overrides. Ask whoever owns that policy.")
        }
        Fault::Denied => format!("Grant {action}; `queuewatch iam-policy` prints the whole policy."),
        Fault::Expired | Fault::Credentials => "Renew the credentials; reads resume without a restart.".into(),
        Fault::Region => "Enable the Region for the account, or stop watching it.".into(),
        Fault::Gone => "Check the name, account and Region.".into(),
        _ => "Reads are being retried; `queuewatch doctor` tries each one.".into(),
    }
}
