use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Aws, queue_attributes::dead_letter_target};
use crate::model::{Endpoint, Failure, Fault, Listing, Operation, Outlet, Reply, ResourceId};

/// A topic for phones or e-mail can have millions of subscriptions, at a call each.
const SUBSCRIPTION_PAGES: usize = 3;

impl Aws {
    pub(super) async fn topics(&self) -> Result<Vec<Listing>, Failure> {
        let send = |token| self.sns().list_topics().set_next_token(token).send();
        let pages = self.calls.pages(Operation::ListTopics, send, |page| page.next_token()).await?;
        Ok(pages
            .iter()
            .flat_map(|page| page.topics())
            .filter_map(|topic| ResourceId::from_arn(topic.topic_arn()?))
            .map(Listing::from)
            .collect())
    }

    pub(super) async fn subscriptions(&self, topic: &ResourceId) -> Result<Reply, Failure> {
        let send =
            |token| self.sns().list_subscriptions_by_topic().set_topic_arn(topic.arn()).set_next_token(token).send();
        let read = AtomicUsize::new(1);
        let pages = self.calls.pages(Operation::ListSubscriptionsByTopic, send, |page| {
            page.next_token().filter(|_| read.fetch_add(1, Relaxed) < SUBSCRIPTION_PAGES)
        });
        let mut outlets = Vec::new();
        for subscription in pages.await?.into_iter().flat_map(|page| page.subscriptions.unwrap_or_default()) {
            // One that awaits confirmation has a placeholder for an ARN, and gets no messages.
            let Some(arn) = subscription.subscription_arn().filter(|arn| arn.starts_with("arn:")) else { continue };
            let to = match subscription.protocol().unwrap_or("unknown") {
                "sqs" | "lambda" => Endpoint::from_arn(subscription.endpoint().unwrap_or_default()),
                protocol => Endpoint::Other(protocol.into()),
            };
            let is_foreign = subscription.owner().is_some_and(|owner| *owner != *topic.scope.account);
            match self.subscription_dlq(arn).await {
                Err(failure) if failure.cause == Fault::Gone => {}
                // Only its owner may read a subscription, whatever the topic's owner is allowed.
                Err(failure) if failure.cause == Fault::Denied && is_foreign => {
                    outlets.push(Outlet { to, dead_letter: None, is_private: true });
                }
                dead_letter => outlets.push(Outlet::new(to, dead_letter?)),
            }
        }
        Ok(Reply::Outlets(outlets))
    }

    async fn subscription_dlq(&self, arn: &str) -> Result<Option<ResourceId>, Failure> {
        let send = || self.sns().get_subscription_attributes().subscription_arn(arn).send();
        let attributes =
            self.calls.one(Operation::GetSubscriptionAttributes, send).await?.attributes.unwrap_or_default();
        Ok(attributes.get("RedrivePolicy").and_then(|policy| dead_letter_target(&serde_json::from_str(policy).ok()?)))
    }
}
