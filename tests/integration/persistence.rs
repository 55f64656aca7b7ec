//! A verdict cannot be talked out of an alarm: not by time, nor by missing data, nor by another fault.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use proptest::{prelude::*, test_runner::RngSeed};
use queuewatch::{
    app::{Session, Setup},
    collect::{Answer, Backend, Clock, Purpose},
    model::{
        Aspect, DAY, Failure, Found, HOUR, Kind, LogLines, MINUTE, Reply, Resource, Rule, Seconds, Series, Snapshot,
        State, Survey, Text, Time, Window, Write,
    },
    services::{self, Query},
    sim::{Load, Node},
};

use crate::support::{
    habits::{Habit, INJURIES, Injury, NAME, injured},
    simulated::{START, paused, report, run_until, setup, verdict},
};

/// CloudWatch with one series, or all, missing after a moment or running late.
struct Lossy {
    backend: Arc<dyn Backend>,
    clock: Clock,
    loss: Loss,
}

#[derive(Clone, Copy, Debug)]
struct Loss {
    series: Option<&'static str>,
    from: Time,
    delay: Seconds,
}

impl Backend for Lossy {
    fn survey<'a>(&'a self, survey: Survey, account: &'a Text) -> Answer<'a, Found> {
        self.backend.survey(survey, account)
    }

    fn read<'a>(&'a self, resource: &'a Resource, aspect: Aspect) -> Answer<'a, Reply> {
        self.backend.read(resource, aspect)
    }

    fn metrics<'a>(&'a self, window: Window, queries: &'a [Query]) -> Answer<'a, Vec<Result<Series, Failure>>> {
        let Loss { series: lost, from, delay } = self.loss;
        let end = from.max(self.clock.now() - delay);
        let cut = move |(query, series): (&Query, Result<Series, Failure>)| {
            let (whole, mut kept) = (series?, Series::empty(window));
            let is_kept = |&(at, _): &(Time, f64)| at < end || lost.is_some_and(|lost| lost != query.spec.name);
            whole.points().filter(is_kept).for_each(|(at, value)| kept.insert(window, at, value));
            Ok(kept)
        };
        self.backend
            .metrics(window, queries)
            .map(move |answer| Ok(queries.iter().zip(answer?).map(cut).collect()))
            .boxed()
    }

    fn writes(&self, from: Time, to: Time) -> Answer<'_, Vec<Write>> {
        self.backend.writes(from, to)
    }

    fn errors<'a>(&'a self, group: &'a str, from: Time, to: Time) -> Answer<'a, LogLines> {
        self.backend.errors(group, from, to)
    }
}

fn lossy(node: Node, seed: u64, speed: f64, loss: Loss) -> Setup {
    let mut setup = setup(vec![node], seed, speed);
    setup.watches[0].backend =
        Arc::new(Lossy { backend: Arc::clone(&setup.watches[0].backend), clock: setup.clock.clone(), loss });
    setup
}

/// Every fault on every habit that it can befall.
fn cases() -> Vec<(Injury, Habit)> {
    INJURIES.into_iter().flat_map(|injury| injury.habits.iter().map(move |&habit| (injury, habit))).collect()
}

fn state(snapshot: &Snapshot, kind: Kind) -> State {
    verdict(snapshot, kind, NAME).map_or(State::Unknown, |verdict| verdict.state)
}

/// Each series that the subject is judged by, and then all of them.
fn series_of(snapshot: &Snapshot) -> Vec<Option<&'static str>> {
    let keys = snapshot.iter().flat_map(services::wanted);
    keys.map(|key| services::spec(key.metric).map(|spec| spec.name)).chain([None]).collect()
}

/// Runs until `end`, and fails if the subject is never in trouble, or leaves it.
fn assert_holds(setup: Setup, kind: Kind, end: Seconds, context: &str) {
    paused(async {
        let mut session = Session::new(setup, Purpose::Watch, Vec::new());
        let raised = run_until(&mut session, end, |snapshot| state(snapshot, kind).is_trouble()).await;
        let left = run_until(&mut session, end, |snapshot| !state(snapshot, kind).is_trouble()).await;
        let events: Vec<_> = session
            .snapshot()
            .timeline
            .events()
            .map(|it| (it.at.epoch_seconds() - START, it.change, it.finding))
            .collect();
        assert!(raised < HOUR && left >= end, "{context}: raised at {raised}s, left at {left}s: {events:?}");
    });
}

#[test]
fn a_fault_that_lasts_two_days_never_resolves() {
    for (seed, (injury, habit)) in (0..).zip(cases()) {
        let retention = [60, 900, 4 * 3600, 4 * 86_400][seed as usize % 4];
        let retention = if habit == Habit::OnATimer { 86_400 } else { retention };
        let node = injured(habit, injury, seed, 5.0..f64::MAX).set(|queue| queue.retention = retention);
        assert_holds(
            setup(vec![node], seed, 240.0),
            habit.kind(),
            2 * DAY,
            &format!("{}, {habit:?}, retention {retention}", injury.name),
        );
    }
}

#[test]
fn without_any_one_series_a_cold_start_never_calls_trouble_ok() {
    let mut wrong = Vec::new();
    for (seed, (injury, habit)) in (0..).zip(cases()) {
        let node = injured(habit, injury, seed, -70.0..f64::MAX);
        let whole = report(vec![node.clone()], seed, Purpose::Report);
        assert!(state(&whole, habit.kind()).is_trouble(), "{}, {habit:?}", injury.name);
        for (series, delay) in series_of(&whole).into_iter().flat_map(|series| [(series, 25 * MINUTE), (series, DAY)]) {
            let setup = lossy(node.clone(), seed, 1.0, Loss { series, from: Time::default(), delay });
            let seen = paused(async {
                state(
                    Session::new(setup, Purpose::Report, Vec::new()).complete(Duration::from_secs(45)).await,
                    habit.kind(),
                )
            });
            wrong.extend((seen == State::Ok).then(|| format!("{}, {habit:?}, {series:?} {delay}s late", injury.name)));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(7), max_shrink_iters: 0, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn losing_or_delaying_any_series_never_ends_an_alert(
        case in 0..cases().len(), series in any::<prop::sample::Index>(), delay in 5 * MINUTE..6 * HOUR, seed in 0..1000_u64,
    ) {
        let (injury, habit) = cases()[case];
        let node = injured(habit, injury, seed, -70.0..f64::MAX);
        let series = *series.get(&series_of(&report(vec![node.clone()], seed, Purpose::Report)));
        let loss = Loss { series, from: START.into(), delay };
        assert_holds(lossy(node, seed, 120.0, loss), habit.kind(), 5 * HOUR, &format!("{}, {habit:?}, {loss:?}", injury.name));
    }

    #[test]
    fn whatever_stops_for_good_is_soon_in_trouble_and_stays_so(case in 0..STOPS.len(), rate in 1.0..40.0_f64, seed in 0..1000_u64) {
        let (kind, is_producer) = STOPS[case];
        let stop = move |load: &mut Load| if is_producer { load.rate = 0.0 } else { load.workers = 0.0 };
        let node = Node::new(kind, NAME, move |minute| Load::steady(rate, 0.5).except(minute, 5.0..f64::MAX, stop));
        let node = if kind == Kind::TableStream { node.consumed_by("worker", |_| ()) } else { node };
        assert_holds(setup(vec![node], seed, 120.0), kind, 5 * HOUR, &format!("{kind}, producer: {is_producer}, {rate}/s"));
    }

    #[test]
    fn two_faults_give_two_findings(pair in 0..PAIRS.len(), first in 35.0..100.0_f64, second in 35.0..100.0_f64, seed in 0..1000_u64) {
        let (kind, [(one, change), (other, other_change)]) = PAIRS[pair];
        let script = move |minute| {
            Load::steady(if kind == Kind::Queue { 8.0 } else { 600.0 }, 0.5).except(minute, -first..1.0, change).except(minute, -second..1.0, other_change)
        };
        let late = move |minute| Load::steady(600.0, 0.5).except(minute, -first..1.0, |load| load.is_blocked = one == Rule::ShardStuck);
        let node = Node::new(kind, NAME, script);
        let snapshot = report(vec![if one == Rule::ShardStuck { node.read_by("archive", late) } else { node }], seed, Purpose::Report);
        let found: Vec<Rule> = verdict(&snapshot, kind, NAME).unwrap().alerts().map(|alert| alert.rule).collect();
        prop_assert!(found.contains(&one) && found.contains(&other), "{one} and {other} gave {found:?}");
    }
}

/// Each kind, and whether it is its producer that stops or its consumer.
const STOPS: [(Kind, bool); 10] = [
    (Kind::Queue, true),
    (Kind::Queue, false),
    (Kind::Stream, true),
    (Kind::Stream, false),
    (Kind::TableStream, true),
    (Kind::TableStream, false),
    (Kind::Topic, true),
    (Kind::Rule, true),
    (Kind::ScheduleGroup, true),
    (Kind::ConsumerGroup, false),
];

type Fault = (Rule, fn(&mut Load));

const PAIRS: [(Kind, [Fault; 2]); 4] = [
    (
        Kind::Stream,
        [(Rule::ReaderGone, |load| load.workers = 0.0), (Rule::WriteThrottled, |load| load.hot_rate = 1500.0)],
    ),
    (Kind::Stream, [(Rule::ShardStuck, |_| ()), (Rule::ReaderGone, |load| load.workers = 0.0)]),
    (Kind::Queue, [(Rule::NoisyTenant, |load| load.hot_rate = 40.0), (Rule::Divergence, |load| load.failing = 0.35)]),
    (
        Kind::Queue,
        [(Rule::NoisyGroups, |load| load.hot_rate = 40.0), (Rule::ConsumersStopped, |load| load.workers = 0.0)],
    ),
];
