//! An alert is raised and worsened at once, and resolved only on evidence of health.
//!
//! ```text
//! pending -> firing <-> lingering -> clearing -> resolved
//!               \-> withdrawn: another cause fits better, the rule was turned off, or its reader has gone
//! ```

use crate::{
    model::{Aspect, Claim, Excuse, Finding, MINUTE, Phase, Rule, Seconds, Severity, Time},
    rules::{Case, Evaluation, Need, Truth},
};

/// How long evidence of health must last. It outlasts one stale count.
const CLEARING: Seconds = 20;
/// The same for an alert from an earlier run, whose queue is well from the first look.
const CLEARING_RECALLED: Seconds = 8;
/// How long a rule must match at a lower severity before its alert follows.
const EASING: Seconds = 3 * MINUTE;
/// How long a cause that no longer matches keeps its place against others. CloudWatch is this late with a change.
const LINGERING: Seconds = 4 * MINUTE;

/// Why resources are being judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Routine,
    /// The settings changed, so an alert that they no longer call for ends at once, and not by a recovery.
    Retuned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Resolved,
    /// That rule fits better.
    Replaced(Rule),
    Retuned,
    /// Its reader or mapping has gone, or the queue is now judged in another role.
    Gone,
}

/// Where one rule stands, as `explain` reports it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Firing,
    Pending,
    Excused(Excuse),
    /// It matches, and that rule says the same more exactly.
    Explained(Rule),
    CannotTell,
    NotMet,
    Off,
}

/// All of a resource's rules, beside the alerts that stood before.
struct Round<'a> {
    case: Case<'a>,
    evaluations: &'a [Evaluation],
    standing: &'a [Finding],
    /// For each evaluation, its finding if it matches or is pending.
    found: Vec<Option<Finding>>,
    /// Whether a new alert still waits for the reads that it has asked for.
    is_patient: bool,
}

#[derive(Default)]
pub(super) struct Advance {
    pub findings: Vec<Finding>,
    pub pending: Vec<Finding>,
    pub ended: Vec<(Finding, Ending)>,
}

pub(super) fn advance(case: Case, evaluations: &[Evaluation], is_patient: bool, occasion: Occasion) -> Advance {
    let (round, mut next) = (Round::new(case, evaluations, is_patient), Advance::default());
    let orphans =
        round.standing.iter().filter(|old| old.is_alert() && !evaluations.iter().any(|it| it.key() == old.key()));
    for old in orphans {
        // While reads are on their way, its reader may only be unlisted so far.
        if case.has(Need::Metrics) && !is_patient {
            next.ended.push((old.clone(), Ending::Gone));
        } else {
            next.findings.push(old.clone());
        }
    }
    for (index, evaluation) in evaluations.iter().enumerate() {
        match (round.old(evaluation), round.found[index].clone()) {
            (Some(old), _) => match round.follow(index, old, occasion) {
                Ok(alert) => next.findings.push(alert),
                Err(ending) => next.ended.push((old.clone(), ending)),
            },
            (None, Some(new)) => match round.status(index) {
                Status::Firing => next.findings.push(new),
                Status::Excused(_) if evaluation.claim == Claim::Threshold => next.findings.push(new),
                Status::Pending if new.is_alert() => next.pending.push(new),
                _ => {}
            },
            (None, None) => {}
        }
    }
    next
}

/// The status of each evaluation, for a resource whose verdict is up to date.
pub fn status(case: Case, evaluations: &[Evaluation]) -> Vec<Status> {
    let round =
        Round::new(case, evaluations, case.resource.verdict.awaiting_since.is_some() && !case.world.is_finished);
    (0..evaluations.len())
        .map(|index| round.old(&evaluations[index]).map_or_else(|| round.status(index), |_| Status::Firing))
        .collect()
}

/// Whether the passing of time alone could move the alert on.
pub(super) fn is_timed(alert: &Finding, now: Time) -> bool {
    match alert.phase {
        Phase::Clearing(since) => now - since >= CLEARING,
        Phase::Easing(since) => now - since >= EASING,
        Phase::Firing | Phase::Lingering(_) | Phase::Recalled => false,
    }
}

impl<'a> Round<'a> {
    fn new(case: Case<'a>, evaluations: &'a [Evaluation], is_patient: bool) -> Self {
        let found = evaluations.iter().map(|evaluation| evaluation.finding(case)).collect();
        Self { case, evaluations, standing: &case.resource.verdict.findings, found, is_patient }
    }

    fn old(&self, evaluation: &Evaluation) -> Option<&'a Finding> {
        self.standing.iter().find(|old| old.is_alert() && old.key() == evaluation.key())
    }

    /// Whether the rule is on, holds, and has no excuse.
    fn matches(&self, index: usize) -> bool {
        let outcome = &self.evaluations[index].outcome;
        self.found[index].is_some() && outcome.truth() == Truth::Yes && outcome.excuse.is_none()
    }

    /// Whether a row keeps the rows after it from being raised: it matches, or its alert has only just stopped matching.
    fn leads(&self, index: usize) -> bool {
        let evaluation = &self.evaluations[index];
        let is_recent =
            |old: &Finding| !matches!(old.phase, Phase::Lingering(since) if self.case.now - since >= LINGERING);
        self.is_raisable(index)
            || (!self.case.policy.is_off(evaluation.rule) && self.old(evaluation).is_some_and(is_recent))
    }

    /// The other rows of its table.
    fn rows_beside(&self, index: usize) -> impl Iterator<Item = usize> {
        let own = &self.evaluations[index];
        let is_beside = move |it: &Evaluation| own.table.is_some() && it.table == own.table && it.part == own.part;
        (0..self.evaluations.len()).filter(move |&other| other != index && is_beside(&self.evaluations[other]))
    }

    /// The status of a rule that has no alert.
    fn status(&self, index: usize) -> Status {
        let (evaluation, case) = (&self.evaluations[index], self.case);
        let explainer = || self.rows_beside(index).find(|&other| other < index && self.leads(other));
        match (evaluation.truth(case), evaluation.outcome.excuse) {
            _ if case.policy.is_off(evaluation.rule) => Status::Off,
            (Truth::No, _) | (Truth::Pending, Some(_)) => Status::NotMet,
            (Truth::Unknown, _) => Status::CannotTell,
            (Truth::Yes, Some(excuse)) => Status::Excused(excuse),
            (truth, None) => match explainer() {
                Some(row) => Status::Explained(self.evaluations[row].rule),
                None if truth == Truth::Pending || self.awaits_a_read(index) => Status::Pending,
                None => Status::Firing,
            },
        }
    }

    /// Whether it matches as an alert. A rule that the user has made a remark hides no other.
    fn is_raisable(&self, index: usize) -> bool {
        self.matches(index) && self.found[index].as_ref().is_some_and(Finding::is_alert)
    }

    fn awaits_a_read(&self, index: usize) -> bool {
        let (resource, evaluation) = (self.case.resource, &self.evaluations[index]);
        let needs_depth = resource.is_glanced && evaluation.need == Need::Metrics && resource.lacks(Aspect::Metrics);
        self.is_patient
            && (needs_depth
                || (self.case.needs_own_tags() && resource.lacks(Aspect::Tags))
                || evaluation.outcome.awaits.iter().any(|&aspect| resource.lacks(aspect)))
    }

    /// What becomes of a standing alert.
    fn follow(&self, index: usize, old: &Finding, occasion: Occasion) -> Result<Finding, Ending> {
        let (evaluation, case, now) = (&self.evaluations[index], self.case, self.case.now);
        let new = self.found[index].clone().filter(|_| evaluation.outcome.truth() == Truth::Yes);
        // A glance at the last minutes cannot date an alert better than an earlier run did.
        let new = new.map(|new| if case.resource.is_glanced { Finding { since: old.since, ..new } } else { new });
        let is_uncalled_for = new
            .as_ref()
            .map_or_else(|| evaluation.truth(case) != Truth::Unknown && !old.is_past(), |new| !new.is_alert());
        if case.policy.is_off(old.rule)
            || (occasion == Occasion::Retuned && is_uncalled_for)
            || case.policy.severity(old.rule, old.severity) == Some(Severity::Info)
        {
            return Err(Ending::Retuned);
        }
        if let Some(better) =
            self.rows_beside(index).find(|&other| self.is_raisable(other) && self.status(other) == Status::Firing)
        {
            return Err(Ending::Replaced(self.evaluations[better].rule));
        }
        if let Some(new) = new.clone().filter(Finding::is_alert) {
            return Ok(refreshed(old, new, now, occasion));
        }
        // An excuse that comes after the alert does not end it, but the words stay up to date.
        let words = new.map_or_else(|| old.clone(), |new| Finding { severity: old.severity, since: old.since, ..new });
        let can_see = case.has(evaluation.need) && case.has(Need::Counts);
        let phase = match old.phase {
            Phase::Clearing(_) if !can_see => Phase::Firing,
            Phase::Recalled if self.is_patient => Phase::Recalled,
            phase if !can_see => phase,
            Phase::Clearing(since) if evaluation.outcome.recovery.is_met() && now - since >= CLEARING => {
                return Err(Ending::Resolved);
            }
            Phase::Clearing(since) if evaluation.outcome.recovery.is_met() => Phase::Clearing(since),
            Phase::Recalled if evaluation.outcome.recovery.is_met() => {
                Phase::Clearing(now - (CLEARING - CLEARING_RECALLED))
            }
            _ if evaluation.outcome.recovery.is_met() => Phase::Clearing(now),
            _ if evaluation.outcome.truth() != Truth::No => Phase::Firing,
            Phase::Lingering(since) => Phase::Lingering(since),
            _ => Phase::Lingering(now),
        };
        let has_waited =
            matches!(phase, Phase::Lingering(since) if now - since >= EASING || occasion == Occasion::Retuned);
        let harm = evaluation.outcome.harm.filter(|_| can_see && has_waited);
        let eased = harm.and_then(|harm| case.policy.severity(old.rule, harm.severity().max(Severity::Warning)));
        Ok(Finding { phase, severity: eased.map_or(old.severity, |eased| eased.min(old.severity)), ..words })
    }
}

/// The alert with its rule's latest words. It keeps its earliest start, and its severity until that has eased.
fn refreshed(old: &Finding, new: Finding, now: Time, occasion: Occasion) -> Finding {
    let new = Finding { since: old.since.min(new.since), ..new };
    match old.phase {
        _ if new.severity >= old.severity || occasion == Occasion::Retuned => new,
        Phase::Easing(since) if now - since >= EASING => new,
        Phase::Easing(since) => Finding { severity: old.severity, phase: Phase::Easing(since), ..new },
        _ => Finding { severity: old.severity, phase: Phase::Easing(now), ..new },
    }
}
