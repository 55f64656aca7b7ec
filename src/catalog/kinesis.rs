use super::{Chart, Service, Setting, Spec, Statistic::Average, url_part};
use crate::model::{
    Metric::{
        IncomingBytes, IncomingRecords, IteratorAge, IteratorAgeAverage, ReadRecords, ReadThrottleShare, ReaderLag,
        ReaderRecords, ShardBytes, ShardIteratorAge, ShardRecords, WriteThrottles,
    },
    Resource, SeriesKey,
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
        Spec::counter(ShardRecords, "IncomingRecords", "").for_each("ShardId"),
        Spec::counter(ShardBytes, "IncomingBytes", "").for_each("ShardId"),
        Spec::gauge(ShardIteratorAge, "IteratorAgeMilliseconds", "").in_milliseconds().for_each("ShardId"),
    ],
    named_by: Some("StreamName"),
    dimensions: |_| Vec::new(),
    wanted,
    // A reader can be far behind on a stream that nothing writes to any more.
    activity: None,
    charts: &[
        Chart::new("Lag", Unit::Seconds, &[IteratorAge, IteratorAgeAverage, ReaderLag]),
        Chart::new("Records", Unit::PerSecond, &[IncomingRecords, ReadRecords, ReaderRecords, WriteThrottles]),
        Chart::new("Bytes a second", Unit::BytesPerSecond, &[IncomingBytes]),
        Chart::new("Reads", Unit::Share, &[ReadThrottleShare]),
    ],
    settings,
    console: |stream| ("kinesis", format!("/streams/details/{}/monitoring", url_part(&stream.id.name))),
};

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
    let readers = stream.readers.iter().flat_map(|reader| [ReaderLag.of(reader), ReaderRecords.of(reader)]);
    own.into_iter().map(SeriesKey::from).chain(readers).collect()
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
