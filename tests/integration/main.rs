//! One binary, so that the SDK is linked once.

mod accounts;
mod backtest;
mod chaos;
mod commands;
mod culprits;
mod delivery;
mod diagnoses;
mod docs;
mod faults;
mod incident;
mod large;
mod live;
mod long_runs;
mod moto;
mod persistence;
mod recordings;
mod screens;
mod share;
mod sign_in;
mod support;
mod terminals;
mod unattended;
mod wire;
