//! The user's choices about how resources are judged.

use std::collections::BTreeMap;

use strum::{EnumCount, IntoEnumIterator};

use super::{Filter, Maintenance, retention::WARNING_SHARE};
use crate::{
    model::{Check, Levels, Resource, Role, Rule, Seconds, Severity, Signal, Snapshot, Text, WorkerId, labels},
    signals::baseline,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Off,
    At(f64),
}

/// The levels of one threshold that the user set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LevelsPatch {
    pub warning: Option<Level>,
    pub critical: Option<Level>,
    /// How long a level must be crossed before it fires.
    pub lasting: Option<Seconds>,
}

impl LevelsPatch {
    /// Whether the warning would only come after the critical.
    pub fn is_inverted(&self, signal: Signal) -> bool {
        let (Some(Level::At(warning)), Some(Level::At(critical))) = (self.warning, self.critical) else { return false };
        if signal.is_floor() { warning < critical } else { warning > critical }
    }

    /// An inherited level that contradicts a newly set one gives way to it.
    fn over(self, inherited: Self, signal: Signal) -> Self {
        let merged = Self {
            warning: self.warning.or(inherited.warning),
            critical: self.critical.or(inherited.critical),
            lasting: self.lasting.or(inherited.lasting),
        };
        if !merged.is_inverted(signal) {
            return merged;
        }
        Self { warning: self.warning.or(Some(Level::Off)), critical: self.critical.or(Some(Level::Off)), ..merged }
    }
}

/// One layer of choices: the file's own, or an override's.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    /// Indexed by [`Signal`].
    pub thresholds: [LevelsPatch; Signal::COUNT],
    /// A fixed severity for a rule, or `None` to turn it off.
    pub rules: BTreeMap<Rule, Option<Severity>>,
    pub ignored_checks: Vec<Check>,
    pub in_flight_limit: Option<f64>,
    pub kms_quota: Option<f64>,
    pub role: Option<Role>,
    pub owner: Option<Text>,
    pub runbook: Option<Text>,
    pub label: Option<Text>,
    /// What goes wrong for people when it fails.
    pub impact: Option<Text>,
    pub workers: Vec<WorkerId>,
    pub log_group: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policies {
    pub base: Tuning,
    /// Later entries win.
    pub overrides: Vec<(Filter, Tuning)>,
    pub maintenance: Vec<Maintenance>,
    /// Whether CloudTrail is never to be called.
    pub skips_trail: bool,
}

impl Policies {
    /// The override patterns that match nothing, once everything has been listed.
    pub fn unmatched(&self, snapshot: &Snapshot) -> Vec<String> {
        let unmatched = self.overrides.iter().flat_map(|(filter, _)| filter.unmatched(snapshot));
        unmatched.map(|clause| format!("the override for \"{clause}\" matches nothing that is watched")).collect()
    }

    /// Whether a resource's tags decide which choices apply to it.
    pub fn use_tags(&self) -> bool {
        self.overrides
            .iter()
            .map(|(filter, _)| filter)
            .chain(self.maintenance.iter().map(|it| &it.filter))
            .any(Filter::uses_tags)
    }

    /// Gives each resource its label and its lone label. An override that chooses one is matched against the name alone.
    pub fn labels<'a>(&self, resources: impl Iterator<Item = &'a Resource>) -> Vec<(Text, Text)> {
        let chosen = |resource: &'a Resource| {
            let by_name = || Resource {
                tags: resource.tags.clone(),
                ..Resource::new(resource.id.clone(), resource.target, resource.origin)
            };
            let set = self
                .overrides
                .iter()
                .rev()
                .find_map(|(filter, tuning)| tuning.label.as_ref().filter(|_| filter.admits(&by_name())));
            (
                &resource.id,
                set.or_else(|| resource.tag(&["queuewatch:label", "label"]))
                    .filter(|label| !label.trim().is_empty())
                    .cloned(),
            )
        };
        let resources: Vec<_> = resources.collect();
        let chosen: Vec<_> = resources.iter().copied().map(chosen).collect();
        let with_account_name = |(label, resource): (Text, &&Resource)| match &resource.account_name {
            Some(name) => label.replace(&format!(" {}", resource.id.scope.account), &format!(" {name}")).into(),
            None => label,
        };
        labels::assign(&chosen)
            .into_iter()
            .zip(&resources)
            .map(with_account_name)
            .zip(chosen.into_iter().map(|(id, set)| labels::lone(id, set)))
            .collect()
    }

    /// The policy of a resource that no override matches.
    pub fn of_base(&self) -> Policy {
        Policy(self.base.clone(), self.use_tags())
    }

    pub fn of(&self, resource: &Resource) -> Policy {
        self.matching(resource).fold(self.of_base(), |policy, (filter, tuning)| {
            if filter.admits(resource) {
                return policy.with(tuning);
            }
            // A DLQ follows its queue's override, but for what says how that queue is consumed.
            policy.with(&Tuning { role: None, workers: Vec::new(), log_group: None, ..tuning.clone() })
        })
    }

    /// Where a choice was last made for a resource, if it was made at all.
    pub fn origin(&self, resource: &Resource, is_made: impl Fn(&Tuning) -> bool) -> Option<String> {
        let overridden = self.matching(resource).rfind(|(_, tuning)| is_made(tuning));
        overridden
            .map(|(pattern, _)| format!("the override for \"{pattern}\""))
            .or_else(|| is_made(&self.base).then(|| "the configuration".into()))
    }

    fn matching(&self, resource: &Resource) -> impl DoubleEndedIterator<Item = &(Filter, Tuning)> {
        self.overrides.iter().filter(|(filter, _)| filter.owns(resource))
    }
}

/// The choices in force for one resource, and whether its tags could change them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy(Tuning, bool);

impl Policy {
    pub const DEFAULT_IN_FLIGHT_LIMIT: f64 = 120_000.0;

    pub fn default_levels(signal: Signal) -> Levels {
        let (warning, critical) = match signal {
            Signal::OldestAge | Signal::IteratorAge => (300.0, None),
            Signal::Divergence => (0.2, None),
            Signal::InFlight => (0.8, Some(0.95)),
            Signal::BusyGroups => (3.0, None),
            Signal::NoisyGroups | Signal::DlqDepth => (1.0, None),
            Signal::Backlog => return Levels::default(),
        };
        Levels { warning: Some(warning), critical }
    }

    fn with(mut self, later: &Tuning) -> Self {
        for (signal, patch) in Signal::iter().zip(&mut self.0.thresholds) {
            *patch = later.thresholds[signal as usize].over(*patch, signal);
        }
        self.0.rules.extend(&later.rules);
        self.0.ignored_checks.extend(&later.ignored_checks);
        Self(
            Tuning {
                in_flight_limit: later.in_flight_limit.or(self.0.in_flight_limit),
                kms_quota: later.kms_quota.or(self.0.kms_quota),
                role: later.role.or(self.0.role),
                owner: later.owner.clone().or(self.0.owner),
                runbook: later.runbook.clone().or(self.0.runbook),
                workers: if later.workers.is_empty() { self.0.workers } else { later.workers.clone() },
                log_group: later.log_group.clone().or(self.0.log_group),
                impact: later.impact.clone().or(self.0.impact),
                ..self.0
            },
            self.1,
        )
    }

    pub fn levels(&self, signal: Signal) -> Levels {
        self.over_defaults(signal, Self::default_levels(signal))
    }

    /// The thresholds of an age. The defaults are raised by `allowance`, and come down to fit a short `retention`.
    pub fn age_levels(&self, signal: Signal, allowance: f64, retention: f64) -> Levels {
        let warning =
            Self::default_levels(signal).warning.map(|level| (level + allowance).min(WARNING_SHARE * retention));
        self.over_defaults(signal, Levels { warning, critical: None })
    }

    /// The seconds that work may wait: the warning level of its age or, unless the user set that, what is `routine`.
    pub fn objective(&self, signal: Signal, levels: Levels, routine: f64, retention: f64) -> f64 {
        match levels.first() {
            Some(level) if self.is_user_set(signal, Severity::Warning) => level,
            level => {
                let level = level.or(Self::default_levels(signal).warning).unwrap_or(0.0);
                level.max(baseline::allowed(routine).min(WARNING_SHARE * retention))
            }
        }
    }

    /// The wait past which someone is woken. A critical level that the user set, or turned off, takes the objective's place.
    pub fn paging_wait(&self, signal: Signal, objective: f64) -> f64 {
        match self.0.thresholds[signal as usize] {
            LevelsPatch { critical: Some(Level::At(level)), .. } => level,
            LevelsPatch { critical: Some(Level::Off), .. } => f64::INFINITY,
            LevelsPatch { critical: None, .. } => objective,
        }
    }

    pub fn is_critical_off(&self, signal: Signal) -> bool {
        matches!(self.0.thresholds[signal as usize].critical, Some(Level::Off))
    }

    /// How long the user wants a level crossed before it fires.
    pub fn lasting(&self, signal: Signal) -> Option<Seconds> {
        self.0.thresholds[signal as usize].lasting
    }

    pub fn role(&self) -> Option<Role> {
        self.0.role
    }

    fn over_defaults(&self, signal: Signal, Levels { warning, critical }: Levels) -> Levels {
        let defaults =
            LevelsPatch { warning: warning.map(Level::At), critical: critical.map(Level::At), lasting: None };
        let merged = self.0.thresholds[signal as usize].over(defaults, signal);
        let value = |level| if let Some(Level::At(value)) = level { Some(value) } else { None };
        Levels { warning: value(merged.warning), critical: value(merged.critical) }
    }

    pub fn is_user_set(&self, signal: Signal, severity: Severity) -> bool {
        let patch = self.0.thresholds[signal as usize];
        if severity == Severity::Critical { patch.critical.is_some() } else { patch.warning.is_some() }
    }

    pub fn in_flight_limit(&self) -> f64 {
        self.0.in_flight_limit.unwrap_or(Self::DEFAULT_IN_FLIGHT_LIMIT)
    }

    pub fn kms_quota(&self) -> Option<f64> {
        self.0.kms_quota
    }

    pub fn is_off(&self, rule: Rule) -> bool {
        self.0.rules.get(&rule) == Some(&None)
    }

    pub fn ignores(&self, check: Check) -> bool {
        self.0.ignored_checks.contains(&check)
    }

    /// The severity that a rule's finding gets, or `None` if the rule is off.
    pub fn severity(&self, rule: Rule, own: Severity) -> Option<Severity> {
        self.0.rules.get(&rule).copied().unwrap_or(Some(own))
    }

    pub fn owner(&self, resource: &Resource) -> Option<Text> {
        self.0.owner.as_ref().or_else(|| resource.tag(&["owner", "team"])).cloned()
    }

    pub fn depends_on_tags(&self) -> bool {
        self.1
    }

    pub fn impact(&self, resource: &Resource) -> Option<Text> {
        self.0.impact.as_ref().or_else(|| resource.tag(&["impact"])).cloned()
    }

    /// Those that the user named, in the configuration or a tag, and those that are scaled on the resource.
    pub fn workers(&self, resource: &Resource) -> Vec<WorkerId> {
        let tagged = resource.tag(&["queuewatch:worker", "worker"]).and_then(|text| text.parse().ok());
        let mut workers: Vec<_> =
            self.0.workers.iter().cloned().chain(tagged).chain(resource.scaled.iter().cloned()).collect();
        workers.sort();
        workers.dedup();
        workers
    }

    pub fn log_group(&self, resource: &Resource) -> Option<Text> {
        self.0.log_group.as_ref().or_else(|| resource.tag(&["queuewatch:log_group", "log_group", "log-group"])).cloned()
    }

    pub fn runbook(&self, resource: &Resource) -> Option<Text> {
        self.0.runbook.as_ref().or_else(|| resource.tag(&["runbook", "runbook_url", "runbook-url"])).cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warning_at(seconds: f64) -> Tuning {
        let mut tuning = Tuning::default();
        tuning.thresholds[Signal::OldestAge as usize].warning = Some(Level::At(seconds));
        tuning
    }

    #[test]
    fn later_overrides_win_and_defaults_fill_the_rest() {
        let layer = |pattern: &str, seconds| (Filter::from_iter([pattern.parse().unwrap()]), warning_at(seconds));
        let policies = Policies {
            base: warning_at(60.0),
            overrides: vec![layer("r*", 120.0), layer("reports", 180.0)],
            ..Policies::default()
        };
        let levels =
            |name| policies.of(&crate::services::testing::named(name)).age_levels(Signal::OldestAge, 600.0, 86_400.0);
        assert_eq!(levels("reports"), Levels { warning: Some(180.0), critical: None });
        assert_eq!([levels("refunds").warning, levels("orders").warning], [Some(120.0), Some(60.0)]);
    }

    #[test]
    fn default_ages_fit_any_retention() {
        let levels = |retention| Policy::default().age_levels(Signal::OldestAge, 0.0, retention);
        assert_eq!(levels(60.0), Levels { warning: Some(30.0), critical: None });
        assert_eq!(levels(1_209_600.0), Policy::default_levels(Signal::OldestAge));
    }

    #[test]
    fn a_default_critical_never_comes_before_the_users_warning() {
        let levels = Policy(warning_at(7200.0), false).levels(Signal::OldestAge);
        assert_eq!(levels, Levels { warning: Some(7200.0), critical: None });
    }
}
