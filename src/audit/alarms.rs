//! Checks on the CloudWatch alarms that are meant to watch a resource.

use super::{Outcome, flaw};
use crate::{
    model::{
        Alarm, Doubt, Kind,
        Severity::{Info, Warning},
        Survey,
    },
    rules::Case,
    services,
};

const SENT: &str = "NumberOfMessagesSent";
const OF_CONSUMERS: [&str; 2] = ["NumberOfMessagesReceived", "NumberOfMessagesDeleted"];
const ADVICE: &str = "Alarm on ApproximateNumberOfMessagesVisible.";

fn alarms(case: Case<'_>) -> Result<&[Alarm], String> {
    case.needs_survey(Survey::Alarms).map(|()| &*case.resource.alarms)
}

pub fn dlq_without_alarm(case: Case) -> Outcome {
    if !case.resource.is_dead_letter_queue() || !alarms(case)?.is_empty() {
        return Ok(None);
    }
    let broad = case.world.targets.get(case.resource.target).into_iter().flat_map(|target| target.broad_alarms.iter());
    let broad: Vec<_> =
        broad.filter(|alarm| alarm.resource.scope == case.resource.id.scope && alarm.metric.as_str() != SENT).collect();
    if broad.iter().any(|alarm| alarm.doubt.is_none()) {
        return Ok(None);
    }
    if let Some(alarm) = broad.iter().find(|alarm| alarm.doubt == Some(Doubt::Unreadable)) {
        return Err(format!("alarm {} is a query, and which queues it covers cannot be told", alarm.name));
    }
    Ok(Some(flaw(Info, "no CloudWatch alarm watches this DLQ", "Dead letters arrive in silence.", ADVICE)))
}

/// Only SQS's own moves are missing from the sent count: every other source sends its dead letters.
pub fn dlq_alarm_on_sent(case: Case) -> Outcome {
    if !case.resource.dead_letter_sources().any(|source| source.kind == Kind::Queue) {
        return Ok(None);
    }
    Ok(alarms(case)?.iter().find(|alarm| alarm.metric.as_str() == SENT).map(|alarm| {
        flaw(
            Warning,
            format!("alarm {} watches {SENT}", alarm.name),
            "Moves into a DLQ are not counted as sends, so it cannot fire.",
            ADVICE,
        )
    }))
}

pub fn cannot_fire(case: Case) -> Outcome {
    Ok(alarms(case)?.iter().find_map(|alarm| {
        let is_unread = case.resource.is_dead_letter_queue() && !services::is_consumed(case.resource);
        let summary = match alarm.doubt {
            _ if is_unread && OF_CONSUMERS.contains(&alarm.metric.as_str()) => {
                format!("alarm {} watches {}, which cannot move while nothing reads this DLQ", alarm.name, alarm.metric)
            }
            Some(Doubt::NoSuchMetric) => format!(
                "alarm {} watches {}, which SQS does not publish under those dimensions",
                alarm.name, alarm.metric
            ),
            Some(Doubt::UnderZero) => format!("alarm {} fires when {} is under zero", alarm.name, alarm.metric),
            Some(Doubt::Unreadable | Doubt::TellsNobody) | None => return None,
        };
        Some(flaw(
            Warning,
            summary,
            "It looks like cover, and can never fire.",
            "Correct its metric, dimensions or comparison.",
        ))
    }))
}

pub fn tells_nobody(case: Case) -> Outcome {
    let alarms = alarms(case)?;
    let are_all_mute = alarms.iter().all(|alarm| alarm.doubt == Some(Doubt::TellsNobody));
    Ok(alarms.first().filter(|_| are_all_mute).map(|alarm| {
        flaw(
            Warning,
            format!("alarm {} has no action, or has its actions turned off", alarm.name),
            "It looks like cover, and tells nobody.",
            "Give it an action, unless a composite alarm or an EventBridge rule passes it on.",
        )
    }))
}
