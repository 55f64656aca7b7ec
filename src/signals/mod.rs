//! Series that know their coverage, and what follows from them: rates, trends and baselines. All of it is pure.
//!
//! A run of minutes keeps its gaps as NaN. A figure that is taken from one becomes a [`Measure`].

pub mod baseline;
mod failures;
mod frame;
mod live;
mod measure;
mod minutes;
pub mod traffic;
mod truth;

pub use baseline::Baseline;
pub use failures::Failures;
pub use frame::Frame;
pub use live::{DEVIATIONS, Live, Slope, Spell};
pub use measure::Measure;
pub use minutes::{Minutes, Span, known};
pub use truth::Truth;

/// Seconds in a minute, for turning CloudWatch's counts into rates.
pub const MINUTE: f64 = crate::model::MINUTE as f64;
pub const HOUR: f64 = 60.0 * MINUTE;
