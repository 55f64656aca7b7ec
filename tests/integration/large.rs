//! In a large account, a command buys the metrics that its answer needs, and no others.

use std::time::Duration;

use crate::support::{
    account::Account,
    program::{Program, each, resource},
    server::Server,
};

const QUEUES: usize = 300;

#[test]
fn the_audit_reads_one_series_of_a_queue_and_more_only_where_its_role_is_in_doubt() {
    let mut account = Account::fleet(QUEUES)
        .metric("svc-00002", "NumberOfEmptyReceives", |_| Some(600.0))
        .metric("svc-00003", "NumberOfEmptyReceives", |ago| Some(if ago > 70 { 600.0 } else { 3.0 }))
        .queue("hot.fifo", 0, 0)
        .metric("hot.fifo", "NumberOfMessagesSent", |ago| Some(if ago == 100 { 17_000.0 } else { 60.0 }))
        .busy("handle-errors")
        .queue("mail-errors", 0, 0);
    account.queues.get_mut("hot.fifo").unwrap()["FifoQueue"] = "true".into();
    let server = Server::start(account);
    let audit = Program::against(&server.url).json("audit");
    let flagged = |check: &str| {
        let findings = each(&audit["findings"], "check").into_iter().zip(each(&audit["findings"], "resource"));
        findings.filter(|(found, _)| *found == check).map(|(_, name)| name).collect::<Vec<_>>()
    };
    assert_eq!([flagged("short-polling"), flagged("fifo-quota")], [["svc-00002"], ["hot.fifo"]]);
    assert!(flagged("no-dlq").contains(&"handle-errors") && !flagged("no-dlq").contains(&"mail-errors"));
    assert_eq!(audit["not_run"].as_array().unwrap().len(), 0, "{}", audit["not_run"]);
    assert!(server.account().billed_metrics < QUEUES);
}

#[test]
fn the_past_is_read_in_full_only_for_queues_that_held_or_moved_messages() {
    let abandoned = |level| move |ago: i64| Some(level + 60.0 * (600 - ago) as f64);
    let account = Account::fleet(QUEUES)
        .queue("abandoned", 0, 0)
        .metric("abandoned", "ApproximateNumberOfMessagesVisible", abandoned(100.0))
        .metric("abandoned", "ApproximateAgeOfOldestMessage", abandoned(0.0))
        .metric("abandoned", "NumberOfMessagesSent", |_| Some(60.0))
        .metric("svc-00001", "ApproximateNumberOfMessagesVisible", |ago| (ago < 50).then_some(7.0));
    let server = Server::start(account);
    let program = Program::against(&server.url);
    let billed = || std::mem::take(&mut server.account().billed_metrics);

    let status = program.json("status --at '30m ago'");
    let states = ["abandoned", "svc-00007", "svc-00010", "svc-00002"].map(|name| &resource(&status, name)["state"]);
    assert_eq!(states, ["critical", "critical", "ok", "idle"]);
    assert_eq!(resource(&status, "svc-00001")["signals"]["visible"], 7);
    assert!(billed() < 5 * QUEUES);

    let report = program.run("report --from 65m --to 35m").stdout;
    assert!(["abandoned", "svc-00207", "svc-00001"].iter().all(|name| report.contains(name)), "{report}");
    assert!(report.contains("| consumers-stopped | critical |") && !report.contains("no-data"), "{report}");
    assert!(billed() < 5 * QUEUES);
}

#[test]
fn a_report_does_not_end_while_failing_rules_still_wait_for_their_metrics() {
    let mut account = (0..300).fold(Account::default().busy("a"), |mut account, n| {
        let name = format!("rule-{n}");
        account.rules.push(name.clone());
        let metrics = ["MatchedEvents", "Invocations", "FailedInvocations"];
        metrics.into_iter().fold(account, |account, metric| account.metric(&name, metric, |_| Some(600.0)))
    });
    account.latency = Duration::from_millis(600);
    let status = Program::against(&Server::start(account).url).json("status --timeout 5m");
    assert_eq!(each(&status["resources"], "state").iter().filter(|&&state| state == "unknown").count(), 0);
}
