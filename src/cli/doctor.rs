use std::{io::Write, process::ExitCode, time::Duration};

use anyhow::Result;
use strum::IntoEnumIterator;
use tokio::time::{Instant, timeout_at};

use super::{Context, connect, print};
use crate::{
    app::{Setup, with_runtime},
    collect::{
        Watch,
        checkup::{self, Checkup},
    },
    model::{Fault, Operation, units::duration},
    services::permissions::{self, Extra},
};

/// Without these, queues or streams cannot be seen at all.
const ESSENTIAL: [Operation; 6] = [
    Operation::GetMetricData,
    Operation::ListQueues,
    Operation::GetQueueAttributes,
    Operation::ListStreams,
    Operation::DescribeStreamSummary,
    Operation::ListStreamConsumers,
];

/// What each target gets, however many share the timeout.
const LEAST_TIME: Duration = Duration::from_secs(1);

pub fn run(context: &Context) -> Result<ExitCode> {
    anyhow::ensure!(!context.options.demo, "the demo has no credentials or permissions to try");
    with_runtime(examine(context))
}

async fn examine(context: &Context) -> Result<ExitCode> {
    let Setup { watches, meter, clock, .. } = connect::open(context, 1).await?.setup;
    let (started, mut is_well) = (Instant::now(), true);
    for (index, watch) in (1..).zip(&watches) {
        let deadline = started + (context.timeout() / watches.len() as u32).max(LEAST_TIME) * index;
        let checkup = timeout_at(deadline, checkup::run(watch, &meter, clock.now())).await.ok();
        is_well &= checkup.as_ref().is_some_and(|checkup| {
            checkup.missing.is_empty()
                && ESSENTIAL.iter().all(|operation| checkup.outcomes.get(operation).is_none_or(Result::is_ok))
        });
        let lines = checkup.map_or_else(
            || vec!["FAIL  network: no answer before the deadline".into()],
            |checkup| lines(context, watch, &checkup, clock.skew().into()),
        );
        let profile = watch.label.profile.as_deref().unwrap_or("default");
        let region = &watch.label.region;
        if let Some(account) = &watch.label.account_name {
            // Among many accounts, only what is wrong is spelt out.
            let faults: Vec<_> = lines.into_iter().filter(|line| !line.starts_with(['o', '-'])).collect();
            let verdict = if faults.is_empty() { " ok".into() } else { format!("\n  {}", faults.join("\n  ")) };
            print(|out| writeln!(out, "Account {account} in {region}:{verdict}"))?;
        } else {
            print(|out| writeln!(out, "Profile {profile} in {region}\n  {}\n", lines.join("\n  ")))?;
        }
    }
    print(|out| {
        writeln!(
            out,
            "{}",
            if is_well {
                "Queues and streams can be watched."
            } else {
                "Some queues or streams cannot be watched: fix the lines marked FAIL."
            }
        )
    })?;
    Ok(u8::from(!is_well).into())
}

fn lines(context: &Context, watch: &Watch, checkup: &Checkup, skew: i64) -> Vec<String> {
    let identity = checkup.outcomes.get(&Operation::GetCallerIdentity).and_then(|outcome| outcome.as_ref().err());
    if let Some(failure) = identity.filter(|_| {
        checkup.outcomes.values().all(|outcome| outcome.as_ref().is_err_and(|it| it.cause != Fault::Denied))
    }) {
        return vec![format!("FAIL  {}: {}", failure.cause.words(), failure.message)];
    }
    let credentials = format!(
        "ok    credentials{}",
        checkup.account.as_ref().map(|account| format!(", for account {account}")).unwrap_or_default()
    );
    let clock = if skew == 0 {
        "ok    clock".into()
    } else {
        format!("warn  clock: it is {} off AWS's, which queuewatch corrects for", duration(skew.abs()))
    };
    let is_needed = |operation: &Operation| {
        permissions::is_needed(
            *operation,
            &watch.label.kinds,
            context.config.reads_function_timeouts.then_some(Extra::FunctionTimeouts).as_slice(),
        )
    };
    let operations = Operation::iter()
        .filter(|operation| is_needed(operation) || checkup.outcomes.contains_key(operation))
        .map(|operation| {
            let (action, without) = (permissions::action(operation), permissions::permission(operation).without);
            match checkup.outcomes.get(&operation) {
                Some(Ok(())) => format!("ok    {action}"),
                None => format!("-     {action}: nothing to try it on"),
                Some(Err(failure)) => {
                    let mark = if ESSENTIAL.contains(&operation) { "FAIL" } else { "warn" };
                    let fix =
                        if failure.can_be_granted() { " (`queuewatch iam-policy` prints the policy)" } else { "" };
                    format!(
                        "{mark}  {action}: {}. Without it, {without}.\n      {}{fix}",
                        failure.cause.words(),
                        failure.message
                    )
                }
            }
        });
    let missing = checkup
        .missing
        .iter()
        .map(|id| format!("FAIL  there is no {} {} in account {}", id.kind, id.name, id.scope.account));
    [credentials, clock].into_iter().chain(missing).chain(operations).collect()
}
