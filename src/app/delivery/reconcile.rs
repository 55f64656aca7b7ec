//! Compares the trouble that stands with the pages that a destination has, and says what it must be told. It is pure.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::ledger::{Alerts, REMIND_AFTER, Told};
use crate::{
    model::{Change, Finding, HOUR, MINUTE, ResourceId, Seconds, Severity, Text, Time},
    stored,
};

/// A change of members is told at most this often, so that a storm makes few messages.
const UPDATE_EVERY: Seconds = 2 * MINUTE;
/// A resource that joins this long after the last ring rings again.
const SPREAD_AFTER: Seconds = 30 * MINUTE;
/// A pager's page may have been resolved by hand, or dropped during maintenance. The same key opens it again.
const RETRIGGER_AFTER: Seconds = HOUR;

/// A resource's alerts, as far as the destination's routes take them.
#[derive(Clone, Debug)]
pub struct Trouble {
    pub incident: Text,
    pub since: Time,
    /// Each with whether it is acknowledged or silenced.
    pub alerts: Vec<(Finding, bool)>,
    /// Whether its incident has had the time to gather its members.
    pub is_ready: bool,
}

#[derive(Default)]
pub struct Standing {
    pub now: Time,
    pub troubles: BTreeMap<ResourceId, Trouble>,
    /// The resources of which nothing can be said yet. What was told of them stands.
    pub undecided: BTreeSet<ResourceId>,
    /// Whether the destination wakes people, and does so only for a key that is not open.
    pub is_pager: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenPage {
    pub key: String,
    /// What it is called when it is closed.
    pub name: String,
    pub source: String,
    pub since: Time,
    /// As it was last told.
    #[serde(with = "stored::via::<stored::Severity>")]
    pub severity: Severity,
    pub told_at: Time,
    is_acknowledged: bool,
    pub alerts: Alerts,
    /// Those that were last told of. `None` means those of the alerts.
    #[serde(default)]
    members: Option<BTreeSet<ResourceId>>,
    #[serde(default)]
    ring: Option<Ring>,
}

/// The last time that a page was told as news.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Ring {
    /// From 1.
    number: u32,
    at: Time,
    members: BTreeSet<ResourceId>,
    /// Whether data has been lost at any of its rings.
    has_lost: bool,
}

/// One thing to tell, with the page as it then stands. A page that is closed keeps its last alerts.
#[derive(Debug)]
pub struct Telling {
    /// `Resolved` stands for any way of closing.
    pub change: Change,
    pub page: OpenPage,
    /// The pager's key that this one takes the place of.
    pub replaces: Option<String>,
}

impl OpenPage {
    fn new(trouble: &Trouble, now: Time) -> Self {
        Self {
            key: trouble.incident.to_string(),
            name: String::new(),
            source: String::new(),
            since: trouble.since,
            severity: Severity::Warning,
            told_at: now,
            is_acknowledged: false,
            alerts: Alerts::new(),
            members: None,
            ring: None,
        }
    }

    pub fn resources(&self) -> BTreeSet<ResourceId> {
        self.alerts.values().map(|told| told.resource.clone()).collect()
    }

    /// The key under which a pager has it open.
    pub fn pager_key(&self) -> String {
        match &self.ring {
            Some(Ring { number: number @ 2.., .. }) => format!("{}-{number}", self.key),
            _ => self.key.clone(),
        }
    }

    /// Takes in the troubles of its `resources`.
    fn follow(&mut self, resources: &[&ResourceId], standing: &Standing) -> Option<Telling> {
        let (now, is_new) = (standing.now, self.alerts.is_empty());
        let told = self.members.get_or_insert(self.alerts.values().map(|it| it.resource.clone()).collect()).clone();
        let has_lost = self.alerts.values().any(|told| told.finding.is_loss());
        let first = Ring { number: (!is_new).into(), at: self.told_at, members: told.clone(), has_lost };
        let ring = self.ring.get_or_insert(first).clone();

        let alerts = || resources.iter().flat_map(|&id| standing.troubles[id].alerts.iter().map(move |it| (id, it)));
        let mut kept = self.alerts.clone();
        kept.retain(|_, told| standing.undecided.contains(&told.resource));
        let is_whole = kept.is_empty();
        kept.extend(alerts().map(|(id, (alert, _))| Told::entry(id, alert, now)));
        let Some(severity) = kept.values().map(|told| told.finding.severity).max() else {
            let page = self.clone();
            self.alerts.clear();
            return Some(Telling { change: Change::Resolved, page, replaces: None });
        };
        self.alerts = kept;
        let members = self.resources();

        let is_quiet = is_whole && alerts().all(|(_, &(_, is_quiet))| is_quiet);
        let news = || alerts().filter(|(_, (alert, is_quiet))| !is_quiet && alert.is_news());
        let loudest = news().map(|(_, (alert, _))| alert.severity).max();
        let is_losing = news().any(|(_, (alert, _))| alert.is_loss());
        let is_worse = loudest > Some(self.severity) || (is_losing && !ring.has_lost);
        let has_spread = news().any(|(id, _)| !told.contains(id));
        // Whoever was woken has mended all that they were woken for, or may well have gone back to bed.
        let is_unheard = ring.members.is_disjoint(&members) || (has_spread && now - ring.at >= SPREAD_AFTER);
        let has_changed = members != told || severity < self.severity;
        let remind_after = if standing.is_pager { RETRIGGER_AFTER } else { REMIND_AFTER };
        let (change, rings) = match loudest {
            _ if is_new => (Change::Raised, true),
            _ if is_quiet && !self.is_acknowledged => (Change::Acknowledged, false),
            None => return None,
            _ if is_worse || is_unheard => (Change::Worsened, true),
            _ if self.is_acknowledged => (if has_spread { Change::Worsened } else { Change::Reminder }, true),
            _ if has_changed && now - self.told_at >= UPDATE_EVERY => {
                (if has_spread { Change::Worsened } else { Change::Updated }, false)
            }
            _ if now - self.told_at >= remind_after => (Change::Reminder, false),
            _ => return None,
        };
        let replaces = (rings && !is_new && standing.is_pager).then(|| self.pager_key());
        if rings {
            let has_lost = ring.has_lost || is_losing;
            self.ring = Some(Ring { number: ring.number + 1, at: now, members: members.clone(), has_lost });
        }
        (self.told_at, self.severity, self.is_acknowledged, self.members) = (now, severity, is_quiet, Some(members));
        Some(Telling { change, page: self.clone(), replaces })
    }
}

/// A resource stays on the page that it is on. Any other goes to a page of its incident, or opens one if it is news.
pub fn reconcile(pages: &mut Vec<OpenPage>, standing: &Standing) -> Vec<Telling> {
    let mut owners = BTreeMap::new();
    let mut homes: HashMap<Text, usize> = HashMap::new();
    for (index, page) in pages.iter().enumerate().rev() {
        homes.insert(page.key.as_str().into(), index);
        for id in page.resources() {
            homes.extend(standing.troubles.get(&id).map(|trouble| (trouble.incident.clone(), index)));
            owners.insert(id, index);
        }
    }
    for (id, trouble) in &standing.troubles {
        let is_news = trouble.is_ready && trouble.alerts.iter().any(|(alert, is_quiet)| !is_quiet && alert.is_news());
        if is_news && !owners.contains_key(id) && !homes.contains_key(&trouble.incident) {
            homes.insert(trouble.incident.clone(), pages.len());
            pages.push(OpenPage::new(trouble, standing.now));
        }
    }
    let mut resources = vec![Vec::new(); pages.len()];
    for (id, trouble) in &standing.troubles {
        // One that is silenced joins no page, so that the end of its silence rings.
        let is_loud = trouble.alerts.iter().any(|&(_, is_quiet)| !is_quiet);
        if let Some(&index) = owners.get(id).or(homes.get(&trouble.incident).filter(|_| is_loud)) {
            resources[index].push(id);
        }
    }
    let tellings = pages.iter_mut().zip(resources).filter_map(|(page, own)| page.follow(&own, standing)).collect();
    pages.retain(|page| !page.alerts.is_empty());
    tellings
}

#[cfg(test)]
mod tests;
