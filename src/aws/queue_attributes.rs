//! Reads a queue's attributes, which are all strings, and some of them JSON.

use serde_json::Value;

use crate::model::{Arn, Counts, QueueSettings, RedrivePolicy, ResourceId, Text};

/// Condition keys that tie a statement to particular callers.
const NARROWING_KEYS: [&str; 3] = ["aws:source", "aws:principal", "aws:userid"];
const ANYWHERE: [&str; 2] = ["0.0.0.0/0", "::/0"];
/// Parts of operators that let in callers who do not match: all but a few, or all who lack the key.
const LENIENT_OPERATORS: [&str; 4] = ["Not", "IfExists", "ForAllValues", "Null"];

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| *number >= 0.0)
}

pub fn counts<'a>(get: impl Fn(&str) -> Option<&'a str>) -> Counts {
    let count = |name| get(name).and_then(number).map(|count| count as u64);
    Counts {
        visible: count("ApproximateNumberOfMessages"),
        in_flight: count("ApproximateNumberOfMessagesNotVisible"),
        delayed: count("ApproximateNumberOfMessagesDelayed"),
    }
}

pub fn settings<'a>(id: &ResourceId, get: impl Fn(&str) -> Option<&'a str>) -> QueueSettings {
    let defaults = QueueSettings::default();
    let seconds = |name, default| get(name).and_then(number).map_or(default, |seconds| seconds as u32);
    let is = |name, value: &str| get(name).is_some_and(|text| text.eq_ignore_ascii_case(value));
    let json = |name| get(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or(Value::Null);
    let policy = json("Policy");
    let open: Vec<_> = each(&policy["Statement"])
        .iter()
        .filter(|statement| is_unconditional(statement))
        .map(|it| &it["Principal"])
        .collect();
    QueueSettings {
        visibility_timeout: seconds("VisibilityTimeout", defaults.visibility_timeout),
        retention: seconds("MessageRetentionPeriod", defaults.retention),
        delay: seconds("DelaySeconds", defaults.delay),
        receive_wait: seconds("ReceiveMessageWaitTimeSeconds", defaults.receive_wait),
        fifo: id.name.strip_suffix(".fifo").is_some(),
        high_throughput: is("DeduplicationScope", "messageGroup") && is("FifoThroughputLimit", "perMessageGroupId"),
        redrive: redrive(&json("RedrivePolicy")),
        allowed_sources: allowed_sources(&json("RedriveAllowPolicy")),
        modified: get("LastModifiedTimestamp")
            .filter(|&at| Some(at) != get("CreatedTimestamp"))
            .and_then(number)
            .map(|at| (at as i64).into()),
        kms_key: get("KmsMasterKeyId").filter(|key| !key.is_empty()).map(Text::from),
        sqs_encrypted: is("SqsManagedSseEnabled", "true"),
        open_to_anyone: open
            .iter()
            .any(|&principal| principal == "*" || strings(&principal["AWS"]).any(|who| who == "*")),
        admitted_topics: policy
            .is_object()
            .then(|| each(&policy["Statement"]).iter().flat_map(topics_admitted).collect()),
        open_to_services: open.iter().flat_map(|principal| strings(&principal["Service"])).map(Text::from).collect(),
    }
}

/// The DLQ in a queue's or a subscription's redrive policy.
pub fn dead_letter_target(policy: &Value) -> Option<ResourceId> {
    ResourceId::from_arn(policy["deadLetterTargetArn"].as_str()?)
}

fn redrive(policy: &Value) -> Option<RedrivePolicy> {
    let count = &policy["maxReceiveCount"];
    let max_receives = count.as_f64().or_else(|| number(count.as_str()?)).map_or(10, |count| count as u32);
    Some(RedrivePolicy { queue: dead_letter_target(policy)?, max_receives })
}

fn allowed_sources(policy: &Value) -> Option<Vec<ResourceId>> {
    match policy["redrivePermission"].as_str()? {
        "denyAll" => Some(Vec::new()),
        "byQueue" => Some(strings(&policy["sourceQueueArns"]).filter_map(ResourceId::from_arn).collect()),
        _ => None,
    }
}

/// The ARNs for which a statement lets SNS send. A condition that is not understood is taken to admit them all.
fn topics_admitted(statement: &Value) -> Vec<Text> {
    let principal = &statement["Principal"];
    let is_for_sns = principal == "*"
        || strings(&principal["AWS"]).any(|who| who == "*")
        || strings(&principal["Service"]).any(|service| service.starts_with("sns."));
    if statement["Effect"] != "Allow" || !is_for_sns {
        return Vec::new();
    }
    let operators = statement["Condition"].as_object().into_iter().flatten().filter(|(name, _)| !name.contains("Not"));
    let mut keys = operators.filter_map(|(_, keys)| keys.as_object()).flatten();
    let sources = keys.find(|(key, _)| key.eq_ignore_ascii_case("aws:SourceArn"));
    sources.map_or_else(|| vec!["*".into()], |(_, arns)| strings(arns).map(Text::from).collect())
}

fn is_unconditional(statement: &Value) -> bool {
    let narrows = |(key, values): (&String, &Value)| {
        NARROWING_KEYS.iter().any(|narrowing| key.to_lowercase().starts_with(narrowing))
            && !strings(values).any(fits_strangers)
    };

    let operators = statement["Condition"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !LENIENT_OPERATORS.iter().any(|lenient| name.contains(lenient)));
    statement["Effect"] == "Allow" && !operators.filter_map(|(_, keys)| keys.as_object()).flatten().any(narrows)
}

/// Whether anyone can come to match a value. An ARN must pin an account, or else a bucket, whose name is its owner's alone.
fn fits_strangers(value: &str) -> bool {
    let is_wild = |part: &str| part.chars().all(|c| c == '*' || c == '?');
    match Arn::parse(value) {
        Some(Arn { service: "s3", resource, .. }) => resource.starts_with(['*', '?']),
        Some(Arn { account, .. }) => is_wild(account),
        None => is_wild(value) || ANYWHERE.contains(&value) || (value.starts_with("arn:") && value.ends_with('*')),
    }
}

/// IAM takes one value wherever it takes a list.
fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn strings(value: &Value) -> impl Iterator<Item = &str> {
    each(value).iter().filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(attributes: &[(&str, &'static str)]) -> QueueSettings {
        let id = ResourceId::from_arn("arn:aws:sqs:us-east-1:1:q").unwrap();
        settings(&id, |name| attributes.iter().find(|(key, _)| *key == name).map(|(_, value)| *value))
    }

    #[test]
    fn shapes_vary_and_the_result_does_not() {
        let clean =
            read(&[("RedrivePolicy", r#"{"deadLetterTargetArn":"arn:aws:sqs:us-east-1:1:d","maxReceiveCount":10}"#)]);
        let varied = read(&[
            ("RedrivePolicy", r#"{"maxReceiveCount": "10", "deadLetterTargetArn": "arn:aws:sqs:us-east-1:1:d"}"#),
            ("VisibilityTimeout", "30.0"),
            ("CreatedTimestamp", "1700000000.123"),
            ("SomethingNew", "?"),
        ]);
        assert_eq!((clean.redrive.as_ref().unwrap().max_receives, &clean), (10, &varied));
    }

    #[test]
    fn a_policy_is_open_only_without_a_narrowing_condition() {
        let openness =
            |policy| (read(&[("Policy", policy)]).open_to_anyone, read(&[("Policy", policy)]).open_to_services.len());
        assert_eq!(
            openness(
                r#"{"Statement":{"Effect":"Allow","Principal":"*","Condition":{"Bool":{"aws:SecureTransport":true}}}}"#
            ),
            (true, 0)
        );
        assert_eq!(
            openness(r#"{"Statement":[{"Effect":"Allow","Principal":{"AWS":["*"],"Service":"sns.amazonaws.com"}}]}"#),
            (true, 1)
        );
        assert_eq!(
            openness(
                r#"{"Statement":[{"Effect":"Allow","Principal":"*","Condition":{"ArnEquals":{"aws:SourceArn":"a"}}}]}"#
            ),
            (false, 0)
        );
        assert_eq!(openness(r#"{"Statement":[{"Effect":"Deny","Principal":"*"}]}"#), (false, 0));
    }

    #[test]
    fn a_condition_that_admits_strangers_leaves_a_policy_open() {
        let conditions = [
            json!({ "StringEquals": { "aws:ResourceAccount": "1" } }),
            json!({ "StringNotEquals": { "aws:PrincipalAccount": "1" } }),
            json!({ "ArnLike": { "aws:SourceArn": "*" } }),
            json!({ "ArnEquals": { "aws:SourceArn": "arn:aws:s3:*:*:*" } }),
            json!({ "ArnLike": { "aws:SourceArn": ["arn:aws:sns:us-east-1:1:ours", "arn:aws:sns:*:*:orders"] } }),
            json!({ "ArnLike": { "aws:SourceArn": "arn:aws:sns:*" } }),
            json!({ "ArnEqualsIfExists": { "aws:SourceArn": "arn:aws:sns:us-east-1:1:ours" } }),
            json!({ "IpAddress": { "aws:SourceIp": ["10.0.0.0/8", "0.0.0.0/0"] } }),
        ];
        for condition in conditions {
            assert!(is_unconditional(&json!({ "Effect": "Allow", "Condition": condition })), "{condition}");
        }
        for ours in ["arn:aws:s3:*:*:uploads", "arn:aws:sns:*:1:*"] {
            assert!(
                !is_unconditional(&json!({ "Effect": "Allow", "Condition": { "ArnLike": { "aws:SourceArn": ours } } })),
                "{ours}"
            );
        }
    }
}
