//! Writes the recording that goes with a report of a wrong verdict.

use std::{collections::BTreeSet, io, path::Path, sync::Arc};

use crate::{
    engine::{Engine, Excerpt},
    model::{Prices, Resource, ResourceId, Rule, units::plural},
    recording::Recorder,
};

/// Returns a sentence each on what the file holds. It never overwrites one.
pub fn share(engine: &Engine, id: &ResourceId, path: &Path) -> io::Result<Vec<String>> {
    let snapshot = engine.snapshot();
    let Excerpt { alias, resources, observations } =
        engine.excerpt(id).ok_or_else(|| io::Error::other("it is no longer watched"))?;
    Recorder::create(path, snapshot.mode, snapshot.now)?.append(&observations)?;

    let mut replayed = Engine::new(snapshot.mode, Arc::default(), Prices::default());
    for observation in &observations {
        replayed.apply(observation);
    }
    let rules = |resource: &Resource| -> BTreeSet<Rule> { resource.verdict.alerts().map(|alert| alert.rule).collect() };
    let again = replayed.snapshot().iter().find(|it| it.id.kind == id.kind && it.id.name == alias).map(rules);
    let mut sentences = vec![
        format!("{} holds {} as {alias}, and {}.", path.display(), id.name, plural(resources - 1, "neighbour")),
        "It has their metrics, counts, numeric settings and times. Names and texts are replaced, and tags left out."
            .into(),
        "It has been sent nowhere.".into(),
    ];
    if again != snapshot.get(id).map(rules) {
        sentences
            .push("It gives another verdict under the default settings, so say which thresholds you have set.".into());
    }
    Ok(sentences)
}
