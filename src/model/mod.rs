//! What queuewatch knows, as plain data. Nothing here does I/O or reads a clock.

mod acknowledgement;
mod failure;
mod healthy;
mod id;
mod metric;
mod observation;
mod pace;
mod read;
mod resource;
mod rule;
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

pub use acknowledgement::{Acknowledgement, Acknowledgements};
pub use failure::{Cause, Failure, Operation, Problem};
pub use healthy::Healthy;
pub use id::{Arn, Kind, ResourceId, Scope};
pub use metric::{Metric, Metrics, SeriesKey};
pub use observation::{Fact, Found, Listing, Observation, Reply};
pub use pace::{Attention, Cadence, Focus, Pace, Prices, Usage};
pub use read::{Aspect, Outage, Read, Sight, Survey};
pub use resource::{Counts, Link, Origin, Resource, Role};
pub use rule::Rule;
pub use series::{Series, Window};
pub use settings::{
    Alarm, ConsumerGroupSettings, Endpoint, Function, Mapping, Outlet, PipeSettings, QueueSettings, Redrive,
    RedrivePolicy, RuleSettings, Settings, StreamSettings,
};
pub use signal::{Gauge, Levels, Signal};
pub use snapshot::{Mode, Snapshot, Target, TargetId, TargetLabel};
pub use state::{Severity, State};
pub use text::Text;
pub use time::{DAY, HOUR, MINUTE, Seconds, Time, Zone};
pub use timeline::{Change, Event, Timeline};
pub use verdict::{Finding, Forecast, Remedy, Usual, Verdict, Vitals};
