//! Opens recordings for the commands that read them, and `report`.

use std::{io::Write, path::Path, process::ExitCode, sync::Arc};

use anyhow::{Context as _, Result, bail, ensure};

use super::{Context, Progress, complain, print};
use crate::{
    config::Config,
    engine::Engine,
    model::{Fact, Observation, Snapshot, Time},
    recording::{Reader, Tape},
    report::postmortem::Postmortem,
};

pub fn first_part(file: &Path) -> Result<Reader> {
    Reader::first(file).with_context(|| unreadable(file))
}

pub fn unreadable(file: &Path) -> String {
    format!("cannot read {}", file.display())
}

/// The newest part whose opening, which restates what came before, is whole and began by `limit`. Or else the first.
pub fn newest_part(file: &Path, limit: Option<Time>) -> Result<Reader> {
    let later: Vec<_> = first_part(file)?.parts().skip(1).collect();
    let is_usable = |part: &Reader| {
        let Ok(mut tape) = Reader::open(part.path()).map(Tape::new) else { return false };
        let first = std::iter::from_fn(|| tape.next_if(|next| limit.is_none_or(|limit| next.at <= limit)).ok()?)
            .find(|it| !matches!(it.fact, Fact::Earlier(_)));
        first.is_some()
    };
    later.into_iter().rfind(is_usable).map_or_else(|| first_part(file), Ok)
}

/// An engine that has seen nothing, under the user's present settings.
pub fn engine(context: &Context, reader: &Reader) -> Engine {
    engine_under(&context.config, reader)
}

pub fn engine_under(config: &Config, reader: &Reader) -> Engine {
    Engine::new(reader.header.mode, Arc::clone(&config.policies), config.spending.prices)
}

pub fn emptiness(file: &Path, is_torn: bool) -> String {
    format!(
        "{} {}",
        file.display(),
        if is_torn { "is torn or damaged before its first observation" } else { "holds no observations yet" }
    )
}

/// Plays from a part up to `limit`, showing `watch` every tick and event. Also returns whether there was a tear.
fn play(
    context: &Context,
    reader: Reader,
    limit: Option<Time>,
    mut watch: impl FnMut(&Snapshot),
) -> Result<(Engine, bool)> {
    let (file, mut engine, progress) = (reader.path().to_owned(), engine(context, &reader), Progress::new());
    let mut tape = Tape::new(reader);
    let is_wanted = |next: &Observation| limit.is_none_or(|limit| next.at <= limit);
    while let Some(observation) = tape.next_if(is_wanted).with_context(|| unreadable(&file))? {
        let seen = engine.snapshot().timeline.total();
        engine.apply(&observation);
        if matches!(observation.fact, Fact::Tick { .. }) || engine.snapshot().timeline.total() > seen {
            watch(engine.snapshot());
            progress.show(|| format!("reading {}", context.config.zone.format(observation.at, "%F %R %Z")));
        }
    }
    drop(progress);
    let has_played = engine.snapshot().first_seen.is_some();
    ensure!(has_played || limit.is_none(), "{} begins after that time", file.display());
    ensure!(has_played, emptiness(&file, tape.is_torn()));
    if tape.is_torn() {
        complain(&format!("{} is torn; it was read up to the tear", file.display()));
    }
    Ok((engine, tape.is_torn()))
}

/// A recording's model at the moment given with `--at`, or else at its end.
pub fn moment(context: &Context, file: &Path) -> Result<Snapshot> {
    Ok(engine_at_moment(context, file)?.snapshot().clone())
}

pub fn engine_at_moment(context: &Context, file: &Path) -> Result<Engine> {
    let at = |limit| anyhow::Ok(play(context, newest_part(file, limit)?, limit, |_| ())?.0);
    let Some(text) = &context.options.at else { return at(None) };
    let end = at(None)?.snapshot().now;
    at(Some(super::moment::any("--at", text, context.config.zone, end)?))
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
    if let Some((flag, _)) = given.into_iter().find(|&(_, is_given)| is_given) {
        bail!("{flag} does not apply to a recording, which is read whole; `replay` can filter and seek");
    }
    // These are no error, because a shell's alias may give them to every command.
    if !options.region.is_empty() || !options.profile.is_empty() {
        complain("--region and --profile do not narrow a recording, so all of it is shown");
    }
    Ok(context)
}

pub fn report(context: &Context, file: &Path) -> Result<ExitCode> {
    let mut postmortem = Postmortem::default();
    let (engine, is_torn) = play(context, first_part(file)?, None, |snapshot| postmortem.observe(snapshot))?;
    print(|out| writeln!(out, "{}", postmortem.finish(engine.snapshot(), context.config.zone, is_torn)))
}
