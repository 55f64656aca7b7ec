use std::sync::Arc;

use strum::IntoEnumIterator;

use super::{Audit, Check, audit};
use crate::{
    model::{
        Alarm, Doubt, Endpoint, Function, Kind, Link, Mapping, Metric::*, Outlet, Read, Relation, Survey, Target,
        TargetLabel,
    },
    services::testing::*,
};

fn run(scene: &Scene) -> Audit {
    let mut read = Read::default();
    read.succeed(now());
    let label = TargetLabel { region: "us-east-1".into(), ..TargetLabel::default() };
    let mut world = scene.world.clone();
    world.targets = vec![Target {
        label,
        account: None,
        surveys: [Survey::Mappings, Survey::Alarms].map(|s| (s, read.clone())).into(),
        ..Target::new(TargetLabel::default(), now())
    }];
    world.resources.insert(scene.resource.id.clone(), Arc::new(scene.built()));
    let mut audit = audit(&world, &scene.policies);
    audit.findings.retain(|finding| finding.resource == scene.resource.id);
    audit
}

fn checks(scene: &Scene) -> Vec<Check> {
    run(scene).findings.iter().map(|finding| finding.check).collect()
}

fn sound_with(dlq: Scene) -> Scene {
    steady().queue(|queue| queue.redrive = Some(redrive_to("other", 5))).downstream(Relation::DeadLetters, dlq)
}

fn sound() -> Scene {
    sound_with(steady().queue(|dlq| dlq.retention = 1_209_600))
}

fn consumed(scene: Scene, reserved_concurrency: Option<u32>, timeout: Option<u32>, change: fn(&mut Mapping)) -> Scene {
    let sound_mapping = |mapping: &mut Mapping| {
        (mapping.reports_item_failures, mapping.retries_limited) = (true, true);
        mapping.on_failure = Some(Endpoint::Other("s3".into()));
        change(mapping);
    };
    scene
        .mapping(sound_mapping)
        .with(|source| source.functions = vec![Function { name: "worker".into(), reserved_concurrency, timeout }])
}

fn alarmed(metric: &str) -> Scene {
    dlq().with(|dlq| {
        dlq.alarms.push(Alarm {
            doubt: None,
            scales: Vec::new(),
            name: "a".into(),
            state: "OK".into(),
            resource: dlq.id.clone(),
            metric: metric.into(),
        });
    })
}

fn relay(kind: Kind, dead_letter: bool) -> Scene {
    let dead_letter = dead_letter.then(|| id(Kind::Queue, "dlq"));
    Scene::new(kind).with(|relay| relay.outlets.push(Outlet::new(Endpoint::Function("f".into()), dead_letter)))
}

#[test]
fn each_check_fires_alone_on_its_flaw() {
    let lambda = |change| consumed(sound(), None, Some(5), change);
    let mut orphaned = sound();
    orphaned.world.resources.clear();
    orphaned.world.missing.insert(id(Kind::Queue, "other"));
    let sns = Link { relation: Relation::Delivers, other: id(Kind::Topic, "t") };
    let flawed = vec![
        steady(),
        orphaned,
        sound_with(steady().queue(|dlq| (dlq.retention, dlq.allowed_sources) = (1_209_600, Some(Vec::new())))),
        sound_with(steady()),
        dlq(),
        alarmed("NumberOfMessagesSent"),
        alarmed("Depth").with(|dlq| dlq.alarms[0].doubt = Some(Doubt::NoSuchMetric)),
        alarmed("ApproximateNumberOfMessagesVisible").with(|dlq| dlq.alarms[0].doubt = Some(Doubt::TellsNobody)),
        lambda(|_| ()).queue(|queue| queue.redrive = Some(redrive_to("other", 3))),
        sound().queue(|queue| (queue.visibility_timeout, queue.retention) = (900, 3600)),
        consumed(sound(), None, Some(6), |_| ()),
        lambda(|mapping| mapping.reports_item_failures = false),
        consumed(sound(), Some(8), Some(5), |mapping| mapping.max_concurrency = Some(10)),
        consumed(lambda(|mapping| mapping.filtered = true), None, Some(5), |_| ()),
        consumed(stream(), None, None, |mapping| mapping.retries_limited = false),
        consumed(stream(), None, None, |mapping| mapping.on_failure = None),
        consumed(stream(), None, None, |mapping| mapping.starts_at_latest = true),
        consumed(stream(), None, None, |mapping| {
            (mapping.bisects, mapping.reports_item_failures) = (Some(false), false);
        }),
        sound().series(EmptyReceives, "3000*60"),
        sound().queue(|queue| queue.fifo = true).series(Sent, "17000*60"),
        sound().queue(|queue| queue.sqs_encrypted = false),
        sound().queue(|queue| queue.open_to_anyone = true),
        sound().queue(|queue| queue.open_to_services = vec!["sns.amazonaws.com".into()]),
        sound().queue(|queue| queue.admitted_topics = Some(Vec::new())).with(|queue| queue.upstream.push(sns.clone())),
        sound().queue(|queue| queue.kms_key = Some("alias/aws/sqs".into())).with(|queue| queue.upstream.push(sns)),
        relay(Kind::Topic, false),
        relay(Kind::Rule, false),
        Scene::new(Kind::Topic),
    ];
    // A mapping that reports which items failed has no need to bisect.
    let expected =
        |check| if check == Check::StreamNoBisect { vec![Check::NoBatchItemFailures, check] } else { vec![check] };
    assert_eq!(flawed.iter().map(checks).collect::<Vec<_>>(), Check::iter().map(expected).collect::<Vec<_>>());
}

#[test]
fn sound_settings_pass_every_check() {
    let sound = vec![
        sound(),
        alarmed("ApproximateNumberOfMessagesVisible"),
        consumed(sound(), Some(10), Some(5), |mapping| mapping.filtered = true),
        consumed(stream(), None, None, |_| ()),
        sound()
            .queue(|queue| (queue.fifo, queue.high_throughput, queue.receive_wait) = (true, true, 20))
            .series(Sent, "17000*60"),
        sound().queue(|queue| queue.kms_key = Some("alias/aws/sqs".into())),
        relay(Kind::Topic, true),
        relay(Kind::Rule, true),
    ];
    for scene in sound {
        assert_eq!((checks(&scene), run(&scene).skipped), (vec![], vec![]));
    }
}

#[test]
fn a_check_that_cannot_run_is_listed_and_an_ignored_one_is_not() {
    let hidden =
        consumed(consumed(sound(), None, Some(5), |mapping| mapping.hides_filters = true), None, Some(5), |_| ());
    assert_eq!(run(&hidden).skipped[0].checks, [Check::CompetingFilters]);
    let unread = consumed(sound(), None, None, |_| ());
    assert_eq!(run(&unread).skipped[0].checks, [Check::VisibilityTimeout]);
    assert_eq!(run(&unread.tuned(|tuning| tuning.ignored_checks.push(Check::VisibilityTimeout))).skipped, []);
}
