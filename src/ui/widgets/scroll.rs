//! Positions in things longer than the screen. How much fits is only known when drawing, hence the cells.

use std::{cell::Cell, ops::Range};

use ratatui::{buffer::Buffer, layout::Rect, text::Line, widgets::Widget};

use crate::ui::{Action, Ink, view::View};

fn moved(action: Action, position: usize, page: usize, last: usize) -> Option<usize> {
    let position = match action {
        Action::Up => position.saturating_sub(1),
        Action::Down => position + 1,
        Action::PageUp => position.saturating_sub(page),
        Action::PageDown => position + page,
        Action::Top => 0,
        Action::Bottom => last,
        _ => return None,
    };
    Some(position.min(last))
}

/// The selected row of a table.
#[derive(Default)]
pub struct Cursor {
    pub index: usize,
    first: Cell<usize>,
    page: Cell<usize>,
}

impl Cursor {
    pub fn act(&mut self, action: Action, rows: usize) -> bool {
        moved(action, self.index, self.page.get().max(1), rows.saturating_sub(1))
            .map(|index| self.index = index)
            .is_some()
    }

    /// The rows to draw, scrolled as little as keeps the selection in sight.
    pub(super) fn window(&self, rows: usize, height: usize) -> Range<usize> {
        let first = self
            .first
            .get()
            .min(self.index)
            .max((self.index + 1).saturating_sub(height))
            .min(rows.saturating_sub(height));
        self.first.set(first);
        self.page.set(height);
        first..rows.min(first + height)
    }
}

/// The first line shown of some text.
#[derive(Default)]
pub struct Scroll {
    first: usize,
    page: Cell<usize>,
    last: Cell<usize>,
}

impl Scroll {
    pub fn act(&mut self, action: Action) -> bool {
        moved(action, self.first, self.page.get().max(1), self.last.get()).map(|first| self.first = first).is_some()
    }

    pub fn draw(&self, view: &View, lines: Vec<Line>, area: Rect, buffer: &mut Buffer) {
        let height = usize::from(area.height);
        let page = if lines.len() > height { height.saturating_sub(1) } else { height };
        self.page.set(page);
        self.last.set(lines.len().saturating_sub(page));
        let first = self.first.min(self.last.get());
        let below = lines.len().saturating_sub(first + page);
        super::lines(lines.into_iter().skip(first).take(page), area, buffer);
        if let Some(row) = area.rows().next_back().filter(|_| below > 0) {
            Line::from(view.span(format!("↓ {below} more lines"), Ink::Muted)).right_aligned().render(row, buffer);
        }
    }
}
