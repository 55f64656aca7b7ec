//! Accounts of different shapes, for the loopback server.

use std::time::Duration;

use crate::support::account::Account;

pub struct Shape {
    pub name: &'static str,
    pub size: usize,
    /// One in so many is in trouble, and has to be named.
    pub troubled: Option<usize>,
    pub latency: Duration,
    build: fn(usize) -> Account,
}

const NEAR: Duration = Duration::from_millis(20);
const FAR: Duration = Duration::from_millis(150);

pub const SHAPES: [Shape; 9] = [
    Shape { name: "queues, mostly idle", size: 100, troubled: Some(100), latency: NEAR, build: Account::fleet },
    Shape { name: "queues, mostly idle", size: 1000, troubled: Some(100), latency: NEAR, build: Account::fleet },
    Shape { name: "busy queues", size: 1000, troubled: None, latency: NEAR, build: busy },
    Shape { name: "queues, half stopped", size: 1000, troubled: Some(2), latency: NEAR, build: half_stopped },
    Shape { name: "queues with mappings, half stopped", size: 300, troubled: Some(2), latency: NEAR, build: mapped },
    Shape { name: "streams", size: 500, troubled: Some(100), latency: NEAR, build: streams },
    Shape { name: "topics of three subscriptions", size: 300, troubled: Some(100), latency: NEAR, build: topics },
    Shape { name: "rules", size: 1000, troubled: Some(100), latency: NEAR, build: rules },
    Shape { name: "queues, 150 ms away", size: 10_000, troubled: Some(100), latency: FAR, build: Account::fleet },
];

impl Shape {
    pub fn account(&self, size: usize) -> Account {
        let mut account = (self.build)(size);
        account.latency = self.latency;
        account
    }
}

fn each(size: usize, add: impl Fn(Account, &str, usize) -> Account) -> Account {
    (0..size).fold(Account::default(), |account, n| add(account, &format!("svc-{n:05}"), n))
}

fn busy(size: usize) -> Account {
    each(size, |account, name, _| account.busy(name))
}

fn half_stopped(size: usize) -> Account {
    each(size, |account, name, n| if n % 2 == 0 { account.busy(name) } else { account.stopped(name) })
}

fn mapped(size: usize) -> Account {
    let mut account = half_stopped(size);
    for n in 0..size {
        account = account.consumer(&format!("svc-{n:05}"), "Enabled");
        account.mappings[n]["FunctionArn"] =
            format!("arn:aws:lambda:us-east-1:123456789012:function:worker-{n}").into();
    }
    account
}

/// A level that only each hundredth resource has.
fn seldom(n: usize, level: f64) -> impl Fn(i64) -> Option<f64> {
    move |_| Some(if n % 100 == 7 { level } else { 0.0 })
}

fn streams(size: usize) -> Account {
    each(size, |account, name, n| {
        account.stream(name, 4).metric(name, "GetRecords.IteratorAgeMilliseconds", seldom(n, 3_600_000.0))
    })
}

fn topics(size: usize) -> Account {
    let account = each(size, |mut account, name, n| {
        account.topics.push(name.into());
        account
            .metric(name, "NumberOfMessagesPublished", |_| Some(600.0))
            .metric(name, "NumberOfNotificationsDelivered", |_| Some(1200.0))
            .metric(name, "NumberOfNotificationsFailed", seldom(n, 600.0))
    });
    account.busy("a").busy("b").busy("c")
}

fn rules(size: usize) -> Account {
    let account = each(size, |mut account, name, n| {
        account.rules.push(name.into());
        account.metric(name, "MatchedEvents", |_| Some(600.0)).metric(name, "Invocations", |_| Some(600.0)).metric(
            name,
            "FailedInvocations",
            seldom(n, 600.0),
        )
    });
    account.busy("a")
}
