use strum::{Display, EnumCount, EnumIter};

use super::{DAY, MINUTE, ResourceId, Seconds};

/// How closely a resource is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumCount, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Attention {
    Selected,
    /// In trouble, or odd enough to be pending.
    Suspect,
    /// Carries traffic that no cheap counts show, so only metrics can show its trouble.
    Metered,
    /// A queue that holds messages or carries traffic.
    Active,
    /// An empty dead-letter queue.
    Guarding,
    Resting,
}

impl Attention {
    pub fn is_close(self) -> bool {
        matches!(self, Self::Selected | Self::Suspect)
    }
}

/// What the user is looking at, which is read most closely.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Focus {
    pub selected: Option<ResourceId>,
    /// The range on the selected resource's detail screen, while that is open.
    pub detail: Option<Seconds>,
    /// How long ago the stretch is that is laid behind its charts.
    pub comparison: Option<Seconds>,
    /// Whether the screen is filtered by a tag.
    pub wants_tags: bool,
    /// Whether all that is watched is read as if it were selected.
    pub is_on_everything: bool,
}

/// The seconds between reads. For guarding and resting resources, `metrics` paces the activity probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cadence {
    pub counts: u32,
    pub metrics: u32,
}

/// The polling plan in force.
#[derive(Clone, Debug, PartialEq)]
pub struct Pace {
    /// Indexed by [`Attention`].
    pub cadences: [Cadence; Attention::COUNT],
    /// How many times slower the budget has made background reads; 1 if it has not.
    pub stretch: f64,
    pub usd_per_day: f64,
}

impl Pace {
    /// What a read may take beyond its interval: time in the queue, and a timeout.
    pub const GRACE: Seconds = MINUTE;

    pub fn of(&self, attention: Attention) -> Cadence {
        self.cadences[attention as usize]
    }

    pub(super) fn max_age(&self, interval: fn(&Cadence) -> u32) -> Seconds {
        Seconds::from(self.cadences.iter().map(interval).max().unwrap_or(0)).min(7 * DAY) * 5 / 4 + Self::GRACE
    }
}

impl Default for Pace {
    fn default() -> Self {
        Self { cadences: [Cadence { counts: 10, metrics: 60 }; Attention::COUNT], stretch: 1.0, usd_per_day: 0.0 }
    }
}

/// What AWS bills, counted since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub metrics: u64,
    pub cloudwatch_requests: u64,
    pub sqs_requests: u64,
    pub sns_requests: u64,
}

/// US dollars for one of each thing in [`Usage`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prices {
    pub metric: f64,
    pub cloudwatch_request: f64,
    pub sqs_request: f64,
    pub sns_request: f64,
}

impl Prices {
    pub fn of(&self, usage: Usage) -> f64 {
        usage.metrics as f64 * self.metric
            + usage.cloudwatch_requests as f64 * self.cloudwatch_request
            + usage.sqs_requests as f64 * self.sqs_request
            + usage.sns_requests as f64 * self.sns_request
    }
}

impl Default for Prices {
    /// List prices in us-east-1.
    fn default() -> Self {
        Self { metric: 0.01 / 1e3, cloudwatch_request: 0.01 / 1e3, sqs_request: 0.40 / 1e6, sns_request: 0.50 / 1e6 }
    }
}
