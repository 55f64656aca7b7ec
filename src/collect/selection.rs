//! Which of the listed resources the user wants watched.

use std::sync::Arc;

use crate::{
    model::ResourceId,
    rules::{Filter, Policies},
};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub filter: Filter,
    /// Given by URL or ARN, and watched without being listed.
    pub named: Vec<ResourceId>,
    /// These give the labels that the filter may name.
    pub policies: Arc<Policies>,
}

impl Selection {
    pub fn is_partial(&self) -> bool {
        !self.filter.is_empty() || !self.named.is_empty()
    }
}
