//! Judges a queue that is not a dead-letter queue.
//!
//! ```text
//! published -> routine -> estimate -> facts -> symptoms, causes, thresholds
//! ```

mod causes;
mod estimate;
mod facts;
mod forecast;
mod losses;
mod published;
mod remarks;
mod reports;
mod routine;
mod symptoms;
#[cfg(test)]
mod tests;
mod thresholds;

use facts::Queue;
use published::{Published, RECENT};
use routine::Routine;

use crate::{
    model::{
        self, Aspect, Metric, QueueSettings, Resource, Rule, Seconds, Series, Signal,
        Symptom::{self, Failing, Late, NearCeiling, Silent},
        Trend, Vitals,
    },
    rules::{Assessment, Case, RuleDef, cause, silence, symptom, threshold},
    signals::{MINUTE, Measure, Span, known},
};

/// Seconds of live counts that can speak for a queue by themselves.
pub const WATCHED_ENOUGH: f64 = 10.0;
/// A queue that has been empty, or has not been, for these seconds may be silent or hold a stuck message. Only
/// CloudWatch can tell, and by the end of the range it has.
const ODD_SPELL: std::ops::Range<f64> = MINUTE..8.0 * MINUTE;
/// From this many sends a second, a queue that is empty in every reply has either very short jobs or no traffic.
const BUSY: f64 = 10.0 / MINUTE;

fn backlog_symptoms<'a>() -> [RuleDef<Queue<'a>>; 2] {
    [
        symptom(Rule::Stalled, Late, symptoms::stalled).on_counts(),
        symptom(Rule::BacklogGrowing, Late, symptoms::backlog_growing).on_counts(),
    ]
}

fn other_rules<'a>() -> [RuleDef<Queue<'a>>; 13] {
    [
        symptom(Rule::InFlightSurge, Failing, symptoms::in_flight_surge).on_counts(),
        symptom(Rule::LosingData, Symptom::LosingData, |queue| queue.exposure().losing_data()),
        symptom(Rule::RetentionRisk, Symptom::LosingData, |queue| queue.exposure().risk()),
        cause(Rule::ProducersSilent, Silent, |queue| {
            silence::producers_silent(queue.case, &queue.published.sent, Metric::Sent)
        }),
        cause(Rule::SendsDeduplicated, Silent, losses::sends_deduplicated),
        cause(Rule::BacklogVanished, Silent, losses::backlog_vanished),
        cause(Rule::PoisonLoop, Failing, remarks::poison_loop),
        threshold(Signal::OldestAge, Late, thresholds::oldest_age),
        threshold(Signal::Divergence, Failing, thresholds::divergence),
        threshold(Signal::InFlight, NearCeiling, thresholds::in_flight).on_counts(),
        threshold(Signal::BusyGroups, Late, thresholds::busy_groups),
        threshold(Signal::NoisyGroups, Late, thresholds::noisy_groups),
        threshold(Signal::Backlog, Late, thresholds::backlog).on_counts(),
    ]
}

pub fn assess(case: Case) -> Assessment {
    let unread = QueueSettings::default();
    let published = Published::of(case.resource);
    let routine = Routine::of(case, &published);
    let queue = Queue::new(case, case.resource.queue().unwrap_or(&unread), &published, &routine);
    let counts = case.resource.counts.unwrap_or_default();
    let has_traffic = published.sent.or_higher(&published.received).recent(Assessment::ACTIVE_MINUTES).peak() > 0.0;
    let lately = case.live().after(case.now - Assessment::ACTIVE_MINUTES as Seconds * model::MINUTE);
    // A silence shows only over a longer time than a glance has.
    let is_quiet = !Measure::from(published.sent.recent(RECENT).mean()).above(MINUTE).is_yes();
    let is_polled = published.polls.recent(Assessment::ACTIVE_MINUTES).peak() > 0.0;
    let routine_of_sends = silence::awaits(case, &published.sent).filter(|_| is_polled);
    let assessment = Assessment {
        healthy: remarks::healthy(&queue),
        excuse: remarks::excuse(&queue).filter(|_| queue.is_old()),
        forecast: queue.forecast,
        vitals: vitals(&queue),
        gauges: thresholds::gauges(&queue),
        is_active: has_traffic || lately.iter().any(|reply| reply.backlog() + reply.held() > 0.0),
        is_still: queue.is_abandoned(),
        counts_tell: do_counts_tell(&queue),
        counts_show_work: do_counts_show_work(&queue),
        missing: published.missing(counts),
        awaits: (case.resource.is_glanced && is_quiet)
            .then_some(Aspect::Metrics)
            .into_iter()
            .chain(routine_of_sends)
            .collect(),
        ..Assessment::default()
    };
    assessment.choosing(&causes::table(), &queue, None).choosing(&backlog_symptoms(), &queue, None).judging(
        &other_rules(),
        &queue,
        None,
    )
}

fn do_counts_tell(queue: &Queue) -> bool {
    let spell = |is_empty: bool| {
        let spell = queue.case.live().spell(|reply| (reply.backlog() == 0.0) == is_empty);
        spell.map_or(0.0, |spell| spell.at_least)
    };
    let may_be_silent = queue.routine.usual.sent.at_least(BUSY).is_yes() && spell(true) >= ODD_SPELL.start;
    !may_be_silent && !ODD_SPELL.contains(&spell(false))
}

/// There is no backlog, or consumers are keeping it from growing.
fn do_counts_show_work(queue: &Queue) -> bool {
    let live = queue.case.live();
    let was_empty = live.spell(|reply| reply.waiting > 0).is_none_or(|spell| spell.at_most.is_some());
    let is_taken = queue.now.stalled_for.at_most(0.0).is_yes() && queue.now.trend != Trend::Growing;
    live.watched_for() >= WATCHED_ENOUGH && (is_taken || (was_empty && queue.now.backlog_for.below(MINUTE).is_yes()))
}

/// The share of receives that ended in no delete, minute by minute.
pub fn divergence_history(resource: &Resource) -> Series {
    let published = Published::of(resource);
    let shares = thresholds::failing_shares(&published, usize::MAX, |ago| {
        published.failing(RECENT, ago, Measure::UNKNOWN).share
    });
    Series::new(shares.back(shares.len()), model::MINUTE, shares.iter().copied().map(known))
}

fn vitals(queue: &Queue) -> Vitals {
    let now = &queue.now;
    let is_ageing = !now.has_cleared && now.trend != Trend::Draining;
    Vitals {
        age: now.age().get(),
        age_trend: known(queue.published.age.trend()).filter(|_| is_ageing),
        waiting: now.waiting.get(),
        in_flight: now.in_flight.get(),
        incoming: now.arriving.get(),
        received: now.received.get(),
        outgoing: now.deleted.get(),
        net: now.net.get(),
        trend: if now.trend == Trend::Draining && !queue.is_recovering() { Trend::Steady } else { now.trend },
        ..Vitals::default()
    }
}
