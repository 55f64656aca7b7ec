//! Which reads of a resource are due, worked out from the snapshot alone.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use strum::IntoEnumIterator;

use super::{
    budget::Allowance,
    plan,
    reads::ReadSpec,
    rest::{self, Rests},
    surveys::Overview,
};
use crate::model::{Aspect, Attention, Focus, MINUTE, Mode, Read, Resource, Seconds, Snapshot, Time};

/// Reads fall due in steps this long, so that they go out in batches.
pub const STEP: Seconds = 5;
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
    pub skips_trail: bool,
    pub allowance: Allowance,
    pub rests: &'a Rests,
}

impl Schedule<'_> {
    pub fn is_resting(&self, resource: &Resource) -> bool {
        !self.rests.is_empty()
            && rest::may_rest(resource)
            && self.rests.get(&resource.id).is_some_and(|&until| self.now < until)
    }

    /// The reads of a resource that are due.
    pub fn aspects(&self, resource: &Resource, overview: Overview) -> impl Iterator<Item = (Aspect, Priority)> {
        let attention = plan::attention(resource, self.focus);
        Aspect::iter().filter(move |&aspect| self.can_pay(aspect, attention)).filter_map(move |aspect| {
            let spec = self.spec(resource, aspect, attention, overview)?;
            // The past is stepped through a minute at a time, and whatever is not resting is read at each step.
            let is_next_step = self.snapshot.mode == Mode::Past
                && aspect == Aspect::Metrics
                && resource.read(aspect).tried < Some(self.now);
            let is_awaited = (spec.is_awaited || is_next_step) && resource.read(aspect).outage.is_none();
            let is_wanted = spec.serves_audit || self.purpose != Purpose::Audit;
            (is_wanted && (is_awaited || self.has_come_round(resource, aspect, spec.interval)))
                .then(|| (aspect, self.priority(resource, spec, attention)))
        })
    }

    fn has_come_round(&self, resource: &Resource, aspect: Aspect, interval: Seconds) -> bool {
        let mut read = resource.read(aspect);
        // A full read does the job of a probe or a pulse too.
        if matches!(aspect, Aspect::Activity | Aspect::Pulse) && resource.read(Aspect::Metrics).tried > read.tried {
            read = resource.read(Aspect::Metrics);
        }
        self.is_due(read, interval, aspect.is_essential(), || {
            let spread = spread(resource);
            // CloudWatch publishes by the minute, so a read just after one has begun is the freshest.
            if aspect.is_metrics() { spread * MINUTE - STEP } else { spread * STEP }
        })
    }

    /// Whether the first read of a resource's metrics may be of the last minutes only.
    pub fn may_glance(&self, overview: Overview) -> bool {
        overview.is_large && self.purpose != Purpose::Audit && self.snapshot.mode != Mode::Past
    }

    fn can_pay(&self, aspect: Aspect, attention: Attention) -> bool {
        match self.allowance {
            Allowance::Everything => true,
            Allowance::TroubleOnly => !aspect.is_metrics() || attention.is_close(),
            Allowance::CountsOnly => !aspect.is_metrics(),
        }
    }

    fn priority(&self, resource: &Resource, spec: ReadSpec, attention: Attention) -> Priority {
        if !spec.is_detail || self.purpose == Purpose::Audit || attention == Attention::Selected {
            Priority::Needed
        } else if attention.is_close() || resource.verdict.state.is_trouble() {
            Priority::Detail
        } else {
            Priority::Background
        }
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

/// A number that differs from one resource to the next, by which their reads are spread over time.
pub(super) fn spread(resource: &Resource) -> Seconds {
    (BuildHasherDefault::<DefaultHasher>::new().hash_one(&resource.id.name) % 1_000_000) as Seconds
}
