//! Judges rules, pipes and schedule groups.

use super::{Assessment, Case, frame::Frame, minutes::Span};
use crate::model::{
    Finding, Kind, Metric, Remedy, Resource, Rule, Settings, Severity,
    units::{count, percent},
};

pub fn assess_rule(case: Case) -> Assessment {
    let frame = Frame::sparse(case.resource);
    let cause = invocations_failing(&frame).or_else(|| invocations_delayed(&frame)).or_else(|| rule_disabled(case));
    Assessment::of_relay(cause, &frame.complete(Metric::RuleTriggers), &frame.complete(Metric::RuleInvocations))
}

fn invocations_failing(frame: &Frame) -> Option<Finding> {
    let (kept, unkept) = (frame.complete(Metric::RuleDeadLetters), frame.complete(Metric::RuleDeadLettersFailed));
    let (failed, since) =
        frame.complete(Metric::RuleFailures).with(&kept.with(&unkept, |a, b| a + b), f64::max).lately()?;
    let (kept, unkept) = (kept.recent(10).total(), unkept.recent(10).total());
    // The two counts of one failure can fall in different minutes, so a small difference proves nothing.
    Some(if unkept > 0.0 || kept < failed / 2.0 {
        Finding::new(
            Rule::EventsDropped,
            Severity::Critical,
            since,
            format!("{} events failed for good in 10m and were dropped", count(failed - kept)),
        )
        .because(if unkept > 0.0 { "the DLQ refused them too" } else { "they did not reach a DLQ" }.to_owned())
        .advise("Check the target's policy and KMS key, and give it a DLQ that admits EventBridge.")
    } else {
        Finding::new(
            Rule::InvocationsFailing,
            Severity::Warning,
            since,
            format!("{} invocations failed in 10m and went to a DLQ", count(failed)),
        )
        .advise("Read the error code on a dead letter, fix the target, then send them again.")
    })
}

fn invocations_delayed(frame: &Frame) -> Option<Finding> {
    let throttles = frame.complete(Metric::RuleThrottles);
    if throttles.mostly(|throttles| throttles > 0.0) {
        let summary = format!("invocations were throttled {} times in 5m", count(throttles.recent(5).total()));
        let finding =
            Finding::new(Rule::InvocationsThrottled, Severity::Warning, throttles.since(|count| count > 0.0), summary);
        return Some(finding.advise("Events are delayed, not lost. Raise the account's EventBridge invocation quota."));
    }
    let shares = frame
        .complete(Metric::RuleRetries)
        .with(&frame.complete(Metric::RuleInvocations), |retries, all| retries / all.max(retries));
    let is_high = |share| share >= 0.2;
    shares.mostly(is_high).then(|| {
        let summary = format!("retries are at {} of invocations", percent(shares.recent(5).mean()));
        Finding::new(Rule::InvocationsRetried, Severity::Warning, shares.since(is_high), summary)
            .advise("The target is failing or throttling. By default an event is retried for 24 hours, then dropped.")
    })
}

fn rule_disabled(case: Case) -> Option<Finding> {
    matches!(case.resource.settings.as_deref(), Some(Settings::Rule(rule)) if rule.enabled == Some(false))
        .then_some(())?;
    let queues = case.watched(case.resource.consumers()).filter(|target| target.id.kind == Kind::Queue);
    let findings = queues.filter_map(|queue| {
        let sent = Frame::continuous(queue).complete(Metric::Sent);
        let silent = sent.run(|sent| sent == 0.0);
        // A rule that has been off for as long as can be seen was probably meant to be.
        let fell_silent = sent.before(silent).total() > 0.0 || queue.verdict.finding(Rule::ProducersSilent).is_some();
        (silent >= 5 || sent.is_empty()).then(|| {
            let (severity, since) =
                if fell_silent { (Severity::Warning, sent.back(silent)) } else { (Severity::Info, case.now) };
            Finding::new(
                Rule::RuleDisabled,
                severity,
                since,
                format!("the rule is disabled, and {} is silent", queue.id.name),
            )
            .advise("Check that it was not turned off on purpose. Events that it misses are not kept.")
            .remedy(Remedy::EnableRule)
        })
    });
    findings.max_by_key(|finding| finding.severity)
}

pub fn assess_pipe(case: Case) -> Assessment {
    let frame = Frame::sparse(case.resource);
    let events = frame.complete(Metric::PipeEvents);
    Assessment::of_relay(pipe_stopped(case).or_else(|| pipe_failing(&frame)), &events, &events)
}

fn pipe_stopped(case: Case) -> Option<Finding> {
    let Some(Settings::Pipe(pipe)) = case.resource.settings.as_deref() else { return None };
    let has_work = |source: &&Resource| match source.counts {
        Some(counts) => counts.visible > Some(0),
        None => source.verdict.vitals.incoming > Some(0.0),
    };
    let source = case.watched(case.resource.producers()).find(has_work);
    let severity = match source {
        _ if !pipe.is_halted() => return None,
        Some(_) => Severity::Critical,
        None if pipe.state.ends_with("FAILED") => Severity::Warning,
        None => Severity::Info,
    };
    let waiting = source.map(|source| format!(", with work waiting in {}", source.id.name)).unwrap_or_default();
    Some(
        Finding::new(
            Rule::PipeStopped,
            severity,
            case.now,
            format!("the pipe is {}{waiting}", pipe.state.to_lowercase().replace('_', " ")),
        )
        .because(pipe.reason.as_ref().map(|reason| format!("AWS gives the reason: {reason}")))
        .advise("Check that it was not stopped on purpose, then start it.")
        .remedy(Remedy::StartPipe),
    )
}

fn pipe_failing(frame: &Frame) -> Option<Finding> {
    let failures =
        frame.complete(Metric::PipeFailures).with(&frame.complete(Metric::PipePartialFailures), |a, b| a + b);
    let (failed, since) = failures.lately().filter(|_| failures.recent(10).count(|failed| failed > 0.0) >= 3)?;
    Some(
        Finding::new(
            Rule::PipeFailing,
            Severity::Warning,
            since,
            format!("{} executions failed in 10m", count(failed)),
        )
        .advise("Check the pipe's role, its enrichment and its target."),
    )
}

pub fn assess_schedule_group(case: Case) -> Assessment {
    let frame = Frame::sparse(case.resource);
    let (attempts, errors) = (frame.complete(Metric::ScheduleAttempts), frame.complete(Metric::ScheduleErrors));
    let dropped = frame.complete(Metric::ScheduleDrops).lately().map(|(dropped, since)| {
        Finding::new(
            Rule::SchedulesDropped,
            Severity::Critical,
            since,
            format!("{} invocations were dropped in 10m", count(dropped)),
        )
        .advise("Their retries ran out. Check the targets and roles; AWS does not name the schedule.")
    });
    let failing =
        errors.lately().filter(|&(errors, _)| errors >= 0.05 * attempts.recent(10).total()).map(|(errors, since)| {
            Finding::new(
                Rule::ScheduleErrors,
                Severity::Warning,
                since,
                format!("targets returned {} errors in 10m", count(errors)),
            )
            .advise("Check the targets and roles before the retries run out.")
        });
    Assessment::of_relay(dropped.or(failing), &attempts, &attempts.with(&errors, |all, failed| (all - failed).max(0.0)))
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Endpoint, Kind, Metric::*, PipeSettings, Role, Rule, RuleSettings, Settings, Severity, State},
        rules::testing::*,
    };

    fn rule(enabled: bool) -> Scene {
        let settings =
            Settings::Rule(RuleSettings { bus: "default".into(), name: "subject".into(), enabled: Some(enabled) });
        Scene::new(Kind::Rule).settings(settings).series(RuleTriggers, "50*60").series(RuleInvocations, "50*60")
    }

    fn pipe(state: &str) -> Scene {
        let end = || Endpoint::Other("x".into());
        Scene::new(Kind::Pipe).settings(Settings::Pipe(PipeSettings {
            state: state.into(),
            reason: None,
            source: end(),
            target: end(),
        }))
    }

    #[test]
    fn a_rules_failures_are_told_apart() {
        let (some, blip) = ("_*52 20*8", "_*56 1 _*3");
        assert_eq!(rule(true).verdict().state, State::Ok);
        assert_eq!(rule(true).series(RuleFailures, some).diagnosis(), Some(Rule::EventsDropped));
        assert_eq!(
            rule(true).series(RuleFailures, some).series(RuleDeadLetters, some).diagnosis(),
            Some(Rule::InvocationsFailing)
        );
        assert_eq!(rule(true).series(RuleThrottles, some).diagnosis(), Some(Rule::InvocationsThrottled));
        assert_eq!(rule(true).series(RuleRetries, some).diagnosis(), Some(Rule::InvocationsRetried));
        assert_eq!(rule(true).series(RuleRetries, blip).series(RuleThrottles, blip).diagnosis(), None);
    }

    #[test]
    fn a_disabled_rule_matters_behind_a_silent_queue() {
        let behind = |sent| rule(false).downstream(Role::Delivers, steady().series(Sent, sent)).verdict();
        assert_eq!(cause(&behind("600*40 0*20")), Some((Rule::RuleDisabled, Severity::Warning)));
        assert_eq!(cause(&behind("600*60")), None);
    }

    #[test]
    fn a_stopped_pipe_matters_when_work_waits() {
        let verdict = |state, waiting| pipe(state).upstream(Role::Delivers, steady().counts(waiting, 0)).verdict();
        assert_eq!(cause(&verdict("STOPPED", 9)), Some((Rule::PipeStopped, Severity::Critical)));
        assert_eq!([verdict("STOPPED", 0).state, verdict("RUNNING", 9).state], [State::Ok, State::Idle]);
    }

    #[test]
    fn a_pipe_fails_only_if_it_keeps_failing() {
        assert_eq!(pipe("RUNNING").series(PipeFailures, "0*54 4*6").diagnosis(), Some(Rule::PipeFailing));
        assert_eq!(pipe("RUNNING").series(PipeFailures, "0*56 4 0*3").diagnosis(), None);
    }

    #[test]
    fn schedules_report_drops_before_errors() {
        let group = || Scene::new(Kind::ScheduleGroup).series(ScheduleAttempts, "10*60");
        assert_eq!(group().diagnosis(), None);
        assert_eq!(group().series(ScheduleErrors, "_*54 5*6").diagnosis(), Some(Rule::ScheduleErrors));
        assert_eq!(
            group().series(ScheduleErrors, "_*54 5*6").series(ScheduleDrops, "_*57 1 _*2").diagnosis(),
            Some(Rule::SchedulesDropped)
        );
    }
}
