//! The threads beside the screen's: one for keys, and one for signals and the pollers.

use std::{
    io,
    sync::mpsc::{Receiver, SyncSender, sync_channel},
    time::Duration,
};

use rustix::process::Signal;
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
};

use crate::{
    cli::runtime::any_signal,
    ui::{Effect, Input, Terminal},
};

/// How long a signal to stop waits for a screen that is stuck writing to a stalled connection.
const STOP_LIMIT: Duration = Duration::from_millis(1500);

pub enum Message {
    Input(Input),
    Signal(Effect),
    Continued,
    Warning(&'static str, Option<String>),
    /// There is a snapshot that should not wait for the clock's next tick.
    News,
}

pub struct Background {
    pub messages: Receiver<Message>,
    sender: SyncSender<Message>,
    finished: Receiver<()>,
}

impl Background {
    pub fn start<F: Future<Output = ()>>(
        runtime: Runtime,
        work: impl FnOnce(SyncSender<Message>) -> F + Send + 'static,
    ) -> io::Result<Self> {
        let ((sender, messages), (finishing, finished)) = (sync_channel(1024), sync_channel(1));
        runtime.block_on(async { forward_signals(sender.clone()) })?;
        let own = sender.clone();
        std::thread::spawn(move || {
            runtime.block_on(work(own));
            drop(finishing);
            runtime.block_on(std::future::pending::<()>());
        });
        Ok(Self { messages, sender, finished })
    }

    pub fn read_input(&self) {
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            while Terminal::read_input().is_ok_and(|input| sender.send(Message::Input(input)).is_ok()) {}
        });
    }

    /// Gives the work a moment to write a recording's last batch.
    pub fn finish(self) {
        let _ = self.finished.recv_timeout(Duration::from_millis(500));
    }
}

fn forward_signals(sender: SyncSender<Message>) -> io::Result<()> {
    let [suspended, continued] = [Signal::TSTP, Signal::CONT].map(|kind| signal(SignalKind::from_raw(kind.as_raw())));
    let (mut suspended, mut continued) = (suspended?, continued?);
    let mut stop = Box::pin(any_signal(&[SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])?);
    tokio::spawn(async move {
        loop {
            let _ = sender.try_send(tokio::select! {
                () = &mut stop => break,
                _ = suspended.recv() => Message::Signal(Effect::Suspend),
                _ = continued.recv() => Message::Continued,
            });
        }
        let _ = sender.try_send(Message::Signal(Effect::Quit));
        tokio::time::sleep(STOP_LIMIT).await;
        std::process::exit(1);
    });
    Ok(())
}
