//! A consumer's recent errors, as patterns, and the commands that show more.

use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout, Rect},
};

use super::Screen;
use crate::{
    digest::{self, Entry, ErrorLog},
    model::{
        Failure, HOUR, MINUTE, ResourceId, Seconds, TargetId, Text, Time,
        units::{count, plural},
    },
    services::{self, workers},
    ui::{
        Action, Ink,
        view::View,
        widgets::{self, Column, Cursor, Facts},
    },
};

/// How long before the onset the log is read from, how far back with no onset, and the furthest.
const BEFORE_ONSET: Seconds = 5 * MINUTE;
const WITHOUT_ONSET: Seconds = 30 * MINUTE;
const FURTHEST: Seconds = 6 * HOUR;
const PEEK_WARNING: &str =
    "This receives one message. That counts as a receive of it, and can hide its age from CloudWatch";

#[derive(Clone, Debug, PartialEq)]
pub struct ErrorRequest {
    pub id: ResourceId,
    pub target: TargetId,
    pub groups: Vec<Text>,
    pub window: (Time, Time),
}

pub struct Errors {
    pub request: ErrorRequest,
    cursor: Cursor,
    log: Option<Result<ErrorLog, Failure>>,
}

impl Errors {
    pub fn new(view: &View, entry: &Entry) -> Self {
        let (resource, onset) = (&entry.resource, entry.alerts().map(|cited| cited.finding.since).min());
        let from = onset.map_or(view.now - WITHOUT_ONSET, |onset| onset - BEFORE_ONSET).max(view.now - FURTHEST);
        let groups = workers::log_groups(resource, &view.digest.snapshot, &|resource| view.policy(resource));
        Self {
            request: ErrorRequest {
                id: resource.id.clone(),
                target: resource.target,
                groups,
                window: (from, view.now),
            },
            cursor: Cursor::default(),
            log: None,
        }
    }

    fn found(&self) -> Option<&ErrorLog> {
        self.log.as_ref()?.as_ref().ok()
    }

    fn group(&self) -> Option<&Text> {
        self.found().map(|log| &log.group).or(self.request.groups.first())
    }

    fn tail(&self, view: &View) -> Option<String> {
        digest::tail_command(
            &view.digest.snapshot,
            view.resource(&self.request.id)?,
            self.group()?,
            self.request.window.0,
        )
    }

    fn peek(&self, view: &View) -> Option<String> {
        let dlq = view
            .digest
            .entry(&self.request.id)?
            .members()
            .find(|member| member.is_dead_letter_queue() && member.waiting() > Some(0.0))?;
        digest::peek_command(&view.digest.snapshot, dlq)
    }

    /// Why there is no table.
    fn absence(&self, view: &View) -> (String, Ink) {
        match &self.log {
            _ if self.request.groups.is_empty() => (
                "AWS does not say what consumes it. Give it a `worker` or a `log_group`, in an override or a tag."
                    .into(),
                Ink::Text,
            ),
            None if view.playback.is_some() => {
                ("Logs are never recorded, and a replay reads nothing.".into(), Ink::Muted)
            }
            None => ("Reading…".into(), Ink::Muted),
            Some(Ok(log)) if log.is_cut => (
                "The log is too large to search to its end. The copied command searches all of it.".into(),
                Ink::Unknown,
            ),
            Some(Ok(_)) => ("No line in that time looks like an error.".into(), Ink::Text),
            Some(Err(failure)) if failure.can_be_granted() => (
                "Reading logs needs logs:FilterLogEvents, which `queuewatch iam-policy --with logs` grants.".into(),
                Ink::Unknown,
            ),
            Some(Err(failure)) => (format!("The log cannot be read: {}", failure.message), Ink::Unknown),
        }
    }
}

impl Screen for Errors {
    fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        let (patterns, key) = (self.found().map_or(&[][..], |log| &log.patterns), |action| view.look.keys.name(action));
        let mut facts = Facts::new(view, area.width.saturating_sub(4), 8);
        patterns
            .get(self.cursor.index)
            .iter()
            .for_each(|it| facts.add("latest", widgets::truncate(&it.example, 3 * usize::from(area.width)), Ink::Text));
        view.digest
            .entry(&self.request.id)
            .and_then(|entry| view.digest.suspects(entry, view.look.zone).into_iter().next())
            .iter()
            .for_each(|suspect| facts.add("suspect", suspect, Ink::Warning));
        if self.tail(view).is_some() {
            facts.add(
                "more",
                format!(
                    "{} copies `aws logs tail` for this time, and {} its console link",
                    key(Action::CopyCommand),
                    key(Action::CopyLink)
                ),
                Ink::Accent,
            );
        }
        if self.peek(view).is_some() {
            facts.add("peek", format!("{} copies the command that shows a dead letter", key(Action::Dlq)), Ink::Accent);
        }
        let [table, words] = Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length((facts.lines.len() as u16).min(area.height / 2)),
        ])
        .areas(area);
        widgets::lines(facts.lines, widgets::padded(widgets::padded(words)), buffer);

        let lines = self.found().map(|log| {
            format!(
                ", {}{}",
                if log.is_cut && !log.patterns.is_empty() { "the first and last " } else { "" },
                plural(log.patterns.iter().map(|it| it.count).sum(), "line")
            )
        });
        let source = self
            .group()
            .map(|group| format!(" {group} since {}{}", view.moment(self.request.window.0), lines.unwrap_or_default()));
        let title = vec![
            view.bold(format!("Errors of {}", view.label(&self.request.id)), Ink::Text),
            view.span(source.unwrap_or_default(), Ink::Muted),
        ];
        let table = widgets::table_frame(view, title, table, buffer);
        if patterns.is_empty() {
            let ((words, ink), mut facts) = (self.absence(view), Facts::new(view, table.width, 1));
            facts.add("", words, ink);
            return widgets::lines(facts.lines, table, buffer);
        }
        let columns = [
            Column::number("LINES", 5),
            Column::text("FIRST", 8, 8),
            Column::text("LAST", 8, 8).expendable(1),
            Column::text("PATTERN", 60, 400),
        ];
        let cells = |index: usize| {
            let (it, time) = (&patterns[index], |at| view.span(view.look.zone.format(at, "%T"), Ink::Muted));
            vec![
                view.bold(count(it.count as f64), Ink::Warning),
                time(it.first),
                time(it.last),
                view.span(&*it.pattern, Ink::Text),
            ]
        };
        widgets::table(view, &columns, (&self.cursor, patterns.len()), cells, table, buffer);
    }

    fn hints(&self) -> &'static [Action] {
        &[Action::Back, Action::CopyCommand, Action::CopyLink, Action::Open, Action::Acknowledge]
    }

    fn act(&mut self, action: Action, _: &View) -> bool {
        self.cursor.act(action, self.found().map_or(0, |log| log.patterns.len()))
    }

    fn subject(&self, _: &View) -> Option<ResourceId> {
        Some(self.request.id.clone())
    }

    fn copy(&self, action: Action, view: &View) -> Option<(String, String)> {
        match action {
            Action::CopyCommand => self
                .tail(view)
                .map(|command| ("It follows the errors".into(), command))
                .or_else(|| self.copy(Action::Dlq, view)),
            Action::CopyLink => Some((
                "The log in the console".into(),
                services::log_console_url(&self.request.id.scope, self.group()?, self.request.window),
            )),
            Action::Dlq => Some((PEEK_WARNING.into(), self.peek(view)?)),
            _ => None,
        }
    }

    fn show_errors(&mut self, id: &ResourceId, log: Result<ErrorLog, Failure>) {
        if *id == self.request.id {
            self.log = Some(log);
        }
    }
}
