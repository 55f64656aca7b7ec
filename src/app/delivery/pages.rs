//! What a route is told: one page for each incident, which is closed when the last of its alerts has ended.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Situation,
    ledger::{Alerts, Ledger, REMIND_AFTER, Told},
    post::Poster,
};
use crate::{
    config::route::Route,
    digest::Digest,
    model::{
        Aspect, Change, Extent, Finding, Incident, MINUTE, Resource, ResourceId, Seconds, Severity, Snapshot, Text,
        Time, units::duration,
    },
    report::{
        notice,
        page::{Page, Story},
    },
    stored,
};

/// How long a new incident gathers its members and suspects before it is sent.
const GATHERING: Seconds = 4;
/// The same at the start, while there is still something to be read for the first time.
const FIRST_GATHERING: Seconds = 30;
/// How long tags that a route chooses by are waited for. What still cannot be ruled out is then sent.
const TAGS_WAIT: Seconds = MINUTE;
/// A resource that joins a page which has been quiet this long is news.
const SPREAD_AFTER: Seconds = 30 * MINUTE;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenPage {
    key: String,
    /// What it is called when it is closed.
    name: String,
    source: String,
    since: Time,
    /// The worst that has been told.
    #[serde(with = "stored::via::<stored::Severity>")]
    severity: Severity,
    told_at: Time,
    is_acknowledged: bool,
    pub alerts: Alerts,
}

/// When each incident was first seen.
pub type Arrivals = HashMap<Text, Time>;

pub struct Pager<'a> {
    pub poster: &'a Poster,
    pub routes: &'a [Route],
    pub situation: &'a Situation<'a>,
    /// The key of the page that says that this watch is blind.
    pub blind_key: &'a str,
}

impl Pager<'_> {
    /// Returns whether a page has gained or lost an alert.
    pub fn follow(&self, ledger: &mut Ledger, arrivals: &mut Arrivals) -> bool {
        let snapshot = &self.situation.view.snapshot;
        let keys =
            |ledger: &Ledger| ledger.pages.iter().flat_map(|page| page.alerts.keys().cloned()).collect::<Vec<_>>();
        let before = keys(ledger);
        *arrivals = snapshot
            .incidents
            .iter()
            .map(|it| (it.id.clone(), arrivals.get(&it.id).copied().unwrap_or(snapshot.now)))
            .collect();
        let endings = self.end_alerts(ledger, &owners(ledger));
        self.tell_incidents(ledger, arrivals, &endings);
        self.close(ledger, &endings);
        self.tell_blindness(ledger);
        before != keys(ledger)
    }

    fn snapshot(&self) -> &Snapshot {
        &self.situation.view.snapshot
    }

    fn at_least(&self) -> Severity {
        self.routes.iter().map(|route| route.at_least).min().unwrap_or(Severity::Critical)
    }

    /// Takes out the alerts that have ended or eased. Returns each one's resource, with its page and how it ended.
    fn end_alerts(&self, ledger: &mut Ledger, owners: &HashMap<ResourceId, usize>) -> Vec<(ResourceId, usize, Change)> {
        let ended = self
            .situation
            .news
            .iter()
            .map(|news| &news.event)
            .filter(|event| matches!(event.change, Change::Resolved | Change::Withdrawn));
        let ended = ended.filter_map(|event| Some((event.resource.as_ref()?, notice::key(event)?, event.change)));
        let eased = self.snapshot().alerts().filter(|(_, alert)| alert.severity < self.at_least());
        let eased = eased.map(|(id, alert)| (id, notice::alert_key(id, alert.key()), Change::Eased));
        let take_out = |(id, key, change): (&ResourceId, String, Change)| {
            let page = *owners.get(id)?;
            ledger.pages[page].alerts.remove(&key).map(|_| (id.clone(), page, change))
        };
        ended.chain(eased).filter_map(take_out).collect()
    }

    fn admits(&self, resource: &Resource, alert: &Finding, waited: Seconds) -> bool {
        let has_tags =
            self.snapshot().has_bulk_tags(resource) == Some(true) || resource.read(Aspect::Tags).succeeded.is_some();
        self.routes.iter().filter(|route| alert.severity >= route.at_least).any(|route| {
            if has_tags || !route.filter.uses_tags() {
                route.filter.admits(resource)
            } else {
                waited >= TAGS_WAIT && route.filter.by_name().admits(resource)
            }
        })
    }

    fn tell_incidents(&self, ledger: &mut Ledger, arrivals: &Arrivals, endings: &[(ResourceId, usize, Change)]) {
        let (view, now) = (self.situation.view, self.snapshot().now);
        let digest = LazyCell::new(|| Digest::new(Arc::clone(&view.snapshot)));
        // An alert that takes another's place stays on that one's page.
        let mut owners = owners(ledger);
        owners.extend(endings.iter().map(|(id, page, _)| (id.clone(), *page)));
        let is_loading = |it: &Resource| it.verdict.is_loading() || it.verdict.awaiting_since.is_some();
        let is_starting = view.snapshot.has_watched_under(FIRST_GATHERING, now) && view.snapshot.iter().any(is_loading);
        for (index, incident) in view.snapshot.incidents.iter().enumerate() {
            let waited = now - arrivals[&incident.id];
            let members = incident.ids().filter_map(|id| view.snapshot.get(id));
            let chosen: Vec<_> = members
                .flat_map(|resource| resource.verdict.alerts().map(move |alert| (resource, alert)))
                .filter(|(resource, alert)| self.admits(resource, alert, waited))
                .collect();
            let own = incident
                .ids()
                .filter_map(|id| owners.get(id).copied())
                .min()
                .or_else(|| ledger.pages.iter().position(|page| *page.key == *incident.id));
            let Some(change) = (match own {
                _ if chosen.is_empty() || !ledger.outbox.has_room() => None,
                Some(page) => self.update(&mut ledger.pages, page, &owners, &chosen),
                None => (waited >= GATHERING && !is_starting && self.is_unheard(&chosen)).then_some(Change::Raised),
            }) else {
                continue;
            };
            let Some(group) = digest.group(index) else { continue };
            let page = own.unwrap_or_else(|| {
                ledger.pages.push(OpenPage::new(incident, group.name(), &chosen, now));
                ledger.pages.len() - 1
            });
            let page = &mut ledger.pages[page];
            (page.told_at, page.name) = (now, group.name());
            let message = match change {
                Change::Acknowledged => {
                    page.message(change, now, format!("{}{}", page.name, self.acknowledger(&chosen)))
                }
                _ => Page {
                    story: Some(Story::of(&digest, &group, &view.policies, view.zone)),
                    ..page.message(change, now, group.summary(&view.policies))
                },
            };
            self.push(ledger, &message);
        }
    }

    fn is_unheard(&self, alerts: &[(&Resource, &Finding)]) -> bool {
        alerts.iter().any(|(resource, alert)| {
            alert.is_news() && self.situation.acknowledgements.of(&resource.id, alert, self.snapshot().now).is_none()
        })
    }

    /// `, by ana: database failover`.
    fn acknowledger(&self, alerts: &[(&Resource, &Finding)]) -> String {
        let first = alerts
            .iter()
            .find_map(|(resource, alert)| self.situation.acknowledgements.of(&resource.id, alert, self.snapshot().now));
        let parts = first.into_iter().flat_map(|it| {
            [it.by.as_ref().map(|by| format!(", by {by}")), it.reason.as_ref().map(|reason| format!(": {reason}"))]
        });
        parts.flatten().collect()
    }

    /// Adds an incident's new alerts to its pages, and says what there is to tell of the oldest, `page`.
    /// It has several if they were sent before their incidents were seen to be one. Each is closed in its own time.
    fn update(
        &self,
        pages: &mut [OpenPage],
        page: usize,
        owners: &HashMap<ResourceId, usize>,
        chosen: &[(&Resource, &Finding)],
    ) -> Option<Change> {
        let now = self.snapshot().now;
        for (resource, alert) in chosen {
            let alerts = &mut pages[owners.get(&resource.id).copied().unwrap_or(page)].alerts;
            alerts.extend([Told::entry(&resource.id, alert, now)]);
        }
        let (page, is_unheard) = (&mut pages[page], self.is_unheard(chosen));
        let is_acknowledged = self
            .situation
            .acknowledgements
            .cover(chosen.iter().map(|(resource, alert)| (&resource.id, *alert)), now)
            .is_some();
        let has_spread =
            chosen.iter().any(|(resource, _)| !owners.contains_key(&resource.id)) && now - page.told_at >= SPREAD_AFTER;
        let change = match worst(chosen) {
            _ if is_acknowledged && !page.is_acknowledged => Change::Acknowledged,
            _ if !is_unheard => return None,
            severity if severity > page.severity || has_spread => Change::Worsened,
            _ if page.is_acknowledged || now - page.told_at >= REMIND_AFTER => Change::Reminder,
            _ => return None,
        };
        (page.is_acknowledged, page.severity) = (is_acknowledged, page.severity.max(worst(chosen)));
        Some(change)
    }

    fn close(&self, ledger: &mut Ledger, endings: &[(ResourceId, usize, Change)]) {
        let now = self.snapshot().now;
        for (index, page) in std::mem::take(&mut ledger.pages).into_iter().enumerate() {
            if !page.alerts.is_empty() {
                ledger.pages.push(page);
                continue;
            }
            let own = || endings.iter().filter(|(_, page, _)| *page == index);
            let lingers = own()
                .filter_map(|(id, ..)| self.snapshot().get(id))
                .any(|resource| resource.verdict.state.is_trouble());
            let (change, words) = match own().next_back() {
                _ if lingers => (Change::Eased, format!("is no longer {}", page.severity)),
                Some((.., Change::Resolved)) => {
                    (Change::Resolved, format!("recovered after {}", duration(now - page.since)))
                }
                _ => (Change::Withdrawn, "is gone, or its alerts no longer apply".into()),
            };
            self.push(ledger, &page.message(change, now, format!("{} {words}", page.name)));
        }
    }

    fn tell_blindness(&self, ledger: &mut Ledger) {
        let (snapshot, was) = (self.snapshot(), ledger.blindness);
        let Some((change, blindness)) = ledger.follow_blindness(snapshot, self.at_least()) else { return };
        let change =
            if change == Change::Resolved && blindness.extent != Extent::None { Change::Eased } else { change };
        let places = snapshot.targets.iter().map(ToString::to_string).collect::<BTreeSet<_>>();
        self.push(
            ledger,
            &Page {
                key: self.blind_key.into(),
                change,
                at: snapshot.now,
                since: blindness.since,
                severity: blindness.extent.max(was).severity(),
                summary: format!("queuewatch: {}", blindness.text),
                source: Vec::from_iter(places).join(", "),
                story: None,
            },
        );
    }

    fn push(&self, ledger: &mut Ledger, page: &Page) {
        ledger.outbox.push(page.key.clone(), page.at, self.poster.body(page));
    }
}

/// The page that each resource's alerts are on.
fn owners(ledger: &Ledger) -> HashMap<ResourceId, usize> {
    let pages = ledger.pages.iter().enumerate();
    pages.flat_map(|(index, page)| page.alerts.values().map(move |told| (told.resource.clone(), index))).collect()
}

fn worst(alerts: &[(&Resource, &Finding)]) -> Severity {
    alerts.iter().map(|(_, alert)| alert.severity).max().unwrap_or(Severity::Warning)
}

impl OpenPage {
    fn new(incident: &Incident, name: String, alerts: &[(&Resource, &Finding)], now: Time) -> Self {
        let places: BTreeSet<_> =
            alerts.iter().map(|(it, _)| format!("{} {}", it.id.scope.account, it.id.scope.region)).collect();
        Self {
            key: incident.id.to_string(),
            name,
            source: Vec::from_iter(places).join(", "),
            since: incident.since,
            severity: worst(alerts),
            told_at: now,
            is_acknowledged: false,
            alerts: alerts.iter().map(|(resource, alert)| Told::entry(&resource.id, alert, now)).collect(),
        }
    }

    fn message(&self, change: Change, at: Time, summary: String) -> Page {
        Page {
            key: self.key.clone(),
            change,
            at,
            since: self.since,
            severity: self.severity,
            summary,
            source: self.source.clone(),
            story: None,
        }
    }
}
