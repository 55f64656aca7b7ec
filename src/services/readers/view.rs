//! One reader's lag and what follows from it. Rates are per minute.

use crate::{
    model::{self, Excuse, Forecast, Healthy, Levels, Mapping, Metric, Seconds, SeriesKey, Signal, Text, Time, Trend},
    rules::{
        Case, Condition, Harm, at_least, below,
        retention::{Exposure, WARNING_SHARE},
    },
    signals::{Baseline, Frame, HOUR, MINUTE, Minutes, Span, baseline, known},
};

/// A lag under this many seconds is none.
pub const CAUGHT_UP: f64 = 60.0;
/// A lag of up to this many seconds can be routine at any hour.
const BRIEF: f64 = 150.0;
/// The minutes without a point after which a reader has gone: one that reads every minute, and any other.
const MISSED_MINUTES: (usize, usize) = (3, 5);
/// The minutes in which a reader shows whether it reads every minute.
const STEADY_MINUTES: usize = 30;
/// A gap of this many minutes is a pause. This many of them are a schedule, or half as many if they fill most of the time.
const PAUSE_MINUTES: usize = 3;
const PAUSES: usize = 4;
/// A reader that was last seen before the history must have read in each of this many hours to be missed.
const STEADY_HOURS: usize = 6;
/// A lag that changes by this much each second is going one way.
const TURNING: f64 = 0.05;
/// A lag that gains this much each second is taken to gain with the clock.
const STOPPED: f64 = 0.9;
/// A reader is working through a burst if it reads this many times what arrives.
const OUTPACING: f64 = 1.2;
/// A reader is catching up only if it will be done within this many seconds, and only up to this lag.
const LONGEST_CATCH_UP: f64 = 6.0 * HOUR;
const FURTHEST_CATCHING_UP: f64 = 12.0 * HOUR;

/// What all of a stream's readers share.
pub struct Stream<'a> {
    pub case: Case<'a>,
    pub frame: Frame<'a>,
    /// Unknown throughout where the service publishes no count of writes.
    pub incoming: Minutes,
    /// Seconds.
    pub retention: f64,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// All polling readers together, which AWS does not tell apart.
    Polling,
    FanOut(&'a Text),
    Mapping(&'a Mapping),
    /// A KCL application, by the lag that it publishes itself.
    Application(&'a Text),
    /// A Kinesis queue. Its lag is the time that its waiting records took to arrive.
    Queue(&'a Text),
}

pub struct Reader<'a> {
    pub stream: &'a Stream<'a>,
    pub source: Source<'a>,
    pub name: Option<&'a Text>,
    /// Estimated from the moment that the reader went, if it has gone.
    pub lag: Minutes,
    pub records: Minutes,
    pub gone_since: Option<Time>,
    /// For how many minutes it has given no point.
    pub silent: usize,
    /// Whether a reader that reads every minute has missed one.
    pub is_overdue: bool,
    /// The longest of its pauses in minutes, if it runs on a schedule.
    pub routine_pause: Option<usize>,
    /// The lag that it reaches when nothing is wrong.
    pub routine_lag: f64,
    pub onset: Time,
    pub levels: Levels,
    /// Seconds of lag gained each second.
    pub trend: f64,
    pub has_spiked: bool,
    pub excuse: Option<Excuse>,
    pub forecast: Forecast,
    /// Whether a mapping's own findings account for this reader's trouble, since the mapping reads through it.
    pub is_accounted_for: bool,
}

impl<'a> Reader<'a> {
    pub fn new(stream: &'a Stream<'a>, source: Source<'a>) -> Self {
        let case = stream.case;
        let (name, lag_key, records) = series(stream, source);
        let raw = published_lag(stream, source, lag_key.clone());
        let mut lag = if matches!(source, Source::Queue(_)) { raw.clone() } else { raw.despiked() };
        let has_spiked = raw.recent(5).peak() > lag.recent(5).peak();
        let unread = records.run(|count| count == 0.0 || count.is_nan());
        let silent = lag.run(f64::is_nan).min(unread + 1);
        let routine_pause = scheduled_pause(lag.before(silent)).filter(|&pause| 2 * silent <= 3 * pause);
        let window = if let Source::Mapping(mapping) = source { mapping.batch_window.into() } else { 0.0 };
        let levels = case.policy.age_levels(Signal::IteratorAge, window, stream.retention);

        let last_read = (records.total() > 0.0).then(|| records.back(unread));
        let last_seen = known(lag.latest())
            .map(|_| lag.back(silent))
            .or(last_read)
            .or_else(|| last_seen_earlier(case, lag_key.clone()));
        let lately = lag.before(silent).recent(STEADY_MINUTES);
        let was_steady = 2 * lately.points().count() > STEADY_MINUTES && !matches!(source, Source::Mapping(_));
        let usual_gap = if was_steady { lately.longest_run(f64::is_nan) } else { MISSED_MINUTES.1 };
        let missed = MISSED_MINUTES.1.min(MISSED_MINUTES.0 + usual_gap) + (window / MINUTE) as usize;
        let has_work =
            stream.incoming.recent(silent).total() > 0.0 || levels.first().is_some_and(|late| lag.latest() >= late);
        let gone_since = match source {
            Source::Mapping(mapping) if mapping.is_disabled() && lag.latest().is_nan() => {
                last_seen.or(mapping.modified).filter(|_| has_work)
            }
            Source::Mapping(mapping) if mapping.filtered && !mapping.is_disabled() => None,
            Source::Queue(_) => None,
            _ => last_seen.filter(|_| silent >= missed && routine_pause.is_none() && has_work),
        };
        if let Some(since) = gone_since {
            estimate(&mut lag, silent, since);
        }
        // A reader that was behind has not caught up unseen.
        if routine_pause.is_some() {
            lag.hold_over_gaps(0.0, usize::MAX);
        } else {
            lag.hold_over_gaps(CAUGHT_UP, missed);
        }

        let onset = lag.since(|lag| lag > CAUGHT_UP / 2.0) - model::MINUTE;
        let earlier = Baseline::of(case.resource.hours(lag_key), &lag, case.now);
        let climbing_since = earlier.climbing_since().filter(|_| routine_pause.is_none() && lag.latest() >= CAUGHT_UP);
        let earlier = earlier.before(climbing_since.map_or(onset, |began| began.min(onset)));
        let minutes = routine_pause
            .map(|pause| PAUSES * pause)
            .or(Some(lag.minutes_since(onset)).filter(|&minutes| (3..10).contains(&minutes)));
        // A lag that is only held over a short gap would seem to have levelled off.
        let seen =
            lag.before(if gone_since.is_none() && routine_pause.is_none() && silent < missed { silent } else { 0 });
        let mut reader = Self {
            trend: minutes.map_or_else(|| seen.trend(), |minutes| seen.recent(minutes).slope() / MINUTE),
            routine_lag: earlier.at_this_hour().max(earlier.at_any_hour().min(BRIEF)),
            excuse: None,
            forecast: Forecast::default(),
            is_accounted_for: false,
            is_overdue: was_steady && silent > 0 && has_work,
            stream,
            source,
            name,
            lag,
            records,
            gone_since,
            silent,
            routine_pause,
            onset,
            levels,
            has_spiked,
        };
        reader.forecast = reader.find_forecast();
        reader.excuse = reader.find_excuse();
        reader
    }

    pub fn title(&self) -> &str {
        self.name.map_or("the polling reader", Text::as_str)
    }

    pub fn mapping(&self) -> Option<&'a Mapping> {
        if let Source::Mapping(mapping) = self.source { Some(mapping) } else { None }
    }

    /// Whether it has a row of its own. The polling reader and a mapping need a lag to have one, unless they are all there is.
    pub fn is_shown(&self) -> bool {
        let resource = self.stream.case.resource;
        match self.source {
            Source::Polling => {
                !self.lag.latest().is_nan()
                    || (resource.fan_out_readers().next().is_none() && resource.stream_queues().next().is_none())
            }
            Source::Mapping(_) => !self.lag.latest().is_nan() || resource.stream().is_none(),
            Source::FanOut(_) | Source::Application(_) | Source::Queue(_) => true,
        }
    }

    /// The lag as last published, if that was recent.
    pub fn measured(&self) -> Option<f64> {
        known(self.lag_now()).filter(|_| self.gone_since.is_none() && self.silent < MISSED_MINUTES.1)
    }

    /// The lag, or its estimate.
    pub fn lag_now(&self) -> f64 {
        self.lag.recent(MISSED_MINUTES.1).latest()
    }

    pub fn late(&self) -> f64 {
        self.levels.first().unwrap_or(5.0 * MINUTE)
    }

    pub fn is_late(&self) -> Condition {
        at_least("the lag in three of the last five minutes", self.lag.sustained(), self.late()).seconds()
    }

    pub fn harm(&self) -> Harm {
        let policy = self.stream.case.policy;
        let routine = self.routine_lag.max(self.routine_pause.unwrap_or(0) as f64 * MINUTE);
        let objective = policy.objective(Signal::IteratorAge, self.levels, routine, self.stream.retention);
        Harm::Delay {
            wait: self.lag.recent(2).low().into(),
            objective: policy.paging_wait(Signal::IteratorAge, objective),
            is_recovering: self.direction() == Trend::Draining && self.excuse.is_some(),
        }
    }

    /// How many times over the stream was read before the onset. Several polling readers each read every record.
    pub fn copies_before(&self, onset: Time) -> f64 {
        self.records.until(onset).recent(60).total() / self.stream.incoming.until(onset).recent(60).total()
    }

    pub fn direction(&self) -> Trend {
        let copies = if self.name.is_some() { 1.0 } else { self.copies_before(self.onset) };
        // A lull in the writes proves nothing: the reader must also beat the rate at which they usually come.
        let (read, incoming) = (self.records.recent(3).mean(), &self.stream.incoming);
        let to_beat =
            (OUTPACING * incoming.recent(3).mean()).max(incoming.until(self.onset).recent(STEADY_MINUTES).median());
        let outpaces_writes = copies > 0.5 && self.routine_pause.is_none() && read > copies * to_beat;
        let has_turned = self.lag.recent(2).change() < -CAUGHT_UP / 2.0 && self.routine_pause.is_none();
        match self.trend {
            _ if self.gone_since.is_some() => Trend::Growing,
            trend if trend <= -TURNING || has_turned || (outpaces_writes && trend < 0.995) => Trend::Draining,
            trend if trend >= TURNING => Trend::Growing,
            _ => Trend::Steady,
        }
    }

    /// The evidence that ends every alert about a reader's lag.
    pub fn has_caught_up(&self) -> Condition {
        let near = baseline::allowed(self.routine_lag).max(CAUGHT_UP).min(self.late() / 2.0);
        let lag = if self.gone_since.is_none() && self.silent <= 1 { self.lag.recent(2).latest() } else { f64::NAN };
        let is_settled = self.lag.recent(10).peak() < self.late() / 2.0 && self.trend < TURNING;
        below("its lag, as published", lag, if is_settled { self.late() / 2.0 } else { near }).seconds()
    }

    pub fn exposure(&self) -> Exposure<'_> {
        Exposure {
            case: self.stream.case,
            ages: &self.lag,
            retention: self.stream.retention,
            first_loss_at: self.forecast.first_loss_at,
            surplus: self.stream.incoming.rate() - self.records.rate(),
            has_cleared: false,
        }
    }

    fn find_forecast(&self) -> Forecast {
        let at = |seconds: f64| known(seconds).map(|seconds| self.lag.end + seconds.max(0.0) as Seconds);
        let (lag, direction) = (self.lag_now(), self.direction());
        let pace = if self.gone_since.is_some() || self.trend > STOPPED { 1.0 } else { self.trend };
        let is_behind = (self.is_late().is_met() && lag > self.longest_routine_lag()) || self.gone_since.is_some();
        Forecast {
            drained_at: at(lag / -self.trend).filter(|_| is_behind && self.trend <= -TURNING),
            first_loss_at: at((self.stream.retention - lag) / pace)
                .filter(|_| is_behind && direction == Trend::Growing),
            ..Forecast::default()
        }
    }

    fn longest_routine_lag(&self) -> f64 {
        baseline::allowed(self.routine_lag.max(self.routine_pause.unwrap_or(0) as f64 * MINUTE))
    }

    fn find_excuse(&self) -> Option<Excuse> {
        let now = self.stream.case.now;
        let is_in_time = self.forecast.drained_at.is_none_or(|at| ((at - now) as f64) <= LONGEST_CATCH_UP);
        let candidates = [
            (self.gone_since.is_none(), Healthy::Scheduled, self.longest_routine_lag()),
            (self.direction() == Trend::Draining && is_in_time, Healthy::CatchingUp, FURTHEST_CATCHING_UP),
        ];
        let excuses = candidates.into_iter().filter(|&(has_evidence, ..)| has_evidence);
        excuses
            .map(|(_, state, lag)| Excuse { state, lapses_at: lag.min(WARNING_SHARE * self.stream.retention) })
            .find(|excuse| self.lag_now() <= excuse.lapses_at)
    }
}

/// A reader's name, the key of its lag, and what it has read.
fn series<'a>(stream: &Stream, source: Source<'a>) -> (Option<&'a Text>, SeriesKey, Minutes) {
    let frame = &stream.frame;
    match source {
        Source::Polling => (None, Metric::IteratorAge.into(), frame.complete(Metric::ReadRecords)),
        Source::FanOut(name) => {
            (Some(name), Metric::ReaderLag.of(name), frame.complete(Metric::ReaderRecords.of(name)))
        }
        Source::Application(name) => (Some(name), Metric::ApplicationLag.of(name), stream.incoming.map(|_| f64::NAN)),
        Source::Queue(name) => {
            (Some(name), Metric::QueuedRecords.of(name), frame.complete(Metric::AcknowledgedRecords.of(name)))
        }
        Source::Mapping(mapping) => {
            // Without metrics of its own, a mapping's records are unknown, and are zero only where nothing was invoked.
            let invoked = || {
                frame
                    .complete(Metric::Invocations.of(&mapping.function))
                    .map(|count| if count == 0.0 { 0.0 } else { f64::NAN })
            };
            let records =
                if mapping.has_metrics { frame.complete(Metric::MappingInvoked.of(&mapping.uuid)) } else { invoked() };
            (Some(&mapping.function), Metric::FunctionLag.of(&mapping.function), records)
        }
    }
}

/// A Kinesis queue publishes how many records wait, which is turned into the time that they took to arrive.
fn published_lag(stream: &Stream, source: Source, key: SeriesKey) -> Minutes {
    let (published, per_minute) = (stream.frame.measured(key), stream.incoming.mean().max(1.0));
    if matches!(source, Source::Queue(_)) { published.map(|waiting| MINUTE * waiting / per_minute) } else { published }
}

/// Fills the silent minutes with the lag that a reader which stopped at `since` has built up.
fn estimate(lag: &mut Minutes, silent: usize, since: Time) {
    let (last, end) = (lag.latest().max(0.0), lag.end);
    for (back, value) in
        (0..).zip(lag.values.iter_mut().rev().take(silent.max(MISSED_MINUTES.1))).filter(|(_, value)| value.is_nan())
    {
        *value = last + (end - back * model::MINUTE).since(since) as f64;
    }
}

/// When a reader that has no point in the history was last seen, if it had been reading without a break.
fn last_seen_earlier(case: Case, key: SeriesKey) -> Option<Time> {
    let series = case.resource.earlier_days.as_ref()?.get(key)?;
    let (last, _) = series.latest()?;
    let hours = series.points().filter(|&(at, _)| last - at < STEADY_HOURS as Seconds * model::HOUR).count();
    (hours >= STEADY_HOURS).then_some(last + series.period())
}

/// The longest of a reader's pauses, if it has so many that they are a schedule rather than restarts.
fn scheduled_pause(lag: &[f64]) -> Option<usize> {
    let first = lag.iter().position(|lag| !lag.is_nan())?;
    let pauses: Vec<usize> =
        lag[first..].split(|lag| !lag.is_nan()).map(<[f64]>::len).filter(|&pause| pause >= PAUSE_MINUTES).collect();
    let is_mostly_away = 2 * pauses.iter().sum::<usize>() > lag.len() - first;
    pauses.iter().copied().max().filter(|_| pauses.len() >= if is_mostly_away { PAUSES / 2 } else { PAUSES })
}
