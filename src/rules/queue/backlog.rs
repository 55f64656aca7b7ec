//! Causes of a backlog that consumers work on and do not clear.

use super::{Queue, healthy};
use crate::{
    model::{
        Finding, Metric, Remedy, Rule, Signal,
        units::{age, count, percent, rate},
    },
    rules::{case::critical_if, lambda, minutes::Span},
};

/// How soon advice on capacity aims to clear the backlog.
const GOAL_MINUTES: f64 = 30.0;
/// The longest drain that a deliberate cap on concurrency is taken to accept.
const ACCEPTABLE_DRAIN_MINUTES: f64 = 180.0;

fn is_behind(queue: &Queue) -> bool {
    queue.is_late() && healthy::explains_lateness(queue).is_none()
}

/// The multiple of today's throughput that would clear the backlog in time.
fn capacity_needed(queue: &Queue) -> f64 {
    (queue.incoming + (queue.waiting() + queue.held()) / GOAL_MINUTES) / queue.outgoing
}

fn capacity_advice(queue: &Queue) -> String {
    match capacity_needed(queue) {
        times if times.is_finite() => format!("{times:.1} times today's capacity would clear it in 30m."),
        _ => "Nothing is being deleted, so check the consumers.".into(),
    }
}

fn late_finding(queue: &Queue, rule: Rule, summary: String) -> Finding {
    Finding::new(rule, queue.urgency(), queue.onset(), summary).because(queue.flow()).because(format!(
        "{} waiting, the oldest for {}",
        count(queue.waiting()),
        age(queue.age.latest())
    ))
}

pub fn fifo_few_groups(queue: &Queue) -> Option<Finding> {
    let groups = queue.groups.recent(5).mean();
    let usual = queue.usual.map_or(f64::NAN, |usual| usual.busy_groups);
    let is_few =
        groups <= queue.case.policy.levels(Signal::BusyGroups, 0.0).first().unwrap_or(3.0) || groups <= usual / 4.0;
    let has_idle_consumers = queue.empty.recent(5).total() > 0.0;
    (queue.settings.fifo && is_few && queue.outgoing > 0.0 && has_idle_consumers && is_behind(queue)).then(|| {
        let summary = format!("the backlog is in too few message groups: {} busy", count(groups.round().max(1.0)));
        late_finding(queue, Rule::FifoFewGroups, summary)
            .because((usual > groups).then(|| format!("{} groups are usually busy", count(usual.round()))))
            .advise("Each group is worked one batch at a time, so more consumers will not help. Spread the group key.")
    })
}

pub fn is_noise_contained(queue: &Queue) -> bool {
    !queue.is_over_late(&queue.frame.latest(Metric::QuietAge).despiked())
}

pub fn noisy_tenant(queue: &Queue) -> Option<Finding> {
    let level = queue.case.policy.levels(Signal::NoisyGroups, 0.0).first().unwrap_or(1.0);
    let is_noisy = |groups| groups >= level && groups > 0.0;
    (queue.noisy.run(is_noisy) >= 5).then(|| {
        let quiet_age = queue.frame.measured(Metric::QuietAge).recent(5).latest();
        let contained = is_noise_contained(queue);
        let (effect, advice) = match (quiet_age.is_nan(), contained) {
            (true, _) => ("the effect on the others is not published", "Find the sender in the producers' logs."),
            (_, true) => (
                "the others are unaffected",
                "It is contained. AWS does not name the tenant: find it in the producers' logs.",
            ),
            (_, false) => ("the others are late too", "Add consumers, and limit the sender at its source."),
        };
        Finding::new(
            Rule::NoisyTenant,
            critical_if(!contained),
            queue.noisy.since(is_noisy),
            format!("a tenant is flooding the queue; {effect}"),
        )
        .because(
            (!quiet_age.is_nan())
                .then(|| format!("quiet tenants wait {}, against {} overall", age(quiet_age), age(queue.age.latest()))),
        )
        .because(format!("noisy groups: {}; {}", count(queue.noisy.latest()), queue.flow()))
        .advise(advice)
    })
}

pub fn concurrency_capped(queue: &Queue) -> Option<Finding> {
    let drain_minutes = queue.waiting() / (queue.outgoing - queue.incoming);
    let too_slow =
        is_behind(queue) || (queue.is_late() && queue.is_draining() && drain_minutes > ACCEPTABLE_DRAIN_MINUTES);
    queue.case.resource.mappings.iter().filter(|_| too_slow).find_map(|mapping| {
        let cap = f64::from(mapping.max_concurrency?);
        let at_cap = lambda::concurrency(&queue.frame, mapping).mostly(|running| running >= cap);
        (at_cap && queue.outgoing > 0.0).then(|| {
            let needed = (cap * capacity_needed(queue)).ceil().min(1000.0) as u32;
            let summary = format!("{} is at its mapping's maximum concurrency of {cap}", mapping.function);
            late_finding(queue, Rule::ConcurrencyCapped, summary)
                .advise(format!(
                    "A maximum of {needed} would clear it in about 30m, if what the function calls can take that."
                ))
                .remedy(Remedy::CapMapping { uuid: mapping.uuid.clone(), concurrency: needed })
        })
    })
}

fn has_surged(queue: &Queue) -> bool {
    queue.usual.is_some_and(|usual| queue.incoming >= 1.9 * usual.sent && queue.incoming > queue.outgoing)
}

pub fn consumers_slow(queue: &Queue) -> Option<Finding> {
    let usual = queue.usual?;
    let slowed = queue.outgoing < 0.75 * usual.deleted && queue.outgoing > 0.0 && queue.incoming > queue.outgoing;
    (slowed && !has_surged(queue) && is_behind(queue)).then(|| {
        let (hold, usual_hold) = (queue.hold(), 60.0 * usual.in_flight / usual.received);
        let held = queue.in_flight.recent(10).mean();
        let summary = format!(
            "consumers delete {}, {} of their usual rate",
            rate(queue.outgoing),
            percent(queue.outgoing / usual.deleted)
        );
        let finding = late_finding(queue, Rule::ConsumersSlow, summary);
        if hold > 1.4 * usual_hold && held >= 0.9 * usual.in_flight {
            finding
                .because(format!("a message takes {}s, up from {}s", count(hold), count(usual_hold)))
                .advise("Each message takes longer, so look for a slow dependency. More consumers may make it worse.")
        } else if held < 0.9 * usual.in_flight {
            finding
                .because(format!("{} in flight, down from {}", count(held), count(usual.in_flight)))
                .advise(format!("Workers seem to have been lost: bring them back. {}", capacity_advice(queue)))
        } else {
            finding.advise("The counts cannot tell lost workers from a slow dependency: check both.")
        }
    })
}

pub fn producer_surge(queue: &Queue) -> Option<Finding> {
    let usual = queue.usual?;
    (has_surged(queue) && is_behind(queue)).then(|| {
        let summary = format!("producers send {}, up from {}", rate(queue.incoming), rate(usual.sent));
        late_finding(queue, Rule::ProducerSurge, summary).advise(format!("Find the sender. {}", capacity_advice(queue)))
    })
}

pub fn falling_behind(queue: &Queue) -> Option<Finding> {
    is_behind(queue).then(|| {
        let refused = queue.received.recent(5).total() == 0.0 && queue.empty.recent(5).total() > 0.0;
        late_finding(queue, Rule::FallingBehind, "messages are late and not draining; the cause is unclear".into())
            .because(refused.then(|| "consumers poll and get nothing".into()))
            .because(lambda::errors(queue.case, &queue.frame))
            .advise(format!("Check what changed. {}", capacity_advice(queue)))
    })
}
