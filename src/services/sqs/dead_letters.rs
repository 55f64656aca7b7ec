//! Judges a dead-letter queue.

use super::{
    arrivals::{self, Arrivals},
    role::is_named_as_dlq,
};
use crate::{
    model::{
        self, Aspect, Forecast, HOUR, Healthy, Kind, Metric, Remedy, Resource, Rule, Sample, Seconds, Series, Signal,
        Symptom::{DeadLetters, LosingData},
        Time, Vitals,
        units::{age, count, exact_duration, percent, roughly},
    },
    rules::{
        Assessment, Case, Harm, Outcome, Reading, Report, RuleDef, any_of, at_least, at_most, below,
        retention::{self, WARNING_WITHIN},
        symptom, threshold, when,
    },
    signals::{DEVIATIONS, Frame, MINUTE, Minutes, Span, known},
};

/// What counts a source's traffic, for each kind that can have a DLQ.
const TRAFFIC: [Metric; 4] = [Metric::Sent, Metric::IncomingRecords, Metric::Published, Metric::RuleTriggers];
/// Letters are recycled on a timer if they were taken out this many times, and are within this many times their peak.
const RECYCLED_TIMES: usize = 3;
const RECYCLED_WITHIN: f64 = 1.5;
/// A redrive is offered at this share of the consumers' throughput.
const REDRIVE_SHARE: f64 = 0.25;
/// SQS moves at most 500 messages a second, and ends a move after 36 hours. The rate offered finishes well within that.
const FASTEST_REDRIVE: f64 = 500.0;
const LONGEST_REDRIVE: Seconds = 30 * HOUR;

fn rules<'a>() -> [RuleDef<Dlq<'a>>; 3] {
    [
        symptom(Rule::DlqFilling, DeadLetters, filling).on_counts(),
        symptom(Rule::DlqExpiring, LosingData, expiring).on_counts(),
        threshold(Signal::DlqDepth, DeadLetters, depth).on_counts(),
    ]
}

struct Dlq<'a> {
    case: Case<'a>,
    depths: Minutes,
    waiting: f64,
    /// Waiting, and in flight while someone looks at them.
    held: f64,
    /// Seconds that the oldest letter has been here, as of now.
    oldest: f64,
    /// The soonest and the latest that it can expire, in seconds from now.
    expiry: (f64, f64),
    arrivals: Arrivals,
}

pub fn assess(case: Case) -> Assessment {
    let (resource, frame, counts) =
        (case.resource, Frame::continuous(case.resource), case.resource.counts.unwrap_or_default());
    let number = |count: Option<u64>| count.map_or(f64::NAN, |count| count as f64);
    let (waiting, depths) = (number(counts.visible), frame.latest(Metric::Visible));
    let (ages, holds_letters) = (ages(&frame, &depths), waiting > 0.0);
    let oldest = if holds_letters && ages.recent(5).latest() > 0.0 {
        ages.latest() + case.now.since(ages.end) as f64
    } else {
        f64::NAN
    };
    let dlq = Dlq {
        case,
        depths,
        waiting,
        held: number(counts.backlog()),
        oldest,
        expiry: expiry(case, oldest),
        arrivals: arrivals::arrivals(resource, case.now),
    };
    let arrived = dlq.arrivals.count;
    let is_unpublished = holds_letters && frame.has_gone_quiet;
    let assessment = Assessment {
        healthy: resource.redrive.as_ref().map(|_| Healthy::Redriving),
        forecast: Forecast {
            first_loss_at: known(dlq.expiry.0).map(|soonest| case.now + soonest as Seconds),
            drained_at: redriven_at(resource),
            ..Forecast::default()
        },
        vitals: Vitals {
            age: if holds_letters {
                known(ages.recent(5).latest())
            } else {
                known(ages.recent(5).latest()).map(|_| 0.0)
            },
            waiting: known(waiting),
            in_flight: known(number(counts.in_flight)),
            incoming: rate(resource, &[Metric::Sent]),
            received: rate(resource, &[Metric::Received]),
            outgoing: rate(resource, &[Metric::Deleted]),
            net: case.live().slope(0.0).map(|slope| slope.rate),
            arrivals: Some(arrived).filter(|&arrived| arrived > 0.0 || !is_unpublished),
            last_arrival: dlq.arrivals.last,
            ..Vitals::default()
        },
        gauges: vec![reading(&dlq, &|_| case.now).gauge()],
        is_active: holds_letters || arrived > 0.0,
        is_still: arrived < 1.0,
        counts_tell: true,
        counts_show_work: case.live().watched_for() >= super::queue::WATCHED_ENOUGH,
        missing: is_unpublished.then_some("dead letters are waiting, and CloudWatch has no recent points"),
        ..Assessment::default()
    };
    assessment.judging(&rules(), &dlq, None)
}

/// The recent rate per second of whichever of these counters a resource has.
fn rate(resource: &Resource, counters: &[Metric]) -> Option<f64> {
    let frame = if resource.id.kind.is_core() { Frame::continuous(resource) } else { Frame::sparse(resource) };
    counters.iter().find_map(|&counter| known(frame.complete(counter).rate() / MINUTE))
}

fn redriven_at(dlq: &Resource) -> Option<Time> {
    let (redrive, read_at) = (dlq.redrive.as_ref()?, dlq.read(Aspect::Redrive).succeeded?);
    let rate = redrive.rate(read_at).filter(|&rate| rate > 0.0)?;
    Some(read_at + (redrive.left()? as f64 / rate) as Seconds)
}

/// SQS leaves a letter out of the age once it has been received three times, so a look at the letters can hide it.
/// While nothing has been deleted and the depth stands, the highest age seen runs on with the clock.
fn ages(frame: &Frame, depths: &Minutes) -> Minutes {
    let mut ages = frame.measured(Metric::OldestAge).despiked();
    let (received, deleted) = (frame.latest(Metric::Received), frame.latest(Metric::Deleted));
    let mut hidden: Option<(f64, f64)> = None;
    for minute in 1..ages.len() {
        let (before, around) = (ages[minute - 1], minute.saturating_sub(2)..=minute);
        if hidden.is_none()
            && (ages[minute] < before || ages[minute].is_nan())
            && received[around.clone()].total() > 0.0
        {
            hidden = known(before).map(|age| (age, depths[minute - 1]));
        }
        hidden = hidden
            .filter(|&(_, depth)| deleted[around.clone()].total() == 0.0 && depths[around].peak() >= depth.max(1.0))
            .map(|(age, depth)| (age + MINUTE, depth));
        if let Some((age, _)) = hidden {
            ages.values[minute] = age.max(ages[minute]);
        }
    }
    ages
}

fn expiry(case: Case, age: f64) -> (f64, f64) {
    let Some(settings) = case.resource.queue().filter(|_| !age.is_nan()) else { return (f64::NAN, f64::NAN) };
    let latest = f64::from(settings.retention) - age;
    // A standard message keeps its first send time; a FIFO message starts again.
    let time_in = |source: &Resource| {
        let queue = source.queue().filter(|_| !settings.fifo)?;
        let attempts = f64::from(queue.visibility_timeout) * f64::from(queue.redrive.as_ref()?.max_receives);
        Some(
            (f64::from(queue.delay)
                + attempts
                + source.metrics.get(Metric::OldestAge).and_then(Series::latest).map_or(0.0, |(_, age)| age))
            .min(queue.retention.into()),
        )
    };
    let in_source = case.watched(case.resource.dead_letter_sources()).filter_map(time_in).fold(0.0, f64::max);
    ((latest - in_source).max(0.0), latest.max(0.0))
}

impl Dlq<'_> {
    /// A queue that is a DLQ only by a guess is judged once its metrics and earlier days have had their say.
    fn settled(&self, outcome: Outcome) -> Outcome {
        let is_guess = !is_named_as_dlq(self.case.resource) && self.case.policy.role().is_none();
        outcome.awaiting(is_guess.then_some(Aspect::Metrics)).awaiting(is_guess.then_some(Aspect::EarlierDays))
    }

    fn sources(&self) -> String {
        let queue = self.case.resource;
        let names: Vec<&str> = queue
            .dead_letter_sources()
            .map(|source| self.case.world.label(source))
            .chain(&queue.failing_functions)
            .map(crate::model::Text::as_str)
            .collect();
        match self.case.policy.role() {
            _ if !names.is_empty() => format!("from {}", names.join(", ")),
            Some(_) => "the configuration makes it a DLQ".into(),
            None => "it is taken for a DLQ by its name or tag, and because nothing consumes it; `role` overrules that"
                .into(),
        }
    }

    /// SQS redrives only if every source is a queue with a redrive policy.
    fn redrive(&self) -> Option<Remedy> {
        let dlq = self.case.resource;
        let throughput: f64 =
            self.case.watched(dlq.dead_letter_sources()).filter_map(|source| rate(source, &[Metric::Deleted])).sum();
        let rate = (REDRIVE_SHARE * throughput)
            .floor()
            .max((self.held / LONGEST_REDRIVE as f64).ceil())
            .clamp(1.0, FASTEST_REDRIVE);
        let is_from_queues = dlq.dead_letter_sources().next().is_some()
            && dlq.failing_functions.is_empty()
            && dlq.dead_letter_sources().all(|source| source.kind == Kind::Queue);
        (dlq.redrive.is_none() && is_from_queues).then_some(Remedy::Redrive { per_second: rate as u32 })
    }
}

fn filling(dlq: &Dlq) -> Outcome {
    let (case, Arrivals { count: arrived, since, .. }) = (dlq.case, &dlq.arrivals);
    let outcome = when([at_least("dead letters in the last 15m", *arrived, 1.0)]).until(below(
        "dead letters in the last 15m",
        *arrived,
        1.0,
    ));
    dlq.settled(outcome).then(|| {
        let traffic: f64 = case.watched(case.resource.dead_letter_sources()).filter_map(|it| rate(it, &TRAFFIC)).sum();
        let seconds = case.now.since(*since).clamp(model::MINUTE, arrivals::WINDOW) as f64;
        let share = known(arrived / (traffic * seconds));
        // A few letters are no share of anything.
        let sure_share = share.map(|share| share.min(1.0) * (1.0 - DEVIATIONS / arrived.sqrt()));
        let taken = Frame::continuous(case.resource).complete(Metric::Deleted);
        let is_recycled = case.resource.redrive.is_none()
            && taken.array_windows().filter(|[a, b]| *a == 0.0 && *b > 0.0).count() >= RECYCLED_TIMES;
        let harm = match case.resource.retention() {
            Some(retention)
                if retention <= arrivals::WINDOW as f64 && taken.recent(Assessment::ACTIVE_MINUTES).total() == 0.0 =>
            {
                Harm::LOSING
            }
            _ if is_recycled
                && dlq.waiting <= dlq.depths.until(case.now - arrivals::WINDOW).peak() * RECYCLED_WITHIN =>
            {
                Harm::NotYet
            }
            _ => Harm::Failures { share: sure_share.into() },
        };
        Report::new(harm, *since, format!("{} dead-lettered in the last 15m", count(arrived.round())))
            .because(share.map(|share| format!("that is {} of the source's traffic", percent(share.min(1.0)))))
            .because((harm == Harm::LOSING).then(|| "they expire within minutes of arriving".into()))
            .because(dlq.sources())
            .advise(match dlq.redrive() {
                Some(_) => "Fix what fails first, then redrive at a rate that the consumers can take.",
                None if arrivals::returned(case.resource) > 0.0 => {
                    "Letters come back during the redrive, so what fails is not fixed yet."
                }
                None if case.resource.redrive.is_some() => "Let the redrive run, and stop it if letters come back.",
                None => "Fix what fails, then send them again yourself: SQS redrives only to a source queue.",
            })
            .remedy(dlq.redrive())
    })
}

fn expiring(dlq: &Dlq) -> Outcome {
    let (case, (soonest, latest)) = (dlq.case, dlq.expiry);
    let is_safe = [
        at_most("letters held", dlq.held, 0.0),
        at_least("time until the oldest expires", soonest, WARNING_WITHIN as f64).seconds(),
    ];
    let near = [
        at_least("letters waiting", dlq.waiting, 1.0),
        below("time until the oldest expires", soonest, WARNING_WITHIN as f64).seconds(),
    ];
    dlq.settled(when(near).until(any_of("none is about to expire", is_safe))).then(|| {
        let (from, to) = (roughly(soonest as Seconds), roughly(latest as Seconds));
        let when = if from == to { from } else { format!("{from} to {to}") };
        let (remedy, retention) = (retention::remedy(case), case.resource.retention().unwrap_or(0.0));
        Report::new(Harm::Loss { within: soonest.into() }, case.now, format!("dead letters start to expire in {when}"))
            .because(format!(
                "the oldest arrived {} ago, and retention is {}",
                age(dlq.oldest),
                exact_duration(retention as Seconds)
            ))
            .because((soonest < latest).then(|| "time spent in the source queue counts too, and is estimated".into()))
            .advise(if remedy.is_some() {
                "Raise retention, export them or redrive them."
            } else {
                "Export or redrive them: retention is at its maximum."
            })
            .remedy(remedy.or_else(|| dlq.redrive()))
    })
}

fn reading<'a>(dlq: &'a Dlq, since: &'a dyn Fn(f64) -> Time) -> Reading<'a> {
    // Letters in flight keep an alert up, and do not raise one: SQS can show a few on an empty queue.
    let depth = if dlq.waiting > 0.0 || dlq.depths.recent(5).peak() > 0.0 { dlq.held } else { dlq.waiting };
    Reading { live: Some((depth.into(), since)), ..Reading::new(dlq.case, Signal::DlqDepth, &dlq.depths) }
}

fn depth(dlq: &Dlq) -> Outcome {
    let since = |level| dlq.case.count_since(&dlq.depths, Sample::backlog, level);
    let outcome = reading(dlq, &since)
        .judge(|depth| format!("dead letters waiting: {depth}"), "Find why they failed, then redrive or purge them.");
    let report = outcome.report.clone().map(|report| report.because(dlq.sources()).remedy(dlq.redrive()));
    dlq.settled(Outcome { report, ..outcome })
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Aspect, Kind, Metric::*, Redrive, Remedy, Role, Rule, Severity, State, Verdict},
        services::testing::*,
    };

    #[test]
    fn arrivals_are_seen_while_the_sent_count_stays_zero() {
        let verdict = dlq().series(Visible, "0*50 0..200*10").series(Sent, "0*60").verdict();
        let flood = dlq().series(Visible, "0*50 0..3000*10").verdict();
        assert_eq!([verdict.state, flood.state], [State::Warning, State::Critical]);
        assert_eq!(verdict.finding(Rule::DlqFilling).unwrap().remedy, Some(Remedy::Redrive { per_second: 2 }));
    }

    #[test]
    fn a_consumer_that_holds_the_depth_at_zero_hides_nothing() {
        let verdict = dlq().series(Visible, "0*60").series(Deleted, "0*50 2*10").verdict();
        assert_eq!(rules(&verdict), [Rule::DlqFilling]);
    }

    #[test]
    fn old_contents_and_a_redrive_are_only_depth() {
        assert_eq!(
            rules(&dlq().series(Visible, "40*60").series(OldestAge, "9000..12540*60").verdict()),
            [Rule::DlqDepth]
        );
        let redriven = dlq().series(Visible, "1000*55 900..500*5").series(Deleted, "0*55 100*5");
        assert_eq!(rules(&redriven.verdict()), [Rule::DlqDepth]);
    }

    #[test]
    fn a_redrive_tells_what_comes_back_and_never_counts_arrivals_down() {
        let redriving = |waiting: &str| {
            let redrive = Redrive { moved: 600, total: Some(1000), started: Some(now() - 300) };
            let filled = dlq().series(Visible, "0*50 0..1000*5 1000*5").live(waiting, "0*30");
            filled
                .with(|dlq| {
                    dlq.redrive = Some(redrive);
                    dlq.reads[Aspect::Redrive as usize].succeed(now());
                })
                .verdict()
        };
        let (clean, failing) = (redriving("700..400*30"), redriving("850..800*30"));
        assert_eq!([clean.vitals.arrivals, failing.vitals.arrivals], [Some(1000.0); 2]);
        assert_eq!(clean.forecast.drained_at, Some(now() + 200));
        let comes_back = |verdict: &Verdict| verdict.findings[0].advice.contains("not fixed yet");
        assert_eq!([&clean, &failing].map(comes_back), [false, true]);
    }

    #[test]
    fn the_last_arrival_is_known_unless_letters_come_unseen() {
        let stopped = dlq().series(Visible, "0*50 0..40*5 40*5").live("40*10 41*50", "0*60");
        assert_eq!(stopped.verdict().vitals.last_arrival, Some(now() - 245));
        assert_eq!(dlq().series(Visible, "0*60").series(Deleted, "0*50 2*10").verdict().vitals.last_arrival, None);
    }

    #[test]
    fn a_phantom_in_flight_message_is_no_alert() {
        assert_eq!(dlq().series(Visible, "0*60").series(InFlight, "0*58 1*2").verdict().state, State::Idle);
    }

    #[test]
    fn expiry_allows_for_the_time_in_the_source() {
        let verdict = dlq().series(Visible, "9*60").series(OldestAge, "338060..341600*60").verdict();
        assert_eq!((verdict.finding(Rule::DlqExpiring).unwrap().severity, verdict.is_chore), (Severity::Warning, true));
        assert_eq!(verdict.forecast.first_loss_at.unwrap() - now(), 345_600 - 341_600 - 60 - 5 * 30 - 2);
    }

    #[test]
    fn letters_that_arrive_as_fast_as_others_expire_are_arrivals() {
        let level = dlq().series(Visible, "57600*60").series(OldestAge, "345590*60").verdict();
        assert_eq!(level.vitals.arrivals.map(|count| count.round() as u32), Some(150));
    }

    #[test]
    fn a_count_that_dips_and_returns_is_no_arrival() {
        let old = || dlq().series(Visible, "40*60").series(OldestAge, "9000..12540*60");
        assert_eq!(rules(&old().live("40*5 31*3 40*5", "0*13").verdict()), [Rule::DlqDepth]);
        assert_eq!(old().live("40*5 31*3 42*5", "0*13").verdict().vitals.arrivals, Some(2.0));
    }

    #[test]
    fn a_look_at_the_letters_does_not_hide_their_age() {
        let peeked = dlq()
            .series(Visible, "5*90")
            .series(OldestAge, "338000..339740*30 0*60")
            .series(Received, "0*29 25 0*60")
            .series(Deleted, "0*90");
        assert!(peeked.verdict().finding(Rule::DlqExpiring).is_some());
    }

    #[test]
    fn a_redrive_is_offered_at_a_rate_that_finishes() {
        let full = dlq().series(Visible, "500000*60").series(OldestAge, "9000..12540*60").verdict();
        assert_eq!(full.finding(Rule::DlqDepth).unwrap().remedy, Some(Remedy::Redrive { per_second: 5 }));
    }

    #[test]
    fn a_dlq_that_no_policy_names_is_known_by_its_name_until_it_is_consumed_or_overruled() {
        let parked = || {
            Scene::new(Kind::Queue)
                .queue(|_| ())
                .with(|queue| queue.id.name = "checkout_error".into())
                .series(Visible, "40*60")
                .series(OldestAge, "9000..12540*60")
        };
        let overruled = parked().tuned(|tuning| tuning.role = Some(Role::Work));
        assert_eq!(rules(&parked().verdict()), [Rule::DlqDepth]);
        assert_eq!(
            [overruled.verdict().state, parked().series(EmptyReceives, "3*60").verdict().state],
            [State::Critical; 2]
        );
    }

    #[test]
    fn without_metrics_the_live_depth_is_still_judged() {
        let verdict = dlq().counts(3, 0).verdict();
        assert_eq!((verdict.state, rules(&verdict)), (State::Warning, vec![Rule::NoData, Rule::DlqDepth]));
    }

    #[test]
    fn a_phantom_letter_is_no_alert_and_letters_that_expire_at_once_are_critical() {
        assert!(!dlq().series(Visible, "0*54 1 0*5").verdict().state.is_trouble());
        let discarding = dlq().queue(|queue| queue.retention = 60).series(Visible, "15*60").series(OldestAge, "55*60");
        assert_eq!(discarding.verdict().finding(Rule::DlqFilling).unwrap().severity, Severity::Critical);
    }
}
