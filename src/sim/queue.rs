//! A queue, as cohorts of messages that wait, are leased, and are deleted, retried or dead-lettered.

use std::collections::VecDeque;

use fastrand::Rng;

use super::{Load, STEP, events, tape::Tape};
use crate::model::{Counts, HOUR, MINUTE, Mapping, Metric, QueueSettings, Seconds, Time};

const IN_FLIGHT_LIMIT: u64 = 120_000;
/// SQS stops publishing for a queue that has been empty and unused for this long, and takes this long to start again.
const SLEEPS_AFTER: Seconds = 6 * HOUR;
const WAKES_IN: Seconds = 5 * MINUTE;

/// Messages that were sent together and have fared alike.
#[derive(Clone, Copy)]
struct Cohort {
    sent_at: Time,
    count: u64,
    receives: u32,
    is_poison: bool,
    is_noisy: bool,
}

struct Lease {
    cohort: Cohort,
    until: Time,
    /// How many deletes end it: none for a failure, two for a job that was done twice.
    deletes: u64,
}

/// What a step works with.
pub struct Shift<'a> {
    pub now: Time,
    pub load: Load,
    pub settings: &'a QueueSettings,
    pub mapping: Option<&'a Mapping>,
    pub tape: &'a mut Tape,
    pub random: &'a mut Rng,
}

#[derive(Default)]
pub struct Queue {
    /// Quiet tenants' messages, then the noisy tenant's, which a fair queue serves last.
    lines: [VecDeque<Cohort>; 2],
    waiting: [u64; 2],
    leases: Vec<Lease>,
    /// Workers that are busy until a time.
    jobs: Vec<(Time, u64)>,
    /// The blocked FIFO group's messages.
    blocked: Option<Cohort>,
    /// Jobs shorter than a step that are in flight at any instant.
    brief: u64,
    /// Waiting messages that workers have taken, and have not begun or will never finish.
    taken: u64,
    /// Failed work that has been sent again, and when it can be received.
    delayed: Vec<(Time, Cohort)>,
    wakes_at: Time,
    /// Deletes in the last step.
    pub deleted: u64,
    last_used: Option<Time>,
    has_tenants: bool,
}

impl Queue {
    pub fn counts(&self) -> Counts {
        let blocked = self.blocked.map_or(0, |group| group.count);
        let leased: u64 = self.leases.iter().map(|lease| lease.cohort.count).sum();
        let taken = self.taken.min(self.waiting[0]);
        Counts::new(
            self.waiting[0] - taken + self.waiting[1] + blocked.saturating_sub(1),
            leased + taken + self.brief + blocked.min(1),
            self.delayed.iter().map(|(_, cohort)| cohort.count).sum(),
        )
    }

    pub fn accept(&mut self, now: Time, count: u64) {
        self.enqueue(Cohort { sent_at: now, count, receives: 0, is_poison: false, is_noisy: false });
    }

    /// Moves one step on, with `delivered` messages from upstream. Returns how many were dead-lettered.
    pub fn step(&mut self, shift: &mut Shift, delivered: u64) -> u64 {
        self.deleted = 0;
        let is_asleep = self.last_used.is_none_or(|at| shift.now - at > SLEEPS_AFTER);
        if shift.load.rate + shift.load.workers > 0.0 || delivered > 0 || !self.counts().is_empty() {
            self.last_used = Some(shift.now);
            if is_asleep {
                shift.tape.hide_for(WAKES_IN);
            }
        } else if is_asleep {
            return 0;
        }
        self.has_tenants |= shift.load.hot_rate > 0.0;
        self.produce(shift, delivered);
        let dead = self.end_leases(shift);
        self.consume(shift);
        shift.tape.count(Metric::Deleted, self.deleted as f64);
        self.publish(shift);
        dead
    }

    fn enqueue(&mut self, cohort: Cohort) {
        let line = usize::from(cohort.is_noisy);
        self.waiting[line] += cohort.count;
        match cohort {
            Cohort { count: 0, .. } => {}
            Cohort { receives: 1..3, .. } => self.lines[line].push_front(cohort),
            _ => self.lines[line].push_back(cohort),
        }
    }

    fn produce(&mut self, shift: &mut Shift, delivered: u64) {
        let Shift { now, load, .. } = *shift;
        let [mut plain, poison, noisy] =
            [load.rate, load.poison_rate, load.hot_rate].map(|rate| events(shift.random, rate * STEP as f64));
        plain += delivered;
        shift.tape.count(Metric::Sent, (plain + poison + noisy) as f64);
        let fresh = Cohort { sent_at: now, count: 0, receives: 0, is_poison: false, is_noisy: false };
        if load.is_blocked {
            let caught = events(shift.random, plain as f64 / load.groups).min(plain);
            self.blocked.get_or_insert(Cohort { count: 1, ..fresh }).count += caught;
            plain -= caught;
        } else if let Some(group) = self.blocked.take() {
            self.enqueue(Cohort { receives: 1, ..group });
        }
        for (_, due) in self.delayed.extract_if(.., |(until, _)| *until <= now).collect::<Vec<_>>() {
            self.enqueue(Cohort { sent_at: now, ..due });
        }
        self.enqueue(Cohort { count: plain, ..fresh });
        self.enqueue(Cohort { count: poison, is_poison: true, ..fresh });
        self.enqueue(Cohort { count: noisy, is_noisy: true, ..fresh });
    }

    fn end_leases(&mut self, shift: &Shift) -> u64 {
        self.jobs.retain(|&(until, _)| until > shift.now);
        let max_receives = shift.settings.redrive.as_ref().map_or(u32::MAX, |redrive| redrive.max_receives);
        let mut dead = 0;
        for Lease { cohort, deletes, .. } in
            self.leases.extract_if(.., |lease| lease.until <= shift.now).collect::<Vec<_>>()
        {
            match deletes {
                0 if cohort.receives >= max_receives => dead += cohort.count,
                0 => self.enqueue(cohort),
                _ => self.deleted += deletes * cohort.count,
            }
        }
        dead
    }

    fn consume(&mut self, shift: &mut Shift) {
        let load = shift.load;
        let cap = shift.mapping.and_then(|mapping| mapping.max_concurrency).map_or(f64::MAX, f64::from);
        let pollers =
            if load.is_off || load.is_hung || shift.now < self.wakes_at { 0.0 } else { load.workers.min(cap) };
        let groups = if shift.settings.fifo { load.groups - f64::from(load.is_blocked) } else { f64::MAX };
        let workers = pollers.min(groups).min(load.reserved_concurrency.map_or(f64::MAX, f64::from));
        let busy = self.jobs.iter().map(|&(_, count)| count).sum::<u64>() as f64;
        let turns = (STEP as f64 / load.job).max(1.0);
        let room = IN_FLIGHT_LIMIT.saturating_sub(self.counts().in_flight.unwrap_or(0));
        let capacity = (((workers - busy).max(0.0) * turns + shift.random.f64()) as u64).min(room);

        let started = self.receive(shift, capacity, Self::work);
        // Lambda goes on polling for a throttled function, and each refused delivery waits out its lease.
        let is_starved = load.reserved_concurrency.is_some_and(|reserved| f64::from(reserved) < pollers);
        let refusable = if is_starved { ((pollers - workers).min(5.0) * turns) as u64 } else { 0 };
        let throttled =
            self.receive(shift, refusable, |queue, shift, cohort| queue.lease(cohort, shift.lease_end(), 0));
        self.brief = if load.job < STEP as f64 { (started as f64 / turns).round() as u64 } else { 0 };

        let ahead = self.take_ahead(shift);
        if load.nap > 0 && started < capacity {
            self.wakes_at = shift.now + load.nap;
        }

        let retries_head = self.blocked.is_some_and(|head| {
            (shift.now - head.sent_at) % Seconds::from(shift.settings.visibility_timeout.max(1)) < STEP
        });
        shift
            .tape
            .count(Metric::Received, (started + throttled + ahead + u64::from(retries_head && pollers > 0.0)) as f64);
        let has_idle_pollers = pollers > 0.0 && (started < capacity || groups < pollers || room == 0);
        shift.tape.count(Metric::EmptyReceives, f64::from(has_idle_pollers));
        let running = if load.job < STEP as f64 { (started as f64 / turns).round() } else { busy + started as f64 };
        if let Some(Mapping { function, .. }) = shift.mapping.filter(|_| started + throttled > 0) {
            shift.tape.count(Metric::Invocations.of(function), started as f64);
            shift.tape.count(Metric::FunctionErrors.of(function), started as f64 * load.failing);
            shift.tape.count(Metric::FunctionThrottles.of(function), throttled as f64);
            shift.tape.gauge(Metric::Concurrency.of(function), running.min(workers));
            shift.tape.gauge(Metric::FunctionDuration.of(function), load.job * (1.0 + 0.2 * shift.random.f64()));
        }
    }

    /// Returns the receives of prefetched messages whose visibility timeout ran out before a worker was free.
    fn take_ahead(&mut self, shift: &mut Shift) -> u64 {
        let (load, timeout) = (shift.load, f64::from(shift.settings.visibility_timeout));
        self.taken = (load.workers * (load.prefetch + f64::from(load.is_hung))) as u64;
        let is_late = !load.is_hung && load.prefetch * load.job > timeout;
        let timed_out = if is_late { self.taken.min(self.waiting[0]) as f64 * STEP as f64 / timeout } else { 0.0 };
        events(shift.random, timed_out)
    }

    /// Hands up to `limit` messages to `handle`, and returns how many there were.
    fn receive(&mut self, shift: &mut Shift, limit: u64, handle: fn(&mut Self, &mut Shift, Cohort)) -> u64 {
        let mut taken = 0;
        for line in 0..2 {
            while let Some(front) = self.lines[line].front_mut().filter(|_| taken < limit) {
                let cohort = Cohort { count: front.count.min(limit - taken), receives: front.receives + 1, ..*front };
                front.count -= cohort.count;
                self.lines[line].pop_front_if(|front| front.count == 0);
                self.waiting[line] -= cohort.count;
                taken += cohort.count;
                handle(self, shift, cohort);
            }
        }
        taken
    }

    fn work(&mut self, shift: &mut Shift, cohort: Cohort) {
        let load = shift.load;
        let failed = if cohort.is_poison || load.failing >= 1.0 {
            cohort.count
        } else {
            events(shift.random, cohort.count as f64 * load.failing).min(cohort.count)
        };
        if let Some(delay) = load.resends_after.filter(|_| failed > 0) {
            self.delayed.push((shift.now + delay, Cohort { count: failed, receives: 0, ..cohort }));
            self.deleted += failed;
            shift.tape.count(Metric::Sent, failed as f64);
        } else {
            self.lease(Cohort { count: failed, ..cohort }, shift.lease_end(), 0);
        }
        let done = Cohort { count: cohort.count - failed, ..cohort };
        if load.countdown > 0 {
            self.lease(done, shift.now + load.countdown, 1);
            return;
        }
        if load.job < STEP as f64 {
            self.deleted += done.count;
            return;
        }
        let finish = shift.now + (load.job * (0.9 + 0.2 * shift.random.f64())).round() as Seconds;
        self.jobs.push((finish, cohort.count));
        match cohort.receives {
            _ if finish <= shift.lease_end() || load.renews_leases => self.lease(done, finish, 1),
            1 => self.lease(done, shift.lease_end(), 0),
            _ => self.lease(done, shift.now + (finish - shift.lease_end()).min(shift.lease_end() - shift.now), 2),
        }
    }

    fn lease(&mut self, cohort: Cohort, until: Time, deletes: u64) {
        self.leases.extend((cohort.count > 0).then_some(Lease { cohort, until, deletes }));
    }

    fn publish(&mut self, shift: &mut Shift) {
        let (now, fifo, counts) = (shift.now, shift.settings.fifo, self.counts());
        let in_flight = counts.in_flight.unwrap_or(0) as f64;
        let Some(minute) = shift.tape.sampled_minute() else { return };
        let mut sample = |metric: Metric, level: f64| shift.tape.sample(metric, minute, level);
        sample(Metric::Visible, counts.visible.unwrap_or(0) as f64);
        sample(Metric::InFlight, in_flight);
        sample(Metric::Delayed, counts.delayed.unwrap_or(0) as f64);
        for (line, waiting) in self.lines.iter_mut().zip(&mut self.waiting) {
            line.retain(|cohort| now - cohort.sent_at < shift.settings.retention.into());
            *waiting = line.iter().map(|cohort| cohort.count).sum();
        }
        let held =
            || self.lines.iter().flatten().chain(self.leases.iter().map(|lease| &lease.cohort)).chain(&self.blocked);
        let briefest = if self.deleted > 0 { shift.load.job.min(STEP as f64).ceil() } else { 0.0 };
        // A standard queue leaves out of its age what has been received three times.
        let oldest = |noisy: bool| {
            let counted = held().filter(|cohort| (fifo || cohort.receives < 3) && (noisy || !cohort.is_noisy));
            counted.map(|cohort| (now - cohort.sent_at) as f64).fold(briefest, f64::max)
        };
        sample(Metric::OldestAge, oldest(true));
        if fifo {
            sample(Metric::BusyGroups, in_flight.min(shift.load.groups));
        } else if self.has_tenants {
            sample(Metric::NoisyGroups, f64::from(self.waiting[1] >= 30));
            sample(Metric::QuietAge, oldest(false));
            sample(Metric::QuietVisible, self.waiting[0] as f64);
        }
    }
}

impl Shift<'_> {
    fn lease_end(&self) -> Time {
        self.now + Seconds::from(self.settings.visibility_timeout)
    }
}
