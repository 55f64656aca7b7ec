//! One fault from its onset to the all-clear, timed in simulated seconds.

use queuewatch::{
    app::Session,
    collect::Purpose,
    model::{Change, MINUTE, Metric, Resource, Rule, Seconds, Snapshot, State, Verdict},
    sim::Node,
};

use super::{
    habits::{self, Habit, Injury},
    simulated::{START, paused, run_until, setup},
};

/// The fault begins some seconds after this, and is put right this much later.
const ONSET: Seconds = 10 * MINUTE;
const LASTS: Seconds = 40 * MINUTE;
const LONGEST_RECOVERY: Seconds = 180 * MINUTE;

#[derive(Debug)]
pub struct Trial {
    /// Seconds from the onset: to something pending or worse, to the alert, and to the right cause.
    pub pending: Option<Seconds>,
    pub alert: Option<Seconds>,
    pub cause: Option<Seconds>,
    /// Seconds from the onset until the age or lag had been over five minutes in three published points.
    pub static_alarm: Option<Seconds>,
    /// How many times the resource went into trouble.
    pub spells: usize,
    pub causes: Vec<Rule>,
    pub has_resolved: bool,
}

/// `others` are watched beside it, and share the budget.
pub fn trial(habit: Habit, injury: Injury, seed: u64, days: Seconds, others: Vec<Node>) -> Trial {
    let onset = ONSET + (seed as Seconds * 17) % MINUTE;
    let minutes = |seconds: Seconds| seconds as f64 / MINUTE as f64;
    let node = habits::injured(habit, injury, seed, minutes(onset)..minutes(onset + LASTS)).with_earlier_days(days);
    let id = node.id.clone();
    let mut trial = Trial {
        pending: None,
        alert: None,
        cause: None,
        static_alarm: None,
        spells: 0,
        causes: Vec::new(),
        has_resolved: false,
    };
    paused(async {
        let mut session =
            Session::new(setup([node].into_iter().chain(others).collect(), seed, 1.0), Purpose::Watch, Vec::new());
        let mut was_troubled = false;
        run_until(&mut session, onset + LASTS + LONGEST_RECOVERY, |snapshot| {
            let Some(resource) = snapshot.get(&id) else { return false };
            let (verdict, elapsed): (&Verdict, _) = (&resource.verdict, snapshot.now.epoch_seconds() - START - onset);
            let first = |slot: &mut Option<Seconds>, holds: bool| *slot = slot.or(holds.then_some(elapsed));
            first(&mut trial.pending, elapsed >= 0 && (verdict.state.is_trouble() || !verdict.pending.is_empty()));
            first(&mut trial.alert, verdict.state.is_trouble());
            first(&mut trial.cause, verdict.finding(injury.cause).is_some());
            first(&mut trial.static_alarm, (0..LASTS).contains(&elapsed) && would_alarm(resource, snapshot));
            trial.spells += usize::from(verdict.state.is_trouble() && !was_troubled);
            was_troubled = verdict.state.is_trouble();
            let new: Vec<_> = verdict
                .alerts()
                .filter(|it| it.is_cause() && !trial.causes.contains(&it.rule))
                .map(|it| it.rule)
                .collect();
            trial.causes.extend(new);
            trial.has_resolved = elapsed > LASTS && verdict.state <= State::Ok;
            trial.has_resolved && verdict.recovered_at.is_none_or(|at| snapshot.now - at > 5 * MINUTE)
        })
        .await;
    });
    trial
}

fn would_alarm(resource: &Resource, snapshot: &Snapshot) -> bool {
    let ages = resource
        .metrics
        .iter()
        .filter(|(key, _)| matches!(key.metric, Metric::OldestAge | Metric::IteratorAge | Metric::FunctionLag));
    ages.into_iter()
        .any(|(_, ages)| ages.points().filter(|&(at, age)| snapshot.now - at < 7 * MINUTE && age > 300.0).count() >= 3)
}

/// The alerts that resources with each habit raise over some hours in which nothing is wrong.
pub fn false_alerts(seed: u64, days: Seconds, seconds: Seconds) -> Vec<String> {
    let well = |habit: Habit| {
        habits::subject(habit, &format!("{habit:?}"), seed * 100 + habit as u64, |_, _| ()).with_earlier_days(days)
    };
    paused(async {
        let mut session = Session::new(setup(Habit::ALL.map(well).into(), seed, 1.0), Purpose::Watch, Vec::new());
        run_until(&mut session, seconds, |_| false).await;
        let raised = session.snapshot().timeline.events().filter(|event| event.change == Change::Raised);
        raised
            .map(|event| {
                format!(
                    "seed {seed}, {:?} at {}: {}",
                    event.resource.as_ref().map(|id| &id.name),
                    event.at.epoch_seconds() - START,
                    event.text
                )
            })
            .collect()
    })
}
