//! Judges a Kinesis stream: its writes here, and each of its readers alone.

use super::{SHARD_BYTES_PER_SECOND, SHARD_RECORDS_PER_SECOND};
use crate::{
    model::{Aspect, Healthy, Metric, Remedy, Rule, Symptom, Vitals, units::percent},
    rules::{
        Assessment, Case, Harm, Outcome, Report, RuleDef, all_of, any_of, at_least, at_most, cause, holds, silence,
        when,
    },
    services::{
        lambda,
        readers::{self, Reader, Source, Stream},
    },
    signals::{Frame, MINUTE, Minutes, Span, known},
};

/// Writes are throttled when over this share is rejected for this many minutes.
const REJECTED: f64 = 0.01;
const REJECTED_MINUTES: usize = 3;
/// Throttling under this share of capacity points to a hot key. New shards aim at the second share.
const LOW_USE: f64 = 0.5;
const GOAL_USE: f64 = 0.7;
/// Over this share of reads throttled is worth a word.
const SOME_THROTTLED_READS: f64 = 0.01;

fn rules<'a>() -> [RuleDef<Stream<'a>>; 2] {
    [
        cause(Rule::WriteThrottled, Symptom::NearCeiling, write_throttled),
        cause(Rule::ProducersSilent, Symptom::Silent, |stream| {
            silence::producers_silent(stream.case, &writes(&stream.frame), Metric::IncomingRecords)
        }),
    ]
}

pub fn assess(case: Case) -> Assessment {
    let (resource, frame) = (case.resource, Frame::continuous(case.resource));
    let stream = Stream {
        case,
        incoming: frame.complete(Metric::IncomingRecords),
        retention: resource.retention().unwrap_or(f64::NAN),
        frame,
    };
    let all = readers_of(&stream);
    let of_readers = readers::assess(&all);
    let is_written = stream.incoming.recent(5).total() > 0.0;
    let has_unseen_reader = is_written && all.iter().any(|reader| reader.is_shown() && reader.lag.latest().is_nan());
    let is_unread = is_written && all.iter().all(|reader| reader.lag.latest().is_nan());
    let has_throttled_reads = stream.frame.complete(Metric::ReadThrottleShare).recent(5).mean() > SOME_THROTTLED_READS;
    // A reader with no point in the history may have gone before it began, or have been deregistered.
    let may_be_retired =
        all.iter().any(|reader| matches!(reader.source, Source::FanOut(_)) && reader.lag.latest().is_nan());
    let is_behind = all.iter().any(|reader| reader.is_late().is_met());
    let awaits = [
        (Aspect::EarlierDays, has_unseen_reader),
        (Aspect::EarlierTraffic, silence::awaits(case, &writes(&stream.frame)).is_some()),
        (Aspect::Settings, may_be_retired || is_behind),
        (Aspect::Readers, may_be_retired && resource.stream().is_some_and(|settings| settings.reader_count != Some(0))),
    ];
    let assessment = Assessment {
        healthy: of_readers
            .healthy
            .or(has_throttled_reads.then_some(Healthy::ThrottledReads))
            .or(is_unread.then_some(Healthy::Unread)),
        vitals: Vitals {
            incoming: known(stream.incoming.rate() / MINUTE),
            utilisation: known(utilisation(&stream)),
            ..of_readers.vitals
        },
        is_active: of_readers.is_active || stream.incoming.recent(Assessment::ACTIVE_MINUTES).peak() > 0.0,

        awaits: awaits.into_iter().filter_map(|(aspect, is_awaited)| is_awaited.then_some(aspect)).collect(),
        missing: missing(&stream, &all),
        ..of_readers
    };
    assessment.judging(&rules(), &stream, None)
}

fn readers_of<'a>(stream: &'a Stream<'a>) -> Vec<Reader<'a>> {
    let (case, resource) = (stream.case, stream.case.resource);
    let sources = [Source::Polling]
        .into_iter()
        .chain(resource.fan_out_readers().map(Source::FanOut))
        .chain(
            resource
                .applications()
                .filter(|name| resource.fan_out_readers().all(|it| it != *name))
                .map(Source::Application),
        )
        .chain(resource.stream_queues().map(Source::Queue));
    let mut all: Vec<Reader> = sources.map(|source| Reader::new(stream, source)).collect();
    let mappings = readers::mappings(stream);
    for reader in all.iter_mut().filter(|reader| !matches!(reader.source, Source::Queue(_))) {
        let accounts_for_it = |of_mapping: &Reader| {
            of_mapping.mapping().is_some_and(|mapping| {
                let is_as_late = of_mapping.lag_now() >= reader.lag_now() / 2.0 && of_mapping.lag_now() >= MINUTE;
                let is_throttled = lambda::Throttling::of(case, &stream.frame, mapping).is_throttled().is_met();
                let has_stopped =
                    lambda::is_off(case, mapping) && (reader.gone_since.is_some() || reader.lag_now() < MINUTE);
                mapping.reader.as_ref() == reader.name && (is_as_late || is_throttled || has_stopped)
            })
        };
        reader.is_accounted_for = mappings.iter().any(accounts_for_it);
    }
    // A mapping and the fan-out reader that it reads through can share a name, and a name has one set of alerts.
    all.retain(|reader| reader.name.is_none() || !mappings.iter().any(|mapping| mapping.name == reader.name));
    all.into_iter().chain(mappings).collect()
}

fn missing(stream: &Stream, readers: &[Reader]) -> Option<&'static str> {
    let resource = stream.case.resource;
    let has_unlisted_queues =
        resource.stream().is_some_and(|settings| settings.queue_count as usize > resource.stream_queues().count());
    let lacks_lag = |reader: &Reader| {
        reader.mapping().is_none() && reader.records.recent(3).low() > 0.0 && reader.lag_now().is_nan()
    };
    let lacks_writes =
        !stream.frame.has_points(Metric::IncomingRecords) && (stream.frame.has_points(Metric::IncomingBytes));
    [
        (has_unlisted_queues, "Kinesis queues read it, and they could not be listed"),
        (readers.iter().any(lacks_lag), "records are read, and CloudWatch gives no lag"),
        (lacks_writes, "bytes are written, and CloudWatch gives no records"),
    ]
    .into_iter()
    .find_map(|(is_missing, words)| is_missing.then_some(words))
}

/// A stream that nothing writes to or reads publishes nothing at all, so its silence has no other points beside it.
fn writes(frame: &Frame) -> Minutes {
    let mut writes = frame.latest(Metric::IncomingRecords);
    if frame.has_gone_quiet {
        let unpublished = writes.run(f64::is_nan);
        writes.values.iter_mut().rev().take(unpublished).for_each(|count| *count = 0.0);
    }
    writes
}

/// Accepted writes as a share of what the open shards allow, by bytes or records, whichever is nearer.
fn utilisation(stream: &Stream) -> f64 {
    let shards = stream.case.resource.stream().map_or(f64::NAN, |settings| settings.open_shards.into());
    let bytes = stream.frame.complete(Metric::IncomingBytes).rate() / SHARD_BYTES_PER_SECOND;
    bytes.max(stream.incoming.rate() / SHARD_RECORDS_PER_SECOND) / MINUTE / shards
}

fn write_throttled(stream: &Stream) -> Outcome {
    let shares = stream
        .frame
        .complete(Metric::WriteThrottles)
        .with(&stream.incoming, |rejected, accepted| rejected / (rejected + accepted).max(1.0));
    let is_throttled = |share| share > REJECTED;
    let (needed, unseen) = (
        REJECTED_MINUTES as f64 * MINUTE,
        shares.recent(stream.frame.unjudged).longest_run(is_throttled) as f64 * MINUTE,
    );
    when([any_of("writes are rejected", [
at_least("time with writes rejected", shares.lasted(is_throttled), needed).seconds(),
at_least("the same, since the previous read", unseen, needed).seconds(),
])])
.until(all_of("writes are accepted", [at_most("the share of writes rejected", shares.recent(2).peak(), REJECTED).share(), holds("records are being written", stream.incoming.recent(2).total() > 0.0)]))
.awaiting(Aspect::Settings)
.then(|| {
let (share, used) = (shares.recent(REJECTED_MINUTES).mean().max(shares.recent(stream.frame.unjudged).mean()), utilisation(stream));
let report = Report::new(Harm::Failures { share: share.into() }, shares.since(is_throttled), format!("{} of records are rejected on write", percent(share)));
let Some(settings) = stream.case.resource.stream() else { return report.advise("Check the stream's capacity, and that producers retry.") };
let report = report.because(format!("{} of the capacity of {} shards is in use", percent(used), settings.open_shards));
if used < LOW_USE && settings.open_shards == 1 {
            report.advise("With one shard no key can help, so that points to bursts. Smooth them, or add a shard.")
        } else if used < LOW_USE && settings.ignores_keys {
report.advise("Kinesis spreads the records itself here, so that points to bursts. Smooth them, and check that producers retry.")
} else if used < LOW_USE {
report.advise("That points to a hot partition key or to bursts, which look alike here. Spread the key; more shards may not help.")
} else if settings.on_demand {
report.advise("An on-demand stream takes up to 15 minutes to scale. Check that producers retry.")
} else {
// One call can at most double the shards.
let needed = f64::from(settings.open_shards) * (used / (1.0 - share) / GOAL_USE).clamp(1.0, 2.0);
let shards = (needed.ceil() as u32).max(settings.open_shards.saturating_add(1));
report.advise(format!("Raise the stream to {shards} shards, and check that producers retry.")).remedy(Remedy::SetShards(shards))
}
})
}
