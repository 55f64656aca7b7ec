pub mod account;
pub mod habits;
pub mod program;
pub mod receiver;
pub mod server;
pub mod simulated;
pub mod trial;
pub mod watchman;
