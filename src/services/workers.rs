//! One idea of a consumer, whether it is a function, a pipe, a stream's reader, an ECS service or an Auto Scaling group.

use serde::Serialize;
use strum::Display;

use crate::{
    model::{
        Claim, Fleet, Kind, Mapping, Metric, Remedy, Resource, Rule, Settings, Snapshot, Symptom, Text, Time, WorkerId,
        units::{duration, plural},
    },
    rules::{Assessment, Case, Policy, Report},
    signals::{Frame, Span, known},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum WorkerKind {
    Function,
    Pipe,
    Reader,
    EcsService,
    AutoScalingGroup,
}

/// What does not apply, or has not been read, is `None`.
#[derive(Clone, Debug, Serialize)]
pub struct Worker {
    pub kind: WorkerKind,
    pub name: Text,
    pub desired: Option<u32>,
    pub running: Option<u32>,
    pub maximum: Option<u32>,
    /// How it stands, in words.
    pub state: Option<String>,
}

impl Worker {
    fn named(kind: WorkerKind, name: &Text) -> Self {
        Self { kind, name: name.clone(), desired: None, running: None, maximum: None, state: None }
    }
}

pub fn of(resource: &Resource, world: &Snapshot) -> Vec<Worker> {
    let pollers = resource.workers.iter().map(|id| {
        let kind = match id {
            WorkerId::EcsService { .. } => WorkerKind::EcsService,
            WorkerId::AutoScalingGroup(_) => WorkerKind::AutoScalingGroup,
            WorkerId::KclApplication(_) => WorkerKind::Reader,
        };
        let fleet = resource.fleets.iter().find(|fleet| fleet.id == *id);
        Worker {
            desired: fleet.map(|it| it.desired),
            running: fleet.map(|it| it.running),
            maximum: fleet.and_then(|it| it.maximum),
            state: fleet.map(|it| describe(it, world.now)),
            ..Worker::named(kind, id.name())
        }
    });
    let pipes = resource.consumers().filter_map(|id| {
        let Settings::Pipe(pipe) = world.get(id)?.settings.as_deref()? else { return None };
        Some(Worker { state: Some(pipe.state.to_lowercase()), ..Worker::named(WorkerKind::Pipe, &id.name) })
    });
    let readers =
        resource.fan_out_readers().chain(resource.stream_queues()).map(|name| Worker::named(WorkerKind::Reader, name));
    pollers
        .chain(resource.mappings.iter().map(|mapping| function(resource, mapping)))
        .chain(pipes)
        .chain(readers)
        .collect()
}

fn function(source: &Resource, mapping: &Mapping) -> Worker {
    const RECENT_MINUTES: usize = 3;
    let reserved = source.function(&mapping.function).and_then(|function| function.reserved_concurrency);
    let running = known(
        Frame::continuous(source).measured(Metric::Concurrency.of(&mapping.function)).recent(RECENT_MINUTES).latest(),
    );
    Worker {
        running: running.map(|running| running as u32),
        maximum: reserved.into_iter().chain(mapping.max_concurrency).min(),
        state: Some(super::describe_mapping(mapping)),
        ..Worker::named(WorkerKind::Function, &mapping.function)
    }
}

/// `0 of 4 tasks`.
pub fn headcount(fleet: &Fleet) -> String {
    format!(
        "{} of {}",
        fleet.running,
        plural(fleet.desired as usize, if fleet.id.resource_id().is_some() { "task" } else { "instance" })
    )
}

fn describe(fleet: &Fleet, now: Time) -> String {
    let remark = match (fleet.rollout.as_ref().filter(|rollout| !rollout.is_complete), fleet.maximum) {
        (Some(rollout), _) => {
            let outcome = match rollout.failed_tasks {
                0 if rollout.has_failed => "has failed".into(),
                0 => "is under way".into(),
                times => format!("has failed {}", plural(times as usize, "time")),
            };
            format!(", since a deployment {} ago that {outcome}", duration(now - rollout.started))
        }
        (None, Some(maximum)) if fleet.is_at_maximum() => format!(", at its maximum of {maximum}"),
        (None, _) if fleet.is_suspended => ", with scaling out suspended".into(),
        (None, Some(maximum)) => format!(", and may grow to {maximum}"),
        (None, None) => String::new(),
    };
    headcount(fleet) + &remark
}

/// Where the errors of what consumes a resource may be, the likeliest first. For a DLQ that is its sources' consumers.
pub fn log_groups(resource: &Resource, world: &Snapshot, policy_of: &impl Fn(&Resource) -> Policy) -> Vec<Text> {
    let sources = resource
        .dead_letter_sources()
        .filter_map(|id| world.get(id))
        .filter(|source| source.id.kind.is_core() || source.id.kind == Kind::TableStream);
    let mut groups = Vec::<Text>::new();
    for consumed in [resource].into_iter().chain(sources) {
        let functions = consumed
            .function_names()
            .into_iter()
            .chain(&consumed.failing_functions)
            .map(|name| format!("/aws/lambda/{name}"));
        // The console names a task's log group after its family. The task definition would say, but it can hold secrets.
        let families = consumed.fleets.iter().filter_map(|fleet| fleet.rollout.as_ref()?.task.split(':').next());
        let services = consumed.workers.iter().filter(|id| id.resource_id().is_some()).map(|id| id.name().as_str());
        let guessed = functions.chain(families.chain(services).map(|name| format!("/ecs/{name}"))).map(Text::from);
        for group in policy_of(consumed).log_group(consumed).map_or_else(|| guessed.collect(), |chosen| vec![chosen]) {
            groups.extend((!groups.contains(&group)).then_some(group));
        }
    }
    groups
}

/// Adds how the workers stand to each cause that is about them, and a command that fits.
pub(super) fn inform(assessment: &mut Assessment, case: Case) {
    let causes = assessment
        .evaluations
        .iter_mut()
        .filter(|it| it.claim == Claim::Cause && matches!(it.symptom, Symptom::Late | Symptom::Failing));
    for (rule, report) in causes.filter_map(|it| Some((it.rule, it.outcome.report.as_mut()?))) {
        for fleet in &case.resource.fleets {
            let words = Text::from(format!("{} has {}", fleet.id.name(), describe(fleet, case.now)));
            match way_out(fleet, rule) {
                Some((advice, remedy)) => {
                    report.evidence.insert(0, words);
                    *report = Report { advice: advice.into(), remedy: Some(remedy), ..report.clone() };
                }
                None => report.evidence.push(words),
            }
        }
    }
}

/// Where a worker's own state explains a cause. More workers are advised only where work is not slow or failing.
fn way_out(fleet: &Fleet, rule: Rule) -> Option<(&'static str, Remedy)> {
    let (id, lacks_hands) = (fleet.id.clone(), matches!(rule, Rule::ProducerSurge | Rule::FallingBehind));
    let is_unworked = lacks_hands || matches!(rule, Rule::ConsumersStopped | Rule::ConsumersSlow);
    Some(match fleet.failing_rollout().map(|rollout| rollout.replaces.clone()) {
        _ if !is_unworked => return None,
        Some(Some(task)) => ("Roll the deployment back, then read why its tasks fail.", Remedy::RollBack(id, task)),
        Some(None) => ("Read why the deployment's tasks fail, and roll it back.", Remedy::Inspect(id)),
        None if fleet.maximum == Some(0) => {
            ("The worker's maximum is zero. Raise that, and then start it.", Remedy::RaiseMaximum(id, 1))
        }
        None if fleet.desired == 0 => {
            ("The worker is scaled to zero. Start it, then check its scaling policy.", Remedy::SetDesired(id, 1))
        }
        None if fleet.running < fleet.desired => {
            ("Find why the worker cannot start all that it wants.", Remedy::Inspect(id))
        }
        None if lacks_hands && fleet.is_at_maximum() => (
            "Raise the worker's maximum, if what it depends on can take more.",
            Remedy::RaiseMaximum(id, 2 * fleet.desired),
        ),
        None => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Metric::*, Rollout},
        services::testing::*,
    };

    fn fleet(desired: u32, running: u32, rollout: Option<Rollout>) -> Fleet {
        Fleet {
            id: crate::model::WorkerId::AutoScalingGroup("mailers".into()),
            desired,
            running,
            maximum: Some(8),
            is_suspended: false,
            rollout,
        }
    }

    #[test]
    fn a_failed_deployment_is_the_first_evidence_and_its_rollback_the_command() {
        let rollout = Rollout {
            started: now() - 1380,
            is_complete: false,
            has_failed: false,
            failed_tasks: 37,
            task: "mailer:42".into(),
            replaces: Some("mailer:41".into()),
        };
        let verdict = steady().counts(210_000, 0).with(|queue| queue.fleets.push(fleet(4, 0, Some(rollout)))).verdict();
        let cause = verdict.cause().unwrap();
        assert_eq!(
            cause.evidence[0].as_str(),
            "mailers has 0 of 4 instances, since a deployment 23m ago that has failed 37 times"
        );
        assert!(matches!(&cause.remedy, Some(Remedy::RollBack(_, task)) if task.as_str() == "mailer:41"));
    }

    #[test]
    fn more_workers_are_advised_for_a_surge_and_not_for_slow_work() {
        let behind = || {
            steady()
                .series(Visible, "0*40 600..12000*20")
                .series(OldestAge, "2*40 50..1000*20")
                .with(|queue| queue.fleets.push(fleet(8, 8, None)))
        };
        let surge = behind().series(Sent, "600*40 1800*20").verdict();
        let slow = behind().series(Received, "600*40 100*20").series(Deleted, "600*40 100*20").verdict();
        assert!(matches!(surge.cause().unwrap().remedy, Some(Remedy::RaiseMaximum(_, 16))));
        assert!(
            slow.cause().unwrap().remedy.is_none()
                && slow.cause().unwrap().evidence.last().unwrap().ends_with("at its maximum of 8")
        );
    }
}
