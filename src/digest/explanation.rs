//! Why each rule did or did not fire for one resource, as `explain` and its screen show it.

use strum::IntoEnumIterator;

use crate::{
    alerts::{self, Status},
    model::{
        Claim, Finding, Phase, Resource, Rule, Seconds, Severity, Signal, Snapshot, Time,
        units::{age, exact_duration},
    },
    rules::{Condition, Evaluation, LevelsPatch, Policies, Tuning},
    services,
};

pub struct Explanation<'a> {
    pub resource: &'a Resource,
    pub now: Time,
    /// Those with most to say first.
    pub rules: Vec<Explained<'a>>,
}

pub struct Explained<'a> {
    pub evaluation: Evaluation,
    pub status: Status,
    /// Its alert, if one stands.
    pub alert: Option<&'a Finding>,
    /// Whether the reads that it needs are fresh.
    pub has_data: bool,
    /// The setting that applied, and where that is from.
    pub setting: Option<String>,
}

impl<'a> Explanation<'a> {
    pub fn of(snapshot: &Snapshot, resource: &'a Resource, policies: &Policies) -> Self {
        let policy = policies.of(resource);
        let case = services::case(resource, snapshot, &policy);
        let evaluations = services::assess(case).evaluations;
        let statuses = alerts::status(case, &evaluations);
        let explain = |(evaluation, status): (Evaluation, Status)| Explained {
            alert: resource.verdict.alerts().find(|alert| alert.key() == evaluation.key()),
            has_data: case.has(evaluation.need),
            setting: setting(resource, policies, &evaluation),
            evaluation,
            status,
        };
        let mut rules: Vec<_> = evaluations.into_iter().zip(statuses).map(explain).collect();
        rules.sort_by_key(Explained::rank);
        Self { resource, now: snapshot.now, rules }
    }
}

impl Explained<'_> {
    fn rank(&self) -> u8 {
        match self.status {
            Status::Firing => 0,
            Status::Pending => 1,
            Status::Excused(_) | Status::Explained(_) => 2,
            Status::Off | Status::CannotTell => 3,
            Status::NotMet => 4,
        }
    }

    pub fn word(&self) -> &'static str {
        match self.status {
            Status::Firing => "firing",
            Status::Pending => "pending",
            Status::Excused(_) => "excused",
            Status::Explained(_) => "explained",
            Status::CannotTell => "cannot tell",
            Status::NotMet => "not met",
            Status::Off => "off",
        }
    }

    /// The rule's id, with its reader if it has one.
    pub fn title(&self) -> String {
        let Evaluation { rule, part, .. } = &self.evaluation;
        part.as_ref().map_or_else(|| rule.to_string(), |part| format!("{rule} ({part})"))
    }

    /// What the conditions do not say by themselves.
    pub fn remark(&self) -> Option<String> {
        match (self.status, self.alert.map(|alert| alert.phase)) {
            (Status::Excused(excuse), _) => {
                Some(format!("as {}, up to an age of {}", excuse.state.words(), age(excuse.lapses_at)))
            }
            (Status::Explained(rule), _) => Some(format!("by {rule}, which says the same more exactly")),
            (_, Some(Phase::Clearing(_))) => Some("there is evidence of health, which must last".into()),
            (_, Some(Phase::Lingering(_))) => {
                Some("it no longer matches, and stands until there is evidence of health".into())
            }
            (Status::CannotTell | Status::Firing, _) if !self.has_data => {
                Some("the reads that it needs are missing or stale".into())
            }
            _ => None,
        }
    }

    /// Each condition with its depth among the others. A standing alert also has those that would end it.
    pub fn conditions(&self) -> [Vec<(usize, &Condition)>; 2] {
        fn walk(conditions: &[Condition], depth: usize) -> Vec<(usize, &Condition)> {
            conditions
                .iter()
                .flat_map(|condition| [(depth, condition)].into_iter().chain(walk(condition.parts(), depth + 1)))
                .collect()
        }
        let outcome = &self.evaluation.outcome;
        [walk(&outcome.conditions, 0), walk(self.alert.map_or(&[], |_| std::slice::from_ref(&outcome.recovery)), 0)]
    }
}

fn setting(resource: &Resource, policies: &Policies, evaluation: &Evaluation) -> Option<String> {
    let (rule, policy) = (evaluation.rule, policies.of(resource));
    let treatment = policies.origin(resource, |tuning| tuning.rules.contains_key(&rule)).map(|origin| {
        let severity = policy.severity(rule, Severity::Info);
        format!("{} by {origin}", severity.map_or("off".into(), |severity| format!("made {severity}")))
    });
    let levels = signal_of(rule).filter(|_| evaluation.claim == Claim::Threshold).map(|signal| {
        let gauge =
            resource.verdict.gauges.iter().find(|gauge| gauge.signal == signal && gauge.part == evaluation.part);
        let levels = gauge.map_or_else(|| policy.levels(signal), |gauge| gauge.levels);
        let [warning, critical] = [levels.warning, levels.critical]
            .map(|level| level.map_or("off".into(), |level| signal.unit().show_exactly(level)));
        let lasting = policy
            .lasting(signal)
            .map(|seconds: Seconds| format!(", for {}", exact_duration(seconds)))
            .unwrap_or_default();
        let is_set = |tuning: &Tuning| tuning.thresholds[signal as usize] != LevelsPatch::default();
        let default = if levels == policy.levels(signal) { "default" } else { "default, fitted to this resource" };
        format!(
            "warning {warning}, critical {critical}{lasting}, by {}",
            policies.origin(resource, is_set).unwrap_or(default.into())
        )
    });
    [levels, treatment].into_iter().flatten().reduce(|levels, treatment| format!("{levels}; {treatment}"))
}

fn signal_of(rule: Rule) -> Option<Signal> {
    Signal::iter().find(|signal| signal.rule() == rule)
}
