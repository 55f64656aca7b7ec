//! What takes work from a queue or a stream.

use super::{Endpoint, ResourceId, Text, Time};

/// A Lambda event source mapping.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a mapping")]
pub struct Mapping {
    pub uuid: Text,
    /// `None` for a source that is not watched, such as Amazon MQ. Its failure destination is still a DLQ.
    pub source: Option<ResourceId>,
    pub function: Text,
    /// `None` when looking back to before its last change.
    pub state: Option<Text>,
    pub modified: Option<Time>,
    /// What a stream mapping last reported, if it was a problem.
    pub problem: Option<Text>,
    pub batch_size: u32,
    /// Seconds.
    pub batch_window: u32,
    pub max_concurrency: Option<u32>,
    pub reports_item_failures: bool,
    pub filtered: bool,
    /// For a stream: whether attempts or record age are limited.
    pub retries_limited: bool,
    pub max_retries: Option<u32>,
    /// For a stream: whether a batch that fails is split in two, and whether it began at the newest record.
    pub bisects: Option<bool>,
    pub starts_at_latest: bool,
    /// Whether its last change of state was Lambda's own doing.
    pub was_changed_by_lambda: bool,
    pub on_failure: Option<Endpoint>,
    /// The alias or version that it invokes, which can have a timeout of its own.
    pub qualifier: Option<Text>,
    /// The fan-out reader through which it reads a stream.
    pub reader: Option<Text>,
    /// Provisioned pollers cannot be combined with a maximum concurrency.
    pub has_provisioned_pollers: bool,
    /// Whether it publishes event counts of its own.
    pub has_metrics: bool,
    /// Filters that are encrypted with a customer's key are left out of the list.
    pub hides_filters: bool,
    /// Whether its function has other mappings, whose work is then mixed into the function's metrics.
    pub shares_function: bool,
}

impl Mapping {
    /// An enabled mapping with Lambda's defaults for a queue.
    pub fn new(uuid: Text, source: ResourceId, function: Text) -> Self {
        Self {
            uuid,
            source: Some(source),
            function,
            state: Some("Enabled".into()),
            modified: None,
            problem: None,
            batch_size: 10,
            batch_window: 0,
            max_concurrency: None,
            reports_item_failures: false,
            filtered: false,
            retries_limited: false,
            max_retries: None,
            bisects: None,
            starts_at_latest: false,
            was_changed_by_lambda: false,
            on_failure: None,
            qualifier: None,
            reader: None,
            has_provisioned_pollers: false,
            has_metrics: false,
            hides_filters: false,
            shares_function: false,
        }
    }

    pub fn is_disabled(&self) -> bool {
        matches!(self.state.as_deref(), Some("Disabled" | "Disabling"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    pub name: Text,
    pub reserved_concurrency: Option<u32>,
    /// Seconds. Read only on request, because the reply also holds the function's environment.
    pub timeout: Option<u32>,
}

/// A fan-out reader or a Kinesis queue, as found across a whole Region.
#[derive(Clone, Debug, PartialEq)]
pub struct StreamReader {
    /// The stream's name.
    pub stream: Text,
    pub name: Text,
    /// Present for a Kinesis queue, whose metrics are published under it.
    pub queue_id: Option<Text>,
}
