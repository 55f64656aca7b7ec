//! Judges a queue that is not a dead-letter queue.

mod backlog;
mod counts;
mod excuses;
mod fifo;
mod forecast;
mod history;
mod live;
mod present;
mod repeats;
mod routine;
mod stalls;
#[cfg(test)]
mod tests;
mod thresholds;
mod view;

pub use counts::WATCHED_ENOUGH;
use history::History;
use view::Queue;

use crate::{
    model::{
        self, Forecast, Metric, QueueSettings, Resource,
        Rule::{
            self, BacklogGrowing, ConcurrencyCapped, ConsumersSlow, ConsumersStopped, FallingBehind, FifoBlocked,
            FifoFewGroups, InFlightSurge, InflightCeiling, LambdaThrottled, LeaseTooShort, LosingData, MessageStuck,
            NoisyTenant, NotDeleting, PoisonLoop, ProducerSurge, ProducersSilent, RetentionRisk, RetryChurn, Stalled,
            TriggerOff,
        },
        Series, Signal,
        Symptom::{self, Failing, Late, NearCeiling, Silent},
        Vitals,
    },
    rules::{Assessment, Case, RuleDef, cause, silence, symptom, threshold},
    signals::{MINUTE, Span, known},
};

/// Causes of a backlog that say less than any cause which names a stall or a failure.
const VAGUER: &[Rule] = &[ConsumersSlow, ConcurrencyCapped, MessageStuck, FallingBehind];

/// Causes that stop messages from being finished at all.
fn causes_of_failure<'a>() -> [RuleDef<Queue<'a>>; 9] {
    [
        cause(TriggerOff, Late, stalls::trigger_off).on_counts().explains(&[
            ConsumersStopped,
            LambdaThrottled,
            NotDeleting,
            RetryChurn,
            PoisonLoop,
            FifoBlocked,
            ConsumersSlow,
            ConcurrencyCapped,
            MessageStuck,
            FallingBehind,
        ]),
        cause(InflightCeiling, NearCeiling, stalls::inflight_ceiling).on_counts().explains(&[
            ConsumersStopped,
            NotDeleting,
            RetryChurn,
            ConsumersSlow,
            MessageStuck,
            FallingBehind,
        ]),
        cause(ConsumersStopped, Late, stalls::consumers_stopped).on_counts().explains(VAGUER),
        cause(LambdaThrottled, Late, stalls::lambda_throttled).explains(&[
            NotDeleting,
            RetryChurn,
            LeaseTooShort,
            ConsumersSlow,
            ConcurrencyCapped,
            MessageStuck,
            FallingBehind,
        ]),
        cause(FifoBlocked, Late, fifo::blocked).explains(&[
            NotDeleting,
            RetryChurn,
            FifoFewGroups,
            ConsumersSlow,
            MessageStuck,
            FallingBehind,
        ]),
        cause(NotDeleting, Failing, repeats::not_deleting).explains(&[
            LeaseTooShort,
            RetryChurn,
            FifoFewGroups,
            ConsumersSlow,
            ConcurrencyCapped,
            MessageStuck,
            FallingBehind,
        ]),
        cause(LeaseTooShort, Failing, repeats::lease_too_short).explains(&[
            RetryChurn,
            ConsumersSlow,
            MessageStuck,
            FallingBehind,
        ]),
        cause(RetryChurn, Failing, repeats::retry_churn).explains(VAGUER),
        cause(PoisonLoop, Failing, repeats::poison_loop).explains(&[
            NotDeleting,
            RetryChurn,
            MessageStuck,
            FallingBehind,
        ]),
    ]
}

/// Causes that leave consumers working, but out of step with the producers.
fn causes_of_imbalance<'a>() -> [RuleDef<Queue<'a>>; 8] {
    [
        cause(FifoFewGroups, Late, fifo::few_groups).explains(VAGUER),
        cause(NoisyTenant, Late, backlog::noisy_tenant).explains(&[ProducerSurge, FallingBehind]),
        cause(ConcurrencyCapped, Late, backlog::concurrency_capped).explains(&[ConsumersSlow, FallingBehind]),
        cause(ProducerSurge, Late, backlog::producer_surge).explains(&[FallingBehind]),
        cause(ConsumersSlow, Late, backlog::consumers_slow).explains(&[FallingBehind]),
        cause(MessageStuck, Late, backlog::message_stuck).explains(&[FallingBehind]),
        cause(FallingBehind, Late, backlog::falling_behind),
        cause(ProducersSilent, Silent, |queue| {
            silence::producers_silent(queue.case, &queue.past.frame.latest(Metric::Sent), Metric::Sent)
        }),
    ]
}

fn symptoms<'a>() -> [RuleDef<Queue<'a>>; 11] {
    [
        symptom(Stalled, Late, live::stalled).on_counts().explains(&[BacklogGrowing]),
        symptom(InFlightSurge, Failing, live::in_flight_surge).on_counts(),
        symptom(BacklogGrowing, Late, live::backlog_growing).on_counts(),
        symptom(LosingData, Symptom::LosingData, |queue| queue.exposure().losing_data()),
        symptom(RetentionRisk, Symptom::LosingData, |queue| queue.exposure().risk()),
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
    let queue = Queue::new(case, case.resource.queue().unwrap_or(&unread));
    let (past, counts) = (&queue.past, case.resource.counts.unwrap_or_default());
    let has_traffic = past.sent.or_higher(&past.received).recent(Assessment::ACTIVE_MINUTES).peak() > 0.0;
    let was_seen_working = queue
        .live
        .after(case.now - Assessment::ACTIVE_MINUTES as i64 * model::MINUTE)
        .iter()
        .any(|sample| sample.backlog() > 0.0);
    let assessment = Assessment {
        healthy: excuses::healthy(&queue),
        excuse: queue.excuse.filter(|_| queue.is_late().is_met()),
        forecast: Forecast {
            drained_at: queue.forecast.drained_at.filter(|_| !queue.has_paused_draining()),
            ..if queue.is_overtaken { Forecast::default() } else { queue.forecast }
        },
        vitals: vitals(&queue),
        gauges: thresholds::gauges(&queue),
        is_active: has_traffic || was_seen_working || counts.delayed > Some(0),
        counts_tell: counts::can_tell(&queue) && !counts::have_broken_a_habit(&queue),
        counts_vouch: counts::vouch(&queue),
        missing: past.missing(counts),
        // A silence, or a few messages going round, shows only over a longer time.
        awaits: (case.resource.is_glanced && past.sent.recent(5).mean() <= repeats::QUIET.0)
            .then_some(model::Aspect::Metrics)
            .into_iter()
            .collect(),
        ..Assessment::default()
    };
    assessment.judging(&causes_of_failure(), &queue, None).judging(&causes_of_imbalance(), &queue, None).judging(
        &symptoms(),
        &queue,
        None,
    )
}

/// The share of receives that ended in no delete, minute by minute.
pub fn divergence_history(resource: &Resource) -> Series {
    let unread = QueueSettings::default();
    let past = History::new(resource, resource.queue().unwrap_or(&unread), resource.verdict.onset());
    let shares = past.divergences(usize::MAX, 1.0);
    Series::new(shares.back(shares.len()), model::MINUTE, shares.iter().copied().map(known))
}

fn vitals(queue: &Queue) -> Vitals {
    let (past, live) = (&queue.past, queue.case.resource.counts.unwrap_or_default());
    let per_second = |per_minute: f64| known(per_minute / MINUTE);
    Vitals {
        age: known(queue.age_now()),
        age_trend: known(past.age.trend()).filter(|_| !queue.is_overtaken && queue.trend != model::Trend::Draining),
        waiting: live.visible.map(|count| count as f64),
        in_flight: live.in_flight.map(|count| count as f64),
        incoming: per_second(queue.incoming_now()),
        received: per_second(queue.received_now()),
        outgoing: per_second(queue.outgoing_now()),
        net: known(queue.net),
        trend: if queue.has_paused_draining() { model::Trend::Steady } else { queue.trend },
        ..Vitals::default()
    }
}
