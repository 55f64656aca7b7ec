//! What is asked of AWS, and how its answers are read.

use serde_json::{Value, json};

use crate::support::{
    account::{Account, SECRET, arn},
    program::{Program, each, resource},
    server::{Response, Server, denied},
};

fn status(account: Account) -> Value {
    Program::against(&Server::start(account).url).json("status")
}

#[test]
fn every_queue_and_stream_is_listed_and_the_meter_agrees_with_the_bill() {
    let server = Server::start(
        ["a", "b", "c", "d", "e"].into_iter().fold(Account::fleet(2097), |account, name| account.stream(name, 1)),
    );
    server.account().streams_a_page = Some(2);
    let status = Program::against(&server.url).json("status --timeout 5m");
    let causes = each(&status["resources"], "cause");
    assert_eq!((causes.len(), causes.iter().filter(|&&cause| cause == "consumers-stopped").count()), (2102, 21));
    assert!(!each(&status["resources"], "state").contains(&"unknown"));
    let billed = server.account().billed_metrics as f64 * 1e-5 + 2100.0 * 4e-7;
    assert!((status["cost"]["usd_spent"].as_f64().unwrap() / billed - 1.0).abs() < 0.01);
}

#[test]
fn all_pages_of_shards_are_read_and_only_on_the_detail_screen() {
    let server = Server::start(Account::default().stream("clicks", 1266));
    let program = Program::against(&server.url);
    let mut pty = program.open("");
    pty.shows(&["ok clicks"]);
    assert!(server.requests("ListShards").is_empty());
    pty.press("\r").shows(&["Hottest shards, of 1266"]);
}

#[test]
fn capacity_counts_open_shards_only() {
    let server = Server::start(Account::default().stream("clicks", 2));
    let program = Program::against(&server.url);
    assert_eq!(resource(&program.json("status"), "clicks")["signals"]["utilisation"], 0.5);
    program.open("").shows(&["ok clicks"]).press("\r").shows(&["Hottest shards, of 2", "50% in use"]);
}

#[test]
fn queries_are_split_and_a_series_is_merged_across_pages() {
    let mut account = (0..70).fold(Account::default(), |account, n| account.stopped(&format!("q{n}")));
    account.points_a_page = Some(19_997);
    let server = Server::start(account);
    let status = Program::against(&server.url).json("status --timeout 5m");
    assert_eq!(each(&status["resources"], "cause"), ["consumers-stopped"; 70]);
    assert!(server.requests("GetMetricData").iter().any(|request| request.input["NextToken"].is_string()));
}

#[test]
fn each_metric_is_read_with_its_own_statistic() {
    let server = Server::start(Account::default().busy("orders"));
    Program::against(&server.url).json("status");
    for query in server.requests("GetMetricData")[0].input["MetricDataQueries"].as_array().unwrap() {
        let is_counter = query["MetricStat"]["Metric"]["MetricName"].as_str().unwrap().starts_with("NumberOf");
        assert_eq!(query["MetricStat"]["Stat"], if is_counter { "Sum" } else { "Maximum" });
    }
}

#[test]
fn one_denied_queue_leaves_the_rest_live() {
    let server = Server::start(["a", "b", "c", "d", "e"].into_iter().fold(Account::default(), Account::busy));
    server.fault(|request| (request.subject() == "d").then(denied));
    let program = Program::against(&server.url);
    let status = program.json("status");
    assert_eq!(each(&status["resources"], "state"), ["ok", "ok", "ok", "unknown", "ok"]);
    let problem = &status["problems"][0];
    assert_eq!(
        [&problem["operation"], &problem["resource"], &problem["cause"]],
        ["sqs:GetQueueAttributes", "d", "denied"]
    );
    program.open("").shows(&["???? d queue access denied", "4 ok"]);
}

#[test]
fn missing_points_are_unknown_and_null_but_an_empty_queue_is_idle() {
    let ended = |ago| (ago > 30).then_some(5.0);
    let status = status(Account::default().queue("empty", 0, 0).queue("full", 9, 0).queue("ended", 9, 0).metric(
        "ended",
        "ApproximateAgeOfOldestMessage",
        ended,
    ));
    assert_eq!(each(&status["resources"], "state"), ["idle", "unknown", "unknown"]);
    assert_eq!(
        [&resource(&status, "full")["signals"]["oldest_age_seconds"], &resource(&status, "full")["signals"]["visible"]],
        [&Value::Null, &json!(9)]
    );
    assert!(
        resource(&status, "ended")["findings"][0]["evidence"][0].as_str().unwrap().starts_with("its newest point is 3")
    );
}

#[test]
fn a_failed_result_inside_a_successful_call_is_a_failure() {
    let server = Server::start(Account::default().busy("orders"));
    let results = json!({ "MetricDataResults": [{ "Id": "m0", "StatusCode": "Forbidden" }, { "Id": "m1", "StatusCode": "Complete" }] });
    server.fault(move |request| (request.operation == "GetMetricData").then(|| Response::Output(results.clone())));
    let status = Program::against(&server.url).json("status");
    assert_eq!([&status["state"], &status["problems"][0]["cause"]], ["unknown", "denied"]);
}

#[test]
fn a_queue_given_by_url_or_arn_needs_no_list_and_brings_its_dlq() {
    let server = Server::start(
        Account::default().busy("orders").busy("other").queue("parked", 0, 0).dead_letters("orders", "parked"),
    );
    server.fault(|request| (request.operation == "ListQueues").then(denied));
    for name in [arn("orders"), format!("{}/123456789012/orders", server.url)] {
        let status = Program::against(&server.url).json(&format!("status {name}"));
        assert_eq!((each(&status["resources"], "name"), &status["state"]), (vec!["orders", "parked"], &json!("ok")));
    }
}

#[test]
fn a_dlq_watched_without_its_source_is_still_a_dlq() {
    let account = Account::default().busy("orders").stopped("parked").dead_letters("orders", "parked");
    let status = Program::against(&Server::start(account).url).json("status parked");
    assert_eq!(each(&resource(&status, "parked")["findings"], "rule"), ["dlq-filling", "dlq-depth"]);
}

#[test]
fn resources_are_chosen_by_tag_and_excluded_by_pattern() {
    let server = Server::start(["pay-a", "pay-test", "search-a"].into_iter().fold(Account::default(), Account::busy));
    let program = Program::against(&server.url).configured("[[target]]\nexclude = ['*-test']");
    assert_eq!(each(&program.json("status --tag team=pay")["resources"], "name"), ["pay-a"]);
}

#[test]
fn a_choice_by_tags_that_are_denied_keeps_everything_and_says_so() {
    let server = Server::start(Account::default().busy("pay-a").busy("search-a"));
    server.fault(|request| ["GetResources", "ListQueueTags"].contains(&request.operation.as_str()).then(denied));
    let (program, words) =
        (Program::against(&server.url), "access denied on sqs:ListQueueTags for 2 resources, kept whatever their tags");
    assert!(program.run("status --tag team=pay").stdout.contains(words));
    program.open("--tag team=pay").shows(&[words, "ok search-a"]);
}

#[test]
fn regions_stay_distinct_and_a_silent_one_holds_up_no_other() {
    let server = Server::start(Account::default().stopped("orders"));
    server.fault(|request| (request.signed(2) == "ap-south-1").then_some(Response::Hang));
    let (program, regions) = (Program::against(&server.url), "--region us-east-1,cn-north-1 --region ap-south-1");
    program.open(regions).shows(&["CRIT orders us-east-1", "CRIT orders cn-north-1"]);
    let status = program.json(&format!("status {regions}"));
    assert_eq!(each(&status["resources"], "region"), ["cn-north-1", "us-east-1"]);
    assert_eq!([&status["problems"][0]["region"], &status["problems"][0]["cause"]], ["ap-south-1", "timeout"]);
}

#[test]
fn targets_that_share_a_profile_keep_their_own_regions_and_series() {
    let server = Server::start(Account::default().busy("orders"));
    let targets = "[[target]]\nregions = ['us-west-2']\n[[target]]\ninclude = ['o*']\n[[target]]\ninclude = ['p*']";
    let metrics = Program::against(&server.url).configured(targets).run("status --format prometheus").stdout;
    let regions: Vec<_> =
        metrics.lines().filter_map(|line| line.strip_prefix("queuewatch_target_up{profile=\"\",region=")).collect();
    assert_eq!(regions, ["us-east-1", "us-west-2"].map(|region| format!("\"{region}\",account=\"123456789012\"}} 1")));
}

#[test]
fn a_functions_environment_is_fetched_only_on_request_and_never_kept() {
    let server = Server::start(Account::default().stopped("orders").consumer("orders", "Disabled"));
    let program = Program::against(&server.url);
    assert_eq!(resource(&program.json("status"), "orders")["cause"], "trigger-off");
    assert_eq!(program.json("audit")["not_run"][0]["checks"], json!(["visibility-timeout"]));
    assert!(server.requests("configuration").is_empty());

    let audit = program.json("audit --function-timeouts --record kept.gz --log-file kept.log");
    assert!(each(&audit["findings"], "check").contains(&"visibility-timeout"));
    let kept = program.command("sh").args(["-c", "zcat kept.gz; cat kept.log"]).output().unwrap().stdout;
    let kept = String::from_utf8(kept).unwrap();
    assert!(kept.contains("\"timeout\":60") && !format!("{kept}{audit}").contains(SECRET));
}

#[test]
fn with_only_the_core_permissions_there_is_one_quiet_note() {
    let server = Server::start(Account::default().busy("orders"));
    let others = ["ListTopics", "ListEventBuses", "pipes", "event-source-mappings"];
    server.fault(move |request| others.contains(&request.operation.as_str()).then(denied));
    let program = Program::against(&server.url);
    assert_eq!(program.run("check").code, 0);
    let text = program.run("status").stdout;
    assert!(
        text.contains("note: some detail is left out, for lack of permission on events, lambda, pipes, sns\n")
            && !text.contains("problem"),
        "{text}"
    );
}

#[test]
fn what_was_asked_for_by_kind_or_by_name_must_be_seen() {
    let server = Server::start(Account::default().busy("orders"));
    server.fault(|request| match request.operation.as_str() {
        "pipes" => Some(denied()),
        "ListSubscriptionsByTopic" => Some(Response::Error(404, "NotFound", "no such topic".into())),
        _ => None,
    });
    let commands = [
        "check",
        "check --kind queue,pipe",
        "check arn:aws:sns:us-east-1:123456789012:typo",
        "audit --kind queue,pipe --fail-on critical",
    ];
    assert_eq!(commands.map(|arguments| Program::against(&server.url).run(arguments).code), [0, 3, 3, 1]);
}

#[test]
fn another_accounts_queue_is_not_given_its_namesakes_metrics() {
    let server = Server::start(Account::default().busy("orders"));
    Program::against(&server.url).json("status arn:aws:sqs:us-east-1:999999999999:orders");
    assert_eq!(server.requests("GetMetricData")[0].input["MetricDataQueries"][0]["AccountId"], "999999999999");
}

#[test]
fn a_function_is_ours_whoever_owns_its_queue() {
    let foreign = "arn:aws:sqs:us-east-1:999999999999:orders";
    let server = Server::start(Account::default().stopped("orders").consumer("orders", "Enabled"));
    server.account().mappings[0]["EventSourceArn"] = foreign.into();
    Program::against(&server.url).json(&format!("status {foreign}"));
    let queries = server.requests("GetMetricData")[0].input["MetricDataQueries"].as_array().unwrap().clone();
    let (ours, theirs): (Vec<_>, Vec<_>) =
        queries.iter().partition(|query| query["MetricStat"]["Metric"]["Namespace"] == "AWS/Lambda");
    assert!(!ours.is_empty() && ours.iter().all(|query| query["AccountId"].is_null()));
    assert!(theirs.iter().all(|query| query["AccountId"] == "999999999999"));
}

#[test]
fn another_accounts_subscription_hides_only_its_own_dlq() {
    let server = Server::start(Account::default().busy("orders").queue("parked", 0, 0));
    let subscription = |owner: &str| {
        let endpoint = arn("orders").replace("123456789012", owner);
        let fields = format!("<Owner>{owner}</Owner><Protocol>sqs</Protocol><Endpoint>{endpoint}</Endpoint>");
        format!("<member><SubscriptionArn>arn:{owner}</SubscriptionArn>{fields}</member>")
    };
    let subscriptions =
        format!("<Subscriptions>{}</Subscriptions>", ["999999999999", "123456789012"].map(subscription).concat());
    let policy = json!({ "deadLetterTargetArn": arn("parked") });
    let attributes = format!("<Attributes><entry><key>RedrivePolicy</key><value>{policy}</value></entry></Attributes>");
    server.fault(move |request| match request.operation.as_str() {
        "ListSubscriptionsByTopic" => Some(Response::Output(json!(subscriptions))),
        "GetSubscriptionAttributes" if request.input["SubscriptionArn"] == "arn:999999999999" => {
            Some(Response::Error(403, "AuthorizationError", "not yours".into()))
        }
        "GetSubscriptionAttributes" => Some(Response::Output(json!(attributes))),
        _ => None,
    });
    let (program, topic) = (Program::against(&server.url), "arn:aws:sns:us-east-1:123456789012:events");
    assert_eq!(resource(&program.json(&format!("status {topic}")), "parked")["dead_letter_sources"], json!(["events"]));
    let audit = program.json(&format!("audit {topic}"));
    assert!(!each(&audit["findings"], "check").contains(&"subscription-no-dlq"));
    assert_eq!(audit["not_run"][0]["checks"], json!(["subscription-no-dlq"]));
}

#[test]
fn an_untagged_dlq_is_found_once_it_is_made() {
    let server = Server::start(Account::default().busy("pay-a").dead_letters("pay-a", "parked"));
    let program = Program::against(&server.url);
    let mut pty = program.open("--tag team=pay");
    pty.shows(&["ok pay-a"]);
    server.account().set_counts("parked", 1, 0);
    server.account().skew = 120;
    pty.shows(&["pay-a queue DLQ holds 1"]);
}

#[test]
fn a_past_moment_comes_from_cloudwatch_alone() {
    let program = Program::against(&Server::start(Account::default().stopped("orders")).url);
    let (before, during) = (program.json("status --at '2h ago'"), program.json("status --at '30m ago'"));
    assert_eq!(
        [&before["mode"], &before["state"], &resource(&during, "orders")["cause"]],
        ["past", "ok", "consumers-stopped"]
    );
    let signals = &resource(&during, "orders")["signals"];
    assert!((17_000..19_000).contains(&signals["visible"].as_u64().unwrap()) && signals["delayed"].is_null());
    let blank = Program::against(&Server::start(Account::default().queue("asleep", 0, 0)).url);
    assert!(blank.run("status --at '2h ago'").stdout.contains("note: CloudWatch has no points for that time"));
    program.open("--at '30m ago'").shows(&["PAST", "settings are today's", "consumers stopped"]);
}

#[test]
fn what_has_always_been_an_hour_behind_is_behind() {
    let streams = (0..20).fold(Account::default(), |account, n| account.stream(&format!("s{n}"), 1));
    let account = streams
        .metric("s7", "GetRecords.IteratorAgeMilliseconds", |_| Some(3_600_000.0))
        .busy("q")
        .queue("q", 36_000, 20)
        .metric("q", "ApproximateAgeOfOldestMessage", |_| Some(3600.0))
        .metric("q", "ApproximateNumberOfMessagesVisible", |_| Some(36_000.0));
    let status = Program::against(&Server::start(account).url).json("status");
    assert_eq!(["s7", "q"].map(|name| &resource(&status, name)["state"]), ["critical"; 2]);
}
