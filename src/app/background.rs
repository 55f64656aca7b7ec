//! The thread that the loop runs on, apart from the one that talks to the user. One is enough for ten thousand queues.

use std::{
    io,
    sync::mpsc::{Receiver, sync_channel},
    time::Duration,
};

use futures_util::future::{Either, select, select_all};
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
    sync::mpsc::{UnboundedSender, WeakUnboundedSender, unbounded_channel},
};

use super::{Command, Session};

/// How long a signal to stop waits for a main thread that is stuck writing to a stalled terminal.
const STOP_LIMIT: Duration = Duration::from_millis(1500);

fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// Runs some work to its end, without then waiting for a name lookup that has hung.
pub fn with_runtime<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = runtime()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    result
}

/// A runtime that is used on this thread to set things up, and then moves to its own.
pub struct Background {
    runtime: Runtime,
}

/// The way to a loop that is running. Dropping it ends the loop, once that has written what it must.
pub struct Handle {
    commands: Option<UnboundedSender<Command>>,
    finished: Receiver<()>,
}

impl Background {
    pub fn new() -> io::Result<Self> {
        Ok(Self { runtime: runtime()? })
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Calls `react` at each of these signals. The handlers are in place as soon as this returns.
    pub fn on_signal(&self, kind: SignalKind, react: impl Fn() + Send + 'static) -> io::Result<()> {
        let mut signals = self.block_on(async { signal(kind) })?;
        self.runtime.spawn(async move {
            while signals.recv().await.is_some() {
                react();
            }
        });
        Ok(())
    }

    /// Runs a session, if there is one, until the handle is dropped or one of the signals `stops` comes.
    /// At such a signal `on_stop` is called, and the process ends soon after whatever the main thread is doing.
    pub fn start(
        self,
        session: impl FnOnce() -> Option<Session> + Send + 'static,
        stops: &[SignalKind],
        on_stop: impl FnOnce() + Send + 'static,
    ) -> io::Result<Handle> {
        let mut stops = self.block_on(async { stops.iter().copied().map(signal).collect::<io::Result<Vec<_>>>() })?;
        let ((commands, mut orders), (finishing, finished)) = (unbounded_channel(), sync_channel(0));
        let runtime = self.runtime;
        std::thread::spawn(move || {
            let work = async {
                match session() {
                    Some(session) => session.run(orders).await,
                    None => while orders.recv().await.is_some() {},
                }
            };
            let stop = select_all(stops.iter_mut().map(|stop| Box::pin(stop.recv())));
            let is_stopped = runtime.block_on(async { matches!(select(Box::pin(work), stop).await, Either::Right(_)) });
            drop(finishing);
            if is_stopped {
                on_stop();
                std::thread::sleep(STOP_LIMIT);
                std::process::exit(1);
            }
        });
        Ok(Handle { commands: Some(commands), finished })
    }
}

impl Handle {
    pub fn send(&self, command: Command) {
        let _ = self.commands.as_ref().map(|commands| commands.send(command));
    }

    /// A way to send that does not keep the loop alive.
    pub fn sender(&self) -> impl Fn(Command) + Clone + Send + Sync + use<> {
        let commands = self.commands.as_ref().map(UnboundedSender::downgrade);
        move |command| {
            let _ = commands.as_ref().and_then(WeakUnboundedSender::upgrade).map(|commands| commands.send(command));
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.commands = None;
        let _ = self.finished.recv();
    }
}
