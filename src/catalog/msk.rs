use super::{Chart, Service, Spec, all_of};
use crate::model::{
    Metric::{OffsetLag, TimeLag},
    Resource, Settings, Text,
    units::Unit,
};

/// The spaces are part of the names.
pub const DIMENSIONS: [&str; 3] = ["Cluster Name", "Consumer Group", "Topic"];

pub static CONSUMER_GROUP: Service = Service {
    namespace: "AWS/Kafka",
    specs: &[
        Spec::gauge(OffsetLag, "SumOffsetLag", "records behind"),
        // MSK's estimate of the time to drain, not an age.
        Spec::gauge(TimeLag, "EstimatedMaxTimeLag", "to drain"),
    ],
    named_by: None,
    dimensions: |group| DIMENSIONS.into_iter().zip(names(group)).collect(),
    wanted: |_| all_of(CONSUMER_GROUP.specs),
    activity: None,
    charts: &[Chart::new("Lag", Unit::Count, &[OffsetLag]), Chart::new("Time", Unit::Seconds, &[TimeLag])],
    settings: |group| ["cluster", "group", "topic"].into_iter().zip(names(group).iter().map(Text::to_string)).collect(),
    console: |_| ("msk", "/clusters".into()),
};

fn names(resource: &Resource) -> Vec<Text> {
    let Some(Settings::ConsumerGroup(group)) = resource.settings.as_deref() else { return Vec::new() };
    vec![group.cluster.clone(), group.group.clone(), group.topic.clone()]
}
