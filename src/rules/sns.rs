//! Judges an SNS topic.

use super::{Assessment, Case, case::critical_if, frame::Frame, minutes::Span};
use crate::model::{
    Finding, Metric, Rule, Severity,
    units::{count, percent},
};

pub fn assess(case: Case) -> Assessment {
    let frame = Frame::sparse(case.resource);
    let cause =
        redrive_failing(&frame).or_else(|| deliveries_failing(case, &frame)).or_else(|| all_filtered_out(&frame));
    Assessment::of_relay(cause, &frame.complete(Metric::Published), &frame.complete(Metric::Delivered))
}

fn redrive_failing(frame: &Frame) -> Option<Finding> {
    let (lost, since) = frame.complete(Metric::RedrivesFailed).lately()?;
    Some(
        Finding::new(
            Rule::RedriveFailing,
            Severity::Critical,
            since,
            format!("{} failed deliveries could not reach their DLQ in 10m, and are lost", count(lost)),
        )
        .advise("Check that the DLQ exists, and that its policy and KMS key admit SNS."),
    )
}

fn deliveries_failing(case: Case, frame: &Frame) -> Option<Finding> {
    let redriven = frame.complete(Metric::Redriven);
    let failures = frame.complete(Metric::DeliveriesFailed).with(&redriven, f64::max);
    let (failed, since) = failures.lately()?;
    let share = failed / (failed + frame.complete(Metric::Delivered).recent(10).total());
    (share >= 0.01 || failures.mostly(|failed| failed > 0.0)).then(|| {
        let kept = redriven.recent(10).total();
        let unprotected = case.resource.outlets.iter().filter(|outlet| outlet.lacks_dlq()).count();
        let (fate, advice) = if kept > 0.0 {
            (
                format!("{} went to a DLQ", count(kept)),
                "Check the subscriber's policy and KMS key, then resend from the DLQ.",
            )
        } else {
            (
                "none reached a DLQ".into(),
                "Check the subscriber's policy and KMS key, and give each subscription a DLQ.",
            )
        };
        let summary = format!("{} of deliveries fail; {fate}", percent(share));
        Finding::new(Rule::DeliveriesFailing, critical_if(kept == 0.0 && share >= 0.01), since, summary)
            .because(format!("{} failed in 10m; SNS does not say to which subscriber", count(failed)))
            .because((unprotected > 0).then(|| format!("subscriptions with no DLQ: {unprotected}")))
            .advise(advice)
    })
}

fn all_filtered_out(frame: &Frame) -> Option<Finding> {
    let (delivered, filtered) = (frame.complete(Metric::Delivered), frame.complete(Metric::FilteredOut));
    let undelivered = delivered.run(|delivered| delivered == 0.0);
    let dropped = filtered.recent(undelivered.min(15));
    (dropped.count(|filtered| filtered > 0.0) >= 5 && dropped.total() >= 10.0).then(|| {
        let since = filtered.since(|filtered| filtered > 0.0).max(delivered.back(undelivered));
        Finding::new(
            Rule::AllFilteredOut,
            Severity::Warning,
            since,
            "every message is filtered out, and none is delivered",
        )
        .because(format!("{} filtered out in {}m", count(dropped.total()), dropped.len()))
        .advise("Compare the filter policies with the attributes that publishers now send.")
    })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Kind, Metric::*, Rule, Severity, State},
        rules::testing::*,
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
