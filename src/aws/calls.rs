//! Makes calls politely: signed in, under half of each shared quota, and with every page.

use std::{
    collections::HashMap,
    error::Error,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use tokio::time::{Instant, sleep_until};

use super::{SignIn, errors};
use crate::model::{Failure, Fault, Operation};

/// More pages than any real list has, so that a token that never ends cannot hold a read for ever.
const MAX_PAGES: usize = 2000;

pub struct Calls {
    sign_in: Arc<SignIn>,
    /// When each quota can next be used.
    turns: Mutex<HashMap<Operation, Arc<tokio::sync::Mutex<Instant>>>>,
    /// Until when CloudWatch's quota in points is spoken for.
    points_booked: Mutex<Instant>,
}

/// The operation whose quota this one shares, and the calls a second that we allow ourselves of it.
fn quota(operation: Operation) -> Option<(Operation, f64)> {
    use Operation as Op;
    Some(match operation {
        // 15 a second for the whole control plane, which deployments and rollbacks need too.
        Op::ListEventSourceMappings | Op::GetFunctionConcurrency | Op::GetFunctionConfiguration => {
            (Op::ListEventSourceMappings, 1.6)
        }
        Op::ListEventBuses | Op::ListRules | Op::ListTargetsByRule => (Op::ListRules, 14.0),
        Op::ListPipes | Op::DescribePipe => (Op::ListPipes, 4.0),
        Op::ListStreams | Op::ListTagsForStream => (operation, 1.8),
        Op::DescribeAlarms => (operation, 3.5),
        Op::GetMetricData => (operation, 24.0),
        Op::DescribeStreamSummary | Op::ListMetrics => (operation, 8.0),
        Op::ListQueueTags | Op::ListTopics | Op::ListSubscriptionsByTopic | Op::GetSubscriptionAttributes => {
            (operation, 12.0)
        }
        _ => return None,
    })
}

impl Calls {
    pub fn new(sign_in: Arc<SignIn>) -> Self {
        Self { sign_in, turns: Mutex::default(), points_booked: Instant::now().into() }
    }

    /// Waits until earlier reads of metrics have had their share of time, and books `share` for this one.
    pub async fn book_points(&self, share: Duration) {
        let start = {
            let mut booked = self.points_booked.lock().unwrap_or_else(PoisonError::into_inner);
            let start = Instant::now().max(*booked);
            *booked = start + share;
            start
        };
        sleep_until(start).await;
    }

    /// Waits for a quota to be free, and keeps the next user of it waiting for `cost`.
    async fn take_turn(&self, quota: Operation, cost: Duration) {
        let turn = {
            let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(turns.entry(quota).or_insert_with(|| Arc::new(Instant::now().into())))
        };
        // Turns are not booked ahead: after a stall, they would all fall due at once.
        let mut next = turn.lock().await;
        sleep_until(*next).await;
        *next = Instant::now() + cost;
    }

    pub async fn one<T, E, F>(&self, operation: Operation, send: impl FnOnce() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: Error + ProvideErrorMetadata + 'static,
    {
        self.sign_in.credentials().await.map_err(|failure| Failure { operation, ..failure })?;
        if let Some((quota, per_second)) = quota(operation) {
            self.take_turn(quota, Duration::from_secs_f64(1.0 / per_second)).await;
        }
        match Box::pin(send()).await {
            Ok(output) => Ok(output),
            Err(error) => Err(self.sign_in.note(errors::classify(operation, &error)).await),
        }
    }

    pub async fn pages<T, E, F>(
        &self,
        operation: Operation,
        send: impl Fn(Option<String>) -> F,
        next_token: impl Fn(&T) -> Option<&str>,
    ) -> Result<Vec<T>, Failure>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: Error + ProvideErrorMetadata + 'static,
    {
        let (mut pages, mut token) = (Vec::new(), None);
        while pages.len() < MAX_PAGES {
            let page = self.one(operation, || send(token.clone())).await?;
            let next = next_token(&page).filter(|next| !next.is_empty()).map(str::to_owned);
            pages.push(page);
            match next {
                None => return Ok(pages),
                _ if next == token => break,
                _ => token = next,
            }
        }
        Err(Failure::new(operation, Fault::Service, "the list does not end"))
    }
}
