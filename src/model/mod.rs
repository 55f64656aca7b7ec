//! What queuewatch knows, as plain data. Nothing here does I/O or reads a clock.

mod blindness;
mod check;
mod consumer;
mod failure;
mod healthy;
mod id;
mod incident;
pub mod labels;
mod metric;
mod observation;
mod pace;
mod quiet;
mod read;
mod resource;
mod rule;
mod samples;
mod series;
mod settings;
mod signal;
mod snapshot;
mod state;
mod text;
mod time;
mod timeline;
pub mod units;
mod verdict;
mod worker;

pub use blindness::{Blindness, Extent};
pub use check::Check;
pub use consumer::{Function, Mapping, StreamReader};
pub use failure::{Failure, Fault, Operation, Problem};
pub use healthy::Healthy;
pub use id::{Arn, Kind, ResourceId, Scope};
pub use incident::{Firing, Incident, LogLines, Lookup, Suspect, Write};
pub use metric::{Metric, Metrics, SeriesKey};
pub use observation::{Fact, Found, Listing, Observation, Reply};
pub use pace::{Attention, Cadence, Focus, Pace, Prices, Usage};
pub use quiet::{Acknowledgement, Acknowledgements, Cover, Quiet, Silence, Silenced};
pub use read::{Aspect, Freshness, Outage, Read, Survey};
pub use resource::{Counts, Link, Names, Origin, Relation, Resource, Role, Tags};
pub use rule::{Claim, Rule, Symptom};
pub use samples::{Sample, Samples};
pub use series::{Series, Window};
pub use settings::{
    Alarm, ConsumerGroupSettings, Doubt, Endpoint, Outlet, PipeSettings, QueueSettings, Redrive, RedrivePolicy,
    RuleSettings, Settings, StreamSettings,
};
pub use signal::{Gauge, Levels, Signal};
pub use snapshot::{Mode, Snapshot, Target, TargetId, TargetLabel};
pub use state::{Severity, State};
pub use text::Text;
pub use time::{DAY, HOUR, MINUTE, Seconds, Time, Zone};
pub use timeline::{Change, Event, Timeline};
pub use verdict::{Excuse, Finding, Forecast, Phase, Remedy, Trend, Verdict, Vitals};
pub use worker::{Fleet, Rollout, Scaling, WorkerId};
