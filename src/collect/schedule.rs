//! Which reads of a resource are due, worked out from the snapshot alone.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use strum::IntoEnumIterator;

use super::{budget::Allowance, orders, plan, surveys::Overview};
use crate::{
    model::{Aspect, Attention, Focus, HOUR, Kind, MINUTE, Metrics, Mode, Read, Resource, Seconds, Snapshot, Time},
    services,
};

/// Reads fall due in steps this long, so that they go out in batches.
pub const STEP: Seconds = 5;
/// For this long after the start, a small account's empty queues are read in full too.
const FIRST_LOAD: Seconds = MINUTE;
/// The wait before a failed read is tried again: an essential one, another, and one that AWS refused.
const RETRY_AFTER: (Seconds, Seconds, Seconds) = (30, MINUTE, 5 * MINUTE);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Keep reading.
    Watch,
    /// Read once what a verdict needs.
    Verdict,
    /// Read once the workers and suspects of what is in trouble as well.
    Report,
    /// Read once what the audit needs as well.
    Audit,
}

impl Purpose {
    pub(super) fn looks_into_trouble(self) -> bool {
        matches!(self, Self::Watch | Self::Report)
    }
}

/// How much a read matters. Details are paced by small quotas, so those of trouble go before the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// A resource cannot be called well without it, or a screen is waiting for it.
    Needed,
    /// It refines what is said of trouble.
    Detail,
    Background,
}

pub struct Schedule<'a> {
    pub snapshot: &'a Snapshot,
    pub now: Time,
    pub purpose: Purpose,
    pub focus: &'a Focus,
    /// Whether the audit screen has been opened, or is the purpose.
    pub auditing: bool,
    /// Whether tags decide how resources are judged.
    pub needs_tags: bool,
    pub allowance: Allowance,
}

impl Schedule<'_> {
    pub fn aspects(&self, resource: &Resource, overview: Overview) -> impl Iterator<Item = (Aspect, Priority)> {
        let attention = plan::attention(resource, self.focus);
        let is_due = move |&aspect: &Aspect| {
            let Some(interval) = self
                .interval(resource, aspect, attention, overview)
                .filter(|_| self.can_pay(aspect, attention) && self.serves_purpose(resource, aspect, overview))
            else {
                return false;
            };
            let mut read = resource.read(aspect);
            // A full read does the job of a probe or a pulse too.
            if matches!(aspect, Aspect::Activity | Aspect::Pulse) && resource.read(Aspect::Metrics).tried > read.tried {
                read = resource.read(Aspect::Metrics);
            }
            let phase = || {
                let spread =
                    (BuildHasherDefault::<DefaultHasher>::new().hash_one(&resource.id.name) % 1_000_000) as Seconds;
                // CloudWatch publishes by the minute, so a read just after one has begun is the freshest.
                if aspect.is_metrics() { spread * MINUTE - STEP } else { spread * STEP }
            };
            self.is_due(read, interval, aspect.is_essential(), phase) || self.is_awaited(resource, aspect)
        };
        Aspect::iter().filter(is_due).map(move |aspect| (aspect, self.priority(resource, aspect, attention, overview)))
    }

    /// Whether the first read of a resource's metrics may be of the last minutes only.
    pub fn may_glance(&self, overview: Overview) -> bool {
        overview.is_large && self.purpose != Purpose::Audit && self.snapshot.mode != Mode::Past
    }

    /// The audit judges settings, so it reads nothing that only a verdict needs.
    fn serves_purpose(&self, resource: &Resource, aspect: Aspect, overview: Overview) -> bool {
        let is_unsubscribed = || {
            resource.id.kind == Kind::Topic
                && resource.read(Aspect::Outlets).succeeded.is_some()
                && resource.outlets.is_empty()
        };
        self.purpose != Purpose::Audit
            || match aspect {
                Aspect::Settings => resource.id.kind == Kind::Queue || !overview.has_many_streams,
                Aspect::Audit | Aspect::Outlets | Aspect::Functions | Aspect::Sources | Aspect::Tags => true,
                _ => aspect.is_metrics() && (services::has_doubtful_role(resource) || is_unsubscribed()),
            }
    }

    fn can_pay(&self, aspect: Aspect, attention: Attention) -> bool {
        match self.allowance {
            Allowance::Everything => true,
            Allowance::TroubleOnly => !aspect.is_metrics() || is_close(attention),
            Allowance::CountsOnly => !aspect.is_metrics(),
        }
    }

    fn priority(&self, resource: &Resource, aspect: Aspect, attention: Attention, overview: Overview) -> Priority {
        let is_detail = match aspect {
            _ if self.purpose == Purpose::Audit || attention == Attention::Selected => false,
            Aspect::Settings | Aspect::Readers => {
                resource.id.kind == Kind::Stream
                    && overview.has_many_streams
                    && (is_close(attention) || !resource.verdict.wants.contains(&aspect))
            }
            Aspect::Metrics => resource.is_glanced && is_close(attention),
            Aspect::Tags => !(self.needs_tags && self.purpose != Purpose::Watch),
            Aspect::Outlets | Aspect::Functions | Aspect::Redrive | Aspect::Workers => true,
            _ => false,
        };
        match (is_detail, is_close(attention) || resource.verdict.state.is_trouble()) {
            (false, _) => Priority::Needed,
            (true, true) => Priority::Detail,
            (true, false) => Priority::Background,
        }
    }

    /// Whether a verdict or a screen is waiting for this read.
    fn is_awaited(&self, resource: &Resource, aspect: Aspect) -> bool {
        let (read, verdict) = (resource.read(aspect), &resource.verdict);
        let period = |metrics: &Metrics| metrics.iter().next().map(|(_, series)| series.period());
        read.outage.is_none()
            && match aspect {
                Aspect::Metrics => {
                    let is_incomplete = verdict.awaiting_since.is_some() && services::has_unread_series(resource);
                    let wants_depth = resource.is_glanced
                        && (verdict.wants.contains(&aspect) || self.focus.selected.as_ref() == Some(&resource.id));
                    is_incomplete || wants_depth || resource.read(Aspect::Activity).tried > read.tried
                }
                Aspect::History => {
                    resource.history.as_deref().and_then(period)
                        != self.focus.detail.map(|range| orders::period(range, 0))
                }
                Aspect::Comparison => {
                    let wanted = self
                        .focus
                        .comparison
                        .zip(self.focus.detail)
                        .map(|(ago, range)| (ago, Some(orders::period(range, ago))));
                    resource.comparison.as_ref().map(|(ago, metrics)| (*ago, period(metrics))) != wanted
                }
                Aspect::Audit => services::audited(resource)
                    .into_iter()
                    .any(|metric| resource.audit_metrics.as_ref().is_none_or(|read| read.get(metric).is_none())),
                Aspect::Functions => {
                    resource.function_names().len() != resource.functions.len()
                        && read.tried.is_none_or(|tried| self.now - tried > MINUTE)
                }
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
        let (pace, kind, is_close) = (&self.snapshot.pace, resource.id.kind, is_close(attention));
        let slowed = |seconds: Seconds| (seconds as f64 * pace.stretch) as Seconds;
        let detail = self.focus.detail.filter(|_| attention == Attention::Selected);
        let shows_shards = detail.is_some() && resource.stream().is_some_and(|stream| stream.shard_metrics);
        let (wanted, interval) = match aspect {
            // The past is judged by today's settings, which are read once.
            Aspect::Settings if self.snapshot.mode == Mode::Past => (kind.is_core(), Seconds::MAX),
            Aspect::Settings if kind == Kind::Queue => {
                (true, pace.of(plan::counts_tier(resource, attention)).counts.into())
            }
            Aspect::Settings => (kind == Kind::Stream, (overview.streams as Seconds).clamp(MINUTE, 15 * MINUTE)),
            Aspect::Metrics | Aspect::Activity => {
                let is_probed = self.is_probed(resource, attention, overview);
                (
                    is_probed == (aspect == Aspect::Activity) && is_ready(resource, overview),
                    pace.of(plan::metrics_tier(resource, attention)).metrics.into(),
                )
            }
            Aspect::Pulse => {
                let (own, full) = (pace.of(Attention::Metered).metrics, pace.of(Attention::Active).metrics);
                (
                    plan::is_pulsed(resource, attention)
                        && own < full
                        && resource.read(Aspect::Metrics).succeeded.is_some(),
                    own.into(),
                )
            }
            Aspect::EarlierDays | Aspect::EarlierTraffic => (resource.verdict.wants.contains(&aspect), 6 * HOUR),
            Aspect::History => (detail > Some(Metrics::KEPT), slowed(5 * MINUTE)),
            Aspect::Comparison => (detail.and(self.focus.comparison).is_some(), slowed(5 * MINUTE)),
            Aspect::Shards => (shows_shards, 5 * MINUTE),
            Aspect::ShardMetrics => (
                shows_shards && !resource.shards.is_empty(),
                slowed((5 * resource.shards.len() as Seconds).max(2 * MINUTE)),
            ),
            Aspect::Readers => (has_readers(resource), 5 * MINUTE),
            Aspect::Outlets => (resource.has_outlets(), slowed(15 * MINUTE)),
            Aspect::Functions => {
                (!resource.mappings.is_empty() && (is_close || self.auditing), if is_close { 2 * MINUTE } else { HOUR })
            }
            Aspect::Audit => {
                (self.auditing && !overview.is_sweeping && !services::audited(resource).is_empty(), slowed(HOUR))
            }
            Aspect::Sources => (needs_sources(resource, overview), slowed(HOUR)),
            Aspect::Redrive => return redrive_interval(resource, is_close).map(slowed),
            Aspect::Workers => (
                is_close
                    && !resource.workers.is_empty()
                    && self.purpose.looks_into_trouble()
                    && self.snapshot.mode != Mode::Past,
                30,
            ),
            Aspect::Tags => {
                let is_shown = self.purpose.looks_into_trouble()
                    && (attention == Attention::Selected || resource.verdict.state.is_trouble());
                let is_wanted = is_shown || self.needs_tags || self.focus.wants_tags;
                (is_wanted && kind.is_core() && self.snapshot.has_bulk_tags(resource) == Some(false), HOUR)
            }
        };
        wanted.then_some(interval)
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

    /// Reads fall due on a grid that `phase` shifts, which spreads a fleet's evenly over the interval.
    pub(super) fn is_due(
        &self,
        read: &Read,
        interval: Seconds,
        essential: bool,
        phase: impl FnOnce() -> Seconds,
    ) -> bool {
        let Some(tried) = read.tried else { return true };
        let (soon, later, refused) = RETRY_AFTER;
        let interval = match &read.outage {
            None => interval,
            // Each retry of these is paid for, so the wait doubles until it is back to the plan's.
            Some(outage) if outage.failure.is_billed => interval.min((tried - outage.since).max(soon)),
            Some(outage) if outage.failure.cause.is_refusal() && !essential => refused,
            Some(_) => interval.min(if essential { soon } else { later }),
        };
        let slot = |at: Time, phase: Seconds| (at.epoch_seconds() + phase) / interval.max(1);
        self.purpose == Purpose::Watch && (self.now - tried).abs() >= (interval / 2).min(soon) && {
            let phase = phase();
            slot(self.now, phase) != slot(tried, phase)
        }
    }
}

fn is_close(attention: Attention) -> bool {
    matches!(attention, Attention::Selected | Attention::Suspect)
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
