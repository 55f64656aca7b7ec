//! Judges a Kafka consumer group on one topic.

use super::{
    Assessment, Case,
    case::critical_if,
    frame::Frame,
    minutes::{Minutes, Span, known},
};
use crate::model::{
    Finding, Forecast, Healthy, Metric, Rule, Seconds, Severity, Vitals,
    units::{age, count, duration, rate},
};

/// Fewer records behind than this is the lag of ordinary batching.
const SMALL_LAG: f64 = 1000.0;

pub fn assess(case: Case) -> Assessment {
    let frame = Frame::continuous(case.resource);
    let lag = frame.measured(Metric::OffsetLag);
    if frame.has_gone_quiet() {
        return Assessment { findings: lag_vanished(case, &lag).into_iter().collect(), ..Assessment::default() };
    }
    let (latest, slope) = (lag.latest(), lag.recent(10).slope());
    let drains = latest >= SMALL_LAG && lag.recent(3).peak() < lag.recent(10).before(7).low();
    Assessment {
        findings: lag_growing(&lag, frame.measured(Metric::TimeLag).recent(5).latest()).into_iter().collect(),
        healthy: drains.then_some(Healthy::Draining),
        forecast: Forecast {
            drained_at: drains.then(|| lag.end + (60.0 * latest / -slope) as Seconds),
            ..Forecast::default()
        },
        vitals: Vitals { waiting: known(latest), ..Vitals::default() },
        lively: true,
        ..Assessment::default()
    }
}

fn lag_vanished(case: Case, lag: &Minutes) -> Option<Finding> {
    let standing = case.standing(Rule::LagVanished).map(|finding| finding.since);
    let since = standing.or((lag.points().count() >= 5).then_some(lag.end))?;
    Some(
        Finding::new(
            Rule::LagVanished,
            Severity::Warning,
            since,
            format!("the group's lag has not been published for {}", duration(case.now - since)),
        )
        .because(known(lag.latest()).map(|lag| format!("it was last {} records behind", count(lag))))
        .advise("MSK publishes no lag for a group that is rebalancing or has lost its offsets. Check its members."),
    )
}

fn lag_growing(lag: &Minutes, seconds_to_drain: f64) -> Option<Finding> {
    let earlier = lag.recent(10).before(7).peak();
    let grows = lag.recent(3).low() > earlier.max(SMALL_LAG) && lag.recent(5).slope() > 0.0;
    let is_brief = seconds_to_drain < 60.0;
    (grows && !is_brief).then(|| {
        let rising = lag.windows(4).rev().take_while(|minutes| minutes[3] > minutes[0]).count();
        let summary =
            format!("the group is {} records behind, and losing {}", count(lag.latest()), rate(lag.recent(10).slope()));
        Finding::new(Rule::LagGrowing, critical_if(seconds_to_drain >= 900.0), lag.back(rising), summary)
            .because(known(seconds_to_drain).map(|seconds| format!("MSK estimates {} to drain", age(seconds))))
            .advise("Add consumers, up to the number of partitions, or make them faster.")
    })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Healthy, Kind, Metric::*, Rule, State},
        rules::testing::*,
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
    fn lag_that_vanishes_is_no_recovery() {
        assert_eq!(group("5000*45 _*15").diagnosis(), Some(Rule::LagVanished));
        assert_eq!(group("5000*57 _*3").diagnosis(), None);
    }
}
