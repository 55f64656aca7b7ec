//! The table of reads: for each aspect of a resource, whether it is wanted, how often, and how much it matters.

use super::{
    orders, plan,
    schedule::{Purpose, Schedule, spread},
    surveys::Overview,
};
use crate::{
    model::{Aspect, Attention, DAY, HOUR, Kind, MINUTE, Metrics, Mode, Resource, Seconds},
    services,
};

/// For this long after the start, a small account's empty queues are read in full too.
const FIRST_LOAD: Seconds = MINUTE;

/// The routines of resting resources are first read over this long, so that a short run does not pay for them.
const ROUTINES_WITHIN: Seconds = 6 * HOUR;

/// One row of the table, as it stands for one resource now.
#[derive(Clone, Copy)]
pub struct ReadSpec {
    pub interval: Seconds,
    /// It only refines a verdict, so nothing waits for it.
    pub is_detail: bool,
    /// The audit judges settings, and reads nothing that only a verdict needs.
    pub serves_audit: bool,
    /// A verdict or a screen is waiting for it, so it is due whatever its interval.
    pub is_awaited: bool,
}

fn every(interval: impl Into<Seconds>) -> ReadSpec {
    ReadSpec { interval: interval.into(), is_detail: false, serves_audit: false, is_awaited: false }
}

impl ReadSpec {
    fn detail(self, is_detail: bool) -> Self {
        Self { is_detail, ..self }
    }

    fn audited(self, serves_audit: bool) -> Self {
        Self { serves_audit, ..self }
    }

    fn awaited(self, is_awaited: bool) -> Self {
        Self { is_awaited, ..self }
    }
}

impl Schedule<'_> {
    /// `None` if the aspect is not wanted.
    pub(super) fn spec(
        &self,
        resource: &Resource,
        aspect: Aspect,
        attention: Attention,
        overview: Overview,
    ) -> Option<ReadSpec> {
        let (pace, kind, is_close) = (&self.snapshot.pace, resource.id.kind, attention.is_close());
        let (is_past, wants) = (self.snapshot.mode == Mode::Past, resource.verdict.wants.contains(&aspect));
        let slowed = |seconds: Seconds| every((seconds as f64 * pace.stretch) as Seconds);
        let metered = |seconds: u32| every(seconds).audited(self.purpose == Purpose::Audit && is_doubtful(resource));
        let full_interval = || pace.of(plan::metrics_tier(resource, attention)).metrics;
        let range = self.focus.detail.filter(|_| attention == Attention::Selected);
        let shows_shards = range.is_some() && resource.stream().is_some_and(|stream| stream.shard_metrics);
        // Kinesis allows few calls a second, so among many streams a verdict waits only for those that it wants.
        let can_wait = kind == Kind::Stream && overview.has_many_streams && (is_close || !wants);
        let period = |metrics: &Metrics| metrics.iter().next().map(|(_, series)| series.period());
        Some(match aspect {
            // The past is judged by today's settings, which are read once.
            Aspect::Settings if is_past && kind.is_core() => every(Seconds::MAX).detail(can_wait).audited(true),
            Aspect::Settings if kind == Kind::Queue => {
                every(pace.of(plan::counts_tier(resource, attention)).counts).audited(true)
            }
            Aspect::Settings if kind == Kind::Stream => every((overview.streams as Seconds).clamp(MINUTE, 15 * MINUTE))
                .detail(can_wait)
                .audited(!overview.has_many_streams),
            Aspect::Metrics if !self.is_probed(resource, attention, overview) && is_ready(resource, overview) => {
                metered(full_interval()).detail(resource.is_glanced && is_close).awaited(self.lacks_metrics(resource))
            }
            Aspect::Activity if self.is_probed(resource, attention, overview) && is_ready(resource, overview) => {
                metered(full_interval())
            }
            Aspect::Pulse if self.has_pulse(resource, attention) => metered(pace.of(Attention::Metered).metrics),
            // The hours must reach as far as the first of the minutes that are kept.
            Aspect::EarlierDays if wants => metered(Metrics::KEPT as u32),
            Aspect::EarlierTraffic if wants || self.is_its_turn_for_a_routine(resource, attention) => {
                let read = resource.earlier_traffic.as_deref().and_then(period);
                // CloudWatch has old days only in five-minute periods, so asking again for single minutes would never end.
                let is_too_coarse = wants && read >= Some(HOUR) && orders::traffic_period(resource) < HOUR;
                metered(if resource.verdict.is_active { 6 * HOUR } else { DAY } as u32)
                    .detail(!wants)
                    .awaited(is_too_coarse)
            }
            Aspect::History if range > Some(Metrics::KEPT) => slowed(5 * MINUTE)
                .awaited(resource.history.as_deref().and_then(period) != range.map(|range| orders::period(range, 0))),
            Aspect::Comparison => {
                let (range, ago) = range.zip(self.focus.comparison)?;
                let read = resource.comparison.as_ref().map(|(ago, metrics)| (*ago, period(metrics)));
                slowed(5 * MINUTE).awaited(read != Some((ago, Some(orders::period(range, ago)))))
            }
            Aspect::Shards if shows_shards => every(5 * MINUTE),
            Aspect::ShardMetrics if shows_shards && !resource.shards.is_empty() => {
                slowed((5 * resource.shards.len() as Seconds).max(2 * MINUTE))
            }
            Aspect::Readers if has_readers(resource) => every(5 * MINUTE).detail(can_wait),
            Aspect::Outlets if resource.has_outlets() => slowed(15 * MINUTE).detail(true).audited(true),
            Aspect::Functions if !resource.mappings.is_empty() && (is_close || self.auditing) => {
                let has_new = resource.function_names().len() != resource.functions.len();
                let has_rested = resource.read(aspect).tried.is_none_or(|tried| self.now - tried > MINUTE);
                every(if is_close { 2 * MINUTE } else { HOUR })
                    .detail(true)
                    .audited(true)
                    .awaited(has_new && has_rested)
            }
            Aspect::Audit if self.auditing && !overview.is_sweeping => {
                let wanted = Some(services::audited(resource)).filter(|metrics| !metrics.is_empty())?;
                let is_unread = |&metric| resource.audit_metrics.as_ref().is_none_or(|read| read.get(metric).is_none());
                slowed(HOUR).audited(true).awaited(wanted.iter().any(is_unread))
            }
            Aspect::Sources if needs_sources(resource, overview) => slowed(HOUR).audited(true),
            Aspect::Redrive => slowed(redrive_interval(resource, is_close)?).detail(true),
            Aspect::Workers if kind == Kind::Queue && is_close && !resource.workers.is_empty() && !is_past => {
                Some(every(30).detail(true)).filter(|_| self.purpose.looks_into_trouble())?
            }
            Aspect::Tags if self.wants_tags(resource, attention) => {
                every(HOUR).detail(!self.needs_tags || self.purpose == Purpose::Watch).audited(true)
            }
            _ => return None,
        })
    }

    fn lacks_metrics(&self, resource: &Resource) -> bool {
        let is_incomplete = resource.verdict.awaiting_since.is_some() && services::has_unread_series(resource);
        let is_selected = self.focus.selected.as_ref() == Some(&resource.id);
        let wants_depth = resource.is_glanced && (resource.verdict.wants.contains(&Aspect::Metrics) || is_selected);
        is_incomplete || wants_depth || resource.read(Aspect::Activity).tried > resource.read(Aspect::Metrics).tried
    }

    /// What is only probed gets its routine too, so that a morning which never starts is noticed.
    fn is_its_turn_for_a_routine(&self, resource: &Resource, attention: Attention) -> bool {
        attention == Attention::Resting
            && self.purpose == Purpose::Watch
            && !services::service(resource.id.kind).traffic.is_empty()
            && !self.snapshot.has_watched_under(FIRST_LOAD + spread(resource) % ROUTINES_WITHIN, self.now)
    }

    fn has_pulse(&self, resource: &Resource, attention: Attention) -> bool {
        let pace = &self.snapshot.pace;
        plan::is_pulsed(resource, attention)
            && pace.of(Attention::Metered).metrics < pace.of(Attention::Active).metrics
            && resource.read(Aspect::Metrics).succeeded.is_some()
    }

    fn wants_tags(&self, resource: &Resource, attention: Attention) -> bool {
        let is_shown = self.purpose.looks_into_trouble()
            && (attention == Attention::Selected || resource.verdict.state.is_trouble());
        (is_shown || self.needs_tags || self.focus.wants_tags)
            && resource.id.kind.is_core()
            && self.snapshot.has_bulk_tags(resource) == Some(false)
    }

    fn is_probed(&self, resource: &Resource, attention: Attention, overview: Overview) -> bool {
        let is_first = resource.read(Aspect::Metrics).succeeded.is_none();
        let is_cheap = !overview.is_large && self.snapshot.has_watched_under(FIRST_LOAD, self.now);
        // Once the past has given a queue counts, only a full read keeps them up to date.
        let is_past = self.snapshot.mode == Mode::Past && !(is_first && overview.is_large);
        let wants_all = is_past || self.purpose == Purpose::Audit || (is_first && is_cheap);
        plan::is_probed(resource, attention)
            && !wants_all
            && !(resource.is_glanced && resource.verdict.wants.contains(&Aspect::Metrics))
    }
}

/// Whether the audit needs its metrics: to tell if it is a DLQ, or if a topic with no subscribers is published to.
fn is_doubtful(resource: &Resource) -> bool {
    let has_no_outlets = resource.read(Aspect::Outlets).succeeded.is_some() && resource.outlets.is_empty();
    services::has_doubtful_role(resource) || (resource.id.kind == Kind::Topic && has_no_outlets)
}

/// A DLQ is asked about a redrive often while its depth falls, and seldom while its letters only sit.
fn redrive_interval(dlq: &Resource, is_close: bool) -> Option<Seconds> {
    let is_falling = dlq.redrive.is_some() || dlq.verdict.vitals.net.is_some_and(|net| net < 0.0);
    let holds_any = dlq.is_dead_letter_queue() && dlq.waiting() > Some(0.0);
    (dlq.redrive.is_some() || holds_any).then_some(match (is_falling, is_close) {
        (true, _) => 10,
        (_, true) => 30,
        _ => 15 * MINUTE,
    })
}

/// Whether enough is known of a resource to tell which series it needs, and to judge them.
fn is_ready(resource: &Resource, overview: Overview) -> bool {
    let tried = |aspect| resource.read(aspect).tried.is_some();
    let is_described = resource.settings.is_some()
        && (!has_readers(resource) || tried(Aspect::Readers))
        && (!needs_sources(resource, overview) || tried(Aspect::Sources));
    let knows_itself = is_described || (resource.id.kind == Kind::Stream && overview.has_many_streams);
    // Messages that nobody takes are an incident, unless the queue turns out to be a DLQ.
    let may_be_dlq = !resource.is_dead_letter_queue()
        && resource.counts.is_some_and(|counts| counts.visible > Some(0) && counts.in_flight <= Some(0));
    let knows_neighbours =
        !(overview.lacks_consumers || (may_be_dlq && (overview.is_sweeping || overview.lacks_outlets)));
    tried(Aspect::Metrics)
        || tried(Aspect::Activity)
        || !resource.id.kind.is_core()
        || (knows_itself && knows_neighbours)
}

fn has_readers(resource: &Resource) -> bool {
    resource.stream().is_some_and(|stream| stream.reader_count != Some(0))
}

fn needs_sources(resource: &Resource, overview: Overview) -> bool {
    let is_unexplained = resource.dead_letter_sources().next().is_none() || !resource.unwatched_sources.is_empty();
    let is_worth_asking = !overview.is_large || resource.waiting() > Some(0.0);
    overview.is_partial && !overview.is_sweeping && resource.queue().is_some() && is_unexplained && is_worth_asking
}
