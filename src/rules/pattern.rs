use std::{fmt, str::FromStr};

use globset::{GlobBuilder, GlobMatcher};

/// A glob on resource names, in any letter case.
#[derive(Clone, Debug)]
pub struct Pattern {
    text: String,
    glob: GlobMatcher,
}

impl Pattern {
    /// As typed on the command line, where a plain word matches anywhere in a name.
    pub fn loose(text: &str) -> Result<Self, String> {
        let is_glob = text.contains(['*', '?', '[', '{']);
        let glob = if is_glob { text.into() } else { format!("*{}*", globset::escape(text)) };
        Self::new(text, &glob)
    }

    fn new(text: &str, glob: &str) -> Result<Self, String> {
        let glob = GlobBuilder::new(glob).case_insensitive(true).build();
        let glob = glob.map_err(|error| format!("{text:?} is not a valid pattern: {}", error.kind()))?;
        Ok(Self { text: text.into(), glob: glob.compile_matcher() })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        self.glob.is_match(name)
    }
}

/// As written in a file, where a plain word is a whole name.
impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::new(text, text.trim())
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_word_is_a_part_when_typed_and_a_whole_name_in_a_file() {
        assert!(Pattern::loose("Order").unwrap().matches("eu-orders-dlq"));
        assert!(!Pattern::loose("order*").unwrap().matches("eu-orders"));
        assert!(!"orders".parse::<Pattern>().unwrap().matches("orders-dlq"));
    }

    #[test]
    fn a_bad_pattern_says_why() {
        assert!(Pattern::loose("a[").unwrap_err().contains("unclosed character class"));
    }
}
