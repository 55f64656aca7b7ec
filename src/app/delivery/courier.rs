//! The task that serves one destination. It writes a message to the ledger before it sends it, and notes each delivery.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use futures_util::future::{BoxFuture, OptionFuture};
use tokio::{
    sync::{mpsc, watch},
    task::spawn_blocking,
    time::{Instant, sleep_until},
};

use super::{
    News, Situation, Store, View, Warn,
    claim::{Claim, hash},
    destination::{Destination, Failure},
    ledger::{Ledger, Receipts},
    lines,
    outbox::GIVEN_UP_AFTER,
    pages::{Arrivals, Pager},
    retries::Retries,
};
use crate::model::{Extent, Fact, MINUTE, Seconds, Snapshot, Target, Time, units::plural};

/// How long the accounts, which choose the ledger, are waited for.
const ACCOUNTS_WAIT: Seconds = 10;
/// How many deliveries are noted before the ledger is written again without them.
const MOST_RECEIPTS: usize = 256;
/// How often a ledger that cannot be opened is tried again.
const REOPEN_EVERY: Seconds = MINUTE;
const SAVING: &str = "saving alerts";

enum Role {
    /// No ledger has been opened yet, or another process has it.
    StandingBy,
    Holding(Arc<Claim>),
    /// The ledger could not be opened at that time. Sending matters more than remembering.
    Unsaved(Time),
}

pub struct Courier {
    folder: Option<PathBuf>,
    /// The start of the ledger's name.
    stem: String,
    /// See [`Ledger::route`].
    route: String,
    /// How many facts have been sent to the engine, which must take them in before pages are compared with it.
    recalls: usize,
    role: Role,
    ledger: Ledger,
    is_saved: bool,
    receipts: Receipts,
    retries: Retries,
    arrivals: Arrivals,
    /// The name under which a failure is being shown.
    failing: Option<String>,
    recalled: mpsc::UnboundedSender<Fact>,
    warn: Warn,
}

/// Keeps the disk off the thread that polls.
async fn on_disk<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await?
}

fn places(snapshot: &Snapshot) -> BTreeSet<String> {
    snapshot
        .targets
        .iter()
        .filter_map(Target::scope)
        .map(|scope| format!("{} {}", scope.account, scope.region))
        .collect()
}

impl Courier {
    pub fn new(store: &Store, identity: &str, recalled: mpsc::UnboundedSender<Fact>, warn: Warn) -> Self {
        Self {
            folder: store.folder.clone(),
            stem: hash(&format!("{} {}\n{identity}", store.configuration, store.selection)),
            route: hash(&format!("{}\n{identity}", store.configuration)),
            recalls: 0,
            role: Role::StandingBy,
            ledger: Ledger::default(),
            is_saved: true,
            receipts: Receipts::default(),
            retries: Retries::new(Instant::now()),
            arrivals: Arrivals::new(),
            failing: None,
            recalled,
            warn,
        }
    }

    pub async fn run(mut self, mut views: watch::Receiver<Option<View>>, mut news: mpsc::UnboundedReceiver<News>) {
        let mut attempt: Option<(u64, BoxFuture<Result<(), Failure>>)> = None;
        loop {
            let next = self
                .retries
                .next(&self.ledger.outbox)
                .filter(|_| attempt.is_none())
                .map(|(at, message)| (at, message.clone()));
            let (last_view, due) = (views.borrow().clone(), next.as_ref().map(|&(at, _)| sleep_until(at)));
            tokio::select! {
            Some(outcome) = OptionFuture::from(attempt.as_mut().map(|(_, sending)| sending)) => {
            if let Some(((number, _), view)) = attempt.take().zip(last_view) {
            self.settle(number, outcome, &view).await;
            }
            }
            Some(()) = OptionFuture::from(due) => {
            attempt = next.zip(last_view).map(|((_, message), view)| {
            self.retries.begin(&message);
            (message.number, view.destination.send(message.body))
            });
            }
            changed = views.changed() => {
            // Both are taken at once, so that the news is that of the view.
            let Some(view) = changed.ok().and_then(|()| views.borrow_and_update().clone()) else { break };
            let news: Vec<_> = std::iter::from_fn(|| news.try_recv().ok()).collect();
            self.follow(&view, &news).await;
            }
            }
        }
        self.show(None);
    }

    async fn follow(&mut self, view: &View, news: &[News]) {
        self.keep_role(view).await;
        let situation = Situation { view, news };
        let (before, places) = (self.ledger.outbox.next, places(&view.snapshot));
        let mut has_changed = !places.is_subset(&self.ledger.places);
        self.ledger.places.extend(places);
        match (&view.destination, &self.role) {
            (Destination::Command(_), Role::StandingBy) => lines::follow_notes(&mut self.ledger, &situation),
            (Destination::Command(_), _) => lines::follow(&mut self.ledger, &situation),
            (Destination::Service(..), Role::StandingBy) => {}
            (Destination::Service(..), _) if view.recalled < self.recalls => {}
            (Destination::Service(poster, routes), _) => {
                let pager = Pager { poster, routes, view, blind_key: &format!("blind-{}", self.stem) };
                has_changed |= pager.follow(&mut self.ledger, &mut self.arrivals);
            }
        }
        if has_changed || before != self.ledger.outbox.next || !self.is_saved {
            self.ledger.note_incidents(&view.snapshot.incidents);
            self.save().await;
        }
    }

    async fn keep_role(&mut self, view: &View) {
        let (snapshot, now) = (&view.snapshot, view.snapshot.now);
        let (can_see, places) = (!snapshot.is_blind(now), places(snapshot));
        if let Role::Holding(claim) = &self.role {
            let claim = Arc::clone(claim);
            if !on_disk(move || Ok(claim.renew(can_see))).await.unwrap_or(true) {
                self.stand_by(Extent::None);
            } else if !places.is_empty() && !self.ledger.places.is_empty() && places.is_disjoint(&self.ledger.places) {
                self.give_back().await;
            }
        }
        let wants_ledger = match self.role {
            Role::StandingBy => !places.is_empty() || !snapshot.has_watched_under(ACCOUNTS_WAIT, now),
            Role::Unsaved(at) => now - at >= REOPEN_EVERY,
            Role::Holding(_) => false,
        };
        if !wants_ledger {
            return;
        }
        let stem = self.folder.as_ref().map(|folder| folder.join("alerts").join(&self.stem));
        let route = matches!(view.destination, Destination::Service(..)).then(|| self.route.clone());
        let take = move || Claim::take(&stem.context("there is no home folder")?, route.as_deref(), &places, can_see);
        match on_disk(take).await {
            Ok(None) => {}
            Ok(Some((claim, ledger))) => self.hold(claim, ledger),
            Err(error) => {
                self.role = Role::Unsaved(now);
                self.show_saving(Err(error));
            }
        }
    }

    /// Takes up a ledger, with whatever has been told without one.
    fn hold(&mut self, claim: Claim, ledger: Ledger) {
        for fact in ledger.recall() {
            self.recalls += usize::from(self.recalled.send(fact).is_ok());
        }
        let Ledger { outbox, pages, alerts, blindness, .. } = std::mem::replace(&mut self.ledger, ledger);
        // No number is used twice, for an attempt may be under way.
        self.ledger.outbox.next = self.ledger.outbox.next.max(outbox.next);
        outbox.messages.into_iter().for_each(|it| self.ledger.outbox.push(it.key, it.at, it.body));
        self.ledger.pages.retain(|old| pages.iter().all(|page| page.key != old.key));
        self.ledger.pages.splice(..0, pages);
        self.ledger.alerts.extend(alerts);
        self.ledger.blindness = self.ledger.blindness.max(blindness);
        if let Some(path) = &claim.set_aside {
            (self.warn)(
                "a ledger",
                Some(format!("a damaged ledger was moved to {}; what stands is sent again", path.display())),
            );
        }
        (self.role, self.is_saved) = (Role::Holding(Arc::new(claim)), false);
    }

    /// A ledger that was taken before the accounts were known has turned out to be another's, whose pages must stay.
    async fn give_back(&mut self) {
        let blindness = std::mem::take(&mut self.ledger.blindness);
        self.save().await;
        self.stand_by(blindness);
    }

    fn stand_by(&mut self, blindness: Extent) {
        let next = self.ledger.outbox.next;
        (self.ledger, self.role) = (Ledger { blindness, ..Ledger::default() }, Role::StandingBy);
        self.ledger.outbox.next = next;
    }

    async fn settle(&mut self, number: u64, outcome: Result<(), Failure>, view: &View) {
        let (now, spacing, outbox) = (Instant::now(), view.destination.spacing(), &mut self.ledger.outbox);
        let Some(index) = outbox.position(number) else { return };
        if let Err(failure) = outcome {
            let (name, waiting, message) =
                (view.destination.name(), plural(outbox.messages.len(), "message"), &mut outbox.messages[index]);
            self.retries.fail(message, &failure, now);
            let is_given_up = message.refusals > 0 && view.snapshot.now - message.at >= GIVEN_UP_AFTER;
            let fate = if is_given_up {
                "a message that was refused for a week is given up".into()
            } else {
                format!("{waiting} to go")
            };
            self.show(Some((name, format!("{name} failed: {}; {fate}", failure.words()))));
            if !is_given_up {
                return;
            }
        } else {
            self.retries.succeed(now + spacing);
        }
        self.ledger.outbox.messages.remove(index);
        if !self.ledger.outbox.messages.iter().any(|message| message.refusals > 0) {
            self.show(None);
        }
        self.receipts.delivered.insert(number);
        match &self.role {
            Role::Holding(claim)
                if self.receipts.delivered.len() < MOST_RECEIPTS
                    && !self.ledger.outbox.messages.is_empty()
                    && self.is_saved =>
            {
                let (claim, receipts) = (Arc::clone(claim), self.receipts.clone());
                self.is_saved = on_disk(move || claim.save_receipts(&receipts)).await.is_ok();
            }
            _ => self.save().await,
        }
    }

    async fn save(&mut self) {
        self.receipts.delivered.clear();
        let Role::Holding(claim) = &self.role else { return };
        let (claim, ledger) = (Arc::clone(claim), self.ledger.clone());
        let saved = on_disk(move || claim.save(&ledger)).await;
        self.is_saved = saved.is_ok();
        self.show_saving(saved);
    }

    fn show_saving(&self, saved: Result<()>) {
        (self.warn)(
            SAVING,
            saved.err().map(|error| format!("a restart may repeat alerts or leave them open: {error:#}")),
        );
    }

    fn show(&mut self, failure: Option<(&str, String)>) {
        let (name, message) = failure.unzip();
        if let Some(old) =
            std::mem::replace(&mut self.failing, name.map(String::from)).filter(|old| Some(old.as_str()) != name)
        {
            (self.warn)(&old, None);
        }
        if let Some(name) = name {
            tracing::warn!("{}", message.as_deref().unwrap_or_default());
            (self.warn)(name, message);
        }
    }
}
