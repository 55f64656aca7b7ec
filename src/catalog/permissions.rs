//! The IAM action behind each operation, and what is lost without it.

use crate::model::{Aspect, Kind, Operation, Survey};

/// When an operation is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Part of signing in, and not granted by the policy that queuewatch runs under.
    SignIn,
    Always,
    /// While any of these kinds is watched.
    For(&'static [Kind]),
    /// Only with `--function-timeouts`.
    OptIn,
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
    const DEAD_LETTERS: Need = Need::For(&[Kind::Queue, Kind::Stream, Kind::Topic, Kind::Rule, Kind::Pipe]);
    const STREAMS: Need = Need::For(&[Kind::Stream]);
    const CONSUMED: Need = Need::For(&[Kind::Queue, Kind::Stream]);
    const TOPICS: Need = Need::For(&[Kind::Topic]);
    const RULES: Need = Need::For(&[Kind::Rule]);
    const PIPES: Need = Need::For(&[Kind::Pipe]);
    const UNLISTED: Need = Need::For(&[Kind::ScheduleGroup, Kind::ConsumerGroup]);
    let (service, need, without) = match operation {
        Op::GetCallerIdentity => ("sts", Need::SignIn, "the account number is taken from the queues"),
        Op::AssumeRole => ("sts", Need::SignIn, "the profile's role cannot be used"),
        Op::GetMetricData => ("cloudwatch", Need::Always, "there are no ages, rates or diagnoses, only live counts"),
        Op::ListMetrics => ("cloudwatch", UNLISTED, "schedule groups and MSK consumer groups are not found"),
        Op::DescribeAlarms => ("cloudwatch", Need::Always, "existing alarms are not shown or audited"),
        Op::ListQueues => ("sqs", QUEUES, "only queues given by URL or ARN are watched"),
        Op::GetQueueAttributes => ("sqs", DEAD_LETTERS, "a queue has no counts or settings, and is unknown"),
        Op::ListQueueTags => ("sqs", DEAD_LETTERS, "queues have no owner or runbook, and cannot be chosen by tag"),
        Op::ListDeadLetterSourceQueues => ("sqs", QUEUES, "a DLQ watched without its source looks like a plain queue"),
        Op::ListMessageMoveTasks => ("sqs", DEAD_LETTERS, "a running redrive's progress is not shown"),
        Op::ListStreams => ("kinesis", STREAMS, "only streams given by ARN are watched"),
        Op::DescribeStreamSummary => ("kinesis", STREAMS, "a stream has no retention or capacity, and is unknown"),
        Op::ListStreamConsumers => ("kinesis", STREAMS, "a stream with fan-out readers is unknown"),
        Op::ListShards => ("kinesis", STREAMS, "the hottest shards are not shown"),
        Op::ListTagsForStream => ("kinesis", STREAMS, "streams have no owner or runbook, and cannot be chosen by tag"),
        Op::ListEventSourceMappings => ("lambda", CONSUMED, "Lambda consumers are not shown or diagnosed"),
        Op::GetFunctionConcurrency => ("lambda", CONSUMED, "reserved concurrency is not checked"),
        Op::GetFunctionConfiguration => ("lambda", Need::OptIn, "function timeouts are not audited"),
        Op::ListTopics => ("sns", TOPICS, "topics are not watched"),
        Op::ListSubscriptionsByTopic => ("sns", TOPICS, "topics are not linked to their subscribers"),
        Op::GetSubscriptionAttributes => ("sns", TOPICS, "subscriptions and their DLQs are not linked"),
        Op::ListEventBuses | Op::ListRules => ("events", RULES, "rules are not watched"),
        Op::ListTargetsByRule => ("events", RULES, "rules are not linked to their targets and DLQs"),
        Op::ListPipes => ("pipes", PIPES, "pipes are not watched"),
        Op::DescribePipe => ("pipes", PIPES, "a stream pipe's DLQ is not linked"),
    };
    Permission { service, need, without }
}

/// The IAM action, such as `sqs:ListQueues`.
pub fn action(operation: Operation) -> String {
    format!("{}:{}", permission(operation).service, <&str>::from(operation))
}

/// Whether the policy for this set-up must grant the operation.
pub fn is_needed(operation: Operation, kinds: &[Kind], function_timeouts: bool) -> bool {
    match permission(operation).need {
        Need::SignIn => false,
        Need::Always => true,
        Need::For(any) => any.iter().any(|kind| kinds.contains(kind)),
        Need::OptIn => function_timeouts,
    }
}

/// The first operation that a survey calls.
pub fn survey_operation(survey: Survey) -> Operation {
    match survey {
        Survey::Identity => Operation::GetCallerIdentity,
        Survey::Mappings => Operation::ListEventSourceMappings,
        Survey::Alarms => Operation::DescribeAlarms,
        Survey::List(Kind::Queue) => Operation::ListQueues,
        Survey::List(Kind::Stream) => Operation::ListStreams,
        Survey::List(Kind::Topic) => Operation::ListTopics,
        Survey::List(Kind::Rule) => Operation::ListEventBuses,
        Survey::List(Kind::Pipe) => Operation::ListPipes,
        Survey::List(Kind::ScheduleGroup | Kind::ConsumerGroup | Kind::Kms) => Operation::ListMetrics,
    }
}

/// The first operation that a read calls.
pub fn read_operation(kind: Kind, aspect: Aspect) -> Operation {
    match (aspect, kind) {
        (Aspect::Settings, Kind::Stream) => Operation::DescribeStreamSummary,
        (Aspect::Settings, _) => Operation::GetQueueAttributes,
        (Aspect::Tags, Kind::Stream) => Operation::ListTagsForStream,
        (Aspect::Tags, _) => Operation::ListQueueTags,
        (Aspect::Outlets, Kind::Topic) => Operation::ListSubscriptionsByTopic,
        (Aspect::Outlets, Kind::Pipe) => Operation::DescribePipe,
        (Aspect::Outlets, _) => Operation::ListTargetsByRule,
        (Aspect::Shards, _) => Operation::ListShards,
        (Aspect::Readers, _) => Operation::ListStreamConsumers,
        (Aspect::Functions, _) => Operation::GetFunctionConcurrency,
        (Aspect::Sources, _) => Operation::ListDeadLetterSourceQueues,
        (Aspect::Redrive, _) => Operation::ListMessageMoveTasks,
        (Aspect::Metrics | Aspect::Activity | Aspect::EarlierDays | Aspect::History | Aspect::ShardMetrics, _) => {
            Operation::GetMetricData
        }
    }
}
