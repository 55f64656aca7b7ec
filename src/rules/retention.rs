//! Work that is about to outlive its retention, on a queue or a stream.

use super::{Case, Harm, Outcome, Report, all_of, any_of, at_least, at_most, below, holds, when};
use crate::{
    model::{
        DAY, Remedy, Seconds, Time,
        units::{count, exact_duration, percent, roughly},
    },
    signals::{MINUTE, Minutes, Span},
};

/// A loss that is forecast within this time is a warning.
pub const WARNING_WITHIN: Seconds = DAY;
/// An age past this share of retention is a warning.
pub const WARNING_SHARE: f64 = 0.5;
/// Ages are sampled, so one that is at its limit shows as a little under it.
pub const LIMIT_SHARE: f64 = 0.98;
/// The risk is over once the age is back under this share of retention.
const SAFE_SHARE: f64 = 0.45;
/// The longest retention that SQS and Kinesis allow.
pub const LONGEST_FOR_A_QUEUE: Seconds = 14 * DAY;
pub const LONGEST_FOR_A_STREAM: Seconds = 365 * DAY;

pub struct Exposure<'a> {
    pub case: Case<'a>,
    pub ages: &'a Minutes,
    /// Seconds.
    pub retention: f64,
    pub first_loss_at: Option<Time>,
    /// Arrivals beyond what is consumed, each minute.
    pub surplus: f64,
    /// Whether the live counts show that the old messages have gone.
    pub has_cleared: bool,
}

impl Exposure<'_> {
    pub fn losing_data(&self) -> Outcome {
        let (limit, share) = (LIMIT_SHARE * self.retention, self.ages.sustained() / self.retention);
        let lately = self.ages.recent(3).peak() / self.retention;
        when([
            at_least("the oldest age, as a share of retention", share, LIMIT_SHARE).share(),
            holds("the old messages are still there", !self.has_cleared),
        ])
        .until(any_of(
            "nothing is at the limit",
            [
                below("the oldest age, as a share of retention", lately, LIMIT_SHARE).share(),
                holds("the old messages have gone", self.has_cleared),
            ],
        ))
        .then(|| {
            let lost = self.surplus * self.ages.run(|age| age >= self.retention - MINUTE) as f64;
            Report::new(
                Harm::LOSING,
                self.ages.since(|age| age >= limit),
                format!("the oldest data is at the {} retention limit", self.limit()),
            )
            .because((lost >= 1.0).then(|| format!("roughly {} have expired; AWS does not count them", count(lost))))
            .advise(self.advice("What has expired must be sent again."))
            .remedy(remedy(self.case))
        })
    }

    pub fn risk(&self) -> Outcome {
        let (share, now) = (self.ages.sustained() / self.retention, self.case.now);
        let left = self.first_loss_at.map_or(f64::INFINITY, |at| at.since(now) as f64);
        let near = [
            at_least("the oldest age, as a share of retention", share, WARNING_SHARE).share(),
            at_most("time to the first loss", left, WARNING_WITHIN as f64).seconds(),
        ];
        let safe = [
            below("the oldest age, as a share of retention", self.ages.recent(2).peak() / self.retention, SAFE_SHARE)
                .share(),
            holds("no loss is forecast", self.first_loss_at.is_none()),
        ];
        when([any_of("a loss is near", near), holds("the old messages are still there", !self.has_cleared)])
            .until(any_of(
                "no loss is near",
                [all_of("time is left", safe), holds("the old messages have gone", self.has_cleared)],
            ))
            .then(|| {
                let used = format!(
                    "{} of the {} retention is used",
                    percent(self.ages.latest() / self.retention),
                    self.limit()
                );
                // A forecast has held since the age began to climb, or since the loss came within a day.
                let climbing = self.ages.since(|age| age > MINUTE);
                let forecast = self.first_loss_at.map_or(now, |at| climbing.max(at - WARNING_WITHIN));
                let since = forecast.min(self.ages.since(|age| age >= WARNING_SHARE * self.retention));
                let harm = Harm::Loss { within: left.into() };
                let report = if left.is_finite() && left > 0.0 {
                    Report::new(harm, since, format!("data starts to expire in {}", roughly(left as Seconds)))
                        .because(used)
                } else {
                    Report::new(harm, since, used)
                };
                report.advise(self.advice("")).remedy(remedy(self.case))
            })
    }

    fn limit(&self) -> String {
        exact_duration(self.retention as Seconds)
    }

    fn advice(&self, more: &str) -> String {
        let first = if remedy(self.case).is_some() {
            "Raise retention now, then fix the cause."
        } else {
            "Fix the cause: retention cannot be raised."
        };
        format!("{first} {more}").trim_end().into()
    }
}

/// Raising retention, unless it is as long as the service allows.
pub fn remedy(case: Case) -> Option<Remedy> {
    let longest = if case.resource.queue().is_some() { LONGEST_FOR_A_QUEUE } else { LONGEST_FOR_A_STREAM };
    (case.resource.retention()? < longest as f64).then_some(Remedy::RaiseRetention)
}
