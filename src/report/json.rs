//! `status --format json`. What is not known is `null`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::timestamp;
use crate::{
    digest::{self, Digest, Group},
    model::{
        Cover, Fault, Finding, Freshness, Kind, Mode, Resource, Rule, Seconds, Severity, Signal, Snapshot, State, Text,
        Time,
    },
    rules::Policies,
    services::{
        permissions,
        workers::{self, Worker},
    },
};

const VERSION: u32 = 1;

#[derive(Serialize)]
pub struct Status<'a> {
    version: u32,
    as_of: String,
    mode: Mode,
    state: State,
    targets: Vec<TargetOut<'a>>,
    resources: Vec<ResourceOut<'a>>,
    incidents: Vec<IncidentOut<'a>>,
    problems: Vec<ProblemOut>,
    cost: Cost,
    clock_skew_seconds: Seconds,
}

#[derive(Serialize)]
struct TargetOut<'a> {
    profile: Option<&'a Text>,
    account: Option<&'a Text>,
    region: &'a Text,
    listed: bool,
}

#[derive(Serialize)]
struct ResourceOut<'a> {
    kind: Kind,
    name: &'a Text,
    label: &'a Text,
    account: &'a Text,
    region: &'a Text,
    state: State,
    chore: bool,
    silenced: Option<CoverOut>,
    acknowledged: Option<CoverOut>,
    cause: Option<Rule>,
    healthy: Option<String>,
    dead_letter_queue: Option<&'a Text>,
    dead_letter_sources: Vec<&'a Text>,
    producers: Vec<&'a Text>,
    consumers: Vec<&'a Text>,
    workers: Vec<Worker>,
    owner: Option<Text>,
    impact: Option<Text>,
    runbook: Option<Text>,
    signals: Signals,
    forecast: ForecastOut,
    findings: Vec<FindingOut<'a>>,
    pending: Vec<FindingOut<'a>>,
}

#[derive(Serialize)]
struct CoverOut {
    until: Option<String>,
    reason: Option<Text>,
    by: Option<Text>,
}

impl From<Cover> for CoverOut {
    fn from(Cover { until, reason, by, .. }: Cover) -> Self {
        Self { until: until.map(timestamp), reason, by }
    }
}

#[derive(Serialize)]
pub(super) struct Signals {
    pub visible: Option<u64>,
    pub in_flight: Option<u64>,
    pub delayed: Option<u64>,
    pub backlog_change_per_second: Option<f64>,
    pub oldest_age_seconds: Option<u64>,
    pub sent_per_second: Option<f64>,
    pub received_per_second: Option<f64>,
    pub deleted_per_second: Option<f64>,
    pub divergence: Option<f64>,
    pub busy_groups: Option<u64>,
    pub noisy_groups: Option<u64>,
    pub iterator_age_seconds: Option<u64>,
    pub dead_letter_arrivals: Option<u64>,
    pub records_behind: Option<u64>,
    pub utilisation: Option<f64>,
}

#[derive(Serialize)]
#[expect(clippy::struct_field_names, reason = "the names are the output format")]
pub(super) struct ForecastOut {
    drained_in_seconds: Option<Seconds>,
    first_loss_in_seconds: Option<Seconds>,
    in_flight_limit_in_seconds: Option<Seconds>,
    wait_seconds: Option<Seconds>,
}

#[derive(Serialize)]
struct FindingOut<'a> {
    rule: Rule,
    part: Option<&'a Text>,
    severity: Severity,
    since: String,
    summary: &'a str,
    evidence: &'a [Text],
    advice: &'a str,
    command: Option<String>,
}

#[derive(Serialize)]
pub struct IncidentOut<'a> {
    id: &'a Text,
    since: String,
    severity: State,
    summary: String,
    resources: Vec<MemberOut<'a>>,
    changes: Vec<WriteOut<'a>>,
}

#[derive(Serialize)]
struct MemberOut<'a> {
    kind: Kind,
    name: &'a Text,
    account: &'a Text,
    region: &'a Text,
}

#[derive(Serialize)]
struct WriteOut<'a> {
    at: String,
    event: &'a Text,
    subject: Option<&'a Text>,
    by: Option<&'a Text>,
    fields: &'a [Text],
}

#[derive(Serialize)]
struct ProblemOut {
    operation: String,
    resource: Option<Text>,
    region: Option<Text>,
    cause: Fault,
    message: Text,
    since: String,
    blinding: bool,
}

#[derive(Serialize)]
struct Cost {
    usd_spent: f64,
    usd_per_day: f64,
    budget_stretch: f64,
}

impl ForecastOut {
    pub(super) fn of(resource: &Resource, now: Time) -> Self {
        let (forecast, from_now) = (resource.verdict.forecast, |at: Option<Time>| at.map(|at| at.since(now)));
        Self {
            drained_in_seconds: from_now(forecast.drained_at),
            first_loss_in_seconds: from_now(forecast.first_loss_at),
            in_flight_limit_in_seconds: from_now(forecast.ceiling_at),
            wait_seconds: forecast.wait,
        }
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

impl Signals {
    /// A value that could not be refreshed is left out: a script cannot see that it is dimmed.
    pub(super) fn of(resource: &Resource) -> Self {
        let (verdict, kind) = (&resource.verdict, resource.id.kind);
        let counts = resource.counts.filter(|_| verdict.counts_freshness == Freshness::Fresh).unwrap_or_default();
        let fresh = |value: Option<f64>| value.filter(|_| verdict.metrics_freshness == Freshness::Fresh).map(rounded);
        let whole = |value| fresh(value).map(|value| value.round() as u64);
        let gauge = |signal| verdict.gauge(signal).and_then(|gauge| gauge.value);
        Self {
            visible: counts.visible.and(verdict.vitals.waiting).map(|count| count as u64),
            in_flight: counts.in_flight.and(verdict.vitals.in_flight).map(|count| count as u64),
            delayed: counts.delayed,
            backlog_change_per_second: verdict
                .vitals
                .net
                .filter(|_| verdict.counts_freshness == Freshness::Fresh)
                .map(rounded),
            oldest_age_seconds: whole(verdict.vitals.age.filter(|_| kind == Kind::Queue)),
            sent_per_second: fresh(verdict.vitals.incoming),
            received_per_second: fresh(verdict.vitals.received),
            deleted_per_second: fresh(verdict.vitals.outgoing),
            divergence: fresh(gauge(Signal::Divergence)),
            busy_groups: whole(gauge(Signal::BusyGroups)),
            noisy_groups: whole(gauge(Signal::NoisyGroups)),
            iterator_age_seconds: whole(verdict.vitals.age.filter(|_| kind.is_stream())),
            dead_letter_arrivals: whole(verdict.vitals.arrivals),
            records_behind: whole(verdict.vitals.waiting.filter(|_| kind == Kind::ConsumerGroup)),
            utilisation: fresh(verdict.vitals.utilisation),
        }
    }
}

pub fn status<'a>(digest: &'a Digest, policies: &Policies) -> Status<'a> {
    let snapshot = &*digest.snapshot;
    let targets = snapshot.targets.iter().map(|target| TargetOut {
        profile: target.label.profile.as_ref(),
        account: target.account.as_ref(),
        region: &target.label.region,
        listed: target.is_listed(),
    });
    let problems = snapshot.problems().into_iter().map(|problem| ProblemOut {
        operation: permissions::action(problem.failure.operation),
        resource: problem.resource.map(|id| id.name),
        region: snapshot.targets.get(problem.target).map(|target| target.label.region.clone()),
        cause: if problem.failure.cause == Fault::Gone { Fault::Service } else { problem.failure.cause },
        message: problem.failure.message,
        since: timestamp(problem.since),
        blinding: problem.blinding,
    });
    Status {
        version: VERSION,
        as_of: timestamp(snapshot.now),
        mode: snapshot.mode,
        state: snapshot.state(),
        targets: targets.collect(),
        resources: snapshot.iter().map(|resource| resource_out(snapshot, resource, policies)).collect(),
        incidents: digest.groups().iter().map(|group| incident(group, policies)).collect(),
        problems: problems.collect(),
        cost: Cost {
            usd_spent: rounded(snapshot.usd_spent),
            usd_per_day: rounded(snapshot.pace.usd_per_day),
            budget_stretch: rounded(snapshot.pace.stretch),
        },
        clock_skew_seconds: snapshot.skew,
    }
}

pub fn incident<'a>(group: &Group<'a>, policies: &Policies) -> IncidentOut<'a> {
    let incident = group.incident;
    let shown: BTreeSet<_> = group.rows.iter().flat_map(|row| row.members()).map(|member| &member.id).collect();
    let writes = incident.suspects.iter().map(|suspect| &suspect.write);
    IncidentOut {
        id: &incident.id,
        since: timestamp(incident.since),
        severity: group.state(),
        summary: group.summary(policies),
        resources: incident
            .ids()
            .filter(|id| shown.contains(id))
            .map(|id| MemberOut { kind: id.kind, name: &id.name, account: &id.scope.account, region: &id.scope.region })
            .collect(),
        changes: writes
            .map(|it| WriteOut {
                at: timestamp(it.at),
                event: &it.event,
                subject: it.subject.as_ref(),
                by: it.by.as_ref(),
                fields: &it.fields,
            })
            .collect(),
    }
}

fn resource_out<'a>(snapshot: &Snapshot, resource: &'a Resource, policies: &Policies) -> ResourceOut<'a> {
    let (id, verdict, policy) = (&resource.id, &resource.verdict, policies.of(resource));

    let finding = |finding: &'a Finding| FindingOut {
        rule: finding.rule,
        part: finding.part.as_ref(),
        severity: finding.severity,
        since: timestamp(finding.since),
        summary: &finding.summary,
        evidence: &finding.evidence,
        advice: &finding.advice,
        command: finding.remedy.as_ref().and_then(|remedy| digest::command(snapshot, resource, remedy)),
    };
    ResourceOut {
        kind: id.kind,
        name: &id.name,
        label: &resource.label,
        account: &id.scope.account,
        region: &id.scope.region,
        state: verdict.state,
        chore: verdict.is_chore,
        silenced: snapshot.quiet.silence(id, None).map(CoverOut::from),
        acknowledged: snapshot.quiet.acknowledged(resource, snapshot.now).map(CoverOut::from),
        cause: verdict.cause().map(|cause| cause.rule),
        healthy: verdict.healthy.map(|healthy| healthy.to_string()),
        dead_letter_queue: resource.dead_letter_queues().next().map(|dlq| &dlq.name),
        dead_letter_sources: resource.dead_letter_sources().map(|source| &source.name).collect(),
        producers: resource.producers().map(|producer| &producer.name).collect(),
        consumers: resource
            .consumers()
            .map(|consumer| &consumer.name)
            .chain(resource.function_names())
            .chain(&resource.readers)
            .collect(),
        workers: workers::of(resource, snapshot),
        owner: policy.owner(resource),
        impact: policy.impact(resource),
        runbook: policy.runbook(resource),
        signals: Signals::of(resource),
        forecast: ForecastOut::of(resource, snapshot.now),
        findings: verdict.findings.iter().map(finding).collect(),
        pending: verdict.pending.iter().map(finding).collect(),
    }
}
