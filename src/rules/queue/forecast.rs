//! When a queue drains, reaches its in-flight limit, or loses data.

use super::Queue;
use crate::{
    model::{Forecast, Healthy, Rule, Seconds},
    rules::minutes::{Span, known},
};

pub fn of(queue: &Queue, cause: Option<Rule>, healthy: Option<Healthy>) -> Forecast {
    let at = |seconds: f64| known(seconds).map(|seconds| queue.case.now + seconds.max(0.0) as Seconds);
    let backlog = queue.waiting() + queue.held();
    let is_backed_up = queue.waiting() > 0.0 && (queue.troubled > 0 || cause.is_some());
    let stuck = matches!(cause, Some(Rule::TriggerOff | Rule::ConsumersStopped | Rule::FifoBlocked));
    let at_risk = cause.is_some_and(|cause| cause != Rule::ProducersSilent) || healthy == Some(Healthy::Draining);
    let first_loss = match at_risk {
        true if stuck => earliest_loss(queue),
        true if is_backed_up => first_loss(queue, backlog),
        _ => f64::NAN,
    };
    let drains = is_backed_up && !stuck && queue.is_draining();
    // A FIFO group or a quiet tenant does not wait behind the whole backlog.
    let in_one_line = is_backed_up && !queue.settings.fifo && cause != Some(Rule::NoisyTenant);
    Forecast {
        drained_at: at(60.0 * backlog / (queue.outgoing - queue.incoming)).filter(|_| drains),
        first_loss_at: at(first_loss),
        ceiling_at: ceiling_in(queue).map(|seconds| queue.case.now + seconds),
        wait: known(60.0 * queue.waiting() / queue.outgoing).filter(|_| in_one_line).map(|seconds| seconds as Seconds),
    }
}

/// Seconds until in-flight messages reach the limit, if leases last long enough for them to.
pub fn ceiling_in(queue: &Queue) -> Option<Seconds> {
    let (limit, growth) = (queue.case.policy.in_flight_limit(), queue.in_flight.recent(5).slope());
    let reachable = queue.received.recent(3).mean() / 60.0 * queue.visibility() > limit;
    let is_filling = growth > 0.0 && queue.deleted.recent(3).total() < 0.9 * queue.received.recent(3).total();
    (reachable && is_filling).then(|| (60.0 * (limit - queue.held()).max(0.0) / growth) as Seconds)
}

/// Seconds until the oldest message expires, allowing for the age of the newest point.
fn earliest_loss(queue: &Queue) -> f64 {
    let unseen = queue.case.now.since(queue.age.end) as f64;
    f64::from(queue.settings.retention) - queue.age.latest() - unseen
}

/// Seconds until some message cannot be reached before it expires, if messages are taken oldest first.
fn first_loss(queue: &Queue, backlog: f64) -> f64 {
    let retention = f64::from(queue.settings.retention);
    let (incoming, outgoing) = (queue.incoming / 60.0, departures(queue) / 60.0);
    let unseen = queue.case.now.since(queue.sent.end).min(600) as usize / 60;
    let mut sends: Vec<f64> = std::iter::repeat_n(queue.incoming, unseen).chain(queue.sent.points().rev()).collect();
    // What is older than the history is taken to have come at the same rate, and any more than that in a burst at the start.
    let earlier = (((retention - earliest_loss(queue)) / 60.0).min(retention / 60.0) as usize)
        .saturating_sub(sends.len())
        .clamp(1, 20_160);
    let unexplained = (backlog - sends.iter().sum::<f64>()).max(0.0);
    let each_minute = (unexplained / earlier as f64).min(1.2 * queue.sent.mean());
    sends.extend(std::iter::repeat_n(each_minute, earlier).chain([unexplained]));

    let mut loss = f64::NAN;
    let mut older = backlog;
    for (minute, sent) in sends.into_iter().enumerate() {
        let left = retention - 60.0 * minute as f64;
        if older <= 0.0 {
            break;
        }
        if older > outgoing * left {
            loss = left;
        }
        older -= sent;
    }
    if loss.is_nan() && incoming > 1.02 * outgoing {
        loss = retention + (outgoing * retention - backlog) / (incoming - outgoing);
    }
    // The age hides messages that keep failing, so then it is no bound.
    if loss < earliest_loss(queue) && queue.divergence() < 0.5 { earliest_loss(queue) } else { loss }
}

/// Deletes, and with a DLQ the moves into it: a dead letter leaves without being lost.
fn departures(queue: &Queue) -> f64 {
    let left = queue.incoming - queue.backlog.recent(10).slope();
    if queue.settings.redrive.is_some() && queue.divergence() > 0.1 { left.max(queue.outgoing) } else { queue.outgoing }
}
