//! What `serve` runs, on a simulated account and a clock that is moved by hand. Its files and sockets are real.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use queuewatch::{
    app::{
        QuietKeeper, Session, Setup, Sink,
        delivery::{Notifier, Store},
    },
    collect::{Answer, Backend, Clock, Meter, Purpose, Watch},
    config::{Config, acknowledgements, silences},
    model::{
        Aspect, Failure, Fault, Found, LogLines, Mode, Operation, Reply, Resource, Seconds, Series, Survey, Text, Time,
        Window, Write,
    },
    services::Query,
    sim::{Node, Simulation},
};
use serde_json::Value;
use tempfile::TempDir;

use super::{receiver::Receiver, simulated::START};

/// A backend that can be cut off.
struct Reach(Arc<dyn Backend>, Arc<AtomicBool>);

impl Reach {
    fn ask<'a, T: Send + 'a>(&self, operation: Operation, answer: Answer<'a, T>) -> Answer<'a, T> {
        if self.1.load(Relaxed) {
            Box::pin(std::future::ready(Err(Failure::new(operation, Fault::Throttled, ""))))
        } else {
            answer
        }
    }
}

impl Backend for Reach {
    fn survey<'a>(&'a self, survey: Survey, account: &'a Text) -> Answer<'a, Found> {
        self.ask(Operation::ListQueues, self.0.survey(survey, account))
    }

    fn read<'a>(&'a self, resource: &'a Resource, aspect: Aspect) -> Answer<'a, Reply> {
        self.ask(Operation::GetQueueAttributes, self.0.read(resource, aspect))
    }

    fn metrics<'a>(&'a self, window: Window, queries: &'a [Query]) -> Answer<'a, Vec<Result<Series, Failure>>> {
        self.ask(Operation::GetMetricData, self.0.metrics(window, queries))
    }

    fn writes(&self, from: Time, to: Time) -> Answer<'_, Vec<Write>> {
        self.0.writes(from, to)
    }

    fn errors<'a>(&'a self, group: &'a str, from: Time, to: Time) -> Answer<'a, LogLines> {
        self.0.errors(group, from, to)
    }
}

pub struct Watchman {
    pub folder: TempDir,
    pub receiver: Receiver,
    pub clock: Clock,
    backend: Arc<Reach>,
    session: Option<Session>,
}

impl Watchman {
    pub fn new(nodes: Vec<Node>) -> Self {
        let clock = Clock::manual(START.into());
        let backend = Arc::new(Reach(Simulation::watch(nodes, 1, &clock, &Meter::default()).backend, Arc::default()));
        let mut watchman =
            Self { folder: tempfile::tempdir().unwrap(), receiver: Receiver::start(), clock, backend, session: None };
        watchman.restart(Vec::new());
        watchman
    }

    /// Starts afresh, with a notify command, a webhook and these other sinks.
    pub fn restart(&mut self, mut sinks: Vec<Box<dyn Sink>>) {
        let (lines, url) = (self.folder.path().join("lines"), &self.receiver.url);
        let config = Config::parse(&format!(
            "[notify]\ncommand = ['tee', '-a', '{}']\n[[route]]\nto = 'webhook'\nurl = '{url}/hook'",
            lines.display()
        ))
        .unwrap();
        let store =
            Store { folder: Some(self.folder.path().into()), configuration: String::new(), selection: String::new() };
        sinks.push(Box::new(Notifier::start(store, &config, true, Arc::new(|_, _| ())).unwrap()));
        let (clock, meter) = (self.clock.clone(), Meter::default());
        let watch =
            Watch { backend: Arc::clone(&self.backend) as _, ..Simulation::watch(Vec::new(), 1, &clock, &meter) };
        let setup = Setup {
            mode: Mode::Live,
            clock,
            meter,
            watches: vec![watch],
            policies: config.policies,
            spending: config.spending,
        };
        let [acknowledgements, silences] =
            [acknowledgements::FILE, silences::FILE].map(|it| self.folder.path().join(it));
        let keeper = QuietKeeper::reading(acknowledgements, vec![silences], Arc::new(|_, _| ()));
        self.session = Some(Session::new(setup, Purpose::Watch, sinks).keeping(keeper));
    }

    pub fn set_outage(&self, is_out: bool) {
        self.backend.1.store(is_out, Relaxed);
    }

    /// Goes on in steps until `seconds` after the start. After each, it waits until all has been delivered.
    pub async fn run_until(&mut self, seconds: Seconds, step: Seconds) {
        while self.clock.now().epoch_seconds() < START + seconds {
            self.clock.set(self.clock.now() + step);
            // Calls back off by tokio's clock.
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(step.unsigned_abs())).await;
            tokio::time::resume();
            self.session.as_mut().unwrap().catch_up().await;
            loop {
                // A paused clock moves only once no task has work, on disk or otherwise.
                tokio::time::pause();
                tokio::time::sleep(Duration::from_millis(1)).await;
                tokio::time::resume();
                if !self.has_undelivered() {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
    }

    fn has_undelivered(&self) -> bool {
        let files = std::fs::read_dir(self.folder.path().join("alerts")).into_iter().flatten().flatten();
        files.filter_map(|file| std::fs::read_to_string(file.path()).ok()).any(|text| text.contains("\"body\""))
    }

    pub fn lines(&self) -> Vec<Value> {
        let text = std::fs::read_to_string(self.folder.path().join("lines")).unwrap_or_default();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn pages(&self) -> Vec<Value> {
        self.receiver.got("/hook")
    }
}
