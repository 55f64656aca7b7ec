//! Snapshots from a recording, at the user's pace.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};

use super::{Feed, digest};
use crate::{
    cli::{Context, Progress, recordings},
    config::Config,
    digest::Digest,
    model::{MINUTE, Seconds, Time},
    recording::Player,
    ui::{Action, App, Effect, Playback},
};

const SPEEDS: [f64; 7] = [1.0, 2.0, 5.0, 10.0, 30.0, 120.0, 600.0];

pub struct Replay {
    player: Player,
    span: (Time, Time),

    /// The position when it was last steered, and when that was.
    mark: (Time, Instant),
    /// An index into [`SPEEDS`].
    speed: usize,
    is_playing: bool,
    is_shown: bool,
}

impl Replay {
    pub fn open(context: &Context, file: &Path) -> Result<Self> {
        let (reader, progress) = (recordings::first_part(file)?, Progress::new());
        progress.spin(format!("reading {}", file.display()));
        let player =
            Player::new(recordings::engine(context, &reader), reader).with_context(|| recordings::unreadable(file))?;
        let span = player.span().with_context(|| recordings::emptiness(file, player.is_torn))?;
        Ok(Self { mark: (span.0, Instant::now()), player, span, speed: 0, is_playing: true, is_shown: false })
    }
}

impl Feed for Replay {
    fn now(&self) -> Time {
        let played = if self.is_playing { self.mark.1.elapsed().as_secs_f64() * SPEEDS[self.speed] } else { 0.0 };
        (self.mark.0 + played as Seconds).min(self.span.1)
    }

    fn poll(&mut self, app: &mut App) -> Option<Arc<Digest>> {
        let (now, span) = (self.now(), self.span);
        app.set_playback(Playback::Replay {
            span,
            speed: SPEEDS[self.speed],
            is_playing: self.is_playing && now < span.1,
            is_torn: self.player.is_torn,
        });
        let has_moved = self.player.seek(now);
        app.warn(
            "recording",
            has_moved.as_ref().err().map(|error| format!("the recording cannot be read any more: {error}")),
        );
        let is_new = has_moved.unwrap_or(false) | !std::mem::replace(&mut self.is_shown, true);
        is_new.then(|| digest(self.player.snapshot()))
    }

    fn perform(&mut self, effect: Effect, _: &mut App) {
        let Effect::Steer(action) = effect else { return };
        let (now, (start, end)) = (self.now(), self.span);
        // Playing on from an event must not make it the previous one.
        let slack = if self.is_playing { 2 * SPEEDS[self.speed] as Seconds } else { 0 };
        let stride = MINUTE.max(10 * SPEEDS[self.speed] as Seconds);
        let to = match action {
            Action::SeekBack => now - stride,
            Action::SeekOn => now + stride,
            Action::PreviousEvent => self.player.event_before(now - slack).unwrap_or(start),
            Action::NextEvent => self.player.event_after(now).unwrap_or(end),
            _ => now,
        };
        match action {
            Action::Pause => self.is_playing = !self.is_playing,
            Action::Slower => self.speed = self.speed.saturating_sub(1),
            Action::Faster => self.speed = (self.speed + 1).min(SPEEDS.len() - 1),
            _ => {}
        }
        self.mark = (to.clamp(start, end), Instant::now());
    }

    fn retune(&mut self, config: &Config) {
        // If the file has gone, the next seek says so.
        let _ = self.player.retune(Arc::clone(&config.policies), config.spending.prices);
        self.is_shown = false;
    }

    fn is_present(&self) -> bool {
        false
    }

    fn patience(&self) -> Duration {
        Duration::from_millis(if self.is_playing { 250 } else { 1000 })
    }
}
