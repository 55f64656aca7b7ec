//! Random faults, keys, resizes and sleeps through the pollers, the engine and the screens.

use std::{
    future::{pending, ready},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use proptest::{prelude::*, test_runner::RngSeed};
use queuewatch::{
    app::{Command, Session},
    collect::{Backend, Purpose},
    digest::Digest,
    model::{
        Aspect, Change, Failure, Fault, Found, LogLines, Operation, Reply, Resource, Series, Snapshot, State, Survey,
        Text, Time, Window, Write,
    },
    services::Query,
    sim,
    ui::{Action, Input, Keys},
};
use strum::IntoEnumIterator;

use crate::support::simulated::{START, app, paused, run_until, setup, text};

/// Which calls fail, and how: with a cause, or by never answering until it is lifted.
type Injected = Option<(Operation, Option<Fault>)>;

struct Faulty(Arc<dyn Backend>, Arc<Mutex<Injected>>);

type Answer<'a, T> = BoxFuture<'a, Result<T, Failure>>;

impl Faulty {
    fn pass<'a, T: Send + 'a>(&self, operation: Operation, call: impl FnOnce() -> Answer<'a, T>) -> Answer<'a, T> {
        match *self.1.lock().unwrap() {
            Some((failing, cause)) if [operation, Operation::AssumeRole].contains(&failing) => {
                let failure = Failure::new(operation, cause.unwrap_or(Fault::Timeout), "injected");
                let silence =
                    tokio::time::timeout(Duration::from_secs(if cause.is_some() { 0 } else { 10 }), pending::<()>());
                silence.then(|_| ready(Err(failure))).boxed()
            }
            _ => call(),
        }
    }
}

impl Backend for Faulty {
    fn survey<'a>(&'a self, survey: Survey, account: &'a Text) -> Answer<'a, Found> {
        self.pass(Operation::ListQueues, || self.0.survey(survey, account))
    }

    fn read<'a>(&'a self, resource: &'a Resource, aspect: Aspect) -> Answer<'a, Reply> {
        self.pass(Operation::GetQueueAttributes, || self.0.read(resource, aspect))
    }

    fn metrics<'a>(&'a self, window: Window, queries: &'a [Query]) -> Answer<'a, Vec<Result<Series, Failure>>> {
        self.pass(Operation::GetMetricData, || self.0.metrics(window, queries))
    }

    fn writes(&self, from: Time, to: Time) -> Answer<'_, Vec<Write>> {
        self.pass(Operation::LookupEvents, || self.0.writes(from, to))
    }

    fn errors<'a>(&'a self, group: &'a str, from: Time, to: Time) -> Answer<'a, LogLines> {
        self.0.errors(group, from, to)
    }
}

#[derive(Clone, Debug)]
enum Step {
    Fault(Injected),
    Key(Action),
    Resize(u16, u16),
    Wait(i64),
    /// The machine sleeps, so that time passes and nothing runs.
    Sleep(u64),
}

fn step() -> impl Strategy<Value = Step> {
    // `AssumeRole` stands for every call.
    let operations = prop::sample::select(vec![
        Operation::ListQueues,
        Operation::GetQueueAttributes,
        Operation::GetMetricData,
        Operation::AssumeRole,
    ]);
    let causes = prop::sample::select(vec![
        None,
        Some(Fault::Denied),
        Some(Fault::Throttled),
        Some(Fault::Expired),
        Some(Fault::Service),
    ]);
    prop_oneof![
        2 => prop::option::of((operations, causes)).prop_map(Step::Fault),
        8 => prop::sample::select(Action::iter().collect::<Vec<_>>()).prop_map(Step::Key),
        2 => (0..200_u16, 0..60_u16).prop_map(|(width, height)| Step::Resize(width, height)),
        3 => (1..240_i64).prop_map(Step::Wait),
        1 => (200..5000_u64).prop_map(Step::Sleep),
    ]
}

fn assert_nothing_stale_is_ok(snapshot: &Snapshot) {
    for resource in snapshot.iter().filter(|resource| resource.verdict.state < State::Unknown) {
        let metrics = [Aspect::Metrics, Aspect::Activity]
            .map(|aspect| resource.read(aspect))
            .into_iter()
            .max_by_key(|read| read.tried)
            .unwrap();
        let counts =
            resource.counts.map(|_| (resource.read(Aspect::Settings), snapshot.max_age(|cadence| cadence.counts)));
        let metrics =
            (!resource.verdict.is_from_counts).then_some((metrics, snapshot.max_age(|cadence| cadence.metrics)));
        for (read, limit) in counts.into_iter().chain(metrics) {
            // Ages are checked on ticks, five seconds apart.
            assert!(
                read.outage.is_none() && snapshot.now - read.succeeded.unwrap() <= limit + 10,
                "{} is ok on {read:?} at {:?}",
                resource.id,
                snapshot.now
            );
        }
    }
}

async fn run(steps: Vec<Step>) {
    let nodes = sim::demo().into_iter().filter(|node| {
        ["orders", "orders-dlq", "order-events", "webhooks", "old-import", "clicks"].contains(&node.id.name.as_str())
    });
    let (mut setup, fault) = (setup(nodes.collect(), 1, 1.0), Arc::new(Mutex::new(None)));
    setup.watches[0].backend = Arc::new(Faulty(Arc::clone(&setup.watches[0].backend), Arc::clone(&fault)));
    let (clock, mut session) = (setup.clock.clone(), Session::new(setup, Purpose::Watch, Vec::new()));
    let (mut app, mut size) = (app(session.snapshot()), (80, 24));
    for step in steps.into_iter().chain([Step::Fault(None), Step::Wait(330)]) {
        let mut wait = 1;
        match step {
            Step::Fault(next) => *fault.lock().unwrap() = next,
            Step::Key(action) => drop(app.input(Input::Key(Keys::default().of(action).next().unwrap()))),
            Step::Resize(width, height) => size = (width, height),
            Step::Wait(seconds) => wait = seconds,
            Step::Sleep(seconds) => tokio::time::advance(Duration::from_secs(seconds)).await,
        }
        session.obey(Command::Focus(app.focus()));
        let mut seen = session.snapshot().timeline.total();
        run_until(&mut session, clock.now().epoch_seconds() - START + wait, |snapshot| {
            assert_nothing_stale_is_ok(snapshot);
            let new = snapshot.timeline.after(std::mem::replace(&mut seen, snapshot.timeline.total()));
            for id in new.filter(|event| event.change == Change::Resolved).filter_map(|event| event.resource.as_ref()) {
                assert!(snapshot.get(id).unwrap().read(Aspect::Settings).outage.is_none(), "{id} resolved unseen");
            }
            false
        })
        .await;
        app.set_now(clock.now());
        app.show(Arc::new(Digest::new(Arc::new(session.snapshot().clone()))));
        text(&app, size.0, size.1);
    }
    let unrecovered: Vec<_> = session.snapshot().problems().into_iter().filter(|problem| problem.blinding).collect();
    assert!(unrecovered.is_empty(), "{unrecovered:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(5), max_shrink_iters: 0, failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn nothing_panics_nothing_stale_is_ok_and_everything_recovers(steps in prop::collection::vec(step(), 20..50)) {
        paused(run(steps));
    }
}
