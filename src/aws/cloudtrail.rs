//! What was changed in a stretch of time. A record can hold any service's secrets, so only a few names are taken from it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use aws_sdk_cloudtrail::types::{Event, LookupAttribute, LookupAttributeKey};
use aws_smithy_types::DateTime;
use serde_json::Value;

use super::Aws;
use crate::model::{Failure, Operation, Text, Time, Write};

/// Each page of fifty takes a second. The newest come first.
const MOST_PAGES: usize = 12;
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

impl Aws {
    /// Writes to mappings and rules have no resource name, so all writes are asked for.
    pub(super) async fn trail(&self, from: Time, to: Time) -> Result<Vec<Write>, Failure> {
        let writes = LookupAttribute::builder()
            .attribute_key(LookupAttributeKey::ReadOnly)
            .attribute_value("false")
            .build()
            .ok();
        let request = self
            .cloudtrail()
            .lookup_events()
            .set_lookup_attributes(Some(Vec::from_iter(writes)))
            .max_results(50)
            .start_time(DateTime::from_secs(from.epoch_seconds()))
            .end_time(DateTime::from_secs(to.epoch_seconds()));
        let read = AtomicUsize::new(1);
        let pages = self.calls.pages(
            Operation::LookupEvents,
            |token| request.clone().set_next_token(token).send(),
            |page| page.next_token().filter(|_| read.fetch_add(1, Relaxed) < MOST_PAGES),
        );
        Ok(pages.await?.iter().flat_map(|page| page.events()).filter_map(write).collect())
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
        by: by.map(Text::from),
        fields: fields.take(MOST_FIELDS).map(|field| field.as_str().into()).collect(),
        is_automatic: identity["invokedBy"]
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
