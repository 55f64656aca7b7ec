//! `iam-policy`: the least policy that works, alone or in a role for a `StackSet`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Context, args::PolicyFormat, print_json, targets};
use crate::{
    model::{Kind, Operation},
    services::permissions::{self, Extra},
};

const DEFAULT_ROLE: &str = "QueuewatchReader";

pub fn run(context: &Context, mut extras: Vec<Extra>, format: PolicyFormat) -> Result<ExitCode> {
    extras.extend(context.config.reads_function_timeouts.then_some(Extra::FunctionTimeouts));
    let targets = targets::chosen(context)?;
    let kinds: Vec<Kind> = Kind::iter()
        .filter(|kind| targets.iter().any(|target| target.kinds.is_empty() || target.kinds.contains(kind)))
        .collect();
    let needed = Operation::iter().filter(|&operation| permissions::is_needed(operation, &kinds, &extras));
    let actions: Vec<String> = needed.map(permissions::action).collect();
    let mut statements = vec![json!({ "Sid": "Queuewatch", "Effect": "Allow", "Action": actions, "Resource": "*" })];
    let roles: Vec<&str> = targets.iter().filter_map(|target| Some(target.accounts.as_ref()?.role.as_str())).collect();
    if format == PolicyFormat::Cloudformation {
        return print_json(&template(&document(&statements), roles.first().unwrap_or(&DEFAULT_ROLE)));
    }
    if !roles.is_empty() {
        let arns: Vec<_> = roles.iter().map(|role| format!("arn:*:iam::*:role/{role}")).collect();
        let [list, assume] = [Operation::ListAccounts, Operation::AssumeRole].map(permissions::action);
        statements.push(json!({ "Sid": "ListAccounts", "Effect": "Allow", "Action": list, "Resource": "*" }));
        statements.push(json!({ "Sid": "EnterAccounts", "Effect": "Allow", "Action": assume, "Resource": arns }));
    }
    print_json(&document(&statements))
}

fn document(statements: &[Value]) -> Value {
    json!({ "Version": "2012-10-17", "Statement": statements })
}

fn template(policy: &Value, role: &str) -> Value {
    let (path, name) = role.rsplit_once('/').map_or(("/".into(), role), |(path, name)| (format!("/{path}/"), name));
    let trust = json!({ "Effect": "Allow", "Action": "sts:AssumeRole", "Principal": { "AWS": { "Ref": "Watcher" } } });
    let properties = json!({
        "RoleName": name,
        "Path": path,
        "AssumeRolePolicyDocument": document(&[trust]),
        "Policies": [{ "PolicyName": "queuewatch", "PolicyDocument": policy }],
    });
    json!({
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": "A read-only role for queuewatch. Deploy it in one Region of each account.",
        "Parameters": { "Watcher": { "Type": "String", "Description": "The ARN of the role that queuewatch runs as" } },
        "Resources": { "Reader": { "Type": "AWS::IAM::Role", "Properties": properties } },
    })
}
