//! The verdict on one resource, in words.

use crate::{
    digest::{self, Cited, Entry, Group},
    model::{
        Claim, Rule, Severity, State, Time,
        units::{duration, roughly},
    },
    ui::{Action, Ink, view::View, widgets::Facts},
};

pub const SUSPECT: &str = "suspect";
/// How many of an incident's members are named beside it.
const MOST_MEMBERS: usize = 12;

/// Why, what changed, and what to do next. With a `group`, it is of that as a whole.
pub fn in_brief(view: &View, entry: &Entry, group: Option<&Group>) -> Vec<(&'static str, String, Ink)> {
    let Some(Cited { finding, .. }) = entry.headline() else { return vec![("why", calm(entry), Ink::Text)] };
    let evidence = finding
        .evidence
        .first()
        .filter(|_| !finding.is_past())
        .map(|evidence| format!("; {evidence}"))
        .unwrap_or_default();
    let why = match group {
        Some(group) => ("shared", format!("{}; {}", group.verdicts(), group.shared()), Ink::Text),
        None => (if finding.is_past() { "was" } else { "why" }, format!("{}{evidence}", finding.summary), Ink::Text),
    };
    let suspect =
        view.digest.suspects(entry, view.look.zone).into_iter().next().map(|suspect| (SUSPECT, suspect, Ink::Warning));
    [why]
        .into_iter()
        .chain(suspect)
        .chain([(
            "next",
            group.map_or_else(|| entry.advice().unwrap_or_default(), |_| group_advice(view)),
            Ink::Accent,
        )])
        .collect()
}

fn group_advice(view: &View) -> String {
    let [open, acknowledge, summary] =
        [Action::Open, Action::Acknowledge, Action::CopySummary].map(|action| view.look.keys.name(action));
    format!("Look for what they share. {open} lists them, {acknowledge} acks all, {summary} copies all.")
}

pub fn of_group(view: &View, group: &Group, facts: &mut Facts) {
    let (since, worst) = (group.incident.since, group.worst());
    facts.add_styled(view.badge(group.state()), &view.bold(group.verdicts(), Ink::Text));
    facts.add("since", format!("{}, {} ago", view.moment(since), duration(view.now - since)), Ink::Muted);
    facts.add("shared", group.shared(), Ink::Text);
    suspects(view, worst, false, facts);
    facts.add("next", group_advice(view), Ink::Accent);
    if let (label, Some(words)) = cover(view, worst) {
        facts.add(label, &words, Ink::Text);
    }
    facts.gap();
    let names: Vec<_> = group.rows.iter().take(MOST_MEMBERS).map(|entry| entry.resource.label.as_str()).collect();
    facts.add("members", names.join(", ") + if group.rows.len() > MOST_MEMBERS { ", …" } else { "" }, Ink::Muted);
}

fn suspects(view: &View, entry: &Entry, is_full: bool, facts: &mut Facts) {
    for (index, suspect) in
        view.digest.suspects(entry, view.look.zone).iter().enumerate().take(if is_full { usize::MAX } else { 1 })
    {
        if index == 0 { facts.add(SUSPECT, suspect, Ink::Warning) } else { facts.add("", suspect, Ink::Muted) }
    }
}

/// A label, and who keeps the entry quiet until when.
fn cover(view: &View, entry: &Entry) -> (&'static str, Option<String>) {
    let cover = view.cover(entry);
    (
        if cover.as_ref().is_some_and(|it| it.is_silence) { "silent" } else { "acked" },
        cover.map(|it| it.words(|at| view.moment(at))),
    )
}

fn calm(entry: &Entry) -> String {
    if let Some(pending) = entry.pending() {
        return format!("not sure yet, and nobody is paged: {}", pending.summary);
    }
    match (entry.resource.verdict.healthy, entry.state) {
        (_, State::Unknown) => "the first reads are on their way".into(),
        (Some(healthy), _) => format!("{}: {}", healthy.words(), healthy.explanation()),
        (None, State::Idle) => "nothing is waiting, and no traffic has been seen lately".into(),
        (None, _) if entry.resource.verdict.is_from_counts => "the live counts show nothing wrong".into(),
        (None, _) => "no rule or threshold finds anything wrong".into(),
    }
}

/// Every finding. Only the first has its evidence, unless `is_full`.
pub fn in_full(view: &View, entry: &Entry, is_full: bool, facts: &mut Facts) {
    let headline = entry.headline();
    if headline.is_none() {
        facts.add_styled(super::cells::state(view, entry), &view.span(calm(entry), Ink::Text));
    }
    let (told, echoes) = entry.told();
    for (index, &cited) in told.iter().enumerate() {
        let is_first = index == 0 && headline.is_some();
        finding(view, entry, cited, is_first || (is_full && cited.finding.claim != Claim::Threshold), is_full, facts);
    }
    let echoes: Vec<String> =
        echoes.iter().filter(|cited| cited.finding.is_alert()).map(|cited| cited.finding.rule.words()).collect();
    if !echoes.is_empty() {
        facts.add("also", echoes.join(", "), Ink::Muted);
    }
    facts.gap();
    outlook(view, entry, facts);
}

fn finding(
    view: &View,
    entry: &Entry,
    Cited { resource, finding }: Cited,
    with_evidence: bool,
    is_full: bool,
    facts: &mut Facts,
) {
    let badge = match finding.severity {
        Severity::Info if finding.rule == Rule::NoData => view.badge(State::Unknown),
        Severity::Info => view.span("info", Ink::Muted),
        severity => view.badge(severity.into()),
    };
    let whose = if resource.id == entry.resource.id { String::new() } else { format!("{}: ", resource.label) };
    let summary = format!("{whose}{}{}", if finding.is_past() { "earlier: " } else { "" }, finding.summary);
    if !with_evidence {
        return facts.add_styled(badge, &view.span(summary, Ink::Text));
    }
    facts.gap();
    facts.add_styled(badge, &view.bold(summary, Ink::Text));
    let easing = if finding.is_clearing() { ", now clearing" } else { "" };
    facts.add(
        "since",
        format!("{}, {} ago{easing}", view.moment(finding.since), duration(view.now - finding.since)),
        Ink::Muted,
    );
    // The figures of a finding that only lingers are no longer those on the rest of the screen.
    for (index, evidence) in
        finding.evidence.iter().enumerate().filter(|_| !finding.is_past()).take(if is_full { usize::MAX } else { 2 })
    {
        facts.add(if index == 0 { "why" } else { "" }, evidence.as_str(), Ink::Text);
    }
    let is_headline = entry.headline().is_some_and(|first| first.finding == finding);
    if is_headline {
        suspects(view, entry, is_full, facts);
    }
    facts.add("next", entry.advice().as_deref().filter(|_| is_headline).unwrap_or(&finding.advice), Ink::Accent);
    facts.gap();
}

fn outlook(view: &View, entry: &Entry, facts: &mut Facts) {
    let (resource, now) = (&entry.resource, view.now);
    let (forecast, policy) = (resource.verdict.forecast, view.policy(resource));
    let when = |at: Time| format!("in {}, at about {}", roughly(at.since(now)), view.moment(at));
    let has_command = entry.findings().any(|it| {
        it.finding
            .remedy
            .as_ref()
            .is_some_and(|remedy| digest::command(&view.digest.snapshot, it.resource, remedy).is_some())
    });
    let lines = [
        ("loss", forecast.first_loss_at.filter(|&at| at > now).map(&when)),
        ("limit", forecast.ceiling_at.filter(|&at| at > now).map(&when)),
        ("empty", forecast.drained_at.map(when)),
        ("wait", forecast.wait.map(|wait| format!("{} for a message sent now", roughly(wait)))),
        (
            "fix",
            has_command.then(|| format!("{} shows and copies the command", view.look.keys.name(Action::CopyCommand))),
        ),
        cover(view, entry),
        ("impact", policy.impact(resource).map(|impact| impact.to_string())),
        ("owner", policy.owner(resource).map(|owner| owner.to_string())),
        ("runbook", policy.runbook(resource).map(|runbook| runbook.to_string())),
    ];
    lines
        .into_iter()
        .filter_map(|(label, text)| Some((label, text?)))
        .for_each(|(label, text)| facts.add(label, text, Ink::Text));
}
