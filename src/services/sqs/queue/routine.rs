//! A queue's baseline: its levels just before any trouble, and the peaks that are routine for it.

use std::cell::OnceCell;

use super::published::{Flow, Published, waited};
use crate::{
    model::{self, Metric, Samples, Seconds, Series, Time},
    rules::Case,
    signals::{Baseline, DEVIATIONS, HOUR, MINUTE, Measure, Minutes, Span},
};

/// The usual levels are those of this many minutes, which end a margin before the onset.
const USUAL_MINUTES: usize = 20;
const FEWEST_MINUTES: usize = 5;
const MARGIN: Seconds = model::MINUTE;
/// A series is at its own level in at least this share of its minutes, and is raised at this many times that.
const LEVEL_SHARE: f64 = 0.25;
pub const RAISED: f64 = 2.0;
/// Up to this many seconds of traffic waiting is no backlog.
const CALM_SECONDS: f64 = 5.0;
/// A wait of this many seconds is raised anywhere, and a level of the next is an old incident.
const RAISED_WAIT: f64 = 15.0;
const HIGHEST_LEVEL_WAIT: f64 = 150.0;
/// Messages in flight or delayed are a pile at this many times what the traffic explains, with some seconds of that
/// traffic and some messages more.
const PILE_TIMES: f64 = 3.0;
const PILE_SECONDS: f64 = 10.0;
const PILE_MESSAGES: f64 = 10.0;
/// A job time needs this many deliveries behind it.
const FEWEST_JOBS: f64 = 3.0;
/// A consumer that is seen in under this share of minutes runs on a timer, or scales from zero.
const PART_TIME: f64 = 0.5;
/// One that is always there may routinely pause for at most this many seconds, as it does for a deploy.
const LONGEST_DEPLOY: f64 = 4.0 * MINUTE;
/// A backlog of this many times what usual traffic brings during its wait came from a burst, and not from a pause.
const BURST: f64 = 1.5;

pub struct Routine<'a> {
    case: Case<'a>,
    /// When the published wait or pile left its level, if it has.
    pub onset: Option<Time>,
    pub usual: Flow,
    /// Seconds for which a delivery stays in flight.
    pub job: Measure,
    /// The most that can wait without being a backlog.
    pub calm: Measure,
    /// They take two weeks to work out, and a calm queue never needs them.
    peaks: OnceCell<Peaks>,
}

/// What the queue reaches when nothing is wrong.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peaks {
    /// Seconds that messages wait while consumers are away or short-handed, and while they work off a burst.
    pub pause: f64,
    pub wait: f64,
    /// Seconds of the oldest age, which retries, countdowns and long jobs raise too.
    pub age: f64,
    pub held: f64,
}

/// The most that can be in flight or delayed for work alone, at so many sends a second that are each held so long.
pub fn pile_level(sent: Measure, hold: Measure) -> Measure {
    sent * (hold.or(0.0) * PILE_TIMES + PILE_SECONDS) + PILE_MESSAGES
}

impl<'a> Routine<'a> {
    pub fn of(case: Case<'a>, published: &Published) -> Self {
        let mut onset = onset(published);
        if onset.is_some_and(|onset| published.wait.until(onset).points().next().is_none()) {
            onset = onset.min(waits(case, published, |_, _, _| true).climbing_since().or(onset));
        }
        let end = onset.map_or(published.frame.end, |onset| published.frame.end.min(onset - MARGIN));
        let usual = Some(published.flow(Time::default(), end, USUAL_MINUTES))
            .filter(|usual| usual.minutes >= FEWEST_MINUTES)
            .unwrap_or_else(|| last_hour(case, end));
        let job_until = |end: Time| {
            let received = published.received.until(end).total();
            (received >= FEWEST_JOBS).then(|| MINUTE * published.in_flight.until(end).total() / received)
        };
        let standing = published.visible.until(end).recent(USUAL_MINUTES).low();
        Self {
            case,
            onset,
            usual,
            job: job_until(end).or_else(|| job_until(published.frame.end)).into(),
            calm: (usual.sent * CALM_SECONDS).raised_to(RAISED * standing),
            peaks: OnceCell::new(),
        }
    }

    pub fn peaks(&self, published: &Published) -> Peaks {
        *self.peaks.get_or_init(|| self.find_peaks(published))
    }

    fn find_peaks(&self, published: &Published) -> Peaks {
        let Case { resource, now, .. } = self.case;
        let onset = self.onset.unwrap_or(now);
        // A wait that has come down again is over, even if the queue was never empty for a whole minute after it.
        let settled = |baseline: Baseline| {
            let began = baseline.climbing_since().filter(|_| self.onset.is_some());
            baseline.before(began.unwrap_or(onset))
        };
        let all = settled(waits(self.case, published, |_, _, _| true));
        let pauses = settled(waits(self.case, published, |wait, visible, sent| {
            visible - DEVIATIONS * visible.sqrt() <= BURST * wait * sent / MINUTE
        }));
        let polls = published.polls.until(onset);
        let is_part_time = (polls.count(|polls| polls > 0.0) as f64) < PART_TIME * polls.points().count() as f64;
        let pause = if is_part_time || polls.is_empty() {
            all.routine().max(all.lately())
        } else {
            pauses.at_this_hour().max(pauses.often_lately()).max(pauses.at_any_hour().min(LONGEST_DEPLOY))
        };
        // Replies that are stale can hide the moment of work between two pauses that follow each other closely.
        let pause = pause + (RAISED * pauses.typical()).min(Samples::STALEST as f64);
        let oldest_sent = published.oldest_sent().unwrap_or(now);
        let ages = Baseline::of(resource.hours(Metric::OldestAge), &published.age, now).before(oldest_sent);
        let delayed = resource.hours(Metric::Delayed);
        let held = hours(resource.hours(Metric::InFlight))
            .map(|(at, in_flight)| (at, in_flight + delayed.and_then(|it| it.at(at)).unwrap_or(0.0)));
        Peaks {
            pause,
            wait: all.routine().max(pause),
            age: ages.routine().max(ages.typical()),
            held: Baseline::new(held, &published.held, now).before(onset).routine(),
        }
    }
}

fn hours(series: Option<&Series>) -> impl Iterator<Item = (Time, f64)> {
    series.into_iter().flat_map(Series::points)
}

/// The baseline of the waits that `count`, which is given each with its backlog and its sends a minute.
fn waits(case: Case, published: &Published, counts: fn(f64, f64, f64) -> bool) -> Baseline {
    let counted = |wait: f64, visible: f64, sent: f64| if counts(wait, visible, sent) { wait } else { 0.0 };
    let hourly = hours(case.resource.hours(Metric::OldestAge)).map(|(at, age)| {
        let of = |metric: Metric| case.resource.hours(metric).and_then(|series| series.at(at));
        let sent = of(Metric::Sent).unwrap_or(0.0) / MINUTE;
        (at, of(Metric::Visible).map_or(age, |visible| counted(waited(age, visible, sent), visible, sent)))
    });
    let traffic = published.sent.mean();
    let minutes = published.wait.with(&published.visible, |wait, visible| counted(wait, visible, traffic));
    Baseline::new(hourly, &minutes, case.now)
}

fn onset(published: &Published) -> Option<Time> {
    let level_wait = Some(published.wait.quantile(LEVEL_SHARE)).filter(|&wait| wait < HIGHEST_LEVEL_WAIT);
    let raised_wait = RAISED_WAIT.max(RAISED * level_wait.unwrap_or(0.0));
    let traffic = published.sent.mean();
    let hold = Measure::from(MINUTE * published.held.quantile(LEVEL_SHARE) / traffic);
    let piles = published.held.with(&published.sent.map(|sent| sent.max(traffic)), |held, sent| {
        held - pile_level((sent / MINUTE).into(), hold).unwrap_or(held)
    });
    let raised_since = |series: &Minutes, level: f64| {
        let raised = series.timed().rev().take_while(|&(_, value)| value > level);
        raised.last().map(|(at, _)| at)
    };
    raised_since(&published.wait, raised_wait).into_iter().chain(raised_since(&piles, 0.0)).min()
}

/// Stands in where the trouble fills the minutes. It is unknown until the earlier days have been read.
fn last_hour(case: Case, end: Time) -> Flow {
    let of = |metric: Metric| {
        let before = hours(case.resource.hours(metric)).take_while(|&(at, _)| at + model::HOUR <= end);
        Measure::from(before.last().map(|(_, value)| value))
    };
    let deleted = of(Metric::Deleted) / HOUR;
    let in_flight = of(Metric::InFlight);
    Flow { minutes: 0, sent: of(Metric::Sent) / HOUR, received: deleted, deleted, in_flight, held: in_flight }
}
