//! ECS services and Auto Scaling groups, and the policies that tie them to queues.

use aws_sdk_applicationautoscaling::types::{ScalingPolicy, ServiceNamespace};
use aws_sdk_autoscaling::types::LifecycleState;
use aws_sdk_ecs::types::{Deployment, DeploymentRolloutState, Service};

use super::{Aws, unsigned};
use crate::model::{
    Failure, Fault, Fleet, Found, Kind, Operation, Reply, Resource, Rollout, Scaling, Scope, Text, WorkerId,
};

impl Aws {
    pub(super) async fn scalings(&self, scope: Scope) -> Result<Found, Failure> {
        let send = |token| {
            self.scaling()
                .describe_scaling_policies()
                .service_namespace(ServiceNamespace::Ecs)
                .set_next_token(token)
                .send()
        };
        let pages = self.calls.pages(Operation::DescribeScalingPolicies, send, |page| page.next_token()).await?;
        let of_policy = |policy: &ScalingPolicy| {
            let worker = WorkerId::from_resource_id(policy.resource_id());
            queues_of(policy)
                .into_iter()
                .filter_map(|name| Some(Scaling { queue: scope.id(Kind::Queue, name), worker: worker.clone()? }))
                .collect::<Vec<_>>()
        };
        Ok(Found::Scalings(pages.iter().flat_map(|page| page.scaling_policies()).flat_map(of_policy).collect()))
    }

    /// One worker that cannot be read hides no other.
    pub(super) async fn fleets(&self, queue: &Resource) -> Result<Reply, Failure> {
        let (mut fleets, mut failure) = (Vec::new(), None);
        for id in &queue.workers {
            let fleet = match id {
                WorkerId::EcsService { cluster, name } => self.service(id, cluster, name).await,
                WorkerId::AutoScalingGroup(name) => self.group(id, name).await,
                WorkerId::KclApplication(_) => Err(missing(Operation::DescribeServices, id)),
            };
            match fleet {
                Ok(fleet) => fleets.push(fleet),
                Err(failed) => failure = Some(failed),
            }
        }
        failure.filter(|_| fleets.is_empty()).map_or(Ok(Reply::Workers(fleets)), Err)
    }

    async fn service(&self, id: &WorkerId, cluster: &str, name: &str) -> Result<Fleet, Failure> {
        let described = self
            .calls
            .one(Operation::DescribeServices, || self.ecs().describe_services().cluster(cluster).services(name).send());
        let limits = self
            .scaling()
            .describe_scalable_targets()
            .service_namespace(ServiceNamespace::Ecs)
            .set_resource_ids(Some(Vec::from_iter(id.resource_id())));
        let (described, limits) =
            tokio::join!(described, self.calls.one(Operation::DescribeScalableTargets, || limits.clone().send()));
        // A service that was deleted is described as inactive for a while.
        let service = described?
            .services
            .unwrap_or_default()
            .into_iter()
            .find(|service| service.status() != Some("INACTIVE"))
            .ok_or_else(|| missing(Operation::DescribeServices, id))?;
        let limits = limits.ok().and_then(|limits| limits.scalable_targets?.into_iter().next());
        Ok(Fleet {
            id: id.clone(),
            desired: unsigned(service.desired_count()),
            running: unsigned(service.running_count()),
            maximum: limits.as_ref().map(|limits| unsigned(limits.max_capacity())),
            is_suspended: limits.and_then(|limits| limits.suspended_state?.dynamic_scaling_out_suspended) == Some(true),
            rollout: rollout(&service),
        })
    }

    async fn group(&self, id: &WorkerId, name: &str) -> Result<Fleet, Failure> {
        let send = || self.autoscaling().describe_auto_scaling_groups().auto_scaling_group_names(name).send();
        let described = self.calls.one(Operation::DescribeAutoScalingGroups, send).await?;
        let group =
            described.auto_scaling_groups().first().ok_or_else(|| missing(Operation::DescribeAutoScalingGroups, id))?;
        let serving =
            group.instances().iter().filter(|instance| instance.lifecycle_state() == Some(&LifecycleState::InService));
        Ok(Fleet {
            id: id.clone(),
            desired: group.desired_capacity().map_or(0, unsigned),
            // With weights, capacity is counted in their units.
            running: serving
                .map(|instance| instance.weighted_capacity().and_then(|weight| weight.parse().ok()).unwrap_or(1))
                .fold(0, u32::saturating_add),
            maximum: group.max_size().map(unsigned),
            is_suspended: group
                .suspended_processes()
                .iter()
                .any(|process| matches!(process.process_name(), Some("Launch" | "AlarmNotification"))),
            rollout: None,
        })
    }
}

fn missing(operation: Operation, id: &WorkerId) -> Failure {
    Failure::new(operation, Fault::Gone, format!("there is no worker {id}"))
}

/// A policy has one metric of its own, or several for metric math.
fn queues_of(policy: &ScalingPolicy) -> Vec<&str> {
    let Some(custom) = policy
        .target_tracking_scaling_policy_configuration()
        .and_then(|tracking| tracking.customized_metric_specification())
    else {
        return Vec::new();
    };
    let in_math = custom
        .metrics()
        .iter()
        .filter_map(|query| query.metric_stat()?.metric())
        .flat_map(|metric| metric.dimensions())
        .map(|it| (it.name(), it.value()));
    let dimensions = custom.dimensions().iter().map(|it| (it.name(), it.value())).chain(in_math);
    dimensions.filter(|(name, _)| name.eq_ignore_ascii_case("QueueName")).map(|(_, queue)| queue).collect()
}

fn rollout(service: &Service) -> Option<Rollout> {
    let task = |deployment: &Deployment| deployment.task_definition()?.rsplit('/').next().map(Text::from);
    let (primary, others): (Vec<_>, Vec<_>) =
        service.deployments().iter().partition(|deployment| deployment.status() == Some("PRIMARY"));
    let latest = primary.first()?;
    // What a rollback has replaced must not be offered as the way back.
    let earlier = others
        .iter()
        .filter(|deployment| deployment.rollout_state() != Some(&DeploymentRolloutState::Failed))
        .filter_map(|deployment| task(deployment));
    Some(Rollout {
        started: latest.created_at()?.secs().into(),
        is_complete: latest
            .rollout_state()
            .map_or(others.is_empty(), |state| *state == DeploymentRolloutState::Completed),
        has_failed: latest.rollout_state() == Some(&DeploymentRolloutState::Failed),
        failed_tasks: unsigned(latest.failed_tasks()),
        task: task(latest).unwrap_or_default(),
        replaces: earlier.into_iter().find(|earlier| Some(earlier) != task(latest).as_ref()),
    })
}
