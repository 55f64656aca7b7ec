//! The dashboard's loop. It runs on the main thread, so that no call to AWS can hold up a key.

mod acknowledged;
mod announcer;
mod follow;
mod live;
mod messages;
mod replay;

use std::{
    io::{IsTerminal, stdout},
    path::Path,
    process::ExitCode,
    sync::{Arc, mpsc::Receiver},
    time::Duration,
};

use acknowledged::Acknowledged;
use announcer::Announcer;
use anyhow::Result;
use messages::{Inbox, Message};

use super::{Context, args::StatusFormat, complain, status, targets::Wanted};
use crate::{
    app::{self, Background, RecordingSink},
    config::{self, Config, silences},
    digest::Digest,
    engine::Engine,
    model::{Mode, ResourceId, Snapshot, Text, Time},
    ui::{App, Effect, Look, Terminal, desktop},
};

/// Where snapshots come from.
trait Feed {
    fn now(&self) -> Time;

    /// A snapshot's digest, if there is a new one. It may also update the app, or act on what the app shows.
    fn poll(&mut self, app: &mut App) -> Option<Arc<Digest>>;

    fn perform(&mut self, _effect: Effect, _app: &mut App) {}

    /// A recording holds what it holds, so there a switch only narrows the screen.
    fn watch(&mut self, _context: &Context, _profile: Option<String>, _region: Option<String>) -> Result<()> {
        Ok(())
    }

    fn retune(&mut self, config: &Config);

    /// Whether this is the present, in which a critical is news.
    fn is_present(&self) -> bool {
        true
    }

    /// How long the screen may go without being drawn.
    fn patience(&self) -> Duration {
        until_next_second()
    }
}

fn digest(snapshot: &Snapshot) -> Arc<Digest> {
    Arc::new(Digest::new(Arc::new(snapshot.clone())))
}

/// Writes to the working directory, and says how that went.
fn share(engine: &Engine, id: &ResourceId) -> String {
    let name = format!("queuewatch-share-{}.jsonl.gz", engine.snapshot().now.epoch_seconds());
    match app::share(engine, id, Path::new(&name)) {
        Ok(_) => format!("wrote {name}, with no names; nothing was sent"),
        Err(error) => format!("cannot write {name}: {error}"),
    }
}

fn until_next_second() -> Duration {
    Duration::from_millis(1005 - u64::from(jiff::Timestamp::now().subsec_millisecond().unsigned_abs()))
}

fn has_screen() -> bool {
    stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn watch(context: Context, demo_speed: u8) -> Result<ExitCode> {
    if !has_screen() {
        return status::in_place_of_screen(&context);
    }
    let inbox = Inbox::new();
    let feed = live::start(&context, demo_speed, &inbox)?;
    run(context, Box::new(feed), &inbox)
}

pub fn replay(context: Context, file: &Path, follow: bool) -> Result<ExitCode> {
    if !has_screen() {
        return status::of_recording(&context, file, StatusFormat::Text);
    }
    let feed: Box<dyn Feed> = if follow {
        Box::new(follow::Follow::open(&context, file)?)
    } else {
        Box::new(replay::Replay::open(&context, file)?)
    };
    let inbox = Inbox::new();
    let _signals = inbox.start(Background::new()?, || None)?;
    run(context, feed, &inbox)
}

fn run(context: Context, feed: Box<dyn Feed>, inbox: &Inbox) -> Result<ExitCode> {
    let outcome = Dashboard::open(context, feed).and_then(|dashboard| {
        inbox.read_input();
        dashboard.run(&inbox.messages)
    });
    // Drawing fails once the terminal has gone, and that is an ordinary way to end.
    outcome.or_else(|error| if Terminal::has_hung_up() { Ok(()) } else { Err(error) }).map(|()| ExitCode::SUCCESS)
}

struct Dashboard {
    terminal: Terminal,
    context: Context,
    feed: Box<dyn Feed>,
    app: App,
    wanted: Wanted,
    announcer: Announcer,
    acknowledged: Acknowledged,
}

impl Dashboard {
    fn open(context: Context, feed: Box<dyn Feed>) -> Result<Self> {
        let mut app = App::new(look(&context), feed.now());
        app.set_recording(context.options.record.is_some());
        if context.options.wallboard {
            app.open_wallboard();
        }
        let wanted = Wanted::of(&context)?;
        let terminal = Terminal::open(context.config.mouse)?;
        Ok(Self {
            terminal,
            context,
            feed,
            app,
            wanted,
            announcer: Announcer::default(),
            acknowledged: Acknowledged::default(),
        })
    }

    fn run(mut self, messages: &Receiver<Message>) -> Result<()> {
        while !Terminal::has_hung_up() {
            self.update()?;
            self.terminal.draw(&self.app)?;
            let first = messages.recv_timeout(self.feed.patience()).ok();
            let is_input = matches!(first, Some(Message::Input(_)));
            for message in first.into_iter().chain(messages.try_iter()) {
                let effect = match message {
                    Message::Input(input) => self.app.input(input),
                    Message::Signal(effect) => Some(effect),
                    Message::Continued => self.terminal.take_over().map(|()| None)?,
                    Message::Warning(topic, text) => {
                        if topic == RecordingSink::TOPIC {
                            self.app.set_recording(text.is_none());
                        }
                        self.app.warn(&topic, text);
                        None
                    }
                    Message::Borrow(loan) => self
                        .terminal
                        .lend(|| {
                            complain(&format!("running the credential_process of profile {}", loan.profile));
                            loan.grant();
                        })
                        .map(|()| None)?,
                    Message::Errors(id, log) => {
                        self.app.show_errors(&id, log);
                        None
                    }
                    Message::Say(words) => {
                        self.app.say(words);
                        None
                    }
                    Message::News => None,
                };
                match effect {
                    Some(Effect::Quit) => return Ok(()),
                    Some(Effect::Suspend) => self.terminal.suspend()?,
                    Some(Effect::Copy(text)) => self.app.copied(desktop::copy(&text)?),
                    Some(Effect::Watch { profile, region }) => {
                        if let Err(error) = self.feed.watch(&self.context, profile, region) {
                            self.app.clear_filter();
                            self.app.say(Text::from(format!("{error:#}")).to_string());
                        }
                    }
                    Some(Effect::Acknowledge(changes)) => {
                        self.acknowledged.save(&changes, self.feed.now(), &mut self.app);
                    }
                    Some(Effect::Silence(mut silence)) => {
                        silence.id = silences::new_id(&silence.patterns, self.feed.now());
                        self.acknowledged.save_silence(&silence, self.feed.now(), &mut self.app);
                        self.app.say(format!("silenced; `queuewatch silence --end {}` ends that", silence.id));
                        self.feed.perform(Effect::Silence(silence), &mut self.app);
                    }
                    Some(effect) => self.feed.perform(effect, &mut self.app),
                    None => {}
                }
            }
            // A key gets its frame before a large account's next snapshot is sorted in.
            if is_input {
                self.terminal.draw(&self.app)?;
            }
        }
        Ok(())
    }

    fn update(&mut self) -> Result<()> {
        if let Some(reloaded) = self.context.take_edits() {
            if let Ok(news) = reloaded {
                self.app.set_look(look(&self.context));
                self.feed.retune(&self.context.config);
                self.app.say(news);
            }
            self.app.warn("configuration", reloaded.err());
        }
        self.acknowledged.catch_up(&mut self.app);
        let digest = self.feed.poll(&mut self.app);
        self.app.set_now(self.feed.now());
        let Some(digest) = digest else { return Ok(()) };
        self.app.warn("pattern", self.wanted.unmatched(&digest.snapshot));
        self.app.show(Arc::clone(&digest));
        if self.feed.is_present() && digest.snapshot.mode != Mode::Past {
            self.acknowledged.keep(&digest.snapshot, &mut self.app);
            self.announcer.announce(&digest, &mut self.app, &self.context.config.notify)?;
        }
        Ok(())
    }
}

fn look(context: &Context) -> Look {
    let config = &context.config;
    Look {
        theme: context.theme.clone().for_terminal(),
        ascii: config.ascii.unwrap_or_else(lacks_unicode),
        zone: config.zone,
        keys: config.keys.clone(),
        policies: Arc::clone(&config.policies),
        user: config::user(),
        budget_usd_per_day: config.spending.usd_per_day,
    }
}

/// The Linux console takes UTF-8, but its fonts have no braille.
fn lacks_unicode() -> bool {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or_default();
    !locale.to_lowercase().contains("utf")
        || variable("TERM").is_some_and(|term| term == "linux" || term.starts_with("vt"))
}
