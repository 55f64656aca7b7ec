//! AWS itself. Nothing outside this folder names the SDK.

#![expect(clippy::redundant_closure_for_method_calls, reason = "the SDK's type paths are longer than the closures")]

mod alarm_history;
mod alarms;
mod calls;
mod cloudtrail;
mod cloudwatch;
mod errors;
mod eventbridge;
mod files;
mod guard;
mod http;
mod kinesis;
mod lambda;
mod logs;
mod network;
mod organization;
mod profile;
mod queue_attributes;
mod quotas;
mod regions;
mod sign_in;
mod sns;
mod sqs;
mod tags;
mod workers;

use std::{future::ready, sync::OnceLock, time::Duration};

use aws_config::SdkConfig;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use calls::Calls;
use futures_util::{FutureExt, TryFutureExt};
use guard::Guard;
pub use network::Network;
pub use organization::Member;
pub use profile::{Profile, ProfileError, profile_names};
pub use sign_in::{Lender, Loan, SignIn};

use crate::{
    collect::{Answer, Backend},
    model::{
        Aspect, Failure, Fault, Firing, Found, Kind, Listing, LogLines, Operation, Reply, Resource, Scope, Series,
        Survey, Text, Time, Window, Write,
    },
    services::Query,
    services::permissions::read_operation,
};

/// One profile in one Region.
pub struct Aws {
    region: Text,
    account: OnceLock<Text>,
    /// What comes before the account in the URLs of queues, as they were listed.
    queue_prefix: OnceLock<String>,
    /// Set once this Region has answered for Pipes.
    has_pipes: OnceLock<()>,
    config: SdkConfig,
    sqs_http: SharedHttpClient,
    guard: Guard,
    calls: Calls,
    reads_function_timeouts: bool,
    clients: Clients,
}

/// Every client is built here, so that none lacks the guard.
macro_rules! client {
    ($sdk:ident, $config:expr, $guard:expr) => {
        $sdk::Client::from_conf($sdk::config::Builder::from($config).interceptor($guard.clone()).build())
    };
}
use client;

/// Each is built on its first use, which keeps loading certificates off the path to the first frame.
macro_rules! clients {
    ($($name:ident: $sdk:ident),* $(,)?) => {
        #[derive(Default)]
        struct Clients {
            $($name: OnceLock<$sdk::Client>),*
        }

        impl Aws {
            $(fn $name(&self) -> &$sdk::Client {
                self.clients.$name.get_or_init(|| client!($sdk, &self.config_for(stringify!($name)), self.guard))
            })*
        }
    };
}

clients! {
    autoscaling: aws_sdk_autoscaling,
    cloudtrail: aws_sdk_cloudtrail,
    cloudwatch: aws_sdk_cloudwatch,
    ecs: aws_sdk_ecs,
    events: aws_sdk_eventbridge,
    kinesis: aws_sdk_kinesis,
    lambda: aws_sdk_lambda,
    logs: aws_sdk_cloudwatchlogs,
    organizations: aws_sdk_organizations,
    pipes_api: aws_sdk_pipes,
    scaling: aws_sdk_applicationautoscaling,
    sns: aws_sdk_sns,
    sqs: aws_sdk_sqs,
    sts: aws_sdk_sts,
    tagging: aws_sdk_resourcegroupstagging,
}

impl Aws {
    fn config_for(&self, service: &str) -> SdkConfig {
        let config = self.config.to_builder();
        match service {
            "sqs" => config.http_client(self.sqs_http.clone()),
            // A full page of metrics, or a search of a log, is slow to make.
            "cloudwatch" | "logs" => config.timeout_config(profile::timeouts(Duration::from_secs(20))),
            _ => config,
        }
        .build()
    }

    /// A list also shows whose account this is, where STS cannot be reached.
    fn listed(&self, listings: Vec<Listing>) -> Found {
        if let Some(first) = listings.first().filter(|first| first.id.kind.is_core()) {
            self.account.get_or_init(|| first.id.scope.account.clone());
        }
        Found::Resources(listings)
    }

    async fn identity(&self) -> Result<Found, Failure> {
        let send = || self.sts().get_caller_identity().send();
        let identity = self.calls.one(Operation::GetCallerIdentity, send).await?;
        Ok(Found::Account(self.account.get_or_init(|| identity.account().unwrap_or_default().into()).clone()))
    }
}

impl Backend for Aws {
    fn survey<'a>(&'a self, survey: Survey, account: &'a Text) -> Answer<'a, Found> {
        let scope = Scope { account: account.clone(), region: self.region.clone() };
        let list = match survey {
            // An account that has left its organisation holds nothing of ours, and is asked nothing.
            Survey::Identity if self.calls.has_left() => return ready(Ok(Found::Account(account.clone()))).boxed(),
            Survey::Mappings if self.calls.has_left() => return ready(Ok(Found::Mappings(Vec::new()))).boxed(),
            _ if self.calls.has_left() => ready(Ok(Vec::new())).boxed(),
            Survey::Identity => return self.identity().boxed(),
            Survey::Mappings => return self.mappings().boxed(),
            Survey::Alarms => return self.alarms(scope).boxed(),
            Survey::Tags => return self.tags().boxed(),
            Survey::ScalingPolicies => return self.scalings(scope).boxed(),
            Survey::Readers => return self.fan_out_readers().boxed(),
            Survey::StreamQueues => return self.stream_queues().boxed(),
            Survey::List(Kind::Queue) => return self.queues().boxed(),
            Survey::List(Kind::Stream) => self.streams().boxed(),
            Survey::List(Kind::Topic) => self.topics().boxed(),
            Survey::List(Kind::Rule) => return self.rules().boxed(),
            Survey::List(Kind::Pipe) => self.pipes().boxed(),
            Survey::List(Kind::ScheduleGroup) => self.schedule_groups(scope).boxed(),
            Survey::List(Kind::ConsumerGroup) => self.consumer_groups(scope).boxed(),
            Survey::List(_) | Survey::Trail => ready(Ok(Vec::new())).boxed(),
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
            Operation::DescribeServices => self.fleets(resource).boxed(),
            Operation::DescribePipe => self.pipe_outlet(id).boxed(),
            other => ready(Err(Failure::new(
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

    fn writes(&self, from: Time, to: Time) -> Answer<'_, Vec<Write>> {
        self.trail(from, to).boxed()
    }

    fn firings(&self, from: Time, to: Time) -> Answer<'_, Vec<Firing>> {
        self.alarm_history(from, to).boxed()
    }

    fn errors<'a>(&'a self, group: &'a str, from: Time, to: Time) -> Answer<'a, LogLines> {
        self.error_lines(group, from, to).boxed()
    }
}

/// A number from AWS that should not be negative.
fn unsigned(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}
