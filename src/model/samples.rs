//! A queue's live counts over time.

use super::{Counts, MINUTE, Metrics, Seconds, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at: Time,
    pub waiting: u32,
    pub in_flight: u32,
    pub delayed: u32,
}

impl Sample {
    pub fn backlog(&self) -> f64 {
        f64::from(self.waiting) + f64::from(self.in_flight)
    }

    /// In flight or delayed: where failed work piles up.
    pub fn held(&self) -> f64 {
        f64::from(self.in_flight) + f64::from(self.delayed)
    }

    pub fn counts(&self) -> [u32; 3] {
        [self.waiting, self.in_flight, self.delayed]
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
        let [in_flight, delayed] = [counts.in_flight, counts.delayed].map(|count| narrow(count.unwrap_or(0)));
        let new = Sample { at, waiting: narrow(waiting), in_flight, delayed };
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

    pub fn all(&self) -> &[Sample] {
        &self.0
    }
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
    fn counts_that_never_change_take_next_to_no_room() {
        let samples = after_a_day(|_| 7);
        assert!(samples.all().len() < 40 && samples.all().last().unwrap().at == (DAY - 2).into());
    }
}
