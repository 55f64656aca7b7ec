//! What the commands print, in output types of their own.

pub mod audit;
pub mod backtest;
pub mod check;
pub mod explain;
pub mod json;
pub mod notice;
pub mod page;
pub mod postmortem;
pub mod prometheus;
pub mod text;

use crate::model::Time;

fn timestamp(time: Time) -> String {
    time.timestamp().to_string()
}
