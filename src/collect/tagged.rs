//! Remembers whose tags were chosen, since no list call gives tags and each costs a call.

use std::collections::HashMap;

use crate::model::{HOUR, Kind, Reply, ResourceId, Time};

#[derive(Default)]
pub struct Tagged(HashMap<ResourceId, Choice>);

struct Choice {
    is_chosen: bool,
    made_at: Time,
    /// What a chosen one's read gave, until the model has been told.
    untold: Option<Reply>,
}

impl Tagged {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn forget_old(&mut self, now: Time) {
        self.0.retain(|_, choice| now - choice.made_at < HOUR);
    }

    pub fn is_chosen(&self, id: &ResourceId) -> Option<bool> {
        self.0.get(id).map(|choice| choice.is_chosen)
    }

    pub fn remember(&mut self, id: ResourceId, is_chosen: bool, reply: Reply, now: Time) {
        self.0.insert(id, Choice { is_chosen, made_at: now, untold: is_chosen.then_some(reply) });
    }

    pub fn take_untold(&mut self, kind: Kind) -> Vec<(ResourceId, Reply)> {
        let of_kind = self.0.iter_mut().filter(|(id, _)| id.kind == kind);
        of_kind.filter_map(|(id, choice)| choice.untold.take().map(|reply| (id.clone(), reply))).collect()
    }
}
