use crate::{
    digest::{Digest, Entry},
    rules::Pattern,
};

/// Words that must each be in a name, or start its state, kind, place or verdict.
pub struct Filter(Vec<(String, Option<Pattern>)>);

impl Filter {
    pub fn new(text: &str) -> Self {
        let glob = |word: &str| word.contains(['*', '?', '[']).then(|| Pattern::loose(word).ok()).flatten();
        Self(text.split_whitespace().map(|word| (word.to_lowercase(), glob(word))).collect())
    }

    pub fn admits(&self, digest: &Digest, entry: &Entry) -> bool {
        let id = &entry.resource.id;
        self.0.iter().all(|(word, glob)| {
            let describes = || {
                let words = format!("{} {} {} {}", entry.state, id.kind, digest.place(&entry.resource), entry.words())
                    .to_lowercase();
                word.len() >= 2 && words.split(' ').any(|own| own.starts_with(word))
            };
            glob.as_ref()
                .map_or_else(|| id.name.to_lowercase().contains(word) || describes(), |glob| glob.matches(&id.name))
        })
    }
}
