use aws_sdk_lambda::types::{EventSourceMappingConfiguration, EventSourceMappingMetric, FunctionResponseType};

use super::{Aws, unsigned};
use crate::model::{
    Arn, ConsumerGroupSettings, Endpoint, Failure, Found, Function, Kind, Mapping, Operation, Reply, Resource,
    ResourceId, Scope, Text,
};

impl Aws {
    pub(super) async fn mappings(&self) -> Result<Found, Failure> {
        let send = |marker| self.lambda().list_event_source_mappings().max_items(100).set_marker(marker).send();
        let pages = self.calls.pages(Operation::ListEventSourceMappings, send, |page| page.next_marker()).await?;
        Ok(Found::Mappings(pages.iter().flat_map(|page| page.event_source_mappings()).filter_map(mapping).collect()))
    }

    /// One function that cannot be read hides no other.
    pub(super) async fn functions(&self, source: &Resource) -> Result<Reply, Failure> {
        let (mut functions, mut failure) = (Vec::new(), None);
        for name in source.function_names() {
            match self.function(source, name).await {
                Ok(function) => functions.push(function),
                Err(failed) => failure = Some(failed),
            }
        }
        failure.filter(|_| functions.is_empty()).map_or(Ok(Reply::Functions(functions)), Err)
    }

    async fn function(&self, source: &Resource, name: &Text) -> Result<Function, Failure> {
        let send = || self.lambda().get_function_concurrency().function_name(name.as_str()).send();
        let reserved = self.calls.one(Operation::GetFunctionConcurrency, send).await?.reserved_concurrent_executions;
        let timeout = if self.reads_function_timeouts { self.function_timeout(source, name).await? } else { None };
        Ok(Function { name: name.clone(), reserved_concurrency: reserved.map(unsigned), timeout })
    }

    /// The reply also holds the function's environment, which goes no further than this.
    async fn function_timeout(&self, source: &Resource, name: &Text) -> Result<Option<u32>, Failure> {
        let qualifier = source
            .mappings
            .iter()
            .find(|mapping| mapping.function == *name)
            .and_then(|mapping| mapping.qualifier.as_deref());
        let send = || {
            self.lambda()
                .get_function_configuration()
                .function_name(name.as_str())
                .set_qualifier(qualifier.map(str::to_owned))
                .send()
        };
        Ok(self.calls.one(Operation::GetFunctionConfiguration, send).await?.timeout.map(unsigned))
    }
}

fn mapping(found: &EventSourceMappingConfiguration) -> Option<Mapping> {
    let Endpoint::Function(function) = Endpoint::from_arn(found.function_arn()?) else { return None };
    let on_failure = found.destination_config().and_then(|config| config.on_failure()?.destination());
    // -1 means without limit.
    let is_limited = |limit: Option<i32>| limit.is_some_and(|limit| limit >= 0);
    let source = found.event_source_arn().unwrap_or_default();
    Some(Mapping {
        uuid: found.uuid()?.into(),
        source: ResourceId::from_arn(source).or_else(|| consumer_group(found)),
        // These go on from `function:NAME` and from `stream/NAME/consumer/`.
        qualifier: Arn::parse(found.function_arn()?)?.resource.split(':').nth(2).map(Text::from),
        reader: source.split_once("/consumer/").and_then(|(_, reader)| reader.split(':').next()).map(Text::from),
        has_provisioned_pollers: found
            .provisioned_poller_config()
            .is_some_and(|config| config.minimum_pollers().or(config.maximum_pollers()).is_some()),
        has_metrics: found
            .metrics_config()
            .is_some_and(|config| config.metrics().contains(&EventSourceMappingMetric::EventCount)),
        hides_filters: found.kms_key_arn().is_some_and(|key| !key.is_empty()),
        shares_function: false,
        function,
        state: found.state().map(Text::from),
        modified: found.last_modified().map(|at| at.secs().into()),
        problem: found.last_processing_result().filter(|result| result.starts_with("PROBLEM")).map(Text::from),
        batch_size: found.batch_size().map_or(10, unsigned),
        batch_window: found.maximum_batching_window_in_seconds().map_or(0, unsigned),
        max_concurrency: found.scaling_config().and_then(|scaling| scaling.maximum_concurrency).map(unsigned),
        reports_item_failures: found.function_response_types().contains(&FunctionResponseType::ReportBatchItemFailures),
        filtered: found.filter_criteria().is_some_and(|criteria| !criteria.filters().is_empty()),
        retries_limited: is_limited(found.maximum_retry_attempts())
            || is_limited(found.maximum_record_age_in_seconds()),
        max_retries: found.maximum_retry_attempts().and_then(|retries| retries.try_into().ok()),
        bisects: found.bisect_batch_on_function_error(),
        starts_at_latest: found.starting_position().is_some_and(|position| position.as_str() == "LATEST"),
        was_changed_by_lambda: found
            .state_transition_reason()
            .is_some_and(|reason| reason.to_lowercase().contains("lambda")),
        on_failure: on_failure.filter(|arn| !arn.is_empty()).map(Endpoint::from_arn),
    })
}

/// The MSK consumer group that a mapping reads as. Unless one was given, that is named by the mapping's id.
fn consumer_group(found: &EventSourceMappingConfiguration) -> Option<ResourceId> {
    let arn = Arn::parse(found.event_source_arn()?).filter(|arn| arn.service == "kafka")?;
    let named = found.amazon_managed_kafka_event_source_config().and_then(|config| config.consumer_group_id());
    let group = ConsumerGroupSettings {
        cluster: arn.resource.split('/').nth(1)?.into(),
        group: named.or(found.uuid())?.into(),
        topic: found.topics().first()?.as_str().into(),
    };
    Some(Scope { account: arn.account.into(), region: arn.region.into() }.id(Kind::ConsumerGroup, group.name()))
}
