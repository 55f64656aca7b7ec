//! `status` for a person.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::{
    digest::{self, Cited, Digest, Entry},
    model::{
        Claim, Kind, Mode, State, Zone,
        units::{age, count, dollars, duration, plural},
    },
    rules::Policies,
};

pub fn status(out: &mut impl Write, digest: &Digest, policies: &Policies, zone: Zone) -> io::Result<()> {
    let (snapshot, now) = (&digest.snapshot, digest.snapshot.now);
    let targets: Vec<String> = snapshot.targets.iter().map(ToString::to_string).collect();
    let mode = match snapshot.mode {
        Mode::Live => "",
        Mode::Demo => "DEMO  ",
        Mode::Past => "PAST (settings are today's; counts are from CloudWatch)  ",
    };
    writeln!(out, "{mode}{}  {}", targets.join(", "), zone.format(now, "%F %T %Z"))?;
    let mut tally: Vec<String> = digest.tally().iter().map(|(state, count)| format!("{count} {state}")).collect();
    tally.extend(Some(digest.pending()).filter(|&count| count > 0).map(|count| format!("{count} pending")));
    let folded = digest.entries.len() - digest.rows().count();
    tally.extend((folded > 0).then(|| format!("and {} on source rows", plural(folded, "DLQ"))));
    writeln!(
        out,
        "{}: {}\n",
        plural(digest.entries.len(), "resource"),
        if tally.is_empty() { "none found".into() } else { tally.join(", ") }
    )?;

    let rows = digest.worst_first();
    let heading = ["", "NAME", "KIND", "VERDICT", "FOR", "OLDEST", "WAITING", "IN/s", "OUT/s", "OUTLOOK", "DLQ"]
        .map(String::from);
    let lines: Vec<_> = [heading].into_iter().chain(rows.iter().map(|entry| row(digest, entry))).collect();
    table(out, if rows.is_empty() { &[] } else { &lines })?;
    for group in digest.groups() {
        if group.is_many() {
            writeln!(
                out,
                "\nOne incident since {}: {}; {}",
                zone.moment(group.incident.since, now),
                group.title(policies),
                group.shared()
            )?;
            digest
                .suspects(group.worst(), zone)
                .iter()
                .try_for_each(|suspect| writeln!(out, "  suspect: {suspect}"))?;
        }
        group.rows.iter().try_for_each(|entry| trouble(out, digest, entry, zone))?;
        digest
            .suspects(group.worst(), zone)
            .iter()
            .filter(|_| !group.is_many())
            .try_for_each(|suspect| writeln!(out, "  suspect: {suspect}"))?;
    }
    let chores: Vec<_> = rows.iter().filter(|entry| entry.is_chore()).collect();
    if !chores.is_empty() {
        writeln!(out, "\n{}, old and still:", plural(chores.len(), "chore"))?;
    }
    chores.into_iter().try_for_each(|entry| trouble(out, digest, entry, zone))?;
    writeln!(out)?;
    for group in digest.problems.iter().filter(|group| !group.is_quiet()) {
        writeln!(out, "problem: {} in {}: {}", group.title(), group.target, group.failure.message)?;
    }
    let skew = (snapshot.skew != 0)
        .then(|| format!("the local clock is {} off AWS's; times here are AWS's", duration(snapshot.skew.abs())));

    for note in [digest.blank_note(), skew, digest.quiet_note()].into_iter().flatten() {
        writeln!(out, "note: {note}")?;
    }
    writeln!(
        out,
        "cost: about {} so far; watching would be about {} a day",
        dollars(snapshot.usd_spent),
        dollars(snapshot.pace.usd_per_day)
    )
}

fn row(digest: &Digest, entry: &Entry) -> [String; 11] {
    let (resource, now) = (&entry.resource, digest.snapshot.now);
    let (vitals, kind) = (resource.verdict.vitals, resource.id.kind);
    let absent = if resource.verdict.state == State::Unknown && kind == Kind::Queue { "?" } else { "-" };
    let show = |value: Option<f64>, words: fn(f64) -> String| value.map_or(absent.into(), words);
    [
        entry.badge().into(),
        digest.title(resource),
        kind.to_string(),
        entry.words(),
        entry.headline().map(|cited| duration(now - cited.finding.since)).unwrap_or_default(),
        show(vitals.age, age),
        show(resource.waiting(), count),
        show(vitals.incoming, count),
        show(vitals.outgoing, count),
        entry.outlook(now),
        entry.dlqs.iter().map(|dlq| dlq.label.as_str()).collect::<Vec<_>>().join(", "),
    ]
}

fn table(out: &mut impl Write, lines: &[[String; 11]]) -> io::Result<()> {
    let widths: [usize; 11] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].width()).max().unwrap_or(0));
    for line in lines {
        let cell = |(column, (text, width)): (usize, (&String, usize))| {
            if (4..9).contains(&column) { format!("{text:>width$}") } else { format!("{text:width$}") }
        };
        writeln!(out, "{}", line.iter().zip(widths).enumerate().map(cell).collect::<Vec<_>>().join("  ").trim_end())?;
    }
    Ok(())
}

fn trouble(out: &mut impl Write, digest: &Digest, entry: &Entry, zone: Zone) -> io::Result<()> {
    let (resource, (told, echoes)) = (&entry.resource, entry.told());
    let name = if resource.label.starts_with(resource.id.name.as_str()) {
        String::new()
    } else {
        format!(" ({})", resource.id.name)
    };
    writeln!(out, "\n{} {}{name}", entry.state.badge(), digest.title(resource))?;
    let (quiet, now) = (&digest.snapshot.quiet, digest.snapshot.now);
    if let Some(cover) = entry.cover(|resource, alert| quiet.of(resource, alert, now), quiet) {
        writeln!(out, "  {} {}", cover.word(), cover.words(|at| zone.moment(at, now)))?;
    }
    told.into_iter()
        .filter(|cited| cited.finding.is_alert())
        .try_for_each(|cited| finding(out, digest, cited, zone))?;
    let echoes: Vec<_> =
        echoes.iter().filter(|cited| cited.finding.is_alert()).map(|cited| cited.finding.rule.to_string()).collect();
    if echoes.is_empty() { Ok(()) } else { writeln!(out, "  also: {}", echoes.join(", ")) }
}

fn finding(out: &mut impl Write, digest: &Digest, Cited { resource, finding }: Cited, zone: Zone) -> io::Result<()> {
    writeln!(out, "  {} since {}: {}", finding.rule, zone.moment(finding.since, digest.snapshot.now), finding.summary)?;
    if finding.claim == Claim::Threshold && resource.verdict.headline() != Some(finding) {
        return Ok(());
    }
    finding.evidence.iter().try_for_each(|evidence| writeln!(out, "    - {evidence}"))?;
    writeln!(out, "    next: {}", finding.advice)?;
    let command = finding.remedy.as_ref().and_then(|remedy| digest::command(&digest.snapshot, resource, remedy));
    command.iter().try_for_each(|command| writeln!(out, "    $ {command}"))
}
