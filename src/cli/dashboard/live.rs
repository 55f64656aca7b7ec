//! Snapshots from the pollers.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender, SyncSender},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::sync::watch;

use super::{Feed, Inbox, Message};
use crate::{
    app::{Background, Command, Handle, Session, Sink, with_runtime},
    aws::Lender,
    cli::{
        Context,
        connect::{self, Connector},
    },
    collect::{Clock, Purpose, Watch, errors},
    config::{
        Config,
        notes::{self, Note},
    },
    digest::{Digest, ErrorLog},
    engine::Engine,
    model::{Fact, Focus, Mode, Resource, ResourceId, Snapshot, Text, Time},
    ui::{App, Effect, ErrorRequest},
};

/// How long the cursor rests on a row before that row is read closely, so that scrolling costs nothing.
const DWELL: Duration = Duration::from_millis(400);

const NOTES: &str = "notes";

pub struct Live {
    clock: Clock,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    session: Handle,
    connector: Connector,
    lender: Lender,
    screen: SyncSender<Message>,
    /// The watches of accounts that have joined.
    joined: (Sender<Watch>, Receiver<Watch>),
    /// None for the demo and the past.
    notes: Option<PathBuf>,
    /// What the screen shows, and since when if the pollers have not been told.
    focus: (Focus, Option<Instant>),
}

/// Keeps the newest snapshot for the screen, which takes it when it is ready to.
struct ScreenSink {
    snapshots: watch::Sender<Arc<Snapshot>>,
    screen: SyncSender<Message>,
}

impl Sink for ScreenSink {
    fn settled(&mut self, engine: &Engine) {
        let snapshot = engine.snapshot();
        let before = self.snapshots.send_replace(Arc::new(snapshot.clone()));
        let is_loading = |resource: &Resource| resource.verdict.is_loading();
        if before.timeline.total() != snapshot.timeline.total()
            || before.resources.is_empty()
            || before.iter().any(is_loading)
        {
            let _ = self.screen.try_send(Message::News);
        }
    }
}

pub fn start(context: &Context, demo_speed: u8, inbox: &Inbox) -> Result<Live> {
    let background = Background::new()?;
    let connect::Connection { setup, connector } = background.block_on(connect::open(context, demo_speed))?;
    let (clock, (publish, snapshots)) = (setup.clock.clone(), watch::channel(Arc::default()));
    let mut sinks: Vec<Box<dyn Sink>> = vec![Box::new(ScreenSink { snapshots: publish, screen: inbox.sender.clone() })];
    sinks.extend(connect::recorder(context, &setup, None, inbox.warn())?);
    sinks.push(background.block_on(async { connect::notifier(context, false, inbox.warn()) })?);
    connector.sign_ins().for_each(|sign_in| sign_in.borrow_terminal_from(inbox.lender()));
    let notes = notes::default_path().filter(|_| setup.mode == Mode::Live);
    let earlier = notes.as_ref().map(|path| notes::load(path, &places(&connector), clock.now())).transpose();
    inbox.warn()(NOTES, earlier.as_ref().err().map(ToString::to_string));
    let keeper = connect::keeper(&setup, inbox.warn());
    let session = inbox.start(background, || {
        let mut session = Session::new(setup, Purpose::Watch, sinks).keeping(keeper);
        earlier.into_iter().flatten().flatten().for_each(|note| session.observe(Fact::Noted(note.at, note.text)));
        Some(session)
    })?;
    Ok(Live {
        clock,
        snapshots,
        session,
        connector,
        notes,
        joined: mpsc::channel(),
        screen: inbox.sender.clone(),
        lender: inbox.lender(),
        focus: (Focus::default(), None),
    })
}

fn places(connector: &Connector) -> Vec<String> {
    connector.watched.iter().map(|(label, _)| notes::place(label)).collect()
}

impl Live {
    fn note(&self, text: Text, app: &mut App) {
        let note = Note { at: self.clock.now(), text: text.clone(), places: places(&self.connector) };
        let failure = self.notes.as_ref().and_then(|path| notes::add(path, note).err());
        app.warn(NOTES, failure.map(|error| format!("notes will not survive a restart: {error}")));
        self.session.send(Command::Note(text));
    }

    fn share(&self, id: ResourceId) {
        let screen = self.screen.clone();
        self.session.send(Command::Inspect(Box::new(move |engine| {
            let engine = engine.clone();
            std::thread::spawn(move || screen.send(Message::Say(super::share(&engine, &id))).is_ok());
        })));
    }

    fn read_errors(&self, request: ErrorRequest) {
        let Some((_, backend)) = self.connector.watched.get(request.target) else { return };
        let (backend, screen) = (Arc::clone(backend), self.screen.clone());
        self.session.send(Command::Spawn(Box::pin(async move {
            let log = errors::read(&*backend, &request.groups, request.window)
                .await
                .map(|(group, lines)| ErrorLog::new(group, lines));
            let _ = screen.try_send(Message::Errors(request.id, log));
        })));
    }
}

impl Feed for Live {
    fn now(&self) -> Time {
        self.clock.now()
    }

    fn poll(&mut self, app: &mut App) -> Option<Arc<Digest>> {
        let joined = self.joined.0.clone();
        self.connector.follow_accounts(&self.session, move |watch| drop(joined.send(watch)));
        for watch in self.joined.1.try_iter() {
            self.connector.watched.push((watch.label.clone(), Arc::clone(&watch.backend)));
            self.session.send(Command::Add(Box::new(watch)));
        }
        let focus = app.focus();
        if focus != self.focus.0 {
            self.focus = (focus, Some(Instant::now()));
        }
        if self.focus.1.take_if(|since| since.elapsed() >= DWELL || self.focus.0.detail.is_some()).is_some() {
            self.session.send(Command::Focus(self.focus.0.clone()));
        }
        app.want_mfa_code(self.connector.sign_ins().find_map(|sign_in| sign_in.wants_code()));
        let newest = self.snapshots.has_changed().ok()?.then(|| Arc::clone(&self.snapshots.borrow_and_update()));
        newest.map(|snapshot| Arc::new(Digest::new(snapshot)))
    }

    fn perform(&mut self, effect: Effect, app: &mut App) {
        match effect {
            Effect::Note(text) => self.note(text, app),
            Effect::Errors(request) => self.read_errors(request),
            Effect::Silence(silence) => self.session.send(Command::Silence(silence)),
            Effect::Share(id) => self.share(id),
            Effect::Audit => self.session.send(Command::Audit),
            Effect::MfaCode(code) => {
                if let Some(sign_in) = self.connector.sign_ins().find(|sign_in| sign_in.wants_code().is_some()) {
                    sign_in.give_code(&code);
                    // A code soon runs out, so it is used now.
                    let sign_in = Arc::clone(sign_in);
                    self.session.send(Command::Spawn(Box::pin(async move { drop(sign_in.check().await) })));
                }
            }
            _ => {}
        }
    }

    fn watch(&mut self, context: &Context, profile: Option<String>, region: Option<String>) -> Result<()> {
        let watches = with_runtime(self.connector.add(context, profile, region))?;
        self.connector.sign_ins().for_each(|sign_in| sign_in.borrow_terminal_from(self.lender.clone()));
        for watch in watches {
            self.session.send(Command::Add(Box::new(watch)));
        }
        Ok(())
    }

    fn retune(&mut self, config: &Config) {
        self.session.send(Command::Retune(Box::new(config.clone())));
    }
}
