//! Answers that can be unknown.

use std::ops::{BitAnd, BitOr, Not};

/// Ordered so that "and" is the lesser of two, and "or" the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    No,
    /// A value that it needs is missing.
    Unknown,
    /// It holds, but has not yet held for long enough.
    Pending,
    Yes,
}

impl Truth {
    pub fn is_yes(self) -> bool {
        self == Self::Yes
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::Unknown => "unknown",
            Self::Pending => "pending",
            Self::Yes => "yes",
        }
    }
}

impl From<bool> for Truth {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl From<Option<bool>> for Truth {
    fn from(holds: Option<bool>) -> Self {
        holds.map_or(Self::Unknown, Self::from)
    }
}

impl<T: Into<Self>> BitAnd<T> for Truth {
    type Output = Self;

    fn bitand(self, other: T) -> Self {
        self.min(other.into())
    }
}

impl<T: Into<Self>> BitOr<T> for Truth {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        self.max(other.into())
    }
}

impl Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::No | Self::Pending => Self::Yes,
            Self::Unknown => Self::Unknown,
            Self::Yes => Self::No,
        }
    }
}
