//! Every resource's tags, in bulk.

use std::{collections::BTreeMap, sync::Arc};

use aws_sdk_resourcegroupstagging::types::ResourceTagMapping;

use super::Aws;
use crate::model::{Arn, Failure, Found, Kind, Operation, ResourceId, Scope, Tags};

const RESOURCE_TYPES: [&str; 7] =
    ["sqs", "sns", "kinesis:stream", "events:rule", "pipes:pipe", "scheduler:schedule-group", "dynamodb:table"];

impl Aws {
    /// What was never tagged is left out of the answer.
    pub(super) async fn tags(&self) -> Result<Found, Failure> {
        let request = self
            .tagging()
            .get_resources()
            .resources_per_page(100)
            .set_resource_type_filters(Some(RESOURCE_TYPES.map(String::from).into()));
        let pages = self
            .calls
            .pages(
                Operation::GetResources,
                |token| request.clone().set_pagination_token(token).send(),
                |page| page.pagination_token(),
            )
            .await?;
        Ok(Found::Tags(pages.iter().flat_map(|page| page.resource_tag_mapping_list()).filter_map(tagged).collect()))
    }
}

fn tagged(resource: &ResourceTagMapping) -> Option<(ResourceId, Tags)> {
    let Arn { service, region, account, resource: path } = Arn::parse(resource.resource_arn()?)?;
    let scope = Scope { account: account.into(), region: region.into() };
    let id = match (service, path.split_once('/')) {
        // A table's stream goes by the table's tags.
        ("dynamodb", Some(("table", name))) => scope.id(Kind::TableStream, name),
        ("scheduler", Some((_, name))) => scope.id(Kind::ScheduleGroup, name),
        ("kinesis", Some((_, name))) if name.contains('/') => return None,
        _ => ResourceId::from_arn(resource.resource_arn()?)?,
    };
    Some((
        id,
        Arc::new(resource.tags().iter().map(|tag| (tag.key().into(), tag.value().into())).collect::<BTreeMap<_, _>>()),
    ))
}
