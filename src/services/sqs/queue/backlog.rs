//! Causes of a backlog that consumers work on and do not clear.

use super::{Queue, counts, excuses::LONGEST_DRAIN, live};
use crate::{
    model::{
        Aspect, Mapping, Metric, Remedy, Seconds, Severity, Signal, Text, Trend,
        units::{age, count, percent, rate},
    },
    rules::{Condition, Outcome, Report, above, all_of, any_of, at_least, below, holds, when},
    services::lambda,
    signals::{MINUTE, Minutes, Span, known},
};

/// How soon advice on capacity aims to clear the backlog.
const GOAL_MINUTES: f64 = 30.0;
/// The complete minutes since the onset that are needed to compare rates, and the most that are compared.
const COMPARED_MINUTES: (usize, usize) = (2, 10);
/// Sends have surged at this many times their usual rate, or the higher figure where consumers have slowed too.
const SURGE: (f64, f64) = (1.9, 3.0);
/// Consumers are slow under this share of their usual rate, or when a message takes this many times as long.
const SLOW_SHARE: f64 = 0.75;
const SLOW_HOLD: f64 = 2.0;
/// A hold this many times the usual points to a dependency, and in-flight work under this share to lost workers.
const LONGER_HOLD: f64 = 1.4;
const FEWER_WORKERS: f64 = 0.9;
/// Seconds for which a tenant must be classed as noisy.
const NOISY_FOR: f64 = 5.0 * MINUTE;
/// A mapping at its maximum has at least this share of that many deliveries in flight.
const AT_CAP: f64 = 0.8;
/// An age that gains this much each second belongs to a message that is not moving.
pub const WITH_THE_CLOCK: f64 = 0.93;

/// There is a backlog to explain: it is late or keeps growing, and is not on its way down.
pub fn is_behind(queue: &Queue) -> Condition {
    // The last few counts can point either way, so the published rates have their say too.
    let (past, backlog) = (&queue.past, queue.waiting() + queue.held());
    let has_been_falling =
        past.backlog.recent(COMPARED_MINUTES.1).change() < 0.0 && backlog < past.backlog.recent(2).low();
    let is_draining = queue.trend == Trend::Draining || has_been_falling;
    let fall = (-queue.net)
        .max((past.outgoing - past.incoming) / MINUTE)
        .max(-past.backlog.recent(COMPARED_MINUTES.1).slope() / MINUTE);
    let is_stuck_draining = backlog / fall > LONGEST_DRAIN as f64
        && queue.is_late().is_met()
        && (past.outgoing > past.incoming || has_been_falling);
    all_of(
        "it is behind",
        [
            any_of("there is a backlog", [queue.is_late(), live::is_growing(queue)]),
            holds("messages wait, rather than stay in flight", !queue.is_all_in_flight() || queue.building_for > 0.0),
            holds("it is not on its way to draining soon", !is_draining || is_stuck_draining),
        ],
    )
}

/// The outcome of a cause of a backlog.
pub fn behind_when(queue: &Queue, signature: impl IntoIterator<Item = Condition>) -> Outcome {
    let conditions: Vec<Condition> = [is_behind(queue)].into_iter().chain(signature).collect();
    when(conditions)
        .until(queue.has_caught_up())
        .unless(queue.excuse.filter(|_| queue.is_late().is_met()))
        .awaiting(Aspect::EarlierDays)
}

pub fn late_report(queue: &Queue, summary: impl Into<Text>) -> Report {
    Report::new(queue.urgency(), queue.onset, summary).because(queue.flow())
}

/// A counter's rate since the onset. Unknown until CloudWatch has enough minutes of that.
fn since_onset(queue: &Queue, series: &Minutes, settled: f64) -> f64 {
    let (fewest, most) = COMPARED_MINUTES;
    match queue.minutes_troubled() {
        minutes if minutes < fewest => f64::NAN,
        minutes if minutes <= most => series.recent(minutes).recent(most / 2).mean(),
        _ => settled,
    }
}

fn incoming(queue: &Queue) -> f64 {
    since_onset(queue, &queue.past.sent, queue.past.incoming)
}

fn outgoing(queue: &Queue) -> f64 {
    since_onset(queue, &queue.past.deleted, queue.past.outgoing)
}

/// The multiple of today's throughput that would clear the backlog in time.
fn capacity_needed(queue: &Queue) -> f64 {
    (queue.incoming_now() + (queue.waiting() + queue.held()) / GOAL_MINUTES) / queue.outgoing_now()
}

fn capacity_advice(queue: &Queue) -> String {
    let unknown = if counts::has_just_resumed(&queue.live, &queue.past) {
        "Consumers have just come back, so look again in a minute."
    } else {
        "Nothing is being deleted, so check the consumers."
    };
    known(capacity_needed(queue))
        .map_or(unknown.into(), |times| format!("{times:.1} times today's capacity would clear it in 30m."))
}

/// Whether quiet tenants are seen to be served in time.
pub fn is_noise_contained(queue: &Queue) -> bool {
    let frame = &queue.past.frame;
    frame.latest(Metric::NoisyGroups).recent(5).low() > 0.0
        && frame.measured(Metric::QuietAge).despiked().sustained() < queue.late
}

pub fn noisy_tenant(queue: &Queue) -> Outcome {
    let level = queue.case.policy.levels(Signal::NoisyGroups).first().unwrap_or(1.0);
    let (noisy, is_noisy) = (queue.past.frame.latest(Metric::NoisyGroups), |groups| groups >= level && groups > 0.0);
    let lasted = if queue.settings.fifo { 0.0 } else { noisy.lasted(is_noisy) };
    let has_ended = below("noisy groups", queue.past.frame.measured(Metric::NoisyGroups).recent(2).peak(), level);
    when([
        at_least("time with a noisy tenant", lasted, NOISY_FOR).seconds(),
        holds("its backlog is still there", !queue.is_overtaken),
    ])
    .until(any_of(
        "the flood is over",
        [
            has_ended,
            all_of("it has drained", [queue.has_caught_up(), holds("the live counts show it", queue.is_overtaken)]),
        ],
    ))
    .then(|| {
        let quiet_age = known(queue.past.frame.measured(Metric::QuietAge).recent(5).latest());
        let (effect, advice, severity) = match quiet_age {
            None => (
                "the effect on the others is not published",
                "Find the sender in the producers' logs.",
                queue.urgency(),
            ),
            Some(_) if is_noise_contained(queue) => (
                "the others are unaffected",
                "It is contained. AWS does not name the tenant: find it in the producers' logs.",
                Severity::Warning,
            ),
            Some(_) => {
                ("the others are late too", "Add consumers, and limit the sender at its source.", Severity::Critical)
            }
        };
        Report::new(severity, noisy.since(is_noisy), format!("a tenant is flooding the queue; {effect}"))
            .because(quiet_age.map(|quiet| format!("quiet tenants wait {}", age(quiet))))
            .because(queue.flow())
            .advise(advice)
    })
}

/// A function's concurrency is that of all its triggers, so the cap is also held against this queue's own work.
fn cap_reached(queue: &Queue, mapping: &Mapping) -> Option<u32> {
    let (cap, running) = (mapping.max_concurrency?, lambda::concurrency(&queue.past.frame, mapping).sustained());
    let is_shared = mapping.shares_function || running > f64::from(cap) / AT_CAP;
    let deliveries = queue.past.in_flight.sustained() / if is_shared { mapping.batch_size.max(1).into() } else { 1.0 };
    (running >= cap.into() && deliveries >= AT_CAP * f64::from(cap)).then_some(cap)
}

pub fn concurrency_capped(queue: &Queue) -> Outcome {
    let capped = queue.case.resource.mappings.iter().find_map(|mapping| Some((mapping, cap_reached(queue, mapping)?)));
    let outcome = behind_when(
        queue,
        [
            holds("a mapping is at its maximum concurrency", capped.is_some()),
            above("deleted a minute", outgoing(queue), 0.0),
        ],
    );
    let Some((mapping, cap)) = capped else { return outcome };
    outcome.then(|| {
        let needed = (f64::from(cap) * capacity_needed(queue)).ceil().min(lambda::HIGHEST_CAP.into()) as u32;
        late_report(queue, format!("{} is at its mapping's maximum concurrency of {cap}", mapping.function))
            .advise(format!(
                "A maximum of {needed} would clear it in about 30m, if what the function calls can take that."
            ))
            .remedy(Remedy::CapMapping { uuid: mapping.uuid.clone(), concurrency: needed })
    })
}

pub fn consumers_slow(queue: &Queue) -> Outcome {
    let (usual, incoming, outgoing) = (queue.usual, incoming(queue), outgoing(queue));
    let minutes = queue.minutes_troubled().min(COMPARED_MINUTES.1);
    let (hold, usual_hold) = (queue.past.hold(minutes), MINUTE * usual.in_flight / usual.received);
    let slower = [
        below("deletes, as a share of the usual rate", outgoing / usual.deleted, SLOW_SHARE).share(),
        all_of(
            "each message takes longer",
            [
                at_least("times as long as usual", hold / usual_hold, SLOW_HOLD),
                below("sends, as a multiple of the usual rate", incoming / usual.sent, SURGE.0),
            ],
        ),
    ];
    let received = queue.past.received.recent(minutes.min(2)).total();
    behind_when(
        queue,
        [
            any_of("consumers have slowed", slower),
            holds(
                "they have not stopped",
                queue.held() > 0.0 || queue.past.deleted.recent(1).latest() > 0.0 || queue.untaken_for < MINUTE,
            ),
            above(
                "deletes, as a share of the latest receives",
                queue.past.deleted.recent(minutes.min(2)).total() / received.max(1.0),
                0.5,
            )
            .share(),
            above("sends beyond deletes, a minute", incoming - outgoing, 0.0),
        ],
    )
    .then(|| {
        let held = queue.past.in_flight.recent(minutes).mean();
        let report = late_report(
            queue,
            format!("consumers delete at {} of the rate that is needed", percent(outgoing / incoming)),
        );
        if hold > LONGER_HOLD * usual_hold && held >= FEWER_WORKERS * usual.in_flight {
            report
                .because(format!("a message takes {}s, up from {}s", count(hold), count(usual_hold)))
                .advise("Each message takes longer, so look for a slow dependency. More consumers may make it worse.")
        } else if held < FEWER_WORKERS * usual.in_flight {
            report
                .because(format!("fewer are in flight than the usual {}", count(usual.in_flight)))
                .advise(format!("Workers seem to have been lost: bring them back. {}", capacity_advice(queue)))
        } else {
            report.advise("The counts cannot tell lost workers from a slow dependency: check both.")
        }
    })
}

pub fn producer_surge(queue: &Queue) -> Outcome {
    let (usual, incoming, outgoing) = (queue.usual, incoming(queue), outgoing(queue));
    let needed = if outgoing < usual.deleted * SLOW_SHARE { SURGE.1 } else { SURGE.0 };
    behind_when(
        queue,
        [
            at_least("sends, as a multiple of the usual rate", incoming / usual.sent, needed),
            above("deleted a minute", outgoing, 0.0),
            above("sends beyond deletes, a minute", incoming - outgoing, 0.0),
        ],
    )
    .then(|| {
        late_report(queue, format!("producers send far more than the usual {}", rate(usual.sent)))
            .advise(format!("Find the sender. {}", capacity_advice(queue)))
    })
}

pub fn message_stuck(queue: &Queue) -> Outcome {
    let past = &queue.past;
    when([
        queue.is_late(),
        holds("next to nothing waits, so the oldest is in flight", queue.is_all_in_flight()),
        at_least("seconds of age gained each second", past.age.recent(5).slope() / MINUTE, WITH_THE_CLOCK),
    ])
    .until(queue.has_caught_up())
    .unless(queue.excuse)
    .awaiting(Aspect::EarlierDays)
    .then(|| {
        Report::new(
            queue.urgency(),
            past.age.end - past.age.latest() as Seconds,
            "a message has been in flight far longer than a job takes",
        )
        .because(known(past.job_time).map(|seconds| format!("a job usually takes {}", age(seconds))))
        .advise("Look for a hung worker that keeps renewing its lease, and restart it.")
    })
}

pub fn falling_behind(queue: &Queue) -> Outcome {
    behind_when(queue, [queue.is_late()]).then(|| {
        let is_refused = queue.past.received.recent(5).total() == 0.0 && queue.past.empty.recent(5).total() > 0.0;
        let summary = if queue.trend == Trend::Draining {
            "the backlog drains too slowly to matter"
        } else {
            "messages are late and not draining; the cause is unclear"
        };
        late_report(queue, summary)
            .because(is_refused.then(|| "consumers poll and get nothing".into()))
            .because(lambda::errors(&queue.past.frame, &queue.case.resource.mappings))
            .advise(format!("Check what changed. {}", capacity_advice(queue)))
    })
}
