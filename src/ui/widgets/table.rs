//! One table for every list. Only the rows in sight are built.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::{Modifier, Style},
    text::{Line, Span},
    widgets::Widget,
};

use super::{Cursor, fit, frame, shorten, truncate};
use crate::ui::{Ink, view::View};

/// A name's column is never narrower than the first, and no name up to the second is cut to keep an expendable column.
const SHORTEST_NAME: u16 = 8;
const SHORT_NAME: u16 = 12;
/// Room for a name and its account's.
const LONGEST_KEPT_NAME: usize = 34;

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    Text,
    Name,
    Number,
}

#[derive(Clone, Copy)]
pub struct Column {
    title: &'static str,
    least: u16,
    most: u16,
    fit: Fit,
    /// Columns are dropped, highest first, until the rest fit. Zero is never dropped.
    expendable: u8,
}

impl Column {
    pub const fn text(title: &'static str, least: u16, most: u16) -> Self {
        Self { title, least, most, fit: Fit::Text, expendable: 0 }
    }

    /// Wide enough for the longest name, within reason.
    pub fn name(longest: usize) -> Self {
        Self {
            fit: Fit::Name,
            ..Self::text("NAME", longest.clamp(SHORTEST_NAME.into(), 22) as u16, longest.clamp(12, 80) as u16)
        }
    }

    /// Makes expendable columns go before a name this long is cut, within reason.
    pub fn at_least(self, width: usize) -> Self {
        Self { least: (width.min(LONGEST_KEPT_NAME) as u16).max(self.least.min(SHORT_NAME)), ..self }
    }

    pub const fn number(title: &'static str, width: u16) -> Self {
        Self { fit: Fit::Number, ..Self::text(title, width, width + 1) }
    }

    pub const fn expendable(self, expendable: u8) -> Self {
        Self { expendable, ..self }
    }
}

/// Each column's width, with zero for one that is dropped.
fn widths(columns: &[Column], available: u16) -> Vec<u16> {
    let mut widths: Vec<u16> = columns.iter().map(|column| column.least).collect();
    let used = |widths: &[u16]| widths.iter().filter(|&&width| width > 0).map(|width| width + 1).sum::<u16>();
    for rank in (1..=columns.iter().map(|column| column.expendable).max().unwrap_or(0)).rev() {
        if used(&widths) > available {
            widths
                .iter_mut()
                .zip(columns)
                .filter(|(_, column)| column.expendable == rank)
                .for_each(|(width, _)| *width = 0);
        }
    }
    // A name can be shortened and still be known, but the last column would only be cut off.
    let excess = used(&widths).saturating_sub(available);
    if let Some((width, _)) = widths.iter_mut().zip(columns).find(|(_, column)| column.fit == Fit::Name) {
        *width = width.saturating_sub(excess).max(SHORTEST_NAME);
    }
    let mut spare = available.saturating_sub(used(&widths));
    for (width, column) in widths.iter_mut().zip(columns).filter(|(width, _)| **width > 0) {
        let extra = spare.min(column.most.saturating_sub(*width));
        (*width, spare) = (*width + extra, spare - extra);
    }
    widths
}

/// Draws a titled box, and returns the room for a table. The margin on the right matches the cursor's on the left.
pub fn table_frame(view: &View, title: Vec<Span>, area: Rect, buffer: &mut Buffer) -> Rect {
    let inner = frame(view, title, Ink::Border, area, buffer);
    Rect { width: inner.width.saturating_sub(1), ..inner }
}

/// `cells` gives a row's cells from its index. The first row of `area` is for the headings.
pub fn table<'a>(
    view: &View,
    columns: &[Column],
    (cursor, rows): (&Cursor, usize),
    cells: impl Fn(usize) -> Vec<Span<'a>>,
    area: Rect,
    buffer: &mut Buffer,
) {
    let widths = widths(columns, area.width);
    let mut lines = area.rows();
    let Some(heading) = lines.next() else { return };
    row(
        columns,
        &widths,
        columns.iter().map(|column| view.span(column.title, Ink::Muted)).collect(),
        Style::new(),
        heading,
        buffer,
    );
    for (index, line) in cursor.window(rows, usize::from(area.height - 1)).zip(lines) {
        let mut name_style = Style::new();
        if index == cursor.index {
            let selection = view.theme().selection();
            buffer.set_style(line, selection.unwrap_or_default());
            view.bold("▸", Ink::Accent).render(line, buffer);
            name_style = name_style.add_modifier(if selection.is_some() {
                Modifier::BOLD
            } else {
                Modifier::BOLD | Modifier::REVERSED
            });
        }
        row(columns, &widths, cells(index), name_style, line, buffer);
    }
}

fn row(columns: &[Column], widths: &[u16], cells: Vec<Span>, name_style: Style, line: Rect, buffer: &mut Buffer) {
    let mut x = line.x + 1;
    // The last cell of a short row is text that takes the rest of the line.
    let spanning = Some(cells.len().saturating_sub(1)).filter(|_| cells.len() < columns.len());
    for (index, cell) in cells.into_iter().enumerate() {
        let (column, width) = if Some(index) == spanning {
            (Column::text("", 0, 0), line.right().saturating_sub(x))
        } else {
            (columns[index], widths[index])
        };
        if width == 0 {
            continue;
        }
        let area = Rect { x, width, ..line }.intersection(line);
        let text = match column.fit {
            Fit::Name => Line::from(Span::styled(shorten(&cell.content, width.into()), cell.style.patch(name_style))),
            Fit::Text => Line::from(Span::styled(
                Some(fit(&cell.content, width.into()))
                    .filter(|words| !words.is_empty())
                    .unwrap_or_else(|| truncate(&cell.content, width.into())),
                cell.style,
            )),
            // A number cut short would be another number.
            Fit::Number if cell.width() > width.into() => Line::from(Span::styled("…", cell.style)).right_aligned(),
            Fit::Number => Line::from(cell).right_aligned(),
        };
        text.render(area, buffer);
        x = x.saturating_add(width + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expendable_columns_go_first_and_then_the_name_gives_way() {
        let columns = [Column::name(20), Column::number("FOR", 5).expendable(1), Column::text("OUTLOOK", 11, 11)];
        assert_eq!([39, 33, 30].map(|room| widths(&columns, room)), [[20, 5, 11], [20, 0, 11], [17, 0, 11]]);
    }
}
