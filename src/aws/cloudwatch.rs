//! Metrics, and the resources that are found through their metrics.

use aws_sdk_cloudwatch::{
    operation::get_metric_data::GetMetricDataOutput,
    types::{Dimension, Metric, MetricDataQuery, MetricDataResult, MetricStat, RecentlyActive, ScanBy, StatusCode},
};
use aws_smithy_types::DateTime;

use super::{Aws, calls::Call, quotas::Quota};
use crate::{
    collect::billed_metrics,
    model::{
        self, ConsumerGroupSettings, Failure, Fault, Found, HOUR, Kind, Listing, Operation, Scope, Series, Settings,
        StreamReader, Text, Window,
    },
    services::{self, CONSUMER_GROUP_DIMENSIONS, Query},
};

impl Aws {
    pub(super) async fn metric_data(
        &self,
        window: Window,
        queries: &[Query],
    ) -> Result<Vec<Result<Series, Failure>>, Failure> {
        let points =
            if self.guard.clock.now() - window.start > 3 * HOUR { Quota::OlderPoints } else { Quota::RecentPoints };
        let call = Call {
            operation: Operation::GetMetricData,
            metrics: billed_metrics(queries),
            weight: Some((points, (window.periods() * queries.len()) as f64)),
        };

        let request = self.cloudwatch().get_metric_data().scan_by(ScanBy::TimestampAscending);
        let request = request
            .start_time(DateTime::from_secs(window.start.epoch_seconds()))
            .end_time(DateTime::from_secs(window.end.epoch_seconds()))
            .set_metric_data_queries(Some(
                queries
                    .iter()
                    .enumerate()
                    .map(|(index, query)| data_query(index, query, window, self.account.get()))
                    .collect(),
            ));
        let send = |token| request.clone().set_next_token(token).send();
        let pages = self.calls.pages(call, send, |page| page.next_token()).await?;
        merge(&pages, window, queries.len())
    }

    pub(super) async fn schedule_groups(&self, scope: Scope) -> Result<Vec<Listing>, Failure> {
        let metrics = self.list_metrics(Kind::ScheduleGroup, None, None).await?;
        Ok(metrics
            .iter()
            .filter_map(|metric| {
                Some(scope.id(Kind::ScheduleGroup, dimension(metric.dimensions(), "ScheduleGroup")?).into())
            })
            .collect())
    }

    pub(super) async fn consumer_groups(&self, scope: Scope) -> Result<Vec<Listing>, Failure> {
        let listing = |metric: &Metric| {
            let group = consumer_group(metric.dimensions())?;
            Some(Listing::described(scope.id(Kind::ConsumerGroup, group.name()), Settings::ConsumerGroup(group)))
        };
        // Otherwise every group of the last two weeks is listed, those that have finished included.
        let metrics =
            self.list_metrics(Kind::ConsumerGroup, Some(model::Metric::OffsetLag), Some(RecentlyActive::Pt3H)).await?;
        Ok(metrics.iter().filter_map(listing).collect())
    }

    pub(super) async fn fan_out_readers(&self) -> Result<Found, Failure> {
        let reader = |metric: &Metric| {
            let [stream, name] =
                ["StreamName", "ConsumerName"].map(|name| dimension(metric.dimensions(), name).map(Text::from));
            Some(StreamReader { stream: stream?, name: name?, queue_id: None })
        };
        Ok(Found::Readers(
            self.list_metrics(Kind::Stream, Some(model::Metric::ReaderLag), None)
                .await?
                .iter()
                .filter_map(reader)
                .collect(),
        ))
    }

    async fn list_metrics(
        &self,
        kind: Kind,
        metric: Option<model::Metric>,
        recency: Option<RecentlyActive>,
    ) -> Result<Vec<Metric>, Failure> {
        let name = metric.and_then(services::spec).map(|spec| spec.name);
        let request = || {
            self.cloudwatch()
                .list_metrics()
                .set_recently_active(recency.clone())
                .namespace(services::service(kind).namespace)
        };
        let send = |token| request().set_metric_name(name.map(str::to_owned)).set_next_token(token).send();
        let pages = self.calls.pages(Operation::ListMetrics, send, |page| page.next_token()).await?;
        Ok(pages.into_iter().flat_map(|page| page.metrics.unwrap_or_default()).collect())
    }
}

fn data_query(index: usize, query: &Query, window: Window, own_account: Option<&Text>) -> MetricDataQuery {
    // Otherwise another account's resource would be given the metrics of its namesake in ours.
    // A consuming function is ours whoever owns its queue, since its mapping was in our list.
    let is_about_subject = *query.namespace == *services::service(query.subject.kind).namespace;
    let account = Some(&query.subject.scope.account)
        .filter(|&account| is_about_subject && !account.is_empty() && own_account.is_some_and(|own| own != account));
    let dimensions =
        query.dimensions.iter().map(|(name, value)| Dimension::builder().name(*name).value(value.as_str()).build());
    let metric = Metric::builder()
        .namespace(query.namespace.as_str())
        .metric_name(query.spec.name)
        .set_dimensions(Some(dimensions.collect()));
    let stat = MetricStat::builder()
        .metric(metric.build())
        .period(window.period as i32)
        .stat(query.spec.statistic.to_string());
    MetricDataQuery::builder()
        .id(format!("m{index}"))
        .set_account_id(account.map(Text::to_string))
        .metric_stat(stat.build())
        .build()
}

/// One series can span pages, and a successful call can carry failed results.
fn merge(
    pages: &[GetMetricDataOutput],
    window: Window,
    queries: usize,
) -> Result<Vec<Result<Series, Failure>>, Failure> {
    let results = || pages.iter().flat_map(GetMetricDataOutput::metric_data_results);
    let message = pages.iter().flat_map(GetMetricDataOutput::messages).find_map(|message| message.value());
    let unanswered =
        Failure::new(Operation::GetMetricData, Fault::Service, message.unwrap_or("the answer has no results"));
    if results().next().is_none() {
        return Err(unanswered);
    }
    // An answer that was cut short says so in a message. The results that it does hold are good.
    let mut merged =
        vec![if message.is_some() { Err(unanswered.clone().billed()) } else { Ok(Series::empty(window)) }; queries];
    let is_whole = |result: &&MetricDataResult| result.status_code() == Some(&StatusCode::Complete);
    for index in results().filter(is_whole).filter_map(index_of) {
        merged.get_mut(index).into_iter().for_each(|slot| *slot = Ok(Series::empty(window)));
    }
    for result in results() {
        match (index_of(result).and_then(|index| merged.get_mut(index)), failure(result)) {
            (Some(slot), Some(failure)) => *slot = Err(failure),
            (Some(Ok(series)), None) => {
                result
                    .timestamps()
                    .iter()
                    .zip(result.values())
                    .for_each(|(at, &value)| series.insert(window, at.secs().into(), value));
            }
            _ => {}
        }
    }
    Ok(merged)
}

fn index_of(result: &MetricDataResult) -> Option<usize> {
    result.id()?.strip_prefix('m')?.parse().ok()
}

fn failure(result: &MetricDataResult) -> Option<Failure> {
    let (cause, plain) = match result.status_code()? {
        StatusCode::Forbidden => (Fault::Denied, "CloudWatch forbids this metric"),
        StatusCode::InternalError => (Fault::Service, "CloudWatch failed on this metric"),
        _ => return None,
    };
    let message = result.messages().first().and_then(|message| message.value());
    Some(Failure::new(Operation::GetMetricData, cause, message.unwrap_or(plain)).billed())
}

pub(super) fn dimension<'a>(dimensions: &'a [Dimension], name: &str) -> Option<&'a str> {
    dimensions.iter().find(|dimension| dimension.name() == Some(name))?.value()
}

pub(super) fn consumer_group(dimensions: &[Dimension]) -> Option<ConsumerGroupSettings> {
    let [cluster, group, topic] = CONSUMER_GROUP_DIMENSIONS.map(|name| dimension(dimensions, name).map(Text::from));
    Some(ConsumerGroupSettings { cluster: cluster?, group: group?, topic: topic? })
}
