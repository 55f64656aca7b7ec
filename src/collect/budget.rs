//! Holds what is really spent against the budget. The plan covers routine reads, and this covers all the rest.

use crate::model::{DAY, HOUR, MINUTE, Prices, Seconds, Time};

/// The share of the budget that may be spent evenly. The rest is a reserve for bursts.
const EVEN_SHARE: f64 = 0.9;
/// What is spent in this time after the start is the first load. It is taken out of the first day's budget.
const FIRST_LOAD: Seconds = MINUTE;
/// The share of the budget that the first load may take.
const FIRST_LOAD_SHARE: f64 = 0.5;
/// The time over which spending outside the plan is averaged, and over which a debt is repaid.
const AVERAGED_OVER: Seconds = 30 * MINUTE;
const REPAID_OVER: Seconds = 6 * HOUR;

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

/// Which reads of metrics can still be paid for. Counts cost a two-hundredth as much, and always go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    Everything,
    TroubleOnly,
    CountsOnly,
}

/// Amounts are in US dollars.
#[derive(Clone, Debug)]
pub struct Budget {
    pub spending: Spending,
    started: Time,
    now: Time,
    spent: f64,
    first_load: f64,
    /// What has been spent beyond the even share.
    debt: f64,
    /// Each day, beyond the plan: lists, retries, first reads of new resources, and closer looks.
    unplanned: f64,
}

impl Budget {
    pub fn new(spending: Spending, now: Time) -> Self {
        Self { spending, started: now, now, spent: 0.0, first_load: 0.0, debt: 0.0, unplanned: 0.0 }
    }

    /// Takes in the total spent so far, and what the plan in force costs a day.
    pub fn account(&mut self, now: Time, spent: f64, planned: f64) {
        let (new, days) = (spent - self.spent, now.since(self.now) as f64 / DAY as f64);
        if self.is_loading() {
            self.first_load += new;
        } else {
            let averaged_days = AVERAGED_OVER as f64 / DAY as f64;
            self.debt = (self.debt + new - EVEN_SHARE * self.usd_per_day() * days).max(0.0);
            self.unplanned =
                self.unplanned * (-days / averaged_days).exp() + (new - planned * days) / averaged_days.max(days);
        }
        (self.now, self.spent) = (now, spent);
    }

    fn is_loading(&self) -> bool {
        self.now - self.started < FIRST_LOAD
    }

    /// The budget, less the first load while that is under a day ago.
    pub fn usd_per_day(&self) -> f64 {
        let budget = self.spending.usd_per_day;
        if self.now - self.started < DAY { budget - self.first_load.min(FIRST_LOAD_SHARE * budget) } else { budget }
    }

    pub fn unplanned(&self) -> f64 {
        self.unplanned.max(0.0)
    }

    /// What the plan must leave free each day.
    pub fn spoken_for(&self) -> f64 {
        self.unplanned() + self.debt * DAY as f64 / REPAID_OVER as f64
    }

    pub fn allowance(&self) -> Allowance {
        let reserve = (1.0 - EVEN_SHARE) * self.usd_per_day();
        match self.debt {
            _ if self.is_loading() && self.first_load >= FIRST_LOAD_SHARE * self.spending.usd_per_day => {
                Allowance::CountsOnly
            }
            debt if debt >= reserve => Allowance::CountsOnly,
            debt if debt >= reserve / 2.0 => Allowance::TroubleOnly,
            _ => Allowance::Everything,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demand_without_end_is_held_to_the_budget() {
        let (mut budget, mut spent) =
            (Budget::new(Spending { usd_per_day: 1.0, ..Spending::default() }, 0.into()), 0.0);
        for second in (5..=DAY).step_by(5) {
            spent += if budget.allowance() == Allowance::CountsOnly { 0.0 } else { 0.004 };
            budget.account(second.into(), spent, 0.0);
        }
        assert!((0.9..1.01).contains(&spent), "{spent}");
    }

    #[test]
    fn steady_spending_outside_the_plan_is_forecast() {
        let mut budget = Budget::new(Spending::default(), 0.into());
        for second in (5..4 * HOUR).step_by(5) {
            budget.account(second.into(), 3.0 * second as f64 / DAY as f64, 2.0);
        }
        assert_eq!(((100.0 * budget.unplanned()).round() as u32, budget.allowance()), (100, Allowance::Everything));
    }
}
