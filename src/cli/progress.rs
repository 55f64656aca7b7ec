//! One line on a terminal that says how a long command is getting on.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use indicatif::ProgressBar;

use crate::{app::Sink, engine::Engine};

/// A command that is done sooner shows nothing.
const SHOWN_AFTER: Duration = Duration::from_millis(700);
const REDRAWN_EVERY: Duration = Duration::from_millis(200);

/// It is cleared when it is dropped. Where standard error is no terminal, it draws nothing.
pub struct Progress {
    bar: ProgressBar,
    next: Cell<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        Self { bar: ProgressBar::new_spinner(), next: Cell::new(Instant::now() + SHOWN_AFTER) }
    }

    /// For work that cannot say how far it has got.
    pub fn spin(&self, words: String) {
        self.bar.set_message(words);
        self.bar.enable_steady_tick(REDRAWN_EVERY);
    }

    pub fn show(&self, words: impl FnOnce() -> String) {
        if !self.bar.is_hidden() && Instant::now() >= self.next.get() {
            self.next.set(Instant::now() + REDRAWN_EVERY);
            self.bar.set_message(words());
            self.bar.tick();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl Sink for Progress {
    fn settled(&mut self, engine: &Engine) {
        let snapshot = engine.snapshot();
        self.show(|| match (snapshot.resources.len(), snapshot.iter().filter(|it| !it.verdict.is_loading()).count()) {
            (0, _) => "listing".into(),
            (all, judged) if judged < all => format!("judged {judged} of {all}"),
            _ => "reading details, workers and changes".into(),
        });
    }
}
