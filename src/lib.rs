//! A read-only terminal dashboard for AWS messaging. `docs/architecture.md` says how these modules fit together.

pub mod catalog;
pub mod cli;
pub mod config;
pub mod digest;
pub mod engine;
pub mod model;
pub mod report;
pub mod rules;
pub mod source;
pub mod ui;
