//! Snapshots from the pollers.

use std::{
    sync::{Arc, mpsc::SyncSender},
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::sync::{mpsc, watch};

use super::{Background, Feed, Message, digest};
use crate::{
    cli::{Context, connect, hook::Hook, runtime::runtime},
    config::{Config, Notify},
    digest::Digest,
    model::{Focus, Resource, Time},
    source::{Clock, Command, Purpose, Session, aws::SignIn},
    ui::{App, Effect},
};

/// How long the cursor rests on a row before that row is read closely, so that scrolling costs nothing.
const DWELL: Duration = Duration::from_millis(400);

pub struct Live {
    clock: Clock,
    digests: watch::Receiver<Arc<Digest>>,
    commands: mpsc::UnboundedSender<(Command, Option<Notify>)>,
    sign_ins: Vec<Arc<SignIn>>,
    is_recording: watch::Receiver<bool>,
    /// What the screen shows, and since when if the pollers have not been told.
    focus: (Focus, Option<Instant>),
}

struct Outlets {
    digests: watch::Sender<Arc<Digest>>,
    is_recording: watch::Sender<bool>,
    screen: SyncSender<Message>,
}

pub fn start(context: &Context, demo_speed: u8) -> Result<(Live, Background)> {
    let runtime = runtime()?;
    let connect::Connection { setup, sign_ins } = runtime.block_on(connect::open(context, demo_speed))?;
    let (recorder, notify, clock) =
        (connect::recorder(context, &setup)?, context.config.notify.clone(), setup.clock.clone());
    let ((publish, digests), (recording, is_recording)) =
        (watch::channel(Arc::default()), watch::channel(recorder.is_some()));
    let (commands, orders) = mpsc::unbounded_channel();
    let background = Background::start(runtime, move |screen| async move {
        let outlets = Outlets { digests: publish, is_recording: recording, screen };
        drive(Session::new(setup, Purpose::Watch, recorder), notify, orders, outlets).await;
    })?;
    Ok((Live { clock, digests, commands, sign_ins, is_recording, focus: (Focus::default(), None) }, background))
}

/// Runs the session until the screen has gone.
async fn drive(
    mut session: Session,
    notify: Notify,
    mut orders: mpsc::UnboundedReceiver<(Command, Option<Notify>)>,
    outlets: Outlets,
) {
    let screen = outlets.screen.clone();
    let mut hook = Hook::start(notify, move |failure| drop(screen.try_send(Message::Warning("notify", failure))));
    let mut is_news = true;
    loop {
        let snapshot = session.snapshot();
        hook.tell(snapshot);
        let before = Arc::clone(&outlets.digests.send_replace(digest(snapshot)).snapshot);
        let is_loading = |resource: &Resource| resource.verdict.is_loading();
        if is_news
            || before.timeline.total() != snapshot.timeline.total()
            || before.resources.is_empty()
            || before.iter().any(is_loading)
        {
            let _ = outlets.screen.try_send(Message::News);
        }
        if let Some(error) = session.take_recording_error() {
            outlets.is_recording.send_replace(false);
            let _ = outlets.screen.try_send(Message::Warning("recording", Some(error)));
        }
        let order = tokio::select! {
            order = orders.recv() => Some(order),
            () = async { while !session.step().await {} } => None,
        };
        is_news = order.is_some();
        match order {
            Some(Some((command, notify))) => {
                hook.notify = notify.unwrap_or(hook.notify);
                session.obey(command);
            }
            Some(None) => return,
            None => {}
        }
    }
}

impl Live {
    fn send(&self, command: Command) {
        let _ = self.commands.send((command, None));
    }
}

impl Feed for Live {
    fn now(&self) -> Time {
        self.clock.now()
    }

    fn poll(&mut self, app: &mut App) -> Option<Arc<Digest>> {
        let focus = app.focus();
        if focus != self.focus.0 {
            self.focus = (focus, Some(Instant::now()));
        }
        if self.focus.1.take_if(|since| since.elapsed() >= DWELL || self.focus.0.detail.is_some()).is_some() {
            self.send(Command::Focus(self.focus.0.clone()));
        }
        app.want_mfa_code(self.sign_ins.iter().find_map(|sign_in| sign_in.wants_code()));
        app.set_recording(*self.is_recording.borrow());
        self.digests.has_changed().ok()?.then(|| Arc::clone(&self.digests.borrow_and_update()))
    }

    fn perform(&mut self, effect: Effect) {
        match effect {
            Effect::Note(text) => self.send(Command::Note(text)),
            Effect::Audit => self.send(Command::Audit),
            Effect::MfaCode(code) => {
                if let Some(sign_in) = self.sign_ins.iter().find(|sign_in| sign_in.wants_code().is_some()) {
                    sign_in.give_code(&code);
                    self.send(Command::SignIn(Arc::clone(sign_in)));
                }
            }
            _ => {}
        }
    }

    fn retune(&mut self, config: &Config) {
        let _ = self
            .commands
            .send((Command::Retune(Arc::clone(&config.policies), config.spending), Some(config.notify.clone())));
    }
}
