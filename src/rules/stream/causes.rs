//! Why a stream is in trouble.

use super::{Reader, Stream};
use crate::{
    model::{
        Finding, Metric, Remedy, Rule, Seconds, Severity,
        units::{age, duration, percent, rate},
    },
    rules::{case::critical_if, lambda, minutes::Span, silence},
};

/// In order of precedence: a stream is given the first that fits.
pub const ALL: [fn(&Stream) -> Option<Finding>; 8] = [
    trigger_off,
    lambda_throttled,
    write_throttled,
    reader_gone,
    shard_stuck,
    read_throttled,
    stream_lagging,
    |stream| silence::producers_silent(stream.case, &stream.incoming, Metric::IncomingRecords),
];

fn trigger_off(stream: &Stream) -> Option<Finding> {
    let unread = stream.readers.iter().map(|reader| reader.records.run(|records| records == 0.0)).min()?;
    (unread >= 3 && stream.is_written()).then(|| lambda::trigger_off(stream.case, stream.incoming.back(unread)))?
}

fn lambda_throttled(stream: &Stream) -> Option<Finding> {
    lambda::throttled(stream.case, &stream.frame, stream.urgency(stream.behind().first()?))
}

fn write_throttled(stream: &Stream) -> Option<Finding> {
    let rejected = stream.frame.complete(Metric::WriteThrottles);
    let shares = rejected.with(&stream.incoming, |rejected, accepted| rejected / (rejected + accepted).max(1.0));
    let is_throttled = |share| share > 0.01;
    let settings = stream.case.resource.stream().filter(|_| shares.run(is_throttled) >= 3)?;
    let (share, used) = (shares.recent(3).mean(), stream.utilisation());
    let summary = format!("{} of records are rejected on write", percent(share));
    let finding = Finding::new(Rule::WriteThrottled, critical_if(share >= 0.1), shares.since(is_throttled), summary)
        .because(format!("{} of the capacity of {} shards is in use", percent(used), settings.open_shards));
    Some(if used < 0.5 {
        finding.advise("That points to a hot partition key or to bursts, which look alike here. Spread the key; more shards may not help.")
    } else if settings.on_demand {
        finding.advise("An on-demand stream takes up to 15 minutes to scale. Check that producers retry.")
    } else {
        // Aims at 70% in use. One call can at most double the shards.
        let needed = f64::from(settings.open_shards) * (used / (1.0 - share) / 0.7).clamp(1.0, 2.0);
        let shards = (needed.ceil() as u32).max(settings.open_shards.saturating_add(1));
        finding
            .advise(format!("Raise the stream to {shards} shards, and check that producers retry."))
            .remedy(Remedy::SetShards(shards))
    })
}

fn reader_gone(stream: &Stream) -> Option<Finding> {
    let reader = stream.gone()?;
    let since = reader.gone_since?;
    let summary = format!("{} has read nothing for {}", reader.title(), duration(stream.case.now - since));
    Some(
        Finding::new(Rule::ReaderGone, Severity::Critical, since, summary)
            .because(format!("records still arrive at {}", rate(stream.incoming.rate())))
            .because(format!("its lag is no longer published, and is about {} by now", age(reader.lag.latest())))
            .advise("Check that the reader is running, then its IAM and its lease table."),
    )
}

fn shard_stuck(stream: &Stream) -> Option<Finding> {
    stream.behind().into_iter().find_map(|reader| {
        let average = stream.frame.measured(Metric::IteratorAgeAverage).latest();
        let is_one_shard = reader.name.is_none() && average < 0.6 * reader.lag.latest();
        let trend = reader.lag.recent(10).slope() / 60.0;
        // A reader that gets through a trickle on every shard is slow or throttled, not stuck.
        let trickles = (0.02..0.15).contains(&(reader.records.rate() / stream.incoming.rate())) && trend < 0.99;
        let with_the_clock = if is_one_shard { trend >= 0.85 } else { trend >= 0.93 && !trickles };
        (with_the_clock && reader.lag.latest() >= 540.0).then(|| {
            let summary = format!("{} has been stuck on a shard for {}", reader.title(), age(reader.lag.latest()));
            Finding::new(
                Rule::ShardStuck,
                stream.urgency(reader),
                reader.lag.end - reader.lag.latest() as Seconds,
                summary,
            )
            .because(
                is_one_shard.then(|| format!("the average lag is only {}, so most shards are moving", age(average))),
            )
            .because(lambda::errors(stream.case, &stream.frame))
            .because(flow(stream, reader))
            .advise("One batch keeps failing: fix it or skip it. New shards will not help.")
        })
    })
}

fn read_throttled(stream: &Stream) -> Option<Finding> {
    let share = stream.read_throttles.recent(5).mean();
    let reader = stream.behind().into_iter().find(|reader| reader.name.is_none() && share > 0.1)?;
    let summary =
        format!("{} of reads are throttled, and readers are {} behind", percent(share), age(reader.lag.latest()));
    Some(
        Finding::new(Rule::ReadThrottled, stream.urgency(reader), reader.onset(), summary)
            .because(flow(stream, reader))
            .advise("Polling readers share five calls a second on each shard. Poll less often, or move one to enhanced fan-out."),
    )
}

fn stream_lagging(stream: &Stream) -> Option<Finding> {
    let reader = *stream.behind().first()?;
    let summary = format!("{} is {} behind and not gaining", reader.title(), age(reader.lag.latest()));
    Some(
        Finding::new(Rule::StreamLagging, stream.urgency(reader), reader.onset(), summary)
            .because(flow(stream, reader))
            .because(lambda::errors(stream.case, &stream.frame))
            .advise("Make the processing faster, or give it more parallelism."),
    )
}

fn flow(stream: &Stream, reader: &Reader) -> String {
    format!("{} written and {} read", rate(stream.incoming.rate()), rate(reader.records.rate()))
}
