//! Working an incident: being told, acknowledging, copying, and following a recording.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use queuewatch::config::acknowledgements;
use serde_json::Value;

use crate::support::{
    account::Account,
    program::{BINARY, Program, Pty, eventually},
    server::Server,
};

const STORE: &str = "state/queuewatch/acknowledgements.json";

fn in_trouble() -> Program {
    let program = Program::against(&Server::start(Account::default().stopped("orders").busy("emails")).url);
    let state = program.path("state");
    program.env("XDG_STATE_HOME", state.to_str().unwrap())
}

#[test]
fn a_critical_rings_once_and_sets_the_title() {
    let program = in_trouble();
    let mut pty = program.open("");
    pty.shows(&["CRIT orders"]).press("nfirst\r").shows(&["first"]).press("nsecond\r").shows(&["second"]);
    let raw = pty.raw();
    assert_eq!(
        (raw.matches('\x07').count(), raw.matches("\x1b]9;queuewatch: CRITICAL orders consumers stopped").count()),
        (1, 1)
    );
    assert!(raw.contains("\x1b]2;1 critical - queuewatch"));
}

#[test]
#[cfg(target_os = "linux")]
fn an_acknowledgement_survives_a_restart_and_can_be_undone() {
    let program = in_trouble();
    program
        .open("")
        .shows(&["CRIT orders"])
        .press("a2 hours\r")
        .shows(&["crit orders", "acked"])
        .press("q")
        .exit_code();
    let mut pty = program.open("");
    assert!(!pty.shows(&["crit orders"]).raw().contains('\x07'));
    pty.press("a").shows(&["CRIT orders"]).press("q").exit_code();
    assert_eq!(acknowledgements::load(&program.path(STORE)).unwrap().0.len(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn an_incident_is_acknowledged_in_one_go_with_who_and_why_and_a_note_outlives_the_run() {
    let server = Server::start(Account::default().stopped("a").stopped("b").stopped("c"));
    let program = Program::against(&server.url).env("USER", "oncall");
    let mut pty = program.open("");
    pty.shows(&["1 incident", "3 queues"]).press("a2h database failover\r").shows(&["by oncall: database failover"]);
    pty.press("nfailed over\r").shows(&["failed over"]).press("q").exit_code();
    let stored = acknowledgements::load(&program.path(".local").join(STORE)).unwrap();
    assert_eq!(stored.0.iter().map(|it| &it.resource).collect::<std::collections::BTreeSet<_>>().len(), 3);
    program.open("").shows(&["by oncall: database failover"]).press("t").shows(&["note failed over"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_damaged_acknowledgement_file_is_named_and_left_alone() {
    let program = in_trouble().file(STORE, "{ oops");
    program
        .open("")
        .shows(&["CRIT orders", "the file is damaged"])
        .press("a\r")
        .shows(&["acked", "will not survive a restart"]);
    assert_eq!(std::fs::read_to_string(program.path(STORE)).unwrap(), "{ oops");
}

#[test]
#[cfg(target_os = "linux")]
fn an_acknowledgement_reaches_a_dashboard_that_is_already_running() {
    let program = in_trouble();
    let (mut wall, mut desk) = (program.open(""), program.open(""));
    wall.shows(&["CRIT orders"]);
    desk.shows(&["CRIT orders"]).press("a\r");
    wall.shows(&["crit orders", "acked"]);
}

#[test]
fn pasted_lines_are_text_and_never_keys() {
    let (program, paste) = (in_trouble(), "\x1b[200~rolled back\rqueue is draining\x1b[201~");
    let mut pty = program.open("");
    pty.shows(&["CRIT orders"]).press(paste).press("n").press(paste).press("\rt");
    assert!(pty.shows(&["note rolled back queue is draining"]).raw().contains("\x1b[?2004h"));
}

#[test]
fn a_command_is_shown_and_copied_and_never_run() {
    let server = Server::start(Account::default().stopped("orders").consumer("orders", "Disabled"));
    let program = Program::against(&server.url);
    let mut pty = program.open("");
    pty.shows(&["trigger off"])
        .press("c")
        .shows(&["aws lambda update-event-source-mapping --enabled --uuid u-1 --region us-east-1"]);
    assert!(pty.raw().contains("\x1b]52;c;YXdzIGxhbWJkYS"));
}

#[test]
fn a_command_goes_where_the_reads_went() {
    let server = Server::start(Account::default().stopped("orders").consumer("orders", "Disabled"));
    let program = Program::against(&server.url).file(".aws/config", "[profile prod]\n").env("AWS_PROFILE", "prod");
    let status = program.json(&format!("status --endpoint-url {}", server.url));
    let command = status["resources"][0]["findings"][0]["command"].as_str().unwrap();
    // The keys in the environment won, and `--profile` would make the AWS CLI ignore them.
    assert!(command.ends_with(&format!("--region us-east-1 --endpoint-url {}", server.url)), "{command}");
}

#[test]
fn the_notify_command_gets_each_change_as_json_and_no_shell() {
    let program = in_trouble().configured("[notify]\ncommand = ['tee', '-a', '$(name) *']");
    let mut pty = program.open("");
    pty.shows(&["CRIT orders"]).press("n`touch owned` <!here> @all\r");
    let changes = || std::fs::read_to_string(program.path("$(name) *")).unwrap_or_default();
    assert!(eventually(|| changes().contains("touch owned")));
    let first: Value = serde_json::from_str(changes().lines().next().unwrap()).unwrap();
    assert_eq!(
        [&first["change"], &first["name"], &first["rule"], &first["severity"]],
        ["raised", "orders", "consumers-stopped", "critical"]
    );
    assert!(!program.path("owned").exists() && changes().contains("‹!here> ＠all"));
}

#[test]
fn a_notify_command_that_hangs_or_is_missing_is_reported() {
    for (command, words) in [("'sleep', '600'", "it ran out of time"), ("'~/page'", "cannot start ~/page")] {
        let program = in_trouble().configured(&format!("[notify]\ncommand = [{command}]\ntimeout = '1s'"));
        program.open("").shows(&["CRIT orders", &format!("the notify command failed: {words}")]);
    }
}

#[test]
fn a_notify_command_that_hangs_is_killed_with_its_children() {
    let script = "mkfifo alive && sleep 600 > alive; true";
    let program = in_trouble().configured(&format!("[notify]\ncommand = ['sh', '-c', '{script}']\ntimeout = '3s'"));
    let mut pty = program.open("");
    assert!(eventually(|| program.path("alive").exists()));
    // The pipe ends only once the script's own child has been killed too.
    let alive = program.path("alive");
    let reader = std::thread::spawn(|| std::fs::read(alive));
    assert!(eventually(|| reader.is_finished()));
    pty.shows(&["CRIT orders"]);
}

#[test]
fn a_follower_shares_the_recorders_reads() {
    let server =
        Server::start(Account::default().busy("orders").queue("parked", 0, 0).dead_letters("orders", "parked"));
    let recording = Program::against(&server.url);
    let mut recorder = recording.command(BINARY).args(["record", "live.gz"]).stderr(Stdio::null()).spawn().unwrap();
    assert!(eventually(|| recording.run("status --replay live.gz").code == 0));
    let follower = Program::offline();
    let mut pty = follower.open(&format!("replay --follow {}", recording.path("live.gz").display()));
    pty.shows(&["FOLLOWING", "ok orders"]);
    server.account().set_counts("parked", 1, 0);
    pty.shows(&["DLQ +1"]);
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    assert_eq!(recording.json("status --replay live.gz")["state"], "warning");
}

#[test]
fn a_recorder_takes_edits_and_outlives_its_file_and_a_follower_finds_the_next() {
    let program = in_trouble().configured("[notify]\ncommand = ['tee', '-a', 'changes']");
    let record = |pattern| {
        let mut command = program.command(BINARY);
        command.args(["record", "live.gz", pattern, "nomatch"]).stderr(Stdio::piped()).spawn().unwrap()
    };
    let told = |change| std::fs::read_to_string(program.path("changes")).is_ok_and(|it| it.contains(change));
    let mut first = record("orders");
    assert!(eventually(|| told("raised")));
    let mut follower = program.open("replay --follow live.gz");
    follower.shows(&["CRIT orders"]);
    program.write("config.toml", "[notify]\ncommand = ['tee', '-a', 'changes']\n[rules]\noldest-age = 'off'");
    assert!(eventually(|| told("withdrawn")));
    std::fs::remove_file(program.path("live.gz")).unwrap();
    let mut said = BufReader::new(first.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(
        said.any(|line| line.contains("nothing matches \"nomatch\""))
            && said.any(|line| line.contains("its file was deleted"))
    );
    program.write("config.toml", "[notify]\ncommand = ['tee', '-a', 'changes']\n[rules]\nconsumers-stopped = 'off'");
    assert!(eventually(|| told("falling-behind")));
    first.kill().unwrap();
    first.wait().unwrap();
    let mut second = record("emails");
    follower.shows(&["ok emails"]).loses("CRIT orders");
    second.kill().unwrap();
    second.wait().unwrap();
}

#[test]
fn a_full_disk_stops_the_recording_and_not_the_dashboard() {
    let program = in_trouble();
    program.write("limited", format!("trap '' XFSZ; ulimit -f 1; exec {BINARY} --record full.gz"));
    let mut command = program.builder("limited");
    command.get_argv_mut()[0] = "/bin/sh".into();
    let mut pty = Pty::spawn(command, 160, 48);
    assert_eq!(pty.shows(&["recording stopped", "CRIT orders"]).press("q").exit_code(), 0);
    let said = program.run("status --replay full.gz").stderr;
    // The limit can fall between two batches, and then nothing is torn.
    assert!(said.contains("torn") || said.contains("nothing could be read"), "{said}");
}
