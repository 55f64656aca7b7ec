//! `backtest --format json`. `docs/backtest.md` has the fields.

use serde_json::{Value, json};

use super::{Backtest, Difference, Page, Record};
use crate::{model::ResourceId, report::timestamp};

pub fn json(backtest: &Backtest) -> Value {
    let page = |page: &Page| {
        json!({
            "id": page.id,
            "at": timestamp(page.at),
            "ended": page.ended.map(timestamp),
            "summary": page.summary,
            "resources": page.resources.iter().map(|id| &id.name).collect::<Vec<_>>(),
            "first_alarm": backtest.first_firing(page).map(|it| json!({ "name": it.alarm, "at": timestamp(it.at) })),
        })
    };
    let resource = |(id, record): (&ResourceId, &Record)| {
        json!({
            "name": id.name,
            "kind": id.kind,
            "account": id.scope.account,
            "region": id.scope.region,
            "objective_seconds": record.objective,
            "objective_met": record.objective_met(),
            "pages": backtest.pages_of(id),
            "warnings": record.troubles.len(),
            "unknown_seconds": record.unknown_seconds,
        })
    };
    let differences = |differences: Vec<Difference>| -> Value {
        differences.iter().map(|it| json!({ "to": it.to, "at": timestamp(it.at), "text": it.text })).collect()
    };
    let sent = &backtest.sent;
    let routes = sent.routes.iter().map(|(to, messages)| json!({ "to": to, "messages": messages.len() }));
    let alarms = backtest.alarms().into_iter();
    let alarms = alarms.map(|it| json!({ "name": it.name, "fired": it.fired, "during_a_page": it.during_a_page }));
    let against = backtest
        .against
        .as_ref()
        .map(|other| json!({ "gained": differences(other.without(sent)), "lost": differences(sent.without(other)) }));
    json!({
        "version": 1,
        "from": timestamp(backtest.from),
        "to": timestamp(backtest.to),
        "objectives_from": timestamp(backtest.recorded_from),
        "pages": sent.pages.iter().map(page).collect::<Value>(),
        "routes": routes.collect::<Value>(),
        "alarms": alarms.collect::<Value>(),
        "alarms_problem": backtest.firings.as_ref().err(),
        "resources": backtest.records.iter().map(resource).collect::<Value>(),
        "against": against,
        "usd_spent": backtest.usd_spent,
    })
}
