//! Causes that lie with a Lambda consumer, whether of a queue or a stream.

use super::{
    Case,
    frame::Frame,
    minutes::{Minutes, Span},
};
use crate::model::{
    Finding, Mapping, Metric, Remedy, Rule, Severity, Time,
    units::{count, duration, percent},
};

/// The finding, if every mapping is off. The caller has seen work waiting unconsumed `since`.
pub fn trigger_off(case: Case, since: Time) -> Option<Finding> {
    let mappings = &case.resource.mappings;
    let is_starved = |mapping: &Mapping| reserved(case, mapping) == Some(0);
    let mapping =
        mappings.first().filter(|_| mappings.iter().all(|mapping| mapping.is_disabled() || is_starved(mapping)))?;
    let function = &mapping.function;
    let finding = |summary| Finding::new(Rule::TriggerOff, Severity::Critical, since, summary);
    Some(if mapping.is_disabled() {
        finding(format!("the trigger of {function} is disabled"))
            .because(mapping.modified.map(|at| format!("the mapping last changed {} ago", duration(case.now - at))))
            .advise("Check that it was not turned off on purpose, then enable it.")
            .remedy(Remedy::EnableMapping(mapping.uuid.clone()))
    } else {
        finding(format!("{function} has a reserved concurrency of 0, so it cannot run"))
            .advise("Check that it was not stopped on purpose, then lift the reservation.")
            .remedy(Remedy::Unreserve(function.clone()))
    })
}

/// The finding, if a function is throttled. The caller has seen that it has an effect.
pub fn throttled(case: Case, frame: &Frame, severity: Severity) -> Option<Finding> {
    case.resource.mappings.iter().find_map(|mapping| {
        let shares = throttled_shares(frame, mapping);
        let is_throttled = |share| share >= 0.05;
        (shares.run(is_throttled) >= 3).then(|| {
            let (function, reserved) = (&mapping.function, reserved(case, mapping));
            let summary = format!("{} of invocations of {function} are throttled", percent(shares.recent(3).mean()));
            let finding = Finding::new(Rule::LambdaThrottled, severity, shares.since(is_throttled), summary)
                .because(reserved.map(|reserved| format!("its reserved concurrency is {reserved}")))
                .because(format!("it peaked at {} at once", count(concurrency(frame, mapping).recent(5).peak())));
            if case.resource.queue().is_none() {
                return finding.advise("Give the function more concurrency: its shards wait while it is throttled.");
            }
            // Two is the least that a mapping accepts.
            let cap = reserved.filter(|&reserved| reserved >= 2);
            finding
                .advise("Throttled deliveries use up receives. Cap the mapping, not the function, and raise both if you can.")
                .remedy(cap.map(|cap| Remedy::CapMapping { uuid: mapping.uuid.clone(), concurrency: cap.min(1000) }))
        })
    })
}

pub fn throttled_shares(frame: &Frame, mapping: &Mapping) -> Minutes {
    let series = |metric: Metric| frame.complete(metric.of(&mapping.function));
    series(Metric::FunctionThrottles)
        .with(&series(Metric::Invocations), |throttles, ran| throttles / (throttles + ran).max(1.0))
}

pub fn concurrency(frame: &Frame, mapping: &Mapping) -> Minutes {
    frame.complete(Metric::Concurrency.of(&mapping.function))
}

/// The longest recent run of any consuming function, in seconds.
pub fn longest_run(case: Case, frame: &Frame) -> f64 {
    let longest = |function| frame.complete(Metric::FunctionDuration.of(function)).recent(10).peak();
    case.resource.function_names().into_iter().map(longest).fold(f64::NAN, f64::max)
}

/// Evidence from a consuming function that is failing.
pub fn errors(case: Case, frame: &Frame) -> Option<String> {
    let failing = case.resource.function_names().into_iter().find_map(|function| {
        let total = |metric: Metric| frame.complete(metric.of(function)).recent(10).total();
        let share = total(Metric::FunctionErrors) / total(Metric::Invocations);
        (share > 0.0).then(|| format!("{} of invocations of {function} end in an error", percent(share.min(1.0))))
    });
    let reported =
        |mapping: &Mapping| Some(format!("the mapping of {} reports {}", mapping.function, mapping.problem.as_ref()?));
    failing.or_else(|| case.resource.mappings.iter().find_map(reported))
}

fn reserved(case: Case, mapping: &Mapping) -> Option<u32> {
    case.resource.function(&mapping.function)?.reserved_concurrency
}
