//! The silences of the configuration, and the times at which they come round.

use std::str::FromStr;

use jiff::{Span, civil::Weekday, tz::TimeZone};

use super::Filter;
use crate::model::{DAY, HOUR, MINUTE, Rule, Seconds, Text, Time};

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// The fewest letters that name a weekday.
const SHORT_NAME: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Maintenance {
    pub filter: Filter,
    /// All, if empty.
    pub rules: Vec<Rule>,
    /// Always, if `None`.
    pub every: Option<Recurrence>,
    pub zone: TimeZone,
    pub reason: Option<Text>,
}

/// As in `Mon-Fri 19:00-07:00`. The days are those on which it begins.
#[derive(Clone, Debug, PartialEq)]
pub struct Recurrence {
    days: Vec<Weekday>,
    /// On the clock, from the midnight that begins such a day.
    from: Seconds,
    until: Seconds,
}

impl Recurrence {
    /// The end of the stretch that `now` is in, if it is in one.
    pub fn end(&self, now: Time, zone: &TimeZone) -> Option<Time> {
        let today = zone.to_datetime(now.timestamp()).date();
        let mut days = [Some(today), today.yesterday().ok()].into_iter().flatten();
        days.find_map(|day| {
            let at = |seconds: Seconds| {
                let on_the_clock = day.at(0, 0, 0, 0).checked_add(Span::new().seconds(seconds)).ok()?;
                zone.to_timestamp(on_the_clock).ok().map(Time::from)
            };
            let stretch = at(self.from)?..at(self.until)?;
            (self.days.contains(&day.weekday()) && stretch.contains(&now)).then_some(stretch.end)
        })
    }
}

impl FromStr for Recurrence {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.to_lowercase().replace(['–', '—'], "-");
        let (days, times) = plain.split_at(plain.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let read = || {
            let (from, until) = times.split_once('-')?;
            let (from, until) = (time_of_day(from).filter(|&from| from < DAY)?, time_of_day(until)?);
            let until = if until > from { until } else { until + DAY };
            Some(Self { days: weekdays(days)?, from, until })
        };
        read().ok_or_else(|| {
            format!("{text:?} is not like \"Sun 22:00-23:00\", \"Mon-Fri 19:00-07:00\" or \"02:00-03:00\"")
        })
    }
}

fn time_of_day(text: &str) -> Option<Seconds> {
    let (hours, minutes) = text.trim().split_once(':')?;
    let [hours, minutes] = [hours, minutes].map(|part| part.parse::<u8>().ok().map(Seconds::from));
    Some(hours? * HOUR + minutes.filter(|&minutes| minutes < HOUR / MINUTE)? * MINUTE).filter(|&time| time <= DAY)
}

fn weekdays(text: &str) -> Option<Vec<Weekday>> {
    let named = |name: &str| {
        let index = WEEKDAYS.iter().position(|day| name.trim().len() >= SHORT_NAME && day.starts_with(name.trim()))?;
        Weekday::from_monday_zero_offset(index as i8).ok()
    };
    let run = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let (first, last) = (named(first)?, named(last)?);
        Some(first.cycle_forward().take(last.since(first) as usize + 1))
    };
    let text = if text.trim().is_empty() { "mon-sun" } else { text };
    Some(text.split(',').map(run).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn end(every: &str, now: &str) -> Option<String> {
        let paris = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = now.parse::<Timestamp>().unwrap().into();
        every.parse::<Recurrence>().unwrap().end(now, &paris).map(|end| end.timestamp().to_string())
    }

    #[test]
    fn a_night_belongs_to_the_day_on_which_it_begins() {
        assert_eq!(end("Mon-Fri 19:00-07:00", "2027-01-02T05:00Z").unwrap(), "2027-01-02T06:00:00Z");
        assert_eq!(end("Mon-Fri 19:00-07:00", "2027-01-04T05:00Z"), None);
        assert_eq!(end("saturday, Sun 0:00 – 24:00", "2027-01-03T12:00Z").unwrap(), "2027-01-03T23:00:00Z");
    }

    #[test]
    fn it_keeps_to_the_clock_when_that_changes() {
        assert_eq!(end("01:00-04:00", "2027-03-28T00:30Z").unwrap(), "2027-03-28T02:00:00Z");
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in ["Sun", "S 22:00-23:00", "22-23", "25:00-26:00", "Sun 10:60-11:00", ""] {
            assert!(text.parse::<Recurrence>().is_err(), "{text}");
        }
    }
}
