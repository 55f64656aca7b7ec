//! A consumer's errors, read only when the user asks.

use super::Aws;
use crate::{
    model::{Failure, LogLines, Operation, Time},
    services::ERROR_TERMS,
};

/// A page can be empty and still have a next.
const MOST_PAGES: usize = 10;
const MOST_LINES: usize = 1000;

impl Aws {
    pub(super) async fn error_lines(&self, group: &str, from: Time, to: Time) -> Result<LogLines, Failure> {
        let [from, to] = [from, to].map(|at| at.epoch_seconds() * 1000);
        let request = self
            .logs()
            .filter_log_events()
            .log_group_name(group)
            .filter_pattern(ERROR_TERMS)
            .start_time(from)
            .end_time(to);
        let (mut lines, mut token) = (Vec::new(), None);
        for _ in 0..MOST_PAGES {
            let send = || request.clone().limit((MOST_LINES - lines.len()) as i32).set_next_token(token.clone()).send();
            let page = self.calls.one(Operation::FilterLogEvents, send).await?;
            lines.extend(
                page.events()
                    .iter()
                    .filter_map(|event| Some(((event.timestamp()? / 1000).into(), event.message()?.trim().into()))),
            );
            token = page.next_token;
            if token.is_none() || lines.len() >= MOST_LINES {
                break;
            }
        }
        lines.truncate(MOST_LINES);
        Ok(LogLines { lines, is_cut: token.is_some() })
    }
}
