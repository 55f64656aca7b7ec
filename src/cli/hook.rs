//! Runs the user's command for each change, one at a time, with no shell.

use std::process::Stdio;

use anyhow::{Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncWriteExt, process::Command, sync::mpsc, time::timeout};

use crate::{
    config::Notify,
    model::{Mode, Snapshot},
    report::json,
};

/// Changes beyond this many are dropped while the command is slow.
const BACKLOG: usize = 1000;

pub struct Hook {
    pub notify: Notify,
    seen: usize,
    queue: mpsc::Sender<(Notify, String)>,
}

impl Hook {
    /// `report` is told of each failure, and given `None` for each success.
    pub fn start(notify: Notify, report: impl Fn(Option<String>) + Send + 'static) -> Self {
        let (queue, mut changes) = mpsc::channel::<(Notify, String)>(BACKLOG);
        tokio::spawn(async move {
            while let Some((notify, change)) = changes.recv().await {
                let outcome = timeout(notify.timeout, run(&notify.command, &change)).await;
                let failure = outcome.map_or_else(
                    |_| Some("it ran out of time".into()),
                    |result| result.err().map(|error| error.to_string()),
                );
                report(failure.map(|failure| format!("the notify command failed: {failure}")));
            }
        });
        Self { notify, seen: 0, queue }
    }

    /// The demo and the past page nobody.
    pub fn tell(&mut self, snapshot: &Snapshot) {
        let events = snapshot.timeline.after(std::mem::replace(&mut self.seen, snapshot.timeline.total()));
        for event in events.filter(|_| snapshot.mode == Mode::Live && !self.notify.command.is_empty()) {
            if self.queue.try_send((self.notify.clone(), json::change(event))).is_err() {
                tracing::warn!("the notify command is too far behind; a change was dropped");
            }
        }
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
