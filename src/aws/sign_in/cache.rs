//! The role sessions that the AWS CLI keeps in `~/.aws/cli/cache`. They are read, and never written.

use aws_credential_types::Credentials;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::Keys;
use crate::aws::files::{Section, expand_home};

/// Some versions of the CLI count the session's name among the arguments, and some do not.
pub fn sessions(role: &Section) -> impl Iterator<Item = Credentials> {
    [true, false].into_iter().filter_map(|is_named| {
        let text = std::fs::read(expand_home(&format!("~/.aws/cli/cache/{}.json", file_name(role, is_named)))).ok()?;
        let keys = serde_json::from_slice::<Value>(&text).ok()?.get_mut("Credentials")?.take();
        serde_json::from_value::<Keys>(keys).ok()?.credentials("cache")
    })
}

/// The SHA-1 of the arguments of `AssumeRole`, as Python writes JSON with sorted keys.
fn file_name(role: &Section, is_named: bool) -> String {
    let text = |key| role.get(key).map(|value| json!(value));
    let arguments = [
        (
            "DurationSeconds",
            role.get("duration_seconds").and_then(|seconds| seconds.parse::<u64>().ok()).map(Value::from),
        ),
        ("ExternalId", text("external_id")),
        ("RoleArn", text("role_arn")),
        ("RoleSessionName", text("role_session_name").filter(|_| is_named)),
        ("SerialNumber", text("mfa_serial")),
    ];
    let fields: Vec<String> =
        arguments.into_iter().filter_map(|(name, value)| Some(format!("\"{name}\": {}", value?))).collect();
    Sha1::digest(format!("{{{}}}", fields.join(", ")))
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect::<Vec<_>>()
        .concat()
}
