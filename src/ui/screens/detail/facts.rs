//! The words on the detail screen.

use ratatui::text::Line;

use crate::{
    digest::{Entry, live},
    model::{
        Aspect, MINUTE, Metric, Mode, Resource, ResourceId, Text,
        units::{age, count, duration, percent},
    },
    services::{self, SHARD_BYTES_PER_SECOND, SHARD_RECORDS_PER_SECOND},
    ui::{
        Ink,
        screens::{cells, neighbours, why},
        view::View,
        widgets::Facts,
    },
};

pub fn all(view: &View, entry: &Entry, width: u16) -> Vec<Line<'static>> {
    let resource = &entry.resource;
    let mut verdict = Facts::new(view, width, 8);
    why::in_full(view, entry, true, &mut verdict);
    let mut facts = Facts::new(view, width, 12);
    facts.lines = verdict.lines;
    now(view, resource, &mut facts);
    shards(resource, &mut facts);
    links(view, resource, &mut facts);
    facts.heading(if view.digest.snapshot.mode == Mode::Past { "Settings today" } else { "Settings" });
    if resource.label != resource.id.name {
        facts.add("name", resource.id.name.as_str(), Ink::Text);
    }
    for (name, value) in (services::service(resource.id.kind).settings)(resource) {
        let relabel = |value: String, dlq: &ResourceId| value.replace(dlq.name.as_str(), view.label(dlq));
        facts.add(name, resource.dead_letter_queues().fold(value, relabel), Ink::Text);
    }
    for mapping in &resource.mappings {
        let reserved = resource.function(&mapping.function).and_then(|function| function.reserved_concurrency);
        let reserved = reserved.map(|reserved| format!(", {reserved} reserved")).unwrap_or_default();
        facts.add(
            "trigger",
            format!("{}: {}{reserved}", mapping.function, services::describe_mapping(mapping)),
            Ink::Text,
        );
    }
    for alarm in &resource.alarms {
        let ink = if alarm.state.as_str() == "ALARM" { Ink::Warning } else { Ink::Text };
        facts.add("alarm", format!("{} is {} ({})", alarm.name, alarm.state, alarm.metric), ink);
    }
    resource.tags.iter().for_each(|(key, value)| facts.add("tag", format!("{key} = {value}"), Ink::Text));

    facts.lines
}

fn now(view: &View, resource: &Resource, facts: &mut Facts) {
    let vitals = resource.verdict.vitals;
    facts.heading("Now");
    if let Some(counts) = resource.counts {
        let show = |value: Option<f64>| cells::count(view, resource, value).content;
        facts.add(
            "messages",
            format!(
                "{} waiting, {} in flight, {} delayed",
                show(vitals.waiting),
                show(vitals.in_flight),
                show(counts.delayed.map(|count| count as f64))
            ),
            Ink::Text,
        );
    }
    let rates = [("in", vitals.incoming), ("received", vitals.received), ("out", vitals.outgoing)];
    let rates: Vec<String> =
        rates.into_iter().filter_map(|(name, rate)| Some(format!("{}/s {name}", count(rate?)))).collect();
    let ago = |at| duration(view.now - at);
    let ages = [
        resource
            .read(Aspect::Settings)
            .succeeded
            .filter(|_| resource.counts.is_some())
            .map(|at| format!("counts {} old", ago(at))),
        Some(resource.metrics.newest().map_or("no metrics".into(), |at| format!("metrics {} old", ago(at + MINUTE)))),
    ];
    let lines = [
        ("traffic", (!rates.is_empty()).then(|| rates.join(", "))),
        ("capacity", vitals.utilisation.map(|share| format!("{} in use", percent(share)))),
        ("redrive", resource.redrive.as_ref().and_then(|_| live::activity(resource, view.look.zone))),
        ("freshness", Some(ages.into_iter().flatten().collect::<Vec<_>>().join(", "))),
    ];
    lines
        .into_iter()
        .filter_map(|(label, text)| Some((label, text?)))
        .for_each(|(label, text)| facts.add(label, text, Ink::Text));
}

fn shards(resource: &Resource, facts: &mut Facts) {
    let Some(metrics) = &resource.shard_metrics else { return };
    let peak = |metric: Metric, shard: &Text| {
        metrics.get(metric.of(shard))?.points().map(|(_, value)| value).rev().take(5).reduce(f64::max)
    };
    let measure = |shard| {
        let shares = [(Metric::ShardRecords, SHARD_RECORDS_PER_SECOND), (Metric::ShardBytes, SHARD_BYTES_PER_SECOND)];
        let used = shares
            .into_iter()
            .filter_map(|(metric, limit)| Some(peak(metric, shard)? / 60.0 / limit))
            .fold(0.0, f64::max);
        (shard, used, peak(Metric::ShardIteratorAge, shard))
    };
    let mut shards: Vec<_> = resource.shards.iter().map(measure).collect();
    let is_behind = |lag: Option<f64>| lag > Some(60.0);
    shards.sort_by(|a, b| is_behind(b.2).cmp(&is_behind(a.2)).then(b.1.total_cmp(&a.1)));
    facts.heading(&format!("Hottest shards, of {}", shards.len()));
    for (shard, used, lag) in shards.into_iter().take(5) {
        let behind = lag.map(|lag| format!(", {} behind", age(lag))).unwrap_or_default();
        facts.add(
            shard,
            format!("{} in use{behind}", percent(used)),
            if used > 0.8 || is_behind(lag) { Ink::Warning } else { Ink::Text },
        );
    }
}

fn links(view: &View, resource: &Resource, facts: &mut Facts) {
    let all: Vec<_> =
        neighbours::upstream(view, resource).into_iter().chain(neighbours::downstream(view, resource)).collect();
    if !all.is_empty() {
        facts.heading("Links");
    }
    for neighbour in all {
        let state = neighbour.state.map(|state| format!("{}, ", state.badge())).unwrap_or_default();
        let ink = neighbour.state.filter(|state| state.is_trouble()).map_or(Ink::Text, Ink::from);
        facts.add(neighbour.role, format!("{}: {state}{}", neighbour.name, neighbour.note), ink);
    }
}
