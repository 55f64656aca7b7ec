//! The clipboard and desktop notifications. They go through the terminal, so that they work over SSH.
//! tmux and screen pass them on only when they are wrapped, and tmux only where it is allowed to.

use std::{
    io::{self, Write},
    process::{Command, Stdio},
};

use crossterm::{Command as _, clipboard::CopyToClipboard};

use crate::model::Text;

/// screen drops a longer string.
const SCREEN_CHUNK: usize = 76;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    Terminal,
    Tmux,
    /// At the other end of an SSH connection, where it cannot be asked anything.
    DistantTmux,
    Screen,
}

fn host() -> Host {
    let variable = |name| std::env::var(name).unwrap_or_default();
    match (variable("TMUX").is_empty(), variable("STY").is_empty()) {
        (false, _) => Host::Tmux,
        (_, false) => Host::Screen,
        _ if variable("TERM").starts_with("tmux") => Host::DistantTmux,
        _ => Host::Terminal,
    }
}

/// `body` is an operating system command without its ending.
fn wrapped(body: &str, host: Host) -> String {
    match host {
        Host::Terminal => format!("{body}\x1b\\"),
        Host::Tmux | Host::DistantTmux => format!("\x1bPtmux;\x1b{body}\x07\x1b\\"),
        Host::Screen => format!("{body}\x07")
            .chars()
            .collect::<Vec<_>>()
            .chunks(SCREEN_CHUNK)
            .map(|chunk| format!("\x1bP{}\x1b\\", String::from_iter(chunk)))
            .collect::<Vec<_>>()
            .concat(),
    }
}

fn send(body: &str, host: Host) -> io::Result<()> {
    io::stdout().write_all(wrapped(body, host).as_bytes())?;
    io::stdout().flush()
}

fn tmux(arguments: &[&str], input: &str) -> Option<String> {
    let mut child = Command::new("tmux")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let written = child.stdin.take()?.write_all(input.as_bytes());
    let output = child.wait_with_output().ok().filter(|output| output.status.success() && written.is_ok())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// Says what is known of how it went. A terminal never says whether it took the text.
pub fn copy(text: &str) -> io::Result<&'static str> {
    let (host, mut sequence) = (host(), String::new());
    if host == Host::Tmux && tmux(&["load-buffer", "-w", "-"], text).is_some() {
        return Ok("Copied to tmux's buffer. ");
    }
    CopyToClipboard::to_clipboard_from(text).write_ansi(&mut sequence).map_err(io::Error::other)?;
    let body = sequence.trim_end_matches("\x1b\\");
    send(body, host)?;
    if matches!(host, Host::Terminal | Host::Screen) {
        return Ok("Sent to the terminal's clipboard, if it allows that. ");
    }
    send(body, Host::Terminal)?;
    Ok("Not copied unless tmux has set-clipboard on. ")
}

/// Returns why it cannot have been shown, if that is known.
pub fn notify(message: &Text) -> io::Result<Option<&'static str>> {
    let host = host();
    send(&format!("\x1b]9;{message}"), host)?;
    let is_blocked = host == Host::Tmux
        && tmux(&["show-options", "-Apv", "allow-passthrough"], "").is_some_and(|value| value == "off");
    Ok(is_blocked.then_some("tmux held back a desktop notification; run `tmux set -g allow-passthrough all`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_wrapped_as_each_multiplexer_needs() {
        assert_eq!(wrapped("\x1b]9;hi", Host::Tmux), "\x1bPtmux;\x1b\x1b]9;hi\x07\x1b\\");
        let chunks = wrapped(&format!("\x1b]9;{}", "x".repeat(100)), Host::Screen);
        assert!(
            chunks.starts_with("\x1bP\x1b]9;x")
                && chunks.ends_with("x\x07\x1b\\")
                && chunks.matches("\x1bP").count() == 2
        );
    }
}
