//! What routes would be told, with nothing sent and nothing stored.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Destination, Poster, View,
    ledger::Ledger,
    pages::{Arrivals, GATHERING, Pager},
};
use crate::{
    config::{
        Config,
        route::{Address, Route, Secret, Service},
    },
    digest::Digest,
    model::{Severity, Snapshot, Time, Zone},
    report::backtest::{Message, Page, Sent},
    rules::{Filter, Policies},
};

/// It stands in for each route's own URL, so that a backtest needs no secret.
const NOWHERE: &str = "http://nowhere.invalid";
/// Where each service's message has its text.
const TEXTS: [&str; 4] = ["/payload/summary", "/summary", "/text", "/event_action"];

/// One address, and what it has been told.
struct Listener {
    service: Service,
    poster: Poster,
    routes: Vec<Route>,
    ledger: Ledger,
    arrivals: Arrivals,
    messages: Vec<Message>,
}

pub struct DryRun {
    policies: Arc<Policies>,
    zone: Zone,
    /// It takes every critical incident, whichever routes are set.
    pager: Listener,
    routes: Vec<Listener>,
    /// Each with its pager's key.
    pages: Vec<(String, Page)>,
}

fn unreachable(service: Service) -> Address {
    Address { service, url: Secret::Written(NOWHERE.into()), key: None }
}

impl Listener {
    fn new(service: Service, routes: Vec<Route>) -> Result<Self, String> {
        let poster = Poster::new(1, &unreachable(service))?;
        Ok(Self { service, poster, routes, ledger: Ledger::default(), arrivals: Arrivals::new(), messages: Vec::new() })
    }

    fn follow(&mut self, snapshot: &Arc<Snapshot>, policies: &Arc<Policies>, zone: Zone) {
        let view = View {
            snapshot: Arc::clone(snapshot),
            policies: Arc::clone(policies),
            zone,
            destination: Destination::Service(self.poster.clone(), Vec::new()),
            awaited: Arc::default(),
            recalled: 0,
        };
        // The past comes a minute at a time, and a page is not kept waiting that long for its members.
        for incident in snapshot.incidents.iter() {
            self.arrivals.entry(incident.id.clone()).or_insert(snapshot.now - GATHERING);
        }
        let pager = Pager { poster: &self.poster, routes: &self.routes, view: &view, blind_key: "blind" };
        pager.follow(&mut self.ledger, &mut self.arrivals);
        self.messages.extend(self.ledger.outbox.messages.drain(..).map(|message| {
            let body: Value = serde_json::from_str(&message.body).unwrap_or_default();
            let text = TEXTS.iter().find_map(|path| body.pointer(path)?.as_str()).unwrap_or_default();
            Message { at: message.at, key: message.key, text: text.into() }
        }));
    }
}

impl DryRun {
    pub fn new(config: &Config) -> Result<Self, String> {
        let mut routes: Vec<Listener> = Vec::new();
        for route in &config.routes {
            match routes.iter_mut().find(|listener| listener.routes[0].address == route.address) {
                Some(listener) => listener.routes.push(route.clone()),
                None => routes.push(Listener::new(route.address.service, vec![route.clone()])?),
            }
        }
        let address = unreachable(Service::PagerDuty);
        let critical = Route { address, at_least: Severity::Critical, filter: Filter::default() };
        Ok(Self {
            policies: Arc::clone(&config.policies),
            zone: config.zone,
            pager: Listener::new(Service::PagerDuty, vec![critical])?,
            routes,
            pages: Vec::new(),
        })
    }

    pub fn follow(&mut self, snapshot: &Snapshot) {
        let has_pages = self.routes.iter().chain([&self.pager]).any(|listener| !listener.ledger.pages.is_empty());
        if !has_pages && !snapshot.iter().any(|resource| resource.verdict.state.is_trouble()) {
            return;
        }
        let snapshot = Arc::new(snapshot.clone());
        for listener in self.routes.iter_mut().chain([&mut self.pager]) {
            listener.follow(&snapshot, &self.policies, self.zone);
        }
        self.note_pages(&snapshot);
    }

    fn note_pages(&mut self, snapshot: &Arc<Snapshot>) {
        let open = &self.pager.ledger.pages;
        let now: Time = snapshot.now;
        for (key, page) in self.pages.iter_mut().filter(|(_, page)| page.ended.is_none()) {
            match open.iter().find(|open| open.pager_key() == *key) {
                Some(open) => page.resources.extend(open.resources()),
                None => page.ended = Some(now),
            }
        }
        for open in open {
            if !self.pages.iter().any(|(key, page)| page.ended.is_none() && *key == open.pager_key()) {
                let resources = open.resources();
                let digest = Digest::new(Arc::clone(snapshot));
                let summary = digest.group_of(&resources).map(|group| group.summary(&self.policies));
                let page = Page {
                    id: open.key.clone(),
                    at: now,
                    ended: None,
                    summary: summary.unwrap_or_default(),
                    resources,
                };
                self.pages.push((open.pager_key(), page));
            }
        }
    }

    pub fn finish(self) -> Sent {
        Sent {
            pages: self.pages.into_iter().map(|(_, page)| page).collect(),
            routes: self.routes.into_iter().map(|listener| (listener.service.to_string(), listener.messages)).collect(),
        }
    }
}
