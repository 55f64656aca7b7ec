//! Why a queue has its symptom: one table, whose first row to match is the cause.
//!
//! A row sets the minutes since the onset against the usual ones. Until there is such a minute it cannot tell, since
//! no cause is better than a wrong one.

use super::{
    Queue,
    facts::{EASED, IMPAIRED, JOB_TIMES, SHARE_MINUTES},
    published::{Flow, LATEST, RECENT},
    reports,
    routine::pile_level,
    symptoms::{
        failing_level, has_caught_up, is_behind, is_failing, is_late, is_piling_up, is_stalled, is_well, symptom,
    },
};
use crate::{
    model::{
        Aspect, Mapping, Metric, Rule, Seconds, Signal, Survey,
        Symptom::{Failing, Late, NearCeiling},
        Trend,
    },
    rules::{Condition, Outcome, RuleDef, above, all_of, any_of, at_least, at_most, below, cause, holds, when},
    services::{lambda, sqs::arrivals::arrivals},
    signals::{MINUTE, Measure, Span, baseline::allowed},
};

/// Seconds of waiting after which a trigger that is off is the reason.
const TRIGGER_GRACE: f64 = 20.0;
/// A mapping that changed within this many seconds before the onset was changed for it.
const JUST_BEFORE: Seconds = 600;
/// The share of the in-flight limit that is near it, where the threshold is off, and the seconds that are soon.
pub const NEAR_CEILING: f64 = 0.8;
pub const CEILING_SOON: f64 = 10.0 * MINUTE;
/// The minutes in which a message that reached its retention still counts.
const EXPIRED_LATELY: usize = 15;
/// Under this share of receives, next to nothing is deleted.
const NEXT_TO_NONE: f64 = 0.1;
/// Consumers keep up if they take this share of what is sent.
const KEEPS_UP: f64 = 0.7;
/// Deliveries are repeated if receives are this many times the sends, and work is done twice if deletes are.
pub const REPEATED: f64 = 1.2;
/// Sends have risen at this many times their usual rate, and have surged at the next.
const RISEN: f64 = 1.5;
const SURGE: f64 = 1.9;
/// Consumers are slow if a message is in flight for this many times as long as usual.
const SLOWER: f64 = 2.0;
/// A job outlives its visibility timeout if it takes from this share of it.
const MOST_OF_THE_TIMEOUT: f64 = 0.5;
const ALL_OF_THE_TIMEOUT: f64 = 0.9;
/// The seconds for which a pile may be jobs that have slowed, and have yet to end.
const SLOW_JOB: f64 = 5.0 * MINUTE;
/// How many messages a ratio of two rates needs.
const ENOUGH: f64 = 20.0;
const ENOUGH_FOR_REPEATS: f64 = 40.0;
/// From this many deletes a minute, a whole minute without one is no chance.
const BRISK: f64 = 10.0;
const FEWEST_FOR_A_SLOPE: usize = 3;
/// An age that gains this much each second belongs to a message that is not moving.
pub const WITH_THE_CLOCK: f64 = 0.8;
/// The seconds for which a FIFO group's first message must have been held.
const SHORTEST_BLOCK: f64 = 100.0;
/// This many busy groups are few, where the threshold is off. So is this share of the usual number.
const FEW_GROUPS: f64 = 3.0;
const FEW_SHARE: f64 = 0.25;
/// Seconds for which a tenant must be classed as noisy.
const NOISY_FOR: f64 = 5.0 * MINUTE;
/// A mapping at its maximum has at least this share of that many deliveries in flight.
const AT_CAP: f64 = 0.8;

pub fn table<'a>() -> [RuleDef<Queue<'a>>; 15] {
    [
        cause(Rule::TriggerOff, Late, trigger_off).on_counts(),
        cause(Rule::InflightCeiling, NearCeiling, inflight_ceiling).on_counts(),
        cause(Rule::ConsumersStopped, Late, consumers_stopped).on_counts(),
        cause(Rule::LambdaThrottled, Late, lambda_throttled),
        cause(Rule::FifoBlocked, Late, fifo_blocked),
        cause(Rule::NotDeleting, Failing, not_deleting),
        cause(Rule::LeaseTooShort, Failing, lease_too_short),
        cause(Rule::RetryChurn, Failing, retry_churn),
        cause(Rule::FifoFewGroups, Late, fifo_few_groups),
        cause(Rule::NoisyTenant, Late, noisy_tenant),
        cause(Rule::ConcurrencyCapped, Late, concurrency_capped),
        cause(Rule::ProducerSurge, Late, producer_surge),
        cause(Rule::ConsumersSlow, Late, consumers_slow),
        cause(Rule::MessageStuck, Late, message_stuck),
        cause(Rule::FallingBehind, Late, falling_behind),
    ]
}

/// A cause is a note on a symptom, so it stands until the queue has none.
fn row(queue: &Queue, conditions: impl Into<Vec<Condition>>) -> Outcome {
    symptom(queue, conditions, is_well(queue))
}

/// A whole minute since the onset, and enough messages to compare, of which the newest minute still shows deletes.
fn has_evidence(queue: &Queue) -> Condition {
    let Flow { minutes, sent, deleted, .. } = queue.now.evidence;
    let messages = sent.raised_to(deleted) * (minutes as f64 * MINUTE);
    let newest = queue.now.newest;
    all_of(
        "CloudWatch shows consumers at work since it began",
        [
            holds("there are enough minutes to go by", messages.at_least(ENOUGH) | (minutes > LATEST)),
            above(
                "deletes in the newest minute, as a share of receives",
                (newest.deleted / newest.received).or(1.0),
                NEXT_TO_NONE,
            )
            .share(),
            holds("they have not stopped since", queue.now.stalled_for.at_most(0.0) & newest.deleted.above(0.0)),
        ],
    )
}

fn trigger_off(queue: &Queue) -> Outcome {
    let mappings = &queue.case.resource.mappings;
    let is_off = !mappings.is_empty() && mappings.iter().all(|mapping| lambda::is_off(queue.case, mapping));
    let was_just_changed = mappings.iter().any(|it| it.modified.is_some_and(|at| queue.now.onset - at < JUST_BEFORE));
    let rising_for = if was_just_changed { queue.now.rising_for } else { Measure::ZERO };
    // Lambda polls for a function that cannot run, and not for a disabled mapping.
    let is_refused = !mappings.iter().all(Mapping::is_disabled) && queue.now.has_pile();
    row(
        queue,
        [
            holds("every mapping is disabled, or its function cannot run", is_off),
            any_of(
                "nothing consumes its messages",
                [
                    at_least("time with a backlog since it changed", rising_for, TRIGGER_GRACE).seconds(),
                    is_stalled(queue),
                    holds(
                        "none is deleted",
                        queue.now.evidence.deleted.at_most(0.0) & (is_refused || queue.now.has_backlog()),
                    ),
                ],
            ),
        ],
    )
    .then(|| reports::trigger_off(queue))
}

fn inflight_ceiling(queue: &Queue) -> Outcome {
    let share = queue.now.in_flight / queue.case.policy.in_flight_limit();
    let near = queue.case.policy.levels(Signal::InFlight).first().unwrap_or(NEAR_CEILING);
    let left = queue.forecast.ceiling_at.map_or(f64::INFINITY, |at| at.since(queue.case.now) as f64);
    when([any_of(
        "the limit is near",
        [
            at_least("the share of the limit in flight", share, near).share(),
            at_most("time until the limit", left, CEILING_SOON).seconds(),
        ],
    )])
    .until(below("the share of the limit in flight", share, NEAR_CEILING * near).share())
    .awaiting(Aspect::Metrics)
    .then(|| reports::inflight_ceiling(queue, share, near))
}

/// Whether messages have reached a short retention unread, which empties a queue as well as a consumer does.
pub fn has_expired_unread(queue: &Queue) -> bool {
    let limit = (f64::from(queue.settings.retention) - MINUTE).max(queue.objective(0.0));
    queue.published.age.recent(EXPIRED_LATELY).peak() >= limit
        && queue.published.polls.recent(EXPIRED_LATELY).total() == 0.0
}

fn consumers_stopped(queue: &Queue) -> Outcome {
    // A mapping that was disabled looks the same as consumers that stopped, until the mappings are listed again.
    let target = queue.case.world.targets.get(queue.case.resource.target);
    let listed = target.and_then(|target| target.survey(Survey::Mappings)?.tried);
    let is_current = queue.case.resource.mappings.is_empty()
        || listed.is_none_or(|at| at > queue.stopped_at() + TRIGGER_GRACE as Seconds);
    let mut outcome = row(
        queue,
        [
            any_of("nothing polls", [is_stalled(queue), holds("messages expire unread", has_expired_unread(queue))]),
            holds("its triggers have been looked at since the onset", is_current.then_some(true)),
        ],
    );
    let was_expiring = queue.published.age.peak() >= f64::from(queue.settings.retention) - MINUTE;
    let is_polled =
        queue.published.polls.recent(EXPIRED_LATELY).total() != 0.0 || queue.now.in_flight.above(0.0).is_yes();
    outcome.recovery = all_of(
        "it is consumed again",
        [outcome.recovery, holds("messages do not just expire", is_polled || !was_expiring)],
    );
    outcome.then(|| reports::consumers_stopped(queue))
}

fn lambda_throttled(queue: &Queue) -> Outcome {
    let Queue { case, published, .. } = *queue;
    let throttlings =
        case.resource.mappings.iter().map(|mapping| lambda::Throttling::of(case, &published.frame, mapping));
    let Some(worst) = throttlings.max_by(|a, b| a.seconds().total_cmp(&b.seconds())) else {
        return row(queue, [holds("a function consumes it", false)]);
    };
    let dlqs = case.watched(case.resource.dead_letter_queues()).filter(|_| worst.is_throttled().is_met());
    let dead: f64 = dlqs.map(|dlq| arrivals(dlq, case.now).count).sum();
    let effects = [
        is_behind(queue),
        is_piling_up(queue),
        is_failing(queue, queue.routine.job),
        at_least("dead letters in the last 15m", dead, 1.0),
    ];
    let mut outcome = row(queue, [worst.is_throttled(), any_of("it has an effect", effects)]);
    outcome.recovery = any_of(
        "it is over",
        [
            all_of("it has recovered", [outcome.recovery, holds("nothing is dead-lettered", dead < 1.0)]),
            all_of("throttling has eased", [worst.has_eased(), has_caught_up(queue)]),
        ],
    );
    outcome.awaiting(Aspect::Functions).then(|| reports::lambda_throttled(queue, &worst, dead))
}

/// Seconds of age gained each second, over the life of the oldest message.
fn age_gain(queue: &Queue) -> Measure {
    let ages = &queue.published.age;
    let minutes = ((ages.latest() / MINUTE) as usize).clamp(FEWEST_FOR_A_SLOPE, SHARE_MINUTES);
    Measure::from(ages.recent(minutes).slope()) / MINUTE
}

fn fifo_blocked(queue: &Queue) -> Outcome {
    let Queue { published, now, .. } = queue;
    let age = if now.has_cleared { Measure::ZERO } else { published.age.recent(LATEST).latest().into() };
    let longest_job = (queue.routine.job * JOB_TIMES).unwrap_or(0.0);
    let needed = SHORTEST_BLOCK
        .max(allowed(queue.peaks.age.min(queue.peaks.pause)))
        .max(longest_job)
        .min(queue.held_objective());
    let is_everything_failing = published.frame.latest(Metric::BusyGroups).recent(RECENT).mean() > FEW_GROUPS
        && published.deleted.recent(LATEST).total() < NEXT_TO_NONE * published.received.recent(LATEST).total();
    let keeps_up = now.deleted.at_least(now.arriving * KEEPS_UP);
    let is_one_group = keeps_up | now.deleted.at_most(0.0) | is_failing(queue, Measure::UNKNOWN).truth;
    let mut outcome = row(
        queue,
        [
            holds("it is a FIFO queue", queue.settings.fifo),
            at_least("the oldest age", age, needed).seconds().pending_from(EASED * needed),
            at_least("seconds of age gained each second", age_gain(queue), WITH_THE_CLOCK),
            any_of(
                "consumers could take more",
                [
                    above("empty polls a minute", published.whole(&published.empty).recent(LATEST).low(), 0.0),
                    holds("they keep up with most of what is sent", keeps_up & now.held_age.above(0.0)),
                ],
            ),
            holds("the other groups flow, or there are none", is_one_group & !is_everything_failing),
            holds("the backlog is not being worked off", !queue.is_recovering()),
        ],
    );
    let has_moved = below("the age of what consumers hold", now.held_age, needed).seconds();
    outcome.recovery = all_of("the group moves again", [outcome.recovery, has_moved]);
    outcome.then(|| reports::fifo_blocked(queue, age))
}

fn not_deleting(queue: &Queue) -> Outcome {
    let Flow { received, deleted, sent, .. } = queue.now.evidence;
    let newest = queue.now.newest;
    // Slow jobs delete nothing at first either, but they leave consumers no room to take more.
    let takes_all = all_of(
        "consumers take all that comes",
        [
            is_failing(queue, queue.routine.job),
            holds("little is left waiting", queue.now.waiting.below(queue.now.held)),
            holds("jobs usually end sooner", (queue.routine.usual.deleted * MINUTE).at_least(BRISK)),
        ],
    );
    // Workers that hang take one message each, and an autoscaler keeps adding such workers for a while.
    let keeps_receiving = received.at_least(sent * KEEPS_UP)
        | (queue.published.received.recent(SHARE_MINUTES).low() > 0.0
            && queue.published.deleted.recent(SHARE_MINUTES).total() == 0.0);
    row(
        queue,
        [
            below("deletes, as a share of receives", deleted / received, NEXT_TO_NONE).share(),
            below("the same in the newest minute", newest.deleted / newest.received, NEXT_TO_NONE).share(),
            holds("consumers go on receiving", keeps_receiving),
            any_of("they are not just long jobs", [is_failing(queue, Measure::UNKNOWN), takes_all]),
        ],
    )
    .then(|| reports::not_deleting(queue))
}

fn lease_too_short(queue: &Queue) -> Outcome {
    let Queue { case, published, .. } = *queue;
    let flow = published.flow(0.into(), published.frame.end, SHARE_MINUTES);
    let seconds = flow.minutes as f64 * MINUTE;
    let backlog = published.visible.with(&published.held, |waiting, held| waiting + held);
    let drained = Measure::from(backlog.recent(SHARE_MINUTES + LATEST).peak() - backlog.latest()) / seconds;
    let hold = flow.in_flight / flow.received / queue.visibility();
    let is_redriving = case.watched(case.resource.dead_letter_queues()).any(|dlq| dlq.redrive.is_some());
    let longest = Measure::from(lambda::longest_run(case, &published.frame)).or(0.0);
    let still_twice = Measure::from(published.deleted.recent(RECENT).total()) / published.sent.recent(RECENT).total();
    let done_twice = all_of(
        "work is done twice",
        [
            at_least(
                "deletes for each message sent",
                ((flow.deleted - drained) / flow.sent).capped_at(still_twice),
                REPEATED,
            ),
            at_least("receives for each message sent", flow.received / flow.sent, REPEATED),
            holds(
                "a delivery is held for about its timeout",
                hold.at_least(MOST_OF_THE_TIMEOUT) & hold.below(1.0 + MOST_OF_THE_TIMEOUT),
            ),
            holds("no redrive is running, and the work is still there", !is_redriving && !queue.now.has_cleared),
        ],
    );
    let outrun = all_of(
        "the function outlasts the timeout",
        [
            is_failing(queue, Measure::UNKNOWN),
            at_least("its longest run", longest, ALL_OF_THE_TIMEOUT * queue.visibility()).seconds(),
        ],
    );
    let once = holds("work is done once", !done_twice.truth);
    let mut outcome = row(
        queue,
        [
            at_least("sent in 10m", flow.sent * seconds, ENOUGH_FOR_REPEATS),
            any_of("jobs outlive their visibility timeout", [done_twice, outrun]),
        ],
    );
    outcome.recovery = all_of("it is over", [once, outcome.recovery]);
    outcome.then(|| reports::lease_too_short(queue, flow, longest))
}

fn retry_churn(queue: &Queue) -> Outcome {
    let Queue { published, now, .. } = queue;
    // Failures that began before the backlog or the pile need no minutes since that.
    let is_old = published.failing(SHARE_MINUTES, RECENT, Measure::UNKNOWN).at_least.at_least(failing_level(queue));
    let Flow { sent, received, deleted, .. } =
        if is_old.is_yes() { published.flow(0.into(), published.frame.end, LATEST) } else { now.evidence };
    // A slow consumer's prefetched messages time out too, but it has no room to receive them again.
    let has_room = now.waiting.at_most(now.held);
    // Under a long visibility timeout, nothing comes back for a while.
    let is_held_back = is_failing(queue, queue.routine.job).truth & has_room & now.pile_for.at_least(SLOW_JOB);
    let retried = all_of(
        "failed messages are received again",
        [
            any_of("many fail", [is_failing(queue, Measure::UNKNOWN), holds("they pile up in flight", is_held_back)]),
            holds("consumers keep up with the repeats", received.at_least(sent * REPEATED) | has_room),
            below("deletes, as a share of receives", deleted / received, 1.0 - EASED * failing_level(queue)).share(),
        ],
    );
    let resent = all_of(
        "failed messages are sent again",
        [
            is_piling_up(queue),
            at_least("sends, as a multiple of the usual rate", sent / queue.routine.usual.sent, RISEN),
            holds("consumers keep up with them", deleted.at_least(queue.routine.usual.deleted * IMPAIRED)),
        ],
    );
    row(
        queue,
        [
            any_of("work is tried again", [retried, resent]),
            any_of("it has gone on", [has_evidence(queue), holds("for ten minutes", is_old)]),
        ],
    )
    .then(|| reports::retry_churn(queue))
}

fn fifo_few_groups(queue: &Queue) -> Outcome {
    let groups = queue.published.frame.complete(Metric::BusyGroups);
    let minutes = queue.now.evidence.minutes;
    let busy = Measure::from(groups.recent(minutes).mean());
    let usual = Measure::from(groups.until(queue.now.onset).mean());
    let few =
        Measure::from(queue.case.policy.levels(Signal::BusyGroups).first()).or(FEW_GROUPS).raised_to(usual * FEW_SHARE);
    row(
        queue,
        [
            holds("it is a FIFO queue", queue.settings.fifo),
            is_behind(queue),
            has_evidence(queue),
            at_most("busy groups", busy, few),
            above(
                "empty polls, from consumers with nothing to do",
                queue.published.whole(&queue.published.empty).recent(minutes).low(),
                0.0,
            ),
        ],
    )
    .then(|| reports::fifo_few_groups(queue, busy, usual))
}

fn noisy_tenant(queue: &Queue) -> Outcome {
    let level = queue.case.policy.levels(Signal::NoisyGroups).first().unwrap_or(1.0);
    let frame = &queue.published.frame;
    let noisy = frame.latest(Metric::NoisyGroups);
    let is_noisy = |groups| groups >= level && groups > 0.0;
    let lasted = if queue.settings.fifo { 0.0 } else { noisy.before(noisy.run(f64::is_nan).min(1)).lasted(is_noisy) };
    when([
        at_least("time with a noisy tenant", lasted, NOISY_FOR).seconds(),
        holds("its backlog is still there", !queue.now.has_cleared),
    ])
    .until(any_of(
        "the flood is over",
        [
            below("noisy groups", frame.measured(Metric::NoisyGroups).recent(LATEST).peak(), level),
            holds("the live counts show that it has drained", queue.now.has_cleared),
        ],
    ))
    .then(|| reports::noisy_tenant(queue, noisy.since(is_noisy)))
}

fn concurrency_capped(queue: &Queue) -> Outcome {
    // A function's concurrency is that of all its triggers, so the cap is also held against this queue's own work.
    let cap_reached = |mapping: &Mapping| {
        let cap = mapping.max_concurrency.or((!mapping.has_provisioned_pollers).then_some(lambda::MOST_POLLERS))?;
        let running = lambda::concurrency(&queue.published.frame, mapping).sustained();
        let is_shared = mapping.shares_function || running > f64::from(cap) / AT_CAP;
        let batch = if is_shared { mapping.batch_size.max(1) } else { 1 };
        let deliveries = queue.published.in_flight.sustained() / f64::from(batch);
        (running >= cap.into() && deliveries >= AT_CAP * f64::from(cap)).then_some(cap)
    };
    let capped = queue.case.resource.mappings.iter().find_map(|mapping| Some((mapping, cap_reached(mapping)?)));
    let outcome = row(
        queue,
        [holds("a mapping is at its maximum concurrency", capped.is_some()), is_behind(queue), has_evidence(queue)],
    );
    let Some((mapping, cap)) = capped else { return outcome };
    outcome.then(|| reports::concurrency_capped(queue, mapping, cap))
}

fn producer_surge(queue: &Queue) -> Outcome {
    let Flow { sent, deleted, held, .. } = queue.now.evidence;
    let usual = queue.routine.usual;
    row(
        queue,
        [
            is_behind(queue),
            has_evidence(queue),
            at_least("sends, as a multiple of the usual rate", sent / usual.sent, SURGE),
            at_most("those held back, as retries would be", held, pile_level(sent, usual.held / usual.received)),
            at_least("deletes, as a share of the usual rate", (deleted / usual.deleted).or(1.0), IMPAIRED).share(),
            above("sends beyond deletes, a second", sent - deleted, 0.0),
        ],
    )
    .then(|| reports::producer_surge(queue))
}

fn consumers_slow(queue: &Queue) -> Outcome {
    let Flow { sent, deleted, in_flight, .. } = queue.now.evidence;
    let usual = queue.routine.usual;
    let slower = (in_flight / deleted) / (usual.in_flight / usual.deleted);
    row(
        queue,
        [
            is_behind(queue),
            has_evidence(queue),
            any_of(
                "consumers have slowed",
                [
                    below("deletes, as a share of the usual rate", deleted / usual.deleted, IMPAIRED).share(),
                    at_least("times as long as usual that a message takes", slower, SLOWER),
                ],
            ),
            above("sends beyond deletes, a second", sent - deleted, 0.0),
        ],
    )
    .then(|| reports::consumers_slow(queue, slower))
}

fn message_stuck(queue: &Queue) -> Outcome {
    row(
        queue,
        [
            at_least("the age of a message that does not wait", queue.sure_held_age(), queue.held_objective())
                .seconds(),
            at_least("seconds of age gained each second", age_gain(queue), WITH_THE_CLOCK),
            above("messages in flight lately", queue.held_lately(), 0.0),
        ],
    )
    .then(|| reports::message_stuck(queue))
}

fn falling_behind(queue: &Queue) -> Outcome {
    // A fault stays the reason for the backlog that it left.
    let cause = queue.case.resource.verdict.cause();
    let has_cause = cause.is_some_and(|cause| cause.is_alert() && cause.rule != Rule::FallingBehind);
    row(
        queue,
        [
            is_late(queue),
            holds("it is not the wake of another cause", !has_cause),
            holds(
                "no other cause has shown in the minutes since it began",
                queue.now.evidence.minutes > LATEST || queue.now.trend == Trend::Draining,
            ),
        ],
    )
    .then(|| reports::falling_behind(queue))
}
