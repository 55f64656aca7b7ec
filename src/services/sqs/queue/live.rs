//! Symptoms that the live counts show before CloudWatch can.

use super::{Queue, counts::OFF_ITS_PEAK, history::JOB_TIMES};
use crate::{
    model::{
        Aspect, Metric, Seconds, Severity, Signal, Trend,
        units::{age, count},
    },
    rules::{Condition, Outcome, Report, all_of, any_of, at_least, at_most, holds, lasted, when},
    signals::{MINUTE, Span, baseline, known},
};

/// Seconds after which something is odd, and shown as pending.
const ODD: f64 = 10.0;
/// The seconds for which even a queue that never pauses may go unattended.
const SHORTEST_STALL: f64 = 60.0;
/// The seconds for which any backlog may grow, and the least that must wait: messages, and seconds of usual traffic.
const SHORTEST_GROWTH: f64 = 130.0;
const SMALLEST_BACKLOG: (f64, f64) = (20.0, 45.0);
/// A burst puts more in flight. With under this share of the usual, it is no burst, and this many seconds are enough.
const SHORT_HANDED: (f64, f64) = (0.75, 20.0);
/// The seconds for which work in flight may be crowded.
const SHORTEST_CROWDING: f64 = 40.0;
/// The minutes before the onset in which a consumer must have been seen for its absence to be news.
const LATELY: usize = 30;

/// How long messages may wait with no consumer.
pub fn slack(queue: &Queue) -> f64 {
    let polls = queue.past.polls.until(queue.onset).recent(LATELY).peak();
    let is_expected = polls > 0.0 || queue.case.resource.metrics.newest().is_none();
    baseline::allowed(queue.routine.wait).max(if is_expected { SHORTEST_STALL.min(queue.late) } else { queue.late })
}

pub fn is_stalled(queue: &Queue) -> Condition {
    let unattended = if queue.building_for.is_nan() { f64::NAN } else { queue.building_for.min(queue.untaken_for) };
    // With no metrics, a count that has never moved may be a parked queue's.
    let is_alive = queue.case.resource.metrics.newest().is_some()
        || queue
            .live
            .samples()
            .iter()
            .any(|sample| Some(sample.waiting) != queue.live.latest().map(|last| last.waiting));
    all_of(
        "messages wait, and nothing takes them",
        [
            at_most("messages in flight", queue.held(), 0.0),
            lasted("time unattended", unattended, ODD.max(queue.routine.wait), slack(queue)),
            holds("the queue has been seen in use, and is not draining", is_alive && queue.trend != Trend::Draining),
        ],
    )
}

pub fn stalled(queue: &Queue) -> Outcome {
    when([is_stalled(queue)]).until(queue.has_caught_up()).awaiting(Aspect::Metrics).awaiting(Aspect::EarlierDays).then(
        || {
            Report::new(
                Severity::Critical,
                queue.case.now - queue.building_for.min(queue.untaken_for) as Seconds,
                "messages wait, and nothing takes them",
            )
            .because(
                (queue.routine.wait >= ODD)
                    .then(|| format!("its routine pauses last up to {}", age(queue.routine.wait))),
            )
            .advise("Check that the consumers run.")
        },
    )
}

pub fn is_growing(queue: &Queue) -> Condition {
    let policy = queue.case.policy;
    // Someone who accepts a long wait does not want to hear of a short one.
    let accepted = if policy.is_user_set(Signal::OldestAge, Severity::Warning) { queue.late } else { 0.0 };
    // Pauses vary in length, and so get a margin. Fewer consumers that have never paused do not.
    let is_short_handed = queue.held() < SHORT_HANDED.0 * queue.usual.in_flight;
    let has_worked_throughout =
        queue.live.spell(|sample| sample.in_flight > 0).is_some_and(|spell| spell.at_least > queue.building_for);
    let routine = if is_short_handed && has_worked_throughout {
        queue.routine.wait
    } else {
        baseline::allowed(queue.routine.wait)
    };
    let needed = routine.max(SHORTEST_GROWTH).max(accepted);
    let (messages, seconds) = SMALLEST_BACKLOG;
    let seconds = if is_short_handed { SHORT_HANDED.1 } else { seconds };
    let least = messages.max(seconds * queue.usual.sent / MINUTE).max(queue.routine.waiting);
    all_of(
        "the backlog keeps growing",
        [
            lasted("time with a backlog", queue.building_for, (2.0 * ODD).max(queue.routine.wait), needed),
            at_least("messages waiting", queue.waiting(), least).pending_from(messages),
            holds(
                "it is still rising",
                queue.trend == Trend::Growing
                    && queue.live.fall(SHORTEST_GROWTH as Seconds).max(0.0) <= OFF_ITS_PEAK * queue.waiting(),
            ),
        ],
    )
}

pub fn backlog_growing(queue: &Queue) -> Outcome {
    let excuse = queue.excuse.filter(|_| queue.is_late().is_met());
    when([is_growing(queue)])
        .until(queue.has_caught_up())
        .unless(excuse)
        .awaiting(Aspect::Metrics)
        .awaiting(Aspect::EarlierDays)
        .then(|| {
            Report::new(
                Severity::Warning,
                queue.case.now - queue.building_for as Seconds,
                "messages arrive faster than they are taken",
            )
            .because(queue.flow())
            .advise("Compare the rates in and out with their usual levels.")
        })
}

pub fn in_flight_surge(queue: &Queue) -> Outcome {
    let past = &queue.past;
    let needed = SHORTEST_CROWDING.max(JOB_TIMES * past.job_time + past.batch_window);
    let for_traffic =
        JOB_TIMES * past.sent.recent(2).peak().max(past.frame.partial(Metric::Sent)) * past.job_time / MINUTE;
    let is_back = at_most("messages in flight", queue.held(), queue.crowded_level / 2.0);
    let is_clean = past.failing_share(0, 3, 1.0) < super::view::CLEAN_SHARE
        && past.deleted.recent(3).low() > 0.0
        && past.sent.minutes_since(queue.case.now - queue.crowded_for as Seconds) > 3;
    when([
        lasted("time with far more in flight than usual", queue.crowded_for, needed / 2.0, needed),
        at_least("messages in flight, against what the latest traffic explains", queue.held(), for_traffic),
        holds("CloudWatch does not show them being deleted", !is_clean),
    ])
    .until(any_of("they are being worked off", [is_back, holds("CloudWatch shows them being deleted", is_clean)]))
    .awaiting(Aspect::EarlierDays)
    .then(|| {
        Report::new(
            Severity::Warning,
            queue.case.now - queue.crowded_for as Seconds,
            "messages are taken and not finished",
        )
        .because(known(queue.usual.in_flight).map(|usual| format!("{} in flight is usual", count(usual.round()))))
        .advise("Read the consumer's errors: a failed message stays in flight until its lease ends.")
    })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Kind, Metric::*, Rule, Signal, State, Trend},
        rules::Level,
        services::testing::*,
    };

    fn stopped() -> Scene {
        steady()
            .series(Received, "600*40 0*20")
            .series(Deleted, "600*40 0*20")
            .series(EmptyReceives, "6*40 0*20")
            .series(InFlight, "20*40 0*20")
            .series(Visible, "0*40 600..12000*20")
            .series(OldestAge, "2*40 60..1200*20")
    }

    fn halted_for(samples: u32) -> Scene {
        steady().live(&format!("0*12 50..{}*{samples}", 50 * samples), &format!("20*12 0*{samples}"))
    }

    #[test]
    fn a_halt_is_pending_at_once_and_an_alert_after_a_minute() {
        let (early, sure) = (halted_for(4).verdict(), halted_for(14).verdict());
        assert_eq!(
            (early.state, early.pending[0].rule, early.vitals.outgoing),
            (State::Ok, Rule::ConsumersStopped, Some(0.0))
        );
        assert_eq!((rules(&sure), sure.vitals.net), (vec![Rule::ConsumersStopped, Rule::Stalled], Some(10.0)));
    }

    #[test]
    fn a_small_backlog_that_keeps_growing_is_trouble_only_if_workers_have_gone() {
        let is_found =
            |in_flight| steady().live("0*12 100..350*30", in_flight).verdict().finding(Rule::BacklogGrowing).is_some();
        assert_eq!([is_found("20*12 10*30"), is_found("20*12 24*30")], [true, false]);
    }

    #[test]
    fn a_queue_that_pauses_for_deploys_gets_its_usual_slack() {
        let deployed = |samples| {
            halted_for(samples).earlier_days(OldestAge, &"2*20 100 2*3 ".repeat(7)).verdict().state.is_trouble()
        };
        assert_eq!([deployed(20), deployed(36)], [false, true]);
    }

    #[test]
    fn a_halt_that_is_still_within_its_slack_is_not_called_slow() {
        let halted = steady()
            .series(Received, "600*57 2 0*2")
            .series(Deleted, "600*57 6 0*2")
            .series(Visible, "0*57 600..1800*3")
            .series(OldestAge, "2*57 60..180*3")
            .live("0*2 50..3000*60", "20*2 0*60")
            .earlier_days(OldestAge, &"2*20 280 2*3 ".repeat(7))
            .verdict();
        let rules = || halted.findings.iter().chain(&halted.pending).map(|it| it.rule);
        assert!(rules().any(|rule| rule == Rule::ConsumersStopped) && rules().all(|rule| rule != Rule::ConsumersSlow));
    }

    #[test]
    fn the_margin_on_a_routine_pause_is_only_for_a_queue_that_has_paused() {
        let is_found = |in_flight| {
            steady()
                .live("0*12 200..2000*33", in_flight)
                .earlier_days(OldestAge, &"2*20 140 2*3 ".repeat(7))
                .verdict()
                .finding(Rule::BacklogGrowing)
                .is_some()
        };
        assert_eq!([is_found("20*12 10*33"), is_found("20*12 0*25 10*8")], [true, false]);
    }

    #[test]
    fn a_cold_start_sets_one_count_against_cloudwatchs_last_word() {
        assert_eq!(steady().counts(210_000, 0).diagnosis(), Some(Rule::ConsumersStopped));
        assert_eq!(steady().counts(60, 0).verdict().state, State::Ok);
    }

    #[test]
    fn a_fix_is_a_recovery_and_its_wake_has_no_new_cause() {
        let fixed = stopped().after(stopped().verdict()).live("13000..13500*11 12000..9000*3", "0*11 200*3").verdict();
        assert_eq!((fixed.is_recovering(), fixed.cause().unwrap().rule), (true, Rule::ConsumersStopped));
        assert!((25..45).contains(&(fixed.forecast.drained_at.unwrap() - now())));
    }

    #[test]
    fn an_old_reply_neither_ends_a_pending_halt_nor_turns_a_recovery() {
        let halted = steady().live("0*12 50..400*8 100", "20*12 0*9").verdict();
        assert_eq!(
            (halted.pending[0].rule, halted.vitals.waiting, halted.vitals.outgoing, halted.vitals.received),
            (Rule::ConsumersStopped, Some(400.0), Some(0.0), Some(0.0))
        );
        let fixed = stopped().live("13000..13500*11 13000..9000*9 12500", "0*11 200*10").verdict();
        assert_eq!((fixed.vitals.trend, fixed.vitals.received), (Trend::Draining, fixed.vitals.outgoing));
    }

    #[test]
    fn consumers_that_have_just_come_back_are_not_called_worsening_at_a_cold_start() {
        let verdict = stopped().counts(12_500, 20).verdict();
        assert_eq!((verdict.vitals.trend, verdict.vitals.net), (Trend::Steady, None));
        assert!(verdict.headline().unwrap().advice.contains("just come back"));
    }

    #[test]
    fn growth_beyond_the_published_sends_is_put_down_to_the_producers() {
        let vitals = steady().live("0*12 250..3000*12", "20*24").verdict().vitals;
        assert_eq!([vitals.incoming, vitals.outgoing, vitals.net], [60.0, 10.0, 50.0].map(Some));
    }

    #[test]
    fn work_that_piles_up_in_flight_is_growth() {
        assert_eq!(steady().live("0*32", "0*12 50..1000*20").verdict().vitals.trend, Trend::Growing);
    }

    #[test]
    fn once_a_backlog_has_gone_what_comes_in_goes_out() {
        let vitals = stopped().live("3000..0*6 0*14", "200*6 20*14").verdict().vitals;
        assert_eq!([vitals.incoming, vitals.received, vitals.outgoing], [Some(10.0); 3]);
    }

    #[test]
    fn a_stall_is_dated_no_earlier_than_a_lease_before_the_last_work_in_flight() {
        let verdict = Scene::new(Kind::Queue).queue(|_| ()).live("0*2 10..800*80", "4*66 0*16").verdict();
        assert_eq!(now() - verdict.cause().unwrap().since, 110);
    }

    #[test]
    fn a_short_stall_keeps_its_age_while_it_drains() {
        let age = steady().live("0*6 50..900*18 800..500*4", "20*6 0*18 60*4").verdict().vitals.age;
        assert_eq!(age, Some(50.0));
    }

    #[test]
    fn counts_alone_show_work_a_stall_and_growth() {
        let counted = |waiting, in_flight| Scene::new(Kind::Queue).queue(|_| ()).live(waiting, in_flight).verdict();
        let [working, stalled, growing] =
            [counted("0*30", "4*30"), counted("0*10 15..300*20", "4*10 0*20"), counted("0*10 15..600*40", "4*50")];
        assert_eq!((working.state, working.is_from_counts), (State::Ok, true));
        assert_eq!((rules(&stalled), stalled.is_from_counts), (vec![Rule::ConsumersStopped, Rule::Stalled], true));
        assert_eq!((growing.headline().unwrap().rule, growing.vitals.trend), (Rule::BacklogGrowing, Trend::Growing));
    }

    #[test]
    fn a_backlog_threshold_is_off_unless_set_and_can_be_given_a_time() {
        let scene = || steady().live("0*10 500*7", "20*17");
        let with = |lasting| {
            let verdict = scene()
                .tuned(|tuning| {
                    let patch = &mut tuning.thresholds[Signal::Backlog as usize];
                    (patch.warning, patch.lasting) = (Some(Level::At(400.0)), lasting);
                })
                .verdict();
            (verdict.finding(Rule::Backlog).is_some(), verdict.pending.iter().any(|it| it.rule == Rule::Backlog))
        };
        assert_eq!([with(None), with(Some(30)), with(Some(60))], [(true, false), (true, false), (false, true)]);
        assert_eq!(scene().verdict().finding(Rule::Backlog), None);
    }
}
