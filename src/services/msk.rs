//! An MSK consumer group on one topic.

use super::{Chart, Service, Spec};
use crate::{
    model::{
        Aspect, Excuse, Forecast, Healthy,
        Metric::{OffsetLag, TimeLag},
        Operation, Resource, Rule, Seconds, Settings, Signal,
        Symptom::Late,
        Text, Trend, Vitals,
        units::{Unit, age, count, rate},
    },
    rules::{
        Assessment, Case, Condition, Harm, Outcome, Report, above, all_of, any_of, at_least, below, cause, holds, when,
    },
    signals::{Baseline, Frame, HOUR, MINUTE, Minutes, Span, known},
};

/// Fewer records behind than this is the lag of ordinary batching.
const SMALL_LAG: f64 = 1000.0;
/// This many records behind is far, where MSK gives no estimate of the time to drain.
const LARGE_LAG: f64 = 1_000_000.0;
/// A lag that drains within this many seconds is no trouble, however it moves.
const BRIEF: f64 = 60.0;
/// A lag is draining only if it will be gone within this many seconds.
const LONGEST_DRAIN: f64 = 3.0 * HOUR;
/// A lag is unusual at this many times its routine peak.
const OVER_ROUTINE: f64 = 1.5;
/// However small, a lag that only rises for this many seconds is of a group that commits nothing.
const STUCK: f64 = 15.0 * MINUTE;
/// The latest minutes are set against the earliest of the last ten.
const COMPARED: (usize, usize) = (3, 10);

/// The spaces are part of the names.
pub const DIMENSIONS: [&str; 3] = ["Cluster Name", "Consumer Group", "Topic"];

pub static CONSUMER_GROUP: Service = Service {
    namespace: "AWS/Kafka",
    specs: &[
        Spec::gauge(OffsetLag, "SumOffsetLag", "records behind"),
        // MSK's estimate of the time to drain, not an age.
        Spec::gauge(TimeLag, "EstimatedMaxTimeLag", "to drain"),
    ],

    dimensions: |group| DIMENSIONS.into_iter().zip(names(group)).collect(),
    routine: &[OffsetLag],
    list: Some(Operation::ListMetrics),
    charts: &[Chart::new("Lag", Unit::Count, &[OffsetLag]), Chart::new("Time", Unit::Seconds, &[TimeLag])],
    settings: |group| ["cluster", "group", "topic"].into_iter().zip(names(group).iter().map(Text::to_string)).collect(),
    console: |_| ("msk", "/clusters".into()),
    assess,
    ..Service::PLAIN
};

fn names(resource: &Resource) -> Vec<Text> {
    let Some(Settings::ConsumerGroup(group)) = resource.settings.as_deref() else { return Vec::new() };
    vec![group.cluster.clone(), group.group.clone(), group.topic.clone()]
}

struct Group<'a> {
    case: Case<'a>,
    has_gone_quiet: bool,
    lag: Minutes,
    /// MSK's estimate, in seconds.
    time_to_drain: f64,
    /// Seconds until the lag is gone at its present slope, if it is falling.
    drains_in: Option<f64>,
    /// The lag under which nothing is wrong, as for a sink that commits only when it closes a file.
    routine_lag: f64,
    /// For how many seconds the lag has stood without falling.
    stuck_for: f64,
}

fn assess(case: Case) -> Assessment {
    let rules = [
        cause(Rule::TriggerOff, Late, trigger_off),
        cause(Rule::LagVanished, Late, lag_vanished),
        cause(Rule::LagGrowing, Late, lag_growing),
        cause(Rule::GroupBehind, Late, group_behind),
    ];
    let frame = Frame::continuous(case.resource);
    let (lag, (latest, span)) = (frame.measured(OffsetLag), COMPARED);
    let behind = lag.recent(5).latest();
    let is_falling = behind >= SMALL_LAG && lag.recent(latest).peak() < lag.recent(span).before(span - latest).low();
    let drains_in = known(MINUTE * behind / -lag.recent(span).slope()).filter(|&seconds| is_falling && seconds > 0.0);
    let unfallen = lag.array_windows().rev().take_while(|&&[before, after]| before > 0.0 && after >= before).count();
    let stuck_for = if lag.recent(unfallen + 1).change() > 0.0 { unfallen as f64 * MINUTE } else { 0.0 };
    let baseline = Baseline::of(case.resource.hours(OffsetLag), &lag, case.now);
    let onset = baseline.climbing_since().unwrap_or(case.now).min(lag.back(unfallen));
    let group = Group {
        routine_lag: OVER_ROUTINE * baseline.before(onset).routine(),
        stuck_for,
        case,
        has_gone_quiet: frame.has_gone_quiet,
        time_to_drain: frame.measured(TimeLag).recent(5).latest(),
        lag,
        drains_in,
    };
    let assessment = Assessment {
        healthy: group.excuse().map(|excuse| excuse.state),
        forecast: Forecast {
            drained_at: drains_in.map(|seconds| group.lag.end + seconds as Seconds),
            ..Forecast::default()
        },
        vitals: Vitals {
            waiting: known(behind),
            trend: if is_falling { Trend::Draining } else { Trend::Steady },
            ..Vitals::default()
        },
        is_active: !frame.has_gone_quiet,
        missing: (!frame.has_gone_quiet && behind.is_nan())
            .then_some("the group is active, and CloudWatch gives no lag"),
        ..Assessment::default()
    };
    assessment.choosing(&rules, &group, None)
}

impl Group<'_> {
    fn excuse(&self) -> Option<Excuse> {
        self.drains_in
            .filter(|&seconds| seconds <= LONGEST_DRAIN)
            .map(|_| Excuse { state: Healthy::Draining, lapses_at: LONGEST_DRAIN })
    }

    /// The thresholds of a stream's lag stand for the time to drain.
    fn late(&self) -> f64 {
        self.case.policy.levels(Signal::IteratorAge).first().unwrap_or(5.0 * MINUTE)
    }

    fn harm(&self) -> Harm {
        let objective = self.case.policy.paging_wait(Signal::IteratorAge, self.late());
        Harm::Delay {
            wait: self.time_to_drain.max(if self.is_stuck() { self.stuck_for } else { 0.0 }).into(),
            objective,
            is_recovering: self.excuse().is_some(),
        }
    }

    fn is_stuck(&self) -> bool {
        self.stuck_for >= STUCK && self.is_unusual().is_met()
    }

    fn is_unusual(&self) -> Condition {
        above("records behind, against its routine", self.lag.latest(), self.routine_lag)
    }

    fn has_caught_up(&self) -> Condition {
        let is_near = [
            below("records behind", self.lag.recent(2).peak(), SMALL_LAG),
            below("MSK's estimate of the time to drain", self.time_to_drain, BRIEF).seconds(),
        ];
        all_of(
            "it has caught up",
            [any_of("it is near the end", is_near), below("time without a fall", self.stuck_for, STUCK).seconds()],
        )
    }

    fn estimate(&self) -> Option<String> {
        known(self.time_to_drain).map(|seconds| format!("MSK estimates {} to drain", age(seconds)))
    }
}

fn trigger_off(group: &Group) -> Outcome {
    let off = group.case.resource.mappings.iter().find(|mapping| mapping.is_disabled());
    let outcome =
        when([holds("its mapping is disabled", off.is_some()), above("records behind", group.lag.latest(), 0.0)])
            .until(all_of("it reads again", [holds("its mapping is on", off.is_none()), group.has_caught_up()]));
    let Some(mapping) = off else { return outcome };
    outcome.then(|| {
        super::lambda::off_report(group.case, mapping, mapping.modified.unwrap_or(group.case.now), group.harm())
    })
}

fn lag_vanished(group: &Group) -> Outcome {
    let last = group.lag.latest();
    when([
        holds("its lag is no longer published", group.has_gone_quiet),
        at_least("records behind when it was last seen", last, SMALL_LAG),
    ])
    .until(holds("its lag is published again", !group.has_gone_quiet))
    .then(|| {
        Report::new(Harm::NotYet, group.lag.back(group.lag.run(f64::is_nan)), "the group's lag is no longer published")
            .because(format!("it was last {} records behind", count(last)))
            .advise("MSK publishes no lag for a group that is rebalancing or has lost its offsets. Check its members.")
    })
}

fn lag_growing(group: &Group) -> Outcome {
    let (lag, (latest, span)) = (&group.lag, COMPARED);
    let is_losing = [
        above(
            "records behind, against ten minutes ago",
            lag.recent(latest).low(),
            lag.recent(span).before(span - latest).peak().max(SMALL_LAG),
        ),
        above("records lost each minute", lag.recent(5).slope(), 0.0),
        holds(
            "MSK does not expect it to drain within a minute",
            group.time_to_drain >= BRIEF || group.time_to_drain.is_nan(),
        ),
    ];
    let ways =
        [all_of("it is losing ground", is_losing), at_least("time without a fall", group.stuck_for, STUCK).seconds()];
    when([any_of("the lag grows", ways), group.is_unusual()])
        .until(group.has_caught_up())
        .awaiting(Aspect::EarlierDays)
        .then(|| {
            let rising = lag.windows(latest + 1).rev().take_while(|minutes| minutes.change() > 0.0).count();
            Report::new(
                group.harm(),
                lag.back(rising),
                format!("the group is losing {} on its topic", rate(lag.recent(span).slope())),
            )
            .because(group.estimate())
            .advise("Add consumers, up to the number of partitions, or make them faster.")
        })
}

fn group_behind(group: &Group) -> Outcome {
    let behind = group.lag.sustained();
    let is_slow = [
        at_least("records behind", behind, SMALL_LAG),
        at_least("MSK's estimate of the time to drain", group.time_to_drain.max(0.0), group.late()).seconds(),
    ];
    let is_large =
        [at_least("records behind", behind, LARGE_LAG), holds("MSK gives no estimate", group.time_to_drain.is_nan())];
    when([
        any_of(
            "it is far behind",
            [all_of("it will take long to drain", is_slow), all_of("its lag is very large", is_large)],
        ),
        holds(
            "it is more than a routine that comes down again",
            group.is_unusual().is_met() || group.lag.low() >= SMALL_LAG,
        ),
    ])
    .until(group.has_caught_up())
    .awaiting(Aspect::EarlierDays)
    .unless(group.excuse())
    .then(|| {
        Report::new(group.harm(), group.lag.since(|lag| lag >= SMALL_LAG), "the group is far behind, and not gaining")
            .because(group.estimate())
            .advise("Add consumers, up to the number of partitions, and check that none is stuck on a record.")
    })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Healthy, Kind, Metric::*, Rule, State},
        services::testing::*,
    };

    fn group(lag: &str) -> Scene {
        Scene::new(Kind::ConsumerGroup).series(OffsetLag, lag)
    }

    #[test]
    fn lag_is_trouble_when_it_grows() {
        assert_eq!(group("50*40 1000..90000*20").diagnosis(), Some(Rule::LagGrowing));
        assert_eq!(group("5000*60").verdict().state, State::Ok);
        let draining = group("60000..1000*60").verdict();
        assert_eq!((draining.healthy, draining.forecast.drained_at), (Some(Healthy::Draining), Some(now())));
    }

    #[test]
    fn a_group_that_is_far_behind_and_flat_is_behind() {
        assert_eq!(
            [group("50000000*60").diagnosis(), group("5000*60").series(TimeLag, "900*60").diagnosis()],
            [Some(Rule::GroupBehind); 2]
        );
    }

    #[test]
    fn lag_that_vanishes_is_no_recovery() {
        assert_eq!(group("5000*45 _*15").diagnosis(), Some(Rule::LagVanished));
        assert_eq!(group("5000*57 _*3").diagnosis(), None);
    }
}
