//! Settings that will cause the next incident.

mod alarms;
mod dead_letters;
mod lambda;
mod queue;
#[cfg(test)]
mod tests;

use std::fmt;

use strum::IntoEnumIterator;

use crate::{
    model::{Aspect, Check, Fault, Kind, QueueSettings, Read, ResourceId, Severity, Snapshot, Survey, units::plural},
    rules::{Case, Policies},
    services::{self, permissions},
};

const UNREAD: &str = "not read yet";

/// What a check found on one resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Flaw {
    pub severity: Severity,
    /// The value seen.
    pub summary: String,
    pub why: &'static str,
    pub advice: String,
}

/// A flaw or none, or the reason that the check could not run.
type Outcome = Result<Option<Flaw>, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct AuditFinding {
    pub check: Check,
    pub resource: ResourceId,
    pub flaw: Flaw,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Skipped {
    pub checks: Vec<Check>,
    pub reason: String,
    pub resources: Vec<ResourceId>,
}

#[derive(Clone, Debug, Default)]
pub struct Audit {
    /// The worst first.
    pub findings: Vec<AuditFinding>,
    pub skipped: Vec<Skipped>,
}

impl Check {
    fn run(self, case: Case) -> Outcome {
        let run = match self {
            Self::NoDlq => dead_letters::no_dlq,
            Self::DlqMissing => dead_letters::missing,
            Self::DlqRefusesSource => dead_letters::refuses_source,
            Self::DlqRetention => dead_letters::retention,
            Self::DlqNoAlarm => alarms::dlq_without_alarm,
            Self::DlqAlarmOnSent => alarms::dlq_alarm_on_sent,
            Self::AlarmCannotFire => alarms::cannot_fire,
            Self::AlarmTellsNobody => alarms::tells_nobody,
            Self::StreamStartsAtLatest => lambda::starts_at_latest,
            Self::StreamNoBisect => lambda::no_bisect,
            Self::PolicyOmitsTopic => queue::policy_omits_topic,
            Self::NoSubscribers => dead_letters::no_subscribers,
            Self::MaxReceiveCount => dead_letters::max_receive_count,
            Self::RetriesOutliveRetention => dead_letters::retries_outlive_retention,
            Self::VisibilityTimeout => lambda::visibility_timeout,
            Self::NoBatchItemFailures => lambda::no_batch_item_failures,
            Self::ReservedConcurrency => lambda::reserved_concurrency,
            Self::CompetingFilters => lambda::competing_filters,
            Self::StreamUnlimitedRetries => lambda::unlimited_retries,
            Self::StreamNoFailureDestination => lambda::no_failure_destination,
            Self::ShortPolling => queue::short_polling,
            Self::FifoQuota => queue::fifo_quota,
            Self::NoEncryption => queue::no_encryption,
            Self::OpenPolicy => queue::open_policy,
            Self::NoSourceCondition => queue::no_source_condition,
            Self::AwsManagedKey => queue::aws_managed_key,
            Self::SubscriptionNoDlq | Self::TargetNoDlq => dead_letters::outlet_without_dlq,
        };
        run(case)
    }

    /// The worst that it can find.
    fn worst(self) -> Severity {
        match self {
            Self::DlqMissing
            | Self::DlqRefusesSource
            | Self::VisibilityTimeout
            | Self::CompetingFilters
            | Self::OpenPolicy
            | Self::PolicyOmitsTopic
            | Self::AwsManagedKey => Severity::Critical,
            Self::DlqNoAlarm
            | Self::StreamStartsAtLatest
            | Self::StreamNoBisect
            | Self::NoBatchItemFailures
            | Self::ShortPolling
            | Self::NoEncryption => Severity::Info,
            _ => Severity::Warning,
        }
    }

    fn applies_to(self, kind: Kind) -> bool {
        match self {
            Self::DlqMissing => true,
            Self::AlarmCannotFire | Self::AlarmTellsNobody => kind.is_core(),
            Self::NoBatchItemFailures | Self::ReservedConcurrency => kind.is_core() || kind.is_stream(),
            Self::StreamUnlimitedRetries
            | Self::StreamNoFailureDestination
            | Self::StreamStartsAtLatest
            | Self::StreamNoBisect => kind.is_stream(),
            Self::SubscriptionNoDlq | Self::NoSubscribers => kind == Kind::Topic,
            Self::TargetNoDlq => kind == Kind::Rule,
            _ => kind == Kind::Queue,
        }
    }
}

pub fn audit(world: &Snapshot, policies: &Policies) -> Audit {
    let mut audit = Audit::default();
    for resource in world.iter() {
        let policy = policies.of(resource);
        let case = services::case(resource, world, &policy);
        for check in Check::iter().filter(|check| check.applies_to(resource.id.kind) && !policy.ignores(*check)) {
            match check.run(case) {
                Ok(flaw) => {
                    audit.findings.extend(flaw.map(|flaw| AuditFinding { check, resource: resource.id.clone(), flaw }));
                }
                Err(reason) => audit.skip(check, reason, Some(&resource.id)),
            }
        }
    }
    for (survey, read) in world.targets.iter().flat_map(|target| &target.surveys) {
        if let (Survey::List(kind), Err(reason)) = (survey, seen(Some(read))) {
            let checks = Check::iter().filter(|check| check.applies_to(*kind) && *check != Check::DlqMissing);
            checks.for_each(|check| audit.skip(check, reason.clone(), None));
        }
    }
    audit.findings.sort_by_key(|finding| (std::cmp::Reverse(finding.flaw.severity), finding.check));
    audit
}

impl Audit {
    /// Checks that could have found something this severe, and whose reads had no answer or were not made in time.
    pub fn cut_off(&self, least: Severity) -> Option<&Skipped> {
        let is_cut_off = |reason: &str| {
            reason == UNREAD
                || [Fault::Timeout, Fault::Throttled, Fault::Network, Fault::Service]
                    .iter()
                    .any(|fault| reason.starts_with(fault.words()))
        };
        self.skipped
            .iter()
            .find(|skipped| is_cut_off(&skipped.reason) && skipped.checks.iter().any(|check| check.worst() >= least))
    }

    fn skip(&mut self, check: Check, reason: String, resource: Option<&ResourceId>) {
        let index = self.skipped.iter().position(|skipped| skipped.reason == reason).unwrap_or_else(|| {
            self.skipped.push(Skipped { checks: Vec::new(), reason, resources: Vec::new() });
            self.skipped.len() - 1
        });
        let skipped = &mut self.skipped[index];
        if !skipped.checks.contains(&check) {
            skipped.checks.push(check);
        }
        let repeated = skipped.resources.last() == resource;
        skipped.resources.extend(resource.filter(|_| !repeated).cloned());
    }
}

fn flaw(severity: Severity, summary: impl Into<String>, why: &'static str, advice: impl Into<String>) -> Flaw {
    Flaw { severity, summary: summary.into(), why, advice: advice.into() }
}

/// Fails with the reason unless the read has succeeded.
fn seen(read: Option<&Read>) -> Result<(), String> {
    match read {
        Some(Read { succeeded: Some(at), tried, outage, .. }) if outage.is_none() || *tried != Some(*at) => Ok(()),
        Some(Read { outage: Some(outage), .. }) => {
            Err(format!("{} on {}", outage.failure.cause.words(), permissions::action(outage.failure.operation)))
        }
        _ => Err(UNREAD.into()),
    }
}

impl<'a> Case<'a> {
    fn needs(&self, aspect: Aspect) -> Result<(), String> {
        seen(Some(self.resource.read(aspect)))
    }

    fn needs_survey(&self, survey: Survey) -> Result<(), String> {
        seen(self.world.targets.get(self.resource.target).and_then(|target| target.survey(survey)))
    }

    fn queue(&self) -> Result<&'a QueueSettings, String> {
        self.needs(Aspect::Settings)?;
        self.resource.queue().ok_or_else(|| "not a queue".into())
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let checks: Vec<String> = self.checks.iter().map(Check::to_string).collect();
        let checks = if checks.len() > 4 { plural(checks.len(), "check") } else { checks.join(", ") };
        match &self.resources[..] {
            [] => write!(f, "{checks}: {}", self.reason),
            [only] => write!(f, "{checks} on {}: {}", only.name, self.reason),
            many => write!(f, "{checks} on {}: {}", plural(many.len(), "resource"), self.reason),
        }
    }
}
