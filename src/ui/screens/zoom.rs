//! One pane on the whole screen: every resource that has the signal, and a chart of the selected one.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::Span,
    widgets::Widget,
};

use super::{Screen, detail, list::List, panes, signal};
use crate::{
    digest::Entry,
    model::{
        Gauge, HOUR, Metric, Resource, ResourceId, Signal,
        units::{plural, roughly},
    },
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Column},
    },
};

const HOURS: i64 = 3;
const TREND_WIDTH: u16 = 20;

pub struct Zoom {
    signal: Signal,
    list: List,
}

impl Zoom {
    pub fn new(signal: Signal) -> Self {
        Self { signal, list: List::of(signal) }
    }

    fn draw_charts(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let Some((entry, Some(gauge))) = self.list.selected() else { return };
        let resource = &entry.resource;
        // What the signal is best read beside.
        let beside = match self.signal {
            Signal::OldestAge | Signal::BusyGroups | Signal::InFlight | Signal::Backlog => Metric::Visible,
            Signal::Divergence | Signal::DlqDepth => Metric::Deleted,
            Signal::NoisyGroups => Metric::QuietAge,
            Signal::IteratorAge => Metric::IncomingRecords,
        };
        let [main, side] =
            Layout::horizontal([Constraint::Fill(3), Constraint::Fill(if area.width >= 120 { 2 } else { 0 })])
                .areas(area);
        let title =
            vec![view.bold(signal::name(resource, gauge), Ink::Text), view.span(format!(" last {HOURS}h"), Ink::Muted)];
        signal::chart(view, resource, gauge, HOURS).draw(
            view,
            widgets::frame(view, title, Ink::Border, main, buffer),
            buffer,
        );
        let end = view.chart_end(HOURS * HOUR);
        let mut charts = detail::charts(view, resource, (&resource.metrics, None), end - HOURS * HOUR, end).into_iter();
        charts
            .find(|(spec, _)| spec.metrics.contains(&beside))
            .into_iter()
            .for_each(|(spec, chart)| detail::draw_chart(view, spec.title, &chart, side, buffer));
    }
}

impl Screen for Zoom {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let rows = (self.list.len() as u16).saturating_add(3).clamp(4, (area.height / 2).max(4));
        let [table, charts] = Layout::vertical([Constraint::Length(rows), Constraint::Fill(1)]).areas(area);
        let mut title = panes::title_of(view, self.signal);
        title.push(view.span(format!(" {}, {}", plural(self.list.len(), "row"), self.list.order), Ink::Muted));
        let table = widgets::table_frame(view, title, table, buffer);
        if self.list.len() == 0 {
            return view.span(signal::absence(view, self.signal), Ink::Muted).render(widgets::padded(table), buffer);
        }
        let columns = [
            Column::text("", 4, 4),
            self.list.name_column(),
            Column::text("WHERE", if view.digest.snapshot.targets.len() > 1 { 10 } else { 0 }, 28),
            Column::number("NOW", 6),
            Column::text("THRESHOLD", 10, 11).expendable(2),
            Column::text("", 19, 20),
            Column::text(if self.signal == Signal::DlqDepth { "SOURCES" } else { "VERDICT" }, 18, 40).expendable(1),
            Column::text("LAST HOUR", TREND_WIDTH, TREND_WIDTH).expendable(3),
        ];
        let cells =
            |index| self.list.get(index).and_then(|(entry, gauge)| Some(row(view, entry, gauge?))).unwrap_or_default();
        widgets::table(view, &columns, (&self.list.cursor, self.list.len()), cells, table, buffer);
        self.draw_charts(view, charts, buffer);
    }

    fn hints(&self) -> &'static [Action] {
        &[
            Action::Back,
            Action::Open,
            Action::Pane1,
            Action::Sort,
            Action::Filter,
            Action::Acknowledge,
            Action::CopyCommand,
            Action::Flow,
        ]
    }

    fn act(&mut self, action: Action, view: &View) -> bool {
        self.list.act(action, view)
    }

    fn refresh(&mut self, view: &View) {
        self.list.refresh(view);
    }

    fn subject(&self, _: &View) -> Option<ResourceId> {
        self.list.subject()
    }
}

fn row(view: &View, entry: &Entry, gauge: &Gauge) -> Vec<Span<'static>> {
    let resource = &entry.resource;
    let verdict = if gauge.signal == Signal::DlqDepth {
        let has_arrivals = resource.verdict.vitals.arrivals >= Some(1.0);
        let expiry = resource
            .verdict
            .forecast
            .first_loss_at
            .filter(|_| has_arrivals)
            .map(|at| format!("; expiry {}", roughly(at.since(view.now))));
        let sources: Vec<&str> = resource.dead_letter_sources().map(|source| view.label(source)).collect();
        sources.join(", ") + &expiry.unwrap_or_default()
    } else if is_spared(resource, gauge) {
        String::new()
    } else {
        entry.words()
    };

    vec![
        signal::state(view, resource, gauge),
        view.span(signal::name(resource, gauge), Ink::Text),
        view.span(view.digest.place(resource), Ink::Muted),
        signal::value(view, resource, gauge),
        view.span(signal::standing(gauge), Ink::Muted),
        view.span(signal::context(view, resource, gauge), Ink::Text),
        view.span(verdict, super::cells::tone(view, entry)),
        signal::last_hour(view, resource, gauge, TREND_WIDTH),
    ]
}

/// A stream's verdict on one reader's lag says nothing of its readers that keep up.
fn is_spared(resource: &Resource, gauge: &Gauge) -> bool {
    let lags = |gauge: &Gauge| gauge.value.zip(gauge.levels.first()).is_some_and(|(lag, level)| lag >= level);
    let mut readers = resource.verdict.gauges.iter().filter(|other| other.signal == gauge.signal);
    gauge.value.is_some() && !lags(gauge) && readers.any(lags)
}
