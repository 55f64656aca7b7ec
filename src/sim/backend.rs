use std::{
    future::ready,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures_util::FutureExt;
use strum::IntoEnumIterator;

use super::{
    ACCOUNT, Node, REGION,
    stream::shard_name,
    world::{Part, World},
};
use crate::{
    collect::{Answer, Backend, Clock, Meter, Selection, Watch, billed_metrics},
    model::{
        Alarm, Aspect, Failure, Fault, Found, Function, Kind, Listing, LogLines, Mapping, Operation, Reply, Resource,
        Scaling, Series, Settings, StreamReader, Survey, TargetLabel, Text, Time, Usage, Window, Write,
    },
    services::{Query, permissions::read_operation},
};

pub struct Simulation {
    world: Mutex<World>,
    clock: Clock,
    meter: Meter,
}

impl Simulation {
    /// An account that is a function of its seed and of the time since now.
    pub fn watch(nodes: Vec<Node>, seed: u64, clock: &Clock, meter: &Meter) -> Watch {
        let simulation =
            Self { world: World::new(nodes, seed, clock.now()).into(), clock: clock.clone(), meter: meter.clone() };
        let label = TargetLabel { region: REGION.into(), kinds: Kind::iter().collect(), ..TargetLabel::default() };
        Watch { label, backend: Arc::new(simulation), selection: Selection::default() }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock().unwrap_or_else(PoisonError::into_inner);
        world.advance_to(self.clock.now());
        world
    }
}

impl Backend for Simulation {
    fn survey<'a>(&'a self, survey: Survey, _: &'a Text) -> Answer<'a, Found> {
        self.meter.add(Usage { sqs_requests: (survey == Survey::List(Kind::Queue)).into(), ..Usage::default() });
        let world = self.world();
        let parts = world.parts.iter().filter(|part| part.load.exists);
        let found = match survey {
            Survey::Identity => Found::Account(ACCOUNT.into()),
            Survey::List(kind) => {
                let listing = |part: &Part| Listing {
                    settings: settings(part).filter(|_| !kind.is_core()),
                    ..part.node.id.clone().into()
                };
                Found::Resources(parts.filter(|part| part.node.id.kind == kind).map(listing).collect())
            }
            Survey::Mappings => Found::Mappings(parts.filter_map(mapping).collect()),
            Survey::Readers | Survey::StreamQueues => {
                Found::Readers(parts.filter(|_| survey == Survey::Readers).flat_map(readers).collect())
            }
            Survey::Tags => Found::Tags(
                parts
                    .filter(|part| !part.node.tags.is_empty())
                    .map(|part| (part.node.id.clone(), part.node.tags.clone().into()))
                    .collect(),
            ),
            Survey::ScalingPolicies | Survey::Trail => Found::Scalings(
                parts
                    .filter_map(|part| {
                        Some(Scaling { queue: part.node.id.clone(), worker: part.node.service.clone()?.0 })
                    })
                    .collect(),
            ),
            Survey::Alarms => Found::Alarms(parts.filter_map(alarm).collect()),
        };
        ready(Ok(found)).boxed()
    }

    fn read<'a>(&'a self, resource: &'a Resource, aspect: Aspect) -> Answer<'a, Reply> {
        let kind = resource.id.kind;
        self.meter.add(Usage {
            sqs_requests: (kind == Kind::Queue && !matches!(aspect, Aspect::Functions | Aspect::Workers)).into(),
            ..Usage::default()
        });
        let refuse = |cause, message| Failure::new(read_operation(kind, aspect), cause, message);
        let world = self.world();
        let reply = match world.get(&resource.id) {
            Some(part) if part.node.is_denied => Err(refuse(Fault::Denied, "the queue policy denies this role")),
            part => part
                .and_then(|part| reply(&world, part, aspect))
                .ok_or_else(|| refuse(Fault::Gone, "it does not exist")),
        };
        ready(reply).boxed()
    }

    fn metrics<'a>(&'a self, window: Window, queries: &'a [Query]) -> Answer<'a, Vec<Result<Series, Failure>>> {
        self.meter.add(Usage { metrics: billed_metrics(queries), ..Usage::default() });
        let (world, now) = (self.world(), self.clock.now());
        let read = |query: &Query| {
            Ok(world
                .get(&query.subject)
                .map_or_else(|| Series::empty(window), |part| part.tape.read(query, window, now)))
        };
        ready(Ok(queries.iter().map(read).collect())).boxed()
    }

    fn writes(&self, from: Time, to: Time) -> Answer<'_, Vec<Write>> {
        ready(Ok(self.world().writes(from, to, self.clock.now()))).boxed()
    }

    fn errors<'a>(&'a self, group: &'a str, from: Time, to: Time) -> Answer<'a, LogLines> {
        ready(
            self.world()
                .errors(group, from, to)
                .ok_or_else(|| Failure::new(Operation::FilterLogEvents, Fault::Gone, "the log group does not exist")),
        )
        .boxed()
    }
}

fn reply(world: &World, part: &Part, aspect: Aspect) -> Option<Reply> {
    let node = &part.node;
    let function = |mapping: &Mapping| Function {
        name: mapping.function.clone(),
        reserved_concurrency: part.load.reserved_concurrency,
        timeout: Some(15),
    };
    let feeds = |other: &&Part| matches!(&other.node.settings, Some(Settings::Queue(queue)) if queue.redrive.as_ref().is_some_and(|to| to.queue == node.id));
    Some(match (aspect, &node.settings) {
        (Aspect::Shards, Some(Settings::Stream(stream))) => {
            Reply::Shards((0..stream.open_shards).map(shard_name).collect())
        }
        (Aspect::Readers, _) => Reply::Readers(node.readers.iter().map(|(name, _)| name.clone()).collect()),
        (Aspect::Outlets, _) => Reply::Outlets(node.outlets.clone()),
        (Aspect::Functions, _) => Reply::Functions(node.mapping.iter().map(function).collect()),
        (Aspect::Sources, _) => {
            Reply::Sources(world.parts.iter().filter(feeds).map(|source| source.node.id.clone()).collect())
        }
        (Aspect::Workers, _) => Reply::Workers(Vec::from_iter(world.fleet(part, part.tape.now()))),
        (Aspect::Redrive, _) => Reply::Redrive(None),
        (Aspect::Tags, _) => Reply::Tags(node.tags.clone().into()),
        _ => Reply::Settings(Box::new(settings(part)?), part.counts()),
    })
}

fn settings(part: &Part) -> Option<Settings> {
    let mut settings = part.node.settings.clone()?;
    match &mut settings {
        Settings::Rule(rule) => rule.enabled = Some(!part.load.is_off),
        Settings::Pipe(pipe) if part.load.is_off => pipe.state = "STOPPED".into(),
        _ => {}
    }
    Some(settings)
}

fn mapping(part: &Part) -> Option<Mapping> {
    let state = if part.load.is_off { "Disabled" } else { "Enabled" };
    Some(Mapping { state: Some(state.into()), modified: Some(part.switched_at), ..part.node.mapping.clone()? })
}

fn readers(part: &Part) -> impl Iterator<Item = StreamReader> {
    part.node.readers.iter().map(|(name, _)| StreamReader {
        stream: part.node.id.name.clone(),
        name: name.clone(),
        queue_id: None,
    })
}

fn alarm(part: &Part) -> Option<Alarm> {
    let (id, metric) = (&part.node.id, part.node.alarm?);
    let is_raised = metric.ends_with("Visible") && part.counts().is_some_and(|counts| counts.visible > Some(0));
    Some(Alarm {
        name: format!("{}-alarm", id.name).into(),
        state: if is_raised { "ALARM" } else { "OK" }.into(),
        resource: id.clone(),
        metric: metric.into(),
        doubt: None,
        scales: Vec::new(),
    })
}
