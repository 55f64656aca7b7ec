//! A few plain lines to paste into chat.

use super::{Cited, Digest, Entry, Group};
use crate::{
    model::{Resource, Zone, units::plural},
    rules::Policies,
};

const MOST_FINDINGS: usize = 3;
const MOST_MEMBERS: usize = 12;

fn labelled(label: &str, text: Option<impl ToString>) -> Option<String> {
    text.map(|text| text.to_string()).filter(|text| !text.is_empty()).map(|text| format!("{label}: {text}"))
}

fn quiet(digest: &Digest, entry: &Entry, zone: Zone) -> Option<String> {
    let (quiet, now) = (&digest.snapshot.quiet, digest.snapshot.now);
    let cover = entry.cover(|resource, alert| quiet.of(resource, alert, now), quiet)?;
    labelled(if cover.is_silence { "Silenced" } else { "Acknowledged" }, Some(cover.words(|at| zone.moment(at, now))))
}

/// One line, which begins with those that lose data first.
pub fn of_chores(digest: &Digest, mut chores: Vec<&Resource>) -> String {
    chores.sort_by_key(|chore| (chore.verdict.forecast.first_loss_at.is_none(), chore.verdict.forecast.first_loss_at));
    let words = |chore: &&Resource| {
        let alert = chore.verdict.headline()?;
        Some(format!("{}: {}", digest.title(chore), alert.summary))
    };
    let more = chores.len().checked_sub(MOST_MEMBERS + 1).map(|more| format!("and {} more", more + 1));
    let named: Vec<_> = chores.iter().take(MOST_MEMBERS).filter_map(words).chain(more).collect();
    format!("{}. {}", plural(chores.len(), "chore"), named.join("; "))
}

pub fn of_entry(digest: &Digest, entry: &Entry, policies: &Policies, zone: Zone) -> String {
    let (resource, now, policy) = (&entry.resource, digest.snapshot.now, policies.of(&entry.resource));
    let (id, state) = (&resource.id, entry.state.to_string().to_uppercase());
    let alert = |Cited { finding, .. }| format!("- {} (since {})", finding.summary, zone.moment(finding.since, now));
    let title = format!(
        "{state} {} {} ({} {}) at {}",
        id.kind,
        resource.label,
        id.scope.account,
        id.scope.region,
        zone.moment(now, now)
    );
    let alerts = entry.told().0.into_iter().filter(|cited| cited.finding.is_alert()).take(MOST_FINDINGS).map(alert);
    let closing = [
        labelled("Impact", policy.impact(resource)),
        labelled(
            "Why",
            entry.headline().and_then(|cited| cited.finding.evidence.first().filter(|_| !cited.finding.is_past())),
        ),
        labelled("Suspect", digest.suspects(entry, zone).first()),
        labelled("Outlook", Some(entry.outlook(now))),
        labelled("Next", entry.advice()),
        quiet(digest, entry, zone),
        labelled("Owner", policy.owner(resource)),
        labelled("Runbook", policy.runbook(resource)),
        labelled("Name", (resource.label != id.name).then_some(&id.name)),
    ];
    [title].into_iter().chain(alerts).chain(closing.into_iter().flatten()).collect::<Vec<_>>().join("\n")
}

pub fn of_group(digest: &Digest, group: &Group, policies: &Policies, zone: Zone) -> String {
    if !group.is_many() {
        return of_entry(digest, group.worst(), policies, zone);
    }
    let (now, scope) = (digest.snapshot.now, &group.worst().resource.id.scope);
    let title = format!(
        "{} {} ({} {}) since {}",
        group.state().to_string().to_uppercase(),
        group.title(policies),
        scope.account,
        scope.region,
        zone.moment(group.incident.since, now)
    );
    let member = |entry: &&Entry| {
        [digest.title(&entry.resource), entry.words(), entry.outlook(now)]
            .into_iter()
            .filter(|words| !words.is_empty())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let members = group.rows.iter().take(MOST_MEMBERS).map(|entry| format!("- {}", member(entry)));
    let closing = [
        group.rows.len().checked_sub(MOST_MEMBERS + 1).map(|more| format!("- and {} more", more + 1)),
        labelled("Shared", Some(group.shared())),
        labelled("Impact", group.rows.iter().find_map(|entry| policies.of(&entry.resource).impact(&entry.resource))),
        labelled("Suspect", digest.suspects(group.worst(), zone).first()),
        labelled("Next", group.worst().advice()),
        quiet(digest, group.worst(), zone),
        labelled("Incident", Some(&group.incident.id)),
    ];
    [title].into_iter().chain(members).chain(closing.into_iter().flatten()).collect::<Vec<_>>().join("\n")
}
