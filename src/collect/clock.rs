use std::sync::{
    Arc,
    atomic::{AtomicI32, AtomicI64, Ordering::Relaxed},
};

use jiff::Timestamp;
use tokio::time::Instant;

use crate::model::{Seconds, Time};

/// The time that observations are dated by.
#[derive(Clone, Debug)]
pub enum Clock {
    /// The wall clock, moved to agree with AWS's. Unlike a monotonic clock, it counts a laptop's sleep.
    System {
        skew: Arc<AtomicI32>,
    },
    Simulated {
        start: Time,
        started: Instant,
        speed: f64,
    },
    /// It stands still until it is set.
    Manual(Arc<AtomicI64>),
}

impl Clock {
    /// Less than this is latency and rounding.
    const TOLERANCE: Seconds = 30;

    pub fn system() -> Self {
        Self::System { skew: Arc::default() }
    }

    pub fn simulated(start: Time, speed: f64) -> Self {
        Self::Simulated { start, started: Instant::now(), speed }
    }

    pub fn manual(at: Time) -> Self {
        Self::Manual(Arc::new(at.epoch_seconds().into()))
    }

    pub fn set(&self, at: Time) {
        if let Self::Manual(seconds) = self {
            seconds.store(at.epoch_seconds(), Relaxed);
        }
    }

    pub fn now(&self) -> Time {
        match self {
            Self::Manual(seconds) => seconds.load(Relaxed).into(),
            Self::System { skew } => Time::from(Timestamp::now()) + Seconds::from(skew.load(Relaxed)),
            Self::Simulated { start, started, speed } => *start + (started.elapsed().as_secs_f64() * speed) as Seconds,
        }
    }

    /// Seconds by which AWS's clock is ahead of the local one.
    pub fn skew(&self) -> i32 {
        if let Self::System { skew } = self { skew.load(Relaxed) } else { 0 }
    }

    pub fn agree_with(&self, aws_time: Time) {
        if let Self::System { skew } = self
            && (aws_time - self.now()).abs() > Self::TOLERANCE
        {
            let ahead = aws_time - Time::from(Timestamp::now());
            skew.store(if ahead.abs() > Self::TOLERANCE { ahead.try_into().unwrap_or(0) } else { 0 }, Relaxed);
        }
    }
}
