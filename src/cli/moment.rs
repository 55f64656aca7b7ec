//! Reads the time given to `--at`.

use anyhow::{Result, anyhow, ensure};
use jiff::{Timestamp, civil};

use crate::model::{DAY, Time, Zone, units::parse_duration};

/// A time with no zone of its own is in `zone`. A time of day is its latest occurrence.
pub fn parse(text: &str, zone: Zone, now: Time) -> Result<Time> {
    let text = text.trim().to_uppercase();
    let (civil_text, zone) = text
        .strip_suffix("UTC")
        .or(text.strip_suffix('Z'))
        .map_or((text.as_str(), zone), |rest| (rest.trim(), Zone::Utc));
    let in_zone = |at: civil::DateTime| zone.time_zone().to_ambiguous_timestamp(at).unambiguous().ok().map(Time::from);
    let today = zone.time_zone().to_datetime(now.timestamp()).date();
    let time_of_day = || {
        let time: civil::Time = format!("{civil_text:0>5}").parse().ok().filter(|_| civil_text.contains(':'))?;
        in_zone(today.to_datetime(time))
            .filter(|&at| at <= now)
            .or_else(|| in_zone(today.yesterday().ok()?.to_datetime(time)))
    };
    let at = match (text.parse::<Timestamp>(), civil_text.parse::<civil::DateTime>()) {
        (Ok(exact), _) => Some(exact.into()),
        (_, Ok(dated)) => Some(
            in_zone(dated)
                .ok_or_else(|| anyhow!("the clocks changed around {civil_text}; give its offset, as in +01:00"))?,
        ),
        _ => time_of_day().or_else(|| Some(now - parse_duration(text.trim_end_matches("AGO")).ok()?)),
    };
    let at = at.ok_or_else(|| {
        anyhow!("--at {text:?} is not a time; write 14:05, \"2026-12-30 23:10\", 2026-12-30T23:10:00Z or \"2h ago\"")
    })?;
    ensure!(at <= now, "--at {} is in the future", zone.format(at, "%F %R %Z"));
    ensure!(now - at <= 14 * DAY, "--at can go back 14 days: CloudWatch keeps no older one-minute points");
    Ok(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let now = "2026-12-31T10:00:00Z".parse::<Timestamp>()?.into();
        Ok(parse(text, Zone::Utc, now)?.timestamp().to_string())
    }

    #[test]
    fn many_spellings_give_one_moment() {
        for text in ["8:30", "08:30 utc", "2026-12-31 08:30", "2026-12-31T09:30:00+01:00", "90m ago", "1.5 hours"] {
            assert_eq!(read(text).unwrap(), "2026-12-31T08:30:00Z", "{text}");
        }
        assert_eq!(read("23:10").unwrap(), "2026-12-30T23:10:00Z");
    }

    #[test]
    fn what_cannot_be_shown_says_why() {
        for (text, words) in
            [("2027-01-01", "future"), ("20d ago", "14 days"), ("soon", "not a time"), ("5", "not a time")]
        {
            assert!(read(text).unwrap_err().to_string().contains(words), "{text}");
        }
    }
}
