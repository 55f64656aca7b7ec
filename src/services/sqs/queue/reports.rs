//! What is said of each cause, and what to do about it.

use super::{
    Queue,
    causes::{CEILING_SOON, REPEATED, has_expired_unread},
    estimate::Estimate,
    published::{Flow, RECENT},
};
use crate::{
    model::{
        HOUR, Mapping, Metric, Remedy, Seconds, Settings, Signal, Text, Time, Trend,
        units::{age, count, exact_duration, percent, rate, roughly},
    },
    rules::{Harm, Report},
    services::lambda,
    signals::{MINUTE, Measure, Span},
};

/// The seconds in which advice on capacity aims to clear the backlog.
const GOAL: f64 = 30.0 * MINUTE;
/// A message that takes this many times as long points to a dependency, and under this share in flight to lost workers.
const LONGER: f64 = 1.4;
const FEWER: f64 = 0.9;
/// AWS advises a visibility timeout of six run times. With none on record, four times the old one is offered.
const RUNS_IN_A_TIMEOUT: f64 = 6.0;
const TIMEOUT_RAISED_BY: f64 = 4.0;
const CAP_RAISED_BY: f64 = 2.0;
const LONGEST_TIMEOUT: Seconds = 12 * HOUR;

fn per_second(measure: Measure) -> String {
    measure.get().map_or("?".into(), |value| rate(value * MINUTE))
}

fn report(queue: &Queue, summary: impl Into<Text>) -> Report {
    Report::new(queue.harm, queue.now.onset, summary)
}

/// Work can be repeated for long before anything piles up.
fn report_of_repeats(queue: &Queue, summary: impl Into<Text>) -> Report {
    let repeats = queue.published.received.with(&queue.published.sent, |received, sent| received - REPEATED * sent);
    let since = repeats.timed().rev().take_while(|&(_, repeats)| repeats > 0.0).last().map(|(at, _)| at);
    Report::new(queue.harm, since.map_or(queue.now.onset, |since| since.min(queue.now.onset)), summary)
}

fn function_errors(queue: &Queue) -> Option<String> {
    lambda::errors(&queue.published.frame, &queue.case.resource.mappings)
}

fn receives_and_deletes(queue: &Queue) -> String {
    let Estimate { received, deleted, evidence, .. } = queue.now;
    let [received, deleted] = [evidence.received.or(received), evidence.deleted.or(deleted)];
    format!("CloudWatch last showed {} received and {} deleted", per_second(received), per_second(deleted))
}

/// The multiple of today's throughput that would clear the backlog in time.
fn capacity_needed(queue: &Queue) -> Option<f64> {
    ((queue.now.arriving + (queue.now.waiting + queue.now.in_flight) / GOAL) / queue.now.deleted).get()
}

fn capacity_advice(queue: &Queue) -> String {
    match capacity_needed(queue) {
        Some(times) => format!("{times:.1} times today's capacity would clear it in 30m."),
        None if queue.now.evidence.minutes == 0 => "Consumers have just come back, so look again in a minute.".into(),
        None => "Nothing is being deleted, so check the consumers.".into(),
    }
}

/// When the oldest message was sent.
fn oldest_sent(queue: &Queue) -> Time {
    queue.published.oldest_sent().unwrap_or(queue.case.now)
}

pub fn trigger_off(queue: &Queue) -> Report {
    lambda::off_report(queue.case, &queue.case.resource.mappings[0], queue.now.onset, queue.harm)
        .because(queue.now.arriving.get().map(|_| format!("{} arriving, none deleted", per_second(queue.now.arriving))))
}

pub fn inflight_ceiling(queue: &Queue, share: Measure, near: f64) -> Report {
    let limit = queue.case.policy.in_flight_limit();
    let left = queue.forecast.ceiling_at.map(|at| at.since(queue.case.now));
    let left = left.filter(|&left| left as f64 <= CEILING_SOON && share.below(1.0).is_yes());
    let since = queue.published.in_flight.since(|held| held / limit >= near);
    let summary = format!("messages in flight are at {} of the limit", percent(share.unwrap_or(0.0)));
    Report::new(Harm::Ceiling { share }.or_worse(queue.harm), since, summary)
        .because(left.map(|left| format!("it reaches the limit in {}", roughly(left))))
        .because((queue.now.evidence.minutes > 0).then(|| receives_and_deletes(queue)))
        .advise("More workers will not help: at the limit SQS refuses receives. Find why messages are not deleted.")
}

pub fn consumers_stopped(queue: &Queue) -> Report {
    let case = queue.case;
    let usual = queue.routine.usual.received;
    let has_expired = has_expired_unread(queue);
    let halted_pipe =
        case.watched(case.resource.consumers()).find_map(|consumer| match consumer.settings.as_deref()? {
            Settings::Pipe(pipe) if pipe.is_halted() => {
                Some(format!("pipe {} is {}", consumer.label, pipe.state.to_lowercase()))
            }
            _ => None,
        });
    Report::new(queue.harm.or_worse(Harm::losing_if(has_expired)), queue.stopped_at(), "nothing polls the queue")
        .because(
            usual.above(0.0).is_yes().then(|| format!("nothing is received, where {} is usual", per_second(usual))),
        )
        .because(has_expired.then(|| "messages reach their retention unread".into()))
        .because(
            queue
                .now
                .in_flight
                .above(0.0)
                .is_yes()
                .then(|| "some are still in flight, so workers may have hung or been killed".into()),
        )
        .because(halted_pipe)
        .advise("Check that the consumers run, then their IAM, KMS and network access.")
}

pub fn lambda_throttled(queue: &Queue, throttling: &lambda::Throttling, dead: f64) -> Report {
    throttling.report(queue.harm).because((dead >= 1.0).then(|| format!("{} were dead-lettered in 15m", count(dead))))
}

pub fn fifo_blocked(queue: &Queue, age: Measure) -> Report {
    let left = |max_receives: u32| (f64::from(max_receives) * queue.visibility() - age.unwrap_or(0.0)) as Seconds;
    let way_out = match queue.settings.redrive.as_ref().map(|redrive| left(redrive.max_receives)) {
        None => "there is no DLQ, so it stays until it expires".into(),
        Some(left) if left > 0 => format!("it reaches the DLQ in {}", roughly(left)),
        Some(_) => "it should have reached the DLQ by now, so its visibility timeout is probably being extended".into(),
    };
    let objective = queue.case.policy.paging_wait(Signal::OldestAge, queue.objective(queue.peaks.pause));
    let harm = Harm::Delay { wait: age, objective, is_recovering: false };
    Report::new(harm, oldest_sent(queue), "a message group is blocked at its first message")
        .because("consumers poll, and cannot be given what waits behind it".to_owned())
        .because(way_out)
        .advise("Find the failing or hung message in the consumer's logs, and fix or delete it. More consumers will not help.")
}

pub fn not_deleting(queue: &Queue) -> Report {
    let understates = "the age understates it: SQS leaves out messages received over three times";
    report(queue, "consumers receive messages and delete next to none")
        .because(function_errors(queue))
        .because(receives_and_deletes(queue))
        .because((!queue.settings.fifo).then(|| understates.into()))
        .advise("Check the last deploy, the consumers' dependencies and their permission to delete.")
}

pub fn lease_too_short(queue: &Queue, flow: Flow, longest_run: Measure) -> Report {
    let timeout = queue.visibility();
    let longest = longest_run.get().filter(|&longest| longest > 0.0);
    let suggested = longest.map_or(TIMEOUT_RAISED_BY * timeout, |longest| RUNS_IN_A_TIMEOUT * longest.max(timeout));
    let suggested = (suggested as Seconds).min(LONGEST_TIMEOUT);
    let [sent, received, deleted] = [flow.sent, flow.received, flow.deleted].map(per_second);
    let held = (flow.in_flight / flow.received).get().map(|hold| format!("a delivery is held for about {}", age(hold)));
    report_of_repeats(
        queue,
        format!("jobs outlive the {} visibility timeout, so work is done twice", exact_duration(timeout as Seconds)),
    )
    .because(format!("{sent} sent, {received} received and {deleted} deleted"))
    .because(longest.map(|longest| format!("the function runs for up to {}", age(longest))).or(held))
    .advise(format!("Raise the visibility timeout to {}, or extend it while working.", exact_duration(suggested)))
    .remedy(Remedy::SetVisibilityTimeout(suggested))
}

pub fn retry_churn(queue: &Queue) -> Report {
    let Flow { sent, received, deleted, .. } = queue.now.evidence;
    let is_resent = (sent - queue.routine.usual.sent).above(received - deleted).is_yes();
    let resent = format!(
        "sends are up from {} to {}, and most are held back, as retries are",
        per_second(queue.routine.usual.sent),
        per_second(sent)
    );
    report_of_repeats(queue, "many deliveries fail and are tried again")
        .because(function_errors(queue))
        .because(if is_resent && queue.now.has_pile() { resent } else { receives_and_deletes(queue) })
        .advise("Read the consumer's errors and fix what fails. More consumers would only retry faster.")
}

pub fn fifo_few_groups(queue: &Queue, busy: Measure, usual: Measure) -> Report {
    let whole = |groups: Measure| count(groups.unwrap_or(1.0).round().max(1.0));
    report(queue, format!("the backlog is in too few message groups: {} busy", whole(busy)))
        .because(queue.flow())
        .because(usual.above(busy).is_yes().then(|| format!("{} groups are usually busy", whole(usual))))
        .advise("Each group is worked one batch at a time, so more consumers will not help. Spread the group key.")
}

pub fn noisy_tenant(queue: &Queue, since: Time) -> Report {
    let quiet_age = Measure::from(queue.published.frame.measured(Metric::QuietAge).recent(RECENT).latest()).get();
    let (effect, advice) = match quiet_age {
        None => ("the effect on the others is not published", "Find the sender in the producers' logs."),
        Some(_) if queue.is_noise_contained() => (
            "the others are unaffected",
            "It is contained. AWS does not name the tenant: find it in the producers' logs.",
        ),
        Some(_) => ("the others are late too", "Add consumers, and limit the sender at its source."),
    };
    Report::new(queue.harm, since, format!("a tenant is flooding the queue; {effect}"))
        .because(quiet_age.map(|quiet| format!("quiet tenants wait {}", age(quiet))))
        .because(queue.flow())
        .advise(advice)
}

pub fn concurrency_capped(queue: &Queue, mapping: &Mapping, cap: u32) -> Report {
    if mapping.max_concurrency.is_none() {
        return report(queue, format!("{} runs {cap} at once, the most for one mapping", mapping.function))
            .because(queue.flow())
            .advise("Take larger batches, or give the mapping provisioned pollers.");
    }
    let needed = (f64::from(cap) * capacity_needed(queue).unwrap_or(CAP_RAISED_BY))
        .ceil()
        .min(lambda::HIGHEST_CAP.into()) as u32;
    report(queue, format!("{} is at its mapping's maximum concurrency of {cap}", mapping.function))
        .because(queue.flow())
        .advise(format!("A maximum of {needed} would clear it in about 30m, if what the function calls can take that."))
        .remedy(Remedy::CapMapping { uuid: mapping.uuid.clone(), concurrency: needed })
}

pub fn producer_surge(queue: &Queue) -> Report {
    report(queue, format!("producers send far more than the usual {}", per_second(queue.routine.usual.sent)))
        .because(queue.flow())
        .advise(format!("Find the sender. {}", capacity_advice(queue)))
}

/// `slower` is how many times as long as usual a message takes.
pub fn consumers_slow(queue: &Queue, slower: Measure) -> Report {
    let Flow { sent, deleted, in_flight, .. } = queue.now.evidence;
    let usual = queue.routine.usual;
    let summary =
        format!("consumers delete at {} of the rate that is needed", percent((deleted / sent).unwrap_or(0.0)));
    let report = report(queue, summary).because(queue.flow());
    let seconds = |flow: Flow| count((flow.in_flight / flow.deleted).unwrap_or(0.0));
    if in_flight.below(usual.in_flight * FEWER).is_yes() {
        report
            .because(format!("fewer are in flight than the usual {}", count(usual.in_flight.unwrap_or(0.0))))
            .advise(format!("Workers seem to have been lost: bring them back. {}", capacity_advice(queue)))
    } else if slower.above(LONGER).is_yes() {
        report
            .because(format!("a message takes {}s, up from {}s", seconds(queue.now.evidence), seconds(usual)))
            .advise("Each message takes longer, so look for a slow dependency. More consumers may make it worse.")
    } else {
        report.advise("The counts cannot tell lost workers from a slow dependency: check both.")
    }
}

pub fn message_stuck(queue: &Queue) -> Report {
    Report::new(queue.harm, oldest_sent(queue), "a message has been in flight far longer than a job takes")
        .because(queue.routine.job.get().map(|seconds| format!("a job usually takes {}", age(seconds))))
        .advise("Look for a worker that has hung or was killed while it held the message, and restart it.")
}

pub fn falling_behind(queue: &Queue) -> Report {
    let published = queue.published;
    let is_refused = published.received.recent(RECENT).total() == 0.0 && published.empty.recent(RECENT).total() > 0.0;
    let summary = if queue.now.trend == Trend::Draining {
        "the backlog drains too slowly to matter"
    } else {
        "messages are late and not draining; the cause is unclear"
    };
    report(queue, summary)
        .because(queue.flow())
        .because(is_refused.then(|| "consumers poll and get nothing".into()))
        .because(function_errors(queue))
        .advise(format!("Check what changed. {}", capacity_advice(queue)))
}
