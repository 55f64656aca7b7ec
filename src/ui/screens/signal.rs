//! How each of the seven signals is worded and charted, in a pane or zoomed.

use ratatui::text::Span;

use super::cells;
use crate::{
    digest,
    model::{
        Gauge, HOUR, Metric, Resource, Seconds, Series, Severity, Signal, State, Target, Time,
        units::{Unit, age, count, percent, roughly},
    },
    ui::{
        Ink,
        view::View,
        widgets::{self, Chart, Trace},
    },
};

pub fn name(resource: &Resource, gauge: &Gauge) -> String {
    gauge.part.as_ref().map_or_else(|| resource.label.to_string(), |reader| format!("{}/{reader}", resource.label))
}

pub fn state(view: &View, resource: &Resource, gauge: &Gauge) -> Span<'static> {
    match gauge.state {
        _ if resource.verdict.is_loading() => view.span("…", Ink::Muted),
        State::Ok if gauge.pending => view.span("pend", Ink::Warning),
        State::Ok if resource.verdict.state == State::Idle => view.badge(State::Idle),
        State::Ok if gauge.value.is_none() => view.span("–", Ink::Muted),
        state => view.badge(state),
    }
}

pub fn value(view: &View, resource: &Resource, gauge: &Gauge) -> Span<'static> {
    let (text, freshness) = match gauge.signal {
        Signal::DlqDepth => (resource.waiting().map(count), resource.verdict.counts_freshness),
        Signal::InFlight => (cells::in_flight(resource).map(count), resource.verdict.counts_freshness),
        signal => (gauge.value.map(|value| signal.unit().show(value)), resource.verdict.metrics_freshness),
    };
    // With no receives there is no share of them, and with no reader no lag.
    let applies = !matches!(gauge.signal, Signal::Divergence | Signal::IteratorAge) || gauge.state >= State::Unknown;
    cells::value(view, resource, text, freshness, applies)
}

/// What gives the value its meaning.
pub fn context(view: &View, resource: &Resource, gauge: &Gauge) -> String {
    let vitals = resource.verdict.vitals;

    let words = match gauge.signal {
        Signal::OldestAge | Signal::IteratorAge => gauge
            .value
            .zip(resource.retention())
            .map(|(age, limit)| format!("{} of retention", percent(age / limit.max(1.0)))),
        Signal::Divergence => vitals
            .received
            .zip(vitals.outgoing)
            .map(|(received, deleted)| format!("{} recv {} del /s", count(received), count(deleted))),
        Signal::InFlight => {
            let limit = view.policy(resource).in_flight_limit();
            cells::in_flight(resource).map(|held| format!("{} of {}", percent(held / limit), count(limit)))
        }
        Signal::Backlog => None,
        Signal::BusyGroups => resource.waiting().map(|waiting| format!("busy, {} waiting", count(waiting))),
        Signal::NoisyGroups => {
            let quiet =
                resource.metrics.get(Metric::QuietAge).and_then(Series::latest).filter(|_| gauge.value > Some(0.0));
            quiet.zip(vitals.age).map(|((_, quiet), all)| format!("(quiet {}, all {})", age(quiet), age(all)))
        }
        Signal::DlqDepth => match (&resource.redrive, vitals.arrivals, resource.verdict.forecast.first_loss_at) {
            (Some(redrive), ..) => redrive.left().map(|left| format!("{} to redrive", count(left as f64))),
            (_, Some(arrivals), _) if arrivals >= 1.0 => Some(format!("+{} in 15m", count(arrivals))),
            (.., expiry) => expiry.map(|at| format!("expiry {}", roughly(at.since(view.now)))),
        },
    };
    words.unwrap_or_default()
}

/// Where the value stands against its thresholds.
pub fn standing(gauge: &Gauge) -> String {
    let (unit, is_floor) = (gauge.signal.unit(), gauge.signal.is_floor());
    let crossed = |level: &f64| {
        gauge
            .value
            .is_some_and(|value| if is_floor { gauge.state.is_trouble() && value <= *level } else { value >= *level })
    };
    match (
        [Severity::Critical, Severity::Warning]
            .into_iter()
            .find_map(|severity| gauge.levels.of(severity).filter(crossed)),
        gauge.levels.first(),
    ) {
        (None, _) if gauge.state.is_trouble() && gauge.value.is_some() && !is_floor => "clearing".into(),
        (Some(level), _) if is_floor => format!("{} or fewer", unit.show(level)),
        (Some(level), _) if unit == Unit::Count => format!("{} or more", unit.show(level)),
        (Some(level), _) => format!("over {}", unit.show(level)),
        (None, Some(level)) if gauge.value.is_some() && !is_floor => format!("under {}", unit.show(level)),
        _ => String::new(),
    }
}

fn history(view: &View, resource: &Resource, gauge: &Gauge, from: Time) -> Option<Series> {
    digest::signal_plot(resource, gauge, view.policy(resource).in_flight_limit(), from)
}

pub fn last_hour(view: &View, resource: &Resource, gauge: &Gauge, width: u16) -> Span<'static> {
    let draw = |series| {
        widgets::sparkline(&series, (view.now, HOUR), width.into(), (0.0, gauge.levels.first().unwrap_or(0.0)))
    };
    let ink = if gauge.state.is_trouble() { gauge.state.into() } else { Ink::Series1 };
    view.span(history(view, resource, gauge, view.chart_end(HOUR) - HOUR).map(draw).unwrap_or_default(), ink)
}

pub fn chart(view: &View, resource: &Resource, gauge: &Gauge, hours: Seconds) -> Chart {
    let end = view.chart_end(hours * HOUR);
    let traces = history(view, resource, gauge, end - hours * HOUR).map(|series| Trace {
        label: String::new(),
        series,
        ink: Ink::Series1,
        figure: None,
    });
    let chart = Chart::new(traces.into_iter().collect(), gauge.signal.unit(), end - hours * HOUR, end);
    Chart { marks: view.marks(resource), levels: gauge.levels, is_graded: !gauge.signal.is_floor(), ..chart }
}

/// What an empty pane says.
pub fn absence(view: &View, signal: Signal) -> &'static str {
    let snapshot = &view.digest.snapshot;
    if view.digest.entries.is_empty() && snapshot.last_good_read.is_none() || view.digest.loading() > 0 {
        return if view.digest.problems.iter().any(|group| group.blinding) { "cannot be seen" } else { "loading…" };
    }
    match signal {
        Signal::OldestAge | Signal::Divergence if snapshot.iter().any(|it| it.verdict.is_from_counts) => {
            "needs CloudWatch"
        }
        _ if !view.filter.is_empty() => "none in the filter",
        _ if !view.digest.targets().all(Target::is_listed) => "none that can be seen",
        Signal::OldestAge | Signal::Divergence | Signal::InFlight | Signal::Backlog => "no queues",
        Signal::BusyGroups => "no FIFO queues",
        Signal::NoisyGroups => "no queue reports tenants",
        Signal::IteratorAge => "no streams",
        Signal::DlqDepth => "no dead-letter queues",
    }
}
