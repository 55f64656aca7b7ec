//! The AWS CLI command for a piece of advice. queuewatch shows it and never runs it.

use crate::{
    model::{DAY, HOUR, Remedy, Resource, Seconds, Snapshot, Target, Time, WorkerId},
    services::ERROR_TERMS,
};

pub fn command(snapshot: &Snapshot, resource: &Resource, remedy: &Remedy) -> Option<String> {
    let (id, name) = (&resource.id, resource.id.name.to_string());
    let set_attribute = |key: &str, value: Seconds| {
        (
            "sqs set-queue-attributes",
            vec![("queue-url", snapshot.queue_url(resource)), ("attributes", format!("{key}={value}"))],
        )
    };
    let (operation, options) = match remedy {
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
        Remedy::RollBack(worker, task) => {
            on_worker(worker, ("ecs update-service", ""), Some((("task-definition", ""), task.to_string())))
        }
        Remedy::SetDesired(worker, count) => on_worker(
            worker,
            ("ecs update-service", "autoscaling set-desired-capacity"),
            Some((("desired-count", "desired-capacity"), count.to_string())),
        ),
        Remedy::RaiseMaximum(worker, maximum) => match worker.resource_id() {
            Some(service) => (
                "application-autoscaling register-scalable-target --service-namespace ecs --scalable-dimension ecs:service:DesiredCount",
                vec![("resource-id", service), ("max-capacity", maximum.to_string())],
            ),
            None => on_worker(
                worker,
                ("", "autoscaling update-auto-scaling-group"),
                Some((("", "max-size"), maximum.to_string())),
            ),
        },
        Remedy::Inspect(WorkerId::EcsService { cluster, name }) => (
            "ecs describe-services --query 'services[0].events[:10]'",
            vec![("cluster", cluster.to_string()), ("services", name.to_string())],
        ),
        Remedy::Inspect(worker) => {
            on_worker(worker, ("", "autoscaling describe-scaling-activities --max-items 10"), None)
        }
    };
    placed(snapshot, resource, operation, options)
}

type Options = Vec<(&'static str, String)>;
/// Something for an ECS service, and its counterpart for an Auto Scaling group.
type Either = (&'static str, &'static str);

fn on_worker(worker: &WorkerId, operation: Either, option: Option<(Either, String)>) -> (&'static str, Options) {
    let (pick, mut options): (fn(Either) -> &'static str, _) = match worker {
        WorkerId::EcsService { cluster, name } => {
            (|either| either.0, vec![("cluster", cluster.to_string()), ("service", name.to_string())])
        }
        WorkerId::AutoScalingGroup(name) | WorkerId::KclApplication(name) => {
            (|either| either.1, vec![("auto-scaling-group-name", name.to_string())])
        }
    };
    options.extend(option.map(|(name, value)| (pick(name), value)));
    (pick(operation), options)
}

/// Follows a consumer's errors from a time on.
pub fn tail_command(snapshot: &Snapshot, resource: &Resource, group: &str, since: Time) -> Option<String> {
    let operation = format!("logs tail {} --follow", shlex::try_quote(group).ok().filter(|_| !group.starts_with('-'))?);
    placed(
        snapshot,
        resource,
        &operation,
        vec![("since", since.timestamp().to_string()), ("filter-pattern", ERROR_TERMS.into())],
    )
}

/// Shows one dead letter, and leaves it visible.
pub fn peek_command(snapshot: &Snapshot, dlq: &Resource) -> Option<String> {
    placed(
        snapshot,
        dlq,
        "sqs receive-message --visibility-timeout 0 --message-system-attribute-names All --message-attribute-names All",
        vec![("queue-url", snapshot.queue_url(dlq))],
    )
}

/// A command that goes where the resource's reads went.
fn placed(snapshot: &Snapshot, resource: &Resource, operation: &str, mut options: Options) -> Option<String> {
    options.push(("region", resource.id.scope.region.to_string()));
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
    fn a_workers_command_fits_its_kind() {
        let command = |worker: &str, remedy: fn(WorkerId) -> Remedy| {
            words(&remedy(worker.parse().unwrap()))[1..].join(" ").replace(" --region cn-north-1", "")
        };
        assert_eq!(
            command("ecs:prod/mailer", |id| Remedy::RollBack(id, "mailer:41".into())),
            "ecs update-service --cluster prod --service mailer --task-definition mailer:41"
        );
        assert_eq!(
            command("asg:mailers", |id| Remedy::RaiseMaximum(id, 16)),
            "autoscaling update-auto-scaling-group --auto-scaling-group-name mailers --max-size 16"
        );
    }

    #[test]
    fn a_redrive_names_the_dlq_in_its_partition() {
        let expected = "aws sqs start-message-move-task --source-arn arn:aws-cn:sqs:cn-north-1:1:dlq --max-number-of-messages-per-second 7";
        assert_eq!(words(&Remedy::Redrive { per_second: 7 })[..7].join(" "), expected);
    }
}
