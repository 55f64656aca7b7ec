//! `status --format prometheus`, in the text exposition format. A value that is not known has no sample.

use std::{
    collections::BTreeMap,
    io::{self, Write},
};

use strum::IntoEnumIterator;

use super::json::Signals;
use crate::model::{Resource, Snapshot, State, Time};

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

pub fn status(out: &mut impl Write, snapshot: &Snapshot) -> io::Result<()> {
    let rows: Vec<_> = snapshot.iter().map(|resource| (resource, Signals::of(resource), labels(resource))).collect();
    // Two targets may share a profile and a Region, and a series must not repeat.
    let mut targets = BTreeMap::new();
    for target in &snapshot.targets {
        let profile = target.label.profile.as_deref().unwrap_or_default();
        let labels = format!("profile={},region={}", quoted(profile), quoted(&target.label.region));
        *targets.entry(labels).or_insert(true) &= target.is_listed();
    }
    let targets = targets.into_iter().map(|(labels, is_up)| (labels, f64::from(is_up)));
    family(out, "target_up", "Whether the target's queues and streams could be listed.", targets)?;
    let states = rows.iter().flat_map(|(resource, _, labels)| {
        State::iter()
            .map(move |state| (format!("{labels},state=\"{state}\""), f64::from(resource.verdict.state == state)))
    });
    family(out, "state", "1 for the state that the resource is in.", states)?;
    let findings = rows.iter().flat_map(|(resource, _, labels)| {
        resource
            .verdict
            .findings
            .iter()
            .map(move |it| (format!("{labels},rule=\"{}\",severity=\"{}\"", it.rule, it.severity), 1.0))
    });
    family(out, "finding", "1 for each finding that stands.", findings)?;
    for (name, help, value) in GAUGES {
        family(
            out,
            name,
            help,
            rows.iter().filter_map(|(resource, signals, labels)| {
                Some((labels.clone(), value(resource, signals, snapshot.now)?))
            }),
        )?;
    }
    let alone = |value| std::iter::once((String::new(), value));
    family(out, "failing_reads", "Reads that failed.", alone(snapshot.problems().len() as f64))?;
    family(out, "cost_dollars", "Estimated cost of this report.", alone(snapshot.usd_spent))?;
    family(out, "report_timestamp_seconds", "When this report was made.", alone(snapshot.now.epoch_seconds() as f64))
}

fn family(
    out: &mut impl Write,
    name: &str,
    help: &str,
    mut samples: impl Iterator<Item = (String, f64)>,
) -> io::Result<()> {
    writeln!(out, "# HELP queuewatch_{name} {help}\n# TYPE queuewatch_{name} gauge")?;
    samples.try_for_each(|(labels, value)| match labels.as_str() {
        "" => writeln!(out, "queuewatch_{name} {value}"),
        _ => writeln!(out, "queuewatch_{name}{{{labels}}} {value}"),
    })
}

fn labels(resource: &Resource) -> String {
    let id = &resource.id;
    format!(
        "kind=\"{}\",name={},account={},region={}",
        id.kind,
        quoted(&id.name),
        quoted(&id.scope.account),
        quoted(&id.scope.region)
    )
}

/// Text from outside holds no line breaks, so these two are all that need escaping.
fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_cannot_be_broken_out_of() {
        assert_eq!(super::quoted(r#"a\"} 1"#), r#""a\\\"} 1""#);
    }
}
