//! Thresholds, diagnoses, forecasts and audit checks, as pure functions of a snapshot.

pub mod audit;
mod case;
mod dead_letters;
mod eventbridge;
mod frame;
mod kms;
mod lambda;
mod life;
mod minutes;
mod msk;
mod pattern;
mod policy;
mod queue;
mod retention;
mod sight;
mod silence;
mod sns;
mod stream;
#[cfg(test)]
mod testing;
mod threshold;

use case::{Assessment, Case};
pub use life::EASING;
pub use pattern::Pattern;
pub use policy::{Level, LevelsPatch, Policies, Policy, Tuning};
pub use queue::divergence_history;
use sight::Sights;

use crate::model::{Finding, Kind, Resource, Seconds, Signal, Snapshot, State, Verdict};

/// The verdict that follows `resource.verdict`. A finding clears once its rule has not matched for `easing`.
pub fn judge(resource: &Resource, world: &Snapshot, policy: &Policy, easing: Seconds) -> Verdict {
    let case = Case { resource, world, policy, now: world.now };
    let mut assessment = assess(case);
    let sights = Sights::of(case, &assessment);
    let previous = &resource.verdict;

    let matched = std::mem::take(&mut assessment.findings).into_iter().filter_map(|finding| policy.apply(finding));
    let standing: Vec<_> = previous.findings.iter().filter(|finding| !policy.is_off(finding.rule)).collect();
    let mut findings = life::advance(&standing, matched.collect(), &sights, case.now, easing);
    findings.extend(sights.no_data(case));
    findings.sort_by_key(|finding| finding.rule);

    let calm = if assessment.lively { State::Ok } else { State::Idle };
    let state = findings.iter().map(|finding| finding.severity.into()).fold(sights.floor(case, calm), State::max);
    assessment.gauges.iter_mut().for_each(|gauge| threshold::reconcile(gauge, &findings, &sights));
    let recovered = previous.state.is_trouble() && state < State::Unknown;
    let seen = sights.metrics_usable();
    Verdict {
        state,
        counts_sight: sights.counts,
        metrics_sight: sights.metrics,
        healthy: assessment.healthy.filter(|_| seen),
        forecast: if seen { assessment.forecast } else { previous.forecast },
        vitals: assessment.vitals,
        gauges: assessment.gauges,
        usual: assessment.usual,
        lively: assessment.lively,
        wants_earlier_days: assessment.wants_earlier_days,
        awaiting_since: sights.awaiting_since,
        recovered_at: if recovered { Some(case.now) } else { previous.recovered_at },
        findings,
    }
}

/// Whether new live counts differ enough from those last judged to change the verdict.
pub fn counts_matter(resource: &Resource, policies: &Policies) -> bool {
    let (vitals, live) = (resource.verdict.vitals, resource.counts.unwrap_or_default());
    let (waiting, held) = (live.visible.map(|count| count as f64), live.in_flight.map(|count| count as f64));
    let moved = |then: Option<f64>, now: Option<f64>| match then.zip(now) {
        Some((then, now)) if !resource.is_dead_letter_queue() && resource.verdict.lively => {
            (now - then).abs() > 20.0 + then / 10.0
        }
        _ => then != now,
    };
    let emptied = resource.verdict.state > State::Ok && live.is_empty();
    let near_limit = || {
        let policy = policies.of(&resource.id.name);
        let first = policy.levels(Signal::InFlight, 0.0).first().unwrap_or(1.0);
        held.unwrap_or(0.0).max(vitals.in_flight.unwrap_or(0.0)) >= 0.8 * first * policy.in_flight_limit()
    };
    emptied
        || moved(vitals.waiting, waiting)
        || moved(vitals.in_flight, held)
        || (held != vitals.in_flight && near_limit())
}

/// Whether the passing of time alone could have changed the verdict.
pub fn has_expired(resource: &Resource, world: &Snapshot) -> bool {
    let verdict = &resource.verdict;
    let eased = |finding: &Finding| finding.easing_since.is_some_and(|since| world.now - since >= EASING);
    verdict.awaiting_since.is_some() || verdict.findings.iter().any(eased) || sight::has_dimmed(resource, world)
}

fn assess(case: Case) -> Assessment {
    match case.resource.id.kind {
        Kind::Queue if case.resource.is_dead_letter_queue() => dead_letters::assess(case),
        Kind::Queue => queue::assess(case),
        Kind::Stream => stream::assess(case),
        Kind::Topic => sns::assess(case),
        Kind::Rule => eventbridge::assess_rule(case),
        Kind::Pipe => eventbridge::assess_pipe(case),
        Kind::ScheduleGroup => eventbridge::assess_schedule_group(case),
        Kind::ConsumerGroup => msk::assess(case),
        Kind::Kms => kms::assess(case),
    }
}
