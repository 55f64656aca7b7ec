//! Causes that keep messages from reaching a consumer.

use super::{Queue, forecast, history::JOB_TIMES, live};
use crate::{
    model::{
        Aspect, Mapping, Metric, Seconds, Settings, Severity, Signal, Survey, Time, Trend,
        units::{count, percent, rate, roughly},
    },
    rules::{Condition, Outcome, Report, above, all_of, any_of, at_least, at_most, below, critical_if, holds, when},
    services::{lambda, sqs::arrivals::arrivals},
    signals::{MINUTE, Span, known},
};

/// Seconds of waiting after which a trigger that is off is the reason.
const TRIGGER_GRACE: f64 = 20.0;
/// A mapping that changed within this many seconds before the onset was changed for it.
const JUST_BEFORE: Seconds = 600;
/// The fewest seconds without a poll in which CloudWatch alone shows a stall.
const UNPOLLED: f64 = 2.0 * MINUTE;
/// The share of the in-flight limit that is near it, where the threshold is off, and the seconds that are soon.
const NEAR_CEILING: f64 = 0.8;
const CEILING_SOON: f64 = 10.0 * MINUTE;
/// The minutes in which a message that reached its retention still counts.
const EXPIRED_LATELY: usize = 15;

pub fn trigger_off(queue: &Queue) -> Outcome {
    let (case, past, mappings) = (queue.case, &queue.past, &queue.case.resource.mappings);
    let is_off = |mapping: &Mapping| lambda::is_off(case, mapping);
    let all_disabled = mappings.iter().all(Mapping::is_disabled);
    let was_just_changed =
        mappings.iter().any(|mapping| mapping.modified.is_some_and(|at| queue.onset - at < JUST_BEFORE));
    // Lambda polls for a function that cannot run, and not for a disabled mapping.
    let by_minutes = if all_disabled { &past.polls } else { &past.deleted }.lasted(|count| count == 0.0);
    let by_minutes = if past.frame.partial(Metric::Deleted) > 0.0 {
        0.0
    } else {
        by_minutes.min(past.backlog.lasted(|backlog| backlog > 0.0))
    };
    let by_counts = if all_disabled && was_just_changed { queue.building_for.min(queue.untaken_for) } else { 0.0 };
    let is_polled_by_others =
        all_disabled && past.polls.recent(queue.minutes_troubled().saturating_sub(1).min(2)).total() > 0.0;
    let has_work = if all_disabled { queue.waiting() } else { queue.waiting() + queue.held() };
    when([
        holds(
            "every mapping is disabled, or its function cannot run",
            !mappings.is_empty() && mappings.iter().all(is_off),
        ),
        above("messages waiting", has_work, 0.0),
        any_of(
            "nothing consumes them",
            [
                at_least("time unattended", by_counts, TRIGGER_GRACE).seconds(),
                at_least("time with none consumed", by_minutes, UNPOLLED).seconds(),
            ],
        ),
        holds("nothing else polls the queue", !is_polled_by_others && queue.trend != Trend::Draining),
    ])
    .until(queue.has_caught_up())
    .then(|| {
        lambda::off_report(case, &mappings[0], queue.onset)
            .because(known(past.incoming).map(|sent| format!("{} arriving, none deleted", rate(sent))))
    })
}

pub fn inflight_ceiling(queue: &Queue) -> Outcome {
    let (limit, levels) = (queue.case.policy.in_flight_limit(), queue.case.policy.levels(Signal::InFlight));
    let (share, near) = (queue.held() / limit, levels.first().unwrap_or(NEAR_CEILING));
    let left = forecast::ceiling_in(queue).map_or(f64::INFINITY, |seconds| seconds as f64);
    let is_near = [
        at_least("the share of the limit in flight", share, near).share(),
        at_most("time until the limit", left, CEILING_SOON).seconds(),
    ];
    when([any_of("the limit is near", is_near)])
        .until(below("the share of the limit in flight", share, NEAR_CEILING * near).share())
        .awaiting(Aspect::Metrics)
        .then(|| {
            let since = queue.past.in_flight.since(|held| held / limit >= near);
            Report::new(
                critical_if(levels.critical.is_some_and(|critical| share >= critical)),
                since,
                format!("messages in flight are at {} of the limit", percent(share)),
            )
            .because(
                (left <= CEILING_SOON && share < 1.0)
                    .then(|| format!("it reaches the limit in {}", roughly(left as Seconds))),
            )
            .because(
                known(queue.past.outgoing).map(|deleted| {
                    format!("{} received and {} deleted", rate(queue.past.received.rate()), rate(deleted))
                }),
            )
            .advise("More workers will not help: at the limit SQS refuses receives. Find why messages are not deleted.")
        })
}

/// Whether messages have reached a short retention unread, which empties a queue as well as a consumer does.
fn has_expired_unread(queue: &Queue) -> bool {
    let past = &queue.past;
    past.age.recent(EXPIRED_LATELY).peak() >= (f64::from(queue.settings.retention) - MINUTE).max(queue.late)
        && past.polls.recent(EXPIRED_LATELY).total() == 0.0
}

/// CloudWatch's own evidence: no poll of any kind for longer than a pause or a job takes.
fn is_unpolled(queue: &Queue) -> Condition {
    let past = &queue.past;
    // A silence that fills the history is taken to be as old as the oldest message.
    let silent = past.polls.lasted(|polls| polls == 0.0);
    let silent =
        if past.polls.peak() == 0.0 && !silent.is_nan() { silent.max(past.age.recent(2).peak()) } else { silent };
    let starved = silent.min((past.visible.lasted(|waiting| waiting > 0.0)).max(past.age.recent(2).peak()));
    // Workers that are all deep in long jobs do not poll either.
    let for_jobs = if queue.held() > 0.0 { known(JOB_TIMES * past.job_time).unwrap_or(queue.late) } else { 0.0 };
    let is_still_silent = [Metric::Received, Metric::Deleted, Metric::EmptyReceives]
        .iter()
        .all(|&metric| past.frame.partial(metric).max(0.0) == 0.0);
    let is_back = queue.held() > past.in_flight.recent(1).latest()
        || queue.trend == Trend::Draining
        || queue.untaken_for < silent.min(UNPOLLED);
    all_of(
        "CloudWatch shows no polls",
        [
            above("messages waiting", queue.waiting(), 0.0),
            at_least(
                "time with no poll",
                if silent.is_nan() { silent } else { starved },
                live::slack(queue).max(UNPOLLED).max(for_jobs),
            )
            .seconds(),
            holds("no poll has been seen since", is_still_silent && !is_back),
        ],
    )
}

pub fn consumers_stopped(queue: &Queue) -> Outcome {
    let (case, past) = (queue.case, &queue.past);
    let has_expired = has_expired_unread(queue);
    when([
        any_of(
            "nothing polls",
            [live::is_stalled(queue), is_unpolled(queue), holds("messages expire unread", has_expired)],
        ),
        holds("its triggers have been looked at since the onset", are_triggers_current(queue).then_some(true)),
    ])
    .until(all_of(
        "it is consumed again",
        [
            queue.has_caught_up(),
            holds(
                "messages do not just expire",
                past.polls.recent(EXPIRED_LATELY).total() != 0.0
                    || past.age.peak() < f64::from(queue.settings.retention) - MINUTE
                    || queue.held() > 0.0,
            ),
        ],
    ))
    .awaiting(Aspect::Metrics)
    .awaiting(Aspect::EarlierDays)
    .then(|| {
        let usually = known(queue.usual.received)
            .filter(|&usual| usual > 0.0)
            .map(|usual| format!("nothing is received, where {} is usual", rate(usual)));
        Report::new(Severity::Critical, stopped_at(queue), "nothing polls the queue")
            .because(usually)
            .because(has_expired.then(|| "messages reach their retention unread".into()))
            .because((queue.held() > 0.0).then(|| "some are still in flight, so workers may have hung".into()))
            .because(case.watched(case.resource.consumers()).find_map(|consumer| match consumer.settings.as_deref()? {
                Settings::Pipe(pipe) if pipe.is_halted() => {
                    Some(format!("pipe {} is {}", consumer.label, pipe.state.to_lowercase()))
                }
                _ => None,
            }))
            .advise("Check that the consumers run, then their IAM, KMS and network access.")
    })
}

/// A mapping that was disabled looks the same as consumers that stopped, until the mappings are listed again.
fn are_triggers_current(queue: &Queue) -> bool {
    let target = queue.case.world.targets.get(queue.case.resource.target);
    let listed = target.and_then(|target| target.survey(Survey::Mappings)?.tried);
    queue.case.resource.mappings.is_empty() || listed.is_none_or(|at| at > stopped_at(queue) + TRIGGER_GRACE as Seconds)
}

fn stopped_at(queue: &Queue) -> Time {
    let (past, now) = (&queue.past, queue.case.now);
    let silent = past.polls.run(|polls| polls == 0.0);
    let by_counts = now - queue.building_for.min(queue.untaken_for).max(0.0) as Seconds;
    match past.age.recent(2).latest() {
        age if silent == past.polls.len() && age > 0.0 => (past.age.end - age as Seconds).min(by_counts),
        _ if silent > 0 && queue.live.watched_for() < (now - by_counts) as f64 || by_counts == now => {
            past.polls.back(silent.min(past.visible.run(|waiting| waiting > 0.0))).min(by_counts)
        }
        _ => by_counts,
    }
}

pub fn lambda_throttled(queue: &Queue) -> Outcome {
    let case = queue.case;
    let worst = case
        .resource
        .mappings
        .iter()
        .map(|mapping| lambda::Throttling::of(case, &queue.past.frame, mapping))
        .max_by(|a, b| a.seconds().total_cmp(&b.seconds()));
    let Some(throttling) = worst else {
        return when([holds("a function consumes it", false)]).until(holds("no function consumes it", true));
    };
    let dead: f64 = if throttling.is_throttled().is_met() {
        case.watched(case.resource.dead_letter_queues()).map(|dlq| arrivals(dlq, case.now).count).sum()
    } else {
        0.0
    };
    when([
        throttling.is_throttled(),
        any_of(
            "it has an effect",
            [queue.is_late(), live::is_growing(queue), at_least("dead letters in the last 15m", dead, 1.0)],
        ),
    ])
    .until(all_of("it is over", [throttling.has_eased(), queue.has_caught_up()]))
    .awaiting(Aspect::Functions)
    .then(|| {
        throttling
            .report(queue.urgency())
            .because((dead >= 1.0).then(|| format!("{} were dead-lettered in 15m", count(dead))))
    })
}
