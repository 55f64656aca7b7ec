use std::{borrow::Borrow, fmt, ops::Deref};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// Text from outside the program, made safe to print: one bounded line with no control characters.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "SmolStr")]
pub struct Text(SmolStr);

impl Text {
    const MAX_CHARS: usize = 2048;

    /// A webhook's URL is its password.
    pub fn without_urls(text: &str) -> String {
        text.split(' ').map(|word| if word.contains("://") { "(a URL)" } else { word }).collect::<Vec<_>>().join(" ")
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Controls move the cursor; line separators and bidirectional overrides rearrange what follows them.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl From<SmolStr> for Text {
    fn from(raw: SmolStr) -> Self {
        if raw.len() <= Self::MAX_CHARS && !raw.contains(is_active) {
            return Self(raw);
        }
        Self(raw.chars().take(Self::MAX_CHARS).map(|c| if is_active(c) { ' ' } else { c }).collect())
    }
}

impl From<&str> for Text {
    fn from(raw: &str) -> Self {
        SmolStr::new(raw).into()
    }
}

impl From<String> for Text {
    fn from(raw: String) -> Self {
        SmolStr::from(raw).into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_returns_become_spaces() {
        assert_eq!(Text::from("a\x1b[2J\r\nb\u{9b}\u{202e}é").as_str(), "a [2J  b  é");
    }

    #[test]
    fn stored_text_is_cleaned_too() {
        let text: Text = serde_json::from_str(r#""\u001b]0;title\u0007""#).unwrap();
        assert_eq!(text.as_str(), " ]0;title ");
    }
}
