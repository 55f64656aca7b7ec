//! A stream's series and its readers'. Rates are per minute.

use crate::{
    catalog::{SHARD_BYTES_PER_SECOND, SHARD_RECORDS_PER_SECOND},
    model::{HOUR, Levels, MINUTE, Metric, Rule, SeriesKey, Severity, Signal, Text, Time},
    rules::{
        Case,
        case::critical_if,
        frame::Frame,
        minutes::{Minutes, Span, known},
    },
};

pub struct Stream<'a> {
    pub case: Case<'a>,
    pub frame: Frame<'a>,
    pub incoming: Minutes,
    pub read_throttles: Minutes,
    pub readers: Vec<Reader<'a>>,
    pub levels: Levels,
    /// Seconds.
    pub retention: f64,
}

/// One fan-out reader or, with no name, all polling readers together.
pub struct Reader<'a> {
    pub name: Option<&'a Text>,
    /// Estimated from the moment that the reader went, if it has gone.
    pub lag: Minutes,
    pub records: Minutes,
    pub gone_since: Option<Time>,
    /// For how many minutes it has given no point.
    pub silent: usize,
    /// Whether it runs on a schedule, and is no further behind than its pauses explain.
    pub is_periodic: bool,
    /// Seconds of lag gained each second.
    pub trend: f64,
    /// Whether it reads faster than records arrive, as it does while it works through a burst.
    pub outpaces_writes: bool,
    pub spiked: bool,
}

impl<'a> Stream<'a> {
    pub fn new(case: Case<'a>) -> Self {
        let (resource, frame) = (case.resource, Frame::continuous(case.resource));
        let window = resource.mappings.iter().map(|mapping| mapping.batch_window).max().unwrap_or(0);
        let mut stream = Self {
            case,
            incoming: frame.complete(Metric::IncomingRecords),
            read_throttles: frame.complete(Metric::ReadThrottleShare),
            readers: Vec::new(),
            levels: case.policy.levels(Signal::IteratorAge, window.into()),
            retention: resource.stream().map_or(f64::NAN, |stream| stream.retention.into()),
            frame,
        };
        let polling = stream.reader(None, Metric::IteratorAge.into(), Metric::ReadRecords.into());
        let fan_out = resource
            .readers
            .iter()
            .map(|name| stream.reader(Some(name), Metric::ReaderLag.of(name), Metric::ReaderRecords.of(name)));
        let is_polled = resource.readers.is_empty() || !polling.lag.latest().is_nan();
        stream.readers = is_polled.then_some(polling).into_iter().chain(fan_out).collect();
        stream
    }

    fn reader(&self, name: Option<&'a Text>, lag_key: SeriesKey, records_key: SeriesKey) -> Reader<'a> {
        let raw = self.frame.measured(lag_key.clone());
        let (mut lag, records) = (raw.despiked(), self.frame.complete(records_key));
        let silent = lag.run(f64::is_nan).min(records.run(|records| records == 0.0 || records.is_nan()) + 1);
        let longest_pause = scheduled_pause(lag.before(silent)).filter(|&pause| 2 * silent <= 3 * pause);
        let last_seen = if silent < lag.len() { Some(lag.back(silent)) } else { self.last_seen_earlier(lag_key) };
        let gone_since =
            last_seen.filter(|_| silent >= 5 && longest_pause.is_none() && self.incoming.recent(silent).total() > 0.0);
        if let Some(since) = gone_since {
            let (last, end, length) = (lag.latest().max(0.0), lag.end, lag.len());
            for (back, estimate) in lag.values.iter_mut().rev().take(silent.min(length)).enumerate() {
                *estimate = last + (end - back as i64 * MINUTE).since(since) as f64;
            }
        }
        let spiked = raw.recent(5).peak() > lag.recent(5).peak();
        if longest_pause.is_some() {
            lag.fill_gaps();
        }
        let caught_up = lag.run(|lag| lag > 60.0) + 2;
        // Several polling readers each read every record.
        let copies = if name.is_some() {
            1.0
        } else {
            records.before(caught_up).total() / self.incoming.before(caught_up).total()
        };
        Reader {
            is_periodic: longest_pause.is_some_and(|pause| lag.latest() <= 90.0 * pause as f64 + 300.0),
            trend: longest_pause.map_or_else(|| lag.trend(), |pause| lag.recent(4 * pause).slope() / 60.0),
            outpaces_writes: copies > 0.5
                && longest_pause.is_none()
                && records.recent(3).total() > 1.2 * copies * self.incoming.recent(3).total(),
            name,
            lag,
            records,
            gone_since,
            silent,
            spiked,
        }
    }

    /// When a reader that has no point in the history was last seen, if it had been reading without a break.
    fn last_seen_earlier(&self, key: SeriesKey) -> Option<Time> {
        let series = self.case.resource.earlier_days.as_ref()?.get(key)?;
        let (last, _) = series.latest()?;
        let hours = series.points().filter(|&(at, _)| last - at < 6 * HOUR).count();
        let standing = self.case.standing(Rule::ReaderGone).map(|finding| finding.since);
        standing.or((hours >= 6).then_some(last + series.period()))
    }

    pub fn is_written(&self) -> bool {
        !self.frame.has_gone_quiet() && self.incoming.recent(5).total() > 0.0
    }

    pub fn is_late(&self, reader: &Reader) -> bool {
        let easier = if self.case.resource.verdict.cause().is_some() { 0.9 } else { 1.0 };
        reader.lag.mostly(|lag| lag >= easier * self.levels.first().unwrap_or(300.0))
    }

    pub fn urgency(&self, reader: &Reader) -> Severity {
        critical_if(self.levels.critical.is_some_and(|critical| reader.lag.mostly(|lag| lag >= critical)))
    }

    pub fn gone(&self) -> Option<&Reader<'a>> {
        self.readers.iter().find(|reader| reader.gone_since.is_some())
    }

    /// Readers that are late and not catching up, the furthest behind first.
    pub fn behind(&self) -> Vec<&Reader<'a>> {
        let is_behind = |reader: &&Reader| self.is_late(reader) && !reader.is_gaining() && !reader.is_periodic;
        let mut readers: Vec<_> = self.readers.iter().filter(is_behind).collect();
        readers.sort_by(|a, b| b.lag.latest().total_cmp(&a.lag.latest()));
        readers
    }

    /// Accepted writes as a share of what the open shards allow, by bytes or records, whichever is nearer.
    pub fn utilisation(&self) -> f64 {
        let shards = self.case.resource.stream().map_or(f64::NAN, |stream| stream.open_shards.into());
        let bytes = self.frame.complete(Metric::IncomingBytes).rate() / SHARD_BYTES_PER_SECOND;
        bytes.max(self.incoming.rate() / SHARD_RECORDS_PER_SECOND) / 60.0 / shards
    }
}

/// The longest of a reader's pauses, if it has so many that they are a schedule rather than restarts.
fn scheduled_pause(lag: &[f64]) -> Option<usize> {
    let pauses: Vec<usize> = lag.split(|lag| !lag.is_nan()).map(<[f64]>::len).filter(|&pause| pause >= 3).collect();
    let is_mostly_away = 2 * pauses.iter().sum::<usize>() > lag.len();
    pauses.iter().copied().max().filter(|_| pauses.len() >= if is_mostly_away { 2 } else { 4 })
}

impl Reader<'_> {
    pub fn title(&self) -> &str {
        self.name.map_or("the polling reader", Text::as_str)
    }

    pub fn is_gaining(&self) -> bool {
        self.trend <= -0.05 || (self.outpaces_writes && self.trend < 0.995)
    }

    /// The lag as last published, if that was recent.
    pub fn measured(&self) -> Option<f64> {
        known(self.lag.latest()).filter(|_| self.silent < 5)
    }

    pub fn onset(&self) -> Time {
        self.lag.since(|lag| lag > 60.0) - MINUTE
    }
}
