//! Which of the listed resources the user wants watched.

use std::{collections::BTreeMap, str::FromStr};

use crate::{
    model::{ResourceId, Text},
    rules::Pattern,
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    /// Everything, if empty.
    pub include: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    /// All must match.
    pub tags: Vec<TagFilter>,
    /// Given by URL or ARN, and watched without being listed.
    pub named: Vec<ResourceId>,
}

impl Selection {
    pub fn admits(&self, name: &str) -> bool {
        let matches = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }

    pub fn admits_tags(&self, tags: &BTreeMap<Text, Text>) -> bool {
        self.tags.iter().all(|filter| filter.matches(tags))
    }

    pub fn is_partial(&self) -> bool {
        *self != Self::default()
    }
}

/// `KEY`, or `KEY=PATTERN`.
#[derive(Clone, Debug, PartialEq)]
pub struct TagFilter {
    key: String,
    value: Pattern,
}

impl TagFilter {
    fn matches(&self, tags: &BTreeMap<Text, Text>) -> bool {
        tags.iter().any(|(key, value)| key.eq_ignore_ascii_case(&self.key) && self.value.matches(value))
    }
}

impl FromStr for TagFilter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').unwrap_or((text, "*"));
        if key.trim().is_empty() {
            return Err("a tag is written KEY or KEY=VALUE".into());
        }
        Ok(Self { key: key.trim().into(), value: value.parse()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tag_must_match() {
        let selection =
            Selection { tags: ["team=pay*", "prod"].map(|tag| tag.parse().unwrap()).into(), ..Selection::default() };
        let admits =
            |tags: &[(&str, &str)]| selection.admits_tags(&tags.iter().map(|&(k, v)| (k.into(), v.into())).collect());
        assert!(admits(&[("Team", "payments"), ("prod", "")]));
        assert!(!admits(&[("team", "payments")]) && !admits(&[("team", "search"), ("prod", "1")]));
    }
}
