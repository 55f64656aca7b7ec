//! What was changed in a stretch of time. A record can hold any service's secrets, so only a few names are taken from it.

use aws_sdk_cloudtrail::types::{Event, LookupAttribute, LookupAttributeKey};
use aws_smithy_types::DateTime;
use serde_json::Value;

use super::Aws;
use crate::model::{Failure, Operation, Seconds, Text, Time, Write};

/// Each page of fifty takes a second. The newest come first.
const MOST_PAGES: usize = 7;
const LIKELIEST: [&str; 6] = [
    "UpdateService",
    "UpdateFunctionCode20150331v2",
    "UpdateFunctionConfiguration20150331v2",
    "UpdateEventSourceMapping20150331",
    "DeleteEventSourceMapping20150331",
    "SetQueueAttributes",
];
const MOST_FIELDS: usize = 6;
/// Parameters that name what a call was about, the most telling first. `name` is one only for some services.
const SUBJECT_KEYS: [&str; 19] = [
    "queueUrl",
    "uUID",
    "functionName",
    "service",
    "autoScalingGroupName",
    "resourceId",
    "streamName",
    "streamARN",
    "topicArn",
    "subscriptionArn",
    "rule",
    "dBInstanceIdentifier",
    "dBClusterIdentifier",
    "tableName",
    "stackName",
    "roleName",
    "groupId",
    "keyId",
    "bucketName",
];
const NAMED_BY_NAME: [&str; 3] = ["events", "pipes", "scheduler"];
/// Starts of the names of writes that every running account makes, and that change how nothing behaves.
const NOISE: [&str; 22] = [
    "CreateLogStream",
    "CreateLogGroup",
    "CreateNetworkInterface",
    "DeleteNetworkInterface",
    "UpdateInstance",
    "PutInventory",
    "PutComplianceItems",
    "PutEvaluations",
    "AssumeRole",
    "ConsoleLogin",
    "Federate",
    "Authenticate",
    "CreateToken",
    "CreateGrant",
    "RetireGrant",
    "Submit",
    "StartQuery",
    "TagResource",
    "UntagResource",
    "TagQueue",
    "CreateTags",
    "SharedSnapshot",
];
/// Services that write all day by themselves.
const AUTOMATIC: [&str; 6] = ["autoscaling", "ecs.", "eks.", "ssm.", "backup.", "elasticloadbalancing."];

/// The most events that one reply holds.
const PAGE: i32 = 50;

impl Aws {
    /// Writes to mappings and rules have no resource name, so all writes are asked for. Where there are too many to page
    /// through, the likeliest causes are asked for by name. What has been read is kept if a later call fails.
    pub(super) async fn trail(&self, from: Time, to: Time) -> Result<Vec<Write>, Failure> {
        let look_up = async |key: LookupAttributeKey, value: &str, token: Option<String>| {
            let attribute = LookupAttribute::builder().attribute_key(key).attribute_value(value).build().ok();
            let request = self
                .cloudtrail()
                .lookup_events()
                .set_lookup_attributes(Some(Vec::from_iter(attribute)))
                .max_results(PAGE)
                .start_time(DateTime::from_secs(from.epoch_seconds()))
                .end_time(DateTime::from_secs(to.epoch_seconds()))
                .set_next_token(token);
            self.calls.one(Operation::LookupEvents, || request.clone().send()).await
        };
        let first = look_up(LookupAttributeKey::ReadOnly, "false", None).await?;
        let times = || first.events().iter().filter_map(|event| Some(Time::from(event.event_time()?.secs())));
        let (newest, oldest) = (times().max().unwrap_or(to), times().min().unwrap_or(to));
        let is_noisy =
            first.events().len() >= PAGE as usize && (newest - oldest) * (MOST_PAGES as Seconds) < newest - from;
        let mut writes: Vec<_> = first.events().iter().filter_map(write).collect();
        let mut token = first.next_token;
        for name in LIKELIEST.into_iter().filter(|_| is_noisy && token.is_some()) {
            let Ok(page) = look_up(LookupAttributeKey::EventName, name, None).await else { break };
            writes.extend(page.events().iter().filter_map(write));
        }
        for _ in (1..MOST_PAGES).filter(|_| !is_noisy) {
            let Some(next) = token.take() else { break };
            let Ok(page) = look_up(LookupAttributeKey::ReadOnly, "false", Some(next)).await else { break };
            writes.extend(page.events().iter().filter_map(write));
            token = page.next_token;
        }
        Ok(writes)
    }
}

fn write(event: &Event) -> Option<Write> {
    let (name, record): (_, Value) = (event.event_name()?, serde_json::from_str(event.cloud_trail_event()?).ok()?);
    // A call that was refused changed nothing.
    if !record["errorCode"].is_null() || NOISE.iter().any(|noise| name.starts_with(noise)) {
        return None;
    }
    let (parameters, identity) = (&record["requestParameters"], &record["userIdentity"]);
    let service = event.event_source()?.split('.').next()?;
    let key = SUBJECT_KEYS
        .into_iter()
        .chain(NAMED_BY_NAME.contains(&service).then_some("name"))
        .find(|&key| parameters[key].is_string());
    let subject = key.and_then(|key| parameters[key].as_str()).or_else(|| event.resources().first()?.resource_name());
    // A request to make or delete a mapping may hold only its id, which nothing lists any more.
    let source = record["responseElements"]["eventSourceArn"].as_str().filter(|_| !name.starts_with("Update"));
    let subject = source.or(subject);
    let nested = parameters["attributes"].as_object();
    let fields = nested
        .or(parameters.as_object())
        .into_iter()
        .flat_map(|fields| fields.keys())
        .filter(|field| Some(field.as_str()) != key && *field != "cluster");
    let by = [
        &identity["sessionContext"]["sessionIssuer"]["userName"],
        &identity["userName"],
        &identity["invokedBy"],
        &identity["type"],
    ]
    .into_iter()
    .find_map(Value::as_str);
    Some(Write {
        at: event.event_time()?.secs().into(),
        // Lambda's names go on with the date of an API version.
        event: name.split_once("20").filter(|_| service == "lambda").map_or(name, |(plain, _)| plain).into(),
        subject: subject.map(|subject| plain_name(subject).into()),
        cluster: (service == "ecs").then(|| plain_name(parameters["cluster"].as_str().unwrap_or("default")).into()),
        by: by.map(Text::from),
        fields: fields.take(MOST_FIELDS).map(|field| field.as_str().into()).collect(),
        is_automatic: by.is_some_and(|role| role.starts_with("AWSServiceRoleFor") && role.contains("AutoScaling"))
            || identity["invokedBy"]
                .as_str()
                .is_some_and(|caller| AUTOMATIC.iter().any(|service| caller.contains(service))),
    })
}

/// The name in a URL, a path or an ARN. A function's ARN can go on to an alias, and a subscription's to an id.
fn plain_name(subject: &str) -> &str {
    let path = match crate::model::Arn::parse(subject) {
        Some(arn) if arn.service == "lambda" => arn.resource.split(':').nth(1).unwrap_or(arn.resource),
        Some(arn) if arn.service == "sns" => arn.resource.split(':').next().unwrap_or(arn.resource),
        Some(arn) if arn.service == "cloudformation" => arn.resource.split('/').nth(1).unwrap_or(arn.resource),
        Some(arn) => arn.resource,
        None => subject,
    };
    path.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or(path)
}
