//! Joins the live counts to CloudWatch's last word: how long something has gone on, and which way it is going.

use super::{
    History, Queue,
    history::{CALM_SECONDS, ENOUGH, JOB_TIMES},
    routine::Usual,
};
use crate::{
    model::{self, Metric, Sample, Seconds, Time, Trend},
    signals::{Live, MINUTE, Minutes, Span, known},
};

/// Seconds of live counts that can speak for a queue by themselves.
pub const WATCHED_ENOUGH: f64 = 10.0;
/// A count gives the time that it took to build up only if it is this large, on a queue with this many a minute.
const DATABLE: f64 = 10.0;
/// A backlog is going one way if it changes by this share of the usual traffic, and by this many a second.
const TREND_SHARE: f64 = 0.05;
const SLOWEST_TREND: f64 = 0.02;
/// A fall is real once it is this many messages, within this many seconds.
const SMALLEST_FALL: f64 = 3.0;
const FALL_SPAN: Seconds = 120;
/// A backlog that is this share under its recent peak is not growing, whatever its last few counts say.
pub const OFF_ITS_PEAK: f64 = 0.05;
/// CloudWatch's backlog must be worth this many seconds of traffic to be the reason for a high age.
const TELLING_BACKLOG: f64 = 30.0;
/// Consumers drain a backlog if they take this many times what arrives.
pub const DRAINING_RATIO: f64 = 1.05;
/// The minutes of live counts from which a queue's habits are taken.
const HABIT_MINUTES: Seconds = 30;
/// Counts can show a silence if messages are seen in this share of them.
const OFTEN: f64 = 0.1;
/// A run of counts is odd if chance would give it this seldom, and it has lasted this many seconds.
const UNLIKELY: f64 = 0.001;
const ODD_SPELL: f64 = 60.0;
/// Work in flight is raised at this many times its usual peak, and this many more.
const RAISED: (f64, f64) = (1.5, 2.0);
/// After this many seconds CloudWatch has had its say on an odd run of counts.
const LOOKED_ENOUGH: f64 = 480.0;

/// The most that can wait without being a backlog. With no metrics, that is what the consumers take in one turn.
pub fn calm_level(usual: &Usual, live: &Live) -> f64 {
    known(usual.sent * CALM_SECONDS / MINUTE).map_or_else(
        || live.latest().map_or(0.0, |sample| sample.in_flight.into()),
        |traffic| traffic.max(2.0 * usual.waiting),
    )
}

/// For how many seconds a count has been over `level`. Where the samples leave that open, it is estimated from how
/// long the count would take to build up, within what CloudWatch's `minutes` allow.
pub fn time_over(live: &Live, count: fn(&Sample) -> u32, level: f64, minutes: &Minutes, incoming: f64) -> f64 {
    let Some(last) = live.latest().filter(|_| !level.is_nan()) else { return f64::NAN };
    let Some(spell) = live.spell(|sample| f64::from(count(sample)) > level) else { return 0.0 };
    let ago = |at: Time| last.at.since(at) as f64;
    let (at_least, at_most) = match (spell.at_most, minutes.run(|value| value > level)) {
        (Some(at_most), _) => (spell.at_least, at_most),
        (None, _) if minutes.recent(1).latest().is_nan() => return spell.at_least,
        // Without a minute over the level, it began after the last one did.
        (None, 0) => (spell.at_least, ago(minutes.back(1))),
        (None, run) => (spell.at_least.max(ago(minutes.back(run - 1))), ago(minutes.back(run))),
    };
    let size = f64::from(count(last));
    // Less two standard deviations, so that a chance cluster of arrivals is not taken for a wait.
    let built =
        if size >= DATABLE && incoming >= DATABLE { MINUTE * (size - 2.0 * size.sqrt()) / incoming } else { 0.0 };
    // A count that only creeps up has been over the level for longer than the traffic alone would say.
    let crept = Some(live.net_rate())
        .filter(|&net| net > 0.0 && spell.at_most.is_some())
        .map_or(0.0, |net| (size - level - 2.0 * size.sqrt()) / net);
    built.max(crept).min(at_most).max(at_least)
}

/// Seconds since a consumer was last seen to take a message, by the live counts or by CloudWatch.
pub fn time_untaken(live: &Live, past: &History, lease: f64, now: Time) -> f64 {
    let received = past.frame.latest(Metric::Received);
    let idle = received.run(|count| count == 0.0 || count.is_nan());
    let by_minutes = if idle < received.len() { now.since(received.back(idle + 1)) as f64 } else { f64::INFINITY };
    // A steady number in flight shows no taking, but a consumer held those at most a lease before they went.
    let by_leases = live.spell(|sample| sample.in_flight == 0).and_then(|spell| spell.at_most).map(|gone| gone + lease);
    live.untaken_for().into_iter().chain(by_leases).fold(by_minutes, f64::min)
}

/// Whether messages are in flight, where CloudWatch's last minutes show no consumer at all.
pub fn has_just_resumed(live: &Live, past: &History) -> bool {
    live.latest().is_some_and(|last| last.in_flight > 0)
        && past.in_flight.or_higher(&past.polls).recent(2).peak() == 0.0
}

/// The slowest change in the backlog, each second, that is more than noise.
pub fn least_trend(usual: &Usual) -> f64 {
    (TREND_SHARE * usual.sent / MINUTE).max(SLOWEST_TREND)
}

/// The change in the backlog each second, and which way that is.
pub fn direction(live: &Live, past: &History, usual: &Usual) -> (f64, Trend) {
    let (published, backlog) = (past.backlog.recent(2).latest(), live.latest().map_or(f64::NAN, Sample::backlog));
    let by_minutes = (past.incoming - past.outgoing) / MINUTE;
    let (least, net) = (least_trend(usual), live.net_rate());
    // A cold start has one count, which is set against CloudWatch's last.
    let elapsed = live.latest().map_or(f64::NAN, |last| last.at.since(past.backlog.end).max(model::MINUTE) as f64);
    let has_left =
        (backlog - published).abs() > ENOUGH.max(0.1 * published) && (backlog - published) * by_minutes <= 0.0;
    let (net, fall) = match net {
        _ if !net.is_nan() => (net, live.fall(FALL_SPAN)),
        _ if has_just_resumed(live, past) && backlog >= published => return (f64::NAN, Trend::Steady),
        _ if has_left || backlog - published > ENOUGH.max(published) => {
            ((backlog - published) / elapsed, published - backlog)
        }
        // Deletes count repeats too, and a backlog cannot lose more than it holds.
        _ if past.outgoing - past.incoming > published => (0.0, f64::NAN),
        _ => (by_minutes, f64::NAN),
    };
    let has_fallen = past.backlog.recent(4).change() < 0.0 || backlog < published;
    // CloudWatch's rates steady a noisy count, but they are minutes old, and the counts may have gone the other way since.
    let is_off_its_peak = fall > SMALLEST_FALL.max(OFF_ITS_PEAK * backlog);
    let is_at_its_peak = fall == 0.0 && live.watched_for() >= FALL_SPAN as f64;
    let trend = match net {
        _ if net <= -least && fall >= SMALLEST_FALL => Trend::Draining,
        _ if net >= least && !fall.is_nan() => Trend::Growing,
        _ if past.outgoing > DRAINING_RATIO * past.incoming && has_fallen && !is_at_its_peak => Trend::Draining,
        _ if is_off_its_peak => Trend::Steady,
        _ if past.incoming > DRAINING_RATIO * past.outgoing && past.backlog.recent(4).change() > 0.0 => Trend::Growing,
        _ => Trend::Steady,
    };
    (net, trend)
}

/// Whether the live counts show that the old messages in CloudWatch's last minutes have since gone.
pub fn is_overtaken(queue: &Queue) -> bool {
    let (past, since) = (&queue.past, queue.live.after(queue.past.age.back(1)));
    let Some(last) = since.last() else { return false };
    let was_empty = last.backlog() == 0.0 || since.array_windows().any(|[a, b]| a.backlog() + b.backlog() == 0.0);
    let published = past.visible.recent(3).peak().max(past.frame.partial(Metric::Visible));
    let was_backed_up = published > (2.0 * queue.calm).max(queue.usual.sent * TELLING_BACKLOG / MINUTE);
    let is_calm = |sample: &Sample| {
        f64::from(sample.waiting) <= queue.calm
            && f64::from(sample.in_flight) < queue.crowded_level.max(published / 2.0)
    };
    let was_calm = (is_calm(last) && queue.crowded_for == 0.0)
        || since
            .array_windows()
            .any(|[a, b]| is_calm(a) && is_calm(b) && f64::from(b.in_flight) <= queue.crowded_level);
    was_empty || (was_backed_up && was_calm)
}

/// Whether the counts alone show that work moves: there is no backlog, or it is on its way down.
pub fn vouch(queue: &Queue) -> bool {
    let is_taken = queue.untaken_for < ODD_SPELL && queue.trend != Trend::Growing;
    queue.live.watched_for() >= WATCHED_ENOUGH
        && (queue.building_for < ODD_SPELL
            && queue.live.spell(|sample| sample.waiting > 0).is_none_or(|spell| spell.at_most.is_some())
            || is_taken)
}

/// The share of the time before the last `seconds` in which the queue was seen to hold a message.
fn occupancy(queue: &Queue, seconds: f64) -> f64 {
    let end = queue.case.now - seconds as Seconds;
    let pairs =
        queue.live.after(end - HABIT_MINUTES * model::MINUTE).array_windows().take_while(|[_, later]| later.at <= end);
    let (held, all) = pairs.fold((0, 0), |(held, all), [earlier, later]: &[Sample; 2]| {
        let span = later.at - earlier.at;
        (held + if earlier.backlog() > 0.0 { span } else { 0 }, all + span)
    });
    held as f64 / all as f64
}

/// Whether traffic shows in the counts often enough for its end to show too. Very short jobs are never caught in flight.
pub fn can_tell(queue: &Queue) -> bool {
    let is_seen_enough =
        known(occupancy(queue, 0.0)).is_none_or(|share| share >= OFTEN || queue.live.watched_for() < ODD_SPELL);
    is_seen_enough || queue.usual.sent < DATABLE
}

/// Whether the counts have broken a habit in a way that only the metrics can judge: a queue that is seldom empty has
/// stayed empty, which may be silence, or one that often empties has not, which may be a stuck message.
/// Or more than usual has stayed in flight, which may be failures.
pub fn have_broken_a_habit(queue: &Queue) -> bool {
    let interval = f64::from(queue.case.world.pace.of(model::Attention::Active).counts);
    let is_odd = |is_empty: bool| {
        queue.live.spell(|sample| (sample.backlog() == 0.0) == is_empty).is_some_and(|spell| {
            let held = occupancy(queue, spell.at_least);
            let chance = if is_empty { 1.0 - held } else { held };
            // Counts within one job time of each other see the same messages.
            let looks = spell.at_least / interval.max(JOB_TIMES * queue.past.job_time);
            (ODD_SPELL..LOOKED_ENOUGH).contains(&spell.at_least) && chance.powf(looks) < UNLIKELY
        })
    };
    let raised = queue.live.spell(|sample| f64::from(sample.in_flight) > RAISED.0 * queue.usual.in_flight + RAISED.1);
    (queue.usual.sent >= DATABLE && is_odd(true))
        || is_odd(false)
        || raised.is_some_and(|spell| (ODD_SPELL / 2.0..LOOKED_ENOUGH).contains(&spell.at_least))
}
