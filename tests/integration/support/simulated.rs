//! The real pollers, engine and screens on a simulated account, under tokio's paused clock.

use std::{sync::Arc, time::Duration};

use queuewatch::{
    app::{Session, Setup},
    collect::{Clock, Meter, Purpose, Spending},
    digest::Digest,
    model::{Kind, Mode, Seconds, Snapshot, Verdict},
    sim::{self, Node, Simulation},
    ui::{App, Effect, Input, Look},
};
use ratatui::{buffer::Buffer, layout::Rect};

/// 2027-01-15 08:00:00 UTC.
pub const START: i64 = 1_800_000_000;

pub fn paused<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

pub fn setup(nodes: Vec<Node>, seed: u64, speed: f64) -> Setup {
    let (clock, meter) = (Clock::simulated(START.into(), speed), Meter::default());
    let watches = vec![Simulation::watch(nodes, seed, &clock, &meter)];
    Setup { mode: Mode::Demo, clock, meter, watches, policies: Arc::default(), spending: Spending::default() }
}

pub fn report(nodes: Vec<Node>, seed: u64, purpose: Purpose) -> Snapshot {
    paused(async {
        Session::new(setup(nodes, seed, 1.0), purpose, Vec::new()).complete(Duration::from_secs(45)).await.clone()
    })
}

/// Runs until `seconds` after the start, or until `stop` holds. Returns the seconds reached.
pub async fn run_until(session: &mut Session, seconds: Seconds, mut stop: impl FnMut(&Snapshot) -> bool) -> Seconds {
    while session.snapshot().now.epoch_seconds() < START + seconds
        && !(session.step().await && stop(session.snapshot()))
    {}
    session.snapshot().now.epoch_seconds() - START
}

pub fn verdict<'a>(snapshot: &'a Snapshot, kind: Kind, name: &str) -> Option<&'a Verdict> {
    Some(&snapshot.get(&sim::id(kind, name))?.verdict)
}

pub fn app(snapshot: &Snapshot) -> App {
    let mut app = App::new(Look { budget_usd_per_day: 5.0, ..Look::default() }, snapshot.now);
    app.show(Arc::new(Digest::new(Arc::new(snapshot.clone()))));
    app
}

/// Presses keys, named as in the configuration, and returns what the last one asked for.
pub fn press(app: &mut App, keys: &str) -> Option<Effect> {
    keys.split_whitespace().fold(None, |_, key| app.input(Input::Key(key.parse().unwrap())))
}

pub fn draw(app: &App, width: u16, height: u16) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    app.draw(&mut buffer);
    buffer
}

pub fn text(app: &App, width: u16, height: u16) -> String {
    let line = |cells: &[ratatui::buffer::Cell]| {
        cells.iter().map(ratatui::buffer::Cell::symbol).collect::<String>().trim_end().to_owned()
    };
    draw(app, width, height).content.chunks(width.max(1).into()).map(line).collect::<Vec<_>>().join("\n")
}
