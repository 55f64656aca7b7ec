//! Checks on where failed messages go.

use super::{Outcome, flaw};
use crate::{
    model::{
        Aspect, Kind, Metric, QueueSettings, Seconds, Settings,
        Severity::{Critical, Info, Warning},
        units::exact_duration,
    },
    rules::Case,
};

pub fn no_dlq(case: Case) -> Outcome {
    Ok((case.queue()?.redrive.is_none() && !case.resource.is_dead_letter_queue()).then(|| {
        flaw(
            Warning,
            "it has no redrive policy",
            "A message that always fails is retried until it expires, unseen.",
            "Add a dead-letter queue.",
        )
    }))
}

pub fn missing(case: Case) -> Outcome {
    if case.resource.id.kind == Kind::Queue {
        case.needs(Aspect::Settings)?;
    }
    Ok(case.resource.dead_letter_queues().find(|dlq| case.world.missing.contains(dlq)).map(|dlq| {
        let summary = format!("its DLQ {} does not exist", dlq.name);
        flaw(Critical, summary, "Failed messages have nowhere to go.", "Create the queue, or name another.")
    }))
}

/// The settings of this queue's DLQ, if it has one that exists.
fn dlq_settings(case: Case<'_>) -> Result<Option<(&str, &QueueSettings)>, String> {
    let Some(dlq) = case.queue()?.redrive.as_ref().and_then(|redrive| case.world.get(&redrive.queue)) else {
        return Ok(None);
    };
    Ok(Some((&dlq.id.name, Case { resource: dlq, ..case }.queue()?)))
}

pub fn refuses_source(case: Case) -> Outcome {
    let refuses = |(_, dlq): &(_, &QueueSettings)| {
        dlq.allowed_sources.as_ref().is_some_and(|allowed| !allowed.contains(&case.resource.id))
    };
    Ok(dlq_settings(case)?.filter(refuses).map(|(name, _)| {
        let summary = format!("the redrive allow policy of {name} does not admit it");
        flaw(
            Critical,
            summary,
            "The DLQ is not allowed to take this queue's failures.",
            "Add the queue to the DLQ's RedriveAllowPolicy.",
        )
    }))
}

pub fn retention(case: Case) -> Outcome {
    let source = case.queue()?;
    Ok(dlq_settings(case)?.filter(|(_, dlq)| !dlq.fifo && dlq.retention <= source.retention).map(|(name, dlq)| {
        let [own, theirs] = [source, dlq].map(|queue| exact_duration(queue.retention.into()));
        let advice = if source.retention < 14 * 86_400 {
            "Raise the DLQ's retention to 14 days."
        } else {
            "Keep the DLQ at 14 days and shorten the source's retention."
        };
        flaw(
            Warning,
            format!("its DLQ {name} keeps messages for {theirs}, against its own {own}"),
            "Expiry counts from the first send, so a dead letter can expire as it arrives.",
            advice,
        )
    }))
}

pub fn max_receive_count(case: Case) -> Outcome {
    let least = if case.resource.mappings.is_empty() { 2 } else { 5 };
    Ok(case.queue()?.redrive.as_ref().filter(|redrive| redrive.max_receives < least).map(|redrive| {
        let summary = format!("maxReceiveCount is {}", redrive.max_receives);
        flaw(
            Warning,
            summary,
            "A restart, a timeout or a throttle is enough to dead-letter a good message.",
            "Raise it to 5 or more.",
        )
    }))
}

pub fn retries_outlive_retention(case: Case) -> Outcome {
    let queue = case.queue()?;
    let retrying = queue
        .redrive
        .as_ref()
        .map(|redrive| Seconds::from(queue.visibility_timeout).saturating_mul(redrive.max_receives.into()));
    Ok(retrying.filter(|&retrying| retrying > queue.retention.into()).map(|retrying| {
        let summary = format!(
            "retries take {}, and retention is {}",
            exact_duration(retrying),
            exact_duration(queue.retention.into())
        );
        flaw(
            Warning,
            summary,
            "A failing message expires before it reaches the DLQ.",
            "Raise retention, or lower maxReceiveCount.",
        )
    }))
}

pub fn no_subscribers(case: Case) -> Outcome {
    case.needs(Aspect::Outlets)?;
    Ok(case.resource.outlets.is_empty().then(|| {
        let is_used = case.resource.last_active.is_some()
            || case
                .resource
                .metrics
                .get(Metric::Published)
                .is_some_and(|published| published.points().any(|(_, count)| count > 0.0));
        let (severity, summary) = if is_used {
            (Warning, "it is published to, and has no confirmed subscriber")
        } else {
            (Info, "it has no confirmed subscriber")
        };
        flaw(
            severity,
            summary,
            "SNS accepts each message and drops it.",
            "Subscribe whoever should get them, or stop publishing.",
        )
    }))
}

pub fn outlet_without_dlq(case: Case) -> Outcome {
    if matches!(case.resource.settings.as_deref(), Some(Settings::Rule(rule)) if rule.is_managed) {
        return Ok(None);
    }
    case.needs(Aspect::Outlets)?;
    let bare = case.resource.outlets.iter().filter(|outlet| outlet.lacks_dlq());
    let names: Vec<String> = bare.map(|outlet| outlet.to.to_string()).collect();
    if names.is_empty() && case.resource.outlets.iter().any(|outlet| outlet.is_private) {
        return Err("another account owns a subscription".into());
    }
    let noun = if case.resource.id.kind == Kind::Topic { "subscription" } else { "target" };
    Ok((!names.is_empty()).then(|| {
        let summary = format!("no DLQ on the {noun} for {}", names.join(", "));
        flaw(
            Warning,
            summary,
            "A delivery that fails for good is dropped.",
            format!("Give each {noun} a dead-letter queue."),
        )
    }))
}
