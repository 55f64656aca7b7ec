//! An autoscaler, which adds workers minutes after they are needed and takes them away slowly.

use std::collections::VecDeque;

use super::Load;
use crate::model::{MINUTE, Seconds, Time};

/// How long a new worker takes to start, and how long an idle one is kept.
const START_UP: Seconds = MINUTE;
const COOLDOWN: Seconds = 10 * MINUTE;
/// It aims to keep workers this busy, and to clear a backlog in this many seconds.
const BUSY_SHARE: f64 = 0.6;
const CLEARED_IN: f64 = 120.0;

#[derive(Default)]
pub struct Scaler {
    /// What it has asked for, each minute.
    asked: VecDeque<(Time, f64)>,
}

impl Scaler {
    /// How many workers run now. The load's own number is the most that may.
    pub fn workers(&mut self, now: Time, load: Load, waiting: u64) -> f64 {
        if self.asked.back().is_none_or(|&(at, _)| now - at >= MINUTE) {
            self.asked
                .push_back((now, (load.job * (load.rate / BUSY_SHARE + waiting as f64 / CLEARED_IN)).ceil().max(1.0)));
            self.asked.pop_front_if(|(at, _)| now - *at > COOLDOWN);
        }
        let started = self.asked.iter().filter(|&&(at, _)| now - at >= START_UP).map(|&(_, workers)| workers);
        started.reduce(f64::max).unwrap_or(load.workers).min(load.workers)
    }
}
