use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use futures_util::future::BoxFuture;

use crate::{
    model::{
        Aspect, Failure, Firing, Found, LogLines, Operation, Reply, Resource, Series, Survey, Text, Time, Usage,
        Window, Write,
    },
    services::Query,
};

pub type Answer<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// One account in one Region: AWS itself, or something that answers as it does.
pub trait Backend: Send + Sync {
    /// `account` is for resources that AWS lists without one.
    fn survey<'a>(&'a self, survey: Survey, account: &'a Text) -> Answer<'a, Found>;

    /// Reads any aspect that is not made of metrics.
    fn read<'a>(&'a self, resource: &'a Resource, aspect: Aspect) -> Answer<'a, Reply>;

    /// One result for each query, in AWS's units. There are at most [`MAX_QUERIES`].
    fn metrics<'a>(&'a self, window: Window, queries: &'a [Query]) -> Answer<'a, Vec<Result<Series, Failure>>>;

    /// The calls that changed something between two times, without the routine ones.
    fn writes(&self, from: Time, to: Time) -> Answer<'_, Vec<Write>>;

    /// When any alarm fired between two times.
    fn firings(&self, _from: Time, _to: Time) -> Answer<'_, Vec<Firing>> {
        Box::pin(std::future::ready(Ok(Vec::new())))
    }

    /// The first lines of a log group between two times that look like errors.
    fn errors<'a>(&'a self, group: &'a str, from: Time, to: Time) -> Answer<'a, LogLines>;
}

/// The most that `GetMetricData` takes in one call.
pub const MAX_QUERIES: usize = 500;

/// Several statistics of one metric in one call are billed once.
pub fn billed_metrics(queries: &[Query]) -> u64 {
    queries
        .chunk_by(|a, b| a.spec.name == b.spec.name && a.namespace == b.namespace && a.dimensions == b.dimensions)
        .count() as u64
}

/// Counts what AWS bills, across all backends.
#[derive(Clone, Debug, Default)]
pub struct Meter {
    usage: Arc<Mutex<Usage>>,
    answered: Arc<Mutex<BTreeSet<Operation>>>,
}

impl Meter {
    pub fn add(&self, bill: Usage) {
        self.change(bill, u64::saturating_add);
    }

    /// For a call that turned out to be free.
    pub fn take_back(&self, bill: Usage) {
        self.change(bill, u64::saturating_sub);
    }

    fn change(&self, bill: Usage, by: fn(u64, u64) -> u64) {
        let mut usage = self.usage.lock().unwrap_or_else(PoisonError::into_inner);
        *usage = Usage {
            metrics: by(usage.metrics, bill.metrics),
            cloudwatch_requests: by(usage.cloudwatch_requests, bill.cloudwatch_requests),
            sqs_requests: by(usage.sqs_requests, bill.sqs_requests),
            sns_requests: by(usage.sns_requests, bill.sns_requests),
        };
    }

    pub fn has_had_answer(&self, operation: Operation) -> bool {
        self.answered.lock().unwrap_or_else(PoisonError::into_inner).contains(&operation)
    }

    pub fn note_answer(&self, operation: Operation) {
        self.answered.lock().unwrap_or_else(PoisonError::into_inner).insert(operation);
    }

    /// The operations that have been answered since this was last asked.
    pub fn take_answered(&self) -> BTreeSet<Operation> {
        std::mem::take(&mut self.answered.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn usage(&self) -> Usage {
        *self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
