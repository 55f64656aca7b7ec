//! Resources that are in trouble together, and the changes that are suspected of it.

use super::{MINUTE, ResourceId, Seconds, Text, Time};

/// Every resource that is in trouble, and is no chore, is in exactly one, alone or with others.
#[derive(Clone, Debug, PartialEq)]
pub struct Incident {
    /// It stays the same while members come and go.
    pub id: Text,
    pub since: Time,
    /// In the order of their ids, each with its own onset.
    pub members: Vec<(ResourceId, Time)>,
    /// The likeliest first.
    pub suspects: Vec<Suspect>,
}

impl Incident {
    /// How long before and after its onset a change is suspected.
    pub const SUSPECTED: (Seconds, Seconds) = (15 * MINUTE, 3 * MINUTE);

    pub fn window(&self) -> (Time, Time) {
        (self.since - Self::SUSPECTED.0, self.since + Self::SUSPECTED.1)
    }

    pub fn ids(&self) -> impl Iterator<Item = &ResourceId> {
        self.members.iter().map(|(id, _)| id)
    }
}

/// A call that changed something, from CloudTrail. Nothing else of its record is kept: that can hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Write {
    pub at: Time,
    pub event: Text,
    pub subject: Option<Text>,
    /// An ECS service is named only within this.
    pub cluster: Option<Text>,
    /// The role's or user's name.
    pub by: Option<Text>,
    /// The names of the fields that it set.
    pub fields: Vec<Text>,
    /// Whether an AWS service made it by itself, as an autoscaler does.
    pub is_automatic: bool,
}

impl Write {
    /// `UpdateService orders-worker, by deploy-pipeline`, with `subject` as its subject is best known.
    pub fn words(&self, subject: Option<&str>) -> String {
        let by = self.by.as_ref().map(|by| format!(", by {by}")).unwrap_or_default();
        format!("{}{}{by}", self.event, subject.map(|subject| format!(" {subject}")).unwrap_or_default())
    }
}

/// The writes of a stretch of time.
#[derive(Clone, Debug, PartialEq)]
pub struct Lookup {
    pub from: Time,
    pub to: Time,
    pub made_at: Time,
    pub writes: Vec<Write>,
}

impl Lookup {
    /// CloudTrail has its events after about five minutes.
    pub const LATE_BY: Seconds = 6 * MINUTE;
}

/// A change near an onset. It is never called the cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    pub write: Write,
    /// Whether it touched a member, or what feeds or consumes one.
    pub is_own: bool,
}

/// Lines from a log, oldest first. They are shown, and never recorded, logged or sent.
#[derive(Clone, Default)]
pub struct LogLines {
    pub lines: Vec<(Time, Text)>,
    pub is_cut: bool,
}

/// A CloudWatch alarm's change into the state `ALARM`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Firing {
    pub alarm: Text,
    pub at: Time,
}
