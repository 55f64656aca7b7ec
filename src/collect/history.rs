//! A backend for stepping through a stretch of the past. Each series is bought once, for the whole stretch.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, PoisonError},
};

use futures_util::FutureExt;

use super::{Backend, backend::Answer, orders::MAX_POINTS, rest};
use crate::{
    model::{
        Aspect, DAY, Failure, Found, LogLines, MINUTE, Metrics, Reply, Resource, ResourceId, Seconds, Series,
        SeriesKey, Survey, Text, Time, Window, Write,
    },
    services::{self, Query},
};

/// Answers, and refusals, that would only be the same again.
struct Memory<K, V>(Mutex<HashMap<K, Result<V, Failure>>>);

impl<K: Hash + Eq, V: Clone> Memory<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: &K) -> Option<Result<V, Failure>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(key).cloned()
    }

    fn keep(&self, key: K, answer: Result<V, Failure>) -> Result<V, Failure> {
        if answer.as_ref().err().is_none_or(|failure| failure.cause.is_refusal()) {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(key, answer.clone());
        }
        answer
    }

    async fn recall(&self, key: K, ask: impl Future<Output = Result<V, Failure>>) -> Result<V, Failure> {
        match self.get(&key) {
            Some(answer) => answer,
            None => self.keep(key, ask.await),
        }
    }
}

pub struct History {
    backend: Arc<dyn Backend>,
    to: Time,
    surveys: Memory<Survey, Found>,
    replies: Memory<(ResourceId, Aspect), Reply>,
    /// A series is kept apart for each period that it is read in, and for reads of earlier days.
    series: Memory<(ResourceId, SeriesKey, Seconds, bool), Arc<Series>>,
}

impl History {
    pub fn new(backend: Arc<dyn Backend>, to: Time) -> Self {
        Self { backend, to, surveys: Memory::new(), replies: Memory::new(), series: Memory::new() }
    }

    /// When the next minute has ended in which any series of a resource is unlike before.
    pub fn first_change(&self, resource: &Resource, now: Time) -> Time {
        let change = |key| match self.series.get(&(resource.id.clone(), key, MINUTE, false)) {
            Some(Ok(series)) => rest::first_change(&series, now),
            _ => now,
        };
        services::wanted(resource).into_iter().map(change).min().unwrap_or(now)
    }

    async fn part(&self, window: Window, queries: &[Query]) -> Result<Vec<Result<Series, Failure>>, Failure> {
        let period = window.period;
        let is_of_earlier_days = window.end - window.start > DAY;
        // Time only goes forward, so what is bought for the first read serves every later one.
        let start = (window.end - Metrics::KEPT).floor(period).min(window.start);
        let whole = Window { start, end: self.to.floor(period) + period, period };
        let key = |query: &Query| (query.subject.clone(), query.key.clone(), period, is_of_earlier_days);
        let (unread, mut failed): (Vec<Query>, _) =
            (queries.iter().filter(|query| self.series.get(&key(query)).is_none()).cloned().collect(), HashMap::new());
        for queries in unread.chunks((MAX_POINTS / whole.periods()).max(1)) {
            for (query, series) in queries.iter().zip(self.backend.metrics(whole, queries).await?) {
                failed.extend(
                    self.series
                        .keep(key(query), series.map(|series| Arc::new(series.compact())))
                        .err()
                        .map(|failure| (key(query), Err(failure))),
                );
            }
        }
        let part = |whole: Arc<Series>| {
            let starts = (0..).map(|index| window.start + index * period).take_while(|&at| at < window.end);
            Series::new(window.start, period, starts.map(|at| whole.at(at)))
        };
        Ok(queries
            .iter()
            .filter_map(|query| {
                Some(self.series.get(&key(query)).or_else(|| failed.get(&key(query)).cloned())?.map(part))
            })
            .collect())
    }
}

impl Backend for History {
    fn survey<'a>(&'a self, survey: Survey, account: &'a Text) -> Answer<'a, Found> {
        self.surveys.recall(survey, async move { self.backend.survey(survey, account).await }).boxed()
    }

    fn read<'a>(&'a self, resource: &'a Resource, aspect: Aspect) -> Answer<'a, Reply> {
        self.replies
            .recall((resource.id.clone(), aspect), async move { self.backend.read(resource, aspect).await })
            .boxed()
    }

    fn metrics<'a>(&'a self, window: Window, queries: &'a [Query]) -> Answer<'a, Vec<Result<Series, Failure>>> {
        self.part(window, queries).boxed()
    }

    fn writes(&self, from: Time, to: Time) -> Answer<'_, Vec<Write>> {
        self.backend.writes(from, to)
    }

    fn errors<'a>(&'a self, group: &'a str, from: Time, to: Time) -> Answer<'a, LogLines> {
        self.backend.errors(group, from, to)
    }
}
