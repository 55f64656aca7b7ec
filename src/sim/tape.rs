//! A simulated resource's metrics, published as late and as incompletely as CloudWatch publishes them.

use std::{collections::VecDeque, ops::Range};

use fastrand::Rng;

use super::STEP;
use crate::{
    model::{MINUTE, Seconds, Series, SeriesKey, Time, Window},
    services::{Query, Statistic},
};

/// How long after it began a minute appears. Gauges and counters come apart, and each minute at its own time.
const APPEARS_AFTER: Range<Seconds> = 61..126;
/// When its sums are complete. Until then they have this share.
const COMPLETE_AFTER: Seconds = 130;
const EARLY_SHARE: f64 = 0.6;
/// When SQS takes the one sample that is a minute's gauge, from the start of that minute.
const SAMPLED_AT: Range<Seconds> = -40..40;

pub struct Tape {
    now: Time,
    kept: Seconds,
    seed: u64,
    /// Until when nothing at all is published.
    hidden_until: Time,
    tracks: Vec<(SeriesKey, VecDeque<(Time, f64)>)>,
}

impl Tape {
    pub fn keeping(kept: Seconds, seed: u64) -> Self {
        Self { now: Time::default(), kept, seed, hidden_until: Time::default(), tracks: Vec::new() }
    }

    pub fn wind_to(&mut self, now: Time) {
        self.now = now;
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub fn hide_for(&mut self, seconds: Seconds) {
        self.hidden_until = self.now + seconds;
    }

    pub fn erase(&mut self) {
        self.tracks.clear();
    }

    pub fn count(&mut self, key: impl Into<SeriesKey>, events: f64) {
        *self.cell(key.into(), self.now.floor(MINUTE)) += events;
    }

    pub fn gauge(&mut self, key: impl Into<SeriesKey>, level: f64) {
        self.sample(key, self.now.floor(MINUTE), level);
    }

    pub fn sample(&mut self, key: impl Into<SeriesKey>, minute: Time, level: f64) {
        let cell = self.cell(key.into(), minute);
        *cell = cell.max(level);
    }

    /// The minute whose gauges SQS samples in this step, if any.
    pub fn sampled_minute(&self) -> Option<Time> {
        let offset = Rng::with_seed(self.seed).i64(SAMPLED_AT);
        Some((self.now - offset).floor(MINUTE)).filter(|&minute| self.now - offset - minute < STEP)
    }

    fn has_appeared(&self, minute: Time, statistic: Statistic, now: Time) -> bool {
        let seed = self.seed + minute.epoch_seconds() as u64 + u64::from(statistic == Statistic::Sum);
        now - minute >= Rng::with_seed(seed).i64(APPEARS_AFTER) && now >= self.hidden_until
    }

    fn cell(&mut self, key: SeriesKey, minute: Time) -> &mut f64 {
        let index = self.tracks.iter().position(|(other, _)| *other == key).unwrap_or_else(|| {
            self.tracks.push((key, VecDeque::new()));
            self.tracks.len() - 1
        });
        let track = &mut self.tracks[index].1;
        if track.back().is_none_or(|&(at, _)| at != minute) {
            track.pop_front_if(|(at, _)| minute - *at > self.kept);
            track.push_back((minute, 0.0));
        }
        let last = track.len() - 1;
        &mut track[last].1
    }

    pub fn read(&self, query: &Query, window: Window, now: Time) -> Series {
        let mut series = Series::empty(window);
        let Some((_, track)) = self.tracks.iter().find(|(key, _)| *key == query.key) else { return series };
        let points = track.range(track.partition_point(|&(at, _)| at < window.start)..);
        for &(at, value) in points.take_while(|&&(at, _)| self.has_appeared(at, query.spec.statistic, now)) {
            let (value, earlier) = (value / query.spec.scale, series.at(at).unwrap_or(0.0));
            let value = match query.spec.statistic {
                Statistic::Sum if now - at < COMPLETE_AFTER => earlier + (EARLY_SHARE * value).floor(),
                Statistic::Sum => earlier + value.round(),
                Statistic::Maximum | Statistic::Average => earlier.max(value),
            };
            series.insert(window, at, value);
        }
        series
    }
}
