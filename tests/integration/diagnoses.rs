//! The rules against simulated incidents, over many seeds, rates and onset times.

use std::ops::Range;

use queuewatch::{
    collect::Purpose,
    model::{Kind, Rule, State},
    sim::{Load, Node},
};

use crate::support::simulated::{report, verdict};

const SEEDS: u64 = 12;

struct Story {
    cause: Option<Rule>,
    /// Seconds a job takes.
    job: Range<f64>,
    build: fn(Node) -> Node,
    /// What changes at the onset, given the minutes since.
    change: fn(&mut Load, f64),
}

fn story(cause: impl Into<Option<Rule>>, job: Range<f64>, change: fn(&mut Load, f64)) -> Story {
    Story { cause: cause.into(), job, build: |node| node, change }
}

fn on_lambda(story: Story) -> Story {
    Story { build: |node| node.consumed_by("worker", |_| ()), ..story }
}

/// Tells the story once for each seed, and returns the seeds that were judged wrongly.
fn misjudged(kind: Kind, name: &str, rates: Range<f64>, story: &Story) -> Vec<String> {
    let tell = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut draw = |range: &Range<f64>| range.start * (range.end / range.start).powf(random.f64());
        let (load, onset, change) = (Load::steady(draw(&rates), draw(&story.job)), -draw(&(35.0..110.0)), story.change);
        let node = Node::new(kind, name, move |minute| {
            load.except(minute, onset..f64::MAX, |load| change(load, minute - onset))
        });
        let snapshot = report(vec![(story.build)(node)], seed, Purpose::Report);
        let verdict = verdict(&snapshot, kind, name).unwrap();
        let is_right = verdict.cause().map(|cause| cause.rule) == story.cause
            && (story.cause.is_some() || verdict.state == State::Ok);
        (!is_right).then(|| {
            format!(
                "wanted {:?} at {:.2}/s, job {:.1}s, from {onset:.0}m: {:?}",
                story.cause,
                load.rate,
                load.job,
                verdict.findings.first()
            )
        })
    };
    (0..SEEDS).filter_map(tell).collect()
}

fn assert_all_right(kind: Kind, name: &str, rates: &Range<f64>, stories: &[Story]) {
    let wrong: Vec<_> = stories.iter().flat_map(|story| misjudged(kind, name, rates.clone(), story)).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn standard_queue_incidents_get_their_cause() {
    let capped = |node: Node| node.consumed_by("worker", |mapping| mapping.max_concurrency = Some(3));
    let stories = [
        story(Rule::ConsumersStopped, 0.2..4.0, |load, _| load.workers = 0.0),
        story(Rule::NotDeleting, 0.2..4.0, |load, _| load.failing = 1.0),
        story(Rule::RetryChurn, 0.2..4.0, |load, _| load.failing = 0.35),
        story(Rule::LeaseTooShort, 6.0..20.0, |load, _| (load.job, load.workers) = (42.0, load.rate * 130.0)),
        story(Rule::ConsumersSlow, 1.0..4.0, |load, _| load.job = load.workers / load.rate * 2.0),
        story(Rule::ConsumersSlow, 2.0..4.0, |load, _| load.workers = load.rate * load.job * 0.4),
        story(Rule::ProducerSurge, 1.0..4.0, |load, _| load.rate *= 5.0),
        story(Rule::NoisyTenant, 1.0..4.0, |load, _| load.hot_rate = load.rate * 4.0),
        story(Rule::ProducersSilent, 0.2..4.0, |load, _| load.rate = 0.0),
        on_lambda(story(Rule::TriggerOff, 0.2..4.0, |load, _| load.is_off = true)),
        on_lambda(story(Rule::TriggerOff, 0.2..4.0, |load, _| load.reserved_concurrency = Some(0))),
        on_lambda(story(Rule::LambdaThrottled, 2.0..4.0, |load, _| load.reserved_concurrency = Some(1))),
        Story {
            build: capped,
            ..story(Rule::ConcurrencyCapped, 0.01..0.05, |load, _| (load.job, load.workers) = (6.0 / load.rate, 50.0))
        },
    ];
    assert_all_right(Kind::Queue, "jobs", &(1.0..30.0), &stories);
}

#[test]
fn rarer_queue_incidents_get_their_cause() {
    let long_leases = |node: Node| node.set(|queue| queue.visibility_timeout = 7200);
    assert_all_right(
        Kind::Queue,
        "jobs",
        &(60.0..200.0),
        &[Story { build: long_leases, ..story(Rule::InflightCeiling, 0.2..2.0, |load, _| load.failing = 1.0) }],
    );
    let fifo = [
        story(Rule::FifoBlocked, 0.5..4.0, |load, _| load.is_blocked = true),
        story(Rule::FifoFewGroups, 2.5..6.0, |load, _| load.groups = 1.0),
    ];
    assert_all_right(Kind::Queue, "jobs.fifo", &(1.0..20.0), &fifo);
}

#[test]
fn healthy_queues_raise_nothing() {
    let stories = [
        story(None, 0.2..20.0, |_, _| ()),
        story(None, 0.2..4.0, |load, _| load.failing = 0.04),
        story(None, 1.0..4.0, |load, since| load.rate *= if since < 2.0 { 50.0 } else { 1.0 }),
        story(None, 1.0..4.0, |load, since| load.workers *= f64::from(since > 12.0)),
        story(None, 1.0..4.0, |load, since| load.rate *= 1.0 + 0.7 * (since / 7.0).sin()),
        story(None, 1.0..4.0, |load, since| load.workers *= if since % 10.0 < 2.0 { 5.0 } else { 0.0 }),
    ];
    assert_all_right(Kind::Queue, "jobs", &(1.0..30.0), &stories);
    assert_all_right(Kind::Queue, "jobs.fifo", &(1.0..10.0), &stories[2..5]);
    let renewing = |node: Node| node.set(|queue| queue.visibility_timeout = 3600);
    assert_all_right(
        Kind::Queue,
        "jobs",
        &(0.01..1.0),
        &[Story { build: renewing, ..story(None, 300.0..1500.0, |_, _| ()) }],
    );
}

#[test]
fn stream_incidents_and_look_alikes_are_told_apart() {
    let stories = [
        story(Rule::ReaderGone, 0.01..0.1, |load, _| load.workers = 0.0),
        story(Rule::ShardStuck, 0.01..0.1, |load, _| load.is_blocked = true),
        story(Rule::StreamLagging, 0.05..0.1, |load, _| load.job *= 4.0),
        story(Rule::ReadThrottled, 0.05..0.1, |load, _| load.failing = 0.75),
        story(Rule::WriteThrottled, 0.01..0.1, |load, _| (load.hot_rate, load.workers) = (1500.0, 9000.0)),
        story(None, 0.05..0.1, |load, _| load.failing = 0.15),
        story(None, 0.05..0.1, |load, since| load.workers *= if since < 25.0 { 0.0 } else { 0.65 }),
    ];
    assert_all_right(Kind::Stream, "clicks", &(100.0..1500.0), &stories);
}
