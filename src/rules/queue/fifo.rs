//! A FIFO group that is held at its first message, by a failure or by one long job.

use super::Queue;
use crate::{
    model::{
        Finding, Rule, Seconds,
        units::{age, count, roughly},
    },
    rules::minutes::{Minutes, Span},
};

/// What has happened since the oldest message stopped moving.
struct Stall {
    minutes: usize,
    /// Seconds of age gained each second.
    trend: f64,
    repeats: f64,
    /// Whether the counts are too noisy to show one repeat in each visibility timeout.
    is_masked: bool,
    is_repeating: bool,
}

fn stall(queue: &Queue) -> Option<Stall> {
    // The first minutes are left out: other groups' messages are still finishing then.
    let minutes = (queue.age.latest() / 60.0 - 3.0).clamp(3.0, 60.0) as usize;
    let (trend, expected) = (queue.age.recent(minutes).slope() / 60.0, minutes as f64 * 60.0 / queue.visibility());
    // Repeats can be balanced against either gauge, so the steadier is used.
    let noise = |gauge: &Minutes| {
        gauge.recent(minutes).windows(3).map(|w| (w[0] - 2.0 * w[1] + w[2]).abs()).sum::<f64>() / minutes as f64
    };
    let by_waiting = queue.settings.delay == 0 && noise(&queue.visible) < noise(&queue.in_flight);
    let (repeats, noise) = if by_waiting {
        (queue.repeats(0, minutes), noise(&queue.visible))
    } else {
        (queue.undeleted(0, minutes), noise(&queue.in_flight))
    };
    let is_stalled = queue.settings.fifo && trend >= 0.93 && queue.empty.recent(5).total() > 0.0 && queue.is_late();
    is_stalled.then_some(Stall {
        minutes,
        trend,
        repeats,
        is_masked: noise > 1.0 + 0.4 * expected,
        is_repeating: repeats >= (0.4 * expected).max(1.0),
    })
}

/// Whether the oldest message has been delivered once, and all else flows or waits behind it. An hour is the benefit of the doubt.
pub fn is_one_long_job(queue: &Queue) -> bool {
    let others_flow = queue.outgoing >= 0.7 * queue.incoming || queue.deleted.recent(5).total() == 0.0;
    let is_plausible = queue.held() > 0.0 && queue.age.latest() < queue.visibility().max(3600.0);
    // Within its first lease a message cannot have been repeated, however noisy the counts.
    let is_first_delivery = |stall: Stall| {
        stall.trend >= 0.97 && (queue.age.latest() < queue.visibility() || !(stall.is_repeating || stall.is_masked))
    };
    others_flow && is_plausible && stall(queue).is_some_and(is_first_delivery)
}

pub fn fifo_blocked(queue: &Queue) -> Option<Finding> {
    let (stall, is_busy) = (stall(queue)?, queue.groups.recent(5).mean() > 3.0);
    // Among many busy groups one repeat is lost in the noise, but little else holds the age to the clock.
    let is_likely = stall.is_masked && is_busy && stall.trend >= 0.98 && !queue.is_all_in_flight();
    let everything_fails = is_busy && queue.divergence() > 0.9;
    ((stall.is_repeating || is_likely) && !everything_fails && !queue.is_draining() && !is_one_long_job(queue)).then(|| {
        let summary = format!("a message group has been blocked at its head for {}", age(queue.age.latest()));
        let doubt = "its repeats cannot be told from other groups' traffic, so this may be one long job";
        Finding::new(Rule::FifoBlocked, queue.urgency(), queue.age.end - queue.age.latest() as Seconds, summary)
            .because(if stall.is_masked { doubt.into() } else { format!("{} receives in {}m were repeats", count(stall.repeats), stall.minutes) })
            .because(format!("consumers poll and are refused, with {} waiting", count(queue.waiting())))
            .because(way_out(queue))
            .advise("Find the failing message in the consumer's logs, and fix or delete it. More consumers will not help.")
    })
}

fn way_out(queue: &Queue) -> String {
    let Some(redrive) = &queue.settings.redrive else { return "there is no DLQ, so it stays until it expires".into() };
    match f64::from(redrive.max_receives) * queue.visibility() - queue.age.latest() {
        left if left > 0.0 => format!("it reaches the DLQ in {}", roughly(left as Seconds)),
        _ => "it should have reached the DLQ by now, so its lease is probably being renewed".into(),
    }
}
