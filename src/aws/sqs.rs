use aws_sdk_sqs::types::QueueAttributeName;

use super::{Aws, queue_attributes};
use crate::model::{Failure, Fault, Found, Listing, Operation, Redrive, Reply, ResourceId, Settings, Tags};

/// Without a page size, SQS stops at 1,000 and gives no token.
const PAGE: i32 = 1000;

impl Aws {
    pub(super) async fn queues(&self) -> Result<Found, Failure> {
        let send = |token| self.sqs().list_queues().max_results(PAGE).set_next_token(token).send();
        let pages = self.calls.pages(Operation::ListQueues, send, |page| page.next_token()).await?;
        let (mut listings, mut odd) = (Vec::<Listing>::new(), None);
        for url in pages.iter().flat_map(|page| page.queue_urls()) {
            let Some(id) = self.queue_id(url) else {
                odd = Some(url);
                continue;
            };
            let prefix = url.trim_end_matches('/').rsplitn(3, '/').nth(2).unwrap_or_default();
            self.queue_prefix.get_or_init(|| prefix.into());
            listings.push(Listing { url_prefix: listings.is_empty().then(|| prefix.into()), ..id.into() });
        }
        Ok(match odd {
            Some(url) => Found::Partly(
                listings,
                Failure::new(Operation::ListQueues, Fault::Service, format!("{url:?} is not a queue's URL")),
            ),
            None => self.listed(listings),
        })
    }

    /// Some servers know a queue only by the URL that they listed.
    fn url(&self, id: &ResourceId) -> String {
        id.queue_url_at(self.queue_prefix.get().map(String::as_str))
    }

    fn queue_id(&self, url: &str) -> Option<ResourceId> {
        let mut id = ResourceId::from_queue_url(url, &self.region)?;
        id.scope.region = self.region.clone();
        Some(id)
    }

    pub(super) async fn queue_attributes(&self, id: &ResourceId) -> Result<Reply, Failure> {
        let send = || {
            self.sqs().get_queue_attributes().queue_url(self.url(id)).attribute_names(QueueAttributeName::All).send()
        };
        let attributes = self.calls.one(Operation::GetQueueAttributes, send).await?.attributes.unwrap_or_default();
        let get = |name: &str| attributes.get(&QueueAttributeName::from(name)).map(String::as_str);
        let counts = queue_attributes::counts(get);
        if counts.visible.is_none() {
            return Err(Failure::new(Operation::GetQueueAttributes, Fault::Service, "the answer has no message count"));
        }
        Ok(Reply::Settings(Box::new(Settings::Queue(queue_attributes::settings(id, get))), Some(counts)))
    }

    pub(super) async fn dead_letter_sources(&self, id: &ResourceId) -> Result<Reply, Failure> {
        let request = || self.sqs().list_dead_letter_source_queues().queue_url(self.url(id)).max_results(PAGE);
        let send = |token| request().set_next_token(token).send();
        let pages = self.calls.pages(Operation::ListDeadLetterSourceQueues, send, |page| page.next_token()).await?;
        Ok(Reply::Sources(
            pages.iter().flat_map(|page| page.queue_urls()).filter_map(|url| self.queue_id(url)).collect(),
        ))
    }

    pub(super) async fn redrive(&self, id: &ResourceId) -> Result<Reply, Failure> {
        let send = || self.sqs().list_message_move_tasks().set_source_arn(id.arn()).send();
        let tasks = self.calls.one(Operation::ListMessageMoveTasks, send).await?;
        Ok(Reply::Redrive(tasks.results().iter().find(|task| task.status() == Some("RUNNING")).map(|task| {
            Redrive {
                moved: task.approximate_number_of_messages_moved().try_into().unwrap_or(0),
                total: task.approximate_number_of_messages_to_move().and_then(|total| total.try_into().ok()),
                started: Some(task.started_timestamp())
                    .filter(|&milliseconds| milliseconds > 0)
                    .map(|milliseconds| (milliseconds / 1000).into()),
            }
        })))
    }

    pub(super) async fn queue_tags(&self, id: &ResourceId) -> Result<Reply, Failure> {
        let send = || self.sqs().list_queue_tags().queue_url(self.url(id)).send();
        let tags = self.calls.one(Operation::ListQueueTags, send).await?.tags.unwrap_or_default();
        Ok(Reply::Tags(Tags::new(tags.into_iter().map(|(key, value)| (key.into(), value.into())).collect())))
    }
}
