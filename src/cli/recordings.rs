//! Opens recordings for the commands that read them, and `report`.

use std::{io::Write, path::Path, process::ExitCode, sync::Arc};

use anyhow::{Context as _, Result, ensure};

use super::{Context, complain, print};
use crate::{
    engine::Engine,
    model::{Fact, Observation, Snapshot},
    report::postmortem::Postmortem,
    source::recording::Reader,
};

pub struct Opened {
    pub reader: Reader,
    /// An engine that has seen nothing, under the user's present settings.
    pub engine: Engine,
    pub observations: Vec<Observation>,
}

pub fn open(context: &Context, file: &Path) -> Result<Opened> {
    let read = || Reader::open(file).and_then(|mut reader| Ok((reader.read_new()?, reader)));
    let (observations, reader) = read().with_context(|| format!("cannot read {}", file.display()))?;
    let engine = Engine::new(reader.header.mode, Arc::clone(&context.config.policies), context.config.spending.prices);
    Ok(Opened { reader, engine, observations })
}

impl Opened {
    pub fn require_content(self, file: &Path) -> Result<Self> {
        let reason = if self.reader.is_torn {
            "is torn or damaged before its first observation"
        } else {
            "holds no observations yet"
        };
        ensure!(!self.observations.is_empty(), "{} {reason}", file.display());
        Ok(self)
    }
}

/// Plays a recording to its end, showing `watch` every tick. Returns the end, and whether it is a tear.
pub fn play(context: &Context, file: &Path, mut watch: impl FnMut(&Snapshot)) -> Result<(Snapshot, bool)> {
    let Opened { reader, mut engine, observations } = open(context, file)?.require_content(file)?;
    for observation in &observations {
        let seen = engine.snapshot().timeline.total();
        engine.apply(observation);
        if matches!(observation.fact, Fact::Tick { .. }) || engine.snapshot().timeline.total() > seen {
            watch(engine.snapshot());
        }
    }
    if reader.is_torn {
        complain(&format!("{} is torn; it was read up to the tear", file.display()));
    }
    Ok((engine.snapshot().clone(), reader.is_torn))
}

pub fn report(context: &Context, file: &Path) -> Result<ExitCode> {
    let mut postmortem = Postmortem::default();
    let (end, is_torn) = play(context, file, |snapshot| postmortem.observe(snapshot))?;
    print(|out| writeln!(out, "{}", postmortem.finish(&end, context.config.zone, is_torn)))
}
