//! States of a queue that look like trouble and are not.

use super::{Queue, fifo, rhythm};
use crate::{
    model::{Healthy, Metric},
    rules::minutes::Span,
};

/// Why a high age is harmless, if it is.
pub fn explains_lateness(queue: &Queue) -> Option<Healthy> {
    if queue.is_draining() && queue.visible.latest() > 0.0 {
        Some(Healthy::Draining)
    } else if rhythm::is_on_schedule(queue) && !queue.is_all_in_flight() {
        Some(Healthy::Scheduled)
    } else if queue.is_all_in_flight() {
        Some(if queue.divergence() >= 0.01 && queue.hold() < queue.visibility() {
            Healthy::Retrying
        } else {
            Healthy::LongJobs
        })
    } else {
        fifo::is_one_long_job(queue).then_some(Healthy::LongJobs)
    }
}

pub fn state(queue: &Queue) -> Option<Healthy> {
    let batching = queue.batch_window() > 0.0 && queue.in_flight.recent(5).peak() > 0.0;
    let spiked = queue.frame.latest(Metric::OldestAge).recent(5).peak() > queue.age.recent(5).peak();
    let is_old = queue.is_late() || (queue.age.latest() >= 300.0 && !batching);
    let candidates = [
        (spiked, Healthy::Spike),
        (batching, Healthy::Batching),
        ((0.02..0.2).contains(&queue.divergence()), Healthy::Retrying),
        (queue.waiting() >= 1000.0 && !is_old, Healthy::YoungBacklog),
        (queue.case.live().delayed > Some(0), Healthy::Delayed),
        (queue.groups.recent(10).peak() <= 1.0 && queue.outgoing > 0.0 && !is_old, Healthy::OneGroup),
    ];
    let lesser =
        || candidates.into_iter().find_map(|(holds, state)| holds.then_some(state)).filter(|_| !queue.is_late());
    is_old.then(|| explains_lateness(queue)).flatten().or_else(lesser)
}
