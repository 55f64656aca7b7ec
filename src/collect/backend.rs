use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, PoisonError},
};

use futures_util::future::BoxFuture;

use crate::{
    model::{Aspect, Failure, Found, Operation, Reply, Resource, Series, Survey, Text, Usage, Window},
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
}

/// The most that `GetMetricData` takes in one call.
pub const MAX_QUERIES: usize = 500;

/// Counts what AWS bills, across all backends.
#[derive(Clone, Debug, Default)]
pub struct Meter {
    usage: Arc<Mutex<Usage>>,
    answered: Arc<Mutex<BTreeSet<Operation>>>,
}

impl Meter {
    pub fn count(&self, add: impl FnOnce(&mut Usage)) {
        add(&mut self.usage.lock().unwrap_or_else(PoisonError::into_inner));
    }

    /// Several statistics of one metric in one call are billed once.
    pub fn count_metrics(&self, queries: &[Query]) {
        let distinct = queries.chunk_by(|a, b| a.spec.name == b.spec.name && a.dimensions == b.dimensions).count();
        self.count(|usage| usage.metrics += distinct as u64);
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
