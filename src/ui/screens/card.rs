//! One problem on the wallboard.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
    widgets::Widget,
};

use super::cells;
use crate::{
    digest::{Entry, Group},
    ui::{Ink, view::View, widgets},
};

/// Names are padded to this, so that all rows are drawn at one size.
const NAME_LENGTH: usize = 14;

pub struct Card {
    ink: Ink,
    badge: Span<'static>,
    name: String,
    number: String,
    /// What the number is, the verdict, and the outlook.
    words: [Span<'static>; 3],
}

impl Card {
    /// With a `group` of several, `entry` is its worst member.
    pub fn new(view: &View, entry: &Entry, group: Option<&Group>, is_stale: bool) -> Self {
        let group = group.filter(|group| group.is_many());
        let ink = if is_stale { Ink::Muted } else { cells::tone(view, entry) };
        let (number, meaning) = entry.key_figure(view.now);
        let (number, meaning) =
            group.map_or((number, meaning), |group| (group.rows.len().to_string(), "went bad together"));
        let outlook = group
            .and_then(Group::lead)
            .filter(|_| entry.loss_in(view.now).is_none())
            .unwrap_or_else(|| entry.outlook(view.now))
            + &view.cover(entry).map(|cover| format!(" ({})", cover.word())).unwrap_or_default();
        Self {
            ink,
            badge: if is_stale { view.span("was", Ink::Muted) } else { cells::state(view, entry) },
            name: group.map_or_else(|| view.digest.title(&entry.resource), Group::name),
            number,
            words: [
                view.span(meaning, Ink::Muted),
                view.bold(entry.words().to_uppercase(), ink),
                view.bold(outlook, Ink::Text),
            ],
        }
    }

    pub fn draw_box(self, view: &View, area: Rect, buffer: &mut Buffer) {
        let inner = widgets::frame(view, vec![self.badge], self.ink, area, buffer);
        let [name, figure, caption] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(3)]).areas(inner);
        Line::from(view.bold(widgets::shorten(&self.name, name.width.into()), Ink::Text))
            .centered()
            .render(name, buffer);
        widgets::big_text(&self.number, view.theme().ink(self.ink), figure, buffer);
        widgets::lines(self.words.map(|span| Line::from(span).centered()), caption, buffer);
    }

    /// A whole row has room for the name in large letters too.
    pub fn draw_row(self, view: &View, area: Rect, buffer: &mut Buffer) {
        let [_, large, caption] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(area);
        let columns = Layout::horizontal([Constraint::Percentage(27), Constraint::Fill(1)]);
        let ([figure, name], [meaning, verdict]) = (columns.areas(large), columns.areas(caption));
        // A long name is drawn at half the width before any of it is left out.
        let length = usize::from(name.width / 8).min(NAME_LENGTH);
        let length = if self.name.chars().count() > length { 2 * length } else { length };
        let large_name = widgets::shorten(&self.name, length).replace('…', "~").to_uppercase();
        let name_ink = if self.ink == Ink::Muted { Ink::Muted } else { Ink::Text };
        widgets::big_text(&format!("{:^5}", self.number), view.theme().ink(self.ink), figure, buffer);
        widgets::big_text(&format!("{large_name:length$}"), view.theme().ink(name_ink), name, buffer);
        let [what, cause, outlook] = self.words;
        Line::from(what).centered().render(meaning, buffer);
        let spans = [self.badge, view.bold(self.name, name_ink), cause, outlook];
        spans.into_iter().flat_map(|span| [Span::raw("  "), span]).collect::<Line>().render(verdict, buffer);
    }
}
