//! Accounts as they really are: generated names, many teams, and answers that are odd and harmless.

use serde_json::json;

use crate::support::{
    account::{Account, arn},
    program::{Program, each, resource},
    server::{Response, Server, denied},
};

const PAYMENTS: &str = "pay-Prod-Stack-RefundsQueue1A2B3C4D-X7K2M9QJ4T1B";

fn two_teams() -> Server {
    Server::start(Account::default().stopped(PAYMENTS).busy("search-a").busy("search-b"))
}

#[test]
fn a_label_is_shown_and_searched_and_the_name_is_kept() {
    let program = Program::against(&two_teams().url);
    let status = program.json("status refunds.prod");
    assert_eq!(
        (each(&status["resources"], "name"), each(&status["resources"], "label")),
        (vec![PAYMENTS], vec!["Refunds.prod"])
    );
    program
        .open_sized("", 80, 24)
        .shows(&["CRIT Refunds.prod consumers stopped"])
        .press("y")
        .shows(&["CRITICAL queue Refunds.prod", PAYMENTS]);
    let chosen =
        program.configured("[[override]]\ntags = 'team=pay'\nlabel = 'refunds'\nimpact = 'Nobody is paid back'");
    assert_eq!(resource(&chosen.json("status"), PAYMENTS)["impact"], "Nobody is paid back");
    chosen.open("").shows(&["CRIT refunds", "impact Nobody is paid back", "owner pay"]);
}

#[test]
fn a_filter_scopes_the_whole_screen_and_marks_what_is_outside() {
    let program = Program::against(&two_teams().url);
    let mut pty = program.open("");
    pty.shows(&["1 CRIT"])
        .press("/team=search !*-b\r")
        .shows(&["1 ok 1 of 3 watched", "1 failing outside it"])
        .loses("Refunds")
        .loses("CRIT");
    pty.press("w").shows(&["ALL OK: 1 resource watched", "1 failing outside it"]);
}

#[test]
fn tags_are_read_in_bulk_and_one_by_one_only_where_that_fails() {
    let server = two_teams();
    let chosen =
        || each(&Program::against(&server.url).json("status team=search '!*-b'")["resources"], "name").join(" ");
    assert_eq!(
        (chosen().as_str(), server.requests("GetResources").len(), server.requests("ListQueueTags").len()),
        ("search-a", 1, 0)
    );
    server.fault(|request| (request.operation == "GetResources").then(denied));
    assert_eq!((chosen().as_str(), server.requests("ListQueueTags").len()), ("search-a", 2));
}

#[test]
fn an_override_by_tag_applies_before_anybody_is_paged() {
    let server = two_teams();
    server.fault(|request| {
        if request.operation == "GetResources" {
            std::thread::sleep(std::time::Duration::from_secs(3));
        }
        None
    });
    let program = Program::against(&server.url)
        .configured("[[override]]\ntags = 'team=pay'\nrules = { consumers-stopped = 'warning' }");
    program.run("status --record run.gz");
    let report = program.run("report run.gz").stdout;
    assert!(
        report.contains("consumers-stopped raised (warning)")
            && !report.contains("consumers-stopped raised (critical)"),
        "{report}"
    );
}

#[test]
fn another_region_is_added_without_losing_notes() {
    let program = Program::against(&Server::start(Account::default().busy("orders")).url);
    let mut pty = program.open("");
    pty.shows(&["ok orders"]).press("nrolled back\r").press(":eu-west-2\r").shows(&[
        "/region=eu-west-2",
        "ok orders eu-west-2",
        "1 of 2 watched",
    ]);
    pty.press(":nobody\r").shows(&["there is no AWS profile named"]).press("t").shows(&["rolled back"]);
}

#[test]
fn help_lists_only_the_flags_that_a_command_takes() {
    let has = |command: &str, flag| Program::offline().run(&format!("{command} --help")).stdout.contains(flag);
    assert_eq!(
        [
            has("check", "--region"),
            has("check", "--theme"),
            has("replay", "--theme"),
            has("replay", "--budget"),
            has("man", "--config")
        ],
        [true, false, true, false, false]
    );
}

#[test]
fn a_plan_without_kinesis_and_services_out_of_reach_leave_check_ok() {
    let server = Server::start(Account::default().busy("orders"));
    server.fault(|request| match request.operation.as_str() {
        "ListStreams" => Some(Response::Error(400, "SubscriptionRequiredException", "subscribe first".into())),
        "GetCallerIdentity" | "event-source-mappings" | "GetResources" => Some(Response::Hang),
        _ => None,
    });
    let outcome = Program::against(&server.url).run("check");
    assert!(outcome.code == 0 && outcome.stdout.contains("timed out on"), "{}", outcome.stdout);
}

#[test]
fn a_region_that_is_not_enabled_is_named_and_fails_no_other() {
    let server = Server::start(Account::default().busy("orders"));
    server.fault(|request| {
        (request.signed(2) == "me-south-1")
            .then(|| Response::Error(403, "InvalidClientTokenId", "invalid token".into()))
    });
    let status = Program::against(&server.url).json("status --region me-south-1,us-east-1");
    assert_eq!([&status["resources"][0]["state"], &status["problems"][0]["cause"]], ["ok", "region"]);
}

#[test]
fn another_accounts_dlq_is_said_to_be_unwatched_and_blinds_nothing() {
    let server = Server::start(Account::default().busy("orders"));
    server.account().queues.get_mut("orders").unwrap()["RedrivePolicy"] =
        json!({ "deadLetterTargetArn": arn("central").replace("1234", "9999") }).to_string().into();
    server.fault(|request| (request.subject() == "central").then(denied));
    let outcome = Program::against(&server.url).run("status");
    assert!(
        outcome.stdout.contains("1 ok")
            && outcome.stdout.contains("only its owner can let it be read")
            && !outcome.stdout.contains("Grant"),
        "{}",
        outcome.stdout
    );
}

#[test]
fn queues_are_asked_for_by_the_urls_that_were_listed_and_none_goes_without_a_word() {
    let server = Server::start(Account::default().busy("orders"));
    let urls =
        json!({ "QueueUrls": ["http://local/q/123456789012/orders", "http://local/q/123456789012/ghost", "nonsense"] });
    server.fault(move |request| (request.operation == "ListQueues").then(|| Response::Output(urls.clone())));
    let status = Program::against(&server.url).json("status");
    assert_eq!(resource(&status, "orders")["state"], "ok");
    assert!(
        server
            .requests("GetQueueAttributes")
            .iter()
            .all(|request| request.input["QueueUrl"].as_str().unwrap().starts_with("http://local/q/"))
    );
    assert_eq!(
        each(&status["problems"], "message"),
        ["\"nonsense\" is not a queue's URL", "it was listed, and then did not exist"]
    );
}

#[test]
fn streams_are_watched_though_listed_by_name_alone() {
    let server = Server::start(Account::default().stream("clicks", 1));
    server.fault(|request| {
        (request.operation == "ListStreams")
            .then(|| Response::Output(json!({ "StreamNames": ["clicks"], "HasMoreStreams": false })))
    });
    assert_eq!(resource(&Program::against(&server.url).json("status"), "clicks")["account"], "123456789012");
}

#[test]
fn one_bus_hides_no_other_and_a_managed_rule_is_not_audited() {
    let server = Server::start(Account::default());
    server.fault(|request| {
let rule = |name: &str, owner: Option<&str>| json!({ "Name": name, "Arn": format!("arn:aws:events:us-east-1:123456789012:rule/{name}"), "ManagedBy": owner });
Some(Response::Output(match request.operation.as_str() {
"ListEventBuses" => json!({ "EventBuses": [{ "Name": "private" }, { "Name": "default" }] }),
"ListRules" if request.input["EventBusName"] == "private" => return Some(denied()),
"ListRules" => json!({ "Rules": [rule("ours", None), rule("theirs", Some("autoscaling.amazonaws.com"))] }),
"ListTargetsByRule" => json!({ "Targets": [{ "Id": "1", "Arn": arn("orders") }] }),
_ => return None,
}))
});
    let audit = Program::against(&server.url).json("audit");
    assert_eq!(
        (each(&audit["findings"], "check"), each(&audit["findings"], "resource")),
        (vec!["target-no-dlq"], vec!["ours"])
    );
    assert_eq!(audit["not_run"][0]["reason"], "access denied on events:ListRules");
}

#[test]
fn a_topic_that_nobody_hears_is_a_finding() {
    let server = Server::start(Account::default().metric("alerts", "NumberOfMessagesPublished", |_| Some(20.0)));
    server.fault(|request| {
        (request.operation == "ListSubscriptionsByTopic").then(|| Response::Output(json!("<Subscriptions/>")))
    });
    let audit = Program::against(&server.url).json("audit arn:aws:sns:us-east-1:123456789012:alerts");
    assert_eq!([&audit["findings"][0]["check"], &audit["findings"][0]["severity"]], ["no-subscribers", "warning"]);
}

#[test]
fn an_audit_does_not_pass_on_checks_that_were_cut_off() {
    let server = Server::start(Account::default().busy("orders").consumer("orders", "Enabled"));
    server.fault(|request| (request.operation == "event-source-mappings").then_some(Response::Hang));
    let outcome = Program::against(&server.url).run("audit --fail-on critical --timeout 6s");
    assert!(outcome.code == 1 && outcome.stderr.contains("checks are cut off"), "{}", outcome.stderr);
}

#[test]
fn every_attempt_is_ours_to_count_and_an_endless_reply_is_refused() {
    let server = Server::start(Account::default());
    server.fault(|request| {
        (request.operation == "ListQueues").then(|| Response::Error(400, "ThrottlingException", "slow down".into()))
    });
    let status = Program::against(&server.url).env("AWS_MAX_ATTEMPTS", "2").json("status --kind queue");
    assert_eq!((server.requests("ListQueues").len(), &status["cost"]["usd_spent"]), (2, &json!(0.000_001)));
    server.fault(|request| {
        (request.operation == "ListQueues").then(|| Response::Output(json!({ "Padding": " ".repeat(33 << 20) })))
    });
    assert!(Program::against(&server.url).run("check --kind queue").stdout.contains("over the limit of 32 MB"));
}

#[test]
fn an_account_that_refuses_the_role_is_unseen_and_a_suspended_one_is_left_out() {
    use crate::support::server::{Response, denied};

    let server = Server::start(Account::default().busy("orders"));
    let account = |id, name, state| serde_json::json!({ "Id": id, "Name": name, "State": state });
    let accounts = [
        account("123456789012", "shop", "ACTIVE"),
        account("222222222222", "locked", "ACTIVE"),
        account("333333333333", "old", "SUSPENDED"),
    ];
    let keys = "<Credentials><AccessKeyId>role</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials>";
    server.fault(move |request| match request.operation.as_str() {
        "ListAccounts" => Some(Response::Output(serde_json::json!({ "Accounts": accounts }))),
        "AssumeRole" if request.input["RoleArn"] == "arn:aws:iam::123456789012:role/Reader" => {
            Some(Response::Output(keys.into()))
        }
        "AssumeRole" => Some(denied()),
        _ => None,
    });
    let program = Program::against(&server.url).configured("[[target]]\naccounts = 'organization'\nrole = 'Reader'");
    let status = program.json("status");
    assert_eq!(status["resources"][0]["state"], "ok");
    assert!(status["problems"].to_string().contains("222222222222:role/Reader cannot be assumed"), "{status}");
    assert!(server.requests("AssumeRole").iter().all(|request| !request.input.to_string().contains("333333333333")));
    assert_eq!(program.run("check").code, 3);
}
