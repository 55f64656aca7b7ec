//! `serve` as a whole: its routes over the wire, its endpoints, and kills.

use std::{
    collections::BTreeMap,
    io::Read,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::support::{
    account::Account,
    program::{Program, each, eventually, resource},
    receiver::{KEY, Receiver},
    server::{Server, denied},
};

const SERVE: &str = "serve --listen 127.0.0.1:0";
const SLACK: &str = "/services/T0/B0/SlackSecret";

fn routed(server: &Server, receiver: &Receiver) -> Program {
    let url = &receiver.url;
    Program::against(&server.url).env("PD_KEY", &format!("{KEY}\n")).env("SLACK_URL", &format!("{url}{SLACK}")).configured(&format!(
"[[route]]\nto = 'PagerDuty'\nkey_env = 'PD_KEY'\nurl = '{url}/v2/enqueue'\n\
[[route]]\nto = 'slack'\nurl_env = 'SLACK_URL'\ntags = 'team=pay'\n\
[[route]]\nto = 'webhook'\nurl = '{url}/hook'\nmatch = 'mail-*'\n\
[[override]]\nmatch = 'pay-*'\nimpact = 'No <!channel> receipts & no refunds'\nrunbook = 'https://wiki.example.com/pay'\n"
))
}

#[test]
fn each_route_gets_one_message_for_an_incident_and_its_end_across_a_restart() {
    let dead_letters = |account: Account, count| {
        account.busy("mail-out").queue("mail-dlq", count, 0).dead_letters("mail-out", "mail-dlq")
    };
    let (server, receiver) = (
        Server::start(dead_letters(Account::default().stopped("pay-a").stopped("pay-b").stopped("pay-c"), 3)),
        Receiver::start(),
    );
    let program = routed(&server, &receiver);
    let serving = program.start(SERVE);
    assert!(eventually(|| receiver.got("/").len() == 3), "{}", serving.said());
    let [pager, slack, hook] = ["/v2", SLACK, "/hook"].map(|path| receiver.got(path).remove(0));
    assert!(pager["payload"]["summary"].as_str().unwrap().starts_with("pay-a +2 (3 queues"), "{pager}");
    assert_eq!(each(&pager["links"], "text"), ["AWS console", "Runbook"]);
    assert!(
        slack["text"].as_str().unwrap().contains("Impact: No &lt;!channel&gt; receipts &amp; no refunds"),
        "{slack}"
    );
    assert_eq!([&hook["change"], &hook["severity"]], ["digest", "warning"]);
    assert!(hook["summary"].as_str().unwrap().contains("mail-dlq"), "{hook}");

    let stored = || {
        std::fs::read_dir(program.path(".local/state/queuewatch/alerts"))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|file| std::fs::read_to_string(file.path()).ok())
            .collect::<String>()
    };
    assert!(eventually(|| !stored().contains("\"body\"")));
    let shown = [stored(), serving.said(), serving.ask("GET /status").1, program.run("config show").stdout].concat();
    assert!(!shown.contains(KEY) && !shown.contains("SlackSecret"));
    drop(serving);
    *server.account() = dead_letters(Account::default().busy("pay-a").busy("pay-b").busy("pay-c"), 0);
    let _serving = program.start(SERVE);
    assert!(eventually(|| receiver.got("/").len() >= 5));
    assert_eq!(each(&receiver.got("/v2").into(), "event_action"), ["trigger", "resolve"]);
    assert_eq!(receiver.got("/v2")[1]["dedup_key"], pager["dedup_key"]);
    assert!(receiver.got(SLACK)[1]["text"].as_str().unwrap().starts_with("RESOLVED pay-a +2 recovered after"));
    assert_eq!(receiver.got("/hook").len(), 1);
}

#[test]
fn an_incident_in_a_large_account_keeps_its_id_and_onset_across_a_restart() {
    let server = Server::start(Account::fleet(300));
    let program = Program::against(&server.url).configured("notify.command = ['true']");
    let incidents = || {
        let (serving, mut status) = (program.start(SERVE), Value::Null);
        assert!(eventually(|| {
            status = serde_json::from_str(&serving.ask("GET /status").1).unwrap_or_default();
            status["resources"]
                .as_array()
                .is_some_and(|all| all.len() == 300 && all.iter().all(|it| it["state"] != "unknown"))
                && status["incidents"][0]["severity"] == "critical"
        }));
        // Time for the full history to be read, and the ledger written.
        std::thread::sleep(Duration::from_secs(6));
        let status: Value = serde_json::from_str(&serving.ask("GET /status").1).unwrap();
        ["id", "since"].map(|field| each(&status["incidents"], field).join(" "))
    };
    assert_eq!(incidents(), incidents());
}

#[test]
fn a_failing_route_is_shown_with_its_error_and_holds_no_other_up() {
    let (server, receiver) = (Server::start(Account::default().stopped("pay-a")), Receiver::start());
    receiver.fault(|path, _| {
        Some(if path == SLACK {
            (410, "", "channel_is_archived".into())
        } else {
            (429, "retry-after: 2\r\n", format!("slow down, {KEY}"))
        })
    });
    let program = routed(&server, &receiver);
    let serving = program.start(SERVE);
    serving.says("route 1 (pagerduty) failed: HTTP 429 Too Many Requests; 1 message to go");
    serving.says("route 2 (slack) failed: HTTP 410 Gone, channel_is_archived");
    assert!(eventually(|| serving.ask("GET /metrics").1.contains("queuewatch_failing{what=\"route 2 (slack)\"} 1")));
    serving.says("in route 3, \"mail-*\" matches nothing that is watched");
    receiver.fault(|_, _| None);
    serving.says("route 1 (pagerduty): working again");
    assert_eq!((receiver.got("/v2").len(), receiver.got(SLACK).len()), (1, 0));
}

#[test]
fn a_route_can_be_tested_and_no_error_repeats_a_secret() {
    let (server, receiver) = (Server::start(Account::default()), Receiver::start());
    let program = routed(&server, &receiver);
    assert_eq!(program.run("config test-route").code, 0);
    assert_eq!(each(&receiver.got("/v2").into(), "event_action"), ["trigger", "resolve"]);
    assert!(receiver.got(SLACK)[0]["text"].as_str().unwrap().contains("TEST") && server.requests("").is_empty());
    receiver.fault(|path, _| Some((404, "", format!("Cannot POST {path}"))));
    let outcome = program.run("config test-route slack");
    assert_eq!((outcome.code, &*outcome.stdout), (1, "route 2 (slack) failed: HTTP 404 Not Found\n"));
    assert!(
        program
            .without(&["PD_KEY"])
            .run(SERVE)
            .stderr
            .contains("route 1 (pagerduty): the variable PD_KEY is empty or not set")
    );
    for mistake in [
        "[notify]\ncommand = 'curl -H \"x: SECRET\" https://hooks.invalid/SECRET'",
        "route = 'SECRET'",
        "[[route]]\nto = 'https://hooks.invalid/SECRET'",
        "[[route]]\nto = 'slack'\nurl = 'hooks.invalid/SECRET'",
        "[[route]]\nto = 'slack'\nurl_env = 'https://hooks.invalid/SECRET'",
        "[[route]]\nto = 'pagerduty'\nkey_env = 'SECRET0123456789ABCDEF0123456789'",
    ] {
        let outcome = Program::offline().configured(mistake).run(SERVE);
        assert!(outcome.code == 1 && !outcome.stderr.contains("SECRET"), "{}", outcome.stderr);
    }
}

#[test]
fn the_endpoints_only_read_cost_nothing_and_outlast_bad_clients() {
    let server = Server::start(Account::default().stopped("orders"));
    let program = Program::against(&server.url);
    let serving = program.start(SERVE);
    assert!(eventually(|| serving
        .ask("GET /metrics")
        .1
        .contains("rule=\"consumers-stopped\",severity=\"critical\"} 1")));
    let mut silent: Vec<_> = (0..200).map(|_| serving.connect()).collect();
    let calls = server.requests("").len();
    for _ in 0..200 {
        assert_eq!(
            resource(&serde_json::from_str(&serving.ask("GET /status").1).unwrap(), "orders")["state"],
            "critical"
        );
    }
    assert!(server.requests("").len() < calls + 100);
    let long = format!("GET /{}", "a".repeat(20_000));
    assert_eq!(
        ["GET /healthz", "POST /status", "GET /other", &long].map(|request| serving.ask(request).0),
        [200, 405, 404, 431]
    );
    assert!(silent.iter_mut().all(|stream| stream.read(&mut [0]).unwrap_or(0) == 0));
    server.fault(|_| Some(denied()));
    server.account().skew = 600;
    assert!(eventually(|| serving.ask("GET /healthz") == (503, "blind: nothing can be read\n".into())));
}

#[test]
fn a_follower_carries_on_when_serve_restarts_and_old_parts_go_only_if_asked() {
    let server = Server::start(Account::default().busy("orders"));
    let program = Program::against(&server.url);
    let run = |more: &str, part: &str| {
        let serving = program.start(&format!("{SERVE} --record team.gz {more}"));
        assert!(eventually(|| program.run(&format!("status --replay {part}")).code == 0));
        serving
    };
    let first = run("", "team.gz");
    let mut follower = program.open("replay --follow team.gz");
    follower.shows(&["ok orders"]);
    assert!(program.run(&format!("{SERVE} --record team.gz --keep 1")).stderr.contains("still writing it"));
    drop(first);
    *server.account() = Account::default().stopped("orders");
    let second = run("", "team-2.gz");
    follower.shows(&["CRIT orders"]);
    assert!(program.path("team.gz").exists());
    drop(second);
    let _third = run("--keep 2", "team-3.gz");
    assert_eq!(["team.gz", "team-2.gz"].map(|name| program.path(name).exists()), [false, true]);
}

/// Each key's changes, once those that came twice across a kill are counted once. `cuts` are the counts at the kills.
fn stories(messages: &[Value], cuts: &[usize]) -> BTreeMap<String, Vec<String>> {
    let mut stories = BTreeMap::<_, Vec<_>>::new();
    for (index, message) in messages.iter().enumerate() {
        // One that was in flight can land just after the kill.
        if index > 0 && messages[index - 1] == *message && (cuts.contains(&index) || cuts.contains(&(index - 1))) {
            continue;
        }
        stories
            .entry(message["key"].as_str().unwrap().into())
            .or_default()
            .push(message["change"].as_str().unwrap().into());
    }
    stories
}

#[test]
fn through_kills_and_failing_routes_every_alert_arrives_once_and_is_closed() {
    const QUEUES: [&str; 4] = ["a", "b", "c", "d"];
    let (server, receiver) =
        (Server::start(QUEUES.into_iter().fold(Account::default(), Account::busy)), Receiver::start());
    let program = Program::against(&server.url).configured(&format!(
"[thresholds]\nbacklog = {{ critical = 100 }}\n[notify]\ncommand = ['sh', '-c', 'test ! -e down && cat >> lines && sleep 0.2']\n[[route]]\nto = 'webhook'\nurl = '{}/hook'", receiver.url
));
    let (is_down, mut dice) = (Arc::new(AtomicBool::new(false)), fastrand::Rng::with_seed(16));
    let seen_down = Arc::clone(&is_down);
    receiver.fault(move |_, _| seen_down.load(Relaxed).then(|| (503, "", String::new())));
    let heard = || [program.lines("lines"), receiver.got("/hook")];
    let is_on_a_page = |name: &str| {
        receiver
            .got("/hook")
            .iter()
            .any(|page| page["incident"]["resources"].to_string().contains(&format!("\"{name}\"")))
    };
    let is_over = |messages: &[Value]| stories(messages, &[]).values().all(|story| story.last().unwrap() == "resolved");
    let (mut waiting, mut troubled, mut cuts) = (QUEUES.to_vec(), Vec::new(), [Vec::new(), Vec::new()]);
    while !(waiting.is_empty() && troubled.is_empty() && heard().iter().all(|messages| is_over(messages))) {
        assert!(cuts[0].len() < 80, "{:#?}", heard());
        let is_told = |name: &&str| {
            program.lines("lines").iter().any(|line| line["name"] == *name && line["rule"] == "backlog")
                && is_on_a_page(name)
        };
        troubled.extract_if(.., |name| is_told(name)).for_each(|name| server.account().set_counts(name, 0, 20));
        // A third at once would join the others' incident, and have no page of its own.
        if troubled.is_empty() && is_over(&receiver.got("/hook")) {
            troubled.extend(
                waiting.drain(..waiting.len().min(2)).inspect(|name| server.account().set_counts(name, 150, 20)),
            );
        }
        is_down.store(dice.u8(..3) == 0, Relaxed);
        let _ = if dice.u8(..3) == 0 {
            std::fs::write(program.path("down"), "")
        } else {
            std::fs::remove_file(program.path("down"))
        };
        let (serving, before) = (program.start(SERVE), heard());
        let (end, stops_at_a_message) = (
            Instant::now() + Duration::from_millis(if dice.bool() { dice.u64(..2000) } else { dice.u64(6000..18_000) }),
            dice.bool(),
        );
        eventually(|| Instant::now() > end || (stops_at_a_message && heard() != before));
        drop(serving);
        cuts.iter_mut().zip(heard()).for_each(|(cuts, messages)| cuts.push(messages.len()));
    }
    for (messages, cuts) in heard().iter().zip(&cuts) {
        let stories = stories(messages, cuts);
        assert!(
            stories.len() >= QUEUES.len() && stories.values().all(|story| *story == ["raised", "resolved"]),
            "{stories:#?}"
        );
    }
}
