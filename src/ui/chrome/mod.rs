//! What surrounds every screen.

mod banners;
mod footer;
mod header;
mod help;

pub use banners::{banners, notices};
pub use footer::footer;
pub use header::header;
pub use help::help;
