//! The built program against the loopback server, at 20 ms a call. It takes about twenty minutes, and needs Linux.

#![expect(dead_code, reason = "the support code is shared with the tests")]

#[path = "../tests/integration/support/account.rs"]
mod account;
#[path = "../tests/integration/support/program.rs"]
mod program;
#[path = "../tests/integration/support/server.rs"]
mod server;

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use account::Account;
use program::{Program, Pty, each};
use queuewatch::{
    collect::{
        Budget, Spending,
        plan::{self, Census},
    },
    model::{Attention, units::exact_duration},
};
use server::Server;
use strum::IntoEnumIterator;

const SOAK: Duration = Duration::from_mins(15);

fn serve(queues: usize) -> (Server, Program) {
    let server = Server::start(Account::fleet(queues));
    server.account().latency = Duration::from_millis(20);
    let program = Program::against(&server.url);
    (server, program)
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

fn process_file(pty: &Pty, name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{name}", pty.child.process_id().expect("a process")))
        .expect("Linux's /proc")
}

fn cpu_seconds(pty: &Pty) -> f64 {
    const TICKS_A_SECOND: f64 = 100.0;
    process_file(pty, "stat").split(' ').skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>()
        / TICKS_A_SECOND
}

fn peak_megabytes(pty: &Pty) -> f64 {
    let status = process_file(pty, "status");
    status
        .split("VmHWM:")
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next()?.parse::<f64>().ok())
        .expect("a peak size")
        / 1024.0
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

fn status() {
    for queues in [1000, 10_000] {
        let (_server, program) = serve(queues);
        let run = || {
            assert_eq!(
                each(&program.json("status")["resources"], "cause")
                    .iter()
                    .filter(|&&cause| cause == "consumers-stopped")
                    .count(),
                queues / 100
            );
        };
        println!("status, {queues} queues: {:.1?}", median(3, || timed(run)));
    }
}

fn first_sight() {
    let (server, program) = serve(50);
    let first_frame = || {
        let mut pty = program.open("");
        pty.shows(&["Oldest age"]);
        pty
    };
    println!("first frame: {:.0?}", median(9, || timed(first_frame)));
    let mut pty = program.open("");
    pty.shows(&["50 watched"]);
    let arrivals = [6, 16, 26, 36, 46].map(|n| {
        server.account().set_counts(&format!("svc-{n:05}"), 1, 0);
        timed(|| pty.shows(&[&format!("WARN svc-{:05}", n - 1)]))
    });
    println!("first dead letter, 50 queues: at most {:.1?}", arrivals.iter().max().expect("some arrivals"));
}

fn large_fleet() {
    let (_server, program) = serve(10_000);
    let mut pty = program.open("");
    pty.shows(&["10000 watched"]);
    sleep(Duration::from_mins(1));
    println!("10000 queues: {:.0} MB at the peak", peak_megabytes(&pty));
}

fn at_rest() {
    let (server, program) = serve(1000);
    let pty = program.open("");
    sleep(Duration::from_mins(1));
    let (cpu, written, usd) = (cpu_seconds(&pty), pty.raw().len(), billed(&server));
    sleep(SOAK);
    let seconds = SOAK.as_secs_f64();
    println!(
        "at rest, 1000 queues: {:.2}% of a core, {:.0} MB, {:.0} bytes a second, ${:.2} a day",
        100.0 * (cpu_seconds(&pty) - cpu) / seconds,
        peak_megabytes(&pty),
        (pty.raw().len() - written) as f64 / seconds,
        (billed(&server) - usd) * 86_400.0 / seconds,
    );
    println!(
        "  billed ${:.4}; the header says: {}",
        billed(&server),
        pty.screen().contents().lines().next().unwrap_or_default().trim()
    );
}

fn main() {
    plans();
    status();
    first_sight();
    large_fleet();
    at_rest();
}
