//! A function is no resource of its own: its series are kept with the queue or stream that it consumes.

use std::fmt::Write;

use super::{Chart, Spec};
use crate::model::{
    Mapping,
    Metric::{Concurrency, FunctionDuration, FunctionErrors, FunctionThrottles, Invocations},
    Resource, SeriesKey,
    units::{Unit, exact_duration},
};

pub const NAMESPACE: &str = "AWS/Lambda";
pub const DIMENSION: &str = "FunctionName";

pub static SPECS: &[Spec] = &[
    Spec::counter(Invocations, "Invocations", "invoked").for_each(DIMENSION),
    Spec::counter(FunctionErrors, "Errors", "errors").for_each(DIMENSION),
    Spec::counter(FunctionThrottles, "Throttles", "throttled").for_each(DIMENSION),
    Spec::gauge(Concurrency, "ConcurrentExecutions", "concurrent").for_each(DIMENSION),
    Spec::gauge(FunctionDuration, "Duration", "longest").in_milliseconds().for_each(DIMENSION),
];

pub static CHARTS: &[Chart] = &[
    Chart::new("Function", Unit::PerSecond, &[Invocations, FunctionErrors, FunctionThrottles]),
    Chart::new("Concurrency", Unit::Count, &[Concurrency]),
    Chart::new("Duration", Unit::Seconds, &[FunctionDuration]),
];

pub fn wanted(source: &Resource) -> impl Iterator<Item = SeriesKey> {
    source.function_names().into_iter().flat_map(|function| SPECS.iter().map(|spec| spec.metric.of(function)))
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
