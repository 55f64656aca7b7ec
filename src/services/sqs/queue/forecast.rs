//! When a queue drains, reaches its in-flight limit, or loses data.

use super::published::LATEST;
use super::{Queue, published::RECENT, symptoms};
use crate::{
    model::{Forecast, Metric, Seconds},
    rules::retention::LONGEST_FOR_A_QUEUE,
    signals::{MINUTE, Measure, Span},
};

/// Work in flight is piling up while deletes are under this share of receives.
const FILLING: f64 = 0.9;
/// Sends from before the history are taken to have come at up to this many times its rate.
const EARLIER_RATE: f64 = 1.2;
/// A wait grows without bound once sends are this many times the departures.
const GAINING: f64 = 1.02;
/// The minutes over which the rates of a long forecast are taken.
const RATE_MINUTES: usize = 10;

pub fn of(queue: &Queue) -> Forecast {
    let now = &queue.now;
    let at = |seconds: Measure| seconds.get().map(|seconds| queue.case.now + seconds.max(0.0) as Seconds);
    let is_stuck = now.deleted.at_most(0.0).is_yes() && !symptoms::is_failing(queue, Measure::UNKNOWN).is_met();
    let is_blocked = queue.settings.fifo && queue.sure_held_age().at_least(queue.held_objective()).is_yes();
    let is_late = queue.sure_wait().at_least(queue.wait_objective()).is_yes() || symptoms::is_stalled(queue).is_met();
    let first_loss = match is_late {
        _ if is_blocked => earliest_loss(queue),
        true if is_stuck => earliest_loss(queue),
        true => first_loss(queue),
        false => Measure::UNKNOWN,
    };
    // A FIFO group or a quiet tenant does not wait behind the whole backlog.
    let has_tenants = queue.published.frame.latest(Metric::NoisyGroups).recent(LATEST).peak() > 0.0;
    let is_one_line = now.has_backlog() && !queue.settings.fifo && !has_tenants;
    Forecast {
        drained_at: at(queue.drains_in()),
        first_loss_at: at(first_loss),
        ceiling_at: at(ceiling_in(queue)),
        wait: (now.waiting / now.deleted).get().filter(|_| is_one_line).map(|seconds| seconds as Seconds),
    }
}

/// Seconds until messages in flight reach the limit, if the visibility timeout is long enough for them to.
fn ceiling_in(queue: &Queue) -> Measure {
    let limit = queue.case.policy.in_flight_limit();
    let growth = Measure::from(queue.published.in_flight.recent(RECENT).slope()) / MINUTE;
    let evidence = queue.now.evidence;
    let fills = growth.above(0.0)
        & evidence.deleted.below(evidence.received * FILLING)
        & (evidence.received * queue.visibility()).above(limit);
    if fills.is_yes() { (-queue.now.in_flight + limit) / growth } else { Measure::UNKNOWN }
}

/// Seconds until the oldest message expires.
fn earliest_loss(queue: &Queue) -> Measure {
    let published = queue.published.age.timed().next_back();
    let aged = published.map(|(at, age)| age + queue.case.now.since(at) as f64 - MINUTE);
    -queue.now.age().raised_to(aged) + f64::from(queue.settings.retention)
}

/// Seconds until some message cannot be reached before it expires, if messages are taken oldest first.
fn first_loss(queue: &Queue) -> Measure {
    let published = queue.published;
    let flow = published.flow(queue.now.onset, published.frame.end, RATE_MINUTES);
    // A dead letter leaves without being lost, and is in no counter.
    let moved = flow.sent - Measure::from(published.visible.recent(RATE_MINUTES).slope()) / MINUTE;
    let is_dead_lettering = queue.settings.redrive.is_some() && symptoms::is_failing(queue, Measure::UNKNOWN).is_met();
    let departures = match queue.is_recovering() {
        true => queue.now.deleted,
        false if is_dead_lettering => flow.deleted.raised_to(moved),
        false => flow.deleted,
    };
    let figures = [flow.sent, departures, queue.now.waiting + queue.now.in_flight, queue.now.age()].map(Measure::get);
    let [Some(incoming), Some(outgoing), Some(backlog), Some(age)] = figures else { return Measure::UNKNOWN };
    let retention = f64::from(queue.settings.retention);
    let unseen = (queue.case.now.since(published.frame.end) as f64 / MINUTE) as usize;
    let mut sends: Vec<f64> = std::iter::repeat_n(incoming * MINUTE, unseen.min(RATE_MINUTES)).collect();
    sends.extend(published.whole(&published.sent).points().rev());
    // What is older than the history is taken to have come at the same rate, and any more in a burst at the start.
    let earlier = ((age.min(retention) / MINUTE) as usize).saturating_sub(sends.len());
    let earlier = earlier.clamp(1, (LONGEST_FOR_A_QUEUE as f64 / MINUTE) as usize);
    let unexplained = (backlog - sends.iter().sum::<f64>()).max(0.0);
    let each_minute = (unexplained / earlier as f64).min(EARLIER_RATE * published.sent.mean());
    sends.extend(std::iter::repeat_n(each_minute, earlier).chain([unexplained]));

    let mut loss =
        (incoming > GAINING * outgoing).then(|| retention + (outgoing * retention - backlog) / (incoming - outgoing));
    let mut older = backlog;
    for (minute, sent) in sends.into_iter().enumerate() {
        let left = retention - MINUTE * minute as f64;
        if older > 0.0 && older > outgoing * left {
            loss = Some(left);
        }
        older -= sent;
    }
    // The age hides messages that keep failing, so then it is no bound.
    let is_bounded = !symptoms::is_failing(queue, Measure::UNKNOWN).is_met();
    if is_bounded { Measure::from(loss).raised_to(earliest_loss(queue)) } else { loss.into() }
}
