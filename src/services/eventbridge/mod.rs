//! Rules, pipes and schedule groups.

mod causes;

use super::{Chart, Service, Setting, Spec, outlet_settings, url_part};
use crate::model::{
    Aspect,
    Metric::{
        PipeEvents, PipeFailures, PipePartialFailures, RuleDeadLetters, RuleDeadLettersFailed, RuleFailures,
        RuleInvocations, RuleRetries, RuleThrottles, RuleTriggers, ScheduleAttempts, ScheduleDeadLetters,
        ScheduleDrops, ScheduleErrors,
    },
    Operation, Resource, Settings,
    units::Unit,
};

pub static RULE: Service = Service {
    namespace: "AWS/Events",
    specs: &[
        Spec::counter(RuleTriggers, "TriggeredRules", "triggered"),
        Spec::counter(RuleInvocations, "Invocations", "invoked"),
        Spec::counter(RuleFailures, "FailedInvocations", "failed"),
        Spec::counter(RuleRetries, "RetryInvocationAttempts", "retried"),
        Spec::counter(RuleThrottles, "ThrottledRules", "throttled"),
        Spec::counter(RuleDeadLetters, "InvocationsSentToDlq", "to DLQ"),
        Spec::counter(RuleDeadLettersFailed, "InvocationsFailedToBeSentToDlq", "lost"),
    ],
    named_by: Some("RuleName"),
    dimensions: |rule| rule.id.on_bus().0.map(|bus| ("EventBusName", bus.into())).into_iter().collect(),
    // A failure is counted after its retries, up to a day after the rule was triggered.
    probe: &[RuleTriggers, RuleFailures],
    routine: &[RuleTriggers, RuleFailures],
    traffic: &[RuleTriggers],
    list: Some(Operation::ListEventBuses),
    reads: &[(Aspect::Outlets, Operation::ListTargetsByRule)],
    charts: &[
        Chart::new("Traffic", Unit::PerSecond, &[RuleTriggers, RuleInvocations]),
        Chart::new("Failures", Unit::PerSecond, &[RuleFailures, RuleDeadLetters, RuleDeadLettersFailed]),
        Chart::new("Delays", Unit::PerSecond, &[RuleRetries, RuleThrottles]),
    ],
    settings: rule_settings,
    console: |rule| {
        let (bus, name) = rule.id.on_bus();
        ("events", format!("/eventbus/{}/rules/{}", url_part(bus.unwrap_or("default")), url_part(name)))
    },
    assess: causes::assess_rule,
    ..Service::PLAIN
};

fn rule_settings(resource: &Resource) -> Vec<Setting> {
    let Some(Settings::Rule(rule)) = resource.settings.as_deref() else { return Vec::new() };
    let state = rule.enabled.map_or("unknown", |enabled| if enabled { "enabled" } else { "disabled" });
    let mut settings = vec![("state", state.into()), ("bus", rule.bus.to_string())];
    settings.extend(outlet_settings("target", resource));
    settings
}

pub static PIPE: Service = Service {
    namespace: "AWS/EventBridge/Pipes",
    specs: &[
        Spec::counter(PipeEvents, "EventCount", "events"),
        Spec::counter(PipeFailures, "ExecutionFailed", "failed"),
        Spec::counter(PipePartialFailures, "ExecutionPartiallyFailed", "partly failed"),
    ],
    named_by: Some("PipeName"),
    list: Some(Operation::ListPipes),
    reads: &[(Aspect::Outlets, Operation::DescribePipe)],
    charts: &[
        Chart::new("Traffic", Unit::PerSecond, &[PipeEvents]),
        Chart::new("Failures", Unit::PerSecond, &[PipeFailures, PipePartialFailures]),
    ],
    settings: pipe_settings,
    console: |pipe| ("events", format!("/pipes/{}", url_part(&pipe.id.name))),
    assess: causes::assess_pipe,
    ..Service::PLAIN
};

fn pipe_settings(resource: &Resource) -> Vec<Setting> {
    let Some(Settings::Pipe(pipe)) = resource.settings.as_deref() else { return Vec::new() };
    vec![("state", pipe.state.to_lowercase()), ("source", pipe.source.to_string()), ("target", pipe.target.to_string())]
}

pub static SCHEDULE_GROUP: Service = Service {
    namespace: "AWS/Scheduler",
    specs: &[
        Spec::counter(ScheduleAttempts, "InvocationAttemptCount", "attempts"),
        Spec::counter(ScheduleErrors, "TargetErrorCount", "target errors"),
        Spec::counter(ScheduleDrops, "InvocationDroppedCount", "dropped"),
        Spec::counter(ScheduleDeadLetters, "InvocationsSentToDeadLetterCount", "to DLQ"),
    ],
    named_by: Some("ScheduleGroup"),
    traffic: &[ScheduleAttempts],
    list: Some(Operation::ListMetrics),
    charts: &[
        Chart::new("Traffic", Unit::PerSecond, &[ScheduleAttempts]),
        Chart::new("Failures", Unit::PerSecond, &[ScheduleErrors, ScheduleDrops, ScheduleDeadLetters]),
    ],

    console: |group| ("scheduler", format!("schedule-groups/{}", url_part(&group.id.name))),
    assess: causes::assess_schedule_group,
    ..Service::PLAIN
};
