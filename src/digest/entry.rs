//! A resource as a row: with the dead-letter queues that are its alone, and the words that sum it up.

use std::{cmp::Reverse, sync::Arc};

use crate::{
    model::{
        Cover, DAY, Finding, Freshness, Healthy, MINUTE, Quiet, Remedy, Resource, Rule, Seconds, Severity, Signal,
        Snapshot, State, Time, Trend,
        units::{count, duration, percent, roughly},
    },
    services,
};

/// The share of the in-flight limit at which it has been reached. The count is approximate.
const AT_THE_LIMIT: f64 = 0.99;

#[derive(Clone)]
pub struct Entry {
    pub resource: Arc<Resource>,
    pub dlqs: Vec<Arc<Resource>>,
    /// Whether this is a DLQ that is shown on its source's row.
    pub is_folded: bool,
    pub is_in_scope: bool,
    /// An index into the snapshot's incidents.
    pub incident: Option<usize>,
    pub state: State,
}

/// A finding, with the resource that it is about.
#[derive(Clone, Copy)]
pub struct Cited<'a> {
    pub resource: &'a Resource,
    pub finding: &'a Finding,
}

impl Cited<'_> {
    /// Whether it only says again what an earlier finding on the same thing has said.
    fn echoes(self, earlier: Self) -> bool {
        let (own, other) = (self.finding, earlier.finding);
        self.resource.id == earlier.resource.id
            && (&own.part, own.symptom) == (&other.part, other.symptom)
            && !own.is_cause()
            && own.severity <= other.severity
    }
}

/// A DLQ with several sources keeps a row, so that its trouble still appears only once.
fn folds(dlq: &Resource, snapshot: &Snapshot) -> bool {
    let mut sources = dlq.dead_letter_sources();
    let only = sources.next().filter(|_| sources.next().is_none()).and_then(|source| snapshot.get(source));
    dlq.is_dead_letter_queue() && only.is_some_and(|source| !source.is_dead_letter_queue())
}

impl Entry {
    pub(super) fn new(resource: &Arc<Resource>, snapshot: &Snapshot) -> Self {
        let dlqs = resource.dead_letter_queues().filter_map(|dlq| snapshot.resources.get(dlq));
        let dlqs: Vec<_> = dlqs.filter(|dlq| folds(dlq, snapshot)).cloned().collect();
        let state = dlqs.iter().map(|dlq| dlq.verdict.state).fold(resource.verdict.state, State::max);
        Self {
            resource: Arc::clone(resource),
            dlqs,
            is_folded: folds(resource, snapshot),
            is_in_scope: true,
            incident: None,
            state,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Resource> {
        std::iter::once(&self.resource).chain(&self.dlqs).map(Arc::as_ref)
    }

    pub fn findings(&self) -> impl Iterator<Item = Cited<'_>> {
        self.members()
            .flat_map(|resource| resource.verdict.findings.iter().map(move |finding| Cited { resource, finding }))
    }

    pub fn alerts(&self) -> impl Iterator<Item = Cited<'_>> {
        self.findings().filter(|cited| cited.finding.severity > Severity::Info)
    }

    /// The finding that best says what is wrong.
    pub fn headline(&self) -> Option<Cited<'_>> {
        let members = self.members().filter(|it| !(it.verdict.is_chore && self.pending().is_some()));
        let headlines = members.filter_map(|resource| Some(Cited { resource, finding: resource.verdict.headline()? }));
        headlines.min_by_key(|cited| (!cited.finding.is_alert(), cited.finding.rule != Rule::NoData))
    }

    /// The findings that each say something new, the headline first, and those that only echo one of them.
    pub fn told(&self) -> (Vec<Cited<'_>>, Vec<Cited<'_>>) {
        let headline = self.headline();
        let (mut told, mut echoes) = (Vec::from_iter(headline), Vec::new());
        for cited in
            self.findings().filter(|cited| headline.is_none_or(|first| !std::ptr::eq(first.finding, cited.finding)))
        {
            if told.iter().any(|earlier| cited.echoes(*earlier)) {
                echoes.push(cited);
            } else {
                told.push(cited);
            }
        }
        (told, echoes)
    }

    /// What looks odd and is not yet sure, if nothing worse stands.
    pub fn pending(&self) -> Option<&Finding> {
        self.resource.verdict.pending.first().filter(|_| {
            self.resource.verdict.state < State::Unknown
                && (self.state < State::Unknown || self.dlqs.iter().all(|dlq| dlq.verdict.is_chore))
        })
    }

    /// Its state in four letters.
    pub fn badge(&self) -> &'static str {
        if self.pending().is_some() { "pend" } else { self.state.badge() }
    }

    /// The member whose dead letters are being moved back.
    pub fn redriving(&self) -> Option<&Resource> {
        self.members().find(|member| member.redrive.is_some())
    }

    /// What to do first. Data that is about to expire comes before the cause.
    pub fn advice(&self) -> Option<String> {
        let headline = self.headline()?.finding;
        let is_urgent = |finding: &Finding| {
            finding.severity == Severity::Critical && finding.remedy == Some(Remedy::RaiseRetention)
        };
        if headline.is_past() && !self.resource.verdict.alerts().any(is_urgent) {
            return Some(
                if self.resource.verdict.is_recovering() {
                    "Let it drain; the alert clears once it has caught up."
                } else {
                    "Nothing new is wrong; the alert clears on evidence of health."
                }
                .into(),
            );
        }
        let comes_first = !is_urgent(headline) && self.resource.verdict.alerts().any(is_urgent);
        Some(format!("{}{}", if comes_first { "Raise retention now. " } else { "" }, headline.advice))
    }

    pub fn is_clearing(&self) -> bool {
        self.state.is_trouble() && self.alerts().all(|it| it.finding.is_clearing())
    }

    pub fn is_loading(&self) -> bool {
        self.state == State::Unknown && self.headline().is_none()
    }

    /// Whether all that is wrong with it is old and still.
    pub fn is_chore(&self) -> bool {
        let is_at_rest =
            |it: &Resource| it.verdict.is_chore || (it.verdict.state < State::Unknown && it.verdict.pending.is_empty());
        self.state.is_trouble() && self.members().all(is_at_rest)
    }

    /// What keeps all of its alerts quiet or, if it has none, the silence that it is under.
    pub fn cover(&self, of: impl Fn(&Resource, &Finding) -> Option<Cover>, quiet: &Quiet) -> Option<Cover> {
        if self.state.is_trouble() {
            Cover::of_all(self.alerts().map(|it| of(it.resource, it.finding)))
        } else {
            quiet.silence(&self.resource.id, None)
        }
    }

    /// Sorts the worst first: by state, then by how soon data is lost, then by whether there is anything to say.
    /// Chores come after all live trouble.
    pub fn rank(&self, now: Time) -> (Reverse<State>, Seconds, [bool; 3]) {
        let is_chore = self.is_chore();
        let state = match self.state {
            _ if self.is_loading() => State::Idle,
            _ if is_chore => State::Ok,
            state => state,
        };
        (
            Reverse(state),
            self.loss_in(now).filter(|_| !is_chore).map_or(DAY, |left| left / 600 * 600),
            [self.pending().is_none(), !is_chore, self.resource.verdict.healthy.is_none()],
        )
    }

    /// The time to the first loss, if it is within a day.
    pub fn loss_in(&self, now: Time) -> Option<Seconds> {
        let losses = self.members().filter(|member| member.verdict.state.is_trouble());
        losses
            .filter_map(|member| member.verdict.forecast.first_loss_at)
            .min()
            .map(|at| at.since(now))
            .filter(|&left| left < DAY)
    }

    /// The verdict in two or three words.
    pub fn words(&self) -> String {
        let Some(Cited { resource, finding }) = self.headline() else {
            let verdict = &self.resource.verdict;
            let plain = if self.is_loading() { "loading" } else { "" };
            return self
                .pending()
                .map(|pending| pending.rule.words() + "?")
                .or(verdict.healthy.map(Healthy::words))
                .unwrap_or(plain.into());
        };
        let outage = || resource.reads.iter().find_map(|read| read.outage.as_ref());
        match finding.rule {
            Rule::NoData => match outage() {
                Some(outage) => outage.failure.cause.words().into(),
                None if resource.verdict.counts_freshness == Freshness::Stale => "stale".into(),
                None => "no metrics".into(),
            },
            _ if resource.verdict.is_recovering_from(finding) => "recovering".into(),
            Rule::DlqFilling | Rule::DlqDepth if resource.redrive.is_some() => {
                if services::returned_letters(resource) > 0.0 { "letters come back" } else { "redriving" }.into()
            }
            Rule::DlqFilling => format!("DLQ +{} in 15m", count(resource.verdict.vitals.arrivals.unwrap_or(0.0))),
            Rule::DlqDepth => format!("DLQ holds {}", count(resource.waiting().unwrap_or(0.0))),
            rule => rule.words(),
        }
    }

    /// What happens next, in two words that fit eleven columns.
    pub fn outlook(&self, now: Time) -> String {
        let verdict = &self.resource.verdict;
        let direction = match verdict.vitals.trend {
            Trend::Growing => "worsening",
            Trend::Steady => "steady",
            Trend::Draining => "draining",
        };
        let ceiling = verdict.forecast.ceiling_at.filter(|&at| at > now);
        let done = verdict.forecast.drained_at.or_else(|| self.redriving()?.verdict.forecast.drained_at);
        match (self.loss_in(now), ceiling, done) {
            _ if self.is_clearing() => "clearing".into(),
            _ if verdict.is_unseen() => String::new(),
            (Some(0), ..) => "losing data".into(),
            _ if verdict.gauge(Signal::InFlight).is_some_and(|share| share.value >= Some(AT_THE_LIMIT)) => {
                "at limit".into()
            }
            (Some(left), _, Some(at)) if at - now < left => format!("done {}", roughly(at.since(now))),
            (Some(left), ..) => format!("loss {}", roughly(left)),
            (_, Some(at), _) => format!("full {}", roughly(at - now)),
            (.., Some(at)) => format!("done {}", roughly(at.since(now))),
            _ if let Some(quiet) = self.no_dead_letter_for(now) => format!("none in {}", duration(quiet)),
            _ if verdict.state.is_trouble() => direction.into(),
            _ => self.recovered(now).map(|ago| format!("ok for {}", duration(ago))).unwrap_or_default(),
        }
    }

    /// How long it is since the last of a run of dead letters, if they are all that is wrong and seem to have stopped.
    fn no_dead_letter_for(&self, now: Time) -> Option<Seconds> {
        let filling = || self.members().filter(|it| it.verdict.finding(Rule::DlqFilling).is_some());
        let lasts: Vec<Time> = filling().map(|it| it.verdict.vitals.last_arrival).collect::<Option<_>>()?;
        let is_all = self.alerts().all(|it| it.resource.is_dead_letter_queue());
        Some(now.since(lasts.into_iter().max()?)).filter(|&quiet| quiet >= MINUTE && is_all)
    }

    /// How long ago it left trouble, for half an hour after.
    pub fn recovered(&self, now: Time) -> Option<Seconds> {
        let at = self.members().filter_map(|member| member.verdict.recovered_at).max()?;
        Some(now.since(at)).filter(|&ago| ago <= 1800 && self.state < State::Unknown)
    }

    /// The one figure that best measures the trouble, and what it is.
    pub fn key_figure(&self, now: Time) -> (String, &'static str) {
        let Some(Cited { resource, finding }) = self.headline() else { return ("?".into(), "loading") };
        let vitals = &resource.verdict.vitals;
        let gauge = |signal| resource.verdict.gauge(signal).and_then(|gauge| gauge.value);
        let figure = match finding.rule {
            Rule::NoData => return (duration(now - finding.since), "unseen"),
            Rule::DlqFilling | Rule::DlqDepth | Rule::DlqExpiring => {
                resource.waiting().map(|depth| (count(depth.max(vitals.arrivals.unwrap_or(0.0))), "dead letters"))
            }
            Rule::NotDeleting | Rule::RetryChurn | Rule::Divergence => {
                gauge(Signal::Divergence).map(|share| (percent(share), "not deleted"))
            }
            Rule::InflightCeiling | Rule::InFlight => {
                gauge(Signal::InFlight).map(|share| (percent(share), "of the limit"))
            }
            _ if resource.id.kind.is_stream() => {
                vitals.age.filter(|&lag| lag >= 60.0).map(|lag| (duration(lag as Seconds), "behind"))
            }
            _ => vitals.age.filter(|&age| age >= 60.0).map(|age| (duration(age as Seconds), "oldest message")),
        };
        figure.unwrap_or_else(|| (duration(now - finding.since), "so far"))
    }
}
