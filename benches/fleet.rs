//! The built program against the loopback server. It needs Linux.
//! Name parts to run only those: `cargo bench --bench fleet -- shapes commands`. All of them take 45 minutes.

#![expect(dead_code, reason = "the support code is shared with the tests")]

#[path = "support/process.rs"]
mod process;
#[path = "support/shapes.rs"]
mod shapes;
#[path = "../tests/integration/support/mod.rs"]
mod support;

use std::{
    process::Stdio,
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use queuewatch::{
    app::{RecordingSink, Session},
    collect::{
        Budget, Purpose, Spending,
        plan::{self, Census},
    },
    model::{Attention, HOUR, Mode, units::exact_duration},
    recording::Recorder,
    sim::{Load, Node},
};
use shapes::{SHAPES, Shape};
use strum::IntoEnumIterator;
use support::{
    account::Account,
    program::{BINARY, Program, Pty, each},
    server::Server,
    simulated::{START, paused, run_until, setup},
};

const SOAK: Duration = Duration::from_mins(15);

fn serve(account: Account) -> (Server, Program) {
    let server = Server::start(account);
    let program = Program::against(&server.url);
    (server, program)
}

fn serve_fleet(queues: usize) -> (Server, Program) {
    serve(SHAPES[0].account(queues))
}

fn id(pty: &Pty) -> u32 {
    pty.child.process_id().expect("a process")
}

fn median(runs: usize, mut measure: impl FnMut() -> Duration) -> Duration {
    let mut times: Vec<Duration> = (0..runs).map(|_| measure()).collect();
    times.sort();
    times[runs / 2]
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let started = Instant::now();
    let _kept = work();
    started.elapsed()
}

fn billed(server: &Server) -> f64 {
    let sqs_calls = server
        .requests("")
        .iter()
        .filter(|request| request.headers.get("x-amz-target").is_some_and(|target| target.starts_with("AmazonSQS")))
        .count();
    server.account().billed_metrics as f64 * 1e-5 + sqs_calls as f64 * 4e-7
}

fn plans() {
    for queues in [50, 1000, 10_000] {
        let pace = plan::pace(&Census::typical(queues), &Budget::new(Spending::default(), 0.into()));
        println!("plan, {queues} queues: ${:.2} a day, stretched {:.1}x", pace.usd_per_day, pace.stretch);
        for attention in Attention::iter() {
            let [counts, metrics] =
                [pace.of(attention).counts, pace.of(attention).metrics].map(|seconds| exact_duration(seconds.into()));
            println!("  {attention}: counts {counts}, metrics {metrics}");
        }
    }
}

fn time_status(shape: &Shape, size: usize, runs: usize) {
    let ((_server, program), mut states) = (serve(shape.account(size)), Vec::new());
    let time = median(runs, || {
        timed(|| states = each(&program.json("status")["resources"], "state").into_iter().map(String::from).collect())
    });
    let count = |wanted: &[&str]| states.iter().filter(|state| wanted.contains(&state.as_str())).count();
    println!(
        "status, {size} {}: {time:.1?}, {} of {} in trouble named, {} unknown",
        shape.name,
        count(&["warning", "critical"]),
        shape.troubled.map_or(0, |every| size / every),
        count(&["unknown"])
    );
}

fn shapes() {
    for shape in &SHAPES {
        time_status(shape, shape.size, 3);
    }
}

fn tenfold() {
    for shape in SHAPES[1..].iter().filter(|shape| shape.size <= 1000) {
        time_status(shape, 10 * shape.size, 1);
    }
}

fn commands() {
    for queues in [100, 1000, 10_000] {
        let (_server, program) = serve_fleet(queues);
        for command in [
            "check",
            "audit",
            "explain svc-00007",
            "wait svc-00002 --until drained --for 0s",
            "status --at '20m ago'",
            "report --from '2h ago'",
        ] {
            let mut code = 0;
            let time = timed(|| code = program.run(command).code);
            println!("{command}, {queues} queues: {time:.1?}, exit code {code}");
        }
        let time = timed(|| {
            let mut pty = program.open("");
            pty.shows(&["CRIT", "consumers stopped"]);
            pty
        });
        println!("dashboard to its first cause, {queues} queues: {time:.1?}");
    }
}

/// An hour of busy queues, of which one in a hundred stops half-way.
fn recordings() {
    for queues in [1000, 10_000] {
        let program = Program::offline();
        let node = |n: usize| {
            Node::queue(&format!("svc-{n:05}"), move |minute| {
                Load::steady(2.0, 1.0).except(minute, 30.0..f64::MAX, |load| load.workers *= f64::from(n % 100 != 7))
            })
        };
        paused(async {
            let recorder = Recorder::create(&program.path("hour.gz"), Mode::Demo, START.into()).expect("a new file");
            let sink = Box::new(RecordingSink::start(
                Ok(recorder),
                Box::new(|| Err(std::io::ErrorKind::StorageFull.into())),
                Arc::new(|_, failure| assert_eq!(failure, None)),
            ));
            run_until(
                &mut Session::new(setup((0..queues).map(node).collect(), 1, 1.0), Purpose::Watch, vec![sink]),
                HOUR,
                |_| false,
            )
            .await;
        });
        println!(
            "an hour of {queues} busy queues: {:.1} MB",
            program.path("hour.gz").metadata().expect("the recording").len() as f64 / 1e6
        );

        let (started, mut peak) = (Instant::now(), 0.0);
        let mut report =
            program.command(BINARY).args(["report", "hour.gz"]).stdout(Stdio::null()).spawn().expect("a process");
        while let Some(megabytes) = process::megabytes(report.id(), "VmHWM") {
            peak = megabytes;
            sleep(Duration::from_millis(10));
        }
        assert!(report.wait().is_ok_and(|status| status.success()));
        println!("  report: {:.1?}, {peak:.0} MB", started.elapsed());

        let (started, mut pty) = (Instant::now(), program.open("replay hour.gz"));
        let opened = timed(|| _ = pty.shows(&["REPLAY"]));
        pty.press(&".".repeat(61)).shows(&["end", "CRIT"]);
        println!(
            "  replay: opens in {opened:.1?}, at its end after {:.1?}, {:.0} MB",
            started.elapsed(),
            peak_megabytes(&pty)
        );
    }
}

/// Busy queues whose series all vary. The consumers of one in ten stop for half an hour, about every third day.
fn backtest() {
    const QUEUES: i64 = 300;
    // In minutes. A halt at the same time each day would be learnt as a routine.
    const HALTS_EVERY: i64 = 4099;
    let queue = |account: Account, n: i64| {
        let name = format!("svc-{n:05}");
        let stopped_for =
            move |ago: i64| if n % 10 == 7 { (30 - (ago + 37 * n) % HALTS_EVERY).max(0) as f64 } else { 0.0 };
        let noise = move |ago: i64| fastrand::Rng::with_seed((ago * QUEUES + n) as u64).f64();
        let working = move |level: f64| {
            move |ago| Some(f64::from(stopped_for(ago) == 0.0) * (level * (0.9 + 0.2 * noise(ago))).round())
        };
        account
            .queue(&name, 0, 20)
            .metric(&name, "NumberOfMessagesSent", move |ago| Some((540.0 + 120.0 * noise(ago)).round()))
            .metric(&name, "NumberOfMessagesReceived", working(600.0))
            .metric(&name, "NumberOfMessagesDeleted", working(600.0))
            .metric(&name, "NumberOfEmptyReceives", working(30.0))
            .metric(&name, "ApproximateNumberOfMessagesNotVisible", working(20.0))
            .metric(&name, "ApproximateNumberOfMessagesVisible", move |ago| {
                Some((600.0 * stopped_for(ago) + 3.0 * noise(ago)).floor())
            })
            .metric(&name, "ApproximateAgeOfOldestMessage", move |ago| {
                Some((60.0 * stopped_for(ago) + 3.0 * noise(ago)).floor())
            })
    };
    for days in [1, 14] {
        let (_server, program) = serve((0..QUEUES).fold(Account::default(), queue));
        let started = Instant::now();
        let report = std::fs::File::create(program.path("report")).expect("a new file");
        let mut run = program
            .command(BINARY)
            .args(["backtest", "--last", &format!("{days}d")])
            .stdout(report)
            .spawn()
            .expect("a process");
        let mut peak = 0.0;
        while let Some(megabytes) = process::megabytes(run.id(), "VmHWM") {
            peak = megabytes;
            sleep(Duration::from_millis(20));
        }
        let cpu = process::cpu_seconds(run.id());
        assert!(run.wait().is_ok_and(|status| status.success()));
        let report = std::fs::read_to_string(program.path("report")).expect("the report");
        let pages = report.lines().nth(2).unwrap_or_default();
        println!(
            "backtest, {days}d of {QUEUES} queues: {:.0?}, {cpu:.1} s of CPU, {peak:.0} MB;{pages}",
            started.elapsed()
        );
    }
}

fn peak_megabytes(pty: &Pty) -> f64 {
    process::megabytes(id(pty), "VmHWM").expect("a live process")
}

fn first_sight() {
    let (server, program) = serve_fleet(50);
    let first_frame = || {
        let mut pty = program.open("");
        pty.shows(&["Oldest age"]);
        pty
    };
    println!("first frame: {:.0?}", median(9, || timed(first_frame)));
    let mut pty = program.open("");
    pty.shows(&["50 watched"]);
    let arrivals = [1, 2, 3, 4, 5].map(|nth| {
        server.account().set_counts(&format!("svc-{:05}", 10 * nth - 4), 1, 0);
        timed(|| pty.shows(&[&format!("DLQ depth {nth} firing")]))
    });
    println!("first dead letter, 50 queues: at most {:.1?}", arrivals.iter().max().expect("some arrivals"));
}

fn large_fleet() {
    let (_server, program) = serve_fleet(10_000);
    let mut pty = program.open("");
    pty.shows(&["10000 watched"]);
    sleep(Duration::from_mins(1));
    println!("10000 queues: {:.0} MB at the peak", peak_megabytes(&pty));
}

fn at_rest() {
    let (server, program) = serve_fleet(1000);
    let mut pty = program.open("");
    sleep(Duration::from_mins(1));
    let (cpu, written, usd) = (process::cpu_seconds(id(&pty)), pty.raw().len(), billed(&server));
    sleep(SOAK);
    let seconds = SOAK.as_secs_f64();
    println!(
        "at rest, 1000 queues: {:.2}% of a core, {:.0} MB, {:.0} bytes a second, ${:.2} a day",
        100.0 * (process::cpu_seconds(id(&pty)) - cpu) / seconds,
        peak_megabytes(&pty),
        (pty.raw().len() - written) as f64 / seconds,
        (billed(&server) - usd) * 86_400.0 / seconds,
    );
    let meter = pty.press("e").shows(&["so far"]).screen().contents();
    println!(
        "  billed ${:.4}; {}",
        billed(&server),
        meter.lines().find(|line| line.contains("so far")).unwrap_or_default().trim()
    );
}

fn main() {
    let parts: [(&str, fn()); 9] = [
        ("plans", plans),
        ("shapes", shapes),
        ("tenfold", tenfold),
        ("commands", commands),
        ("recordings", recordings),
        ("backtest", backtest),
        ("first-sight", first_sight),
        ("large-fleet", large_fleet),
        ("at-rest", at_rest),
    ];
    let named: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (_, part) in parts.iter().filter(|(name, _)| named.is_empty() || named.iter().any(|named| named == name)) {
        part();
    }
}
