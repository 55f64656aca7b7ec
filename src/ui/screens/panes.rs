//! The seven panes together: one line each, or a grid of charts.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Margin, Rect},
    text::{Line, Span},
    widgets::Widget,
};

use super::{list::List, signal, timeline};
use crate::{
    model::{Gauge, Resource, Signal, State},
    ui::{Action, Ink, view::View, widgets},
};

/// In columns and rows.
const NARROWEST_BOX: u16 = 30;
const ROOMY_BOX: u16 = 40;
const TALLEST_BOX: u16 = 16;
const WIDEST_LINE: u16 = 110;
const SHORTEST_TREND: u16 = 4;
/// The most rows that a box lists under its chart.
const LISTED: u16 = 4;

type Pane = (Signal, List);

pub struct Panes(Vec<Pane>);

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
        let longest = self
            .worst()
            .filter_map(|(_, worst)| worst)
            .map(|(resource, gauge)| signal::name(resource, gauge).len())
            .max()
            .unwrap_or(0);
        self.0
            .iter()
            .zip(widgets::padded(area).rows())
            .for_each(|((signal, list), row)| draw_line(view, *signal, list, longest, row, buffer));
    }

    /// The panes that have a chart to show, and those that fold to a line.
    fn split(&self) -> (Vec<&Pane>, Vec<&Pane>) {
        /// Under this share of its threshold, a value is a flat line.
        const VISIBLE_SHARE: f64 = 0.01;
        let is_telling = |gauge: &Gauge| {
            gauge.state >= State::Unknown || gauge.value > Some(VISIBLE_SHARE * gauge.levels.first().unwrap_or(0.0))
        };
        self.0.iter().partition(|(_, list)| rows(list).take(LISTED.into()).any(|(_, gauge)| is_telling(gauge)))
    }

    /// How many rows of boxes these many panes take, and how high each is.
    fn grid(boxes: usize, area: Rect) -> (u16, u16) {
        let rows = (boxes as u16).div_ceil((area.width / NARROWEST_BOX).max(1));
        (rows, (area.height * if rows > 1 { 27 } else { 32 } / 100).min(TALLEST_BOX))
    }

    /// What the panes take of `area`. The list gets the rest.
    pub fn grid_height(&self, area: Rect) -> u16 {
        let (boxes, folded) = self.split();
        let (rows, height) = Self::grid(boxes.len(), area);
        rows * height + folded.len() as u16
    }

    pub fn draw_grid(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let (boxes, folded) = self.split();
        let [grid, lines] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(folded.len() as u16)]).areas(area);
        let (rows, _) = Self::grid(boxes.len(), area);
        // The timeline takes a place where that leaves every box wide enough for whole names.
        let places =
            boxes.len() + usize::from(((boxes.len() + 1) as u16).div_ceil(rows.max(1)) <= area.width / ROOMY_BOX);
        let (across, strips) =
            (places.div_ceil(rows.max(1).into()), Layout::vertical(vec![Constraint::Fill(1); rows.into()]).split(grid));
        let divide = |(row, &strip): (usize, &Rect)| {
            Layout::horizontal(vec![Constraint::Fill(1); across.min(places - row * across)]).split(strip).to_vec()
        };
        let mut cells: Vec<Rect> = strips.iter().enumerate().flat_map(divide).collect();
        let spare = cells.split_off(boxes.len().min(cells.len())).pop();
        boxes.into_iter().zip(cells).for_each(|((signal, list), cell)| draw_pane(view, *signal, list, cell, buffer));
        if let Some(cell) = spare {
            let title =
                vec![view.bold(view.look.keys.name(Action::Timeline), Ink::Accent), view.bold(" Timeline", Ink::Text)];
            timeline::draw_latest(
                view,
                widgets::padded(widgets::frame(view, title, Ink::Border, cell, buffer)),
                buffer,
            );
        }
        for ((signal, list), row) in folded.into_iter().zip(lines.inner(Margin::new(3, 0)).rows()) {
            draw_line(
                view,
                *signal,
                list,
                NARROWEST_BOX.into(),
                Rect { width: row.width.min(WIDEST_LINE), ..row },
                buffer,
            );
        }
    }
}

/// The name gets `longest` columns if the words beside it can spare them.
fn draw_line(view: &View, signal: Signal, list: &List, longest: usize, row: Rect, buffer: &mut Buffer) {
    let name = (longest as u16).clamp(8, row.width.saturating_sub(53).max(8));
    let widths = [
        Constraint::Length(15),
        Constraint::Length(4),
        Constraint::Length(name),
        Constraint::Length(5),
        Constraint::Length(19),
        Constraint::Fill(1),
        Constraint::Length(3),
    ];
    let [title, state, name, value, context, trend, more] = Layout::horizontal(widths).spacing(1).areas(row);
    Line::from(title_of(view, signal)).render(title, buffer);
    let Some((resource, gauge)) = rows(list).next() else {
        return view
            .span(format!("–    {}", signal::absence(view, signal)), Ink::Muted)
            .render(state.union(more), buffer);
    };
    signal::state(view, resource, gauge).render(state, buffer);
    view.span(widgets::shorten(&signal::name(resource, gauge), name.width.into()), Ink::Text).render(name, buffer);
    Line::from(signal::value(view, resource, gauge)).right_aligned().render(value, buffer);
    let words = if matches!(signal, Signal::OldestAge | Signal::IteratorAge) {
        signal::standing(gauge)
    } else {
        signal::context(view, resource, gauge)
    };
    view.span(widgets::fit(&words, context.width.into()), Ink::Muted).render(context, buffer);
    if trend.width >= SHORTEST_TREND && resource.verdict.is_active {
        signal::last_hour(view, resource, gauge, trend.width.min(30)).render(trend, buffer);
    }
    let others = troubled(list).saturating_sub(1);
    view.span(if others > 0 { format!("+{}", others.min(99)) } else { String::new() }, Ink::Warning)
        .render(more, buffer);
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
    let Some((resource, gauge)) = worst else { return };
    let [chart, table] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length((inner.height / 4).min(LISTED))]).areas(inner);
    // The worst row may be one that cannot be seen; the chart is of the worst that can.
    let (resource, gauge) =
        rows(list).take(table.height.into()).find(|(_, gauge)| gauge.value.is_some()).unwrap_or((resource, gauge));
    signal::chart(view, resource, gauge, 1).draw(view, Rect { width: chart.width.saturating_sub(1), ..chart }, buffer);
    for ((other, other_gauge), row) in rows(list).zip(table.rows()) {
        let context = if row.width >= 58 { 19 } else { 0 };
        // In a narrow box the name comes first, and the title counts those that fire.
        let badge = if row.width + 2 >= ROOMY_BOX { 5 } else { 0 };
        let widths =
            [Constraint::Length(badge), Constraint::Fill(1), Constraint::Length(context), Constraint::Length(6)];
        let [state, name, context, value] = Layout::horizontal(widths).areas(widgets::padded(row));
        let label = widgets::shorten(&signal::name(other, other_gauge), name.width.saturating_sub(1).into());
        signal::state(view, other, other_gauge).render(state, buffer);
        if std::ptr::eq(other_gauge, gauge) { view.bold(label, Ink::Text) } else { view.span(label, Ink::Muted) }
            .render(name, buffer);
        Line::from(
            view.span(widgets::fit(&signal::context(view, other, other_gauge), context.width.into()), Ink::Muted),
        )
        .right_aligned()
        .render(context, buffer);
        Line::from(signal::value(view, other, other_gauge)).right_aligned().render(value, buffer);
    }
}
