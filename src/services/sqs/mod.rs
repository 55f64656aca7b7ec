//! SQS queues, which are judged either as work queues or as dead-letter queues.

mod arrivals;
mod dead_letters;
mod queue;
mod role;

pub use arrivals::returned as returned_letters;
pub use queue::divergence_history;
pub use role::{has_doubtful_role, is_consumed, role};

use super::{Chart, Service, Setting, Spec, url_part};
use crate::model::{
    Aspect,
    Metric::{self, BusyGroups, Deleted, EmptyReceives, InFlight, NoisyGroups, OldestAge, Received, Sent, Visible},
    Operation, Resource, SeriesKey,
    units::{Unit, exact_duration},
};

pub static QUEUE: Service = Service {
    namespace: "AWS/SQS",
    specs: &[
        Spec::gauge(OldestAge, "ApproximateAgeOfOldestMessage", "oldest").with_gaps(),
        Spec::gauge(Visible, "ApproximateNumberOfMessagesVisible", "waiting"),
        Spec::gauge(InFlight, "ApproximateNumberOfMessagesNotVisible", "in flight"),
        Spec::gauge(Metric::Delayed, "ApproximateNumberOfMessagesDelayed", "delayed"),
        Spec::counter(Sent, "NumberOfMessagesSent", "sent"),
        Spec::counter(Received, "NumberOfMessagesReceived", "received"),
        Spec::counter(Deleted, "NumberOfMessagesDeleted", "deleted"),
        Spec::counter(EmptyReceives, "NumberOfEmptyReceives", "empty"),
        Spec::counter(Metric::Duplicates, "NumberOfDeduplicatedSentMessages", "duplicates"),
        Spec::gauge(BusyGroups, "ApproximateNumberOfGroupsWithInflightMessages", "busy"),
        Spec::gauge(NoisyGroups, "ApproximateNumberOfNoisyGroups", "noisy"),
        Spec::gauge(Metric::QuietAge, "ApproximateAgeOfOldestMessageInQuietGroups", "quiet tenants"),
        Spec::gauge(Metric::QuietVisible, "ApproximateNumberOfMessagesVisibleInQuietGroups", "quiet tenants"),
    ],
    named_by: Some("QueueName"),

    wanted,
    // Whatever passed through a queue that is now empty was received, dead letters included.
    probe: &[Received],
    pulse: &[Sent, OldestAge],
    routine: &[OldestAge, Visible, InFlight, Metric::Delayed, Sent, Deleted],
    traffic: &[Sent],
    list: Some(Operation::ListQueues),
    reads: &[
        (Aspect::Settings, Operation::GetQueueAttributes),
        (Aspect::Tags, Operation::ListQueueTags),
        (Aspect::Sources, Operation::ListDeadLetterSourceQueues),
        (Aspect::Workers, Operation::DescribeServices),
        (Aspect::Redrive, Operation::ListMessageMoveTasks),
        (Aspect::Functions, Operation::GetFunctionConcurrency),
    ],
    charts: &[
        Chart::new("Age", Unit::Seconds, &[OldestAge, Metric::QuietAge]),
        Chart::new("Backlog", Unit::Count, &[Visible, InFlight, Metric::Delayed, Metric::QuietVisible]),
        Chart::new("Traffic", Unit::PerSecond, &[Sent, Received, Deleted]),
        Chart::new("Groups", Unit::Count, &[BusyGroups, NoisyGroups]),
        Chart::new("Polls", Unit::PerSecond, &[EmptyReceives]),
    ],
    settings,
    console: |queue| ("sqs/v3", format!("/queues/{}", url_part(&queue.id.queue_url()))),
    assess: |case| if case.resource.is_dead_letter_queue() { dead_letters::assess(case) } else { queue::assess(case) },
    ..Service::PLAIN
};

fn wanted(queue: &Resource) -> Vec<SeriesKey> {
    let mut metrics = vec![OldestAge, Visible, InFlight, Sent, Received, Deleted];
    if !role::is_named_as_dlq(queue) || !queue.is_dead_letter_queue() {
        let is_fifo = queue.queue().is_some_and(|settings| settings.fifo);
        metrics.push(EmptyReceives);
        metrics.extend(if is_fifo { &[BusyGroups, Metric::Duplicates][..] } else { &[NoisyGroups] });
    }
    let has_delayed = queue.samples.all().iter().any(|reply| reply.delayed > 0);
    metrics.extend(has_delayed.then_some(Metric::Delayed));
    // Without noisy tenants the quiet-group metrics only repeat the others.
    if queue.metrics.get(NoisyGroups).is_some_and(|noisy| noisy.points().any(|(_, groups)| groups > 0.0)) {
        metrics.extend([Metric::QuietAge, Metric::QuietVisible]);
    }
    metrics.into_iter().map(SeriesKey::from).collect()
}

/// The metrics that the audit's checks need, given the queue's settings.
pub fn audited(queue: &Resource) -> Vec<Metric> {
    let Some(settings) = queue.queue() else { return Vec::new() };
    let polls_short = settings.receive_wait == 0 && !queue.is_dead_letter_queue();
    let has_low_quota = settings.fifo && !settings.high_throughput;
    polls_short.then_some(EmptyReceives).into_iter().chain(has_low_quota.then_some(Sent)).collect()
}

fn settings(resource: &Resource) -> Vec<Setting> {
    let Some(queue) = resource.queue() else { return Vec::new() };
    let kind = match (queue.fifo, queue.high_throughput) {
        (false, _) => "standard",
        (true, false) => "FIFO",
        (true, true) => "FIFO, high throughput",
    };
    let redrive = queue.redrive.as_ref();
    let plain = if queue.sqs_encrypted { "SQS-managed" } else { "none" };
    vec![
        ("type", kind.into()),
        ("visibility", exact_duration(queue.visibility_timeout.into())),
        ("retention", exact_duration(queue.retention.into())),
        ("delay", exact_duration(queue.delay.into())),
        ("long poll", exact_duration(queue.receive_wait.into())),
        ("DLQ", redrive.map_or("none".into(), |to| format!("{} after {} receives", to.queue.name, to.max_receives))),
        ("encryption", queue.kms_key.as_deref().unwrap_or(plain).into()),
    ]
}
