//! The parts of the file that say how resources are judged.

use std::{collections::BTreeMap, marker::PhantomData};

use schemars::{JsonSchema, Schema, json_schema};
use serde::Deserialize;

use super::{
    table::Table,
    values::{Age, Choice, Count, Delay, Form, List, Parsed, Share, Typed, unknown},
};
use crate::{
    model::{Check, Role, Rule, Seconds, Severity, Signal, Text, WorkerId},
    rules::{Clause, Filter, Level, LevelsPatch, TagFilter, Tuning},
};

/// A threshold in some unit, or `off`.
pub struct OrOff<F>(PhantomData<F>);

impl<F: Form<Value = f64>> Form for OrOff<F> {
    type Value = Level;
    const EXAMPLE: &'static str = F::EXAMPLE;

    fn read(text: &str) -> Result<Level, String> {
        if text.eq_ignore_ascii_case("off") { Ok(Level::Off) } else { F::read(text).map(Level::At) }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, bound = "", expecting = "a table such as { warning = \"5m\", critical = \"15m\" }")]
#[schemars(inline, bound = "")]
struct Pair<F: Form<Value = f64>> {
    warning: Option<Typed<OrOff<F>>>,
    critical: Option<Typed<OrOff<F>>>,
    /// How long a level must be crossed before it fires.
    #[serde(rename = "for")]
    lasting: Option<Typed<Delay>>,
}

/// A pair of levels in the right order. `FLOOR` is for the signal that is trouble when low.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Pair<F>", bound = "")]
#[schemars(inline, bound = "", with = "Pair<F>", description = "")]
pub struct Threshold<F: Form<Value = f64>, const FLOOR: bool = false>(LevelsPatch, PhantomData<F>);

impl<F: Form<Value = f64>, const FLOOR: bool> TryFrom<Pair<F>> for Threshold<F, FLOOR> {
    type Error = &'static str;

    fn try_from(pair: Pair<F>) -> Result<Self, Self::Error> {
        let patch = LevelsPatch {
            warning: pair.warning.map(|level| level.0),
            critical: pair.critical.map(|level| level.0),
            lasting: pair.lasting.map(|lasting| lasting.0 as Seconds),
        };
        match patch.is_inverted(if FLOOR { Signal::BusyGroups } else { Signal::OldestAge }) {
            true if FLOOR => {
                Err("the warning is below its critical; fewer busy groups are worse, so it could never come first")
            }
            true => Err("the warning is above its critical, so it could never come first"),
            false => Ok(Self(patch, PhantomData)),
        }
    }
}

/// A fixed severity for a rule, or `off`.
pub struct Treatment;

impl Form for Treatment {
    type Value = Option<Severity>;
    const EXAMPLE: &'static str = "off";

    fn read(text: &str) -> Result<Option<Severity>, String> {
        if text.eq_ignore_ascii_case("off") {
            return Ok(None);
        }
        text.parse().map(Some).map_err(|_| unknown("value", text, ["off", "info", "warning", "critical"].into_iter()))
    }

    fn schema() -> Schema {
        json_schema!({ "enum": ["off", "info", "warning", "critical"] })
    }
}

/// A rule that the user may change.
pub struct Tunable;

impl Form for Tunable {
    type Value = Rule;
    const EXAMPLE: &'static str = "producers-silent";

    fn read(name: &str) -> Result<Rule, String> {
        if Choice::<Check>::read(name).is_ok() {
            return Err(format!("`{name}` is an audit check, not a rule; put it in `ignore_checks`"));
        }
        match Choice::read(name)? {
            Rule::NoData => Err("`no-data` cannot be changed: what cannot be seen is never shown as well".into()),
            rule => Ok(rule),
        }
    }

    fn schema() -> Schema {
        Choice::<Rule>::schema()
    }
}

pub type Rules = Table<Tunable, Typed<Treatment>>;

pub fn treatments(rules: Rules) -> BTreeMap<Rule, Option<Severity>> {
    rules.0.into_iter().map(|(rule, treatment)| (rule, treatment.0)).collect()
}

/// Both tables take these keys. serde's `flatten` would lose the errors for unknown ones.
macro_rules! with_thresholds {
    ($(#[$meta:meta])* $name:ident { $($fields:tt)* }) => {
        $(#[$meta])*
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// Age of a queue's oldest message.
            oldest_age: Option<Threshold<Age>>,
            /// Share of receives that end in no delete.
            divergence: Option<Threshold<Share>>,
            /// In-flight messages as a share of the limit.
            in_flight: Option<Threshold<Share>>,
            /// Busy FIFO groups, at or below which a late backlog is flagged.
            busy_groups: Option<Threshold<Count, true>>,
            /// Tenants classed as noisy.
            noisy_groups: Option<Threshold<Count>>,
            /// Lag of a stream's readers.
            iterator_age: Option<Threshold<Age>>,
            /// Messages in a dead-letter queue.
            dlq_depth: Option<Threshold<Count>>,
            /// Messages waiting. It is off unless set.
            backlog: Option<Threshold<Count>>,
            /// The in-flight limit, if AWS has raised it.
            in_flight_limit: Option<Typed<Count>>,
            /// The KMS request quota a second, if AWS has raised it.
            kms_quota: Option<Typed<Count>>,
            $($fields)*
        }

        impl $name {
            pub fn tuning(&self) -> Tuning {
                let patches = [
                    patch(self.oldest_age.as_ref()),
                    patch(self.divergence.as_ref()),
                    patch(self.in_flight.as_ref()),
                    patch(self.busy_groups.as_ref()),
                    patch(self.noisy_groups.as_ref()),
                    patch(self.iterator_age.as_ref()),
                    patch(self.dlq_depth.as_ref()),
                    patch(self.backlog.as_ref()),
                ];
                let [in_flight_limit, kms_quota] = [&self.in_flight_limit, &self.kms_quota].map(|limit| limit.as_ref().map(|limit| limit.0));
                Tuning { thresholds: patches, in_flight_limit, kms_quota, ..Tuning::default() }
            }
        }
    };
}

fn patch<F: Form<Value = f64>, const FLOOR: bool>(threshold: Option<&Threshold<F, FLOOR>>) -> LevelsPatch {
    threshold.map(|threshold| threshold.0).unwrap_or_default()
}

with_thresholds!(Thresholds {});

with_thresholds!(Override {
    /// Filters, in which a plain word is a whole name or label.
    #[serde(default, rename = "match")]
    clauses: List<Parsed<Clause>>,
    /// KEY or KEY=GLOB. All must match.
    #[serde(default)]
    tags: List<Parsed<TagFilter>>,
    /// A severity for a rule, or "off".
    #[serde(default)]
    rules: Rules,
    /// Audit checks to leave out.
    #[serde(default)]
    ignore_checks: List<Choice<Check>>,
    /// Whether a queue holds dead letters or work, in place of what is guessed.
    role: Option<Typed<Choice<Role>>>,
    owner: Option<String>,
    runbook: Option<String>,
    /// The short name to show.
    label: Option<String>,
    /// What goes wrong for people when it fails.
    impact: Option<String>,
    /// What polls the queue: "ecs:CLUSTER/SERVICE" or "asg:NAME".
    #[serde(default)]
    worker: List<Parsed<WorkerId>>,
    /// Where its consumer logs.
    log_group: Option<String>,
});

/// An override that says what it is for.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Override")]
#[schemars(inline, with = "Override")]
pub struct Layer(pub Filter, pub Tuning);

impl TryFrom<Override> for Layer {
    type Error = &'static str;

    fn try_from(entry: Override) -> Result<Self, Self::Error> {
        let thresholds = entry.tuning();
        let filter: Filter = entry.clauses.0.into_iter().chain(entry.tags.0.into_iter().map(Clause::from)).collect();
        if filter.clauses().all(|clause| *clause == Clause::default()) {
            return Err("an override needs `match` or `tags`");
        }
        let [owner, runbook, label, impact, log_group] =
            [entry.owner, entry.runbook, entry.label, entry.impact, entry.log_group].map(|text| text.map(Text::from));
        Ok(Self(
            filter,
            Tuning {
                rules: treatments(entry.rules),
                ignored_checks: entry.ignore_checks.0,
                role: entry.role.map(|role| role.0),
                owner,
                runbook,
                label,
                impact,
                workers: entry.worker.0,
                log_group,
                ..thresholds
            },
        ))
    }
}
