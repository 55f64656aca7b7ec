//! Values as people type them.

use std::{borrow::Cow, fmt::Display, marker::PhantomData, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use strum::IntoEnumIterator;

use super::document::with_suggestion;
use crate::model::units;

/// One way of reading a typed value.
pub trait Form {
    type Value;
    const EXAMPLE: &'static str;

    fn read(text: &str) -> Result<Self::Value, String>;

    fn schema() -> Schema {
        json_schema!({ "type": ["string", "number"], "examples": [Self::EXAMPLE] })
    }
}

/// A value in a file, read by a [`Form`] whether or not it was quoted.
pub struct Typed<F: Form>(pub F::Value);

impl<'de, F: Form> Deserialize<'de> for Typed<F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            toml::Value::Array(_) | toml::Value::Table(_) => {
                return Err(D::Error::custom(format!("expected one value, such as {:?}", F::EXAMPLE)));
            }
            other => other.to_string(),
        };
        F::read(text.trim()).map(Self).map_err(D::Error::custom)
    }
}

impl<F: Form> JsonSchema for Typed<F> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        F::EXAMPLE.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        F::schema()
    }
}

/// One value, or a list of them.
pub struct List<F: Form>(pub Vec<F::Value>);

impl<F: Form> Default for List<F> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, F: Form> Deserialize<'de> for List<F> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match toml::Value::deserialize(deserializer)? {
            toml::Value::Array(items) => items,
            item => vec![item],
        };
        let read = |item| {
            Typed::<F>::deserialize(item)
                .map(|typed| typed.0)
                .map_err(|error: toml::de::Error| D::Error::custom(error.message()))
        };
        items.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl<F: Form> JsonSchema for List<F> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        F::EXAMPLE.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [F::schema(), { "type": "array", "items": F::schema() }] })
    }
}

/// Seconds.
pub struct Age;

impl Form for Age {
    type Value = f64;
    const EXAMPLE: &'static str = "5m";

    fn read(text: &str) -> Result<f64, String> {
        units::parse_duration(text).map(|seconds| seconds as f64)
    }
}

pub struct NamedZone;

impl Form for NamedZone {
    type Value = jiff::tz::TimeZone;
    const EXAMPLE: &'static str = "Europe/Paris";

    fn read(text: &str) -> Result<Self::Value, String> {
        let zone = text.parse().map(crate::model::Zone::time_zone).or_else(|_| jiff::tz::TimeZone::get(text));
        zone.map_err(|_| format!("{text:?} is not a time zone that this host knows, such as {:?}", Self::EXAMPLE))
    }
}

/// Seconds, which may be none.
pub struct Delay;

impl Form for Delay {
    type Value = f64;
    const EXAMPLE: &'static str = "5m";

    fn read(text: &str) -> Result<f64, String> {
        units::parse_delay(text).map(|seconds| seconds as f64)
    }
}

/// From 0 to 1.
pub struct Share;

impl Form for Share {
    type Value = f64;
    const EXAMPLE: &'static str = "80%";

    fn read(text: &str) -> Result<f64, String> {
        let Some(percent) = text.strip_suffix('%') else {
            return Err(format!("{text:?} is ambiguous without a % sign; write it like \"80%\""));
        };
        let share = percent
            .trim()
            .parse::<f64>()
            .ok()
            .map(|percent| percent / 100.0)
            .filter(|share| (0.0..=1.0).contains(share));
        share.ok_or_else(|| format!("{text:?} is not a share between 0% and 100%"))
    }
}

pub struct Count;

impl Form for Count {
    type Value = f64;
    const EXAMPLE: &'static str = "1";

    fn read(text: &str) -> Result<f64, String> {
        let count = text.replace('_', "").parse::<f64>().ok().filter(|count| *count >= 1.0 && count.fract() == 0.0);
        count.ok_or_else(|| format!("{text:?} is not a whole number of 1 or more, written without separators"))
    }
}

pub struct Dollars;

impl Form for Dollars {
    type Value = f64;
    const EXAMPLE: &'static str = "5";

    fn read(text: &str) -> Result<f64, String> {
        let dollars = text.trim_matches('$').trim().parse::<f64>().ok().filter(|dollars| (0.0..1e9).contains(dollars));
        dollars.ok_or_else(|| format!("{text:?} is not an amount in dollars, such as 5 or 0.50"))
    }
}

pub struct Budget;

impl Form for Budget {
    type Value = f64;
    const EXAMPLE: &'static str = "5";

    fn read(text: &str) -> Result<f64, String> {
        Some(Dollars::read(text)?)
            .filter(|&dollars| dollars >= 0.01)
            .ok_or_else(|| "the budget must be at least 0.01 dollars a day".into())
    }
}

pub struct Switch;

impl Form for Switch {
    type Value = bool;
    const EXAMPLE: &'static str = "true";

    fn read(text: &str) -> Result<bool, String> {
        match text.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(format!("{text:?} is neither true nor false")),
        }
    }

    fn schema() -> Schema {
        json_schema!({ "type": "boolean" })
    }
}

pub struct Region;

impl Form for Region {
    type Value = String;
    const EXAMPLE: &'static str = "eu-west-1";

    fn read(text: &str) -> Result<String, String> {
        let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_name.then(|| text.to_lowercase()).ok_or_else(|| format!("{text:?} is not one Region, such as \"eu-west-1\""))
    }
}

/// Any type that reads itself from text.
pub struct Parsed<T>(PhantomData<T>);

impl<T: FromStr<Err: Display>> Form for Parsed<T> {
    type Value = T;
    const EXAMPLE: &'static str = "text";

    fn read(text: &str) -> Result<T, String> {
        text.parse().map_err(|error: T::Err| error.to_string())
    }

    fn schema() -> Schema {
        json_schema!({ "type": "string" })
    }
}

/// One of an enum's names, in any letter case, with hyphens or underscores.
pub struct Choice<T>(PhantomData<T>);

impl<T: IntoEnumIterator + Display> Form for Choice<T> {
    type Value = T;
    const EXAMPLE: &'static str = "name";

    fn read(text: &str) -> Result<T, String> {
        let plain = |name: &str| name.to_lowercase().replace(['_', ' '], "-");
        T::iter()
            .find(|choice| plain(&choice.to_string()) == plain(text))
            .ok_or_else(|| unknown("value", text, T::iter()))
    }

    fn schema() -> Schema {
        json_schema!({ "enum": T::iter().map(|choice| choice.to_string()).collect::<Vec<_>>() })
    }
}

pub fn unknown(noun: &str, typed: &str, choices: impl Iterator<Item: Display>) -> String {
    let choices: Vec<String> = choices.map(|choice| format!("`{choice}`")).collect();
    with_suggestion(&format!("unknown {noun} `{typed}`, expected one of {}", choices.join(", ")))
}
