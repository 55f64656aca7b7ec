//! The cells of the first screen's list.

use ratatui::text::Span;

use super::cells;
use crate::{
    digest::{self, Entry, Group},
    model::{
        Freshness, HOUR, Kind, Metric,
        units::{duration, plural, roughly},
    },
    ui::{Ink, view::View, widgets},
};

pub const TREND_WIDTH: u16 = 12;

/// An incident's row. In place of numbers it says what is suspected, and whose the members are.
pub fn head(view: &View, group: &Group, is_opened: bool) -> Vec<Span<'static>> {
    let (worst, is_seen) = (group.worst(), group.rows.iter().all(|entry| view.is_covered(entry)));
    let (badge, tone) = if is_seen {
        (cells::state(view, worst), Ink::Muted)
    } else {
        (view.badge(group.state()), group.state().into())
    };
    let words: Vec<_> = view
        .cover(worst)
        .filter(|_| is_seen)
        .map(|cover| cover.word().into())
        .into_iter()
        .chain(group.lead())
        .chain([group.title(&view.look.policies)])
        .collect();
    vec![
        badge,
        view.bold(
            format!("{} +{}", worst.resource.label, group.rows.len() - 1),
            if is_seen { Ink::Muted } else { Ink::Text },
        ),
        view.span(view.digest.place(&worst.resource), Ink::Muted),
        view.span("group", Ink::Muted),
        view.span(worst.words(), tone),
        view.span(duration(view.now - group.incident.since), Ink::Muted),
        view.span(format!("{} {}", if is_opened { '▾' } else { '▸' }, words.join("; ")), Ink::Accent),
    ]
}

/// The row that all chores are folded into.
pub fn chores(view: &View, first: &Entry, is_opened: bool) -> Vec<Span<'static>> {
    let chores: Vec<_> = view.digest.rows().filter(|entry| entry.is_chore()).collect();
    let loss = chores.iter().filter_map(|entry| entry.loss_in(view.now)).min();
    let loss = loss.map(|left| format!(" first loss {}", roughly(left))).unwrap_or_default();
    let muted = |text: &str| view.span(text.to_owned(), Ink::Muted);
    vec![
        cells::state(view, first),
        muted(&plural(chores.len(), "chore")),
        muted(""),
        muted("group"),
        muted("old and still"),
        muted(""),
        view.span(format!("{}{loss}", if is_opened { '▾' } else { '▸' }), Ink::Accent),
    ]
}

pub fn row(view: &View, entry: &Entry, is_member: bool) -> Vec<Span<'static>> {
    let (resource, tone) = (&entry.resource, cells::tone(view, entry));
    let (vitals, cover) = (resource.verdict.vitals, view.cover(entry));
    let outlook = match &cover {
        Some(cover) => {
            let left = cover.until.map(|until| format!(" {}", duration(until - view.now))).unwrap_or_default();
            view.span(format!("{}{left}", if cover.is_silence { "silent" } else { "acked" }), Ink::Muted)
        }
        None if entry.loss_in(view.now).is_some() => view.bold(entry.outlook(view.now), tone),
        None => view.span(entry.outlook(view.now), Ink::Muted),
    };
    let backlog = [Metric::Visible, Metric::IteratorAge, Metric::OffsetLag]
        .into_iter()
        .find_map(|metric| digest::plot_from(resource, &resource.metrics, &metric.into(), view.chart_end(HOUR) - HOUR));
    let kind = match resource.id.kind {
        Kind::Queue if resource.is_dead_letter_queue() => "DLQ".into(),
        Kind::ScheduleGroup => "sched".into(),
        Kind::ConsumerGroup => "kafka".into(),
        kind => kind.to_string(),
    };
    vec![
        cells::state(view, entry),
        view.span(
            format!("{}{}", if is_member { "  " } else { "" }, resource.label),
            if cover.is_some() { Ink::Muted } else { Ink::Text },
        ),
        view.span(view.digest.place(resource), Ink::Muted),
        view.span(kind, Ink::Muted),
        view.span(entry.words(), tone),
        view.span(
            entry
                .headline()
                .map(|cited| cited.finding)
                .or(entry.pending())
                .map(|finding| duration(view.now - finding.since))
                .unwrap_or_default(),
            Ink::Muted,
        ),
        cells::age(view, resource),
        cells::count(view, resource, resource.waiting()),
        cells::net(
            view,
            vitals.net.filter(|_| resource.verdict.counts_freshness == Freshness::Fresh),
            vitals.trend,
            tone,
        ),
        cells::count(view, resource, cells::in_flight(resource)),
        cells::rate(view, resource, vitals.incoming),
        cells::rate(view, resource, vitals.outgoing),
        outlook,
        view.span(view.policy(resource).owner(resource).unwrap_or_default().to_string(), Ink::Muted),
        view.span(
            backlog
                .map(|series| widgets::sparkline(&series, (view.now, HOUR), TREND_WIDTH.into(), (0.0, 100.0)))
                .unwrap_or_default(),
            tone,
        ),
    ]
}
