//! What is wrong with a queue, whatever the reason. Each holds however the replies were timed, and whatever the
//! consumer's framework does with a message.

use super::{
    Queue,
    facts::{EASED, JOB_TIMES, SHARE_MINUTES},
    published::{LATEST, RECENT},
    routine::RAISED,
};
use crate::{
    model::{
        Aspect, Seconds, Severity, Signal, Trend,
        units::{age, count},
    },
    rules::{Condition, Outcome, Report, above, all_of, any_of, at_least, at_most, below, holds, lasted, when},
    signals::{MINUTE, Measure, Span, baseline::allowed},
};

/// Seconds after which something is odd, and shown as pending.
const ODD: f64 = 15.0;
const ODD_GROWTH: f64 = 30.0;
/// The seconds for which even a queue that never pauses may go unattended.
const SHORTEST_STALL: f64 = 75.0;
/// A few messages in every reply may be other ones each time, so they are given longer.
const SHORTEST_STALL_OF_FEW: f64 = 150.0;
/// The minutes before the onset in which a consumer must have been seen for its absence to be news.
const LATELY: usize = 30;
/// Workers that are deep in jobs do not poll either, so with work in flight this many usual deletes must be missing.
const MISSED_DELETES: f64 = 20.0;
/// The seconds for which a backlog must grow, the fewest messages in it, and the least wait behind impaired consumers.
const SHORTEST_GROWTH: f64 = 130.0;
const SMALLEST_BACKLOG: f64 = 10.0;
const IMPAIRED_WAIT: f64 = 45.0;
/// Consumers that work flat out are given this share of the objective to see a burst off.
const BURST_SHARE: f64 = 0.75;
/// The seconds for which a pile must stand.
const SHORTEST_PILE: f64 = 45.0;
/// The share of receives ending in no delete that is trouble, where the threshold is off.
const FAILING: f64 = 0.2;
/// A wait must be back under this share of its objective to have recovered.
const RECOVERED_SHARE: f64 = 0.9;
/// A backlog that has stood for this many seconds, and in which nothing waits for over a minute, is the new usual.
const SETTLED: f64 = 10.0 * MINUTE;

/// How long messages may wait with no consumer.
fn allowed_pause(queue: &Queue) -> f64 {
    let polls = queue.published.polls.until(queue.now.onset).recent(LATELY);
    let is_expected = polls.peak() > 0.0 || queue.case.resource.metrics.newest().is_none();
    let objective = queue.objective(0.0);
    let shortest =
        if queue.now.waiting.at_least(SMALLEST_BACKLOG).is_yes() { SHORTEST_STALL } else { SHORTEST_STALL_OF_FEW };
    allowed(queue.peaks.pause).max(if is_expected { shortest.min(objective) } else { objective })
}

/// CloudWatch's own evidence, which holds even if dead consumers have left messages in flight.
fn unpolled_for(queue: &Queue) -> Measure {
    let published = queue.published;
    let polls = published.polls.before(published.polls.run(f64::is_nan).min(1));
    let silent = Measure::from(polls.lasted(|polls| polls == 0.0));
    let is_back = queue.now.newest.minutes == 0 || queue.now.trend == Trend::Draining;
    match silent.get() {
        Some(0.0) | None => silent,
        Some(_) if is_back => Measure::ZERO,
        // It has gone on since, and one that fills the history is as old as the wait.
        Some(_) if polls.peak() == 0.0 => queue.now.wait,
        Some(_) => (silent + queue.case.now.since(published.polls.end) as f64 + MINUTE).capped_at(queue.now.wait),
    }
}

pub fn is_stalled(queue: &Queue) -> Condition {
    let needed = allowed_pause(queue);
    let usual_deletes = Measure::from(MISSED_DELETES) / queue.routine.usual.deleted;
    let for_jobs = usual_deletes.capped_at((queue.routine.job * JOB_TIMES).raised_to(queue.objective(0.0)));
    let silent_minutes = queue.published.polls.points().rev().take_while(|&polls| polls == 0.0).count() as f64;
    // With no metrics, a count that has never moved may be a parked queue's.
    let has_moved = queue.case.live().samples().array_windows().any(|[a, b]| a.waiting != b.waiting);
    all_of(
        "messages wait, and nothing takes them",
        [
            above("messages waiting", queue.now.waiting, 0.0),
            holds("the queue has been seen in use", has_moved || queue.case.resource.metrics.newest().is_some()),
            any_of(
                "no consumer is at work",
                [
                    lasted("time with nothing in flight", queue.now.stalled_for, ODD.max(queue.peaks.pause), needed),
                    all_of(
                        "CloudWatch shows no polls",
                        [
                            at_least("time with no poll", unpolled_for(queue), needed).seconds(),
                            at_least(
                                "time in which a job would have ended",
                                silent_minutes * MINUTE,
                                for_jobs.or(queue.objective(0.0)),
                            )
                            .seconds(),
                        ],
                    ),
                ],
            ),
        ],
    )
}

pub fn is_growing(queue: &Queue) -> Condition {
    // Someone who accepts a long wait does not want to hear of a short one.
    let is_user_set = queue.case.policy.is_user_set(Signal::OldestAge, Severity::Warning);
    let burst_wait = if is_user_set {
        queue.objective(0.0)
    } else {
        (BURST_SHARE * queue.objective(0.0)).max(allowed(queue.peaks.wait))
    };
    let impaired_wait = if is_user_set { burst_wait } else { IMPAIRED_WAIT.max(queue.peaks.pause) };
    let needed = if queue.is_impaired().is_yes() { impaired_wait } else { burst_wait };
    all_of(
        "the backlog keeps growing",
        [
            holds("it is rising", queue.now.trend == Trend::Growing),
            at_least("messages waiting", queue.now.waiting, SMALLEST_BACKLOG),
            lasted(
                "time for which it has risen",
                queue.now.rising_for,
                ODD_GROWTH.max(queue.peaks.pause),
                SHORTEST_GROWTH.max(allowed(queue.peaks.pause)),
            ),
            any_of(
                "the wait is unusual",
                [
                    lasted("the oldest message's wait", queue.now.wait, ODD, needed),
                    at_least("the wait of one sent now", queue.wait_ahead(), queue.objective(queue.peaks.wait))
                        .seconds(),
                ],
            ),
        ],
    )
}

/// Work is past its objective, and not on its way back.
pub fn is_late(queue: &Queue) -> Condition {
    all_of(
        "messages are late",
        [
            at_least("the wait", queue.sure_wait(), queue.wait_objective()).seconds(),
            holds("the backlog is not being worked off", !queue.is_recovering()),
        ],
    )
}

/// There is a backlog to explain.
pub fn is_behind(queue: &Queue) -> Condition {
    any_of("it is behind", [is_growing(queue), is_late(queue)])
}

pub fn failing_level(queue: &Queue) -> f64 {
    queue.case.policy.levels(Signal::Divergence).first().unwrap_or(FAILING)
}

/// Whether the latest minutes fail, so that a longer share is not just the wake of trouble that is over.
fn still_fails(queue: &Queue) -> Condition {
    let published = queue.published;
    let deleted = Measure::from(published.deleted.recent(LATEST).total()) / published.received.recent(LATEST).total();
    let was_piled = published.held.recent(RECENT).peak() > queue.now.pile_level.unwrap_or(f64::INFINITY);
    let has_gone = queue.now.has_cleared || (was_piled && queue.now.held.below(queue.now.pile_level * EASED).is_yes());
    holds("the latest deliveries fail too", deleted.or(0.0).below(1.0 - EASED * failing_level(queue)) & !has_gone)
}

/// See [`super::published::Published::failing`] for `job`.
pub fn is_failing(queue: &Queue, job: Measure) -> Condition {
    let share = queue.failing(job).at_least.or(queue.published.received.recent(RECENT).latest() * 0.0);
    all_of(
        "deliveries fail",
        [
            at_least("the share of receives that surely end in no delete", share, failing_level(queue)).share(),
            still_fails(queue),
        ],
    )
}

/// Failed work waits out its visibility timeout in flight, or is sent again with a delay.
pub fn is_piling_up(queue: &Queue) -> Condition {
    let needed = SHORTEST_PILE + queue.published.batch_window;
    lasted("time with far more in flight or delayed than work explains", queue.now.pile_for, ODD, needed)
}

/// The evidence that ends every alert about a backlog.
pub fn has_caught_up(queue: &Queue) -> Condition {
    let now = &queue.now;
    let is_young = below("the age of what consumers hold", now.held_age, RECOVERED_SHARE * queue.held_objective());
    let has_no_metrics = queue.case.resource.metrics.newest().is_none();
    let is_empty = all_of(
        "the backlog has gone",
        [
            at_most("time with a backlog", now.backlog_for, 0.0).seconds(),
            any_of("nothing is late", [is_young.seconds(), holds("there are no ages to go by", has_no_metrics)]),
        ],
    );
    let is_level = all_of(
        "it keeps up at a new level",
        [
            at_least("time with this backlog", now.backlog_for, SETTLED).seconds(),
            at_most(
                "the oldest age for five minutes",
                queue.published.age.recent(RECENT).peak(),
                MINUTE.min(EASED * queue.objective(0.0)),
            )
            .seconds(),
            holds("messages are being deleted", now.deleted.above(0.0) & (now.trend != Trend::Growing)),
        ],
    );
    any_of("it has caught up", [is_empty, is_level])
}

/// The evidence that ends every alert about failures.
fn has_stopped_failing(queue: &Queue) -> Condition {
    let share = queue.published.failing(SHARE_MINUTES, 0, queue.routine.job).share.or(0.0);
    let is_clean = !still_fails(queue).truth
        | (share.below(EASED * failing_level(queue)) & !is_failing(queue, Measure::UNKNOWN).truth);
    let is_tried = queue.published.deleted.recent(LATELY).total() > 0.0 || queue.now.held.at_most(0.0).is_yes();
    all_of(
        "deliveries succeed",
        [
            at_most("time with a pile in flight or delayed", queue.now.pile_for.or(0.0), 0.0).seconds(),
            holds("few of the latest fail", is_clean & (is_tried || !still_fails(queue).is_met())),
        ],
    )
}

pub fn is_well(queue: &Queue) -> Condition {
    all_of("it has recovered", [has_caught_up(queue), has_stopped_failing(queue)])
}

/// A symptom's outcome. Its alert waits for the reads that say what is routine.
pub fn symptom(queue: &Queue, conditions: impl Into<Vec<Condition>>, recovery: Condition) -> Outcome {
    let routine = queue.case.resource.metrics.newest().map(|_| Aspect::EarlierDays);
    when(conditions).until(recovery).harming(queue.harm).awaiting(Aspect::Metrics).awaiting(routine)
}

pub fn stalled(queue: &Queue) -> Outcome {
    symptom(queue, [is_stalled(queue)], has_caught_up(queue)).then(|| {
        let pause = queue.peaks.pause;
        Report::new(queue.harm, queue.stopped_at(), "messages wait, and nothing takes them")
            .because((pause >= ODD).then(|| format!("its routine pauses last up to {}", age(pause))))
            .advise("Check that the consumers run.")
    })
}

pub fn backlog_growing(queue: &Queue) -> Outcome {
    symptom(queue, [is_growing(queue)], has_caught_up(queue)).then(|| {
        let since = queue.case.now - queue.now.backlog_for.unwrap_or(0.0) as Seconds;
        Report::new(queue.harm, since, "messages arrive faster than they are taken")
            .because(queue.flow())
            .advise("Compare the rates in and out with their usual levels.")
    })
}

pub fn in_flight_surge(queue: &Queue) -> Outcome {
    let usual = queue.routine.usual.held;
    let undeleted = all_of(
        "receives pile up in flight",
        [
            is_failing(queue, queue.routine.job),
            above("messages in flight, against the usual number", queue.now.held, usual * RAISED),
            above("the usual deletes a second", queue.routine.usual.deleted, 0.0),
        ],
    );
    let unfinished = any_of("work is not finished", [is_piling_up(queue), undeleted]);
    symptom(queue, [unfinished], is_well(queue)).then(|| {
        Report::new(queue.harm, queue.now.onset, "messages are taken and not finished")
            .because(usual.get().map(|usual| format!("{} in flight or delayed is usual", count(usual.round()))))
            .advise("Read the consumer's errors: failed work stays in flight, or is sent again with a delay.")
    })
}
