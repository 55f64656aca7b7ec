//! Where we are looking, how fresh it is, what it costs, and the state of everything.

use std::collections::BTreeSet;

use ratatui::{
    buffer::Buffer,
    layout::Rect,
    text::{Line, Span},
};

use crate::{
    model::{
        DAY, MINUTE, Mode, Seconds, State, Time,
        units::{dollars, duration, plural, roughly},
    },
    ui::{Ink, Playback, view::View, widgets},
};

pub fn header(view: &View, area: Rect, buffer: &mut Buffer) {
    let mut rows = widgets::padded(area).rows();
    if let Some(row) = rows.next() {
        widgets::spread(place(view, row.width), freshness(view), row, buffer);
    }
    if let Some(row) = rows.next() {
        widgets::spread(tally(view), first_loss(view), row, buffer);
    }
}

fn place(view: &View, width: u16) -> Line<'static> {
    let snapshot = &view.digest.snapshot;
    let tags = [
        (snapshot.mode == Mode::Demo).then(|| ("DEMO".into(), Ink::Accent)),
        (snapshot.mode == Mode::Past).then(|| ("PAST".into(), Ink::Warning)),
        view.playback
            .map(|playback| (if playback == Playback::Following { "FOLLOWING" } else { "REPLAY" }.into(), Ink::Accent)),
        view.paused.map(|wall| (format!("PAUSED {}", duration(wall - view.now)), Ink::Warning)),
        view.is_recording.then(|| ("REC".into(), Ink::Accent)),
        snapshot.is_blind(view.now).then(|| ("STALE".into(), Ink::Unknown)),
    ];
    let tag = |(text, ink): (String, Ink)| [Span::styled(format!(" {text} "), view.theme().solid(ink)), Span::raw(" ")];
    let name = (width >= 100).then(|| view.bold("queuewatch ", Ink::Accent));
    let targets: Vec<_> = view.digest.targets().collect();
    let targets = match (&targets[..], targets.iter().filter(|target| target.is_failing()).count()) {
        ([], _) if !snapshot.targets.is_empty() => view.span("no target is in the filter", Ink::Muted),
        ([], _) => view.span("queuewatch is starting", Ink::Muted),
        ([only], _) => view.span(only.to_string(), Ink::Text),
        (all, 0) => view.span(plural(all.len(), "target"), Ink::Text),
        (all, failing) => view.bold(format!("{failing} of {} failing", plural(all.len(), "target")), Ink::Unknown),
    };
    name.into_iter().chain(tags.into_iter().flatten().flat_map(tag)).chain([targets]).collect()
}

fn freshness(view: &View) -> Vec<Span<'static>> {
    let (snapshot, (counted, published)) = (&view.digest.snapshot, view.digest.freshness());
    let age = |label: &str, at: Option<Time>, limit: Seconds| {
        let age = view.now.since(at?);
        Some(view.span(format!("{label} {}  ", duration(age)), if age > limit { Ink::Unknown } else { Ink::Muted }))
    };
    let is_today = snapshot.mode != Mode::Past && !matches!(view.playback, Some(Playback::Replay { .. }));
    let cost = if is_today {
        format!("~{}/day  ", dollars(snapshot.pace.usd_per_day))
    } else {
        format!("{} spent  ", dollars(snapshot.usd_spent))
    };
    let parts = [
        age("counts", counted.filter(|_| snapshot.mode != Mode::Past), snapshot.max_age(|cadence| cadence.counts)),
        age("metrics", published, 20 * MINUTE),
        Some(view.span(cost, if snapshot.pace.stretch > 1.0 { Ink::Warning } else { Ink::Muted })),
        Some(view.bold(view.look.zone.format(view.now, if is_today { "%T %Z" } else { "%b %-d %T %Z" }), Ink::Text)),
    ];
    parts.into_iter().flatten().collect()
}

fn tally(view: &View) -> Line<'static> {
    let (total, loading) = (view.digest.in_scope().count(), view.digest.loading());
    let count = |(state, count): (State, usize)| {
        let word = if state == State::Unknown { "UNKNOWN" } else { state.badge() };
        let text = if state == State::Critical { format!(" {count} {word} ") } else { format!("{count} {word}") };
        [Span::styled(text, view.theme().state(state)), Span::raw("  ")]
    };
    let watched = if loading > 0 {
        view.span(format!("reading {} of {total}", total - loading), Ink::Accent)
    } else if total < view.digest.entries.len() {
        view.span(format!("{total} of {} watched", view.digest.entries.len()), Ink::Muted)
    } else {
        view.span(format!("{total} watched"), Ink::Muted)
    };
    // DLQs that share their sources' rows are counted too, so that the numbers add up.
    let folded = total - view.digest.rows().count();
    let folded = (folded > 0).then(|| view.span(format!("{}  ", plural(folded, "DLQ")), Ink::Muted));
    let incidents = view.digest.in_scope().filter_map(|entry| entry.incident).collect::<BTreeSet<_>>().len();
    let is_grouped = incidents > 0 && incidents < view.digest.rows().filter(|entry| entry.incident.is_some()).count();
    is_grouped
        .then(|| view.bold(format!("{}: ", plural(incidents, "incident")), Ink::Text))
        .into_iter()
        .chain(view.digest.tally().into_iter().flat_map(count))
        .chain(
            Some(view.digest.pending())
                .filter(|&count| count > 0)
                .map(|count| view.span(format!("{count} pending  "), Ink::Warning)),
        )
        .chain(folded)
        .chain([watched])
        .collect()
}

fn first_loss(view: &View) -> Vec<Span<'static>> {
    let Some((at, resource)) = view.digest.first_loss().filter(|&(at, _)| at - view.now < DAY) else {
        return Vec::new();
    };
    let left = at.since(view.now);
    let when = if left == 0 { "losing data".into() } else { format!("first loss {}", roughly(left)) };

    vec![view.bold(format!(" {when} {}", widgets::shorten(&resource.label, 28)), Ink::Critical)]
}
