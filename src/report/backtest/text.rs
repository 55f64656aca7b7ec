//! A backtest for people, as plain text or as Markdown.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range};

use super::{Backtest, Page, Record, Sent};
use crate::model::{
    DAY, HOUR, ResourceId, Text, Time, Zone,
    units::{age, dollars, duration, plural},
};

/// The hours of the day in which a page wakes nobody.
const DAYTIME: Range<i8> = 7..22;
/// How many resources or alarms a list names.
const MOST_LISTED: usize = 10;
/// Trouble on this many days is regular.
const REGULAR_DAYS: usize = 3;
/// A silence that is suggested is at most this many hours long.
const LONGEST_SILENCE: i8 = 4;
/// An objective that is suggested is this many times the longest wait.
const HEADROOM: f64 = 1.25;

struct Section {
    title: &'static str,
    lines: Vec<String>,
}

pub fn text(backtest: &Backtest, zone: Zone, is_markdown: bool) -> String {
    let sections = [
        Section { title: "Summary", lines: summary(backtest, zone) },
        Section { title: "By the hour: ! a page, w a warning", lines: calendar(backtest, zone) },
        Section { title: "Pages", lines: backtest.sent.pages.iter().flat_map(|it| page(backtest, it, zone)).collect() },
        Section { title: "CloudWatch alarms", lines: alarms(backtest) },
        Section { title: "Objectives", lines: objectives(backtest, zone) },
        Section { title: "To quiet what is regular", lines: suggestions(backtest, zone) },
        Section { title: "Under the other configuration", lines: differences(backtest, zone) },
        Section { title: "Limits", lines: limits(backtest, zone) },
    ];
    // An indented block keeps names from being read as Markdown.
    let (mark, gap, indent) = if is_markdown { ("## ", "\n", "    ") } else { ("", "", "  ") };
    let write = |Section { title, lines }: &Section| {
        let lines: Vec<_> = lines.iter().map(|line| format!("{indent}{}", Text::from(line.as_str()))).collect();
        format!("{mark}{title}\n{gap}{}", lines.join("\n"))
    };
    sections.iter().filter(|section| !section.lines.is_empty()).map(write).collect::<Vec<_>>().join("\n\n")
}

fn hour(at: Time, zone: Zone) -> i8 {
    zone.time_zone().to_datetime(at.timestamp()).hour()
}

fn moment(at: Time, zone: Zone) -> String {
    zone.format(at, "%a %d %b %R")
}

fn summary(backtest: &Backtest, zone: Zone) -> Vec<String> {
    let Backtest { from, to, sent: Sent { pages, routes }, .. } = backtest;
    let a_day = |count: usize| format!("{:.1} a day", count as f64 * DAY as f64 / (*to - *from).max(1) as f64);
    let at_night = pages.iter().filter(|page| !DAYTIME.contains(&hour(page.at, zone))).count();
    let mut lines = vec![
        format!("From {} to {}. Nothing was sent.", moment(*from, zone), zone.format(*to, "%a %d %b %R %Z")),
        format!("{}, {}, and {at_night} at night.", plural(pages.len(), "page"), a_day(pages.len())),
    ];
    lines.extend(
        routes.iter().map(|(to, sent)| format!("{} to {to}, {}.", plural(sent.len(), "message"), a_day(sent.len()))),
    );
    let unknown: Vec<_> =
        backtest.records.iter().map(|(_, record)| record).filter(|it| it.unknown_seconds > 0).collect();
    if let Some(worst) = unknown.iter().max_by_key(|record| record.unknown_seconds) {
        let (resources, longest) = (plural(unknown.len(), "resource"), duration(worst.unknown_seconds));
        lines.push(format!(
            "Pages may be missing: {resources} could not always be judged, {} for {longest}.",
            worst.label
        ));
    }
    let mut noisy: Vec<_> = backtest.records.iter().filter(|(_, record)| !record.troubles.is_empty()).collect();
    noisy.sort_by_key(|(id, record)| Reverse((backtest.pages_of(id), record.troubles.len())));
    let noise = |(id, record): &(&ResourceId, &Record)| {
        let (pages, warnings) = (plural(backtest.pages_of(id), "page"), plural(record.troubles.len(), "warning"));
        format!("Noisy: {}, with {pages} and {warnings}.", record.label)
    };
    lines.extend(noisy.iter().take(3).map(noise));
    lines
}

fn calendar(backtest: &Backtest, zone: Zone) -> Vec<String> {
    const HOURS: usize = 24;
    let paged: BTreeSet<_> = backtest.sent.pages.iter().map(|page| page.at.floor(HOUR)).collect();
    let warned: BTreeSet<_> =
        backtest.records.iter().flat_map(|(_, record)| &record.troubles).map(|(at, _)| at.floor(HOUR)).collect();
    let first = backtest.from.floor(HOUR);
    let hours: Vec<_> = (0..=(backtest.to - first) / HOUR).map(|index| first + index * HOUR).collect();
    let day = |at: Time| zone.format(at, "%a %d %b");
    let row = |hours: &[Time]| {
        let mut marks = [' '; HOURS];
        for at in hours {
            marks[hour(*at, zone) as usize] = if paged.contains(at) {
                '!'
            } else if warned.contains(at) {
                'w'
            } else {
                '.'
            };
        }
        format!("{}  {}", day(hours[0]), String::from_iter(marks).trim_end())
    };
    let heading = format!("{:12}0     6     12    18", "");
    [heading].into_iter().chain(hours.chunk_by(|a, b| day(*a) == day(*b)).map(row)).collect()
}

fn page(backtest: &Backtest, page: &Page, zone: Zone) -> [String; 2] {
    let lasted = page.ended.map_or("still open".into(), |ended| format!("open for {}", duration(ended - page.at)));
    let alarm = match backtest.first_firing(page) {
        _ if backtest.firings.is_err() => String::new(),
        None => "; no alarm fired".into(),
        Some(first) if first.at < page.at => {
            format!("; alarm {} fired {} sooner", first.alarm, duration(page.at - first.at))
        }
        Some(first) => format!("; alarm {} fired {} later", first.alarm, duration(first.at - page.at)),
    };
    [format!("{}  {}", moment(page.at, zone), page.summary), format!("{:18}{lasted}{alarm}", "")]
}

fn alarms(backtest: &Backtest) -> Vec<String> {
    if let Err(reason) = &backtest.firings {
        return vec![format!("Not compared: {reason}.")];
    }
    let pages = &backtest.sent.pages;
    let both: Vec<_> = pages.iter().filter_map(|page| Some(backtest.first_firing(page)?.at - page.at)).collect();
    let sooner = both.iter().filter(|&&lead| lead > 0).count();
    let tally = format!(
        "Both caught {}, and queuewatch was first in {sooner}. Only queuewatch caught {}.",
        both.len(),
        pages.len() - both.len()
    );
    let needless = backtest.alarms().into_iter().filter(|alarm| alarm.fired > alarm.during_a_page).take(MOST_LISTED);
    let needless = needless.map(|it| {
        format!("{} fired {}, {} with no page.", it.name, plural(it.fired, "time"), it.fired - it.during_a_page)
    });
    [tally].into_iter().chain(needless).collect()
}

fn objectives(backtest: &Backtest, zone: Zone) -> Vec<String> {
    let mut known: Vec<_> = backtest.records.iter().filter_map(|(_, it)| Some((it.objective_met()?, it))).collect();
    known.sort_by(|a, b| a.0.total_cmp(&b.0));
    let missed = |(met, record): &(f64, &Record)| {
        let worst = record.stretches.iter().max_by_key(|stretch| stretch.to - stretch.from)?;
        Some(format!(
            "{:6.2}% within {}  {}; worst from {} for {}, up to {}",
            100.0 * met,
            age(record.objective?),
            record.label,
            moment(worst.from, zone),
            duration(worst.to - worst.from),
            age(worst.peak),
        ))
    };
    let met = known.iter().filter(|(_, record)| record.stretches.is_empty()).count();
    let tally = format!("{met} of {} met theirs in every known minute.", known.len());
    [tally].into_iter().chain(known.iter().filter_map(missed)).collect()
}

fn suggestions(backtest: &Backtest, zone: Zone) -> Vec<String> {
    let suggest = |(id, record): (&ResourceId, &Record)| {
        let days: BTreeSet<_> = record.troubles.iter().map(|(at, _)| zone.format(*at, "%F")).collect();
        let spells = record.troubles.iter().map(|&(began, ended)| (began, ended.unwrap_or(backtest.to)));
        let hours = || spells.clone().flat_map(|(began, ended)| [began, ended]).map(|at| hour(at, zone));
        let is_brief = spells.clone().all(|(began, ended)| ended - began < i64::from(LONGEST_SILENCE) * HOUR);
        let fits = |first: &i8| hours().all(|hour| (hour - first).rem_euclid(24) < LONGEST_SILENCE);
        let choice = format!("match = {:?}", id.name.as_str());
        match hours().find(fits).filter(|_| is_brief) {
            _ if days.len() < REGULAR_DAYS => None,
            Some(first) => {
                let last = (first + hours().map(|hour| (hour - first).rem_euclid(24)).max()? + 1) % 24;
                Some(["[[silence]]".into(), choice, format!("every = \"{first:02}:00-{last:02}:00\"")])
            }
            None => {
                let peak = record.stretches.iter().map(|stretch| stretch.peak).reduce(f64::max)?;
                let key = if id.kind.is_stream() { "iterator_age" } else { "oldest_age" };
                let minutes = (HEADROOM * peak / 60.0).ceil();
                Some(["[[override]]".into(), choice, format!("{key} = {{ warning = \"{minutes}m\" }}")])
            }
        }
    };
    backtest.records.iter().filter_map(suggest).take(MOST_LISTED).flatten().collect()
}

fn differences(backtest: &Backtest, zone: Zone) -> Vec<String> {
    let Some(other) = &backtest.against else { return Vec::new() };
    let lost = backtest.sent.without(other).into_iter().map(|it| ('-', it));
    let mut changes: Vec<_> = lost.chain(other.without(&backtest.sent).into_iter().map(|it| ('+', it))).collect();
    changes.sort_by_key(|(_, it)| it.at);
    let tally = format!("{}, where there were {}.", plural(other.pages.len(), "page"), backtest.sent.pages.len());
    let lines = changes.iter().map(|(sign, it)| format!("{sign} {} {}: {}", moment(it.at, zone), it.to, it.text));
    [tally].into_iter().chain(lines).collect()
}

fn limits(backtest: &Backtest, zone: Zone) -> Vec<String> {
    let mut lines = Vec::new();
    if !backtest.has_live_counts {
        lines.push("History has no live counts, so trouble that lasted a minute or two is missed.".into());
        lines.push("The resources and their settings are today's. Workers' states are unknown.".into());
        lines.push(format!("Reading it cost {}.", dollars(backtest.usd_spent)));
    }
    if backtest.recorded_from < backtest.from {
        lines.push(format!("Objectives are counted from {}.", moment(backtest.recorded_from, zone)));
        lines.push("Beyond 14 days they go by the worst wait of each five minutes, and no pages are known.".into());
    }
    lines
}
