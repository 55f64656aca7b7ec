//! How soon each fault is on screen, and how often a well resource raises an alert, in simulated time.
//! It prints the manual's table of delays.

#![expect(dead_code, reason = "the support code is shared with the tests")]

#[path = "../tests/integration/support/habits.rs"]
mod habits;
#[path = "../tests/integration/support/simulated.rs"]
mod simulated;
#[path = "../tests/integration/support/trial.rs"]
mod trial;

use habits::{Habit, INJURIES};
use queuewatch::model::{DAY, Seconds};
use trial::{Trial, false_alerts, trial};

const SEEDS: u64 = 8;
const EARLIER_DAYS: Seconds = 7;

fn median(trials: &[Trial], delay: fn(&Trial) -> Option<Seconds>) -> String {
    let mut delays: Vec<Seconds> = trials.iter().map(|trial| delay(trial).unwrap_or(Seconds::MAX)).collect();
    delays.sort_unstable();
    Some(delays[delays.len() / 2])
        .filter(|&delay| delay < Seconds::MAX)
        .map_or("never".into(), |delay| format!("{delay} s"))
}

fn main() {
    println!("| Fault | Pending | Alert | Cause | Static alarm |\n|---|---|---|---|---|");
    let (mut all, mut odd) = (0, Vec::new());
    for injury in INJURIES {
        let mut trials = Vec::new();
        for (habit, seed) in injury.habits.iter().flat_map(|&habit| (0..SEEDS).map(move |seed| (habit, seed))) {
            let trial = trial(habit, injury, seed, EARLIER_DAYS, Vec::new());
            if trial.causes != [injury.cause] || trial.spells != 1 || !trial.has_resolved || trial.alert < Some(0) {
                odd.push(format!("{}, {habit:?}, seed {seed}: {trial:?}", injury.name));
            }
            trials.push(trial);
        }
        all += trials.len();
        let delays: [fn(&Trial) -> _; 4] = [|it| it.pending, |it| it.alert, |it| it.cause, |it| it.static_alarm];
        println!("| {} | {} |", injury.name, delays.map(|delay| median(&trials, delay)).join(" | "));
    }
    println!("{} of {all} had the right cause alone, one spell of trouble and an all-clear", all - odd.len());
    let wrong: Vec<String> = (0..SEEDS).flat_map(|seed| false_alerts(seed, EARLIER_DAYS, DAY)).collect();
    println!("{} false alerts in {} resource-days", wrong.len(), SEEDS as usize * Habit::ALL.len());
    odd.iter().chain(&wrong).for_each(|line| println!("  {line}"));
}
