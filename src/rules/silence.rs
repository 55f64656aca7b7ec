//! Producers that have stopped sending to a queue or a stream.

use super::{Case, Harm, Outcome, Report, above, at_least, lasted, when};
use crate::{
    model::{Aspect, Metric, Resource, Settings, Time, units::rate},
    signals::{Frame, MINUTE, Measure, Minutes, Span, baseline::allowed, traffic},
};

/// The minutes before the silence that give the usual rate.
const USUAL_MINUTES: usize = 30;
/// Under this many a minute, a silence is too likely to be chance.
const STEADY_RATE: f64 = 10.0;
/// Traffic that dwindled to under this many a minute, in its last five minutes, did not stop abruptly.
const LAST_RATE: f64 = 5.0;
/// A silence is odd from this many seconds, and never an alert before the next.
const ODD: f64 = 2.0 * MINUTE;
const SHORTEST: f64 = 5.0 * MINUTE;
/// The shortest silence that is an alert when no earlier days are known.
const SHORTEST_WITHOUT_HISTORY: f64 = 15.0 * MINUTE;

/// What counts the failures of each kind that can feed a queue.
const FAILURES: [Metric; 3] = [Metric::DeliveriesFailed, Metric::RuleFailures, Metric::PipeFailures];

/// `sent` includes the minute being counted. `metric` names it among the earlier days' series.
pub fn producers_silent(case: Case, sent: &Minutes, metric: Metric) -> Outcome {
    let unpublished = sent.run(f64::is_nan).min(1);
    let sent = &Minutes { end: sent.back(unpublished), values: sent.before(unpublished).into() };
    let silent = sent.run(|sent| sent == 0.0);
    let (earlier, since) = (sent.before(silent), sent.back(silent));
    let usual = earlier.recent(USUAL_MINUTES).median();
    let by_the_minute = case.resource.earlier_traffic.as_ref().and_then(|days| days.get(metric));
    let days = by_the_minute.or(case.resource.hours(metric)).filter(|_| silent > 0);
    let over_days = days.and_then(|days| traffic::routine_pause(days, since));
    // Only the minutes since `expected_from` are missed: before that, a night or a weekend was routine.
    let is_expected = |at: Time| days.and_then(|days| traffic::expected_rate(days, at)).is_none_or(|rate| rate > 0.0);
    let missed = (1..=silent).take_while(|&back| is_expected(sent.back(back))).count();
    let routine = over_days.unwrap_or(0.0).max(earlier.longest_run(|sent| sent == 0.0) as f64 * MINUTE);
    let needed = allowed(routine).max(if over_days.is_some() { SHORTEST } else { SHORTEST_WITHOUT_HISTORY });
    when([
        lasted(
            "time with nothing sent",
            Measure::from(sent.recent(1).latest()).map(|_| missed as f64 * MINUTE),
            ODD.max(routine + MINUTE),
            needed,
        ),
        at_least("the usual number a minute", usual, STEADY_RATE),
        at_least("the number a minute just before", earlier.recent(5).mean(), LAST_RATE),
    ])
    .until(above("sent in the latest minute", sent.recent(1).total(), 0.0))
    .awaiting(Aspect::EarlierTraffic)
    .then(|| {
        let suspects = upstream_suspects(case);
        let (summary, advice) = match suspects.first() {
            Some(suspect) => (format!("nothing is being sent: {suspect}"), format!("Start upstream: {suspect}.")),
            None => (
                "nothing is being sent".into(),
                "Look upstream: the senders, their topic or rule, the resource policy and KMS.".into(),
            ),
        };
        let report = Report::new(Harm::NotYet, since, summary).because(format!("{} was usual", rate(usual)));
        suspects.into_iter().skip(1).fold(report, Report::because).advise(advice)
    })
}

fn upstream_suspects(case: Case) -> Vec<String> {
    let suspect = |producer: &Resource| {
        let trouble = match producer.settings.as_deref() {
            Some(Settings::Rule(rule)) if rule.enabled == Some(false) => "is disabled",
            Some(Settings::Pipe(pipe)) if pipe.is_halted() => "is stopped",
            _ if FAILURES
                .iter()
                .any(|&metric| Frame::sparse(producer).complete(metric).recent(USUAL_MINUTES).total() > 0.0) =>
            {
                "has failing deliveries"
            }
            _ => return None,
        };
        Some(format!("{} {} {trouble}", producer.id.kind, producer.label))
    };
    case.watched(case.resource.producers()).filter_map(suspect).collect()
}
