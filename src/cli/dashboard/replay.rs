//! Snapshots from a recording, at the user's pace.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{Feed, digest};
use crate::{
    cli::{Context, recordings::Part},
    config::Config,
    digest::Digest,
    model::{MINUTE, Seconds, Time},
    recording::{Player, Reader},
    ui::{Action, App, Effect, Playback},
};

const SPEEDS: [f64; 7] = [1.0, 2.0, 5.0, 10.0, 30.0, 120.0, 600.0];

pub struct Replay {
    player: Player,
    is_torn: bool,
    /// Where the recording goes on, until that has been said.
    sequel: Option<String>,
    /// The position when it was last steered, and when that was.
    mark: (Time, Instant),
    /// An index into [`SPEEDS`].
    speed: usize,
    is_playing: bool,
    is_shown: bool,
}

impl Replay {
    pub fn open(context: &Context, file: &Path) -> Result<Self> {
        let part = Part::open(file)?.require_content()?;
        let player = Player::new(part.engine(context), part.observations);
        let sequel =
            |next: Reader| format!("the recording goes on in {}; replay that for later times", next.path().display());
        Ok(Self {
            mark: (player.span().0, Instant::now()),
            player,
            is_torn: part.reader.is_torn,
            sequel: part.reader.next_part().map(sequel),
            speed: 0,
            is_playing: true,
            is_shown: false,
        })
    }
}

impl Feed for Replay {
    fn now(&self) -> Time {
        let played = if self.is_playing { self.mark.1.elapsed().as_secs_f64() * SPEEDS[self.speed] } else { 0.0 };
        (self.mark.0 + played as Seconds).min(self.player.span().1)
    }

    fn poll(&mut self, app: &mut App) -> Option<Arc<Digest>> {
        let (now, span) = (self.now(), self.player.span());
        app.set_playback(Playback::Replay {
            span,
            speed: SPEEDS[self.speed],
            is_playing: self.is_playing && now < span.1,
            is_torn: self.is_torn,
        });
        if let Some(sequel) = self.sequel.take() {
            app.warn("recording", Some(sequel));
        }
        let is_new = self.player.seek(now) | !std::mem::replace(&mut self.is_shown, true);
        is_new.then(|| digest(self.player.snapshot()))
    }

    fn perform(&mut self, effect: Effect) {
        let Effect::Steer(action) = effect else { return };
        let (now, (start, end)) = (self.now(), self.player.span());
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
        self.player.retune(Arc::clone(&config.policies), config.spending.prices);
        self.is_shown = false;
    }

    fn is_present(&self) -> bool {
        false
    }

    fn patience(&self) -> Duration {
        Duration::from_millis(if self.is_playing { 250 } else { 1000 })
    }
}
