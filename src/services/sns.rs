//! SNS topics.

use super::{Chart, Service, Spec, outlet_settings, url_part};
use crate::{
    model::{
        Aspect, Endpoint,
        Metric::{Delivered, DeliveriesFailed, FilteredOut, Published, Redriven, RedrivesFailed},
        Operation, Rule, Symptom,
        units::{Unit, count, percent},
    },
    rules::{
        Assessment, Case, Harm, Outcome, Report, RuleDef, above, all_of, any_of, at_least, below, cause, holds, when,
    },
    signals::{Failures, Frame, Span},
};

/// This share of deliveries failing is trouble, and so are failures in this many of ten minutes.
const FAILING: f64 = 0.01;
const FAILING_MINUTES: f64 = 6.0;
/// Everything is filtered out once this many minutes, within the last of the longer span, have dropped this many.
const FILTERED_MINUTES: (usize, usize) = (5, 15);
const FILTERED_MESSAGES: f64 = 10.0;

pub static TOPIC: Service = Service {
    namespace: "AWS/SNS",
    specs: &[
        Spec::counter(Published, "NumberOfMessagesPublished", "published"),
        Spec::counter(Delivered, "NumberOfNotificationsDelivered", "delivered"),
        Spec::counter(DeliveriesFailed, "NumberOfNotificationsFailed", "failed"),
        Spec::counter(Redriven, "NumberOfNotificationsRedrivenToDlq", "to DLQ"),
        Spec::counter(RedrivesFailed, "NumberOfNotificationsFailedToRedriveToDlq", "lost"),
        Spec::counter(FilteredOut, "NumberOfNotificationsFilteredOut", "filtered out"),
    ],
    named_by: Some("TopicName"),
    // Failures are counted after their retries, which can be long after the last message was published.
    probe: &[Published, DeliveriesFailed],
    traffic: &[Published],
    list: Some(Operation::ListTopics),
    reads: &[(Aspect::Outlets, Operation::ListSubscriptionsByTopic)],
    charts: &[
        Chart::new("Traffic", Unit::PerSecond, &[Published, Delivered, FilteredOut]),
        Chart::new("Failures", Unit::PerSecond, &[DeliveriesFailed, Redriven, RedrivesFailed]),
    ],
    settings: |topic| outlet_settings("subscriber", topic),
    console: |topic| ("sns/v3", format!("/topic/{}", url_part(&topic.id.arn().unwrap_or_default()))),
    assess,
    ..Service::PLAIN
};

struct Topic<'a> {
    case: Case<'a>,
    frame: Frame<'a>,
}

fn rules<'a>() -> [RuleDef<Topic<'a>>; 3] {
    [
        cause(Rule::RedriveFailing, Symptom::LosingData, redrive_failing),
        cause(Rule::DeliveriesFailing, Symptom::Failing, deliveries_failing),
        cause(Rule::AllFilteredOut, Symptom::Silent, all_filtered_out),
    ]
}

fn assess(case: Case) -> Assessment {
    let frame = Frame::sparse(case.resource);
    let relay = Assessment::of_relay(&frame.complete(Published), &frame.complete(Delivered));
    relay.with_silence(case, frame.complete(Published), Published).choosing(&rules(), &Topic { case, frame }, None)
}

fn redrive_failing(Topic { frame, .. }: &Topic) -> Outcome {
    let lost = Failures::of(
        frame,
        &frame.complete(RedrivesFailed),
        &frame.complete(Delivered).or_higher(&frame.complete(Redriven)),
    );
    when([above("deliveries that could not reach their DLQ", lost.total, 0.0)]).until(lost.are_over()).then(|| {
        Report::new(
            Harm::LOSING,
            lost.since,
            format!("{} failed deliveries could not reach their DLQ, and are lost", count(lost.total)),
        )
        .advise("Check that the DLQ exists, and that its policy and KMS key admit SNS.")
    })
}

fn deliveries_failing(Topic { case, frame }: &Topic) -> Outcome {
    let (redriven, delivered, outlets) = (frame.complete(Redriven), frame.complete(Delivered), &case.resource.outlets);
    let counts = frame.complete(DeliveriesFailed).or_higher(&redriven);
    let failed = Failures::of(frame, &counts, &delivered);
    let total = |metric| failed.during(&frame.complete(metric)).total();
    let (share, kept) = (failed.total / (failed.total + total(Delivered)).max(1.0), total(Redriven));
    // For HTTP, SNS counts every failed attempt, though a retry may then succeed.
    let counts_retries =
        outlets.iter().any(|outlet| matches!(&outlet.to, Endpoint::Other(protocol) if protocol.starts_with("http")));
    let owed = total(Published) * outlets.len() as f64 - total(FilteredOut);
    let is_final = !counts_retries || kept > 0.0 || total(Delivered) < (1.0 - FAILING) * owed;
    let failing_minutes = failed.during(&counts).count(|count| count > 0.0) as f64;
    let lately = counts.recent(10);
    let is_rare = [
        below("the share of deliveries that fail", lately.total() / delivered.recent(10).total(), FAILING / 2.0)
            .share(),
        below("minutes of ten with a failure", lately.count(|count| count > 0.0) as f64, FAILING_MINUTES / 2.0),
    ];
    when([
        above("failed deliveries", failed.total, 0.0),
        any_of(
            "they are not rare",
            [
                at_least("the share of deliveries that fail", share, FAILING).share(),
                at_least("minutes of ten with a failure", failing_minutes, FAILING_MINUTES),
            ],
        ),
        holds("they are not just HTTP attempts that a retry made good", is_final),
    ])
    .until(any_of(
        "deliveries succeed",
        [failed.are_over(), all_of("failures are rare", is_rare), holds("retries make them good", !is_final)],
    ))
    .awaiting(Aspect::Outlets)
    .then(|| {
        let unprotected = outlets.iter().filter(|outlet| outlet.lacks_dlq()).count();
        let fate = if kept > 0.0 { format!("{} went to a DLQ", count(kept)) } else { "none reached a DLQ".into() };
        let advice = match (kept > 0.0, unprotected > 0 || outlets.is_empty()) {
            (true, _) => "Check the subscriber's policy and KMS key, then resend from the DLQ.",
            (false, true) => "Check the subscriber's policy and KMS key, and give each subscription a DLQ.",
            (false, false) => "Check the subscriber, its policy and its KMS key.",
        };
        Report::new(
            Harm::losing_if(kept == 0.0 && share >= FAILING),
            failed.since,
            format!("{} of deliveries fail; {fate}", percent(share)),
        )
        .because(format!("{} failed in 10m; SNS does not say to which subscriber", count(failed.total)))
        .because((unprotected > 0).then(|| format!("subscriptions with no DLQ: {unprotected}")))
        .advise(advice)
    })
}

fn all_filtered_out(Topic { frame, .. }: &Topic) -> Outcome {
    let (delivered, filtered) = (frame.complete(Delivered), frame.complete(FilteredOut));
    let undelivered = delivered.run(|delivered| delivered == 0.0);
    let dropped = filtered.recent(undelivered.min(FILTERED_MINUTES.1));
    when([
        at_least(
            "minutes with messages filtered out, and none delivered",
            dropped.count(|count| count > 0.0) as f64,
            FILTERED_MINUTES.0 as f64,
        ),
        at_least("messages filtered out", dropped.total().max(0.0), FILTERED_MESSAGES),
    ])
    .until(above("delivered in the last minutes", delivered.recent(FILTERED_MINUTES.0).total(), 0.0))
    .then(|| {
        let since = filtered.since(|count| count > 0.0).max(delivered.back(undelivered));
        Report::new(Harm::NotYet, since, "every message is filtered out, and none is delivered")
            .because(format!("{} filtered out in {}m", count(dropped.total()), dropped.len()))
            .advise("Compare the filter policies with the attributes that publishers now send.")
    })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Endpoint, Kind, Metric::*, Outlet, Rule, Severity, State},
        services::testing::*,
    };

    fn topic() -> Scene {
        Scene::new(Kind::Topic).series(Published, "100*60").series(Delivered, "100*60")
    }

    #[test]
    fn failed_deliveries_are_worse_without_a_dlq() {
        let failing = || topic().series(DeliveriesFailed, "_*50 20*10");
        assert_eq!(cause(&failing().verdict()), Some((Rule::DeliveriesFailing, Severity::Critical)));
        assert_eq!(
            cause(&failing().series(Redriven, "_*50 20*10").verdict()),
            Some((Rule::DeliveriesFailing, Severity::Warning))
        );
        assert_eq!(topic().series(DeliveriesFailed, "_*55 1 _*4").verdict().state, State::Ok);
    }

    #[test]
    fn http_attempts_that_a_retry_made_good_are_no_failures() {
        let hook = Outlet::new(Endpoint::Other("https".into()), None);
        let retried = topic().with(|topic| topic.outlets.push(hook)).series(DeliveriesFailed, "2*60");
        assert_eq!(
            [retried.diagnosis(), retried.series(Delivered, "100*45 60*15").diagnosis()],
            [None, Some(Rule::DeliveriesFailing)]
        );
    }

    #[test]
    fn a_failed_redrive_is_a_loss() {
        assert_eq!(topic().series(RedrivesFailed, "_*56 1 _*3").diagnosis(), Some(Rule::RedriveFailing));
        assert_eq!(topic().series(RedrivesFailed, "1 _*59").diagnosis(), None);
    }

    #[test]
    fn filtering_is_trouble_only_when_nothing_gets_through() {
        let filtering = || topic().series(FilteredOut, "100*60");
        assert_eq!(filtering().series(Delivered, "100*50 _*10").diagnosis(), Some(Rule::AllFilteredOut));
        assert_eq!(filtering().diagnosis(), None);
    }
}
