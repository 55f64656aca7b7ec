//! The seven panes' plain thresholds.

use super::{
    Case, Sights,
    minutes::{Minutes, Span},
};
use crate::model::{Finding, Gauge, Levels, Severity, Signal, State, Text};

/// How far a value must come back past a threshold to count as clear of it.
const HYSTERESIS: f64 = 0.9;

/// One signal, ready to be held against its thresholds.
pub struct Reading<'a> {
    pub signal: Signal,
    pub part: Option<&'a Text>,
    pub value: Option<f64>,
    pub history: &'a Minutes,
    /// Whether `value` is a live count, which needs no minutes to confirm it.
    pub is_live: bool,
    pub levels: Levels,
    /// The worst that a default threshold may be, given what the diagnosis explains.
    pub at_most: Severity,
}

impl<'a> Reading<'a> {
    pub fn new(case: Case, signal: Signal, history: &'a Minutes) -> Self {
        let (value, levels) = (super::minutes::known(history.recent(5).latest()), case.policy.levels(signal, 0.0));
        Self { signal, part: None, value, history, is_live: false, levels, at_most: Severity::Critical }
    }

    pub fn judge(&self, case: Case) -> (Gauge, Option<Finding>) {
        let (signal, policy) = (self.signal, case.policy);
        let crossed = [Severity::Critical, Severity::Warning].into_iter().filter_map(|severity| {
            let level = self.levels.of(severity)?;
            let over = |value| self.is_over(case, severity, level, value);
            let holds = if self.is_live { self.value.is_some_and(over) } else { self.history.mostly(over) };
            let shown = if policy.is_user_set(signal, severity) { severity } else { severity.min(self.at_most) };
            holds.then_some((shown, level))
        });
        let finding = crossed
            .rev()
            .max_by_key(|(severity, _)| *severity)
            .map(|(severity, level)| self.finding(case, severity, level));
        let is_over = |(value, level)| self.is_over(case, Severity::Warning, level, value);
        let gauge = Gauge {
            signal,
            part: self.part.cloned(),
            value: self.value,
            levels: self.levels,
            state: finding
                .clone()
                .and_then(|finding| policy.apply(finding))
                .map_or(State::Ok, |finding| finding.severity.into()),
            pending: finding.is_none()
                && !signal.is_floor()
                && self.value.zip(self.levels.first()).is_some_and(is_over),
        };
        (gauge, finding)
    }

    fn is_over(&self, case: Case, severity: Severity, level: f64, value: f64) -> bool {
        let firing = case.standing(self.signal.rule()).is_some_and(|finding| finding.severity >= severity);
        self.crosses(if firing && !self.signal.is_floor() { level * HYSTERESIS } else { level }, value)
    }

    fn crosses(&self, level: f64, value: f64) -> bool {
        if self.signal.is_floor() { value <= level } else { value >= level && value > 0.0 }
    }

    fn finding(&self, case: Case, severity: Severity, level: f64) -> Finding {
        let (signal, unit) = (self.signal, self.signal.unit());
        let first = self.levels.first().unwrap_or(level);
        let began = self.history.since(|value| self.crosses(first, value));
        let since = if began < self.history.end { began } else { case.now };
        let value = unit.show(self.value.unwrap_or_else(|| self.history.latest()));
        let (summary, advice) = match signal {
            Signal::OldestAge => (format!("the oldest message is {value} old"), "Compare the rates in and out."),
            Signal::Divergence => (format!("{value} of receives end in no delete"), "Read the consumer's errors."),
            Signal::InFlight => (format!("in-flight messages are at {value} of the limit"), "Find why deletes lag."),
            Signal::BusyGroups => {
                (format!("only {value} FIFO groups are busy behind a late backlog"), "Check the group key.")
            }
            Signal::NoisyGroups => (format!("tenants classed as noisy: {value}"), "Check the quiet tenants' age."),
            Signal::IteratorAge => (
                format!("{} is {value} behind", self.part.map_or("the polling reader", Text::as_str)),
                "Check the reader.",
            ),
            Signal::DlqDepth => {
                (format!("dead letters waiting: {value}"), "Find why they failed, then redrive or purge them.")
            }
        };
        Finding::new(signal.rule(), severity, since, summary)
            .because(format!("the threshold is {}", unit.show(level)))
            .advise(advice)
    }
}

/// Makes a gauge agree with a finding that is held or easing, and never calm without sight.
pub fn reconcile(gauge: &mut Gauge, findings: &[Finding], sights: &Sights) {
    let rule = gauge.signal.rule();
    // A DLQ has only the one pane, so its arrivals and expiry count there too.
    let own = findings.iter().filter(|finding| finding.rule == rule || gauge.signal == Signal::DlqDepth);
    let state = own.map(|finding| finding.severity.into()).fold(State::Ok, State::max);
    // A stream has one finding for all its readers, so it says nothing of one that can be seen to be well.
    if gauge.signal != Signal::IteratorAge || !sights.can_clear(rule) {
        gauge.state = state;
    }
    if !sights.can_clear(rule) {
        gauge.state = gauge.state.max(State::Unknown);
    }
}
