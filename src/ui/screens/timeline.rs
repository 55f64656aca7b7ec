use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
    widgets::Widget,
};

use super::Screen;
use crate::{
    model::{Change, Event, ResourceId, State},
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Column, Cursor, Facts},
    },
};

/// Newest first.
#[derive(Default)]
pub struct TimelineScreen {
    events: Vec<Event>,
    cursor: Cursor,
}

fn ink(event: &Event) -> Ink {
    match (event.change, event.finding) {
        (Change::Raised | Change::Worsened | Change::Eased, Some((_, severity))) => State::from(severity).into(),
        (Change::Resolved | Change::Sighted, _) => Ink::Ok,
        (Change::Suspect, _) => Ink::Warning,
        (Change::Blind, _) => Ink::Unknown,
        (Change::Withdrawn, _) => Ink::Muted,
        _ => Ink::Accent,
    }
}

fn name<'a>(view: &'a View, event: &'a Event) -> &'a str {
    event.resource.as_ref().map_or("", |id| view.label(id))
}

fn is_in_scope(view: &View, event: &Event) -> bool {
    view.filter.is_empty() || event.resource.as_ref().is_none_or(|id| view.digest.shows(id))
}

fn newest_first(view: &View) -> impl Iterator<Item = &Event> {
    let mut events: Vec<_> = view.digest.snapshot.timeline.events().collect();
    events.sort_by_key(|event| event.happened());
    events.into_iter().rev()
}

/// The newest events that fit, without those that only echo the main finding of a resource.
pub fn draw_latest(view: &View, area: Rect, buffer: &mut Buffer) {
    let is_echo = |event: &Event| {
        let headline = event.resource.as_ref().and_then(|id| view.resource(id)?.verdict.headline());
        event
            .finding
            .zip(headline)
            .is_some_and(|((rule, _), headline)| rule != headline.rule && event.change != Change::Resolved)
    };
    let events = newest_first(view).filter(|event| is_in_scope(view, event) && !is_echo(event));
    let line = |event: &Event| {
        let what = match (event.change, event.finding) {
            (Change::Raised, Some((rule, _))) => rule.words(),
            (change, Some((rule, _))) => format!("{change}: {}", rule.words()),
            _ => event.text.clone(),
        };
        let room = usize::from(area.width).saturating_sub("00:00  ".len());
        // What was raised matters as much as where. Other events are told well enough by one word.
        let is_raised = event.change == Change::Raised;
        let least = if is_raised { room / 2 } else { room * 2 / 3 };
        let name = widgets::shorten(name(view, event), room.saturating_sub(what.len()).max(least));
        let room = room.saturating_sub(name.chars().count());
        let what = match widgets::fit(&what, room) {
            words if !words.is_empty() => words,
            _ if is_raised => widgets::truncate(&what, room),
            _ => event.change.to_string(),
        };
        let name = if name.is_empty() { name } else { name + " " };
        Line::from(vec![
            view.span(view.look.zone.format(event.happened(), "%H:%M "), Ink::Muted),
            view.span(name, Ink::Text),
            view.span(what, ink(event)),
        ])
    };
    let lines: Vec<_> = events.take(area.height.into()).map(line).collect();
    widgets::lines(
        if lines.is_empty() { vec![view.span("nothing has changed", Ink::Muted).into()] } else { lines },
        area,
        buffer,
    );
}

impl Screen for TimelineScreen {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let [table, words] = Layout::vertical([Constraint::Fill(1), Constraint::Length(3)]).areas(area);
        let title = vec![
            view.bold("Timeline ", Ink::Text),
            view.span(view.look.zone.format(view.now, "%Z, newest first"), Ink::Muted),
        ];
        let table = widgets::table_frame(view, title, table, buffer);
        let Some(selected) = self.events.get(self.cursor.index) else {
            return view
                .span(
                    format!(" Nothing has changed yet. Press {} to add a note.", view.look.keys.name(Action::Note)),
                    Ink::Muted,
                )
                .render(table, buffer);
        };
        let is_old = self.events.last().is_some_and(|oldest| view.now - oldest.happened() > 12 * 3600);
        let (format, width) = if is_old { ("%b %d %T", 15) } else { ("%T", 8) };
        let longest = self.events.iter().map(|event| name(view, event).len()).max().unwrap_or(0);
        let columns = [
            Column::text("TIME", width, width),
            Column::name(longest),
            Column::text(
                "CHANGE",
                if self.events.iter().any(|event| event.change == Change::Withdrawn) { 9 } else { 8 },
                9,
            ),
            Column::text("FINDING", 17, 21).expendable(1),
            Column::text("", 20, 300),
        ];
        let cells = |index: usize| {
            let event = &self.events[index];
            let rule = event.finding.map_or_else(Span::default, |(rule, _)| view.span(rule.words(), ink(event)));
            let time = view.span(view.look.zone.format(event.happened(), format), Ink::Muted);
            vec![
                time,
                view.span(name(view, event), Ink::Text),
                view.span(event.change.to_string(), ink(event)),
                rule,
                view.span(&*event.text, Ink::Text),
            ]
        };
        widgets::table(view, &columns, (&self.cursor, self.events.len()), cells, table, buffer);
        let mut facts = Facts::new(view, words.width.saturating_sub(2), 0);
        let what = match (selected.change, selected.finding) {
            (Change::Resolved | Change::Withdrawn, _) => selected.change.to_string(),
            (_, Some((_, severity))) => format!("{severity}, seen"),
            (_, None) => "seen".into(),
        };
        facts.add(&format!("{what} at {}:", view.moment(selected.at)), &selected.text, Ink::Text);
        widgets::lines(facts.lines, widgets::padded(words), buffer);
    }

    fn hints(&self) -> &'static [Action] {
        &[Action::Back, Action::Note, Action::Open, Action::Filter, Action::Zone]
    }

    fn act(&mut self, action: Action, _: &View) -> bool {
        self.cursor.act(action, self.events.len())
    }

    fn refresh(&mut self, view: &View) {
        let selected = self.events.get(self.cursor.index).filter(|_| self.cursor.index > 0).cloned();
        let filter = view.filter.to_lowercase();
        let matches = |event: &&Event| {
            is_in_scope(view, event) || format!("{} {}", event.change, event.text).to_lowercase().contains(&filter)
        };
        self.events = newest_first(view).filter(matches).cloned().collect();
        self.cursor.index = self.events.iter().position(|event| Some(event) == selected.as_ref()).unwrap_or(0);
    }

    fn subject(&self, _: &View) -> Option<ResourceId> {
        self.events.get(self.cursor.index)?.resource.clone()
    }
}
