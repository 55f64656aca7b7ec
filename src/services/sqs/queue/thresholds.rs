//! A queue's plain thresholds, and its rows in the panes.

use super::{Queue, backlog, history::ENOUGH};
use crate::{
    model::{Aspect, Gauge, Healthy, Metric, Severity, Signal},
    rules::{Outcome, Reading, Report, above, any_of},
    signals::{Minutes, Span, known},
};

fn age_reading<'a>(queue: &'a Queue) -> Reading<'a> {
    Reading {
        levels: queue.levels,
        is_overtaken: queue.is_overtaken,
        excuse: queue.excuse,
        at_most: if backlog::is_noise_contained(queue) { Severity::Warning } else { Severity::Critical },
        unjudged: queue.past.frame.unjudged,
        ..Reading::new(queue.case, Signal::OldestAge, &queue.past.age)
    }
}

pub fn oldest_age(queue: &Queue) -> Outcome {
    age_reading(queue)
        .judge(|age| format!("the oldest message is {age} old"), "Compare the rates in and out.")
        .awaiting(Aspect::EarlierDays)
}

/// The whole history of shares is worked out only once the latest is high enough for its start to matter.
fn shares(queue: &Queue) -> Minutes {
    let (lately, level) = (queue.past.divergences(5, ENOUGH), queue.case.policy.levels(Signal::Divergence).first());
    if level.is_some_and(|level| lately.peak() >= level) { queue.past.divergences(usize::MAX, ENOUGH) } else { lately }
}

pub fn divergence(queue: &Queue) -> Outcome {
    let shares = shares(queue);
    let reading = Reading::new(queue.case, Signal::Divergence, &shares);
    // A burst of failures stays in a ten-minute share after it has ended.
    let is_overtaken = reading.levels.first().is_some_and(|level| queue.has_stopped_failing(level).is_met());
    Reading { is_overtaken, ..reading }
        .judge(|share| format!("{share} of receives end in no delete"), "Read the consumer's errors.")
}

pub fn in_flight(queue: &Queue) -> Outcome {
    let limit = queue.case.policy.in_flight_limit();
    let since = |share| queue.case.count_since(&queue.past.in_flight, |sample| sample.in_flight.into(), share * limit);
    Reading {
        live: Some((queue.held() / limit, &since)),
        ..Reading::new(queue.case, Signal::InFlight, &Minutes::default())
    }
    .judge(|share| format!("in-flight messages are at {share} of the limit"), "Find why deletes lag.")
}

pub fn backlog(queue: &Queue) -> Outcome {
    let since = |level| queue.case.count_since(&queue.past.visible, |sample| sample.waiting.into(), level);
    let needs_history = queue.case.policy.lasting(Signal::Backlog).is_some();
    Reading { live: Some((queue.waiting(), &since)), ..Reading::new(queue.case, Signal::Backlog, &queue.past.visible) }
        .judge(|waiting| format!("{waiting} messages are waiting"), "Compare the rates in and out.")
        .awaiting(needs_history.then_some(Aspect::Metrics))
}

pub fn busy_groups(queue: &Queue) -> Outcome {
    // Few busy groups matter only while work waits behind them.
    let is_late = queue.settings.fifo && queue.is_late().is_met() && !queue.is_all_in_flight();
    let counted = queue.past.groups.map(|groups| if is_late && groups > 0.0 { groups } else { f64::MAX });
    let outcome = Reading {
        excuse: queue.excuse.filter(|excuse| excuse.state != Healthy::Retrying),
        ..Reading::new(queue.case, Signal::BusyGroups, &counted)
    }
    .judge(|groups| format!("only {groups} FIFO groups are busy behind a late backlog"), "Check the group key.");
    let report = outcome.report.clone().map(|report| Report { since: report.since.max(queue.onset), ..report });
    Outcome {
        recovery: any_of(
            "groups are busy, or nothing waits",
            [
                above(
                    "busy groups",
                    queue.past.groups.recent(2).low(),
                    queue.case.policy.levels(Signal::BusyGroups).first().unwrap_or(0.0),
                ),
                queue.has_caught_up(),
            ],
        ),
        report,
        ..outcome
    }
    .awaiting(Aspect::EarlierDays)
}

pub fn noisy_groups(queue: &Queue) -> Outcome {
    let frame = &queue.past.frame;
    let noisy = frame.zero_with(Metric::NoisyGroups, &frame.latest(Metric::Visible));
    Reading { is_overtaken: queue.is_overtaken, ..Reading::new(queue.case, Signal::NoisyGroups, &noisy) }
        .judge(|groups| format!("tenants classed as noisy: {groups}"), "Check the quiet tenants' age.")
}

pub fn gauges(queue: &Queue) -> Vec<Gauge> {
    let (past, policy) = (&queue.past, queue.case.policy);
    let gauge = |signal, value: f64| Gauge::new(signal, known(value), policy.levels(signal));
    let in_flight =
        queue.case.resource.counts.and_then(|counts| counts.in_flight).map_or(f64::NAN, |count| count as f64);
    let mut gauges = vec![
        Gauge::new(Signal::OldestAge, known(queue.age_now()), queue.levels),
        gauge(
            Signal::Divergence,
            if queue.are_failures_overtaken() { f64::NAN } else { past.divergences(1, 1.0).latest() },
        ),
        gauge(Signal::InFlight, in_flight / policy.in_flight_limit()),
    ];
    if queue.settings.fifo {
        gauges.push(gauge(Signal::BusyGroups, past.groups.recent(5).latest()));
    } else if past.frame.has_points(Metric::NoisyGroups) {
        gauges.push(gauge(Signal::NoisyGroups, past.frame.latest(Metric::NoisyGroups).recent(5).latest()));
    }
    gauges
}
