//! Judges a Kinesis stream and its readers.

mod causes;
#[cfg(test)]
mod tests;
mod view;

use view::{Reader, Stream};

use super::{
    Assessment, Case,
    minutes::{Span, known},
    retention::Exposure,
    threshold::Reading,
};
use crate::model::{Forecast, Healthy, Rule, Seconds, Severity, Signal, State, Vitals};

pub fn assess(case: Case) -> Assessment {
    let stream = Stream::new(case);
    let cause = causes::ALL.iter().find_map(|cause| cause(&stream));
    let rule = cause.as_ref().map(|cause| cause.rule);
    let quiet = stream.frame.has_gone_quiet();
    let worst = stream.readers.iter().max_by(|a, b| a.lag.latest().max(0.0).total_cmp(&b.lag.latest().max(0.0)));
    let forecast = worst.map(|reader| forecast(&stream, reader)).unwrap_or_default();
    let is_unread = stream.is_written() && stream.readers.iter().all(|reader| reader.lag.latest().is_nan());
    let mut assessment = Assessment {
        healthy: if cause.is_none() { healthy(&stream, is_unread) } else { None },
        findings: cause.into_iter().collect(),
        forecast,
        vitals: if quiet { Vitals::default() } else { vitals(&stream) },
        lively: !quiet
            && (stream.incoming.recent(30).peak() > 0.0 || worst.is_some_and(|reader| stream.is_late(reader))),
        wants_earlier_days: is_unread || rule == Some(Rule::ProducersSilent),
        // A reader that stops while it is behind leaves no points, and has not recovered.
        unpublished: quiet
            && (case.standing(Rule::IteratorAge).is_some() || worst.is_some_and(|reader| stream.is_late(reader))),
        ..Assessment::default()
    };
    if let Some(reader) = worst {
        let exposure = Exposure {
            ages: &reader.lag,
            retention: stream.retention,
            first_loss_at: forecast.first_loss_at,
            surplus: stream.incoming.rate() - reader.records.rate(),
        };
        assessment.findings.extend(exposure.findings(case));
    }
    add_gauges(&mut assessment, &stream);
    assessment
}

fn add_gauges(assessment: &mut Assessment, stream: &Stream) {
    let mut findings = Vec::new();
    for reader in &stream.readers {
        let at_most = if reader.is_gaining() || reader.is_periodic { Severity::Info } else { Severity::Critical };
        let reading = Reading::new(stream.case, Signal::IteratorAge, &reader.lag);
        let value = reader.measured().filter(|_| !stream.frame.has_gone_quiet());
        let (mut gauge, finding) =
            Reading { part: reader.name, value, levels: stream.levels, at_most, ..reading }.judge(stream.case);
        if value.is_none() && gauge.state == State::Ok {
            gauge.state = if reader.gone_since.is_some() { State::Unknown } else { State::Idle };
        }
        assessment.gauges.push(gauge);
        findings.extend(finding);
    }
    assessment.findings.extend(findings.into_iter().max_by_key(|finding| finding.severity));
}

fn forecast(stream: &Stream, reader: &Reader) -> Forecast {
    let at = |seconds: f64| known(seconds).map(|seconds| reader.lag.end + seconds.max(0.0) as Seconds);
    let (lag, trend) = (reader.lag.latest(), reader.trend);
    let pace = if reader.gone_since.is_some() || trend > 0.9 { 1.0 } else { trend };
    let behind = (stream.is_late(reader) && !reader.is_periodic) || reader.gone_since.is_some();
    Forecast {
        drained_at: at(lag / -trend).filter(|_| behind && trend <= -0.05),
        first_loss_at: at((stream.retention - lag) / pace).filter(|_| behind && pace > 0.02 && !reader.is_gaining()),
        ..Forecast::default()
    }
}

fn healthy(stream: &Stream, is_unread: bool) -> Option<Healthy> {
    let any = |holds: &dyn Fn(&Reader) -> bool| stream.readers.iter().any(holds);
    let candidates = [
        (any(&|reader| reader.is_periodic), Healthy::Scheduled),
        (any(&|reader| stream.is_late(reader) && reader.is_gaining()), Healthy::CatchingUp),
        (any(&|reader| reader.spiked), Healthy::Spike),
        (stream.read_throttles.recent(5).mean() > 0.01, Healthy::ThrottledReads),
        (is_unread, Healthy::Unread),
    ];
    candidates.into_iter().find_map(|(holds, state)| holds.then_some(state))
}

fn vitals(stream: &Stream) -> Vitals {
    let measured = stream.readers.iter().filter_map(|reader| Some((reader, reader.measured()?)));
    let worst = measured.max_by(|(_, a), (_, b)| a.total_cmp(b)).filter(|_| stream.gone().is_none());
    let slowest =
        stream.readers.iter().filter(|reader| !reader.lag.latest().is_nan()).map(|reader| reader.records.rate());
    Vitals {
        age: worst.map(|(_, lag)| lag),
        age_trend: worst.and_then(|(reader, _)| known(reader.trend)),
        incoming: known(stream.incoming.rate() / 60.0),
        outgoing: known(slowest.fold(f64::NAN, f64::min) / 60.0),
        utilisation: known(stream.utilisation()),
        ..Vitals::default()
    }
}
