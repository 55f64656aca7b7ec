//! Steps through a stretch of the past, from CloudWatch. `--from` makes a recording of it.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context as _, Result, ensure};
use tempfile::TempDir;

use super::{Context, Progress, args::Stretch, complain, connect, moment, status};
use crate::{
    app::{Session, Setup, Sink, with_runtime},
    collect::{Clock, History, Past, Purpose, Spending, Watch},
    config::Config,
    digest::Digest,
    engine::Engine,
    model::{DAY, Fact, MINUTE, Mode, Observation, Prices, Seconds, Snapshot, Survey, Time, units::dollars},
    recording::Recorder,
    services,
};

/// CloudWatch keeps one-minute points for 15 days, and the first verdict needs some hours before it.
pub const LONGEST: Seconds = 14 * DAY;
const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);
/// Each series is bought once however often it is looked at, so no budget need slow the looking.
const UNLIMITED_USD: f64 = 1e9;
/// A cost in US dollars that is stated before it is spent.
const WORTH_STATING: f64 = 0.05;
/// The series of a resource that are bought again by the hour, for its routine.
const ROUTINE_SERIES: usize = 4;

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

/// States the cost as the lists arrive, which is before any metric is bought.
struct CostNotice {
    prices: Prices,
    stated: f64,
}

impl Sink for CostNotice {
    fn observed(&mut self, observation: &Observation, engine: &Engine) {
        if matches!(observation.fact, Fact::Surveyed { survey: Survey::List(_), .. }) {
            let series: usize = engine.snapshot().iter().map(|it| services::billed_series(it) + ROUTINE_SERIES).sum();
            let usd = series as f64 * self.prices.metric;
            if usd > self.stated + WORTH_STATING {
                self.stated = usd;
                complain(&format!("this will cost about {}; press ctrl-c to stop", dollars(usd)));
            }
        }
    }
}

/// A stretch of the past. It is read from AWS once, however often it is stepped through.
pub struct Archive {
    /// With the backends as they are today.
    pub setup: Setup,
    histories: Vec<Arc<History>>,
    from: Time,
    to: Time,
}

impl Archive {
    pub fn new(setup: Setup, from: Time, to: Time) -> Self {
        let history = |watch: &Watch| Arc::new(History::new(Arc::clone(&watch.backend), to));
        Self { histories: setup.watches.iter().map(history).collect(), setup, from, to }
    }

    fn setup_at(&self, clock: &Clock, config: &Config) -> Setup {
        let watch = |(watch, history): (&Watch, &Arc<History>)| Watch {
            label: watch.label.clone(),
            backend: Arc::new(Past {
                backend: Arc::clone(history) as _,
                clock: clock.clone(),
                today: self.setup.clock.now(),
            }),
            selection: watch.selection.clone(),
        };
        Setup {
            mode: Mode::Past,
            clock: clock.clone(),
            meter: self.setup.meter.clone(),
            watches: self.setup.watches.iter().zip(&self.histories).map(watch).collect(),
            policies: Arc::clone(&config.policies),
            spending: Spending { usd_per_day: UNLIMITED_USD, ..self.setup.spending },
        }
    }

    /// Shows `each` the model after every minute, and returns it as it ends.
    pub async fn step_through(
        &self,
        context: &Context,
        config: &Config,
        mut sinks: Vec<Box<dyn Sink>>,
        mut each: impl FnMut(&Snapshot),
    ) -> Result<Snapshot> {
        let Self { from, to, .. } = *self;
        let clock = Clock::manual(from);
        if self.setup.meter.usage().metrics == 0 {
            sinks.push(Box::new(CostNotice { prices: self.setup.spending.prices, stated: 0.0 }));
        }
        let mut session = Session::new(self.setup_at(&clock, config), Purpose::Watch, sinks);
        let steps = async {
            let progress = Progress::new();
            progress.spin("reading CloudWatch".into());
            for at in (0..).map(|minute| from + minute * MINUTE).take_while(|&at| at < to).chain([to]) {
                clock.set(at);
                session.catch_up().await;
                session.rest(|resource| self.histories[resource.target].first_change(resource, at).min(to));
                if at == from {
                    status::require_something_read(&Digest::new(Arc::new(session.snapshot().clone())))?;
                }
                each(session.snapshot());
                progress.show(|| format!("judging {}", config.zone.format(at, "%F %R %Z")));
            }
            anyhow::Ok(())
        };
        let limit = context.options.timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs_f64);
        let late = "the history had not been read in time; raise --timeout, or watch less";
        tokio::time::timeout(limit, steps).await.context(late)??;
        let end = session.snapshot().clone();
        status::point_out_unmatched(context, &end, true)?;
        ensure!(!end.resources.is_empty(), "nothing was found to look back on; check the Region and the profile");
        Ok(end)
    }
}

/// The file lasts as long as its folder is kept.
pub fn rebuild(context: &Context, from: &str, stretch: &Stretch) -> Result<(TempDir, PathBuf)> {
    ensure!(context.options.at.is_none(), "--at is one moment, and --from a stretch; give one of them");
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    let path = context.options.record.clone().unwrap_or_else(|| folder.path().join("history.jsonl.gz"));
    with_runtime(async {
        let setup = connect::open(context, 1).await?.setup;
        let now = setup.clock.now();
        let zone = context.config.zone;
        let to = stretch.to.as_ref().map_or(Ok(now), |to| moment::parse("--to", to, zone, now))?;
        // A time of day is its last occurrence before the end.
        let from = moment::parse("--from", from, zone, if from.contains(':') { to } else { now })?;
        ensure!(from < to, "--from must be before --to");
        ensure!(now - from <= LONGEST, "--from can be at most 14 days ago");
        let recorder = Recorder::create(&path, Mode::Past, from)
            .with_context(|| format!("cannot record to {}", path.display()))?;
        let writer = Box::new(Writer { recorder, batch: Vec::new() });
        Archive::new(setup, from, to).step_through(context, &context.config, vec![writer], |_| ()).await
    })?;
    Ok((folder, path))
}
