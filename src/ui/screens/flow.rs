//! One resource's neighbourhood, from producers to consumers and DLQs.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Flex, Layout, Rect},
    text::{Line, Span},
    widgets::Widget,
};

use super::{
    Screen, detail,
    neighbours::{self, Neighbour},
    why,
};
use crate::{
    digest::Entry,
    model::{HOUR, ResourceId, units::Unit},
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Facts},
    },
};

const NODE_HEIGHT: u16 = 4;
const CENTRE: usize = 1;

pub struct Flow {
    centre: ResourceId,
    column: usize,
    row: usize,
}

impl Flow {
    pub fn new(centre: ResourceId) -> Self {
        Self { centre, column: CENTRE, row: 0 }
    }

    fn columns(&self, view: &View) -> [Vec<Neighbour>; 3] {
        let centre = Neighbour::of(view, "", &self.centre, String::new());
        let Some(resource) = view.resource(&self.centre) else { return [Vec::new(), vec![centre], Vec::new()] };
        let (mut upstream, mut downstream) =
            (neighbours::upstream(view, resource), neighbours::downstream(view, resource));
        if upstream.is_empty() {
            upstream.push(neighbours::unnamed("producer", resource.verdict.vitals.incoming));
        }
        if resource.queue().is_some()
            && !resource.is_dead_letter_queue()
            && resource.mappings.is_empty()
            && resource.workers.is_empty()
            && resource.consumers().next().is_none()
        {
            downstream.insert(0, neighbours::unnamed("consumer", resource.verdict.vitals.outgoing));
        }
        [upstream, vec![centre], downstream]
    }

    /// Draws a column's nodes, and returns the row on which each one's link runs.
    fn draw_column<'a>(
        &self,
        view: &View,
        column: usize,
        nodes: &'a [Neighbour],
        area: Rect,
        buffer: &mut Buffer,
    ) -> Vec<(u16, &'a Neighbour)> {
        let fitting = usize::from(area.height / NODE_HEIGHT).min(nodes.len());
        let selected = (column == self.column).then_some(self.row.min(nodes.len().saturating_sub(1)));
        let first = selected.map_or(0, |row| (row + 1).saturating_sub(fitting));
        let top = area.y + (area.height - fitting as u16 * NODE_HEIGHT) / 2;
        let mut links = Vec::new();
        for (slot, (index, node)) in nodes.iter().enumerate().skip(first).take(fitting).enumerate() {
            let cell = Rect { y: top + slot as u16 * NODE_HEIGHT, height: NODE_HEIGHT, ..area };
            let counter = if nodes.len() > fitting { format!(" {}/{}", index + 1, nodes.len()) } else { String::new() };
            draw_node(view, node, &counter, selected == Some(index), cell, buffer);
            links.push((cell.y + 1, node));
        }
        links
    }
}

fn draw_node(view: &View, node: &Neighbour, counter: &str, is_selected: bool, area: Rect, buffer: &mut Buffer) {
    let border = if is_selected {
        Ink::Accent
    } else {
        node.state.filter(|state| state.is_trouble()).map_or(Ink::Border, Ink::from)
    };
    let kind = node.id.as_ref().filter(|_| node.role != "DLQ").map_or(node.role.into(), |id| id.kind.to_string());
    let mut title = vec![view.span(format!("{kind}{counter}"), Ink::Muted)];
    title.extend(node.state.into_iter().flat_map(|state| [Span::raw(" "), view.badge(state)]));
    let inner = widgets::frame(view, title, border, area, buffer);
    let width = usize::from(inner.width.saturating_sub(1));
    let name = widgets::shorten(&node.name, width);
    let name = if node.state.is_some() || matches!(node.role, "function" | "worker") {
        view.bold(name, Ink::Text)
    } else {
        view.span(name, Ink::Muted)
    };
    let note = view.span(
        format!(" {}", widgets::truncate(&node.note, width)),
        node.state.filter(|state| state.is_trouble()).map_or(Ink::Muted, Ink::from),
    );
    widgets::lines(
        [Line::from(vec![view.bold(if is_selected { "▸" } else { " " }, Ink::Accent), name]), note.into()],
        inner,
        buffer,
    );
}

/// Joins several nodes to the centre through one vertical line, with each link's traffic under it.
fn draw_links(
    view: &View,
    links: &[(u16, &Neighbour)],
    centre_row: u16,
    is_inbound: bool,
    area: Rect,
    buffer: &mut Buffer,
) {
    let rows = || links.iter().map(|&(row, _)| row).chain([centre_row]);
    let (Some(top), Some(bottom), true) = (rows().min(), rows().max(), area.width >= 5 && !links.is_empty()) else {
        return;
    };
    let (style, bus) = (view.theme().ink(Ink::Muted), if is_inbound { area.right() - 3 } else { area.x + 1 });
    for y in top..=bottom {
        let (has_node, has_centre) = (links.iter().any(|&(row, _)| row == y), y == centre_row);
        let (left, right) = if is_inbound { (has_node, has_centre) } else { (has_centre, has_node) };
        let joint = [y > top, y < bottom, left, right].into_iter().fold(0, |joint, has| 2 * joint + usize::from(has));
        let joint = [" ", "─", "─", "─", "│", "╭", "╮", "┬", "│", "╰", "╯", "┴", "│", "├", "┤", "┼"][joint];
        let stroke = |has: bool, length: u16| if has { "─" } else { " " }.repeat(length.into());
        let line = format!(
            "{}{joint}{}{}",
            stroke(left, bus - area.x),
            stroke(right, area.right() - bus - 2),
            if right { "▶" } else { "" }
        );
        buffer.set_string(area.x, y, line, style);
    }
    for &(row, node) in links {
        let label = if is_inbound {
            Rect::new(area.x, row + 1, bus - area.x, 1)
        } else {
            Rect::new(bus + 1, row + 1, area.right() - bus - 1, 1)
        };
        Line::from(view.span(&*node.flow, Ink::Text)).centered().render(label, buffer);
    }
}

/// The selected node's verdict and, if there is room, its traffic.
fn draw_selected(view: &View, entry: &Entry, area: Rect, buffer: &mut Buffer) {
    let (resource, has_room) = (&entry.resource, area.width >= 120 && area.height >= 10);
    let [words, chart] = Layout::horizontal([Constraint::Fill(1), Constraint::Fill(has_room.into())]).areas(area);
    let words = widgets::padded(widgets::frame(
        view,
        vec![view.bold(view.digest.title(resource), Ink::Text)],
        Ink::Border,
        words,
        buffer,
    ));
    let mut facts = Facts::new(view, words.width, 8);
    if has_room {
        why::in_full(view, entry, false, &mut facts);
    } else {
        for (label, text, ink) in why::in_brief(view, entry, None) {
            facts.add(label, text, ink);
        }
    }
    widgets::lines(facts.lines, words, buffer);
    let end = view.chart_end(HOUR);
    let mut charts = detail::charts(view, resource, (&resource.metrics, None), end - HOUR, end).into_iter();
    if let Some((spec, traffic)) = charts.find(|(spec, _)| spec.unit == Unit::PerSecond) {
        detail::draw_chart(view, spec.title, &traffic, chart, buffer);
    }
}

impl Screen for Flow {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let columns = self.columns(view);
        let tallest = columns.iter().map(Vec::len).max().unwrap_or(0).clamp(3, 20) as u16;
        let map_height = (tallest * NODE_HEIGHT + 2).min(area.height.saturating_sub(5));
        let [map, below] = Layout::vertical([Constraint::Length(map_height), Constraint::Fill(1)]).areas(area);
        let (node, link) = (Constraint::Length((area.width / 4).min(36)), Constraint::Length((area.width / 8).min(18)));
        let [left, inbound, middle, outbound, right] =
            Layout::horizontal([node, link, node, link, node]).flex(Flex::Center).areas(map);
        let [upstream, centre, downstream] = [(0, left), (1, middle), (2, right)]
            .map(|(index, area)| self.draw_column(view, index, &columns[index], area, buffer));
        if let Some(&(row, _)) = centre.first() {
            draw_links(view, &upstream, row, true, inbound, buffer);
            draw_links(view, &downstream, row, false, outbound, buffer);
        }
        if let Some(entry) = self.subject(view).and_then(|id| view.digest.entry(&id)) {
            draw_selected(view, entry, below, buffer);
        }
    }

    fn hints(&self) -> &'static [Action] {
        &[
            Action::Back,
            Action::Left,
            Action::Flow,
            Action::Open,
            Action::Errors,
            Action::Acknowledge,
            Action::CopyCommand,
        ]
    }

    fn act(&mut self, action: Action, view: &View) -> bool {
        let columns = self.columns(view);
        match action {
            Action::Up => self.row = self.row.saturating_sub(1),
            Action::Down => self.row = (self.row + 1).min(columns[self.column].len().saturating_sub(1)),
            // Moving past the edge walks on along the pipeline.
            Action::Left if self.column == 0 => return self.act(Action::Flow, view),
            Action::Right if self.column == 2 => return self.act(Action::Flow, view),
            Action::Left => (self.column, self.row) = (self.column - 1, 0),
            Action::Right if !columns[self.column + 1].is_empty() => (self.column, self.row) = (self.column + 1, 0),
            Action::Flow => *self = Self::new(self.subject(view).unwrap_or_else(|| self.centre.clone())),
            _ => return false,
        }
        true
    }

    /// A function or reader is described on its source.
    fn subject(&self, view: &View) -> Option<ResourceId> {
        let selected = self.columns(view).into_iter().nth(self.column)?.into_iter().nth(self.row);
        selected.and_then(|node| node.id).or_else(|| Some(self.centre.clone()))
    }
}
