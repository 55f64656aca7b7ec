//! Judges rules, pipes and schedule groups.

use crate::{
    model::{
        Aspect, Kind, Metric, PipeSettings, Remedy, Resource, Rule, Seconds, Settings, Signal,
        Symptom::{Failing, Late, LosingData, Silent},
        Time,
        units::{count, percent},
    },
    rules::{
        Assessment, Case, Harm, Outcome, Report, above, all_of, any_of, at_least, at_most, below, cause, holds, when,
    },
    signals::{Failures, Frame, MINUTE, Minutes, Span},
};

/// The two counts of one failure can fall in different minutes, so failures are kept if this share reached a DLQ.
const KEPT_SHARE: f64 = 0.5;
/// This share of invocations being retries is trouble.
const RETRIED: f64 = 0.2;
/// The minutes for which a disabled rule's queue must be silent.
const SILENT_MINUTES: usize = 5;
/// A pipe is failing with failures in this many of ten minutes.
const FAILING_MINUTES: f64 = 3.0;
/// This share of a schedule group's attempts ending in an error is trouble.
const SCHEDULE_ERRORS: f64 = 0.05;

struct Relay<'a> {
    case: Case<'a>,
    frame: Frame<'a>,
}

impl<'a> Relay<'a> {
    fn new(case: Case<'a>) -> Self {
        Self { case, frame: Frame::sparse(case.resource) }
    }

    fn series(&self, metric: Metric) -> Minutes {
        self.frame.complete(metric)
    }

    /// Whether it is a rule on a schedule whose last run only the earlier days can show.
    fn ran_before_the_history(&self) -> bool {
        let settings = self.case.resource.settings.as_deref();
        matches!(settings, Some(Settings::Rule(rule)) if rule.is_scheduled && rule.enabled != Some(false))
            && self.series(Metric::RuleTriggers).points().all(|triggers| triggers == 0.0)
    }

    /// The hour of a scheduled rule's last run, if that was before the history and failed.
    fn failed_run(&self) -> Option<Time> {
        let last =
            |metric| self.case.resource.hours(metric)?.points().rfind(|&(_, count)| count > 0.0).map(|(at, _)| at);
        last(Metric::RuleFailures).filter(|&at| self.ran_before_the_history() && Some(at) >= last(Metric::RuleTriggers))
    }

    fn failures(&self, failures: &Minutes, traffic: Metric) -> Failures {
        Failures::of(&self.frame, failures, &self.series(traffic))
    }
}

pub fn assess_rule(case: Case) -> Assessment {
    let failures = [
        cause(Rule::EventsDropped, LosingData, events_dropped),
        cause(Rule::InvocationsFailing, Failing, invocations_failing),
    ];
    let rules = [
        cause(Rule::InvocationsThrottled, Late, invocations_throttled),
        cause(Rule::InvocationsRetried, Failing, invocations_retried),
        cause(Rule::RuleDisabled, Silent, rule_disabled),
    ];
    let rule = Relay::new(case);
    let triggers = rule.series(Metric::RuleTriggers);
    let mut assessment = Assessment::of_relay(&triggers, &rule.series(Metric::RuleInvocations));
    assessment.awaits.extend(rule.ran_before_the_history().then_some(Aspect::EarlierDays));
    assessment
        .with_silence(case, triggers, Metric::RuleTriggers)
        .choosing(&failures, &rule, None)
        .judging(&rules, &rule, None)
}

/// The invocations that failed for good, how many of them a DLQ kept, and how many it refused.
fn failed_invocations(rule: &Relay) -> (Failures, f64, f64) {
    let (kept, refused) = (rule.series(Metric::RuleDeadLetters), rule.series(Metric::RuleDeadLettersFailed));
    let failed = rule.failures(
        &rule.series(Metric::RuleFailures).or_higher(&kept.with(&refused, |a, b| a + b)),
        Metric::RuleInvocations,
    );
    let (kept, refused) = (failed.during(&kept).total().max(0.0), failed.during(&refused).total().max(0.0));
    (failed, kept, refused)
}

fn events_dropped(rule: &Relay) -> Outcome {
    let (failed, kept, refused) = failed_invocations(rule);
    let unkept = [
        above("refused by the DLQ", refused, 0.0),
        below("the share that reached a DLQ", kept / failed.total, KEPT_SHARE).share(),
    ];
    when([above("invocations that failed for good", failed.total, 0.0), any_of("they were not kept", unkept)])
        .until(failed.are_over())
        .then(|| {
            Report::new(
                Harm::LOSING,
                failed.since,
                format!("{} events failed for good and were dropped", count(failed.total - kept)),
            )
            .because(if refused > 0.0 { "the DLQ refused them too" } else { "they did not reach a DLQ" }.to_owned())
            .advise("Check the target's policy and KMS key, and give it a DLQ that admits EventBridge.")
        })
}

fn invocations_failing(rule: &Relay) -> Outcome {
    let (failed, kept, _) = failed_invocations(rule);
    let ways = [
        above("invocations that failed for good", failed.total, 0.0),
        holds("its last run failed", rule.failed_run().is_some()),
    ];
    when([any_of("invocations fail", ways)]).until(failed.are_over()).then(|| {
        if let Some(at) = rule.failed_run() {
            return Report::new(Harm::NotYet, at, "its last scheduled run failed")
                .advise("Check that the target exists and admits EventBridge. This clears when a run succeeds.");
        }
        Report::new(
            Harm::NotYet,
            failed.since,
            format!("{} invocations failed, and {} went to a DLQ", count(failed.total), count(kept)),
        )
        .advise("Read the error code on a dead letter, fix the target, then send them again.")
    })
}

fn invocations_throttled(rule: &Relay) -> Outcome {
    let throttles = rule.series(Metric::RuleThrottles);
    let burst = rule.failures(&throttles, Metric::RuleInvocations);
    when([above("throttles in three of the last five minutes", throttles.sustained(), 0.0)])
        .until(burst.are_over())
        .then(|| {
            Report::new(
                Harm::NotYet,
                burst.since,
                format!("invocations were throttled {} times in 5m", count(throttles.recent(5).total())),
            )
            .advise("Events are delayed, not lost. Raise the account's EventBridge invocation quota.")
        })
}

fn invocations_retried(rule: &Relay) -> Outcome {
    let (retries, invocations) = (rule.series(Metric::RuleRetries), rule.series(Metric::RuleInvocations));
    let shares = retries.with(&invocations, |retries, all| retries / all.max(retries).max(1.0));
    let has_eased = [
        below("retries, as a share of invocations", shares.recent(5).peak(), RETRIED / 2.0).share(),
        above("invocations", invocations.recent(5).total(), 0.0),
    ];
    when(
        [at_least("retries, as a share of invocations, in three of five minutes", shares.sustained(), RETRIED).share()],
    )
    .until(all_of("invocations succeed", has_eased))
    .then(|| {
        Report::new(
            Harm::NotYet,
            shares.since(|share| share >= RETRIED),
            format!("retries are at {} of invocations", percent(shares.recent(5).mean())),
        )
        .advise("The target is failing or throttling. By default an event is retried for 24 hours, then dropped.")
    })
}

fn rule_disabled(Relay { case, .. }: &Relay) -> Outcome {
    let enabled = if let Some(Settings::Rule(rule)) = case.resource.settings.as_deref() { rule.enabled } else { None };
    let silence = |queue: &Resource| {
        let sent = Frame::continuous(queue).complete(Metric::Sent);
        let silent = sent.run(|sent| sent == 0.0 || sent.is_nan());
        // A rule that has been off for as long as can be seen was probably meant to be.
        let fell_silent = sent.before(silent).total() > 0.0
            || queue.hours(Metric::Sent).is_some_and(|hours| hours.points().any(|(_, sent)| sent > 0.0));
        (silent >= SILENT_MINUTES || sent.is_empty())
            .then(|| (fell_silent.then(|| sent.back(silent)), queue.label.clone()))
    };
    let queues = case
        .watched(case.resource.consumers())
        .filter(|target| target.id.kind == Kind::Queue && enabled == Some(false));
    let silent = queues.filter_map(silence).max();
    let outcome = when([
        holds("the rule is disabled", enabled.map(|enabled| !enabled)),
        holds("a queue that it sends to is silent", silent.is_some()),
    ])
    .until(any_of(
        "events flow",
        [
            holds("the rule is enabled", enabled),
            holds("its queues get messages from elsewhere", silent.is_none() && !case.resource.outlets.is_empty()),
        ],
    ));
    let Some((since, queue)) = silent else { return outcome };
    outcome.then(|| {
        Report::new(
            if since.is_some() { Harm::NotYet } else { Harm::None },
            since.unwrap_or(case.now),
            format!("the rule is disabled, and {queue} is silent"),
        )
        .advise("Check that it was not turned off on purpose. Events that it misses are not kept.")
        .remedy(Remedy::EnableRule)
    })
}

pub fn assess_pipe(case: Case) -> Assessment {
    let rules =
        [cause(Rule::PipeStopped, Late, pipe_stopped).on_counts(), cause(Rule::PipeFailing, Failing, pipe_failing)];
    let pipe = Relay::new(case);
    let events = pipe.series(Metric::PipeEvents);
    Assessment::of_relay(&events, &events).judging(&rules, &pipe, None)
}

fn pipe_stopped(Relay { case, frame }: &Relay) -> Outcome {
    let pipe = if let Some(Settings::Pipe(pipe)) = case.resource.settings.as_deref() { Some(pipe) } else { None };
    let outcome = when([holds("the pipe is stopped, or failed to start", pipe.map(PipeSettings::is_halted))])
        .until(holds("the pipe is running", pipe.map(|pipe| pipe.state.as_str() == "RUNNING")));
    let Some(pipe) = pipe else { return outcome };
    outcome.then(|| {
        let has_work = |source: &&Resource| {
            let is_written = || Frame::continuous(source).complete(Metric::IncomingRecords).rate() > 0.0;
            source.counts.map_or_else(is_written, |counts| counts.visible > Some(0))
        };
        let source = case.watched(case.resource.producers()).find(has_work);
        // A stream's records have waited for as long as the pipe has passed none on.
        let events = frame.complete(Metric::PipeEvents);
        let idle = events.run(|events| events == 0.0) as f64 * MINUTE;
        let age = source.and_then(|source| source.metrics.get(Metric::OldestAge)?.latest());
        let wait = age.map_or(idle, |(_, age)| age);
        let late = case.policy.objective(Signal::OldestAge, case.policy.levels(Signal::OldestAge), 0.0, f64::INFINITY);
        let harm = match source {
            Some(_) => Harm::Delay {
                wait: wait.into(),
                objective: case.policy.paging_wait(Signal::OldestAge, late),
                is_recovering: false,
            },
            None if pipe.state.ends_with("FAILED") => Harm::NotYet,
            None => Harm::None,
        };
        let waiting = source.map(|source| format!(", with work waiting in {}", source.label)).unwrap_or_default();
        Report::new(
            harm,
            source.map_or(case.now, |_| case.now - wait as Seconds),
            format!("the pipe is {}{waiting}", pipe.state.to_lowercase().replace('_', " ")),
        )
        .because(pipe.reason.as_ref().map(|reason| format!("AWS gives the reason: {reason}")))
        .advise("Check that it was not stopped on purpose, then start it.")
        .remedy(Remedy::StartPipe)
    })
}

fn pipe_failing(pipe: &Relay) -> Outcome {
    let counts = pipe.series(Metric::PipeFailures).with(&pipe.series(Metric::PipePartialFailures), |a, b| a + b);
    let failed = pipe.failures(&counts, Metric::PipeEvents);
    let minutes = failed.during(&counts).count(|count| count > 0.0) as f64;
    let is_rare = [
        at_most("minutes of ten with a failure", counts.recent(10).count(|count| count > 0.0) as f64, 1.0),
        above("events in the last minutes", pipe.series(Metric::PipeEvents).recent(5).total(), 0.0),
    ];
    when([
        above("failed executions", failed.total, 0.0),
        at_least("minutes of ten with a failure", minutes, FAILING_MINUTES),
    ])
    .until(any_of("executions succeed", [failed.are_over(), all_of("failures are rare", is_rare)]))
    .then(|| {
        Report::new(Harm::NotYet, failed.since, format!("{} executions failed in 10m", count(failed.total)))
            .advise("Check the pipe's role, its enrichment and its target.")
    })
}

pub fn assess_schedule_group(case: Case) -> Assessment {
    let rules = [
        cause(Rule::SchedulesDropped, LosingData, schedules_dropped),
        cause(Rule::ScheduleErrors, Failing, schedule_errors),
    ];
    let group = Relay::new(case);
    let attempts = group.series(Metric::ScheduleAttempts);
    let delivered = attempts.with(&group.series(Metric::ScheduleErrors), |all, failed| (all - failed).max(0.0));
    Assessment::of_relay(&attempts, &delivered)
        .with_silence(case, attempts, Metric::ScheduleAttempts)
        .choosing(&rules, &group, None)
}

fn schedules_dropped(group: &Relay) -> Outcome {
    let dropped = group.failures(&group.series(Metric::ScheduleDrops), Metric::ScheduleAttempts);
    let kept = dropped.during(&group.series(Metric::ScheduleDeadLetters)).total().max(0.0);
    when([above("invocations dropped", dropped.total, 0.0)]).until(dropped.are_over()).then(|| {
        let is_lost = kept < dropped.total;
        Report::new(
            Harm::losing_if(is_lost),
            dropped.since,
            format!("{} invocations ran out of retries", count(dropped.total)),
        )
        .because(if is_lost {
            format!("{} of them reached no DLQ", count(dropped.total - kept))
        } else {
            "all of them reached a DLQ".into()
        })
        .advise("Check the targets and roles; AWS does not name the schedule.")
    })
}

fn schedule_errors(group: &Relay) -> Outcome {
    let (counts, attempts) = (group.series(Metric::ScheduleErrors), group.series(Metric::ScheduleAttempts));
    let errors = group.failures(&counts, Metric::ScheduleAttempts);
    let lately = below(
        "the share of attempts that fail",
        counts.recent(10).total() / attempts.recent(10).total(),
        SCHEDULE_ERRORS / 2.0,
    )
    .share();
    when([at_least(
        "the share of attempts that fail",
        errors.total / errors.during(&attempts).total().max(1.0),
        SCHEDULE_ERRORS,
    )
    .share()])
    .until(any_of("attempts succeed", [errors.are_over(), lately]))
    .then(|| {
        Report::new(Harm::NotYet, errors.since, format!("targets returned {} errors in 10m", count(errors.total)))
            .advise("Check the targets and roles before the retries run out.")
    })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Endpoint, Kind, Metric::*, PipeSettings, Relation, Rule, RuleSettings, Settings, Severity, State},
        services::testing::*,
    };

    fn rule(enabled: bool) -> Scene {
        let settings = Settings::Rule(RuleSettings {
            bus: "default".into(),
            name: "subject".into(),
            enabled: Some(enabled),
            is_managed: false,
            is_scheduled: false,
        });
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
        let behind = |sent| rule(false).downstream(Relation::Delivers, steady().series(Sent, sent)).verdict();
        assert_eq!(cause(&behind("600*40 0*20")), Some((Rule::RuleDisabled, Severity::Warning)));
        assert_eq!(cause(&behind("600*60")), None);
    }

    #[test]
    fn a_stopped_pipe_matters_when_work_waits() {
        let verdict = |state, waiting| pipe(state).upstream(Relation::Delivers, steady().counts(waiting, 0)).verdict();
        assert_eq!(cause(&verdict("STOPPED", 9)), Some((Rule::PipeStopped, Severity::Warning)));
        let late = steady().counts(9, 0).series(OldestAge, "60..600*10");
        assert_eq!(pipe("STOPPED").upstream(Relation::Delivers, late).verdict().state, State::Critical);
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
