//! Messages that go without being consumed or expiring. AWS raises no error for either way.

use super::{
    Queue,
    facts::EASED,
    published::{LATEST, RECENT},
};
use crate::{
    model::{
        Metric,
        units::{count, percent},
    },
    rules::{Harm, Outcome, Report, at_least, below, holds, when},
    signals::{MINUTE, Measure, Span},
};

/// The minutes for which a backlog that has vanished is remarked on.
const REMARKED_FOR: usize = 60;
/// It has vanished if it had this many messages, and under this share of them was left or received.
const LARGE: f64 = 500.0;
const TRACE: f64 = 0.1;
/// From this share of the sends on, most are dropped as duplicates.
const MOSTLY_DROPPED: f64 = 0.5;
const FEWEST_DROPPED: f64 = 50.0;

/// A purge is often meant, so this is only a remark.
pub fn backlog_vanished(queue: &Queue) -> Outcome {
    let published = queue.published;
    let vanished = (0..REMARKED_FOR.min(published.visible.len())).find_map(|ago| {
        let &[before, after] = published.visible.before(ago).last_chunk()?;
        let around = |series: &[f64]| series.before(ago.saturating_sub(1)).recent(RECENT).peak();
        let has_expired = around(&published.age) >= f64::from(queue.settings.retention) - LATEST as f64 * MINUTE;
        let taken = published.received.before(ago.saturating_sub(1)).recent(RECENT).total();
        (before >= LARGE && after < TRACE * before && taken < TRACE * before && !has_expired).then_some((ago, before))
    });
    let outcome = when([holds("a backlog has gone without being received", vanished.is_some())])
        .until(holds("that was over an hour ago", vanished.is_none()));
    let Some((ago, messages)) = vanished else { return outcome };
    outcome.then(|| {
        Report::new(
            Harm::None,
            published.visible.back(ago + 1),
            format!("{} messages went without being received", count(messages)),
        )
        .advise("The queue was purged or made anew. If that was not meant, send them again.")
    })
}

pub fn sends_deduplicated(queue: &Queue) -> Outcome {
    let published = queue.published;
    let dropped = published.frame.latest(Metric::Duplicates);
    let shares = dropped.with(&published.sent, |dropped, kept| dropped / (dropped + kept));
    let since = shares.since(|share| share >= EASED * MOSTLY_DROPPED);
    let (share, before) = (Measure::from(shares.sustained()), shares.until(since).median());
    when([
        holds("it is a FIFO queue", queue.settings.fifo),
        at_least("the share of sends dropped as duplicates", share, MOSTLY_DROPPED).share(),
        at_least("sends dropped in five minutes", dropped.recent(RECENT).total(), FEWEST_DROPPED),
        below("that share before", before, TRACE).share(),
    ])
    .until(
        below("the share of sends dropped as duplicates", shares.recent(RECENT).peak(), EASED * MOSTLY_DROPPED).share(),
    )
    .then(|| {
        Report::new(
            Harm::NotYet,
            since,
            format!("{} of sends are dropped as duplicates", percent(share.unwrap_or(0.0))),
        )
        .because(format!("that was {} before", percent(before)))
        .advise("SQS accepts these sends and delivers none. Check how producers choose the deduplication id.")
    })
}
