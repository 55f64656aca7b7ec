//! `record`: the loop with no screen. This thread only prints, and watches the configuration file.

use std::{
    process::ExitCode,
    sync::{
        Arc,
        mpsc::{RecvTimeoutError, SyncSender, sync_channel},
    },
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use tokio::signal::unix::SignalKind;

use super::{Context, complain, connect, targets::Wanted};
use crate::{
    app::{Background, Command, Hook, RecordingSink, Session, Sink, Warn},
    collect::Purpose,
    engine::Engine,
    model::{Change, Observation},
};

/// How many lines may wait for a stalled terminal. Later ones are dropped.
const BACKLOG: usize = 256;
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Says when sight is lost or regained, and once that a pattern matches nothing.
struct Commentary {
    lines: SyncSender<Option<String>>,
    wanted: Option<Wanted>,
}

impl Sink for Commentary {
    fn observed(&mut self, _: &Observation, engine: &Engine) {
        for event in engine.news().iter().filter(|event| matches!(event.change, Change::Blind | Change::Sighted)) {
            let _ = self.lines.try_send(Some(event.text.clone()));
        }
    }

    fn settled(&mut self, engine: &Engine) {
        if let Some(complaint) = self.wanted.as_ref().and_then(|wanted| wanted.unmatched(engine.snapshot())) {
            let _ = self.lines.try_send(Some(complaint));
            self.wanted = None;
        }
    }
}

pub fn run(mut context: Context) -> Result<ExitCode> {
    ensure!(context.options.at.is_none(), "a recording is of the present, so it cannot be made with --at");
    let background = Background::new()?;
    let setup = background.block_on(connect::open(&context, 1))?.setup;
    // `None` ends the run.
    let (lines, to_print) = sync_channel(BACKLOG);
    let (warnings, stop) = (lines.clone(), lines.clone());
    let warn: Warn = Arc::new(move |_, message| drop(message.map(|message| warnings.try_send(Some(message)))));
    let mut sinks: Vec<Box<dyn Sink>> =
        vec![Box::new(Commentary { lines, wanted: Some(Wanted::parse(&context.patterns)?) })];
    sinks.extend(connect::recorder(&context, &setup, Arc::clone(&warn))?);
    sinks.push(Box::new(background.block_on(async { Hook::start(context.config.notify.clone(), warn) })));
    // SIGHUP is left alone, so that `nohup` works.
    let stops = [SignalKind::interrupt(), SignalKind::terminate()];
    let session = background.start(
        || Some(Session::new(setup, Purpose::Watch, sinks)),
        &stops,
        move || drop(stop.try_send(None)),
    )?;
    complain("recording; press ctrl-c to stop");
    loop {
        match to_print.recv_timeout(LOOK_EVERY) {
            // With nobody to notify either, the reads would be paid for in vain.
            Ok(Some(line)) if line.starts_with(RecordingSink::STOPPED) && context.config.notify.command.is_empty() => {
                bail!(line)
            }
            Ok(Some(line)) => complain(&line),
            Err(RecvTimeoutError::Timeout) => {}
            Ok(None) | Err(RecvTimeoutError::Disconnected) => return Ok(ExitCode::SUCCESS),
        }
        match context.take_edits() {
            Some(Ok(news)) => {
                session.send(Command::Retune(Box::new(context.config.clone())));
                complain(news);
            }
            Some(Err(failure)) => complain(&failure),
            None => {}
        }
    }
}
