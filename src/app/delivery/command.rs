//! Runs the user's notify command on one line, with no shell.

use std::{process::Stdio, time::Duration};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};

use crate::{config::Notify, model::Text};

/// How much of its standard error is kept, in bytes, and how much of that is shown, in characters.
const KEPT: u64 = 16 * 1024;
const SHOWN: usize = 160;
/// How long its standard error is waited for after it has failed. A child that it left behind can hold that open.
const LAST_WORDS: Duration = Duration::from_millis(200);
/// A word this long in an argument may be a token.
const SECRET_LENGTH: usize = 12;

/// Kills an unfinished command with all that it started, so that a script's hung children cannot pile up.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.0.map(|leader| kill_process_group(leader, Signal::KILL));
    }
}

pub async fn run(notify: &Notify, line: &str) -> Result<(), String> {
    timeout(notify.timeout, run_to_its_end(&notify.command, line))
        .await
        .unwrap_or_else(|_| Err("it ran out of time".into()))
}

async fn run_to_its_end(command: &[String], line: &str) -> Result<(), String> {
    let Some((program, arguments)) = command.split_first() else { return Ok(()) };
    let spawned = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .process_group(0)
        .spawn();
    let mut child = spawned.map_err(|error| match program.split_once(' ') {
        Some((first, _)) => format!("cannot start {first}…: {error}; give each argument as a string of its own"),
        None => format!("cannot start {}: {error}", Text::without_urls(program)),
    })?;
    let mut group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
    let complaints = child.stderr.take().map(|stderr| tokio::spawn(beginning(stderr)));
    if let Some(mut stdin) = child.stdin.take() {
        // A command is free not to read its input.
        let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
    }
    let status = child.wait().await.map_err(|error| error.to_string())?;
    group.0 = None;
    let Some(mut complaints) = complaints else { return Ok(()) };
    let said =
        if status.success() { None } else { timeout(LAST_WORDS, &mut complaints).await.ok().and_then(Result::ok) };
    complaints.abort();
    match said.as_deref().and_then(|said| said.lines().rfind(|line| !line.trim().is_empty())) {
        _ if status.success() => Ok(()),
        Some(last) => Err(format!("{status}: {}", without_secrets(last, arguments))),
        None => Err(status.to_string()),
    }
}

/// Reads to the end, so that the command is never blocked.
async fn beginning(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    let _ = (&mut stream).take(KEPT).read_to_end(&mut bytes).await;
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Programs like to repeat what they were given, in arguments or in the environment.
fn without_secrets(said: &str, arguments: &[String]) -> String {
    let variables =
        std::env::vars_os().filter_map(|(_, value)| value.into_string().ok()).filter(|value| !value.starts_with('/'));
    let given: Vec<String> = arguments.iter().cloned().chain(variables).collect();
    let words = given.iter().flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_'));
    let cleaned = words
        .filter(|word| word.len() >= SECRET_LENGTH)
        .fold(Text::without_urls(said), |said, word| said.replace(word, "…"));
    cleaned.chars().take(SHOWN).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_error_repeats_no_url_and_no_token() {
        let said = super::without_secrets(
            "curl: (22) https://x.example/T0/abc refused tok_0123456789abcdef",
            &["Bearer tok_0123456789abcdef".into()],
        );
        assert_eq!(said, "curl: (22) (a URL) refused …");
    }
}
