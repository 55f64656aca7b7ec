//! `backtest`, against the loopback server and on a recording.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::{
    account::Account,
    program::{Program, each, resource},
    server::{Response, Server, denied},
};

const SLACK: &str = "[[route]]\nto = 'slack'\nurl_env = 'NOT_SET'\n";

/// The consumers of `orders` stopped an hour ago, and an alarm watches each queue.
fn server(history: impl Fn(&serde_json::Value, i64) -> Response + Send + Sync + 'static) -> Server {
    let server = Server::start(Account::default().stopped("orders").busy("emails"));
    let now = server.account().now();
    let alarm = |queue: &str| {
        json!({ "AlarmName": format!("{queue}-age"), "Namespace": "AWS/SQS", "MetricName": "ApproximateAgeOfOldestMessage",
            "Dimensions": [{ "Name": "QueueName", "Value": queue }] })
    };
    server.fault(move |request| match request.operation.as_str() {
        "DescribeAlarms" => Some(Response::Output(json!({ "MetricAlarms": [alarm("orders"), alarm("emails")] }))),
        "DescribeAlarmHistory" => Some(history(&request.input, now)),
        _ => None,
    });
    server
}

#[test]
fn a_halt_is_one_page_and_is_set_beside_the_alarms_through_paging_and_throttling() {
    let was_throttled = AtomicBool::new(false);
    let server = server(move |input, now| {
        let item = |name, state, minutes: i64| json!({ "AlarmName": name, "Timestamp": now - 60 * minutes, "HistoryData": json!({ "newState": { "stateValue": state } }).to_string() });
        match input["NextToken"].as_str() {
            None => Response::Output(
                json!({ "AlarmHistoryItems": [item("emails-age", "OK", 90), item("emails-age", "ALARM", 100)], "NextToken": "2" }),
            ),
            _ if !was_throttled.swap(true, Ordering::Relaxed) => {
                Response::Error(400, "Throttling", "Rate exceeded".into())
            }
            _ => Response::Output(json!({ "AlarmHistoryItems": [item("orders-age", "ALARM", 45)] })),
        }
    });
    let program = Program::against(&server.url).configured(SLACK);
    let found = program.json("backtest --last 2h");
    assert_eq!(found["pages"].as_array().unwrap().len(), 1, "{found}");
    assert_eq!(
        [&found["pages"][0]["resources"], &found["pages"][0]["first_alarm"]["name"]],
        [&json!(["orders"]), &json!("orders-age")]
    );
    assert_eq!(
        found["alarms"],
        json!([{ "name": "emails-age", "fired": 1, "during_a_page": 0 }, { "name": "orders-age", "fired": 1, "during_a_page": 1 }])
    );
    assert_eq!(server.requests("DescribeAlarmHistory").len(), 3);
    assert_eq!(found["routes"], json!([{ "to": "slack", "messages": 2 }]));
    assert_eq!(resource(&found, "emails")["objective_met"], 1.0);
    assert!((0.5..0.6).contains(&resource(&found, "orders")["objective_met"].as_f64().unwrap()), "{found}");
}

#[test]
fn another_configuration_is_compared_from_one_read_and_alarm_history_may_be_refused() {
    let server = server(|_, _| denied());
    let program = Program::against(&server.url)
        .file("loose.toml", "[thresholds]\noldest_age = { warning = '2h', critical = '3h' }");
    let alone = program.run("backtest --last 2h").stdout;
    assert!(alone.contains("1 page, 12.0 a day") && alone.contains("cloudwatch:DescribeAlarmHistory"), "{alone}");
    let reads = server.requests("GetMetricData").len();
    let found = program.json("backtest --last 2h --against loose.toml");
    assert_eq!((each(&found["against"]["lost"], "to"), &found["against"]["gained"]), (vec!["page"], &json!([])));
    assert!(server.requests("GetMetricData").len() <= 2 * reads);
}

#[test]
fn a_month_is_counted_in_coarser_periods() {
    let server = Server::start(Account::default().queue("reports", 0, 0).metric(
        "reports",
        "ApproximateAgeOfOldestMessage",
        |ago| (ago > 15 * 1440).then_some(if ago > 27 * 1440 { 900.0 } else { 2.0 }),
    ));
    let found = Program::against(&server.url).json("backtest --last 30d --kind queue");
    assert!((0.79..0.81).contains(&resource(&found, "reports")["objective_met"].as_f64().unwrap()), "{found}");
}

#[test]
fn a_recording_is_backtested_without_aws() {
    let program = Program::offline().file("run.gz", include_bytes!("../fixtures/recording-v2.jsonl.gz"));
    assert_eq!(resource(&program.json("backtest --replay run.gz"), "orders")["warnings"], 1);
}

#[test]
fn metrics_that_cannot_be_read_do_not_pass_for_a_quiet_week() {
    let server = Server::start(Account::default().stopped("orders"));
    server.fault(|request| (request.operation == "GetMetricData").then(denied));
    let said = Program::against(&server.url).run("backtest --last 1h");
    assert!(said.stdout.contains("could not always be judged, orders for 1h"), "{}{}", said.stdout, said.stderr);
}
