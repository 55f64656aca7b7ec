//! One resource and its neighbours, as a recording that names nothing.

use std::{collections::BTreeSet, sync::Arc};

use super::Engine;
use crate::{
    model::{Aspect, Endpoint, Fact, Observation, Read, ResourceId, Text},
    stored::{self, Aliases, Anonymous, Format},
};

/// A DLQ can have hundreds of sources. Those in the worst state are kept.
const MOST_NEIGHBOURS: usize = 12;

pub struct Excerpt {
    /// What the resource is called in it.
    pub alias: Text,
    pub resources: usize,
    pub observations: Vec<Observation>,
}

impl Engine {
    pub fn excerpt(&self, id: &ResourceId) -> Option<Excerpt> {
        let subject = self.snapshot.get(id)?;
        let links = subject.upstream.iter().chain(&subject.downstream);
        let mut neighbours: Vec<_> = links.filter_map(|link| self.snapshot.get(&link.other)).collect();
        neighbours.sort_by_key(|neighbour| std::cmp::Reverse(neighbour.verdict.state));
        neighbours.truncate(MOST_NEIGHBOURS);

        let mut aliases = Aliases::default();
        let alias = aliases.name(id, subject.is_dead_letter_queue());
        for neighbour in &neighbours {
            aliases.name(&neighbour.id, neighbour.is_dead_letter_queue());
        }
        let kept: BTreeSet<_> = neighbours.iter().map(|neighbour| &neighbour.id).chain([id]).collect();
        let mut observations = self.narrowed(id, &kept).restate();
        observations
            .extend(self.snapshot.is_finished.then_some(Observation { at: self.snapshot.now, fact: Fact::Finished }));
        let anonymous = |observation: &Observation| {
            let mut stored = stored::Observation::of(observation);
            stored.anonymise(&mut aliases);
            stored.open()
        };
        Some(Excerpt { alias, resources: kept.len(), observations: observations.iter().map(anonymous).collect() })
    }

    fn narrowed(&self, subject: &ResourceId, kept: &BTreeSet<&ResourceId>) -> Self {
        let mut engine = self.clone();
        engine.inherited.clear();
        let snapshot = &mut engine.snapshot;
        snapshot.resources.retain(|id, _| kept.contains(id));
        // A week by the minute is large, and only the subject's verdict needs it.
        for (_, neighbour) in snapshot.resources.iter_mut().filter(|(id, _)| *id != subject) {
            let neighbour = Arc::make_mut(neighbour);
            neighbour.earlier_traffic = None;
            neighbour.reads[Aspect::EarlierTraffic as usize] = Read::default();
        }
        snapshot.quiet = Arc::default();
        snapshot.incidents = Arc::default();
        for target in &mut snapshot.targets {
            target.lookups.clear();
        }
        for attachments in &mut engine.attachments {
            Arc::make_mut(&mut attachments.mappings).retain(|mapping| {
                let fails_to_it = matches!(&mapping.on_failure, Some(Endpoint::Resource(id)) if kept.contains(id));
                fails_to_it || mapping.source.as_ref().is_some_and(|source| kept.contains(source))
            });
            Arc::make_mut(&mut attachments.alarms).retain(|alarm| kept.contains(&alarm.resource));
            Arc::make_mut(&mut attachments.scalings).retain(|scaling| kept.contains(&scaling.queue));
            for readers in attachments.readers.values_mut() {
                Arc::make_mut(readers).retain(|reader| kept.iter().any(|id| id.name == reader.stream));
            }
            attachments.tags = Arc::default();
        }
        engine
    }
}
