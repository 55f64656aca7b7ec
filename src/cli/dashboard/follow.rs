//! Snapshots from a recording that another process is still writing.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Result;

use super::{Feed, digest};
use crate::{
    cli::{Context, recordings::Part},
    collect::Clock,
    config::Config,
    digest::Digest,
    engine::Engine,
    model::{Fact, Observation, Seconds, Time, Usage, units::duration},
    recording::Reader,
    ui::{App, Playback},
};

/// A recorder writes every five seconds, so this much silence means that it has stopped.
const SILENCE: Seconds = 30;

pub struct Follow {
    file: PathBuf,
    reader: Reader,
    engine: Engine,
    pending: Vec<Observation>,
    usage: Usage,
    last_written: Time,
}

impl Follow {
    pub fn open(context: &Context, file: &Path) -> Result<Self> {
        let part = Part::newest(file)?;
        let (engine, Part { reader, observations }) = (part.engine(context), part);
        Ok(Self {
            file: file.into(),
            reader,
            engine,
            pending: observations,
            usage: Usage::default(),
            last_written: Clock::system().now(),
        })
    }

    fn read(&mut self) -> Result<Vec<Observation>> {
        // A recorder that was started again has made a new file of the same name.
        if let Some(new) = Reader::open(&self.file).ok().filter(|new| new.header.started != self.reader.header.started)
        {
            (self.engine, self.reader) = (self.engine.afresh(new.header.mode), new);
            self.pending.clear();
        }
        // The next part is looked for first: once it exists, this one is complete.
        let next = self.reader.next_part();
        let new = self.reader.read_new()?;
        if let Some(next) = next {
            self.reader = next;
        }
        Ok(new)
    }
}

impl Feed for Follow {
    fn now(&self) -> Time {
        Clock::system().now() + self.engine.snapshot().skew
    }

    fn poll(&mut self, app: &mut App) -> Option<Arc<Digest>> {
        app.set_playback(Playback::Following);
        let failure = self
            .read()
            .map(|new| self.pending.extend(new))
            .err()
            .map(|error| format!("the recording cannot be read: {error}"));
        self.last_written = self.pending.last().map_or(self.last_written, |last| last.at);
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
        if silence > SILENCE && now - self.engine.snapshot().now >= 5 && self.pending.is_empty() {
            self.pending.push(Observation {
                at: now,
                fact: Fact::Tick { usage: self.usage, skew: self.engine.snapshot().skew as i32 },
            });
        }
        let is_new = !self.pending.is_empty();
        for observation in self.pending.drain(..) {
            if let Fact::Tick { usage, .. } = observation.fact {
                self.usage = usage;
            }
            self.engine.apply(&observation);
        }
        is_new.then(|| digest(self.engine.snapshot()))
    }

    fn retune(&mut self, config: &Config) {
        self.engine.retune(Arc::clone(&config.policies), config.spending.prices);
    }
}
