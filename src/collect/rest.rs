//! When the past is stepped through, a resource that is well is left unread for as long as its metrics stay as they were.
//!
//! This decides only when to look. Any doubt is settled by reading the resource and judging it.

use std::collections::HashMap;

use crate::model::{HOUR, MINUTE, Resource, ResourceId, Seconds, Series, State, Time};

const LONGEST: Seconds = HOUR;
/// The usual range leaves out the newest minutes, so that a change is followed for this long.
const FOLLOWED_FOR: Seconds = 15 * MINUTE;
const USUAL_MINUTES: usize = 120;
/// A value has left its range if it is beyond it by this share, and by this much more.
const MARGIN_SHARE: f64 = 0.25;
const MARGIN: f64 = 3.0;

/// The time until which each resource is left unread.
pub type Rests = HashMap<ResourceId, Time>;

pub fn may_rest(resource: &Resource) -> bool {
    let verdict = &resource.verdict;
    matches!(verdict.state, State::Ok | State::Idle) && verdict.pending.is_empty() && verdict.awaiting_since.is_none()
}

/// When the first minute that is unlike the last two hours of a series has ended. It may have done so already.
pub fn first_change(series: &Series, now: Time) -> Time {
    let followed_from = now.floor(MINUTE) - FOLLOWED_FOR;
    let usual = series.slice(followed_from, USUAL_MINUTES);
    let has_gaps = usual.iter().any(|value| value.is_nan());
    let lowest = f64::from(usual.iter().copied().fold(f32::INFINITY, f32::min));
    let highest = f64::from(usual.iter().copied().fold(0.0, f32::max));
    let floor =
        if lowest > 0.0 && !has_gaps { (lowest * (1.0 - MARGIN_SHARE) - MARGIN).max(f64::MIN_POSITIVE) } else { 0.0 };
    // One dead letter or one error is a change, where there were none.
    let ceiling = if highest > 0.0 { highest * (1.0 + MARGIN_SHARE) + MARGIN } else { 0.0 };
    let is_usual = |minute: &Time| series.at(*minute).map_or(has_gaps, |value| (floor..=ceiling).contains(&value));
    let mut minutes = (0..(FOLLOWED_FOR + LONGEST) / MINUTE).map(|index| followed_from + index * MINUTE);
    minutes.find(|minute| !is_usual(minute)).map_or(now + LONGEST, |minute| minute + MINUTE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rest_ends_with_the_first_minute_that_rises_stops_or_goes_missing() {
        let rest = |usual, from, changed| {
            let series = Series::new(0.into(), MINUTE, (0..400).map(|at| if at < from { usual } else { changed }));
            first_change(&series, (200 * MINUTE).into()).epoch_seconds() / MINUTE - 200
        };
        assert_eq!(
            [Some(650.0), Some(900.0), Some(0.0), None].map(|value| rest(Some(600.0), 230, value)),
            [60, 31, 31, 31]
        );
        assert_eq!([rest(None, 230, Some(1.0)), rest(None, 230, None), rest(Some(2.0), 195, Some(60.0))], [31, 60, -4]);
    }
}
