//! How much cannot be seen.

use super::{Change, Event, Severity, Text, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    #[default]
    None,
    Partial,
    Total,
}

impl Extent {
    pub fn severity(self) -> Severity {
        match self {
            Self::None => Severity::Info,
            Self::Partial => Severity::Warning,
            Self::Total => Severity::Critical,
        }
    }
}

/// An extent that has lasted long enough to be worth telling.
#[derive(Clone, Debug, PartialEq)]
pub struct Blindness {
    pub extent: Extent,
    pub since: Time,
    pub text: Text,
}

impl Blindness {
    pub fn event(&self, now: Time) -> Event {
        let change = if self.extent == Extent::None { Change::Sighted } else { Change::Blind };
        Event { since: self.since, ..Event::new(now, change, None, self.text.as_str()) }
    }
}
