//! AWS itself. Nothing outside this folder names the SDK.

#![expect(clippy::redundant_closure_for_method_calls, reason = "the SDK's type paths are longer than the closures")]

mod calls;
mod cloudwatch;
mod errors;
mod eventbridge;
mod guard;
mod http;
mod kinesis;
mod lambda;
mod profile;
mod queue_attributes;
mod sign_in;
mod sns;
mod sqs;

use std::{sync::OnceLock, time::Duration};

use aws_config::{SdkConfig, retry::RetryConfig};
use calls::Calls;
use futures_util::{FutureExt, TryFutureExt};
use guard::Guard;
pub use profile::{Profile, ProfileError};
pub use sign_in::SignIn;

use crate::{
    collect::{Answer, Backend},
    model::{
        Aspect, Failure, Fault, Found, Kind, Listing, Operation, Reply, Resource, Scope, Series, Survey, Text, Window,
    },
    services::Query,
    services::permissions::read_operation,
};

/// One profile in one Region.
pub struct Aws {
    region: Text,
    account: OnceLock<Text>,
    config: SdkConfig,
    guard: Guard,
    calls: Calls,
    reads_function_timeouts: bool,
    /// Built on first use, which keeps loading certificates off the path to the first frame.
    clients: OnceLock<Clients>,
}

struct Clients {
    cloudwatch: aws_sdk_cloudwatch::Client,
    events: aws_sdk_eventbridge::Client,
    kinesis: aws_sdk_kinesis::Client,
    lambda: aws_sdk_lambda::Client,
    pipes: aws_sdk_pipes::Client,
    sns: aws_sdk_sns::Client,
    sqs: aws_sdk_sqs::Client,
    sts: aws_sdk_sts::Client,
}

/// Every client is built here, so that none lacks the guard.
macro_rules! client {
    ($sdk:ident, $config:expr, $guard:expr) => {
        $sdk::Client::from_conf($sdk::config::Builder::from($config).interceptor($guard.clone()).build())
    };
}
use client;

impl Aws {
    fn clients(&self) -> &Clients {
        self.clients.get_or_init(|| {
            let (config, guard) = (&self.config, &self.guard);
            let patient = config.to_builder().timeout_config(profile::timeouts(Duration::from_secs(20))).build();
            // The SDK's retries would bypass our pacing of Lambda's small shared quota.
            let single = config.to_builder().retry_config(RetryConfig::disabled()).build();
            Clients {
                cloudwatch: client!(aws_sdk_cloudwatch, &patient, guard),
                events: client!(aws_sdk_eventbridge, config, guard),
                kinesis: client!(aws_sdk_kinesis, config, guard),
                lambda: client!(aws_sdk_lambda, &single, guard),
                pipes: client!(aws_sdk_pipes, config, guard),
                sns: client!(aws_sdk_sns, config, guard),
                sqs: client!(aws_sdk_sqs, config, guard),
                sts: client!(aws_sdk_sts, config, guard),
            }
        })
    }

    /// A list also shows whose account this is, where STS cannot be reached.
    fn listed(&self, listings: Vec<Listing>) -> Found {
        if let Some(first) = listings.first().filter(|first| first.id.kind.is_core()) {
            self.account.get_or_init(|| first.id.scope.account.clone());
        }
        Found::Resources(listings)
    }

    async fn identity(&self) -> Result<Found, Failure> {
        let send = || self.clients().sts.get_caller_identity().send();
        let identity = self.calls.one(Operation::GetCallerIdentity, send).await?;
        Ok(Found::Account(self.account.get_or_init(|| identity.account().unwrap_or_default().into()).clone()))
    }
}

impl Backend for Aws {
    fn survey<'a>(&'a self, survey: Survey, account: &'a Text) -> Answer<'a, Found> {
        let scope = Scope { account: account.clone(), region: self.region.clone() };
        let list = match survey {
            Survey::Identity => return self.identity().boxed(),
            Survey::Mappings => return self.mappings().boxed(),
            Survey::Alarms => return self.alarms(scope).boxed(),
            Survey::Readers => return self.fan_out_readers().boxed(),
            Survey::StreamQueues => return self.stream_queues().boxed(),
            Survey::List(Kind::Queue) => self.queues().boxed(),
            Survey::List(Kind::Stream) => self.streams().boxed(),
            Survey::List(Kind::Topic) => self.topics().boxed(),
            Survey::List(Kind::Rule) => self.rules().boxed(),
            Survey::List(Kind::Pipe) => self.pipes().boxed(),
            Survey::List(Kind::ScheduleGroup) => self.schedule_groups(scope).boxed(),
            Survey::List(Kind::ConsumerGroup) => self.consumer_groups(scope).boxed(),
            Survey::List(_) => std::future::ready(Ok(Vec::new())).boxed(),
        };
        list.map_ok(|listings| self.listed(listings)).boxed()
    }

    fn read<'a>(&'a self, resource: &'a Resource, aspect: Aspect) -> Answer<'a, Reply> {
        let id = &resource.id;
        match read_operation(id.kind, aspect) {
            Operation::GetQueueAttributes => self.queue_attributes(id).boxed(),
            Operation::ListQueueTags => self.queue_tags(id).boxed(),
            Operation::ListDeadLetterSourceQueues => self.dead_letter_sources(id).boxed(),
            Operation::ListMessageMoveTasks => self.redrive(id).boxed(),
            Operation::DescribeStreamSummary => self.stream_summary(id).boxed(),
            Operation::ListTagsForStream => self.stream_tags(id).boxed(),
            Operation::ListStreamConsumers => self.readers(id).boxed(),
            Operation::ListShards => self.shards(id).boxed(),
            Operation::GetFunctionConcurrency => self.functions(resource).boxed(),
            Operation::ListSubscriptionsByTopic => self.subscriptions(id).boxed(),
            Operation::ListTargetsByRule => self.rule_targets(id).boxed(),
            Operation::DescribePipe => self.pipe_outlet(id).boxed(),
            other => std::future::ready(Err(Failure::new(
                other,
                Fault::Service,
                format!("a {} has nothing of that sort to read", id.kind),
            )))
            .boxed(),
        }
    }

    fn metrics<'a>(&'a self, window: Window, queries: &'a [Query]) -> Answer<'a, Vec<Result<Series, Failure>>> {
        self.metric_data(window, queries).boxed()
    }
}

/// A number from AWS that should not be negative.
fn unsigned(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}
