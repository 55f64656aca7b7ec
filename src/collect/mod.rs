//! Decides what to read and when, within the budget, and turns a backend's answers into facts.

mod backend;
mod budget;
pub mod checkup;
mod choose;
mod clock;
pub mod errors;
mod fetch;
mod history;
mod lane;
mod lookups;
mod orders;
mod past;
pub mod plan;
mod poller;
mod reads;
pub mod rest;
mod schedule;
mod selection;
mod surveys;

pub use backend::{Answer, Backend, Meter, billed_metrics};
pub use budget::{Allowance, Budget, Spending};
pub use clock::Clock;
pub use history::History;
pub use past::Past;
pub use poller::{Poller, Watch};
pub use schedule::{Purpose, Schedule};
pub use selection::Selection;
