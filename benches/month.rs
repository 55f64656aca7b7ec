//! Thirty simulated days of what `serve --record --keep 3` runs, with incidents, passing queues, outages and scrapes.
//! It fails unless memory, disk and open files are level. It needs Linux.

#![expect(dead_code, reason = "the support code is shared with the tests")]

#[path = "support/process.rs"]
mod process;
#[path = "../tests/integration/support/mod.rs"]
mod support;

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    sync::Arc,
};

use queuewatch::{
    app::{RecordingSink, server::Board},
    model::{DAY, HOUR, MINUTE, Mode},
    recording::{Keep, Recorder},
    sim::{Load, Node},
};
use support::watchman::Watchman;

const DAYS: i64 = 30;
const LASTING: usize = 20;
/// Minutes.
const A_DAY: f64 = 1440.0;
/// Small enough for dozens of parts to be made and pruned.
const PART_BYTES: u64 = 8 << 20;

/// Twenty queues that each stall for 40 minutes a day, and 90 that each live for a day, with one stall.
fn account() -> Vec<Node> {
    let lasting = (0..LASTING).map(|n| {
        Node::queue(&format!("service-{n}"), move |minute| {
            Load::steady(0.5, 1.0)
                .except((minute + n as f64 * 70.0).rem_euclid(A_DAY), 0.0..40.0, |load| load.workers = 0.0)
        })
    });
    let passing = (0..90).map(|n| {
        Node::queue(&format!("branch-{n}"), move |minute| {
            let age = minute - f64::from(n) * A_DAY / 3.0;
            Load { exists: (0.0..A_DAY).contains(&age), ..Load::steady(0.2, 1.0) }
                .except(age, 1400.0..A_DAY, |load| load.workers = 0.0)
        })
    });
    lasting.chain(passing).collect()
}

fn scrape(address: SocketAddr) -> std::io::Result<usize> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(b"GET /metrics HTTP/1.1\r\nhost: localhost\r\n\r\n")?;
    stream.read_to_end(&mut Vec::new())
}

fn kilobytes(folder: &Path) -> f64 {
    std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|file| file.metadata().ok())
        .map(|it| it.len() as f64 / 1024.0)
        .sum()
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (mut watchman, recordings, board) = (Watchman::new(account()), tempfile::tempdir()?, Board::default());
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    board.serve(listener)?;
    let recorder =
        Recorder::resume(&recordings.path().join("team.gz"), Mode::Live, watchman.clock.now(), Keep::Files(3))?;
    let recording = RecordingSink::start(
        Ok(recorder.rotating_at(PART_BYTES)),
        Box::new(|| Err(std::io::ErrorKind::StorageFull.into())),
        Arc::new(|_, warning| assert_eq!(warning, None)),
    );
    watchman.restart(vec![Box::new(board), Box::new(recording)]);
    println!("| Day | Memory, MB | Recording, KB | Ledgers, KB | Open files | Pages |\n|---|---|---|---|---|---|");
    let (mut days, own) = (Vec::new(), std::process::id());
    for day in 1..=DAYS {
        let mut most = [0.0_f64; 4];
        for hour in 1..=24 {
            watchman.set_outage(hour == 5 && day % 3 == 0);
            watchman.run_until((day - 1) * DAY + hour * HOUR, MINUTE).await;
            assert!(scrape(address)? > 1000);
            let used = [
                process::megabytes(own, "VmRSS").unwrap_or_default(),
                kilobytes(recordings.path()),
                kilobytes(&watchman.folder.path().join("alerts")),
                process::open_files(own) as f64,
            ];
            most = std::array::from_fn(|index| most[index].max(used[index]));
        }
        let (pages, [memory, recording, ledgers, files]) = (watchman.receiver.forget(), most);
        assert!(pages >= 2 * (LASTING - 1), "only {pages} messages on day {day}");
        if day % 5 == 0 {
            println!("| {day} | {memory:.0} | {recording:.0} | {ledgers:.0} | {files} | {pages} |");
        }
        days.push(most);
    }
    // The timeline and the baselines take the first ten days to fill.
    let peak = |days: &[[f64; 4]], index: usize| days.iter().map(|day| day[index]).fold(0.0, f64::max);
    assert!((0..4).all(|index| peak(&days[20..], index) <= 1.2 * peak(&days[10..20], index)), "{days:?}");
    Ok(())
}
