//! Why a high age can be harmless. Each excuse needs evidence, and lapses at an age that it names.

use super::{Queue, history::JOB_TIMES};
use crate::{
    model::{Excuse, HOUR, Healthy, Metric, Seconds, Signal, Trend},
    rules::retention::WARNING_SHARE,
    signals::{self, MINUTE, Span, baseline},
};

/// A backlog is draining only if it will be gone within this time, and only up to this age in seconds.
pub const LONGEST_DRAIN: Seconds = 3 * HOUR;
const OLDEST_WHILE_DRAINING: f64 = 6.0 * signals::HOUR;
/// After a recurring burst, consumers must work at this share of their pace after the earlier ones.
const BURST_PACE: f64 = 0.75;
/// A standard queue's age leaves a message out after this many receives.
const RECEIVES_IN_AGE: f64 = 3.0;
/// A share of failures from here up to the threshold is ordinary retrying.
const SOME_RETRIES: f64 = 0.01;
/// This many waiting, none for long, is worth a word.
const LARGE_BACKLOG: f64 = 1000.0;

pub fn excuse(queue: &Queue) -> Option<Excuse> {
    let (past, routine) = (&queue.past, queue.routine);
    let is_consumed = past.deleted.total() > 0.0
        || queue
            .case
            .resource
            .earlier_days
            .as_ref()
            .and_then(|days| days.get(Metric::Deleted))
            .is_none_or(|deleted| deleted.points().any(|(_, count)| count > 0.0));
    let drains_in_time = queue.forecast.drained_at.is_some_and(|at| at - queue.case.now <= LONGEST_DRAIN);
    let (burst, pace) = routine.burst;
    let in_flight = queue.is_all_in_flight();
    let is_retrying = past.divergence() >= SOME_RETRIES && past.hold(10) < queue.visibility();
    // With no job on record, the lease is the only sign of how long one may take.
    let longest_job = if past.job_time.is_nan() { queue.visibility() } else { (JOB_TIMES + 1.0) * past.job_time };
    let longest_job = longest_job.max(baseline::allowed(routine.age));
    let candidates = [
        (queue.trend == Trend::Draining && drains_in_time && !in_flight, Healthy::Draining, OLDEST_WHILE_DRAINING),
        (is_consumed && !in_flight, Healthy::Scheduled, baseline::allowed(routine.wait)),
        (
            past.deleted.recent(3).mean() >= BURST_PACE * pace && !in_flight,
            Healthy::Scheduled,
            baseline::allowed(burst),
        ),
        (in_flight && is_retrying, Healthy::Retrying, (RECEIVES_IN_AGE * queue.visibility() + MINUTE).max(longest_job)),
        (in_flight || super::fifo::waits_behind_one_job(queue), Healthy::LongJobs, longest_job),
    ];
    let limit = WARNING_SHARE * f64::from(queue.settings.retention);
    let mut excuses = candidates
        .into_iter()
        .filter(|&(has_evidence, ..)| has_evidence)
        .map(|(_, state, age)| Excuse { state, lapses_at: age.min(limit) });
    excuses.find(|excuse| past.age.recent(2).peak() <= excuse.lapses_at)
}

/// The word for a queue that looks odd and is well.
pub fn healthy(queue: &Queue) -> Option<Healthy> {
    let (past, is_late) = (&queue.past, queue.is_late().is_met());
    let is_batching = past.batch_window > 0.0 && past.in_flight.recent(5).peak() > 0.0;
    let is_old = !queue.is_overtaken && past.age.recent(2).latest() >= queue.late.min(5.0 * MINUTE) && !is_batching;
    if let Some(excuse) = queue.excuse.filter(|_| is_late || is_old) {
        return Some(excuse.state);
    }
    let divergence_level = queue.case.policy.levels(Signal::Divergence).first().unwrap_or(1.0);
    let candidates = [
        (past.frame.latest(Metric::OldestAge).recent(5).peak() > past.age.recent(5).peak(), Healthy::Spike),
        (is_batching, Healthy::Batching),
        ((2.0 * SOME_RETRIES..divergence_level).contains(&past.divergence()), Healthy::Retrying),
        (queue.trend == Trend::Draining && queue.building_for >= MINUTE, Healthy::Draining),
        (queue.waiting() >= LARGE_BACKLOG && queue.waiting() <= queue.calm && !is_old, Healthy::YoungBacklog),
        (queue.case.counts().delayed > Some(0), Healthy::Delayed),
        (
            queue.settings.fifo && past.groups.recent(10).peak() <= 1.0 && past.outgoing > 0.0 && !is_old,
            Healthy::OneGroup,
        ),
    ];
    candidates.into_iter().find_map(|(holds, state)| holds.then_some(state)).filter(|_| !is_late)
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Healthy, Metric::*, Rule, State},
        services::testing::*,
    };

    #[test]
    fn a_drain_that_takes_months_is_no_excuse() {
        let crawling = steady()
            .series(Deleted, "602*240")
            .series(Received, "602*240")
            .series(Visible, "500480..500000*240")
            .series(OldestAge, "36000*240");
        assert_eq!((crawling.verdict().state, crawling.verdict().healthy), (State::Critical, None));
    }

    #[test]
    fn long_jobs_are_excused_only_up_to_a_few_job_times() {
        let hung = |ages| {
            steady()
                .series(Sent, "1*240")
                .series(Received, "1*240")
                .series(Deleted, "1*240")
                .series(InFlight, "10*240")
                .series(OldestAge, ages)
                .verdict()
        };
        let (working, stuck) = (hung("600*220 660..1800*20"), hung("600*80 660..10200*160"));
        assert_eq!((working.state, working.healthy), (State::Ok, Some(Healthy::LongJobs)));
        assert_eq!(cause(&stuck).map(|cause| cause.0), Some(Rule::MessageStuck));
    }

    #[test]
    fn a_fifo_group_that_is_held_is_no_long_job_where_jobs_are_short() {
        let held = steady()
            .queue(|queue| (queue.fifo, queue.visibility_timeout) = (true, 3600))
            .series(InFlight, "5*33 6*27")
            .series(OldestAge, "1*33 60..1620*27");
        assert_eq!([held.diagnosis(), held.series(EmptyReceives, "0*60").diagnosis()], [Some(Rule::FifoBlocked); 2]);
    }

    #[test]
    fn a_delay_does_not_raise_the_threshold() {
        let late = steady()
            .queue(|queue| queue.delay = 900)
            .series(Deleted, "600*20 320*40")
            .series(Received, "600*20 320*40")
            .series(Visible, "0*20 280..11200*40")
            .series(OldestAge, "1*20 28..1120*40");
        assert_eq!(late.verdict().state, State::Critical);
    }

    #[test]
    fn a_consumer_on_a_timer_keeps_its_routine_after_hours_of_trouble() {
        let runs = |count| format!("{} 0*30", format!("0*57 {count}*3 ").repeat(3));
        let after_trouble = steady()
            .series(Sent, "10*210")
            .series(Received, &runs(600))
            .series(Deleted, &runs(600))
            .series(EmptyReceives, "0*210")
            .series(InFlight, &runs(10))
            .series(OldestAge, "9000..12540*60 5000..8540*60 2500..6040*60 500..2240*30")
            .series(Visible, "1500..2100*60 800..1400*60 400..1000*60 80..380*30");
        let days = after_trouble.earlier_days(OldestAge, "3500*160 7100..12540*5 8540 6040 2240").verdict();
        assert_eq!((days.state, days.healthy), (State::Ok, Some(Healthy::Scheduled)));
    }
}
