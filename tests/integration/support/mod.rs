pub mod account;
pub mod program;
pub mod server;
pub mod simulated;
