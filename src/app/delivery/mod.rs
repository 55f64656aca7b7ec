//! Tells the notify command and the routes of alerts: each once, in order, through failures and restarts.
//!
//! Each destination has a task of its own, and a ledger on disk of what it has been told and what waits for it.

mod claim;
mod command;
mod courier;
mod destination;
mod dry_run;
mod ledger;
mod lines;
mod outbox;
mod pages;
mod post;
mod reconcile;
mod retries;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use courier::Courier;
pub use destination::Destination;
pub use dry_run::DryRun;
pub use post::Poster;
use tokio::sync::{mpsc, watch};

use super::{Sink, Warn};
use crate::{
    config::Config,
    engine::Engine,
    model::{Event, Fact, Finding, Mode, Observation, ResourceId, Seconds, Snapshot, Time, Zone},
    rules::Policies,
};

/// How often the couriers are shown the model when nothing has happened.
const LOOK_EVERY: Seconds = 2;

/// An event, with its alert as that then stood.
#[derive(Clone)]
struct News {
    event: Event,
    alert: Option<Finding>,
}

#[derive(Clone)]
struct View {
    snapshot: Arc<Snapshot>,
    policies: Arc<Policies>,
    zone: Zone,
    destination: Destination,
    /// The resources that have alerts from an earlier run, and have not appeared yet.
    awaited: Arc<[ResourceId]>,
    /// How many facts from this destination's ledger the engine has taken in.
    recalled: usize,
}

/// All that decides what a destination is told next.
struct Situation<'a> {
    view: &'a View,
    news: &'a [News],
}

/// Where one watch keeps its ledgers. Processes that agree on all of it take turns.
#[derive(Clone)]
pub struct Store {
    /// The state folder, if there is one.
    pub folder: Option<PathBuf>,
    /// The path of the configuration file.
    pub configuration: String,
    /// What the command line chose to watch.
    pub selection: String,
}

/// The way to one courier. Dropping it ends that.
struct Link {
    destination: Destination,
    views: watch::Sender<Option<View>>,
    news: mpsc::UnboundedSender<News>,
    recalls: mpsc::UnboundedReceiver<Fact>,
    recalled: usize,
}

pub struct Notifier {
    store: Store,
    has_routes: bool,
    zone: Zone,
    /// By their destinations' identities.
    links: BTreeMap<String, Link>,
    news: Vec<News>,
    shown_at: Option<Time>,
    warn: Warn,
}

impl Notifier {
    /// Fails if a route's secret is not there. It must be called within the runtime.
    pub fn start(store: Store, config: &Config, has_routes: bool, warn: Warn) -> Result<Self, String> {
        let mut notifier = Self {
            store,
            has_routes,
            zone: config.zone,
            links: BTreeMap::new(),
            news: Vec::new(),
            shown_at: None,
            warn,
        };
        notifier.configure(config)?;
        Ok(notifier)
    }

    fn configure(&mut self, config: &Config) -> Result<(), String> {
        let routes = if self.has_routes { Destination::of_routes(&config.routes)? } else { Vec::new() };
        let mut old = std::mem::take(&mut self.links);
        for destination in Destination::of_command(&config.notify).into_iter().chain(routes) {
            let identity = destination.identity();
            let link = if let Some(link) = old.remove(&identity) {
                Link { destination, ..link }
            } else {
                let ((views, shown), (news, heard)) = (watch::channel(None), mpsc::unbounded_channel());
                let (recall, recalls) = mpsc::unbounded_channel();
                tokio::spawn(Courier::new(&self.store, &identity, recall, Arc::clone(&self.warn)).run(shown, heard));
                Link { destination, views, news, recalls, recalled: 0 }
            };
            self.links.insert(identity, link);
        }
        // An address whose routes were removed is kept with none, so that its pages are closed.
        for (identity, link) in old {
            if let Destination::Service(poster, _) = link.destination {
                self.links.insert(identity, Link { destination: Destination::Service(poster, Vec::new()), ..link });
            }
        }
        (self.zone, self.shown_at) = (config.zone, None);
        Ok(())
    }

    /// The demo and the past page nobody.
    fn is_on(&self, engine: &Engine) -> bool {
        engine.snapshot().mode == Mode::Live && !self.links.is_empty()
    }

    fn hear(&mut self, engine: &Engine) {
        let alert = |event: &Event| {
            let (resource, (rule, _)) = (engine.snapshot().get(event.resource.as_ref()?)?, event.finding?);
            resource.verdict.alerts().find(|alert| alert.key() == (rule, event.part.as_ref())).cloned()
        };
        if self.is_on(engine) {
            self.news.extend(engine.news().iter().map(|event| News { alert: alert(event), event: event.clone() }));
        }
    }
}

impl Sink for Notifier {
    fn observed(&mut self, _: &Observation, engine: &Engine) {
        self.hear(engine);
    }

    fn settled(&mut self, engine: &Engine) {
        let snapshot = engine.snapshot();
        // At the start, the sooner that earlier alerts are recalled the better.
        let is_recent = self.shown_at.is_some_and(|at| (snapshot.now - at).abs() < LOOK_EVERY)
            && !snapshot.has_watched_under(LOOK_EVERY, snapshot.now);
        if !self.is_on(engine) || (self.news.is_empty() && is_recent) {
            return;
        }
        self.shown_at = Some(snapshot.now);
        let (snapshot, news) = (Arc::new(snapshot.clone()), std::mem::take(&mut self.news));
        let awaited: Arc<[_]> = engine.awaited().cloned().collect();
        for link in self.links.values() {
            for news in &news {
                let _ = link.news.send(news.clone());
            }
            link.views.send_replace(Some(View {
                snapshot: Arc::clone(&snapshot),
                policies: Arc::clone(engine.policies()),
                zone: self.zone,
                destination: link.destination.clone(),
                awaited: Arc::clone(&awaited),
                recalled: link.recalled,
            }));
        }
    }

    fn retuned(&mut self, config: &Config, engine: &Engine) {
        let failure = self.configure(config).err();
        (self.warn)("routes", failure.map(|failure| format!("{failure}; the last good routes stay")));
        self.hear(engine);
    }

    fn recalled(&mut self) -> Option<Fact> {
        let (fact, link) = self.links.values_mut().find_map(|link| Some((link.recalls.try_recv().ok()?, link)))?;
        link.recalled += 1;
        self.shown_at = None;
        Some(fact)
    }
}
