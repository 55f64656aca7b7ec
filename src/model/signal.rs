//! The signals that have thresholds.

use strum::{EnumCount, EnumIter};

use super::{Rule, Severity, State, Text, units::Unit};

/// A value that is held against thresholds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumIter)]
pub enum Signal {
    OldestAge,
    Divergence,
    InFlight,
    BusyGroups,
    NoisyGroups,
    IteratorAge,
    DlqDepth,
    /// Messages waiting. It has a threshold, and no pane.
    Backlog,
}

impl Signal {
    pub const PANES: [Self; 7] = [
        Self::OldestAge,
        Self::Divergence,
        Self::InFlight,
        Self::BusyGroups,
        Self::NoisyGroups,
        Self::IteratorAge,
        Self::DlqDepth,
    ];

    pub fn rule(self) -> Rule {
        match self {
            Self::OldestAge => Rule::OldestAge,
            Self::Divergence => Rule::Divergence,
            Self::InFlight => Rule::InFlight,
            Self::BusyGroups => Rule::BusyGroups,
            Self::NoisyGroups => Rule::NoisyGroups,
            Self::IteratorAge => Rule::IteratorAge,
            Self::DlqDepth => Rule::DlqDepth,
            Self::Backlog => Rule::Backlog,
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
            Self::Backlog => "Backlog",
        }
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::OldestAge | Self::IteratorAge => Unit::Seconds,
            Self::Divergence | Self::InFlight => Unit::Share,
            Self::BusyGroups | Self::NoisyGroups | Self::DlqDepth | Self::Backlog => Unit::Count,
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

impl Gauge {
    /// A gauge whose state is still to be judged.
    pub fn new(signal: Signal, value: Option<f64>, levels: Levels) -> Self {
        Self { signal, part: None, value, levels, state: State::Ok, pending: false }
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
