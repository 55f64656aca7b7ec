//! Containers and instances that poll a queue. AWS does not name them, so they are found through what scales them.

use std::{fmt, str::FromStr};

use super::{Arn, ResourceId, Text, Time};

/// Written `ecs:CLUSTER/SERVICE`, `asg:NAME` or, for a stream, `kcl:APPLICATION`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkerId {
    EcsService { cluster: Text, name: Text },
    AutoScalingGroup(Text),
    KclApplication(Text),
}

impl WorkerId {
    pub fn name(&self) -> &Text {
        match self {
            Self::EcsService { name, .. } | Self::AutoScalingGroup(name) | Self::KclApplication(name) => name,
        }
    }

    /// `service/CLUSTER/NAME`, as Application Auto Scaling names a service.
    pub fn from_resource_id(path: &str) -> Option<Self> {
        let (cluster, name) = path.strip_prefix("service/")?.split_once('/')?;
        Some(Self::EcsService { cluster: cluster.into(), name: name.into() })
    }

    pub fn resource_id(&self) -> Option<String> {
        let Self::EcsService { cluster, name } = self else { return None };
        Some(format!("service/{cluster}/{name}"))
    }

    /// What a scaling policy scales, from its ARN.
    pub fn scaled_by(policy: &str) -> Option<Self> {
        let subject = Arn::parse(policy)?.resource.strip_prefix("scalingPolicy:")?.split(':').nth(1)?;
        let group = subject.strip_prefix("autoScalingGroupName/").map(|name| Self::AutoScalingGroup(name.into()));
        group.or_else(|| Self::from_resource_id(subject.strip_prefix("resource/ecs/")?))
    }
}

impl FromStr for WorkerId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, path) = text.split_once(':').unwrap_or_default();
        let worker = match (kind.trim().to_lowercase().as_str(), path.trim()) {
            (_, "") => None,
            ("ecs", path) => {
                Self::from_resource_id(&format!("service/{}{path}", if path.contains('/') { "" } else { "default/" }))
            }
            ("asg", name) => Some(Self::AutoScalingGroup(name.into())),
            ("kcl", name) => Some(Self::KclApplication(name.into())),
            _ => Arn::parse(text).and_then(|arn| Self::from_resource_id(arn.resource)),
        };
        worker.ok_or_else(|| {
            format!(
                "{text:?} is not a worker, such as \"ecs:prod/orders-worker\", \"asg:orders-workers\" or \"kcl:sink\""
            )
        })
    }
}

impl fmt::Display for WorkerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EcsService { cluster, name } => write!(f, "ecs:{cluster}/{name}"),
            Self::AutoScalingGroup(name) => write!(f, "asg:{name}"),
            Self::KclApplication(name) => write!(f, "kcl:{name}"),
        }
    }
}

/// A queue on whose metrics a worker is scaled.
#[derive(Clone, Debug, PartialEq)]
pub struct Scaling {
    pub queue: ResourceId,
    pub worker: WorkerId,
}

/// A worker's tasks or instances, as they stand.
#[derive(Clone, Debug, PartialEq)]
pub struct Fleet {
    pub id: WorkerId,
    pub desired: u32,
    pub running: u32,
    pub maximum: Option<u32>,
    /// Whether scaling out has been suspended.
    pub is_suspended: bool,
    /// Its latest deployment.
    pub rollout: Option<Rollout>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rollout {
    pub started: Time,
    pub is_complete: bool,
    pub has_failed: bool,
    pub failed_tasks: u32,
    /// The task definition that it brings in and the one that it replaces, each as `family:revision`.
    pub task: Text,
    pub replaces: Option<Text>,
}

impl Fleet {
    pub fn is_at_maximum(&self) -> bool {
        self.maximum.is_some_and(|maximum| self.desired >= maximum && self.running >= maximum)
    }

    pub fn failing_rollout(&self) -> Option<&Rollout> {
        self.rollout.as_ref().filter(|it| it.has_failed || (!it.is_complete && it.failed_tasks > 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policys_arn_names_what_it_scales() {
        let scaled = |part| {
            WorkerId::scaled_by(&format!(
                "arn:aws:autoscaling:us-east-1:1:scalingPolicy:d0e9:{part}:policyName/backlog"
            ))
            .map(|id| id.to_string())
        };
        let expected = [Some("ecs:prod/mailer".into()), Some("asg:mailers".into()), None];
        assert_eq!(
            ["resource/ecs/service/prod/mailer", "autoScalingGroupName/mailers", "resource/dynamodb/table/t"]
                .map(scaled),
            expected
        );
    }
}
