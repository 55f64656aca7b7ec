//! `silence`: keeps routes quiet about some resources for a time. It makes no call to AWS.

use std::{io::Write, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result, anyhow, ensure};

use super::{Context, args::SilenceArgs, complain, moment, print};
use crate::{
    collect::Clock,
    config::{self, silences},
    model::{Cover, Seconds, Silence, Text, Time, Zone},
    rules::Wanted,
};

pub fn run(context: &Context, args: SilenceArgs) -> Result<ExitCode> {
    let (now, zone) = (Clock::system().now(), context.config.zone);
    let lines = match args.end.clone() {
        Some(id) => vec![end(id.trim(), now)?],
        None if args.list => list(context, now)?,
        None => vec![describe(&add(context, args, now)?, zone, now)],
    };
    print(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", Text::from(line.as_str()))))
}

fn add(context: &Context, args: SilenceArgs, now: Time) -> Result<Silence> {
    let Context { patterns, options, config, .. } = context;
    let regions = (!options.region.is_empty()).then(|| format!("region={{{}}}", options.region.join(",")));
    let tags = options.tag.iter().map(|tag| crate::rules::Clause::from(tag.clone()).to_string());
    ensure!(options.profile.is_empty(), "a silence holds for every profile; narrow it with account=ID");
    ensure!(patterns.iter().all(|pattern| !pattern.trim().is_empty()), "a pattern is empty; '*' silences everything");
    let patterns: Vec<Text> = patterns.iter().cloned().chain(regions).chain(tags).map(Text::from).collect();
    Wanted::read(patterns.iter().map(Text::as_str)).map_err(|message| anyhow!(message))?;
    let from = args.from.map_or(Ok(now), |text| moment::ahead("--from", &text, config.zone, now))?;
    let until = from + args.lasting.unwrap_or(0.0) as Seconds;
    ensure!(until > now, "that silence would be over already");
    let silence = Silence {
        id: silences::new_id(&patterns, now),
        patterns,
        rules: args.rule,
        // AWS's clock, which `serve` goes by, may be behind this one.
        from: if from > now { from } else { Time::default() },
        until,
        by: config::user(),
        reason: args.reason.map(Text::from),
    };
    let path = silences::paths().into_iter().next().context("there is no home folder")?;
    silences::save(&path, silence.clone(), now)?;
    if silences::is_service_out_of_reach() {
        complain("the queuewatch service will not see this silence; use sudo, or join the group queuewatch");
    }
    Ok(silence)
}

fn standing(now: Time) -> Result<Vec<(PathBuf, Silence)>> {
    let mut all = Vec::new();
    for path in silences::paths() {
        all.extend(silences::load(&path)?.into_iter().filter(|it| it.until > now).map(|it| (path.clone(), it)));
    }
    Ok(all)
}

fn end(id: &str, now: Time) -> Result<String> {
    let found = standing(now)?.into_iter().find(|(_, silence)| silence.id.eq_ignore_ascii_case(id));
    let (path, silence) =
        found.with_context(|| format!("no silence has the id {id:?}; `silence --list` shows them"))?;
    silences::save(&path, Silence { until: now, ..silence }, now)?;
    Ok(format!("{id} has ended"))
}

fn list(context: &Context, now: Time) -> Result<Vec<String>> {
    let zone = context.config.zone;
    let mut lines: Vec<_> = standing(now)?.iter().map(|(_, silence)| describe(silence, zone, now)).collect();
    lines.extend(context.config.policies.maintenance.iter().map(|it| {
        let until = it.every.as_ref().map(|every| every.end(now, &it.zone));
        let cover = Cover { is_silence: true, until: until.flatten(), by: None, reason: it.reason.clone() };
        let when = if until == Some(None) {
            format!("not now{}", cover.credit())
        } else {
            cover.words(|at| zone.moment(at, now))
        };
        format!("config  {}  {when}", if it.filter.is_empty() { "*".into() } else { it.filter.to_string() })
    }));
    Ok(if lines.is_empty() { vec!["there are no silences".into()] } else { lines })
}

fn describe(silence: &Silence, zone: Zone, now: Time) -> String {
    let Silence { id, from, until, by, reason, .. } = silence.clone();
    let rules = silence.rules.iter().map(|rule| format!("--rule {rule}"));
    let subject: Vec<_> = silence.patterns.iter().map(Text::to_string).chain(rules).collect();
    let from = if from > now { format!("from {} ", zone.moment(from, now)) } else { String::new() };
    let words = Cover { is_silence: true, until: Some(until), by, reason }.words(|at| zone.moment(at, now));
    format!("{id}  {}  {from}{words}", subject.join(" "))
}
