//! `share`, and the corpus of shared cases.

use std::{collections::BTreeSet, path::Path, time::Duration};

use queuewatch::{
    app::Session,
    collect::Purpose,
    sim,
    stored::{self, Aliases, Anonymous, Format},
};
use serde_json::Value;

use crate::support::{
    program::{Program, each, resource},
    simulated::{paused, setup},
};

const SECRET: &str = "hunter";

fn strings(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::String(_) => vec![path.into()],
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(index, item): (usize, _)| strings(item, &format!("{path}/{index}"))).collect()
        }
        Value::Object(fields) => {
            fields.iter().flat_map(|(name, field)| strings(field, &format!("{path}/{name}"))).collect()
        }
        _ => Vec::new(),
    }
}

/// It goes by the JSON and not by the types, so it also tries any text field that is added later.
#[test]
fn no_text_in_any_field_of_a_recording_survives() {
    let engine = paused(async {
        let mut session = Session::new(setup(sim::demo(), 1, 1.0), Purpose::Report, Vec::new());
        session.complete(Duration::from_secs(45)).await;
        session.into_engine()
    });
    let mut random = fastrand::Rng::with_seed(1);
    let mut tried = BTreeSet::new();
    for observation in engine.restate() {
        let line = serde_json::to_value(stored::Observation::of(&observation)).unwrap();
        for path in strings(&line, "") {
            if !tried.insert(path.replace(char::is_numeric, "")) {
                continue;
            }
            let mut marked = line.clone();
            let field = marked.pointer_mut(&path).unwrap();
            let join = random.choice(["", " ", "/", ":", "-", "."]).unwrap();
            *field = format!("{}{join}{SECRET}{}", field.as_str().unwrap(), random.u32(..)).into();
            // The name of a variant is no text, and does not open once it is changed.
            let Ok(mut opened) = serde_json::from_value::<stored::Observation>(marked) else { continue };
            opened.anonymise(&mut Aliases::default());
            assert!(!serde_json::to_string(&opened).unwrap().contains(SECRET), "{path}");
        }
    }
    assert!(tried.len() > 50, "{}", tried.len());
}

#[test]
fn each_cause_of_the_demo_is_the_same_in_its_shared_file() {
    let program = Program::offline();
    let status = program.json("status --demo --record all.gz");
    let troubled = status["resources"].as_array().unwrap().iter().filter(|it| it["cause"].is_string());
    for (number, own) in troubled.enumerate() {
        let [name, kind] = ["name", "kind"].map(|field| own[field].as_str().unwrap());
        let said = program.run(&format!("share {name} --kind {kind} --replay all.gz --output {number}.gz"));
        assert!(
            said.stdout.contains("sent nowhere") && !said.stdout.contains("another verdict"),
            "{}{}",
            said.stdout,
            said.stderr
        );
        let replayed = program.json(&format!("status --replay {number}.gz"));
        assert!(replayed["resources"].as_array().unwrap().iter().any(|it| it["cause"] == own["cause"]), "{name}");
        assert!(!each(&replayed["resources"], "name").contains(&name));
    }
    assert_eq!(program.run("share orders --kind queue --replay all.gz --output 0.gz").code, 1);
}

#[test]
fn each_case_of_the_corpus_gets_the_verdict_that_its_line_gives() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/corpus");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path().display().to_string());
    let cases: Vec<_> = files.filter_map(|file| file.strip_suffix(".jsonl.gz").map(String::from)).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let line = std::fs::read_to_string(format!("{case}.txt")).unwrap();
        let right: Vec<_> = line.split_whitespace().collect();
        let status = Program::offline().json(&format!("status --replay '{case}.jsonl.gz'"));
        let subject = resource(&status, right[0]);
        let found: Vec<_> = ["name", "state", "cause"].iter().filter_map(|field| subject[field].as_str()).collect();
        assert_eq!(found, right, "{case}");
    }
}
