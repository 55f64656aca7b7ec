//! How soon faults are seen and cleared, on resources with the habits of real ones. Times are simulated.

use std::sync::Arc;

use queuewatch::{
    app::{Command, Session},
    collect::Purpose,
    digest::Digest,
    model::{HOUR, Kind, MINUTE, Rule, State},
    sim::{self, Load, Node},
};

use crate::support::{
    habits::{Habit, INJURIES},
    simulated::{app, paused, press, run_until, setup, text, verdict},
    trial::{false_alerts, trial},
};

#[test]
fn each_fault_is_one_spell_with_its_cause_and_an_all_clear() {
    for (seed, injury) in (0..).zip(INJURIES) {
        let habit = injury.habits[seed as usize % injury.habits.len()];
        let trial = trial(habit, injury, seed, 0, Vec::new());
        assert_eq!(
            (&trial.causes[..], trial.spells, trial.has_resolved),
            (&[injury.cause][..], 1, true),
            "{}, {habit:?}: {trial:?}",
            injury.name
        );
    }
}

#[test]
fn a_halt_is_pending_in_a_minute_and_an_alert_in_two_at_any_account_size() {
    for others in [0, 300] {
        let others = (0..others).map(|n| Node::dlq(&format!("other-{n}"))).collect();
        let trial = trial(Habit::Pool, INJURIES[0], 1, 0, others);
        assert!(trial.pending.unwrap() <= 60 && (60..=120).contains(&trial.alert.unwrap()), "{trial:?}");
    }
}

#[test]
fn deploys_bursts_timers_and_autoscalers_page_nobody() {
    assert_eq!(false_alerts(1, 1, 3 * HOUR), [""; 0]);
}

#[test]
fn a_fix_is_seen_within_a_minute() {
    let script = |minute| {
        Load::steady(10.0, 1.0).except(minute, -60.0..2.0, |load| load.workers = 0.0).except(
            minute,
            2.0..99.0,
            |load| load.workers = 200.0,
        )
    };
    paused(async {
        let mut session = Session::new(setup(vec![Node::queue("jobs", script)], 1, 1.0), Purpose::Watch, Vec::new());
        let seen = run_until(&mut session, HOUR, |snapshot| {
            verdict(snapshot, Kind::Queue, "jobs").is_some_and(queuewatch::model::Verdict::is_recovering)
        })
        .await;
        assert!((2 * MINUTE..=3 * MINUTE).contains(&seen), "{seen}");
        run_until(&mut session, 4 * MINUTE, |_| false).await;
        let estimate = verdict(session.snapshot(), Kind::Queue, "jobs").unwrap().forecast.drained_at.unwrap();
        run_until(&mut session, HOUR, |snapshot| snapshot.iter().all(|queue| queue.waiting() == Some(0.0))).await;
        assert!((session.snapshot().now - estimate).abs() <= MINUTE);
    });
}

#[test]
fn the_demo_shows_a_whole_incident_in_its_first_five_minutes() {
    paused(async {
        let mut session = Session::new(setup(sim::demo(), 3, 1.0), Purpose::Watch, Vec::new());
        let mut story = Vec::new();
        run_until(&mut session, 5 * MINUTE, |snapshot| {
            let now = verdict(snapshot, Kind::Queue, "notifications")
                .map(|it| (it.state, it.cause().map(|cause| cause.rule)));
            story.extend(now.filter(|now| now.0 != State::Unknown && story.last() != Some(now)));
            false
        })
        .await;
        assert_eq!(story, [(State::Ok, None), (State::Warning, Some(Rule::ConsumersStopped)), (State::Ok, None)]);
    });
}

#[test]
fn the_first_screen_follows_a_halt_and_its_fix() {
    let script = |minute| {
        Load::steady(10.0, 1.0)
            .except(minute, 1.0..7.0, |load| load.workers = 0.0)
            .except(minute, 7.0..99.0, |load| load.workers = 30.0)
    };
    paused(async {
        let mut session = Session::new(setup(vec![Node::queue("jobs", script)], 1, 1.0), Purpose::Watch, Vec::new());
        for (second, phrases) in [
            (120, ["pend jobs", "consumers stopped?", "nobody is paged"]),
            (410, ["CRIT jobs", "▲", "none in flight"]),
            (510, ["recovering", "done ", "up from 0 at 08:07"]),
        ] {
            run_until(&mut session, second, |_| false).await;
            let screen = text(&app(session.snapshot()), 80, 24);
            assert!(phrases.iter().all(|phrase| screen.contains(phrase)), "{phrases:?}\n{screen}");
        }
    });
}

#[test]
fn yesterday_can_be_laid_behind_a_chart() {
    let script = |minute: f64| Load::steady(10.0, 1.0).except(minute, -1500.0..-1400.0, |load| load.workers = 0.0);
    paused(async {
        let mut session = Session::new(
            setup(vec![Node::queue("jobs", script).with_earlier_days(1)], 1, 1.0),
            Purpose::Watch,
            Vec::new(),
        );
        run_until(&mut session, 5, |_| false).await;
        let mut app = app(session.snapshot());
        press(&mut app, "enter v");
        session.obey(Command::Focus(app.focus()));
        run_until(&mut session, 15, |_| false).await;
        app.show(Arc::new(Digest::new(Arc::new(session.snapshot().clone()))));
        let screen = text(&app, 160, 48);
        assert!(screen.contains("behind it, yesterday") && screen.contains("● then 36k"), "{screen}");
    });
}
