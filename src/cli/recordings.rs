//! Opens recordings for the commands that read them, and `report`.

use std::{io::Write, path::Path, process::ExitCode, sync::Arc};

use anyhow::{Context as _, Result, bail, ensure};

use super::{Context, complain, print};
use crate::{
    engine::Engine,
    model::{Fact, Observation, Snapshot},
    recording::Reader,
    report::postmortem::Postmortem,
};

/// One file of a recording, read as far as it goes.
pub struct Part {
    pub reader: Reader,
    pub observations: Vec<Observation>,
}

impl Part {
    pub fn open(file: &Path) -> Result<Self> {
        Self::read(reader(file)?)
    }

    /// The newest part that holds anything, or else the one that was named.
    pub fn newest(file: &Path) -> Result<Self> {
        let later: Vec<_> = reader(file)?.parts().skip(1).map(|part| part.path().to_owned()).collect();
        let mut parts = later.iter().rev().map(|path| Self::open(path));
        let newest = parts.find(|part| !part.as_ref().is_ok_and(|part| part.observations.is_empty()));
        newest.unwrap_or_else(|| Self::open(file))
    }

    fn read(mut reader: Reader) -> Result<Self> {
        let observations = reader.read_new().with_context(|| format!("cannot read {}", reader.path().display()))?;
        Ok(Self { reader, observations })
    }

    pub fn require_content(self) -> Result<Self> {
        let file = self.reader.path().display();
        match self.observations[..] {
            [] if self.reader.is_torn => bail!("{file} is torn or damaged before its first observation"),
            [] => bail!("{file} holds no observations yet"),
            _ => Ok(self),
        }
    }

    /// An engine that has seen nothing, under the user's present settings.
    pub fn engine(&self, context: &Context) -> Engine {
        Engine::new(self.reader.header.mode, Arc::clone(&context.config.policies), context.config.spending.prices)
    }

    /// Plays it to its end, showing `watch` every tick and event.
    pub fn play(self, engine: &mut Engine, mut watch: impl FnMut(&Snapshot)) -> Reader {
        for observation in &self.observations {
            let seen = engine.snapshot().timeline.total();
            engine.apply(observation);
            if matches!(observation.fact, Fact::Tick { .. }) || engine.snapshot().timeline.total() > seen {
                watch(engine.snapshot());
            }
        }
        if self.reader.is_torn {
            complain(&format!("{} is torn; it was read up to the tear", self.reader.path().display()));
        }
        self.reader
    }
}

/// A recording's model at the moment given with `--at`, or else at its end.
pub fn moment(context: &Context, file: &Path) -> Result<Snapshot> {
    let mut part = Part::newest(file)?.require_content()?;
    if let (Some(text), Some(last)) = (&context.options.at, part.observations.last()) {
        let at = super::moment::parse(text, context.config.zone, last.at)?;
        for earlier in reader(file)?.parts() {
            let earlier = Part::read(earlier)?;
            let ends_later = earlier.observations.last().is_some_and(|last| last.at >= at);
            part = earlier;
            if ends_later {
                break;
            }
        }
        part.observations.retain(|observation| observation.at <= at);
        ensure!(!part.observations.is_empty(), "{} begins after that time", file.display());
    }
    let mut engine = part.engine(context);
    part.play(&mut engine, |_| ());
    Ok(engine.snapshot().clone())
}

/// Refuses the flags that would seem to narrow a recording, and do not.
pub fn whole(context: Context) -> Result<Context> {
    let options = &context.options;
    let given = [
        ("a pattern", !context.patterns.is_empty()),
        ("--kind", !options.kind.is_empty()),
        ("--tag", !options.tag.is_empty()),
        ("--at", options.at.is_some()),
        ("--record", options.record.is_some()),
    ];
    match given.into_iter().find(|&(_, is_given)| is_given) {
        Some((flag, _)) => {
            bail!("{flag} does not apply to a recording, which is read whole; `replay` can filter and seek")
        }
        None => Ok(context),
    }
}

fn reader(file: &Path) -> Result<Reader> {
    Reader::open(file).with_context(|| format!("cannot read {}", file.display()))
}

pub fn report(context: &Context, file: &Path) -> Result<ExitCode> {
    let mut part = Part::open(file)?.require_content()?;
    let (mut engine, mut postmortem) = (part.engine(context), Postmortem::default());
    let is_torn = loop {
        let played = part.play(&mut engine, |snapshot| postmortem.observe(snapshot));
        match played.next_part().filter(|_| !played.is_torn) {
            Some(next) => part = Part::read(next)?,
            None => break played.is_torn,
        }
    };
    print(|out| writeln!(out, "{}", postmortem.finish(engine.snapshot(), context.config.zone, is_torn)))
}
