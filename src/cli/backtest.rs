//! `backtest`: runs the rules and the routes over the past, and sends nothing.

use std::{io::Write, path::Path, process::ExitCode};

use anyhow::{Result, anyhow, ensure};

use super::{
    Context,
    args::{BacktestArgs, BacktestFormat},
    connect,
    history::{self, Archive},
    print, print_json, recordings,
};
use crate::{
    app::{QuietKeeper, delivery::DryRun, with_runtime},
    collect::Watch,
    config::Config,
    model::{DAY, Fact, MINUTE, Mode, Observation, Seconds, Snapshot, Time, Window},
    recording::Tape,
    report::backtest::{self, Backtest, Record, Records, Sent},
    services::{self, permissions},
};

/// CloudWatch keeps five-minute points for 63 days.
const LONGEST: Seconds = 60 * DAY;
const COARSE_PERIOD: Seconds = 5 * MINUTE;
/// As many series as fit in one reply at that period.
const COARSE_BATCH: usize = 7;

/// One configuration's run over the past.
struct Run {
    routes: DryRun,
    records: Records,
}

impl Run {
    fn new(config: &Config) -> Result<Self> {
        Ok(Self { routes: DryRun::new(config).map_err(|failure| anyhow!(failure))?, records: Records::default() })
    }

    fn follow(&mut self, snapshot: &Snapshot) {
        self.routes.follow(snapshot);
        self.records.follow(snapshot);
    }
}

pub fn run(context: &Context, args: &BacktestArgs) -> Result<ExitCode> {
    ensure!(context.options.at.is_none(), "backtest ends now, so it takes --last and no --at");
    let other = args.against.as_deref().map(Config::load).transpose()?;
    let backtest = match &args.replay {
        Some(file) => of_recording(context, file, other.as_ref())?,
        None => with_runtime(Box::pin(of_history(context, args.last as Seconds, other.as_ref())))?,
    };
    if args.format == BacktestFormat::Json {
        return print_json(&backtest::json(&backtest));
    }
    let text = backtest::text(&backtest, context.config.zone, args.format == BacktestFormat::Markdown);
    print(|out| writeln!(out, "{text}"))
}

async fn of_history(context: &Context, last: Seconds, other: Option<&Config>) -> Result<Backtest> {
    ensure!(last <= LONGEST, "--last can be at most 60d");
    let setup = connect::open(context, 1).await?.setup;
    let to = setup.clock.now();
    let from = to - last.min(history::LONGEST);
    let archive = Archive::new(setup, from, to);

    let mut own = Run::new(&context.config)?;
    let end = archive.step_through(context, &context.config, Vec::new(), |snapshot| own.follow(snapshot)).await?;
    let mut against = None;
    if let Some(config) = other {
        let mut run = Run::new(config)?;
        archive.step_through(context, config, Vec::new(), |snapshot| run.follow(snapshot)).await?;
        against = Some(run.routes.finish());
    }
    let mut firings = Ok(Vec::new());
    for (target, watch) in archive.setup.watches.iter().enumerate() {
        if last > history::LONGEST {
            count_older(watch, target, &end, (to - last, from), &mut own.records).await?;
        }
        match (&mut firings, watch.backend.firings(from, to).await) {
            (Ok(all), Ok(more)) => all.extend(more),
            (_, Err(failure)) => {
                firings = Err(format!("{} on {}", failure.cause.words(), permissions::action(failure.operation)));
            }
            (Err(_), Ok(_)) => {}
        }
    }
    Ok(Backtest {
        from,
        to,
        recorded_from: to - last,
        has_live_counts: false,
        sent: own.routes.finish(),
        records: own.records,
        firings,
        against,
        usd_spent: context.config.spending.prices.of(archive.setup.meter.usage()),
    })
}

/// Adds to the objectives' record the time that CloudWatch no longer has by the minute.
async fn count_older(
    watch: &Watch,
    target: usize,
    end: &Snapshot,
    (from, to): (Time, Time),
    records: &mut Records,
) -> Result<()> {
    let window = Window { start: from.floor(COARSE_PERIOD), end: to.floor(COARSE_PERIOD), period: COARSE_PERIOD };
    let own = end.iter().filter(|resource| resource.target == target);
    let queries: Vec<_> = own.filter_map(|it| services::query(it, Record::wait(it)?.0.into())).collect();
    for queries in queries.chunks(COARSE_BATCH) {
        let results = watch.backend.metrics(window, queries).await.map_err(|failure| anyhow!("{}", failure.message))?;
        for (query, waits) in queries.iter().zip(results) {
            let waits = waits.map_err(|failure| anyhow!("{}", failure.message))?.scaled(query.spec.scale);
            if let Some(record) = records.get_mut(&query.subject) {
                record.count(&waits, window.start, window.end);
            }
        }
    }
    Ok(())
}

fn of_recording(context: &Context, file: &Path, other: Option<&Config>) -> Result<Backtest> {
    let (run, end) = play(file, &context.config)?;
    let against: Option<Sent> = other.map(|config| play(file, config)).transpose()?.map(|(run, _)| run.routes.finish());
    let from = end.first_seen.ok_or_else(|| anyhow!(recordings::emptiness(file, false)))?;
    Ok(Backtest {
        from,
        to: end.now,
        recorded_from: from,
        has_live_counts: end.mode != Mode::Past,
        sent: run.routes.finish(),
        records: run.records,
        firings: Err("a recording holds no history of alarms".into()),
        against,
        usd_spent: 0.0,
    })
}

/// The silences are the configuration's. Those that were recorded were answers to what was sent then.
fn play(file: &Path, config: &Config) -> Result<(Run, Snapshot)> {
    let reader = recordings::first_part(file)?;
    let mut engine = recordings::engine_under(config, &reader);
    let mut tape = Tape::new(reader);
    let mut run = Run::new(config)?;
    let mut keeper = QuietKeeper::default();
    while let Some(observation) = tape.next_if(|_| true)? {
        if !matches!(observation.fact, Fact::Quiet(_)) {
            engine.apply(&observation);
        }
        if matches!(observation.fact, Fact::Tick { .. }) {
            let quiet = keeper.quiet(engine.snapshot(), engine.policies());
            if quiet != *engine.snapshot().quiet {
                engine.apply(&Observation { at: observation.at, fact: Fact::Quiet(quiet) });
            }
            run.follow(engine.snapshot());
        }
    }
    if tape.is_torn() {
        super::complain(&format!("{} is torn; it was read up to the tear", file.display()));
    }
    Ok((run, engine.snapshot().clone()))
}
