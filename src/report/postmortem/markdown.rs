use std::collections::BTreeMap;

use super::Postmortem;
use crate::model::{
    Change, Incident, MINUTE, Metric, Mode, ResourceId, Rule, Severity, Snapshot, Text, Time, Zone,
    units::{age, count, duration},
};

const UNKNOWABLE: &str = "\n\nNobody was recording, so some things cannot be known. Backlogs are CloudWatch's highest of each minute. \
    Resources and their settings are today's, and any that were deleted are missing. The states of workers, rules, pipes and triggers \
    are unknown, and so is what lasted under a minute. \"Seen\" is when CloudWatch's points would first have shown it.";
const MOST_NAMED: usize = 6;

/// One finding, from its true start to its end.
struct Spell {
    rule: Rule,
    part: Option<Text>,
    worst: Severity,
    from: Time,
    to: Option<Time>,
}

struct Page<'a> {
    facts: &'a Postmortem,
    spells: BTreeMap<&'a ResourceId, Vec<Spell>>,
    snapshot: &'a Snapshot,
    zone: Zone,
}

pub fn write(facts: &Postmortem, snapshot: &Snapshot, zone: Zone, is_torn: bool) -> String {
    let page = Page { facts, spells: spells(facts), snapshot, zone };
    let start = facts.first_look.unwrap_or(snapshot.now);
    let targets: Vec<String> = snapshot.targets.iter().map(|target| escape(&target.to_string())).collect();
    let [from, to] = [start, snapshot.now].map(|at| zone.format(at, "%F %T %Z"));
    let (source, demo) = match snapshot.mode {
        Mode::Live => ("Recorded", ""),
        Mode::Demo => ("Recorded", " This is the demo's simulated account."),
        Mode::Past => ("Rebuilt from CloudWatch's history", UNKNOWABLE),
    };
    let torn = if is_torn { " The recording is torn, and this report ends at the tear." } else { "" };
    let blindness = page.blindness();
    let blind = if blindness.is_empty() {
        ""
    } else {
        "\n\nNot everything could be seen, so there may have been more trouble than this shows."
    };
    let estimates = "Repeats, losses and dead letters are estimates, from what the counters leave unexplained. AWS counts none of them.";
    [
        format!(
            "# Incident report\n\n{source} from {from} to {to} ({}), in {}.{demo}{torn}{blind}",
            duration(snapshot.now - start),
            targets.join(", ")
        ),
        section("Incidents", &["Id", "From", "To", "Resources", "Suspects"], page.incidents()),
        section(
            "Impact",
            &["Resource", "Peak age", "Peak backlog", "Dead letters", "Repeats", "Expired"],
            page.impact(),
        ) + "\n\n"
            + estimates,
        section("Time over threshold", &["Resource", "Finding", "Worst", "From", "To", "For"], page.findings()),
        section("When we were blind", &["From", "To", "For", "What"], blindness),
        section("Timeline", &["Began", "Seen", "Resource", "Change", "Detail"], page.timeline()),
    ]
    .join("\n\n")
}

fn spells(facts: &Postmortem) -> BTreeMap<&ResourceId, Vec<Spell>> {
    let mut all = BTreeMap::<_, Vec<Spell>>::new();
    for event in &facts.events {
        let (Some(id), Some((rule, severity))) = (&event.resource, event.finding) else { continue };
        let spells = all.entry(id).or_default();
        match (
            spells.iter_mut().rfind(|spell| spell.rule == rule && spell.part == event.part && spell.to.is_none()),
            event.change,
        ) {
            (Some(spell), Change::Resolved | Change::Withdrawn) => spell.to = Some(event.at),
            (Some(spell), _) => spell.worst = spell.worst.max(severity),
            (None, _) => {
                spells.push(Spell { rule, part: event.part.clone(), worst: severity, from: event.since, to: None });
            }
        }
    }
    all
}

impl Page<'_> {
    fn time(&self, at: Time) -> String {
        self.zone.moment(at, self.snapshot.now)
    }

    fn name(&self, id: &ResourceId) -> String {
        let label = self.snapshot.label(id);
        if self.snapshot.targets.len() > 1 {
            format!("{label} ({} {})", id.scope.account, id.scope.region)
        } else {
            label.to_string()
        }
    }

    fn incidents(&self) -> Vec<Vec<String>> {
        let mut incidents: Vec<_> = self.facts.incidents.values().collect();
        incidents.sort_by_key(|(incident, _)| incident.since);
        let row = |(incident, seen): &(Incident, Time)| {
            let mut names: Vec<_> = incident.ids().take(MOST_NAMED).map(|id| self.name(id)).collect();
            names.extend(incident.members.len().checked_sub(MOST_NAMED + 1).map(|more| format!("{} more", more + 1)));
            let suspects: Vec<_> = incident
                .suspects
                .iter()
                .map(|it| format!("{} {}", self.time(it.write.at), self.snapshot.describe(&it.write, incident)))
                .collect();
            let to = if *seen == self.snapshot.now { "still open".into() } else { self.time(*seen) };
            vec![incident.id.to_string(), self.time(incident.since), to, names.join(", "), suspects.join("; ")]
        };
        incidents.into_iter().map(row).collect()
    }

    fn impact(&self) -> Vec<Vec<String>> {
        let rows = self.spells.iter().filter_map(|(&id, spells)| {
            let (ledger, to) = (self.facts.ledgers.get(id)?, self.snapshot.now);
            let from = spells.iter().map(|spell| spell.from).min()? - 5 * MINUTE;
            let peak = |metrics: &[Metric], words: fn(f64) -> String| {
                ledger.peak(metrics, from, to).map(|(at, value)| format!("{} at {}", words(value), self.time(at)))
            };
            let balance = ledger.balance(from, to);
            let estimate = |value, is_of_dlq: bool| {
                (ledger.retention.is_some() && ledger.is_dlq == is_of_dlq).then(|| count(value))
            };
            let cells = [
                Some(self.name(id)),
                peak(&[Metric::OldestAge, Metric::IteratorAge, Metric::ReaderLag], age),
                peak(&[Metric::Visible], count),
                estimate(balance.dead_letters, true),
                estimate(balance.repeats, false),
                estimate(balance.expired, false),
            ];
            Some(cells.map(|cell| cell.unwrap_or_else(|| "n/a".into())).into())
        });
        rows.collect()
    }

    fn findings(&self) -> Vec<Vec<String>> {
        let row = |id, spell: &Spell| {
            let (to, lasted) = (
                spell.to.map_or("still firing".into(), |to| self.time(to)),
                duration(spell.to.unwrap_or(self.snapshot.now) - spell.from),
            );
            let rule =
                spell.part.as_ref().map_or_else(|| spell.rule.to_string(), |part| format!("{} ({part})", spell.rule));
            vec![self.name(id), rule, spell.worst.to_string(), self.time(spell.from), to, lasted]
        };
        self.spells.iter().flat_map(|(&id, spells)| spells.iter().map(move |spell| row(id, spell))).collect()
    }

    fn blindness(&self) -> Vec<Vec<String>> {
        let changes: Vec<_> =
            self.facts.events.iter().filter(|event| matches!(event.change, Change::Blind | Change::Sighted)).collect();
        let ends = changes.iter().skip(1).map(|next| next.since).chain([self.snapshot.now]);
        let failing = changes
            .iter()
            .zip(ends)
            .filter(|(event, _)| event.change == Change::Blind)
            .map(|(event, to)| (event.since, to, event.text.as_str()));
        let mut spans: Vec<_> =
            failing.chain(self.facts.gaps.iter().map(|&(from, to)| (from, to, "nothing was recorded"))).collect();
        spans.sort();
        spans
            .into_iter()
            .map(|(from, to, what)| vec![self.time(from), self.time(to), duration(to - from), what.into()])
            .collect()
    }

    fn timeline(&self) -> Vec<Vec<String>> {
        let mut events: Vec<_> = self.facts.events.iter().collect();
        events.sort_by_key(|event| event.happened());
        let rows = events.into_iter().map(|event| {
            let change = event
                .finding
                .map_or(event.change.to_string(), |(rule, severity)| format!("{rule} {} ({severity})", event.change));
            vec![
                self.time(event.happened()),
                self.time(event.at),
                event.resource.as_ref().map(|id| self.name(id)).unwrap_or_default(),
                change,
                event.text.clone(),
            ]
        });
        rows.collect()
    }
}

fn section(title: &str, headings: &[&str], rows: Vec<Vec<String>>) -> String {
    if rows.is_empty() {
        return format!("## {title}\n\nNothing to report.");
    }
    let rows = rows
        .into_iter()
        .map(|row| format!("| {} |", row.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | ")));
    format!(
        "## {title}\n\n| {} |\n|{}\n{}",
        headings.join(" | "),
        "---|".repeat(headings.len()),
        rows.collect::<Vec<_>>().join("\n")
    )
}

fn escape(text: &str) -> String {
    text.chars().flat_map(|c| r"\`*_[]<>|~&$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_note_cannot_become_markup() {
        assert_eq!(super::escape("a|b ![x](u) <img>"), r"a\|b !\[x\](u) \<img\>");
    }
}
