//! Reads a TOML file, and says where it is wrong.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use crate::model::Text;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct FileError {
    path: PathBuf,
    line: Option<usize>,
    message: Text,
    pub is_damaged: bool,
}

impl FileError {
    pub(super) fn new(path: &Path, message: impl std::fmt::Display) -> Self {
        Self { path: path.into(), line: None, message: message.to_string().into(), is_damaged: false }
    }

    pub(super) fn damaged(self) -> Self {
        Self { is_damaged: true, ..self }
    }

    /// Points at the line on which byte `offset` of `text` falls.
    pub(super) fn at(self, text: &str, offset: usize) -> Self {
        Self { line: Some(line_of(text, offset)), ..self }
    }
}

fn line_of(text: &str, offset: usize) -> usize {
    text.get(..offset).unwrap_or(text).matches('\n').count() + 1
}

pub fn read(path: &Path) -> Result<String, FileError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| FileError::new(path, error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(FileError::new(path, "the file is over the limit of 1 MB"));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (_, _, true) => Err(FileError::new(path, "the file is not UTF-8 text; save it as UTF-8")),
        (text, ..) => Ok(text.into_owned()),
    }
}

pub fn parse<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T, FileError> {
    toml::from_str(text).map_err(|error| {
        let line = error.span().map(|span| line_of(text, span.start));
        let source = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
        let hint = match source {
            _ if source.contains(['“', '”', '‘', '’']) => " (the line has curly quotes; use straight ones)",
            _ if source.contains('\u{a0}') => " (the line has a non-breaking space; use a plain one)",
            _ if error.message().ends_with("expected a sequence") && source.starts_with('[') => {
                " (this table takes double brackets, as [[target]] and [[route]] do)"
            }
            _ if error.message().ends_with("expected a sequence") => {
                " (write a list, as in [\"curl\", \"-d\", \"@-\"])"
            }
            _ => "",
        };
        FileError {
            line,
            ..FileError::new(path, format!("{}{hint}", with_suggestion(&without_secrets(error.message()))))
        }
    })
}

/// A value of the wrong type or in the wrong place can be a key or a webhook's URL, and `check` prints its errors.
fn without_secrets(message: &str) -> String {
    let is_quoting = message.starts_with("invalid type: string \"");
    match message.rsplit_once("\", expected ").filter(|_| is_quoting) {
        Some((_, expected)) => format!("invalid type: string, expected {expected}"),
        None => Text::without_urls(message),
    }
}

/// Shortens serde's "unknown field `x`, expected one of `a`, `b`" to the nearest of them, if one is near.
pub fn with_suggestion(message: &str) -> String {
    let Some((complaint, choices)) = message.split_once(", expected ").filter(|_| message.starts_with("unknown "))
    else {
        return message.into();
    };
    let typed = complaint.split('`').nth(1).unwrap_or_default().to_lowercase();
    let scored = choices.split('`').skip(1).step_by(2).map(|choice| (strsim::jaro_winkler(&typed, choice), choice));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.8 => {
            format!("{}; did you mean `{nearest}`?", complaint.replace("field", "key"))
        }
        _ => message.replacen("field", "key", 1),
    }
}
