//! The built program against moto, an independent implementation of AWS's APIs.

use std::{
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use serde_json::{Value, json};

use crate::support::program::{Program, each, eventually, resource};

const VERSION: &str = "5.2.7";

/// A process that is killed when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}

static INSTALLING: Mutex<()> = Mutex::new(());

fn install() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("moto-{VERSION}"));
    let (python, done) = (folder.join("bin/python"), folder.join("installed"));
    let _turn = INSTALLING.lock();
    if !done.exists() {
        succeed(Command::new("python3").args(["-m", "venv", "--clear"]).arg(&folder));
        succeed(Command::new(&python).args(["-m", "pip", "install", "--quiet", &format!("moto[server]=={VERSION}")]));
        std::fs::write(done, "").unwrap();
    }
    python
}

fn start(scene: &str) -> (Running, Program) {
    let (python, address) = (install(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let program = Program::against(&format!("http://{address}"))
        .env("AWS_DEFAULT_REGION", "us-east-1")
        .configured("[[override]]\nmatch = 'search'\nin_flight_limit = 10");
    let mut server = program.command(python.to_str().unwrap());
    server
        .args(["-m", "moto.server", "-H", "127.0.0.1", "-p", &address.port().to_string()])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let moto = Running(server.spawn().unwrap());
    assert!(eventually(|| TcpStream::connect(address).is_ok()), "moto did not start");
    succeed(program.command(python.to_str().unwrap()).args(["-c", scene]));
    (moto, program)
}

#[test]
fn real_messages_and_a_whole_pipeline() {
    let (_moto, program) = start(include_str!("moto_scene.py"));
    let status = program.json("status --timeout 5m --record run.gz");
    numbers_and_alerts(&status);
    links_and_findings(&status);
    panes(&program);
    audit(&program.json("audit --timeout 5m"));
    let recorded = String::from_utf8(program.command("zcat").arg("run.gz").output().unwrap().stdout).unwrap();
    assert!(recorded.contains("\"email\"") && !format!("{recorded}{status}").contains("private@"));
}

#[test]
fn a_queue_leads_to_its_service_and_to_its_functions_errors() {
    let (_moto, program) = start(include_str!("moto_workers.py"));
    let program = program.configured("[thresholds]\nbacklog = { warning = 1 }");
    let status = program.json("status --timeout 5m");
    let worker = &resource(&status, "orders")["workers"][0];
    assert_eq!(
        [&worker["kind"], &worker["name"], &worker["desired"], &worker["maximum"]],
        [&json!("ecs-service"), &json!("orders-worker"), &json!(4), &json!(20)]
    );
    let worker = &resource(&status, "renders")["workers"][0];
    assert_eq!(
        [&worker["kind"], &worker["running"], &worker["maximum"]],
        [&json!("auto-scaling-group"), &json!(2), &json!(2)],
        "{worker}"
    );
    program.open("emails").shows(&["WARN emails"]).press("E").shows(&[
        "/aws/lambda/mailer",
        "3",
        "ERROR no template #",
    ]);
}

#[test]
fn a_real_consumer_is_seen_to_die_and_to_come_back() {
    let (_moto, program) = start("import boto3; boto3.client('sqs').create_queue(QueueName='jobs')");
    let run = |role| {
        Running(
            program
                .command(install().to_str().unwrap())
                .args(["-c", include_str!("moto_traffic.py"), role])
                .spawn()
                .unwrap(),
        )
    };
    let (_producer, consumer, mut pty) = (run("produce"), run("consume"), program.open(""));
    pty.shows(&["ok jobs"]);
    drop(consumer);
    pty.shows(&["WARN jobs", "consumers stopped"]);
    let _consumer = run("consume");
    pty.shows(&["recovering"]).shows(&["ok jobs"]);
}

#[test]
fn an_organisation_is_watched_by_its_accounts_names_and_one_that_joins_appears() {
    let (_moto, program) = start("");
    let program = program.configured("[[target]]\naccounts = 'shop-*'\nrole = 'Watcher'\nkinds = ['queue']");
    let join = |names: &[&str]| {
        succeed(
            program.command(install().to_str().unwrap()).args(["-c", include_str!("moto_organization.py")]).args(names),
        );
    };
    join(&["shop-prod", "shop-staging", "data-prod"]);
    let mut pty = program.open_sized("", 80, 24);
    pty.shows(&["orders shop-prod", "orders shop-staging", "2 watched"]);
    join(&["shop-new"]);
    pty.shows(&["orders shop-new", "3 watched"]);
}

fn numbers_and_alerts(status: &Value) {
    for (name, rule, signal, value) in [
        ("orders", "oldest-age", "oldest_age_seconds", json!(1260)),
        ("orders", "consumers-stopped", "visible", json!(7)),
        ("emails", "divergence", "divergence", json!(0.3)),
        ("search", "in-flight", "in_flight", json!(9)),
        ("ledger.fifo", "busy-groups", "busy_groups", json!(1)),
        ("search", "noisy-groups", "noisy_groups", json!(2)),
        ("clicks", "iterator-age", "iterator_age_seconds", json!(1260)),
        ("emails-dlq", "dlq-depth", "visible", json!(3)),
    ] {
        let resource = resource(status, name);
        assert!(
            each(&resource["findings"], "rule").contains(&rule) && resource["signals"][signal] == value,
            "{rule} {signal}: {resource:#}"
        );
    }
}

fn links_and_findings(status: &Value) {
    for (name, field, expected) in [
        ("placed", "consumers", json!(["emails", "orders"])),
        ("topic-dlq", "dead_letter_sources", json!(["placed"])),
        ("rule-dlq", "dead_letter_sources", json!(["shop/paid"])),
        ("emails", "dead_letter_queue", json!("emails-dlq")),
        ("shipping", "producers", json!(["relay", "shop/paid"])),
        ("piped", "consumers", json!(["relay"])),
        ("clicks", "consumers", json!(["worker", "warehouse"])),
        ("clicks", "cause", json!("shard-stuck")),
        ("placed", "cause", json!("deliveries-failing")),
        ("shop/paid", "cause", json!("invocations-failing")),
        ("relay", "cause", json!("pipe-failing")),
        ("reminders", "cause", json!("schedules-dropped")),
        ("shop/risk/tx", "cause", json!("lag-growing")),
        ("kms-requests", "cause", json!("kms-quota")),
    ] {
        assert_eq!(resource(status, name)[field], expected, "{name} {field}; problems: {}", status["problems"]);
    }
}

fn panes(program: &Program) {
    program.open_sized("", 80, 24).shows(&[
        "1 Oldest age CRIT orders 21m",
        "2 Recv/delete WARN emails 30%",
        "3 In flight WARN search 9 90% of 10",
        "4 FIFO groups WARN ledger.fifo 1 busy, 5 waiting",
        "5 Noisy tenants WARN search 2",
        "6 Iterator age CRIT clicks 21m",
        "7 DLQ depth WARN emails-dlq 3",
    ]);
}

fn audit(audit: &Value) {
    let found: Vec<_> =
        each(&audit["findings"], "check").into_iter().zip(each(&audit["findings"], "resource")).collect();
    for expected in [
        ("no-dlq", "orders"),
        ("dlq-missing", "piped"),
        ("dlq-retention", "emails"),
        ("max-receive-count", "emails"),
        ("dlq-alarm-on-sent", "emails-dlq"),
        ("dlq-no-alarm", "topic-dlq"),
        ("subscription-no-dlq", "placed"),
        ("stream-unlimited-retries", "clicks"),
    ] {
        assert!(found.contains(&expected), "{expected:?} in {found:?}");
    }
    assert!(
        ![("no-dlq", "topic-dlq"), ("no-dlq", "emails"), ("target-no-dlq", "shop/paid")]
            .iter()
            .any(|clean| found.contains(clean))
    );
}
