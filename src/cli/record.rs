//! `record`: the pollers and the notify command, with no screen.

use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, bail, ensure};
use tokio::signal::unix::SignalKind;

use super::{
    Context, complain, connect,
    hook::Hook,
    runtime::{any_signal, with_runtime},
    targets::Wanted,
};
use crate::{
    model::Change,
    source::{Command, Purpose, Session},
};

pub fn run(mut context: Context) -> Result<ExitCode> {
    ensure!(context.options.at.is_none(), "a recording is of the present, so it cannot be made with --at");
    with_runtime(|runtime| runtime.block_on(record(&mut context)))
}

async fn record(context: &mut Context) -> Result<ExitCode> {
    let setup = connect::open(context, 1).await?.setup;
    // SIGHUP is left alone, so that `nohup` works.
    let mut stop = std::pin::pin!(any_signal(&[SignalKind::interrupt(), SignalKind::terminate()])?);
    let recorder = connect::recorder(context, &setup)?;
    let mut session = Session::new(setup, Purpose::Watch, recorder);
    let mut hook =
        Hook::start(context.config.notify.clone(), |failure| failure.iter().for_each(|failure| complain(failure)));
    complain("recording; press ctrl-c to stop");
    let (wanted, mut seen, mut unmatched) = (Wanted::parse(&context.patterns)?, 0, None);
    loop {
        tokio::select! {
            () = &mut stop => return Ok(ExitCode::SUCCESS),
            _ = session.step() => {}
        }
        match context.take_edits() {
            Some(Ok(news)) => {
                complain(news);
                hook.notify = context.config.notify.clone();
                session.obey(Command::Retune(Arc::clone(&context.config.policies), context.config.spending));
            }
            Some(Err(failure)) => complain(&failure),
            None => {}
        }
        if unmatched.is_none() {
            unmatched = wanted.unmatched(session.snapshot()).inspect(|complaint| complain(complaint));
        }
        let timeline = &session.snapshot().timeline;
        let new = timeline.after(std::mem::replace(&mut seen, timeline.total()));
        new.filter(|event| matches!(event.change, Change::Blind | Change::Sighted))
            .for_each(|event| complain(&event.text));
        hook.tell(session.snapshot());
        if let Some(error) = session.take_recording_error() {
            bail!(error);
        }
    }
}
