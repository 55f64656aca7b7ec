//! When a queue drains, reaches its in-flight limit, or loses data.

use super::{Queue, backlog::WITH_THE_CLOCK, history::FAILING_SHARE, live};
use crate::{
    model::{Forecast, Metric, Seconds, Trend},
    rules::retention::LONGEST_FOR_A_QUEUE,
    signals::{MINUTE, Span, baseline, known},
};

/// Work in flight is piling up while deletes are under this share of receives.
const FILLING: f64 = 0.9;
/// Sends from before the history are taken to have come at up to this many times its rate.
const EARLIER_RATE: f64 = 1.2;
/// A wait grows without bound once sends are this many times the departures.
const GAINING: f64 = 1.02;
/// With this share of deliveries failing, the age leaves too much out to bound anything.
const HIDES_AGE: f64 = 0.5;

pub fn of(queue: &Queue) -> Forecast {
    let past = &queue.past;
    let at = |seconds: f64| known(seconds).map(|seconds| queue.case.now + seconds.max(0.0) as Seconds);
    let (backlog, outgoing) = (queue.waiting() + queue.held(), queue.outgoing_now());
    let is_backed_up = queue.waiting() > 0.0 && (queue.building_for >= MINUTE / 2.0 || queue.is_late().is_met());
    let drains = is_backed_up && queue.trend == Trend::Draining;
    // The live rate leads. Where the counts are too slow to show one, CloudWatch's rates stand.
    let fall = if queue.net < 0.0 { -queue.net } else { (past.outgoing - past.incoming) / MINUTE };
    let age = past.age.recent(5).latest();
    let is_unusual =
        (age > baseline::allowed(queue.routine.age) && queue.is_late().is_met()) || live::is_stalled(queue).is_met();
    let is_unworked = outgoing == 0.0 && (past.received.recent(2).total() == 0.0 || queue.held() == 0.0);
    let is_stuck = !drains && (is_unworked || (queue.settings.fifo && past.age.trend() >= WITH_THE_CLOCK));
    let first_loss = match is_unusual {
        true if is_stuck => earliest_loss(queue),
        true if is_backed_up => first_loss(queue, backlog),
        _ => f64::NAN,
    };
    // A FIFO group or a quiet tenant does not wait behind the whole backlog.
    let is_one_line =
        is_backed_up && !queue.settings.fifo && past.frame.latest(Metric::NoisyGroups).recent(2).peak().max(0.0) == 0.0;
    Forecast {
        drained_at: at(backlog / fall).filter(|_| drains && fall > 0.0),
        first_loss_at: at(first_loss),
        ceiling_at: ceiling_in(queue).map(|seconds| queue.case.now + seconds),
        wait: known(MINUTE * queue.waiting() / outgoing).filter(|_| is_one_line).map(|seconds| seconds as Seconds),
    }
}

/// Seconds until in-flight messages reach the limit, if leases last long enough for them to.
pub fn ceiling_in(queue: &Queue) -> Option<Seconds> {
    let (limit, growth) = (queue.case.policy.in_flight_limit(), queue.past.in_flight.recent(5).slope());
    let reachable = queue.past.received.recent(3).mean() / MINUTE * queue.visibility() > limit;
    let is_filling =
        growth > 0.0 && queue.past.deleted.recent(3).total() < FILLING * queue.past.received.recent(3).total();
    (reachable && is_filling).then(|| (MINUTE * (limit - queue.held()).max(0.0) / growth) as Seconds)
}

/// Seconds until the oldest message expires, allowing for the age of the newest point.
fn earliest_loss(queue: &Queue) -> f64 {
    let ages = &queue.past.age;
    let unseen = queue.case.now.since(ages.back(ages.run(f64::is_nan))) as f64;
    f64::from(queue.settings.retention) - ages.latest() - unseen
}

/// Seconds until some message cannot be reached before it expires, if messages are taken oldest first.
fn first_loss(queue: &Queue, backlog: f64) -> f64 {
    let retention = f64::from(queue.settings.retention);
    let (incoming, outgoing) = (queue.past.incoming / MINUTE, departures(queue) / MINUTE);
    let unseen = queue.case.now.since(queue.past.sent.end).min(600) as usize / 60;
    let mut sends: Vec<f64> =
        std::iter::repeat_n(queue.past.incoming, unseen).chain(queue.past.sent.points().rev()).collect();
    // What is older than the history is taken to have come at the same rate, and any more than that in a burst at the start.
    let earlier = (((retention - earliest_loss(queue)) / MINUTE).min(retention / MINUTE) as usize)
        .saturating_sub(sends.len())
        .clamp(1, LONGEST_FOR_A_QUEUE as usize / 60);
    let unexplained = (backlog - sends.iter().sum::<f64>()).max(0.0);
    let each_minute = (unexplained / earlier as f64).min(EARLIER_RATE * queue.past.sent.mean());
    sends.extend(std::iter::repeat_n(each_minute, earlier).chain([unexplained]));

    let mut loss = f64::NAN;
    let mut older = backlog;
    for (minute, sent) in sends.into_iter().enumerate() {
        let left = retention - MINUTE * minute as f64;
        if older <= 0.0 {
            break;
        }
        if older > outgoing * left {
            loss = left;
        }
        older -= sent;
    }
    if loss.is_nan() && incoming > GAINING * outgoing {
        loss = retention + (outgoing * retention - backlog) / (incoming - outgoing);
    }
    // The age hides messages that keep failing, so then it is no bound.
    if loss < earliest_loss(queue) && queue.past.divergence().max(0.0) < HIDES_AGE {
        earliest_loss(queue)
    } else {
        loss
    }
}

/// Deletes, and with a DLQ the moves into it: a dead letter leaves without being lost.
fn departures(queue: &Queue) -> f64 {
    let left = queue.past.incoming - queue.past.backlog.recent(10).slope();
    if queue.settings.redrive.is_some() && queue.past.divergence() > FAILING_SHARE {
        left.max(queue.past.outgoing)
    } else {
        queue.outgoing_now()
    }
}
