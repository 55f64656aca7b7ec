//! The commands that print and exit.

use crate::support::{
    account::Account,
    program::{Program, each},
    server::Server,
};

#[test]
fn check_gives_nagios_codes() {
    let account = Account::default()
        .busy("well")
        .stopped("broken")
        .busy("source")
        .queue("parked", 1, 0)
        .dead_letters("source", "parked");
    let program = Program::against(&Server::start(account).url);
    for (arguments, code, start) in [
        ("well", 0, "OK - "),
        ("source", 1, "WARNING - source DLQ holds 1"),
        ("", 2, "CRITICAL - broken consumers stopped"),
        ("nothing", 3, "UNKNOWN - "),
        ("well nothing", 3, "UNKNOWN - nothing matches"),
    ] {
        let outcome = program.run(&format!("check {arguments}"));
        assert_eq!(
            (outcome.code, outcome.stdout.lines().count(), outcome.stdout.starts_with(start)),
            (code, 1, true),
            "{}",
            outcome.stdout
        );
    }
    assert_eq!(["broken check", "well --region us-east-1 check"].map(|arguments| program.run(arguments).code), [2, 0]);
    assert_eq!(
        ["check --no-such-flag", "check --config absent.toml", "check a["].map(|arguments| program.run(arguments).code),
        [3; 3]
    );
}

#[test]
fn bad_input_gets_a_short_error_that_names_the_cause() {
    let program = Program::offline().file("bad.toml", "\nthem = 'dark'").file("junk", "hello");
    for (arguments, words) in [
        ("status --theme drak", "did you mean `dark`?"),
        ("status --config bad.toml", "bad.toml:2: unknown key `them`; did you mean `theme`?"),
        ("--demo chek", "did you mean `queuewatch check`?"),
        ("status a[", "not a valid pattern"),
        ("status arn:aws:s3:::bucket", "not the ARN of a queue"),
        ("status --endpoint-url 127.0.0.1:9", "starts with http://"),
        ("status --demo --at tomorrow", "not a time"),
        ("status --timeout 5", "has no unit"),
        ("report junk --at 14:05", "--at does not apply to a recording"),
        ("report .", "not from a pipe or a folder"),
        ("audit --demo orders nomatch --fail-on critical", "nothing matches \"nomatch\""),
        ("replay junk", "not a queuewatch recording"),
        ("record junk --demo", "never overwrites"),
    ] {
        let outcome = program.run(arguments);
        assert!(
            outcome.code != 0 && outcome.stderr.contains(words) && outcome.stderr.lines().count() <= 3,
            "{arguments}: {}",
            outcome.stderr
        );
    }
    assert_eq!(std::fs::read(program.path("junk")).unwrap(), b"hello");
}

#[test]
fn flags_win_over_the_environment_which_wins_over_the_file() {
    let theme =
        |program: &Program, flag| program.run(&format!("config {flag}")).stdout.lines().nth(1).unwrap().to_owned();
    let file = Program::offline().configured("theme = 'nord'");
    assert_eq!(theme(&file, ""), "theme = \"nord\"");
    let emptied = file.env("QUEUEWATCH_THEME", "");
    assert_eq!(theme(&emptied, ""), "theme = \"nord\"");
    let environment = emptied.env("QUEUEWATCH_THEME", "light");
    assert_eq!(
        [theme(&environment, ""), theme(&environment, "--theme dark")],
        ["theme = \"light\"", "theme = \"dark\""]
    );
}

#[test]
fn config_init_writes_a_file_that_checks_and_never_overwrites_one() {
    let program = Program::offline();
    assert_eq!(["config init", "config check", "config init"].map(|arguments| program.run(arguments).code), [0, 0, 1]);
    program.write("shown.toml", program.run("config show").stdout);
    assert_eq!(program.run("config check --config shown.toml").code, 0);
}

#[test]
fn the_demo_has_every_kind_and_trouble_in_every_pane() {
    let status = Program::offline().without(&["AWS_REGION", "AWS_ACCESS_KEY_ID"]).json("status --demo");
    let kinds = each(&status["resources"], "kind");
    assert!(
        ["queue", "stream", "topic", "rule", "pipe", "schedule-group", "consumer-group", "kms"]
            .iter()
            .all(|kind| kinds.contains(kind))
    );
    let rules: Vec<_> = status["resources"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|resource| each(&resource["findings"], "rule"))
        .collect();
    for rule in ["oldest-age", "divergence", "in-flight", "busy-groups", "noisy-groups", "iterator-age", "dlq-depth"] {
        assert!(rules.contains(&rule), "{rule}");
    }
}

#[test]
fn prometheus_output_leaves_out_what_is_not_known() {
    let text = Program::offline().run("status --demo --format prometheus").stdout;
    let has = |metric: &str, name: &str| {
        text.lines().any(|line| line.starts_with(&format!("queuewatch_{metric}{{kind=\"queue\",name=\"{name}\"")))
    };
    assert_eq!(
        [has("visible_messages", "orders"), has("visible_messages", "billing"), has("state", "billing")],
        [true, false, true]
    );
}

#[test]
fn audit_fails_only_at_the_severity_asked_for() {
    let program = Program::against(&Server::start(Account::default().busy("orders")).url);
    assert_eq!(
        ["audit", "audit --fail-on critical", "audit --fail-on Warning"].map(|arguments| program.run(arguments).code),
        [0, 0, 1]
    );
    assert_eq!(
        program
            .configured("[[override]]\nmatch = 'ord*'\nignore_checks = 'no-dlq'")
            .run("audit --fail-on warning")
            .code,
        0
    );
}

#[test]
fn the_policy_grants_what_is_called_and_no_secrets() {
    let server = Server::start(Account::default().stopped("orders").stream("clicks", 1));
    let program = Program::against(&server.url);
    program.run("doctor");
    let (policy, fuller) = (program.run("iam-policy").stdout, program.run("iam-policy --with changes,logs").stdout);
    let named = server
        .requests("")
        .into_iter()
        .map(|request| request.operation)
        .filter(|operation| operation.starts_with(char::is_uppercase));
    for operation in named.filter(|operation| operation != "GetCallerIdentity") {
        assert!(fuller.contains(&format!(":{operation}\"")), "{operation}");
    }
    assert!(!policy.contains("cloudtrail:") && !policy.contains("logs:"));
    assert!(
        !policy.contains("GetFunctionConfiguration")
            && !program.run("iam-policy --kind queue").stdout.contains("kinesis")
    );
    assert!(
        program.run("iam-policy --kind topic").stdout.contains("sqs:GetQueueAttributes"),
        "a topic brings its DLQs"
    );
}

#[test]
fn completions_and_the_man_page_know_the_commands() {
    for arguments in ["completions bash", "completions zsh", "completions fish", "man"] {
        assert!(Program::offline().run(arguments).stdout.contains("wallboard"), "{arguments}");
    }
}

#[test]
fn explain_gives_every_rules_conditions_and_the_setting_that_applied() {
    let program = Program::offline().configured(
        "[[override]]\nmatch = 'ord*'\noldest_age = { warning = '2m', for = '3m' }\nrules = { stalled = 'off' }",
    );
    let text = program.run("explain orders --demo").stdout;
    for words in [
        "consumers-stopped: firing, critical",
        "stalled: off",
        "falling-behind: not met",
        "warning 2m, critical off, for 3m, by the override for \"ord*\"",
    ] {
        assert!(text.contains(words), "{words} in {text}");
    }
    let excused = program.json("explain reports --demo");
    let age = excused["rules"].as_array().unwrap().iter().find(|rule| rule["rule"] == "oldest-age").unwrap();
    assert_eq!((&age["status"], &age["excuse"]["as"]), (&"excused".into(), &"draining".into()));
    assert!(program.run("explain e --demo").stderr.contains("give the whole name"));
}

#[test]
fn explain_works_on_a_recording() {
    let program = Program::offline().file("run.gz", include_bytes!("../fixtures/recording-v1.jsonl.gz"));
    assert!(program.run("explain clicks --replay run.gz").stdout.contains("shard-stuck: firing"));
    assert!(program.run("explain clicks --replay run.gz --at '2d ago'").stderr.contains("begins after that time"));
}

#[test]
fn a_region_does_not_seem_to_narrow_a_recording() {
    let program = Program::offline().file("run.gz", include_bytes!("../fixtures/recording-v1.jsonl.gz"));
    let outcome = program.run("status --replay run.gz --region ap-south-1");
    assert!(outcome.stdout.contains("clicks") && outcome.stderr.contains("do not narrow a recording"));
}

#[test]
fn wait_exits_by_whether_the_queue_drains_in_time_and_can_be_seen() {
    let server = Server::start(
        Account::default()
            .queue("jobs", 0, 4)
            .queue("done", 0, 0)
            .queue("done-dlq", 9, 0)
            .dead_letters("done", "done-dlq"),
    );
    let wait =
        |pattern| Program::against(&server.url).run(&format!("wait {pattern} --until drained --for 1s --timeout 8s"));
    assert_eq!([wait("done").code, wait("nothing").code], [0, 3]);
    let busy = wait("jobs");
    assert!(busy.code == 1 && busy.stderr.contains("0 waiting, 4 in flight"), "{}", busy.stderr);
    assert_eq!(Program::offline().run("wait jobs --until healthy --timeout 2s").code, 3);
}

#[test]
fn the_settings_that_are_shown_turn_no_page_off_that_was_on() {
    let shown = Program::offline().configured("[thresholds]\niterator_age.critical = 'off'").run("config show").stdout;
    assert!(shown.contains("oldest_age = { warning = \"5m\" }"), "{shown}");
    assert!(shown.contains("iterator_age = { warning = \"5m\", critical = \"off\" }"), "{shown}");
}
