//! The selected row's last minutes, which are always on the first screen.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Line,
    widgets::Widget,
};

use super::cells;
use crate::{
    digest::{
        self, Entry,
        live::{self, LAST_MINUTES},
    },
    model::{
        MINUTE, Metric, Resource, Seconds, Series,
        units::{Unit, duration},
    },
    services,
    ui::{
        Ink,
        view::View,
        widgets::{self, Chart, Trace},
    },
};

/// The fewest and the most rows that it takes. In the fewest it is a sparkline.
pub const HEIGHTS: (u16, u16) = (2, 9);
const SHORTEST_CHART: u16 = 3;
const SPARKLINE_WIDTH: usize = 15;
/// What has no live counts moves by the minute, and so needs longer to show a shape.
const PUBLISHED_RANGE: Seconds = 30 * MINUTE;

/// What shows best how a row is doing now.
struct Recent<'a> {
    resource: &'a Resource,
    series: Series,
    range: Seconds,
    label: &'static str,
    unit: Unit,
}

fn recent<'a>(view: &View, entry: &'a Entry) -> Option<Recent<'a>> {
    let resource = entry.redriving().or(entry.headline().map(|cited| cited.resource)).unwrap_or(&entry.resource);
    let range = if resource.samples.all().is_empty() { PUBLISHED_RANGE } else { LAST_MINUTES };
    let (metric, unit) = if resource.queue().is_some() {
        (Metric::Visible, Unit::Count)
    } else {
        services::charts(resource).next().map(|chart| (chart.metrics[0], chart.unit))?
    };
    let series = digest::plot_from(resource, &resource.metrics, &metric.into(), view.chart_end(range) - range)?;
    let label = if resource.is_dead_letter_queue() { "dead letters" } else { services::spec(metric)?.label };
    Some(Recent { resource, series, range, label, unit })
}

impl Recent<'_> {
    /// A deep backlog would look flat from zero, so its axis starts at its lowest point.
    fn bottom(&self) -> f64 {
        /// The lowest point must be over the first share of the highest, and under the second, where it would only show noise.
        const ZOOMED: (f64, f64) = (0.5, 0.995);
        let values =
            || self.series.points().rev().take((self.range / self.series.period()) as usize).map(|(_, value)| value);
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(0.0, f64::max));
        if (ZOOMED.0 * high..ZOOMED.1 * high).contains(&low) { low } else { 0.0 }
    }

    fn caption(&self, view: &View) -> Line<'static> {
        let activity = live::activity(self.resource, view.look.zone)
            .filter(|_| self.resource.redrive.is_some() || !self.resource.is_dead_letter_queue());
        Line::from(vec![
            view.span(format!("{}, last {}  ", self.label, duration(self.range)), Ink::Muted),
            view.span(activity.unwrap_or_default(), Ink::Text),
        ])
    }
}

fn ink(view: &View, entry: &Entry) -> Ink {
    Some(cells::tone(view, entry)).filter(|&tone| tone != Ink::Muted).unwrap_or(Ink::Series1)
}

pub fn line(view: &View, entry: &Entry) -> Line<'static> {
    let mut line = Line::from(view.span(" now     ", Ink::Muted));
    match recent(view, entry) {
        Some(recent) => {
            let bars =
                widgets::sparkline(&recent.series, (view.now, recent.range), SPARKLINE_WIDTH, (recent.bottom(), 1.0));
            line.push_span(view.span(bars + " ", ink(view, entry)));
            line.extend(recent.caption(view));
        }
        None => line.push_span(view.span("no points in the last minutes", Ink::Muted)),
    }
    line
}

pub fn draw(view: &View, entry: &Entry, area: Rect, buffer: &mut Buffer) {
    let Some(recent) = recent(view, entry) else { return };
    let [caption, plot] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
    let mut words = recent.caption(view);
    if words.width() > caption.width.into() {
        words.spans.remove(0);
        words.spans[0].content = widgets::fit(&words.spans[0].content, caption.width.into()).into();
    }
    words.render(caption, buffer);
    let bottom = recent.bottom();
    if plot.height < SHORTEST_CHART {
        let bars = widgets::sparkline(
            &recent.series,
            (view.now, recent.range),
            usize::from(plot.width).min(2 * SPARKLINE_WIDTH),
            (bottom, 1.0),
        );
        return view.span(bars, ink(view, entry)).render(plot, buffer);
    }
    let (end, trace) = (
        view.chart_end(recent.range),
        Trace { label: String::new(), series: recent.series, ink: ink(view, entry), figure: None },
    );
    Chart { bottom, ..Chart::new(vec![trace], recent.unit, end - recent.range, end) }.draw(view, plot, buffer);
}
