//! The files of one recording: `night.jsonl.gz` goes on in `night-2.jsonl.gz`, and that in `night-3.jsonl.gz`.

use std::path::{Path, PathBuf};

/// What comes before and after the number in their names.
pub struct Parts {
    folder: PathBuf,
    stem: String,
    extensions: String,
}

impl Parts {
    /// From the path of one of them, and its number.
    pub fn of(path: &Path, part: u32) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (stem, extensions) = name.split_at(name.find('.').unwrap_or(name.len()));
        let stem = stem.strip_suffix(&format!("-{part}")).filter(|_| part > 1).unwrap_or(stem);
        Self { folder: path.parent().unwrap_or(path).into(), stem: stem.into(), extensions: extensions.into() }
    }

    pub fn path(&self, part: u32) -> PathBuf {
        let number = if part > 1 { format!("-{part}") } else { String::new() };
        self.folder.join(format!("{}{number}{}", self.stem, self.extensions))
    }

    /// The numbers that files have, in order. Some may have been pruned, and some may be no part of the recording.
    pub fn existing(&self) -> Vec<u32> {
        let number = |name: &str| match name.strip_prefix(&self.stem)?.strip_suffix(&self.extensions)? {
            "" => Some(1),
            number => number.strip_prefix('-')?.parse().ok().filter(|&part| part > 1),
        };
        let files = std::fs::read_dir(Path::new(".").join(&self.folder)).into_iter().flatten().flatten();
        let mut parts: Vec<u32> = files.filter_map(|file| number(file.file_name().to_str()?)).collect();
        parts.sort_unstable();
        parts
    }
}
