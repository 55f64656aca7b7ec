use ratatui::text::Line;
use strum::IntoEnumIterator;

use crate::ui::{Action, Ink, view::View, widgets::Facts};

const KEYS_WIDTH: usize = 12;
const HELP_WIDTH: usize = 26;
const MARKS: &str = "0 zero   – does not apply   ? no data   ~ stale   × denied   … loading";

/// Every action's keys, in as many columns as fit.
pub fn help(view: &View, width: u16) -> Vec<Line<'static>> {
    let actions: Vec<Action> = Action::iter().collect();
    let rows = actions.len().div_ceil((usize::from(width) / (KEYS_WIDTH + HELP_WIDTH)).max(1));
    let entry = |&action: &Action| {
        let keys: Vec<String> =
            view.look.keys.of(action).map(|key| key.to_string().replace("page", "pg").replace("ctrl-", "^")).collect();
        [
            view.bold(format!("{:KEYS_WIDTH$}", keys.join(" ")), Ink::Accent),
            view.span(format!("{:HELP_WIDTH$}", action.help()), Ink::Text),
        ]
    };
    let mut page = Facts::new(view, width, 0);
    page.lines.extend((0..rows).map(|row| actions.iter().skip(row).step_by(rows).flat_map(entry).collect::<Line>()));
    page.gap();
    page.add("", MARKS, Ink::Muted);
    page.lines
}
