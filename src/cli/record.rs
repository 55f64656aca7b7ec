//! `record`: the pollers and the notify command, with no screen.

use std::{io, process::ExitCode};

use anyhow::{Result, bail, ensure};
use futures_util::future::select_all;
use tokio::signal::unix::{SignalKind, signal};

use super::{Context, complain, connect, hook::Hook};
use crate::{
    model::Change,
    source::{Purpose, Session},
};

pub fn run(context: &Context) -> Result<ExitCode> {
    ensure!(context.options.at.is_none(), "a recording is of the present, so it cannot be made with --at");
    connect::with_runtime(|runtime| runtime.block_on(record(context)))
}

async fn record(context: &Context) -> Result<ExitCode> {
    let setup = connect::open(context, 1).await?.setup;
    let mut stop = std::pin::pin!(stop_signal()?);
    let recorder = connect::recorder(context, &setup)?;
    let mut session = Session::new(setup, Purpose::Watch, recorder);
    let mut hook =
        Hook::start(context.config.notify.clone(), |failure| failure.iter().for_each(|failure| complain(failure)));
    complain("recording; press ctrl-c to stop");
    let mut seen = 0;
    loop {
        tokio::select! {
            () = &mut stop => return Ok(ExitCode::SUCCESS),
            _ = session.step() => {}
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

/// Ends on ctrl-c, SIGTERM or SIGHUP. The handlers are in place as soon as this returns.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals = kinds.into_iter().map(signal).collect::<io::Result<Vec<_>>>()?;
    Ok(async move {
        select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    })
}
