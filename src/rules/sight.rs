//! How much of a resource can be seen, and so which findings may change.

use strum::IntoEnumIterator;

use super::{Assessment, Case};
use crate::{
    catalog::{self, permissions},
    model::{
        Aspect, Cause, Finding, HOUR, Kind, MINUTE, Outage, Resource, Rule, Seconds, Severity, Sight, Snapshot, State,
        Time, units::duration,
    },
};

/// How long a verdict waits for a read that it has asked for.
const PATIENCE: Seconds = 15;

pub struct Sights {
    pub counts: Sight,
    pub metrics: Sight,
    pub awaiting_since: Option<Time>,
    waiting: bool,
    unpublished: bool,
}

impl Sights {
    pub fn of(case: Case, assessment: &Assessment) -> Self {
        let (resource, now) = (case.resource, case.now);
        let (counts, mut metrics) = (counts_sight(resource, case.world), metrics_sight(resource, case.world));
        let awaiting_since =
            is_awaiting(resource, assessment, metrics).then(|| resource.verdict.awaiting_since.unwrap_or(now));
        let waiting = awaiting_since.is_some_and(|since| now - since < PATIENCE);
        let unpublished = assessment.unpublished && metrics == Sight::Fresh && !waiting;
        if unpublished {
            metrics = if resource.metrics.newest().is_some() { Sight::Stale } else { Sight::Unavailable };
        }
        Self { counts, metrics, awaiting_since, waiting, unpublished }
    }

    pub fn metrics_usable(&self) -> bool {
        self.metrics == Sight::Fresh && !self.waiting
    }

    pub fn can_raise(&self, rule: Rule) -> bool {
        let from_counts = matches!(rule, Rule::DlqDepth | Rule::InFlight | Rule::DlqFilling | Rule::PipeStopped);
        // Without settings, a FIFO queue or a DLQ would be judged as what it is not.
        let settled = matches!(self.counts, Sight::Fresh | Sight::Stale);
        (from_counts && self.counts == Sight::Fresh) || (settled && self.metrics_usable())
    }

    pub fn can_clear(&self, rule: Rule) -> bool {
        self.counts == Sight::Fresh && (matches!(rule, Rule::DlqDepth | Rule::InFlight) || self.metrics_usable())
    }

    /// The best state that the resource can be in.
    pub fn floor(&self, case: Case, calm: State) -> State {
        let previous = case.resource.verdict.state;
        match (self.counts, self.metrics) {
            (Sight::Fresh, Sight::Fresh | Sight::Loading) if self.waiting && previous < State::Unknown => previous,
            (Sight::Fresh, Sight::Fresh) if !self.waiting => calm,
            _ => State::Unknown,
        }
    }

    pub fn no_data(&self, case: Case) -> Option<Finding> {
        if self.counts.max(self.metrics) <= Sight::Loading {
            return None;
        }
        let resource = case.resource;
        let outage = Aspect::iter()
            .filter(|&aspect| aspect.is_essential() || (aspect == Aspect::Outlets && is_gone(resource)))
            .find_map(|aspect| resource.read(aspect).outage.as_ref());
        let since = case.standing(Rule::NoData).map_or(case.now, |finding| finding.since);
        let finding = |summary: &str| Finding::new(Rule::NoData, Severity::Info, since, summary);
        Some(match outage {
            Some(outage) => failing(outage),
            None if self.unpublished => {
                let newest =
                    resource.metrics.newest().map(|at| format!("its newest point is {} old", duration(case.now - at)));
                finding("work is waiting, and CloudWatch has no recent points").because(newest).advise(
                    "Wait: metrics can take 15 minutes to start after a queue wakes. Live counts are still judged.",
                )
            }
            None => finding("the last good read is too old to trust")
                .advise("Check the network or, if this follows a recording, the recorder."),
        })
    }
}

fn failing(outage: &Outage) -> Finding {
    let (failure, action) = (&outage.failure, permissions::action(outage.failure.operation));
    let advice = match failure.cause {
        Cause::Denied => format!("Grant {action}; `queuewatch iam-policy` prints the whole policy."),
        Cause::Expired | Cause::Credentials => "Renew the credentials; reads resume without a restart.".into(),
        Cause::Gone => "Check the name, account and Region.".into(),
        _ => "Reads are being retried; `queuewatch doctor` tries each one.".into(),
    };
    Finding::new(Rule::NoData, Severity::Info, outage.since, format!("{} on {action}", failure.cause.words()))
        .because(failure.message.to_string())
        .advise(advice)
}

/// Whether what was fresh at the last verdict has since grown stale, or the reverse.
pub fn has_dimmed(resource: &Resource, world: &Snapshot) -> bool {
    let verdict = &resource.verdict;
    counts_sight(resource, world) != verdict.counts_sight
        || (verdict.metrics_sight == Sight::Fresh && metrics_sight(resource, world) != Sight::Fresh)
}

fn counts_sight(resource: &Resource, world: &Snapshot) -> Sight {
    let (pace, read) = (&world.pace, resource.read(Aspect::Settings));
    let sight = match resource.id.kind {
        Kind::Queue => read.sight(world.now, pace.max_counts_age()),
        Kind::Stream | Kind::Rule | Kind::Pipe => read.sight(world.now, pace.max_metrics_age().max(HOUR)),
        Kind::Topic if is_gone(resource) => Sight::Unavailable,
        Kind::Topic | Kind::ScheduleGroup | Kind::ConsumerGroup | Kind::Kms => Sight::Fresh,
    };
    if sight == Sight::Fresh && world.is_blind(world.now) { Sight::Stale } else { sight }
}

/// CloudWatch answers for a topic that does not exist, so only its subscriptions can tell.
fn is_gone(topic: &Resource) -> bool {
    topic.read(Aspect::Outlets).outage.as_ref().is_some_and(|outage| outage.failure.cause == Cause::Gone)
}

fn metrics_sight(resource: &Resource, world: &Snapshot) -> Sight {
    let sight = |aspect| resource.read(aspect).sight(world.now, world.pace.max_metrics_age());
    let probed_last = resource.read(Aspect::Activity).tried > resource.read(Aspect::Metrics).tried;
    let own = match sight(Aspect::Activity) {
        Sight::Fresh if probed_last && resource.has_unread_traffic() => Sight::Loading,
        probe if probed_last => probe,
        _ => sight(Aspect::Metrics),
    };
    // A fan-out reader that cannot be listed could be any distance behind.
    let has_readers = resource.stream().is_some_and(|stream| stream.reader_count.is_some_and(|count| count > 0));
    let readers = resource.read(Aspect::Readers);
    if has_readers && readers.succeeded.is_none() { own.max(readers.sight(world.now, HOUR)) } else { own }
}

/// Whether a read is due that could change the verdict.
fn is_awaiting(resource: &Resource, assessment: &Assessment, metrics: Sight) -> bool {
    let read = resource.read(Aspect::Metrics);
    let incomplete = read.succeeded.is_some() && catalog::has_unread_series(resource);
    let woke =
        assessment.unpublished && resource.stirred.is_some_and(|at| read.tried.is_none_or(|tried| at - tried > MINUTE));
    let wants_days = assessment.wants_earlier_days && resource.read(Aspect::EarlierDays).tried.is_none();
    metrics == Sight::Loading || (metrics == Sight::Fresh && (incomplete || woke || wants_days))
}
