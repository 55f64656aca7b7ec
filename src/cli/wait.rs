//! `wait`: holds a deploy script until its queues are drained or healthy.

use std::{
    io::{IsTerminal, stderr},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, bail, ensure};

use tokio::time::Instant;

use super::{Context, Progress, args::Goal, complain, connect, targets::Wanted};
use crate::{
    app::{Command, Session, with_runtime},
    collect::Purpose,
    digest::Digest,
    model::{
        Aspect, Fault, Focus, Freshness, Healthy, Kind, MINUTE, Resource, Seconds, Snapshot, State, Target, Time,
        units::{count, duration, roughly},
    },
};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(30);
/// For how long reads may fail before the wait is given up as blind: those that AWS refuses, and any others.
const PATIENCE: (Seconds, Seconds) = (5, 2 * MINUTE);
/// How often a line of progress is written where there is no terminal to redraw it on.
const LINE_EVERY: Seconds = 30;

/// Where things stand against the goal.
enum Standing {
    Loading,
    Blind,
    Short(String),
    /// It held when everything was last read, which was no earlier than this.
    Met(Time),
}

pub fn run(context: &Context, goal: Goal, lasting: Seconds) -> Result<ExitCode> {
    ensure!(context.options.at.is_none(), "the past does not change, so it cannot be waited for");
    let achieved = if goal == Goal::Drained { "drained" } else { "healthy" };
    with_runtime(async {
        let deadline = Instant::now() + context.options.timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs_f64);
        let (wanted, setup) = (Wanted::of(context)?, connect::open(context, 1).await?.setup);
        let sinks = connect::recorder(context, &setup, None, connect::complaining())?.into_iter().collect();
        let mut session = Session::new(setup, Purpose::Watch, sinks);
        session.obey(Command::Focus(Focus { is_on_everything: true, ..Focus::default() }));
        let (mut progress, mut met_since, mut is_blind) =
            (Commentary { progress: Progress::new(), words: String::new(), last_line: None }, None, true);
        while tokio::time::timeout_at(deadline, session.step()).await.is_ok() {
            let snapshot = session.snapshot();
            let standing = standing(snapshot, &wanted, goal)?;
            is_blind = matches!(standing, Standing::Loading | Standing::Blind);
            met_since = met_since.or(Some(snapshot.now)).filter(|_| matches!(standing, Standing::Met(_)));
            let words = match (standing, met_since) {
                (Standing::Met(read), Some(since)) if read - since > lasting => {
                    return Ok(progress.finish(&format!("{achieved} for {}", duration(lasting)), 0));
                }
                (Standing::Met(_), since) => format!(
                    "{achieved} for {} of {}",
                    duration(since.map_or(0, |since| snapshot.now - since)),
                    duration(lasting)
                ),
                (Standing::Short(words), _) => words,
                (Standing::Blind, _) => blindness(snapshot)?,
                (Standing::Loading, _) => continue,
            };
            progress.show(words, snapshot.now);
        }
        ensure!(!is_blind, "the time ran out, and not everything could be read");
        Ok(progress.finish("the time ran out", 1))
    })
}

fn standing(snapshot: &Snapshot, wanted: &Wanted, goal: Goal) -> Result<Standing> {
    if !snapshot.targets.iter().all(Target::is_listed) {
        return Ok(if snapshot.targets.iter().any(Target::is_failing) { Standing::Blind } else { Standing::Loading });
    }
    let mut subjects: Vec<&Resource> = snapshot
        .iter()
        .filter(|it| match goal {
            Goal::Healthy => wanted.patterns.takes_in(it),
            Goal::Drained => wanted.patterns.matches(it) && it.id.kind == Kind::Queue,
        })
        .collect();
    // Dead letters do not drain by themselves, so they count only if they were named, or nothing else was asked for.
    if goal == Goal::Drained && !subjects.iter().all(|queue| queue.is_dead_letter_queue()) {
        subjects.retain(|queue| !queue.is_dead_letter_queue() || wanted.patterns.spells_out(queue));
    }
    if let Some(complaint) = wanted.unmatched(snapshot) {
        bail!(complaint);
    }
    ensure!(!subjects.is_empty(), "no queue matches, and only queues drain; use --until healthy");
    let freshness = |it: &&Resource| match (goal, it.verdict.state) {
        (Goal::Drained, _) => it.verdict.counts_freshness,
        (Goal::Healthy, State::Unknown) => it.verdict.freshness().max(Freshness::Loading),
        (Goal::Healthy, _) => Freshness::Fresh,
    };
    Ok(match subjects.iter().map(freshness).max() {
        Some(Freshness::Loading) => Standing::Loading,
        Some(Freshness::Stale | Freshness::Unavailable) => Standing::Blind,
        _ => {
            let read = subjects
                .iter()
                .filter(|it| it.counts.is_some())
                .filter_map(|it| it.read(Aspect::Settings).succeeded)
                .min();
            let shortfall =
                if goal == Goal::Drained { undrained(&subjects) } else { unhealthy(&subjects, snapshot.now) };
            shortfall.map_or(Standing::Met(read.unwrap_or(snapshot.now)), Standing::Short)
        }
    })
}

fn undrained(queues: &[&Resource]) -> Option<String> {
    let counts = || queues.iter().filter_map(|queue| queue.counts);
    let totals = [
        counts().map(|it| it.visible).collect::<Vec<_>>(),
        counts().map(|it| it.in_flight).collect(),
        counts().map(|it| it.delayed).collect(),
    ];
    let [waiting, in_flight, delayed] = totals.map(|counts| count(counts.into_iter().flatten().sum::<u64>() as f64));
    let seconds_left = |queue: &&Resource| match queue.counts?.backlog()? {
        0 => Some(0),
        backlog => queue.verdict.vitals.net.filter(|&net| net < 0.0).map(|net| (backlog as f64 / -net) as Seconds),
    };
    let longest = queues
        .iter()
        .map(seconds_left)
        .collect::<Option<Vec<_>>>()
        .and_then(|all| all.into_iter().max())
        .filter(|&seconds| seconds > 0);
    let estimate = longest.map(|seconds| format!("; empty in {}", roughly(seconds))).unwrap_or_default();
    counts()
        .any(|it| !it.is_empty())
        .then(|| format!("{waiting} waiting, {in_flight} in flight, {delayed} delayed{estimate}"))
}

fn unhealthy(resources: &[&Resource], now: Time) -> Option<String> {
    resources.iter().filter(|resource| !resource.verdict.is_chore).find_map(|resource| {
        let verdict = &resource.verdict;
        let finding = verdict.headline().filter(|finding| finding.is_alert()).or(verdict.pending.first());
        // One that is behind and gaining raises no alert, but is not yet what a deploy waits for.
        let behind = verdict
            .excuse
            .map(|excuse| excuse.state)
            .filter(|state| matches!(state, Healthy::Draining | Healthy::CatchingUp));
        let words = match finding {
            Some(finding) if verdict.is_recovering_from(finding) => "recovering".into(),
            Some(finding) => finding.summary.to_string(),
            None => behind?.words(),
        };
        let estimate =
            verdict.forecast.drained_at.map(|at| format!("; done in {}", roughly(at.since(now)))).unwrap_or_default();
        Some(format!("{}: {words}{estimate}", resource.label))
    })
}

/// What cannot be read. It is an error once that has lasted.
fn blindness(snapshot: &Snapshot) -> Result<String> {
    let digest = Digest::new(snapshot.clone().into());
    let Some(group) = digest.problems.iter().find(|group| group.blinding) else {
        return Ok("CloudWatch has no recent points".into());
    };
    let is_final = group.failure.cause.is_refusal() || group.failure.cause == Fault::Credentials;
    let words = format!("{}: {}", group.title(), group.failure.message);
    ensure!(snapshot.now - group.since < if is_final { PATIENCE.0 } else { PATIENCE.1 }, words);
    Ok(words)
}

/// One line that is redrawn on a terminal, and a line now and then anywhere else.
struct Commentary {
    progress: Progress,
    words: String,
    last_line: Option<Time>,
}

impl Commentary {
    fn show(&mut self, words: String, now: Time) {
        if !stderr().is_terminal() && self.last_line.is_none_or(|at| now - at >= LINE_EVERY) {
            complain(&words);
            self.last_line = Some(now);
        }
        self.progress.show(|| words.clone());
        self.words = words;
    }

    fn finish(self, outcome: &str, code: u8) -> ExitCode {
        drop(self.progress);
        complain(&if code == 0 { outcome.into() } else { format!("{outcome}: {}", self.words) });
        code.into()
    }
}
