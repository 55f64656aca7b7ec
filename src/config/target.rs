//! `[[target]]`: what is watched, and with whose credentials.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Accounts, TargetConfig,
    values::{Choice, List, Parsed, Region, Typed},
};
use crate::{
    model::Kind,
    rules::{Clause, Pattern, TagFilter},
};

const EVERY_ACCOUNT: [&str; 2] = ["organization", "organisation"];

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "TargetTable")]
#[schemars(inline, with = "TargetTable")]
pub struct Target(TargetConfig);

/// A profile, or a role in many accounts, in one or more Regions.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct TargetTable {
    /// A name, or a glob that makes a target of each profile that fits.
    profile: Option<Typed<Parsed<String>>>,
    /// "organization", or ids and globs on the accounts' names.
    accounts: List<Parsed<Pattern>>,
    /// The name of the role that is assumed in each account.
    role: Option<Typed<Parsed<String>>>,
    regions: List<Region>,
    /// Filters, in which a plain word is a whole name or label. Without any, everything is watched.
    include: List<Parsed<Clause>>,
    exclude: List<Parsed<Pattern>>,
    /// KEY or KEY=GLOB. All must match.
    tags: List<Parsed<TagFilter>>,
    kinds: List<Choice<Kind>>,
}

impl TryFrom<TargetTable> for Target {
    type Error = String;

    fn try_from(table: TargetTable) -> Result<Self, String> {
        let widened = |pattern: Pattern| {
            let is_all = EVERY_ACCOUNT.iter().any(|word| word.eq_ignore_ascii_case(pattern.as_str()));
            if is_all { "*".parse() } else { Ok(pattern) }
        };
        let patterns = table.accounts.0.into_iter().map(widened).collect::<Result<Vec<_>, _>>()?;
        let accounts = match (patterns.is_empty(), table.role) {
            (true, None) => None,
            (true, Some(_)) => return Err("a target with a `role` needs `accounts`".into()),
            (false, None) => return Err("a target with `accounts` needs the `role` to assume in each".into()),
            (false, Some(role)) if role.0.starts_with("arn:") => {
                return Err("`role` is a name, not an ARN, since each account has its own".into());
            }
            (false, Some(role)) => Some(Accounts { patterns, role: role.0.trim_matches('/').into() }),
        };
        Ok(Self(TargetConfig {
            profile: table.profile.map(|profile| profile.0),
            accounts,
            regions: table.regions.0,
            include: table.include.0,
            exclude: table.exclude.0,
            tags: table.tags.0,
            kinds: table.kinds.0,
        }))
    }
}

impl From<Target> for TargetConfig {
    fn from(target: Target) -> Self {
        target.0
    }
}
