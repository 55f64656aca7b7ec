//! The demo's account: a shop on a bad day. Its incidents began before minute 0, and come round again every six hours.

use super::{Load, Node, id};
use crate::model::{ConsumerGroupSettings, Kind, RedrivePolicy};

const DEPTH: &str = "ApproximateNumberOfMessagesVisible";

/// A script over the repeating day, with traffic that swells and ebbs a little.
fn daily(rate: f64, job: f64, script: fn(Load, f64) -> Load) -> impl Fn(f64) -> Load {
    move |minute| {
        let tide = 1.0 + 0.1 * (minute / 13.0 + rate).sin() + 0.05 * (minute / 2.7 + job).sin();
        script(Load { rate: rate * tide, ..Load::steady(rate, job) }, (minute + 200.0).rem_euclid(360.0) - 200.0)
    }
}

fn calm(rate: f64, job: f64) -> impl Fn(f64) -> Load {
    daily(rate, job, |load, _| load)
}

pub fn demo() -> Vec<Node> {
    let guarded = |node: Node| node.set(|queue| _ = queue.redrive.get_or_insert(shared_dlq(queue.fifo)));
    let queues = troubled_queues().into_iter().chain(behind_one_database()).chain(look_alikes()).map(guarded);
    queues.chain(dlqs()).chain(neglected()).chain(streams()).chain(upstream()).collect()
}

fn shared_dlq(fifo: bool) -> RedrivePolicy {
    RedrivePolicy { queue: id(Kind::Queue, if fifo { "parked.fifo" } else { "parked" }), max_receives: 20 }
}

fn dlqs() -> Vec<Node> {
    vec![
        Node::dlq("orders-dlq").alarmed_on(DEPTH),
        Node::dlq("emails-dlq").alarmed_on("NumberOfMessagesSent"),
        Node::dlq("order-events-dlq"),
        Node::dlq("parked").alarmed_on(DEPTH),
        Node::dlq("parked.fifo").alarmed_on(DEPTH),
    ]
}

fn neglected() -> Vec<Node> {
    let idle = |name| Node::queue(name, |_| Load::idle());
    vec![
        idle("old-import").set(|queue| (queue.sqs_encrypted, queue.open_to_anyone) = (false, true)),
        idle("refunds").dead_letters_to("refunds-dlq", 1),
    ]
}

fn troubled_queues() -> Vec<Node> {
    vec![
        Node::queue(
            "orders",
            daily(30.0, 0.8, |load, at| {
                Load { rate: 0.0, ..load }.except(at, -50.0..25.0, |load| load.workers = 0.0).except(
                    at,
                    25.0..90.0,
                    |load| load.workers *= 2.0,
                )
            }),
        )
        .set(|queue| (queue.retention, queue.kms_key) = (4 * 3600, Some("alias/shop".into())))
        .dead_letters_to("orders-dlq", 5)
        .polled_by("orders-worker", 4)
        .changed_at(-51.5, "UpdateService", "orders-worker", "deploy-pipeline")
        .logging(&[
            "FATAL cannot start: KeyError: 'PAYMENTS_API_URL' (task #)",
            "ERROR health check failed: connection refused on port 8080 (task #)",
        ])
        .tagged("owner", "checkout team")
        .tagged("impact", "Customers get no order confirmation")
        .tagged("runbook", "https://wiki.example.com/runbooks/orders"),
        Node::queue(
            "emails",
            daily(45.0, 0.4, |load, at| load.except(at, -14.0..20.0, |load| load.poison_rate = 0.04)),
        )
        .dead_letters_to("emails-dlq", 3)
        .consumed_by("send-email", |mapping| mapping.batch_size = 10)
        .logging(&["ERROR message # has no recipient"]),
        Node::queue("payments", daily(18.0, 0.6, |load, at| load.except(at, -44.0..12.0, |load| load.failing = 0.34)))
            .set(|queue| queue.visibility_timeout = 60)
            .consumed_by("charge-card", |_| ())
            .logging(&["ERROR gateway answered 503 for charge #", "Task timed out after 15.00 seconds"])
            .changed_at(-46.0, "UpdateFunctionConfiguration", "charge-card", "terraform")
            .tagged("owner", "payments team"),
        Node::queue("ledger.fifo", daily(12.0, 3.0, |load, at| load.except(at, -15.0..30.0, |load| load.groups = 2.0))),
        Node::queue(
            "Shop-Prod-DataStack-ExportsQueue7F3A91C2-K4M9Q2XJ7T1B",
            daily(20.0, 1.5, |load, at| load.except(at, -38.0..15.0, |load| load.hot_rate = 45.0)),
        )
        .tagged("team", "data")
        .tagged("env", "prod"),
        Node::queue(
            "thumbnails",
            daily(8.0, 2.0, |load, at| load.except(at, 1.0..35.0, |load| load.reserved_concurrency = Some(4))),
        )
        .set(|queue| queue.visibility_timeout = 90)
        .consumed_by("resize-image", |_| ()),
        Node::queue(
            "search-index",
            daily(60.0, 0.5, |load, at| load.except(at, -29.0..14.0, |load| load.failing = 1.0)),
        )
        .set(|queue| queue.visibility_timeout = 2400),
        Node::queue("audit-log", daily(5.0, 0.2, |load, at| load.except(at, 2.0..20.0, |load| load.is_off = true)))
            .consumed_by("store-audit", |_| ()),
        Node::queue("shipping", |_| Load { rate: 0.0, ..Load::steady(6.0, 1.0) })
            .set(|queue| queue.kms_key = Some("alias/shop".into())),
        // This one stops, is caught and recovers in the first five minutes.
        Node::queue(
            "notifications",
            daily(40.0, 0.5, |load, at| {
                load.except(at, 0.1..2.4, |load| load.workers = 0.0).except(at, 2.4..4.0, |load| load.workers *= 1.8)
            }),
        ),
        Node::queue("billing", calm(3.0, 1.0)).denied(),
    ]
}

/// A change to their database has slowed all of these.
fn behind_one_database() -> Vec<Node> {
    let slowed = |name: &str, rate| {
        Node::queue(
            &format!("shop-prod-eu-west-1-fulfilment-{name}-20261104091532118400000001"),
            daily(rate, 0.5, |load, at| load.except(at, -68.0..40.0, |load| load.job *= 2.6)),
        )
        .polled_by(&format!("{name}-worker"), 6)
        .logging(&["ERROR query # timed out waiting for a connection to warehouse-db"])
        .tagged("team", "fulfilment")
        .tagged("env", "prod")
    };
    vec![
        slowed("pick-list", 14.0).changed_at(-69.5, "ModifyDBInstance", "warehouse-db", "dba"),
        slowed("label-print", 9.0),
        slowed("parcel-scan", 22.0),
        slowed("return-intake", 4.0),
    ]
}

fn look_alikes() -> Vec<Node> {
    vec![
        Node::queue("reports", daily(10.0, 1.0, |load, at| load.except(at, -18.0..-16.0, |load| load.rate = 260.0))),
        Node::queue("video-encode", daily(0.03, 600.0, |load, _| Load { renews_leases: true, ..load })),
        Node::queue(
            "invoices",
            daily(2.0, 0.1, |load, at| Load { workers: if at.rem_euclid(30.0) < 3.0 { 6.0 } else { 0.0 }, ..load }),
        ),
        Node::queue("webhooks", daily(25.0, 0.3, |load, _| Load { failing: 0.03, ..load }))
            .set(|queue| queue.open_to_services = vec!["sns.amazonaws.com".into()]),
        Node::queue("Shop-Dev-DataStack-ExportsQueue7F3A91C2-8ZP3W6NA1RCE", calm(0.2, 1.5))
            .tagged("team", "data")
            .tagged("env", "dev"),
        Node::queue("shop-prod-eu-west-1-growth-coupon-sync-20261104091532118400000003", calm(4.0, 0.3))
            .tagged("team", "growth")
            .tagged("env", "prod"),
        Node::queue("stock.fifo", calm(30.0, 1.4)),
        Node::queue("analytics", |_| Load { rate: 0.0, ..Load::steady(40.0, 0.2) }),
    ]
}

fn streams() -> Vec<Node> {
    let stream = |name, script| Node::new(Kind::Stream, name, script);
    vec![
        stream("clicks", daily(900.0, 0.01, |load, at| load.except(at, -22.0..18.0, |load| load.is_blocked = true))),
        stream("telemetry", daily(1600.0, 0.01, |load, at| load.except(at, 6.0..26.0, |load| load.hot_rate = 900.0)))
            .read_by(
                "warehouse",
                daily(1600.0, 0.01, |load, at| {
                    load.except(at, -32.0..-12.0, |load| load.workers /= 12.0)
                        .except(at, -12.0..60.0, |load| load.workers *= 0.65)
                }),
            )
            .read_by("alerts", calm(1600.0, 0.01)),
        Node::new(Kind::TableStream, "carts", calm(120.0, 0.05))
            .consumed_by("index-carts", |mapping| mapping.batch_size = 100),
    ]
}

fn upstream() -> Vec<Node> {
    let group = ConsumerGroupSettings { cluster: "shop".into(), group: "risk".into(), topic: "tx".into() };
    vec![
        Node::new(Kind::Topic, "order-events", calm(30.0, 1.0))
            .delivers_to("orders", Some("order-events-dlq"))
            .delivers_to("analytics", None),
        Node::new(
            Kind::Rule,
            "order-paid",
            daily(6.0, 1.0, |load, at| load.except(at, -33.0..10.0, |load| load.is_off = true)),
        )
        .delivers_to("shipping", None),
        Node::pipe("enrichment", "analytics", "enrich", |_| Load::idle()),
        Node::new(Kind::ScheduleGroup, "reminders", calm(0.5, 1.0)),
        Node::consumer_group(group, calm(400.0, 0.01)),
        Node::new(Kind::Kms, "kms-requests", calm(9000.0, 1.0)),
    ]
}
