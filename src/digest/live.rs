//! What the live counts add to charts and words.

use crate::{
    model::{MINUTE, Metric, Resource, Sample, Seconds, Series, SeriesKey, Time, Zone, units::count},
    services,
    signals::Live,
};

/// The stretch of live counts that the first screen shows.
pub const LAST_MINUTES: Seconds = 5 * MINUTE;
/// How many points a line is given, and the fewest seconds between them.
const POINTS: Seconds = 240;
const FINEST: Seconds = 2;
/// The longest gap that a line is drawn across: CloudWatch's usual delay, or the slowest usual pace of counts.
const BRIDGED: Seconds = 5 * MINUTE;

fn counter(key: &SeriesKey) -> Option<fn(&Sample) -> u32> {
    match key.metric {
        Metric::Visible => Some(|sample| sample.waiting),
        Metric::InFlight => Some(|sample| sample.in_flight),
        _ => None,
    }
}

/// CloudWatch's line up to the first live count, and the live counts from there, if they measure the same thing.
pub fn continued(resource: &Resource, key: &SeriesKey, published: Option<Series>, from: Time) -> Option<Series> {
    let live = Live::new(&resource.samples).smoothed();
    let (Some(count), Some(first), Some(last)) = (counter(key), live.first(), live.last()) else {
        return published;
    };
    let coarsest = published.as_ref().map_or(MINUTE, Series::period);
    let period = ((last.at - from) / POINTS).clamp(FINEST, coarsest);
    // A point is the highest of its period, which a rising count reaches at the end.
    let earlier = published
        .iter()
        .flat_map(Series::points)
        .map(|(at, value)| (at + coarsest - 1, value))
        .take_while(|&(at, _)| at < first.at);
    let points: Vec<(Time, f64)> = earlier.chain(live.iter().map(|sample| (sample.at, count(sample).into()))).collect();
    let value = |at: Time| {
        let (start, end) =
            (points.partition_point(|point| point.0 < at), points.partition_point(|point| point.0 < at + period));
        points[start..end].iter().map(|point| point.1).reduce(f64::max).or_else(|| {
            let ((before, low), (after, high)) = (*points.get(start.checked_sub(1)?)?, *points.get(end)?);
            // Equal counts are kept only at the two ends of their run.
            let is_run = before >= first.at && (high - low).abs() < 1.0 && after - before < 4 * BRIDGED;
            (is_run || after - before <= BRIDGED.max(coarsest))
                .then(|| low + (high - low) * (at - before) as f64 / (after - before) as f64)
        })
    };
    let start = from.floor(period);
    Some(Series::new(start, period, (0..=last.at.since(start) / period).map(|index| value(start + index * period))))
}

/// The present value of a series as every other part of the screen gives it, if any does.
pub fn figure(resource: &Resource, key: &SeriesKey) -> Option<f64> {
    let vitals = resource.verdict.vitals;
    match key.metric {
        Metric::Visible => resource.waiting(),
        Metric::InFlight => vitals.in_flight,
        Metric::OldestAge => vitals.age,
        Metric::Sent | Metric::IncomingRecords => vitals.incoming,
        Metric::Received => vitals.received,
        Metric::Deleted => vitals.outgoing,
        _ => None,
    }
}

/// What a queue's consumers, or a redrive, are doing at this moment.
pub fn activity(queue: &Resource, zone: Zone) -> Option<String> {
    if let Some(redrive) = &queue.redrive {
        let left = redrive.left().map(|left| format!(", {} left", count(left as f64))).unwrap_or_default();
        let returned = match services::returned_letters(queue) {
            0.0 => "none is seen to come back".into(),
            letters => format!("at least {} came back", count(letters)),
        };
        return Some(format!("{} redriven{left}; {returned}", count(redrive.moved as f64)));
    }
    let held = queue.counts.and(queue.verdict.vitals.in_flight)? as u64;
    let samples = Live::new(&queue.samples).smoothed();
    let now = samples.last()?.at;
    let turn = samples.array_windows().rfind(|[before, after]| (before.in_flight == 0) != (after.in_flight == 0));
    // With nothing waiting, consumers go in and out of work all the time.
    let turn = turn.filter(|[before, after]| {
        now - after.at <= LAST_MINUTES && after.waiting.max(before.waiting) > 0 && (after.in_flight == 0) == (held == 0)
    });
    Some(match (held, turn.map(|[_, after]| zone.format(after.at, "%T"))) {
        (0, Some(at)) => format!("none in flight since {at}"),
        (0, None) => "none in flight".into(),
        (_, Some(at)) => format!("{} in flight, up from 0 at {at}", count(held as f64)),
        (_, None) => format!("{} in flight", count(held as f64)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Counts, services::testing::named};

    #[test]
    fn live_counts_carry_cloudwatchs_line_on_to_now() {
        let mut queue = named("jobs");
        for (at, waiting) in [(300, 400), (310, 500), (320, 600)] {
            queue.samples.push(at.into(), Counts::new(waiting, 0, 0));
        }
        let published = Series::new(0.into(), MINUTE, [Some(0.0), Some(0.0), Some(100.0)]);
        let line = continued(&queue, &Metric::Visible.into(), Some(published), 0.into()).unwrap();
        assert_eq!([178, 306, 320].map(|at| line.at(at.into())), [100.0, 460.0, 600.0].map(Some));
        assert!(line.at(240.into()) > Some(200.0) && line.at(240.into()) < Some(300.0));
    }
}
