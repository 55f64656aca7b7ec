//! What is read about a whole account and Region, and what the schedule needs to know of one.

use super::{Purpose, Schedule};
use crate::model::{Aspect, DAY, HOUR, Kind, MINUTE, Mode, Resource, Seconds, Survey, Target, TargetId};

/// How long first verdicts wait to learn of consumers, and of DLQs that only topics and rules name.
const CONTEXT_WAIT: Seconds = 3;
/// Up to this many resources, even the empty ones are read in full at the start.
const SMALL_ACCOUNT: usize = 250;
/// Past this many streams, describing each would hold the verdicts up for seconds.
const FEW_STREAMS: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a target")]
pub struct Overview {
    pub is_large: bool,
    pub streams: usize,
    /// Streams are judged by their metrics and by the readers found in bulk, without waiting to be described.
    pub has_many_streams: bool,
    has_stream_queues: bool,
    /// Some queue's settings are still to come, and it may turn another into a DLQ.
    pub is_sweeping: bool,
    /// The mappings and readers are still to come, and they decide which series are read.
    pub lacks_consumers: bool,
    /// Some topic's or rule's DLQs are still to come.
    pub lacks_outlets: bool,
    /// Some queues are out of sight, and may dead-letter into watched ones.
    pub is_partial: bool,
    /// Something that a function consumes looks odd, which a trigger that was just turned off would explain.
    doubts_mappings: bool,
    /// A queue that no function consumes is in trouble, so its workers are worth finding.
    has_troubled_queues: bool,
}

impl Schedule<'_> {
    pub fn overviews(&self, is_partial: impl Fn(TargetId) -> bool) -> Vec<Overview> {
        let targets = &self.snapshot.targets;
        let mut overviews: Vec<_> = (0..targets.len())
            .map(|target| (0, Overview { is_partial: is_partial(target), ..Overview::default() }))
            .collect();
        for resource in self.snapshot.iter() {
            if let Some((size, overview)) = overviews.get_mut(resource.target) {
                *size += 1;
                overview.note(resource);
            }
        }

        let finish = |((size, overview), target): ((usize, Overview), &Target)| {
            let is_early = (self.now - target.since).abs() < CONTEXT_WAIT;
            let untried: Vec<_> = self
                .wanted_surveys(target, overview)
                .into_iter()
                .filter(|&survey| is_early && !target.has_tried(survey))
                .collect();
            Overview {
                is_large: size > SMALL_ACCOUNT,
                has_many_streams: overview.streams > FEW_STREAMS
                    && target.survey(Survey::Readers).is_none_or(|read| read.succeeded.is_some()),
                lacks_consumers: untried.iter().any(|survey| {
                    matches!(survey, Survey::Identity | Survey::Mappings | Survey::Readers | Survey::StreamQueues)
                }),
                lacks_outlets: is_early
                    && (overview.lacks_outlets || untried.iter().any(|survey| matches!(survey, Survey::List(_)))),
                ..overview
            }
        };
        overviews.into_iter().zip(targets).map(finish).collect()
    }

    pub fn surveys(&self, target: &Target, overview: Overview) -> Vec<Survey> {
        let mut surveys = self.wanted_surveys(target, overview);
        surveys.retain(|&survey| {
            let interval = match survey {
                Survey::Mappings if overview.doubts_mappings => 15,
                // The past is judged by today's lists.
                _ if self.snapshot.mode == Mode::Past && target.has_read(survey) => HOUR,
                Survey::List(Kind::Queue | Kind::Stream) => MINUTE,
                Survey::Mappings | Survey::List(Kind::Rule | Kind::Pipe) => 2 * MINUTE,
                Survey::List(_)
                | Survey::Alarms
                | Survey::Readers
                | Survey::StreamQueues
                | Survey::Tags
                | Survey::ScalingPolicies
                | Survey::Trail => 15 * MINUTE,
                Survey::Identity if target.lists_core() => DAY,
                // With no list each minute, this free call is what shows that AWS can still be reached.
                Survey::Identity => MINUTE,
            };
            // These lists do not say whose account they are from.
            let needs_account = matches!(
                survey,
                Survey::List(Kind::ScheduleGroup | Kind::ConsumerGroup) | Survey::Alarms | Survey::ScalingPolicies
            );
            let is_ready = !needs_account || target.account.is_some() || target.has_tried(Survey::Identity);
            is_ready && target.survey(survey).is_none_or(|read| self.is_due(read, interval, target.needs(survey), || 0))
        });
        surveys
    }

    fn wanted_surveys(&self, target: &Target, overview: Overview) -> Vec<Survey> {
        let kinds = &target.label.kinds;
        let lists = kinds.iter().filter(|kind| kind.is_listed()).map(|&kind| Survey::List(kind));
        let seeks_workers = overview.has_troubled_queues && self.purpose.looks_into_trouble();
        let others = [
            (Survey::Identity, true),
            (Survey::Tags, self.purpose.looks_into_trouble() || self.needs_tags),
            (Survey::Mappings, kinds.is_empty() || kinds.iter().any(|kind| kind.is_core() || kind.is_stream())),
            (Survey::Alarms, matches!(self.purpose, Purpose::Watch | Purpose::Audit) || seeks_workers),
            (Survey::ScalingPolicies, seeks_workers),
            (Survey::Readers, overview.streams > 0),
            (Survey::StreamQueues, overview.has_stream_queues || overview.streams > FEW_STREAMS),
        ];
        lists.chain(others.into_iter().filter_map(|(survey, is_wanted)| is_wanted.then_some(survey))).collect()
    }
}

impl Overview {
    fn note(&mut self, resource: &Resource) {
        let (tried, verdict) = (|aspect| resource.read(aspect).tried.is_some(), &resource.verdict);
        let is_unread = resource.id.kind == Kind::Queue && resource.settings.is_none();
        self.is_sweeping |= is_unread && !tried(Aspect::Settings);
        self.is_partial |= is_unread && tried(Aspect::Settings);
        self.lacks_outlets |= resource.has_outlets() && !tried(Aspect::Outlets);
        self.streams += usize::from(resource.id.kind == Kind::Stream);
        self.has_stream_queues |= resource.stream().is_some_and(|stream| stream.queue_count > 0);
        self.has_troubled_queues |= resource.id.kind == Kind::Queue
            && resource.mappings.is_empty()
            && !resource.is_dead_letter_queue()
            && verdict.state.is_trouble();
        self.doubts_mappings |=
            !resource.mappings.is_empty() && (verdict.state.is_trouble() || !verdict.pending.is_empty());
    }
}
