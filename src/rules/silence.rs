//! Producers that have stopped sending to a queue or a stream.

use super::{
    Case,
    minutes::{Minutes, Span},
};
use crate::model::{
    DAY, Finding, HOUR, MINUTE, Metric, Resource, Rule, Seconds, Settings, Severity, Time,
    units::{duration, rate},
};

/// The finding, if `sent` has stopped. `metric` names it among the earlier days' series.
pub fn producers_silent(case: Case, sent: &Minutes, metric: Metric) -> Option<Finding> {
    let silent = sent.run(|sent| sent == 0.0);
    let earlier = sent.before(silent);
    let usual = earlier.recent(30).mean();
    let was_steady =
        earlier.recent(30).count(|sent| sent > 0.0) >= 15 && usual >= 10.0 && earlier.recent(5).mean() >= 5.0;
    let is_new = silent >= 15 && silent >= 3 * earlier.longest_run(|sent| sent == 0.0) && was_steady;
    // The traffic that made it unusual leaves the history while the silence goes on.
    let standing = case.standing(Rule::ProducersSilent).filter(|_| silent >= 15);
    if !(is_new || standing.is_some()) || (standing.is_none() && is_quiet_hour(case, metric, usual)) {
        return None;
    }
    let since = standing.map_or(sent.back(silent), |finding| finding.since);
    let suspects = upstream_suspects(case);
    let advice = match suspects.first() {
        Some(suspect) => format!("Start upstream: {suspect}."),
        None => "Look upstream: the senders, their topic or rule, the resource policy and KMS.".into(),
    };
    let summary = format!("nothing has been sent for {}", duration(case.now - since));
    let summary = suspects.first().map_or(summary.clone(), |suspect| format!("{summary}: {suspect}"));
    let finding = Finding::new(Rule::ProducersSilent, Severity::Warning, since, summary)
        .because(was_steady.then(|| format!("{} was usual", rate(usual))));
    Some(suspects.into_iter().fold(finding, Finding::because).advise(advice))
}

/// Whether traffic also stopped about now on most earlier days, or on this day last week.
fn is_quiet_hour(case: Case, metric: Metric, usual: f64) -> bool {
    let Some(series) = case.resource.earlier_days.as_ref().and_then(|days| days.get(metric)) else { return false };
    let Some((first, _)) = series.points().next() else { return false };
    let trickle = 0.05 * usual * (series.period() / MINUTE) as f64;
    let quiet_at = |at: Time| [at, at + HOUR].iter().any(|&at| series.at(at).unwrap_or(0.0) <= trickle);
    let quiet_on = |days: Seconds| Some(case.now - days * DAY).filter(|&at| at >= first).map(quiet_at);
    let days: Vec<bool> = (1..=7).filter_map(quiet_on).collect();
    quiet_on(7) == Some(true) || (!days.is_empty() && 2 * days.iter().filter(|&&quiet| quiet).count() > days.len())
}

fn upstream_suspects(case: Case) -> Vec<String> {
    let suspect = |producer: &Resource| {
        let trouble = match producer.settings.as_deref() {
            Some(Settings::Rule(rule)) if rule.enabled == Some(false) => "is disabled".into(),
            _ => format!("reports {}", producer.verdict.cause()?.rule.words()),
        };
        Some(format!("{} {} {trouble}", producer.id.kind, producer.id.name))
    };
    case.watched(case.resource.producers()).filter_map(suspect).collect()
}
