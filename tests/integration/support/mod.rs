pub mod account;
pub mod habits;
pub mod program;
pub mod server;
pub mod simulated;
pub mod trial;
