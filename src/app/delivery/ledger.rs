//! What one destination has been told, and what waits for it. `docs/formats.md` has the format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{outbox::Outbox, reconcile::OpenPage};
use crate::{
    config::store::Stored,
    model::{
        Blindness, Change, DAY, Extent, Fact, Finding, Incident, Phase, ResourceId, Seconds, Severity, Snapshot, Time,
    },
    report::notice,
    stored,
};

pub const REMIND_AFTER: Seconds = DAY;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Told {
    pub resource: ResourceId,
    #[serde(with = "stored::via::<stored::Finding>")]
    pub finding: Finding,
    pub at: Time,
}

impl Told {
    pub fn entry(id: &ResourceId, alert: &Finding, at: Time) -> (String, Self) {
        (notice::alert_key(id, alert.key()), Self { resource: id.clone(), finding: alert.clone(), at })
    }
}

/// By the alerts' keys.
pub type Alerts = BTreeMap<String, Told>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// The accounts and Regions that were being watched.
    pub places: BTreeSet<String>,
    /// Those that the notify command knows to stand.
    pub alerts: Alerts,
    /// The same for a route, which is told of incidents.
    pub pages: Vec<OpenPage>,
    /// Kept so that their ids outlive a restart.
    #[serde(with = "stored::via::<Vec<stored::Incident>>")]
    pub incidents: Vec<Incident>,
    #[serde(with = "stored::via::<stored::Extent>")]
    pub blindness: Extent,
    pub blindness_told_at: Time,
    #[serde(default)]
    pub chores_told_at: Time,
    /// A hash of the route's secrets, by which a new key is noticed.
    #[serde(default)]
    pub secret: Option<String>,
    /// A hash of the configuration's path and the route's address, by which a changed selection finds this ledger.
    #[serde(default)]
    pub route: Option<String>,
    pub outbox: Outbox,
}

impl Stored for Ledger {
    const VERSION: u64 = 1;
}

/// The messages that have been delivered since the ledger was written. It spares a storm a rewrite for each.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Receipts {
    pub delivered: BTreeSet<u64>,
}

impl Stored for Receipts {
    const VERSION: u64 = 1;
}

impl Ledger {
    fn told(&self) -> impl Iterator<Item = &Told> {
        self.alerts.values().chain(self.pages.iter().flat_map(|page| page.alerts.values()))
    }

    /// Those of an earlier run stay until the engine has taken their alerts up.
    pub fn note_incidents(&mut self, current: &[Incident]) {
        let mut earlier = std::mem::replace(&mut self.incidents, current.into());
        let placed: BTreeSet<_> = current.iter().flat_map(Incident::ids).collect();
        let unplaced: BTreeSet<_> = self.told().map(|told| &told.resource).filter(|id| !placed.contains(id)).collect();
        earlier.retain(|old| old.ids().any(|id| unplaced.contains(id)) && current.iter().all(|new| new.id != old.id));
        self.incidents.extend(earlier);
    }

    /// The facts from which the engine takes up what was told, to end each alert on evidence as any other.
    pub fn recall(&self) -> Vec<Fact> {
        let alerts: Vec<_> = self
            .told()
            .map(|told| (told.resource.clone(), Finding { phase: Phase::Recalled, ..told.finding.clone() }))
            .collect();
        if alerts.is_empty() { Vec::new() } else { Fact::standing(&alerts, &self.incidents) }
    }

    /// Notes what there is to tell of blindness that is at least so severe, and returns that.
    pub fn follow_blindness<'a>(
        &mut self,
        snapshot: &'a Snapshot,
        at_least: Option<Severity>,
    ) -> Option<(Change, &'a Blindness)> {
        let blindness = snapshot.blindness.as_ref()?;
        let extent = Some(blindness.extent)
            .filter(|extent| at_least.is_some_and(|least| extent.severity() >= least))
            .unwrap_or_default();
        let change = match (self.blindness, extent) {
            (Extent::None, Extent::None) => return None,
            (Extent::None, _) => Change::Raised,
            (_, Extent::None) => Change::Resolved,
            (was, is) if was < is => Change::Worsened,

            _ if snapshot.now - self.blindness_told_at >= REMIND_AFTER => Change::Reminder,
            _ => return None,
        };
        // The worst is kept until all is seen again, so that going to and fro is told once.
        self.blindness = if extent == Extent::None { extent } else { extent.max(self.blindness) };
        self.blindness_told_at = snapshot.now;
        Some((change, blindness))
    }
}
