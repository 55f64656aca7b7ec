//! How many dead letters have come lately. A DLQ's sent count leaves them out, so they are worked out from its depth.

use crate::{
    model::{self, Aspect, Metric, Resource, Samples, Seconds, Time},
    signals::{Frame, Live, MINUTE, Minutes, Span},
};

/// The span over which arrivals are counted.
pub const WINDOW: Seconds = 15 * model::MINUTE;
/// A lower depth must last this long to be a purge or a redrive, rather than an approximate count.
const SETTLED: Seconds = 2 * model::MINUTE;
/// An oldest age that gains less than this each second, while nothing is deleted, is held back by expiry.
const PINNED_TREND: f64 = 0.2;
/// Deletes that exceed the fall in depth by under this share are taken as the same letters, counted unevenly.
const DELETE_TOLERANCE: f64 = 0.1;

pub struct Arrivals {
    pub count: f64,
    pub since: Time,
    /// When the last came. Unknown if some came without raising the depth.
    pub last: Option<Time>,
}

pub fn arrivals(dlq: &Resource, now: Time) -> Arrivals {
    let frame = Frame::continuous(dlq);
    let unjudged = frame.unjudged as Seconds * model::MINUTE;
    let (visible, deleted) = (frame.complete(Metric::Visible), frame.complete(Metric::Deleted));
    let minutes = visible.minutes_since(now - WINDOW);
    let ages = frame.measured(Metric::OldestAge);
    // While its oldest letter stays and none is deleted, nothing has left, whatever the count says.
    let none_left = ages.recent(minutes).low() >= WINDOW as f64
        && deleted.recent(minutes + 1).total() == 0.0
        && ages.trend() > PINNED_TREND;
    let (risen, run) = rises(&depths(dlq, &frame), now - WINDOW, none_left);
    // SQS's counts can show one message on an empty queue. A real letter would have had to be received to go.
    let is_phantom = risen <= 1.0
        && dlq.counts.is_some_and(|counts| counts.is_empty())
        && frame.latest(Metric::Received).recent(minutes + 1).peak().max(deleted.recent(minutes).peak()) == 0.0
        && dlq.retention() > Some(WINDOW as f64)
        && run.is_some_and(|(began, _)| now - began >= SETTLED);
    let risen = if is_phantom { 0.0 } else { risen };
    let lookback =
        if now - frame.read_at < WINDOW { visible.minutes_since(now - WINDOW.max(unjudged)) } else { minutes };
    let hidden = returned(dlq).max(consumed(&frame, lookback)).max(expired(
        &visible,
        &ages,
        &deleted,
        minutes,
        dlq.retention().unwrap_or(f64::NAN),
    ));
    Arrivals {
        count: risen.max(hidden),
        last: run.map(|(_, last)| last).filter(|_| hidden == 0.0),
        since: run.map_or(if hidden > 0.0 { deleted.since(|count| count > 0.0) } else { now }, |(began, _)| began),
    }
}

/// A moment, what was waiting, and what was held in all.
type Depth = (Time, f64, f64);

/// CloudWatch's minutes up to the first live count, and the live counts from there.
fn depths(dlq: &Resource, frame: &Frame) -> Vec<Depth> {
    let (live, visible) = (Live::new(&dlq.samples).smoothed(), frame.measured(Metric::Visible));
    let first_live = live.first().map(|sample| sample.at);
    let in_flight = frame.latest(Metric::InFlight);
    let minutes = visible
        .iter()
        .zip(in_flight.iter())
        .enumerate()
        .map(|(index, (&waiting, &held))| (visible.back(visible.len() - index), waiting, waiting + held));
    let mut depths: Vec<Depth> =
        minutes.filter(|&(at, waiting, _)| !waiting.is_nan() && first_live.is_none_or(|first| at < first)).collect();
    // A queue that sleeps is empty and publishes nothing, so all that it holds on waking is new.
    let woke = depths.first().map(|depth| depth.0).filter(|&at| {
        frame.read_at - at < model::HOUR && frame.measured(Metric::OldestAge).latest() <= (frame.read_at - at) as f64
    });
    depths.splice(..0, woke.map(|at| (at - model::MINUTE, 0.0, 0.0)));
    depths.extend(live.iter().map(|sample| (sample.at, sample.waiting.into(), sample.backlog())));
    depths
}

/// What came over the high-water mark after `from`, and when the run of arrivals began and ended.
/// Messages in flight hold the mark up and never raise it, so neither a look at a letter nor a phantom count is an arrival.
fn rises(depths: &[Depth], from: Time, none_left: bool) -> (f64, Option<(Time, Time)>) {
    let (mut mark, mut total, mut began, mut last_rise) =
        (depths.first().map_or(0.0, |depth| depth.2), 0.0, None, Time::default());
    for (index, &(at, waiting, _)) in depths.iter().enumerate() {
        if waiting > mark {
            total += if at >= from { waiting - mark } else { 0.0 };
            began = began.filter(|_| at - last_rise < WINDOW).or(Some(at));
            (mark, last_rise) = (waiting, at);
        } else if waiting < mark && !(none_left && at >= from - SETTLED) {
            let lately = depths[..=index].iter().rev();
            let within = lately.clone().take_while(|depth| at - depth.0 < SETTLED).count();
            mark = mark.min(lately.take(within + 1).map(|depth| depth.2).fold(0.0, f64::max));
        }
    }
    (total, began.filter(|_| total > 0.0).zip(Some(last_rise)))
}

/// Letters that have come back during a redrive: those that wait beyond what it has left to move.
pub fn returned(dlq: &Resource) -> f64 {
    let beyond = || {
        let (redrive, read_at) = (dlq.redrive.as_ref()?, dlq.read(Aspect::Redrive).succeeded?);
        Some(dlq.counts?.visible? as f64 - redrive.left()? as f64 - Samples::STALEST as f64 * redrive.rate(read_at)?)
    };
    beyond().map_or(0.0, |beyond| beyond.max(0.0).floor())
}

/// Letters that a consumer or a redrive took beyond the fall in depth.
fn consumed(frame: &Frame, minutes: usize) -> f64 {
    let (visible, deleted) = (frame.complete(Metric::Visible), frame.complete(Metric::Deleted));
    let held = visible.with(&frame.complete(Metric::InFlight), |waiting, in_flight| waiting + in_flight);
    let change = visible.latest() - held.recent(minutes).points().next().unwrap_or(f64::NAN);
    // A maximum may be from either end of its minute, so deletes are lined up both ways and the lesser is taken.
    let span = minutes.saturating_sub(1);
    let taken = deleted.recent(span).total().min(deleted.before(1).recent(span).total());
    if taken > 0.0 && change + taken > -DELETE_TOLERANCE * change { change + taken } else { 0.0 }
}

/// Letters that came while as many expired: the depth holds up although its oldest letters keep going.
fn expired(visible: &Minutes, ages: &Minutes, deleted: &Minutes, minutes: usize, retention: f64) -> f64 {
    let (depths, age) = (visible.recent(minutes), ages.recent(minutes).low());
    let is_pinned = ages.recent(minutes).slope().abs() / MINUTE < PINNED_TREND
        && age >= retention / 2.0
        && deleted.recent(minutes).total() == 0.0;
    // By Little's law, a depth that outlasts a short retention is of letters that keep coming.
    if retention * 2.0 <= WINDOW as f64 && depths.low() > 0.0 {
        return depths.mean() / retention * WINDOW as f64;
    }
    let holds_up = depths.change() >= 0.0 || depths.array_windows().any(|[before, after]| after > before);
    if is_pinned && holds_up { (depths.mean() / age * WINDOW as f64 + depths.change()).max(0.0) } else { 0.0 }
}
