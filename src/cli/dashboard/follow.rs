//! Snapshots from a recording that another process is still writing.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;

use super::{Feed, digest};
use crate::{
    cli::{Context, recordings},
    collect::Clock,
    config::Config,
    digest::Digest,
    engine::Engine,
    model::{Fact, Observation, Seconds, Time, Usage, units::duration},
    recording::{Reader, Tape},
    ui::{App, Playback},
};

/// A recorder writes every five seconds, so this much silence means that it has stopped.
const SILENCE: Seconds = 30;

pub struct Follow {
    file: PathBuf,
    tape: Tape,
    engine: Engine,
    usage: Usage,
    last_written: Time,
}

impl Follow {
    pub fn open(context: &Context, file: &Path) -> Result<Self> {
        let reader = recordings::newest_part(file, None)?;
        Ok(Self {
            file: file.into(),
            engine: recordings::engine(context, &reader),
            tape: Tape::new(reader),
            usage: Usage::default(),
            last_written: Clock::system().now(),
        })
    }

    /// Takes in all that is new, and returns whether there was any.
    fn catch_up(&mut self) -> Result<bool> {
        // A recorder that was started again after its file was deleted has made a new one of the same name.
        if let Some(new) =
            Reader::open(&self.file).ok().filter(|new| new.header.started != self.tape.reader.header.started)
        {
            (self.engine, self.tape) = (self.engine.afresh(new.header.mode), Tape::new(new));
        }
        let mut is_new = false;
        while let Some(observation) = self.tape.next_if(|_| true)? {
            if let Fact::Tick { usage, .. } = observation.fact {
                self.usage = usage;
            }
            self.engine.apply(&observation);
            (self.last_written, is_new) = (observation.at, true);
        }
        Ok(is_new)
    }
}

impl Feed for Follow {
    fn now(&self) -> Time {
        Clock::system().now() + self.engine.snapshot().skew
    }

    fn poll(&mut self, app: &mut App) -> Option<Arc<Digest>> {
        app.set_playback(Playback::Following);
        let outcome = self.catch_up();
        let failure = outcome.as_ref().err().map(|error| format!("the recording cannot be read: {error}"));
        let (now, silence) = (self.now(), self.now() - self.last_written);
        app.warn(
            "recording",
            failure.or_else(|| {
                (silence > SILENCE).then(|| {
                    format!("nothing has been recorded for {}; is the recorder still running?", duration(silence))
                })
            }),
        );
        // With no ticks from the recorder, time would stand still and old verdicts would look fresh.
        let needs_tick = silence > SILENCE && now - self.engine.snapshot().now >= 5;
        if needs_tick {
            self.engine.apply(&Observation {
                at: now,
                fact: Fact::Tick { usage: self.usage, skew: self.engine.snapshot().skew as i32 },
            });
        }
        (needs_tick || outcome.unwrap_or(false)).then(|| digest(self.engine.snapshot()))
    }

    fn retune(&mut self, config: &Config) {
        self.engine.retune(Arc::clone(&config.policies), config.spending.prices);
    }
}
