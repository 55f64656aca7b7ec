//! Every screen, drawn from the demo at a fixed moment.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use proptest::{prelude::*, test_runner::RngSeed};
use queuewatch::{
    app::{Command, Session},
    collect::Purpose,
    digest::Digest,
    model::{Phase, Severity, Snapshot, Verdict},
    sim,
    ui::{Action, Effect, Input, Keys},
};
use strum::IntoEnumIterator;

use crate::support::simulated::{app, draw, paused, press, setup, text};

static DEMO: LazyLock<Snapshot> = LazyLock::new(|| {
    paused(async {
        let mut session = Session::new(setup(sim::demo(), 1, 1.0), Purpose::Report, Vec::new());
        session.obey(Command::Audit);
        session.complete(Duration::from_mins(1)).await.clone()
    })
});

const SCREENS: [(&str, &str); 19] = [
    ("overview", ""),
    ("oldest-age", "1"),
    ("recv-delete", "2"),
    ("in-flight", "3"),
    ("fifo-groups", "4"),
    ("noisy-tenants", "5"),
    ("iterator-age", "6"),
    ("dlq-depth", "7"),
    ("queue", "enter left left"),
    ("stream", "j enter"),
    ("flow", "f"),
    ("audit", "A"),
    ("timeline", "t"),
    ("problems", "e"),
    ("wallboard", "w"),
    ("help", "?"),
    ("command", "c"),
    ("incident", "j j j enter"),
    ("explain", "x"),
];

fn shown(keys: &str, width: u16, height: u16) -> String {
    let mut app = app(&DEMO);
    press(&mut app, keys);
    text(&app, width, height)
}

fn changed(name: &str, change: impl FnOnce(&mut Verdict)) -> Arc<Digest> {
    let mut snapshot = DEMO.clone();
    let resource = snapshot.resources.values_mut().find(|resource| resource.id.name.as_str() == name).unwrap();
    change(Arc::make_mut(&mut Arc::make_mut(resource).verdict));
    Arc::new(Digest::new(Arc::new(snapshot)))
}

#[test]
fn each_screen_is_as_it_was() {
    for (name, keys) in SCREENS {
        insta::assert_snapshot!(name, format!("{}\n\n{}", shown(keys, 80, 24), shown(keys, 160, 48)), keys);
    }
}

#[test]
fn all_seven_panes_are_on_the_first_screen_at_every_size() {
    for (width, height) in [(80, 24), (119, 35), (120, 33), (120, 36), (80, 60), (300, 24), (300, 90)] {
        let screen = shown("", width, height);
        for title in
            ["Oldest age", "Recv/delete", "In flight", "FIFO groups", "Noisy tenants", "Iterator age", "DLQ depth"]
        {
            assert!(screen.contains(title), "{title} at {width}x{height}");
        }
    }
}

#[test]
fn an_incident_over_an_hour_old_keeps_its_hours() {
    let mut app = app(&DEMO);
    app.show(changed("orders", |verdict| verdict.findings.iter_mut().for_each(|it| it.since = DEMO.now - 6360)));
    assert!(text(&app, 90, 24).contains(" 1h46m "));
}

#[test]
fn a_fact_that_is_cut_off_ends_in_an_ellipsis() {
    let mut app = app(&DEMO);
    app.show(changed("orders", |verdict| {
        verdict.findings.iter_mut().for_each(|it| it.summary = "word ".repeat(300).as_str().into());
    }));
    assert!(text(&app, 160, 36).contains("word…"));
}

#[test]
fn a_row_says_what_is_happening_now() {
    let row = |name: &str, change: fn(&mut Verdict), label: &str| {
        let mut app = app(&DEMO);
        app.show(changed(name, change));
        text(&app, 120, 60).lines().find(|line| line.contains(label)).unwrap().to_owned()
    };
    let clearing = row(
        "orders",
        |verdict| verdict.findings.iter_mut().for_each(|it| it.phase = Phase::Clearing(DEMO.now)),
        "CRIT orders",
    );
    assert!(clearing.contains("recovering") && clearing.contains("clearing"), "{clearing}");
    assert!(
        row("emails-dlq", |verdict| verdict.vitals.last_arrival = Some(DEMO.now - 420), "WARN emails")
            .contains("none in 7m")
    );
    let full = |verdict: &mut Verdict| verdict.gauges.iter_mut().for_each(|gauge| gauge.value = Some(1.0));
    assert!(row("search-index", full, "CRIT search-index").contains("at limit"));
}

#[test]
fn what_is_pending_is_not_counted_as_well() {
    let mut app = app(&DEMO);
    let odd = DEMO.alerts().next().unwrap().1.clone();
    app.show(changed("analytics", |verdict| verdict.pending = vec![odd.clone()]));
    assert!(text(&app, 160, 48).contains("17 ok  4 idle  1 pending"));
}

#[test]
fn every_key_does_something_on_some_screen() {
    for action in Action::iter() {
        let key = Keys::default().of(action).next().unwrap();
        let has_effect = |keys: &str| {
            let mut app = app(&DEMO);
            press(&mut app, keys);
            let before = draw(&app, 80, 24);
            app.input(Input::Key(key)).is_some() || draw(&app, 80, 24) != before
        };
        // Local time may well be UTC.
        assert!(["", "j", "enter left left"].into_iter().any(has_effect) || action == Action::Zone, "{action}");
    }
}

#[test]
fn the_selection_follows_its_resource_and_rows_hold_still_while_it_moves() {
    let mut app = app(&DEMO);
    press(&mut app, "j");
    let (selected, before) = (app.focus().selected, text(&app, 80, 24));
    let rows = |screen: &str| {
        screen.lines().skip(3).take(4).map(|line| line.chars().skip(6).take(8).collect::<String>()).collect::<Vec<_>>()
    };
    app.show(changed("orders", |verdict| *verdict = Verdict::default()));
    assert_eq!(rows(&text(&app, 80, 24)), rows(&before));
    app.set_now(DEMO.now + 10);
    app.show(changed("orders", |verdict| *verdict = Verdict::default()));
    assert_ne!(rows(&text(&app, 80, 24)), rows(&before));
    assert_eq!(app.focus().selected, selected);
}

#[test]
fn a_filter_narrows_the_list_and_finds_a_dlq_by_name() {
    let critical = shown("/ c r i t enter", 160, 48);
    assert!(critical.contains("Resources 1/5"), "{critical}");
    assert!(shown("/ e m a i l s - d enter", 160, 48).contains("WARN emails-dlq"));
    assert!(shown("/ z z z enter", 80, 24).contains("Nothing matches the filter"));
}

#[test]
fn pausing_keeps_the_old_snapshot() {
    let mut app = app(&DEMO);
    press(&mut app, "p");
    app.show(Arc::default());
    assert!(text(&app, 80, 24).contains("consumers stopped"));
    press(&mut app, "p");
    assert!(!text(&app, 80, 24).contains("consumers stopped"));
}

#[test]
fn an_acknowledged_finding_returns_when_it_worsens_or_its_time_is_up() {
    let is_dim = |app: &_| text(app, 160, 48).contains("acked");
    let mut app = app(&DEMO);
    assert!(matches!(press(&mut app, "/ p a y enter a enter"), Some(Effect::Acknowledge(_))) && is_dim(&app));
    app.show(changed("payments", |verdict| verdict.findings[0].severity = Severity::Critical));
    assert!(!is_dim(&app));
    app.show(changed("payments", |_| ()));
    app.set_now(DEMO.now + 3601);
    assert!(!is_dim(&app));
}

#[test]
fn the_wallboard_goes_stale_and_remembers_a_recovery_for_half_an_hour() {
    let mut app = app(&DEMO);
    app.open_wallboard();
    for (ago, is_shown) in [(720, true), (1801, false)] {
        app.show(changed("webhooks", |verdict| verdict.recovered_at = Some(DEMO.now - ago)));
        assert_eq!(text(&app, 80, 24).contains("webhooks recovered"), is_shown);
    }
    app.set_now(DEMO.now + 200);
    assert!(text(&app, 80, 24).contains("STALE: no good read for 3m"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn no_size_panics(screen in 0..SCREENS.len(), width in prop_oneof![0..30_u16, 0..260_u16], height in prop_oneof![0..12_u16, 0..70_u16]) {
        prop_assert!(shown(SCREENS[screen].1, width, height).lines().count() <= height.into());
    }
}
