//! What a route is told: the trouble that it takes, put to the reconciler, and the words for what comes of that.

use std::{
    cell::LazyCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    View,
    ledger::{Ledger, REMIND_AFTER},
    post::Poster,
    reconcile::{OpenPage, Standing, Telling, Trouble, reconcile},
};
use crate::{
    config::route::Route,
    digest::{Digest, summary},
    model::{
        Aspect, Change, Extent, Finding, MINUTE, Resource, ResourceId, Seconds, Severity, Snapshot, Survey, Text, Time,
        units::duration,
    },
    report::page::{Page, Story},
};

/// How long a new incident gathers its members and suspects before it is sent.
pub const GATHERING: Seconds = 4;
/// The same at the start, while there is still something to be read for the first time.
const FIRST_GATHERING: Seconds = 30;
/// How long tags that a route chooses by are waited for. What still cannot be ruled out is then sent.
const TAGS_WAIT: Seconds = MINUTE;

/// When each incident was first seen.
pub type Arrivals = HashMap<Text, Time>;

pub struct Pager<'a> {
    pub poster: &'a Poster,
    /// None, if they have been removed.
    pub routes: &'a [Route],
    pub view: &'a View,
    /// The key of the page that says that this watch is blind.
    pub blind_key: &'a str,
}

fn places<'a>(ids: impl Iterator<Item = &'a ResourceId>) -> String {
    let places: BTreeSet<_> = ids.map(|id| format!("{} {}", id.scope.account, id.scope.region)).collect();
    Vec::from_iter(places).join(", ")
}

impl Pager<'_> {
    /// Returns whether a page has gained or lost an alert.
    pub fn follow(&self, ledger: &mut Ledger, arrivals: &mut Arrivals) -> bool {
        let snapshot = self.snapshot();
        let keys = |ledger: &Ledger| ledger.pages.iter().flat_map(|it| it.alerts.keys().cloned()).collect::<Vec<_>>();
        let before = keys(ledger);
        let arrived = |id: &Text| (id.clone(), arrivals.get(id).copied().unwrap_or(snapshot.now));
        *arrivals = snapshot.incidents.iter().map(|incident| arrived(&incident.id)).collect();
        // A key that was replaced leads to a service which has been told nothing.
        if ledger.secret.replace(self.poster.secret.clone()).is_some_and(|old| old != self.poster.secret) {
            ledger.pages.iter_mut().for_each(|page| page.told_at = Time::default());
        }
        let digest = LazyCell::new(|| Digest::new(Arc::clone(&self.view.snapshot)));
        let standing = self.standing(ledger, arrivals);
        for telling in reconcile(&mut ledger.pages, &standing) {
            self.tell(ledger, telling, &digest);
        }
        self.tell_chores(ledger, &digest);
        self.tell_blindness(ledger);
        before != keys(ledger)
    }

    fn snapshot(&self) -> &Snapshot {
        &self.view.snapshot
    }

    fn is_starting(&self) -> bool {
        let snapshot = self.snapshot();
        let is_loading = |it: &Resource| it.verdict.is_loading() || it.verdict.awaiting_since.is_some();
        snapshot.has_watched_under(FIRST_GATHERING, snapshot.now) && snapshot.iter().any(is_loading)
    }

    /// Whether a route takes an alert. `None` while that hangs on tags which have not been read.
    fn takes(&self, route: &Route, resource: &Resource, alert: &Finding) -> Option<bool> {
        let snapshot = self.snapshot();
        let has_tags =
            snapshot.has_bulk_tags(resource) == Some(true) || resource.read(Aspect::Tags).succeeded.is_some();
        // A label can come from a tag.
        let may_be_relabelled = snapshot.has_watched_under(TAGS_WAIT, snapshot.now)
            && snapshot.targets.get(resource.target).is_some_and(|target| !target.has_tried(Survey::Tags));
        match route.filter.takes_in(resource) {
            _ if alert.severity < route.at_least => Some(false),
            _ if route.filter.uses_tags() && !has_tags => (!route.filter.by_name().takes_in(resource)).then_some(false),
            false if may_be_relabelled => None,
            takes => Some(takes),
        }
    }

    fn standing(&self, ledger: &Ledger, arrivals: &Arrivals) -> Standing {
        let (snapshot, is_starting) = (self.snapshot(), self.is_starting());
        let paged: BTreeSet<_> = ledger.pages.iter().flat_map(OpenPage::resources).collect();
        let mut standing = Standing { now: snapshot.now, is_pager: self.poster.is_pager(), ..Standing::default() };
        if is_starting && !self.routes.is_empty() {
            return Standing { undecided: paged, ..standing };
        }
        standing.undecided.extend(self.view.awaited.iter().filter(|_| !self.routes.is_empty()).cloned());
        for incident in snapshot.incidents.iter() {
            let waited = snapshot.now - arrivals[&incident.id];
            for resource in incident.ids().filter_map(|id| snapshot.get(id)) {
                let by_default = waited >= TAGS_WAIT || paged.contains(&resource.id);
                let is_taken = |alert: &&Finding| {
                    self.routes.iter().any(|route| self.takes(route, resource, alert).unwrap_or(by_default))
                };
                let weigh =
                    |alert: &Finding| (alert.clone(), snapshot.quiet.of(resource, alert, snapshot.now).is_some());
                let alerts: Vec<_> = resource.verdict.alerts().filter(is_taken).map(weigh).collect();
                if !alerts.is_empty() {
                    let is_ready = waited >= GATHERING && ledger.outbox.has_room();
                    let trouble = Trouble { incident: incident.id.clone(), since: incident.since, alerts, is_ready };
                    standing.troubles.insert(resource.id.clone(), trouble);
                }
            }
        }
        standing
    }

    fn tell(&self, ledger: &mut Ledger, Telling { change, mut page, replaces }: Telling, digest: &Digest) {
        let (View { snapshot, policies, zone, .. }, resources) = (self.view, page.resources());
        let group = digest.group_of(&resources).filter(|_| change != Change::Resolved);
        if let Some(group) = &group {
            (page.name, page.source) = (group.name(), places(resources.iter()));
            ledger.pages.iter_mut().filter(|open| open.key == page.key).for_each(|open| open.clone_from(&page));
        }
        let (change, summary, story) = match group {
            _ if change == Change::Resolved => {
                let (change, words) = self.ending(&page);
                (change, format!("{} {words}", page.name), None)
            }
            Some(group) if change != Change::Acknowledged => {
                (change, group.summary(policies), Some(Story::of(digest, &group, policies, *zone)))
            }
            _ => {
                let mut alerts = page.alerts.values();
                let cover =
                    alerts.find_map(|it| snapshot.quiet.of(snapshot.get(&it.resource)?, &it.finding, snapshot.now));
                (change, format!("{}{}", page.name, cover.map(|cover| cover.credit()).unwrap_or_default()), None)
            }
        };
        let message = Page {
            key: if self.poster.is_pager() { page.pager_key() } else { page.key.clone() },
            change,
            at: snapshot.now,
            since: page.since,
            severity: page.severity,
            summary,
            source: page.source,
            story,
        };
        ledger.outbox.push(page.key.clone(), snapshot.now, self.poster.body(&message));
        if let Some(key) = replaces {
            let replaced = Page { key, change: Change::Withdrawn, ..message };
            ledger.outbox.push(page.key, snapshot.now, self.poster.body(&replaced));
        }
    }

    fn ending(&self, page: &OpenPage) -> (Change, String) {
        let (snapshot, resources) = (self.snapshot(), page.resources());
        let verdicts = || resources.iter().filter_map(|id| snapshot.get(id)).map(|resource| &resource.verdict);
        match verdicts().filter(|it| it.state.is_trouble()).max_by_key(|it| (it.state, !it.is_chore)) {
            Some(worst) if worst.is_chore => (Change::Eased, "has come to rest, and is now a chore".into()),
            Some(worst) if worst.state < page.severity.into() => {
                (Change::Eased, format!("is no longer {}", page.severity))
            }
            Some(_) => (Change::Withdrawn, "is no longer on this route".into()),
            None if verdicts().any(|it| it.recovered_at >= Some(page.told_at)) => {
                (Change::Resolved, format!("recovered after {}", duration(snapshot.now - page.since)))
            }
            None => (Change::Withdrawn, "is gone, or its alerts no longer apply".into()),
        }
    }

    fn tell_chores(&self, ledger: &mut Ledger, digest: &LazyCell<Digest, impl FnOnce() -> Digest>) {
        let (snapshot, now) = (self.snapshot(), self.snapshot().now);
        let is_early = snapshot.has_watched_under(FIRST_GATHERING, now);
        if self.poster.is_pager() || is_early || now - ledger.chores_told_at < REMIND_AFTER {
            return;
        }
        let is_told = |resource: &Resource, alert| {
            snapshot.quiet.of(resource, alert, now).is_none()
                && self.routes.iter().any(|route| self.takes(route, resource, alert).unwrap_or(true))
        };
        let chores =
            snapshot.iter().filter(|it| it.verdict.is_chore && it.verdict.alerts().any(|alert| is_told(it, alert)));
        let chores: Vec<_> = chores.collect();
        if !chores.is_empty() {
            ledger.chores_told_at = now;
            let source = places(chores.iter().map(|chore| &chore.id));
            self.push(
                ledger,
                ("chores", Change::Digest, now),
                Severity::Warning,
                summary::of_chores(digest, chores),
                source,
            );
        }
    }

    fn tell_blindness(&self, ledger: &mut Ledger) {
        let (snapshot, was) = (self.snapshot(), ledger.blindness);
        let at_least = self.routes.iter().map(|route| route.at_least).min();
        let Some((change, blindness)) = ledger.follow_blindness(snapshot, at_least) else { return };
        let change =
            if change == Change::Resolved && blindness.extent != Extent::None { Change::Eased } else { change };
        let targets = Vec::from_iter(snapshot.targets.iter().map(ToString::to_string).collect::<BTreeSet<_>>());
        let (severity, summary) = (blindness.extent.max(was).severity(), format!("queuewatch: {}", blindness.text));
        self.push(ledger, (self.blind_key, change, blindness.since), severity, summary, targets.join(", "));
    }

    /// Sends a message that is about no incident.
    fn push(
        &self,
        ledger: &mut Ledger,
        about: (&str, Change, Time),
        severity: Severity,
        summary: String,
        source: String,
    ) {
        let ((key, change, since), at) = (about, self.snapshot().now);
        let page = Page { key: key.into(), change, at, since, severity, summary, source, story: None };
        ledger.outbox.push(page.key.clone(), at, self.poster.body(&page));
    }
}
