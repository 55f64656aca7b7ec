//! A Region's KMS request quota.

use super::{Chart, Service, Spec};
use crate::{
    model::{
        Metric::KmsCalls,
        Rule, Symptom,
        units::{Unit, count, percent},
    },
    rules::{Assessment, Case, Harm, Outcome, Report, at_least, below, cause, when},
    signals::{Frame, MINUTE, Minutes, Span, known},
};

/// This share of the quota is near it, and under the next it has recovered.
const NEAR: f64 = 0.8;
const RECOVERED: f64 = 0.7;

/// The account's symmetric operations in a Region, which all share one request quota.
pub static QUOTA: Service = Service {
    namespace: "AWS/Usage",
    specs: &[Spec::counter(KmsCalls, "CallCount", "calls")],

    dimensions: |_| {
        [("Service", "KMS"), ("Type", "API"), ("Class", "None"), ("Resource", "CryptographicOperationsSymmetric")]
            .map(|(name, value)| (name, value.into()))
            .into()
    },

    charts: &[Chart::new("Requests", Unit::PerSecond, &[KmsCalls])],

    console: |_| ("kms", "/kms/keys".into()),
    assess,
    ..Service::PLAIN
};

/// The default quota, in requests a second.
fn default_quota(region: &str) -> f64 {
    match region {
        "us-east-1" | "us-west-2" | "eu-west-1" => 100_000.0,
        "us-east-2" | "ap-southeast-1" | "ap-southeast-2" | "ap-northeast-1" | "eu-central-1" | "eu-west-2" => 20_000.0,
        _ => 10_000.0,
    }
}

struct Usage {
    /// Requests a second.
    quota: f64,
    shares: Minutes,
}

fn assess(case: Case) -> Assessment {
    let quota = case.policy.kms_quota().unwrap_or_else(|| default_quota(&case.resource.id.scope.region));
    let frame = Frame::sparse(case.resource);
    let (calls, shares) = (frame.complete(KmsCalls), frame.measured(KmsCalls).map(|calls| calls / MINUTE / quota));
    let mut assessment = Assessment::of_relay(&calls, &calls);
    assessment.vitals.utilisation = known(calls.rate() / MINUTE / quota);
    assessment.judging(&[cause(Rule::KmsQuota, Symptom::NearCeiling, near_quota)], &Usage { quota, shares }, None)
}

fn near_quota(Usage { quota, shares }: &Usage) -> Outcome {
    when([at_least("the share of the quota in use, in three of five minutes", shares.sustained(), NEAR).share()])
        .until(below("the share of the quota in use", shares.recent(3).peak(), RECOVERED).share())
        .then(|| {
            Report::new(
                Harm::Ceiling { share: shares.sustained().into() },
                shares.since(|share| share >= NEAR),
                format!("KMS requests are at {} of the quota", percent(shares.recent(3).peak())),
            )
            .because(format!("the quota is taken to be {}/s, for the whole account", count(*quota)))
            .advise("At the quota, sends and receives on encrypted queues fail. Find the caller, or ask for more.")
        })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Kind, Metric::KmsCalls, Rule},
        services::testing::*,
    };

    #[test]
    fn the_quota_is_per_second_and_by_region() {
        let calls = |per_minute| Scene::new(Kind::Kms).series(KmsCalls, per_minute).diagnosis();
        assert_eq!([calls("5400000*60"), calls("540000*60")], [Some(Rule::KmsQuota), None]);
    }
}
