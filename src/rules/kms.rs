//! Judges a Region's use of the KMS request quota.

use super::{
    Assessment, Case,
    case::critical_if,
    frame::Frame,
    minutes::{Span, known},
};
use crate::{
    catalog,
    model::{
        Finding, Metric, Rule,
        units::{count, percent},
    },
};

pub fn assess(case: Case) -> Assessment {
    let quota = case.policy.kms_quota().unwrap_or_else(|| catalog::kms_quota(&case.resource.id.scope.region));
    let calls = Frame::sparse(case.resource).complete(Metric::KmsCalls);
    let shares = calls.map(|calls| calls / 60.0 / quota);
    let is_near = |share| share >= 0.8;
    let cause = shares.mostly(is_near).then(|| {
        let summary = format!("KMS requests are at {} of the quota", percent(shares.recent(3).peak()));
        Finding::new(Rule::KmsQuota, critical_if(shares.mostly(|share| share >= 0.95)), shares.since(is_near), summary)
            .because(format!("the quota is taken to be {}/s, for the whole account", count(quota)))
            .advise("At the quota, sends and receives on encrypted queues fail. Find the caller, or ask for more.")
    });
    let mut assessment = Assessment::of_relay(cause, &calls, &calls);
    assessment.vitals.utilisation = known(shares.rate());
    assessment
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Kind, Metric::KmsCalls, Rule},
        rules::testing::*,
    };

    #[test]
    fn the_quota_is_per_second_and_by_region() {
        let calls = |per_minute| Scene::new(Kind::Kms).series(KmsCalls, per_minute).diagnosis();
        assert_eq!([calls("5400000*60"), calls("540000*60")], [Some(Rule::KmsQuota), None]);
    }
}
