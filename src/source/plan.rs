//! The polling plan: how closely each resource is watched, and what pace the budget allows.

use strum::{EnumCount, IntoEnumIterator};

use crate::{
    catalog,
    model::{Attention, Cadence, DAY, Focus, Kind, MINUTE, Pace, Prices, Resource, Rule, Seconds, Snapshot, Time},
};

/// How long odd counts keep a queue under close watch.
const STIRRED_FOR: Seconds = 6 * MINUTE;
/// The share of the budget that is planned for. The rest covers lists, promotions and the detail screen.
const PLANNED_SHARE: f64 = 0.9;
/// Intervals are rounded up to these, so that the plan seldom changes.
const LADDER: [u32; 19] = [5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 300, 450, 600, 900, 1200, 1800, 2700, 3600];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spending {
    pub usd_per_day: f64,
    pub prices: Prices,
}

impl Spending {
    pub const DEFAULT_BUDGET: f64 = 5.0;
}

impl Default for Spending {
    fn default() -> Self {
        Self { usd_per_day: Self::DEFAULT_BUDGET, prices: Prices::default() }
    }
}

/// A tier is read as often as its dollars a day allow, between a shortest and a longest interval in seconds.
struct Allowance(f64, u32, u32);

/// For counts, then for metrics.
fn allowances(attention: Attention) -> [Allowance; 2] {
    match attention {
        Attention::Selected => [Allowance(1.0, 5, 5), Allowance(1.0, 60, 60)],
        Attention::Suspect => [Allowance(0.10, 5, 30), Allowance(1.2, 60, 300)],
        Attention::Metered => [Allowance(0.10, 10, 60), Allowance(0.6, 60, 300)],
        Attention::Moving => [Allowance(0.12, 10, 60), Allowance(0.8, 60, 900)],
        Attention::Guarding => [Allowance(0.25, 5, 60), Allowance(0.1, 300, 3600)],
        Attention::Resting => [Allowance(0.20, 10, 120), Allowance(0.15, 300, 3600)],
    }
}

pub fn attention(resource: &Resource, focus: &Focus, now: Time) -> Attention {
    let verdict = &resource.verdict;
    // Old dead letters can sit for days, and their counts tell when that changes.
    let in_trouble = verdict.alerts().any(|finding| !matches!(finding.rule, Rule::DlqDepth | Rule::DlqExpiring));
    let stirred = resource.stirred.is_some_and(|at| now - at < STIRRED_FOR);
    if focus.selected.as_ref() == Some(&resource.id) {
        Attention::Selected
    } else if in_trouble || stirred || verdict.gauges.iter().any(|gauge| gauge.pending) {
        Attention::Suspect
    } else if verdict.lively || resource.has_unread_traffic() {
        if resource.id.kind == Kind::Queue { Attention::Moving } else { Attention::Metered }
    } else if resource.is_dead_letter_queue() {
        Attention::Guarding
    } else {
        Attention::Resting
    }
}

/// Whether one metric can stand in for a full read of the resource.
pub fn is_probed(resource: &Resource, attention: Attention) -> bool {
    matches!(attention, Attention::Guarding | Attention::Resting)
        && catalog::service(resource.id.kind).activity.is_some()
}

/// How many calls for counts, and how many metrics, one round of each tier takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Census(pub [[u32; 2]; Attention::COUNT]);

impl Census {
    /// The account that the published costs assume. Of each hundred queues, one is in trouble, ten are busy,
    /// twenty are empty DLQs, and the rest are idle.
    pub fn typical(queues: u32) -> Self {
        let tier = |percent: u32, metrics: u32| [1, metrics].map(|each| (queues * percent).div_ceil(100) * each);
        Self([[0, 0], tier(1, 8), [0, 0], tier(10, 8), tier(20, 1), tier(69, 1)])
    }

    pub fn of(snapshot: &Snapshot, focus: &Focus) -> Self {
        let mut census = Self::default();
        for resource in snapshot.iter() {
            let attention = attention(resource, focus, snapshot.now);
            let metrics = if is_probed(resource, attention) { 1 } else { catalog::wanted(resource).len() as u32 };
            census.0[counts_tier(resource, attention) as usize][0] += u32::from(resource.id.kind == Kind::Queue);
            census.0[attention as usize][1] += metrics;
        }
        census
    }
}

/// A DLQ that holds old messages is still guarded as closely as an empty one.
pub fn counts_tier(resource: &Resource, attention: Attention) -> Attention {
    if attention == Attention::Moving && resource.is_dead_letter_queue() { Attention::Guarding } else { attention }
}

/// The fastest pace that keeps to the budget. `debt` is what has been spent beyond it, repaid over six hours.
pub fn pace(census: &Census, spending: Spending, debt: f64) -> Pace {
    let budget = spending.usd_per_day;
    let available = (PLANNED_SHARE * budget - 4.0 * debt).max(budget / 2.0);
    let mut pace = stretched(census, spending, 1.0);
    while pace.usd_per_day > available && pace.stretch < 1e4 {
        pace = stretched(census, spending, pace.stretch * 1.25);
    }
    pace
}

fn stretched(census: &Census, spending: Spending, stretch: f64) -> Pace {
    let prices = [spending.prices.sqs_request, spending.prices.metric];
    let generosity = (spending.usd_per_day / Spending::DEFAULT_BUDGET).max(1.0);
    let mut pace = Pace { stretch, ..Pace::default() };
    for attention in Attention::iter() {
        // What is in trouble or on screen slows least.
        let urgent = matches!(attention, Attention::Selected | Attention::Suspect);
        let stretch = if urgent { stretch.sqrt() } else { stretch };
        let [counts, metrics] = [0, 1].map(|read| {
            let Allowance(usd, shortest, longest) = allowances(attention)[read];
            let usd_at_one_second = f64::from(census.0[attention as usize][read]) * prices[read] * DAY as f64;
            let interval =
                round_up((usd_at_one_second / usd / generosity).clamp(shortest.into(), longest.into()) * stretch);
            pace.usd_per_day += usd_at_one_second / f64::from(interval);
            interval
        });
        pace.cadences[attention as usize] = Cadence { counts, metrics };
    }
    pace
}

fn round_up(seconds: f64) -> u32 {
    LADDER.into_iter().find(|&step| f64::from(step) >= seconds).unwrap_or(((seconds / 1800.0).ceil() * 1800.0) as u32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_small_account_is_watched_closely() {
        let pace = pace(&Census::typical(50), Spending::default(), 0.0);
        assert_eq!(pace.of(Attention::Guarding), Cadence { counts: 5, metrics: 300 });
        assert_eq!(pace.of(Attention::Moving), Cadence { counts: 10, metrics: 60 });
    }

    #[test]
    fn a_thousand_queues_fit_three_dollars_unstretched() {
        let pace = pace(&Census::typical(1000), Spending::default(), 0.0);
        assert!(pace.usd_per_day < 3.0 && pace.stretch <= 1.0, "{pace:?}");
        assert_eq!(pace.of(Attention::Suspect).metrics, 60);
    }

    #[test]
    fn overspending_slows_the_pace_until_it_is_repaid() {
        assert!(pace(&Census::typical(1000), Spending::default(), 0.6).stretch > 1.0);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]
        #[test]
        fn the_plan_keeps_to_any_budget(census in any::<[[u16; 2]; 6]>(), usd_per_day in 1.0..500.0) {
            let census = Census(census.map(|tier| tier.map(u32::from)));
            let pace = pace(&census, Spending { usd_per_day, ..Spending::default() }, 0.0);
            prop_assert!(pace.usd_per_day <= usd_per_day);
        }
    }
}
