//! Tells a dead-letter queue from a work queue. Nothing on a queue itself says which it is.

use crate::{
    model::{Kind, Metric, Resource, Role},
    rules::Policy,
    signals::{Frame, Span},
};

/// The words by which people and frameworks name a queue of failures, without their separators.
const NAMES: [&str; 9] = ["dead", "error", "errors", "failed", "failure", "failures", "poison", "skipped", "rejects"];
/// Tags whose value can say what a queue is for.
const TAGS: [&str; 4] = ["role", "type", "purpose", "queue-type"];
/// Someone who looks at dead letters or redrives them polls for a few minutes. A consumer polls for more than this many.
const OCCASIONAL_MINUTES: usize = 30;
/// The same over the earlier days, in hours with deletes.
const OCCASIONAL_HOURS: usize = 12;

pub fn role(queue: &Resource, policy: &Policy) -> Role {
    match policy.role() {
        _ if queue.id.kind != Kind::Queue => Role::Work,
        Some(role) => role,
        None if has_doubtful_role(queue) && is_consumed(queue) => Role::Work,
        None if is_named_as_dlq(queue) || looks_like_dlq(queue) => Role::Dlq,
        None => Role::Work,
    }
}

/// Whether a redrive policy, a subscription, a rule or a mapping sends its failures here.
pub fn is_named_as_dlq(queue: &Resource) -> bool {
    queue.dead_letter_sources().next().is_some() || !queue.failing_functions.is_empty()
}

/// Whether it is a DLQ only if nothing consumes it: its name or tags say so, or it takes failures and has a DLQ of its
/// own, as a retry tier does.
pub fn has_doubtful_role(queue: &Resource) -> bool {
    queue.id.kind == Kind::Queue && if is_named_as_dlq(queue) { has_a_later_dlq(queue) } else { looks_like_dlq(queue) }
}

/// One that hands its letters back to their source only recycles them.
fn has_a_later_dlq(queue: &Resource) -> bool {
    queue.dead_letter_queues().any(|dlq| queue.dead_letter_sources().all(|source| source != dlq))
}

fn looks_like_dlq(queue: &Resource) -> bool {
    has_dlq_word(&queue.id.name) || queue.tag(&TAGS).is_some_and(|value| has_dlq_word(value))
}

fn has_dlq_word(name: &str) -> bool {
    let lower = name.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let joined = words.concat();
    // These cannot be part of another word, so they count inside a generated name too.
    joined.contains("deadletter")
        || lower.contains("dlq")
        || joined.contains("parkinglot")
        || words.iter().any(|word| NAMES.contains(&word.strip_suffix("queue").unwrap_or(word)))
}

pub fn is_consumed(queue: &Resource) -> bool {
    let has_consumer = queue.mappings.iter().any(|mapping| !mapping.is_disabled() || !is_named_as_dlq(queue))
        || queue.consumers().next().is_some()
        || (!is_named_as_dlq(queue) && queue.queue().is_some_and(|settings| settings.redrive.is_some()));
    let frame = Frame::continuous(queue);
    let polls = frame.complete(Metric::Received).or_higher(&frame.complete(Metric::EmptyReceives));
    let deletes = queue.hours(Metric::Deleted);
    queue.was_consumed
        || has_consumer
        || polls.count(|polls| polls > 0.0) > OCCASIONAL_MINUTES
        || deletes.is_some_and(|deletes| deletes.points().filter(|&(_, count)| count > 0.0).count() > OCCASIONAL_HOURS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Kind, Link, Relation},
        services::testing::{Scene, dlq, id, redrive_to},
    };

    #[test]
    fn a_name_counts_by_whole_words() {
        let dead = [
            "checkout_error",
            "mail-failed.fifo",
            "Shop-OrdersDLQ1A2B-X7",
            "OrdersDeadLetterQueue",
            "dead_letter-jobs",
        ];
        let working = ["terrors", "deadline-reminders", "unfailed", "orders", "bad-lq"];
        assert_eq!((dead.map(has_dlq_word), working.map(has_dlq_word)), ([true; 5], [false; 5]));
    }

    #[test]
    fn a_redrive_target_with_a_consumer_and_a_dlq_of_its_own_is_work() {
        let tier = || {
            dlq().queue(|queue| queue.redrive = Some(redrive_to("last", 9))).with(|tier| {
                tier.downstream.push(Link { relation: Relation::DeadLetters, other: id(Kind::Queue, "last") });
            })
        };
        let is_dlq = |scene: Scene| scene.built().is_dead_letter_queue();
        assert_eq!(
            [is_dlq(tier().mapping(|_| ())), is_dlq(tier()), is_dlq(dlq().mapping(|_| ()))],
            [false, true, true]
        );
    }
}
