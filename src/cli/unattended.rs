//! `record` and `serve`: the loop with no screen. This thread only prints, and watches the configuration file.

use std::{
    net::{SocketAddr, TcpListener},
    process::ExitCode,
    sync::{
        Arc,
        mpsc::{RecvTimeoutError, SyncSender, sync_channel},
    },
    time::Duration,
};

use anyhow::{Context as _, Result, bail, ensure};
use tokio::signal::unix::SignalKind;

use super::{Context, complain, connect, targets::Wanted};
use crate::{
    app::{Background, Command, RecordingSink, Session, Sink, Warn, server::Board},
    collect::Purpose,
    config::{Config, route::Route},
    engine::Engine,
    model::{Change, Fact, Observation},
    recording::Keep,
};

/// How many lines may wait for a stalled terminal. Later ones are dropped.
const BACKLOG: usize = 256;
const CONFIGURATION: &str = "the configuration";
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// What the loop asks of the main thread.
enum Message {
    Print(String),
    /// Time has passed, and the configuration may have been edited.
    Look,
    Stop,
}

/// Says when sight is lost or regained, and warns while a pattern or a route's filter matches nothing.
struct Commentary {
    lines: SyncSender<Message>,
    warn: Warn,
    wanted: Wanted,
    routes: Option<Vec<Route>>,
}

impl Sink for Commentary {
    fn observed(&mut self, observation: &Observation, engine: &Engine) {
        if matches!(observation.fact, Fact::Tick { .. }) {
            let _ = self.lines.try_send(Message::Look);
        }
        for event in engine.news().iter().filter(|event| matches!(event.change, Change::Blind | Change::Sighted)) {
            let _ = self.lines.try_send(Message::Print(event.text.clone()));
        }
    }

    fn settled(&mut self, engine: &Engine) {
        let snapshot = engine.snapshot();
        (self.warn)("the selection", self.wanted.unmatched(snapshot));
        let mut filtered = (1..).zip(self.routes.iter().flatten()).filter(|(_, route)| !route.filter.is_empty());
        let unmatched = filtered.find_map(|(number, route)| {
            let clause = route.filter.unmatched(snapshot).into_iter().next()?;
            Some(format!("in route {number}, {clause:?} matches nothing that is watched"))
        });
        (self.warn)("a route's filter", unmatched);
    }

    fn retuned(&mut self, config: &Config, _: &Engine) {
        if let Some(routes) = &mut self.routes {
            routes.clone_from(&config.routes);
        }
    }
}

/// What `serve` has and `record` has not.
struct Serving {
    listener: TcpListener,
    keep: Keep,
}

pub fn record(context: Context) -> Result<ExitCode> {
    run(context, None, "recording; press ctrl-c to stop")
}

pub fn serve(context: Context, address: SocketAddr, keep: Option<Keep>) -> Result<ExitCode> {
    ensure!(keep.is_none() || context.options.record.is_some(), "--keep prunes a recording, so it needs --record");
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let greeting = format!("serving /metrics, /healthz and /status on http://{}", listener.local_addr()?);
    run(context, Some(Serving { listener, keep: keep.unwrap_or(Keep::All) }), &greeting)
}

/// With one task dead, the process would look alive and page nobody. A supervisor starts it again.
fn end_on_any_panic() {
    const PANICKED: i32 = 101;
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(PANICKED);
    }));
}

fn run(mut context: Context, serving: Option<Serving>, greeting: &str) -> Result<ExitCode> {
    ensure!(context.options.at.is_none(), "this command watches the present, so it takes no --at");
    end_on_any_panic();
    let background = Background::new()?;
    let ((lines, to_print), board) = (sync_channel(BACKLOG), Board::default());
    let (warnings, stop, posted) = (lines.clone(), lines.clone(), board.clone());
    let warn: Warn = Arc::new(move |topic, message| {
        if posted.warn(topic, message.as_deref()) {
            let _ = warnings.try_send(Message::Print(message.unwrap_or_else(|| format!("{topic}: working again"))));
        }
    });
    let notifier = background.block_on(async { connect::notifier(&context, serving.is_some(), Arc::clone(&warn)) })?;
    let connect::Connection { setup, mut connector } = background.block_on(connect::open(&context, 1))?;
    let (wanted, routes) = (Wanted::of(&context)?, serving.is_some().then(|| context.config.routes.clone()));
    let mut sinks: Vec<Box<dyn Sink>> =
        vec![notifier, Box::new(Commentary { lines, warn: Arc::clone(&warn), wanted, routes })];
    sinks.extend(connect::recorder(&context, &setup, serving.as_ref().map(|serving| serving.keep), Arc::clone(&warn))?);
    let keeper = connect::keeper(&setup, Arc::clone(&warn));
    let only_records = serving.is_none();
    if let Some(Serving { listener, .. }) = serving {
        board.serve(listener)?;
        sinks.push(Box::new(board));
    }
    // SIGHUP is left alone, so that `nohup` works.
    let stops = [SignalKind::interrupt(), SignalKind::terminate()];
    let session = background.start(
        || Some(Session::new(setup, Purpose::Watch, sinks).keeping(keeper)),
        &stops,
        move || drop(stop.try_send(Message::Stop)),
    )?;
    let send = session.sender();
    connector.follow_accounts(&session, move |watch| send(Command::Add(Box::new(watch))));
    complain(greeting);
    loop {
        match to_print.recv_timeout(LOOK_EVERY) {
            // With nobody to notify either, the reads would be paid for in vain.
            Ok(Message::Print(line))
                if only_records
                    && line.starts_with(RecordingSink::STOPPED)
                    && context.config.notify.command.is_empty() =>
            {
                bail!(line)
            }
            Ok(Message::Print(line)) => complain(&line),
            Ok(Message::Look) | Err(RecvTimeoutError::Timeout) => {}
            Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return Ok(ExitCode::SUCCESS),
        }
        match context.take_edits() {
            Some(Ok(news)) => {
                session.send(Command::Retune(Box::new(context.config.clone())));
                complain(news);
                warn(CONFIGURATION, None);
            }
            Some(Err(failure)) => warn(CONFIGURATION, Some(failure)),
            None => {}
        }
    }
}
