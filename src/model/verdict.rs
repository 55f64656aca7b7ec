//! What the rules conclude about a resource.

use super::{Gauge, Healthy, Rule, Seconds, Severity, Sight, Signal, State, Text, Time};

/// A change that would help. queuewatch shows the command and never runs it.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    RaiseRetention,
    SetVisibilityTimeout(Seconds),
    Redrive { per_second: u32 },
    EnableMapping(Text),
    CapMapping { uuid: Text, concurrency: u32 },
    Unreserve(Text),
    SetShards(u32),
    EnableRule,
    StartPipe,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: Rule,
    pub severity: Severity,
    pub since: Time,
    pub summary: String,
    pub evidence: Vec<String>,
    pub advice: String,
    pub remedy: Option<Remedy>,
    /// When the rule first stopped matching at this severity, while the finding waits to clear.
    pub easing_since: Option<Time>,
}

/// Moments, not durations, so that they stay true as the verdict ages.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Forecast {
    pub drained_at: Option<Time>,
    pub first_loss_at: Option<Time>,
    pub ceiling_at: Option<Time>,
    /// How long a message sent now will wait.
    pub wait: Option<Seconds>,
}

/// The numbers that every kind of resource is listed by. Rates are per second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vitals {
    /// The oldest message's age, or the worst reader's lag, in seconds.
    pub age: Option<f64>,
    /// Seconds of age gained in each second.
    pub age_trend: Option<f64>,
    /// With `in_flight`, as they stood when the verdict was reached.
    pub waiting: Option<f64>,
    pub in_flight: Option<f64>,
    pub incoming: Option<f64>,
    pub received: Option<f64>,
    pub outgoing: Option<f64>,
    /// Dead letters in the last quarter of an hour.
    pub arrivals: Option<f64>,
    /// The share of a stream's write capacity, or of a quota, that is in use.
    pub utilisation: Option<f64>,
}

/// A queue's levels before its trouble began. Rates are per minute.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usual {
    pub sent: f64,
    pub received: f64,
    pub deleted: f64,
    pub in_flight: f64,
    pub busy_groups: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    pub state: State,
    /// How far the live counts and settings can be trusted.
    pub counts_sight: Sight,
    pub metrics_sight: Sight,
    /// The cause first, then the rest in the order of [`Rule`].
    pub findings: Vec<Finding>,
    pub healthy: Option<Healthy>,
    pub forecast: Forecast,
    pub vitals: Vitals,
    pub gauges: Vec<Gauge>,
    /// Held fixed for as long as a cause is firing.
    pub usual: Option<Usual>,
    /// Whether there has been traffic recently enough to be worth reading in full.
    pub lively: bool,
    /// Whether a rule would like to compare with the same hour on earlier days.
    pub wants_earlier_days: bool,
    /// Since when a new verdict has been held back for a read that is on its way.
    pub awaiting_since: Option<Time>,
    /// When the resource last left trouble.
    pub recovered_at: Option<Time>,
}

impl Verdict {
    pub fn finding(&self, rule: Rule) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.rule == rule)
    }

    pub fn cause(&self) -> Option<&Finding> {
        self.findings.first().filter(|finding| finding.rule.is_cause())
    }

    pub fn alerts(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity > Severity::Info)
    }

    /// The finding that best says what is wrong.
    pub fn headline(&self) -> Option<&Finding> {
        self.alerts().next().or_else(|| self.finding(Rule::NoData)).or_else(|| self.cause())
    }

    pub fn gauge(&self, signal: Signal) -> Option<&Gauge> {
        self.gauges.iter().find(|gauge| gauge.signal == signal)
    }

    pub fn sight(&self) -> Sight {
        self.counts_sight.max(self.metrics_sight)
    }

    /// Whether the first reads are still on their way.
    pub fn is_loading(&self) -> bool {
        self.state == State::Unknown && self.finding(Rule::NoData).is_none()
    }
}
