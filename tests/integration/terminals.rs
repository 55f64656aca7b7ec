//! The dashboard in real pseudo-terminals.

use std::{io::Read, process::Stdio};

use portable_pty::{PtySize, native_pty_system};
use rustix::process::Signal;

use crate::support::{
    account::Account,
    program::{BINARY, Program, Pty, eventually},
    server::Server,
};

const LOADED: [&str; 2] = ["CRIT orders", "consumers stopped"];

#[test]
fn it_exits_when_the_terminal_closes_with_or_without_sighup() {
    for sends_sighup in [true, false] {
        let (program, pair) = (Program::offline(), native_pty_system().openpty(PtySize::default()).unwrap());
        let mut command = program.builder("demo");
        command.set_controlling_tty(sends_sighup);
        let mut child = pair.slave.spawn_command(command).unwrap();
        pair.master.try_clone_reader().unwrap().read_exact(&mut [0; 500]).unwrap();
        drop(pair);
        assert!(eventually(|| child.try_wait().unwrap().is_some()), "still running, with SIGHUP {sends_sighup}");
    }
}

#[test]
fn every_way_out_restores_the_terminal() {
    let program = Program::offline();
    assert_eq!(program.open("demo").shows(&LOADED).signal(Signal::TERM).exit_code(), 0);
    assert_eq!(program.open("demo").shows(&LOADED).press("/half-typed\x03").exit_code(), 0);
}

#[test]
#[ignore = "run by the test below, in a terminal of its own"]
fn panic_with_the_terminal_taken() {
    let _terminal = queuewatch::ui::Terminal::open(true).unwrap();
    std::thread::spawn(|| panic!("on purpose")).join().unwrap();
}

#[test]
fn a_panic_on_any_thread_restores_the_terminal_and_ends_the_program() {
    let program = Program::offline();
    let mut command = program.builder("--ignored --nocapture panic_with_the_terminal_taken");
    command.get_argv_mut()[0] = std::env::current_exe().unwrap().into();
    let mut pty = Pty::spawn(command, 80, 24);
    assert_eq!(pty.shows(&["on purpose"]).exit_code(), 101);
    assert!(pty.raw().contains("\x1b[?1049h"));
}

#[test]
fn ctrl_z_gives_the_terminal_back_and_resuming_redraws() {
    let program = Program::offline();
    let mut pty = program.open("demo");
    pty.shows(&LOADED).press("\x1a");
    let process = format!("{}", pty.child.process_id().unwrap());
    let is_stopped =
        || std::fs::read_to_string(format!("/proc/{process}/stat")).ok().is_none_or(|stat| stat.contains(") T "));
    assert!(eventually(|| !pty.screen().alternate_screen() && is_stopped()));
    assert_eq!(pty.signal(Signal::CONT).shows(&LOADED).press("q").exit_code(), 0);
}

#[test]
fn fast_resizes_down_to_one_cell_do_no_harm() {
    let program = Program::offline();
    let mut pty = program.open("demo");
    pty.shows(&LOADED);
    for size in (1..48).rev().chain([1, 2, 1]) {
        pty.resize(size, size);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    pty.resize(160, 48);
    assert_eq!(pty.press("t").shows(&["newest first", "q quit"]).press("q").exit_code(), 0);
}

#[test]
fn colours_and_glyphs_follow_the_terminal() {
    let drawn = |program: Program| program.open("demo").shows(&LOADED).raw();
    let has_colour = |raw: &str, prefix: &str| {
        raw.split("\x1b[")
            .filter_map(|code| code.split_once('m'))
            .any(|(code, _)| code.starts_with(prefix) && !code.contains(char::is_alphabetic))
    };
    assert!(has_colour(&drawn(Program::offline().env("COLORTERM", "truecolor")), "38;2;"));
    let indexed = drawn(Program::offline());
    assert!(has_colour(&indexed, "38;5;") && !has_colour(&indexed, "38;2;"));
    assert!(!has_colour(&drawn(Program::offline().env("NO_COLOR", "1")), "38;"));
    let console = drawn(Program::offline().env("TERM", "linux"));
    assert!(
        console.is_ascii()
            && has_colour(&console, "38;5;1;")
            && !(16..256).any(|index| has_colour(&console, &format!("38;5;{index};")))
    );
    assert!(drawn(Program::offline().env("TERM", "tmux-256color").env("LANG", "C")).is_ascii());
}

#[test]
fn the_default_theme_paints_no_background_so_white_stays_white() {
    let program = Program::offline();
    let screen = program.open("demo").shows(&LOADED).screen();
    assert!(
        (0..48).all(|row| (0..160).all(|column| screen.cell(row, column).unwrap().bgcolor() == vt100::Color::Default))
    );
}

#[test]
fn the_wheel_moves_the_selection() {
    Program::offline().open("demo").shows(&LOADED).press("\x1b[<65;10;10M").shows(&["Resources 2/"]);
}

#[test]
fn piped_it_prints_status_and_a_closed_pipe_is_no_error() {
    let program = Program::offline();
    assert!(program.run("demo").stdout.contains("consumers stopped"));
    let mut child = program
        .command(BINARY)
        .args(["status", "--demo"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn a_theme_is_taken_up_once_it_is_made_and_mended() {
    let program = Program::offline().configured("");
    let mut pty = program.open("demo");
    pty.shows(&["CRIT orders"]);
    program.write("config.toml", "theme = 'mine'");
    pty.shows(&["unknown theme `mine`"]);
    program.write("themes/mine.toml", "base = 'drak'");
    pty.shows(&["mine.toml:1"]);
    program.write("themes/mine.toml", "base = 'dark'\n");
    pty.shows(&["the configuration was reloaded"]).loses("last good settings");
}

#[test]
fn edits_apply_while_running_and_a_bad_edit_keeps_the_last_good_settings() {
    let program = Program::against(&Server::start(Account::default().busy("orders")).url).configured("");
    let mut pty = program.open("");
    pty.shows(&["ok orders"]);
    program.write(
        "config.toml",
        "[thresholds]\noldest_age.warning = '1 s'\n[keys]\nquit = 'x'\n[[override]]\nmatch = 'ordres'",
    );
    pty.shows(&["CRIT orders", "\"ordres\" matches nothing"]);
    program.write("config.toml", "[thresholds]\noldest_age.warning = 5");
    assert_eq!(pty.shows(&["config.toml:2: 5 has no unit", "CRIT orders"]).press("x").exit_code(), 0);
}
