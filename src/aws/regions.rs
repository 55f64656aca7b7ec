//! Regions that an account must opt in to. One that it has not refuses good credentials as if they were bad.

/// Those of the commercial partition that every account has. Every Region opened since March 2019 is opt-in.
const ALWAYS_ENABLED: [&str; 17] = [
    "us-east-1",
    "us-east-2",
    "us-west-1",
    "us-west-2",
    "ca-central-1",
    "sa-east-1",
    "eu-west-1",
    "eu-west-2",
    "eu-west-3",
    "eu-central-1",
    "eu-north-1",
    "ap-south-1",
    "ap-southeast-1",
    "ap-southeast-2",
    "ap-northeast-1",
    "ap-northeast-2",
    "ap-northeast-3",
];

pub fn is_opt_in(region: &str) -> bool {
    let scope = crate::model::Scope { account: "".into(), region: region.into() };
    scope.partition() == "aws" && !ALWAYS_ENABLED.contains(&region)
}

/// Where to call STS for a profile that watches `wanted`, so that a Region that is not enabled fails no other.
pub fn for_signing_in<'a>(wanted: &'a str, own: Option<&'a str>) -> &'a str {
    if is_opt_in(wanted) { own.unwrap_or(ALWAYS_ENABLED[0]) } else { wanted }
}
