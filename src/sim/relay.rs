//! The services that pass events on or only count them.

use fastrand::Rng;

use super::{Load, Node, STEP, events, tape::Tape};
use crate::model::{Kind, Metric, ResourceId};

#[derive(Default)]
pub struct Relay {
    /// A consumer group's records behind.
    lag: f64,
}

impl Relay {
    /// Moves one step on, and returns what it hands to queues: how many, and whether as dead letters.
    /// `pulled` is what a pipe took from its source.
    pub fn step(
        &mut self,
        node: &Node,
        load: Load,
        pulled: u64,
        tape: &mut Tape,
        random: &mut Rng,
    ) -> Vec<(ResourceId, u64, bool)> {
        let arrived = if load.is_off { 0 } else { events(random, load.rate * STEP as f64) + pulled };
        let failed =
            if load.failing >= 1.0 { arrived } else { events(random, arrived as f64 * load.failing).min(arrived) };
        // Only the first outlet is the failing one.
        let failures = |index: usize| if index == 0 { failed } else { 0 };
        let kept = if node.outlets.first().is_some_and(|outlet| outlet.dead_letter.is_some()) { failed } else { 0 };
        let attempts = arrived * node.outlets.len() as u64;
        let counted = match node.id.kind {
            Kind::Topic => vec![
                (Metric::Published, arrived),
                (Metric::Delivered, attempts.saturating_sub(failed)),
                (Metric::DeliveriesFailed, failed),
                (Metric::Redriven, kept),
            ],
            Kind::Rule => vec![
                (Metric::RuleTriggers, arrived),
                (Metric::RuleInvocations, attempts),
                (Metric::RuleFailures, failed),
                (Metric::RuleDeadLetters, kept),
            ],
            Kind::Pipe => vec![(Metric::PipeEvents, arrived), (Metric::PipeFailures, failed)],
            Kind::ScheduleGroup => vec![(Metric::ScheduleAttempts, arrived), (Metric::ScheduleErrors, failed)],
            Kind::ConsumerGroup => {
                let throughput = load.workers / load.job;
                self.lag = (self.lag + arrived as f64 - throughput * STEP as f64).max(0.0);
                tape.gauge(Metric::OffsetLag, self.lag + load.rate * random.f64());
                tape.gauge(Metric::TimeLag, self.lag / throughput.max(1.0));
                Vec::new()
            }
            _ => vec![(Metric::KmsCalls, arrived)],
        };
        counted
            .into_iter()
            .filter(|&(_, count)| count > 0)
            .for_each(|(metric, count)| tape.count(metric, count as f64));
        let handed = node.outlets.iter().enumerate().flat_map(|(index, outlet)| {
            let delivered = outlet.to.resource().map(|queue| (queue.clone(), arrived - failures(index), false));
            delivered.into_iter().chain(outlet.dead_letter.clone().map(|dlq| (dlq, failures(index), true)))
        });
        handed.collect()
    }
}
