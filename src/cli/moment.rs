//! Reads the time given to a flag such as `--at`.

use anyhow::{Result, anyhow, ensure};
use jiff::{Timestamp, civil, fmt::temporal::DateTimeParser, tz::TimeZone};

use crate::model::{DAY, MINUTE, Seconds, Time, Zone, units::parse_duration};

/// A time with no zone of its own is in `zone`. A time of day is its latest occurrence.
pub fn parse(flag: &str, text: &str, zone: Zone, now: Time) -> Result<Time> {
    let at = any(flag, text, zone, now)?;
    ensure!(now - at <= 14 * DAY, "{flag} can go back 14 days: CloudWatch keeps no older one-minute points");
    Ok(at)
}

/// The same, however long ago.
pub fn any(flag: &str, text: &str, zone: Zone, now: Time) -> Result<Time> {
    let text = text.trim();
    let exact = text.parse::<Timestamp>().ok().map(Time::from);
    // 14:05:30 would also pass for a length of time.
    let length = Some(text.to_lowercase()).filter(|text| !text.contains(':') || text.ends_with("ago"));
    let ago = || Some(now - parse_duration(length?.trim_end_matches("ago")).ok()?);
    let at = match exact.or_else(ago) {
        Some(at) => at,
        None => on_the_clock(text, zone, now).map_err(|error| anyhow!("{flag} {error}"))?,
    };
    ensure!(at <= now, "{flag} {} is in the future", zone.format(at, "%F %R %Z"));
    Ok(at)
}

/// A time that may be to come. A time of day is its next occurrence, unless that was only just now.
pub fn ahead(flag: &str, text: &str, zone: Zone, now: Time) -> Result<Time> {
    const JUST_NOW: Seconds = 15 * MINUTE;
    let text = text.trim();
    let length = Some(text.to_lowercase()).filter(|text| !text.contains(':'));
    let later = || Some(now + parse_duration(length?.trim_start_matches("in ")).ok()?);
    let known = text.parse::<Timestamp>().ok().map(Time::from).or_else(later);
    let known = known.or(text.eq_ignore_ascii_case("now").then_some(now));
    known.map_or_else(|| on_the_clock(text, zone, now + DAY - JUST_NOW).map_err(|error| anyhow!("{flag} {error}")), Ok)
}

fn on_the_clock(text: &str, zone: Zone, now: Time) -> Result<Time> {
    let unreadable =
        || anyhow!("{text:?} is not a time; write 14:05, \"2026-12-30 23:10\", 2026-12-30T23:10:00Z or \"2h ago\"");
    let is_clock = |c: char| c.is_ascii_digit() || c == ':' || c == '.';
    let own_zone = match text.find(':') {
        Some(colon) => text[colon..].trim_start_matches(is_clock),
        None => &text[text.trim_end_matches(char::is_alphabetic).trim_end().len()..],
    };
    let clock = &text[..text.len() - own_zone.len()];
    let zone = if own_zone.is_empty() { zone.time_zone() } else { time_zone(own_zone).ok_or_else(unreadable)? };
    let dated = clock.parse::<civil::DateTime>().ok().or_else(|| {
        let time: civil::Time = format!("{clock:0>5}").parse().ok().filter(|_| clock.contains(':'))?;
        let present = zone.to_datetime(now.timestamp());
        Some(if time <= present.time() { present.date() } else { present.date().yesterday().ok()? }.to_datetime(time))
    });
    let at = zone.to_ambiguous_timestamp(dated.ok_or_else(unreadable)?).unambiguous();
    at.map(Time::from).map_err(|_| {
        anyhow!("{clock} is ambiguous, because the clocks changed around then; give its offset, as in +01:00")
    })
}

/// `Z`, an offset such as `+01:00`, or a name such as `UTC` or `[Europe/Berlin]`.
fn time_zone(text: &str) -> Option<TimeZone> {
    match text.trim_matches([' ', '[', ']']) {
        "Z" | "z" => Some(TimeZone::UTC),
        offset if offset.starts_with(['+', '-']) => DateTimeParser::new().parse_time_zone(offset).ok(),
        name => TimeZone::get(name).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let now = "2026-12-31T10:00:00Z".parse::<Timestamp>()?.into();
        Ok(parse("--at", text, Zone::Utc, now)?.timestamp().to_string())
    }

    #[test]
    fn many_spellings_give_one_moment() {
        let plain = ["8:30", "08:30:00", "08:30z", "08:30 utc", "2026-12-31 08:30", "90m ago", "1.5 Hours"];
        let offset = ["2026-12-31T09:30:00+01:00", "2026-12-31 09:30 +0100", "9:30+01:00", "03:30 -05"];
        for text in plain.into_iter().chain(offset) {
            assert_eq!(read(text).unwrap(), "2026-12-31T08:30:00Z", "{text}");
        }
        assert_eq!(read("2026-12-30 utc").unwrap(), "2026-12-30T00:00:00Z");
        assert_eq!(read("23:10").unwrap(), "2026-12-30T23:10:00Z");
    }

    #[test]
    fn a_time_of_day_ahead_is_its_next_occurrence() {
        let now: Time = "2026-12-31T10:00:00Z".parse::<Timestamp>().unwrap().into();
        let minutes = |text| (ahead("--from", text, Zone::Utc, now).unwrap() - now) / MINUTE;
        assert_eq!(["11:00", "09:00", "9:55", "in 2h", "2027-01-01 10:00"].map(minutes), [60, 1380, -5, 120, 1440]);
    }

    #[test]
    fn what_cannot_be_shown_says_why() {
        let unreadable = ["soon", "5", "8:30 pm", "08:30 UTC+1", "2026-12-31T08:30[Nowhere]"];
        let impossible = [("2027-01-01", "future"), ("20d ago", "14 days")];
        for (text, words) in unreadable.map(|text| (text, "not a time")).into_iter().chain(impossible) {
            assert!(read(text).unwrap_err().to_string().contains(words), "{text}");
        }
    }
}
