//! A resource's charts, as its service lays them out.

use ratatui::{buffer::Buffer, layout::Rect, text::Line, widgets::Widget};

use crate::{
    digest,
    model::{MINUTE, Metric, Metrics, Resource, Seconds, Series, SeriesKey, Signal, Time, units::Unit},
    services,
    ui::{
        Ink,
        view::View,
        widgets::{self, Chart, Trace},
    },
};

/// The cells that a box spends on its corners and around its title.
const EDGE_MARGINS: usize = 5;
/// A figure is off its line if one is this many times the other.
const OFF_THE_LINE: f64 = 2.0;

/// Those with something to show. `earlier` is laid behind them.
pub fn charts(
    view: &View,
    resource: &Resource,
    (metrics, earlier): (&Metrics, Option<&Metrics>),
    from: Time,
    to: Time,
) -> Vec<(&'static services::Chart, Chart)> {
    let chart = |(position, spec): (usize, &'static services::Chart)| {
        let plots = spec
            .metrics
            .iter()
            .flat_map(|&metric| keys(metrics, metric))
            .filter_map(|key| Some((digest::plot_from(resource, metrics, &key, from)?, key)));
        let plots: Vec<_> = plots.filter(|(series, _)| series.peak(from, to).is_some()).collect();
        let behind = plots.first().zip(earlier).and_then(|((_, key), earlier)| digest::plot(resource, earlier, key));
        let trace = |(index, (series, key))| Trace {
            label: label(&key),
            series,
            ink: Ink::series(index),
            figure: digest::live::figure(resource, &key),
        };
        let traces: Vec<_> = plots.into_iter().enumerate().map(trace).collect();
        let is_flat = traces.iter().all(|trace| trace.series.peak(from, to) <= Some(0.0));
        let mut chart = Chart { behind, marks: view.marks(resource), ..Chart::new(traces, spec.unit, from, to) };
        annotate(view, resource, spec.metrics[0], &mut chart);
        // A flat line is news in a resource's main charts, and clutter in the rest.
        (!chart.traces.is_empty() && (position < 3 || !is_flat)).then_some((spec, chart))
    };
    services::charts(resource).enumerate().filter_map(chart).collect()
}

/// A metric has a series for each part. With none read, the live counts may still have one for the whole.
fn keys(metrics: &Metrics, metric: Metric) -> Vec<SeriesKey> {
    let read: Vec<_> = metrics.iter().map(|(key, _)| key.clone()).filter(|key| key.metric == metric).collect();
    if read.is_empty() { vec![metric.into()] } else { read }
}

fn label(key: &SeriesKey) -> String {
    let own = services::spec(key.metric).map(|spec| spec.label).filter(|label| !label.is_empty());
    own.or(key.part.as_deref()).unwrap_or_default().into()
}

/// Adds the thresholds and the forecast that belong on a chart.
fn annotate(view: &View, resource: &Resource, metric: Metric, chart: &mut Chart) {
    let (verdict, latest) = (
        &resource.verdict,
        chart.traces.iter().filter_map(|trace| trace.series.latest()).max_by(|a, b| a.1.total_cmp(&b.1)),
    );
    let signal = match metric {
        Metric::OldestAge => Some(Signal::OldestAge),
        Metric::IteratorAge => Some(Signal::IteratorAge),
        _ => None,
    };
    if let Some(gauge) = signal.and_then(|signal| verdict.gauge(signal)) {
        (chart.levels, chart.is_graded) = (gauge.levels, chart.traces.len() == 1);
    }
    let loss = verdict.forecast.first_loss_at.zip(resource.retention()).filter(|_| signal.is_some());
    let drained = verdict
        .forecast
        .drained_at
        .filter(|_| matches!(metric, Metric::Visible | Metric::IteratorAge | Metric::OffsetLag));
    let end = drained.map(|at| (at, 0.0)).or(loss).filter(|&(at, _)| at > view.now && chart.to > view.now);
    chart.forecast = latest.zip(end).map(|((at, value), end)| [((at + MINUTE).min(view.now), value), end]);
}

/// The latest value, unless the series has stopped.
fn current(series: &Series, now: Time) -> Option<f64> {
    /// CloudWatch's delay, and the slowest usual pace at which the selection is read.
    const OVERDUE: Seconds = 6 * MINUTE;
    series.latest().filter(|&(at, _)| now - at <= series.period() + OVERDUE).map(|(_, value)| value)
}

/// Draws a chart in a box, with each trace's value at the cursor, or its latest.
pub fn draw_chart(view: &View, title: &str, chart: &Chart, area: Rect, buffer: &mut Buffer) {
    let reading = |trace: &Trace| {
        chart.cursor.map_or_else(
            || trace.figure.or_else(|| current(&trace.series, view.now.min(chart.to))),
            |at| trace.series.at(at),
        )
    };
    let key = |trace: &Trace| {
        // A rate that the live counts have brought up to date is an estimate, and its line has yet to follow.
        let is_estimate = |value: f64| {
            let drawn = trace.series.latest().filter(|_| chart.cursor.is_none() && chart.unit == Unit::PerSecond);
            drawn.is_some_and(|(_, drawn)| value.max(drawn) > OFF_THE_LINE * value.min(drawn))
        };
        let show = |value| format!("{}{}", if is_estimate(value) { "about " } else { "" }, chart.unit.show(value));
        let value = reading(trace).map_or("?".into(), show);
        Line::from(vec![view.span(format!("  ● {} ", trace.label), trace.ink), view.span(value, Ink::Text)])
    };
    let behind = chart.behind.as_ref().map(|series| {
        let value = series.peak(chart.cursor.unwrap_or(view.now) - MINUTE, chart.cursor.unwrap_or(view.now) + 1);
        Line::from(
            view.span(format!("  ● then {}", value.map_or("?".into(), |value| chart.unit.show(value))), Ink::Muted),
        )
    });
    let forecast = chart.forecast.map(|_| Line::from(view.span("  ··· forecast", Ink::Muted)));
    // What the top edge has no room for goes on the bottom edge, so that no key is cut in half.
    let mut edges = [Line::from(view.bold(title.to_owned(), Ink::Text)), Line::default()];
    for key in chart.traces.iter().map(key).chain(behind).chain(forecast) {
        let has_room = |edge: &&mut Line| edge.width() + key.width() + EDGE_MARGINS <= area.width.into();
        if let Some(edge) = edges.iter_mut().find(has_room) {
            edge.extend(key);
        }
    }
    let [top, mut bottom] = edges;
    chart.draw(view, widgets::frame(view, top.spans, Ink::Border, area, buffer), buffer);
    if let Some(edge) = area.rows().next_back().filter(|_| bottom.width() > 0) {
        bottom.push_span(" ");
        bottom.render(widgets::padded(edge), buffer);
    }
}
