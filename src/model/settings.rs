//! How resources are set up. Only what a rule or a screen uses is kept, so nothing here is a secret.

use std::fmt;

use super::{Arn, ResourceId, Text, Time, WorkerId};

#[derive(Clone, Debug, PartialEq)]
pub enum Settings {
    Queue(QueueSettings),
    Stream(StreamSettings),
    Rule(RuleSettings),
    Pipe(PipeSettings),
    ConsumerGroup(ConsumerGroupSettings),
}

/// Durations are in seconds.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a queue")]
pub struct QueueSettings {
    pub visibility_timeout: u32,
    pub retention: u32,
    pub delay: u32,
    pub receive_wait: u32,
    pub fifo: bool,
    pub high_throughput: bool,
    pub redrive: Option<RedrivePolicy>,
    /// The only queues that may dead-letter into this one; `None` allows all.
    pub allowed_sources: Option<Vec<ResourceId>>,
    pub kms_key: Option<Text>,
    pub sqs_encrypted: bool,
    pub open_to_anyone: bool,
    /// Services that the queue policy admits on behalf of any account.
    pub open_to_services: Vec<Text>,
    /// The sources that its policy lets SNS send for, which may be globs. `None` if it has no policy.
    pub admitted_topics: Option<Vec<Text>>,
    /// When its attributes were last set, if that was after it was made.
    pub modified: Option<Time>,
}

impl QueueSettings {
    pub fn has_aws_managed_key(&self) -> bool {
        self.kms_key.as_ref().is_some_and(|key| key.ends_with("alias/aws/sqs"))
    }
}

impl Default for QueueSettings {
    /// What SQS gives a new queue.
    fn default() -> Self {
        Self {
            visibility_timeout: 30,
            retention: 4 * 86_400,
            delay: 0,
            receive_wait: 0,
            fifo: false,
            high_throughput: false,
            redrive: None,
            allowed_sources: None,
            kms_key: None,
            sqs_encrypted: true,
            open_to_anyone: false,
            open_to_services: Vec::new(),
            admitted_topics: None,
            modified: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RedrivePolicy {
    pub queue: ResourceId,
    pub max_receives: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a stream")]
pub struct StreamSettings {
    pub open_shards: u32,
    /// Seconds.
    pub retention: u32,
    pub on_demand: bool,
    pub shard_metrics: bool,
    /// Registered fan-out readers, where the reply counts them.
    pub reader_count: Option<u32>,
    /// Kinesis queues that read it. They are not among the fan-out readers.
    pub queue_count: u32,
    /// Whether Kinesis spreads records over the shards itself, whatever their keys.
    pub ignores_keys: bool,
    /// Whether it is encrypted with a KMS key, and so uses the KMS quota.
    pub is_encrypted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RuleSettings {
    pub bus: Text,
    pub name: Text,
    /// `None` when looking back.
    pub enabled: Option<bool>,
    /// Whether an AWS service made it, so that the user cannot change it.
    pub is_managed: bool,
    /// Whether it runs on a schedule, and so may not run for days.
    pub is_scheduled: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PipeSettings {
    pub state: Text,
    pub reason: Option<Text>,
    pub source: Endpoint,
    pub target: Endpoint,
}

impl PipeSettings {
    /// A failed update or deletion leaves a pipe running, so those are not counted.
    pub fn is_halted(&self) -> bool {
        matches!(self.state.as_str(), "STOPPED" | "CREATE_FAILED" | "CREATE_ROLLBACK_FAILED" | "START_FAILED")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConsumerGroupSettings {
    pub cluster: Text,
    pub group: Text,
    pub topic: Text,
}

impl ConsumerGroupSettings {
    pub fn name(&self) -> String {
        format!("{}/{}/{}", self.cluster, self.group, self.topic)
    }
}

/// The far end of a delivery.
#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    Resource(ResourceId),
    Function(Text),
    /// Only the protocol or service: an address can be personal, and a URL can hold a secret.
    Other(Text),
}

impl Endpoint {
    pub fn from_arn(arn: &str) -> Self {
        if let Some(id) = ResourceId::from_arn(arn) {
            return Self::Resource(id);
        }
        match Arn::parse(arn) {
            Some(Arn { service: "lambda", resource, .. }) => Self::Function(function_name(resource).into()),
            Some(Arn { service, .. }) => Self::Other(service.into()),
            None => Self::Other("external".into()),
        }
    }

    pub fn resource(&self) -> Option<&ResourceId> {
        if let Self::Resource(id) = self { Some(id) } else { None }
    }
}

/// The name in `function:name`, which may go on to an alias or version.
fn function_name(arn_resource: &str) -> &str {
    arn_resource.split(':').nth(1).unwrap_or(arn_resource)
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(id) => id.name.fmt(f),
            Self::Function(name) => name.fmt(f),
            Self::Other(service) => write!(f, "{service} endpoint"),
        }
    }
}

/// A subscription, or the target of a rule or pipe.
#[derive(Clone, Debug, PartialEq)]
pub struct Outlet {
    pub to: Endpoint,
    pub dead_letter: Option<ResourceId>,
    /// Another account owns it, and does not show whether it has a DLQ.
    pub is_private: bool,
}

impl Outlet {
    pub fn new(to: Endpoint, dead_letter: Option<ResourceId>) -> Self {
        Self { to, dead_letter, is_private: false }
    }

    pub fn lacks_dlq(&self) -> bool {
        self.dead_letter.is_none() && !self.is_private
    }
}

/// A running move of messages out of a dead-letter queue.
#[derive(Clone, Debug, PartialEq)]
pub struct Redrive {
    pub moved: u64,
    pub total: Option<u64>,
    pub started: Option<Time>,
}

impl Redrive {
    pub fn left(&self) -> Option<u64> {
        Some(self.total?.saturating_sub(self.moved))
    }

    /// Messages a second, from its start to `at`.
    pub fn rate(&self, at: Time) -> Option<f64> {
        Some(self.moved as f64 / at.since(self.started?).max(1) as f64)
    }
}

/// A CloudWatch alarm on one metric of a resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Alarm {
    pub name: Text,
    pub state: Text,
    pub resource: ResourceId,
    pub metric: Text,
    pub doubt: Option<Doubt>,
    /// What its actions scale.
    pub scales: Vec<WorkerId>,
}

impl Alarm {
    /// The name of its resource, if it is a query over many.
    pub const EVERY: &str = "*";
}

/// Why an alarm cannot fire, or cannot be told to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    NoSuchMetric,
    UnderZero,
    /// It can fire, and has no action or has its actions turned off.
    TellsNobody,
    /// It is a query whose resources cannot be worked out here.
    Unreadable,
}
