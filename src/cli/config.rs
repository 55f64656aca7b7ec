use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context as _, Result, ensure};
use strum::IntoEnumIterator;

use super::{Context, Options, args::ConfigAction, complain, context::config_path, print, test_route};
use crate::{
    app::delivery::Destination,
    config::{self, Config},
    model::{
        Seconds, Signal,
        units::{Unit, exact_duration},
    },
    rules::Policy,
};

pub fn run(options: &Options, action: ConfigAction, route: Option<&str>) -> Result<ExitCode> {
    ensure!(route.is_none() || matches!(action, ConfigAction::TestRoute), "only `config test-route` takes a route");
    let path = || config_path(options).context("there is no home folder; pass --config FILE");
    let load = || Context::new(options.clone(), Vec::new());
    let message = match action {
        ConfigAction::Schema => return print(|out| out.write_all(config::schema().as_bytes())),
        ConfigAction::TestRoute => return test_route::run(&load()?.config.routes, route),
        ConfigAction::Path => path()?.display().to_string(),
        ConfigAction::Show => format!("# {}\n{}", source(&path()?), show(&load()?.config)),
        ConfigAction::Check => {
            // The service may have variables that this shell lacks, so the file itself is still good.
            if let Err(failure) = Destination::of_routes(&load()?.config.routes) {
                complain(&format!("{failure}, and `serve` will need it"));
            }
            format!("{}: ok", source(&path()?))
        }
        ConfigAction::Init => {
            let path = path()?;
            ensure!(!path.exists(), "{} exists already, and was left as it is", path.display());
            init(&path).with_context(|| format!("cannot write {}", path.display()))?;
            format!("wrote {}", path.display())
        }
    };
    print(|out| writeln!(out, "{message}"))
}

fn source(path: &Path) -> String {
    format!("{}{}", path.display(), if path.exists() { "" } else { " does not exist, so the defaults apply" })
}

fn init(path: &Path) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)?.write_all(config::EXAMPLE.as_bytes())
}

/// The main settings as they stand after the flags, in the file's own syntax.
fn show(config: &Config) -> String {
    let thresholds = Signal::iter().map(|signal| {
        format!("{} = {}", signal.rule().to_string().replace('-', "_"), levels(&config.policies.of_base(), signal))
    });
    let overrides =
        config.policies.overrides.iter().map(|(filter, _)| format!("# overridden for {:?}", filter.to_string()));
    let general = format!(
        "theme = {:?}\ntime_zone = \"{}\"\nbudget_usd_per_day = {}\n\n[thresholds]",
        config.theme, config.zone, config.spending.usd_per_day
    );
    let routes = (1..).zip(&config.routes).map(|(number, route)| {
        let filter = if route.filter.is_empty() { "everything".into() } else { route.filter.to_string() };
        format!("# route {number}: {} gets {filter:?}, from {} up", route.address.service, route.at_least)
    });
    [general].into_iter().chain(thresholds).chain(overrides).chain(routes).collect::<Vec<_>>().join("\n")
}

fn levels(policy: &Policy, signal: Signal) -> String {
    let text = |level: Option<f64>| match (level, signal.unit()) {
        (None, _) => "off".into(),
        (Some(seconds), Unit::Seconds) => exact_duration(seconds as Seconds),
        (Some(share), Unit::Share) => format!("{}%", (share * 1e4).round() / 100.0),
        (Some(count), _) => count.to_string(),
    };
    let levels = policy.levels(signal);
    let lasting =
        policy.lasting(signal).map(|seconds| format!(", for = {:?}", exact_duration(seconds))).unwrap_or_default();
    // With no critical level, harm decides. Written as "off", it would stop the pages.
    let is_left_to_harm = levels.critical.is_none() && !policy.is_critical_off(signal);
    let critical = if is_left_to_harm { String::new() } else { format!(", critical = {:?}", text(levels.critical)) };
    format!("{{ warning = {:?}{critical}{lasting} }}", text(levels.warning))
}
