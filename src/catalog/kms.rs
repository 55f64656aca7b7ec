use super::{Chart, Service, Spec, all_of};
use crate::model::{Metric::KmsCalls, units::Unit};

/// The account's symmetric operations in a Region, which all share one request quota.
pub static QUOTA: Service = Service {
    namespace: "AWS/Usage",
    specs: &[Spec::counter(KmsCalls, "CallCount", "calls")],
    named_by: None,
    dimensions: |_| {
        [("Service", "KMS"), ("Type", "API"), ("Class", "None"), ("Resource", "CryptographicOperationsSymmetric")]
            .map(|(name, value)| (name, value.into()))
            .into()
    },
    wanted: |_| all_of(QUOTA.specs),
    activity: None,
    charts: &[Chart::new("Requests", Unit::PerSecond, &[KmsCalls])],
    settings: |_| Vec::new(),
    console: |_| ("kms", "/kms/keys".into()),
};

/// The default quota, in requests a second.
pub fn kms_quota(region: &str) -> f64 {
    match region {
        "us-east-1" | "us-west-2" | "eu-west-1" => 100_000.0,
        "us-east-2" | "ap-southeast-1" | "ap-southeast-2" | "ap-northeast-1" | "eu-central-1" | "eu-west-2" => 20_000.0,
        _ => 10_000.0,
    }
}
