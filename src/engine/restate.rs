//! Says again all that is known, so that a new recording file stands on its own.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::Engine;
use crate::model::{
    Aspect, Fact, Failure, Fault, Found, Observation, Operation, Origin, Reply, Resource, Survey, TargetId, Time,
};

impl Engine {
    /// Observations that rebuild this model. Each read keeps its own time, so that old values stay old.
    pub fn restate(&self) -> Vec<Observation> {
        let snapshot = &self.snapshot;
        let mut reads = BTreeMap::<Time, Vec<_>>::new();
        for resource in snapshot.iter() {
            for aspect in Aspect::iter() {
                let read = resource.read(aspect);
                let answer = read.succeeded.zip(reply(resource, aspect));
                let failure =
                    read.tried.zip(read.outage.as_ref().map(|outage| Reply::Failed(aspect, outage.failure.clone())));
                for (at, reply) in answer.into_iter().chain(failure) {
                    reads.entry(at).or_default().push((resource.id.clone(), reply));
                }
            }
        }
        let start = reads.keys().next().map_or(snapshot.now, |&first| first);
        let mut facts = vec![Fact::Watching(snapshot.targets.iter().map(|target| target.label.clone()).collect())];
        facts.extend(
            snapshot
                .iter()
                .filter(|it| it.origin == Origin::Named)
                .map(|it| Fact::Named { target: it.target, id: it.id.clone() }),
        );
        for (target, surveys) in snapshot.targets.iter().map(|target| &target.surveys).enumerate() {
            let succeeded = surveys.iter().filter(|(_, read)| read.succeeded.is_some());
            facts.extend(succeeded.flat_map(|(&survey, _)| {
                self.found(target, survey).into_iter().map(move |found| Fact::Surveyed { target, survey, found })
            }));
        }
        // Settings and outlets imply other resources, which must be there before their own reads.
        let settings = snapshot.iter().filter_map(|it| Some((it.id.clone(), reply(it, Aspect::Settings)?)));
        let outlets = snapshot
            .iter()
            .filter(|it| !it.outlets.is_empty())
            .map(|it| (it.id.clone(), Reply::Outlets(it.outlets.clone())));
        facts.extend(Fact::reads(settings.chain(outlets).collect()));
        let gone = Reply::Failed(Aspect::Settings, Failure::new(Operation::GetQueueAttributes, Fault::Gone, ""));
        facts.extend(Fact::reads(snapshot.missing.iter().map(|id| (id.clone(), gone.clone())).collect()));
        let reads =
            reads.into_iter().flat_map(|(at, replies)| Fact::reads(replies).map(move |fact| Observation { at, fact }));
        let samples = snapshot
            .iter()
            .filter_map(|it| Some((it.read(Aspect::Settings).succeeded?, it)))
            .filter(|(_, it)| it.samples.all().len() > 1 && it.read(Aspect::Settings).outage.is_none());
        let samples = samples.map(|(at, it)| Observation {
            at,
            fact: Fact::Read(vec![(it.id.clone(), Reply::Samples(it.samples.clone()))]),
        });
        let alerts = self
            .standing()
            .into_iter()
            .chain([Fact::Quiet((*snapshot.quiet).clone())])
            .map(|fact| Observation { at: snapshot.now, fact });
        let earlier =
            facts.into_iter().map(|fact| Observation { at: start, fact }).chain(reads).chain(samples).chain(alerts);
        // The last is an ordinary observation, so that the whole is judged, once and as of now.
        let facts = earlier.map(|it| Fact::Earlier(Box::new(it))).chain([Fact::Planned(snapshot.pace.clone())]);
        facts.map(|fact| Observation { at: snapshot.now, fact }).collect()
    }

    /// Takes in a restated observation, unless this engine was there for the original.
    pub(super) fn recall(&mut self, earlier: &Observation, now: Time) {
        if self.snapshot.first_seen.is_none() {
            self.absorb(earlier);
            self.snapshot.now = now;
        }
    }

    fn found(&self, target: TargetId, survey: Survey) -> Vec<Found> {
        vec![match survey {
            Survey::Trail => {
                return self.snapshot.targets[target]
                    .lookups
                    .iter()
                    .map(|lookup| Found::Trail((**lookup).clone()))
                    .collect();
            }
            Survey::ScalingPolicies => Found::Scalings(self.attachments[target].scalings.to_vec()),
            Survey::Identity => Found::Account(self.snapshot.targets[target].account.clone().unwrap_or_default()),
            Survey::Mappings => Found::Mappings(self.attachments[target].mappings.to_vec()),
            Survey::Tags => Found::Tags(self.attachments[target].tags.to_vec()),
            Survey::Alarms => Found::Alarms(self.attachments[target].alarms.to_vec()),
            Survey::Readers | Survey::StreamQueues => Found::Readers(
                self.attachments[target].readers.get(&survey).map(|readers| readers.to_vec()).unwrap_or_default(),
            ),
            Survey::List(kind) => {
                let listed = self
                    .snapshot
                    .iter()
                    .filter(|it| it.target == target && it.id.kind == kind && it.origin == Origin::Listed);
                Found::Resources(listed.map(|resource| resource.id.clone().into()).collect())
            }
        }]
    }
}

fn reply(resource: &Resource, aspect: Aspect) -> Option<Reply> {
    Some(match aspect {
        Aspect::Settings => Reply::Settings(Box::new(resource.settings.as_deref()?.clone()), resource.counts),
        Aspect::Metrics if resource.is_glanced => Reply::Glance((*resource.metrics).clone()),
        Aspect::Metrics => Reply::Metrics((*resource.metrics).clone()),
        Aspect::Activity => Reply::Activity(resource.last_active),
        Aspect::EarlierDays => Reply::EarlierDays(resource.earlier_days.as_deref()?.clone()),
        Aspect::EarlierTraffic => Reply::EarlierTraffic(resource.earlier_traffic.as_deref()?.clone()),
        Aspect::Audit => Reply::Audit(resource.audit_metrics.as_deref()?.clone()),
        Aspect::Readers => Reply::Readers(resource.readers.clone()),
        Aspect::Outlets => Reply::Outlets(resource.outlets.clone()),
        Aspect::Functions => Reply::Functions(resource.functions.clone()),
        Aspect::Sources => Reply::Sources(resource.unwatched_sources.clone()),
        Aspect::Redrive => Reply::Redrive(resource.redrive.clone()),
        Aspect::Workers => Reply::Workers(resource.fleets.clone()),
        Aspect::Tags => Reply::Tags(resource.tags.clone()),
        Aspect::Pulse | Aspect::History | Aspect::Comparison | Aspect::Shards | Aspect::ShardMetrics => return None,
    })
}
