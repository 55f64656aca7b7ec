//! Opens the backends that a command reads from.

use std::{
    io::{self, ErrorKind, IsTerminal, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail};
use tokio::{sync::oneshot, time::timeout};

use super::{
    Context, complain, moment,
    targets::{self, Wanted},
};
use crate::{
    app::{RecordingSink, Session, Setup, Sink, Warn, with_runtime},
    aws::{Profile, SignIn},
    collect::{Clock, Meter, Past, Purpose, Watch},
    config::TargetConfig,
    model::{Failure, Mode, Snapshot, Text},
    recording::Recorder,
    sim::{self, Simulation},
};

/// Long enough to learn that there are no credentials at all. A slower sign-in goes on behind the screen.
const SIGN_IN_WAIT: Duration = Duration::from_millis(1500);
const DEMO_SEED: u64 = 3;

pub struct Connection {
    pub setup: Setup,
    pub sign_ins: Vec<Arc<SignIn>>,
}

/// Reads everything once, by the deadline.
pub fn read_once(context: &Context, purpose: Purpose) -> Result<Snapshot> {
    with_runtime(async {
        let started = Instant::now();
        let Connection { setup, .. } = open(context, 1).await?;
        let sinks = recorder(context, &setup, complaining())?.into_iter().collect();
        let mut session = Session::new(setup, purpose, sinks);
        // Time spent typing an MFA code is not AWS's.
        let spent = if io::stdin().is_terminal() { started.elapsed().min(SIGN_IN_WAIT) } else { started.elapsed() };
        Ok(session.complete(context.timeout().saturating_sub(spent)).await.clone())
    })
}

/// Writes warnings to standard error, for a command that soon ends.
pub fn complaining() -> Warn {
    Arc::new(|_, message| message.iter().for_each(|message| complain(message)))
}

/// The sink for `--record`, if that was given.
pub fn recorder(context: &Context, setup: &Setup, warn: Warn) -> Result<Option<Box<dyn Sink>>> {
    let Some(path) = &context.options.record else { return Ok(None) };
    let recorder = Recorder::create(path, setup.mode, setup.clock.now()).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => {
            anyhow!("{} exists, and a recording never overwrites a file; choose another name", path.display())
        }
        _ => anyhow!("cannot record to {}: {error}", path.display()),
    })?;
    Ok(Some(Box::new(RecordingSink::start(recorder, warn))))
}

pub async fn open(context: &Context, demo_speed: u8) -> Result<Connection> {
    let Connection { mut setup, sign_ins } = prepare(context, demo_speed).await?;
    let mut failures = Vec::new();
    for sign_in in sign_ins.iter().filter(|sign_in| sign_in.is_interactive()) {
        failures.extend(sign_in_with_prompts(sign_in, context.timeout()).await.err());
    }
    let quiet = sign_ins
        .iter()
        .filter(|sign_in| !sign_in.is_interactive())
        .map(|sign_in| timeout(SIGN_IN_WAIT, sign_in.check()));
    failures.extend(futures_util::future::join_all(quiet).await.into_iter().filter_map(|result| result.ok()?.err()));
    if let Some(failure) =
        failures.first().filter(|_| failures.len() == sign_ins.len() && failures.iter().all(SignIn::found_nothing))
    {
        bail!("{}", failure.message);
    }
    if let Some(text) = &context.options.at {
        let at = moment::parse(text, context.config.zone, setup.clock.now())?;
        (setup.mode, setup.clock) = (Mode::Past, Clock::simulated(at, 0.0));
        setup
            .watches
            .iter_mut()
            .for_each(|watch| watch.backend = Arc::new(Past { backend: Arc::clone(&watch.backend), at }));
    }
    Ok(Connection { setup, sign_ins })
}

/// Works out the targets, without signing in.
pub async fn prepare(context: &Context, demo_speed: u8) -> Result<Connection> {
    let (config, wanted) = (&context.config, Wanted::parse(&context.patterns)?);
    let (policies, spending) = (Arc::clone(&config.policies), config.spending);
    let mut setup = Setup {
        mode: Mode::Live,
        clock: Clock::system(),
        meter: Meter::default(),
        watches: Vec::new(),
        policies,
        spending,
    };
    if context.options.demo {
        (setup.mode, setup.clock) = (Mode::Demo, Clock::simulated(setup.clock.now(), demo_speed.into()));
        let backend = Simulation::watch(sim::demo(), DEMO_SEED, &setup.clock, &setup.meter).backend;
        let mut target = TargetConfig { kinds: context.options.kind.clone(), ..TargetConfig::default() };
        target.selection.tags.clone_from(&context.options.tag);
        let watch = |(label, selection)| Watch { label, backend: Arc::clone(&backend), selection };
        setup.watches = wanted.spread(&target, None, sim::REGION).into_iter().map(watch).collect();
        return Ok(Connection { setup, sign_ins: Vec::new() });
    }
    let mut profiles: Vec<(Option<String>, Profile)> = Vec::new();
    for target in targets::chosen(context) {
        // One sign-in serves all of a profile's targets, so that a code is asked for once.
        let known = profiles.iter().position(|(name, _)| *name == target.profile);
        if known.is_none() {
            let region = target.regions.first().map(String::as_str).or(wanted.regions().next());
            let opening = Profile::open(
                target.profile.as_deref(),
                region,
                context.options.endpoint_url.as_deref(),
                &setup.clock,
                &setup.meter,
            );
            profiles.push((target.profile.clone(), opening.await?));
        }
        let (_, profile) = &profiles[known.unwrap_or(profiles.len() - 1)];
        for (mut label, selection) in wanted.spread(&target, profile.name.as_deref(), &profile.region) {
            label.endpoint_url = context.options.endpoint_url.as_deref().map(Text::from);
            let backend = Arc::new(profile.backend(&label.region, config.reads_function_timeouts));
            setup.watches.push(Watch { label, backend, selection });
        }
    }
    Ok(Connection { setup, sign_ins: profiles.into_iter().map(|(_, profile)| profile.sign_in).collect() })
}

/// Signs in while the terminal is still ordinary, so that a credential process or an MFA prompt can use it.
pub async fn sign_in_with_prompts(sign_in: &SignIn, limit: Duration) -> Result<(), Failure> {
    for attempt in 0..3 {
        let Ok(Err(failure)) = timeout(limit, sign_in.check()).await else { break };
        let Some(device) = sign_in.wants_code() else { return Err(failure) };
        if attempt > 0 {
            complain(&failure.message);
        }
        sign_in.give_code(&ask(&format!("MFA code for {}: ", Text::from(device))).await.ok_or(failure)?);
    }
    Ok(())
}

/// A piped answer is not waited for, so that a scheduled check cannot hang on it.
async fn ask(prompt: &str) -> Option<String> {
    let _ = write!(io::stderr(), "{prompt}");
    let (sender, answer) = oneshot::channel();
    std::thread::spawn(|| sender.send(io::stdin().lines().next()));
    let patience = if io::stdin().is_terminal() { Duration::MAX } else { Duration::from_secs(1) };
    timeout(patience, answer).await.ok()?.ok()??.ok().filter(|code| !code.trim().is_empty())
}
