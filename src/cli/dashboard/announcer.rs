//! The bell, the title and the desktop notification.

use std::{collections::BTreeSet, io};

use crate::{
    config::Notify,
    digest::{Digest, Entry},
    model::{ResourceId, State, Text},
    ui::{App, Terminal, desktop},
};

#[derive(Default)]
pub struct Announcer {
    critical: BTreeSet<ResourceId>,
    title: Text,
}

impl Announcer {
    /// Announces each row once as it turns critical, unless it is acknowledged, silenced or outside the filter.
    pub fn announce(&mut self, whole: &Digest, app: &mut App, notify: &Notify) -> io::Result<()> {
        let (digest, mut obstacle) = (app.digest(), None);
        let now = whole.snapshot.now;
        let is_unseen = |entry: &&Entry| app.cover(entry).is_none();
        let is_news = |entry: &&Entry| {
            self.critical.contains(&entry.resource.id) || entry.alerts().any(|it| it.finding.is_news())
        };
        let critical: Vec<&Entry> =
            whole.rows().filter(|entry| entry.state == State::Critical).filter(is_unseen).filter(is_news).collect();
        let new: Vec<_> = critical
            .iter()
            .filter(|entry| {
                !self.critical.contains(&entry.resource.id) && (app.is_paused() || digest.shows(&entry.resource.id))
            })
            .collect();
        if let Some(first) = new.first() {
            let others = if new.len() > 1 { format!(", and {} more", new.len() - 1) } else { String::new() };
            let message =
                Text::from(format!("queuewatch: CRITICAL {} {}{others}", digest.title(&first.resource), first.words()));
            notify.bell.then(Terminal::ring).transpose()?;
            obstacle = notify.desktop.then(|| desktop::notify(&message)).transpose()?.flatten();
        }
        self.critical = critical.iter().map(|entry| entry.resource.id.clone()).collect();

        let digest = if app.is_paused() { whole } else { digest };
        let worst = digest.tally().into_iter().find(|&(state, _)| state >= State::Unknown);
        let title = match worst {
            _ if digest.snapshot.is_blind(now) => "STALE - queuewatch".into(),
            Some((state, count)) => Text::from(format!("{count} {state} - queuewatch")),
            None => "queuewatch".into(),
        };
        if let Some(obstacle) = obstacle {
            app.say(obstacle);
        }
        let has_changed = std::mem::replace(&mut self.title, title) != self.title;
        (notify.title && has_changed).then(|| Terminal::set_title(&self.title)).transpose().map(drop)
    }
}
