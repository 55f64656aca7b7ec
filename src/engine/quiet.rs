//! Puts acknowledgements and silences on the timeline as they come and go.

use std::sync::Arc;

use super::Engine;
use crate::model::{
    Change, Event, Quiet, Silenced, Time,
    units::{duration, plural},
};

fn silence_event(silence: &Silenced, words: &str, now: Time) -> Event {
    let (resource, subject) = match &silence.resources[..] {
        [only] => (Some(only), String::new()),
        several => (None, format!("{} ", plural(several.len(), "resource"))),
    };
    Event::new(now, Change::Silenced, resource, format!("{subject}{words}{}", silence.cover().credit()))
}

fn lasting(until: Option<Time>, now: Time) -> String {
    until.map(|until| format!(" for {}", duration(until - now))).unwrap_or_default()
}

impl Engine {
    pub(super) fn set_quiet(&mut self, new: &Quiet) {
        let (old, now) = (std::mem::replace(&mut self.snapshot.quiet, Arc::new(new.clone())), self.snapshot.now);
        let lacks = |quiet: &Quiet, silence: &Silenced| quiet.silences.iter().all(|it| it.cover() != silence.cover());
        let begun = new.silences.iter().filter(|it| lacks(&old, it));
        let begun = begun.map(|it| silence_event(it, &format!("silenced{}", lasting(it.until, now)), now));
        let ended =
            old.silences.iter().filter(|it| lacks(new, it)).map(|it| silence_event(it, "no longer silenced", now));
        let given = new.acknowledgements.0.iter().filter(|it| !old.acknowledgements.0.contains(it)).map(|it| {
            let cover = it.cover();
            let words = format!("acknowledged{}{}", lasting(cover.until, now), cover.credit());
            Event::new(now, Change::Acknowledged, Some(&it.resource), words)
        });
        let mut events: Vec<_> = begun.chain(ended).chain(given).collect();
        events.dedup();
        for event in events {
            self.snapshot.timeline.push(event);
        }
    }
}
