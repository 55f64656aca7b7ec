//! A resource's charts, as the services lays them out.

use ratatui::{buffer::Buffer, layout::Rect, text::Line, widgets::Widget};

use crate::{
    digest,
    model::{MINUTE, Metric, Metrics, Resource, Series, SeriesKey, Signal, Time},
    services,
    ui::{
        Ink,
        view::View,
        widgets::{self, Chart, Trace},
    },
};

/// The cells that a box spends on its corners and around its title.
const EDGE_MARGINS: usize = 5;

/// Those with something to show.
pub fn charts(
    view: &View,
    resource: &Resource,
    metrics: &Metrics,
    from: Time,
    to: Time,
) -> Vec<(&'static services::Chart, Chart)> {
    let chart = |(position, spec): (usize, &'static services::Chart)| {
        let keys = spec
            .metrics
            .iter()
            .flat_map(|&metric| metrics.iter().map(|(key, _)| key).filter(move |key| key.metric == metric));
        let plots = keys
            .filter_map(|key| Some((key, digest::plot(resource, metrics, key)?)))
            .filter(|(_, series)| series.peak(from, to).is_some());
        let traces: Vec<_> = plots
            .enumerate()
            .map(|(index, (key, series))| Trace { label: label(key), series, ink: Ink::series(index) })
            .collect();
        let is_flat = traces.iter().all(|trace| trace.series.peak(from, to) <= Some(0.0));
        let mut chart = Chart::new(traces, spec.unit, from, to);
        annotate(view, resource, spec.metrics[0], &mut chart);
        // A flat line is news in a resource's main charts, and clutter in the rest.
        (!chart.traces.is_empty() && (position < 3 || !is_flat)).then_some((spec, chart))
    };
    services::charts(resource).enumerate().filter_map(chart).collect()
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
    let retention = resource.queue().map(|queue| queue.retention).or(resource.stream().map(|stream| stream.retention));
    let loss = verdict.forecast.first_loss_at.zip(retention.map(f64::from)).filter(|_| signal.is_some());
    let drained = verdict
        .forecast
        .drained_at
        .filter(|_| matches!(metric, Metric::Visible | Metric::IteratorAge | Metric::OffsetLag));
    let end = drained.map(|at| (at, 0.0)).or(loss).filter(|&(at, _)| at > view.now && chart.to > view.now);
    chart.forecast = latest.zip(end).map(|((at, value), end)| [(at + MINUTE, value), end]);
}

/// Draws a chart in a box, with each trace's value at the cursor, or its latest.
pub fn draw_chart(view: &View, title: &str, chart: &Chart, area: Rect, buffer: &mut Buffer) {
    let reading =
        |series: &Series| chart.cursor.map_or_else(|| series.latest().map(|(_, value)| value), |at| series.at(at));
    let key = |trace: &Trace| {
        let value = reading(&trace.series).map_or("?".into(), |value| chart.unit.show(value));
        Line::from(vec![view.span(format!("  ● {} ", trace.label), trace.ink), view.span(value, Ink::Text)])
    };
    let forecast = chart.forecast.map(|_| Line::from(view.span("  ··· forecast", Ink::Muted)));
    // What the top edge has no room for goes on the bottom edge, so that no key is cut in half.
    let mut edges = [Line::from(view.bold(title.to_owned(), Ink::Text)), Line::default()];
    for key in chart.traces.iter().map(key).chain(forecast) {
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
