//! Which resources each CloudWatch alarm watches, and whether it can fire.

use aws_sdk_cloudwatch::types::{ComparisonOperator, Dimension, MetricAlarm};
use strum::IntoEnumIterator;

use super::{
    Aws,
    cloudwatch::{consumer_group, dimension},
};
use crate::{
    model::{Alarm, Doubt, Failure, Found, Kind, Operation, ResourceId, Scope, WorkerId},
    services,
};

/// What SQS publishes beyond the metrics that are read here.
const OTHER_QUEUE_METRICS: [&str; 4] = [
    "SentMessageSize",
    "ApproximateNumberOfMessagesDelayed",
    "ApproximateNumberOfMessagesDelayedInQuietGroups",
    "ApproximateNumberOfMessagesNotVisibleInQuietGroups",
];

impl Aws {
    pub(super) async fn alarms(&self, scope: Scope) -> Result<Found, Failure> {
        let send = |token| self.cloudwatch().describe_alarms().max_records(100).set_next_token(token).send();
        let pages = self.calls.pages(Operation::DescribeAlarms, send, |page| page.next_token()).await?;
        Ok(Found::Alarms(
            pages.iter().flat_map(|page| page.metric_alarms()).flat_map(|alarm| watched_by(alarm, &scope)).collect(),
        ))
    }
}

/// A resource, one of its metrics, and any reason to doubt that the alarm fires on it.
type Watched = (ResourceId, String, Option<Doubt>);

fn watched_by(alarm: &MetricAlarm, scope: &Scope) -> Vec<Alarm> {
    let mut watched = Vec::from_iter(of_metric(alarm.namespace(), alarm.metric_name(), alarm.dimensions(), scope));
    // An alarm on metric math keeps its metrics apart from its own fields, and each may be another account's.
    for query in alarm.metrics() {
        let scope =
            Scope { account: query.account_id().map_or_else(|| scope.account.clone(), Into::into), ..scope.clone() };
        let metric = query.metric_stat().and_then(|stat| stat.metric());
        watched.extend(
            metric.and_then(|metric| of_metric(metric.namespace(), metric.metric_name(), metric.dimensions(), &scope)),
        );
        watched.extend(query.expression().and_then(|sql| of_insights(sql, &scope)));
    }
    let promql = alarm
        .evaluation_criteria()
        .and_then(|criteria| criteria.as_prom_ql_criteria().ok())
        .and_then(|criteria| criteria.query());
    let is_about_queues = |query: &&str| ["sqs", "queue"].iter().any(|word| query.to_lowercase().contains(word));
    watched.extend(
        promql
            .filter(is_about_queues)
            .map(|_| (scope.id(Kind::Queue, Alarm::EVERY), "a PromQL query".into(), Some(Doubt::Unreadable))),
    );

    let is_under_zero = alarm.metrics().is_empty()
        && alarm.treat_missing_data() != Some("breaching")
        && match alarm.comparison_operator() {
            Some(ComparisonOperator::LessThanThreshold) => alarm.threshold() <= Some(0.0),
            Some(ComparisonOperator::LessThanOrEqualToThreshold) => alarm.threshold() < Some(0.0),
            _ => false,
        };
    let tells_nobody =
        alarm.actions_enabled().is_some_and(|is_enabled| !is_enabled || alarm.alarm_actions().is_empty());
    let alarm = |(resource, metric, doubt): Watched| Alarm {
        name: alarm.alarm_name().unwrap_or_default().into(),
        state: alarm.state_value().map_or("UNKNOWN", |state| state.as_str()).into(),
        scales: alarm.alarm_actions().iter().filter_map(|action| WorkerId::scaled_by(action)).collect(),
        resource,
        metric: metric.into(),
        doubt: doubt.or(is_under_zero.then_some(Doubt::UnderZero)).or(tells_nobody.then_some(Doubt::TellsNobody)),
    };
    watched.into_iter().map(alarm).collect()
}

fn of_metric(
    namespace: Option<&str>,
    metric: Option<&str>,
    dimensions: &[Dimension],
    scope: &Scope,
) -> Option<Watched> {
    let (resource, metric) = (subject(namespace?, dimensions, scope)?, metric?);
    let is_published =
        (services::publishes(Kind::Queue, metric) || OTHER_QUEUE_METRICS.contains(&metric)) && dimensions.len() == 1;
    let doubt = (resource.kind == Kind::Queue && !is_published).then_some(Doubt::NoSuchMetric);
    Some((resource, metric.into(), doubt))
}

fn subject(namespace: &str, dimensions: &[Dimension], scope: &Scope) -> Option<ResourceId> {
    let named = Kind::iter()
        .filter(|&kind| services::service(kind).namespace == namespace)
        .find_map(|kind| Some((kind, services::service(kind).named_by?)));
    let Some((kind, key)) = named else {
        return Some(scope.id(Kind::ConsumerGroup, consumer_group(dimensions)?.name()));
    };
    let name = dimension(dimensions, key)?;
    let bus = dimension(dimensions, "EventBusName").filter(|&bus| bus != "default");
    Some(scope.id(kind, bus.map_or_else(|| name.to_owned(), |bus| format!("{bus}/{name}"))))
}

/// A Metrics Insights query on queues: `SELECT MAX(metric) FROM "AWS/SQS"`, for one queue, for all, or by some other condition.
fn of_insights(sql: &str, scope: &Scope) -> Option<Watched> {
    let spaced = sql.replace('=', " = ");
    let words: Vec<&str> =
        spaced.split(|c: char| c.is_whitespace() || "(),\"'".contains(c)).filter(|word| !word.is_empty()).collect();
    let is = |word: &str, keyword: &str| word.eq_ignore_ascii_case(keyword);
    let [select, _, metric, rest @ ..] = &words[..] else { return None };
    if !is(select, "SELECT") || !rest.contains(&services::service(Kind::Queue).namespace) {
        return None;
    }
    let clause = rest.iter().skip_while(|word| !is(word, "WHERE")).skip(1);
    let condition: Vec<&str> =
        clause.copied().take_while(|word| !["GROUP", "ORDER", "LIMIT"].iter().any(|end| is(word, end))).collect();
    let (name, doubt) = match condition[..] {
        [] => (Alarm::EVERY, None),
        ["QueueName", "=", name] => (name, None),
        _ => (Alarm::EVERY, Some(Doubt::Unreadable)),
    };
    Some((scope.id(Kind::Queue, name), (*metric).into(), doubt))
}

#[cfg(test)]
mod tests {
    use aws_sdk_cloudwatch::types::{Metric, MetricDataQuery, MetricStat, builders::MetricAlarmBuilder};

    use super::*;

    fn read(alarm: MetricAlarmBuilder) -> Vec<(String, Option<Doubt>)> {
        let scope = Scope { account: "1".into(), region: "r".into() };
        watched_by(&alarm.build(), &scope)
            .into_iter()
            .map(|it| (format!("{}:{}", it.resource.scope.account, it.resource.name), it.doubt))
            .collect()
    }

    fn queue() -> Dimension {
        Dimension::builder().name("QueueName").value("dlq").build()
    }

    #[test]
    fn an_insights_query_watches_one_queue_or_all_or_cannot_be_told() {
        for (rest, name, doubt) in [
            (r#""AWS/SQS" where QueueName='dlq'"#, "1:dlq", None),
            (r#"SCHEMA("AWS/SQS", QueueName) GROUP BY QueueName ORDER BY MAX() DESC"#, "1:*", None),
            (r#""AWS/SQS" WHERE QueueName != 'dlq'"#, "1:*", Some(Doubt::Unreadable)),
            (r#""AWS/SQS" WHERE tag.role = 'dlq'"#, "1:*", Some(Doubt::Unreadable)),
        ] {
            let query = MetricDataQuery::builder()
                .expression(format!("SELECT MAX(ApproximateNumberOfMessagesVisible) FROM {rest}"));
            assert_eq!(read(MetricAlarm::builder().metrics(query.build())), [(name.into(), doubt)], "{rest}");
        }
    }

    #[test]
    fn an_alarm_on_another_account_does_not_watch_our_namesake() {
        let metric = Metric::builder().namespace("AWS/SQS").metric_name("NumberOfMessagesSent").dimensions(queue());
        let query = MetricDataQuery::builder()
            .account_id("2")
            .metric_stat(MetricStat::builder().metric(metric.build()).build());
        assert_eq!(read(MetricAlarm::builder().metrics(query.build())), [("2:dlq".into(), None)]);
    }

    #[test]
    fn a_metric_that_does_not_exist_and_a_level_under_zero_cannot_fire() {
        let on = |metric| MetricAlarm::builder().namespace("AWS/SQS").metric_name(metric).dimensions(queue());
        let under_zero =
            on("NumberOfMessagesSent").comparison_operator(ComparisonOperator::LessThanThreshold).threshold(0.0);
        assert_eq!(
            [on("ApproximateNumberOfMessages"), under_zero].map(|alarm| read(alarm)[0].1),
            [Some(Doubt::NoSuchMetric), Some(Doubt::UnderZero)]
        );
    }
}
