//! What is particular to each AWS service, behind one registry: its metrics, charts, settings, calls and rules.

mod dynamodb;
mod eventbridge;
mod freshness;
mod kinesis;
mod kms;
mod lambda;
mod metrics;
mod msk;
pub mod permissions;
pub mod pulse;
mod readers;
mod sns;
mod sqs;
#[cfg(test)]
pub(crate) mod testing;
pub mod workers;

pub use freshness::{awaits_metrics, case, has_freshness_changed};
pub use kinesis::{SHARD_BYTES_PER_SECOND, SHARD_RECORDS_PER_SECOND, shard_keys};
pub use lambda::describe_mapping;
pub use metrics::{
    Chart, Dimensions, Query, Spec, Statistic, billed_series, charts, has_unread_series, keys_of, publishes, query,
    spec, wanted,
};

pub use msk::DIMENSIONS as CONSUMER_GROUP_DIMENSIONS;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
pub use sqs::{audited, divergence_history, has_doubtful_role, is_consumed, returned_letters, role};

use crate::{
    model::{Aspect, Kind, Metric, Operation, Outlet, Resource, Scope, SeriesKey, Time},
    rules::{Assessment, Case},
};

/// The CloudWatch Logs pattern for lines that report an error. Its terms match in their own letter case only.
pub const ERROR_TERMS: &str = r#"?ERROR ?Error ?error ?Exception ?FATAL ?fatal ?panic ?"timed out" ?"Status: timeout""#;

/// A setting's name and its value, as shown.
pub type Setting = (&'static str, String);

/// One kind of resource.
pub struct Service {
    pub namespace: &'static str,
    specs: &'static [Spec],
    /// The dimension that holds the resource's name, if one does.
    pub named_by: Option<&'static str>,
    /// Any others that its metrics have.
    dimensions: fn(&Resource) -> Dimensions,
    /// The series that the rules need for this resource as it now stands.
    wanted: fn(&Resource) -> Vec<SeriesKey>,
    /// Counters that are all zero for as long as the resource rests, if any are enough to tell.
    pub probe: &'static [Metric],
    /// The series in which trouble first shows while it is busy, if a few are enough.
    pub pulse: &'static [Metric],
    /// The series whose earlier days show its routine.
    pub routine: &'static [Metric],
    /// The counter of what is sent to it, if its silence is judged.
    pub traffic: &'static [Metric],
    /// The call that lists them.
    pub list: Option<Operation>,
    /// The first call of each read that is not made of metrics.
    pub reads: &'static [(Aspect, Operation)],
    pub charts: &'static [Chart],
    pub settings: fn(&Resource) -> Vec<Setting>,
    /// The console's path and fragment for a resource.
    console: fn(&Resource) -> (&'static str, String),
    assess: fn(Case) -> Assessment,
}

impl Service {
    /// What a service has unless it says otherwise.
    const PLAIN: Self = Self {
        namespace: "",
        specs: &[],
        named_by: None,
        dimensions: |_| Vec::new(),
        wanted: |resource| metrics::all_of(service(resource.id.kind).specs),
        probe: &[],
        pulse: &[],
        routine: &[],
        traffic: &[],
        list: None,
        reads: &[],
        charts: &[],
        settings: |_| Vec::new(),
        console: |_| ("console", String::new()),
        assess: |_| Assessment::default(),
    };

    /// The first call of a read, if this kind has that aspect.
    pub fn operation(&self, aspect: Aspect) -> Option<Operation> {
        self.reads.iter().find(|(own, _)| *own == aspect).map(|&(_, operation)| operation)
    }
}

pub fn service(kind: Kind) -> &'static Service {
    match kind {
        Kind::Queue => &sqs::QUEUE,
        Kind::Stream => &kinesis::STREAM,
        Kind::Topic => &sns::TOPIC,
        Kind::Rule => &eventbridge::RULE,
        Kind::Pipe => &eventbridge::PIPE,
        Kind::ScheduleGroup => &eventbridge::SCHEDULE_GROUP,
        Kind::ConsumerGroup => &msk::CONSUMER_GROUP,
        Kind::Kms => &kms::QUOTA,
        Kind::TableStream => &dynamodb::TABLE_STREAM,
    }
}

/// Runs every rule that applies to the resource.
pub fn assess(case: Case) -> Assessment {
    let mut assessment = (service(case.resource.id.kind).assess)(case);
    workers::inform(&mut assessment, case);
    assessment
}

pub fn console_url(resource: &Resource) -> String {
    let (path, fragment) = (service(resource.id.kind).console)(resource);
    console_page(&resource.id.scope, path, &fragment)
}

/// The console's page for a log group, between two times. Its fragment is encoded twice, with `$` for `%`.
pub fn log_console_url(scope: &Scope, group: &str, (from, to): (Time, Time)) -> String {
    let [from, to] = [from, to].map(|at| at.epoch_seconds() * 1000);
    let group = url_part(&url_part(group)).replace('%', "$");
    console_page(
        scope,
        "cloudwatch",
        &format!("logsV2:log-groups/log-group/{group}/log-events$3Fstart$3D{from}$26end$3D{to}"),
    )
}

fn console_page(scope: &Scope, path: &str, fragment: &str) -> String {
    let domain = match scope.partition() {
        "aws-cn" => "console.amazonaws.cn",
        "aws-us-gov" => "console.amazonaws-us-gov.com",
        "aws-eusc" => "console.amazonaws-eusc.eu",
        _ => "console.aws.amazon.com",
    };
    format!("https://{region}.{domain}/{path}/home?region={region}#{fragment}", region = scope.region)
}

fn url_part(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

fn outlet_settings(name: &'static str, resource: &Resource) -> Vec<Setting> {
    let describe = |outlet: &Outlet| match &outlet.dead_letter {
        Some(queue) => format!("{}, DLQ {}", outlet.to, queue.name),
        None if outlet.is_private => format!("{}, DLQ unknown", outlet.to),
        None => format!("{}, no DLQ", outlet.to),
    };
    resource.outlets.iter().map(|outlet| (name, describe(outlet))).collect()
}
