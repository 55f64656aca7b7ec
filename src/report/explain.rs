//! `explain`, as text and as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::timestamp;
use crate::{
    alerts::Status,
    digest::{Explained, Explanation},
    model::Zone,
    rules::{Condition, Test},
};

pub fn text(out: &mut impl Write, Explanation { resource, now, rules }: &Explanation, zone: Zone) -> io::Result<()> {
    let (id, role) = (&resource.id, if resource.is_dead_letter_queue() { ", judged as a DLQ" } else { "" });
    writeln!(
        out,
        "{} {} ({} {}{role}) is {} at {}",
        id.kind,
        id.name,
        id.scope.account,
        id.scope.region,
        resource.verdict.state,
        zone.format(*now, "%F %T %Z")
    )?;
    for rule in rules {
        let severity = rule
            .alert
            .map(|alert| format!(", {} since {}", alert.severity, zone.moment(alert.since, *now)))
            .unwrap_or_default();
        writeln!(
            out,
            "\n{}: {}{severity}{}",
            rule.title(),
            rule.word(),
            rule.remark().map(|remark| format!("; {remark}")).unwrap_or_default()
        )?;
        rule.setting.iter().try_for_each(|setting| writeln!(out, "  setting: {setting}"))?;
        for (heading, conditions) in ["", "  it ends when:\n"]
            .into_iter()
            .zip(rule.conditions())
            .filter(|(_, conditions)| !conditions.is_empty())
        {
            write!(out, "{heading}")?;
            conditions.iter().try_for_each(|(depth, condition)| {
                writeln!(out, "  {:7} {}{condition}", condition.truth.word(), "  ".repeat(*depth))
            })?;
        }
    }
    Ok(())
}

pub fn json(Explanation { resource, now, rules }: &Explanation) -> Value {
    let id = &resource.id;
    json!({
        "version": 1, "as_of": timestamp(*now), "kind": id.kind, "name": id.name, "account": id.scope.account,
        "region": id.scope.region, "role": resource.role.to_string(), "state": resource.verdict.state,
        "rules": rules.iter().map(rule).collect::<Value>(),
    })
}

fn rule(explained: &Explained) -> Value {
    let (evaluation, outcome) = (&explained.evaluation, &explained.evaluation.outcome);
    let (excuse, explained_by) = match explained.status {
        Status::Excused(excuse) => {
            (Some(json!({ "as": excuse.state.to_string(), "lapses_at_age_seconds": excuse.lapses_at.round() })), None)
        }
        Status::Explained(rule) => (None, Some(rule)),
        _ => (None, None),
    };
    json!({
        "rule": evaluation.rule, "part": evaluation.part, "claim": evaluation.claim, "symptom": evaluation.symptom,
        "status": explained.word().replace(' ', "-"), "severity": explained.alert.map(|alert| alert.severity),
        "remark": explained.remark(), "excuse": excuse, "explained_by": explained_by, "setting": explained.setting,
        "conditions": outcome.conditions.iter().map(condition).collect::<Value>(), "ends_when": condition(&outcome.recovery),
    })
}

fn condition(it: &Condition) -> Value {
    let mut value = json!({ "name": it.name, "holds": it.truth.word() });
    match &it.test {
        Test::Fact => {}
        Test::AnyOf(parts) => value["any_of"] = parts.iter().map(condition).collect(),
        Test::AllOf(parts) => value["all_of"] = parts.iter().map(condition).collect(),
        Test::Comparison { seen, relation, bound, .. } => {
            (value["seen"], value["relation"], value["bound"]) = (json!(seen), json!(relation), json!(bound));
        }
    }
    value
}
