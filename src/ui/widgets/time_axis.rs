use ratatui::{buffer::Buffer, layout::Rect};

use crate::{
    model::{DAY, HOUR, MINUTE, Seconds, Time},
    ui::{Ink, view::View},
};

const STEPS: [Seconds; 14] = [
    30,
    MINUTE,
    2 * MINUTE,
    5 * MINUTE,
    10 * MINUTE,
    15 * MINUTE,
    30 * MINUTE,
    HOUR,
    2 * HOUR,
    3 * HOUR,
    6 * HOUR,
    12 * HOUR,
    DAY,
    4 * DAY,
];

/// Labels round times along one row.
pub fn draw(view: &View, from: Time, to: Time, row: Rect, buffer: &mut Buffer) {
    let (zone, span, width) = (view.look.zone, (to - from).max(1), Seconds::from(row.width));
    let Some(step) = STEPS.into_iter().find(|step| step * width / span >= 10) else { return };
    let offset = Seconds::from(zone.time_zone().to_offset(to.timestamp()).seconds());
    let first = (from + offset).floor(step) - offset;
    for at in (0..=span / step + 1).map(|tick| first + tick * step) {
        let is_midnight = (at + offset).floor(DAY) == at + offset && span >= DAY;
        let clock = if step < MINUTE { "%T" } else { "%H:%M" };
        let label = zone.format(at, if is_midnight { "%b %-d" } else { clock });
        let x = (at - from) * width / span - label.len() as Seconds / 2;
        if x >= 0 && x + label.len() as Seconds <= width {
            buffer.set_string(row.x + x as u16, row.y, label, view.theme().ink(Ink::Muted));
        }
    }
}
