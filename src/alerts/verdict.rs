//! Puts a resource's alerts, and what cannot be seen of it, together as its verdict.

use strum::IntoEnumIterator;

use super::machine::{self, Ending, Occasion};
use crate::{
    model::{
        Aspect, Claim, Fault, Finding, Forecast, Freshness, Gauge, Outage, Phase, Resource, Rule, Seconds, Severity,
        Signal, Snapshot, State, Symptom, Verdict, units::duration,
    },
    rules::{Assessment, Case, Evaluation, Need, Policy, Truth},
    services::{self, permissions},
};

/// How long a verdict waits for a read that it has asked for.
const PATIENCE: Seconds = 20;

pub struct Judgement {
    pub verdict: Verdict,
    pub ended: Vec<(Finding, Ending)>,
}

/// The verdict that follows `resource.verdict`.
pub fn judge(resource: &Resource, world: &Snapshot, policy: &Policy, occasion: Occasion) -> Judgement {
    let (mut case, previous) = (services::case(resource, world, policy), &resource.verdict);
    let mut assessment = services::assess(case);
    let is_chore = assessment.is_still && !is_in_an_incident(resource);
    if is_chore {
        assessment.disarm();
    }
    let wants = wanted_reads(case, &assessment);
    let lacks_metrics = services::awaits_metrics(case, &assessment);
    let lacks_a_read = wants.iter().any(|&aspect| resource.lacks(aspect));
    let awaiting_since = (lacks_metrics || lacks_a_read).then(|| previous.awaiting_since.unwrap_or(case.now));
    let is_patient = awaiting_since.is_some_and(|since| case.now - since < PATIENCE) && !world.is_finished;
    let freshness = case.metrics;
    if lacks_metrics && is_patient {
        case.metrics = Freshness::Loading;
    }

    let mut next = machine::advance(case, &assessment.evaluations, is_patient, occasion);
    let is_missing = assessment.missing.is_some() && case.metrics == Freshness::Fresh;
    let metrics = match resource.metrics.newest() {
        _ if !is_missing => freshness,
        Some(_) => Freshness::Stale,
        None => Freshness::Unavailable,
    };
    // Counts that show trouble speak for a queue as well as those that show work.
    let do_counts_speak = assessment.counts_show_work
        || (assessment.vitals.net.is_some() && next.findings.iter().chain(&next.pending).any(Finding::is_alert));
    let is_from_counts = metrics == Freshness::Unavailable && has_no_cloudwatch(resource) && do_counts_speak;
    let worst = if is_from_counts { case.counts } else { case.counts.max(metrics) };
    next.findings.extend((worst > Freshness::Loading).then(|| no_data(case, assessment.missing)));
    next.findings.sort_by(|a, b| a.key().cmp(&b.key()));

    let floor = match worst {
        Freshness::Fresh if !is_patient => {
            if assessment.is_active {
                State::Ok
            } else {
                State::Idle
            }
        }
        // What was well a moment ago stays so while a read that it asked for is on its way.
        Freshness::Fresh | Freshness::Loading if is_patient && case.has(Need::Counts) => {
            previous.state.min(State::Unknown)
        }
        _ => State::Unknown,
    };
    let state = next.findings.iter().map(|finding| finding.severity.into()).fold(floor, State::max);
    let is_seen = (case.has(Need::Metrics) && !is_missing) || is_from_counts || assessment.vitals.net.is_some();
    let has_recovered = previous.state.is_trouble() && state < State::Unknown && occasion == Occasion::Routine;
    let gauges = assessment.gauges.into_iter().map(|gauge| graded(gauge, case, &next, is_missing)).collect();
    let verdict = Verdict {
        state,
        is_chore: is_chore && state == State::Warning,
        counts_freshness: case.counts,
        metrics_freshness: metrics,
        healthy: assessment
            .healthy
            .filter(|_| is_seen && !next.findings.iter().any(|it| it.is_alert() && it.is_cause())),
        excuse: assessment.excuse.filter(|_| is_seen),
        forecast: forecast(assessment.forecast, previous, &next.findings),
        vitals: assessment.vitals,
        is_active: assessment.is_active,
        needs_a_look: assessment.is_active && !resource.is_dead_letter_queue() && services::pulse::is_odd(resource),
        counts_tell: assessment.counts_tell,
        recovered_at: if has_recovered { Some(case.now) } else { previous.recovered_at },
        findings: next.findings,
        pending: next.pending,
        gauges,
        is_from_counts,
        wants,
        awaiting_since,
    };
    Judgement { verdict, ended: next.ended }
}

/// A CloudWatch that is failing is not one that is absent: it may hold trouble that the counts cannot show.
fn has_no_cloudwatch(resource: &Resource) -> bool {
    let mut outages =
        [Aspect::Metrics, Aspect::Activity].into_iter().filter_map(|it| resource.read(it).outage.as_ref());
    resource.metrics.newest().is_none()
        && outages.all(|it| it.failure.cause.is_refusal() || it.failure.is_unimplemented)
}

/// An incident never becomes a chore by lasting. A DLQ's ends when its letters stop coming, and leaves them parked.
fn is_in_an_incident(resource: &Resource) -> bool {
    let verdict = &resource.verdict;
    let is_its_own = |alert: &Finding| alert.phase != Phase::Recalled;
    !verdict.is_chore && !resource.is_dead_letter_queue() && verdict.alerts().any(is_its_own)
}

/// Whether the passing of time alone could have changed the verdict.
pub fn is_due(resource: &Resource, world: &Snapshot) -> bool {
    let verdict = &resource.verdict;
    verdict.awaiting_since.is_some()
        || verdict.findings.iter().any(|finding| machine::is_timed(finding, world.now))
        || services::has_freshness_changed(resource, world)
}

/// What the rules that match, or nearly do, would like to know.
fn wanted_reads(case: Case, assessment: &Assessment) -> Vec<Aspect> {
    let is_near = |it: &&Evaluation| {
        it.truth(case) >= Truth::Pending && it.outcome.excuse.is_none() && !case.policy.is_off(it.rule)
    };
    let near: Vec<_> = assessment.evaluations.iter().filter(is_near).collect();
    let mut wants: Vec<Aspect> =
        near.iter().flat_map(|it| &it.outcome.awaits).chain(&assessment.awaits).copied().collect();
    // A glance is enough only to see that busy work is going well.
    wants.extend((case.resource.is_glanced && !(near.is_empty() && assessment.is_active)).then_some(Aspect::Metrics));

    wants.extend((case.needs_own_tags() && !near.is_empty()).then_some(Aspect::Tags));
    wants.sort_unstable();
    wants.dedup();
    wants
}

/// A loss stays forecast for as long as its alert stands, even once the figures behind it can no longer be seen.
fn forecast(new: Forecast, previous: &Verdict, findings: &[Finding]) -> Forecast {
    let is_held = findings.iter().any(|it| it.symptom == Symptom::LosingData && it.phase == Phase::Firing);
    Forecast { first_loss_at: new.first_loss_at.or(previous.forecast.first_loss_at.filter(|_| is_held)), ..new }
}

/// Gives a gauge the state of its own findings, and never a calm one while it cannot be seen.
fn graded(gauge: Gauge, case: Case, next: &machine::Advance, is_missing: bool) -> Gauge {
    // A DLQ has only the one pane, so its arrivals and expiry count there too.
    let is_own = |finding: &&Finding| {
        finding.key() == (gauge.signal.rule(), gauge.part.as_ref()) || gauge.signal == Signal::DlqDepth
    };
    let is_seen = match gauge.signal {
        Signal::DlqDepth | Signal::InFlight | Signal::Backlog => case.has(Need::Counts),
        _ => case.has(Need::Counts) && case.has(Need::Metrics) && !is_missing,
    };
    let floor = if is_seen { gauge.state } else { State::Unknown };
    let state = next
        .findings
        .iter()
        .filter(is_own)
        .filter(|it| it.is_alert())
        .map(|finding| finding.severity.into())
        .fold(floor, State::max);
    Gauge { state, pending: !gauge.signal.is_floor() && next.pending.iter().any(|finding| is_own(&finding)), ..gauge }
}

fn no_data(case: Case, missing: Option<&str>) -> Finding {
    let resource = case.resource;
    let is_telling = |&aspect: &Aspect| aspect.is_essential() || resource.read(aspect).has_failed_with(Fault::Gone);
    let outage = Aspect::iter().filter(is_telling).find_map(|aspect| resource.read(aspect).outage.as_deref());
    let (summary, evidence, advice) = match (outage, missing) {
        (Some(outage), _) => of_outage(outage),
        (None, Some(missing)) => (
            missing.into(),
            resource.metrics.newest().map(|at| format!("its newest point is {} old", duration(case.now - at))),
            "Wait: metrics can take 15 minutes to start after a queue wakes. Live counts are still judged.".into(),
        ),
        (None, None) => (
            "the last good read is too old to trust".into(),
            None,
            "Check the network or, if this follows a recording, the recorder.".into(),
        ),
    };
    let standing = resource.verdict.finding(Rule::NoData).map(|finding| finding.since);
    Finding {
        rule: Rule::NoData,
        part: None,
        claim: Claim::Symptom,
        symptom: Symptom::Blind,
        severity: Severity::Info,
        since: outage.map(|outage| outage.since).or(standing).unwrap_or(case.now),
        summary: summary.into(),
        evidence: evidence.into_iter().map(Into::into).collect(),
        advice: advice.into(),
        remedy: None,
        phase: Phase::Firing,
    }
}

fn of_outage(Outage { failure, .. }: &Outage) -> (String, Option<String>, String) {
    let action = permissions::action(failure.operation);
    (format!("{} on {action}", failure.cause.words()), Some(failure.message.to_string()), permissions::advice(failure))
}

impl Case<'_> {
    /// Whether tags decide how it is judged, and have not come in bulk.
    pub(super) fn needs_own_tags(&self) -> bool {
        self.policy.depends_on_tags()
            && self.world.has_bulk_tags(self.resource) != Some(true)
            && self.resource.id.kind.is_core()
    }
}
