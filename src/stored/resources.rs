//! How resources are set up, and what consumes them.

use super::{
    format::{stored_enum, stored_struct},
    names::Doubt,
};
use crate::model::{ResourceId, Text, Time};

stored_enum!(Settings as "snake_case" {
    Queue(queue: QueueSettings),
    Stream(stream: StreamSettings),
    Rule(rule: RuleSettings),
    Pipe(pipe: PipeSettings),
    ConsumerGroup(group: ConsumerGroupSettings),
});

stored_struct!(QueueSettings {
    visibility_timeout: u32,
    retention: u32,
    delay: u32,
    receive_wait: u32,
    fifo: bool,
    high_throughput: bool,
    redrive: Option<RedrivePolicy>,
    allowed_sources: Option<Vec<ResourceId>>,
    kms_key: Option<Text>,
    sqs_encrypted: bool,
    open_to_anyone: bool,
    open_to_services: Vec<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    admitted_topics: Option<Vec<Text>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    modified: Option<Time>,
});

stored_struct!(RedrivePolicy { queue: ResourceId, max_receives: u32 });

stored_struct!(StreamSettings {
    open_shards: u32,
    retention: u32,
    on_demand: bool,
    shard_metrics: bool,
    reader_count: Option<u32>,
    #[serde(default)]
    queue_count: u32,
    #[serde(default)]
    ignores_keys: bool,
    #[serde(default)]
    is_encrypted: bool,
});

stored_struct!(RuleSettings {
    bus: Text,
    name: Text,
    enabled: Option<bool>,
    #[serde(default)]
    is_managed: bool,
    #[serde(default)]
    is_scheduled: bool,
});

stored_struct!(PipeSettings {
    state: Text,
    reason: Option<Text>,
    source: Endpoint,
    target: Endpoint,
});

stored_struct!(ConsumerGroupSettings { cluster: Text, group: Text, topic: Text });

stored_enum!(Endpoint as "snake_case" {
    Resource(id: ResourceId),
    Function(name: Text),
    Other(service: Text),
});

stored_struct!(Outlet {
    to: Endpoint,
    dead_letter: Option<ResourceId>,
    #[serde(default)]
    is_private: bool,
});

stored_struct!(Redrive {
    moved: u64,
    total: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    started: Option<Time>,
});

stored_struct!(Alarm {
    name: Text,
    state: Text,
    resource: ResourceId,
    metric: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    doubt: Option<Doubt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scales: Vec<WorkerId>,
});

stored_struct!(Mapping {
    uuid: Text,
    source: Option<ResourceId>,
    function: Text,
    state: Option<Text>,
    modified: Option<Time>,
    problem: Option<Text>,
    batch_size: u32,
    batch_window: u32,
    max_concurrency: Option<u32>,
    reports_item_failures: bool,
    filtered: bool,
    retries_limited: bool,
    on_failure: Option<Endpoint>,
    #[serde(default)]
    qualifier: Option<Text>,
    #[serde(default)]
    reader: Option<Text>,
    #[serde(default)]
    has_provisioned_pollers: bool,
    #[serde(default)]
    has_metrics: bool,
    #[serde(default)]
    hides_filters: bool,
    #[serde(default)]
    shares_function: bool,
    #[serde(default)]
    max_retries: Option<u32>,
    #[serde(default)]
    bisects: Option<bool>,
    #[serde(default)]
    starts_at_latest: bool,
    #[serde(default)]
    was_changed_by_lambda: bool,
});

stored_struct!(Function {
    name: Text,
    reserved_concurrency: Option<u32>,
    timeout: Option<u32>,
});

stored_struct!(StreamReader {
    stream: Text,
    name: Text,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    queue_id: Option<Text>,
});

stored_enum!(WorkerId as "snake_case" {
    EcsService { cluster: Text, name: Text },
    AutoScalingGroup(name: Text),
    KclApplication(name: Text),
});

stored_struct!(Scaling { queue: ResourceId, worker: WorkerId });

stored_struct!(Fleet {
    id: WorkerId,
    desired: u32,
    running: u32,
    maximum: Option<u32>,
    is_suspended: bool,
    rollout: Option<Rollout>,
});

stored_struct!(Rollout {
    started: Time,
    is_complete: bool,
    has_failed: bool,
    failed_tasks: u32,
    task: Text,
    replaces: Option<Text>,
});
