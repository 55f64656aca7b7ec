//! Which reads are due, worked out from the snapshot alone.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use strum::IntoEnumIterator;

use super::plan;
use crate::{
    catalog,
    model::{
        Aspect, Attention, Focus, HOUR, Kind, MINUTE, Metrics, Mode, Read, Resource, Seconds, Settings, Snapshot,
        Survey, Target, TargetId, Time,
    },
};

/// Reads fall due in steps this long, so that they go out in batches.
pub const STEP: Seconds = 5;
/// Up to this many resources, even the empty ones are read in full at the start.
const SMALL_ACCOUNT: usize = 250;
/// How long first verdicts wait to learn of consumers, and of DLQs that only topics and rules name.
const CONTEXT_WAIT: Seconds = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Keep reading.
    Watch,
    /// Read once what a verdict needs.
    Report,
    /// Read once what the audit needs as well.
    Audit,
}

pub struct Schedule<'a> {
    pub snapshot: &'a Snapshot,
    pub now: Time,
    pub purpose: Purpose,
    pub focus: &'a Focus,
    /// Whether the audit screen has been opened, or is the purpose.
    pub auditing: bool,
}

/// What the schedule needs to know of a whole target.
#[derive(Clone, Copy, Default)]
pub struct Overview {
    resources: usize,
    /// Some queue's settings are still to come, and it may turn another into a DLQ.
    is_sweeping: bool,
    lacks_context: bool,
    /// Some queues are out of sight, and may dead-letter into watched ones.
    is_partial: bool,
}

impl Schedule<'_> {
    pub fn surveys(&self, target: &Target) -> Vec<Survey> {
        let mut surveys = self.wanted_surveys(target);
        surveys.retain(|&survey| {
            let interval = match survey {
                Survey::List(Kind::Queue | Kind::Stream) => MINUTE,
                Survey::Mappings | Survey::List(Kind::Rule | Kind::Pipe) => 2 * MINUTE,
                Survey::List(_) | Survey::Alarms => 15 * MINUTE,
                Survey::Identity if target.lists_core() => 24 * HOUR,
                // With no list each minute, this free call is what shows that AWS can still be reached.
                Survey::Identity => MINUTE,
            };
            // These lists do not say whose account they are from.
            let needs_account =
                matches!(survey, Survey::List(Kind::ScheduleGroup | Kind::ConsumerGroup) | Survey::Alarms);
            let is_ready = !needs_account || target.account.is_some() || target.has_tried(Survey::Identity);
            is_ready && target.survey(survey).is_none_or(|read| self.is_due(read, interval, target.needs(survey), || 0))
        });
        surveys
    }

    fn wanted_surveys(&self, target: &Target) -> Vec<Survey> {
        let kinds = &target.label.kinds;
        let lists = kinds.iter().filter(|&&kind| kind != Kind::Kms).map(|&kind| Survey::List(kind));
        let alarms = (self.purpose != Purpose::Report).then_some(Survey::Alarms);
        let mappings = (kinds.is_empty() || kinds.iter().any(|kind| kind.is_core())).then_some(Survey::Mappings);
        lists.chain([Survey::Identity]).chain(mappings).chain(alarms).collect()
    }

    pub fn overviews(&self, is_partial: impl Fn(TargetId) -> bool) -> Vec<Overview> {
        let is_early = self.snapshot.first_seen.is_some_and(|at| (self.now - at).abs() < CONTEXT_WAIT);
        let overview = |(index, target): (TargetId, &Target)| Overview {
            lacks_context: is_early && self.wanted_surveys(target).iter().any(|&survey| !target.has_tried(survey)),
            is_partial: is_partial(index),
            ..Overview::default()
        };
        let mut overviews: Vec<_> = self.snapshot.targets.iter().enumerate().map(overview).collect();
        for resource in self.snapshot.iter() {
            let Some(overview) = overviews.get_mut(resource.target) else { continue };
            overview.resources += 1;
            let is_unread = resource.id.kind == Kind::Queue && resource.settings.is_none();
            let tried = resource.read(Aspect::Settings).tried.is_some();
            overview.is_sweeping |= is_unread && !tried;
            overview.is_partial |= is_unread && tried;
            overview.lacks_context |=
                is_early && has_outlets(resource) && resource.read(Aspect::Outlets).tried.is_none();
        }
        overviews
    }

    pub fn aspects(&self, resource: &Resource, overview: Overview) -> impl Iterator<Item = Aspect> {
        let attention = plan::attention(resource, self.focus, self.now);
        Aspect::iter().filter(move |&aspect| {
            let Some(interval) = self.interval(resource, aspect, attention, overview) else { return false };
            let read = resource.read(aspect);
            let is_metrics = matches!(aspect, Aspect::Metrics | Aspect::Activity);
            // A probe takes over from a full read, and the reverse.
            let latest = if is_metrics {
                [read, resource.read(Aspect::Metrics)].into_iter().max_by_key(|read| read.tried)
            } else {
                None
            };
            let phase = || BuildHasherDefault::<DefaultHasher>::new().hash_one(&resource.id.name);
            self.is_due(latest.unwrap_or(read), interval, aspect.is_essential(), phase)
                || self.is_urgent(resource, aspect)
        })
    }

    /// Whether a verdict or a screen is waiting for this read.
    fn is_urgent(&self, resource: &Resource, aspect: Aspect) -> bool {
        let read = resource.read(aspect);
        let age = read.tried.map_or(Seconds::MAX, |tried| self.now - tried);
        read.outage.is_none()
            && match aspect {
                Aspect::Metrics => {
                    let is_incomplete =
                        resource.verdict.awaiting_since.is_some() && catalog::has_unread_series(resource);
                    is_incomplete || resource.read(Aspect::Activity).tried > read.tried
                }
                Aspect::History => {
                    let period = resource.history.as_ref().and_then(|history| Some(history.iter().next()?.1.period()));
                    period != self.focus.detail.map(history_period)
                }
                Aspect::Functions => resource.function_names().len() != resource.functions.len() && age > MINUTE,
                _ => false,
            }
    }

    /// How often an aspect of this resource is read now, if at all.
    fn interval(
        &self,
        resource: &Resource,
        aspect: Aspect,
        attention: Attention,
        overview: Overview,
    ) -> Option<Seconds> {
        let (pace, kind) = (&self.snapshot.pace, resource.id.kind);
        let slowed = |seconds: Seconds| (seconds as f64 * pace.stretch) as Seconds;
        let is_close = matches!(attention, Attention::Selected | Attention::Suspect);
        let detail = self.focus.detail.filter(|_| attention == Attention::Selected);
        let shows_shards = detail.is_some() && resource.stream().is_some_and(|stream| stream.shard_metrics);
        let (wanted, interval) = match aspect {
            Aspect::Settings if kind == Kind::Queue => {
                (true, pace.of(plan::counts_tier(resource, attention)).counts.into())
            }
            Aspect::Settings => (kind == Kind::Stream, (overview.resources as Seconds).clamp(MINUTE, 15 * MINUTE)),
            Aspect::Metrics | Aspect::Activity => {
                let probed = self.is_probed(resource, attention, overview);
                (
                    probed == (aspect == Aspect::Activity) && is_ready(resource, overview),
                    pace.of(attention).metrics.into(),
                )
            }
            Aspect::EarlierDays => (resource.verdict.wants_earlier_days, 6 * HOUR),
            Aspect::History => (detail > Some(Metrics::KEPT), slowed(5 * MINUTE)),
            Aspect::Shards => (shows_shards, 5 * MINUTE),
            Aspect::ShardMetrics => (
                shows_shards && !resource.shards.is_empty(),
                slowed((5 * resource.shards.len() as Seconds).max(2 * MINUTE)),
            ),
            Aspect::Readers => (has_readers(resource), 5 * MINUTE),
            Aspect::Outlets => (has_outlets(resource), slowed(15 * MINUTE)),
            Aspect::Functions => {
                (!resource.mappings.is_empty() && (is_close || self.auditing), if is_close { 2 * MINUTE } else { HOUR })
            }
            Aspect::Sources => (needs_sources(resource, overview), slowed(HOUR)),
            Aspect::Redrive => {
                let is_running = resource.redrive.is_some();
                let holds_any = resource.is_dead_letter_queue() && resource.waiting() > Some(0.0);
                (is_running || holds_any, slowed(if is_running || is_close { 30 } else { 15 * MINUTE }))
            }
            Aspect::Tags => {
                let is_shown = attention == Attention::Selected || resource.verdict.state.is_trouble();
                (kind.is_core() && is_shown && self.purpose == Purpose::Watch, HOUR)
            }
        };
        wanted.then_some(interval)
    }

    fn is_probed(&self, resource: &Resource, attention: Attention, overview: Overview) -> bool {
        let is_first = resource.read(Aspect::Metrics).succeeded.is_none();
        let audits_polls = self.auditing && resource.queue().is_some_and(|queue| queue.receive_wait == 0 || queue.fifo);
        let wants_all = overview.resources <= SMALL_ACCOUNT || self.snapshot.mode == Mode::Past || audits_polls;
        plan::is_probed(resource, attention) && !(is_first && wants_all)
    }

    /// Reads fall due on a grid that `phase` shifts, which spreads a fleet's evenly over the interval.
    fn is_due(&self, read: &Read, interval: Seconds, essential: bool, phase: impl FnOnce() -> u64) -> bool {
        let Some(tried) = read.tried else { return true };
        let interval = match &read.outage {
            None => interval,
            // Each retry of these is paid for, so the wait doubles until it is back to the plan's.
            Some(outage) if outage.failure.is_billed => interval.min((tried - outage.since).max(30)),
            Some(outage) if outage.failure.cause.is_refusal() && !essential => 5 * MINUTE,
            Some(_) => interval.min(if essential { 30 } else { MINUTE }),
        };
        let slot = |at: Time, phase: Seconds| (at.epoch_seconds() + phase) / interval.max(1);
        self.purpose == Purpose::Watch && (self.now - tried).abs() >= (interval / 2).min(30) && {
            let phase = (phase() % 1_000_000) as Seconds * STEP;
            slot(self.now, phase) != slot(tried, phase)
        }
    }
}

/// Whether enough is known of a resource to tell which series it needs, and to judge them.
fn is_ready(resource: &Resource, overview: Overview) -> bool {
    let tried = |aspect| resource.read(aspect).tried.is_some();
    let knows_itself = resource.settings.is_some()
        && (!has_readers(resource) || tried(Aspect::Readers))
        && (!needs_sources(resource, overview) || tried(Aspect::Sources));
    // Messages that nobody takes are an incident, unless the queue turns out to be a DLQ.
    let may_be_dlq = resource.counts.is_some_and(|counts| counts.visible > Some(0) && counts.in_flight <= Some(0));
    let knows_neighbours = !(overview.lacks_context || (overview.is_sweeping && may_be_dlq));
    tried(Aspect::Metrics)
        || tried(Aspect::Activity)
        || !resource.id.kind.is_core()
        || (knows_itself && knows_neighbours)
}

fn has_readers(resource: &Resource) -> bool {
    resource.stream().is_some_and(|stream| stream.reader_count != Some(0))
}

fn has_outlets(resource: &Resource) -> bool {
    match resource.settings.as_deref() {
        // A pipe from a queue uses that queue's DLQ.
        Some(Settings::Pipe(pipe)) => pipe.source.resource().is_none_or(|source| source.kind != Kind::Queue),
        _ => matches!(resource.id.kind, Kind::Topic | Kind::Rule),
    }
}

fn needs_sources(resource: &Resource, overview: Overview) -> bool {
    let is_unexplained = !resource.is_dead_letter_queue() || !resource.unwatched_sources.is_empty();
    let is_worth_asking = overview.resources <= SMALL_ACCOUNT || resource.waiting() > Some(0.0);
    overview.is_partial && !overview.is_sweeping && resource.queue().is_some() && is_unexplained && is_worth_asking
}

/// The period that gives a range a few hundred points.
pub fn history_period(range: Seconds) -> Seconds {
    (range / 360 / MINUTE).max(1) * MINUTE
}
