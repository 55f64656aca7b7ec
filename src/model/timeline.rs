use std::{collections::VecDeque, sync::Arc};

use serde::Serialize;
use strum::Display;

use super::{Finding, ResourceId, Rule, Seconds, Severity, Text, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    Raised,
    Worsened,
    Eased,
    Resolved,
    /// The finding ended without a recovery: another cause fits better, or the resource is gone.
    Withdrawn,
    Setting,
    /// A change near the onset of an incident.
    Suspect,
    Note,
    Blind,
    Sighted,
    Acknowledged,
    Silenced,
    /// These three are only ever sent, and are not on the timeline.
    Reminder,
    /// An incident has lost members or severity, and still stands.
    Updated,
    /// The day's list of chores.
    Digest,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub at: Time,
    /// When what it reports began, which can be before it was seen.
    pub since: Time,
    pub change: Change,
    pub resource: Option<ResourceId>,
    pub finding: Option<(Rule, Severity)>,
    /// The reader or consumer that the finding is about.
    pub part: Option<Text>,
    pub text: String,
    /// The id of the incident that its resource is in, or has just left. Only the engine's news has it.
    pub incident: Option<Text>,
}

impl Event {
    /// Where it belongs in the story: a finding from when it began, and anything else from when it was seen.
    pub fn happened(&self) -> Time {
        if matches!(self.change, Change::Raised | Change::Blind | Change::Sighted | Change::Suspect) {
            self.since
        } else {
            self.at
        }
    }

    pub fn about(id: &ResourceId, finding: &Finding, change: Change, now: Time, text: impl Into<String>) -> Self {
        Self {
            since: finding.since,
            part: finding.part.clone(),
            finding: Some((finding.rule, finding.severity)),
            ..Self::new(now, change, Some(id), text)
        }
    }

    pub fn new(at: Time, change: Change, resource: Option<&ResourceId>, text: impl Into<String>) -> Self {
        Self {
            at,
            since: at,
            change,
            resource: resource.cloned(),
            finding: None,
            part: None,
            text: text.into(),
            incident: None,
        }
    }
}

/// The most recent events, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    events: Arc<VecDeque<Arc<Event>>>,
    total: usize,
}

impl Timeline {
    const KEPT: usize = 2000;

    pub fn push(&mut self, event: Event) {
        let events = Arc::make_mut(&mut self.events);
        if events.len() == Self::KEPT {
            events.pop_front();
        }
        events.push_back(Arc::new(event));
        self.total += 1;
    }

    /// Adds a suspect once. CloudTrail's record takes the place of a time of modification, which does not say who it was.
    pub fn mark(&mut self, mark: Event, within: Seconds) {
        let is_fuller = |fuller: &Event, other: &Event| {
            fuller.text.strip_prefix(&other.text).is_some_and(|rest| rest.starts_with(','))
                && (fuller.since - other.since).abs() <= within
        };
        let is_same = |old: &Event| {
            (old.since, &old.text) == (mark.since, &mark.text) || is_fuller(old, &mark) || is_fuller(&mark, old)
        };
        match self.events.iter().position(|old| old.change == mark.change && is_same(old)) {
            Some(index) if is_fuller(&self.events[index], &mark) => {}
            Some(index) => Arc::make_mut(&mut self.events)[index] = Arc::new(mark),
            None => self.push(mark),
        }
    }

    /// Moves the start of a standing finding, which live counts can raise before its history has been read.
    pub fn backdate(&mut self, id: &ResourceId, rule: Rule, since: Time) {
        let raised = self.events.iter().rposition(|event| {
            event.change == Change::Raised
                && event.resource.as_ref() == Some(id)
                && event.finding.is_some_and(|(raised, _)| raised == rule)
        });
        if let Some(index) = raised {
            Arc::make_mut(&mut Arc::make_mut(&mut self.events)[index]).since = since;
        }
    }

    /// How many events there have ever been. Pass it to [`Self::after`] later to get only the new ones.
    pub fn total(&self) -> usize {
        self.total
    }

    pub fn after(&self, total: usize) -> impl DoubleEndedIterator<Item = &Event> + ExactSizeIterator {
        let new = self.total.saturating_sub(total);
        self.events.iter().skip(self.events.len().saturating_sub(new)).map(Arc::as_ref)
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &Event> + ExactSizeIterator {
        self.after(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_is_marked_once_in_its_fullest_words() {
        let mut timeline = Timeline::default();
        for (at, text) in
            [(0, "UpdateService a"), (5, "UpdateService a, by ci"), (0, "UpdateService a"), (5, "UpdateService ab")]
        {
            timeline.mark(Event::new(at.into(), Change::Suspect, None, text), 60);
        }
        assert_eq!(
            timeline.events().map(|event| &event.text).collect::<Vec<_>>(),
            ["UpdateService a, by ci", "UpdateService ab"]
        );
    }
}
