//! The metrics of `status --format prometheus` and of `serve`. A value that is not known has no sample.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use prometheus::{
    Encoder, TextEncoder,
    proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType},
};
use strum::IntoEnumIterator;

use super::json::Signals;
use crate::{
    digest::Digest,
    model::{MINUTE, Resource, Scope, Seconds, Snapshot, State, Time},
    rules::Policies,
};

/// For this long after a start, a resource that is still unknown may be in an incident that the last run knew of.
const STARTING: Seconds = 10 * MINUTE;

pub type Labels = Vec<(&'static str, String)>;
type Value = fn(&Resource, &Signals, Time) -> Option<f64>;

fn whole(value: Option<u64>) -> Option<f64> {
    value.map(|value| value as f64)
}

const GAUGES: [(&str, &str, Value); 15] = [
    ("visible_messages", "Messages waiting.", |_, it, _| whole(it.visible)),
    ("in_flight_messages", "Messages received and not yet deleted.", |_, it, _| whole(it.in_flight)),
    ("delayed_messages", "Messages waiting out a delay.", |_, it, _| whole(it.delayed)),
    ("oldest_age_seconds", "Age of the oldest message.", |_, it, _| whole(it.oldest_age_seconds)),
    ("sent_per_second", "Messages or records arriving.", |_, it, _| it.sent_per_second),
    ("received_per_second", "Deliveries, repeats included.", |_, it, _| it.received_per_second),
    ("deleted_per_second", "Messages deleted, or records read.", |_, it, _| it.deleted_per_second),
    ("divergence_ratio", "Share of receives that end in no delete.", |_, it, _| it.divergence),
    ("busy_groups", "FIFO groups with messages in flight.", |_, it, _| whole(it.busy_groups)),
    ("noisy_groups", "Tenants classed as noisy.", |_, it, _| whole(it.noisy_groups)),
    ("iterator_age_seconds", "Lag of the reader that is furthest behind.", |_, it, _| whole(it.iterator_age_seconds)),
    ("records_behind", "Offset lag of a consumer group.", |_, it, _| whole(it.records_behind)),
    ("utilisation_ratio", "Share of write capacity or quota in use.", |_, it, _| it.utilisation),
    ("drained_in_seconds", "Forecast time until the backlog is gone.", |it, _, now| {
        Some(it.verdict.forecast.drained_at?.since(now) as f64)
    }),
    ("first_loss_in_seconds", "Forecast time until data expires.", |it, _, now| {
        Some(it.verdict.forecast.first_loss_at?.since(now) as f64)
    }),
];

pub fn status(out: &mut impl Write, digest: &Digest, policies: &Policies) -> io::Result<()> {
    let snapshot = &*digest.snapshot;
    // Two targets may share a profile and a Region, and a series must not repeat.
    let mut targets = BTreeMap::new();
    for target in &snapshot.targets {
        let profile = target.label.profile.as_deref().unwrap_or_default();
        let mut labels = vec![("profile", profile.into()), ("region", target.label.region.to_string())];
        labels.extend(target.account.as_ref().map(|account| ("account", account.to_string())));
        *targets.entry(labels).or_insert(true) &= target.is_listed();
    }
    let targets = targets.into_iter().map(|(labels, is_up)| (labels, f64::from(is_up)));
    family(out, "target_up", "Whether the target's queues and streams could be listed.", targets)?;
    places(out, snapshot)?;
    incidents(out, digest, policies)?;
    verdicts(out, snapshot, policies)?;
    let rows: Vec<_> = snapshot.iter().map(|resource| (resource, Signals::of(resource))).collect();
    for (name, help, value) in GAUGES {
        let samples = rows.iter().filter_map(|(resource, signals)| {
            value(resource, signals, snapshot.now).map(|value| (labels(resource, []), value))
        });
        family(out, name, help, samples)?;
    }
    let alone = |value| [(Labels::new(), value)];
    family(out, "failing_reads", "Reads that failed.", alone(snapshot.problems().len() as f64))?;
    family(out, "cost_dollars", "Estimated cost of this run so far.", alone(snapshot.usd_spent))?;
    family(out, "cost_dollars_total", "The same, as a counter.", alone(snapshot.usd_spent))?;
    family(out, "report_timestamp_seconds", "When this report was made.", alone(snapshot.now.epoch_seconds() as f64))
}

fn place(scope: &Scope) -> Labels {
    vec![("account", scope.account.to_string()), ("region", scope.region.to_string())]
}

fn places(out: &mut impl Write, snapshot: &Snapshot) -> io::Result<()> {
    let is_starting = snapshot.has_watched_under(STARTING, snapshot.now);
    // By place: whether any of it is in sight, and whether all that must be known is.
    let mut places = BTreeMap::<Scope, (Option<bool>, bool)>::new();
    for (scope, target) in snapshot.targets.iter().filter_map(|target| Some((target.scope()?, target))) {
        places.entry(scope).or_insert((None, true)).1 &= target.is_listed();
    }
    for resource in snapshot.iter() {
        let (is_in_sight, is_known) = places.entry(resource.id.scope.clone()).or_insert((None, true));
        *is_in_sight = (*is_in_sight).max(resource.id.kind.is_core().then(|| !resource.is_out_of_sight()));
        *is_known &= !is_starting || resource.verdict.state != State::Unknown;
    }
    let seen =
        places.iter().map(|(scope, &(sight, is_known))| (place(scope), f64::from(is_known && sight != Some(false))));
    family(out, "place_seen", "1 while an account and Region can be seen well enough to call an incident over.", seen)
}

fn incidents(out: &mut impl Write, digest: &Digest, policies: &Policies) -> io::Result<()> {
    let (snapshot, now) = (&digest.snapshot, digest.snapshot.now);
    let incidents = digest.groups().into_iter().map(|group| {
        let alerts = group.rows.iter().flat_map(|row| row.alerts()).filter(|it| !it.resource.verdict.is_chore);
        let loud = alerts.filter(|it| snapshot.quiet.of(it.resource, it.finding, now).is_none());
        let loudest = loud.min_by_key(|it| std::cmp::Reverse(it.finding.severity));
        let resource = loudest.map_or(&*group.worst().resource, |it| it.resource);
        let own = [
            ("incident", Some(group.incident.id.to_string())),
            ("severity", Some(loudest.map_or(group.state(), |it| it.finding.severity.into()).to_string())),
            ("rule", resource.verdict.headline().map(|finding| finding.rule.to_string())),
            ("owner", policies.of(resource).owner(resource).as_deref().map(String::from)),
        ];
        (labels(resource, own), f64::from(loudest.is_some()))
    });
    family(
        out,
        "incident",
        "1 for each incident, by its worst resource. 0 if it is silenced or acknowledged.",
        incidents,
    )?;
    let marked = |is_marked: fn(&Snapshot, &Resource) -> bool| {
        snapshot.iter().filter(move |it| is_marked(snapshot, it)).map(|it| (labels(it, []), 1.0))
    };
    family(
        out,
        "silenced",
        "1 for each resource under a silence.",
        marked(|all, it| all.quiet.silence(&it.id, None).is_some()),
    )?;
    let acknowledged = marked(|all, it| all.quiet.acknowledged(it, all.now).is_some());
    family(out, "acknowledged", "1 for each resource whose alerts are all acknowledged.", acknowledged)?;
    family(out, "chore", "1 for each resource whose trouble is old and still.", marked(|_, it| it.verdict.is_chore))
}

fn verdicts(out: &mut impl Write, snapshot: &Snapshot, policies: &Policies) -> io::Result<()> {
    let states = snapshot.iter().flat_map(|resource| {
        State::iter().map(|state| {
            (labels(resource, [("state", Some(state.to_string()))]), f64::from(resource.verdict.state == state))
        })
    });
    family(out, "state", "1 for the state that the resource is in.", states)?;
    let findings = snapshot.iter().flat_map(|resource| {
        resource.verdict.findings.iter().map(|it| {
            let own = [
                ("rule", Some(it.rule.to_string())),
                ("severity", Some(it.severity.to_string())),
                ("part", it.part.as_deref().map(String::from)),
            ];
            (labels(resource, own), 1.0)
        })
    });
    family(out, "finding", "1 for each finding that stands.", findings)?;
    let described = snapshot.iter().map(|resource| {
        let policy = policies.of(resource);
        let own = [
            ("label", Some(resource.label.clone())),
            ("owner", policy.owner(resource)),
            ("impact", policy.impact(resource)),
            ("runbook", policy.runbook(resource)),
        ];
        (labels(resource, own.map(|(name, value)| (name, value.as_deref().map(String::from)))), 1.0)
    });
    family(out, "resource_info", "1, with the resource's label and whatever else says who should act.", described)
}

/// Writes one gauge or counter, unless it has no samples.
pub fn family(
    out: &mut impl Write,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (Labels, f64)>,
) -> io::Result<()> {
    let is_counter = name.ends_with("_total");
    let pair = |(name, value): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value);
        pair
    };
    let metric = |(labels, value): (Labels, f64)| {
        let mut metric = Metric::from_label(labels.into_iter().map(pair).collect());
        let (mut gauge, mut counter) = (Gauge::default(), Counter::default());
        gauge.set_value(value);
        counter.set_value(value);
        metric.set_gauge(gauge);
        metric.set_counter(counter);
        metric
    };
    let mut family = MetricFamily::default();
    family.set_name(format!("queuewatch_{name}"));
    family.set_help(help.into());
    family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
    family.set_metric(samples.into_iter().map(metric).collect());
    if family.get_metric().is_empty() {
        return Ok(());
    }
    TextEncoder::new().encode(&[family], out).map_err(|error| match error {
        prometheus::Error::Io(error) => error,
        other => io::Error::other(other),
    })
}

fn labels<const N: usize>(resource: &Resource, own: [(&'static str, Option<String>); N]) -> Labels {
    let id = &resource.id;
    let shared = [
        ("kind", id.kind.to_string()),
        ("name", id.name.to_string()),
        ("account", id.scope.account.to_string()),
        ("region", id.scope.region.to_string()),
    ];
    shared.into_iter().chain(own.into_iter().filter_map(|(name, value)| Some((name, value?)))).collect()
}
