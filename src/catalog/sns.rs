use super::{Chart, Service, Spec, all_of, outlet_settings, url_part};
use crate::model::{
    Metric::{Delivered, DeliveriesFailed, FilteredOut, Published, Redriven, RedrivesFailed},
    units::Unit,
};

pub static TOPIC: Service = Service {
    namespace: "AWS/SNS",
    specs: &[
        Spec::counter(Published, "NumberOfMessagesPublished", "published"),
        Spec::counter(Delivered, "NumberOfNotificationsDelivered", "delivered"),
        Spec::counter(DeliveriesFailed, "NumberOfNotificationsFailed", "failed"),
        Spec::counter(Redriven, "NumberOfNotificationsRedrivenToDlq", "to DLQ"),
        Spec::counter(RedrivesFailed, "NumberOfNotificationsFailedToRedriveToDlq", "lost"),
        Spec::counter(FilteredOut, "NumberOfNotificationsFilteredOut", "filtered out"),
    ],
    named_by: Some("TopicName"),
    dimensions: |_| Vec::new(),
    wanted: |_| all_of(TOPIC.specs),
    activity: Some(Published),
    charts: &[
        Chart::new("Traffic", Unit::PerSecond, &[Published, Delivered, FilteredOut]),
        Chart::new("Failures", Unit::PerSecond, &[DeliveriesFailed, Redriven, RedrivesFailed]),
    ],
    settings: |topic| outlet_settings("subscriber", topic),
    console: |topic| ("sns/v3", format!("/topic/{}", url_part(&topic.id.arn().unwrap_or_default()))),
};
