//! Everything about one resource: its verdict and settings beside its charts.

mod charts;
mod facts;

use std::cell::Cell;

pub use charts::{charts, draw_chart};
use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Line,
    widgets::Widget,
};

use super::Screen;
use crate::{
    digest::live::LAST_MINUTES,
    model::{DAY, HOUR, MINUTE, Metric, Metrics, Resource, ResourceId, Seconds, Time, units::duration},
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Scroll},
    },
};

const RANGES: [Seconds; 10] =
    [2 * MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 12 * HOUR, DAY, 3 * DAY, 7 * DAY, 14 * DAY];
const FIRST_RANGE: usize = 3;
/// How long ago the stretches are that can be laid behind the charts, and what they are called.
const COMPARISONS: [(Seconds, &str); 2] = [(DAY, "yesterday"), (7 * DAY, "last week")];
/// Into how many steps the cursor divides a range.
const CURSOR_STEPS: Seconds = 60;

pub struct Detail {
    id: ResourceId,
    /// An index into [`RANGES`].
    range: usize,
    /// An index into [`COMPARISONS`].
    comparison: Option<usize>,
    cursor: Option<Time>,
    scroll: Scroll,
    page: usize,
    pages: Cell<usize>,
}

impl Detail {
    pub fn new(id: ResourceId) -> Self {
        Self {
            id,
            range: FIRST_RANGE,
            comparison: None,
            cursor: None,
            scroll: Scroll::default(),
            page: 0,
            pages: Cell::new(1),
        }
    }

    fn draw_charts(&self, view: &View, resource: &Resource, area: Rect, buffer: &mut Buffer) {
        let (range, forecast) = (RANGES[self.range], resource.verdict.forecast);
        let metrics = if range > Metrics::KEPT { resource.history.as_deref() } else { None };
        // Over a long range a forecast would dwarf what has happened.
        let has_forecast = forecast.drained_at.or(forecast.first_loss_at).is_some() && range <= Metrics::KEPT;
        let earlier = resource
            .comparison
            .as_ref()
            .filter(|(ago, _)| Some(*ago) == self.comparison())
            .map(|(_, metrics)| &**metrics);
        let now = view.chart_end(range);
        let mut charts = charts(
            view,
            resource,
            (metrics.unwrap_or(&resource.metrics), earlier),
            now - range,
            now + if has_forecast { range / 4 } else { 0 },
        );
        // Over the last minutes, only the live counts have much to show.
        charts.sort_by_key(|(spec, _)| range <= LAST_MINUTES && !spec.metrics.contains(&Metric::Visible));
        for (_, chart) in &mut charts {
            chart.cursor = self.cursor;
        }

        let [title, area] = Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        let per_page = usize::from(area.height / 7).clamp(1, charts.len().max(1));
        self.pages.set(charts.len().div_ceil(per_page).max(1));
        let page = self.page % self.pages.get();
        let mut words = format!(" last {}", duration(range));
        words.extend(
            (range > Metrics::KEPT && metrics.is_none()).then_some(", of which only the last hours are loaded"),
        );
        words.extend(self.comparison.map(|index| {
            format!(" · behind it, {}{}", COMPARISONS[index].1, if earlier.is_none() { " (not loaded)" } else { "" })
        }));
        words.extend(self.cursor.map(|at| {
            format!(" · cursor at {}", view.look.zone.format(at, if range < HOUR { "%T" } else { "%b %-d %R" }))
        }));
        let paging = (self.pages.get() > 1).then(|| format!("charts {}/{} ", page + 1, self.pages.get()));
        widgets::spread(
            Line::from(view.span(words, Ink::Muted)),
            vec![view.span(paging.unwrap_or_default(), Ink::Muted)],
            title,
            buffer,
        );
        if charts.is_empty() {
            return view.span(" There are no points in this range.", Ink::Muted).render(area, buffer);
        }
        let cells = Layout::vertical(vec![Constraint::Fill(1); per_page]).split(area);
        charts
            .iter()
            .skip(page * per_page)
            .zip(cells.iter())
            .for_each(|((spec, chart), &cell)| draw_chart(view, spec.title, chart, cell, buffer));
    }
}

impl Screen for Detail {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let Some(entry) = view.digest.entry(&self.id) else {
            return view.span(format!(" {} is no longer there.", self.id.name), Ink::Muted).render(area, buffer);
        };
        let [text, charts] = if area.width >= 120 {
            Layout::horizontal([Constraint::Length((area.width * 2 / 5).min(76)), Constraint::Fill(1)]).areas(area)
        } else {
            Layout::vertical([Constraint::Fill(1), Constraint::Length(area.height * 9 / 20)]).areas(area)
        };
        let title = vec![
            view.bold(entry.resource.label.as_str(), Ink::Text),
            view.span(format!(" {} in {}", self.id.kind, self.id.scope.region), Ink::Muted),
        ];
        let inner = widgets::padded(widgets::frame(view, title, Ink::Border, text, buffer));
        self.scroll.draw(view, facts::all(view, entry, inner.width), inner, buffer);
        self.draw_charts(view, &entry.resource, charts, buffer);
    }

    fn hints(&self) -> &'static [Action] {
        use Action as A;
        &[
            A::Back,
            A::Left,
            A::Longer,
            A::Compare,
            A::MoreCharts,
            A::Errors,
            A::Explain,
            A::CopyCommand,
            A::Dlq,
            A::Upstream,
            A::Downstream,
            A::Flow,
            A::Acknowledge,
            A::CopySummary,
            A::CopyLink,
        ]
    }

    fn act(&mut self, action: Action, view: &View) -> bool {
        let (range, step) = (RANGES[self.range], RANGES[self.range] / CURSOR_STEPS);
        let newest = view.now.floor(step) - step;
        match action {
            Action::Left => self.cursor = Some(self.cursor.map_or(newest, |at| at - step).max(view.now - range)),
            Action::Right => self.cursor = self.cursor.map(|at| at + step).filter(|&at| at <= newest),
            Action::Longer => self.range = (self.range + 1).min(RANGES.len() - 1),
            Action::Shorter => (self.range, self.cursor) = (self.range.saturating_sub(1), None),
            Action::Compare => {
                self.comparison =
                    Some(self.comparison.map_or(0, |index| index + 1)).filter(|&index| index < COMPARISONS.len());
            }
            Action::MoreCharts => self.page = (self.page + 1) % self.pages.get(),
            _ => return self.scroll.act(action),
        }
        true
    }

    fn subject(&self, _: &View) -> Option<ResourceId> {
        Some(self.id.clone())
    }

    fn range(&self) -> Option<Seconds> {
        Some(RANGES[self.range])
    }

    fn comparison(&self) -> Option<Seconds> {
        self.comparison.map(|index| COMPARISONS[index].0)
    }
}
