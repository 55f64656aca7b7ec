//! A DynamoDB table's stream, which is watched because a mapping reads it. DynamoDB publishes nothing about the stream,
//! so all that is known comes from Lambda.

use super::{
    Chart, Service,
    readers::{self, Reader, Stream},
    url_part,
};
use crate::{
    model::{
        Aspect, DAY, Metric, Operation,
        units::{Unit, exact_duration},
    },
    rules::{Assessment, Case},
    signals::{Frame, Span},
};

/// DynamoDB keeps a stream's records for this long, and that cannot be changed.
const RETENTION: i64 = DAY;

pub static TABLE_STREAM: Service = Service {
    namespace: "AWS/DynamoDB",
    routine: &[Metric::FunctionLag],
    traffic: &[Metric::Invocations],
    reads: &[(Aspect::Functions, Operation::GetFunctionConcurrency)],
    charts: &[Chart::new("Lag", Unit::Seconds, &[Metric::FunctionLag])],
    settings: |_| vec![("retention", exact_duration(RETENTION))],
    console: |table| ("dynamodbv2", format!("table?name={}&tab=streams", url_part(&table.id.name))),
    assess,
    ..Service::PLAIN
};

fn assess(case: Case) -> Assessment {
    let frame = Frame::sparse(case.resource);
    let stream = Stream { case, incoming: frame.complete(Metric::IncomingRecords), retention: RETENTION as f64, frame };
    let readers = readers::mappings(&stream);
    let invocations = |function| stream.frame.complete(Metric::Invocations.of(function));
    let is_invoked = |minutes| {
        readers
            .iter()
            .filter_map(|reader| reader.name)
            .any(|function| invocations(function).recent(minutes).total() > 0.0)
    };
    // An idle function publishes no lag, but one that runs does.
    let lacks_lag = readers.iter().any(|reader| {
        reader.lag_now().is_nan()
            && reader.mapping().is_some_and(|it| !it.shares_function && invocations(&it.function).recent(3).low() > 0.0)
    });
    let assessment = readers::assess(&readers);
    // All that shows of a table's writes is that its functions are invoked.
    let own = readers.iter().filter_map(Reader::mapping).find(|it| !it.shares_function && !it.is_disabled());
    let assessment = own.into_iter().fold(assessment, |assessment, mapping| {
        let refused = stream.frame.complete(Metric::FunctionThrottles.of(&mapping.function));
        let written = invocations(&mapping.function).or_higher(&refused);
        assessment.with_silence(case, written, Metric::Invocations.of(&mapping.function))
    });
    Assessment {
        is_active: assessment.is_active || is_invoked(Assessment::ACTIVE_MINUTES),
        missing: lacks_lag.then_some("its function runs, and CloudWatch gives no lag"),
        ..assessment
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Kind, Metric::*, Rule, Signal, State},
        services::testing::*,
    };

    fn table() -> Scene {
        Scene::new(Kind::TableStream).mapping(|_| ())
    }

    #[test]
    fn its_lag_is_its_functions_and_is_lost_after_a_day() {
        let verdict = table().function(Invocations, "20*60").function(FunctionLag, "1*20 60..2400*40").verdict();
        assert_eq!(
            (verdict.cause().unwrap().rule, verdict.gauge(Signal::IteratorAge).unwrap().value),
            (Rule::ShardStuck, Some(2400.0))
        );
        assert!((83_000..84_100).contains(&(verdict.forecast.first_loss_at.unwrap() - now())));
    }

    #[test]
    fn an_idle_one_is_idle_and_a_running_one_needs_its_lag() {
        let running = || table().function(Invocations, "20*60");
        let states = [table(), running(), running().function(FunctionLag, "1*60")].map(|scene| scene.verdict().state);
        assert_eq!(states, [State::Idle, State::Unknown, State::Ok]);
    }

    #[test]
    fn a_trigger_that_is_off_is_named() {
        let off = Scene::new(Kind::TableStream)
            .mapping(|it| (it.state, it.modified) = (Some("Disabled".into()), Some(now() - 600)));
        assert_eq!(off.diagnosis(), Some(Rule::TriggerOff));
    }
}
