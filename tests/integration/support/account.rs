//! What the loopback server answers with. It keeps AWS's paging traps and its late metrics.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use super::server::{Request, Response};

pub const SECRET: &str = "function-secret";
const POINTS_A_PAGE: usize = 100_800;
const STREAMS_A_PAGE: usize = 100;

/// A metric's value by how many minutes before the start it was.
type Curve = Box<dyn Fn(i64) -> Option<f64> + Send>;

#[derive(Default)]
pub struct Account {
    pub queues: BTreeMap<String, Value>,
    /// Open shards, by stream.
    pub streams: BTreeMap<String, usize>,
    pub mappings: Vec<Value>,
    /// Each has three queues subscribed.
    pub topics: Vec<String>,
    /// Each sends to one queue.
    pub rules: Vec<String>,
    /// Seconds by which its clock is ahead.
    pub skew: i64,
    pub latency: Duration,
    pub points_a_page: Option<usize>,
    pub streams_a_page: Option<usize>,
    pub billed_metrics: usize,
    curves: BTreeMap<(String, String), Curve>,
    started: Option<i64>,
}

pub fn arn(name: &str) -> String {
    format!("arn:aws:sqs:us-east-1:123456789012:{name}")
}

impl Account {
    /// Of each hundred queues: one has had no consumer for an hour, ten are busy, twenty are empty DLQs, and the rest idle.
    pub fn fleet(size: usize) -> Self {
        (0..size).fold(Self::default(), |account, n| {
            let name = format!("svc-{n:05}");
            let account = match n {
                _ if n % 100 == 7 => account.stopped(&name),
                _ if n % 10 == 0 => account.busy(&name),
                _ => account.queue(&name, 0, 0),
            };
            if n % 5 == 1 { account.dead_letters(&format!("svc-{:05}", n - 1), &name) } else { account }
        })
    }

    pub fn queue(mut self, name: &str, visible: u64, in_flight: u64) -> Self {
        self.set_counts(name, visible, in_flight);
        self
    }

    pub fn set_counts(&mut self, name: &str, visible: u64, in_flight: u64) {
        let queue = self
            .queues
            .entry(name.into())
            .or_insert_with(|| json!({ "ApproximateNumberOfMessagesDelayed": "0", "SqsManagedSseEnabled": "true" }));
        queue["ApproximateNumberOfMessages"] = visible.to_string().into();
        queue["ApproximateNumberOfMessagesNotVisible"] = in_flight.to_string().into();
    }

    pub fn dead_letters(mut self, source: &str, dlq: &str) -> Self {
        self.queues.get_mut(source).unwrap()["RedrivePolicy"] =
            json!({ "deadLetterTargetArn": arn(dlq), "maxReceiveCount": 5 }).to_string().into();
        self
    }

    /// `subject` is the value of the metric's first dimension.
    pub fn metric(mut self, subject: &str, name: &str, curve: impl Fn(i64) -> Option<f64> + Send + 'static) -> Self {
        self.curves.insert((subject.into(), name.into()), Box::new(curve));
        self
    }

    pub fn busy(self, name: &str) -> Self {
        let levels = [
            ("ApproximateAgeOfOldestMessage", 2.0),
            ("ApproximateNumberOfMessagesNotVisible", 20.0),
            ("NumberOfMessagesSent", 600.0),
            ("NumberOfMessagesReceived", 600.0),
            ("NumberOfMessagesDeleted", 600.0),
        ];
        levels.into_iter().fold(self.queue(name, 0, 20), |account, (metric, level)| {
            account.metric(name, metric, move |_| Some(level))
        })
    }

    pub fn stopped(self, name: &str) -> Self {
        let until_stopped = |level| move |ago| (ago > 60).then_some(level);
        let since_stopped = |each: f64| move |ago: i64| Some(each * (61 - ago).max(0) as f64);
        self.busy(name)
            .queue(name, 36_000, 0)
            .metric(name, "ApproximateAgeOfOldestMessage", since_stopped(60.0))
            .metric(name, "ApproximateNumberOfMessagesVisible", since_stopped(600.0))
            .metric(name, "ApproximateNumberOfMessagesNotVisible", until_stopped(20.0))
            .metric(name, "NumberOfMessagesReceived", until_stopped(600.0))
            .metric(name, "NumberOfMessagesDeleted", until_stopped(600.0))
    }

    pub fn stream(mut self, name: &str, shards: usize) -> Self {
        self.streams.insert(name.into(), shards);
        self.metric(name, "IncomingRecords", |_| Some(60_000.0)).metric(
            name,
            "GetRecords.IteratorAgeMilliseconds",
            |_| Some(1000.0),
        )
    }

    pub fn consumer(mut self, queue: &str, state: &str) -> Self {
        self.mappings.push(json!({ "UUID": format!("u-{}", self.mappings.len() + 1), "EventSourceArn": arn(queue), "State": state, "FunctionArn": "arn:aws:lambda:us-east-1:123456789012:function:worker:live" }));
        self
    }

    pub fn now(&self) -> i64 {
        jiff::Timestamp::now().as_second() + self.skew
    }

    pub fn answer(&mut self, request: &Request) -> Response {
        let (input, subject) = (&request.input, request.subject());
        let url = |name: &String| format!("https://sqs.us-east-1.amazonaws.com/123456789012/{name}");
        let summary = |name: &str| json!({ "StreamName": name, "StreamARN": format!("arn:aws:kinesis:us-east-1:123456789012:stream/{name}"), "StreamStatus": "ACTIVE" });
        Response::Output(match request.operation.as_str() {
            "ListQueues" => {
                let (urls, token) = page(self.queues.keys().map(url), &input["NextToken"], 1000);
                json!({ "QueueUrls": urls, "NextToken": token.filter(|_| input["MaxResults"].is_number()) })
            }
            "GetQueueAttributes" if !self.queues.contains_key(subject) => {
                return Response::Error(400, "QueueDoesNotExist", "no such queue".into());
            }
            "GetQueueAttributes" => json!({ "Attributes": self.queues[subject] }),
            "ListDeadLetterSourceQueues" => {
                let feeds = |(_, queue): &(_, &Value)| {
                    queue["RedrivePolicy"].as_str().is_some_and(|policy| policy.contains(&format!(":{subject}\"")))
                };
                json!({ "queueUrls": self.queues.iter().filter(feeds).map(|(name, _)| url(name)).collect::<Value>() })
            }
            "GetResources" => {
                let tagged = |name: &String| json!({ "ResourceARN": arn(name), "Tags": [{ "Key": "team", "Value": name.split('-').next() }] });
                let (resources, token) = page(self.queues.keys().map(tagged), &input["PaginationToken"], 100);
                json!({ "ResourceTagMappingList": resources, "PaginationToken": token.unwrap_or_default() })
            }
            "ListQueueTags" => json!({ "Tags": { "team": subject.split('-').next() } }),
            "ListStreams" => {
                let rest: Vec<_> = self
                    .streams
                    .keys()
                    .filter(|name| Some(name.as_str()) > input["ExclusiveStartStreamName"].as_str())
                    .collect();
                let shown = &rest[..rest.len().min(self.streams_a_page.unwrap_or(STREAMS_A_PAGE))];
                json!({ "StreamNames": shown, "HasMoreStreams": rest.len() > shown.len(), "StreamSummaries": shown.iter().map(|name| summary(name)).collect::<Value>() })
            }
            "DescribeStreamSummary" => json!({ "StreamDescriptionSummary": {
                "StreamName": subject, "StreamARN": summary(subject)["StreamARN"], "StreamStatus": "ACTIVE", "StreamCreationTimestamp": 1,
                "RetentionPeriodHours": 24, "OpenShardCount": self.streams[subject], "ConsumerCount": 0, "EnhancedMonitoring": [{ "ShardLevelMetrics": ["ALL"] }],
            } }),
            "ListShards" => return self.shards(request),
            "GetMetricData" => self.metric_data(input),
            "event-source-mappings" => json!({ "EventSourceMappings": self.mappings }),
            "configuration" => json!({ "Timeout": 60, "Environment": { "Variables": { "KEY": SECRET } } }),
            "GetCallerIdentity" => json!("<Account>123456789012</Account>"),
            _ => self.upstream(request),
        })
    }

    /// The answers of SNS and `EventBridge`.
    fn upstream(&self, request: &Request) -> Value {
        let (input, topic) = (&request.input, |name| arn(name).replace("sqs", "sns"));
        let targets = || self.queues.keys().take(3).map(|name| arn(name));
        match request.operation.as_str() {
            "ListTopics" => {
                let members =
                    self.topics.iter().map(|name| format!("<member><TopicArn>{}</TopicArn></member>", topic(name)));
                let (members, token) = page(members, &input["NextToken"], 100);
                let token = token.map(|token| format!("<NextToken>{token}</NextToken>")).unwrap_or_default();
                json!(format!("<Topics>{}</Topics>{token}", members.concat()))
            }
            "ListSubscriptionsByTopic" => {
                let own = input["TopicArn"].as_str().unwrap();
                let member = |(n, queue)| {
                    format!(
                        "<member><SubscriptionArn>{own}:{n}</SubscriptionArn><Protocol>sqs</Protocol><Endpoint>{queue}</Endpoint></member>"
                    )
                };
                json!(format!(
                    "<Subscriptions>{}</Subscriptions>",
                    targets().enumerate().map(member).collect::<String>()
                ))
            }
            "GetSubscriptionAttributes" => json!("<Attributes/>"),
            "ListEventBuses" if !self.rules.is_empty() => json!({ "EventBuses": [{ "Name": "default" }] }),
            "ListRules" => {
                let rule = |name| json!({ "Name": name, "State": "ENABLED", "Arn": format!("arn:aws:events:us-east-1:123456789012:rule/{name}") });
                let (rules, token) = page(self.rules.iter().map(rule), &input["NextToken"], 100);
                json!({ "Rules": rules, "NextToken": token })
            }
            "ListTargetsByRule" => json!({ "Targets": [{ "Id": "1", "Arn": targets().next() }] }),
            _ => json!({}),
        }
    }

    /// A stream's first shard is a closed parent.
    fn shards(&self, request: &Request) -> Response {
        if request.input["NextToken"].is_string() && !request.subject().is_empty() {
            return Response::Error(
                400,
                "InvalidArgumentException",
                "NextToken and StreamName cannot be provided together".into(),
            );
        }
        let shard = |n: usize| json!({ "ShardId": format!("shardId-{n:012}"), "SequenceNumberRange": { "StartingSequenceNumber": "1", "EndingSequenceNumber": (n == 0).then_some("9") } });
        let (shards, token) =
            page((0..=*self.streams.values().next().unwrap()).map(shard), &request.input["NextToken"], 1000);
        Response::Output(json!({ "Shards": shards, "NextToken": token }))
    }

    fn metric_data(&mut self, input: &Value) -> Value {
        let (now, queries) = (self.now(), input["MetricDataQueries"].as_array().unwrap());
        assert!(queries.len() <= 500);
        let started = *self.started.get_or_insert(now / 60);
        self.billed_metrics += queries.len();
        let [start, end] = ["StartTime", "EndTime"].map(|key| input[key].as_f64().unwrap() as i64);
        let points = queries.iter().enumerate().flat_map(|(index, query)| {
            let (stat, metric) = (&query["MetricStat"], &query["MetricStat"]["Metric"]);
            let key = [&metric["Dimensions"][0]["Value"], &metric["MetricName"]]
                .map(|part| part.as_str().unwrap().to_owned());
            let (curve, period) = (self.curves.get(&key.into()), stat["Period"].as_i64().unwrap());
            (start..end).step_by(period as usize).take_while(move |_| curve.is_some()).filter_map(move |bucket| {
                // A minute appears two minutes after it began.
                let values = (bucket..end.min(bucket + period).min(now - 119))
                    .step_by(60)
                    .filter_map(|minute| curve?(started - minute / 60));
                Some((index, bucket, values.reduce(if stat["Stat"] == "Sum" { |a, b| a + b } else { f64::max })?))
            })
        });
        let (points, token) = page(points, &input["NextToken"], self.points_a_page.unwrap_or(POINTS_A_PAGE));
        let results = queries.iter().enumerate().map(|(index, query)| {
            let own = &points[points.partition_point(|point| point.0 < index)..points.partition_point(|point| point.0 <= index)];
            let (times, values): (Vec<_>, Vec<_>) = own.iter().map(|&(_, at, value)| (at, value)).unzip();
            json!({ "Id": query["Id"], "StatusCode": if token.is_some() { "PartialData" } else { "Complete" }, "Timestamps": times, "Values": values })
        });
        json!({ "MetricDataResults": results.collect::<Value>(), "NextToken": token })
    }
}

fn page<T>(items: impl Iterator<Item = T>, token: &Value, size: usize) -> (Vec<T>, Option<String>) {
    let start = token.as_str().map_or(0, |token| token.parse().unwrap());
    let mut rest = items.skip(start);
    (rest.by_ref().take(size).collect(), rest.next().map(|_| (start + size).to_string()))
}
