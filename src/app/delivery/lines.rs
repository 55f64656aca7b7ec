//! What the notify command is told: each change to each alert.

use super::{
    News, Situation,
    ledger::{Ledger, REMIND_AFTER, Told},
};
use crate::{
    model::{Change, Event, Finding, ResourceId, Severity},
    report::notice,
};

pub fn follow(ledger: &mut Ledger, situation: &Situation) {
    let snapshot = &situation.view.snapshot;
    for News { event, alert } in situation.news {
        match (event.change, &event.resource, alert) {
            (Change::Raised | Change::Worsened | Change::Eased, Some(id), Some(alert)) => {
                tell(ledger, id, alert, Some(event), situation);
            }
            (Change::Resolved | Change::Withdrawn, ..)
                if notice::key(event).and_then(|key| ledger.alerts.remove(&key)).is_some() =>
            {
                push(ledger, event, situation);
            }
            (Change::Setting | Change::Note, ..) if ledger.outbox.has_room() => push(ledger, event, situation),
            _ => {}
        }
    }
    // This finds what was raised while another process had the ledger, and what is no longer acknowledged.
    snapshot.alerts().for_each(|(id, alert)| tell(ledger, id, alert, None, situation));
    if let Some((change, blindness)) = ledger.follow_blindness(snapshot, Some(Severity::Warning)) {
        let event = blindness.event(snapshot.now);
        push(ledger, &if change == Change::Reminder { Event { change, ..event } } else { event }, situation);
    }
}

/// A note is known only to the process that it was typed in, so even one that stands by sends it.
pub fn follow_notes(ledger: &mut Ledger, situation: &Situation) {
    situation
        .news
        .iter()
        .filter(|news| news.event.change == Change::Note)
        .for_each(|news| push(ledger, &news.event, situation));
}

fn tell(ledger: &mut Ledger, id: &ResourceId, alert: &Finding, occasion: Option<&Event>, situation: &Situation) {
    let (snapshot, key) = (&situation.view.snapshot, notice::alert_key(id, alert.key()));
    let at = occasion.map_or(snapshot.now, |event| event.at);
    let is_quiet = snapshot.get(id).is_some_and(|resource| snapshot.quiet.of(resource, alert, at).is_some());
    let is_wanted = alert.is_news() && !is_quiet;
    let change = match ledger.alerts.get(&key) {
        _ if !ledger.outbox.has_room() => return,
        Some(told) if told.finding.severity > alert.severity => Change::Eased,
        _ if !is_wanted => return,
        None => Change::Raised,
        Some(told) if told.finding.severity < alert.severity => Change::Worsened,
        Some(told) if at - told.at >= REMIND_AFTER => Change::Reminder,
        Some(_) => return,
    };
    ledger.alerts.extend([Told::entry(id, alert, at)]);
    let incident =
        occasion.and_then(|event| event.incident.clone()).or_else(|| Some(snapshot.incident_of(id)?.id.clone()));
    push(ledger, &Event { incident, ..Event::about(id, alert, change, at, alert.summary.as_str()) }, situation);
}

fn push(ledger: &mut Ledger, event: &Event, Situation { view, .. }: &Situation) {
    let key = notice::key(event).unwrap_or_else(|| format!("{} {}", event.change, ledger.outbox.next));
    ledger.outbox.push(key, event.at, notice::line(event, &view.snapshot, &view.policies));
}
