//! What a queue's live counts show. They are approximate: a reply can be most of a minute old, and so jump back.

use super::Span;
use crate::model::{Sample, Samples, Seconds, Time};

/// Samples this close together can outvote a stale one between them.
const NEIGHBOURLY: Seconds = 45;
/// A fall that is undone within this time was no fall.
const DIP: Seconds = 15;
/// A rate needs this many samples, or else two that are further apart than a reply can be stale.
const FEWEST_FOR_A_RATE: usize = 3;
/// The rate is taken over the last minute, unless the latest samples show that it has turned: this many, and those
/// of this many seconds, by this many standard deviations.
const TURN_SAMPLES: usize = 5;
const TURN_SPAN: Seconds = 20;
const DEVIATIONS: f64 = 3.0;
const STEADY_SPAN: Seconds = 60;
/// Samples older than this say nothing of the rate now.
const OLDEST_FOR_A_RATE: Seconds = 20 * 60;

pub struct Live(Vec<Sample>);

/// How long something has held, as far as the samples can tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spell {
    /// Seconds from the first sample of the spell to the latest.
    pub at_least: f64,
    /// Seconds since the last sample before the spell, if there is one.
    pub at_most: Option<f64>,
}

impl Live {
    pub fn new(samples: &Samples) -> Self {
        let raw = &samples.all()[..samples.all().len() - usize::from(samples.doubts_latest())];
        let mut steadied = raw.to_vec();
        for (sample, [before, own, after]) in steadied.iter_mut().skip(1).zip(raw.array_windows()) {
            if after.at - before.at <= NEIGHBOURLY {
                let middle = |count: fn(&Sample) -> u32| {
                    count(own).clamp(count(before).min(count(after)), count(before).max(count(after)))
                };
                (sample.waiting, sample.in_flight) = (middle(|it| it.waiting), middle(|it| it.in_flight));
            }
        }
        Self(steadied)
    }

    pub fn none() -> Self {
        Self(Vec::new())
    }

    /// With each lone jump smoothed away.
    pub fn samples(&self) -> &[Sample] {
        &self.0
    }

    pub fn latest(&self) -> Option<&Sample> {
        self.0.last()
    }

    pub fn after(&self, at: Time) -> &[Sample] {
        &self.0[self.0.partition_point(|sample| sample.at < at)..]
    }

    /// Seconds from the first sample to the latest.
    pub fn watched_for(&self) -> f64 {
        self.0.first().zip(self.0.last()).map_or(0.0, |(first, last)| (last.at - first.at) as f64)
    }

    /// The spell in which `holds` has held, if it holds now.
    pub fn spell(&self, holds: impl Fn(&Sample) -> bool) -> Option<Spell> {
        let (last, before) = (self.0.last()?, self.0.iter().rposition(|sample| !holds(sample)));
        let first = self.0.get(before.map_or(0, |index| index + 1))?;
        Some(Spell {
            at_least: (last.at - first.at) as f64,
            at_most: before.map(|index| (last.at - self.0[index].at) as f64),
        })
    }

    /// Seconds since a consumer was last seen to take something: more went in flight, or fewer were left waiting.
    pub fn untaken_for(&self) -> Option<f64> {
        // Two old replies close together outvote the good one between them, and leave a dip that the next counts undo.
        let is_undone = |before: &Sample, after: &Sample| {
            after.waiting > 0
                && self
                    .after(after.at)
                    .iter()
                    .take_while(|later| later.at - after.at <= DIP)
                    .any(|later| later.waiting > before.waiting)
        };
        let was_taken = |[before, after]: &&[Sample; 2]| {
            after.in_flight > before.in_flight || (after.waiting < before.waiting && !is_undone(before, after))
        };
        let [_, taken] = self.0.array_windows().rfind(was_taken)?;
        Some((self.0.last()?.at - taken.at) as f64)
    }

    /// The change in messages waiting and in flight, each second.
    pub fn net_rate(&self) -> f64 {
        let Some(last) = self.0.last() else { return f64::NAN };
        let usable = self.after(last.at - OLDEST_FOR_A_RATE);
        let latest = &usable[usable.len().saturating_sub(TURN_SAMPLES.max(self.after(last.at - TURN_SPAN).len()))..];
        // Slow reads are too far apart for the older ones to count.
        let latest = &latest[latest.iter().rposition(|it| last.at - it.at > NEIGHBOURLY).unwrap_or(0)..];
        // Equal counts are kept as the two ends of their run, which would be outvoted by those before it.
        let is_flat =
            |[first, last]: &&[Sample; 2]| first.backlog() - last.backlog() == 0.0 && last.at - first.at >= TURN_SPAN;
        let latest = latest.last_chunk().filter(is_flat).map_or(latest, |run| &run[..]);
        if latest.len() < FEWEST_FOR_A_RATE && last.at - latest[0].at < STEADY_SPAN / 4 {
            return f64::NAN;
        }
        let (short, long) = (median_slope(latest), median_slope(self.after(last.at - STEADY_SPAN)));
        // Messages come at random, so a slow queue takes a change of many of them to show a turn.
        let (span, change) = ((last.at - latest[0].at) as f64, (short - long).abs());
        let is_chance = change * span < DEVIATIONS * (long.abs() * span).sqrt();
        if change < short.abs().max(long.abs()) / 2.0 || is_chance { long } else { short }
    }

    /// How far the backlog is under its highest level of the last `span`.
    pub fn fall(&self, span: Seconds) -> f64 {
        let Some(last) = self.0.last() else { return f64::NAN };
        let recent = self.after(last.at - span);
        let with_one_before = &self.0[(self.0.len() - recent.len()).saturating_sub(1)..];
        with_one_before.iter().map(Sample::backlog).fold(0.0, f64::max) - last.backlog()
    }
}

/// The median of the slopes between all pairs, which a stale sample cannot move far.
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
    use crate::{model::Counts, signals::known};

    fn every_five_seconds(waiting: &[u64]) -> Live {
        let mut samples = Samples::default();
        for (at, &count) in (0..).step_by(5).zip(waiting) {
            samples.push(at.into(), Counts::new(count, 0, 0));
        }
        Live::new(&samples)
    }

    #[test]
    fn a_stale_reply_moves_neither_the_rate_nor_the_spell() {
        let live = every_five_seconds(&[0, 50, 100, 150, 200, 250, 0, 350, 400, 450]);
        assert_eq!(live.net_rate().round() as i64, 10);
        assert_eq!(live.spell(|sample| sample.waiting > 0), Some(Spell { at_least: 40.0, at_most: Some(45.0) }));
    }

    #[test]
    fn a_dip_from_two_stale_replies_is_no_sign_of_a_consumer_and_a_fall_that_lasts_is() {
        let untaken = |middle: [u64; 5]| {
            every_five_seconds(&[&[0, 50, 100, 150, 200][..], &middle, &[500, 550]].concat()).untaken_for()
        };
        assert_eq!([untaken([50, 300, 100, 400, 450]), untaken([50, 60, 70, 80, 90])], [None, Some(30.0)]);
    }

    #[test]
    fn a_turn_shows_in_three_samples() {
        let rising = (0..20).map(|step| 9000 + 50 * step);
        let live = every_five_seconds(&rising.chain([8450, 6950, 5450]).collect::<Vec<_>>());
        assert!((-300.0..-200.0).contains(&live.net_rate()), "{}", live.net_rate());
    }

    #[test]
    fn a_few_quiet_seconds_on_a_slow_queue_are_no_turn() {
        let live = every_five_seconds(&[0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 20, 20, 21, 21]);
        assert!(live.net_rate() > 0.25, "{}", live.net_rate());
    }

    #[test]
    fn counts_that_have_stopped_moving_have_no_rate() {
        assert_eq!(
            known(every_five_seconds(&[0, 50, 100, 150, 200, 250, 250, 250, 250, 250, 250]).net_rate()),
            Some(0.0)
        );
    }

    #[test]
    fn one_sample_gives_no_rate() {
        assert!(every_five_seconds(&[70]).net_rate().is_nan());
    }
}
