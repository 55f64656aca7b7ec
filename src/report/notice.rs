//! The line that the notify command is given for one change.

use serde::Serialize;

use super::{json::ForecastOut, timestamp};
use crate::{
    model::{Change, Event, Kind, Resource, ResourceId, Rule, Severity, Snapshot, Text, Time},
    rules::Policies,
    services,
};

const VERSION: u32 = 1;

/// What helps someone who is told about a resource to act.
#[derive(Default, Serialize)]
pub(super) struct Bearings {
    pub label: Option<Text>,
    pub owner: Option<Text>,
    pub impact: Option<Text>,
    pub runbook: Option<Text>,
    pub link: Option<String>,
    pub advice: Option<String>,
    pub forecast: Option<ForecastOut>,
}

impl Bearings {
    pub fn of(resource: &Resource, advice: Option<String>, policies: &Policies, now: Time) -> Self {
        let policy = policies.of(resource);
        Self {
            label: Some(resource.label.clone()),
            owner: policy.owner(resource),
            impact: policy.impact(resource),
            runbook: policy.runbook(resource),
            link: Some(services::console_url(resource)),
            advice,
            forecast: Some(ForecastOut::of(resource, now)),
        }
    }
}

#[derive(Serialize)]
struct Line<'a> {
    version: u32,
    at: String,
    since: String,
    change: Change,
    key: Option<String>,
    incident: Option<&'a Text>,
    kind: Option<Kind>,
    name: Option<&'a Text>,
    account: Option<&'a Text>,
    region: Option<&'a Text>,
    rule: Option<Rule>,
    part: Option<&'a Text>,
    severity: Option<Severity>,
    chore: bool,
    summary: &'a str,
    text: String,
    #[serde(flatten)]
    bearings: Bearings,
}

/// The same for every change to one alert, in every run.
pub fn alert_key(id: &ResourceId, (rule, part): (Rule, Option<&Text>)) -> String {
    format!("{id}/{rule}{}", part.map(|part| format!("/{part}")).unwrap_or_default())
}

pub fn key(event: &Event) -> Option<String> {
    match (&event.resource, event.finding) {
        (Some(id), Some((rule, _))) => Some(alert_key(id, (rule, event.part.as_ref()))),
        _ => matches!(event.change, Change::Blind | Change::Sighted | Change::Reminder).then(|| "blind".into()),
    }
}

/// Swaps the characters that would start a link or a mention in chat for their look-alikes.
pub(super) fn inert(text: &str) -> String {
    text.replace('<', "‹").replace('@', "＠")
}

pub fn line(event: &Event, snapshot: &Snapshot, policies: &Policies) -> String {
    let (id, (rule, severity)) = (event.resource.as_ref(), event.finding.unzip());
    let subject = [
        severity.map(|it| it.to_string()),
        id.map(|id| id.name.to_string()),
        rule.map(|it| it.to_string()),
        Some(event.change.to_string()),
    ];
    let subject = subject.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let bearings = id.and_then(|id| snapshot.get(id)).map(|resource| {
        let alert = resource.verdict.alerts().find(|alert| Some(alert.rule) == rule && alert.part == event.part);
        Bearings::of(resource, alert.map(|alert| alert.advice.to_string()), policies, event.at)
    });
    serde_json::json!(Line {
        version: VERSION,
        at: timestamp(event.at),
        since: timestamp(event.since),
        change: event.change,
        key: key(event),
        incident: event.incident.as_ref(),
        kind: id.map(|id| id.kind),
        name: id.map(|id| &id.name),
        account: id.map(|id| &id.scope.account),
        region: id.map(|id| &id.scope.region),
        rule,
        part: event.part.as_ref(),
        severity,
        chore: id.and_then(|id| snapshot.get(id)).is_some_and(|resource| resource.verdict.is_chore),
        summary: &event.text,
        text: inert(&format!("{subject}: {}", event.text)),
        bearings: bearings.unwrap_or_else(|| Bearings { label: id.map(|id| id.name.clone()), ..Bearings::default() }),
    })
    .to_string()
}
