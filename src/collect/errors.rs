//! Reads a consumer's errors. They go straight to the screen that asked, and never into the model.

use super::Backend;
use crate::model::{Failure, Fault, LogLines, MINUTE, Operation, Seconds, Text, Time};

/// The most log groups that are tried.
const MOST_GROUPS: usize = 4;
/// The stretch before now that is read as well, when a log has more errors than one read takes.
const LATEST: Seconds = 2 * MINUTE;

/// Those of the first group that has any, or else of the first that exists.
pub async fn read(
    backend: &dyn Backend,
    groups: &[Text],
    (from, to): (Time, Time),
) -> Result<(Text, LogLines), Failure> {
    let mut quiet = None;
    for group in groups.iter().take(MOST_GROUPS) {
        let mut log = match backend.errors(group, from, to).await {
            Err(failure) if failure.cause == Fault::Gone => continue,
            log => log?,
        };
        if log.is_cut {
            let after = log.lines.last().map_or(from, |&(at, _)| at + 1);
            log.lines.extend(backend.errors(group, after.max(to - LATEST).min(to), to).await?.lines);
        }
        if !log.lines.is_empty() {
            return Ok((group.clone(), log));
        }
        quiet.get_or_insert((group.clone(), log));
    }
    quiet.ok_or_else(|| {
        Failure::new(
            Operation::FilterLogEvents,
            Fault::Gone,
            "no such log group; name the right one with `log_group` in an override",
        )
    })
}
