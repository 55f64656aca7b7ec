//! What some patterns on a command line pick: names and tags by a filter, and resources by their URLs or ARNs.

use super::{Clause, Filter};
use crate::model::{Kind, Resource, ResourceId};

pub struct Wanted {
    pub filter: Filter,
    /// A URL whose host is not AWS's has no Region of its own.
    pub named: Vec<ResourceId>,
}

impl Wanted {
    pub fn read<'a>(patterns: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let (mut clauses, mut named) = (Vec::new(), Vec::new());
        for pattern in patterns.map(str::trim) {
            if pattern.starts_with("arn:") {
                let id = ResourceId::from_arn(pattern).filter(|id| id.kind.is_core() || id.kind == Kind::Topic);
                named.push(id.ok_or_else(|| format!("{pattern:?} is not the ARN of a queue, a stream or a topic"))?);
            } else if pattern.contains("://") {
                let id = ResourceId::from_queue_url(pattern, "");
                named.push(id.ok_or_else(|| format!("{pattern:?} is not a queue's URL, which ends in /ACCOUNT/NAME"))?);
            } else if let Ok(id) = ResourceId::try_from(pattern.to_owned()) {
                named.push(id);
            } else {
                clauses.push(Clause::loose(pattern)?);
            }
        }
        Ok(Self { filter: clauses.into_iter().collect(), named })
    }

    fn names(&self, id: &ResourceId) -> bool {
        self.named.iter().any(|named| {
            (named.kind, &named.name, &named.scope.account) == (id.kind, &id.name, &id.scope.account)
                && (named.scope.region.is_empty() || named.scope.region == id.scope.region)
        })
    }

    pub fn matches(&self, resource: &Resource) -> bool {
        (!self.filter.is_empty() && self.filter.admits(resource)) || self.names(&resource.id)
    }

    /// Whether it was given by its whole name, label, URL or ARN.
    pub fn spells_out(&self, resource: &Resource) -> bool {
        let is_whole = |clause: &Clause| {
            clause
                .words()
                .any(|word| [&resource.id.name, &resource.label].iter().any(|it| it.eq_ignore_ascii_case(word)))
        };
        self.names(&resource.id) || self.filter.alternatives.iter().any(is_whole)
    }

    /// See [`Filter::takes_in`].
    pub fn takes_in(&self, resource: &Resource) -> bool {
        (!self.filter.is_empty() && self.filter.takes_in(resource))
            || self.names(&resource.id)
            || resource.dead_letter_sources().any(|source| self.names(source))
    }

    /// See [`Filter::owns`].
    pub fn owns(&self, resource: &Resource) -> bool {
        let mut sources = resource.dead_letter_sources().peekable();
        (!self.filter.is_empty() && self.filter.owns(resource))
            || self.names(&resource.id)
            || (sources.peek().is_some() && sources.all(|source| self.names(source)))
    }
}
