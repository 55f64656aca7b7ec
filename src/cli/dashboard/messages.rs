//! What reaches the screen's thread from the others: keys, signals, warnings and news.

use std::{
    io,
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
};

use rustix::process::Signal;
use tokio::signal::unix::SignalKind;

use crate::{
    app::{Background, Handle, Session, Warn},
    aws::{Lender, Loan},
    digest::ErrorLog,
    model::{Failure, ResourceId},
    ui::{Effect, Input, Terminal},
};

const BACKLOG: usize = 1024;

pub enum Message {
    Input(Input),
    Signal(Effect),
    Continued,
    /// A credential helper needs the terminal.
    Borrow(Loan),
    Errors(ResourceId, Result<ErrorLog, Failure>),
    Warning(String, Option<String>),
    Say(String),
    /// There is a snapshot that should not wait for the clock's next tick.
    News,
}

pub struct Inbox {
    pub messages: Receiver<Message>,
    pub sender: SyncSender<Message>,
}

impl Inbox {
    pub fn new() -> Self {
        let (sender, messages) = sync_channel(BACKLOG);
        Self { messages, sender }
    }

    pub fn warn(&self) -> Warn {
        let sender = self.sender.clone();
        Arc::new(move |topic, message| drop(sender.try_send(Message::Warning(topic.into(), message))))
    }

    pub fn lender(&self) -> Lender {
        let sender = self.sender.clone();
        Lender(Arc::new(move |loan| drop(sender.try_send(Message::Borrow(loan)))))
    }

    /// Starts the background thread, which passes signals on whether or not it has a session to run.
    pub fn start(
        &self,
        background: Background,
        session: impl FnOnce() -> Option<Session> + Send + 'static,
    ) -> io::Result<Handle> {
        let tell = |message: fn() -> Message| {
            let sender = self.sender.clone();
            move || drop(sender.try_send(message()))
        };
        background.on_signal(SignalKind::from_raw(Signal::TSTP.as_raw()), tell(|| Message::Signal(Effect::Suspend)))?;
        background.on_signal(SignalKind::from_raw(Signal::CONT.as_raw()), tell(|| Message::Continued))?;
        let stops = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
        background.start(session, &stops, tell(|| Message::Signal(Effect::Quit)))
    }

    pub fn read_input(&self) {
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            while Terminal::read_input().is_ok_and(|input| sender.send(Message::Input(input)).is_ok()) {}
        });
    }
}
