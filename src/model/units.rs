//! Numbers as people read them: short, rounded, and with their unit.

use jiff::{Span, SpanRelativeTo};

use super::{DAY, HOUR, MINUTE, Seconds};

const UNKNOWN: &str = "?";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Seconds,
    Count,
    PerSecond,
    BytesPerSecond,
    /// A share from 0 to 1, shown as a percentage.
    Share,
}

impl Unit {
    /// Where a value is set beside its bound, `90s` must not read as `1m`.
    pub fn show_exactly(self, value: f64) -> String {
        const EXACT_UP_TO: f64 = 600.0;
        if self == Self::Seconds && value < EXACT_UP_TO {
            exact_duration(value.round() as Seconds)
        } else {
            self.show(value)
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Seconds => age(value),
            Self::Count => count(value),
            Self::PerSecond => format!("{}/s", count(value)),
            Self::BytesPerSecond => format!("{}B", count(value)),
            Self::Share => percent(value),
        }
    }
}

/// `45s`, `12m`, `3h10m`, `23h`, `2d4h`.
pub fn duration(seconds: Seconds) -> String {
    let pair = |large: Seconds, large_unit: char, small: Seconds, small_unit: char| match seconds % large / small {
        rest if rest == 0 || seconds >= 10 * large => format!("{}{large_unit}", seconds / large),
        rest => format!("{}{large_unit}{rest}{small_unit}", seconds / large),
    };
    match seconds {
        ..MINUTE => format!("{}s", seconds.max(0)),
        MINUTE..HOUR => format!("{}m", seconds / MINUTE),
        HOUR..DAY => pair(HOUR, 'h', MINUTE, 'm'),
        _ => pair(DAY, 'd', HOUR, 'h'),
    }
}

/// A setting, where `90s` must not read as `1m`.
pub fn exact_duration(seconds: Seconds) -> String {
    let units = [(DAY, 'd'), (HOUR, 'h'), (MINUTE, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds != 0 && seconds % size == 0).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / size)
}

/// Reads `5m`, `5 min`, `2 hours`, `1.5h` or `1d12h`, in any letter case.
pub fn parse_duration(text: &str) -> Result<Seconds, String> {
    Some(parse_delay(text)?).filter(|&seconds| seconds > 0).ok_or_else(|| not_a_duration(text))
}

fn not_a_duration(text: &str) -> String {
    format!("{text:?} is not a length of time, such as \"90s\", \"5m\", \"1.5h\" or \"2d\"")
}

/// As [`parse_duration`], and it may be none at all.
pub fn parse_delay(text: &str) -> Result<Seconds, String> {
    let text = text.trim();
    if text.parse::<f64>().is_ok() {
        return Err(format!("{text} has no unit; write it like \"{text}s\", \"{text}m\" or \"{text}h\""));
    }
    if text.split(',').skip(1).any(|after| after.bytes().take_while(u8::is_ascii_digit).count() == 3) {
        return Err(format!("the comma in {text:?} could mean thousands or decimals; leave it out, or write a point"));
    }
    let span =
        text.to_lowercase().parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    span.ok().map(|span| span.as_secs()).filter(|&seconds| seconds >= 0).ok_or_else(|| not_a_duration(text))
}

pub fn age(seconds: f64) -> String {
    if seconds.is_finite() { duration(seconds.round() as Seconds) } else { UNKNOWN.into() }
}

/// A forecast, rounded down to no more precision than it has.
pub fn roughly(seconds: Seconds) -> String {
    match seconds {
        ..MINUTE => "<1m".into(),
        MINUTE..HOUR => format!("~{}", duration(seconds)),
        _ => format!("~{}", duration(seconds - seconds % (10 * MINUTE))),
    }
}

/// `0.03`, `2.5`, `870`, `5.4k`, `90k`, `1.2M`.
pub fn count(value: f64) -> String {
    const LARGEST: f64 = 1e15;
    if value.is_nan() || value.abs() >= LARGEST {
        return UNKNOWN.into();
    }
    if value < 0.0 {
        return format!("-{}", count(-value));
    }
    let scales = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (size, suffix) = scales.into_iter().find(|(size, _)| value >= size * 0.9995).unwrap_or((1.0, ""));
    let scaled = value / size;
    let decimals = match scaled {
        small if small > 0.0 && small < 0.005 => return "<.01".into(),
        ..0.095 => 2,
        ..9.95 => 1,
        _ => 0,
    };
    let digits = format!("{scaled:.decimals$}");
    let digits = if decimals > 0 { digits.trim_end_matches('0').trim_end_matches('.') } else { &digits };
    format!("{digits}{suffix}")
}

/// A rate given per minute, in whichever unit keeps it above one.
pub fn rate(per_minute: f64) -> String {
    match per_minute {
        slow if slow > 0.0 && slow < 60.0 => format!("{}/min", count(slow)),
        _ => Unit::PerSecond.show(per_minute / 60.0),
    }
}

pub fn percent(share: f64) -> String {
    match share {
        _ if !share.is_finite() => UNKNOWN.into(),
        tiny if tiny > 0.0 && tiny < 0.005 => "<1%".into(),
        _ => format!("{:.0}%", share * 100.0),
    }
}

pub fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.095 { format!("${usd:.3}") } else { format!("${usd:.2}") }
}

/// `1 queue`, `2 queues`.
pub fn plural(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_two_units_at_most() {
        let shown = [-5, 45, 750, 11_400, 86_000, 187_200, 1_209_600].map(duration);
        assert_eq!(shown, ["0s", "45s", "12m", "3h10m", "23h", "2d4h", "14d"]);
        assert_eq!([0, 90, 300, 345_600].map(exact_duration), ["0s", "90s", "5m", "4d"]);
    }

    #[test]
    fn a_small_number_never_reads_as_zero() {
        let shown = [0.0, 0.001, 0.03, 2.5, 10.0, 870.0, 999.7, 5_400.0, 90_000.0, 1_200_000.0].map(count);
        assert_eq!(shown, ["0", "<.01", "0.03", "2.5", "10", "870", "1k", "5.4k", "90k", "1.2M"]);
        assert_eq!([0.0, 0.001, 0.8].map(percent), ["0%", "<1%", "80%"]);
    }
}
