//! The engine, the frame and recordings, on simulated accounts.

#[expect(dead_code, reason = "shared with the tests")]
#[path = "../tests/integration/support/simulated.rs"]
mod simulated;

use std::{hint::black_box, sync::Arc, time::Duration};

use criterion::{Criterion, criterion_group, criterion_main};
use queuewatch::{
    alerts::{self, Occasion},
    app::{RecordingSink, Session},
    collect::Purpose,
    digest::Digest,
    engine::Engine,
    model::{HOUR, Kind, Mode, Prices},
    recording::{Player, Reader, Recorder},
    rules::Policy,
    sim::{self, Load, Node},
};
use simulated::{START, app, draw, paused, press, report, run_until, setup};

/// Of each hundred queues: one stopped, ten busy, twenty empty DLQs, and the rest idle.
fn fleet(size: usize) -> Vec<Node> {
    let node = |n: usize| {
        let script = move |minute| match n {
            _ if n % 100 == 7 => Load::steady(10.0, 1.0).except(minute, -60.0..f64::MAX, |load| load.workers = 0.0),
            _ if n.is_multiple_of(10) => Load::steady(10.0, 1.0),
            _ => Load::idle(),
        };
        let queue = Node::queue(&format!("svc-{n:05}"), script);
        if n.is_multiple_of(5) { queue.dead_letters_to(&format!("svc-{:05}", n + 1), 5) } else { queue }
    };
    (0..size).map(node).collect()
}

fn engine(criterion: &mut Criterion) {
    let snapshot = report(sim::demo(), 1, Purpose::Report);
    for (kind, name) in [(Kind::Queue, "orders"), (Kind::Queue, "old-import"), (Kind::Stream, "clicks")] {
        let Some(resource) = snapshot.get(&sim::id(kind, name)) else { continue };
        criterion.bench_function(&format!("judge/{name}"), |bench| {
            bench.iter(|| alerts::judge(resource, &snapshot, &Policy::default(), Occasion::Routine));
        });
    }
}

fn frame(criterion: &mut Criterion) {
    let snapshot = Arc::new(report(fleet(10_000), 1, Purpose::Report));
    let mut app = app(&snapshot);
    criterion
        .bench_function("frame/key, 10,000 queues", |bench| bench.iter(|| (press(&mut app, "j"), draw(&app, 160, 48))));
    criterion.bench_function("frame/new snapshot, 10,000 queues", |bench| {
        bench.iter(|| {
            app.show(Arc::new(Digest::new(Arc::clone(&snapshot))));
            draw(&app, 160, 48)
        });
    });
}

/// Eight hours of the demo's incidents among busy queues, to a hundred resources in all.
fn recording(criterion: &mut Criterion) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("night.jsonl.gz");
    let busy = (0..).map(|n: u32| {
        Node::queue(&format!("busy-{n}"), move |_| {
            if n.is_multiple_of(4) { Load::idle() } else { Load::steady(2.0 + f64::from(n), 6.0) }
        })
    });
    let nodes = sim::demo().into_iter().chain(busy).take(100).collect();
    paused(async {
        let recorder = Recorder::create(&path, Mode::Demo, START.into()).expect("a new file");
        run_until(
            &mut Session::new(
                setup(nodes, 1, 1.0),
                Purpose::Watch,
                vec![Box::new(RecordingSink::start(
                    Ok(recorder),
                    Box::new(|| Err(std::io::ErrorKind::StorageFull.into())),
                    Arc::new(|_, _| ()),
                ))],
            ),
            8 * HOUR,
            |_| false,
        )
        .await;
    });
    println!("recording/size: {:.1} MB", path.metadata().expect("the recording").len() as f64 / 1e6);

    let open = || {
        Reader::open(&path)
            .and_then(|reader| Player::new(Engine::new(Mode::Demo, Arc::default(), Prices::default()), reader))
            .expect("a whole recording")
    };
    let mut group = criterion.benchmark_group("recording");
    group.sample_size(10).measurement_time(Duration::from_secs(20));
    group.bench_function("open", |bench| bench.iter_with_large_drop(open));
    let (mut player, mut random) = (open(), fastrand::Rng::with_seed(1));
    group.bench_function("seek", |bench| {
        bench.iter(|| black_box(player.seek((START + random.i64(0..8 * HOUR)).into()).is_ok()));
    });
}

criterion_group!(benches, engine, frame, recording);
criterion_main!(benches);
