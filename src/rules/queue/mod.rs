//! Judges a queue that is not a dead-letter queue.

mod backlog;
mod fifo;
mod forecast;
mod healthy;
mod repeats;
mod rhythm;
mod stalls;
#[cfg(test)]
mod tests;
mod view;

use view::{ENOUGH, Queue};

use super::{
    Assessment, Case,
    minutes::{Span, known},
    retention::Exposure,
    silence,
    threshold::Reading,
};
use crate::model::{
    Finding, Healthy, MINUTE, Metric, QueueSettings, Resource, Rule, Series, Severity, Signal, Time, Vitals,
};

/// In order of precedence: a queue is given the first that fits.
const CAUSES: [fn(&Queue) -> Option<Finding>; 16] = [
    stalls::trigger_off,
    stalls::inflight_ceiling,
    stalls::consumers_stopped,
    stalls::lambda_throttled,
    fifo::fifo_blocked,
    repeats::not_deleting,
    repeats::lease_too_short,
    repeats::retry_churn,
    repeats::poison_loop,
    backlog::fifo_few_groups,
    backlog::noisy_tenant,
    backlog::concurrency_capped,
    backlog::consumers_slow,
    backlog::producer_surge,
    backlog::falling_behind,
    |queue| silence::producers_silent(queue.case, &queue.sent, Metric::Sent),
];

pub fn assess(case: Case) -> Assessment {
    let unread = QueueSettings::default();
    let queue = Queue::new(case, case.resource.queue().unwrap_or(&unread));
    let cause = CAUSES.iter().find_map(|cause| cause(&queue));
    let rule = cause.as_ref().map(|cause| cause.rule);
    let healthy = if cause.is_none() { healthy::state(&queue) } else { None };
    let forecast = forecast::of(&queue, rule, healthy);
    let holds_work = case.resource.counts.is_some_and(|counts| counts.backlog() > Some(0));
    let has_traffic =
        !queue.frame.has_gone_quiet() && queue.sent.with(&queue.received, f64::max).recent(30).peak() > 0.0;
    let mut assessment = Assessment {
        findings: cause.into_iter().collect(),
        healthy,
        forecast,
        vitals: vitals(&queue),
        usual: queue.usual,
        lively: has_traffic || holds_work || case.live().delayed > Some(0),
        wants_earlier_days: rule.is_some_and(|rule| depends_on_the_hour(&queue, rule)),
        unpublished: holds_work && queue.frame.has_gone_quiet(),
        ..Assessment::default()
    };
    let exposure = Exposure {
        ages: &queue.age,
        retention: queue.settings.retention.into(),
        first_loss_at: forecast.first_loss_at,
        surplus: queue.incoming - queue.outgoing,
    };
    assessment.findings.extend(exposure.findings(case));
    add_gauges(&mut assessment, &queue, rule);
    assessment
}

/// The share of receives that ended in no delete, minute by minute.
pub fn divergence_history(resource: &Resource) -> Series {
    let (world, policy, settings) = Default::default();
    let queue = Queue::new(Case { resource, world: &world, policy: &policy, now: Time::default() }, &settings);
    let shares = queue.divergences(resource.verdict.cause().map(|cause| cause.rule), 1.0);
    Series::new(shares.back(shares.len()), MINUTE, shares.iter().copied().map(known))
}

/// Whether a cause could turn out to be something that happens at this hour every day.
fn depends_on_the_hour(queue: &Queue, rule: Rule) -> bool {
    let never_polled = queue.polls.peak() == 0.0 || rhythm::duty(queue) < 0.5;
    matches!(rule, Rule::ProducersSilent | Rule::ProducerSurge) || (rule == Rule::ConsumersStopped && never_polled)
}

fn vitals(queue: &Queue) -> Vitals {
    let published = |value: f64| known(value).filter(|_| !queue.frame.has_gone_quiet());
    let live = queue.case.resource.counts.unwrap_or_default();
    Vitals {
        age: published(queue.age.latest()),
        age_trend: published(queue.age.trend()),
        waiting: live.visible.map(|count| count as f64),
        in_flight: live.in_flight.map(|count| count as f64),
        incoming: published(queue.incoming / 60.0),
        received: published(queue.received.rate() / 60.0),
        outgoing: published(queue.outgoing / 60.0),
        ..Vitals::default()
    }
}

fn add_gauges(assessment: &mut Assessment, queue: &Queue, cause: Option<Rule>) {
    let (case, healthy, vitals) = (queue.case, assessment.healthy, assessment.vitals);
    let age_at_most = match healthy {
        Some(Healthy::Scheduled | Healthy::Draining | Healthy::LongJobs | Healthy::Retrying) => Severity::Info,
        _ if cause == Some(Rule::NoisyTenant) && backlog::is_noise_contained(queue) => Severity::Warning,
        _ => Severity::Critical,
    };
    let age = Reading::new(case, Signal::OldestAge, &queue.age);
    assessment.add(Reading { value: vitals.age, levels: queue.age_levels, at_most: age_at_most, ..age }.judge(case));

    let shares = queue.divergences(cause, ENOUGH);
    let explained = cause.is_none() && queue.has_stopped_failing();
    let at_most = if explained { Severity::Info } else { Severity::Critical };
    let value = known(shares.recent(1).latest()).or_else(|| known(queue.divergence_at(0, 1.0)));
    let value = value.filter(|_| !queue.frame.has_gone_quiet());
    assessment.add(Reading { value, at_most, ..Reading::new(case, Signal::Divergence, &shares) }.judge(case));

    let limit = case.policy.in_flight_limit();
    let shares = queue.in_flight.map(|count| count / limit);
    let value = vitals.in_flight.map(|count| count / limit);
    assessment.add(Reading { value, is_live: true, ..Reading::new(case, Signal::InFlight, &shares) }.judge(case));

    if queue.settings.fifo {
        // Few busy groups matter only while work waits behind them.
        let counted = queue.groups.map(|groups| if queue.is_late() && groups > 0.0 { groups } else { f64::NAN });
        let reading = Reading::new(case, Signal::BusyGroups, &counted);
        assessment.add(Reading { value: known(queue.groups.latest()), at_most: age_at_most, ..reading }.judge(case));
    } else if case.resource.metrics.get(Metric::NoisyGroups).is_some_and(|noisy| noisy.latest().is_some()) {
        assessment.add(Reading::new(case, Signal::NoisyGroups, &queue.noisy).judge(case));
    }
}
