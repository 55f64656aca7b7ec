//! The one task that owns the model: it polls, judges, and tells the sinks.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep_until},
};

use super::{QuietKeeper, Sink};
use crate::{
    collect::{
        Allowance, Budget, Clock, Meter, Poller, Purpose, Schedule, Spending, Watch,
        plan::{self, Census},
        rest::{self, Rests},
    },
    config::Config,
    engine::Engine,
    model::{
        Aspect, Change, Event, Fact, Focus, Mode, Observation, Resource, Rule, Seconds, Silence, Snapshot, Survey,
        TargetId, Text, Time,
    },
    rules::Policies,
    services::permissions,
};

/// How often the schedule is consulted when nothing is happening.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long answers gather before they are judged together.
const GATHERING: Duration = Duration::from_millis(100);
const TICK: Seconds = 5;
/// How long a report goes on reading details, when there are more than their quotas let through at once.
const DETAILS_WAIT: Duration = Duration::from_secs(4);
/// How long a report waits for an optional service that has never answered.
const SILENCE_WAIT: Duration = Duration::from_millis(2500);
/// How long a report goes on looking for workers and for what changed.
const SUSPECTS_WAIT: Duration = Duration::from_secs(10);
/// The share by which the forecast cost must change to be worth a new plan.
const COST_CHANGE: f64 = 0.03;

pub struct Setup {
    pub mode: Mode,
    pub clock: Clock,
    pub meter: Meter,
    pub watches: Vec<Watch>,
    pub policies: Arc<Policies>,
    pub spending: Spending,
}

pub enum Command {
    Focus(Focus),
    /// Read what the audit needs too, from now on.
    Audit,
    Note(Text),
    Silence(Box<Silence>),
    /// Watch this target too.
    Add(Box<Watch>),
    /// Run this beside the loop. What it learns is no part of the model.
    Spawn(BoxFuture<'static, ()>),
    Retune(Box<Config>),
    /// Run this on the engine, as it stands.
    Inspect(Box<dyn FnOnce(&Engine) + Send>),
}

pub struct Session {
    engine: Engine,
    poller: Poller,
    sinks: Vec<Box<dyn Sink>>,
    keeper: QuietKeeper,
    clock: Clock,
    meter: Meter,
    budget: Budget,
    /// What the routine reads of the plan in force cost a day.
    planned: f64,
    purpose: Purpose,
    focus: Focus,
    auditing: bool,
    last_tick: Time,
    rests: Rests,
}

impl Session {
    pub fn new(setup: Setup, purpose: Purpose, sinks: Vec<Box<dyn Sink>>) -> Self {
        let Setup { mode, clock, meter, watches, policies, spending } = setup;
        let mut session = Self {
            engine: Engine::new(mode, policies, spending.prices),
            poller: Poller::default(),
            keeper: QuietKeeper::default(),
            budget: Budget::new(spending, clock.now()),
            planned: 0.0,
            last_tick: clock.now(),
            rests: Rests::new(),
            focus: Focus::default(),
            auditing: purpose == Purpose::Audit,
            sinks,
            clock,
            meter,
            purpose,
        };
        session.observe(Fact::Watching(watches.iter().map(|watch| watch.label.clone()).collect()));
        watches.into_iter().enumerate().for_each(|(target, watch)| session.start(target, watch));
        session
    }

    pub fn keeping(self, keeper: QuietKeeper) -> Self {
        Self { keeper, ..self }
    }

    fn start(&mut self, target: TargetId, watch: Watch) {
        for id in &watch.selection.named {
            self.observe(Fact::Named { target, id: id.clone() });
        }
        self.poller.add(watch);
    }

    pub fn into_engine(self) -> Engine {
        self.engine
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.engine.snapshot()
    }

    /// Polls, and obeys commands, until their sender has gone.
    pub async fn run(mut self, mut commands: UnboundedReceiver<Command>) {
        loop {
            tokio::select! {
                command = commands.recv() => match command {
                    Some(command) => self.obey(command),
                    None => return,
                },
                _ = self.step() => {}
            }
        }
    }

    pub fn obey(&mut self, command: Command) {
        self.poller.reconsider();
        match command {
            Command::Focus(focus) => self.focus = focus,
            Command::Spawn(work) => drop(tokio::spawn(work)),
            Command::Add(watch) => {
                self.observe(Fact::Added(watch.label.clone()));
                self.start(self.snapshot().targets.len() - 1, *watch);
            }
            Command::Silence(silence) => self.keeper.add(*silence),
            Command::Inspect(look) => look(&self.engine),
            Command::Audit => self.auditing = true,
            Command::Note(text) => self.observe(Fact::Note(text)),
            Command::Retune(config) => {
                self.budget.spending = config.spending;
                self.engine.retune(Arc::clone(&config.policies), config.spending.prices);
                self.engine.news().iter().for_each(log);
                self.sinks.iter_mut().for_each(|sink| sink.retuned(&config, &self.engine));
            }
        }
        self.settle();
    }

    /// Starts what is due and waits for news. Returns whether the snapshot changed. Nothing is lost if it is cancelled.
    pub async fn step(&mut self) -> bool {
        self.launch();
        let mut deadline = Instant::now() + if self.purpose == Purpose::Watch { HEARTBEAT } else { GATHERING };
        loop {
            if self.poller.has_answers() {
                deadline = deadline.min(Instant::now() + GATHERING);
                if self.poller.is_idle() {
                    break;
                }
            }
            tokio::select! {
                biased;
                () = sleep_until(deadline) => break,
                () = self.poller.gather() => {}
            }
        }
        let (changed, now) = (self.absorb_answers(), self.clock.now());
        // A watcher's first load is planned for and costed as it arrives.
        let is_starting = self.purpose == Purpose::Watch && self.snapshot().has_watched_under(TICK, now);
        let is_time = (now - self.last_tick).abs() >= TICK || (changed && is_starting);
        if is_time {
            self.tick();
        }
        if changed || is_time {
            self.settle();
        }
        changed || is_time
    }

    /// Reads everything once, or as much as can be read in `limit`.
    pub async fn complete(&mut self, limit: Duration) -> &Snapshot {
        let started = Instant::now();
        loop {
            self.launch();
            if !self.poller.has_answers() && (self.poller.is_idle() || self.has_enough(started.elapsed())) {
                self.abandon("it was not waited for, since a report can do without it");
                break;
            }
            if tokio::time::timeout_at(started + limit, self.step()).await.is_err() {
                self.absorb_answers();
                self.abandon("it had not finished by the deadline; raise --timeout, or watch less");
                break;
            }
        }
        self.absorb_answers();
        self.observe(Fact::Finished);
        self.tick();
        self.settle();
        self.snapshot()
    }

    fn abandon(&mut self, reason: &str) {
        self.poller.abandon(self.engine.snapshot().iter().filter(|_| self.purpose != Purpose::Audit), reason);
    }

    /// Reads all that is due on a clock that stands still.
    pub async fn catch_up(&mut self) {
        loop {
            self.launch();
            if self.poller.is_idle() && !self.poller.has_answers() {
                break;
            }
            self.step().await;
        }
        self.tick();
        self.settle();
    }

    /// Leaves each resource that was just read, and is well, unread until the time that `until` gives.
    pub fn rest(&mut self, until: impl Fn(&Resource) -> Time) {
        let now = Some(self.clock.now());
        for resource in self.engine.snapshot().iter() {
            if resource.read(Aspect::Metrics).succeeded == now && rest::may_rest(resource) {
                self.rests.insert(resource.id.clone(), until(resource));
            }
        }
    }

    /// A service that cannot be reached, as from a private network, must not hold every report up.
    fn has_enough(&self, elapsed: Duration) -> bool {
        let can_spare = |target: TargetId, survey: Survey| match survey {
            _ if self.snapshot().targets[target].needs(survey) => false,
            Survey::Tags => !self.engine.policies().use_tags(),
            Survey::Alarms | Survey::ScalingPolicies | Survey::Trail if elapsed >= SUSPECTS_WAIT => true,
            _ => !self.meter.has_had_answer(permissions::survey_operation(survey)),
        };
        // One that looked odd at a glance has no verdict without the rest of its metrics, unless its counts show a stall.
        let is_judged = |it: &Resource| {
            let has_tried = [Aspect::Metrics, Aspect::Activity].iter().any(|&aspect| it.read(aspect).tried.is_some());
            let wants_more = it.verdict.wants.contains(&Aspect::Metrics) && it.lacks(Aspect::Metrics);
            let is_stalled = it.verdict.pending.iter().any(|finding| finding.rule == Rule::Stalled);
            !it.verdict.is_loading() || (has_tried && (!wants_more || is_stalled))
        };
        self.purpose != Purpose::Audit
            && elapsed >= SILENCE_WAIT
            && self.poller.has_only_extras(can_spare, elapsed >= DETAILS_WAIT)
            && self.snapshot().iter().all(is_judged)
    }

    fn launch(&mut self) {
        let allowance = if self.purpose == Purpose::Watch { self.budget.allowance() } else { Allowance::Everything };
        let (snapshot, now) = (self.engine.snapshot(), self.clock.now());
        self.poller.launch(&Schedule {
            snapshot,
            now,
            purpose: self.purpose,
            focus: &self.focus,
            auditing: self.auditing,
            needs_tags: self.engine.policies().use_tags(),
            skips_trail: self.engine.policies().skips_trail,
            allowance,
            rests: &self.rests,
        });
    }

    fn absorb_answers(&mut self) -> bool {
        let mut answers: Vec<_> =
            self.sinks.iter_mut().flat_map(|sink| std::iter::from_fn(|| sink.recalled())).collect();
        answers.extend(self.poller.take_answers());
        let any = !answers.is_empty();
        for fact in answers {
            self.observe(fact);
        }
        any
    }

    fn tick(&mut self) {
        let usage = self.meter.usage();
        self.last_tick = self.clock.now();
        self.budget.account(self.last_tick, self.budget.spending.prices.of(usage), self.planned);
        // The past is bought once, so no plan can make it cheaper.
        let census = if self.snapshot().mode == Mode::Past {
            Census::default()
        } else {
            Census::of(self.snapshot(), &self.focus)
        };
        let pace = plan::pace(&census, &self.budget);
        let old = &self.engine.snapshot().pace;
        self.planned = pace.usd_per_day - self.budget.unplanned();
        if pace.cadences != old.cadences || (pace.usd_per_day - old.usd_per_day).abs() > COST_CHANGE * old.usd_per_day {
            self.observe(Fact::Planned(pace));
        }
        self.observe(Fact::Tick { usage, skew: self.clock.skew() });
    }

    pub fn observe(&mut self, fact: Fact) {
        let observation = Observation { at: self.clock.now(), fact };
        self.engine.apply(&observation);
        self.poller.note_changes(self.engine.touched());
        self.engine.news().iter().for_each(log);
        self.sinks.iter_mut().for_each(|sink| sink.observed(&observation, &self.engine));
    }

    fn settle(&mut self) {
        let quiet = self.keeper.quiet(self.engine.snapshot(), self.engine.policies());
        if quiet != *self.snapshot().quiet {
            self.observe(Fact::Quiet(quiet));
        }
        self.sinks.iter_mut().for_each(|sink| sink.settled(&self.engine));
    }
}

fn log(event: &Event) {
    if event.change != Change::Note {
        tracing::info!(change = %event.change, resource = event.resource.as_ref().map(|id| id.name.as_str()), "{}", event.text);
    }
}
