//! Simulated queues and streams that behave as real ones do when nothing is wrong, and the faults that befall them.

use std::f64::consts::TAU;

use fastrand::Rng;
use queuewatch::{
    model::{Kind, Rule},
    sim::{Load, Node},
};

pub const NAME: &str = "subject";
const MINUTES_A_DAY: f64 = 1440.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    /// A fixed pool, with a daily rhythm.
    Pool,
    /// It stops for about a minute at each deploy.
    Deployed,
    Autoscaled,
    /// A job sends minutes of traffic at once, every hour.
    Bursty,
    /// A few deliveries in a hundred fail and are tried again.
    Retrying,
    /// It runs for a few minutes in each quarter of an hour.
    OnATimer,
    Function,
    /// It polls briefly, and sleeps for up to a minute when it finds nothing.
    Napping,
    /// Each worker takes several messages at once, as Celery's and Dramatiq's do.
    Prefetching,
    /// Tasks are held in flight for minutes until they are due.
    CountingDown,
    /// Failed work is deleted and sent again with a delay.
    Resending,
    Stream,
    TableStream,
}

impl Habit {
    pub const ALL: [Self; 13] = [
        Self::Pool,
        Self::Deployed,
        Self::Autoscaled,
        Self::Bursty,
        Self::Retrying,
        Self::OnATimer,
        Self::Function,
        Self::Napping,
        Self::Prefetching,
        Self::CountingDown,
        Self::Resending,
        Self::Stream,
        Self::TableStream,
    ];

    pub fn kind(self) -> Kind {
        match self {
            Self::Stream => Kind::Stream,
            Self::TableStream => Kind::TableStream,
            _ => Kind::Queue,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Injury {
    pub name: &'static str,
    pub cause: Rule,
    pub habits: &'static [Habit],
    pub change: fn(&mut Load),
}

const WORKERS: &[Habit] = &[
    Habit::Pool,
    Habit::Deployed,
    Habit::Autoscaled,
    Habit::Bursty,
    Habit::Retrying,
    Habit::Napping,
    Habit::Prefetching,
];
const FIXED: &[Habit] = &[Habit::Pool, Habit::Deployed, Habit::Retrying, Habit::Prefetching];

pub const INJURIES: [Injury; 13] = [
    Injury {
        name: "consumers stop",
        cause: Rule::ConsumersStopped,
        habits: WORKERS,
        change: |load| load.workers = 0.0,
    },
    Injury { name: "workers hang", cause: Rule::ConsumersStopped, habits: FIXED, change: |load| load.is_hung = true },
    Injury {
        name: "failed work is sent again",
        cause: Rule::RetryChurn,
        habits: &[Habit::Resending],
        change: |load| load.failing = 0.8,
    },
    Injury {
        name: "a timer misses its runs",
        cause: Rule::ConsumersStopped,
        habits: &[Habit::OnATimer],
        change: |load| load.workers = 0.0,
    },
    Injury {
        name: "a trigger is turned off",
        cause: Rule::TriggerOff,
        habits: &[Habit::Function],
        change: |load| load.is_off = true,
    },
    Injury {
        name: "every delivery fails",
        cause: Rule::NotDeleting,
        habits: &[Habit::Pool, Habit::Deployed, Habit::Function],
        change: |load| load.failing = 1.0,
    },
    Injury {
        name: "a third of deliveries fail",
        cause: Rule::RetryChurn,
        habits: &[Habit::Pool, Habit::Function],
        change: |load| load.failing = 0.35,
    },
    Injury {
        name: "consumers slow down",
        cause: Rule::ConsumersSlow,
        habits: FIXED,
        change: |load| load.job = 2.5 * load.workers / load.rate,
    },
    Injury {
        name: "producers surge",
        cause: Rule::ProducerSurge,
        habits: FIXED,
        change: |load| load.rate = 2.0 * load.workers / load.job,
    },
    Injury {
        name: "producers go silent",
        cause: Rule::ProducersSilent,
        habits: &[Habit::Pool, Habit::Deployed, Habit::Stream],
        change: |load| load.rate = 0.0,
    },
    Injury {
        name: "a stream's reader stops",
        cause: Rule::ReaderGone,
        habits: &[Habit::Stream],
        change: |load| load.workers = 0.0,
    },
    Injury {
        name: "a shard is stuck",
        cause: Rule::ShardStuck,
        habits: &[Habit::Stream, Habit::TableStream],
        change: |load| load.is_blocked = true,
    },
    Injury {
        name: "a reader slows down",
        cause: Rule::StreamLagging,
        habits: &[Habit::Stream, Habit::TableStream],
        change: |load| load.job = 2.5 * load.workers / load.rate,
    },
];

/// A resource with a habit, at a rate and a phase that the seed chooses. `injure` is given each minute's load.
pub fn subject(habit: Habit, name: &str, seed: u64, injure: impl Fn(&mut Load, f64) + Send + Sync + 'static) -> Node {
    let mut random = Rng::with_seed(seed);
    let mut between = |low: f64, high: f64| low * (high / low).powf(random.f64());
    let (rate, job) =
        if habit.kind().is_stream() { (between(50.0, 400.0), 0.1) } else { (between(1.0, 30.0), between(0.5, 4.0)) };
    let (phase, pause) = (between(1.0, MINUTES_A_DAY), between(0.5, 1.5));
    let (nap, prefetch) = (between(5.0, 60.0) as i64, between(2.0, 10.0));
    let (delay, failing, burst) = (between(60.0, 400.0) as i64, between(0.01, 0.06), between(4.0, 10.0));
    let script = move |minute: f64| {
        let clock = minute + phase;
        let rhythm = 1.0 + 0.4 * (TAU * clock / MINUTES_A_DAY).sin() + 0.1 * (clock / 9.0).sin();
        let mut load = Load { rate: rate * rhythm, ..Load::steady(1.25 * rate, job) };
        match habit {
            Habit::Deployed if clock.rem_euclid(170.0) < pause => load.workers = 0.0,
            Habit::Autoscaled => {
                (load.rate, load.workers) =
                    (load.rate * if clock.rem_euclid(200.0) < 40.0 { 2.5 } else { 1.0 }, 5.0 * load.workers);
            }
            Habit::Bursty if clock.rem_euclid(60.0) < 1.0 => load.rate *= burst,
            Habit::Retrying => load.failing = failing,
            Habit::Napping => (load.nap, load.workers) = (nap, 4.0 * load.workers),
            Habit::Prefetching => load.prefetch = prefetch,
            Habit::CountingDown => load.countdown = delay,
            Habit::Resending => (load.failing, load.resends_after) = (failing, Some(delay)),
            Habit::OnATimer => load.workers *= if clock.rem_euclid(15.0) < 3.0 { 6.0 } else { 0.0 },
            _ => {}
        }
        injure(&mut load, minute);
        load
    };
    let node = Node::new(habit.kind(), name, script);
    match habit {
        Habit::Autoscaled => node.autoscaled(),
        Habit::Function | Habit::TableStream => node.consumed_by(&format!("{name}-handler"), |_| ()),
        _ => node,
    }
}

/// The same, with a fault in the minutes `during`.
pub fn injured(habit: Habit, injury: Injury, seed: u64, during: std::ops::Range<f64>) -> Node {
    subject(habit, NAME, seed, move |load, minute| {
        if during.contains(&minute) {
            (injury.change)(load);
        }
    })
}
