use crate::{
    digest::{Digest, Entry},
    rules::Pattern,
};

/// Words that must each be in a name, or start its state, kind, place, verdict or a finding.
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
                let rules: Vec<String> = entry.alerts().map(|cited| cited.finding.rule.words()).collect();
                let words = format!(
                    "{} {} {} {} {}",
                    entry.state,
                    id.kind,
                    digest.place(&entry.resource),
                    entry.words(),
                    rules.join(" ")
                )
                .to_lowercase();
                word.len() >= 2 && words.split(' ').any(|own| own.starts_with(word))
            };
            glob.as_ref()
                .map_or_else(|| id.name.to_lowercase().contains(word) || describes(), |glob| glob.matches(&id.name))
        })
    }
}
