//! The only part that remembers: one state machine for each resource, part and rule.

mod machine;
mod verdict;

pub use machine::{Ending, Occasion, Status, status};
pub use verdict::{Judgement, is_due, judge};
