//! The dashboard's state, and how a frame is put together.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout},
};

use super::{
    Action, Look, Playback, ascii, chrome,
    overlay::{Overlay, Question},
    screens::{ErrorRequest, Overview, Screen, Wallboard},
    view::View,
    widgets,
};
use crate::{
    digest::{Digest, Entry, ErrorLog},
    model::{Acknowledgement, Acknowledgements, Cover, Failure, Focus, ResourceId, Silence, Text, Time},
    rules::Clause,
};

/// How long a message takes the place of the key hints.
const TOAST_SHOWN: Duration = Duration::from_secs(12);

/// What the dashboard asks of the program around it.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Quit,
    Suspend,
    Copy(String),
    Note(Text),
    Acknowledge(Vec<Acknowledgement>),
    /// It has no id yet.
    Silence(Box<Silence>),
    Share(ResourceId),
    MfaCode(String),
    Errors(ErrorRequest),
    /// Watch this profile or Region too, unless it is watched already.
    Watch {
        profile: Option<String>,
        region: Option<String>,
    },
    /// The audit screen is open, and needs more reads.
    Audit,
    /// A key that steers a replay.
    Steer(Action),
}

pub struct App {
    pub(super) view: View,
    pub(super) home: Overview,
    pub(super) stack: Vec<Box<dyn Screen>>,
    pub(super) overlay: Option<Overlay>,
    /// A reply to the last key, shown until the next.
    pub(super) toast: Option<String>,
    /// When it was said.
    said_at: Instant,
    /// The newest digest, which is not the one on screen while paused.
    pub(super) latest: Arc<Digest>,
    /// The one on screen, before the filter.
    shown: Arc<Digest>,
}

impl App {
    pub fn new(look: Look, now: Time) -> Self {
        let view = View { look, now, ..View::default() };
        Self {
            view,
            home: Overview::default(),
            stack: Vec::new(),
            overlay: None,
            toast: None,
            said_at: Instant::now(),
            latest: Arc::default(),
            shown: Arc::default(),
        }
    }

    pub fn open_wallboard(&mut self) {
        self.resume();
        self.open(Wallboard::default());
    }

    pub fn show(&mut self, digest: Arc<Digest>) {
        self.latest = digest;
        if self.view.paused.is_none() {
            self.resume();
        }
    }

    pub fn set_now(&mut self, now: Time) {
        *self.view.paused.as_mut().unwrap_or(&mut self.view.now) = now;
    }

    pub fn set_look(&mut self, look: Look) {
        self.view.look = look;
        self.refresh();
    }

    pub fn cover(&self, entry: &Entry) -> Option<Cover> {
        self.view.cover_in(&self.latest.snapshot.quiet, entry)
    }

    pub fn set_acknowledgements(&mut self, acknowledgements: Acknowledgements) {
        self.view.acknowledgements = acknowledgements;
        self.refresh();
    }

    /// Shows a message until it is replaced, or withdrawn with `None`.
    pub fn warn(&mut self, topic: &str, message: Option<String>) {
        self.view.warnings.retain(|(other, _)| *other != topic);
        self.view.warnings.extend(message.map(|message| (topic.into(), Text::from(message).to_string())));
    }

    /// What is in the filter's scope.
    pub fn digest(&self) -> &Digest {
        &self.view.digest
    }

    /// Says how the last copy went, above its text.
    pub fn copied(&mut self, outcome: &str) {
        if let Some(Overlay::Copied { outcome: said, .. }) = &mut self.overlay {
            *said = outcome.into();
        }
    }

    /// Shows everything again, after a switch of profile or Region that failed.
    pub fn clear_filter(&mut self) {
        let _ = self.set_filter("");
    }

    pub fn is_paused(&self) -> bool {
        self.view.paused.is_some()
    }

    pub fn show_errors(&mut self, id: &ResourceId, log: Result<ErrorLog, Failure>) {
        if let Some(screen) = self.stack.last_mut() {
            screen.show_errors(id, log);
        }
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.toast = Some(message.into());
        self.said_at = Instant::now();
    }

    pub fn set_playback(&mut self, playback: Playback) {
        self.view.playback = Some(playback);
    }

    pub fn set_recording(&mut self, is_recording: bool) {
        self.view.is_recording = is_recording;
    }

    /// Asks for a code when one is newly wanted, unless the user is typing something else.
    pub fn want_mfa_code(&mut self, device: Option<String>) {
        if device.is_some() && self.view.mfa_device.is_none() && self.overlay.is_none() {
            self.overlay = Some(Overlay::ask(Question::MfaCode, ""));
        }
        self.view.mfa_device = device;
    }

    pub fn focus(&self) -> Focus {
        Focus {
            selected: self.screen().subject(&self.view),
            detail: self.screen().range(),
            comparison: self.screen().comparison(),
            wants_tags: self.view.scope.uses_tags(),
            ..Focus::default()
        }
    }

    pub fn draw(&self, buffer: &mut Buffer) {
        let (view, screen, area) = (&self.view, self.screen(), buffer.area);
        buffer.set_style(area, view.theme().base());
        let banners = chrome::banners(view, if area.height >= 36 { 2 } else { 1 }, area.width);
        let header = if screen.is_wallboard() { 1 } else { 2 };
        let heights = [
            Constraint::Length(header),
            Constraint::Length(banners.len() as u16),
            Constraint::Fill(1),
            Constraint::Length(1),
        ];
        let [header, banner, body, footer] = Layout::vertical(heights).areas(area);
        chrome::header(view, header, buffer);
        widgets::lines(banners, banner, buffer);
        screen.draw(view, body, buffer);
        chrome::footer(
            view,
            screen.hints(),
            self.toast.as_deref().filter(|_| self.said_at.elapsed() < TOAST_SHOWN),
            footer,
            buffer,
        );
        if let Some(overlay) = &self.overlay {
            overlay.draw(view, body, footer, buffer);
        }
        if view.look.ascii {
            ascii::convert(buffer);
        }
    }

    pub(super) fn screen(&self) -> &dyn Screen {
        self.stack.last().map_or(&self.home, Box::as_ref)
    }

    pub(super) fn open(&mut self, screen: impl Screen + 'static) {
        /// Following links round a loop must not grow for ever.
        const DEEPEST: usize = 16;
        self.stack.drain(..self.stack.len().saturating_sub(DEEPEST));
        self.stack.push(Box::new(screen));
        self.refresh();
    }

    pub(super) fn resume(&mut self) {
        self.view.now = self.view.paused.take().unwrap_or(self.view.now);
        self.shown = Arc::clone(&self.latest);
        self.rescope();
    }

    /// One that cannot be understood, as a half-typed glob cannot, leaves the last in force.
    pub(super) fn set_filter(&mut self, text: &str) -> Result<(), String> {
        (self.view.scope, self.view.filter) = (Clause::loose(text)?, text.into());
        self.rescope();
        Ok(())
    }

    fn rescope(&mut self) {
        self.view.digest = if self.view.filter.is_empty() {
            Arc::clone(&self.shown)
        } else {
            Arc::new(self.shown.scoped(&self.view.scope))
        };
        self.refresh();
    }

    /// Only the screen on top is kept up to date.
    pub(super) fn refresh(&mut self) {
        match self.stack.last_mut() {
            Some(screen) => screen.refresh(&self.view),
            None => self.home.refresh(&self.view),
        }
    }
}
