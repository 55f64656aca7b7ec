use std::sync::Arc;

use super::{ReadError, Reader, Tape, reader::Position};
use crate::{
    engine::Engine,
    model::{Prices, Snapshot, Time},
    rules::Policies,
};

/// How many copies of the engine are kept along a recording at most, and how many resources they may hold in all.
const CHECKPOINTS: (usize, usize) = (96, 8000);
/// The fewest observations between two of them.
const CLOSEST: usize = 100;

#[derive(Clone)]
struct Checkpoint {
    /// When the last observation before it was made.
    at: Time,
    engine: Engine,
    position: Position,
}

/// Runs a recording through the engine, and moves to any moment in it.
pub struct Player {
    /// The first is before any observation.
    checkpoints: Vec<Checkpoint>,
    engine: Engine,
    tape: Tape,
    span: Option<(Time, Time)>,
    event_times: Vec<Time>,
    pub is_torn: bool,
}

impl Player {
    /// Plays the whole recording once, which leaves it at its end.
    pub fn new(blank: Engine, reader: Reader) -> Result<Self, ReadError> {
        let start = Checkpoint { at: Time::default(), engine: blank.clone(), position: reader.position() };
        let mut player = Self {
            checkpoints: vec![start],
            engine: blank,
            tape: Tape::new(reader),
            span: None,
            event_times: Vec::new(),
            is_torn: false,
        };
        player.index()?;
        Ok(player)
    }

    fn index(&mut self) -> Result<(), ReadError> {
        self.checkpoints.truncate(1);
        self.event_times.clear();
        self.restore(0)?;
        let (mut stride, mut since_last, mut part) = (CLOSEST, 0, self.tape.reader.path().to_owned());
        while let Some(observation) = self.tape.next_if(|_| true)? {
            let (seen, at) = (self.engine.snapshot().timeline.total(), observation.at);
            let room = (CHECKPOINTS.1 / self.engine.snapshot().resources.len().max(1)).min(CHECKPOINTS.0);
            // Each part restates all that is known, so its start is a checkpoint that takes no room.
            if part != self.tape.reader.path() {
                self.tape.reader.path().clone_into(&mut part);
                self.checkpoints.extend((room < 2).then(|| Reader::open(&part)).transpose()?.map(|reader| {
                    Checkpoint { at, engine: self.engine.with_only_its_timeline(), position: reader.position() }
                }));
            }
            self.engine.apply(&observation);
            self.span = Some(self.span.map_or((at, at), |(first, last)| (first, last.max(at))));
            self.event_times.extend((self.engine.snapshot().timeline.total() > seen).then_some(at));
            since_last += 1;
            if let Some(position) = self.tape.position().filter(|_| since_last >= stride && room >= 2) {
                self.checkpoints.push(Checkpoint { at, engine: self.engine.clone(), position });
                since_last = 0;
                if self.checkpoints.len() > room {
                    self.checkpoints = std::mem::take(&mut self.checkpoints).into_iter().step_by(2).collect();
                    stride *= 2;
                }
            }
        }
        self.is_torn = self.tape.is_torn();
        Ok(())
    }

    fn restore(&mut self, checkpoint: usize) -> Result<(), ReadError> {
        let Checkpoint { engine, position, .. } = &self.checkpoints[checkpoint];
        (self.tape, self.engine) = (Tape::new(Reader::at(position)?), engine.clone());
        Ok(())
    }

    pub fn retune(&mut self, policies: Arc<Policies>, prices: Prices) -> Result<(), ReadError> {
        let now = self.snapshot().now;
        self.checkpoints[0].engine.retune(policies, prices);
        self.index()?;
        self.seek(now).map(drop)
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.engine.snapshot()
    }

    /// The first and last moments, unless it holds nothing.
    pub fn span(&self) -> Option<(Time, Time)> {
        self.span
    }

    /// Moves to the last observation at or before `to`. Returns whether the snapshot changed.
    pub fn seek(&mut self, to: Time) -> Result<bool, ReadError> {
        let (now, nearest) = (self.snapshot().now, self.checkpoints.iter().rposition(|it| it.at <= to).unwrap_or(0));
        let mut has_changed = to < now || self.checkpoints[nearest].at > now;
        if has_changed {
            self.restore(nearest)?;
        }
        while let Some(observation) = self.tape.next_if(|next| next.at <= to)? {
            self.engine.apply(&observation);
            has_changed = true;
        }
        Ok(has_changed)
    }

    pub fn event_after(&self, time: Time) -> Option<Time> {
        self.event_times.iter().copied().find(|&at| at > time)
    }

    pub fn event_before(&self, time: Time) -> Option<Time> {
        self.event_times.iter().copied().rfind(|&at| at < time)
    }
}
