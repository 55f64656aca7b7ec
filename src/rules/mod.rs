//! How a rule is declared and evaluated, and the rules that several services share. All of it is pure.
//!
//! A rule looks only at signals, never at an earlier verdict. Memory belongs to `alerts`.

mod assessment;
mod condition;
mod definition;
mod filter;
mod harm;
mod maintenance;
mod outcome;
mod pattern;
mod policy;
pub mod retention;
pub mod silence;
mod threshold;
mod wanted;

pub use assessment::{Assessment, Case};
pub use condition::{Condition, Test, above, all_of, any_of, at_least, at_most, below, holds, lasted};
pub use definition::{Evaluation, Need, RuleDef, cause, symptom, threshold};
pub use filter::{Clause, Context, Filter, TagFilter};
pub use harm::Harm;
pub use maintenance::{Maintenance, Recurrence};
pub use outcome::{Outcome, Report, when};
pub use pattern::Pattern;
pub use policy::{Level, LevelsPatch, Policies, Policy, Tuning};
pub use threshold::Reading;
pub use wanted::Wanted;

pub use crate::signals::Truth;
