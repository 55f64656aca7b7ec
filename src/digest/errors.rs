//! A consumer's error lines, gathered into patterns.

use std::{cmp::Reverse, collections::HashMap};

use crate::model::{LogLines, Text, Time};

/// Lines that agree in this many words are one pattern. What follows is mostly a stack trace.
const COMPARED_WORDS: usize = 24;
/// A word in capitals this long is an id, unless it has a mark in it or is one of these.
const ID_LENGTH: usize = 8;
const LEVELS: [&str; 3] = ["CRITICAL", "EXCEPTION", "EMERGENCY"];

#[derive(Clone)]
pub struct ErrorPattern {
    pub count: usize,
    pub first: Time,
    pub last: Time,
    /// With `#` for each part that differs from line to line.
    pub pattern: String,
    /// The latest line.
    pub example: Text,
}

#[derive(Clone)]
pub struct ErrorLog {
    pub group: Text,
    pub is_cut: bool,
    /// The commonest first.
    pub patterns: Vec<ErrorPattern>,
}

impl ErrorLog {
    pub fn new(group: Text, LogLines { lines, is_cut }: LogLines) -> Self {
        let mut patterns = HashMap::<String, ErrorPattern>::new();
        for (at, line) in lines {
            let pattern = generalised(&line);
            let seen = patterns.entry(pattern.clone()).or_insert_with(|| ErrorPattern {
                count: 0,
                first: at,
                last: at,
                pattern,
                example: Text::default(),
            });
            (seen.count, seen.first, seen.last, seen.example) =
                (seen.count + 1, seen.first.min(at), seen.last.max(at), line);
        }
        let mut patterns: Vec<_> = patterns.into_values().collect();
        patterns.sort_by_cached_key(|it| (Reverse(it.count), it.first, it.pattern.clone()));
        Self { group, is_cut, patterns }
    }
}

/// A line without its times, numbers and ids.
fn generalised(line: &str) -> String {
    let is_variable = |token: &str| {
        token.contains(char::is_numeric)
            || (token.len() >= ID_LENGTH && token.chars().all(|c| c.is_ascii_uppercase()) && !LEVELS.contains(&token))
    };
    let is_mark = |c: char| !(c.is_alphanumeric() || "_-.".contains(c));
    let word = |word: &str| {
        let piece = |piece: &str| {
            let token = piece.trim_end_matches(is_mark);
            if is_variable(token) { format!("#{}", &piece[token.len()..]) } else { piece.into() }
        };
        word.split_inclusive(is_mark).map(piece).collect::<String>()
    };
    // A line often opens with a time and a request id, which say nothing.
    let words = line.split_whitespace().map(word).skip_while(|word| !word.contains(char::is_alphabetic));
    words.take(COMPARED_WORDS).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_that_differ_only_in_times_and_ids_are_one_pattern() {
        let lines = [
            "2027-01-01T10:00:00.120Z\t0b9c1a52-7d3e-4f60\tERROR KeyError: 'currency' in order 551685",
            "Task timed out after 15.00 seconds",
            "QWERTYUI ERROR KeyError: 'currency' in order 7",
        ];
        let log = ErrorLog::new(
            "g".into(),
            LogLines { lines: (10..).map(Time::from).zip(lines.map(Text::from)).collect(), is_cut: false },
        );
        let found: Vec<_> =
            log.patterns.iter().map(|it| (it.count, it.first.epoch_seconds(), it.pattern.as_str())).collect();
        assert_eq!(
            found,
            [(2, 10, "ERROR KeyError: 'currency' in order #"), (1, 11, "Task timed out after # seconds")]
        );
    }
}
