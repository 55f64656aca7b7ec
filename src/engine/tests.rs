use super::*;
use crate::model::{
    Aspect, Counts, Failure, Fault, Found, Operation, QueueSettings, RedrivePolicy, Reply, Rule, Scope, Settings,
    State, Survey, TargetLabel, Usage,
};

fn id(name: &str) -> ResourceId {
    Scope { account: "1".into(), region: "eu-west-1".into() }.id(Kind::Queue, name)
}

fn at(engine: &mut Engine, seconds: i64, fact: Fact) {
    engine.apply(&Observation { at: (1_800_000_000 + seconds).into(), fact });
}

fn list(names: &[&str]) -> Fact {
    let found = Found::Resources(names.iter().map(|name| id(name).into()).collect());
    Fact::Surveyed { target: 0, survey: Survey::List(Kind::Queue), found }
}

fn read(name: &str, visible: u64, change: impl FnOnce(&mut QueueSettings)) -> Fact {
    let mut settings = QueueSettings::default();
    change(&mut settings);
    let settings = Reply::Settings(Box::new(Settings::Queue(settings)), Some(Counts::new(visible, 0, 0)));
    Fact::Read(vec![(id(name), settings), (id(name), Reply::Activity(None))])
}

fn with_dlq(queue: &mut QueueSettings) {
    queue.redrive = Some(RedrivePolicy { queue: id("parked"), max_receives: 5 });
}

fn watching_orders() -> Engine {
    let mut engine = Engine::new(Mode::Live, Arc::default(), Prices::default());
    at(
        &mut engine,
        0,
        Fact::Watching(vec![TargetLabel {
            region: "eu-west-1".into(),
            kinds: vec![Kind::Queue],
            ..TargetLabel::default()
        }]),
    );
    at(&mut engine, 0, list(&["orders"]));
    at(&mut engine, 1, read("orders", 0, with_dlq));
    engine
}

fn changes(engine: &Engine) -> Vec<(Change, &str)> {
    engine.snapshot().timeline.events().map(|event| (event.change, event.text.as_str())).collect()
}

#[test]
fn a_watched_queue_brings_its_dlq_and_takes_it_away() {
    let mut engine = watching_orders();
    assert!(engine.snapshot().get(&id("parked")).unwrap().is_dead_letter_queue());
    at(&mut engine, 60, list(&[]));
    assert!(engine.snapshot().resources.is_empty());
}

#[test]
fn a_dlq_that_does_not_exist_is_missing_and_not_unknown() {
    let mut engine = watching_orders();
    let gone = Reply::Failed(Aspect::Settings, Failure::new(Operation::GetQueueAttributes, Fault::Gone, ""));
    at(&mut engine, 2, Fact::Read(vec![(id("parked"), gone)]));
    assert_eq!((engine.snapshot().state(), engine.snapshot().missing.first()), (State::Idle, Some(&id("parked"))));
}

#[test]
fn a_first_dead_letter_needs_no_metrics() {
    let mut engine = watching_orders();
    at(&mut engine, 2, read("parked", 0, |_| ()));
    at(&mut engine, 7, Fact::Read(vec![(id("parked"), Reply::Counts(Counts::new(1, 0, 0)))]));
    let rules: Vec<_> =
        engine.snapshot().get(&id("parked")).unwrap().verdict.alerts().map(|finding| finding.rule).collect();
    assert_eq!(rules, [Rule::DlqFilling, Rule::DlqDepth]);
}

#[test]
fn a_rule_that_is_turned_off_is_withdrawn_and_no_recovery() {
    let mut engine = watching_orders();
    at(&mut engine, 2, read("parked", 3, |_| ()));
    engine.retune(crate::config::Config::parse("[rules]\ndlq-depth = 'off'").unwrap().policies, Prices::default());
    assert_eq!(changes(&engine)[1..], [(Change::Withdrawn, "the configuration changed")]);
    assert_eq!(engine.snapshot().get(&id("parked")).unwrap().verdict.recovered_at, None);
}

#[test]
fn a_changed_setting_is_on_the_timeline() {
    let mut engine = watching_orders();
    at(&mut engine, 9, read("orders", 0, |_| ()));
    assert_eq!(changes(&engine), [(Change::Setting, "DLQ: parked after 5 receives → none")]);
}

#[test]
fn after_a_sleep_nothing_is_ok_until_it_is_read_again() {
    let mut engine = watching_orders();
    at(&mut engine, 2, read("parked", 0, |_| ()));
    let tick = || Fact::Tick { usage: Usage::default(), skew: 0 };
    at(&mut engine, 7200, tick());
    assert!(engine.snapshot().iter().all(|resource| resource.verdict.state == State::Unknown));
    at(&mut engine, 7201, read("orders", 0, with_dlq));
    at(&mut engine, 7201, read("parked", 0, |_| ()));
    at(&mut engine, 7205, tick());
    assert_eq!(changes(&engine), [], "waking is no news");

    at(&mut engine, 7500, tick());
    at(&mut engine, 7530, tick());
    for second in [7600, 7790] {
        assert_eq!(changes(&engine).len(), 1, "sight must last before it is told");
        at(&mut engine, second, read("orders", 0, with_dlq));
        at(&mut engine, second, read("parked", 0, |_| ()));
        at(&mut engine, second + 5, tick());
    }
    assert_eq!(
        changes(&engine),
        [(Change::Blind, "nothing can be read"), (Change::Sighted, "everything can be read again")]
    );
}
