//! When CloudTrail is asked, and for what time: once when an incident opens, and again when its late events are in.

use super::Schedule;
use crate::model::{Fault, Incident, Lookup, MINUTE, Read, Rule, Seconds, Survey, TargetId, Time};

/// Windows that overlap are asked for together, up to this length.
const LONGEST: Seconds = 45 * MINUTE;
/// An onset that is revised by less than this needs no new look.
const SLACK: Seconds = 2 * MINUTE;

impl Schedule<'_> {
    pub fn next_lookup(&self, index: TargetId) -> Option<(Time, Time)> {
        let (snapshot, target) =
            (self.snapshot, self.snapshot.targets.get(index).filter(|_| self.purpose.looks_into_trouble())?);
        // Each call that is refused leaves a record, which a security team's alarms may watch.
        let must_wait = |read: &Read| {
            read.has_failed_with(Fault::Denied) || (read.outage.is_some() && !self.is_due(read, MINUTE, false, || 0))
        };
        if self.skips_trail || target.survey(Survey::Trail).is_some_and(must_wait) {
            return None;
        }
        // Old dead letters have no onset worth a look.
        let is_news = |incident: &&Incident| {
            incident.ids().filter_map(|id| snapshot.get(id)).any(|it| {
                it.target == index
                    && it.verdict.alerts().any(|alert| !matches!(alert.rule, Rule::DlqDepth | Rule::DlqExpiring))
            })
        };
        let is_covered = |&(from, to): &(Time, Time)| {
            let is_final =
                |lookup: &Lookup| lookup.made_at >= to + Lookup::LATE_BY - SLACK || self.now < to + Lookup::LATE_BY;
            target
                .lookups
                .iter()
                .any(|lookup| lookup.from <= from + SLACK && lookup.to >= to - SLACK && is_final(lookup))
        };
        let mut wanted = snapshot
            .incidents
            .iter()
            .rev()
            .filter(|incident| !is_covered(&incident.window()))
            .filter(is_news)
            .map(Incident::window);
        let (from, to) = wanted.next()?;
        Some((
            wanted.map(|(earlier, _)| earlier).take_while(|&earlier| to - earlier <= LONGEST).fold(from, Time::min),
            to,
        ))
    }
}
