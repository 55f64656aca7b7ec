//! The AWS CLI command for a piece of advice. queuewatch shows it and never runs it.

use crate::model::{DAY, HOUR, Remedy, Resource, Seconds, Snapshot, Target};

pub fn command(snapshot: &Snapshot, resource: &Resource, remedy: &Remedy) -> Option<String> {
    let (id, name) = (&resource.id, resource.id.name.to_string());
    let set_attribute = |key: &str, value: Seconds| {
        (
            "sqs set-queue-attributes",
            vec![("queue-url", snapshot.queue_url(resource)), ("attributes", format!("{key}={value}"))],
        )
    };
    let (operation, mut options) = match remedy {
        Remedy::RaiseRetention => match resource.stream() {
            Some(stream) => {
                let hours = (2 * Seconds::from(stream.retention)).clamp(7 * DAY, 365 * DAY) / HOUR;
                (
                    "kinesis increase-stream-retention-period",
                    vec![("stream-arn", id.arn()?), ("retention-period-hours", hours.to_string())],
                )
            }
            None => set_attribute("MessageRetentionPeriod", 14 * DAY),
        },
        Remedy::SetVisibilityTimeout(seconds) => set_attribute("VisibilityTimeout", *seconds),
        Remedy::Redrive { per_second } => (
            "sqs start-message-move-task",
            vec![("source-arn", id.arn()?), ("max-number-of-messages-per-second", per_second.to_string())],
        ),
        Remedy::EnableMapping(uuid) => {
            ("lambda update-event-source-mapping --enabled", vec![("uuid", uuid.to_string())])
        }
        Remedy::CapMapping { uuid, concurrency } => (
            "lambda update-event-source-mapping",
            vec![("uuid", uuid.to_string()), ("scaling-config", format!("MaximumConcurrency={concurrency}"))],
        ),
        Remedy::Unreserve(function) => {
            ("lambda delete-function-concurrency", vec![("function-name", function.to_string())])
        }
        Remedy::SetShards(shards) => (
            "kinesis update-shard-count --scaling-type UNIFORM_SCALING",
            vec![("stream-arn", id.arn()?), ("target-shard-count", shards.to_string())],
        ),
        Remedy::EnableRule => {
            let (bus, rule) = id.on_bus();
            ("events enable-rule", vec![("event-bus-name", bus.unwrap_or("default").into()), ("name", rule.into())])
        }
        Remedy::StartPipe => ("pipes start-pipe", vec![("name", name)]),
    };
    options.push(("region", id.scope.region.to_string()));
    if let Some(Target { label, .. }) = snapshot.targets.get(resource.target) {
        options.extend(label.profile.as_ref().map(|profile| ("profile", profile.to_string())));
        options.extend(label.endpoint_url.as_ref().map(|url| ("endpoint-url", url.to_string())));
    }
    let options: Option<Vec<String>> = options.iter().map(|(option, value)| argument(option, value)).collect();
    Some(format!("aws {operation} {}", options?.join(" ")))
}

/// A name may begin with a hyphen, which only `=` keeps from being read as an option.
fn argument(option: &str, value: &str) -> Option<String> {
    Some(format!("--{option}{}{}", if value.starts_with('-') { '=' } else { ' ' }, shlex::try_quote(value).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Origin, ResourceId};

    fn words(remedy: &Remedy) -> Vec<String> {
        let queue = Resource::new(ResourceId::from_arn("arn:aws-cn:sqs:cn-north-1:1:dlq").unwrap(), 0, Origin::Listed);
        shlex::split(&command(&Snapshot::default(), &queue, remedy).unwrap()).unwrap()
    }

    #[test]
    fn a_hostile_name_stays_one_argument() {
        let hostile = "-x'; rm -rf $(pwd) #";
        assert_eq!(
            words(&Remedy::Unreserve(hostile.into()))[3..],
            [&format!("--function-name={hostile}"), "--region", "cn-north-1"]
        );
    }

    #[test]
    fn a_redrive_names_the_dlq_in_its_partition() {
        let expected = "aws sqs start-message-move-task --source-arn arn:aws-cn:sqs:cn-north-1:1:dlq --max-number-of-messages-per-second 7";
        assert_eq!(words(&Remedy::Redrive { per_second: 7 })[..7].join(" "), expected);
    }
}
