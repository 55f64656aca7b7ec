//! The state of a queue now. This is the only code that sets live replies against CloudWatch's minutes.
//!
//! A queue conserves messages. The counters say exactly what came and went until about two minutes ago, and the
//! replies say roughly what the backlog has done since.

use super::{
    published::{Flow, JOBS_IN_FLIGHT, LATEST, Published, RECENT},
    routine::{Routine, pile_level},
};
use crate::{
    model::{Sample, Samples, Seconds, Time, Trend},
    rules::Case,
    signals::{DEVIATIONS, Live, MINUTE, Measure, Minutes, Slope, Span},
};

/// A gauge's one sample can be from this many seconds into its minute.
const SAMPLED_BY: Seconds = 40;
/// The most minutes since the onset that are compared with the usual ones.
const EVIDENCE_MINUTES: usize = 3;
/// Replies must show nothing in flight for this many seconds before that is believed.
const UNTAKEN: f64 = 25.0;
/// Work in flight is back to usual within this many times its usual level, and this many more.
const SETTLED_TIMES: f64 = 1.5;
const SETTLED_MESSAGES: f64 = 5.0;
/// A pile must be this many times its routine peak.
const OVER_ROUTINE: f64 = 1.5;
/// With no slope, a reply has left CloudWatch's course if it is off by this many messages, and by this share.
const OFF_COURSE_MESSAGES: f64 = 50.0;
const OFF_COURSE_SHARE: f64 = 0.1;
/// A gauge has surely fallen if it is under this share of the one before.
const FALLEN_TO: f64 = 0.25;
/// Deliveries mostly fail if under this share of them are deleted.
const MOSTLY_FAILING: f64 = 0.5;
/// Counters that differ by under this share of the sends are level.
const LEVEL_WITHIN: f64 = 0.05;

/// Rates are per second, and times are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub waiting: Measure,
    pub in_flight: Measure,
    /// In flight or delayed.
    pub held: Measure,
    /// The change in messages waiting and in flight, and which way that surely is.
    pub net: Measure,
    pub trend: Trend,
    pub arriving: Measure,
    pub received: Measure,
    pub deleted: Measure,
    /// For how long more than is calm has waited; has done so with no sure fall; and with no consumer at work.
    pub backlog_for: Measure,
    pub rising_for: Measure,
    pub stalled_for: Measure,
    /// The most that work alone holds in flight or delayed, and for how long there has been more.
    pub pile_level: Measure,
    pub pile_for: Measure,
    /// How long the oldest message has waited for a consumer.
    pub wait: Measure,
    /// The age of a message that is old for another reason, such as a retry or a long job. Zero if there is none.
    pub held_age: Measure,
    /// Whether the old messages in CloudWatch's last minutes have since gone.
    pub has_cleared: bool,
    /// When the trouble began, or now if there is none.
    pub onset: Time,
    /// The whole minutes that show how things stand since then, or since consumers came back.
    pub evidence: Flow,
    /// The newest such minute. It may still be short of counts, so it gives only ratios and lower bounds.
    pub newest: Flow,
}

struct Sources<'a> {
    case: Case<'a>,
    live: Live<'a>,
    published: &'a Published<'a>,
    routine: &'a Routine<'a>,
}

impl Estimate {
    pub fn of(case: Case, published: &Published, routine: &Routine) -> Self {
        let sources = Sources { case, live: case.live(), published, routine };
        let arriving = published.rate(&published.sent);
        let slope = sources.live.slope(arriving.unwrap_or(0.0)).or_else(|| sources.published_slope());
        let trend = slope.map_or(Trend::Steady, Slope::trend);
        let reply = sources.live.freshest(trend);
        let count = |live: fn(&Sample) -> f64, series: &Minutes| {
            Measure::from(reply.map(live)).or(series.recent(RECENT).latest())
        };
        let counted = Self {
            waiting: count(|reply| reply.waiting.into(), &published.visible),
            in_flight: count(|reply| reply.in_flight.into(), &published.in_flight),
            held: count(Sample::held, &published.held),
            net: slope.map(|slope| slope.rate).into(),
            trend,
            arriving,
            ..Self::default()
        };
        counted.with_spells(&sources).with_rates(&sources, slope.map_or(0.0, |it| it.doubt)).with_ages(&sources)
    }

    /// The oldest message's age.
    pub fn age(&self) -> Measure {
        self.held_age.raised_to(self.wait)
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog_for.above(0.0).is_yes()
    }

    pub fn has_pile(&self) -> bool {
        self.pile_for.above(0.0).is_yes()
    }

    fn with_spells(self, sources: &Sources) -> Self {
        let Sources { case: Case { now, .. }, live, published, routine } = *sources;
        let ago = |at: Time| now.since(at) as f64;
        let traffic = self.arriving.raised_to(routine.usual.sent);
        // With no metrics, it is calm to have as many waiting as the consumers take in one turn.
        let calm = routine.calm.or(traffic.map(|_| 0.0)).or(self.in_flight);
        let backlog_for = sources.time_over(|it| it.waiting.into(), self.waiting, calm, &published.visible, traffic);
        let began = now - backlog_for.unwrap_or(0.0) as Seconds;
        let fell_at = live.fell_at(began).max(sources.published_fall());
        let rising_for = backlog_for.capped_at(fell_at.map(ago));

        let replies = live.after(began);
        let taken_at = replies.iter().rfind(|reply| reply.in_flight > 0).map(|reply| reply.at);
        let is_untaken = taken_at.is_none_or(|at| ago(at) >= UNTAKEN) && self.trend != Trend::Draining;
        // A consumer was at work no later than its last reply, and perhaps as much earlier as that reply was old.
        let untaken_for = Measure::from(taken_at.map(|at| ago(at - Samples::STALEST)));
        let received_at = published.received.timed().rfind(|&(_, count)| count > 0.0).map(|(at, _)| ago(at));
        // Short jobs never show in flight. But if nothing had been taken, all that arrived would still be waiting.
        let kept_for = self.time_to_arrive(self.waiting.map(|it| it + DEVIATIONS * it.sqrt()), sources);
        let stalled_for = rising_for.capped_at(untaken_for).capped_at(received_at).capped_at(kept_for);
        let stalled_for = if is_untaken { stalled_for } else { Measure::ZERO };

        let hold = (routine.usual.held / routine.usual.received).or(routine.job);
        let minutes_held = (hold * JOBS_IN_FLIGHT / MINUTE).unwrap_or(0.0) as usize;
        let latest =
            |series: &Minutes| Measure::from(series.recent(minutes_held.saturating_add(LATEST)).peak()) / MINUTE;
        let busiest = routine.usual.sent.raised_to(latest(&published.sent)).raised_to(latest(&published.deleted));
        let mut pile_level = pile_level(busiest, hold).raised_to(self.waiting);
        if self.held.above(pile_level).is_yes() {
            pile_level = pile_level.raised_to(OVER_ROUTINE * routine.peaks(published).held);
        }
        let pile_for = sources.time_over(Sample::held, self.held, pile_level, &published.held, traffic);

        let live_onset = now - backlog_for.or(0.0).raised_to(pile_for).unwrap_or(0.0) as Seconds;
        let onset = routine.onset.map_or(live_onset, |onset| onset.min(live_onset));
        let from = sources.resumed_at(replies).filter(|_| !is_untaken).unwrap_or(onset);
        let from = if onset == now { Time::default() } else { from };
        let newest_end = published.sent.back(published.sent.run(f64::is_nan).min(1));
        Self {
            backlog_for,
            rising_for,
            stalled_for,
            pile_level,
            pile_for,
            onset,
            evidence: published.flow(from, published.frame.end, EVIDENCE_MINUTES),
            newest: published.flow(from, newest_end, 1),
            ..self
        }
    }

    /// The counters stand wherever they show the present state. Until they do, what is not piling up is leaving.
    fn with_rates(self, sources: &Sources, doubt: f64) -> Self {
        let published = sources.published;
        let is_troubled = self.has_backlog() || self.has_pile();
        let evidence = if is_troubled { self.evidence } else { Flow::default() };
        let received = evidence.received.or(published.rate(&published.received));
        let deleted = evidence.deleted.or(published.rate(&published.deleted));
        let arriving = evidence.sent.or(self.arriving);
        let leaving = arriving - self.net;
        let is_current = evidence.minutes > 0;
        let rates = |arriving, received, deleted| Self { arriving, received, deleted, ..self };
        match self.trend {
            _ if self.stalled_for.at_least(UNTAKEN).is_yes() => rates(arriving, received * 0.0, deleted * 0.0),
            Trend::Growing if is_troubled && leaving.below(-DEVIATIONS * doubt).is_yes() => {
                rates(self.net + deleted, received, deleted)
            }
            Trend::Growing if is_troubled && !is_current => {
                let deleted = if leaving.above(doubt).is_yes() { deleted.capped_at(leaving) } else { deleted * 0.0 };
                rates(arriving, if self.has_pile() { received } else { deleted }, deleted)
            }
            Trend::Draining if self.has_backlog() && deleted.at_most(arriving).is_yes() && sources.is_worked() => {
                rates(arriving, received.raised_to(leaving), leaving)
            }
            // What a backlog that has gone left in the counters is over.
            _ if !is_troubled && sources.routine.onset.is_some() && sources.is_settled(&self) => {
                rates(arriving, arriving, arriving)
            }
            _ => rates(arriving, received, deleted),
        }
    }

    fn with_ages(self, sources: &Sources) -> Self {
        let Sources { case: Case { now, .. }, live, published, .. } = *sources;
        let newest = published.age.timed().next_back().filter(|&(at, _)| published.age.minutes_since(at) <= RECENT);
        let Some((sampled_at, age)) = newest else {
            return Self { wait: self.backlog_for.map(|_| 0.0).raised_to(self.rising_for), ..self };
        };
        let waited = published.wait.latest();
        // One empty reply proves nothing: a queue in use can give one.
        let since = live.after(sampled_at + SAMPLED_BY);
        let was_emptied = since.array_windows().any(|[a, b]| a.backlog() + b.backlog() == 0.0)
            || matches!(since, [only] if only.backlog() == 0.0);
        let has_drained = waited >= age && age > 0.0 && !self.has_backlog() && sources.is_settled(&self);
        let has_cleared = was_emptied || (has_drained && !since.is_empty());
        let has_aged = self.trend == Trend::Growing || self.stalled_for.above(0.0).is_yes();
        let oldest_possible = age + if has_aged { now.since(sampled_at) as f64 } else { 0.0 };
        let wait = self.time_to_arrive(self.waiting, sources).capped_at(self.backlog_for).capped_at(oldest_possible);
        let wait = wait.raised_to(self.stalled_for);
        // A gauge is evidence for as long as the backlog that it sampled has not fallen.
        let stands = self.has_backlog()
            && self.trend != Trend::Draining
            && self.rising_for.at_least(now.since(sampled_at) as f64).is_yes();
        Self {
            wait: if stands && waited >= age { wait.raised_to(age) } else { wait },
            held_age: if has_cleared || waited >= age { Measure::ZERO } else { age.into() },
            has_cleared,
            ..self
        }
    }

    /// How far back the sends must be added up to equal `messages`. Infinite if all that are known fall short.
    fn time_to_arrive(&self, messages: Measure, sources: &Sources) -> Measure {
        let published = sources.published;
        let unpublished = sources.case.now.since(published.frame.end) as f64;
        let minutes = published.whole(&published.sent).points().rev().map(|sent| (MINUTE, sent));
        let mut stretches = [(unpublished, self.arriving.unwrap_or(0.0) * unpublished)].into_iter().chain(minutes);
        messages.map(|mut left| {
            let mut seconds = 0.0;
            while left > 0.0 {
                let Some((length, sent)) = stretches.next() else { return f64::INFINITY };
                seconds += length * (left / sent).min(1.0);
                left -= sent;
            }
            seconds
        })
    }
}

impl Sources<'_> {
    /// For how long a count has been over a level. The replies and gauges bound that, and within their bounds it is
    /// as long as the count took to build up.
    fn time_over(
        &self,
        count: fn(&Sample) -> f64,
        now: Measure,
        level: Measure,
        gauges: &Minutes,
        traffic: Measure,
    ) -> Measure {
        let (Some(size), Some(level)) = (now.get(), level.get()) else { return Measure::UNKNOWN };
        if size <= level {
            return Measure::ZERO;
        }
        let ago = |at: Time| self.case.now.since(at) as f64;
        let spell = self.live.spell(|reply| count(reply) > level);
        let mut at_least = spell.map_or(0.0, |spell| spell.at_least);
        let at_most = spell.and_then(|spell| spell.at_most).unwrap_or_else(|| {
            let first_over = gauges.timed().rev().take_while(|&(_, gauge)| gauge > level).last();
            at_least = at_least.max(first_over.map_or(0.0, |(at, _)| ago(at + SAMPLED_BY)));
            let last_under = gauges.timed().rfind(|&(_, gauge)| gauge <= level);
            last_under.map_or(if first_over.is_some() { f64::INFINITY } else { at_least }, |(at, _)| ago(at))
        });
        // A chance cluster of arrivals is no wait. And a count that was seen at all has stood for a moment.
        let built = (Measure::from(size - size.sqrt()) / traffic).unwrap_or(0.0);
        // With no traffic and no gauge from before it, only the oldest message's age says when it began.
        let age = self.published.age.timed().next_back().map_or(0.0, |(at, age)| age + ago(at));
        let estimate = Some(built.min(at_most)).filter(|seconds| seconds.is_finite()).unwrap_or(age);
        estimate.max(at_least).max(1.0).into()
    }

    /// The last minute in which CloudWatch shows that most of a backlog had gone.
    fn published_fall(&self) -> Option<Time> {
        let gauges: Vec<_> = self.published.visible.timed().collect();
        let has_fallen =
            |[(_, before), (_, after)]: &&[(Time, f64); 2]| *after < FALLEN_TO * (before - OFF_COURSE_MESSAGES);
        gauges.array_windows().rfind(has_fallen).map(|[(at, _), _]| *at)
    }

    /// When consumers came back, if they were away during a backlog whose `replies` these are.
    fn resumed_at(&self, replies: &[Sample]) -> Option<Time> {
        let is_away = |run: &&[Sample]| matches!(run, [first, .., last] if first.in_flight == 0 && (last.at - first.at) as f64 >= UNTAKEN);
        let away = replies.chunk_by(|a, b| (a.in_flight == 0) == (b.in_flight == 0)).rfind(is_away);
        let is_unpublished = self.published.in_flight.or_higher(&self.published.polls).recent(LATEST).peak() == 0.0;
        away.and_then(|run| Some(run.last()?.at)).or(is_unpublished.then_some(self.case.now))
    }

    /// Whether a fall can be the consumers' work. Letters that go to a DLQ or expire lower a backlog too.
    fn is_worked(&self) -> bool {
        let has_dlq = self.case.resource.queue().is_some_and(|queue| queue.redrive.is_some());
        let is_failing = self.published.deleted.latest() < MOSTLY_FAILING * self.published.received.latest();
        self.live.after(self.case.now - Samples::STALEST).iter().any(|reply| reply.in_flight > 0)
            && !(has_dlq && is_failing)
    }

    fn is_settled(&self, estimate: &Estimate) -> bool {
        let usual = self.routine.usual.in_flight.or(0.0) * SETTLED_TIMES + SETTLED_MESSAGES;
        self.live.latest().is_some() && estimate.in_flight.at_most(usual).is_yes()
    }

    /// Until the replies span a minute, the slope is CloudWatch's, unless the latest reply has left that course.
    fn published_slope(&self) -> Option<Slope> {
        let published = self.published;
        let backlog = published.visible.with(&published.in_flight, |waiting, in_flight| waiting + in_flight);
        let (sampled_at, sampled) = backlog.timed().next_back()?;
        let sent = published.rate(&published.sent).get()?;
        let counted = sent - published.rate(&published.deleted).get()?;
        let latest = self.live.latest().map_or(sampled, Sample::backlog);
        let elapsed = self.case.now.since(sampled_at) as f64;
        let doubt = LEVEL_WITHIN * sent + 1.0 / elapsed;
        let course = [sampled, sampled + counted * (elapsed + Samples::STALEST as f64)];
        let margin = OFF_COURSE_MESSAGES.max(OFF_COURSE_SHARE * sampled);
        if !(course.low() - margin..=course.peak() + margin).contains(&latest) {
            return Some(Slope { rate: (latest - sampled) / elapsed, doubt });
        }
        // Moves to a DLQ are in no counter, and work that is done twice is deleted twice, so the gauges must agree.
        let agrees = counted * (latest - backlog.recent(RECENT).points().next()?) > 0.0;
        Some(Slope { rate: if agrees { counted } else { 0.0 }, doubt })
    }
}
