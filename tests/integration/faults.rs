//! The program stays truthful while calls fail, and recovers without a restart.

use crate::support::{
    account::{Account, arn},
    program::{Program, resource},
    server::{Response, Server, denied},
};

fn error(status: u16, code: &'static str) -> Response {
    Response::Error(status, code, "it failed".into())
}

#[test]
fn every_fault_is_named_and_check_is_never_ok_when_blind() {
    let faults = [
        (denied as fn() -> Response, "denied"),
        (|| error(400, "ThrottlingException"), "throttled"),
        (|| error(403, "ExpiredTokenException"), "expired"),
        (|| error(403, "InvalidClientTokenId"), "credentials"),
        (|| error(400, "RequestExpired"), "clock"),
        (|| error(500, "InternalFailure"), "service"),
        (|| Response::Reset, "network"),
        (|| Response::ProxyPage, "network"),
        (|| Response::Hang, "timeout"),
    ];
    std::thread::scope(|scope| {
        for (fault, cause) in faults {
            scope.spawn(move || {
                let server = Server::start(Account::default().busy("orders"));
                let program = Program::against(&server.url);
                for operation in ["ListQueues", "GetQueueAttributes", "GetMetricData"] {
                    server.fault(move |request| (request.operation == operation).then(fault));
                    let deadline = if cause == "timeout" { "--timeout 3s" } else { "" };
                    let status = program.json(&format!("status --kind queue {deadline}"));
                    assert_eq!([&status["state"], &status["problems"][0]["cause"]], ["unknown", cause], "{operation}");
                }
                assert_eq!(program.run("check --timeout 2s").code, 3);
            });
        }
    });
}

#[test]
fn status_fails_only_if_nothing_could_be_read() {
    let server = Server::start(Account::default().busy("orders"));
    let program = Program::against(&server.url);
    server.fault(|request| (request.operation == "GetMetricData").then(denied));
    assert_eq!(program.run("status").code, 0);
    server.fault(|_| Some(denied()));
    let outcome = program.run("status");
    assert!(outcome.code == 1 && outcome.stderr.contains("access denied on sqs:ListQueues"), "{}", outcome.stderr);
}

#[test]
fn throttling_marks_values_stale_holds_the_finding_and_recovers() {
    let server = Server::start(Account::default().stopped("orders").busy("emails"));
    let program = Program::against(&server.url);
    let mut pty = program.open("");
    pty.shows(&["CRIT orders", "ok emails"]);
    server.fault(|_| Some(error(400, "ThrottlingException")));
    pty.shows(&["CRIT orders queue consumers stopped", "~35k", "???? emails queue throttled"]);
    pty.press("e").shows(&["throttled on sqs:GetQueueAttributes for 2 resources", "since"]);
    server.fault(|_| None);
    pty.press("1").shows(&["ok emails"]);
}

#[test]
fn a_queue_in_trouble_does_not_vanish_while_it_is_still_listed() {
    let server = Server::start(Account::default().stopped("orders"));
    let program = Program::against(&server.url);
    let mut pty = program.open("");
    pty.shows(&["CRIT orders"]);
    server.fault(|request| (request.operation == "GetQueueAttributes").then(|| error(400, "QueueDoesNotExist")));
    pty.shows(&["CRIT orders", "does not exist on sqs:GetQueueAttributes"]);
}

#[test]
fn a_wrong_clock_is_named_and_corrected_for() {
    for skew in [-1200, 1200] {
        let mut account = Account::default().stopped("orders").busy("emails");
        account.skew = skew;
        let program = Program::against(&Server::start(account).url);
        let status = program.json("status");
        assert!((status["clock_skew_seconds"].as_i64().unwrap() - skew).abs() < 30);
        assert_eq!(
            [&resource(&status, "orders")["cause"], &resource(&status, "emails")["state"]],
            ["consumers-stopped", "ok"]
        );
        program.open("").shows(&["the local clock is", "ok emails", "metrics 1m"]);
    }
}

#[test]
fn a_silent_server_holds_up_neither_the_first_frame_nor_q() {
    let server = Server::start(Account::default());
    server.fault(|_| Some(Response::Hang));
    let program = Program::against(&server.url);
    assert_eq!(program.open("").shows(&["Listing queues", "Oldest age", "DLQ depth"]).press("q").exit_code(), 0);
}

#[test]
fn escapes_in_a_tag_or_an_error_stay_text() {
    const HOSTILE: &str = "x\x1b]0;owned\x07\x1b[2J\r\nsecond";
    let server = Server::start(Account::default().stopped("orders").busy("emails"));
    server.fault(|request| match (request.operation.as_str(), request.subject()) {
        ("GetResources", _) => Some(denied()),
        ("ListQueueTags", _) => Some(Response::Output(serde_json::json!({ "Tags": { "owner": HOSTILE } }))),
        (_, "emails") => Some(Response::Error(403, "AccessDeniedException", HOSTILE.into())),
        _ => None,
    });
    let program = Program::against(&server.url);
    let mut pty = program.open("");
    pty.shows(&["owner x ]0;owned [2J second"]).press("e").shows(&["said x ]0;owned [2J second"]);
    assert!(!pty.raw().contains("\x1b]0;owned") && !program.run("status").stdout.contains(['\x1b', '\r']));
}

#[test]
fn new_queues_and_first_dead_letters_appear_while_running() {
    let server =
        Server::start(Account::default().busy("orders").queue("parked", 0, 0).dead_letters("orders", "parked"));
    let program = Program::against(&server.url);
    let mut pty = program.open("");
    pty.shows(&["ok orders"]);
    server.account().set_counts("parked", 1, 0);
    server.account().set_counts("late-comer", 0, 0);
    pty.shows(&["WARN orders DLQ +1 in 15m", "idle late-comer"]);
}

#[test]
fn nothing_is_read_when_queues_cannot_be_listed_and_there_are_no_streams() {
    let server = Server::start(Account::default().busy("orders"));
    server.fault(|request| (request.operation == "ListQueues").then(denied));
    assert_eq!(["status", "audit"].map(|command| Program::against(&server.url).run(command).code), [1, 1]);
}

#[test]
fn doctor_fails_a_named_queue_that_does_not_exist() {
    let program = Program::against(&Server::start(Account::default().busy("orders")).url);
    let outcome = program.run(&format!("doctor {} {}", arn("orders"), arn("typo")));
    let says = |words| outcome.stdout.contains(words);
    assert!(outcome.code == 1 && says("FAIL  there is no queue typo") && says("ok    sqs:GetQueueAttributes"));
}

#[test]
fn doctor_says_what_each_gap_costs() {
    let server = Server::start(Account::default().busy("orders").stream("clicks", 1).consumer("orders", "Enabled"));
    let program = Program::against(&server.url);
    let well = program.run("doctor");
    assert!(well.code == 0 && well.stdout.contains("ok    lambda:GetFunctionConcurrency"), "{}", well.stdout);
    server.fault(|request| (request.operation == "GetMetricData").then(denied));
    let gap = program.run("doctor");
    assert!(
        gap.code == 1
            && gap.stdout.contains("FAIL  cloudwatch:GetMetricData: access denied. Without it, there are no ages"),
        "{}",
        gap.stdout
    );
}
