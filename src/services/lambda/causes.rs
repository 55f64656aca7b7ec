//! What can be wrong with a Lambda consumer, whether of a queue or a stream.

use std::collections::BTreeMap;

use crate::{
    model::{
        Endpoint, Mapping, Metric, Mode, Remedy, Time,
        units::{count, duration, percent},
    },
    rules::{Case, Condition, Harm, Outcome, Report, above, all_of, any_of, at_least, below, holds, when},
    signals::{Failures, Frame, MINUTE, Measure, Minutes, Span},
};

/// The least and the most that a mapping takes as its maximum concurrency.
const LOWEST_CAP: u32 = 2;
pub const HIGHEST_CAP: u32 = 1000;
/// The most invocations at once that one mapping makes without provisioned pollers.
pub const MOST_POLLERS: u32 = 1250;
/// The most functions that are named as holding the account's concurrency.
const MOST_HOLDERS: usize = 3;
/// With at most this many retries, as many errors in a minute may well be one batch's last tries.
const FEW_RETRIES: u32 = 3;
const SOME_FAILING: f64 = 0.01;
/// A function is throttled when this share of its invocations is refused, for this many seconds.
const THROTTLED: f64 = 0.05;
const THROTTLED_FOR: f64 = MINUTE;
/// With this share of invocations failing for this many seconds, a batch runs out of its few retries.
const MOSTLY_FAILING: f64 = 0.5;
const FAILING_FOR: f64 = 3.0 * MINUTE;
/// The minutes over which a function's errors and run times are quoted.
const QUOTED_MINUTES: usize = 10;

fn series(frame: &Frame, mapping: &Mapping, metric: Metric) -> Minutes {
    frame.complete(metric.of(&mapping.function))
}

fn reserved(case: Case, mapping: &Mapping) -> Option<u32> {
    case.resource.function(&mapping.function)?.reserved_concurrency
}

pub fn concurrency(frame: &Frame, mapping: &Mapping) -> Minutes {
    series(frame, mapping, Metric::Concurrency)
}

/// Whether the mapping is disabled, or its function has no concurrency to run with.
pub fn is_off(case: Case, mapping: &Mapping) -> bool {
    mapping.is_disabled() || reserved(case, mapping) == Some(0)
}

pub fn off_report(case: Case, mapping: &Mapping, since: Time, harm: Harm) -> Report {
    let function = &mapping.function;
    if mapping.is_disabled() {
        Report::new(harm, since, format!("the trigger of {function} is disabled"))
            .because(mapping.modified.map(|at| format!("the mapping last changed {} ago", duration(case.now - at))))
            .advise(if mapping.was_changed_by_lambda {
                "Lambda turned it off, so check that the source and the function's role still exist. Then enable it."
            } else {
                "Check that it was not turned off on purpose, then enable it."
            })
            .remedy(Remedy::EnableMapping(mapping.uuid.clone()))
    } else {
        Report::new(harm, since, format!("{function} has a reserved concurrency of 0, so it cannot run"))
            .advise("Check that it was not stopped on purpose, then lift the reservation.")
            .remedy(Remedy::Unreserve(function.clone()))
    }
}

/// The share of one function's invocations that were refused.
pub struct Throttling<'a> {
    case: Case<'a>,
    mapping: &'a Mapping,
    shares: Minutes,
    peak_concurrency: f64,
}

impl<'a> Throttling<'a> {
    pub fn of(case: Case<'a>, frame: &Frame, mapping: &'a Mapping) -> Self {
        let shares = series(frame, mapping, Metric::FunctionThrottles)
            .with(&series(frame, mapping, Metric::Invocations), |refused, ran| refused / (refused + ran).max(1.0));
        Self { case, mapping, shares, peak_concurrency: concurrency(frame, mapping).recent(5).peak() }
    }

    pub fn seconds(&self) -> f64 {
        self.shares.lasted(|share| share >= THROTTLED)
    }

    pub fn is_throttled(&self) -> Condition {
        at_least("time with invocations throttled", self.seconds(), THROTTLED_FOR).seconds()
    }

    pub fn has_eased(&self) -> Condition {
        below("the share of invocations throttled", self.shares.recent(2).peak(), THROTTLED).share()
    }

    pub fn report(&self, harm: Harm) -> Report {
        let (mapping, reserved) = (self.mapping, reserved(self.case, self.mapping));
        let summary =
            format!("{} of invocations of {} are throttled", percent(self.shares.recent(3).mean()), mapping.function);
        let report = Report::new(harm, self.shares.since(|share| share >= THROTTLED), summary)
            .because(reserved.map(|reserved| format!("its reserved concurrency is {reserved}")))
            .because(format!("it peaked at {} at once", count(self.peak_concurrency)));
        if self.case.resource.function(&mapping.function).is_some()
            && reserved.is_none()
            && self.case.world.mode != Mode::Past
        {
            return report
                .because("it has no reservation, so the account's shared concurrency has run out".to_owned())
                .because(holders(self.case))
                .advise(
                    "Reserve concurrency for it, limit the functions that hold the pool, or raise the account's quota.",
                );
        }
        if self.case.resource.id.kind.is_stream() {
            return report.advise("Give the function more concurrency: its shards wait while it is throttled.");
        }
        if mapping.has_provisioned_pollers {
            return report.advise("Throttled deliveries use up receives. Lower the mapping's provisioned pollers, or give the function more concurrency.");
        }
        let cap = reserved.filter(|&reserved| reserved >= LOWEST_CAP);
        report
            .advise(
                "Throttled deliveries use up receives. Cap the mapping, not the function, and raise both if you can.",
            )
            .remedy(cap.map(|cap| Remedy::CapMapping { uuid: mapping.uuid.clone(), concurrency: cap.min(HIGHEST_CAP) }))
    }
}

/// The watched functions of this account and Region that run the most at once.
fn holders(case: Case) -> Option<String> {
    let neighbours = case.world.iter().filter(|it| it.id.scope == case.resource.id.scope && !it.mappings.is_empty());
    let peak = |source, mapping| {
        Measure::from(concurrency(&Frame::sparse(source), mapping).recent(QUOTED_MINUTES).peak()).get()
    };
    let peaks = neighbours
        .flat_map(|it| it.mappings.iter().filter_map(move |mapping| Some((&mapping.function, peak(it, mapping)?))));
    let mut peaks = Vec::from_iter(peaks.collect::<BTreeMap<_, _>>());
    peaks.sort_by(|a, b| b.1.total_cmp(&a.1));
    let named: Vec<_> =
        peaks.iter().take(MOST_HOLDERS).map(|(name, peak)| format!("{name} {}", count(*peak))).collect();
    (!named.is_empty()).then(|| format!("of the watched functions, these hold most: {}", named.join(", ")))
}

/// A stream mapping that gives up on its batches. Its lag stays low, because it moves on.
pub fn discarded(frame: &Frame, mapping: &Mapping) -> Outcome {
    let of_mapping = |metric: Metric| frame.complete(metric.of(&mapping.uuid));
    let (failed, tried) = if mapping.has_metrics {
        (of_mapping(Metric::MappingFailed), of_mapping(Metric::MappingInvoked))
    } else {
        (series(frame, mapping, Metric::FunctionErrors), series(frame, mapping, Metric::Invocations))
    };
    let shares = failed.with(&tried, |failed, tried| if tried > 0.0 { failed / tried } else { f64::NAN });
    let dropped = Failures::of(frame, &of_mapping(Metric::MappingDropped), &tried);
    let dropped_total = if mapping.has_metrics { dropped.total } else { 0.0 };
    let diverted = Failures::of(frame, &of_mapping(Metric::MappingDiverted), &tried);
    let diverted_total = if mapping.has_metrics { diverted.total.max(0.0) } else { 0.0 };
    let is_its_own = mapping.has_metrics || !mapping.shares_function || mapping.problem.is_some();
    let lasted = shares.before(shares.run(f64::is_nan)).lasted(|share| share >= MOSTLY_FAILING);
    let failing_for = if tried.recent(2).total() == 0.0 { 0.0 } else { lasted };
    let giving_up = all_of(
        "batches run out of retries",
        [
            holds("its retries or its record age are limited", mapping.retries_limited),
            holds("the failures are this mapping's own", is_its_own),
            at_least("time with most invocations failing", failing_for, FAILING_FOR).seconds(),
        ],
    );
    // With no failure destination, Lambda does not count what it discards.
    let tries =
        mapping.max_retries.filter(|&retries| retries <= FEW_RETRIES && mapping.on_failure.is_none() && is_its_own);
    let uncounted = [
        at_least(
            "failures a minute, against a batch's tries",
            failed.sustained(),
            tries.map_or(f64::INFINITY, |it| f64::from(it + 1)),
        ),
        at_least("the share of invocations that fail", shares.sustained(), SOME_FAILING).share(),
    ];
    let uncounted = all_of("a few batches use up their tries", uncounted);
    let (is_sure, is_suspected) = (dropped_total > 0.0 || giving_up.is_met() || tries == Some(0), uncounted.is_met());
    let ways = [
        above("records dropped", dropped_total, 0.0),
        above("records sent to its failure destination", diverted_total, 0.0),
        giving_up,
        uncounted,
    ];
    when([any_of("batches are given up on", ways)])
        .until(all_of(
            "batches succeed",
            [
                below("the share of invocations that fail", shares.recent(2).peak(), MOSTLY_FAILING / 2.0).share(),
                below("records dropped or diverted", dropped_total + diverted_total, 1.0),
                holds("few fail", !is_suspected),
            ],
        ))
        .then(|| {
            let counted = [&dropped, &diverted].into_iter().find(|it| mapping.has_metrics && it.total > 0.0);
            let since = counted.map_or_else(|| shares.since(|share| share >= SOME_FAILING), |it| it.since);
            let kept = mapping.on_failure.as_ref().filter(|_| dropped_total == 0.0);
            Report::new(
                Harm::losing_if(kept.is_none() && is_sure),
                since,
                format!("{} fails, and its batches are given up on", mapping.function),
            )
            .because(
                (dropped_total > 0.0).then(|| format!("Lambda counts {} records as dropped", count(dropped_total))),
            )
            .because(
                (diverted_total > 0.0)
                    .then(|| format!("{} went to its failure destination in 10m", count(diverted_total))),
            )
            .because(mapping.problem.as_ref().map(|problem| format!("the mapping reports {problem}")))
            .because(kept.map_or("nothing keeps them".into(), |to: &Endpoint| format!("{to} is told which they were")))
            .advise("Fix the function, then read the skipped records again while the stream still holds them.")
        })
}

/// The longest recent run of any consuming function, in seconds.
pub fn longest_run(case: Case, frame: &Frame) -> f64 {
    let longest = |mapping| series(frame, mapping, Metric::FunctionDuration).recent(QUOTED_MINUTES).peak();
    case.resource.mappings.iter().map(longest).fold(f64::NAN, f64::max)
}

/// Evidence from the first of some mappings whose function is failing.
pub fn errors<'a>(frame: &Frame, mappings: impl IntoIterator<Item = &'a Mapping>) -> Option<String> {
    mappings.into_iter().find_map(|mapping| {
        let total = |metric| series(frame, mapping, metric).recent(QUOTED_MINUTES).total();
        let (share, function) = (total(Metric::FunctionErrors) / total(Metric::Invocations), &mapping.function);
        let counted =
            (share > 0.0).then(|| format!("{} of invocations of {function} end in an error", percent(share.min(1.0))));
        counted.or_else(|| Some(format!("the mapping of {function} reports {}", mapping.problem.as_ref()?)))
    })
}
