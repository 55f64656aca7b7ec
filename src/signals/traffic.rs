//! When a resource's traffic is expected, and how long it routinely pauses.

use super::{
    Span,
    baseline::{DRIFT, OCCASIONS, WEEK, highest},
};
use crate::model::{DAY, HOUR, MINUTE, Seconds, Series, Time};

/// A pause up to this long is routine if it has happened even once.
const BRIEF: Seconds = 15 * MINUTE;
/// One that recurs at any time of day is routine up to this long.
const LONGEST_RANDOM: Seconds = HOUR;
/// A pause this long shows in the hourly counts, and is left to [`expected_rate`].
const SHOWS_BY_THE_HOUR: Seconds = 3 * HOUR;
const LEARNT_IN: Seconds = 2 * HOUR;

/// The longest pause, in seconds, that is routine for one that began at `onset`. It needs some hours of `traffic`.
pub fn routine_pause(traffic: &Series, onset: Time) -> Option<f64> {
    let busy: Vec<Time> = traffic.points().filter(|&(at, count)| count > 0.0 && at < onset).map(|(at, _)| at).collect();
    busy.first().filter(|&&first| onset - first >= LEARNT_IN)?;
    let pauses = busy.array_windows().map(|&[last, next]| last + traffic.period()..next);
    let pauses: Vec<_> = pauses.filter(|pause| (1..SHOWS_BY_THE_HOUR).contains(&(pause.end - pause.start))).collect();
    let lengths = || pauses.iter().map(|pause| (pause.end - pause.start) as f64);
    let days_ago = |days: Seconds| {
        let then = onset - days * DAY;
        let near = pauses.iter().filter(|pause| pause.start <= then + DRIFT && pause.end >= then - DRIFT);
        near.map(|pause| pause.end - pause.start).max().unwrap_or(0) as f64
    };
    let routines = [
        lengths().filter(|&length| length <= BRIEF as f64).fold(0.0, f64::max),
        highest(lengths(), OCCASIONS).min(LONGEST_RANDOM as f64),
        highest((1..=WEEK).map(days_ago), OCCASIONS - 1),
        days_ago(WEEK),
    ];
    Some(routines.peak())
}

/// The events a minute that are expected at a moment, from earlier `traffic`. `None` without a day of that.
///
/// It is zero within an hour of a routine silence, so that a late morning or a change of the clocks raises nothing.
pub fn expected_rate(traffic: &Series, at: Time) -> Option<f64> {
    let first = traffic.points().next()?.0;
    let in_hour =
        |hour: Time| (0..HOUR / traffic.period()).filter_map(move |index| traffic.at(hour + index * traffic.period()));
    let days_ago = |days: Seconds| {
        let hour = (at - days * DAY).floor(HOUR);
        let [before, during, after] = [-HOUR, 0, HOUR].map(|shift| in_hour(hour + shift).sum::<f64>());
        // Before its first traffic a resource may not have existed, which is no routine silence.
        (hour > first).then_some(if before > 0.0 && after > 0.0 { during / (HOUR / MINUTE) as f64 } else { 0.0 })
    };
    let days: Vec<f64> = (1..=WEEK).filter_map(days_ago).collect();
    let weekly = [WEEK, 2 * WEEK].into_iter().filter_map(days_ago).reduce(f64::min);
    // Until a week is known, any quiet day may have been this weekday's like.
    let daily = if weekly.is_some() { days.median() } else { days.low() };
    (!days.is_empty()).then(|| weekly.map_or(daily, |weekly| weekly.min(daily)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn office_hours_are_expected_and_their_edges_evenings_and_weekends_are_not() {
        let works = |hour: Seconds| (8..18).contains(&(hour % 24)) && hour / 24 % 7 < 5;
        let traffic = Series::new(0.into(), HOUR, (0..14 * 24).map(|hour| Some(6000.0 * f64::from(works(hour)))));
        let expected = |day: Seconds, hour: Seconds| expected_rate(&traffic, ((14 + day) * DAY + hour * HOUR).into());
        assert_eq!([expected(0, 12), expected(0, 8), expected(0, 20)], [100.0, 0.0, 0.0].map(Some));
        assert_eq!(expected(5, 12), Some(0.0));
    }

    #[test]
    fn the_hour_in_which_history_begins_is_no_routine_silence() {
        let traffic = Series::new(0.into(), HOUR, [Some(6000.0); 72]);
        assert_eq!(expected_rate(&traffic, (3 * DAY + 50 * MINUTE).into()), Some(100.0));
    }
}
