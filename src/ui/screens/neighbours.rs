//! What lies on either side of a resource.

use crate::{
    digest,
    model::{
        Endpoint, Healthy, Kind, Link, Mapping, Metric, Relation, Resource, ResourceId, Rule, SeriesKey, Settings,
        State, WorkerId,
        units::{age, count},
    },
    services::workers,
    ui::view::View,
};

pub struct Neighbour {
    pub role: &'static str,
    pub name: String,
    /// Present if it is watched.
    pub id: Option<ResourceId>,
    pub state: Option<State>,
    pub note: String,
    /// The traffic on the link.
    pub flow: String,
}

impl Neighbour {
    fn unwatched(role: &'static str, name: String, note: &str, flow: String) -> Self {
        Self { role, name, id: None, state: None, note: note.into(), flow }
    }

    pub fn of(view: &View, role: &'static str, id: &ResourceId, flow: String) -> Self {
        let Some(entry) = view.digest.entry(id) else {
            let is_missing = view.digest.snapshot.missing.contains(id);
            return Self::unwatched(
                role,
                id.name.to_string(),
                if is_missing { "does not exist" } else { "not watched" },
                flow,
            );
        };
        let (resource, verdict) = (&entry.resource, &entry.resource.verdict);
        let waiting = resource.waiting().map(|waiting| format!("{} waiting", count(waiting)));
        let traffic = verdict.vitals.incoming.map(|rate| format!("{}/s", count(rate)));
        let words = verdict.headline().map(|finding| finding.rule.words()).or(verdict.healthy.map(Healthy::words));
        Self {
            role,
            name: resource.label.to_string(),
            id: Some(id.clone()),
            state: Some(verdict.state),
            note: words.or(waiting).or(traffic).unwrap_or_default(),
            flow,
        }
    }
}

fn per_second(rate: Option<f64>) -> String {
    rate.map(|rate| format!("{}/s", count(rate))).unwrap_or_default()
}

/// AWS counts a relay's deliveries in total, so a link carries what its queue receives if it is the only way in.
fn flow(view: &View, from: &ResourceId, role: Relation, to: &ResourceId) -> String {
    let (from, to) = (view.resource(from), view.resource(to));
    match role {
        Relation::DeadLetters => to
            .and_then(|dlq| dlq.verdict.vitals.arrivals)
            .map(|arrivals| format!("{}/15m", count(arrivals)))
            .unwrap_or_default(),
        Relation::EncryptsWith => String::new(),
        Relation::Delivers => {
            let sole = to.filter(|to| to.producers().count() == 1).and_then(|to| to.verdict.vitals.incoming);
            let shared =
                || from.and_then(|from| Some(from.verdict.vitals.outgoing? / from.outlets.len().max(1) as f64));
            per_second(sole.or_else(shared))
        }
    }
}

pub fn upstream(view: &View, resource: &Resource) -> Vec<Neighbour> {
    let linked = resource.upstream.iter().map(|Link { relation: role, other }| {
        let label = [(Relation::Delivers, "producer"), (Relation::DeadLetters, "source")]
            .into_iter()
            .find(|(own, _)| own == role)
            .map_or("key user", |(_, label)| label);
        Neighbour::of(view, label, other, flow(view, other, *role, &resource.id))
    });
    linked.collect()
}

pub fn downstream(view: &View, resource: &Resource) -> Vec<Neighbour> {
    let linked = |wanted: Relation, label| {
        let links = resource.downstream.iter().filter(move |link| link.relation == wanted);
        links.map(move |link| Neighbour::of(view, label, &link.other, flow(view, &resource.id, wanted, &link.other)))
    };
    let pipe_target =
        if let Some(Settings::Pipe(pipe)) = resource.settings.as_deref() { Some(&pipe.target) } else { None };
    let mut endpoints: Vec<&Endpoint> = resource
        .outlets
        .iter()
        .map(|outlet| &outlet.to)
        .chain(pipe_target)
        .filter(|to| to.resource().is_none())
        .collect();
    endpoints.dedup();
    let share = per_second(resource.verdict.vitals.outgoing.map(|rate| rate / resource.outlets.len().max(1) as f64));
    let endpoints = endpoints.into_iter().map(|to| {
        Neighbour::unwatched(
            "target",
            to.to_string(),
            if matches!(to, Endpoint::Function(_)) { "function" } else { "not watched" },
            share.clone(),
        )
    });
    let readers = resource
        .verdict
        .gauges
        .iter()
        .filter(|_| resource.id.kind == Kind::Stream)
        .filter(|gauge| gauge.part.is_some() || resource.mappings.is_empty());
    let readers = readers.map(|gauge| {
        let records = gauge.part.as_ref().map_or(Metric::ReadRecords.into(), |reader| Metric::ReaderRecords.of(reader));
        let (name, lag) = (
            gauge.part.as_deref().unwrap_or("polling readers"),
            gauge.value.map_or("no reads".into(), |lag| format!("{} behind", age(lag))),
        );
        Neighbour {
            state: Some(gauge.state),
            ..Neighbour::unwatched("reader", name.into(), &lag, per_second(latest(resource, &records)))
        }
    });
    let functions = resource.mappings.iter().map(|mapping| function(resource, mapping));
    let consumers = linked(Relation::Delivers, "consumer")
        .chain(resource.workers.iter().map(|id| worker(resource, id)))
        .chain(functions)
        .chain(readers)
        .chain(endpoints);
    consumers.chain(linked(Relation::DeadLetters, "DLQ")).chain(linked(Relation::EncryptsWith, "key quota")).collect()
}

fn worker(queue: &Resource, id: &WorkerId) -> Neighbour {
    let fleet = queue.fleets.iter().find(|fleet| fleet.id == *id);
    let note = fleet.map(|fleet| match (fleet.failing_rollout(), fleet.maximum) {
        (Some(_), _) => format!("{} of {}, deploy failing", fleet.running, fleet.desired),
        (None, Some(maximum)) if fleet.is_at_maximum() => format!("at its maximum of {maximum}"),
        (None, Some(maximum)) => format!("{}, max {maximum}", workers::headcount(fleet)),
        (None, None) => workers::headcount(fleet),
    });
    let is_short = fleet.is_some_and(|fleet| {
        fleet.failing_rollout().is_some() || fleet.running < fleet.desired || fleet.is_at_maximum()
    });
    let flow =
        per_second(queue.verdict.vitals.outgoing.filter(|_| queue.workers.len() == 1 && queue.mappings.is_empty()));
    Neighbour {
        state: Some(queue.verdict.state).filter(|state| is_short && state.is_trouble()),
        ..Neighbour::unwatched("worker", id.name().to_string(), note.as_deref().unwrap_or("not read"), flow)
    }
}

fn latest(resource: &Resource, key: &SeriesKey) -> Option<f64> {
    Some(digest::plot(resource, &resource.metrics, key)?.latest()?.1)
}

fn function(source: &Resource, mapping: &Mapping) -> Neighbour {
    let level = |metric: Metric| latest(source, &metric.of(&mapping.function));
    let is_its_own = |rule| matches!(rule, Rule::TriggerOff | Rule::LambdaThrottled | Rule::ConcurrencyCapped);
    let cause = source.verdict.cause().filter(|cause| is_its_own(cause.rule));
    let errors = level(Metric::FunctionErrors)
        .filter(|&errors| errors > 0.0)
        .map(|errors| format!("{} errors/s", count(errors)));
    let running = level(Metric::Concurrency).map(|running| format!("{} running", count(running)));
    let note = cause
        .map(|cause| cause.rule.words())
        .or(mapping.is_disabled().then(|| "disabled".into()))
        .or(errors)
        .or(running);
    let neighbour = Neighbour::unwatched(
        "function",
        mapping.function.to_string(),
        note.as_deref().unwrap_or("function"),
        per_second(level(Metric::Invocations)),
    );
    Neighbour { state: cause.map(|cause| cause.severity.into()), ..neighbour }
}

/// Stands for the applications at either end of a queue, which AWS does not name.
pub fn unnamed(role: &'static str, rate: Option<f64>) -> Neighbour {
    Neighbour::unwatched(role, "applications".into(), "not named by AWS", per_second(rate))
}
