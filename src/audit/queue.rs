//! Checks on a queue's own settings and traffic.

use super::{Outcome, UNREAD, flaw};
use crate::{
    model::{
        Aspect, HOUR, Kind, MINUTE, Metric, Metrics, Prices, Seconds,
        Severity::{Critical, Info, Warning},
        units::{count, dollars, rate},
    },
    rules::{Case, Pattern},
    services,
    signals::Span,
};

/// Calls a second for each action on a FIFO queue in normal mode.
const FIFO_CALLS_PER_SECOND: f64 = 300.0;
/// Empty receives a minute that are worth a remark.
const WASTEFUL_POLLS: f64 = 60.0;

/// A metric's complete periods as counts a minute, each with its age when it was read.
/// There are none if the queue's settings make it needless.
fn per_minute(case: Case, metric: Metric) -> Result<Vec<(Seconds, f64)>, String> {
    let queue = case.queue().map(|_| case.resource)?;
    if !services::audited(queue).contains(&metric) {
        return Ok(Vec::new());
    }
    let of = |aspect, metrics: Option<&Metrics>| {
        let (series, read) = (metrics?.get(metric)?.per_second(), queue.read(aspect).succeeded?);
        let points = series.points().map(|(at, rate)| (read - at, rate * MINUTE as f64));
        Some(points.filter(|&(age, _)| age >= series.period()).collect())
    };
    // A recording holds the audit's own read only if someone opened the audit while it was made.
    of(Aspect::Audit, queue.audit_metrics.as_deref())
        .or_else(|| of(Aspect::Metrics, Some(&*queue.metrics).filter(|_| !queue.is_glanced)))
        .ok_or_else(|| case.needs(Aspect::Audit).err().unwrap_or(UNREAD.into()))
}

pub fn short_polling(case: Case) -> Outcome {
    let polls = per_minute(case, Metric::EmptyReceives)?.into_iter();
    let empty = polls.filter(|&(age, _)| age <= HOUR).map(|(_, polls)| polls).collect::<Vec<_>>().mean();
    Ok((empty >= WASTEFUL_POLLS).then(|| {
        let monthly = dollars(empty * 60.0 * 24.0 * 30.0 * Prices::default().sqs_request);
        let summary =
            format!("short polling gives {} empty receives, about {monthly} a month at list price", rate(empty));
        flaw(Info, summary, "Each empty receive is billed.", "Set ReceiveMessageWaitTimeSeconds to 20.")
    }))
}

pub fn fifo_quota(case: Case) -> Outcome {
    let peak = per_minute(case, Metric::Sent)?.into_iter().map(|(_, sent)| sent).fold(0.0, f64::max) / MINUTE as f64;
    // Metrics count messages, not calls, so batching can only be inferred from traffic past the unbatched quota.
    let quota = if peak > FIFO_CALLS_PER_SECOND * 1.05 { 10.0 * FIFO_CALLS_PER_SECOND } else { FIFO_CALLS_PER_SECOND };
    Ok((peak >= 0.8 * quota).then(|| {
        let summary = format!("sends peak at {}/s, near the quota of {}/s", count(peak), count(quota));
        flaw(
            Warning,
            summary,
            "Normal mode allows 300 calls a second, or 3,000 messages in batches.",
            "Turn on high-throughput FIFO.",
        )
    }))
}

pub fn no_encryption(case: Case) -> Outcome {
    let queue = case.queue()?;
    Ok((!queue.sqs_encrypted && queue.kms_key.is_none()).then(|| {
        flaw(
            Info,
            "messages are not encrypted at rest",
            "Most compliance rules require it.",
            "Turn on SQS-managed encryption, which is free.",
        )
    }))
}

pub fn open_policy(case: Case) -> Outcome {
    Ok(case.queue()?.open_to_anyone.then(|| {
        flaw(
            Critical,
            "the queue policy allows anyone, with no condition",
            "Any AWS account can use the queue.",
            "Name the principals, or add a source condition.",
        )
    }))
}

pub fn no_source_condition(case: Case) -> Outcome {
    Ok(case.queue()?.open_to_services.first().map(|service| {
        let summary = format!("the queue policy allows {service} with no source condition");
        flaw(
            Warning,
            summary,
            "Anyone's topic, rule or bucket can send to the queue.",
            "Add aws:SourceArn or aws:SourceAccount.",
        )
    }))
}

pub fn policy_omits_topic(case: Case) -> Outcome {
    let Some(admitted) = &case.queue()?.admitted_topics else { return Ok(None) };
    let admits = |arn: &str| admitted.iter().any(|glob| glob.parse::<Pattern>().is_ok_and(|glob| glob.matches(arn)));
    let omitted =
        case.resource.producers().find(|it| it.kind == Kind::Topic && it.arn().is_some_and(|arn| !admits(&arn)));
    Ok(omitted.map(|topic| {
        flaw(
            Critical,
            format!("topic {} is subscribed, and the queue policy does not admit it", topic.name),
            "Every delivery from that topic fails.",
            "Allow sns.amazonaws.com to send, with that topic as aws:SourceArn.",
        )
    }))
}

pub fn aws_managed_key(case: Case) -> Outcome {
    let sender = case
        .resource
        .upstream
        .iter()
        .map(|link| &link.other)
        .find(|sender| matches!(sender.kind, Kind::Topic | Kind::Rule));
    let has_managed_key = case.queue()?.has_aws_managed_key();
    Ok(sender.filter(|_| has_managed_key).map(|sender| {
        let summary = format!("it uses alias/aws/sqs, and {} {} sends to it", sender.kind, sender.name);
        flaw(
            Critical,
            summary,
            "SNS and EventBridge cannot use that key, so their deliveries fail.",
            "Use SQS-managed encryption, or your own key.",
        )
    }))
}
