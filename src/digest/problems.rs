//! Failing reads, gathered so that ten thousand of one kind make one line.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    model::{Failure, Fault, Operation, Problem, Snapshot, Text, Time, units::plural},
    services::permissions,
};

pub struct ProblemGroup {
    pub target: String,
    /// The first of them.
    pub failure: Failure,
    pub since: Time,
    pub resources: Vec<Text>,
    pub blinding: bool,
    /// Whether resources are watched only because the tags that would choose them are hidden.
    pub hides_choice: bool,
    /// Whether its resources are left out altogether, which its message explains.
    pub is_unwatched: bool,
}

impl ProblemGroup {
    pub fn title(&self) -> String {
        let scope = match &self.resources[..] {
            [] => String::new(),
            [only] => format!(" for {only}"),
            many => format!(" for {}", plural(many.len(), "resource")),
        };
        let kept = if self.hides_choice { ", kept whatever their tags" } else { "" };
        format!("{} on {}{scope}{kept}", self.failure.cause.words(), permissions::action(self.failure.operation))
    }

    pub fn consequence(&self) -> String {
        if self.is_unwatched {
            return "It is not watched.".into();
        }
        format!("Without it, {}.", permissions::permission(self.failure.operation).without)
    }

    /// Whether it is only a permission that the user may well do without.
    pub fn is_quiet(&self) -> bool {
        !self.blinding && !self.hides_choice && self.failure.cause == Fault::Denied && !self.is_unwatched
    }
}

pub fn grouped(snapshot: &Snapshot, is_shown: impl Fn(&Problem) -> bool) -> Vec<ProblemGroup> {
    let mut groups = BTreeMap::new();
    for problem in snapshot.problems().into_iter().filter(is_shown) {
        let is_unwatched = problem.resource.as_ref().is_some_and(|id| snapshot.unwatched.contains_key(id));
        let key = (!problem.blinding, is_unwatched, problem.failure.cause, problem.failure.operation, problem.target);
        let target = snapshot.targets.get(problem.target);
        let reads_tags = matches!(problem.failure.operation, Operation::ListQueueTags | Operation::ListTagsForStream);
        let group = groups.entry(key).or_insert_with(|| ProblemGroup {
            is_unwatched,
            hides_choice: reads_tags
                && problem.failure.cause == Fault::Denied
                && target.is_some_and(|it| it.label.by_tag),
            target: target.map(ToString::to_string).unwrap_or_default(),
            failure: problem.failure,
            since: problem.since,
            resources: Vec::new(),
            blinding: problem.blinding,
        });
        group.since = group.since.min(problem.since);
        let name =
            problem.resource.map(|id| snapshot.label(&id).clone()).filter(|name| group.resources.last() != Some(name));
        group.resources.extend(name);
    }
    groups.into_values().collect()
}

/// `counted` queues are judged by their live counts alone.
pub fn quiet_note(groups: &[ProblemGroup], counted: usize) -> Option<String> {
    let quiet = groups
        .iter()
        .filter(|group| group.is_quiet() && (counted == 0 || group.failure.operation != Operation::GetMetricData));
    let services: BTreeSet<_> = quiet.map(|group| permissions::permission(group.failure.operation).service).collect();
    let notes = [
        (counted > 0)
            .then(|| format!("no metrics for {}: judged by live counts, without ages", plural(counted, "queue"))),
        (!services.is_empty()).then(|| {
            format!("some detail is left out, for lack of permission on {}", Vec::from_iter(services).join(", "))
        }),
    ];
    notes.into_iter().flatten().reduce(|first, second| format!("{first}; {second}"))
}
