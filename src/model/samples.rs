//! A queue's live counts over time.

use super::{Counts, MINUTE, Metrics, Seconds, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Time,
    pub waiting: u32,
    pub in_flight: u32,
}

impl Sample {
    pub fn backlog(&self) -> f64 {
        f64::from(self.waiting) + f64::from(self.in_flight)
    }

    fn counts(&self) -> (u32, u32) {
        (self.waiting, self.in_flight)
    }
}

/// Oldest first, at the pace at which they were read. Older ones are thinned out, so there are a few hundred at most.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples(Vec<Sample>);

impl Samples {
    /// Past each age, one sample is kept in each step.
    const THINNING: [(Seconds, Seconds); 3] = [(30 * MINUTE, 3 * MINUTE), (6 * MINUTE, 30), (0, 2)];
    /// Equal counts are kept as the two ends of their run, unless reads were further apart than this.
    pub const LONGEST_GAP: Seconds = 15 * MINUTE;
    /// How old the count in a reply can be.
    pub const STALEST: Seconds = MINUTE;

    pub fn push(&mut self, at: Time, counts: Counts) {
        let Some(waiting) = counts.visible else { return };
        let narrow = |count: u64| count.try_into().unwrap_or(u32::MAX);
        let new = Sample { at, waiting: narrow(waiting), in_flight: narrow(counts.in_flight.unwrap_or(0)) };
        // A clock that was put back makes later samples meaningless.
        self.0.truncate(self.0.partition_point(|old| old.at < at));
        match &mut self.0[..] {
            [.., before, last]
                if [before.counts(), last.counts()] == [new.counts(); 2] && at - before.at < Self::LONGEST_GAP =>
            {
                *last = new;
            }
            _ => {
                self.thin(at);
                self.0.push(new);
            }
        }
    }

    fn thin(&mut self, now: Time) {
        self.0.retain(|sample| now - sample.at <= Metrics::KEPT);
        self.0.dedup_by(|later, earlier| {
            let step = Self::THINNING.iter().find(|(age, _)| now - later.at >= *age).map_or(1, |&(_, step)| step);
            later.at.floor(step) == earlier.at.floor(step)
        });
    }

    /// Whether the latest count alone goes back on a steady rise or fall, to where the queue has just been.
    /// An old reply looks like that, so it is believed only once the next agrees.
    pub fn doubts_latest(&self) -> bool {
        goes_back(&self.0) && !goes_back(&self.0[..self.0.len() - 1])
    }

    pub fn all(&self) -> &[Sample] {
        &self.0
    }
}

fn goes_back(samples: &[Sample]) -> bool {
    /// With reads further apart than this, waiting for the next would cost more than a wrong count does.
    const CLOSELY: Seconds = 10;
    let Some((latest, earlier)) = samples.split_last() else { return false };
    let lately = &earlier[earlier.partition_point(|sample| latest.at - sample.at > Samples::STALEST)..];
    let [first, .., before, last] = lately else { return false };
    let has_been = |count: fn(&Sample) -> u32| {
        lately.iter().any(|it| count(it) <= count(latest)) && lately.iter().any(|it| count(it) >= count(latest))
    };
    let way = last.waiting.cmp(&first.waiting);
    latest.at - last.at <= CLOSELY
        && way.is_ne()
        && before.waiting.cmp(&first.waiting) == way
        && latest.waiting.cmp(&last.waiting) == way.reverse()
        && has_been(|sample| sample.waiting)
        && has_been(|sample| sample.in_flight)
}

impl FromIterator<Sample> for Samples {
    fn from_iter<I: IntoIterator<Item = Sample>>(samples: I) -> Self {
        let mut samples = Vec::from_iter(samples);
        samples.sort_by_key(|sample| sample.at);
        samples.dedup_by_key(|sample| sample.at);
        Self(samples)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DAY;

    fn after_a_day(counts: impl Fn(u64) -> u64) -> Samples {
        let mut samples = Samples::default();
        for second in (0..DAY).step_by(2) {
            samples.push(second.into(), Counts::new(counts(second as u64), 0, 0));
        }
        samples
    }

    #[test]
    fn memory_is_bounded_and_the_last_minutes_keep_their_pace() {
        let samples = after_a_day(|second| second);
        let recent = samples.all().iter().filter(|sample| sample.at >= (DAY - 5 * MINUTE).into());
        assert_eq!((samples.all().len() < 320, recent.count()), (true, 150));
    }

    #[test]
    fn one_step_back_is_doubted_and_a_second_or_a_new_level_is_believed() {
        let doubts = |counts: &[(u64, u64)]| {
            let mut samples = Samples::default();
            for (at, &(waiting, in_flight)) in
                (0..).step_by(5).zip([(20, 0), (40, 0), (60, 0), (80, 0)].iter().chain(counts))
            {
                samples.push(at.into(), Counts::new(waiting, in_flight, 0));
            }
            samples.doubts_latest()
        };
        assert!(doubts(&[(40, 0)]));
        for believed in [&[(100, 0)][..], &[(60, 0), (40, 0)], &[(0, 0)], &[(60, 20)]] {
            assert!(!doubts(believed), "{believed:?}");
        }
    }

    #[test]
    fn counts_that_never_change_take_next_to_no_room() {
        let samples = after_a_day(|_| 7);
        assert!(samples.all().len() < 40 && samples.all().last().unwrap().at == (DAY - 2).into());
    }
}
