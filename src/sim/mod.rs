//! A simulated account behind the same trait as AWS. It models producers, consumers and leases, and paints no curves.

mod backend;
mod demo;
mod load;
mod node;
mod operations;
mod queue;
mod relay;
mod scaler;
mod stream;
mod tape;
mod world;

pub use backend::Simulation;
pub use demo::demo;
pub use load::Load;
pub use node::Node;

use crate::model::{Kind, ResourceId, Scope, Seconds};

/// How far the simulation moves at a time.
const STEP: Seconds = 5;
pub const REGION: &str = "eu-west-1";
const ACCOUNT: &str = "123456789012";

pub fn id(kind: Kind, name: &str) -> ResourceId {
    Scope { account: ACCOUNT.into(), region: REGION.into() }.id(kind, name)
}

/// A whole number of events around `mean`, with about a Poisson spread.
fn events(random: &mut fastrand::Rng, mean: f64) -> u64 {
    let spread = (random.f64() + random.f64() + random.f64() - 1.5) * 2.0 * mean.sqrt();
    (mean + if mean > 4.0 { spread } else { 0.0 } + random.f64()) as u64
}
