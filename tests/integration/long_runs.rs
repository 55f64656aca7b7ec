//! Hours and days of simulated time.

use std::sync::Arc;

use queuewatch::{
    app::Session,
    collect::Purpose,
    digest::Digest,
    model::{DAY, HOUR, Kind, MINUTE, Rule},
    sim::{Load, Node},
};

use crate::support::simulated::{app, draw, paused, run_until, setup, verdict};

#[test]
fn a_week_of_queues_coming_and_going_keeps_its_size_and_its_budget() {
    // Each lives for twelve hours, and its consumers stop for one of them.
    let passing = |n: u32| {
        let script = move |minute: f64| {
            let age = minute - f64::from(n) * 240.0;
            Load { exists: (-480.0..240.0).contains(&age), ..Load::steady(0.5, 1.0) }
                .except(age, 0.0..60.0, |load| load.workers = 0.0)
        };
        Node::queue(&format!("branch-{n}"), script)
    };
    paused(async {
        let mut setup = setup((0..45).map(passing).collect(), 1, 120.0);
        setup.spending.usd_per_day = 0.1;
        let mut session = Session::new(setup, Purpose::Watch, Vec::new());
        let mut sizes = Vec::new();
        for day in 1..=7 {
            run_until(&mut session, day * DAY, |_| false).await;
            // The timeline has a fixed bound of its own.
            sizes.push(format!("{:?}{:?}", session.snapshot().resources, session.snapshot().missing).len());
        }
        assert!(sizes[6] < sizes[0] * 5 / 4, "{sizes:?}");
        let snapshot = session.snapshot();
        assert!(snapshot.usd_spent <= 0.7 && snapshot.usd_spent > 0.2, "{} {:?}", snapshot.usd_spent, snapshot.pace);
    });
}

#[test]
fn what_counts_cannot_show_is_still_found() {
    let nodes = vec![
        Node::queue("quietening", |minute| Load::steady(5.0, 0.01).except(minute, 5.0..999.0, |load| load.rate = 0.0)),
        Node::queue("source", |minute| {
            Load::steady(5.0, 0.01).except(minute, 5.0..999.0, |load| load.poison_rate = 0.05)
        })
        .dead_letters_to("drained", 2),
        Node::queue("drained", |_| Load::steady(0.0, 0.01)),
    ];
    paused(async {
        let mut session = Session::new(setup(nodes, 1, 5.0), Purpose::Watch, Vec::new());
        let has = |snapshot: &_, name, rule| {
            verdict(snapshot, Kind::Queue, name).is_some_and(|verdict| verdict.finding(rule).is_some())
        };
        assert!(
            run_until(&mut session, HOUR, |snapshot| has(snapshot, "drained", Rule::DlqFilling)).await <= 15 * MINUTE
        );
        assert!(
            run_until(&mut session, HOUR, |snapshot| has(snapshot, "quietening", Rule::ProducersSilent)).await
                <= 25 * MINUTE
        );
    });
}

#[test]
fn a_minute_with_no_change_draws_almost_nothing() {
    paused(async {
        let mut session = Session::new(setup(vec![Node::dlq("a"), Node::dlq("b")], 1, 1.0), Purpose::Watch, Vec::new());
        run_until(&mut session, 30, |_| false).await;
        let mut app = app(session.snapshot());
        let (mut frame, mut cells) = (draw(&app, 80, 24), 0);
        run_until(&mut session, 90, |snapshot| {
            app.set_now(snapshot.now);
            app.show(Arc::new(Digest::new(Arc::new(snapshot.clone()))));
            cells += std::mem::replace(&mut frame, draw(&app, 80, 24)).diff(&frame).len();
            false
        })
        .await;
        assert!((1..180).contains(&cells), "{cells} cells");
    });
}
