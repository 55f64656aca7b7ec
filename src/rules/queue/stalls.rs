//! Causes that keep messages from reaching a consumer.

use super::{Queue, forecast, rhythm};
use crate::{
    model::{
        Finding, Mapping, Metric, Rule, Seconds, Settings, Severity, Signal,
        units::{count, duration, percent, rate, roughly},
    },
    rules::{case::critical_if, dead_letters, lambda, minutes::Span},
};

pub fn trigger_off(queue: &Queue) -> Option<Finding> {
    let undeleted = queue.deleted.run(|deleted| deleted == 0.0);
    let stalled = undeleted.min(queue.backlog.run(|backlog| backlog > 0.0));
    let waits = stalled >= 2 && queue.frame.partial(Metric::Deleted) == 0.0 && queue.waiting() + queue.held() > 0.0;
    // Lambda polls for a function that cannot run, and not for a disabled mapping.
    let is_polled_by_others = queue.case.resource.mappings.iter().all(Mapping::is_disabled)
        && (queue.polls.recent(2).total() > 0.0 || queue.waiting() == 0.0);
    let finding =
        (waits && !is_polled_by_others).then(|| lambda::trigger_off(queue.case, queue.deleted.back(stalled)))??;
    Some(finding.because(format!(
        "{} waiting, {} arriving, none deleted",
        count(queue.waiting()),
        rate(queue.incoming)
    )))
}

pub fn inflight_ceiling(queue: &Queue) -> Option<Finding> {
    let (limit, levels) = (queue.case.policy.in_flight_limit(), queue.case.policy.levels(Signal::InFlight, 0.0));
    let (share, near) = (queue.held() / limit, levels.first().unwrap_or(0.8));
    let soon = forecast::ceiling_in(queue).filter(|&seconds| seconds <= 600);
    (share >= near || soon.is_some()).then(|| {
        let since = queue.in_flight.since(|held| held / limit >= near);
        let summary = format!("{} messages are in flight, {} of the limit", count(queue.held()), percent(share));
        Finding::new(
            Rule::InflightCeiling,
            critical_if(levels.critical.is_some_and(|critical| share >= critical)),
            since,
            summary,
        )
        .because(soon.filter(|_| share < 1.0).map(|seconds| format!("it reaches the limit in {}", roughly(seconds))))
        .because(format!("{} received and {} deleted", rate(queue.received.rate()), rate(queue.outgoing)))
        .advise("More workers will not help: at the limit SQS refuses receives. Find why messages are not deleted.")
    })
}

pub fn consumers_stopped(queue: &Queue) -> Option<Finding> {
    let silent = queue.polls.run(|polls| polls == 0.0);
    let starved = silent.min(queue.visible.run(|visible| visible > 0.0));
    let still_silent =
        [Metric::Received, Metric::Deleted, Metric::EmptyReceives].iter().all(|&m| queue.frame.partial(m) == 0.0);
    let usual = queue.usual_before(silent).or(queue.usual);

    // A consumer that was seen every minute is missed sooner than one that comes and goes.
    let earlier = queue.received.before(queue.received.run(|received| received == 0.0)).recent(30);
    let was_busy = earlier.len() >= 10 && earlier.low() > 0.0 && earlier.mean() >= 10.0;
    let was_steady = queue.held() == 0.0 && rhythm::duty(queue) >= 0.8;
    let is_deploying = queue.case.resource.mappings.iter().any(Mapping::is_changing);
    let long_enough =
        if was_busy && !is_deploying { starved >= 2 } else { starved >= 5 && (was_steady || queue.is_late()) };
    // Workers that are all deep in long jobs do not poll either.
    let job_minutes = usual.map_or(f64::INFINITY, |usual| usual.in_flight / usual.received.max(0.01));
    let may_be_working = queue.held() > 0.0 && (silent as f64) < 3.0 * job_minutes && !queue.is_late();

    (long_enough && still_silent && queue.waiting() > 0.0 && !may_be_working && !rhythm::is_on_schedule(queue)).then(
        || {
            let whole_history = silent == queue.polls.len();
            let since =
                if whole_history { queue.age.end - queue.age.latest() as Seconds } else { queue.polls.back(starved) };
            let usually =
                usual.filter(|usual| usual.received > 0.0).map(|usual| format!(" (usually {})", rate(usual.received)));
            let floor = if whole_history { "at least " } else { "" };
            let summary =
                format!("nothing has polled for {floor}{}", duration(queue.case.now - queue.polls.back(silent)));
            Finding::new(Rule::ConsumersStopped, Severity::Critical, since, summary)
                .because(format!("0 received{}, 0 empty polls", usually.unwrap_or_default()))
                .because(format!("{} waiting, {} arriving", count(queue.waiting()), rate(queue.incoming)))
                .because(
                    (queue.held() > 0.0)
                        .then(|| format!("{} are still in flight, so workers may have hung", count(queue.held()))),
                )
                .because(halted_pipe(queue))
                .advise("Check that the consumers run, then their IAM, KMS and network access.")
        },
    )
}

fn halted_pipe(queue: &Queue) -> Option<String> {
    queue.case.watched(queue.case.resource.consumers()).find_map(|consumer| match consumer.settings.as_deref()? {
        Settings::Pipe(pipe) if pipe.is_halted() => {
            Some(format!("pipe {} is {}", consumer.id.name, pipe.state.to_lowercase()))
        }
        _ => None,
    })
}

pub fn lambda_throttled(queue: &Queue) -> Option<Finding> {
    let case = queue.case;
    let finding = lambda::throttled(case, &queue.frame, queue.urgency())?;
    let dead: f64 =
        case.watched(case.resource.dead_letter_queues()).map(|dlq| dead_letters::arrivals(dlq, case.now)).sum();
    (queue.is_late() || dead >= 1.0)
        .then(|| finding.because((dead >= 1.0).then(|| format!("{} were dead-lettered in 15m", count(dead)))))
}
