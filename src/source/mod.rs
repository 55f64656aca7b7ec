//! Where observations come from: AWS, the simulation, or a recording.

pub mod aws;
mod backend;
pub mod checkup;
mod clock;
mod fetch;
mod lane;
mod past;
pub mod plan;
mod poller;
pub mod recording;
mod schedule;
mod selection;
mod session;
pub mod sim;
mod tagged;

pub use backend::{Backend, Meter};
pub use clock::Clock;
pub use past::Past;
pub use poller::Watch;
pub use schedule::Purpose;
pub use selection::{Selection, TagFilter};
pub use session::{Command, Session, Setup};
