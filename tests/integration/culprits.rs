//! From a symptom to its incident, the change before it, and the report after it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use queuewatch::{
    app::Session,
    collect::Purpose,
    model::{Kind, MINUTE, Snapshot},
    sim::{Load, Node},
};
use serde_json::{Value, json};

use crate::support::{
    account::Account,
    program::{Program, each, eventually},
    server::{Request, Response, Server, denied},
    simulated::{paused, run_until, setup},
};

/// An event from some minutes before the account's stopped queues stopped.
fn event(account_now: i64, minutes_before: i64, name: &str, source: &str, mut record: Value) -> Value {
    record["sourceIPAddress"] = "192.0.2.7".into();
    record["userIdentity"] =
        json!({ "accessKeyId": "ASIASECRETKEY", "sessionContext": { "sessionIssuer": { "userName": "deployer" } } });
    json!({ "EventName": name, "EventSource": format!("{source}.amazonaws.com"), "EventTime": account_now - (61 + minutes_before) * 60, "CloudTrailEvent": record.to_string() })
}

fn page_of(request: &Request, pages: &[Vec<Value>]) -> Response {
    let page: usize = request.input["NextToken"].as_str().map_or(0, |token| token.parse().unwrap());
    Response::Output(
        json!({ "Events": pages[page], "NextToken": (page + 1 < pages.len()).then(|| (page + 1).to_string()) }),
    )
}

#[test]
fn the_trail_is_paged_and_retried_and_gives_only_names() {
    let server = Server::start(Account::default().stopped("orders").consumer("orders", "Enabled"));
    let now = server.account().now();
    let pages = [
        vec![
            event(now, 1, "CreateLogStream", "logs", json!({})),
            event(
                now,
                1,
                "DeleteFunction20150331",
                "lambda",
                json!({ "errorCode": "AccessDenied", "requestParameters": { "functionName": "worker" } }),
            ),
            event(
                now,
                2,
                "ModifyDBInstance",
                "rds",
                json!({ "requestParameters": { "dBInstanceIdentifier": "main\u{1b}[2J", "masterUserPassword": "hunter2" } }),
            ),
        ],
        vec![event(
            now,
            9,
            "UpdateFunctionConfiguration20150331v2",
            "lambda",
            json!({ "requestParameters": { "functionName": "worker", "environment": { "variables": { "KEY": "hunter2" } } } }),
        )],
    ];
    let calls = AtomicUsize::new(0);
    server.fault(move |request| {
        (request.operation == "LookupEvents").then(|| match calls.fetch_add(1, Relaxed) {
            1 => Response::Error(400, "ThrottlingException", "Rate exceeded".into()),
            _ => page_of(request, &pages),
        })
    });
    let program = Program::against(&server.url);
    let status = program.json("status --record run.gz");
    let changes = &status["incidents"][0]["changes"];
    assert_eq!(each(changes, "event"), ["UpdateFunctionConfiguration", "ModifyDBInstance"]);
    assert_eq!([&changes[0]["subject"], &changes[0]["by"]], ["worker", "deployer"]);
    let recorded = String::from_utf8(program.command("zcat").arg("run.gz").output().unwrap().stdout).unwrap();
    let everything = format!("{status}{recorded}{}", program.run("status --replay run.gz").stdout);
    for secret in ["hunter2", "ASIA", "192.0.2.7", "\x1b"] {
        assert!(!everything.contains(secret), "{secret:?}");
    }
    assert_eq!(program.json("status --replay run.gz")["incidents"], status["incidents"]);
}

#[test]
fn an_event_that_reaches_the_trail_late_is_found_by_a_second_look() {
    let server =
        Server::start(Account::default().queue("orders", 0, 0).queue("parked", 0, 0).dead_letters("orders", "parked"));
    let mut pty = Program::against(&server.url).open("");
    pty.shows(&["idle orders"]);
    let pages = [vec![event(
        server.account().now(),
        -60,
        "SetQueueAttributes",
        "sqs",
        json!({ "requestParameters": { "queueUrl": "https://sqs/1/orders" } }),
    )]];
    server.account().set_counts("parked", 9, 0);
    pty.shows(&["DLQ +9"]);
    assert!(eventually(|| !server.requests("LookupEvents").is_empty()));
    server.fault(move |request| (request.operation == "LookupEvents").then(|| page_of(request, &pages)));
    // The program follows AWS's clock, so this is ten minutes passing.
    server.account().skew = 10 * MINUTE;
    pty.shows(&["SetQueueAttributes orders, by deployer"]);
}

#[test]
fn without_the_trail_a_modification_time_is_the_suspect() {
    let server = Server::start(Account::default().stopped("orders"));
    let modified = server.account().now() - 63 * MINUTE;
    server.account().queues.get_mut("orders").unwrap()["LastModifiedTimestamp"] = modified.to_string().into();
    server.fault(|request| (request.operation == "LookupEvents").then(denied));
    let status = Program::against(&server.url).json("status");
    assert_eq!(each(&status["incidents"][0]["changes"], "event"), ["SetQueueAttributes"]);
    assert_eq!((&status["problems"][0]["blinding"], server.requests("LookupEvents").len()), (&json!(false), 1));
}

fn incidents(snapshot: &Snapshot) -> Vec<(String, Vec<&str>)> {
    snapshot.incidents.iter().map(|it| (it.id.to_string(), it.ids().map(|id| id.name.as_str()).collect())).collect()
}

#[test]
fn queues_that_stop_together_are_one_incident_whose_id_outlasts_its_members() {
    let stopped = |name, from: f64, to: f64| {
        Node::new(Kind::Queue, name, move |minute| {
            Load::steady(20.0, 0.5).except(minute, from..to, |load| load.workers = 0.0)
        })
    };
    let nodes =
        vec![stopped("a", 5.0, 20.0), stopped("b", 6.0, 90.0), stopped("c", 7.0, 90.0), stopped("late", 30.0, 90.0)];
    paused(async {
        let mut session = Session::new(setup(nodes, 1, 1.0), Purpose::Watch, Vec::new());
        run_until(&mut session, 18 * MINUTE, |_| false).await;
        let [(id, members)] = &incidents(session.snapshot())[..] else { panic!("{:?}", incidents(session.snapshot())) };
        assert_eq!(members, &["a", "b", "c"]);
        let id = id.clone();
        run_until(&mut session, 80 * MINUTE, |_| false).await;
        let later = incidents(session.snapshot());
        assert_eq!((&later[0], &later[1].1), (&(id, vec!["b", "c"]), &vec!["late"]));
    });
}

#[test]
fn the_demo_shows_the_bad_deploy_at_once_and_its_error_at_one_key() {
    Program::offline()
        .open_sized("--demo", 80, 24)
        .shows(&["CRIT orders", "0 of 4 tasks", "UpdateService orders-worker, by deploy-pipeline", "E errors"])
        .press("E")
        .shows(&["KeyError: 'PAYMENTS_API_URL'"]);
}

#[test]
fn logs_are_read_only_on_their_key_and_stay_on_the_screen() {
    let server = Server::start(Account::default().stopped("orders").consumer("orders", "Enabled"));
    let at = server.account().now() * 1000;
    server.fault(move |request| {
        (request.operation == "FilterLogEvents").then(|| {
            Response::Output(
                json!({ "events": [{ "timestamp": at, "message": "ERROR private-line \u{1b}]0;owned\u{7}" }] }),
            )
        })
    });
    let program = Program::against(&server.url);
    let mut pty = program.open("--record run.gz --log-file log");
    pty.shows(&["CRIT orders"]);
    assert!(server.requests("FilterLogEvents").is_empty());
    pty.press("E").shows(&["private-line"]).press("c").shows(&["aws logs tail /aws/lambda/worker --follow --since"]);
    assert!(!pty.raw().contains("\x1b]0;owned"));
    pty.signal(rustix::process::Signal::TERM).exit_code();
    let kept = program.command("zcat").args(["-f", "run.gz", "log"]).output().unwrap().stdout;
    assert!(!kept.is_empty() && !String::from_utf8_lossy(&kept).contains("private-line"));
}

#[test]
fn a_report_and_a_replay_are_rebuilt_from_cloudwatch() {
    let server = Server::start(Account::default().stopped("orders").busy("emails"));
    let program = Program::against(&server.url);
    let report = program.run("report --from 90m --to 10m");
    assert!(
        report.stdout.contains("| consumers-stopped | critical |") && report.stdout.contains("CloudWatch's history"),
        "{}{}",
        report.stdout,
        report.stderr
    );
    assert!(!report.stdout.contains("emails"));
    assert!(server.account().billed_metrics < 100, "each series is bought once");
    program.open("replay --from 90m --to 10m").shows(&["ok orders"]);
    assert!(program.run("report --from 10m --to 20m").stderr.contains("--from must be before --to"));
}

#[test]
fn a_mistyped_tag_or_an_unseen_stretch_gives_no_all_clear() {
    let server = Server::start(Account::default().stopped("orders"));
    let program = Program::against(&server.url);
    let report = program.run("report --from 20m --tag team=paymnts");
    assert!(report.code == 1 && report.stderr.contains("nothing matches --tag team=paymnts"), "{}", report.stderr);
    assert!(program.run("status orders --tag team=paymnts").stderr.contains("\"orders\" with --tag team=paymnts"));
    let check = program.run("check orders ordrs");
    assert!(check.code == 2 && check.stderr.contains("nothing matches \"ordrs\""));
    server.fault(|request| (request.operation == "GetMetricData").then(crate::support::server::denied));
    assert!(program.run("report --from 20m").stdout.contains("Not everything could be seen"));
}

#[test]
fn a_report_counts_dead_letters_that_came_and_went_between_two_points() {
    let server =
        Server::start(Account::default().busy("orders").queue("parked", 0, 0).dead_letters("orders", "parked"));
    let program = Program::against(&server.url);
    let mut pty = program.open("--record run.gz");
    pty.shows(&["ok orders"]);
    server.account().set_counts("parked", 120, 0);
    pty.shows(&["DLQ +120"]);
    server.account().set_counts("parked", 0, 0);
    pty.press("7").shows(&["parked 0"]).press("q").exit_code();
    let report = program.run("report run.gz").stdout;
    assert!(report.lines().any(|line| line.starts_with("| parked |") && line.contains("UTC | 120 |")), "{report}");
}
