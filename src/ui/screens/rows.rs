//! The cells of the first screen's list.

use ratatui::text::Span;

use super::cells;
use crate::{
    digest::{self, Entry, Group},
    model::{Freshness, HOUR, Kind, Metric, units::duration},
    ui::{Ink, view::View, widgets},
};

pub const TREND_WIDTH: u16 = 12;

/// An incident's row. In place of numbers it says what is suspected, and whose the members are.
pub fn head(view: &View, group: &Group, is_opened: bool) -> Vec<Span<'static>> {
    let (worst, is_seen) = (group.worst(), group.rows.iter().all(|entry| view.acknowledged(entry).is_some()));
    let (badge, tone) = if is_seen {
        (cells::state(view, worst), Ink::Muted)
    } else {
        (view.badge(group.state()), group.state().into())
    };
    let words: Vec<_> = is_seen
        .then(|| "acked".into())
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

pub fn row(view: &View, entry: &Entry, is_member: bool) -> Vec<Span<'static>> {
    let (resource, tone) = (&entry.resource, cells::tone(view, entry));
    let (vitals, acknowledged) = (resource.verdict.vitals, view.acknowledged(entry));
    let outlook = match acknowledged {
        Some(until) => view.span(format!("acked {}", duration(until - view.now)), Ink::Muted),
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
            if acknowledged.is_some() { Ink::Muted } else { Ink::Text },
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
