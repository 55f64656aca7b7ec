//! A recording's observations, one after another and across its parts, with only a batch in memory.

use std::collections::VecDeque;

use super::{ReadError, Reader, reader::Position};
use crate::model::{Fact, Observation, Seconds};

/// The batches at the start that are looked through for the local clock's error.
const FIRST_BATCHES: usize = 4;

pub struct Tape {
    pub reader: Reader,
    pending: VecDeque<Observation>,
    /// Whether an earlier part ended in a tear, as one does when its recorder is killed.
    pub was_torn: bool,
}

impl Tape {
    pub fn new(reader: Reader) -> Self {
        Self { reader, pending: VecDeque::new(), was_torn: false }
    }

    /// Where the next observation is, if it begins a batch.
    pub fn position(&self) -> Option<Position> {
        self.pending.is_empty().then(|| self.reader.position())
    }

    pub fn is_torn(&self) -> bool {
        self.was_torn || self.reader.is_torn
    }

    /// The next observation, if there is one yet and it is wanted.
    pub fn next_if(&mut self, is_wanted: impl FnOnce(&Observation) -> bool) -> Result<Option<Observation>, ReadError> {
        while self.pending.is_empty() && self.refill()? {}
        Ok(self.pending.pop_front_if(|next| is_wanted(next)))
    }

    fn refill(&mut self) -> Result<bool, ReadError> {
        let is_start = self.reader.is_at_start() && self.reader.header.part == 1;
        let mut batch = self.reader.next_batch()?;
        if batch.is_none() {
            // Once the next part exists this one is complete, but it may have grown since it was last looked at.
            let Some(next) = self.reader.next_part() else { return Ok(false) };
            batch = self.reader.next_batch()?;
            if batch.is_none() {
                self.was_torn |= std::mem::replace(&mut self.reader, next).is_torn;
            }
        }
        self.pending.extend(batch.into_iter().flatten());
        if is_start {
            for _ in 0..FIRST_BATCHES {
                self.pending.extend(self.reader.next_batch()?.into_iter().flatten());
            }
            correct_start(self.pending.make_contiguous());
        }
        Ok(true)
    }
}

/// Until AWS first answers, observations are dated by the local clock. This moves them by the skew that is then learnt.
fn correct_start(observations: &mut [Observation]) {
    let skew = observations.iter().find_map(|observation| match observation.fact {
        Fact::Tick { skew, .. } if skew != 0 => Some(Seconds::from(skew)),
        _ => None,
    });
    let Some(skew) = skew else { return };
    let mut before_reads = observations.array_windows().take_while(|[before, _]| !matches!(before.fact, Fact::Read(_)));
    if let Some(last) = before_reads.position(|[before, after]| (after.at - before.at - skew).abs() < skew.abs() / 2) {
        observations[..=last].iter_mut().for_each(|observation| observation.at = observation.at + skew);
    }
}
