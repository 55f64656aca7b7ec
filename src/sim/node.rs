//! The description of one simulated resource.

use std::{collections::BTreeMap, sync::Arc};

use super::{Load, id};
use crate::model::{
    ConsumerGroupSettings, Endpoint, Kind, Mapping, Outlet, PipeSettings, QueueSettings, RedrivePolicy, ResourceId,
    RuleSettings, Seconds, Settings, StreamSettings, Text, WorkerId,
};

/// The load at a minute, counted from the simulation's start. History has negative minutes.
pub type Script = Arc<dyn Fn(f64) -> Load + Send + Sync>;

#[derive(Clone)]
pub struct Node {
    pub id: ResourceId,
    pub(super) script: Script,
    pub(super) settings: Option<Settings>,
    pub(super) mapping: Option<Mapping>,
    pub(super) outlets: Vec<Outlet>,
    pub(super) readers: Vec<(Text, Script)>,
    pub(super) tags: BTreeMap<Text, Text>,
    /// The metric that a CloudWatch alarm watches.
    pub(super) alarm: Option<&'static str>,
    /// The ECS service that polls it, and how many tasks that should have.
    pub(super) service: Option<(WorkerId, u32)>,
    /// Changes to the account: at what minute, the event, its subject and by whom.
    pub(super) writes: Vec<(f64, [&'static str; 3])>,
    /// What its consumer logs while it is stopped, slow or failing.
    pub(super) errors: &'static [&'static str],
    pub(super) is_denied: bool,
    /// Whether an autoscaler chooses how many of the script's workers run.
    pub(super) is_autoscaled: bool,
    /// How many whole days it had already run at the start.
    pub(super) days: Seconds,
}

impl Node {
    pub fn new(kind: Kind, name: &str, script: impl Fn(f64) -> Load + Send + Sync + 'static) -> Self {
        let settings = match kind {
            Kind::Queue => Some(Settings::Queue(QueueSettings {
                fifo: name.strip_suffix(".fifo").is_some(),
                receive_wait: 20,
                ..QueueSettings::default()
            })),
            Kind::Stream => Some(Settings::Stream(StreamSettings {
                open_shards: 4,
                retention: 86_400,
                shard_metrics: true,
                reader_count: Some(0),
                ..StreamSettings::default()
            })),
            Kind::Rule => Some(Settings::Rule(RuleSettings {
                bus: "default".into(),
                name: name.into(),
                enabled: Some(true),
                is_managed: false,
                is_scheduled: false,
            })),
            _ => None,
        };
        Self {
            id: id(kind, name),
            script: Arc::new(script),
            settings,
            mapping: None,
            outlets: Vec::new(),
            readers: Vec::new(),
            tags: BTreeMap::new(),
            alarm: None,
            service: None,
            writes: Vec::new(),
            errors: &[],
            is_denied: false,
            is_autoscaled: false,
            days: 0,
        }
    }

    /// What makes its timing differ from the others'.
    pub(super) fn seed(&self) -> u64 {
        self.id.name.bytes().map(u64::from).sum::<u64>() << 32
    }

    pub fn queue(name: &str, script: impl Fn(f64) -> Load + Send + Sync + 'static) -> Self {
        Self::new(Kind::Queue, name, script)
    }

    pub fn dlq(name: &str) -> Self {
        Self::queue(name, |_| Load::idle()).set(|queue| queue.retention = 14 * 86_400)
    }

    pub fn pipe(
        name: &str,
        source: &str,
        function: &str,
        script: impl Fn(f64) -> Load + Send + Sync + 'static,
    ) -> Self {
        let (source, target) = (Endpoint::Resource(id(Kind::Queue, source)), Endpoint::Function(function.into()));
        Self {
            settings: Some(Settings::Pipe(PipeSettings { state: "RUNNING".into(), reason: None, source, target })),
            ..Self::new(Kind::Pipe, name, script)
        }
    }

    pub fn consumer_group(group: ConsumerGroupSettings, script: impl Fn(f64) -> Load + Send + Sync + 'static) -> Self {
        let node = Self::new(Kind::ConsumerGroup, &group.name(), script);
        Self { settings: Some(Settings::ConsumerGroup(group)), ..node }
    }

    pub fn set(mut self, change: impl FnOnce(&mut QueueSettings)) -> Self {
        if let Some(Settings::Queue(queue)) = &mut self.settings {
            change(queue);
        }
        self
    }

    pub fn dead_letters_to(self, dlq: &str, max_receives: u32) -> Self {
        self.set(|queue| queue.redrive = Some(RedrivePolicy { queue: id(Kind::Queue, dlq), max_receives }))
    }

    pub fn consumed_by(self, function: &str, change: impl FnOnce(&mut Mapping)) -> Self {
        let mut mapping = Mapping {
            batch_size: 1,
            ..Mapping::new(format!("demo-{function}").into(), self.id.clone(), function.into())
        };
        change(&mut mapping);
        Self { mapping: Some(mapping), ..self }
    }

    pub fn delivers_to(mut self, queue: &str, dlq: Option<&str>) -> Self {
        self.outlets.push(Outlet::new(Endpoint::Resource(id(Kind::Queue, queue)), dlq.map(|dlq| id(Kind::Queue, dlq))));
        self
    }

    /// Adds a fan-out reader. Its script's rate is not used.
    pub fn read_by(mut self, reader: &str, script: impl Fn(f64) -> Load + Send + Sync + 'static) -> Self {
        self.readers.push((reader.into(), Arc::new(script)));
        if let Some(Settings::Stream(stream)) = &mut self.settings {
            stream.reader_count = Some(self.readers.len() as u32);
        }
        self
    }

    pub fn tagged(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }

    pub fn alarmed_on(self, metric: &'static str) -> Self {
        Self { alarm: Some(metric), ..self }
    }

    pub fn autoscaled(self) -> Self {
        Self { is_autoscaled: true, ..self }
    }

    pub fn with_earlier_days(self, days: Seconds) -> Self {
        Self { days, ..self }
    }

    pub fn polled_by(self, service: &str, tasks: u32) -> Self {
        Self { service: Some((WorkerId::EcsService { cluster: "prod".into(), name: service.into() }, tasks)), ..self }
    }

    pub fn changed_at(mut self, minute: f64, event: &'static str, subject: &'static str, by: &'static str) -> Self {
        self.writes.push((minute, [event, subject, by]));
        self
    }

    pub fn logging(self, errors: &'static [&'static str]) -> Self {
        Self { errors, ..self }
    }

    pub fn denied(self) -> Self {
        Self { is_denied: true, ..self }
    }
}
