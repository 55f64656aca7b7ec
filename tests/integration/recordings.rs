//! Recording, replaying and reporting.

use std::{
    io::Write,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::{Arc, LazyLock},
};

use flate2::{Compression, write::GzEncoder};
use proptest::{prelude::*, test_runner::RngSeed};
use queuewatch::{
    app::{Command, RecordingSink, Session},
    collect::Purpose,
    config::{acknowledgements, notes},
    engine::Engine,
    model::{Mode, Prices, Rule, Snapshot},
    recording::{Player, ReadError, Reader, Recorder},
    sim::{self, Load, Node},
};

use crate::support::{
    account::Account,
    program::{Program, resource},
    server::Server,
    simulated::{START, paused, run_until, setup},
};

const FIXTURE: &[u8] = include_bytes!("../fixtures/recording-v1.jsonl.gz");
const HEADER: &str = "{\"format\":\"queuewatch-recording\",\"version\":1,\"mode\":\"live\",\"started\":0,\"part\":1}\n";

/// Records a simulated run, and returns the live snapshots, one a minute.
fn record(path: &Path, nodes: Vec<Node>, minutes: i64, rotate_at: u64) -> Vec<Snapshot> {
    paused(async {
        let recorder = Recorder::create(path, Mode::Demo, START.into()).unwrap().rotating_at(rotate_at);
        let mut session = Session::new(
            setup(nodes, 1, 2.0),
            Purpose::Watch,
            vec![Box::new(RecordingSink::start(
                Ok(recorder),
                Box::new(|| Err(std::io::ErrorKind::StorageFull.into())),
                Arc::new(|_, failure| assert_eq!(failure, None)),
            ))],
        );
        let mut snapshots = Vec::new();
        for minute in 1..=minutes {
            // A second's last snapshot is known only once a later second has begun.
            let mut last = Snapshot::default();
            let note = |snapshot: &Snapshot| {
                if snapshot.now.epoch_seconds() < START + minute * 60 {
                    last = snapshot.clone();
                }
                false
            };
            run_until(&mut session, minute * 60, note).await;
            snapshots.push(last);
        }
        session.obey(Command::Note("rolled back | <b>now</b>".into()));
        snapshots
    })
}

fn player(path: &Path) -> Player {
    Player::new(Engine::new(Mode::Demo, Arc::default(), Prices::default()), Reader::open(path).unwrap()).unwrap()
}

fn read(bytes: &[u8]) -> Result<(Vec<String>, bool), ReadError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let mut reader = Reader::open(file.path())?;
    let batches: Vec<_> = std::iter::from_fn(|| reader.next_batch().transpose()).collect::<Result<_, _>>()?;
    Ok((batches.iter().flatten().map(|observation| format!("{observation:?}")).collect(), reader.is_torn))
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_replay_gives_the_live_runs_findings_wherever_it_seeks() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.jsonl.gz");
    let live = record(&path, sim::demo(), 20, u64::MAX);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut player = player(&path);
    for minute in [19, 3, 11, 0, 18] {
        player.seek(live[minute].now).unwrap();
        let verdicts = |snapshot: &Snapshot| {
            snapshot.iter().map(|resource| (resource.id.clone(), resource.verdict.findings.clone())).collect::<Vec<_>>()
        };
        assert_eq!(verdicts(player.snapshot()), verdicts(&live[minute]), "minute {minute}");
        let events = |snapshot: &Snapshot| snapshot.timeline.events().cloned().collect::<Vec<_>>();
        assert_eq!(events(player.snapshot()), events(&live[minute]), "minute {minute}");
    }
    assert!(live[19].timeline.total() > live[0].timeline.total());
}

#[test]
fn each_part_of_a_rotated_recording_stands_on_its_own() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("run-2.jsonl.gz"), "someone else's").unwrap();
    let live = record(&folder.path().join("run.jsonl.gz"), sim::demo(), 3, 150_000);
    assert_eq!(std::fs::read(folder.path().join("run-2.jsonl.gz")).unwrap(), b"someone else's");
    let last = Reader::open(&folder.path().join("run.jsonl.gz")).unwrap().parts().last().unwrap();
    let last = player(last.path());
    let causes = |snapshot: &Snapshot| {
        snapshot
            .iter()
            .map(|resource| (resource.verdict.state, resource.verdict.cause().map(|cause| cause.rule)))
            .collect::<Vec<_>>()
    };
    assert_eq!(causes(last.snapshot()), causes(&live[2]));
    assert!(last.snapshot().first_seen == Some(last.span().unwrap().0) && last.span().unwrap().0 > START.into());
}

#[test]
fn rotation_changes_neither_the_report_nor_the_status() {
    let nodes = || {
        let late = |minute| Load::steady(10.0, 1.0).except(minute, 8.0..f64::MAX, |load| load.workers = 0.0);
        vec![Node::queue("late", late), Node::queue("resting", |_| Load::idle())]
    };
    let program = Program::offline();
    record(&program.path("whole.gz"), nodes(), 25, u64::MAX);
    record(&program.path("split.gz"), nodes(), 25, 40_000);
    assert!(program.path("split-3.gz").exists());
    assert_eq!(program.run("report split.gz").stdout, program.run("report whole.gz").stdout);
    let [split, whole] = ["split", "whole"].map(|name| program.json(&format!("status --replay {name}.gz")));
    assert_eq!(split["as_of"], whole["as_of"]);
    assert_eq!(resource(&split, "late")["findings"][0], resource(&whole, "late")["findings"][0]);
    let mut player = player(&program.path("split.gz"));
    for (minute, is_late) in [(20, true), (2, false), (24, true)] {
        player.seek((START + minute * 60).into()).unwrap();
        assert_eq!(
            (player.snapshot().state().is_trouble(), player.snapshot().now.epoch_seconds() > START + minute * 60 - 10),
            (is_late, true)
        );
    }
}

#[test]
fn a_wrong_clock_does_not_move_a_recordings_start() {
    for skew in [-1200, 1200] {
        let mut account = Account::default().busy("orders");
        account.skew = skew;
        let program = Program::against(&Server::start(account).url);
        program.run("status --record run.gz");
        let (start, end) = player(&program.path("run.gz")).span().unwrap();
        assert!((0..300).contains(&(end - start)));
        assert!(program.run("report run.gz").stdout.contains(&start.timestamp().strftime("from %F %T").to_string()));
    }
}

#[test]
fn a_dlq_that_woke_up_full_has_its_dead_letters_counted() {
    let account = Account::default().busy("orders").queue("parked", 500, 0).dead_letters("orders", "parked");
    let woken = |ago| (ago < 12).then_some(500.0);
    let account = account.metric("parked", "ApproximateNumberOfMessagesVisible", woken);
    let program = Program::against(&Server::start(account).url);
    program.run("status --record run.gz");
    let report = program.run("report run.gz").stdout;
    assert!(report.contains("| 500 | n/a | n/a |"), "{report}");
    let has_lasted = |minutes| report.contains(&format!("| still firing | {minutes}m |"));
    assert!(has_lasted(11) || has_lasted(12), "it began when the DLQ woke, not when it was seen: {report}");
}

#[test]
fn the_report_gives_the_facts_of_an_incident() {
    let nodes = vec![
        Node::queue("expiring", |minute| Load::steady(10.0, 1.0).except(minute, 2.0..22.0, |load| load.workers = 0.0))
            .set(|queue| queue.retention = 600),
        Node::queue("failing", |minute| {
            Load::steady(10.0, 1.0).except(minute, 2.0..22.0, |load| load.poison_rate = 2.0)
        })
        .dead_letters_to("parked", 4),
        Node::dlq("parked"),
        Node::dlq("hidden").denied(),
    ];
    let program = Program::offline();
    record(&program.path("run.gz"), nodes, 45, u64::MAX);
    insta::assert_snapshot!("report", program.run("report run.gz").stdout);
}

#[test]
fn a_replay_can_be_steered_and_judged_by_other_thresholds() {
    let program = Program::offline().file("run.gz", FIXTURE);
    program
        .open("replay run.gz")
        .shows(&["REPLAY", "▶ 1x", "CRIT orders"])
        .press(">>")
        .shows(&["▶ 5x"])
        .press("p]")
        .shows(&["paused"])
        .press("....")
        .shows(&["end"]);
    assert_eq!(resource(&program.json("status --replay run.gz"), "reports")["state"], "ok");
    assert_eq!(
        resource(&program.configured("thresholds.oldest_age.warning = '1m'").json("status --replay run.gz"), "reports")
            ["state"],
        "warning"
    );
}

#[test]
fn recordings_of_each_version_open_whole() {
    for fixture in [
        FIXTURE,
        include_bytes!("../fixtures/recording-v2.jsonl.gz"),
        include_bytes!("../fixtures/recording-v3.jsonl.gz"),
    ] {
        let program = Program::offline().file("run.gz", fixture);
        let lines = program.command("zcat").arg("run.gz").output().unwrap().stdout;
        let (observations, is_torn) = read(fixture).unwrap();
        assert_eq!((observations.len() + 1, is_torn), (lines.split_inclusive(|&byte| byte == b'\n').count(), false));
        let status = program.json("status --replay run.gz");
        assert_eq!(
            [&resource(&status, "orders")["cause"], &resource(&status, "clicks")["cause"]],
            ["consumers-stopped", "shard-stuck"]
        );
    }
}

#[test]
fn acknowledgements_and_notes_of_version_one_open_whole() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let notes = notes::load(&fixtures.join("notes-v1.json"), &["prod eu-west-1".into()], START.into()).unwrap();
    assert_eq!(notes.iter().map(|note| note.text.as_str()).collect::<Vec<_>>(), ["rolled back"]);

    let stored = acknowledgements::load(&fixtures.join("acknowledgements-v1.json")).unwrap();
    assert_eq!(
        stored.0.iter().map(|it| (it.resource.name.as_str(), it.rule)).collect::<Vec<_>>(),
        [("orders", Rule::ConsumersStopped)]
    );
}

#[test]
fn what_is_no_recording_or_too_new_or_too_large_is_refused() {
    let error = |bytes: &[u8]| read(bytes).unwrap_err().to_string();
    for junk in [Vec::new(), b"hello".into(), gzip("{\"format\":\"other\"}\n")] {
        assert!(error(&junk).contains("not a queuewatch recording"));
    }
    assert!(error(&gzip(&HEADER.replace(":1,", ":99,"))).contains("format version 99"));
    assert!(error(&[gzip(HEADER), gzip(&"x".repeat(17 << 20))].concat()).contains("line over the limit"));
    let mut bomb = GzEncoder::new(Vec::new(), Compression::best());
    bomb.write_all(format!("{}\n", " ".repeat(1 << 20)).as_bytes()).unwrap();
    assert!(error(&[gzip(HEADER), bomb.finish().unwrap().repeat(100)].concat()).contains("expands past the limit"));
}

static WHOLE: LazyLock<Vec<String>> = LazyLock::new(|| read(FIXTURE).unwrap().0);

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn a_cut_recording_plays_up_to_the_cut(cut in 200..FIXTURE.len()) {
        let (observations, is_torn) = read(&FIXTURE[..cut]).unwrap();
        prop_assert!(WHOLE.starts_with(&observations) && observations.len() < WHOLE.len());
        prop_assert!(is_torn || FIXTURE[cut..].starts_with(&[0x1f, 0x8b]));
    }

    #[test]
    fn a_corrupt_recording_never_gives_a_wrong_observation(at in 200..FIXTURE.len(), flip in 1..=255_u8) {
        let mut bytes = FIXTURE.to_vec();
        bytes[at] ^= flip;
        let (observations, is_torn) = read(&bytes).unwrap();
        prop_assert!(WHOLE.starts_with(&observations) && is_torn == (observations.len() < WHOLE.len()));
    }
}

#[test]
fn silences_of_version_one_open_whole_beside_new_ones_and_can_be_ended() {
    let program = Program::offline()
        .file(".local/state/queuewatch/silences.json", include_bytes!("../fixtures/silences-v1.json"));
    assert_eq!(program.run("silence emails --for 2h --reason deploy").code, 0);
    let listed = program.run("silence --list").stdout;
    assert!(
        ["3fa91c", "orders", "oncall", "database upgrade", "deploy"].iter().all(|words| listed.contains(words)),
        "{listed}"
    );
    assert_eq!(program.run("silence --end 3fa91c").code, 0);
    let listed = program.run("silence --list").stdout;
    assert!(!listed.contains("orders") && listed.contains("emails"), "{listed}");
}
