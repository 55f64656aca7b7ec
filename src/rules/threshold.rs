//! A signal held against its plain thresholds.

use super::{Case, Condition, Harm, Outcome, Report, above, any_of, at_least, at_most, below, holds, lasted, when};
use crate::{
    model::{Aspect, Excuse, Gauge, HOUR, Levels, Metric, Sample, Seconds, Series, Severity, Signal, Time},
    signals::{MINUTE, Measure, Minutes, Span, known},
};

/// How far a value must come back under a threshold to count as clear of it.
const HYSTERESIS: f64 = 0.9;
/// A crossing that came and went unseen is still reported if reads were more than this many minutes apart.
const SLOW_READS: usize = 20;
/// A `for` over this long may need more than the minutes that are read.
const LONG_FOR: Seconds = 2 * HOUR;
/// The minutes of which three must be over a threshold.
const WINDOW: usize = 5;

pub struct Reading<'a> {
    pub case: Case<'a>,
    pub signal: Signal,
    pub levels: Levels,
    pub history: &'a Minutes,
    /// A live value, which needs no minutes to confirm it, and since when it has been at or over a level.
    pub live: Option<(Measure, &'a dyn Fn(f64) -> Time)>,
    /// Whether the live counts show that what the history ends with is over.
    pub has_cleared: bool,
    /// It applies to default thresholds only: one that the user set always fires.
    pub excuse: Option<Excuse>,
    /// What harm is done, short of a critical threshold.
    pub harm: Harm,
    /// How many of the last minutes no earlier read could have seen.
    pub unjudged: usize,
}

impl<'a> Reading<'a> {
    pub fn new(case: Case<'a>, signal: Signal, history: &'a Minutes) -> Self {
        Self {
            case,
            signal,
            levels: case.policy.levels(signal),
            history,
            live: None,
            has_cleared: false,
            excuse: None,
            harm: Harm::NotYet,
            unjudged: 0,
        }
    }

    pub fn value(&self) -> f64 {
        self.live.map_or_else(|| self.history.recent(WINDOW).latest(), |(value, _)| value.unwrap_or(f64::NAN))
    }

    pub fn gauge(&self) -> Gauge {
        Gauge::new(self.signal, known(self.value()), self.levels)
    }

    /// `summary` words the value.
    pub fn judge(&self, summary: impl FnOnce(String) -> String, advice: &str) -> Outcome {
        let Some(first) = self.levels.first() else {
            return when([holds("a threshold is set", false)]).until(holds("no threshold is set", true));
        };
        let unit = self.signal.unit();
        let is_crossed = |level: &f64| self.crossing(*level).iter().all(Condition::is_met);
        let (harm, level, excuse) = match self.levels.critical.filter(is_crossed) {
            Some(critical) => (Harm::Threshold, critical, None),
            None if self.levels.warning.is_none() => (Harm::Threshold, first, None),
            None if self.case.policy.is_user_set(self.signal, Severity::Warning) => (self.harm, first, None),
            None => (self.harm, first, self.excuse),
        };
        let needs_days = self.case.policy.lasting(self.signal) > Some(LONG_FOR);
        when(self.crossing(level))
            .until(self.recovery(first))
            .unless(excuse)
            .harming(harm)
            .awaiting(needs_days.then_some(Aspect::EarlierDays))
            .then(|| {
                let value = if self.crosses(first, self.value()) { self.value() } else { self.unseen_peak() };
                Report::new(harm, self.since(first), summary(unit.show(value)))
                    .because(format!("the threshold is {}", unit.show(level)))
                    .advise(advice)
            })
    }

    fn crossing(&self, level: f64) -> Vec<Condition> {
        let compare = |name, value| {
            match level {
                _ if self.signal.is_floor() => at_most(name, value, level),
                0.0 => above(name, value, level),
                _ => at_least(name, value, level),
            }
            .in_unit(self.signal.unit())
        };
        let now = compare("the latest value", self.value());
        let mut conditions = match (self.case.policy.lasting(self.signal), self.live) {
            (None, Some(_)) => vec![now],
            (None, None) => {
                let is_floor = self.signal.is_floor();
                let sustained =
                    if is_floor { -self.history.map(|value| -value).sustained() } else { self.history.sustained() };
                let confirmed = compare("the level of three of the last five minutes", sustained);
                let early = lasted(
                    "time over the threshold",
                    self.history.lasted(|value| self.crosses(level, value)),
                    MINUTE,
                    3.0 * MINUTE,
                );
                let mut ways = vec![confirmed, early];
                ways.extend(
                    (self.unjudged > SLOW_READS && !is_floor)
                        .then(|| compare("the level sustained between two slow reads", self.unseen_peak())),
                );
                vec![any_of("over the threshold", ways)]
            }
            (Some(needed), live) => {
                let seconds = match live {
                    Some((_, since)) => self.case.now.since(since(level)) as f64,
                    None => self.history.lasted(|value| self.crosses(level, value)),
                };
                let seconds = self.lengthened(seconds, level, needed as f64);
                vec![now, lasted("time over the threshold", seconds, 0.0, needed as f64)]
            }
        };
        conditions.extend(self.has_cleared.then(|| holds("the live counts do not show that it is over", false)));
        conditions
    }

    /// A crossing that fills the minutes goes on through the hours before them. A signal that has no hours is taken to
    /// have lasted, since otherwise it could never fire.
    fn lengthened(&self, seconds: f64, level: f64, needed: f64) -> f64 {
        if seconds < LONG_FOR as f64 || self.history.points().any(|value| !self.crosses(level, value)) {
            return seconds;
        }
        let metric = match self.signal {
            Signal::Backlog | Signal::DlqDepth => Metric::Visible,
            Signal::OldestAge => Metric::OldestAge,
            _ => return seconds.max(needed),
        };
        let hours = self.case.resource.hours(metric).into_iter().flat_map(Series::points).rev();
        // The first hour's highest value may be from its last minute.
        let first = hours.take_while(|&(_, value)| self.crosses(level, value)).last();
        first.map_or(seconds, |(at, _)| seconds.max(self.case.now.since(at + HOUR) as f64))
    }

    fn recovery(&self, level: f64) -> Condition {
        let lately = self.live.map_or_else(|| self.history.recent(2).peak(), |(value, _)| value.unwrap_or(f64::NAN));
        let back = if self.signal.is_floor() {
            above("the value of the last two minutes", self.history.recent(2).low(), level)
        } else {
            below("the latest value", lately, (HYSTERESIS * level).max(f64::MIN_POSITIVE))
        };
        any_of(
            "back within the threshold",
            [back.in_unit(self.signal.unit()), holds("the live counts show that it is over", self.has_cleared)],
        )
    }

    /// The highest level that was sustained since the previous read.
    fn unseen_peak(&self) -> f64 {
        self.history.recent(self.unjudged).windows(WINDOW).map(Span::sustained).fold(f64::NAN, f64::max)
    }

    fn crosses(&self, level: f64, value: f64) -> bool {
        if self.signal.is_floor() { value <= level } else { value >= level && value > 0.0 }
    }

    fn since(&self, level: f64) -> Time {
        if let Some((_, since)) = self.live {
            return since(level);
        }
        let ended = self.history.recent(self.unjudged).run(|value| !self.crosses(level, value));
        let earlier = Minutes { end: self.history.back(ended), values: self.history.before(ended).into() };
        earlier.since(|value| self.crosses(level, value))
    }
}

impl Case<'_> {
    /// Since when a live count has been at a level: by the samples, and before those by CloudWatch's minutes.
    pub fn count_since(&self, history: &Minutes, count: impl Fn(&Sample) -> f64, level: f64) -> Time {
        let spell = self.live().spell(|sample| count(sample) >= level);
        let by_samples = self.now - spell.map_or(0, |spell| spell.at_least as Seconds);
        let by_minutes = history.since(|value| value >= level);
        let began_unseen = spell.is_none_or(|spell| spell.at_most.is_none());
        if began_unseen && by_minutes < history.end { by_minutes.min(by_samples) } else { by_samples }
    }
}
