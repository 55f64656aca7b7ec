//! A count of rare failures, set against the traffic that would show a recovery.

use super::{Frame, MINUTE, Minutes, Span};
use crate::model::Time;

/// Failures less than this many minutes apart are one burst, and this many without any can end it.
const QUIET_MINUTES: usize = 10;
/// The counts of one event can fall in neighbouring minutes, so traffic this soon after a failure proves nothing.
const SETTLING_MINUTES: usize = 2;

/// The latest burst of failures.
pub struct Failures {
    /// Over its last ten minutes. Zero if it was over before the previous read.
    pub total: f64,
    pub since: Time,
    /// Seconds since the last failure, or zero until traffic has been seen to get through after it.
    pub clean_for: f64,
    /// How many minutes have passed since the last failure.
    ago: usize,
}

impl Failures {
    /// The seconds without a failure that end a burst.
    pub const QUIET: f64 = QUIET_MINUTES as f64 * MINUTE;

    pub fn of(frame: &Frame, failures: &Minutes, traffic: &Minutes) -> Self {
        let ago = failures.run(|count| count == 0.0 || count.is_nan());
        let got_through = traffic.recent(ago.saturating_sub(SETTLING_MINUTES)).peak() > 0.0;
        let is_over = got_through && ago >= QUIET_MINUTES && ago >= frame.unjudged;
        let mut began = ago;
        for (back, _) in failures.iter().rev().enumerate().filter(|&(_, &count)| count > 0.0) {
            if back >= began + QUIET_MINUTES {
                break;
            }
            began = back + 1;
        }
        let total = match failures.before(ago).recent(QUIET_MINUTES).total() {
            _ if failures.latest().is_nan() => f64::NAN,
            total if total.is_nan() || is_over => 0.0,
            total => total,
        };
        Self { total, since: failures.back(began), clean_for: if got_through { ago as f64 * MINUTE } else { 0.0 }, ago }
    }

    /// Another series over the minutes of [`Self::total`].
    pub fn during<'a>(&self, other: &'a Minutes) -> &'a [f64] {
        other.before(self.ago).recent(QUIET_MINUTES)
    }
}
