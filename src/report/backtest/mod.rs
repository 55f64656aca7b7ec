//! What would have been sent over a stretch of the past, set beside the account's own alarms.

mod json;
mod records;
mod text;

use std::collections::{BTreeMap, BTreeSet};

pub use json::json;
pub use records::{Record, Records};
pub use text::text;

use crate::model::{Firing, MINUTE, ResourceId, Seconds, Text, Time};

/// An alarm that fires this long before a page, or after its end, is about the same trouble.
const SAME_TROUBLE: Seconds = 15 * MINUTE;

/// One ring of a pager that takes every critical incident.
pub struct Page {
    /// The incident's.
    pub id: String,
    pub at: Time,
    pub ended: Option<Time>,
    pub summary: String,
    pub resources: BTreeSet<ResourceId>,
}

pub struct Message {
    pub at: Time,
    pub key: String,
    pub text: Text,
}

#[derive(Default)]
pub struct Sent {
    pub pages: Vec<Page>,
    /// Each address's service, and what it got.
    pub routes: Vec<(String, Vec<Message>)>,
}

pub struct Backtest {
    /// The rules were run from `from`. The objectives' record may begin earlier.
    pub from: Time,
    pub to: Time,
    pub recorded_from: Time,
    pub has_live_counts: bool,
    pub sent: Sent,
    pub records: Records,
    /// When any alarm fired, or why that is not known.
    pub firings: Result<Vec<Firing>, String>,
    /// What another configuration would have sent.
    pub against: Option<Sent>,
    pub usd_spent: f64,
}

struct AlarmRecord<'a> {
    name: &'a Text,
    fired: usize,
    during_a_page: usize,
}

/// What only one of two configurations would have sent.
struct Difference<'a> {
    to: &'a str,
    at: Time,
    text: &'a str,
}

impl Sent {
    fn all(&self) -> BTreeMap<(Time, &str, &str), &str> {
        let pages = self.pages.iter().map(|page| ((page.at, "page", page.id.as_str()), page.summary.as_str()));
        let messages = self.routes.iter().flat_map(|(to, messages)| {
            messages.iter().map(move |message| ((message.at, to.as_str(), message.key.as_str()), message.text.as_str()))
        });
        pages.chain(messages).collect()
    }

    fn without(&self, other: &Self) -> Vec<Difference<'_>> {
        let others = other.all();
        let own = self.all().into_iter().filter(|(key, _)| !others.contains_key(key));
        own.map(|((at, to, _), text)| Difference { to, at, text }).collect()
    }
}

impl Backtest {
    /// The firings of the alarms that watch a page's resources, around its time.
    fn firings_of<'a>(&'a self, page: &'a Page) -> impl Iterator<Item = &'a Firing> {
        let around = page.at - SAME_TROUBLE..=page.ended.unwrap_or(self.to) + SAME_TROUBLE;
        let watches = |firing: &Firing| {
            page.resources.iter().filter_map(|id| self.records.get(id)).any(|it| it.alarms.contains(&firing.alarm))
        };
        self.firings.iter().flatten().filter(move |firing| around.contains(&firing.at) && watches(firing))
    }

    fn first_firing<'a>(&'a self, page: &'a Page) -> Option<&'a Firing> {
        self.firings_of(page).min_by_key(|firing| firing.at)
    }

    /// Those that watch something of ours, the most often fired first.
    fn alarms(&self) -> Vec<AlarmRecord<'_>> {
        let Ok(firings) = &self.firings else { return Vec::new() };
        let paged: BTreeSet<_> = self.sent.pages.iter().flat_map(|page| self.firings_of(page)).collect();
        let names: BTreeSet<_> = self.records.iter().flat_map(|(_, record)| &record.alarms).collect();
        let record = |name| AlarmRecord {
            name,
            fired: firings.iter().filter(|firing| firing.alarm == *name).count(),
            during_a_page: paged.iter().filter(|firing| firing.alarm == *name).count(),
        };
        let mut alarms: Vec<_> = names.into_iter().map(record).collect();
        alarms.sort_by_key(|alarm| std::cmp::Reverse(alarm.fired));
        alarms
    }

    fn pages_of(&self, id: &ResourceId) -> usize {
        self.sent.pages.iter().filter(|page| page.resources.contains(id)).count()
    }
}
