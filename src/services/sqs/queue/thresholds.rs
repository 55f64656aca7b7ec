//! A queue's plain thresholds, and its rows in the panes.

use super::{
    Queue,
    facts::SHARE_MINUTES,
    published::{Published, RECENT},
    remarks, symptoms,
};
use crate::{
    model::{Aspect, Gauge, Healthy, Metric, Signal},
    rules::{Outcome, Reading, Report, above, any_of},
    signals::{Measure, Minutes, Span},
};

pub fn oldest_age(queue: &Queue) -> Outcome {
    let reading = Reading {
        levels: queue.levels,
        has_cleared: queue.now.has_cleared,
        excuse: remarks::excuse(queue),
        harm: queue.harm,
        unjudged: queue.published.frame.unjudged,
        ..Reading::new(queue.case, Signal::OldestAge, &queue.published.age)
    };
    let mut outcome = reading.judge(|age| format!("the oldest message is {age} old"), "Compare the rates in and out.");
    // A routine age can stay over the default threshold for good, so the alert also ends with the backlog.
    if outcome.excuse.is_some() {
        outcome.recovery = any_of("it is over", [outcome.recovery, symptoms::has_caught_up(queue)]);
    }
    outcome.awaiting(Aspect::EarlierDays)
}

/// A share of receives that ended in no delete, at each of the last `minutes`.
pub fn failing_shares(published: &Published, minutes: usize, share: impl Fn(usize) -> Measure) -> Minutes {
    let values = (0..published.received.len().min(minutes)).rev().map(|ago| share(ago).unwrap_or(f64::NAN));
    Minutes { end: published.received.end, values: values.collect() }
}

pub fn divergence(queue: &Queue) -> Outcome {
    let is_failing = symptoms::is_failing(queue, Measure::UNKNOWN).is_met();
    // The whole history is worked out only when its start matters.
    let minutes = if is_failing { usize::MAX } else { RECENT };
    let shares =
        failing_shares(queue.published, minutes, |ago| queue.published.failing(RECENT, ago, Measure::UNKNOWN).share);
    Reading { has_cleared: !is_failing, harm: queue.harm, ..Reading::new(queue.case, Signal::Divergence, &shares) }
        .judge(|share| format!("{share} of receives end in no delete"), "Read the consumer's errors.")
}

pub fn in_flight(queue: &Queue) -> Outcome {
    let limit = queue.case.policy.in_flight_limit();
    let since =
        |share| queue.case.count_since(&queue.published.in_flight, |sample| sample.in_flight.into(), share * limit);
    Reading {
        live: Some((queue.now.in_flight / limit, &since)),
        ..Reading::new(queue.case, Signal::InFlight, &Minutes::default())
    }
    .judge(|share| format!("in-flight messages are at {share} of the limit"), "Find why deletes lag.")
}

pub fn backlog(queue: &Queue) -> Outcome {
    let visible = &queue.published.visible;
    let since = |level| queue.case.count_since(visible, |sample| sample.waiting.into(), level);
    let needs_history = queue.case.policy.lasting(Signal::Backlog).is_some();
    Reading { live: Some((queue.now.waiting, &since)), ..Reading::new(queue.case, Signal::Backlog, visible) }
        .judge(|waiting| format!("{waiting} messages are waiting"), "Compare the rates in and out.")
        .awaiting(needs_history.then_some(Aspect::Metrics))
}

pub fn busy_groups(queue: &Queue) -> Outcome {
    // Few busy groups matter only while work waits behind them.
    let is_late =
        queue.settings.fifo && queue.is_old() && queue.now.has_backlog() && queue.now.held_age.at_most(0.0).is_yes();
    let groups = queue.published.frame.complete(Metric::BusyGroups);
    let counted = groups.map(|groups| if is_late && groups > 0.0 { groups } else { f64::MAX });
    let excuse = remarks::excuse(queue).filter(|excuse| excuse.state != Healthy::Retrying);
    let outcome = Reading { excuse, ..Reading::new(queue.case, Signal::BusyGroups, &counted) }
        .judge(|groups| format!("only {groups} FIFO groups are busy behind a late backlog"), "Check the group key.");
    let level = queue.case.policy.levels(Signal::BusyGroups).first().unwrap_or(0.0);
    let recoveries = [above("busy groups", groups.recent(2).low(), level), symptoms::has_caught_up(queue)];
    Outcome {
        recovery: any_of("groups are busy, or nothing waits", recoveries),
        report: outcome.report.map(|report| Report { since: report.since.max(queue.now.onset), ..report }),
        ..outcome
    }
    .awaiting(Aspect::EarlierDays)
}

pub fn noisy_groups(queue: &Queue) -> Outcome {
    let noisy = queue.published.frame.zero_with(Metric::NoisyGroups, &queue.published.visible);
    Reading { has_cleared: queue.now.has_cleared, ..Reading::new(queue.case, Signal::NoisyGroups, &noisy) }
        .judge(|groups| format!("tenants classed as noisy: {groups}"), "Check the quiet tenants' age.")
}

pub fn gauges(queue: &Queue) -> Vec<Gauge> {
    let policy = queue.case.policy;
    let frame = &queue.published.frame;
    let gauge = |signal, value: Measure| Gauge::new(signal, value.get(), policy.levels(signal));
    let failing = if symptoms::is_failing(queue, queue.routine.job).is_met() {
        -queue.now.evidence.deleted / queue.now.evidence.received + 1.0
    } else {
        Measure::UNKNOWN
    };
    let failing = failing.or(queue.published.failing(SHARE_MINUTES, 0, Measure::UNKNOWN).share);
    let mut gauges = vec![
        Gauge::new(Signal::OldestAge, queue.now.age().get(), queue.levels),
        gauge(Signal::Divergence, failing.raised_to(0.0)),
        gauge(Signal::InFlight, queue.now.in_flight / policy.in_flight_limit()),
    ];
    if queue.settings.fifo {
        gauges.push(gauge(Signal::BusyGroups, frame.latest(Metric::BusyGroups).recent(RECENT).latest().into()));
    } else if frame.has_points(Metric::NoisyGroups) {
        gauges.push(gauge(Signal::NoisyGroups, frame.latest(Metric::NoisyGroups).recent(RECENT).latest().into()));
    }
    gauges
}
