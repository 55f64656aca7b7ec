//! The one task that owns the model: it polls, records and judges in turn.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};

use super::{
    Clock, Meter, Purpose, Watch,
    aws::SignIn,
    plan::{self, Census, Spending},
    poller::Poller,
    recording::Recorder,
    schedule::{self, Schedule},
};
use crate::{
    engine::Engine,
    model::{Change, DAY, Event, Fact, Focus, MINUTE, Mode, Observation, Seconds, Snapshot, Text, Time},
    rules::Policies,
};

/// How often the schedule is consulted when nothing is happening.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long answers gather before they are judged together.
const GATHERING: Duration = Duration::from_millis(100);
const TICK: Seconds = 5;

pub struct Setup {
    pub mode: Mode,
    pub clock: Clock,
    pub meter: Meter,
    pub watches: Vec<Watch>,
    pub policies: Arc<Policies>,
    pub spending: Spending,
}

#[derive(Clone, Debug)]
pub enum Command {
    Focus(Focus),
    /// Read what the audit needs too, from now on.
    Audit,
    Note(Text),
    /// Use an MFA code now, before it runs out.
    SignIn(Arc<SignIn>),
    Retune(Arc<Policies>, Spending),
}

pub struct Session {
    engine: Engine,
    poller: Poller,
    recorder: Option<Recorder>,
    clock: Clock,
    meter: Meter,
    spending: Spending,
    purpose: Purpose,
    focus: Focus,
    auditing: bool,
    last_tick: Time,
    /// The step of the schedule in which reads were last launched, if nothing has changed since.
    launched: Option<Time>,
    /// Dollars spent beyond the budget so far.
    debt: f64,
    /// Why recording stopped, until someone has been told.
    recording_error: Option<String>,
}

impl Session {
    pub fn new(setup: Setup, purpose: Purpose, recorder: Option<Recorder>) -> Self {
        let Setup { mode, clock, meter, watches, policies, spending } = setup;
        let named = watches.iter().enumerate().flat_map(|(target, watch)| {
            watch.selection.named.iter().map(move |id| Fact::Named { target, id: id.clone() })
        });
        let opening: Vec<_> = [Fact::Watching(watches.iter().map(|watch| watch.label.clone()).collect())]
            .into_iter()
            .chain(named)
            .collect();
        let mut session = Self {
            engine: Engine::new(mode, policies, spending.prices),
            poller: Poller::new(watches),
            last_tick: clock.now(),
            launched: None,
            focus: Focus::default(),
            auditing: purpose == Purpose::Audit,
            debt: 0.0,
            recording_error: None,
            recorder,
            clock,
            meter,
            spending,
            purpose,
        };
        for fact in opening {
            session.observe(fact);
        }
        session
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.engine.snapshot()
    }

    pub fn take_recording_error(&mut self) -> Option<String> {
        self.recording_error.take()
    }

    pub fn obey(&mut self, command: Command) {
        self.launched = None;
        match command {
            Command::Focus(focus) => self.focus = focus,
            Command::SignIn(sign_in) => drop(tokio::spawn(async move { sign_in.check().await })),
            Command::Audit => self.auditing = true,
            Command::Note(text) => self.observe(Fact::Note(text)),
            Command::Retune(policies, spending) => {
                self.spending = spending;
                self.engine.retune(policies, spending.prices);
            }
        }
    }

    /// Starts what is due and waits for news. Returns whether the snapshot changed. Nothing is lost if it is cancelled.
    pub async fn step(&mut self) -> bool {
        self.launch();
        let mut deadline = Instant::now() + HEARTBEAT;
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
        let changed = self.absorb_answers();
        // The first load is planned for and costed as it arrives.
        let is_starting = self.snapshot().has_watched_under(TICK, self.clock.now());
        let is_time = (self.clock.now() - self.last_tick).abs() >= TICK || (changed && is_starting);
        if is_time {
            self.tick();
        }
        changed || is_time
    }

    /// Reads everything once, or as much as can be read in `limit`.
    pub async fn complete(&mut self, limit: Duration) -> &Snapshot {
        let deadline = Instant::now() + limit;
        loop {
            self.launch();
            if self.poller.is_idle() && !self.poller.has_answers() {
                break;
            }
            if tokio::time::timeout_at(deadline, self.step()).await.is_err() {
                self.absorb_answers();
                self.poller.abandon(self.engine.snapshot());
                self.absorb_answers();
                break;
            }
        }
        self.tick();
        self.snapshot()
    }

    fn launch(&mut self) {
        let (snapshot, now) = (self.engine.snapshot(), self.clock.now());
        // The first load has waits of its own, which end between steps.
        let (step, is_starting) = (now.floor(schedule::STEP), snapshot.has_watched_under(MINUTE, now));
        if self.launched.replace(step) == Some(step) && !is_starting {
            return;
        }
        self.poller.launch(&Schedule {
            snapshot,
            now,
            purpose: self.purpose,
            focus: &self.focus,
            auditing: self.auditing,
        });
    }

    fn absorb_answers(&mut self) -> bool {
        let answers = self.poller.take_answers();
        let any = !answers.is_empty();
        for fact in answers {
            self.observe(fact);
        }
        any
    }

    fn tick(&mut self) {
        let (now, usage) = (self.clock.now(), self.meter.usage());
        let spent = self.spending.prices.of(usage) - self.snapshot().usd_spent;
        let allowed = self.spending.usd_per_day * now.since(self.last_tick) as f64 / DAY as f64;
        (self.debt, self.last_tick) = ((self.debt + spent - allowed).max(0.0), now);
        let pace = plan::pace(&Census::of(self.snapshot(), &self.focus), self.spending, self.debt);
        if pace != self.snapshot().pace {
            self.observe(Fact::Planned(pace));
        }
        self.observe(Fact::Tick { usage, skew: self.clock.skew() });
        if let Some(Err(error)) = self.recorder.as_mut().map(|recorder| recorder.flush(&self.engine)) {
            self.recorder = None;
            self.recording_error = Some(format!("recording stopped: {error}"));
        }
    }

    fn observe(&mut self, fact: Fact) {
        let observation = Observation { at: self.clock.now(), fact };
        let seen = self.snapshot().timeline.total();
        self.engine.apply(&observation);
        self.launched = None;
        self.snapshot().timeline.after(seen).for_each(log);
        if let Some(recorder) = &mut self.recorder {
            recorder.push(observation);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.recorder.is_some() {
            self.tick();
        }
    }
}

fn log(event: &Event) {
    if event.change != Change::Note {
        tracing::info!(change = %event.change, resource = event.resource.as_ref().map(|id| id.name.as_str()), "{}", event.text);
    }
}
