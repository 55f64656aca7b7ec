//! Redraws a finished frame in ASCII, so that no screen has to know.

use ratatui::buffer::Buffer;

pub fn convert(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        let plain = cell.symbol().chars().next().map_or(' ', plain);
        cell.set_char(plain);
    }
}

fn plain(symbol: char) -> char {
    match symbol {
        '─' | '╌' | '–' | '━' => '-',
        '│' | '┊' | '┃' => '|',
        '\u{2500}'..='\u{257f}' => '+',
        '▁' | '▂' => '_',
        '▃' | '▅' => '=',
        '\u{2580}'..='\u{259f}' => '#',
        '\u{2800}'..='\u{28ff}' => braille(symbol as u32 & 0xff),
        '▸' | '→' | '▶' => '>',
        '←' => '<',
        '↑' | '▲' => '^',
        '↓' | '▼' | '▾' => 'v',
        '×' => 'x',
        '●' | '•' => '*',
        '·' | '…' => '.',
        _ => '?',
    }
}

fn braille(dots: u32) -> char {
    const UPPER_HALF: u32 = 0b0001_1011;
    match (dots.count_ones(), dots & UPPER_HALF != 0, dots & !UPPER_HALF != 0) {
        (6.., ..) => '#',
        (_, true, true) => ':',
        (_, true, false) => '\'',
        _ => '.',
    }
}
