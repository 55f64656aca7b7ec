//! Holds the manual, and the shape of the source, to the program.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use clap::Parser;
use queuewatch::{
    cli::Cli,
    config::{Config, theme},
    model::{Change, Check, Event, Healthy, Kind, Operation, Rule, Signal},
    report::notice,
    rules::Policy,
    services::permissions,
    ui::{Action, Keys},
};
use serde_json::Value;
use strum::IntoEnumIterator;

use crate::support::program::Program;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    files(&root().join("docs"))
        .into_iter()
        .chain([root().join("README.md")])
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

fn page(name: &str) -> String {
    std::fs::read_to_string(root().join("docs").join(name)).unwrap()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)).map(String::from).collect()
}

/// Every field's path, with each list stood for by its items.
fn shape(value: &Value) -> BTreeSet<String> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, value)| {
                shape(value)
                    .into_iter()
                    .filter(move |_| name != "pending")
                    .map(move |rest| format!("{name}.{rest}"))
                    .chain([name.clone()])
            })
            .collect(),
        Value::Array(items) => items.iter().flat_map(shape).collect(),
        _ => [].into(),
    }
}

#[test]
fn every_command_parses() {
    let scripts: Vec<_> = pages().flat_map(|(_, text)| blocks(&text, "sh")).collect();
    let commands: Vec<_> =
        scripts.iter().flat_map(|script| script.lines()).filter(|line| line.starts_with("queuewatch")).collect();
    assert!(commands.len() > 20);
    for command in commands {
        let words = shlex::split(command).unwrap().into_iter().take_while(|word| word != ">" && word != "|");
        assert!(Cli::try_parse_from(words).is_ok(), "{command}");
    }
}

#[test]
fn every_configuration_and_theme_loads() {
    let folder = tempfile::tempdir().unwrap();
    for example in pages().flat_map(|(_, text)| blocks(&text, "toml")) {
        std::fs::write(folder.path().join("mine.toml"), &example).unwrap();
        assert!(Config::parse(&example).is_ok() || theme::load("mine.toml", folder.path()).is_ok(), "{example}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    for (path, text) in pages() {
        for link in text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0)) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.parent().unwrap().join(file) };
            let has_anchor = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .to_lowercase()
                    .contains(&format!("# {}\n", anchor.replace('-', " ")))
            };
            // The packaged crate leaves the pictures out.
            let is_left_out = link.contains("screenshots/") && !root().join("screenshots").exists();
            assert!(
                is_left_out || (target.exists() && (anchor.is_empty() || has_anchor())),
                "{link} in {}",
                path.display()
            );
        }
    }
}

#[test]
fn every_key_and_default_is_as_documented() {
    let screens = page("screens.md");
    for action in Action::iter() {
        let keys: Vec<_> = Keys::default().of(action).map(|key| format!("`{key}`")).collect();
        assert!(screens.contains(&format!("| {} | `{action}` | {} |", keys.join(" "), action.help())), "{action}");
    }
    for signal in Signal::iter() {
        let levels = Policy::default_levels(signal);
        let [warning, critical] = [levels.warning, levels.critical]
            .map(|level| level.map_or("none".into(), |level| signal.unit().show(level)));
        assert!(
            screens
                .contains(&format!("| `{}` | {warning} | {critical} |", signal.rule().to_string().replace('-', "_"))),
            "{signal:?}"
        );
    }
}

#[test]
fn every_rule_check_and_permission_is_documented() {
    let ids = Rule::iter()
        .map(|it| it.to_string())
        .chain(Check::iter().map(|it| it.to_string()))
        .chain(Healthy::iter().map(|it| it.to_string()));
    for id in ids {
        assert!((page("diagnoses.md") + &page("audit.md")).contains(&format!("`{id}`")), "{id}");
    }
    for action in Operation::iter().map(permissions::action) {
        assert!(page("permissions.md").contains(&format!("`{action}`")), "{action}");
    }
    assert!(Kind::iter().all(|kind| page("scripting.md").contains(&format!("`{kind}`"))));
}

#[test]
fn the_json_examples_have_the_real_fields() {
    let examples = |name| {
        blocks(&page(name), "json").iter().map(|text| shape(&serde_json::from_str(text).unwrap())).collect::<Vec<_>>()
    };
    let program = Program::offline();
    assert_eq!(
        examples("scripting.md"),
        ["status --demo", "audit --demo"].map(|command| shape(&program.json(command)))
    );
    let change = notice::line(
        &Event::new(0.into(), Change::Note, None, ""),
        &queuewatch::model::Snapshot::default(),
        &queuewatch::rules::Policies::default(),
    );
    assert_eq!(examples("unattended.md")[..1], [shape(&serde_json::from_str(&change).unwrap())]);
}

#[test]
fn imports_go_one_way() {
    let layers: [&[&str]; 11] = [
        &["model"],
        &["signals", "stored"],
        &["rules"],
        &["services"],
        &["alerts", "audit"],
        &["engine", "digest"],
        &["collect", "recording", "report", "ui"],
        &["aws", "sim"],
        &["config"],
        &["app"],
        &["cli"],
    ];
    for (height, &folder) in
        layers.iter().enumerate().flat_map(|(height, folders)| folders.iter().map(move |folder| (height, folder)))
    {
        for path in files(&root().join("src").join(folder)).into_iter().filter(|path| !path.ends_with("testing.rs")) {
            let text = std::fs::read_to_string(&path).unwrap();
            let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let in_crate = text.split("use crate::").skip(1).filter_map(|rest| Some(rest.split_once(';')?.0));
            let roots: Vec<_> = in_crate
                .flat_map(|import| import.lines())
                .map(|line| line.strip_prefix("    ").unwrap_or(line).trim_start_matches('{'))
                .collect();
            for other in layers[height..].concat().into_iter().filter(|&other| other != folder) {
                let is_inline = text.contains(&format!("crate::{other}::")) && !path.ends_with("tests.rs");
                assert!(
                    !is_inline && !roots.iter().any(|line| line.starts_with(&format!("{other}::"))),
                    "{} uses {other}",
                    path.display()
                );
            }
            assert!(!text.contains("aws_sdk") || folder == "aws", "{}", path.display());
            assert!(
                !(text.contains("ratatui::") || text.contains("crossterm::")) || folder == "ui",
                "{}",
                path.display()
            );
        }
    }
}
