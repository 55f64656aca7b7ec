//! Values in tables. Zero, missing, stale, denied and not applicable each look different.

use ratatui::text::Span;

use crate::{
    digest::Entry,
    model::{Fault, Freshness, Kind, Resource, State, Trend, units},
    ui::{Ink, view::View},
};

pub fn value(
    view: &View,
    resource: &Resource,
    text: Option<String>,
    freshness: Freshness,
    applies: bool,
) -> Span<'static> {
    let is_denied = || {
        resource
            .reads
            .iter()
            .filter_map(|read| read.outage.as_ref())
            .any(|outage| outage.failure.cause == Fault::Denied)
    };
    let freshness =
        if resource.verdict.counts_freshness == Freshness::Unavailable { Freshness::Unavailable } else { freshness };
    match (text, freshness) {
        (Some(text), Freshness::Stale | Freshness::Unavailable) => view.span(format!("~{text}"), Ink::Unknown),
        (Some(text), _) => {
            view.span(text.clone(), if matches!(text.trim_end(), "0" | "0s" | "0%") { Ink::Muted } else { Ink::Text })
        }
        (None, _) if !applies || resource.verdict.is_from_counts => view.span("–", Ink::Muted),
        (None, Freshness::Loading) => view.span("…", Ink::Muted),
        (None, Freshness::Fresh) if resource.verdict.state == State::Idle => view.span("–", Ink::Muted),
        (None, Freshness::Unavailable) if is_denied() => view.span("×", Ink::Unknown),
        (None, _) => view.span("?", Ink::Unknown),
    }
}

pub fn age(view: &View, resource: &Resource) -> Span<'static> {
    let vitals = resource.verdict.vitals;
    let arrow = match vitals.age_trend.filter(|_| vitals.age >= Some(60.0)) {
        Some(trend) if trend > 0.1 => '↑',
        Some(trend) if trend < -0.1 => '↓',
        _ => ' ',
    };
    let mut cell = value(
        view,
        resource,
        vitals.age.map(units::age),
        resource.verdict.metrics_freshness,
        resource.id.kind.is_core(),
    );
    cell.content.to_mut().push(arrow);
    cell
}

pub fn count(view: &View, resource: &Resource, count: Option<f64>) -> Span<'static> {
    value(view, resource, count.map(units::count), resource.verdict.counts_freshness, resource.id.kind == Kind::Queue)
}

pub fn rate(view: &View, resource: &Resource, rate: Option<f64>) -> Span<'static> {
    value(view, resource, rate.map(units::count), resource.verdict.metrics_freshness, resource.id.kind == Kind::Queue)
}

/// How fast the backlog changes, from the live counts.
pub fn net(view: &View, net: Option<f64>, trend: Trend, tone: Ink) -> Span<'static> {
    /// A slower change, each second, is noise in approximate counts: with a trend, and without one.
    const LEAST: (f64, f64) = (0.05, 1.0);
    match (net, trend) {
        (None, _) => view.span("–", Ink::Muted),
        (Some(net), Trend::Growing) if net >= LEAST.0 => {
            view.span(format!("▲{}", units::count(net)), if tone == Ink::Muted { Ink::Text } else { tone })
        }
        (Some(net), Trend::Draining) if net <= -LEAST.0 => view.span(format!("▼{}", units::count(-net)), Ink::Accent),
        (Some(net), _) if net.abs() < LEAST.1 => view.span("0", Ink::Muted),
        (Some(net), _) => {
            view.span(format!("{}{}", if net > 0.0 { '+' } else { '-' }, units::count(net.abs())), Ink::Muted)
        }
    }
}

pub fn in_flight(resource: &Resource) -> Option<f64> {
    resource.verdict.vitals.in_flight
}

/// A row's state, dimmed while it is loading, kept quiet or a chore.
pub fn state(view: &View, entry: &Entry) -> Span<'static> {
    if entry.is_loading() {
        return view.span("…", Ink::Muted);
    }
    if entry.pending().is_some() {
        return view.span(entry.badge(), Ink::Warning);
    }
    if view.is_covered(entry) || entry.is_chore() {
        return view.span(entry.state.badge().to_lowercase(), Ink::Muted);
    }
    view.badge(entry.state)
}

/// The ink for a row's verdict.
pub fn tone(view: &View, entry: &Entry) -> Ink {
    let is_quiet = entry.state < State::Unknown || entry.is_loading() || view.is_covered(entry) || entry.is_chore();
    match entry.pending() {
        Some(_) => Ink::Warning,
        None if is_quiet => Ink::Muted,
        None => entry.state.into(),
    }
}
