use font8x8::{BASIC_FONTS, UnicodeFonts};
use ratatui::{buffer::Buffer, layout::Rect, style::Style, text::Line, widgets::Widget};

/// Draws `text` as large as fits, centred. A pixel is a column wide and half a row high, or a multiple of that.
pub fn big_text(text: &str, style: Style, area: Rect, buffer: &mut Buffer) {
    let glyphs: Vec<[u8; 8]> = text.chars().map(|c| BASIC_FONTS.get(c).unwrap_or_default()).collect();
    // The font's eighth row is only for descenders, which capitals and figures lack.
    let (columns, rows) = (8 * glyphs.len().max(1), 7);
    let (fits_across, fits_down) = (usize::from(area.width) / columns, 2 * usize::from(area.height) / rows);
    let (across, down) = (fits_across.min(fits_down), fits_down.min(2 * fits_across));
    if across == 0 {
        return area
            .rows()
            .nth(usize::from(area.height) / 2)
            .into_iter()
            .for_each(|row| Line::styled(text, style).centered().render(row, buffer));
    }
    let (width, height) = (columns * across, (rows * down).div_ceil(2));
    let (left, top) = (area.x + (area.width - width as u16) / 2, area.y + (area.height - height as u16) / 2);
    let is_lit = |x: usize, half_row: usize| {
        let row = glyphs.get(x / across / 8).and_then(|glyph| glyph[..rows].get(half_row / down));
        row.is_some_and(|row| row >> (x / across % 8) & 1 == 1)
    };
    for (x, y) in (0..width).flat_map(|x| (0..height).map(move |y| (x, y))) {
        let symbol = [' ', '▀', '▄', '█'][usize::from(is_lit(x, 2 * y)) + 2 * usize::from(is_lit(x, 2 * y + 1))];
        buffer[(left + x as u16, top + y as u16)].set_char(symbol).set_style(style);
    }
}
