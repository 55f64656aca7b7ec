//! What a service's rules are given, and all that they give back.

use super::{Evaluation, Harm, Need, Policy, RuleDef, cause, silence};
use crate::{
    model::{
        Aspect, Counts, Excuse, Forecast, Freshness, Gauge, Healthy, Resource, ResourceId, Rule, SeriesKey, Snapshot,
        Symptom, Text, Time, Vitals,
    },
    signals::{Live, MINUTE, Minutes, Span, known},
};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub resource: &'a Resource,
    pub world: &'a Snapshot,
    pub policy: &'a Policy,
    pub now: Time,
    /// Of the live counts and settings.
    pub counts: Freshness,
    pub metrics: Freshness,
}

impl<'a> Case<'a> {
    /// Without settings a FIFO queue or a DLQ would be judged as what it is not, so metrics need those too.
    pub fn has(&self, need: Need) -> bool {
        match need {
            Need::Counts => self.counts == Freshness::Fresh,
            Need::Metrics => {
                self.metrics == Freshness::Fresh && matches!(self.counts, Freshness::Fresh | Freshness::Stale)
            }
        }
    }

    pub fn watched(&self, ids: impl Iterator<Item = &'a ResourceId>) -> impl Iterator<Item = &'a Resource> {
        let world = self.world;
        ids.filter_map(move |id| world.get(id))
    }

    /// The live counts, unless they are too old to set beside newer metrics.
    pub fn counts(&self) -> Counts {
        self.resource.counts.filter(|_| self.has(Need::Counts)).unwrap_or_default()
    }

    pub fn live(&self) -> Live<'a> {
        if self.has(Need::Counts) { Live::new(&self.resource.samples) } else { Live::default() }
    }
}

/// What the rules make of the data as it stands, before standing alerts are weighed.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a resource")]
pub struct Assessment {
    pub evaluations: Vec<Evaluation>,
    pub healthy: Option<Healthy>,
    pub excuse: Option<Excuse>,
    pub forecast: Forecast,
    pub vitals: Vitals,
    pub gauges: Vec<Gauge>,
    pub is_active: bool,
    /// Whether what it holds is old, and nothing has come or gone.
    pub is_still: bool,
    /// Whether the live counts would show its trouble, and are keeping to their habits.
    pub counts_tell: bool,
    /// Whether the live counts by themselves show that work is moving.
    pub counts_show_work: bool,
    /// Reads without which the resource cannot be called well.
    pub awaits: Vec<Aspect>,
    /// What CloudWatch should have published, given the work that can be seen, and has not.
    pub missing: Option<&'static str>,
}

impl Assessment {
    /// A resource is active for this many minutes after its last traffic.
    pub const ACTIVE_MINUTES: usize = 30;

    /// For a service that passes events on and holds none.
    pub fn of_relay(incoming: &Minutes, outgoing: &Minutes) -> Self {
        let per_second = |counts: &Minutes| known(counts.rate() / MINUTE);
        let vitals = Vitals { incoming: per_second(incoming), outgoing: per_second(outgoing), ..Vitals::default() };
        Self { vitals, is_active: incoming.recent(Self::ACTIVE_MINUTES).peak() > 0.0, ..Self::default() }
    }

    /// Adds the rule on silence, for a service that publishes only when something happens.
    pub fn with_silence(mut self, case: Case, sent: Minutes, traffic: impl Into<SeriesKey>) -> Self {
        self.awaits.extend(silence::awaits(case, &sent));
        let rules: [RuleDef<(Case, Minutes, SeriesKey)>; 1] =
            [cause(Rule::ProducersSilent, Symptom::Silent, |(case, sent, traffic)| {
                silence::producers_silent(*case, sent, traffic.clone())
            })];
        self.judging(&rules, &(case, sent, traffic.into()), None)
    }

    /// Takes the harm out of every finding, but for the user's own critical thresholds.
    pub fn disarm(&mut self) {
        let outcomes = self.evaluations.iter_mut().map(|evaluation| &mut evaluation.outcome);
        let harms = outcomes.flat_map(|it| it.harm.iter_mut().chain(it.report.as_mut().map(|report| &mut report.harm)));
        for harm in harms.filter(|harm| !matches!(harm, Harm::None | Harm::Threshold)) {
            *harm = Harm::NotYet;
        }
    }

    /// Runs rules that exclude each other. The earlier a row, the more exactly it says what is wrong.
    pub fn choosing<V>(mut self, table: &[RuleDef<V>], view: &V, part: Option<&Text>) -> Self {
        let rows: Vec<_> = table.iter().map(|rule| rule.evaluate(view, part)).collect();
        let first = rows.first().map(|row| row.rule);
        self.evaluations.extend(rows.into_iter().map(|row| Evaluation { table: first, ..row }));
        self
    }

    /// Runs rules that each stand alone.
    pub fn judging<V>(mut self, rules: &[RuleDef<V>], view: &V, part: Option<&Text>) -> Self {
        self.evaluations.extend(rules.iter().map(|rule| rule.evaluate(view, part)));
        self
    }
}
