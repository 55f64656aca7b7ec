use font8x8::{BASIC_FONTS, UnicodeFonts};
use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Rect},
    style::Style,
    text::Line,
    widgets::Widget,
};

/// By which of a cell's quarters are lit: top left, top right, bottom left and bottom right are the bits from the lowest.
const QUADRANTS: [char; 16] = [' ', '▘', '▝', '▀', '▖', '▌', '▞', '▛', '▗', '▚', '▐', '▜', '▄', '▙', '▟', '█'];

/// Draws `text` as large as fits, centred. Sizes are in half cells.
pub fn big_text(text: &str, style: Style, area: Rect, buffer: &mut Buffer) {
    let glyphs: Vec<[u8; 8]> = text.chars().map(|c| BASIC_FONTS.get(c).unwrap_or_default()).collect();
    // The font's eighth row is only for descenders, which capitals and figures lack.
    let (columns, rows) = (8 * glyphs.len().max(1), 7);
    let (fits_across, fits_down) = (2 * usize::from(area.width) / columns, 2 * usize::from(area.height) / rows);
    // Whole columns where there is room, because more fonts have half blocks than quarters.
    let across = (fits_across - fits_across % 2).max(fits_across.min(1)).min(2 * fits_down);
    let down = fits_down.min(across.max(2));
    if across == 0 {
        return Line::styled(text, style).centered().render(area.centered_vertically(Constraint::Max(1)), buffer);
    }
    let (width, height) = (columns * across / 2, (rows * down).div_ceil(2));
    let (left, top) = (area.x + (area.width - width as u16) / 2, area.y + (area.height - height as u16) / 2);
    let is_lit = |x: usize, y: usize| {
        let row = glyphs.get(x / across / 8).and_then(|glyph| glyph[..rows].get(y / down));
        row.is_some_and(|row| row >> (x / across % 8) & 1 == 1)
    };
    for (x, y) in (0..width).flat_map(|x| (0..height).map(move |y| (x, y))) {
        let quarters: usize = (0..4).map(|bit| usize::from(is_lit(2 * x + bit % 2, 2 * y + bit / 2)) << bit).sum();
        buffer[(left + x as u16, top + y as u16)].set_char(QUADRANTS[quarters]).set_style(style);
    }
}
