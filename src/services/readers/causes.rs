//! Why one reader of a stream is in trouble.

use super::{Reader, Source, view::CAUGHT_UP};
use crate::{
    model::{
        Aspect, Mapping, Metric, Seconds, Severity, Signal, Time, Trend,
        units::{age, count, percent, rate},
    },
    rules::{Condition, Harm, Outcome, Reading, Report, above, all_of, any_of, at_least, at_most, below, holds, when},
    services::lambda,
    signals::{MINUTE, Span, baseline, known},
};

/// A lag is rising once it has gained this much each second, for this many minutes.
const RISING: f64 = 0.15;
const RISING_MINUTES: usize = 3;
/// It has begun to rise at this many seconds, and has turned once it is under this share of its last value.
const FIRST_STEP: f64 = 10.0;
const SLIGHT_FALL: f64 = 0.9;
/// A lag that gains this much each second is stuck: on every shard, and on one while the average stays under this share.
const STUCK: (f64, f64) = (0.93, 0.85);
/// No stuck lag gains more than this. One that does has jumped, as when a reader takes up a shard from its start.
const FASTEST_GAIN: f64 = 2.0;
const DEAD_LETTER_MINUTES: usize = 15;
const ONE_SHARD: f64 = 0.6;
/// The lag from which a stuck shard is named, in seconds.
const STUCK_LAG: f64 = 4.0 * MINUTE;
/// A reader that gets through these shares of the records is slow or throttled, not stuck.
const TRICKLE: std::ops::Range<f64> = 0.02..0.15;
/// The share of throttled reads that holds readers back.
const THROTTLED_READS: f64 = 0.1;
/// Records go unread when reads fall this many copies of the stream short, for this many minutes, with this many written.
const MISSING_COPY: f64 = 0.8;
const MISSING_SHARE: f64 = 0.1;
const UNREAD_MINUTES: usize = 10;
const ENOUGH_RECORDS: f64 = 100.0;
/// A trigger that has been off for this many times the retention was meant to be.
const LONG_OFF: f64 = 2.0;

fn not_a_mapping() -> Outcome {
    when([holds("it is a mapping", false)]).until(holds("it is no mapping", true))
}

fn is_rising(reader: &Reader) -> Condition {
    let is_user_set = reader.stream.case.policy.is_user_set(Signal::IteratorAge, Severity::Warning);
    let unusual = baseline::allowed(reader.routine_lag).max(if is_user_set { reader.late() } else { CAUGHT_UP });
    let lately = reader.lag.recent(RISING_MINUTES);
    // Lag is sampled unevenly, so it rises in steps.
    let has_fallen = lately.array_windows().any(|&[before, after]| after < SLIGHT_FALL * before);
    let gain = if lately.points().count() == RISING_MINUTES { lately.slope() / MINUTE } else { f64::NAN };
    all_of(
        "the lag keeps rising",
        [
            at_least("the lag", reader.lag_now(), unusual)
                .seconds()
                .pending_from((2.0 * reader.routine_lag).max(2.0 * FIRST_STEP)),
            at_least("seconds of lag gained each second", gain, RISING),
            holds("it has not fallen in that time", !has_fallen),
            at_least("the lag at the start of that time", lately.low(), FIRST_STEP).seconds().pending_from(0.0),
            holds("it does not run on a schedule", reader.routine_pause.is_none()),
        ],
    )
}

/// The outcome of a cause of a reader's lag.
fn behind_when(reader: &Reader, signature: impl IntoIterator<Item = Condition>) -> Outcome {
    let is_gaining = reader.direction() == Trend::Draining && reader.excuse.is_some();
    let behind = [
        any_of("it is behind", [reader.is_late(), is_rising(reader)]),
        holds("it is not catching up", !is_gaining),
        is_its_own(reader),
    ];
    when(behind.into_iter().chain(signature).collect::<Vec<_>>())
        .until(reader.has_caught_up())
        .unless(reader.excuse)
        .harming(reader.harm())
        .awaiting(Aspect::EarlierDays)
}

fn is_its_own(reader: &Reader) -> Condition {
    holds("no mapping that reads through it accounts for that", !reader.is_accounted_for)
}

fn flow(reader: &Reader) -> Option<String> {
    let (written, read) = (known(reader.stream.incoming.rate())?, known(reader.records.rate())?);
    Some(format!("{} written and {} read", rate(written), rate(read)))
}

fn errors(reader: &Reader) -> Option<String> {
    let (stream, own) = (reader.stream, reader.mapping());
    let mappings = stream
        .case
        .resource
        .mappings
        .iter()
        .filter(|mapping| own.map_or(mapping.reader.as_ref() == reader.name, |own| own.uuid == mapping.uuid));
    let is_shared = own.is_some_and(|mapping| mapping.shares_function);
    lambda::errors(&stream.frame, mappings)
        .or(is_shared.then(|| "the function has other triggers, and its lag is the worst of them".into()))
}

/// A reader that does not run publishes no lag, so its records have waited since it stopped.
fn stopped_harm(reader: &Reader, since: Time) -> Harm {
    match reader.harm() {
        Harm::Delay { wait, objective, .. } => {
            let wait = wait.or(0.0).raised_to(reader.stream.case.now.since(since) as f64);
            Harm::Delay { wait, objective, is_recovering: false }
        }
        other => other,
    }
}

pub fn trigger_off(reader: &Reader) -> Outcome {
    let Some(mapping) = reader.mapping() else { return not_a_mapping() };
    let (case, incoming) = (reader.stream.case, &reader.stream.incoming);
    let since = mapping.modified.filter(|_| mapping.is_disabled()).or(reader.gone_since).unwrap_or(reader.onset);
    // DynamoDB publishes no count of a stream's writes, so there the trigger's state is all that there is.
    let has_writes = incoming.latest().is_nan() || incoming.recent(incoming.minutes_since(since).max(1)).total() > 0.0;
    let is_off = lambda::is_off(case, mapping);
    when([
        holds("the mapping is disabled, or its function cannot run", is_off),
        holds("records have been written since", has_writes),
    ])
    .until(all_of(
        "it reads again",
        [
            holds("the mapping is on", !is_off && mapping.state.is_some()),
            any_of(
                "it is up to date",
                [reader.has_caught_up(), holds("its function has no lag to publish", reader.lag_now().is_nan())],
            ),
        ],
    ))
    .then(|| {
        let has_others = case.resource.mappings.iter().any(|other| !other.is_disabled()) || incoming.latest().is_nan();
        let was_meant = has_others && case.now.since(since) as f64 > LONG_OFF * reader.stream.retention;
        let report = lambda::off_report(case, mapping, since, stopped_harm(reader, since));
        if was_meant { Report { harm: Harm::None, ..report } } else { report }
    })
}

pub fn lambda_throttled(reader: &Reader) -> Outcome {
    let Some(mapping) = reader.mapping() else { return not_a_mapping() };
    let (case, frame) = (reader.stream.case, &reader.stream.frame);
    let throttling = lambda::Throttling::of(case, frame, mapping);
    // A function that never runs publishes no lag, and then the stream's own is all that shows.
    let polling_lag = frame.measured(Metric::IteratorAge).despiked().sustained();
    let is_held_up = any_of(
        "it has an effect",
        [
            reader.is_late(),
            is_rising(reader),
            at_least("the polling readers' lag", polling_lag.max(0.0), reader.late()).seconds(),
            holds("it has stopped reading", reader.gone_since.is_some()),
            holds("no invocation gets through", is_uninvoked(reader)),
        ],
    );
    when([throttling.is_throttled(), is_held_up])
        .until(all_of(
            "it is over",
            [throttling.has_eased(), holds("it is no longer late", !reader.is_late().is_met())],
        ))
        .awaiting(Aspect::Functions)
        .then(|| {
            let since = case.now - throttling.seconds() as Seconds;
            throttling.report(if is_uninvoked(reader) { stopped_harm(reader, since) } else { reader.harm() })
        })
}

/// A function that never runs publishes no lag.
fn is_uninvoked(reader: &Reader) -> bool {
    let invocations = |mapping: &Mapping| reader.stream.frame.complete(Metric::Invocations.of(&mapping.function));
    reader.mapping().is_some_and(|mapping| invocations(mapping).recent(RISING_MINUTES).peak() == 0.0)
}

/// Since when Lambda has been unable to read for a mapping, or to invoke its function.
fn unable_since(reader: &Reader) -> Option<Time> {
    let mapping = reader.mapping().filter(|mapping| !mapping.is_disabled() && is_uninvoked(reader))?;
    let failed = reader.stream.frame.complete(Metric::MappingFailed.of(&mapping.uuid));
    // That the function failed is still reported after its last batch was given up on, however long ago.
    let has_problem = mapping.problem.as_ref().is_some_and(|problem| !problem.contains("Function call failed"));
    let by_counts = (failed.sustained() > 0.0).then(|| failed.since(|count| count > 0.0));
    by_counts.or(has_problem.then(|| reader.lag.timed().next_back().map_or(reader.stream.case.now, |(at, _)| at)))
}

/// The records of a Kinesis queue that have run out of tries.
pub fn dead_letters(reader: &Reader) -> Outcome {
    let Source::Queue(name) = reader.source else {
        return when([holds("it is a Kinesis queue", false)]).until(holds("it is no Kinesis queue", true));
    };
    let letters = reader.stream.frame.measured(Metric::QueuedDeadLetters.of(name));
    let arrived = letters.latest() - letters.recent(DEAD_LETTER_MINUTES).low();
    let share = arrived / reader.stream.incoming.recent(DEAD_LETTER_MINUTES).total();
    when([at_least("dead letters in the last 15m", arrived, 1.0)])
        .until(below("dead letters in the last 15m", arrived, 1.0))
        .then(|| {
            let since = letters.since(|held| held > letters.recent(DEAD_LETTER_MINUTES).low());
            Report::new(
                Harm::Failures { share: share.into() },
                since,
                format!("{name} has {} new dead letters", count(arrived)),
            )
            .advise("Read the consumer's errors, and fix what fails.")
        })
}

pub fn batches_discarded(reader: &Reader) -> Outcome {
    reader.mapping().map_or_else(not_a_mapping, |mapping| lambda::discarded(&reader.stream.frame, mapping))
}

/// For how many minutes the reader has reported no lag and yet read a whole copy of the stream too little.
/// That is how a healthy polling reader hides one that has stopped.
fn minutes_unread(reader: &Reader) -> usize {
    let (incoming, records) = (&reader.stream.incoming, &reader.records);
    let copies = records.with(incoming, |read, written| if written > 0.0 { read / written } else { f64::NAN });
    // A reader that is catching up reads more than is written, and is still only one.
    let is_level =
        reader.lag.iter().scan(0.0, |before, &lag| Some(std::mem::replace(before, lag) < CAUGHT_UP && lag < CAUGHT_UP));
    let level: Vec<f64> =
        copies.iter().zip(is_level).skip(1).filter_map(|(&copies, is_level)| is_level.then_some(copies)).collect();
    let usual = match reader.source {
        Source::Polling => {
            level.quantile(0.75).max(level.before(level.len().saturating_sub(UNREAD_MINUTES)).median()).round().max(1.0)
        }
        Source::FanOut(_) => 1.0,
        Source::Mapping(_) | Source::Application(_) | Source::Queue(_) => return 0,
    };
    let is_counted = records.total() > 0.0 || reader.stream.frame.has_points(Metric::ReadRecords);
    let is_calm = reader.lag.recent(UNREAD_MINUTES).peak() < CAUGHT_UP
        && incoming.recent(UNREAD_MINUTES).total() >= ENOUGH_RECORDS;
    if is_counted && is_calm && reader.routine_pause.is_none() {
        let short = copies.run(|copies| copies <= usual - MISSING_SHARE);
        // A reader that has lost one shard's lease leaves only a share unread. That counts where it used to read all.
        let was_whole = copies.before(short).median() > usual - MISSING_SHARE / 2.0;
        let shards = reader.stream.case.resource.stream().map_or(1, |stream| stream.open_shards);
        if was_whole && shards > 1 { short } else { copies.run(|copies| copies <= usual - MISSING_COPY) }
    } else {
        0
    }
}

pub fn reader_gone(reader: &Reader) -> Outcome {
    let (stream, unread) = (reader.stream, minutes_unread(reader));
    let unable = unable_since(reader);
    let is_unseen = reader.lag.latest().is_nan() && stream.incoming.recent(5).total() > 0.0;
    let is_registered = !matches!(reader.source, Source::FanOut(name) if stream.case.resource.read(Aspect::Settings).succeeded.is_some() && !stream.case.resource.readers.contains(name));
    let is_idle_mapping = stream.case.resource.stream().is_none()
        && unable.is_none()
        && reader.gone_since.is_none()
        && reader.lag.latest().is_nan();
    let stopped = holds(
        "it used to read, and gives no points while records arrive",
        (reader.gone_since.is_some() || !is_unseen).then_some(reader.gone_since.is_some()),
    );

    let outcome = when([
        any_of(
            "it has stopped",
            [
                stopped.pending_if(reader.is_overdue),
                holds("Lambda cannot read for it, or cannot invoke it", unable.is_some()),
                at_least("minutes with a copy of the stream unread", unread as f64, UNREAD_MINUTES as f64),
            ],
        ),
        is_its_own(reader),
        holds("no new reader took its place", is_registered || !was_replaced(reader)),
    ])
    .until(all_of(
        "it reads again",
        [
            any_of(
                "it is up to date",
                [reader.has_caught_up(), holds("its function has no lag to publish", is_idle_mapping)],
            ),
            at_most("minutes with a copy unread", unread as f64, 0.0),
        ],
    ))
    .awaiting(Aspect::EarlierDays)
    .awaiting(matches!(reader.source, Source::FanOut(_)).then_some(Aspect::Settings));
    outcome.then(|| match reader.gone_since {
        _ if let Some(since) = unable => {
            Report::new(stopped_harm(reader, since), since, format!("Lambda cannot deliver to {}", reader.title()))
                .because(errors(reader))
                .advise("Check that the function exists, and that its role may read the stream and use its key.")
        }
        None if reader.is_overdue => Report::new(
            reader.harm(),
            reader.lag.back(reader.silent),
            format!("{} has missed a minute of reads", reader.title()),
        ),
        Some(since) => Report::new(reader.harm(), since, format!("{} has stopped reading", reader.title()))
            .because(
                known(stream.incoming.rate())
                    .filter(|&written| written > 0.0)
                    .map(|written| format!("records still arrive at {}", rate(written))),
            )
            .because(format!("its lag is no longer published, and is about {} by now", age(reader.lag_now())))
            .because((!is_registered).then(|| "it is no longer registered with the stream".into()))
            .because(errors(reader))
            .advise("Check that the reader is running, then its IAM and its lease table."),
        None => {
            Report::new(Harm::NotYet, reader.records.back(unread), "records are written that a reader does not read")
                .because(flow(reader))
                .because(
                    "no lag is reported, so it has stopped beside a healthy one, or reads the wrong shards".to_owned(),
                )
                .advise("Check that each reader is running, and has taken up the stream's newest shards.")
        }
    })
}

/// Whether another fan-out reader began at about the time that this one ended, as in a deploy under a new name.
fn was_replaced(reader: &Reader) -> bool {
    let stream = reader.stream;
    let began_then = |name| {
        let lag = stream.frame.measured(Metric::ReaderLag.of(name));
        let age = lag.len() - lag.iter().position(|lag| !lag.is_nan()).unwrap_or(0);
        age < lag.len() && age.abs_diff(reader.silent) <= UNREAD_MINUTES
    };
    stream.case.resource.readers.iter().any(began_then)
}

fn is_one_shard(reader: &Reader) -> Option<f64> {
    let average = reader.stream.frame.measured(Metric::IteratorAgeAverage).recent(2).latest();
    (matches!(reader.source, Source::Polling) && average < ONE_SHARD * reader.lag_now()).then_some(average)
}

fn gains_with_the_clock(reader: &Reader) -> Condition {
    let trickles = TRICKLE.contains(&(reader.records.recent(3).total() / reader.stream.incoming.recent(3).total()))
        && reader.trend < 0.99;
    let needed = match reader.source {
        Source::Queue(_) => f64::INFINITY,
        _ if is_one_shard(reader).is_some() => STUCK.1,
        _ if trickles => f64::INFINITY,
        _ => STUCK.0,
    };
    at_least("seconds of lag gained each second", reader.trend, needed)
}

fn still_polls(reader: &Reader) -> bool {
    reader.silent == 0 || reader.routine_pause.is_some()
}

pub fn shard_stuck(reader: &Reader) -> Outcome {
    behind_when(
        reader,
        [
            gains_with_the_clock(reader),
            at_least("the lag", reader.lag_now(), STUCK_LAG).seconds(),
            holds("it still polls", still_polls(reader)),
            holds("the lag has not just fallen", reader.direction() != Trend::Draining),
            at_most("seconds of lag gained each second", reader.trend, FASTEST_GAIN),
        ],
    )
    .then(|| {
        Report::new(
            reader.harm(),
            reader.lag.end - reader.lag_now() as Seconds,
            format!("{} is stuck on a shard", reader.title()),
        )
        .because(
            is_one_shard(reader)
                .map(|average| format!("the average lag is only {}, so most shards are moving", age(average))),
        )
        .because(errors(reader))
        .because(flow(reader))
        .advise("One batch keeps failing: fix it or skip it. New shards will not help.")
    })
}

pub fn read_throttled(reader: &Reader) -> Outcome {
    let polls =
        matches!(reader.source, Source::Polling) || reader.mapping().is_some_and(|mapping| mapping.reader.is_none());
    let share = if polls && reader.stream.case.resource.stream().is_some() {
        reader.stream.frame.complete(Metric::ReadThrottleShare).recent(5).mean()
    } else {
        0.0
    };
    behind_when(reader, [above("the share of its reads throttled", share, THROTTLED_READS).share()]).then(|| {
Report::new(reader.harm(), reader.onset, format!("{} of reads are throttled, and {} falls behind", percent(share), reader.title()))
.because(flow(reader))
.advise("Polling readers share five calls a second on each shard. Poll less often, or move one to enhanced fan-out.")
})
}

pub fn stream_lagging(reader: &Reader) -> Outcome {
    // A stuck shard looks the same at first, so this waits until the two can be told apart.
    let is_clear = reader.lag.minutes_since(reader.onset) > RISING_MINUTES + 1
        && (!gains_with_the_clock(reader).is_met() || (reader.lag_now() >= STUCK_LAG && still_polls(reader)));
    behind_when(reader, [holds("it has been behind for long enough to tell why", is_clear)]).then(|| {
        Report::new(reader.harm(), reader.onset, format!("{} reads too slowly to catch up", reader.title()))
            .because(flow(reader))
            .because(errors(reader))
            .advise("Make the processing faster, or give it more parallelism.")
    })
}

pub fn lag_rising(reader: &Reader) -> Outcome {
    let is_gaining = reader.direction() == Trend::Draining;
    when([
        is_rising(reader),
        holds("it is not working through a burst", !is_gaining),
        holds("it still reads", reader.gone_since.is_none()),
        is_its_own(reader),
    ])
    .until(reader.has_caught_up())
    .awaiting(Aspect::EarlierDays)
    .then(|| {
        Report::new(reader.harm(), reader.onset, format!("{} is falling behind", reader.title()))
            .because(format!("its lag is usually under {}", age(reader.routine_lag.max(1.0))))
            .advise("Check the reader.")
    })
}

pub fn iterator_age(reader: &Reader) -> Outcome {
    let reading = Reading {
        levels: reader.levels,
        excuse: reader.excuse,
        harm: reader.harm(),
        unjudged: reader.stream.frame.unjudged,
        ..Reading::new(reader.stream.case, Signal::IteratorAge, &reader.lag)
    };
    let has_cleared = reader.has_caught_up().is_met() && reading.unjudged <= UNREAD_MINUTES;
    Reading { has_cleared, ..reading }
        .judge(|lag| format!("{} is {lag} behind", reader.title()), "Check the reader.")
        .awaiting(Aspect::EarlierDays)
}
