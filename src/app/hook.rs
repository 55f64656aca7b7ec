//! Runs the user's command for each change, one at a time, with no shell.

use std::process::Stdio;

use anyhow::{Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncWriteExt, process::Command, sync::mpsc, time::timeout};

use super::{Sink, Warn};
use crate::{
    config::{Config, Notify},
    engine::Engine,
    model::{Mode, Observation},
    report::json,
};

/// Changes beyond this many are dropped while the command is slow.
const BACKLOG: usize = 1000;

pub struct Hook {
    notify: Notify,
    queue: mpsc::Sender<(Notify, String)>,
}

impl Hook {
    pub fn start(notify: Notify, warn: Warn) -> Self {
        let (queue, mut changes) = mpsc::channel::<(Notify, String)>(BACKLOG);
        tokio::spawn(async move {
            while let Some((notify, change)) = changes.recv().await {
                let outcome = timeout(notify.timeout, run(&notify.command, &change)).await;
                let failure = outcome.map_or_else(
                    |_| Some("it ran out of time".into()),
                    |result| result.err().map(|error| error.to_string()),
                );
                warn("notify", failure.map(|failure| format!("the notify command failed: {failure}")));
            }
        });
        Self { notify, queue }
    }

    /// The demo and the past page nobody.
    fn tell(&self, engine: &Engine) {
        for event in
            engine.news().iter().filter(|_| engine.snapshot().mode == Mode::Live && !self.notify.command.is_empty())
        {
            if self.queue.try_send((self.notify.clone(), json::change(event))).is_err() {
                tracing::warn!("the notify command is too far behind; a change was dropped");
            }
        }
    }
}

impl Sink for Hook {
    fn observed(&mut self, _: &Observation, engine: &Engine) {
        self.tell(engine);
    }

    fn retuned(&mut self, config: &Config, engine: &Engine) {
        self.notify = config.notify.clone();
        self.tell(engine);
    }
}

/// Kills an unfinished command with all that it started, so that a script's hung children cannot pile up.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.map(|leader| kill_process_group(leader, Signal::KILL));
    }
}

async fn run(command: &[String], change: &str) -> Result<()> {
    let Some((program, arguments)) = command.split_first() else { return Ok(()) };
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn()
        .map_err(|error| anyhow!("cannot start {program}: {error}"))?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
    if let Some(mut stdin) = child.stdin.take() {
        // A command is free not to read its input.
        let _ = stdin.write_all(change.as_bytes()).await;
    }
    let status = child.wait().await?;
    group.0 = None;
    ensure!(status.success(), "{status}");
    Ok(())
}
