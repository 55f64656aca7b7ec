//! Work that is about to outlive its retention, on a queue or a stream.

use super::{
    Case,
    case::critical_if,
    minutes::{Minutes, Span},
};
use crate::model::{
    DAY, Finding, HOUR, Remedy, Rule, Seconds, Severity, Time,
    units::{age, count, exact_duration, percent, roughly},
};

pub const WARNING_WITHIN: Seconds = DAY;
pub const CRITICAL_WITHIN: Seconds = 2 * HOUR;

pub struct Exposure<'a> {
    pub ages: &'a Minutes,
    /// Seconds.
    pub retention: f64,
    pub first_loss_at: Option<Time>,
    /// Arrivals beyond what is consumed, each minute.
    pub surplus: f64,
}

impl Exposure<'_> {
    pub fn findings(&self, case: Case) -> impl Iterator<Item = Finding> {
        [self.losing_data(case), self.retention_risk(case)].into_iter().flatten()
    }

    fn losing_data(&self, case: Case) -> Option<Finding> {
        let at_limit = |age| age >= 0.98 * self.retention;
        (self.ages.run(at_limit) >= 3).then(|| {
            let since = self.ages.since(at_limit);
            let expiring = self.ages.run(|age| age >= self.retention - 60.0) as f64;
            let lost = self.surplus * expiring;
            Finding::new(
                Rule::LosingData,
                Severity::Critical,
                since,
                format!("the oldest data is at the {} retention limit", self.limit()),
            )
            .because((lost >= 1.0).then(|| format!("roughly {} have expired; AWS does not count them", count(lost))))
            .advise("Raise retention now, then fix the cause. What has expired must be sent again.")
            .remedy(remedy(case))
        })
    }

    fn retention_risk(&self, case: Case) -> Option<Finding> {
        let past = |share: f64| self.ages.mostly(|age| age >= share * self.retention);
        let left = self.first_loss_at.map(|at| at.since(case.now));
        let within = |limit| left.is_some_and(|left| left <= limit);
        (past(0.5) || within(WARNING_WITHIN)).then(|| {
            let oldest = self.ages.latest();
            let share = format!(
                "the oldest is {} old, {} of the {} retention",
                age(oldest),
                percent(oldest / self.retention),
                self.limit()
            );
            // A forecast has held since the age began to climb, or since the loss came within a day.
            let climbing = self.ages.since(|age| age > 60.0);
            let forecast = self.first_loss_at.map(|at| climbing.max(at - WARNING_WITHIN));
            let since = forecast.unwrap_or(case.now).min(self.ages.since(|age| age >= 0.5 * self.retention));
            let severity = critical_if(past(0.8) || within(CRITICAL_WITHIN));
            let finding = |summary| Finding::new(Rule::RetentionRisk, severity, since, summary);
            match left {
                Some(left @ 1..) => finding(format!("data starts to expire in {}", roughly(left))).because(share),
                _ => finding(share),
            }
            .advise("Raise retention now, then fix the cause.")
            .remedy(remedy(case))
        })
    }

    fn limit(&self) -> String {
        exact_duration(self.retention as Seconds)
    }
}

/// Raising retention, unless it is as long as SQS or Kinesis allows.
pub fn remedy(case: Case) -> Option<Remedy> {
    let queue_has_room = case.resource.queue().is_some_and(|queue| Seconds::from(queue.retention) < 14 * DAY);
    let stream_has_room = case.resource.stream().is_some_and(|stream| Seconds::from(stream.retention) < 365 * DAY);
    (queue_has_room || stream_has_room).then_some(Remedy::RaiseRetention)
}
