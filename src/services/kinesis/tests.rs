use crate::{
    model::{Aspect, Healthy, Metric::*, Remedy, Rule, State, StreamReader},
    services::testing::*,
};

fn lagging() -> Scene {
    stream().series(IteratorAge, "1*30 30..900*30")
}

fn gone() -> Scene {
    stream().series(IteratorAge, "1*40 _*20").series(ReadRecords, "60000*40 _*20")
}

fn fan_out(lag: &str) -> Scene {
    stream().with(|stream| stream.readers.push("etl".into())).series(ReaderLag.of(&"etl".into()), lag)
}

fn incidents() -> Vec<(Rule, Scene)> {
    let unread = stream().series(IteratorAge, "_").series(ReadRecords, "_");
    vec![
        (Rule::TriggerOff, gone().mapping(|mapping| mapping.state = Some("Disabled".into()))),
        (Rule::LambdaThrottled, lagging().mapping(|_| ()).function(FunctionThrottles, "0*30 90*30")),
        (Rule::WriteThrottled, stream().series(WriteThrottles, "0*50 9000*10")),
        (Rule::ReaderGone, gone()),
        (Rule::ReaderGone, fan_out("1*40 _*20")),
        (Rule::ReaderGone, unread.earlier_days(IteratorAge, "1*48 _*8")),
        (
            Rule::ShardStuck,
            stream().series(IteratorAge, "1*40 60..1200*20").series(IteratorAgeAverage, "1*40 15..300*20"),
        ),
        (Rule::ReadThrottled, lagging().series(ReadThrottleShare, "0*30 0.4*30")),
        (Rule::StreamLagging, lagging()),
        (Rule::ShardStuck, stream().series(IteratorAge, "1*10 _*5 1*10 _*5 1*10 60..1200*20")),
        (
            Rule::StreamLagging,
            stream().series(IteratorAge, &"36000*3 _*12 ".repeat(4)).series(ReadRecords, &"90000*3 _*12 ".repeat(4)),
        ),
        (Rule::StreamLagging, stream().series(IteratorAge, "1*40 57..1140*20").series(ReadRecords, "60000*40 3000*20")),
        (Rule::StreamLagging, fan_out("1*30 30..900*30")),
        (
            Rule::StreamLagging,
            lagging().series(ReadRecords, "60000*30 30000*30").series(IncomingRecords, "60000*55 20000*5"),
        ),
        (Rule::ProducersSilent, stream().series(IncomingRecords, "60000*40 _*20")),
    ]
}

#[test]
fn each_cause_fires_on_its_signature_and_not_without_data() {
    for (rule, scene) in incidents() {
        assert_eq!(scene.diagnosis(), Some(rule));
        let blind = scene.failing(Aspect::Metrics).verdict();
        assert_eq!((blind.state, rules(&blind)), (State::Unknown, vec![Rule::NoData]), "{rule}");
    }
}

#[test]
fn look_alikes_are_named_and_stay_calm() {
    let look_alikes = vec![
        (None, stream()),
        (None, stream().series(WriteThrottles, "0*57 9000 0*2")),
        (None, stream().series(IteratorAge, "1*55 60 120 110 50 1")),
        (Some(Healthy::CatchingUp), stream().series(IteratorAge, "4540..1000*60")),
        (Some(Healthy::CatchingUp), lagging().series(ReadRecords, "60000*30 120000*30")),
        (
            Some(Healthy::CatchingUp),
            stream().series(IteratorAge, "1*30 _*28 1830 1590").series(ReadRecords, "60000*30 _*28 300000*2"),
        ),
        (Some(Healthy::Spike), stream().series(IteratorAge, "1*58 74000 1")),
        (Some(Healthy::ThrottledReads), stream().series(ReadThrottleShare, "0.2*60")),
        (Some(Healthy::Unread), stream().series(IteratorAge, "_").series(ReadRecords, "_")),
        (
            Some(Healthy::Scheduled),
            stream().series(IteratorAge, &"900 _*14 ".repeat(4)).series(ReadRecords, &"900000 _*14 ".repeat(4)),
        ),
    ];
    for (index, (healthy, scene)) in look_alikes.into_iter().enumerate() {
        let verdict = scene.verdict();
        assert_eq!(
            (verdict.state, verdict.healthy),
            (State::Ok, healthy),
            "look-alike {index}: {:?}",
            verdict.findings
        );
    }
}

#[test]
fn a_reader_that_fell_silent_while_behind_has_not_recovered() {
    let forgotten = stream().series(IteratorAge, "_").series(ReadRecords, "_").series(IncomingRecords, "_");
    let verdict = forgotten.after(lagging().verdict()).settled();
    assert_eq!((verdict.cause().unwrap().rule, verdict.state), (Rule::StreamLagging, State::Critical));
}

#[test]
fn a_stuck_reader_that_misses_a_minute_is_not_called_slow() {
    let paused = stream().series(IteratorAge, "1*40 60..1080*18 _*2").series(ReadRecords, "60000*40 45000*18 _*2");
    assert_eq!((paused.diagnosis(), paused.verdict().state), (None, State::Critical));
}

#[test]
fn shards_are_advised_only_when_capacity_is_short() {
    let remedy = |accepted| {
        let verdict = stream().series(IncomingRecords, accepted).series(WriteThrottles, "0*50 24000*10").verdict();
        verdict.cause().unwrap().remedy.clone()
    };
    assert_eq!([remedy("60000*60"), remedy("240000*60")], [None, Some(Remedy::SetShards(7))]);
}

#[test]
fn a_gone_reader_has_no_lag_and_a_loss_time() {
    let verdict = gone().verdict();
    assert_eq!((verdict.vitals.age, verdict.gauges[0].value), (None, None));
    assert_eq!(verdict.forecast.first_loss_at, Some(now() + (86_400 - 1 - 21 * 60)));
}

#[test]
fn a_reader_catches_up_at_the_slope_of_its_lag() {
    assert_eq!(stream().series(IteratorAge, "4540..1000*60").verdict().forecast.drained_at, Some(now() + 940));
}

#[test]
fn a_mapping_is_judged_by_its_functions_lag_and_errors() {
    let mapped =
        |limited| stream().mapping(|mapping| mapping.retries_limited = limited).function(Invocations, "180*60");
    let buffering = mapped(false).function(FunctionLag, "1*20 60..2400*40").verdict();
    assert_eq!((buffering.state, buffering.cause().unwrap().part.as_deref()), (State::Critical, Some("worker")));
    assert_eq!(
        mapped(true).function(FunctionLag, "1*60").function(FunctionErrors, "0*40 180*20").diagnosis(),
        Some(Rule::BatchesDiscarded)
    );
}

#[test]
fn a_reader_that_stops_and_deregisters_is_still_gone() {
    let reader = StreamReader { stream: "subject".into(), name: "etl".into(), queue_id: None };
    let deregistered =
        stream().with(|stream| stream.seen_readers.push(reader)).series(ReaderLag.of(&"etl".into()), "1*40 _*20");
    assert_eq!(deregistered.diagnosis(), Some(Rule::ReaderGone));
}

#[test]
fn a_kinesis_queue_is_a_reader() {
    let reader = StreamReader { stream: "subject".into(), name: "work".into(), queue_id: Some("q1".into()) };
    let queued = stream()
        .with(|stream| stream.seen_readers.push(reader))
        .series(QueuedRecords.of(&"work".into()), "1000000*60")
        .verdict();
    assert_eq!((queued.state, queued.cause().unwrap().part.as_deref()), (State::Critical, Some("work")));
}

#[test]
fn a_missing_copy_shows_a_stopped_reader_and_an_old_catch_up_does_not() {
    assert_eq!(stream().series(ReadRecords, "120000*40 60000*20").diagnosis(), Some(Rule::ReaderGone));
    assert_eq!(
        stream().series(ReadRecords, "180000*10 60000*50").series(IteratorAge, "1200..60*10 1*50").diagnosis(),
        None
    );
}

#[test]
fn a_gap_in_a_high_lag_hides_nothing() {
    assert_eq!(
        stream().series(IteratorAge, "1*47 60..660*11 _*2").series(ReadRecords, "60000*58 _*2").verdict().state,
        State::Critical
    );
}

#[test]
fn a_share_that_goes_unread_is_found() {
    assert_eq!(stream().series(ReadRecords, "60000*40 45000*20").diagnosis(), Some(Rule::ReaderGone));
}

#[test]
fn a_lag_that_jumps_and_falls_is_no_stuck_shard() {
    assert_ne!(stream().series(IteratorAge, "1*54 86000..50000*6").diagnosis(), Some(Rule::ShardStuck));
}

#[test]
fn a_kcl_application_is_judged_by_its_own_lag() {
    let scene = stream().with(|stream| stream.workers.push("kcl:sink".parse().unwrap()));
    let verdict = scene.series(ApplicationLag.of(&"sink".into()), "1*40 60..1200*20").verdict();
    assert_eq!(verdict.cause().unwrap().key(), (Rule::ShardStuck, Some(&"sink".into())));
}

#[test]
fn a_tables_function_that_cannot_run_is_dead_and_not_idle() {
    let table = |change: fn(&mut crate::model::Mapping)| Scene::new(crate::model::Kind::TableStream).mapping(change);
    let refused = table(|_| ()).function(Invocations, "0*60").function(FunctionThrottles, "300*60");
    let denied = table(|mapping| mapping.problem = Some("PROBLEM: access denied".into()));
    let diverted =
        table(|mapping| mapping.has_metrics = true).series(MappingDiverted.of(&"uuid".into()), "0*40 100*20");
    let causes = [refused, denied, diverted].map(|scene| scene.diagnosis().unwrap());
    assert_eq!(causes, [Rule::LambdaThrottled, Rule::ReaderGone, Rule::BatchesDiscarded]);
}
