//! All the simulated resources, moving on together.

use std::collections::{HashMap, VecDeque};

use fastrand::Rng;

use super::{
    Load, Node, STEP,
    queue::{Queue, Shift},
    relay::Relay,
    scaler::Scaler,
    stream::Stream,
    tape::Tape,
};
use crate::model::{Counts, DAY, HOUR, Kind, MINUTE, ResourceId, Seconds, Settings, Time};

/// How much has already happened at the start.
const HISTORY: Seconds = 3 * HOUR + 10 * MINUTE;

/// This share of SQS's replies is current. The rest come from one of some hosts, each of which counts once a minute.
const CURRENT_REPLIES: f64 = 0.25;
const HOSTS: u64 = 8;

pub struct World {
    pub parts: Vec<Part>,
    index: HashMap<ResourceId, usize>,
    start: Time,
    now: Time,
    history: Seconds,
    random: Rng,
}

pub struct Part {
    pub node: Node,
    pub load: Load,
    pub tape: Tape,
    /// When the mapping, rule or pipe was last turned on or off.
    pub switched_at: Time,
    machine: Machine,
    /// Messages from upstream, for the next step.
    inbox: u64,
    scaler: Scaler,
    /// A queue's counts at each of the last steps, newest first.
    counted: VecDeque<Counts>,
}

#[expect(clippy::large_enum_variant, reason = "most parts are queues")]
enum Machine {
    Queue(Queue),
    Stream(Stream),
    Relay(Relay),
}

impl Part {
    pub fn counts(&self) -> Option<Counts> {
        let now = self.tape.now().epoch_seconds();
        let mut random = Rng::with_seed(self.node.seed() ^ now as u64);
        let counts_at = Rng::with_seed(self.node.seed() + random.u64(..HOSTS)).i64(0..MINUTE);
        let age = if random.f64() < CURRENT_REPLIES { 0 } else { (now - counts_at).rem_euclid(MINUTE) };
        self.counted.get((age / STEP) as usize).or(self.counted.back()).copied()
    }
}

impl World {
    pub fn new(nodes: Vec<Node>, seed: u64, start: Time) -> Self {
        let history = HISTORY + nodes.iter().map(|node| node.days * DAY).max().unwrap_or(0);
        let now = start.floor(MINUTE) - history;
        let part = |node: Node| {
            let machine = match node.id.kind {
                Kind::Queue => Machine::Queue(Queue::default()),
                Kind::Stream | Kind::TableStream => Machine::Stream(Stream::default()),
                _ => Machine::Relay(Relay::default()),
            };
            let tape = Tape::keeping(history.max(DAY), node.seed());
            Part {
                node,
                load: Load::idle(),
                tape,
                switched_at: now,
                machine,
                inbox: 0,
                scaler: Scaler::default(),
                counted: VecDeque::new(),
            }
        };
        let index = nodes.iter().enumerate().map(|(index, node)| (node.id.clone(), index)).collect();
        Self { parts: nodes.into_iter().map(part).collect(), index, start, now, history, random: Rng::with_seed(seed) }
    }

    pub fn get(&self, id: &ResourceId) -> Option<&Part> {
        Some(&self.parts[*self.index.get(id)?]).filter(|part| part.load.exists)
    }

    pub fn time_at(&self, minute: f64) -> Time {
        self.start + (minute * MINUTE as f64) as Seconds
    }

    pub fn minute_at(&self, at: Time) -> f64 {
        (at - self.start) as f64 / MINUTE as f64
    }

    pub fn advance_to(&mut self, now: Time) {
        // Nothing older than the history can be seen, so a long sleep need not be lived through.
        self.now = self.now.max(now.floor(MINUTE) - self.history);
        while self.now + STEP <= now {
            self.now = self.now + STEP;
            for index in 0..self.parts.len() {
                for (queue, count, is_dead) in self.step(index) {
                    let Some(part) = self.index.get(&queue).map(|&index| &mut self.parts[index]) else { continue };
                    match &mut part.machine {
                        Machine::Queue(queue) if is_dead => queue.accept(self.now, count),
                        _ => part.inbox += count,
                    }
                }
            }
        }
    }

    fn step(&mut self, index: usize) -> Vec<(ResourceId, u64, bool)> {
        let (now, minute) = (self.now, self.minute_at(self.now));
        let pulled = self.pulled_by(&self.parts[index].node);
        let Part { node, load, tape, switched_at, machine, inbox, scaler, counted } = &mut self.parts[index];
        let was_off = std::mem::replace(load, (node.script)(minute)).is_off;
        if was_off != load.is_off {
            *switched_at = now;
        }
        tape.wind_to(now);
        match (machine, &node.settings) {
            _ if !load.exists => {
                tape.erase();
                Vec::new()
            }
            (Machine::Queue(queue), Some(Settings::Queue(settings))) => {
                if node.is_autoscaled {
                    load.workers = scaler.workers(now, *load, queue.counts().visible.unwrap_or(0));
                }
                let mut shift = Shift {
                    now,
                    load: *load,
                    settings,
                    mapping: node.mapping.as_ref(),
                    tape,
                    random: &mut self.random,
                };
                let dead = queue.step(&mut shift, std::mem::take(inbox));
                counted.truncate((MINUTE / STEP) as usize);
                counted.push_front(queue.counts());
                settings
                    .redrive
                    .iter()
                    .filter(|_| dead > 0)
                    .map(|redrive| (redrive.queue.clone(), dead, true))
                    .collect()
            }
            (Machine::Stream(stream), settings) => {
                let shards = if let Some(Settings::Stream(settings)) = settings { settings.open_shards } else { 1 };
                let readers: Vec<_> = node.readers.iter().map(|(name, script)| (name, script(minute))).collect();
                stream.step(*load, &readers, shards, tape, &mut self.random);
                node.mapping.iter().for_each(|mapping| stream.invoke(*load, mapping, tape));
                Vec::new()
            }
            (Machine::Relay(relay), _) => relay.step(node, *load, pulled, tape, &mut self.random),
            _ => Vec::new(),
        }
    }

    fn pulled_by(&self, node: &Node) -> u64 {
        let Some(Settings::Pipe(pipe)) = &node.settings else { return 0 };
        match pipe.source.resource().and_then(|source| self.get(source)) {
            Some(Part { machine: Machine::Queue(queue), .. }) => queue.deleted,
            _ => 0,
        }
    }
}
