//! A function is no resource of its own: its series are kept with the queue or stream that it consumes.

mod causes;

use std::fmt::Write;

pub use causes::{
    HIGHEST_CAP, MOST_POLLERS, Throttling, concurrency, discarded, errors, is_off, longest_run, off_report,
};

use super::{Chart, Dimensions, Spec};
use crate::model::{
    Mapping,
    Metric::{
        Concurrency, FunctionDuration, FunctionErrors, FunctionLag, FunctionThrottles, Invocations, MappingDiverted,
        MappingDropped, MappingFailed, MappingInvoked,
    },
    Resource, SeriesKey, Text,
    units::{Unit, exact_duration},
};

pub const NAMESPACE: &str = "AWS/Lambda";

pub static SPECS: &[Spec] = &[
    Spec::counter(Invocations, "Invocations", "invoked").apart(function),
    Spec::counter(FunctionErrors, "Errors", "errors").apart(function),
    Spec::counter(FunctionThrottles, "Throttles", "throttled").apart(function),
    Spec::gauge(Concurrency, "ConcurrentExecutions", "concurrent").apart(function),
    Spec::gauge(FunctionDuration, "Duration", "longest").in_milliseconds().apart(function),
    // A mapping buffers what it has read, so this can be high while the stream's own lag is zero.
    Spec::gauge(FunctionLag, "IteratorAge", "").in_milliseconds().apart(function),
    Spec::counter(MappingInvoked, "InvokedEventCount", "delivered").apart(mapping),
    Spec::counter(MappingFailed, "FailedInvokeEventCount", "failed").apart(mapping),
    Spec::counter(MappingDropped, "DroppedEventCount", "dropped").apart(mapping),
    Spec::counter(MappingDiverted, "OnFailureDestinationDeliveredEventCount", "diverted").apart(mapping),
];

fn function(_: &Resource, name: &Text) -> Dimensions {
    vec![("FunctionName", name.clone())]
}

fn mapping(_: &Resource, uuid: &Text) -> Dimensions {
    vec![("EventSourceMappingUUID", uuid.clone())]
}

pub static CHARTS: &[Chart] = &[
    Chart::new("Function", Unit::PerSecond, &[Invocations, FunctionErrors, FunctionThrottles]),
    Chart::new("Mapping", Unit::PerSecond, &[MappingInvoked, MappingFailed, MappingDropped, MappingDiverted]),
    Chart::new("Concurrency", Unit::Count, &[Concurrency]),
    Chart::new("Duration", Unit::Seconds, &[FunctionDuration]),
];

pub fn wanted(source: &Resource) -> impl Iterator<Item = SeriesKey> {
    let is_stream = source.id.kind.is_stream();
    let of_function = move |function| {
        let metrics = [Invocations, FunctionErrors, FunctionThrottles, Concurrency, FunctionDuration];
        metrics.into_iter().chain(is_stream.then_some(FunctionLag)).map(move |metric| metric.of(function))
    };
    let with_metrics = source.mappings.iter().filter(move |mapping| is_stream && mapping.has_metrics);
    let of_mappings = with_metrics.flat_map(|mapping| {
        [MappingInvoked, MappingFailed, MappingDropped, MappingDiverted].map(|metric| metric.of(&mapping.uuid))
    });
    source.function_names().into_iter().flat_map(of_function).chain(of_mappings)
}

pub fn describe_mapping(mapping: &Mapping) -> String {
    let state = mapping.state.as_deref().map_or("state unknown".into(), str::to_lowercase);
    let mut words = format!("{state}, batch {}", mapping.batch_size);
    if mapping.batch_window > 0 {
        let _ = write!(words, " in {}", exact_duration(mapping.batch_window.into()));
    }
    if let Some(cap) = mapping.max_concurrency {
        let _ = write!(words, ", at most {cap} at once");
    }
    words
}
