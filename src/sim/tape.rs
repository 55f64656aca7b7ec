//! A simulated resource's metrics, published as late and as incompletely as CloudWatch publishes them.

use std::collections::VecDeque;

use crate::{
    model::{MINUTE, Seconds, Series, SeriesKey, Time, Window},
    services::{Query, Statistic},
};

/// How long after it began a minute appears, and when its sums are complete.
const APPEARS_AFTER: Seconds = 2 * MINUTE;
const COMPLETE_AFTER: Seconds = 3 * MINUTE;

pub struct Tape {
    now: Time,
    kept: Seconds,
    /// Until when nothing at all is published.
    hidden_until: Time,
    tracks: Vec<(SeriesKey, VecDeque<(Time, f64)>)>,
}

impl Tape {
    pub fn keeping(kept: Seconds) -> Self {
        Self { now: Time::default(), kept, hidden_until: Time::default(), tracks: Vec::new() }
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
        *self.cell(key.into()) += events;
    }

    pub fn gauge(&mut self, key: impl Into<SeriesKey>, level: f64) {
        let cell = self.cell(key.into());
        *cell = cell.max(level);
    }

    fn cell(&mut self, key: SeriesKey) -> &mut f64 {
        let index = self.tracks.iter().position(|(other, _)| *other == key).unwrap_or_else(|| {
            self.tracks.push((key, VecDeque::new()));
            self.tracks.len() - 1
        });
        let (track, minute) = (&mut self.tracks[index].1, self.now.floor(MINUTE));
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
        for &(at, value) in points.take_while(|&&(at, _)| now - at >= APPEARS_AFTER && now >= self.hidden_until) {
            let (value, earlier) = (value / query.spec.scale, series.at(at).unwrap_or(0.0));
            let value = match query.spec.statistic {
                Statistic::Sum if now - at < COMPLETE_AFTER => earlier + (0.6 * value).floor(),
                Statistic::Sum => earlier + value.round(),
                Statistic::Maximum | Statistic::Average => earlier.max(value),
            };
            series.insert(window, at, value);
        }
        series
    }
}
