//! The configuration file's shape. Its doc comments become the schema's descriptions.

use std::{sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Config, Notify,
    route::Route,
    table::Table,
    target::Target,
    tuning::{Layer, Rules, Thresholds, treatments},
    values::{Age, Budget, Choice, Dollars, Form, List, NamedZone, Parsed, Switch, Typed},
};
use crate::{
    collect::Spending,
    model::{Check, Prices, Rule, Zone},
    rules::{Clause, Maintenance, Policies, Recurrence, TagFilter, Tuning},
    ui::{Action, Key, Keys},
};

/// queuewatch's configuration.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "queuewatch")]
pub struct File {
    /// A built-in theme, a file in the themes folder, or a path.
    #[schemars(with = "Option<String>")]
    pub(super) theme: Option<toml::Spanned<String>>,
    /// Draw with ASCII only. By default this follows the locale.
    ascii: Option<Typed<Switch>>,
    /// Scroll with the mouse wheel.
    mouse: Option<Typed<Switch>>,
    time_zone: Option<Typed<Choice<Zone>>>,
    /// Reads are slowed to stay under this.
    budget_usd_per_day: Option<Typed<Budget>>,
    /// Ask CloudTrail what changed when an incident opens.
    cloudtrail: Option<Typed<Switch>>,
    prices: PricesTable,
    target: Vec<Target>,
    thresholds: Thresholds,
    /// A severity for a rule, or "off".
    rules: Rules,
    /// Later entries win.
    #[serde(rename = "override")]
    overrides: Vec<Layer>,
    audit: Audit,
    notify: NotifyTable,
    route: Vec<Route>,
    silence: Vec<SilenceTable>,
    /// The keys for an action, in place of its own.
    keys: KeysTable,
}

/// In US dollars.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct PricesTable {
    thousand_metrics: Option<Typed<Dollars>>,
    thousand_cloudwatch_requests: Option<Typed<Dollars>>,
    million_sqs_requests: Option<Typed<Dollars>>,
    million_sns_requests: Option<Typed<Dollars>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Audit {
    ignore_checks: List<Choice<Check>>,
    /// The call that gives a function's timeout also returns its environment. Only the timeout is kept.
    function_timeouts: Option<Typed<Switch>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct NotifyTable {
    bell: Option<Typed<Switch>>,
    title: Option<Typed<Switch>>,
    desktop: Option<Typed<Switch>>,
    /// A program and its arguments. It gets each change as JSON on standard input.
    command: Vec<String>,
    timeout: Option<Typed<Age>>,
}

/// Keeps routes quiet about some resources, always or at set times.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct SilenceTable {
    /// Filters, in which a plain word is a whole name or label.
    #[serde(rename = "match")]
    clauses: List<Parsed<Clause>>,
    /// KEY or KEY=GLOB. All must match.
    tags: List<Parsed<TagFilter>>,
    /// Without any, every rule is silenced.
    rules: List<Choice<Rule>>,
    /// As in "Sun 22:00-23:00", "Mon-Fri 19:00-07:00" or "02:00-03:00". Without it, the silence never ends.
    every: Option<Typed<Parsed<Recurrence>>>,
    /// The zone of `every`, such as "Europe/Paris". By default it is the file's own.
    time_zone: Option<Typed<NamedZone>>,
    reason: Option<String>,
}

impl SilenceTable {
    fn in_zone(self, zone: Zone) -> Maintenance {
        Maintenance {
            filter: self.clauses.0.into_iter().chain(self.tags.0.into_iter().map(Clause::from)).collect(),
            rules: self.rules.0,
            every: self.every.map(|every| every.0),
            zone: or(self.time_zone, zone.time_zone()),
            reason: self.reason.map(Into::into),
        }
    }
}

type Bindings = Table<Choice<Action>, List<Parsed<Key>>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(try_from = "Bindings")]
#[schemars(inline, with = "Bindings")]
struct KeysTable(Keys);

impl TryFrom<Bindings> for KeysTable {
    type Error = String;

    fn try_from(table: Bindings) -> Result<Self, String> {
        Keys::rebound(&table.0.into_iter().map(|(action, keys)| (action, keys.0)).collect::<Vec<_>>()).map(Self)
    }
}

fn or<F: Form>(typed: Option<Typed<F>>, default: F::Value) -> F::Value {
    typed.map_or(default, |typed| typed.0)
}

impl From<File> for Config {
    fn from(file: File) -> Self {
        let base = Tuning {
            rules: treatments(file.rules),
            ignored_checks: file.audit.ignore_checks.0,
            ..file.thresholds.tuning()
        };
        let zone = or(file.time_zone, Zone::Utc);
        Self {
            theme: file.theme.map_or_else(|| "default".into(), toml::Spanned::into_inner),
            ascii: file.ascii.map(|ascii| ascii.0),
            mouse: or(file.mouse, true),
            zone,
            spending: Spending {
                usd_per_day: or(file.budget_usd_per_day, Spending::DEFAULT_BUDGET),
                prices: file.prices.into(),
            },
            targets: file.target.into_iter().map(Into::into).collect(),
            policies: Arc::new(Policies {
                base,
                overrides: file.overrides.into_iter().map(|Layer(filter, tuning)| (filter, tuning)).collect(),
                skips_trail: !or(file.cloudtrail, true),
                maintenance: file.silence.into_iter().map(|silence| silence.in_zone(zone)).collect(),
            }),
            reads_function_timeouts: or(file.audit.function_timeouts, false),
            notify: file.notify.into(),
            routes: file.route,
            keys: file.keys.0,
        }
    }
}

impl From<PricesTable> for Prices {
    fn from(table: PricesTable) -> Self {
        let (list, each) = (Self::default(), |price: Option<Typed<Dollars>>, of: f64| price.map(|price| price.0 / of));
        Self {
            metric: each(table.thousand_metrics, 1e3).unwrap_or(list.metric),
            cloudwatch_request: each(table.thousand_cloudwatch_requests, 1e3).unwrap_or(list.cloudwatch_request),
            sqs_request: each(table.million_sqs_requests, 1e6).unwrap_or(list.sqs_request),
            sns_request: each(table.million_sns_requests, 1e6).unwrap_or(list.sns_request),
        }
    }
}

impl From<NotifyTable> for Notify {
    fn from(table: NotifyTable) -> Self {
        let timeout = Duration::from_secs(or(table.timeout, 10.0) as u64);
        Self {
            bell: or(table.bell, true),
            title: or(table.title, true),
            desktop: or(table.desktop, true),
            command: table.command,
            timeout,
        }
    }
}
