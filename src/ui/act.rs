//! What each key does, where the screen on top has no use for it.

use super::{
    Action, App, Effect, Input, Key, Playback,
    overlay::{Answer, Overlay, Question},
    screens::{AuditScreen, Detail, Errors, Explain, Flow, Problems, Screen, TimelineScreen, Zoom},
};
use crate::{
    digest::{self, Cited, Entry, Group, summary},
    model::{
        Acknowledgement, HOUR, Mode, Resource, ResourceId, Scope, Seconds, Signal, Silence, Text, Time, Zone, units,
    },
    services,
};

const PANES: [Action; Signal::PANES.len()] =
    [Action::Pane1, Action::Pane2, Action::Pane3, Action::Pane4, Action::Pane5, Action::Pane6, Action::Pane7];

impl App {
    pub fn input(&mut self, input: Input) -> Option<Effect> {
        let is_asking = matches!(self.overlay, Some(Overlay::Prompt(..)));
        let action = match input {
            Input::Key(Key::INTERRUPT) => return Some(Effect::Quit),
            Input::Key(key) if is_asking => return self.answer(|input| Answer::of(key, input)),
            Input::Paste(text) if is_asking => return self.answer(|input| Answer::pasting(&text, input)),
            // Pasted text must not be taken for keys.
            Input::Paste(_) | Input::Resize => return None,
            Input::Key(key) => self.view.look.keys.action(key),
            Input::WheelUp => Some(Action::Up),
            Input::WheelDown => Some(Action::Down),
        };
        self.toast = None;
        if self.overlay.as_mut().is_some_and(|overlay| !action.is_some_and(|action| overlay.scroll(action))) {
            self.overlay = None;
            return matches!(action, Some(Action::Quit)).then_some(Effect::Quit);
        }
        let action = action.filter(|_| self.overlay.is_none())?;
        let screen: &mut dyn Screen = self.stack.last_mut().map_or(&mut self.home, Box::as_mut);
        if screen.act(action, &self.view) { None } else { self.act(action) }
    }

    fn act(&mut self, action: Action) -> Option<Effect> {
        if let Some((title, text)) = self.screen().copy(action, &self.view) {
            return Some(self.show_copied(title, text));
        }
        let is_replay = matches!(self.view.playback, Some(Playback::Replay { .. }));
        match action {
            Action::Quit => return Some(Effect::Quit),
            Action::Suspend => return Some(Effect::Suspend),
            Action::Pause if is_replay => return Some(Effect::Steer(action)),
            Action::SeekBack
            | Action::SeekOn
            | Action::PreviousEvent
            | Action::NextEvent
            | Action::Slower
            | Action::Faster => {
                if !is_replay {
                    self.say("that key steers a replay; make one with --record FILE");
                }
                return is_replay.then_some(Effect::Steer(action));
            }
            Action::CopyCommand | Action::CopySummary | Action::CopyLink => return self.copy(action),
            Action::Errors => return self.open_errors(),
            Action::Share if self.view.playback.is_some() => {
                self.say("for a recording, run `queuewatch share NAME --replay FILE`");
            }
            Action::Share => return self.entry().map(|entry| Effect::Share(entry.resource.id.clone())),
            Action::Acknowledge => return self.ask_acknowledgement(),
            Action::Silence => self.ask_silence(),
            Action::Audit => {
                self.switch_to(AuditScreen::default());
                return Some(Effect::Audit);
            }
            Action::Pause if self.view.paused.is_some() => self.resume(),
            Action::Pause => self.view.paused = Some(self.view.now),
            Action::Zone => {
                self.view.look.zone = if self.view.look.zone == Zone::Utc { Zone::Local } else { Zone::Utc }
            }
            Action::Help => self.overlay = Some(Overlay::help()),
            Action::Filter => self.overlay = Some(Overlay::ask(Question::Filter, &self.view.filter)),
            Action::Target => self.overlay = Some(Overlay::ask(Question::Target, "")),
            Action::Note if self.view.playback.is_some() || self.latest.snapshot.mode == Mode::Past => {
                self.say("notes can be added only while watching live");
            }
            Action::Note => self.overlay = Some(Overlay::ask(Question::Note, "")),
            Action::MfaCode if self.view.mfa_device.is_none() => self.say("no MFA code is needed now"),
            Action::MfaCode => self.overlay = Some(Overlay::ask(Question::MfaCode, "")),
            _ => self.navigate(action),
        }
        None
    }

    fn navigate(&mut self, action: Action) {
        let subject = self.screen().subject(&self.view);
        match (action, subject) {
            (Action::Back, _) => {
                if self.stack.pop().is_none() {
                    self.clear_filter();
                }
                self.refresh();
            }
            (Action::Wallboard, _) if self.screen().is_wallboard() => self.navigate(Action::Back),
            (Action::Wallboard, _) => self.open_wallboard(),
            (Action::Timeline, _) => self.switch_to(TimelineScreen::default()),
            (Action::Problems, _) => self.switch_to(Problems::default()),
            (Action::Open, Some(id)) if self.screen().range().is_none() => self.open(Detail::new(id)),
            (Action::Flow, Some(id)) => self.open(Flow::new(id)),
            (Action::Explain, Some(id)) => self.open(Explain::new(id)),
            (Action::Dlq | Action::Upstream | Action::Downstream, Some(id)) => self.follow_link(action, &id),
            (Action::Flow | Action::Explain | Action::Dlq | Action::Upstream | Action::Downstream, None) => {
                self.say("select a resource first");
            }
            _ => {
                if let Some((signal, _)) = Signal::PANES.into_iter().zip(PANES).find(|&(_, pane)| pane == action) {
                    self.switch_to(Zoom::new(signal));
                }
            }
        }
    }

    /// Opens a screen that is one step from the overview.
    fn switch_to(&mut self, screen: impl Screen + 'static) {
        self.stack.clear();
        self.open(screen);
    }

    fn follow_link(&mut self, action: Action, from: &ResourceId) {
        let Some(resource) = self.view.resource(from) else { return };
        let (links, noun): (Vec<_>, _) = match action {
            Action::Dlq => (resource.dead_letter_queues().collect(), "DLQ"),
            Action::Upstream => (resource.upstream.iter().map(|link| &link.other).collect(), "producer or source"),
            _ => (resource.consumers().collect(), "consumer"),
        };
        let watched: Vec<&Resource> = links.into_iter().filter_map(|id| self.view.resource(id)).collect();
        match watched[..] {
            [only] => self.open(Detail::new(only.id.clone())),
            [] if action != Action::Downstream || resource.mappings.is_empty() => {
                self.say(format!("{} has no {noun} that is watched", self.view.label(from)));
            }
            _ => self.open(Flow::new(from.clone())),
        }
    }

    fn entry(&self) -> Option<&Entry> {
        self.view.digest.entry(&self.screen().subject(&self.view)?)
    }

    fn copy(&mut self, action: Action) -> Option<Effect> {
        let (view, snapshot) = (&self.view, &self.view.digest.snapshot);
        let copied = self.entry().and_then(|entry| match action {
            Action::CopyLink => Some(("The console link".into(), services::console_url(&entry.resource))),
            Action::CopySummary => {
                let (policies, zone) = (&view.look.policies, view.look.zone);
                Some((
                    "A summary".into(),
                    self.group().map_or_else(
                        || summary::of_entry(&view.digest, entry, policies, zone),
                        |group| summary::of_group(&view.digest, &group, policies, zone),
                    ),
                ))
            }
            _ => entry.findings().find_map(|Cited { resource, finding }| {
                let title = format!("For {}. Read it, then run it yourself", finding.rule.words());
                Some((title, digest::command(snapshot, resource, finding.remedy.as_ref()?)?))
            }),
        });
        let Some((title, text)) = copied else {
            self.say(if self.entry().is_some() { "no command would help here" } else { "select a resource first" });
            return None;
        };
        Some(self.show_copied(title, text))
    }

    fn show_copied(&mut self, title: String, text: String) -> Effect {
        self.overlay = Some(Overlay::Copied { title, text: text.clone(), outcome: String::new() });
        Effect::Copy(text)
    }

    fn open_errors(&mut self) -> Option<Effect> {
        let Some(screen) = self.entry().map(|entry| Errors::new(&self.view, entry)) else {
            self.say("select a resource first");
            return None;
        };
        let request = Some(screen.request.clone()).filter(|request| !request.groups.is_empty());
        self.open(screen);
        request.map(Effect::Errors)
    }

    /// The incident that keys apply to, if they apply to a whole one.
    fn group(&self) -> Option<Group<'_>> {
        self.view.digest.group(self.entry()?.incident.filter(|_| self.screen().is_on_incident())?)
    }

    fn ask_acknowledgement(&mut self) -> Option<Effect> {
        let rows = self.group().map_or_else(|| Vec::from_iter(self.entry()), |group| group.rows);
        let cited = rows.iter().flat_map(|entry| entry.alerts());
        let alerts: Vec<_> = cited
            .map(|it| Acknowledgement {
                resource: it.resource.id.clone(),
                rule: it.finding.rule,
                part: it.finding.part.clone(),
                severity: it.finding.severity,
                given_at: Some(self.view.paused.unwrap_or(self.view.now)),
                until: Time::default(),
                by: self.view.look.user.clone(),
                reason: None,
            })
            .collect();
        if alerts.is_empty() {
            self.say("select a warning or a critical to acknowledge");
        } else if rows.iter().all(|entry| self.view.cover(entry).is_some_and(|cover| !cover.is_silence)) {
            self.say("it is no longer acknowledged");
            return Some(self.acknowledge(alerts, 0, ""));
        } else {
            self.overlay = Some(Overlay::ask(Question::Acknowledge(alerts), ""));
        }
        None
    }

    fn ask_silence(&mut self) {
        let rows = self.group().map_or_else(|| Vec::from_iter(self.entry()), |group| group.rows);
        let ids: Vec<_> = rows.iter().map(|entry| entry.resource.id.to_string().into()).collect();
        if matches!(self.view.playback, Some(Playback::Replay { .. })) || self.latest.snapshot.mode == Mode::Past {
            self.say("only the present can be silenced");
        } else if ids.is_empty() {
            self.say("select a resource first");
        } else {
            self.overlay = Some(Overlay::ask(Question::Silence(ids), ""));
        }
    }

    fn silence(&self, patterns: Vec<Text>, lasting: Seconds, reason: &str) -> Effect {
        let from = self.view.paused.unwrap_or(self.view.now);
        let (by, reason) = (self.view.look.user.clone(), (!reason.is_empty()).then(|| reason.into()));
        let silence =
            Silence { id: Text::default(), patterns, rules: Vec::new(), from, until: from + lasting, by, reason };
        Effect::Silence(Box::new(silence))
    }

    fn acknowledge(&mut self, mut alerts: Vec<Acknowledgement>, lasting: Seconds, reason: &str) -> Effect {
        let now = self.view.paused.unwrap_or(self.view.now);
        for alert in &mut alerts {
            (alert.until, alert.reason) = (now + lasting, (!reason.is_empty()).then(|| reason.into()));
        }
        self.view.acknowledgements.apply(&alerts, now);
        self.refresh();
        Effect::Acknowledge(alerts)
    }

    /// Switching only narrows the screen: what was watched goes on being read, so its history and notes stay.
    fn switch_target(&mut self, text: &str) -> Option<Effect> {
        let (words, is_addition) = text.strip_prefix('+').map_or((text, false), |rest| (rest, true));
        let is_region = |word: &&str| Scope::is_region(word);
        let (regions, names): (Vec<_>, Vec<_>) = words.split_whitespace().partition(is_region);
        let (region, profile) =
            (regions.last().map(|&region| region.to_owned()), (!names.is_empty()).then(|| names.join(" ")));
        let terms = [("profile", &profile), ("region", &region)]
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_ref().filter(|_| !is_addition)?)));
        let filter: Vec<_> = terms
            .map(
                |(key, value)| {
                    if value.contains(' ') { format!("{key}=\"{value}\"") } else { format!("{key}={value}") }
                },
            )
            .collect();
        self.stack.clear();
        self.toast = self.set_filter(&filter.join(" ")).err();
        (profile.is_some() || region.is_some()).then_some(Effect::Watch { profile, region })
    }

    fn answer(&mut self, edit: impl FnOnce(&mut tui_input::Input) -> Answer) -> Option<Effect> {
        let Some(Overlay::Prompt(question, mut input)) = self.overlay.take() else { return None };
        let (answer, text) = (edit(&mut input), input.value().trim().to_owned());
        if question == Question::Filter {
            let outcome = self.set_filter(if answer == Answer::Cancelled { "" } else { &text });
            self.toast = outcome.err().filter(|_| answer == Answer::Given);
        }
        match (answer, question) {
            (Answer::Typing, question) => self.overlay = Some(Overlay::Prompt(question, input)),
            (Answer::Given, Question::Acknowledge(alerts)) => match time_and_reason(&text) {
                Ok((lasting, reason)) => return Some(self.acknowledge(alerts, lasting, reason)),
                Err(reason) => self.say(reason),
            },
            (Answer::Given, Question::Silence(ids)) => match time_and_reason(&text) {
                Ok((lasting, reason)) => return Some(self.silence(ids, lasting, reason)),
                Err(reason) => self.say(reason),
            },
            (Answer::Given, Question::Note) if !text.is_empty() => {
                self.say("noted on the timeline");
                return Some(Effect::Note(text.into()));
            }
            (Answer::Given, Question::Target) => return self.switch_target(&text),
            (Answer::Given, Question::MfaCode) if !text.is_empty() => return Some(Effect::MfaCode(text)),
            _ => {}
        }
        None
    }
}

/// `2 hours rolling back`, where either part may be left out.
fn time_and_reason(text: &str) -> Result<(Seconds, &str), String> {
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return Ok((HOUR, text));
    }
    let ends: Vec<usize> = text.match_indices(' ').map(|(at, _)| at).chain([text.len()]).collect();
    let split = |&end: &usize| {
        units::parse_duration(text[..end].trim_end_matches([',', ':'])).map(|lasting| (lasting, text[end..].trim()))
    };
    ends.iter().rev().map(split).find(Result::is_ok).unwrap_or_else(|| split(&ends[0]))
}
