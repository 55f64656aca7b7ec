//! `--from` and `--to`: a recording made now, of a time when nobody was recording.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};

use tempfile::TempDir;

use super::{Context, Progress, args::Stretch, connect, moment, status};
use crate::{
    app::{Session, Sink, with_runtime},
    collect::{Clock, History, Past, Purpose, Spending},
    digest::Digest,
    engine::Engine,
    model::{DAY, Fact, MINUTE, Mode, Observation, Seconds},
    recording::Recorder,
};

const LONGEST: Seconds = 3 * DAY;
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(15);

/// Nothing is live, so it may hold the loop up. A write that fails shows as a recording that is torn.
struct Writer {
    recorder: Recorder,
    batch: Vec<Observation>,
}

impl Sink for Writer {
    fn observed(&mut self, observation: &Observation, _: &Engine) {
        self.batch.push(observation.clone());
        if matches!(observation.fact, Fact::Tick { .. }) && self.recorder.append(&self.batch).is_ok() {
            self.batch.clear();
        }
    }
}

/// Steps through the stretch a minute at a time. The file lasts as long as its folder is kept.
pub fn rebuild(context: &Context, from: &str, stretch: &Stretch) -> Result<(TempDir, PathBuf)> {
    ensure!(context.options.at.is_none(), "--at is one moment, and --from a stretch; give one of them");
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let path = context.options.record.clone().unwrap_or_else(|| folder.path().join("history.jsonl.gz"));
    with_runtime(async {
        let mut setup = connect::open(context, 1).await?.setup;
        let (now, zone) = (setup.clock.now(), context.config.zone);
        let to = stretch.to.as_ref().map_or(Ok(now), |to| moment::parse("--to", to, zone, now))?;
        // A time of day is its last occurrence before the end.
        let from = moment::parse("--from", from, zone, if from.contains(':') { to } else { now })?;
        ensure!(from < to, "--from must be before --to");
        ensure!(
            to - from <= LONGEST && now - from <= 14 * DAY,
            "--from can be at most three days before --to, and 14 days ago"
        );

        let clock = Clock::manual(from);
        for watch in &mut setup.watches {
            watch.backend = Arc::new(Past {
                backend: Arc::new(History::new(Arc::clone(&watch.backend), from, to)),
                clock: clock.clone(),
                today: now,
            });
        }
        // Each series is bought once however often it is looked at, so no budget need slow the looking.
        (setup.mode, setup.clock, setup.spending) =
            (Mode::Past, clock.clone(), Spending { usd_per_day: 1e9, ..setup.spending });
        let recorder = Recorder::create(&path, Mode::Past, from)
            .with_context(|| format!("cannot record to {}", path.display()))?;
        let mut session = Session::new(setup, Purpose::Watch, vec![Box::new(Writer { recorder, batch: Vec::new() })]);
        let steps = async {
            let progress = Progress::new();
            for at in (0..).map(|minute| from + minute * MINUTE).take_while(|&at| at < to).chain([to]) {
                clock.set(at);
                session.catch_up().await;
                if at == from {
                    status::require_something_read(&Digest::new(Arc::new(session.snapshot().clone())))?;
                }
                progress.show(|| format!("rebuilding {}", zone.format(at, "%F %R %Z")));
            }
            drop(progress);
            status::point_out_unmatched(context, session.snapshot(), true)?;
            ensure!(
                !session.snapshot().resources.is_empty(),
                "nothing was found to look back on; check the Region and the profile"
            );
            Ok(())
        };
        let limit = context.options.timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs_f64);
        tokio::time::timeout(limit, steps)
            .await
            .context("the history had not been read in time; raise --timeout, or watch less")?
    })?;
    Ok((folder, path))
}
