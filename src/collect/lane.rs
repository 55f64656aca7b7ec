//! Limits one kind of call to one target, and backs off when those calls keep failing.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::Semaphore,
    time::{Instant, sleep},
};

use crate::model::Failure;

/// Failures on end that start the back-off.
const TRIP: u32 = 8;
/// Trial calls that may fail before waiting calls are failed unsent.
const TRIALS: u32 = 2;
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// A lane that follows latency has as many calls out as give this many a second, within these bounds.
const CALLS_PER_SECOND: f64 = 3000.0;
const WIDTHS: (usize, usize) = (16, 256);

pub struct Lane {
    permits: Semaphore,
    health: Mutex<Health>,
    /// How many permits there are and the quickest call so far, if the width follows latency.
    width: Option<Mutex<(usize, Duration)>>,
}

#[derive(Default)]
struct Health {
    failures: u32,
    trials: u32,
    pause: Option<(Instant, Failure)>,
}

impl Lane {
    pub fn following_latency() -> Self {
        Self { width: Some(Mutex::new((WIDTHS.0, Duration::MAX))), ..Self::new(WIDTHS.0) }
    }

    pub fn new(concurrency: usize) -> Self {
        Self { permits: Semaphore::new(concurrency), health: Mutex::default(), width: None }
    }

    pub async fn run<T, F: Future<Output = Result<T, Failure>>>(&self, call: impl FnOnce() -> F) -> Result<T, Failure> {
        let _permit = self.permits.acquire().await;
        while !self.health().admits()? {
            sleep(Duration::from_millis(250)).await;
        }
        let (started, result) = (Instant::now(), call().await);
        self.health().note(result.as_ref().err());
        if result.is_ok() {
            self.follow(started.elapsed());
        }
        result
    }

    /// Only the quickest call counts: the others also waited behind ours.
    fn follow(&self, latency: Duration) {
        let Some(width) = &self.width else { return };
        let (permits, quickest) = &mut *width.lock().unwrap_or_else(PoisonError::into_inner);
        *quickest = latency.min(*quickest);
        let wanted = ((CALLS_PER_SECOND * quickest.as_secs_f64()) as usize).clamp(WIDTHS.0, WIDTHS.1);
        self.permits.add_permits(wanted.saturating_sub(*permits));
        *permits = wanted.max(*permits) - self.permits.forget_permits(permits.saturating_sub(wanted));
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Health {
    /// Whether a call may go now, rather than wait; or the failure that it would only repeat.
    fn admits(&mut self) -> Result<bool, Failure> {
        match &mut self.pause {
            None => Ok(true),
            Some((until, _)) if Instant::now() >= *until => {
                self.trials += 1;
                *until = Instant::now() + pause(self.trials);
                Ok(true)
            }
            Some((_, failure)) if self.trials > TRIALS => Err(failure.clone()),
            Some(_) => Ok(false),
        }
    }

    fn note(&mut self, failure: Option<&Failure>) {
        let Some(failure) = failure.filter(|failure| !failure.cause.is_refusal()) else {
            return *self = Self::default();
        };
        self.failures = self.failures.saturating_add(1);
        if self.failures >= TRIP {
            let until = self.pause.as_ref().map_or_else(|| Instant::now() + pause(0), |(until, _)| *until);
            self.pause = Some((until, failure.clone()));
        }
    }
}

/// Doubles with each trial, with jitter so that several viewers do not retry in step.
fn pause(trials: u32) -> Duration {
    (Duration::from_secs(1) * 2_u32.pow(trials.min(8))).min(LONGEST_PAUSE).mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Fault, Operation};

    async fn calls_sent(lane: &Lane, cause: Option<Fault>) -> usize {
        let mut sent = 0;
        for _ in 0..600 {
            let call = || {
                sent += 1;
                std::future::ready(cause.map_or(Ok(()), |cause| Err(Failure::new(Operation::ListQueues, cause, ""))))
            };
            let _ = lane.run(call).await;
            sleep(Duration::from_millis(100)).await;
        }
        sent
    }

    #[tokio::test(start_paused = true)]
    async fn throttling_backs_off_and_recovers_but_denials_do_not() {
        let lane = Lane::new(4);
        assert_eq!(calls_sent(&lane, Some(Fault::Denied)).await, 600);
        assert!(calls_sent(&lane, Some(Fault::Throttled)).await < 20);
        assert!(calls_sent(&lane, None).await >= 400);
    }
}
