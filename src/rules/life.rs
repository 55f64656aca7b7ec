//! The life of a finding: raised and worsened at once, eased only after a wait, and held while it cannot be seen.

use super::Sights;
use crate::model::{Finding, MINUTE, Rule, Seconds, Time};

/// How long a rule must stay clear before its finding does.
pub const EASING: Seconds = 3 * MINUTE;

pub fn advance(
    standing: &[&Finding],
    mut matched: Vec<Finding>,
    sights: &Sights,
    now: Time,
    easing: Seconds,
) -> Vec<Finding> {
    matched.retain(|finding| sights.can_raise(finding.rule));
    let mut findings = Vec::new();
    for &old in standing.iter().filter(|old| old.rule != Rule::NoData) {
        let position =
            matched.iter().position(|new| new.rule == old.rule || (new.rule.is_cause() && old.rule.is_cause()));
        let new = position.map(|position| matched.swap_remove(position));
        findings.extend(follow(old, new, sights, now, easing));
    }
    findings.extend(matched);
    for finding in &mut findings {
        finding.since = finding.since.min(now);
    }
    findings
}

/// What becomes of `old`, given what matches in its place. A resource has one place for all causes.
fn follow(old: &Finding, new: Option<Finding>, sights: &Sights, now: Time, easing: Seconds) -> Option<Finding> {
    let new =
        new.map(|new| if new.rule == old.rule { Finding { since: old.since.min(new.since), ..new } } else { new });
    let takes_over = |new: &Finding| {
        new.severity > old.severity || new.rule < old.rule || (new.rule, new.severity) == (old.rule, old.severity)
    };
    if new.as_ref().is_some_and(takes_over) {
        return new;
    }
    if !sights.can_clear(old.rule) {
        return Some(Finding { easing_since: None, ..old.clone() });
    }
    let easing_since = old.easing_since.unwrap_or(now);
    // A live depth is exact, so there is no noise to wait out.
    if now - easing_since >= easing || old.rule == Rule::DlqDepth {
        return new;
    }
    let words = new.filter(|new| new.rule == old.rule).unwrap_or_else(|| old.clone());
    Some(Finding { severity: old.severity, easing_since: Some(easing_since), ..words })
}
