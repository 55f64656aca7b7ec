use aws_sdk_kinesis::{
    operation::{list_streams::ListStreamsOutput, list_tags_for_stream::ListTagsForStreamOutput},
    types::{ConsumerStatus, Shard, StreamMode},
};

use super::{Aws, errors, unsigned};
use crate::model::{
    Failure, Fault, Found, Kind, Listing, Operation, Reply, ResourceId, Settings, StreamReader, StreamSettings, Tags,
    Text,
};

impl Aws {
    pub(super) async fn streams(&self) -> Result<Vec<Listing>, Failure> {
        // A token is optional in the reply, and the last name always works.
        fn last_name(page: &ListStreamsOutput) -> Option<&str> {
            page.stream_names().last().filter(|_| page.has_more_streams()).map(String::as_str)
        }
        let send = |after| self.kinesis().list_streams().limit(100).set_exclusive_start_stream_name(after).send();
        let pages = match self.calls.pages(Operation::ListStreams, send, last_name).await {
            // An account on a plan without Kinesis has no streams.
            Err(failure) if failure.message.as_str() == errors::NOT_SUBSCRIBED => return Ok(Vec::new()),
            pages => pages?,
        };
        let Some(first) = pages.iter().flat_map(ListStreamsOutput::stream_names).next() else { return Ok(Vec::new()) };
        // Summaries are optional in the reply, and only an ARN says whose the streams are.
        let arn = match pages.iter().flat_map(ListStreamsOutput::stream_summaries).next() {
            Some(summary) => summary.stream_arn().to_owned(),
            None => self
                .calls
                .one(Operation::DescribeStreamSummary, || {
                    self.kinesis().describe_stream_summary().stream_name(first).send()
                })
                .await?
                .stream_description_summary
                .map(|summary| summary.stream_arn)
                .unwrap_or_default(),
        };
        let scope = ResourceId::from_arn(&arn)
            .ok_or_else(|| {
                Failure::new(Operation::ListStreams, Fault::Service, "the answer names streams without their ARNs")
            })?
            .scope;
        Ok(pages
            .iter()
            .flat_map(ListStreamsOutput::stream_names)
            .map(|name| scope.id(Kind::Stream, name.as_str()).into())
            .collect())
    }

    pub(super) async fn stream_summary(&self, id: &ResourceId) -> Result<Reply, Failure> {
        let send =
            || self.kinesis().describe_stream_summary().set_stream_arn(id.arn()).stream_name(id.name.as_str()).send();
        let summary = self.calls.one(Operation::DescribeStreamSummary, send).await?.stream_description_summary;
        let summary = summary.filter(|summary| summary.retention_period_hours() > 0);
        let summary = summary.ok_or_else(|| {
            Failure::new(Operation::DescribeStreamSummary, Fault::Service, "the answer has no summary")
        })?;
        let settings = StreamSettings {
            open_shards: unsigned(summary.open_shard_count()),
            retention: unsigned(summary.retention_period_hours()).saturating_mul(3600),
            on_demand: summary
                .stream_mode_details()
                .is_some_and(|details| *details.stream_mode() == StreamMode::OnDemand),
            shard_metrics: summary
                .enhanced_monitoring()
                .iter()
                .any(|monitoring| !monitoring.shard_level_metrics().is_empty()),
            reader_count: summary.consumer_count().map(unsigned),
            queue_count: summary.queue_count().map_or(0, unsigned),
            ignores_keys: summary.record_distribution_strategy().is_some_and(|strategy| strategy.as_str() == "AUTO"),
            is_encrypted: summary.key_id().is_some(),
        };
        Ok(Reply::Settings(Box::new(Settings::Stream(settings)), None))
    }

    pub(super) async fn readers(&self, id: &ResourceId) -> Result<Reply, Failure> {
        let send = |token| self.kinesis().list_stream_consumers().set_stream_arn(id.arn()).set_next_token(token).send();
        let pages = self.calls.pages(Operation::ListStreamConsumers, send, |page| page.next_token()).await?;
        let readers = pages
            .iter()
            .flat_map(|page| page.consumers())
            .filter(|reader| *reader.consumer_status() != ConsumerStatus::Deleting);
        Ok(Reply::Readers(readers.map(|reader| reader.consumer_name().into()).collect()))
    }

    pub(super) async fn stream_queues(&self) -> Result<Found, Failure> {
        let send = |token| self.kinesis().list_queues().set_next_token(token).send();
        let pages = self.calls.pages(Operation::ListStreamQueues, send, |page| page.next_token()).await?;
        let readers = pages.iter().flat_map(|page| page.queue_summaries()).flat_map(|queue| {
            let streams = queue.streams().iter().filter_map(|stream| ResourceId::from_arn(stream.stream_arn()));
            streams.map(|stream| StreamReader {
                stream: stream.name,
                name: queue.queue_name().into(),
                queue_id: queue.queue_arn().rsplit('/').next().map(Text::from),
            })
        });
        Ok(Found::Readers(readers.collect()))
    }

    pub(super) async fn shards(&self, id: &ResourceId) -> Result<Reply, Failure> {
        // A token must come without the stream's name.
        let send = |token: Option<String>| {
            let request = self.kinesis().list_shards();
            match token {
                None => request.set_stream_arn(id.arn()).stream_name(id.name.as_str()).send(),
                token => request.set_next_token(token).send(),
            }
        };
        let pages = self.calls.pages(Operation::ListShards, send, |page| page.next_token()).await?;
        let is_open =
            |shard: &&Shard| shard.sequence_number_range().is_none_or(|range| range.ending_sequence_number().is_none());
        Ok(Reply::Shards(
            pages.iter().flat_map(|page| page.shards()).filter(is_open).map(|shard| shard.shard_id().into()).collect(),
        ))
    }

    pub(super) async fn stream_tags(&self, id: &ResourceId) -> Result<Reply, Failure> {
        fn last_key(page: &ListTagsForStreamOutput) -> Option<&str> {
            page.tags().last().filter(|_| page.has_more_tags()).map(|tag| tag.key())
        }
        let request =
            || self.kinesis().list_tags_for_stream().set_stream_arn(id.arn()).stream_name(id.name.as_str()).limit(50);
        let pages = self
            .calls
            .pages(Operation::ListTagsForStream, |after| request().set_exclusive_start_tag_key(after).send(), last_key)
            .await?;
        let tags = pages.iter().flat_map(ListTagsForStreamOutput::tags);
        Ok(Reply::Tags(Tags::new(tags.map(|tag| (tag.key().into(), tag.value().unwrap_or_default().into())).collect())))
    }
}
