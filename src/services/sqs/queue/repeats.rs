//! Causes that deliver the same messages again and again.

use super::{
    History, Queue,
    history::{ENOUGH, FAILING_SHARE, JOB_TIMES, SHARE_MINUTES},
};
use crate::{
    model::{
        HOUR, Metric, Remedy, Sample, Seconds, Severity, Signal,
        units::{age, count, exact_duration, percent, rate},
    },
    rules::{Condition, Outcome, Report, above, all_of, any_of, at_least, at_most, below, critical_if, holds, when},
    services::lambda,
    signals::{MINUTE, Minutes, Span, known},
};

/// The share of receives ending in no delete that is trouble, where the threshold is off.
const CHURN: f64 = 0.2;
const FEWEST_CHURN_MINUTES: usize = 4;
/// The minutes without deletes that are needed: with a known job time, without one, and on a quiet queue.
const UNDELETED_MINUTES: (usize, usize, usize) = (2, 5, 15);
/// Deliveries are repeats if this share of them cannot be in flight for work, or this share exceeds the sends.
const REPEATED: (f64, f64) = (0.5, 0.25);
/// Work is done twice if deletes exceed sends by this share, while a delivery is held for these shares of its lease.
const DONE_TWICE: f64 = 0.2;
const NEAR_LEASE: (f64, f64) = (0.5, 1.5);
/// Or if receives are this many times deletes, while the function runs for this share of the lease.
const OUTRUN: (f64, f64) = (1.5, 0.9);
/// AWS advises a lease of six run times. Without one on record, four times the old lease is offered. SQS allows 12 hours.
const LEASE_FACTORS: (f64, f64) = (6.0, 4.0);
const LONGEST_LEASE: Seconds = 12 * HOUR;
/// A queue is quiet enough to show a few cycling messages under this many sends a minute, and this many held.
pub const QUIET: (f64, f64) = (60.0, 25.0);
/// The rest of a queue works if this share of what is sent is deleted.
const WORKING: f64 = 0.7;
/// The minutes in which a cycling message is looked for, three times over. Its consumer can set any lease.
const LEASES: [usize; 4] = [5, 15, 30, 55];

/// A message that is retried in the ordinary way shows an age of at least this share of its lease.
const OF_A_RETRY: f64 = 0.6;

/// With repeats for fewer messages than this on the queue's own lease, the consumer must set a longer one.
const OWN_LEASE: f64 = 0.3;

fn churn_level(queue: &Queue) -> f64 {
    queue.case.policy.levels(Signal::Divergence).first().unwrap_or(CHURN)
}

fn is_over(queue: &Queue) -> Condition {
    all_of("it has recovered", [queue.has_stopped_failing(churn_level(queue)), queue.has_caught_up()])
}

fn is_current(queue: &Queue) -> Condition {
    holds("the live counts do not show that it is over", !queue.are_failures_overtaken())
}

pub fn not_deleting(queue: &Queue) -> Outcome {
    let (past, (with_jobs, without, quiet)) = (&queue.past, UNDELETED_MINUTES);
    let is_routine_known = queue.usual.deleted * with_jobs as f64 >= ENOUGH / 2.0;
    let for_jobs =
        if is_routine_known { with_jobs.max((JOB_TIMES * past.job_time / MINUTE).ceil() as usize) } else { without };
    let shortest = for_jobs.max(if past.batch_window > 0.0 {
        (past.batch_window / MINUTE).ceil() as usize + with_jobs
    } else {
        0
    });
    let minutes = if past.received.recent(shortest).total() >= ENOUGH { shortest } else { shortest.max(quiet) };
    let (received, deleted) = (past.received.recent(minutes).total(), past.deleted.recent(minutes).total());
    let is_busy_for_long = queue.usual.deleted * minutes as f64 >= ENOUGH / 2.0
        && past.backlog.recent(1).latest() > 2.0 * queue.usual.in_flight;
    when([
        at_least("received", received, ENOUGH / 2.0),
        below("deletes, as a share of receives", deleted / received.max(1.0), FAILING_SHARE).share(),
        holds(
            "none has been deleted since",
            past.frame.partial(Metric::Deleted).max(0.0) <= FAILING_SHARE * received / minutes as f64,
        ),
        // The first wave of long jobs deletes nothing either, but it is all still in flight.
        any_of(
            "they are not just long jobs",
            [
                holds("they are overdue by the usual job time", is_busy_for_long),
                at_least(
                    "receives that work in flight cannot explain",
                    past.undeleted(0, minutes) / received,
                    REPEATED.0,
                )
                .share(),
                at_least(
                    "receives that were repeats",
                    if past.can_count_repeats() { past.repeats(0, minutes) / received } else { 0.0 },
                    REPEATED.1,
                )
                .share(),
            ],
        ),
        is_current(queue),
        holds("it is not just a few messages going round", cycling(queue).is_none()),
    ])
    .until(is_over(queue))
    .then(|| {
        let shares = past.deleted.with(&past.received, |deleted, received| deleted / received.max(1.0));
        let since =
            shares.since(|share| share < FAILING_SHARE).min(queue.case.now - queue.crowded_for.max(0.0) as Seconds);
        Report::new(Severity::Critical, since, "consumers receive messages and delete next to none")
            .because(lambda::errors(&past.frame, &queue.case.resource.mappings))
            .because(format!(
                "CloudWatch last showed {} received and {} deleted",
                rate(received / minutes as f64),
                rate(deleted / minutes as f64)
            ))
            .because(
                (!queue.settings.fifo)
                    .then(|| "the age understates it: SQS leaves out messages received three times".into()),
            )
            .advise("Check the last deploy, the consumers' dependencies and their permission to delete.")
    })
}

pub fn lease_too_short(queue: &Queue) -> Outcome {
    let (case, past, lease) = (queue.case, &queue.past, queue.visibility());
    let total = |series: &Minutes| series.recent(SHARE_MINUTES).total();
    let (sent, received, deleted, hold) =
        (total(&past.sent), total(&past.received), total(&past.deleted), past.hold(SHARE_MINUTES));
    let extra_deletes = |minutes| {
        past.deleted.recent(minutes).total() - past.sent.recent(minutes).total()
            + past.backlog.recent(minutes + 1).change()
    };
    let twice = extra_deletes(SHARE_MINUTES).min(past.repeats(0, SHARE_MINUTES)) / sent.max(ENOUGH);
    let is_redriving = case.watched(case.resource.dead_letter_queues()).any(|dlq| dlq.redrive.is_some());
    let longest = lambda::longest_run(case, &past.frame).max(0.0);
    let done_twice = all_of(
        "work is done twice",
        [
            at_least("deletes beyond sends, as a share of sends", twice, DONE_TWICE).share(),
            holds(
                "a delivery is held for about its lease",
                (NEAR_LEASE.0 * lease..NEAR_LEASE.1 * lease).contains(&hold),
            ),
            holds("no redrive is running", !is_redriving),
        ],
    );
    let outrun = all_of(
        "the function outlasts its lease",
        [
            above("receives for each delete", received / deleted.max(1.0), OUTRUN.0),
            at_least("its longest run", longest, OUTRUN.1 * lease).seconds(),
        ],
    );
    let is_outrun = outrun.is_met();
    let once = below(
        "deletes beyond sends, as a share of sends",
        extra_deletes(5) / past.sent.recent(5).total().max(ENOUGH),
        DONE_TWICE / 2.0,
    )
    .share();
    when([
        at_least("received in 10m", received, ENOUGH),
        any_of("jobs outlive their lease", [done_twice, outrun]),
        is_current(queue),
    ])
    .until(all_of("work is done once", [once, is_over(queue)]))
    .then(|| {
        let suggested = ((if longest > 0.0 { LEASE_FACTORS.0 } else { LEASE_FACTORS.1 } * longest.max(lease))
            as Seconds)
            .min(LONGEST_LEASE);
        let since = past
            .received
            .with(&past.sent, |received, sent| received / sent.max(1.0))
            .since(|ratio| ratio > 1.0 + DONE_TWICE);
        Report::new(
            queue.urgency(),
            since,
            format!("jobs outlive the {} visibility timeout, so work is done twice", exact_duration(lease as Seconds)),
        )
        .because(format!("in 10m, {} sent, {} received and {} deleted", count(sent), count(received), count(deleted)))
        .because(if is_outrun {
            format!("the function runs for up to {}", age(longest))
        } else {
            format!("a delivery is held for about {}", age(hold))
        })
        .advise(format!(
            "Raise the visibility timeout to {}, or renew leases while working.",
            exact_duration(suggested)
        ))
        .remedy(Remedy::SetVisibilityTimeout(suggested))
    })
}

pub fn retry_churn(queue: &Queue) -> Outcome {
    let (past, level) = (&queue.past, churn_level(queue));
    // Where failures have been seen to pile up in flight, fewer minutes are needed to confirm them.
    let minutes = if queue.crowded_for > 0.0 || past.onset.is_some() {
        queue.minutes_troubled().clamp(FEWEST_CHURN_MINUTES, SHARE_MINUTES)
    } else {
        SHARE_MINUTES
    };
    let (share, half) = (past.failing_share(0, minutes, 1.0), minutes / 2);
    let shares = past.divergences(if share >= level { usize::MAX } else { 0 }, ENOUGH);
    let usual = known(shares.before(shares.run(|share| share >= level / 2.0)).recent(30).mean())
        .unwrap_or(shares.before(SHARE_MINUTES).low());
    let (received, deleted) = (past.received.recent(2).total(), past.deleted.recent(2).total());
    let has_begun = past.failing_share(0, 2, ENOUGH) >= level && past.in_flight.recent(2).low() > queue.usual.in_flight;
    when([
        at_least("received", past.received.recent(minutes).total(), ENOUGH),
        at_least("the share of receives that end in no delete", share, level).share().pending_if(has_begun),
        at_least(
            "that share in each half of the time",
            [0, half].map(|ago| past.failing_share(ago, half, 1.0).max(0.0)).low(),
            level / 2.0,
        )
        .share()
        .pending_if(has_begun),
        holds("the latest minutes fail too", deleted < (1.0 - level / 2.0) * received || received < ENOUGH),
        // A share that is over the level for as long as can be seen is an old incident, not a baseline.
        holds(
            "it is over twice any lower usual share",
            !(share < 2.0 * usual && usual < level) || queue.is_late().is_met(),
        ),
        is_current(queue),
        holds("it is not just a few messages going round", cycling(queue).is_none()),
    ])
    .until(is_over(queue))
    .then(|| {
        let is_critical =
            queue.case.policy.levels(Signal::Divergence).critical.is_some_and(|critical| share >= critical);
        let since =
            shares.since(|share| share >= level / 2.0).min(queue.case.now - queue.crowded_for.max(0.0) as Seconds);
        Report::new(critical_if(is_critical).max(queue.urgency()), since, "many deliveries fail and are tried again")
            .because(lambda::errors(&past.frame, &queue.case.resource.mappings))
            .because(format!(
                "CloudWatch last showed {} received and {} deleted",
                rate(past.received.rate()),
                rate(past.outgoing)
            ))
            .because((usual < share / 2.0).then(|| format!("{} of receives usually end in no delete", percent(usual))))
            .advise("Read the consumer's errors and fix what fails. More consumers would only retry faster.")
    })
}

pub fn poison_loop(queue: &Queue) -> Outcome {
    let (past, messages) = (&queue.past, cycling(queue));
    let is_gone = [
        at_most("the least held in a minute", past.backlog.recent(5).low(), 0.0),
        holds("the live counts have shown it empty", queue.is_overtaken),
        below("receives beyond deletes in the last hour", past.undeleted(0, 60), 1.0),
    ];
    when([
        holds("a quiet queue is never empty, with a small, steady excess of receives", messages.is_some()),
        holds("they are still there", !queue.is_overtaken),
    ])
    .until(any_of("nothing goes round", is_gone))
    .then(|| {
        Report::new(
            Severity::Warning,
            past.backlog.since(|backlog| backlog >= 1.0),
            format!(
                "about {} of its messages keep failing and coming back",
                count(messages.unwrap_or(1.0).round().max(1.0))
            ),
        )
        .because(format!(
            "the queue is never empty, with {} received and {} deleted",
            rate(past.received.rate()),
            rate(past.outgoing)
        ))
        .advise(match queue.settings.redrive {
            Some(_) => "Find them in the consumer's logs, or lower maxReceiveCount so that they reach the DLQ.",
            None => "Add a dead-letter queue; without one they cycle until they expire.",
        })
    })
}

/// How many messages are going round on a quiet standard queue that otherwise works.
fn cycling(queue: &Queue) -> Option<f64> {
    let past = &queue.past;
    if queue.settings.fifo || past.incoming > QUIET.0 {
        return None;
    }
    let own = (queue.visibility() / MINUTE).ceil() as usize;
    LEASES.into_iter().filter(|&third| third >= own.min(LEASES[3])).find_map(|third| {
        let minutes = 3 * third;
        let (backlog, ages) = (past.backlog.recent(minutes), past.age.recent(minutes));
        if backlog.len() < minutes || !(1.0..=QUIET.1).contains(&backlog.low()) {
            return None;
        }
        let is_steady = (0..3).all(|part| {
            past.received.before(part * third).recent(third).total()
                - past.deleted.before(part * third).recent(third).total()
                >= 1.0
                && past.undeleted(part * third, third) >= 1.0
        });
        let rest_works = past.deleted.recent(minutes).total() >= WORKING * past.sent.recent(minutes).total() - 2.0;
        let on_own_lease = past.undeleted(0, minutes) / minutes as f64 * queue.visibility() / MINUTE;
        let lease = if on_own_lease >= OWN_LEASE { queue.visibility() } else { queue.visibility() / on_own_lease };
        // Ordinary retries show in the age. A message received three times drops out of it, or else ages with the clock.
        // Those that come back on the queue's own lease also show that the consumer sets no longer one.
        let is_own_retry = |age: f64| (OF_A_RETRY..=NEAR_LEASE.1).contains(&(age / queue.visibility()));
        let has_own_retries = ages.count(is_own_retry) > 1 && ages.median() < OF_A_RETRY * queue.visibility() / 2.0;
        let age_agrees = (ages.peak() < OF_A_RETRY * lease && !has_own_retries)
            || ages.slope() / MINUTE > super::backlog::WITH_THE_CLOCK;
        // As they were read, because smoothing takes a lone zero out.
        let samples = queue.case.resource.samples.all();
        let was_emptied =
            was_emptied(&samples[samples.partition_point(|sample| sample.at < past.backlog.back(minutes))..]);

        (is_steady && rest_works && age_agrees && !was_emptied && is_regular(past, minutes, backlog.low()))
            .then(|| if on_own_lease >= OWN_LEASE { on_own_lease.min(backlog.low()) } else { backlog.low() })
    })
}

/// A message that goes round is always there. Counts are approximate, so it takes two zeros together, or many apart.
fn was_emptied(samples: &[Sample]) -> bool {
    /// So many zeros, and this share of the counts, are more than a flicker.
    const MANY: (usize, f64) = (3, 0.05);
    let zeros = samples.iter().filter(|sample| sample.backlog() == 0.0).count();
    samples.array_windows().any(|[a, b]| a.backlog() + b.backlog() == 0.0)
        || (zeros >= MANY.0 && zeros as f64 >= MANY.1 * samples.len() as f64)
}

/// Messages that go round come back like clockwork, and failures by chance do not. The running total of repeats
/// strays from a straight line by no more than the number held, and a little for the counters' edges.
fn is_regular(past: &History, minutes: usize, held: f64) -> bool {
    const EDGES: f64 = 1.5;
    let each_minute = past.repeats(0, minutes) / minutes as f64;
    let strays: Vec<f64> = (1..=minutes).map(|span| past.repeats(0, span) - each_minute * span as f64).collect();
    !past.can_count_repeats() || strays.quantile(0.9) - strays.quantile(0.1) <= held + EDGES
}
