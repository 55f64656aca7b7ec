//! One message about an incident, in the forms that PagerDuty, Slack and a plain webhook take.

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    json,
    notice::{Bearings, inert},
    timestamp,
};
use crate::{
    digest::{Digest, Group, summary},
    model::{Change, Severity, Time, Zone},
    rules::Policies,
};

const VERSION: u32 = 1;
/// PagerDuty refuses a longer summary, in characters.
const PAGERDUTY_SUMMARY: usize = 1024;
/// Slack advises no longer a text, in characters.
const SLACK_TEXT: usize = 4000;

pub struct Page {
    pub key: String,
    pub change: Change,
    pub at: Time,
    pub since: Time,
    pub severity: Severity,
    /// One line.
    pub summary: String,
    /// The accounts and Regions that it is about.
    pub source: String,
    pub story: Option<Story>,
}

/// The full account of an incident that still stands.
#[derive(Serialize)]
pub struct Story {
    incident: Value,
    #[serde(skip)]
    details: String,
    #[serde(flatten)]
    bearings: Bearings,
}

impl Story {
    pub fn of(digest: &Digest, group: &Group, policies: &Policies, zone: Zone) -> Self {
        let worst = group.worst();
        Self {
            incident: json!(json::incident(group, policies)),
            details: summary::of_group(digest, group, policies, zone),
            bearings: Bearings::of(&worst.resource, worst.advice(), policies, digest.snapshot.now),
        }
    }
}

pub fn pagerduty_action(change: Change) -> &'static str {
    match change {
        Change::Acknowledged => "acknowledge",
        Change::Resolved | Change::Withdrawn | Change::Eased => "resolve",
        _ => "trigger",
    }
}

fn cut(text: &str, most: usize) -> String {
    text.chars().take(most).collect()
}

impl Page {
    fn text(&self) -> String {
        let Some(story) = &self.story else {
            let lead = if self.change == Change::Raised { self.severity.to_string() } else { self.change.to_string() };
            return format!("{} {} ({})", lead.to_uppercase(), self.summary, self.source);
        };
        match self.change {
            Change::Raised => story.details.clone(),
            Change::Reminder => format!("Still open: {}", story.details),
            Change::Updated => format!("Better: {}", story.details),
            _ => format!("Worse: {}", story.details),
        }
    }

    pub fn for_webhook(&self) -> Value {
        let blank = Story { incident: Value::Null, details: String::new(), bearings: Bearings::default() };
        let mut body = json!(self.story.as_ref().unwrap_or(&blank));
        let own = [
            ("version", json!(VERSION)),
            ("key", json!(self.key)),
            ("change", json!(self.change)),
            ("at", json!(timestamp(self.at))),
            ("since", json!(timestamp(self.since))),
            ("severity", json!(self.severity)),
            ("summary", json!(self.summary)),
            ("text", json!(inert(&self.text()))),
        ];
        for (name, value) in own {
            body[name] = value;
        }
        body
    }

    /// Slack reads `&`, `<` and `>` as markup even in plain text.
    pub fn for_slack(&self) -> Value {
        let link = self.story.as_ref().and_then(|story| story.bearings.link.as_ref());
        let link = link.map(|link| format!("\nConsole: {link}")).unwrap_or_default();
        let text = (cut(&self.text(), SLACK_TEXT.saturating_sub(link.len())) + &link)
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;");
        json!({ "text": text, "mrkdwn": false, "unfurl_links": false })
    }

    /// An event of the Events API v2, without its `routing_key`, which is never stored.
    pub fn for_pagerduty(&self) -> Value {
        let action = pagerduty_action(self.change);
        let mut event = json!({ "event_action": action, "dedup_key": self.key });
        if action != "trigger" {
            return event;
        }
        event["client"] = "queuewatch".into();
        event["payload"] = json!({
        "summary": cut(&self.summary, PAGERDUTY_SUMMARY), "source": self.source, "severity": self.severity, "timestamp": timestamp(self.since),
        });
        if let Some(Story { details, bearings, .. }) = &self.story {
            let links = [("AWS console", bearings.link.as_deref()), ("Runbook", bearings.runbook.as_deref())];
            let is_url = |href: &&str| href.starts_with("https://") || href.starts_with("http://");
            event["links"] = links
                .into_iter()
                .filter_map(|(text, href)| Some(json!({ "text": text, "href": href.filter(is_url)? })))
                .collect();
            event["payload"]["component"] = json!(bearings.label);
            event["payload"]["custom_details"] = json!(bearings);
            event["payload"]["custom_details"]["details"] = details.as_str().into();
        }
        event
    }
}
