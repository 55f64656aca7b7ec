//! What only a FIFO queue can suffer: a group that is held at its first message, and too few groups.

use super::{
    Queue,
    backlog::{self, WITH_THE_CLOCK},
    history::JOB_TIMES,
};
use crate::{
    model::{
        Aspect, Seconds, Signal,
        units::{count, roughly},
    },
    rules::{Condition, Outcome, Report, above, any_of, at_least, at_most, holds, when},
    signals::{MINUTE, Span, baseline},
};

/// The seconds that the oldest message must have been held, at least.
const SHORTEST_BLOCK: f64 = 3.0 * MINUTE;
/// The fewest and the most minutes over which the age is seen to rise.
const MINUTES: (f64, f64) = (3.0, 60.0);
/// Other groups flow if deletes are this share of sends.
const FLOWING: f64 = 0.7;
/// A head repeats if it comes back in this share of its leases.
const REPEATING: f64 = 0.4;
/// This many busy groups are few, where the threshold is off. So is this share of the usual number.
const FEW_GROUPS: f64 = 3.0;
const FEW_SHARE: f64 = 0.25;
/// With this share of all deliveries failing, no one group is to blame.
const EVERYTHING: f64 = 0.9;

/// The minutes since the oldest message stopped moving, without the first, in which other groups were still finishing.
fn minutes_held(queue: &Queue) -> usize {
    (queue.past.age.latest() / MINUTE - MINUTES.0).clamp(MINUTES.0, MINUTES.1) as usize
}

fn age_gain(queue: &Queue) -> f64 {
    queue.past.age.recent(minutes_held(queue)).slope() / MINUTE
}

fn is_only_one_group_held(queue: &Queue) -> bool {
    queue.past.outgoing >= FLOWING * queue.past.incoming || queue.past.deleted.recent(2).total() == 0.0
}

/// Whether consumers could take more: they poll in vain, or keep up with all but a small part of what is sent.
fn has_free_consumers(queue: &Queue) -> Condition {
    let past = &queue.past;
    let sent_since = past.incoming * past.age.latest() / MINUTE;
    let keep_up = past.deleted.recent(2).low() > 0.0
        && past.outgoing >= FLOWING * past.incoming
        && queue.waiting() < (1.0 - FLOWING) * sent_since;
    any_of(
        "consumers could take more",
        [
            above("empty polls a minute", past.empty.recent(2).low(), 0.0),
            holds("they keep up with most of what is sent", keep_up),
        ],
    )
}

/// Whether the age is that of one delivery, behind which only its own group waits.
pub fn waits_behind_one_job(queue: &Queue) -> bool {
    queue.settings.fifo
        && queue.held() > 0.0
        && age_gain(queue) >= WITH_THE_CLOCK
        && is_only_one_group_held(queue)
        && has_free_consumers(queue).is_met()
}

pub fn blocked(queue: &Queue) -> Outcome {
    let (past, minutes) = (&queue.past, minutes_held(queue));
    let repeats = if past.can_count_repeats() { past.repeats(0, minutes) } else { past.undeleted(0, minutes) };
    let needed =
        SHORTEST_BLOCK.max(baseline::allowed(queue.routine.age)).max(JOB_TIMES * past.job_time).min(queue.late);
    let is_everything_failing = past.groups.recent(5).mean() > FEW_GROUPS
        && past.deleted.recent(3).total() < (1.0 - EVERYTHING) * past.received.recent(3).total();
    when([
holds("it is a FIFO queue", queue.settings.fifo),
at_least("the oldest age", past.age.recent(2).latest(), needed).seconds().pending_from(needed / 2.0),
at_least("seconds of age gained each second", age_gain(queue), WITH_THE_CLOCK), has_free_consumers(queue),
any_of("one group is held", [
holds("the other groups flow, or there are none", is_only_one_group_held(queue)),
at_least("receives that were repeats", repeats, (REPEATING * minutes as f64 * MINUTE / queue.visibility()).max(1.0)),
]),
holds("the other groups do not fail too", !is_everything_failing),
holds("the message is still there", !queue.is_overtaken),
queue.is_not_draining(),
])
.until(any_of("the group moves again", [
holds("the live counts show that the old messages have gone", queue.is_overtaken),
at_most("the oldest age", past.age.recent(2).peak(), needed / 2.0).seconds(),
]))
.unless(queue.excuse)
.awaiting(Aspect::EarlierDays)
.then(|| {
Report::new(queue.urgency(), past.age.end - past.age.latest() as Seconds, "a message group is blocked at its first message")
.because("consumers poll, and cannot be given what waits behind it".to_owned())
.because(way_out(queue))
.advise("Find the failing or hung message in the consumer's logs, and fix or delete it. More consumers will not help.")
})
}

fn way_out(queue: &Queue) -> String {
    let Some(redrive) = &queue.settings.redrive else { return "there is no DLQ, so it stays until it expires".into() };
    match f64::from(redrive.max_receives) * queue.visibility() - queue.past.age.latest() {
        left if left > 0.0 => format!("it reaches the DLQ in {}", roughly(left as Seconds)),
        _ => "it should have reached the DLQ by now, so its lease is probably being renewed".into(),
    }
}

pub fn few_groups(queue: &Queue) -> Outcome {
    let (past, usual) = (&queue.past, queue.usual.busy_groups);
    let minutes = queue.minutes_troubled().clamp(1, 5);
    let groups = past.groups.recent(minutes).mean();
    let few = queue.case.policy.levels(Signal::BusyGroups).first().unwrap_or(FEW_GROUPS).max(FEW_SHARE * usual);
    backlog::behind_when(
        queue,
        [
            holds("it is a FIFO queue", queue.settings.fifo),
            queue.is_late(),
            at_most("busy groups", groups, few),
            above("deleted a minute", past.deleted.recent(minutes).low(), 0.0),
            above("empty polls, from consumers with nothing to do", past.empty.recent(minutes).total(), 0.0),
        ],
    )
    .then(|| {
        backlog::late_report(
            queue,
            format!("the backlog is in too few message groups: {} busy", count(groups.round().max(1.0))),
        )
        .because((usual > groups).then(|| format!("{} groups are usually busy", count(usual.round()))))
        .advise("Each group is worked one batch at a time, so more consumers will not help. Spread the group key.")
    })
}
