//! Causes that keep messages from reaching a consumer.

use super::{Queue, forecast};
use crate::{
    model::{
        Finding, Metric, Rule, Seconds, Settings, Severity, Signal,
        units::{age, count, duration, percent, rate, roughly},
    },
    rules::{case::critical_if, dead_letters, lambda, minutes::Span},
};

pub fn trigger_off(queue: &Queue) -> Option<Finding> {
    let undeleted = queue.deleted.run(|deleted| deleted == 0.0);
    let stalled = undeleted.min(queue.backlog.run(|backlog| backlog > 0.0));
    let waits = stalled >= 2 && queue.frame.partial(Metric::Deleted) == 0.0 && queue.waiting() + queue.held() > 0.0;
    let finding = waits.then(|| lambda::trigger_off(queue.case, queue.deleted.back(stalled)))??;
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
    let earlier = queue.received.before(silent).recent(30);
    let was_busy = earlier.len() >= 10 && earlier.low() > 0.0 && earlier.mean() >= 10.0;
    let long_enough = if was_busy { starved >= 2 } else { starved >= 5 && queue.is_late() };
    // Workers that are all deep in long jobs do not poll either.
    let job_minutes = usual.map_or(f64::INFINITY, |usual| usual.in_flight / usual.received.max(0.01));
    let may_be_working = queue.held() > 0.0 && (silent as f64) < 3.0 * job_minutes && !queue.is_late();

    (long_enough && still_silent && queue.waiting() > 0.0 && !may_be_working && !queue.is_on_schedule()).then(|| {
        let whole_history = silent == queue.polls.len();
        let since =
            if whole_history { queue.age.end - queue.age.latest() as Seconds } else { queue.polls.back(starved) };
        let usually =
            usual.filter(|usual| usual.received > 0.0).map(|usual| format!(" (usually {})", rate(usual.received)));
        let floor = if whole_history { "at least " } else { "" };
        let summary = format!("nothing has polled for {floor}{}", duration(queue.case.now - queue.polls.back(silent)));
        Finding::new(Rule::ConsumersStopped, Severity::Critical, since, summary)
            .because(format!("0 received{}, 0 empty polls", usually.unwrap_or_default()))
            .because(format!("{} waiting, {} arriving", count(queue.waiting()), rate(queue.incoming)))
            .because(
                (queue.held() > 0.0)
                    .then(|| format!("{} are still in flight, so workers may have hung", count(queue.held()))),
            )
            .because(halted_pipe(queue))
            .advise("Check that the consumers run, then their IAM, KMS and network access.")
    })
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

pub fn fifo_blocked(queue: &Queue) -> Option<Finding> {
    // The first minutes are left out: other groups' messages are still finishing then.
    let minutes = (queue.age.latest() / 60.0 - 3.0).clamp(3.0, 60.0) as usize;
    let (undeleted, expected) = (queue.undeleted(0, minutes), minutes as f64 * 60.0 / queue.visibility());
    let trend = queue.age.recent(minutes).slope() / 60.0;
    let groups = queue.groups.recent(5).mean();
    let repeats = undeleted >= (0.4 * expected).max(1.0);
    // Among many busy groups one repeat is lost in the noise, but nothing else holds the age to the clock.
    let noise = queue.in_flight.recent(minutes).peak() - queue.in_flight.recent(minutes).low();
    let masked = noise > 0.6 * expected && groups > 3.0 && trend >= 0.98 && !queue.is_all_in_flight();
    let everything_fails = groups > 3.0 && queue.divergence() > 0.9;
    let is_polled = queue.empty.recent(5).total() > 0.0;
    let blocked = trend >= 0.93 && is_polled && (repeats || masked) && !everything_fails && !queue.is_draining();
    (queue.settings.fifo && queue.is_late() && blocked).then(|| {
        let summary = format!("a message group has been blocked at its head for {}", age(queue.age.latest()));
        let doubt = "the repeats cannot be told from other groups' traffic, so this may be one long job";
        Finding::new(Rule::FifoBlocked, queue.urgency(), queue.age.end - queue.age.latest() as Seconds, summary)
            .because(if repeats { format!("{} receives in {minutes}m ended in no delete", count(undeleted)) } else { doubt.into() })
            .because(format!("consumers poll and are refused, with {} waiting", count(queue.waiting())))
            .because(way_out(queue))
            .advise("Find the message that keeps failing in the consumer's logs; fix or delete it. More consumers will not help.")
    })
}

fn way_out(queue: &Queue) -> String {
    let Some(redrive) = &queue.settings.redrive else { return "there is no DLQ, so it stays until it expires".into() };
    match f64::from(redrive.max_receives) * queue.visibility() - queue.age.latest() {
        left if left > 0.0 => format!("it reaches the DLQ in {}", roughly(left as Seconds)),
        _ => "it should have reached the DLQ by now, so its lease is probably being renewed".into(),
    }
}
