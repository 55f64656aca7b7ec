//! What every screen draws from.

use std::{borrow::Cow, sync::Arc};

use ratatui::text::Span;

use super::{Ink, Keys, Theme};
use crate::{
    digest::{Digest, Entry},
    model::{Acknowledgements, Cover, Finding, MINUTE, Quiet, Resource, ResourceId, Seconds, State, Text, Time, Zone},
    rules::{Clause, Policies, Policy},
};

/// The user's settings that the screens follow.
#[derive(Clone, Default)]
pub struct Look {
    pub theme: Theme,
    pub ascii: bool,
    pub zone: Zone,
    pub keys: Keys,
    pub policies: Arc<Policies>,
    pub budget_usd_per_day: f64,
    /// Who acknowledges.
    pub user: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Playback {
    Replay { span: (Time, Time), speed: f64, is_playing: bool, is_torn: bool },
    Following,
}

#[derive(Default)]
pub struct View {
    pub look: Look,
    pub digest: Arc<Digest>,
    pub now: Time,
    pub acknowledgements: Acknowledgements,
    /// As typed, and as last understood.
    pub filter: String,
    pub scope: Clause,
    /// Standing messages from outside the screens, by topic.
    pub warnings: Vec<(String, String)>,
    pub playback: Option<Playback>,
    /// The wall-clock time, while the screen is paused.
    pub paused: Option<Time>,
    pub is_recording: bool,
    pub mfa_device: Option<String>,
}

impl View {
    pub fn theme(&self) -> &Theme {
        &self.look.theme
    }

    pub fn span<'a>(&self, text: impl Into<Cow<'a, str>>, ink: impl Into<Ink>) -> Span<'a> {
        Span::styled(text, self.theme().ink(ink))
    }

    pub fn bold<'a>(&self, text: impl Into<Cow<'a, str>>, ink: impl Into<Ink>) -> Span<'a> {
        Span::styled(text, self.theme().bold(ink))
    }

    pub fn badge(&self, state: State) -> Span<'static> {
        Span::styled(state.badge(), self.theme().state(state))
    }

    pub fn resource(&self, id: &ResourceId) -> Option<&Resource> {
        self.digest.snapshot.get(id)
    }

    pub fn label<'a>(&'a self, id: &'a ResourceId) -> &'a str {
        self.digest.snapshot.label(id)
    }

    pub fn policy(&self, resource: &Resource) -> Policy {
        self.look.policies.of(resource)
    }

    pub fn moment(&self, time: Time) -> String {
        self.look.zone.moment(time, self.now)
    }

    /// When the likeliest suspects of a resource's incident were made.
    pub fn marks(&self, resource: &Resource) -> Vec<Time> {
        const MARKED: usize = 2;
        let incident =
            self.digest.entry(&resource.id).and_then(|entry| self.digest.snapshot.incidents.get(entry.incident?));
        incident
            .iter()
            .flat_map(|incident| incident.suspects.iter().take(MARKED))
            .map(|suspect| suspect.write.at)
            .collect()
    }

    /// The right edge of a chart. It moves in steps, so that a slow link is not sent the whole chart each second.
    pub fn chart_end(&self, range: Seconds) -> Time {
        const STEPS: Seconds = 30;
        let step = (range / STEPS).min(MINUTE);
        self.now.floor(step) + step
    }

    /// What keeps an entry quiet. The user's own acknowledgements count at once, and in a replay too.
    pub fn cover(&self, entry: &Entry) -> Option<Cover> {
        self.cover_in(&self.digest.snapshot.quiet, entry)
    }

    pub(super) fn cover_in(&self, quiet: &Quiet, entry: &Entry) -> Option<Cover> {
        let of = |resource: &Resource, alert: &Finding| {
            quiet.of(resource, alert, self.now).or_else(|| self.acknowledgements.of(resource, alert, self.now))
        };
        entry.cover(of, quiet)
    }

    /// Whether an entry is in trouble that somebody has seen or planned.
    pub fn is_covered(&self, entry: &Entry) -> bool {
        entry.state.is_trouble() && self.cover(entry).is_some()
    }
}
