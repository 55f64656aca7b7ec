use strum::EnumCount;

use super::{HOUR, MINUTE, Seconds, Series, Text, Time};

/// A CloudWatch metric with one statistic. The services gives each its AWS name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount)]
pub enum Metric {
    OldestAge,
    Visible,
    InFlight,
    Delayed,
    Sent,
    Received,
    Deleted,
    EmptyReceives,
    BusyGroups,
    NoisyGroups,
    QuietAge,
    QuietVisible,
    Duplicates,

    IteratorAge,
    IteratorAgeAverage,
    IncomingRecords,
    IncomingBytes,
    ReadRecords,
    WriteThrottles,
    ReadThrottleShare,
    ReaderLag,
    ReaderRecords,
    ShardRecords,
    ShardBytes,
    ShardIteratorAge,
    QueuedRecords,
    AcknowledgedRecords,

    Invocations,
    FunctionErrors,
    FunctionThrottles,
    Concurrency,
    FunctionDuration,
    FunctionLag,
    MappingInvoked,
    MappingFailed,
    MappingDropped,
    MappingDiverted,
    ApplicationLag,
    QueuedDeadLetters,

    Published,
    Delivered,
    DeliveriesFailed,
    Redriven,
    RedrivesFailed,
    FilteredOut,

    RuleTriggers,
    RuleInvocations,
    RuleFailures,
    RuleRetries,
    RuleThrottles,
    RuleDeadLetters,
    RuleDeadLettersFailed,

    PipeEvents,
    PipeFailures,
    PipePartialFailures,

    ScheduleAttempts,
    ScheduleErrors,
    ScheduleDrops,
    ScheduleDeadLetters,

    OffsetLag,
    TimeLag,

    KmsCalls,
}

/// Names a series of a resource. `part` is the reader, shard or function that it describes, if any.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SeriesKey {
    pub metric: Metric,
    pub part: Option<Text>,
}

impl Metric {
    /// Whether Lambda publishes it, on a timetable of its own, rather than the resource's own service.
    pub fn is_from_lambda(self) -> bool {
        use Metric as M;
        matches!(
            self,
            M::Invocations
                | M::FunctionErrors
                | M::FunctionThrottles
                | M::Concurrency
                | M::FunctionDuration
                | M::FunctionLag
                | M::MappingInvoked
                | M::MappingFailed
                | M::MappingDropped
                | M::MappingDiverted
        )
    }

    /// Whether it is a sampled level, rather than a count of events. AWS publishes the two at different times.
    pub fn is_gauge(self) -> bool {
        use Metric as M;
        let of_queues = [M::OldestAge, M::Visible, M::InFlight, M::Delayed, M::QuietAge, M::QuietVisible];
        let of_groups = [M::BusyGroups, M::NoisyGroups, M::OffsetLag, M::TimeLag];
        let of_streams = [
            M::IteratorAge,
            M::IteratorAgeAverage,
            M::ReadThrottleShare,
            M::ReaderLag,
            M::QueuedRecords,
            M::QueuedDeadLetters,
        ];
        of_queues.contains(&self) || of_groups.contains(&self) || of_streams.contains(&self)
    }

    pub fn of(self, part: &Text) -> SeriesKey {
        SeriesKey { metric: self, part: Some(part.clone()) }
    }
}

impl From<Metric> for SeriesKey {
    fn from(metric: Metric) -> Self {
        Self { metric, part: None }
    }
}

/// The series read for one resource. One that was read and came back empty is still present.
#[derive(Clone, Debug, Default)]
pub struct Metrics(Vec<(SeriesKey, Series)>);

impl Metrics {
    /// How much history is kept at one-minute resolution.
    pub const KEPT: Seconds = 4 * HOUR;
    /// Just over three hours: CloudWatch allows twice the points a second for a start that far back.
    pub const FIRST_LOAD: Seconds = 3 * HOUR + 5 * MINUTE;

    pub fn get(&self, key: impl Into<SeriesKey>) -> Option<&Series> {
        let key = key.into();
        self.0.iter().find(|(candidate, _)| *candidate == key).map(|(_, series)| series)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(SeriesKey, Series)> {
        self.0.iter()
    }

    /// The series that the resource's own service publishes.
    pub fn own(&self) -> impl Iterator<Item = &Series> {
        self.0.iter().filter(|(key, _)| !key.metric.is_from_lambda()).map(|(_, series)| series)
    }

    /// The newest minute for which the resource's own service has published a point.
    pub fn newest(&self) -> Option<Time> {
        self.own().filter_map(|series| Some(series.latest()?.0)).max()
    }

    /// Our history with a later read laid over it. Series that are no longer read are dropped.
    pub fn merged(&self, later: &Self, now: Time) -> Self {
        let merge = |(key, series): &(SeriesKey, Series)| {
            (key.clone(), self.get(key.clone()).unwrap_or(series).merged(series, now, Self::KEPT))
        };
        later.0.iter().map(merge).collect()
    }
}

impl FromIterator<(SeriesKey, Series)> for Metrics {
    fn from_iter<I: IntoIterator<Item = (SeriesKey, Series)>>(series: I) -> Self {
        Self(series.into_iter().collect())
    }
}
