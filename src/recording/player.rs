use std::sync::Arc;

use crate::{
    engine::Engine,
    model::{Observation, Prices, Snapshot, Time},
    rules::Policies,
};

/// How many copies of the engine are kept along a recording, at most.
const CHECKPOINTS: usize = 64;

/// Runs a recording through the engine, and moves to any moment in it.
pub struct Player {
    observations: Vec<Observation>,
    /// The engine after each `stride` observations, starting with none.
    checkpoints: Vec<Engine>,
    stride: usize,
    engine: Engine,
    position: usize,
    event_times: Vec<Time>,
}

impl Player {
    /// Plays the whole recording once, which leaves it at its end.
    pub fn new(blank: Engine, observations: Vec<Observation>) -> Self {
        let stride = (observations.len() / CHECKPOINTS).max(100);
        let mut player = Self {
            observations,
            checkpoints: vec![blank.clone()],
            stride,
            engine: blank,
            position: 0,
            event_times: Vec::new(),
        };
        player.index();
        player
    }

    fn index(&mut self) {
        self.checkpoints.truncate(1);
        (self.engine, self.position) = (self.checkpoints[0].clone(), 0);
        self.event_times.clear();
        for (index, observation) in self.observations.iter().enumerate() {
            let seen = self.engine.snapshot().timeline.total();
            self.engine.apply(observation);
            if self.engine.snapshot().timeline.total() > seen {
                self.event_times.push(observation.at);
            }
            if (index + 1) % self.stride == 0 {
                self.checkpoints.push(self.engine.clone());
            }
        }
        self.position = self.observations.len();
    }

    pub fn retune(&mut self, policies: Arc<Policies>, prices: Prices) {
        let now = self.snapshot().now;
        self.checkpoints[0].retune(policies, prices);
        self.index();
        self.seek(now);
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.engine.snapshot()
    }

    /// The first and last moments.
    pub fn span(&self) -> (Time, Time) {
        let at = |observation: Option<&Observation>| observation.map(|observation| observation.at).unwrap_or_default();
        (at(self.observations.first()), at(self.observations.last()).max(at(self.observations.first())))
    }

    /// Moves to the last observation at or before `to`. Returns whether the snapshot changed.
    pub fn seek(&mut self, to: Time) -> bool {
        let target = self.observations.partition_point(|observation| observation.at <= to);
        let (before, checkpoint) = (self.position, target / self.stride);
        if target < self.position || checkpoint > self.position / self.stride {
            (self.engine, self.position) = (self.checkpoints[checkpoint].clone(), checkpoint * self.stride);
        }
        self.observations[self.position..target].iter().for_each(|observation| self.engine.apply(observation));
        self.position = target;
        before != target
    }

    pub fn event_after(&self, time: Time) -> Option<Time> {
        self.event_times.iter().copied().find(|&at| at > time)
    }

    pub fn event_before(&self, time: Time) -> Option<Time> {
        self.event_times.iter().copied().rfind(|&at| at < time)
    }
}
