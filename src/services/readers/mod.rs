//! The readers of a stream, Kinesis or DynamoDB. Each needs every record, so each is judged alone.

mod causes;
mod view;

pub use view::{Reader, Source, Stream};

use crate::{
    model::{
        Forecast, Gauge, Healthy,
        Rule::{
            BatchesDiscarded, LagRising, LambdaThrottled, LosingData, ReadThrottled, ReaderGone, RetentionRisk,
            ShardStuck, StreamLagging, TriggerOff,
        },
        Signal, State,
        Symptom::{self, Failing, Late},
        Text, Trend, Vitals,
    },
    rules::{Assessment, RuleDef, cause, symptom, threshold},
    signals::{MINUTE, Span, known},
};

fn causes_of_lag<'a>() -> [RuleDef<Reader<'a>>; 6] {
    [
        cause(TriggerOff, Late, causes::trigger_off),
        cause(LambdaThrottled, Late, causes::lambda_throttled),
        cause(ReaderGone, Late, causes::reader_gone),
        cause(ShardStuck, Late, causes::shard_stuck),
        cause(ReadThrottled, Late, causes::read_throttled),
        cause(StreamLagging, Late, causes::stream_lagging),
    ]
}

fn other_rules<'a>() -> [RuleDef<Reader<'a>>; 6] {
    [
        cause(BatchesDiscarded, Failing, causes::batches_discarded),
        symptom(crate::model::Rule::DlqFilling, Symptom::DeadLetters, causes::dead_letters),
        symptom(LagRising, Late, causes::lag_rising),
        symptom(LosingData, Symptom::LosingData, |reader| reader.exposure().losing_data()),
        symptom(RetentionRisk, Symptom::LosingData, |reader| reader.exposure().risk()),
        threshold(Signal::IteratorAge, Late, causes::iterator_age),
    ]
}

/// A reader for each function that consumes the stream. Where one has several mappings, an enabled one stands for it.
pub fn mappings<'a>(stream: &'a Stream<'a>) -> Vec<Reader<'a>> {
    let resource = stream.case.resource;
    let of_function = |function: &Text| {
        resource
            .mappings
            .iter()
            .filter(|mapping| mapping.function == *function)
            .min_by_key(|mapping| mapping.is_disabled())
    };
    resource
        .function_names()
        .into_iter()
        .filter_map(of_function)
        .map(|mapping| Reader::new(stream, Source::Mapping(mapping)))
        .collect()
}

/// Judges each reader, and sums the stream up by the one that is furthest behind.
pub fn assess(readers: &[Reader]) -> Assessment {
    let shown: Vec<&Reader> = readers.iter().filter(|reader| reader.is_shown()).collect();
    let worst = shown.iter().copied().max_by(|a, b| a.lag_now().max(0.0).total_cmp(&b.lag_now().max(0.0)));
    let slowest = shown
        .iter()
        .filter(|reader| !reader.lag.latest().is_nan())
        .map(|reader| reader.records.rate())
        .fold(f64::NAN, f64::min);
    let excuse = shown
        .iter()
        .filter(|reader| {
            reader.is_late().is_met() || reader.lag_now() >= reader.late() || reader.routine_pause.is_some()
        })
        .find_map(|reader| reader.excuse);
    let first_loss_at = readers.iter().filter_map(|reader| reader.forecast.first_loss_at).min();
    let assessment = Assessment {
        healthy: excuse
            .map(|excuse| excuse.state)
            .or(shown.iter().any(|reader| reader.has_spiked).then_some(Healthy::Spike)),
        excuse,
        forecast: Forecast { first_loss_at, ..worst.map(|reader| reader.forecast).unwrap_or_default() },
        vitals: Vitals {
            age: worst.and_then(Reader::measured),
            // A lag that has just turned still has the trend of its rise.
            age_trend: worst
                .filter(|reader| reader.direction() != Trend::Draining || reader.trend < 0.0)
                .and_then(|reader| known(reader.trend)),
            outgoing: known(slowest / MINUTE),
            trend: worst.map_or(Trend::Steady, Reader::direction),
            ..Vitals::default()
        },
        gauges: shown.iter().map(|reader| gauge(reader)).collect(),
        is_active: worst.is_some_and(|reader| reader.is_late().is_met()),
        ..Assessment::default()
    };
    readers.iter().fold(assessment, |assessment, reader| {
        assessment.choosing(&causes_of_lag(), reader, reader.name).judging(&other_rules(), reader, reader.name)
    })
}

fn gauge(reader: &Reader) -> Gauge {
    let state = match reader.measured() {
        Some(_) => State::Ok,
        None if reader.gone_since.is_some() => State::Unknown,
        None => State::Idle,
    };
    Gauge { part: reader.name.cloned(), state, ..Gauge::new(Signal::IteratorAge, reader.measured(), reader.levels) }
}
