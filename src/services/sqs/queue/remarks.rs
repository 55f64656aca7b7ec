//! What looks odd about a queue, and is no alert.

use super::{
    Queue,
    facts::{EASED, OLDEST_WHILE_DRAINING, SHARE_MINUTES, SOME_RETRIES},
    published::RECENT,
    symptoms::failing_level,
};
use crate::{
    model::{Excuse, Healthy, Metric},
    rules::{Harm, Outcome, Report, at_least, below, holds, when},
    signals::{MINUTE, Measure, Span},
};

/// This many waiting, none for long, is worth a word.
const LARGE_BACKLOG: f64 = 1000.0;
/// The minutes in which messages that go round are looked for.
const LOOP_MINUTES: usize = 45;
/// Each comes back once in every visibility timeout, so at least this share of that many repeats is expected.
const OF_ONE_LOOP: f64 = 0.7;
/// With fewer returns than this in the window, a loop cannot be told from long jobs.
const FEWEST_TURNS: f64 = 3.0;

/// Why an age over the default threshold is harmless, and up to what age.
pub fn excuse(queue: &Queue) -> Option<Excuse> {
    // A job that has just ended is still in the gauge of age, so it is judged by the gauge of what was held.
    let (state, lapses_at) = match (queue.now.held_age.above(0.0) & queue.held_lately().above(0.0)).is_yes() {
        true if queue.is_retrying() => (Healthy::Retrying, queue.held_objective()),
        true => (Healthy::LongJobs, queue.held_objective()),
        false if queue.is_recovering() => (Healthy::Draining, OLDEST_WHILE_DRAINING),
        false => (Healthy::Scheduled, queue.wait_objective()),
    };
    let age = queue.sure_held_age().raised_to(queue.sure_wait());
    age.below(lapses_at).is_yes().then_some(Excuse { state, lapses_at })
}

/// The word for a queue that looks odd and is well.
pub fn healthy(queue: &Queue) -> Option<Healthy> {
    let Queue { published, now, .. } = queue;
    let is_batching = published.batch_window > 0.0 && published.in_flight.recent(RECENT).peak() > 0.0;
    if queue.is_old() {
        return excuse(queue).map(|excuse| excuse.state);
    }
    let failing = published.failing(SHARE_MINUTES, 1, Measure::UNKNOWN).share;
    let has_spiked =
        published.frame.latest(Metric::OldestAge).recent(RECENT).peak() > published.age.recent(RECENT).peak();
    let is_one_group = published.frame.complete(Metric::BusyGroups).recent(SHARE_MINUTES).peak() <= 1.0;
    let candidates = [
        (has_spiked, Healthy::Spike),
        (is_batching, Healthy::Batching),
        ((failing.at_least(SOME_RETRIES / EASED) & failing.below(failing_level(queue))).is_yes(), Healthy::Retrying),
        (queue.is_recovering() && now.backlog_for.at_least(MINUTE).is_yes(), Healthy::Draining),
        (now.waiting.at_least(LARGE_BACKLOG).is_yes() && !now.has_backlog(), Healthy::YoungBacklog),
        (now.held.above(now.in_flight).is_yes(), Healthy::Delayed),
        (queue.settings.fifo && is_one_group && now.deleted.above(0.0).is_yes(), Healthy::OneGroup),
    ];
    candidates.into_iter().find_map(|(holds, state)| holds.then_some(state))
}

/// A retry shows in the age. Repeats that never do are of messages that SQS has stopped counting in it.
/// Ordinary retries can look the same on a quiet queue, so this is only a remark.
pub fn poison_loop(queue: &Queue) -> Outcome {
    let published = queue.published;
    let repeats = published.whole(&published.received).recent(LOOP_MINUTES).total()
        - published.whole(&published.deleted).recent(LOOP_MINUTES).total();
    let loops = Measure::from(repeats) * queue.visibility() / (LOOP_MINUTES as f64 * MINUTE);
    let least_held = published.in_flight.or_higher(&published.visible).recent(LOOP_MINUTES).low();
    when([
        holds("it is a standard queue", !queue.settings.fifo),
        at_least("visibility timeouts in 45m", LOOP_MINUTES as f64 * MINUTE / queue.visibility(), FEWEST_TURNS),
        at_least("messages that the repeats would keep in flight", loops, OF_ONE_LOOP),
        at_least("the fewest held in 45m", least_held, 1.0),
        below("the oldest age in that time", published.age.recent(LOOP_MINUTES).peak(), EASED * queue.visibility())
            .seconds(),
    ])
    .until(below("the fewest held in 45m", least_held, 1.0))
    .then(|| {
        let messages = loops.unwrap_or(1.0).min(least_held).round().max(1.0);
        let since = published.in_flight.since(|held| held >= 1.0);
        Report::new(Harm::None, since, format!("about {messages} of its messages seem to keep failing and coming back"))
            .advise(match queue.settings.redrive {
                Some(_) => "Find them in the consumer's logs, or lower maxReceiveCount so that they reach the DLQ.",
                None => "Add a dead-letter queue; without one they cycle until they expire.",
            })
    })
}
