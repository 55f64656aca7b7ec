//! What the notify command and a route are told over days of simulated time.

use queuewatch::{
    config::acknowledgements,
    model::{Acknowledgement, DAY, HOUR, Kind, MINUTE, Rule, Severity},
    sim::{self, Load, Node},
};
use serde_json::Value;

use crate::support::{
    account::Account,
    program::{Program, eventually},
    server::Server,
    simulated::START,
    watchman::Watchman,
};

fn stopping(name: &str, minutes: std::ops::Range<f64>) -> Node {
    Node::queue(name, move |minute| Load {
        workers: if minutes.contains(&minute) { 0.0 } else { 20.0 },
        ..Load::steady(0.5, 1.0)
    })
}

fn changes(messages: &[Value], is_wanted: impl Fn(&Value) -> bool) -> Vec<&str> {
    messages.iter().filter(|message| is_wanted(message)).map(|message| message["change"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn what_stands_is_told_once_through_restarts_recalled_daily_and_closed() {
    let mut watchman = Watchman::new(vec![stopping("orders", 10.0..1600.0)]);
    for hour in [1, 2, 12, 26, 30] {
        watchman.restart(Vec::new());
        watchman.run_until(hour * HOUR, 2 * MINUTE).await;
    }
    let (lines, pages) = (watchman.lines(), watchman.pages());
    let mut own = changes(&lines, |line| line["rule"] == "consumers-stopped");
    own.retain(|change| !["worsened", "eased"].contains(change));
    assert_eq!(own, ["raised", "reminder", "resolved"]);
    assert_eq!(
        changes(&pages, |page| page["change"] != "worsened" && page["change"] != "updated"),
        ["raised", "reminder", "resolved"]
    );
    assert!(
        pages.iter().all(|page| page["key"] == pages[0]["key"])
            && lines.iter().all(|line| line["incident"] == pages[0]["key"])
    );
    assert!(lines[0]["advice"].is_string() && lines[0]["link"].is_string() && lines[0]["forecast"].is_object());
}

#[tokio::test]
async fn what_is_acknowledged_is_quiet_until_that_runs_out() {
    let mut watchman = Watchman::new(vec![stopping("told", 5.0..9999.0), stopping("untold", 90.0..9999.0)]);
    watchman.run_until(HOUR, MINUTE).await;
    let rules = [Rule::ConsumersStopped, Rule::Stalled, Rule::OldestAge];
    let acknowledge = |name, rule| Acknowledgement {
        resource: sim::id(Kind::Queue, name),
        rule,
        part: None,
        given_at: None,
        severity: Severity::Critical,
        until: (START + 3 * HOUR).into(),
        by: Some("oncall".into()),
        reason: Some("deploy".into()),
    };
    let all: Vec<_> =
        rules.into_iter().flat_map(|rule| ["told", "untold"].map(|name| acknowledge(name, rule))).collect();
    acknowledgements::save(&watchman.folder.path().join(acknowledgements::FILE), &all, START.into()).unwrap();
    let before = (watchman.lines().len(), watchman.pages().len());
    watchman.run_until(3 * HOUR - 2 * MINUTE, MINUTE).await;
    let pages = watchman.pages();
    assert_eq!((watchman.lines().len(), changes(&pages[before.1..], |_| true)), (before.0, vec!["acknowledged"]));
    assert_eq!(pages[before.1]["summary"], "told, by oncall: deploy");
    watchman.run_until(3 * HOUR + 5 * MINUTE, MINUTE).await;
    assert_eq!(changes(&watchman.pages()[pages.len()..], |_| true), ["reminder", "raised"]);
    assert_eq!(
        changes(&watchman.lines(), |line| line["name"] == "untold" && line["rule"] == "consumers-stopped"),
        ["raised"]
    );
}

#[tokio::test]
async fn blindness_is_told_once_it_has_lasted_and_once() {
    let mut watchman = Watchman::new(vec![stopping("orders", 0.0..0.0)]);
    for turn in 1..=20 {
        watchman.set_outage(turn % 2 == 0);
        watchman.run_until(turn * MINUTE, 15).await;
    }
    assert_eq!(watchman.lines(), [] as [Value; 0]);
    watchman.run_until(HOUR, MINUTE).await;
    watchman.restart(Vec::new());
    watchman.run_until(DAY / 12, MINUTE).await;
    watchman.set_outage(false);
    watchman.run_until(DAY / 8, MINUTE).await;
    assert_eq!(changes(&watchman.lines(), |_| true), ["blind", "sighted"]);
    assert_eq!(changes(&watchman.pages(), |_| true), ["raised", "resolved"]);
}

#[test]
fn of_two_recorders_one_notifies_and_the_other_takes_over() {
    let server = Server::start(Account::default().stopped("orders"));
    let program = Program::against(&server.url).configured(
        "[notify]\ncommand = ['sh', '-c', 'test -e up || { echo no route to pager >&2; exit 7; }; cat >> lines']",
    );
    let first = program.start("record one.gz");
    first.says("the notify command failed: exit status: 7: no route to pager; 3 messages to go");
    let _second = program.start("record two.gz");
    assert!(eventually(|| program.run("status --replay two.gz").stdout.contains("CRIT")));
    drop(first);
    program.write("up", "");
    assert!(eventually(|| program.lines("lines").len() >= 3));
    *server.account() = Account::default();
    server.account().skew = 600;
    assert!(eventually(|| program.lines("lines").len() >= 6));
    assert_eq!(changes(&program.lines("lines"), |_| true), [["raised"; 3], ["withdrawn"; 3]].concat());
}
