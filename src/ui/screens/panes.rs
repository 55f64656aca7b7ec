//! The seven panes together: one line each, or a grid of charts.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
    widgets::Widget,
};

use super::{list::List, signal, timeline};
use crate::{
    model::{Gauge, Resource, Signal, State},
    ui::{Action, Ink, view::View, widgets},
};

pub struct Panes(Vec<(Signal, List)>);

impl Default for Panes {
    fn default() -> Self {
        Self(Signal::PANES.into_iter().map(|signal| (signal, List::of(signal))).collect())
    }
}

fn rows(list: &List) -> impl Iterator<Item = (&Resource, &Gauge)> {
    (0..list.len()).filter_map(|index| list.get(index).and_then(|(entry, gauge)| Some((&*entry.resource, gauge?))))
}

impl Panes {
    pub fn refresh(&mut self, view: &View) {
        self.0.iter_mut().for_each(|(_, list)| list.refresh(view));
    }

    /// Each signal with its worst row.
    pub fn worst(&self) -> impl Iterator<Item = (Signal, Option<(&Resource, &Gauge)>)> {
        self.0.iter().map(|(signal, list)| (*signal, rows(list).next()))
    }

    pub fn draw_lines(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        for ((signal, list), row) in self.0.iter().zip(widgets::padded(area).rows()) {
            let widths = [
                Constraint::Length(15),
                Constraint::Length(4),
                Constraint::Fill(3),
                Constraint::Length(5),
                Constraint::Length(19),
                Constraint::Fill(2),
                Constraint::Length(3),
            ];
            let [title, state, name, value, context, trend, more] = Layout::horizontal(widths).spacing(1).areas(row);
            Line::from(title_of(view, *signal)).render(title, buffer);
            let Some((resource, gauge)) = rows(list).next() else {
                view.span(format!("–    {}", signal::absence(view, *signal)), Ink::Muted)
                    .render(state.union(more), buffer);
                continue;
            };
            signal::state(view, resource, gauge).render(state, buffer);
            view.span(widgets::shorten(&signal::name(resource, gauge), name.width.into()), Ink::Text)
                .render(name, buffer);
            Line::from(signal::value(view, resource, gauge)).right_aligned().render(value, buffer);
            let words = if matches!(signal, Signal::OldestAge | Signal::IteratorAge) {
                signal::standing(gauge)
            } else {
                signal::context(view, resource, gauge)
            };
            view.span(widgets::truncate(&words, context.width.into()), Ink::Muted).render(context, buffer);
            signal::last_hour(view, resource, gauge, trend.width).render(trend, buffer);
            let others = troubled(list).saturating_sub(1);
            view.span(if others > 0 { format!("+{}", others.min(99)) } else { String::new() }, Ink::Warning)
                .render(more, buffer);
        }
    }

    pub fn draw_grid(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let halves = Layout::vertical([Constraint::Fill(1); 2]).areas::<2>(area);
        let mut cells =
            halves.into_iter().flat_map(|half| Layout::horizontal([Constraint::Fill(1); 4]).areas::<4>(half));
        self.0
            .iter()
            .zip(cells.by_ref())
            .for_each(|((signal, list), cell)| draw_pane(view, *signal, list, cell, buffer));
        if let Some(cell) = cells.next() {
            let title =
                vec![view.bold(view.look.keys.name(Action::Timeline), Ink::Accent), view.bold(" Timeline", Ink::Text)];
            timeline::draw_latest(
                view,
                widgets::padded(widgets::frame(view, title, Ink::Border, cell, buffer)),
                buffer,
            );
        }
    }
}

fn troubled(list: &List) -> usize {
    rows(list).take_while(|(_, gauge)| gauge.state.is_trouble()).count()
}

pub fn title_of(view: &View, signal: Signal) -> Vec<Span<'static>> {
    vec![view.bold(format!("{} ", signal as usize + 1), Ink::Accent), view.bold(signal.title(), Ink::Text)]
}

fn draw_pane(view: &View, signal: Signal, list: &List, area: Rect, buffer: &mut Buffer) {
    let worst = rows(list).next();
    let state = worst.map_or(State::Idle, |(_, gauge)| gauge.state);
    let mut title = title_of(view, signal);
    title.extend(
        Some(troubled(list)).filter(|&count| count > 0).map(|count| view.span(format!(" {count} firing"), state)),
    );
    let inner = widgets::frame(view, title, if state.is_trouble() { state.into() } else { Ink::Border }, area, buffer);
    let Some((resource, gauge)) = worst else {
        let middle = inner.centered_vertically(Constraint::Length(1));
        return Line::from(view.span(signal::absence(view, signal), Ink::Muted)).centered().render(middle, buffer);
    };
    let [chart, table] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length((inner.height / 4).min(4))]).areas(inner);
    // The worst row may be one that cannot be seen; the chart is of the worst that can.
    let (resource, gauge) =
        rows(list).take(table.height.into()).find(|(_, gauge)| gauge.value.is_some()).unwrap_or((resource, gauge));
    signal::chart(view, resource, gauge, 1).draw(view, Rect { width: chart.width.saturating_sub(1), ..chart }, buffer);
    for ((other, other_gauge), row) in rows(list).zip(table.rows()) {
        let context = if row.width >= 48 { 19 } else { 0 };
        let widths = [Constraint::Length(5), Constraint::Fill(1), Constraint::Length(context), Constraint::Length(6)];
        let [state, name, context, value] = Layout::horizontal(widths).areas(widgets::padded(row));
        let label = widgets::shorten(&signal::name(other, other_gauge), name.width.saturating_sub(1).into());
        signal::state(view, other, other_gauge).render(state, buffer);
        if std::ptr::eq(other_gauge, gauge) { view.bold(label, Ink::Text) } else { view.span(label, Ink::Muted) }
            .render(name, buffer);
        Line::from(view.span(signal::context(view, other, other_gauge), Ink::Muted))
            .right_aligned()
            .render(context, buffer);
        Line::from(signal::value(view, other, other_gauge)).right_aligned().render(value, buffer);
    }
}
