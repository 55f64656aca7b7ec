//! What the rules conclude about a resource.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::{Seconds, Sight, Text, Time, units::Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, EnumString, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Display, EnumIter, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Idle,
    Ok,
    #[default]
    Unknown,
    Warning,
    Critical,
}

impl State {
    pub fn is_trouble(self) -> bool {
        self >= Self::Warning
    }

    /// Four columns at most.
    pub fn badge(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Ok => "ok",
            Self::Unknown => "????",
            Self::Warning => "WARN",
            Self::Critical => "CRIT",
        }
    }
}

impl From<Severity> for State {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Ok,
            Severity::Warning => Self::Warning,
            Severity::Critical => Self::Critical,
        }
    }
}

/// Causes come first, in order of precedence; then consequences; then thresholds.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    EnumString,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Rule {
    TriggerOff,
    InflightCeiling,
    ConsumersStopped,
    LambdaThrottled,
    FifoBlocked,
    NotDeleting,
    LeaseTooShort,
    RetryChurn,
    PoisonLoop,
    FifoFewGroups,
    NoisyTenant,
    ConcurrencyCapped,
    ConsumersSlow,
    ProducerSurge,
    FallingBehind,
    ProducersSilent,
    WriteThrottled,
    ReaderGone,
    ShardStuck,
    ReadThrottled,
    StreamLagging,
    RedriveFailing,
    DeliveriesFailing,
    AllFilteredOut,
    EventsDropped,
    InvocationsFailing,
    InvocationsThrottled,
    InvocationsRetried,
    RuleDisabled,
    PipeStopped,
    PipeFailing,
    SchedulesDropped,
    ScheduleErrors,
    LagVanished,
    LagGrowing,
    KmsQuota,

    LosingData,
    RetentionRisk,
    DlqFilling,
    DlqExpiring,
    NoData,

    OldestAge,
    Divergence,
    InFlight,
    BusyGroups,
    NoisyGroups,
    IteratorAge,
    DlqDepth,
}

impl Rule {
    pub fn is_cause(self) -> bool {
        self < Self::LosingData
    }

    pub fn is_threshold(self) -> bool {
        self >= Self::OldestAge
    }

    /// The id as a phrase for a narrow column.
    pub fn words(self) -> String {
        let id: &str = self.into();
        let capitals =
            [("dlq", "DLQ"), ("fifo", "FIFO"), ("kms", "KMS"), ("lambda", "Lambda"), ("inflight", "in-flight")];
        capitals.iter().fold(id.replace('-', " "), |words, (plain, proper)| words.replace(plain, proper))
    }
}

/// What each of the seven panes watches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum Signal {
    OldestAge,
    Divergence,
    InFlight,
    BusyGroups,
    NoisyGroups,
    IteratorAge,
    DlqDepth,
}

impl Signal {
    pub const COUNT: usize = 7;

    pub fn rule(self) -> Rule {
        match self {
            Self::OldestAge => Rule::OldestAge,
            Self::Divergence => Rule::Divergence,
            Self::InFlight => Rule::InFlight,
            Self::BusyGroups => Rule::BusyGroups,
            Self::NoisyGroups => Rule::NoisyGroups,
            Self::IteratorAge => Rule::IteratorAge,
            Self::DlqDepth => Rule::DlqDepth,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::OldestAge => "Oldest age",
            Self::Divergence => "Recv/delete",
            Self::InFlight => "In flight",
            Self::BusyGroups => "FIFO groups",
            Self::NoisyGroups => "Noisy tenants",
            Self::IteratorAge => "Iterator age",
            Self::DlqDepth => "DLQ depth",
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::OldestAge | Self::IteratorAge => Unit::Seconds,
            Self::Divergence | Self::InFlight => Unit::Share,
            Self::BusyGroups | Self::NoisyGroups | Self::DlqDepth => Unit::Count,
        }
    }

    /// Busy groups are trouble when few; every other signal when high.
    pub fn is_floor(self) -> bool {
        self == Self::BusyGroups
    }
}

/// A pair of thresholds in a signal's unit. Reaching one counts as crossing it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Levels {
    pub warning: Option<f64>,
    pub critical: Option<f64>,
}

impl Levels {
    pub fn of(&self, severity: Severity) -> Option<f64> {
        match severity {
            Severity::Info => None,
            Severity::Warning => self.warning,
            Severity::Critical => self.critical,
        }
    }

    /// The first threshold that a worsening value meets.
    pub fn first(&self) -> Option<f64> {
        self.warning.or(self.critical)
    }
}

/// One signal of one resource, or of one of a stream's readers: a row in a pane.
#[derive(Clone, Debug, PartialEq)]
pub struct Gauge {
    pub signal: Signal,
    pub part: Option<Text>,
    pub value: Option<f64>,
    pub levels: Levels,
    pub state: State,
    /// Over a threshold, but not yet for long enough.
    pub pending: bool,
}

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

/// A state that looks like trouble to a plain threshold and is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Healthy {
    Scheduled,
    Draining,
    Batching,
    LongJobs,
    Retrying,
    Spike,
    YoungBacklog,
    Delayed,
    OneGroup,
    CatchingUp,
    ThrottledReads,
    Unread,
    Redriving,
}

impl Healthy {
    pub fn words(self) -> String {
        self.to_string().replace('-', " ")
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Scheduled => "work arrives or is consumed on a schedule, and this is its usual shape",
            Self::Draining => "the backlog is shrinking; its age can keep rising until it is gone",
            Self::Batching => "messages wait out the consumer's batch window",
            Self::LongJobs => "the old messages are being worked on, under long or renewed leases",
            Self::Retrying => "some deliveries are retried, and they are a small share",
            Self::Spike => "the age jumped faster than time passes, so it is ignored unless it lasts",
            Self::YoungBacklog => "many messages wait, but none for long",
            Self::Delayed => "messages are waiting out their delay",
            Self::OneGroup => "one FIFO group at a time, and it keeps up",
            Self::CatchingUp => "the reader is behind and gaining",
            Self::ThrottledReads => "some reads are throttled and retried, with no lag",
            Self::Unread => "records arrive, and nothing has read them in the hours loaded",
            Self::Redriving => "a redrive is moving messages out",
        }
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
