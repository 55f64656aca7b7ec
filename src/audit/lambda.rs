//! Checks on Lambda event source mappings.

use super::{Outcome, flaw};
use crate::{
    model::{
        Aspect, Function, Mapping, Seconds,
        Severity::{Critical, Info, Warning},
        Survey,
        units::exact_duration,
    },
    rules::Case,
};

fn mappings(case: Case<'_>) -> Result<impl Iterator<Item = &Mapping>, String> {
    case.needs_survey(Survey::Mappings).map(|()| case.resource.mappings.iter())
}

fn functions<'a>(case: Case<'a>) -> Result<Vec<(&'a Mapping, &'a Function)>, String> {
    let with_function = |mapping: &'a Mapping| {
        case.needs(Aspect::Functions)?;
        Ok((
            mapping,
            case.resource
                .function(&mapping.function)
                .ok_or_else(|| format!("function {} could not be read", mapping.function))?,
        ))
    };
    mappings(case)?.map(with_function).collect()
}

pub fn visibility_timeout(case: Case) -> Outcome {
    let visibility = Seconds::from(case.queue()?.visibility_timeout);
    for (mapping, function) in functions(case)? {
        let timeout =
            Seconds::from(function.timeout.ok_or("function timeouts are read only with --function-timeouts")?);
        let advised = 6 * timeout + Seconds::from(mapping.batch_window);
        if visibility < advised {
            let summary = format!(
                "the visibility timeout is {}, and {} may run for {}",
                exact_duration(visibility),
                function.name,
                exact_duration(timeout)
            );
            let severity = if visibility < timeout { Critical } else { Warning };
            let advice = format!("Raise it to {}: six timeouts and the batch window.", exact_duration(advised));
            return Ok(Some(flaw(
                severity,
                summary,
                "A slow or throttled batch is delivered again while it is still being worked on.",
                advice,
            )));
        }
    }
    Ok(None)
}

pub fn no_batch_item_failures(case: Case) -> Outcome {
    Ok(mappings(case)?.find(|mapping| mapping.batch_size > 1 && !mapping.reports_item_failures).map(|mapping| {
        let summary =
            format!("{} takes batches of {} without ReportBatchItemFailures", mapping.function, mapping.batch_size);
        flaw(
            Info,
            summary,
            "One bad record retries the whole batch.",
            "Return the failed items from the function, and turn it on.",
        )
    }))
}

pub fn reserved_concurrency(case: Case) -> Outcome {
    Ok(functions(case)?.into_iter().find_map(|(mapping, function)| {
        let (reserved, needed) = (function.reserved_concurrency?, mapping.max_concurrency.unwrap_or(5));
        (reserved < needed).then(|| {
            let summary = format!(
                "{} has a reserved concurrency of {reserved}, and its mapping asks for {needed} or more",
                function.name
            );
            flaw(
                Warning,
                summary,
                "Throttled deliveries are retried, and on a queue they use up receives.",
                format!(
                    "Reserve at least {needed}, or {}.",
                    if mapping.has_provisioned_pollers { "lower its pollers" } else { "cap the mapping" }
                ),
            )
        })
    }))
}

pub fn competing_filters(case: Case) -> Outcome {
    let live: Vec<_> = mappings(case)?.filter(|mapping| !mapping.is_disabled()).collect();
    let is_filtered = live.iter().any(|mapping| mapping.filtered);
    if live.len() > 1 && !is_filtered && live.iter().any(|mapping| mapping.hides_filters) {
        return Err("a mapping's filters are encrypted, and the list leaves them out".into());
    }
    Ok((live.len() > 1 && is_filtered).then(|| {
        let summary = format!("{} mappings share the queue, with filters", live.len());
        flaw(
            Critical,
            summary,
            "A mapping deletes what its filter rejects, so the others never see it.",
            "Give each function its own queue.",
        )
    }))
}

pub fn unlimited_retries(case: Case) -> Outcome {
    Ok(mappings(case)?.find(|mapping| !mapping.retries_limited).map(|mapping| {
        let summary = format!("{} retries without limit", mapping.function);
        flaw(
            Warning,
            summary,
            "One bad record blocks its shard until it expires.",
            "Set MaximumRetryAttempts or MaximumRecordAgeInSeconds.",
        )
    }))
}

pub fn starts_at_latest(case: Case) -> Outcome {
    Ok(mappings(case)?.find(|mapping| mapping.starts_at_latest).map(|mapping| {
        flaw(
            Info,
            format!("{} starts at LATEST", mapping.function),
            "Records that are written while the mapping is being made or updated can be skipped.",
            "Start at TRIM_HORIZON.",
        )
    }))
}

pub fn no_bisect(case: Case) -> Outcome {
    let retries_whole = |it: &&Mapping| {
        it.bisects == Some(false) && it.batch_size > 1 && it.max_retries != Some(0) && !it.reports_item_failures
    };
    Ok(mappings(case)?.find(retries_whole).map(|mapping| {
        flaw(
            Info,
            format!("{} retries whole batches of {}", mapping.function, mapping.batch_size),
            "One bad record holds up its whole batch, and is discarded with it.",
            "Turn on BisectBatchOnFunctionError.",
        )
    }))
}

pub fn no_failure_destination(case: Case) -> Outcome {
    Ok(mappings(case)?.find(|mapping| mapping.on_failure.is_none()).map(|mapping| {
        let summary = format!("{} has no failure destination", mapping.function);
        flaw(Warning, summary, "A batch that is given up on leaves no trace.", "Add an OnFailure destination.")
    }))
}
