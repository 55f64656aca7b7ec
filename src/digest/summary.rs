use super::{Cited, Digest, Entry};
use crate::{model::Zone, rules::Policy};

/// A few plain lines about one resource, to paste into chat.
pub fn summary(digest: &Digest, entry: &Entry, policy: &Policy, zone: Zone) -> String {
    let (resource, now) = (&entry.resource, digest.snapshot.now);
    let (id, state) = (&resource.id, entry.state.to_string().to_uppercase());
    let alert = |Cited { finding, .. }| format!("- {} (since {})", finding.summary, zone.moment(finding.since, now));
    let labelled =
        |label: &str, text: Option<String>| text.filter(|text| !text.is_empty()).map(|text| format!("{label}: {text}"));
    let title = format!(
        "{state} {} {} ({} {}) at {}",
        id.kind,
        resource.label,
        id.scope.account,
        id.scope.region,
        zone.moment(now, now)
    );
    let closing = [
        labelled("Impact", policy.impact(resource).map(|impact| impact.to_string())),
        labelled("Outlook", Some(entry.outlook(now))),
        labelled("Next", entry.advice()),
        labelled("Owner", policy.owner(resource).map(|owner| owner.to_string())),
        labelled("Runbook", policy.runbook(resource).map(|runbook| runbook.to_string())),
        labelled("Name", (resource.label != id.name).then(|| id.name.to_string())),
    ];
    [title]
        .into_iter()
        .chain(entry.told().0.into_iter().filter(|cited| cited.finding.is_alert()).take(3).map(alert))
        .chain(closing.into_iter().flatten())
        .collect::<Vec<_>>()
        .join("\n")
}
