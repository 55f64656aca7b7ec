//! Where `serve` sends its messages, and which.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use strum::{Display, EnumIter};

use super::values::{Choice, List, Parsed, Typed};
use crate::{
    model::Severity,
    rules::{Clause, Filter, TagFilter},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    PagerDuty,
    Slack,
    Webhook,
}

/// A key or a URL. No message ever repeats one.
#[derive(Clone, PartialEq)]
pub enum Secret {
    Written(String),
    InVariable(String),
}

impl Secret {
    fn either(written: Option<String>, variable: Option<String>) -> Result<Option<Self>, &'static str> {
        match (written, variable) {
            (Some(_), Some(_)) => Err("give a route's key or URL once: in the file, or by the name of a variable"),
            (written, variable) => Ok(written
                .map(Self::Written)
                .or(variable.map(|name| Self::InVariable(name.trim().trim_start_matches('$').into())))),
        }
    }

    pub fn reveal(&self) -> Result<String, String> {
        let text = match self {
            Self::Written(text) => Some(text.clone()),
            Self::InVariable(name) => std::env::var(name).ok(),
        };
        text.map(|text| text.trim().to_owned())
            .filter(|text| !text.is_empty())
            .ok_or_else(|| format!("{self:?} is empty or not set"))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A key or a token can look like a name, but has no underscores between capitals.
        let is_name = |name: &str| {
            name.contains('_') && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        };
        match self {
            Self::InVariable(name) if is_name(name) => write!(f, "the variable {name}"),
            Self::InVariable(_) => f.write_str("its variable (key_env and url_env take a name, not the secret itself)"),
            Self::Written(_) => f.write_str("its key or URL"),
        }
    }
}

/// Where a route leads. Routes that share one send each message once.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub service: Service,
    pub url: Secret,
    /// PagerDuty's integration key.
    pub key: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "RouteTable")]
#[schemars(inline, with = "RouteTable")]
pub struct Route {
    pub address: Address,
    pub at_least: Severity,
    pub filter: Filter,
}

/// Where `serve` sends one message for each incident.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RouteTable {
    to: Typed<Choice<Service>>,
    /// The webhook's URL, or another address for PagerDuty.
    url: Option<String>,
    /// The environment variable that holds the URL.
    url_env: Option<String>,
    /// PagerDuty's integration key.
    key: Option<String>,
    /// The environment variable that holds the key.
    key_env: Option<String>,
    /// "warning" or "critical". By default PagerDuty gets only what is critical, and the others get warnings too.
    at_least: Option<Typed<Choice<Severity>>>,
    /// Filters, in which a plain word is a whole name or label.
    #[serde(default, rename = "match")]
    clauses: List<Parsed<Clause>>,
    /// KEY or KEY=GLOB. All must match.
    #[serde(default)]
    tags: List<Parsed<TagFilter>>,
}

const PAGERDUTY_URL: &str = "https://events.pagerduty.com/v2/enqueue";

impl TryFrom<RouteTable> for Route {
    type Error = &'static str;

    fn try_from(table: RouteTable) -> Result<Self, Self::Error> {
        let (service, is_pager) = (table.to.0, table.to.0 == Service::PagerDuty);
        let url = Secret::either(table.url, table.url_env)?.or(is_pager.then(|| Secret::Written(PAGERDUTY_URL.into())));
        let url = url.ok_or("this route needs `url_env` or `url`")?;
        if let Secret::Written(url) = &url {
            parse_url(url.trim())?;
        }
        let key = Secret::either(table.key, table.key_env)?;
        if key.is_some() != is_pager {
            return Err(if is_pager {
                "a route to PagerDuty needs `key_env` or `key`"
            } else {
                "only a route to PagerDuty takes a key"
            });
        }
        let usual = if is_pager { Severity::Critical } else { Severity::Warning };
        Ok(Self {
            address: Address { service, url, key },
            // A finding of less than a warning is no alert.
            at_least: table.at_least.map_or(usual, |severity| severity.0.max(Severity::Warning)),
            filter: table.clauses.0.into_iter().chain(table.tags.0.into_iter().map(Clause::from)).collect(),
        })
    }
}

pub fn parse_url(text: &str) -> Result<http::Uri, &'static str> {
    let url = text.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    url.filter(|url| url.host().is_some_and(|host| !host.is_empty()))
        .ok_or("a route's URL starts with https or http and a host, and has no spaces")
}
