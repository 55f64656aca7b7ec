//! Series that know their coverage, and what follows from them: rates, trends and baselines. All of it is pure.
//!
//! A value that is not known is NaN here. A rule's condition turns that into "cannot tell".

pub mod baseline;
mod failures;
mod frame;
mod live;
mod minutes;

pub use failures::Failures;
pub use frame::Frame;
pub use live::{Live, Spell};
pub use minutes::{Minutes, Span, known};

/// Seconds in a minute, for turning CloudWatch's counts into rates.
pub const MINUTE: f64 = crate::model::MINUTE as f64;
pub const HOUR: f64 = 60.0 * MINUTE;
