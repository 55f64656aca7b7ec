//! Pieces that several screens draw with.

mod big_text;
mod chart;
mod facts;
mod scroll;
mod sparkline;
mod table;
mod time_axis;

pub use big_text::big_text;
pub use chart::{Chart, Trace};
pub use facts::Facts;
use ratatui::{
    buffer::Buffer,
    layout::{Margin, Rect},
    text::{Line, Span},
    widgets::{Block, BorderType, Widget},
};
pub use scroll::{Cursor, Scroll};
pub use sparkline::sparkline;
pub use table::{Column, table, table_frame};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{Ink, view::View};

pub fn lines<'a>(lines: impl IntoIterator<Item = Line<'a>>, area: Rect, buffer: &mut Buffer) {
    lines.into_iter().zip(area.rows()).for_each(|(line, row)| line.render(row, buffer));
}

pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// Draws a titled box, and returns its inside.
pub fn frame(view: &View, title: Vec<Span>, border: Ink, area: Rect, buffer: &mut Buffer) -> Rect {
    let title: Line = [view.span("─ ", border)].into_iter().chain(title).chain([Span::raw(" ")]).collect();
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(view.theme().ink(border)).title(title);
    let inner = block.inner(area);
    block.render(area, buffer);
    inner
}

/// A horizontal rule, with a title unless that is empty.
pub fn rule(view: &View, title: &str, width: u16) -> Line<'static> {
    let title = if title.is_empty() { String::new() } else { format!(" {title} ") };
    Line::from(vec![
        view.span("─", Ink::Border),
        view.bold(title, Ink::Text),
        view.span("─".repeat(width.into()), Ink::Border),
    ])
}

/// Draws two lines on one row. Spans give way from the middle outwards, the right line's first.
pub fn spread(mut left: Line, mut right: Vec<Span>, area: Rect, buffer: &mut Buffer) {
    while right.len() > 1 && left.width() + 1 + right.iter().map(Span::width).sum::<usize>() > area.width.into() {
        right.remove(0);
    }
    let right = Line::from(right).right_aligned();
    let room = area.width.saturating_sub(right.width() as u16);
    while left.spans.len() > 3 && left.width() > room.into() {
        left.spans.pop();
    }
    left.render(Rect { width: room, ..area }, buffer);
    right.render(area, buffer);
}

fn take_width(characters: impl Iterator<Item = char>, mut width: usize) -> Vec<char> {
    characters.take_while(|c| width.checked_sub(c.width().unwrap_or(0)).map(|left| width = left).is_some()).collect()
}

/// Shortens a name from its start, since names differ most at their ends. The first letters stay if there is room.
pub fn shorten(name: &str, width: usize) -> String {
    /// The columns that go to the end of a name before any go to its start.
    const TAIL: usize = 20;
    if name.width() <= width {
        return name.into();
    }
    let head = width.saturating_sub(TAIL + 1) / 2;
    let tail = take_width(name.chars().rev(), width.saturating_sub(head + 1));
    take_width(name.chars(), head).into_iter().chain((width > 0).then_some('…')).chain(tail.into_iter().rev()).collect()
}

/// The text if all of it fits, or else as many of its words as do. A scrap that is too short to read is left out.
pub fn fit(text: &str, width: usize) -> String {
    const SHORTEST: usize = 12;
    let cut = truncate(text, width);
    match cut.rsplit_once(' ') {
        _ if cut == text => cut,
        Some((words, _)) if words.width() >= SHORTEST => format!("{}…", words.trim_end_matches([',', ':', ';'])),
        _ => String::new(),
    }
}

pub fn truncate(text: &str, width: usize) -> String {
    if text.width() <= width {
        text.into()
    } else {
        take_width(text.chars(), width.saturating_sub(1)).into_iter().chain((width > 0).then_some('…')).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_keep_their_ends_and_text_keeps_whole_words() {
        assert_eq!([11, 1, 0].map(|width| shorten("prod-orders-dlq", width)), ["…orders-dlq", "…", ""]);
        assert_eq!(shorten("注文キュー名前", 7), "…ー名前");
        assert_eq!(
            [30, 20, 9].map(|width| fit("it now looks like a stall", width)),
            ["it now looks like a stall", "it now looks like…", ""]
        );
    }
}
