//! Severity, which follows harm. Every rule of every kind says what harm is done, and only this decides who is woken.

use crate::{
    model::{HOUR, Seconds, Severity},
    signals::Measure,
};

/// A loss that is forecast within this time is critical.
pub const LOSS_SOON: Seconds = 2 * HOUR;
/// From this share of the traffic on, much of it is being dead-lettered or rejected.
const MUCH: f64 = 0.1;
/// From this share of a limit on, calls are about to be refused.
const AT_THE_LIMIT: f64 = 0.95;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Harm {
    /// Nothing is wrong, and it is worth a remark.
    None,
    /// Something is surely wrong, and has done no harm yet.
    NotYet,
    /// Work waits this many seconds, or surely will within minutes.
    Delay { wait: Measure, objective: f64, is_recovering: bool },
    /// Live data is lost in this many seconds.
    Loss { within: Measure },
    /// This share of the traffic is dead-lettered or rejected.
    Failures { share: Measure },
    /// This share of a limit is in use.
    Ceiling { share: Measure },
    /// A critical threshold is crossed.
    Threshold,
}

impl Harm {
    pub const LOSING: Self = Self::Loss { within: Measure::ZERO };

    /// Data is being lost, or else is only failing.
    pub fn losing_if(is_lost: bool) -> Self {
        if is_lost { Self::LOSING } else { Self::NotYet }
    }

    pub fn severity(self) -> Severity {
        let is_critical = match self {
            Self::None => return Severity::Info,
            Self::NotYet => false,
            Self::Delay { wait, objective, is_recovering } => wait.at_least(objective).is_yes() && !is_recovering,
            Self::Loss { within } => within.at_most(LOSS_SOON as f64).is_yes(),
            Self::Failures { share } => share.at_least(MUCH).is_yes(),
            Self::Ceiling { share } => share.at_least(AT_THE_LIMIT).is_yes(),
            Self::Threshold => true,
        };
        if is_critical { Severity::Critical } else { Severity::Warning }
    }

    pub fn or_worse(self, other: Self) -> Self {
        if other.severity() > self.severity() { other } else { self }
    }
}
