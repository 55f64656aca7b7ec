use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use strum::IntoEnumIterator;

use super::{Context, print_json, targets};
use crate::{
    model::{Kind, Operation},
    services::permissions::{self, Extra},
};

pub fn run(context: &Context, mut extras: Vec<Extra>) -> Result<ExitCode> {
    extras.extend(context.config.reads_function_timeouts.then_some(Extra::FunctionTimeouts));
    let targets = targets::chosen(context);
    let kinds: Vec<Kind> = Kind::iter()
        .filter(|kind| targets.iter().any(|target| target.kinds.is_empty() || target.kinds.contains(kind)))
        .collect();
    let needed = Operation::iter().filter(|&operation| permissions::is_needed(operation, &kinds, &extras));
    let actions: Vec<String> = needed.map(permissions::action).collect();
    print_json(
        &json!({ "Version": "2012-10-17", "Statement": [{ "Sid": "Queuewatch", "Effect": "Allow", "Action": actions, "Resource": "*" }] }),
    )
}
