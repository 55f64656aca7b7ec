//! For a screen across the room: one word, at most three problems, and the seven panes as tiles.

use std::collections::HashSet;

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Margin, Rect},
    text::Line,
    widgets::Widget,
};

use super::{Screen, card::Card, panes::Panes, signal};
use crate::{
    digest::Entry,
    model::{
        Extent, Signal, State,
        units::{duration, plural},
    },
    ui::{Action, Ink, view::View, widgets},
};

const MOST_PROBLEMS: usize = 3;
const SHORT_TITLES: [&str; Signal::PANES.len()] =
    ["Oldest age", "Recv/del", "In flight", "FIFO", "Noisy", "Iterator", "DLQ depth"];

#[derive(Default)]
pub struct Wallboard {
    panes: Panes,
    /// The worst row of each incident, and each row that cannot be seen, worst first.
    problems: Vec<Entry>,
}

impl Screen for Wallboard {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let is_stale = view.digest.snapshot.is_blind(view.now);
        let (tiles, is_large) = ((area.height / 10).max(2), area.width >= 140 && area.height >= 36);
        let heights = [
            Constraint::Fill(if self.problems.is_empty() {
                3
            } else if is_large {
                1
            } else {
                2
            }),
            Constraint::Length(1),
            Constraint::Fill(6),
            Constraint::Length(1),
            Constraint::Length(tiles),
        ];
        let [banner, caption, middle, recovered, tiles] = Layout::vertical(heights).areas(area);
        let (word, ink) = state_word(view, is_stale);
        let banner = banner.inner(Margin::new(0, (is_large && self.problems.is_empty()).into()));
        widgets::big_text(word, view.theme().ink(ink), banner, buffer);
        Line::from(view.bold(format!("{word}: {}", self.caption(view, is_stale)), ink))
            .centered()
            .render(caption, buffer);
        if self.problems.is_empty() {
            let clock = middle.centered_vertically(Constraint::Percentage(60));
            widgets::big_text(&view.look.zone.format(view.now, "%T"), view.theme().ink(Ink::Muted), clock, buffer);
        }
        let shown = &self.problems[..self.problems.len().min(MOST_PROBLEMS)];
        let rows =
            Layout::vertical([Constraint::Length(middle.height / MOST_PROBLEMS as u16); MOST_PROBLEMS]).split(middle);
        let columns = Layout::horizontal(vec![Constraint::Fill(1); shown.len()]).split(middle);
        for (entry, (&row, &column)) in shown.iter().zip(rows.iter().zip(columns.iter())) {
            let card =
                Card::new(view, entry, entry.incident.and_then(|index| view.digest.group(index)).as_ref(), is_stale);
            if is_large { card.draw_row(view, row, buffer) } else { card.draw_box(view, column, buffer) }
        }
        let recoveries = view.digest.rows().filter_map(|entry| {
            Some(format!("{} recovered {} ago", entry.resource.label, duration(entry.recovered(view.now)?)))
        });
        let recoveries = widgets::fit(&recoveries.take(4).collect::<Vec<_>>().join("   "), area.width.into());
        Line::from(view.span(recoveries, if is_stale { Ink::Muted } else { Ink::Ok }))
            .centered()
            .render(recovered, buffer);
        self.draw_tiles(view, is_stale, tiles, buffer);
    }

    fn hints(&self) -> &'static [Action] {
        &[Action::Back]
    }

    fn refresh(&mut self, view: &View) {
        self.panes.refresh(view);
        self.problems = view
            .digest
            .worst_first()
            .into_iter()
            .filter(|entry| entry.state >= State::Unknown && !entry.is_loading() && !entry.is_chore())
            .cloned()
            .collect();
        // One that is clearing gives way to every problem that stands.
        if !self.problems.iter().all(Entry::is_clearing) {
            self.problems.retain(|entry| !entry.is_clearing());
        }
        self.problems.sort_by_key(|entry| {
            (std::cmp::Reverse(entry.state), view.is_covered(entry), entry.resource.verdict.is_recovering())
        });
        let mut shown = HashSet::new();
        self.problems.retain(|entry| entry.incident.is_none_or(|index| shown.insert(index)));
    }

    fn is_wallboard(&self) -> bool {
        true
    }
}

fn state_word(view: &View, is_stale: bool) -> (&'static str, Ink) {
    let digest = &view.digest;
    // Chores are counted in the caption. A board that was amber for weeks would be ignored.
    let live = digest.rows().filter(|entry| !entry.is_chore()).map(|entry| entry.state).max();
    let is_seen = digest.snapshot.unseen() == Extent::None;
    match digest.state {
        _ if is_stale => ("STALE", Ink::Unknown),
        State::Critical => ("CRITICAL", Ink::Critical),
        State::Warning if live < Some(State::Unknown) && is_seen => ("CALM", Ink::Muted),
        State::Warning => ("WARNING", Ink::Warning),
        State::Unknown
            if digest.problems.is_empty() && digest.tally().iter().all(|&(state, _)| state < State::Unknown) =>
        {
            ("LOADING", Ink::Muted)
        }
        State::Ok | State::Idle if digest.in_scope().next().is_some() => ("ALL OK", Ink::Ok),
        _ => ("UNKNOWN", Ink::Unknown),
    }
}

impl Wallboard {
    fn caption(&self, view: &View, is_stale: bool) -> String {
        let snapshot = &view.digest.snapshot;
        if is_stale {
            return snapshot
                .last_good_read
                .map_or("nothing has been read".into(), |at| format!("no good read for {}", duration(view.now - at)));
        }
        let chores = view.digest.rows().filter(|entry| entry.is_chore()).count();
        let counts = view
            .digest
            .tally()
            .into_iter()
            .map(|(state, count)| (state, if state == State::Warning { count - chores } else { count }))
            .filter(|&(state, count)| state >= State::Unknown && count > 0)
            .map(|(state, count)| format!("{count} {state}"));
        let hidden = self
            .problems
            .len()
            .checked_sub(MOST_PROBLEMS + 1)
            .map(|more| format!("{} not shown", plural(more + 1, "more problem")));
        counts
            .chain(hidden)
            .chain((chores > 0).then(|| plural(chores, "chore")))
            .reduce(|all, part| format!("{all}, {part}"))
            .unwrap_or_else(|| format!("{} watched", plural(view.digest.in_scope().count(), "resource")))
    }

    fn draw_tiles(&self, view: &View, is_stale: bool, area: Rect, buffer: &mut Buffer) {
        let tiles = Layout::horizontal([Constraint::Fill(1); Signal::PANES.len()])
            .spacing(1)
            .areas::<{ Signal::PANES.len() }>(area);
        for ((signal, worst), tile) in self.panes.worst().zip(tiles) {
            let state = if is_stale { State::Unknown } else { worst.map_or(State::Idle, |(_, gauge)| gauge.state) };
            let value = worst
                .filter(|_| !is_stale)
                .map(|(resource, gauge)| format!("{} {}", state.badge(), signal::value(view, resource, gauge).content));
            let title = if tile.width >= 13 { signal.title() } else { SHORT_TITLES[signal as usize] };
            buffer.set_style(tile, view.theme().solid(state));
            let lines = [title.to_owned(), value.unwrap_or_else(|| if is_stale { "stale" } else { "none" }.into())];
            widgets::lines(
                lines.map(|text| Line::from(widgets::truncate(&text, tile.width.into())).centered()),
                tile.centered_vertically(Constraint::Length(2)),
                buffer,
            );
        }
    }
}
