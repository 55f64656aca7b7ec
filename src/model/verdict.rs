//! What the rules conclude about a resource.

use super::{
    Aspect, Claim, Freshness, Gauge, Healthy, Rule, Seconds, Severity, Signal, State, Symptom, Text, Time, WorkerId,
};

/// A change that would help. queuewatch shows the command and never runs it.
#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    RaiseRetention,
    SetVisibilityTimeout(Seconds),
    Redrive {
        per_second: u32,
    },
    EnableMapping(Text),
    CapMapping {
        uuid: Text,
        concurrency: u32,
    },
    Unreserve(Text),
    SetShards(u32),
    EnableRule,
    StartPipe,
    /// Go back to this task definition.
    RollBack(WorkerId, Text),
    SetDesired(WorkerId, u32),
    RaiseMaximum(WorkerId, u32),
    /// Show why its tasks or instances do not start.
    Inspect(WorkerId),
}

/// What one rule found. One that is a warning or worse is an alert, and stands until it is seen to clear.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub rule: Rule,
    /// The reader or consumer that it is about, if not the whole resource.
    pub part: Option<Text>,
    pub claim: Claim,
    pub symptom: Symptom,
    pub severity: Severity,
    pub since: Time,
    pub summary: Text,
    pub evidence: Vec<Text>,
    pub advice: Text,
    pub remedy: Option<Remedy>,
    pub phase: Phase,
}

/// Where an alert stands between being raised and being resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Its rule matches, or cannot tell.
    Firing,
    /// Its rule has matched only at a lower severity since then.
    Easing(Time),
    /// Its rule has not matched since then, but the harm is not over.
    Lingering(Time),
    /// There has been evidence of health since then.
    Clearing(Time),
    /// An earlier run left it standing, and this one has not judged it yet.
    Recalled,
}

impl Finding {
    pub fn is_cause(&self) -> bool {
        self.claim == Claim::Cause
    }

    pub fn is_alert(&self) -> bool {
        self.severity > Severity::Info
    }

    /// Whether data is being lost, and not only at risk.
    pub fn is_loss(&self) -> bool {
        self.symptom == Symptom::LosingData && !matches!(self.rule, Rule::RetentionRisk | Rule::DlqExpiring)
    }

    pub fn is_clearing(&self) -> bool {
        matches!(self.phase, Phase::Clearing(_))
    }

    /// Whether it is worth waking someone who has not heard of it yet.
    pub fn is_news(&self) -> bool {
        self.is_alert() && !matches!(self.phase, Phase::Clearing(_) | Phase::Recalled)
    }

    /// Whether its words describe what was, rather than what is.
    pub fn is_past(&self) -> bool {
        matches!(self.phase, Phase::Lingering(_) | Phase::Clearing(_))
    }

    /// What tells one alert of a resource from its others.
    pub fn key(&self) -> (Rule, Option<&Text>) {
        (self.rule, self.part.as_ref())
    }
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

/// Which way a backlog or a lag is going.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Trend {
    #[default]
    Steady,
    Growing,
    Draining,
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
    /// The change in messages waiting and in flight, from the live counts.
    pub net: Option<f64>,
    pub trend: Trend,
    /// Dead letters in the last quarter of an hour.
    pub arrivals: Option<f64>,
    pub last_arrival: Option<Time>,
    /// The share of a stream's write capacity, or of a quota, that is in use.
    pub utilisation: Option<f64>,
}

/// Why a high age is harmless, and up to what age.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Excuse {
    pub state: Healthy,
    /// Seconds. Past this age the plain threshold stands.
    pub lapses_at: f64,
}

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent conclusions")]
pub struct Verdict {
    pub state: State,
    /// How far the live counts and settings can be trusted.
    pub counts_freshness: Freshness,
    pub metrics_freshness: Freshness,
    /// In the order of [`Rule`], which puts causes first.
    pub findings: Vec<Finding>,
    /// What looks odd and is not yet sure. It is shown, and pages nobody.
    pub pending: Vec<Finding>,
    /// Whether its trouble is old and still, as a parked DLQ's is. That is in no incident, and pages nobody.
    pub is_chore: bool,
    pub healthy: Option<Healthy>,
    pub excuse: Option<Excuse>,
    pub forecast: Forecast,
    pub vitals: Vitals,
    pub gauges: Vec<Gauge>,
    /// Whether there has been traffic recently enough to be worth reading in full.
    pub is_active: bool,
    /// Whether something deserves a closer look at the metrics, though no rule is near firing.
    pub needs_a_look: bool,
    /// Whether the live counts show enough of its traffic to notice trouble in.
    pub counts_tell: bool,
    /// Whether it rests on live counts alone, because CloudWatch has nothing on the queue.
    pub is_from_counts: bool,
    /// The further reads that rules have asked for.
    pub wants: Vec<Aspect>,
    /// Since when a new verdict has been held back for a read that is on its way.
    pub awaiting_since: Option<Time>,
    /// When the resource last left trouble.
    pub recovered_at: Option<Time>,
}

impl Verdict {
    pub fn finding(&self, rule: Rule) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.rule == rule)
    }

    /// The main cause: one that holds now before one that only lingers, and an alert before a remark.
    pub fn cause(&self) -> Option<&Finding> {
        self.findings
            .iter()
            .filter(|finding| finding.is_cause())
            .min_by_key(|cause| (!cause.is_alert(), cause.is_past()))
    }

    pub fn alerts(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_alert())
    }

    /// The finding that best says what is wrong.
    pub fn headline(&self) -> Option<&Finding> {
        let alert = self.cause().filter(|cause| cause.is_alert()).or_else(|| self.alerts().next());
        alert.or_else(|| self.finding(Rule::NoData)).or_else(|| self.cause())
    }

    /// When the trouble began.
    pub fn onset(&self) -> Option<Time> {
        self.alerts().map(|finding| finding.since).min()
    }

    /// Whether it is in trouble, and its backlog or lag is on the way down.
    pub fn is_recovering(&self) -> bool {
        self.vitals.trend == Trend::Draining
            && self.alerts().any(|finding| matches!(finding.symptom, Symptom::Late | Symptom::Failing))
    }

    /// Whether "recovering" is the word for one of its findings. One that only lingers may still be getting worse.
    pub fn is_recovering_from(&self, finding: &Finding) -> bool {
        self.is_recovering() || finding.is_clearing()
    }

    pub fn gauge(&self, signal: Signal) -> Option<&Gauge> {
        self.gauges.iter().find(|gauge| gauge.signal == signal)
    }

    /// The worse of the two, unless the verdict needs no metrics.
    pub fn freshness(&self) -> Freshness {
        if self.is_from_counts { self.counts_freshness } else { self.counts_freshness.max(self.metrics_freshness) }
    }

    /// Whether a read that it rests on has failed, or is overdue.
    pub fn is_unseen(&self) -> bool {
        self.freshness() > Freshness::Loading
    }

    /// Whether the first reads are still on their way.
    pub fn is_loading(&self) -> bool {
        self.state == State::Unknown && self.finding(Rule::NoData).is_none()
    }
}
