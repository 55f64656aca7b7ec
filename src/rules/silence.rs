//! Producers that have stopped sending, or have not started when they usually do. It serves every kind.

use super::{Case, Harm, Outcome, Report, above, all_of, any_of, at_least, holds, lasted, when};
use crate::{
    model::{self, Aspect, HOUR, Metric, Resource, Series, SeriesKey, Settings, Time, units::rate},
    signals::{Frame, MINUTE, Measure, Minutes, Span, baseline::allowed, traffic},
};

/// The minutes before the silence that give the usual rate, and those that show whether it stopped abruptly.
const USUAL_MINUTES: usize = 30;
const LAST_MINUTES: usize = 5;
/// Under this many a minute, a silence is too likely to be chance.
const STEADY_RATE: f64 = 10.0;
/// Traffic that dwindled to under this many a minute did not stop abruptly.
const LAST_RATE: f64 = 5.0;
/// A silence is odd from this many seconds, and never an alert before the next.
const ODD: f64 = 2.0 * MINUTE;
const SHORTEST: f64 = 5.0 * MINUTE;
/// The shortest silence that is an alert when the routine is not known, or when traffic has not begun.
const SHORTEST_IN_DOUBT: f64 = 15.0 * MINUTE;
/// The most hours of missed traffic that are counted.
const MOST_HOURS: usize = 24;

/// What counts the failures of each kind that can feed a queue.
const FAILURES: [Metric; 3] = [Metric::DeliveriesFailed, Metric::RuleFailures, Metric::PipeFailures];

/// The start of the hours up to `end` in which traffic was expected. Before that, a night or a weekend was routine.
fn expected_from(days: &Series, since: Time, end: Time) -> Time {
    let starts = std::iter::successors(Some(end), |&at| Some((at - 1).floor(HOUR))).take(MOST_HOURS);
    let is_unexpected = |at: Time| at <= since || traffic::expected_rate(days, at - 1).is_some_and(|rate| rate <= 0.0);
    starts.into_iter().find(|&at| is_unexpected(at)).map_or(since, |at| at.max(since))
}

/// `sent` may include the minute being counted. `key` names it among the earlier days' series.
pub fn producers_silent(case: Case, sent: &Minutes, key: impl Into<SeriesKey>) -> Outcome {
    let (resource, unpublished) = (case.resource, sent.run(f64::is_nan).min(1));
    let sent = &Minutes { end: sent.back(unpublished), values: sent.before(unpublished).into() };
    let silent = sent.run(|sent| sent == 0.0);
    let earlier = sent.before(silent);
    // A resource at rest is only probed, and a probe that finds nothing lengthens the silence that was last read.
    let probed = resource.read(Aspect::Activity).succeeded.filter(|_| !resource.has_unread_traffic());
    let is_silent = silent > 0 || (earlier.points().next().is_none() && probed.is_some());
    let end = probed.filter(|_| is_silent).map_or(sent.end, |at| sent.end.max(at - ODD as model::Seconds));
    let days = resource.earlier_traffic.as_ref().and_then(|days| days.get(key)).filter(|_| is_silent);
    let last_sent =
        || days?.points().rfind(|&(_, count)| count > 0.0).map(|(at, _)| at + days.map_or(0, Series::period));
    let since = if earlier.total() > 0.0 { sent.back(silent) } else { last_sent().unwrap_or(sent.back(silent)) };
    let missed_from = days.map_or(since, |days| expected_from(days, since, end));
    let is_known = is_silent || sent.recent(1).latest() > 0.0;
    let missed = Measure::from(is_known.then_some(if is_silent { end.since(missed_from) as f64 } else { 0.0 }));

    let over_days = days.and_then(|days| traffic::routine_pause(days, since));
    // Hourly counts hide the pauses within an hour. The time before the first traffic is not one of those.
    let since_first = &earlier[earlier.iter().position(|&sent| sent > 0.0).unwrap_or(earlier.len())..];
    let routine = over_days.unwrap_or(0.0).max(since_first.longest_run(|sent| sent == 0.0) as f64 * MINUTE);
    let usual = earlier.recent(USUAL_MINUTES).median();
    let needed = allowed(routine).max(if over_days.is_some() { SHORTEST } else { SHORTEST_IN_DOUBT });
    let has_stopped = [
        lasted("time with nothing sent", missed, ODD.max(routine + MINUTE), needed),
        at_least("the usual number a minute", usual, STEADY_RATE),
        at_least("the number a minute just before", earlier.recent(LAST_MINUTES).mean(), LAST_RATE),
    ];
    let expected = days.and_then(|days| traffic::expected_rate(days, end - 1)).unwrap_or(0.0);
    let is_overdue = [
        at_least("time with nothing sent", missed, allowed(routine).max(SHORTEST_IN_DOUBT)).seconds(),
        at_least("the number a minute at this hour of other days", expected, STEADY_RATE),
    ];
    let is_disabled = matches!(resource.settings.as_deref(), Some(Settings::Rule(rule)) if rule.enabled == Some(false));
    let ways = [all_of("it has stopped", has_stopped), all_of("it is overdue", is_overdue)];
    let sent_lately = Measure::from(sent.recent(1).total());
    when([any_of("traffic is missing", ways), holds("it was not turned off", !is_disabled)])
        .until(any_of(
            "that is over",
            [above("sent in the latest minute", sent_lately, 0.0), holds("it was turned off", is_disabled)],
        ))
        .awaiting(Aspect::EarlierTraffic)
        .then(|| report(case, missed_from, usual.max(expected)))
}

/// The read that tells whether a silence which has outlasted the usual minutes is routine.
pub fn awaits(case: Case, sent: &Minutes) -> Option<Aspect> {
    let is_silent = sent.recent(USUAL_MINUTES / 2).peak() == 0.0 && !case.resource.is_glanced;
    (is_silent && !case.policy.is_off(model::Rule::ProducersSilent)).then_some(Aspect::EarlierTraffic)
}

fn report(case: Case, since: Time, usual: f64) -> Report {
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
}

fn upstream_suspects(case: Case) -> Vec<String> {
    let suspect = |producer: &Resource| {
        let has_failures = |metric| Frame::sparse(producer).complete(metric).recent(USUAL_MINUTES).total() > 0.0;
        let trouble = match producer.settings.as_deref() {
            Some(Settings::Rule(rule)) if rule.enabled == Some(false) => "is disabled",
            Some(Settings::Pipe(pipe)) if pipe.is_halted() => "is stopped",
            _ if FAILURES.into_iter().any(has_failures) => "has failing deliveries",
            _ => return None,
        };
        Some(format!("{} {} {trouble}", producer.id.kind, producer.label))
    };
    case.watched(case.resource.producers()).filter_map(suspect).collect()
}
