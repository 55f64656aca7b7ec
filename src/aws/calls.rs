//! Makes calls politely: signed in, with every attempt paced and metered, and with every page.

use std::{
    collections::HashMap,
    error::Error,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use aws_smithy_runtime_api::client::{orchestrator::HttpResponse, result::SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep, sleep_until},
};

use super::{
    Network, SignIn, errors,
    quotas::{self, Quota},
    regions,
};
use crate::{
    collect::Meter,
    model::{Failure, Fault, Operation, Text, Usage},
    services::permissions::permission,
};

/// More pages than any real list has, so that a token that never ends cannot hold a read for ever.
const MAX_PAGES: usize = 2000;
/// The longest first wait before a retry. It doubles with each.
const BACKOFF: Duration = Duration::from_millis(400);
/// Once a call has taken this long, it is left to the schedule to try again.
const RETRY_WITHIN: Duration = Duration::from_secs(3);

/// What one call takes beyond itself.
#[derive(Clone, Copy)]
pub struct Call {
    pub operation: Operation,
    /// The metrics that it is billed for.
    pub metrics: u64,
    /// How much it takes of a quota that is not counted in calls.
    pub weight: Option<(Quota, f64)>,
}

impl From<Operation> for Call {
    fn from(operation: Operation) -> Self {
        Self { operation, metrics: 0, weight: None }
    }
}

impl Call {
    fn bill(self) -> Usage {
        let is = |service| u64::from(permission(self.operation).service == service);
        Usage {
            metrics: self.metrics,
            sqs_requests: is("sqs"),
            sns_requests: is("sns"),
            cloudwatch_requests: if self.operation == Operation::GetMetricData { 0 } else { is("cloudwatch") },
        }
    }
}

pub struct Calls {
    sign_in: Arc<SignIn>,
    region: Text,
    attempts: u32,
    meter: Meter,
    in_flight: Arc<Semaphore>,
    /// When each quota can next be used.
    turns: Mutex<HashMap<Quota, Arc<tokio::sync::Mutex<Instant>>>>,
}

impl Calls {
    pub fn new(sign_in: Arc<SignIn>, region: &str, attempts: u32, network: &Network) -> Self {
        Self {
            sign_in,
            region: region.into(),
            attempts,
            meter: network.guard.meter.clone(),
            in_flight: Arc::clone(&network.in_flight),
            turns: Mutex::default(),
        }
    }

    pub fn has_left(&self) -> bool {
        self.sign_in.has_left()
    }

    /// Waits for a quota to be free, and keeps its next user waiting for as long as `amount` takes.
    async fn take_turn(&self, quota: Quota, amount: f64) {
        let turn = {
            let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(turns.entry(quota).or_insert_with(|| Arc::new(Instant::now().into())))
        };
        // Turns are not booked ahead: after a stall, they would all fall due at once.
        let mut next = turn.lock().await;
        sleep_until(*next).await;
        *next = Instant::now() + Duration::from_secs_f64(amount / quota.per_second());
    }

    pub async fn one<T, E, F>(&self, call: impl Into<Call>, send: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: Error + ProvideErrorMetadata + 'static,
    {
        let (call, mut attempt, mut taken): (Call, _, _) = (call.into(), 1, Duration::ZERO);
        let operation = call.operation;
        self.sign_in.check().await.map_err(|failure| Failure { operation, ..failure })?;
        loop {
            for (quota, amount) in call.weight.into_iter().chain(quotas::of(operation).map(|quota| (quota, 1.0))) {
                self.take_turn(quota, amount).await;
            }
            let (permit, sent) = (self.in_flight.acquire().await, Instant::now());
            // It is counted first, because a call that is cut off or given up on is billed all the same.
            self.meter.add(call.bill());
            let error = match Box::pin(send()).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            drop(permit);
            if errors::was_never_sent(&error) {
                self.meter.take_back(call.bill());
            } else if errors::was_refused(&error) {
                self.meter.take_back(Usage { metrics: call.metrics, ..Usage::default() });
            }
            let failure = errors::classify(operation, &error);
            taken += sent.elapsed();
            if attempt >= self.attempts || taken >= RETRY_WITHIN || !errors::is_passing(&failure, &error) {
                return Err(self.explain(failure));
            }
            sleep(BACKOFF.mul_f64(fastrand::f64()) * 2_u32.pow((attempt - 1).min(5))).await;
            attempt += 1;
        }
    }

    fn explain(&self, failure: Failure) -> Failure {
        if failure.cause == Fault::Credentials && regions::is_opt_in(&self.region) {
            let message = format!(
                "{} refuses these credentials, as it does until an account enables it. AWS says: {}",
                self.region, failure.message
            );
            return Failure::new(failure.operation, Fault::Region, message);
        }
        self.sign_in.note(failure)
    }

    pub async fn pages<T, E, F>(
        &self,
        call: impl Into<Call>,
        send: impl Fn(Option<String>) -> F,
        next_token: impl Fn(&T) -> Option<&str>,
    ) -> Result<Vec<T>, Failure>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: Error + ProvideErrorMetadata + 'static,
    {
        let (call, mut pages, mut token): (Call, _, _) = (call.into(), Vec::new(), None);
        while pages.len() < MAX_PAGES {
            let page = self.one(call, || send(token.clone())).await?;
            let next = next_token(&page).filter(|next| !next.is_empty()).map(str::to_owned);
            pages.push(page);
            match next {
                None => return Ok(pages),
                _ if next == token => break,
                _ => token = next,
            }
        }
        Err(Failure::new(call.operation, Fault::Service, "the list does not end"))
    }
}
