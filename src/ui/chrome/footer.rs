//! The keys that matter on this screen, or a replay's position.

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    text::{Line, Span},
    widgets::Widget,
};

use crate::ui::{Action, Ink, Playback, view::View, widgets};

const REPLAY_HINTS: [Action; 4] = [Action::Pause, Action::SeekBack, Action::PreviousEvent, Action::Slower];

pub fn footer(view: &View, hints: &[Action], toast: Option<&str>, area: Rect, buffer: &mut Buffer) {
    let area = widgets::padded(area);
    if let Some(toast) = toast {
        return view.bold(toast, Ink::Accent).render(area, buffer);
    }
    let mut spans = position(view, area.width);
    let steering = if spans.is_empty() { &[][..] } else { &REPLAY_HINTS };
    spans.extend((!view.filter.is_empty()).then(|| view.bold(format!("/{}  ", view.filter), Ink::Warning)));
    let outside = view.digest.criticals_outside();
    spans.extend((outside > 0).then(|| view.span(format!("● {outside} failing outside it  "), Ink::Critical)));
    let last: Vec<_> = [Action::Help, Action::Quit].into_iter().flat_map(|action| hint(view, action)).collect();
    let width = |spans: &[Span]| spans.iter().map(Span::width).sum::<usize>();
    for &action in steering.iter().chain(hints.iter().filter(|action| !steering.contains(action))) {
        let hint = hint(view, action);
        if width(&spans) + width(&hint) + width(&last) > usize::from(area.width) + 2 {
            break;
        }
        spans.extend(hint);
    }
    spans.extend(last);
    Line::from(spans).render(area, buffer);
}

fn hint(view: &View, action: Action) -> Vec<Span<'static>> {
    let keys = &view.look.keys;
    let Some(first) = keys.of(action).next() else { return Vec::new() };
    let label = match action.partner().and_then(|partner| keys.of(partner).next()) {
        Some(last) if action == Action::Pane1 => format!("{first}-{last}"),
        Some(last) => format!("{first}{last}").replace("left", "←").replace("right", "→"),
        None => first.to_string(),
    };
    vec![view.bold(label, Ink::Accent), view.span(format!(" {}  ", action.hint()), Ink::Muted)]
}

fn position(view: &View, width: u16) -> Vec<Span<'static>> {
    let Some(Playback::Replay { span: (start, end), speed, is_playing, .. }) = view.playback else { return Vec::new() };
    let length = i64::from(width / 6);
    let played = (view.now.since(start) * length / (end - start).max(1)).min(length);
    let state = if is_playing {
        format!("▶ {speed}x ")
    } else if view.now >= end {
        "end ".into()
    } else {
        "paused ".into()
    };
    vec![
        view.bold(state, Ink::Accent),
        view.span("━".repeat(played as usize) + "●", Ink::Accent),
        view.span("─".repeat((length - played) as usize) + "  ", Ink::Border),
    ]
}
