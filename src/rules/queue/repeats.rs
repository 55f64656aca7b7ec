//! Causes that deliver the same messages again and again.

use super::{Queue, view::ENOUGH};
use crate::{
    model::{
        Finding, HOUR, Remedy, Rule, Seconds, Severity, Signal,
        units::{age, count, exact_duration, percent, rate},
    },
    rules::{
        case::critical_if,
        lambda,
        minutes::{Minutes, Span},
    },
};

pub fn not_deleting(queue: &Queue) -> Option<Finding> {
    let shortest = 5.max(queue.batch_window() as usize / 60 + 3);
    let minutes = if queue.received.recent(shortest).total() >= ENOUGH { shortest } else { shortest.max(15) };
    let (received, deleted) = (queue.received.recent(minutes).total(), queue.deleted.recent(minutes).total());
    let shares = queue.deleted.with(&queue.received, |deleted, received| deleted / received.max(1.0));
    let failing = shares.run(|share| share < 0.1);
    // The first wave of long jobs deletes nothing either, but it is all still in flight.
    let repeats = queue.undeleted(0, minutes) >= 0.5 * received
        || (queue.settings.delay == 0 && queue.repeats(0, minutes) >= 0.25 * received);
    let overdue = queue.usual_before(failing).is_some_and(|usual| {
        usual.deleted * failing as f64 >= ENOUGH / 2.0
            && failing as f64 >= (3.0 * usual.in_flight / usual.deleted).max(5.0)
    });
    (received >= ENOUGH / 2.0 && deleted < 0.1 * received && (repeats || overdue) && cycling(queue).is_none()).then(
        || {
            let summary = format!(
                "consumers receive {} and delete {}",
                rate(received / minutes as f64),
                rate(deleted / minutes as f64)
            );
            Finding::new(Rule::NotDeleting, Severity::Critical, shares.since(|share| share < 0.1), summary)
                .because(lambda::errors(queue.case, &queue.frame))
                .because(format!("{} waiting and {} in flight", count(queue.waiting()), count(queue.held())))
                .because(
                    (!queue.settings.fifo)
                        .then(|| "the age understates it: SQS leaves out messages received three times".into()),
                )
                .advise("Check the last deploy, the consumers' dependencies and their permission to delete.")
        },
    )
}

pub fn lease_too_short(queue: &Queue) -> Option<Finding> {
    let total = |series: &Minutes| series.recent(10).total();
    let (sent, received, deleted) = (total(&queue.sent), total(&queue.received), total(&queue.deleted));
    let (hold, lease) = (queue.hold(), queue.visibility());
    let extra_deletes = deleted - sent + queue.backlog.recent(11).change();

    let redriving = queue.case.watched(queue.case.resource.dead_letter_queues()).any(|dlq| dlq.redrive.is_some());
    let twice =
        extra_deletes.min(queue.repeats(0, 10)) >= 0.2 * sent.max(ENOUGH) && (0.5 * lease..1.5 * lease).contains(&hold);
    let longest = lambda::longest_run(queue.case, &queue.frame);
    let outrun = received > 1.5 * deleted && longest >= 0.9 * lease;
    (received >= ENOUGH && ((twice && !redriving) || outrun)).then(|| {
        let job = longest.max(lease);
        let suggested = ((if longest > 0.0 { 6.0 } else { 4.0 } * job) as Seconds).min(12 * HOUR);
        let since =
            queue.received.with(&queue.sent, |received, sent| received / sent.max(1.0)).since(|ratio| ratio > 1.2);
        let summary =
            format!("jobs outlive the {} visibility timeout, so work is done twice", exact_duration(lease as Seconds));
        Finding::new(Rule::LeaseTooShort, queue.urgency(), since, summary)
            .because(format!(
                "in 10m, {} sent, {} received and {} deleted",
                count(sent),
                count(received),
                count(deleted)
            ))
            .because(if outrun {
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

pub fn retry_churn(queue: &Queue) -> Option<Finding> {
    let levels = queue.case.policy.levels(Signal::Divergence, 0.0);
    let standing = queue.case.standing(Rule::RetryChurn).is_some();
    let level = levels.first().unwrap_or(0.2) * if standing { 0.8 } else { 1.0 };
    let share = queue.divergence();
    let half = |ago| queue.undeleted(ago, 5) / queue.received.before(ago).recent(5).total();
    let lasts = share >= level && half(0) >= level / 2.0 && half(5) >= level / 2.0 && !queue.has_stopped_failing();
    let shares = lasts.then(|| queue.divergences(None, ENOUGH))?;
    let usual = shares.before(shares.run(|share| share >= level / 2.0)).recent(30).mean();
    let usual = if usual.is_nan() { shares.before(10).low() } else { usual };
    // A share that is over the level for as long as can be seen is an old incident, not a baseline.
    let is_usual = share < 2.0 * usual && usual < level && !standing && !queue.is_late();
    (!is_usual && cycling(queue).is_none()).then(|| {
        let severity = critical_if(levels.critical.is_some_and(|critical| share >= critical)).max(queue.urgency());
        let summary = format!("{} of receives end in no delete", percent(share));
        Finding::new(Rule::RetryChurn, severity, shares.since(|share| share >= level / 2.0), summary)
            .because(lambda::errors(queue.case, &queue.frame))
            .because(format!("{} received and {} deleted", rate(queue.received.rate()), rate(queue.outgoing)))
            .because((usual < share / 2.0).then(|| format!("{} is usual", percent(usual))))
            .advise("Read the consumer's errors and fix what fails. More consumers would only retry faster.")
    })
}

pub fn poison_loop(queue: &Queue) -> Option<Finding> {
    cycling(queue).map(|messages| {
        let advice = match queue.settings.redrive {
            Some(_) => "Find them in the consumer's logs, or lower maxReceiveCount so that they reach the DLQ.",
            None => "Add a dead-letter queue; without one they cycle until they expire.",
        };
        let summary =
            format!("about {} of its messages keep failing and coming back", count(messages.round().max(1.0)));
        Finding::new(Rule::PoisonLoop, Severity::Warning, queue.backlog.since(|backlog| backlog >= 1.0), summary)
            .because(format!(
                "the queue is never empty, with {} received and {} deleted",
                rate(queue.received.rate()),
                rate(queue.outgoing)
            ))
            .advise(advice)
    })
}

/// How many messages are going round on a quiet standard queue that otherwise works.
fn cycling(queue: &Queue) -> Option<f64> {
    let third = (queue.visibility() / 60.0).ceil().clamp(5.0, 30.0) as usize;
    let minutes = 3 * third;
    let backlog = queue.backlog.recent(minutes);
    let messages = queue.undeleted(0, minutes) / minutes as f64 * queue.visibility() / 60.0;
    let is_steady = (0..3).all(|part| queue.undeleted(part * third, third) >= 1.0);
    let is_quiet = queue.incoming <= 60.0 && backlog.len() == minutes && backlog.low() >= 1.0 && backlog.low() <= 25.0;
    let rest_works = queue.deleted.recent(minutes).total() >= 0.7 * queue.sent.recent(minutes).total() - 2.0;
    // Ordinary retries show in the age. A message received three times drops out of it, or else ages with the clock.
    let age_agrees =
        queue.age.recent(minutes).peak() < 0.8 * queue.visibility() || queue.age.recent(minutes).slope() > 54.0;
    (!queue.settings.fifo && is_quiet && is_steady && rest_works && age_agrees && messages >= 0.5)
        .then(|| messages.min(backlog.low()))
}
