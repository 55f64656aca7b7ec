//! Kinesis data streams.

mod stream;
#[cfg(test)]
mod tests;

use super::{Chart, Dimensions, Service, Setting, Spec, Statistic::Average, url_part};
use crate::model::{
    Aspect,
    Metric::{
        AcknowledgedRecords, ApplicationLag, FunctionErrors, FunctionLag, IncomingBytes, IncomingRecords, IteratorAge,
        IteratorAgeAverage, MappingDiverted, MappingDropped, QueuedDeadLetters, QueuedRecords, ReadRecords,
        ReadThrottleShare, ReaderLag, ReaderRecords, ShardBytes, ShardIteratorAge, ShardRecords, WriteThrottles,
    },
    Operation, Resource, SeriesKey, Text,
    units::{Unit, exact_duration},
};

/// What one shard accepts.
pub const SHARD_BYTES_PER_SECOND: f64 = 1_048_576.0;
pub const SHARD_RECORDS_PER_SECOND: f64 = 1000.0;

pub static STREAM: Service = Service {
    namespace: "AWS/Kinesis",
    specs: &[
        Spec::gauge(IteratorAge, "GetRecords.IteratorAgeMilliseconds", "worst shard").in_milliseconds(),
        Spec::new(IteratorAgeAverage, "GetRecords.IteratorAgeMilliseconds", Average, "average").in_milliseconds(),
        Spec::counter(IncomingRecords, "IncomingRecords", "written"),
        Spec::counter(IncomingBytes, "IncomingBytes", "written"),
        Spec::counter(ReadRecords, "GetRecords.Records", "polled"),
        Spec::counter(WriteThrottles, "WriteProvisionedThroughputExceeded", "rejected"),
        Spec::new(ReadThrottleShare, "ReadProvisionedThroughputExceeded", Average, "throttled"),
        Spec::gauge(ReaderLag, "SubscribeToShardEvent.MillisBehindLatest", "")
            .in_milliseconds()
            .for_each("ConsumerName"),
        Spec::counter(ReaderRecords, "SubscribeToShardEvent.Records", "").for_each("ConsumerName"),
        // Capped at a million.
        Spec::gauge(QueuedRecords, "VisibleQueueRecords", "").apart(queue),
        Spec::counter(AcknowledgedRecords, "AcknowledgedQueueRecords", "").apart(queue),
        Spec::gauge(QueuedDeadLetters, "VisibleDeadLetterQueueRecords", "dead letters").apart(queue),
        // KCL publishes this under the application's own name, for all its shards together.
        Spec::gauge(ApplicationLag, "MillisBehindLatest", "")
            .in_milliseconds()
            .apart(|_, _| vec![("Operation", "ApplicationTracker".into())]),
        Spec::counter(ShardRecords, "IncomingRecords", "").for_each("ShardId"),
        Spec::counter(ShardBytes, "IncomingBytes", "").for_each("ShardId"),
        Spec::gauge(ShardIteratorAge, "IteratorAgeMilliseconds", "").in_milliseconds().for_each("ShardId"),
    ],
    named_by: Some("StreamName"),

    wanted,
    // There is no probe: a reader can be far behind on a stream that nothing writes to any more.
    pulse: &[
        IteratorAge,
        ReaderLag,
        FunctionLag,
        QueuedRecords,
        IncomingRecords,
        WriteThrottles,
        FunctionErrors,
        MappingDropped,
        MappingDiverted,
        ApplicationLag,
        QueuedDeadLetters,
    ],
    routine: &[IteratorAge, ApplicationLag, ReaderLag, FunctionLag, IncomingRecords],
    traffic: &[IncomingRecords],
    list: Some(Operation::ListStreams),
    reads: &[
        (Aspect::Settings, Operation::DescribeStreamSummary),
        (Aspect::Tags, Operation::ListTagsForStream),
        (Aspect::Readers, Operation::ListStreamConsumers),
        (Aspect::Shards, Operation::ListShards),
        (Aspect::Functions, Operation::GetFunctionConcurrency),
    ],
    charts: &[
        Chart::new("Lag", Unit::Seconds, &[IteratorAge, IteratorAgeAverage, ReaderLag, FunctionLag, ApplicationLag]),
        Chart::new(
            "Records",
            Unit::PerSecond,
            &[IncomingRecords, ReadRecords, ReaderRecords, AcknowledgedRecords, WriteThrottles],
        ),
        Chart::new("Bytes a second", Unit::BytesPerSecond, &[IncomingBytes]),
        Chart::new("Reads", Unit::Share, &[ReadThrottleShare]),
        Chart::new("Queued", Unit::Count, &[QueuedRecords, QueuedDeadLetters]),
    ],
    settings,
    console: |stream| ("kinesis", format!("/streams/details/{}/monitoring", url_part(&stream.id.name))),
    assess: stream::assess,
    ..Service::PLAIN
};

fn queue(stream: &Resource, name: &Text) -> Dimensions {
    let id =
        stream.seen_readers.iter().filter(|reader| reader.name == *name).find_map(|reader| reader.queue_id.clone());
    vec![("QueueId", id.unwrap_or_default()), ("QueueName", name.clone())]
}

fn wanted(stream: &Resource) -> Vec<SeriesKey> {
    let own = [
        IteratorAge,
        IteratorAgeAverage,
        IncomingRecords,
        IncomingBytes,
        ReadRecords,
        WriteThrottles,
        ReadThrottleShare,
    ];
    let queues = stream
        .stream_queues()
        .flat_map(|queue| [QueuedRecords, AcknowledgedRecords, QueuedDeadLetters].map(|it| it.of(queue)));
    let applications = stream.applications().map(|name| ApplicationLag.of(name));
    let readers = stream.fan_out_readers().flat_map(|reader| [ReaderLag.of(reader), ReaderRecords.of(reader)]);
    own.into_iter().map(SeriesKey::from).chain(readers).chain(queues).chain(applications).collect()
}

pub fn shard_keys(stream: &Resource) -> Vec<SeriesKey> {
    stream.shards.iter().flat_map(|shard| [ShardRecords, ShardBytes, ShardIteratorAge].map(|m| m.of(shard))).collect()
}

fn settings(resource: &Resource) -> Vec<Setting> {
    let Some(stream) = resource.stream() else { return Vec::new() };
    vec![
        ("capacity", if stream.on_demand { "on demand" } else { "provisioned" }.into()),
        ("open shards", stream.open_shards.to_string()),
        ("retention", exact_duration(stream.retention.into())),
        ("shard metrics", if stream.shard_metrics { "on" } else { "off" }.into()),
    ]
}
