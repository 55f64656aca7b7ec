//! Judges a dead-letter queue.

use super::{
    Assessment, Case,
    case::critical_if,
    frame::Frame,
    minutes::{Minutes, Span, known},
    retention::{self, CRITICAL_WITHIN, WARNING_WITHIN},
    threshold::Reading,
};
use crate::model::{
    Finding, Forecast, Healthy, Kind, MINUTE, Metric, Remedy, Resource, Rule, Seconds, Signal, Time, Vitals,
    units::{age, count, exact_duration, percent, roughly},
};

const ARRIVAL_WINDOW: Seconds = 15 * MINUTE;

pub fn assess(case: Case) -> Assessment {
    let (dlq, frame) = (case.resource, Frame::continuous(case.resource));
    let live = dlq.counts.unwrap_or_default();
    let depth = live.visible.map(|count| count as f64);
    let holds_work = depth > Some(0.0);
    let published = |value: f64| known(value).filter(|_| !frame.has_gone_quiet());
    let ages = frame.latest(Metric::OldestAge).despiked();
    let oldest = published(ages.latest()).filter(|&age| holds_work && age > 0.0);
    let expiry = oldest.and_then(|age| expiry(case, age + case.now.since(ages.end) as f64));
    let arrived = arrivals(dlq, case.now);
    let rate = |metric| published(frame.complete(metric).rate() / 60.0);
    let mut assessment = Assessment {
        healthy: dlq.redrive.as_ref().map(|_| Healthy::Redriving),
        forecast: Forecast { first_loss_at: expiry.map(|(soonest, _)| case.now + soonest), ..Forecast::default() },
        vitals: Vitals {
            age: published(ages.latest()),
            waiting: depth,
            in_flight: live.in_flight.map(|count| count as f64),
            incoming: rate(Metric::Sent),
            received: rate(Metric::Received),
            outgoing: rate(Metric::Deleted),
            arrivals: Some(arrived).filter(|&arrived| arrived > 0.0 || !holds_work || !frame.has_gone_quiet()),
            ..Vitals::default()
        },
        lively: holds_work || arrived > 0.0,
        unpublished: holds_work && frame.has_gone_quiet(),
        ..Assessment::default()
    };
    assessment.findings.extend((arrived >= 1.0).then(|| filling(case, &frame, arrived)));
    assessment.findings.extend(expiry.and_then(|expiry| expiring(case, expiry, ages.latest())));
    let depths = frame.latest(Metric::Visible);
    let (gauge, finding) =
        Reading { value: depth, is_live: true, ..Reading::new(case, Signal::DlqDepth, &depths) }.judge(case);
    assessment.add((
        gauge,
        finding.map(|finding| finding.because(sources(dlq)).because(progress(dlq)).remedy(redrive(case))),
    ));
    assessment
}

/// Dead letters in the last quarter of an hour. A DLQ's sent count leaves them out, so they come from its depth.
pub fn arrivals(dlq: &Resource, now: Time) -> f64 {
    let frame = Frame::continuous(dlq);
    let start = now - ARRIVAL_WINDOW;
    let minutes = (frame.end.since(start) / MINUTE) as usize;
    let (visible, deleted) = (frame.complete(Metric::Visible), frame.complete(Metric::Deleted));
    // In-flight messages count before and not after, so that neither a peek nor a phantom is an arrival.
    let held = visible.with(&frame.complete(Metric::InFlight), |visible, in_flight| visible + in_flight);
    let live_lows = dlq.lows.iter().filter(|(at, _)| *at >= start).map(|&(_, low)| low as f64);
    let lowest = live_lows.fold(held.recent(minutes).low(), f64::min);
    let grown = dlq.counts.and_then(|counts| counts.visible).map_or(f64::NAN, |now| now as f64) - lowest;

    // A maximum may be from either end of its minute, so deletes are lined up both ways and the lesser is taken.
    let change = visible.latest() - held.recent(minutes).points().next().unwrap_or(f64::NAN);
    let span = minutes.saturating_sub(1);
    let consumed = change + deleted.recent(span).total().min(deleted.before(1).recent(span).total());
    let consumed =
        if consumed > -0.1 * change && span > 0 && deleted.recent(span).total() > 0.0 { consumed } else { 0.0 };
    grown.max(consumed).max(0.0)
}

fn filling(case: Case, frame: &Frame, arrived: f64) -> Finding {
    let dlq = case.resource;
    let sent = |source: &Resource| source.verdict.vitals.incoming.map(|rate| rate * ARRIVAL_WINDOW as f64);
    let traffic: f64 = case.watched(dlq.dead_letter_sources()).filter_map(sent).sum();
    let share = known(arrived / traffic).filter(|_| traffic >= 50.0);
    let depths = frame.complete(Metric::Visible);
    let rises = Minutes { end: depths.end, values: depths.windows(2).map(|pair| pair[1] - pair[0]).collect() };
    let since = rises.lately().map_or(case.now, |(_, began)| began);
    let summary = format!("{} dead-lettered in the last 15m", count(arrived));
    Finding::new(Rule::DlqFilling, critical_if(share > Some(0.01)), since, summary)
        .because(share.map(|share| format!("that is {} of the source's traffic", percent(share.min(1.0)))))
        .because(sources(dlq))
        .advise(match redrive(case) {
            Some(_) => "Fix what fails first, then redrive at a rate that the consumers can take.",
            None => "Fix what fails, then send them again yourself: SQS redrives only to a source queue.",
        })
        .remedy(redrive(case))
}

/// The soonest and the latest that the oldest message can expire, in seconds from now.
fn expiry(case: Case, age: f64) -> Option<(Seconds, Seconds)> {
    let settings = case.resource.queue()?;
    let latest = f64::from(settings.retention) - age;
    // A standard message keeps its first send time; a FIFO message starts again.
    let time_in = |source: &Resource| {
        let queue = source.queue().filter(|_| !settings.fifo)?;
        let attempts = f64::from(queue.visibility_timeout) * f64::from(queue.redrive.as_ref()?.max_receives);
        Some((f64::from(queue.delay) + attempts + source.verdict.vitals.age.unwrap_or(0.0)).min(queue.retention.into()))
    };
    let in_source = case.watched(case.resource.dead_letter_sources()).filter_map(time_in).fold(0.0, f64::max);
    Some(((latest - in_source).max(0.0) as Seconds, latest.max(0.0) as Seconds))
}

fn expiring(case: Case, (soonest, latest): (Seconds, Seconds), oldest: f64) -> Option<Finding> {
    let retention = exact_duration(case.resource.queue()?.retention.into());
    (soonest < WARNING_WITHIN).then(|| {
        let (from, to) = (roughly(soonest), roughly(latest));
        let when = if from == to { from } else { format!("{from} to {to}") };
        let remedy = retention::remedy(case);
        let advice = if remedy.is_some() {
            "Raise retention, export them or redrive them."
        } else {
            "Export or redrive them: retention is at its maximum."
        };
        Finding::new(
            Rule::DlqExpiring,
            critical_if(soonest < CRITICAL_WITHIN),
            case.now,
            format!("dead letters start to expire in {when}"),
        )
        .because(format!("the oldest arrived {} ago, and retention is {retention}", age(oldest)))
        .because((soonest < latest).then(|| "time spent in the source queue counts too, and is estimated".into()))
        .advise(advice)
        .remedy(remedy.or_else(|| redrive(case)))
    })
}

fn sources(dlq: &Resource) -> String {
    let names: Vec<&str> = dlq.dead_letter_sources().map(|source| source.name.as_str()).collect();
    format!("from {}", names.join(", "))
}

fn progress(dlq: &Resource) -> Option<String> {
    let redrive = dlq.redrive.as_ref()?;
    let total = redrive.total.map(|total| format!(" of {}", count(total as f64)));
    Some(format!("a redrive has moved {}{}", count(redrive.moved as f64), total.unwrap_or_default()))
}

/// A redrive at a quarter of the consumers' throughput. It works only if every source is a queue.
fn redrive(case: Case) -> Option<Remedy> {
    let dlq = case.resource;
    let throughput: f64 =
        case.watched(dlq.dead_letter_sources()).filter_map(|source| source.verdict.vitals.outgoing).sum();
    (dlq.redrive.is_none() && dlq.dead_letter_sources().all(|source| source.kind == Kind::Queue))
        .then(|| Remedy::Redrive { per_second: (throughput / 4.0).clamp(1.0, 500.0) as u32 })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Metric::*, Remedy, Rule, Severity, State},
        rules::testing::*,
    };

    #[test]
    fn arrivals_are_seen_while_the_sent_count_stays_zero() {
        let verdict = dlq().series(Visible, "0*50 0..200*10").series(Sent, "0*60").verdict();
        assert_eq!(verdict.finding(Rule::DlqFilling).unwrap().severity, Severity::Critical);
        assert_eq!(verdict.finding(Rule::DlqFilling).unwrap().remedy, Some(Remedy::Redrive { per_second: 2 }));
    }

    #[test]
    fn a_consumer_that_holds_the_depth_at_zero_hides_nothing() {
        let verdict = dlq().series(Visible, "0*60").series(Deleted, "0*50 2*10").verdict();
        assert_eq!(rules(&verdict), [Rule::DlqFilling]);
    }

    #[test]
    fn old_contents_and_a_redrive_are_only_depth() {
        assert_eq!(
            rules(&dlq().series(Visible, "40*60").series(OldestAge, "9000..12540*60").verdict()),
            [Rule::DlqDepth]
        );
        let redriven = dlq().series(Visible, "1000*55 900..500*5").series(Deleted, "0*55 100*5");
        assert_eq!(rules(&redriven.verdict()), [Rule::DlqDepth]);
    }

    #[test]
    fn a_phantom_in_flight_message_is_no_alert() {
        assert_eq!(dlq().series(Visible, "0*60").series(InFlight, "0*58 1*2").verdict().state, State::Idle);
    }

    #[test]
    fn expiry_allows_for_the_time_in_the_source() {
        let verdict = dlq().series(Visible, "9*60").series(OldestAge, "338060..341600*60").verdict();
        assert_eq!(verdict.finding(Rule::DlqExpiring).unwrap().severity, Severity::Critical);
        assert_eq!(verdict.forecast.first_loss_at.unwrap() - now(), 345_600 - 341_600 - 60 - 5 * 30 - 2);
    }

    #[test]
    fn without_metrics_the_live_depth_is_still_judged() {
        let verdict = dlq().counts(3, 0).verdict();
        assert_eq!((verdict.state, rules(&verdict)), (State::Warning, vec![Rule::NoData, Rule::DlqDepth]));
    }
}
