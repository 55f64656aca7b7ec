//! The polling plan: how closely each resource is watched, and what pace the budget allows.

use strum::{EnumCount, IntoEnumIterator};

use super::{Budget, Spending};
use crate::{
    model::{Attention, Cadence, DAY, Focus, Kind, Pace, Resource, Rule, Snapshot},
    services,
};

/// Shares of the budget, for counts alone and for everything. Up to the first, money buys fresher reads.
/// Up to the second, it only keeps reads at their slowest usual pace.
const COUNTS_SHARES: (f64, f64) = (0.2, 0.4);
const TOTAL_SHARES: (f64, f64) = (0.55, 0.85);
/// However much is spoken for, the plan keeps this much of each share.
const KEPT_SHARE: f64 = 0.3;
/// Calls for counts a second, at the default budget. They are most of the work at rest, which must stay under 1% of a core.
const BRISK_CALLS: f64 = 20.0;
/// Each try at a plan is this much slower than the last, up to a limit.
const SLOWER: f64 = 1.15;
const MOST_TRIES: usize = 100;
/// Intervals are rounded up to these, in seconds, so that the plan seldom changes.
const LADDER: [u32; 18] = [2, 5, 10, 15, 20, 30, 45, 60, 120, 180, 240, 300, 420, 600, 900, 1200, 1800, 3600];

/// How one tier is read: its interval relative to the others', between a fastest and a slowest in seconds.
struct Tier {
    weight: f64,
    fastest: f64,
    slowest: f64,
}

#[derive(Clone, Copy)]
enum Reading {
    Counts,
    Metrics,
}

/// Trouble comes before the rest in every column, so it is never read less often.
fn tier(attention: Attention, reading: Reading) -> Tier {
    let both = match attention {
        Attention::Selected => [(0.1, 2, 5), (0.05, 60, 60)],
        Attention::Suspect => [(0.25, 5, 30), (0.15, 60, 300)],
        Attention::Metered => [(1.0, 5, 60), (0.8, 60, 300)],
        Attention::Active => [(1.0, 5, 60), (8.0, 60, 900)],
        Attention::Guarding => [(1.2, 5, 60), (12.0, 300, 3600)],
        Attention::Resting => [(5.0, 10, 120), (8.0, 300, 3600)],
    };
    let (weight, fastest, slowest) = both[reading as usize];
    Tier { weight, fastest: fastest.into(), slowest: slowest.into() }
}

pub fn attention(resource: &Resource, focus: &Focus) -> Attention {
    let verdict = &resource.verdict;
    // Old dead letters can sit for days, and their counts tell when that changes.
    let in_trouble = verdict.alerts().any(|finding| !matches!(finding.rule, Rule::DlqDepth | Rule::DlqExpiring));
    if focus.is_on_everything || focus.selected.as_ref() == Some(&resource.id) {
        Attention::Selected
    } else if in_trouble || verdict.needs_a_look || !verdict.pending.is_empty() || resource.redrive.is_some() {
        Attention::Suspect
    } else if verdict.is_active || resource.has_unread_traffic() {
        if verdict.counts_tell { Attention::Active } else { Attention::Metered }
    } else if resource.is_dead_letter_queue() {
        Attention::Guarding
    } else {
        Attention::Resting
    }
}

/// Whether a probe can stand in for a full read of the resource.
pub fn is_probed(resource: &Resource, attention: Attention) -> bool {
    matches!(attention, Attention::Guarding | Attention::Resting)
        && !services::service(resource.id.kind).probe.is_empty()
}

/// Whether a pulse is read in its tier, between full reads in the next.
pub fn is_pulsed(resource: &Resource, attention: Attention) -> bool {
    attention == Attention::Metered && !services::service(resource.id.kind).pulse.is_empty()
}

/// The tier that a resource's metrics are read in. One that rests and has no probe cannot wait for an hour.
pub fn metrics_tier(resource: &Resource, attention: Attention) -> Attention {
    if is_pulsed(resource, attention) || (attention == Attention::Resting && !is_probed(resource, attention)) {
        Attention::Active
    } else {
        attention
    }
}

/// The tier that a queue's counts are read in. A DLQ that holds old messages is guarded as an empty one is.
pub fn counts_tier(resource: &Resource, attention: Attention) -> Attention {
    if attention == Attention::Active && resource.is_dead_letter_queue() { Attention::Guarding } else { attention }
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
            let attention = attention(resource, focus);
            let metrics = if is_probed(resource, attention) {
                services::service(resource.id.kind).probe.len()
            } else {
                services::billed_series(resource)
            };
            census.0[counts_tier(resource, attention) as usize][Reading::Counts as usize] +=
                u32::from(resource.id.kind == Kind::Queue);
            census.0[metrics_tier(resource, attention) as usize][Reading::Metrics as usize] += metrics as u32;
            if is_pulsed(resource, attention) {
                census.0[attention as usize][Reading::Metrics as usize] += services::pulse::keys(resource).len() as u32;
            }
        }
        census
    }
}

/// The intervals of one kind of read, by tier.
struct Fit {
    intervals: [u32; Attention::COUNT],
    stretch: f64,
    usd_per_day: f64,
}

/// The fastest pace that keeps to the budget. Counts tell most for the money, so they are served first.
pub fn pace(census: &Census, budget: &Budget) -> Pace {
    let (prices, usd) = (budget.spending.prices, budget.usd_per_day());
    let free = |share: f64| (share * usd - budget.spoken_for()).max(KEPT_SHARE * share * usd);
    let (total_brisk, total_most) = (free(TOTAL_SHARES.0), free(TOTAL_SHARES.1));
    let brisk_calls = BRISK_CALLS * (usd / Spending::DEFAULT_BUDGET).max(1.0) * DAY as f64 * prices.sqs_request;
    let counts = fit(
        census,
        Reading::Counts,
        prices.sqs_request,
        (COUNTS_SHARES.0 * usd).min(brisk_calls),
        (COUNTS_SHARES.1 * usd).min(total_most / 2.0),
    );
    let metrics =
        fit(census, Reading::Metrics, prices.metric, total_brisk - counts.usd_per_day, total_most - counts.usd_per_day);
    Pace {
        cadences: std::array::from_fn(|tier| Cadence {
            counts: counts.intervals[tier],
            metrics: metrics.intervals[tier],
        }),
        stretch: counts.stretch.max(metrics.stretch),
        usd_per_day: counts.usd_per_day + metrics.usd_per_day + budget.unplanned(),
    }
}

/// Slows the tiers together until they cost no more than `brisk` a day, or are all at their slowest.
/// If that still costs more than `most`, they are stretched beyond it.
fn fit(census: &Census, reading: Reading, price: f64, brisk: f64, most: f64) -> Fit {
    let at = |factor: f64, stretch: f64| {
        let mut fit = Fit { intervals: [0; Attention::COUNT], stretch, usd_per_day: 0.0 };
        for attention in Attention::iter() {
            let Tier { weight, fastest, slowest } = tier(attention, reading);
            // What is in trouble or on screen slows least.
            let stretch = if attention.is_close() { stretch.sqrt() } else { stretch };
            let interval = round_up((factor * weight).clamp(fastest, slowest) * stretch);
            fit.intervals[attention as usize] = interval;
            fit.usd_per_day +=
                f64::from(census.0[attention as usize][reading as usize]) * price * DAY as f64 / f64::from(interval);
        }
        fit
    };
    let factors = || std::iter::successors(Some(1.0), |factor| Some(factor * SLOWER)).take(MOST_TRIES);
    let is_at_slowest = |fit: &Fit, attention: Attention| {
        f64::from(fit.intervals[attention as usize]) >= tier(attention, reading).slowest
    };
    // Once the busy tiers are at their slowest, trouble is slowed only if the budget itself demands it.
    let limit = |fit: &Fit| {
        if is_at_slowest(fit, Attention::Active) && is_at_slowest(fit, Attention::Metered) {
            most
        } else {
            brisk.min(most)
        }
    };
    let mut fits = factors().map(|factor| at(factor, 1.0)).chain(factors().map(|stretch| at(f64::MAX, stretch)));
    fits.find(|fit| fit.usd_per_day <= limit(fit)).unwrap_or_else(|| at(f64::MAX, SLOWER.powi(MOST_TRIES as i32)))
}

fn round_up(seconds: f64) -> u32 {
    const HALF_HOUR: f64 = 1800.0;
    LADDER
        .into_iter()
        .find(|&step| f64::from(step) >= seconds)
        .unwrap_or(((seconds / HALF_HOUR).ceil() * HALF_HOUR) as u32)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pace_at(census: &Census, usd_per_day: f64) -> Pace {
        pace(census, &Budget::new(Spending { usd_per_day, ..Spending::default() }, 0.into()))
    }

    #[test]
    fn a_small_account_is_watched_as_closely_as_is_useful() {
        let pace = pace_at(&Census::typical(50), 5.0);
        assert_eq!(pace.of(Attention::Guarding), Cadence { counts: 5, metrics: 300 });
        assert_eq!(pace.of(Attention::Active), Cadence { counts: 5, metrics: 60 });
    }

    #[test]
    fn a_thousand_queues_keep_trouble_at_full_pace() {
        let pace = pace_at(&Census::typical(1000), 5.0);
        assert!(pace.usd_per_day < 4.0 && pace.stretch <= 1.0, "{pace:?}");
        assert_eq!(pace.of(Attention::Suspect), Cadence { counts: 5, metrics: 60 });
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn any_plan_keeps_to_its_budget_and_reads_trouble_first(census in any::<[[u16; 2]; 6]>(), budget in 1.0..500.0) {
            let pace = pace_at(&Census(census.map(|tier| tier.map(u32::from))), budget);
            let (trouble, rest) = (pace.of(Attention::Suspect), &pace.cadences[Attention::Metered as usize..]);
            prop_assert!(pace.usd_per_day <= budget);
            prop_assert!(rest.iter().all(|rest| trouble.counts <= rest.counts && trouble.metrics <= rest.metrics));
        }
    }
}
