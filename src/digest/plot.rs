//! Series as they are drawn.

use crate::{
    model::{Aspect, Gauge, MINUTE, Metric, Metrics, Resource, Series, SeriesKey, Signal, Time},
    services::{self, Statistic},
};

/// A series with zeros where AWS leaves them out, sums as rates a second, and no sum that is still being counted.
pub fn plot(resource: &Resource, metrics: &Metrics, key: &SeriesKey) -> Option<Series> {
    let (series, spec) = (metrics.get(key.clone())?, services::spec(key.metric)?);
    let period = series.period();
    let own: Vec<&Series> = metrics.iter().filter(|(key, _)| key.part.is_none()).map(|(_, series)| series).collect();
    let first = own.iter().chain([&series]).filter_map(|series| Some(series.points().next()?.0)).min()?;
    let newest = metrics.newest().max(series.latest().map(|(at, _)| at))?;
    let is_counting = resource.read(Aspect::Metrics).succeeded.is_some_and(|read| read - newest < period + 4 * MINUTE);
    let periods = (newest - first) / period + i64::from(!(spec.statistic == Statistic::Sum && is_counting));
    let value = |at| {
        series.at(at).or_else(|| (!spec.has_gaps && own.iter().any(|other| other.at(at).is_some())).then_some(0.0))
    };
    let plotted = Series::new(first, period, (0..periods.min(20_000)).map(|index| value(first + index * period)));
    Some(if spec.statistic == Statistic::Sum { plotted.per_second() } else { plotted })
}

/// The same from `from` to now, with the live counts where there are any.
pub fn plot_from(resource: &Resource, metrics: &Metrics, key: &SeriesKey, from: Time) -> Option<Series> {
    super::live::continued(resource, key, plot(resource, metrics, key), from)
}

/// The history of a pane's signal, in its thresholds' unit.
pub fn signal_plot(resource: &Resource, gauge: &Gauge, in_flight_limit: f64, from: Time) -> Option<Series> {
    let of = |key: SeriesKey| plot_from(resource, &resource.metrics, &key, from);
    match gauge.signal {
        Signal::OldestAge => of(Metric::OldestAge.into()),
        Signal::Divergence => Some(services::divergence_history(resource)),
        Signal::InFlight => of(Metric::InFlight.into()).map(|series| series.scaled(1.0 / in_flight_limit)),
        Signal::BusyGroups => of(Metric::BusyGroups.into()),
        Signal::NoisyGroups => of(Metric::NoisyGroups.into()),
        Signal::IteratorAge => gauge.part.as_ref().map_or_else(
            || of(Metric::IteratorAge.into()),
            |reader| of(Metric::FunctionLag.of(reader)).or_else(|| of(Metric::ReaderLag.of(reader))),
        ),
        Signal::DlqDepth | Signal::Backlog => of(Metric::Visible.into()),
    }
}
