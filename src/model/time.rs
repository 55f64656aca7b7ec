use std::ops::{Add, Sub};

use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

pub type Seconds = i64;

pub const MINUTE: Seconds = 60;
pub const HOUR: Seconds = 60 * MINUTE;
pub const DAY: Seconds = 24 * HOUR;

/// Whole seconds since the Unix epoch. Every value is a valid date, so arithmetic cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "i64")]
pub struct Time(i64);

impl Time {
    /// The start of the year 9999.
    const LAST: i64 = 253_370_764_800;

    pub fn epoch_seconds(self) -> i64 {
        self.0
    }

    pub fn floor(self, period: Seconds) -> Self {
        Self(self.0 - self.0 % period.max(1))
    }

    /// The time since `earlier`, or zero if a clock has stepped back past it.
    pub fn since(self, earlier: Self) -> Seconds {
        (self - earlier).max(0)
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_second(self.0).unwrap_or_default()
    }
}

impl From<i64> for Time {
    fn from(epoch_seconds: i64) -> Self {
        Self(epoch_seconds.clamp(0, Self::LAST))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        timestamp.as_second().into()
    }
}

impl Add<Seconds> for Time {
    type Output = Self;

    fn add(self, seconds: Seconds) -> Self {
        self.0.saturating_add(seconds).into()
    }
}

impl Sub<Seconds> for Time {
    type Output = Self;

    fn sub(self, seconds: Seconds) -> Self {
        self.0.saturating_sub(seconds).into()
    }
}

impl Sub for Time {
    type Output = Seconds;

    fn sub(self, earlier: Self) -> Seconds {
        self.0 - earlier.0
    }
}

/// The zone that times are shown and read in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Zone {
    #[default]
    Utc,
    Local,
}

impl Zone {
    pub fn time_zone(self) -> TimeZone {
        if self == Self::Local { TimeZone::system() } else { TimeZone::UTC }
    }

    pub fn format(self, time: Time, format: &str) -> String {
        time.timestamp().to_zoned_datetime(self.time_zone()).strftime(format).to_string()
    }

    /// `13:17 UTC`, with the date unless it is within half a day of `now`.
    pub fn moment(self, time: Time, now: Time) -> String {
        self.format(time, if (now - time).abs() < 12 * HOUR { "%H:%M %Z" } else { "%b %-d %H:%M %Z" })
    }
}
