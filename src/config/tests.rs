use strum::IntoEnumIterator;

use std::path::Path;

use super::*;
use crate::{
    model::Signal,
    rules::Policy,
    ui::{Ink, Theme},
};

fn load(bytes: &[u8]) -> Result<Config, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Config::load(file.path()).map_err(|error| error.to_string().replace(file.path().to_str().unwrap(), "FILE"))
}

fn thresholds(line: &str) -> Result<Config, String> {
    load(format!("[thresholds]\n{line}\n").as_bytes())
}

#[test]
fn the_example_changes_nothing_and_its_comments_give_the_defaults() {
    assert_eq!(Config::parse(EXAMPLE).unwrap(), Config::default());
    let uncommented: Vec<_> = EXAMPLE
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line))
        .collect();
    let config = Config::parse(&uncommented.join("\n")).unwrap();
    for signal in Signal::PANES {
        assert_eq!(config.policies.of_base().levels(signal), Policy::default_levels(signal));
    }
    assert_eq!(
        (config.spending, &config.theme, config.notify.timeout),
        (Spending::default(), &Config::default().theme, Config::default().notify.timeout)
    );
}

#[test]
fn the_schema_in_the_repository_is_current() {
    assert_eq!(
        schema(),
        include_str!("../../config/schema.json"),
        "run `cargo run -- config schema > config/schema.json`"
    );
}

#[test]
fn a_file_as_people_save_it_is_the_same_file() {
    let clean = "time_zone = \"local\"\n[thresholds]\noldest_age = { warning = \"90m\" }\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.replace("local", " LOCAL").into_bytes(),
        utf16,
    ] {
        assert_eq!(load(&saved), load(clean.as_bytes()));
    }
}

#[test]
fn values_are_read_as_people_type_them() {
    for typed in ["90 min", "1.5h", "1,5h", "1.5 Hours", "1h30m", "5400s", "90M"] {
        assert_eq!(
            thresholds(&format!("oldest_age.warning = '{typed}'")),
            thresholds("oldest_age.warning = '90m'"),
            "{typed}"
        );
    }
    assert_eq!(thresholds("oldest_age.warning = '2 days'").unwrap(), thresholds("oldest_age.warning = '48h'").unwrap());
    assert_eq!(thresholds("in_flight.warning = '80 %'").unwrap(), thresholds("in_flight.warning = '80%'").unwrap());
}

#[test]
fn what_is_ambiguous_or_wrong_is_named_with_its_line() {
    for (line, words) in [
        ("oldest_age.warning = 5", "has no unit"),
        ("oldest_age.warning = '-5m'", "not a length of time"),
        ("oldest_age.warning = '1,500s'", "thousands or decimals"),
        ("in_flight.warning = 80", "without a % sign"),
        ("in_flight.warning = '180%'", "between 0% and 100%"),
        ("oldest_age = { warning = '1h', critical = '5m' }", "above its critical"),
        ("busy_groups = { warning = 1, critical = 5 }", "below its critical"),
        ("oldest_ages.warning = '5m'", "did you mean `oldest_age`?"),
        ("oldest_age.warning = “5m”", "curly quotes"),
        ("oldest_age = '5m'", "a table such as"),
    ] {
        let error = thresholds(line).unwrap_err();
        assert!(error.starts_with("FILE:2: ") && error.contains(words), "{error}");
    }
    assert_eq!(load(b"\ntheme = 'drak'").unwrap_err(), "FILE:2: unknown theme `drak`; did you mean `dark`?");
    assert!(load(b"[rules]\nretry-chrun = 'off'").unwrap_err().contains("did you mean `retry-churn`?"));
    assert!(load(b"[rules]\n\nno-dlq = 'off'").unwrap_err().starts_with("FILE:3: `no-dlq` is an audit check"));
    assert!(load(b"[keys]\nsort = 'x'").is_ok(), "a key that a later release gives a use stays the user's");
    assert!(load(b"[keys]\nsort = 'ctrl-c'").unwrap_err().contains("always quits"));
    assert!(load(b"[target]").unwrap_err().contains("[[target]]"));
    assert!(load(b"[keys]\nquit = 'x'\nsort = 'x'").unwrap_err().contains("both"));
    assert!(load(b"[[override]]\nmatch = 'a['").unwrap_err().starts_with("FILE:2: "));
}

#[test]
fn a_file_over_the_limit_is_refused() {
    assert!(load(&vec![b'#'; (1 << 20) + 1]).unwrap_err().contains("1 MB"));
    assert!(Config::load(Path::new("/dev/zero")).unwrap_err().to_string().contains("1 MB"));
}

#[test]
fn every_built_in_theme_is_legible() {
    for (name, _) in theme::BUILT_IN {
        let theme = theme::load(name, Path::new("/nonexistent")).unwrap();
        let backgrounds = theme.luminance(Ink::Background).map_or(vec![0.0, 1.0], |own| vec![own]);
        for ink in Ink::iter().filter(|ink| ![Ink::Background, Ink::Selection, Ink::Border].contains(ink)) {
            let contrast = |(a, b): (f64, f64)| (a.max(b) + 0.05) / (a.min(b) + 0.05);
            let mut contrasts = theme
                .luminance(ink)
                .into_iter()
                .flat_map(|own| backgrounds.iter().map(move |&behind| contrast((own, behind))));
            assert!(contrasts.all(|contrast| contrast >= 3.0), "{ink} in {name}");
        }
    }
}

#[test]
fn a_users_theme_patches_a_built_in_one() {
    let folder = tempfile::tempdir().unwrap();
    let write = |text: &str| std::fs::write(folder.path().join("mine.toml"), text).unwrap();
    write("base = 'Nord'\n[colours]\nok = 'Blue'");
    let expected: Theme = theme::load("nord", folder.path()).unwrap().with(Ink::Ok, "blue".parse().unwrap());
    assert_eq!(theme::load("mine.toml", folder.path()), Ok(expected));
    write("[colours]\n\ncritcal = 'red'");
    assert!(
        theme::load("mine.toml", folder.path())
            .unwrap_err()
            .ends_with("mine.toml:3: unknown value `critcal`; did you mean `critical`?")
    );
}
