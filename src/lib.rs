//! A read-only terminal dashboard for AWS messaging. `docs/architecture.md` says how these modules fit together.

pub mod alerts;
pub mod app;
pub mod audit;
pub mod aws;
pub mod cli;
pub mod collect;
pub mod config;
pub mod digest;
pub mod engine;
pub mod model;
pub mod recording;
pub mod report;
pub mod rules;
pub mod services;
pub mod signals;
pub mod sim;
pub mod stored;
pub mod ui;
