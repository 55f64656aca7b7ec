//! Replaces every text of a stored value, so that a recording can be shared.
//!
//! Only AWS's own words in [`KEPT`] stay. An alias is a count in the order of first sight, so it says nothing of the text.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::model::{Kind, ResourceId, Scope, Series, Text, Time};

/// The values that rules compare a text with.
const KEPT: [&str; 17] = [
    "Enabled",
    "Disabled",
    "Disabling",
    "PROBLEM: Function call failed",
    "RUNNING",
    "STOPPED",
    "CREATE_FAILED",
    "CREATE_ROLLBACK_FAILED",
    "START_FAILED",
    "UNKNOWN",
    "OK",
    "ALARM",
    "INSUFFICIENT_DATA",
    "alias/aws/sqs",
    "default",
    "kms-requests",
    "*",
];
/// What joins a bus to its rule, or a function to its qualifier. Each side is also named alone.
const JOINS: [char; 2] = ['/', ':'];

#[derive(Default)]
pub struct Aliases(HashMap<Text, Text>);

impl Aliases {
    /// Gives a resource an alias that says what it is. The rules know some DLQs only by a word in their names.
    pub fn name(&mut self, id: &ResourceId, is_dlq: bool) -> Text {
        let kind = if is_dlq { "dlq".into() } else { id.kind.to_string() };
        let alias = format!("{kind}-{}", self.0.len() + 1);
        if !id.name.contains(JOINS) && id.kind != Kind::Kms {
            self.0.entry(id.name.clone()).or_insert(alias.into());
        }
        self.of(&id.name)
    }

    fn of(&mut self, text: &Text) -> Text {
        if !self.0.contains_key(text) && (text.is_empty() || KEPT.contains(&text.as_str())) {
            return text.clone();
        }
        if let Some(join) = text.find(JOINS).filter(|_| !text.contains(' ')) {
            let [before, after] = [&text[..join], &text[join + 1..]].map(|part| self.of(&part.into()));
            return format!("{before}{}{after}", &text[join..=join]).into();
        }
        let alias = format!("text-{}", self.0.len() + 1);
        self.0.entry(text.clone()).or_insert(alias.into()).clone()
    }
}

/// Every stored type has this, so a field of a new type does not compile until it is said what becomes of its text.
pub trait Anonymous {
    fn anonymise(&mut self, aliases: &mut Aliases);
}

macro_rules! holds_no_text {
    ($($type:ty),+) => {$(
        impl Anonymous for $type {
            fn anonymise(&mut self, _: &mut Aliases) {}
        }
    )+};
}

holds_no_text!(bool, i32, i64, u32, u64, usize, f64, Time, Series);

impl Anonymous for Text {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        *self = aliases.of(self);
    }
}

impl Anonymous for ResourceId {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        let Self { name, kind: _, scope: Scope { account, region } } = self;
        for text in [name, account, region] {
            text.anonymise(aliases);
        }
    }
}

/// Tags.
impl Anonymous for Arc<BTreeMap<Text, Text>> {
    fn anonymise(&mut self, _: &mut Aliases) {
        *self = Self::default();
    }
}

impl<T: Anonymous> Anonymous for Option<T> {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        self.as_mut_slice().anonymise(aliases);
    }
}

impl<T: Anonymous> Anonymous for [T] {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        for item in self {
            item.anonymise(aliases);
        }
    }
}

impl<T: Anonymous> Anonymous for Vec<T> {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        self.as_mut_slice().anonymise(aliases);
    }
}

impl<T: Anonymous> Anonymous for Box<T> {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        self.as_mut().anonymise(aliases);
    }
}

impl<A: Anonymous, B: Anonymous> Anonymous for (A, B) {
    fn anonymise(&mut self, aliases: &mut Aliases) {
        self.0.anonymise(aliases);
        self.1.anonymise(aliases);
    }
}
