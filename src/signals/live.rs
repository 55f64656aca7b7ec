//! What a queue's replies to `GetQueueAttributes` show.
//!
//! A reply is true of some unknown moment in the last minute, so one step in five goes backwards. Nothing here rests on
//! the order of two replies that are close together.

use super::Span;
use crate::model::{MINUTE, Sample, Samples, Seconds, Time, Trend};

/// Of two replies this far apart, the later shows the later moment, even when SQS is staler than has been measured.
const SURELY_ORDERED: Seconds = 90;
/// The spans over which a slope is taken. The long one is steadier, and is used while the short one agrees with it.
const SHORT_SPAN: Seconds = 100;
const LONG_SPAN: Seconds = 5 * MINUTE;
const AGREES_WITHIN: f64 = 0.5;
/// Slow polling stretches a span until it holds this many replies, but no further back than the next.
const FEWEST_REPLIES: usize = 3;
const OLDEST_FOR_A_SLOPE: Seconds = 20 * MINUTE;
/// A slope is taken over about this many points, since the work grows with their square.
const POINTS: Seconds = 20;
/// Where replies have never gone backwards they are current, and this many in a row show a turn.
const TURN_REPLIES: usize = 4;
/// A queue that holds this many does not empty and fill again between two replies by chance.
const MANY: f64 = 20.0;
/// The standard deviations that a doubt covers.
pub const DEVIATIONS: f64 = 2.0;
/// How many replies on each side of one outvote it on a chart.
const SMOOTHED_OVER: usize = 2;

#[derive(Clone, Copy, Default)]
pub struct Live<'a>(&'a [Sample]);

/// The change in messages waiting and in flight each second, give or take `doubt`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slope {
    pub rate: f64,
    pub doubt: f64,
}

impl Slope {
    pub fn trend(self) -> Trend {
        match self.rate {
            rate if rate > self.doubt => Trend::Growing,
            rate if rate < -self.doubt => Trend::Draining,
            _ => Trend::Steady,
        }
    }
}

/// How long something has held, in seconds, as far as the replies can tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spell {
    /// Since the first of the unbroken replies that show it.
    pub at_least: f64,
    /// Allowing for old replies among them. `None` if it has held in every reply.
    pub at_most: Option<f64>,
}

impl<'a> Live<'a> {
    pub fn new(samples: &'a Samples) -> Self {
        Self(samples.all())
    }

    pub fn samples(self) -> &'a [Sample] {
        self.0
    }

    pub fn latest(self) -> Option<&'a Sample> {
        self.0.last()
    }

    pub fn after(self, at: Time) -> &'a [Sample] {
        &self.0[self.0.partition_point(|sample| sample.at < at)..]
    }

    /// The replies of the `span` that ends with the latest.
    fn last(self, span: Seconds) -> &'a [Sample] {
        self.latest().map_or(&[], |latest| self.after(latest.at - span))
    }

    /// Seconds from the first reply to the latest.
    pub fn watched_for(self) -> f64 {
        duration(self.0)
    }

    /// The reply that shows the latest moment: in a rise the highest of the recent ones, and in a fall the lowest.
    pub fn freshest(self, trend: Trend) -> Option<&'a Sample> {
        let way = match trend {
            Trend::Growing => 1.0,
            Trend::Draining => -1.0,
            Trend::Steady => return self.latest(),
        };
        let progress = |sample: &Sample| way * sample.backlog();
        let latest = self.latest()?;
        // A reply that goes back further than any old one could is a turn.
        let has_turned = self.last(2 * SURELY_ORDERED).iter().rev().skip(1).all(|it| progress(it) > progress(latest));
        let furthest = self.last(Samples::STALEST).iter().max_by(|a, b| progress(a).total_cmp(&progress(b)));
        furthest.filter(|_| !has_turned).or(Some(latest))
    }

    /// The spell in which `holds` has held, if it does now. One reply that breaks it among close ones is outvoted.
    pub fn spell(self, holds: impl Fn(&Sample) -> bool) -> Option<Spell> {
        let latest = self.latest()?;
        let breaks = |index: usize| {
            let is_outvoted = |[before, _, after]: &[Sample; 3]| {
                holds(before)
                    && holds(after)
                    && before.backlog().min(after.backlog()) >= MANY
                    && after.at - before.at <= Samples::STALEST
            };
            let around = index.checked_sub(1).and_then(|before| self.0[before..].first_chunk());
            !holds(&self.0[index]) && !around.is_some_and(is_outvoted)
        };
        let Some(broken) = (0..self.0.len()).rfind(|&index| breaks(index)) else {
            return Some(Spell { at_least: self.watched_for(), at_most: None });
        };
        let unbroken = &self.0[broken + 1..];
        let could_be_newer = self.0[broken].at - Samples::STALEST;
        let first = self.0.iter().position(|sample| sample.at >= could_be_newer && holds(sample));
        let began = self.0[first.unwrap_or(broken).saturating_sub(1).min(broken)].at.max(could_be_newer);
        let is_stale = || self.last(Samples::STALEST).iter().any(&holds);
        (!unbroken.is_empty() || is_stale())
            .then(|| Spell { at_least: duration(unbroken), at_most: Some((latest.at - began) as f64) })
    }

    /// When fewer were last left waiting than at a moment that was surely earlier. Only replies after `from` count.
    pub fn fell_at(self, from: Time) -> Option<Time> {
        let samples = self.after(from);
        let mut earlier = samples.iter().peekable();
        let mut highest = 0;
        let mut fell_at = None;
        for sample in samples {
            while let Some(old) = earlier.next_if(|old| sample.at - old.at >= SURELY_ORDERED) {
                highest = highest.max(old.waiting);
            }
            if sample.waiting < highest {
                fell_at = Some(sample.at);
                highest = 0;
                while earlier.next_if(|old| old.at < sample.at).is_some() {}
            }
        }
        fell_at
    }

    /// `traffic` is in messages a second. They come at random, so a busier queue's backlog wanders further by chance.
    pub fn slope(self, traffic: f64) -> Option<Slope> {
        let chance = |span: f64| (DEVIATIONS * (traffic * span).sqrt() + 1.0) / span;
        if let Some(turn) = self.turn() {
            return Some(Slope { rate: median_slope(turn), doubt: chance(duration(turn)) });
        }
        let over = |span: Seconds| {
            let points = self.points(span);
            let span = duration(&points);
            let distinct = points.chunk_by(|a, b| a.counts() == b.counts()).count() as f64;
            let mistiming = DEVIATIONS * Samples::STALEST as f64 / span / distinct.sqrt();
            (span >= Samples::STALEST as f64).then(|| (median_slope(&points), mistiming, chance(span)))
        };
        let slope = |(rate, mistiming, chance): (f64, f64, f64)| Slope { rate, doubt: rate.abs() * mistiming + chance };
        let short @ (rate, mistiming, chance) = over(SHORT_SPAN)?;
        let agrees = |long: &Slope| {
            rate * long.rate >= 0.0
                && (rate - long.rate).abs() <= long.rate.abs() * mistiming.min(AGREES_WITHIN) + chance
        };
        // Replies that jump about by as much as old ones would, with no way of their own, are no evidence of a turn.
        let backlogs: Vec<f64> = self.last(SHORT_SPAN).iter().map(Sample::backlog).collect();
        let is_scatter = |long: &Slope| {
            let jump = long.rate.abs() * Samples::STALEST as f64;
            rate.abs() < AGREES_WITHIN * long.rate.abs()
                && (backlogs.peak() - backlogs.low()).min(backlogs.low()) >= jump
        };
        Some(over(LONG_SPAN).map(slope).filter(|long| agrees(long) || is_scatter(long)).unwrap_or(slope(short)))
    }

    /// The replies since a turn, if those before it all went the other way or stood still.
    fn turn(self) -> Option<&'a [Sample]> {
        let recent = self.last(SHORT_SPAN);
        let way = |[before, after]: &[Sample; 2]| after.backlog().total_cmp(&before.backlog());
        let latest = way(recent.last_chunk()?);
        let steps = recent.array_windows().rev().take_while(|&step| way(step) == latest).count();
        let (before, since) = recent.split_at(recent.len() - steps - 1);
        let is_turn = latest.is_ne() && before.array_windows().all(|step| way(step) != latest);
        (is_turn && since.len() >= TURN_REPLIES).then_some(since)
    }

    /// The replies of a span, evenly enough spread. Equal ones are stored as the two ends of their run, and are put back.
    fn points(self, span: Seconds) -> Vec<Sample> {
        let usable = self.last(OLDEST_FOR_A_SLOPE);
        let (Some(latest), Some(first)) = (usable.last(), usable.get(usable.len().saturating_sub(FEWEST_REPLIES)))
        else {
            return Vec::new();
        };
        let is_sparse = usable.last_chunk().is_some_and(|[a, b]| a.counts() != b.counts());
        let start = if is_sparse { first.at.min(latest.at - span) } else { latest.at - span };
        let step = (latest.at - start) / POINTS;
        let point = |at: Time| {
            let next = usable.partition_point(|sample| sample.at <= at);
            let before = usable[..next].last()?;
            let is_run = usable.get(next).is_some_and(|after| after.counts() == before.counts());
            if is_run { Some(Sample { at, ..*before }) } else { (before.at >= start).then_some(*before) }
        };
        let mut points: Vec<Sample> = (0..=POINTS).rev().filter_map(|back| point(latest.at - back * step)).collect();
        points.dedup();
        points
    }

    /// For a chart: each count is the median of its close neighbours'.
    pub fn smoothed(self) -> Vec<Sample> {
        let smooth = |(index, own): (usize, &Sample)| {
            let reach = SMOOTHED_OVER.min(index).min(self.0.len() - 1 - index);
            let around = &self.0[index - reach..=index + reach];
            let middle = |count: fn(&Sample) -> u32| {
                around.iter().map(|sample| f64::from(count(sample))).collect::<Vec<_>>().median() as u32
            };
            if duration(around) > Samples::STALEST as f64 {
                return *own;
            }
            Sample { waiting: middle(|it| it.waiting), in_flight: middle(|it| it.in_flight), ..*own }
        };
        self.0.iter().enumerate().map(smooth).collect()
    }
}

fn duration(samples: &[Sample]) -> f64 {
    samples.first().zip(samples.last()).map_or(0.0, |(first, last)| (last.at - first.at) as f64)
}

/// The median of the slopes between all pairs (Theil and Sen), which old replies cannot move far.
fn median_slope(samples: &[Sample]) -> f64 {
    let slope =
        |earlier: &Sample, later: &Sample| (later.backlog() - earlier.backlog()) / (later.at - earlier.at) as f64;
    let pairs = samples
        .iter()
        .enumerate()
        .flat_map(|(index, earlier)| samples[index + 1..].iter().map(move |later| slope(earlier, later)));
    pairs.collect::<Vec<_>>().median()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Counts;

    fn every_five_seconds(waiting: impl IntoIterator<Item = u64>) -> Samples {
        let mut samples = Samples::default();
        for (at, count) in (1000..).step_by(5).zip(waiting) {
            samples.push(at.into(), Counts::new(count, 0, 0));
        }
        samples
    }

    /// Replies about a backlog of `depth(second)`, each up to `stalest` seconds old.
    fn stale(seed: u64, stalest: i64, replies: i64, depth: impl Fn(i64) -> i64) -> Samples {
        let mut random = fastrand::Rng::with_seed(seed);
        every_five_seconds((0..replies).map(|reply| depth(5 * reply - random.i64(0..=stalest)).max(0) as u64))
    }

    #[test]
    fn a_drain_has_its_direction_and_about_its_rate_however_stale_the_replies() {
        for (seed, stalest) in (0..60).zip([0, 60, 90].into_iter().cycle()) {
            let samples = stale(seed, stalest, 80, |second| 9000 - 10 * second);
            let slope = Live::new(&samples).slope(10.0).unwrap();
            assert!(slope.trend() == Trend::Draining && (-16.0..-5.0).contains(&slope.rate), "{seed}: {slope:?}");
        }
    }

    #[test]
    fn old_replies_in_a_rise_are_no_fall_and_do_not_move_the_count_back() {
        for seed in 0..20 {
            let samples = stale(seed, 90, 60, |second| 10 * second);
            let live = Live::new(&samples);
            let highest = samples.all().iter().map(|sample| sample.waiting).max();
            assert_eq!((live.fell_at(0.into()), live.freshest(Trend::Growing).map(|it| it.waiting)), (None, highest));
        }
    }

    #[test]
    fn a_spell_is_bounded_on_both_sides() {
        let samples = every_five_seconds([0, 0, 50, 0, 0, 200, 250, 0, 350, 400]);
        let spell = Live::new(&samples).spell(|sample| sample.waiting > 0);
        assert_eq!(spell, Some(Spell { at_least: 20.0, at_most: Some(40.0) }));
    }

    #[test]
    fn current_replies_show_a_turn_at_once() {
        let samples = every_five_seconds((0..20).map(|step| 9000 + 50 * step).chain([8450, 6950, 5450]));
        assert_eq!(Live::new(&samples).slope(10.0).map(|slope| slope.rate), Some(-300.0));
    }

    #[test]
    fn counts_that_have_stopped_moving_are_steady_and_one_reply_has_no_slope() {
        let stopped = every_five_seconds([0, 50, 100, 150, 200].into_iter().chain([250; 60]));
        assert_eq!(Live::new(&stopped).slope(1.0).map(|slope| slope.rate), Some(0.0));
        assert_eq!(Live::new(&every_five_seconds([70])).slope(1.0), None);
    }
}
