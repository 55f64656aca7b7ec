//! Opens the backends that a command reads from.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, ErrorKind, IsTerminal, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail, ensure};
use tokio::{sync::oneshot, time::timeout};

use super::{
    Context, Progress,
    accounts::AccountWatcher,
    complain, moment,
    targets::{self, Wanted},
};
use crate::{
    app::{Command, Handle, QuietKeeper, RecordingSink, Session, Setup, Sink, Warn, delivery::Notifier, with_runtime},
    aws::{Network, Profile, SignIn},
    collect::{Backend, Clock, Meter, Past, Purpose, Watch},
    config::{TargetConfig, acknowledgements, silences},
    engine::Engine,
    model::{Failure, Mode, Snapshot, TargetLabel, Text},
    recording::{Keep, Recorder},
    sim::{self, Simulation},
};

/// Long enough to learn that there are no credentials at all. A slower sign-in goes on behind the screen.
const SIGN_IN_WAIT: Duration = Duration::from_millis(1500);
const DEMO_SEED: u64 = 3;

pub struct Connection {
    pub setup: Setup,
    pub connector: Connector,
}

/// Turns targets into backends, at the start and while running.
pub struct Connector {
    network: Arc<Network>,
    /// Those of the targets that have a role, until they are followed.
    accounts: Vec<AccountWatcher>,
    /// One sign-in serves all of a profile's targets, so that a code is asked for once.
    profiles: Vec<(Option<String>, Profile)>,
    /// In the order of the targets.
    pub watched: Vec<(TargetLabel, Arc<dyn Backend>)>,
}

impl Connector {
    pub fn sign_ins(&self) -> impl Iterator<Item = &Arc<SignIn>> {
        self.profiles.iter().map(|(_, profile)| &profile.sign_in)
    }

    /// Has the loop look for accounts that join or leave, and hands `add` the watches of those that join.
    pub fn follow_accounts(&mut self, session: &Handle, add: impl Fn(Watch) + Clone + Send + Sync + 'static) {
        for watcher in self.accounts.drain(..) {
            session.send(Command::Spawn(Box::pin(watcher.follow(add.clone()))));
        }
    }

    async fn watches(&mut self, context: &Context, target: &TargetConfig) -> Result<Vec<Watch>> {
        let (wanted, url) = (Wanted::of(context)?, context.options.endpoint_url.as_deref());
        let known = self
            .profiles
            .iter()
            .position(|(name, profile)| *name == target.profile || (name.is_none() && profile.name == target.profile));
        if known.is_none() {
            let region = target
                .regions
                .first()
                .map(String::as_str)
                .or(wanted.regions().next())
                .or(self.watched.first().map(|(first, _)| first.region.as_str()));
            self.profiles.push((
                target.profile.clone(),
                Profile::open(target.profile.as_deref(), region, url, &self.network).await?,
            ));
        }
        let index = known.unwrap_or(self.profiles.len() - 1);
        let (_, profile) = &mut self.profiles[index];
        let mut plans = wanted.spread(target, profile.name.as_deref(), &profile.region, &context.config.policies);
        for (label, _) in &mut plans {
            label.endpoint_url = url.map(Text::from);
        }
        let reads_function_timeouts = context.config.reads_function_timeouts;
        let Some(accounts) = target.accounts.clone() else {
            let watch = |(label, selection): (TargetLabel, _)| Watch {
                backend: profile.backend(&label.region, reads_function_timeouts, &self.network),
                label,
                selection,
            };
            return Ok(plans.into_iter().map(watch).collect());
        };
        if profile.sign_in.is_interactive() && self.watched.is_empty() {
            sign_in_with_prompts(&profile.sign_in, context.timeout()).await.map_err(|it| anyhow!("{}", it.message))?;
        }
        let mut watcher = AccountWatcher {
            lister: profile.backend(&profile.region.clone(), false, &self.network),
            source: profile.clone(),
            accounts,
            plans,
            network: Arc::clone(&self.network),
            reads_function_timeouts,
            known: BTreeMap::new(),
        };
        let watches = watcher.refresh().await?;
        self.accounts.push(watcher);
        Ok(watches)
    }

    /// What is new of a profile or Region, with the first target's other choices.
    pub async fn add(
        &mut self,
        context: &Context,
        profile: Option<String>,
        region: Option<String>,
    ) -> Result<Vec<Watch>> {
        let is_it = |(label, _): &(TargetLabel, _)| {
            profile.as_ref().is_none_or(|name| name == label.profile.as_deref().unwrap_or("default"))
                && region.as_ref().is_none_or(|region| *label.region == *region)
        };
        if self.watched.iter().any(is_it) {
            return Ok(Vec::new());
        }
        ensure!(
            !context.options.demo && context.options.at.is_none(),
            "another profile or Region can be added only while watching live"
        );
        let first = targets::chosen(context)?.into_iter().next().unwrap_or_default();
        let target = TargetConfig { profile: profile.or(first.profile), regions: Vec::from_iter(region), ..first };
        let watches = self.watches(context, &target).await?;
        self.watched.extend(watches.iter().map(|watch| (watch.label.clone(), Arc::clone(&watch.backend))));
        Ok(watches)
    }
}

/// Reads everything once, by the deadline.
pub fn read_once(context: &Context, purpose: Purpose) -> Result<Snapshot> {
    Ok(engine_after_one_read(context, purpose)?.snapshot().clone())
}

pub fn engine_after_one_read(context: &Context, purpose: Purpose) -> Result<Engine> {
    with_runtime(async {
        let started = Instant::now();
        let Connection { setup, .. } = open(context, 1).await?;
        let sinks = recorder(context, &setup, None, complaining())?
            .into_iter()
            .chain([Box::new(Progress::new()) as _])
            .collect();
        let keeper = keeper(&setup, complaining());
        let mut session = Session::new(setup, purpose, sinks).keeping(keeper);
        // Time spent typing an MFA code is not AWS's.
        let spent = if io::stdin().is_terminal() { started.elapsed().min(SIGN_IN_WAIT) } else { started.elapsed() };
        session.complete(context.timeout().saturating_sub(spent)).await;
        Ok(session.into_engine())
    })
}

/// Writes warnings to standard error, for a command that soon ends.
pub fn complaining() -> Warn {
    Arc::new(|_, message| message.iter().for_each(|message| complain(message)))
}

/// The user's acknowledgements and silences are about the present, and about real accounts.
pub fn keeper(setup: &Setup, warn: Warn) -> QuietKeeper {
    let path = acknowledgements::default_path().filter(|_| setup.mode == Mode::Live);
    path.map(|path| QuietKeeper::reading(path, silences::paths(), warn)).unwrap_or_default()
}

/// The sink for the notify command, and perhaps for the routes.
pub fn notifier(context: &Context, has_routes: bool, warn: Warn) -> Result<Box<dyn Sink>> {
    Ok(Box::new(
        Notifier::start(context.store(), &context.config, has_routes, warn).map_err(|failure| anyhow!(failure))?,
    ))
}

/// The sink for `--record`, if that was given. With `keep`, a recording that exists goes on in a new part.
pub fn recorder(context: &Context, setup: &Setup, keep: Option<Keep>, warn: Warn) -> Result<Option<Box<dyn Sink>>> {
    let Some(path) = &context.options.record else { return Ok(None) };
    let (mode, now) = (setup.mode, setup.clock.now());
    let recorder =
        keep.map_or_else(|| Recorder::create(path, mode, now), |keep| Recorder::resume(path, mode, now, keep));
    let is_full = |kind| matches!(kind, ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
    match &recorder {
        // `serve` must page on a full disk too.
        Err(error) if keep.is_some() && is_full(error.kind()) => {}
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            bail!("{} exists, and a recording never overwrites a file; choose another name", path.display())
        }
        Err(error) => bail!("cannot record to {}: {error}", path.display()),
        Ok(_) => {}
    }
    let path = path.clone();
    let resume = Box::new(move || Recorder::resume(&path, mode, now, keep.unwrap_or(Keep::All)));
    Ok(Some(Box::new(RecordingSink::start(recorder, resume, warn))))
}

pub async fn open(context: &Context, demo_speed: u8) -> Result<Connection> {
    let Connection { mut setup, connector } = prepare(context, demo_speed).await?;
    let sign_ins: Vec<_> = connector.sign_ins().cloned().collect();
    let mut failures = Vec::new();
    for sign_in in sign_ins.iter().filter(|sign_in| sign_in.is_interactive()) {
        failures.extend(sign_in_with_prompts(sign_in, context.timeout()).await.err());
    }
    let quiet =
        sign_ins.iter().filter(|sign_in| !sign_in.is_interactive()).map(|sign_in| attempt(sign_in, SIGN_IN_WAIT));
    failures.extend(futures_util::future::join_all(quiet).await.into_iter().filter_map(|result| result?.err()));
    if let Some(failure) =
        failures.first().filter(|_| failures.len() == sign_ins.len() && failures.iter().all(SignIn::found_nothing))
    {
        bail!("{}", failure.message);
    }
    if let Some(text) = &context.options.at {
        let at = moment::parse("--at", text, context.config.zone, setup.clock.now())?;
        let today = setup.clock.now();
        (setup.mode, setup.clock) = (Mode::Past, Clock::manual(at));
        for watch in &mut setup.watches {
            watch.backend = Arc::new(Past { backend: Arc::clone(&watch.backend), clock: setup.clock.clone(), today });
        }
    }
    Ok(Connection { setup, connector })
}

/// Works out the targets, without signing in.
pub async fn prepare(context: &Context, demo_speed: u8) -> Result<Connection> {
    let (config, wanted) = (&context.config, Wanted::of(context)?);
    let (policies, spending) = (Arc::clone(&config.policies), config.spending);
    let mut setup = Setup {
        mode: Mode::Live,
        clock: Clock::system(),
        meter: Meter::default(),
        watches: Vec::new(),
        policies,
        spending,
    };
    let chosen = targets::chosen(context)?;
    let regions: BTreeSet<&str> =
        chosen.iter().flat_map(|target| &target.regions).map(String::as_str).chain(wanted.regions()).collect();
    let homes = chosen.iter().filter(|target| target.regions.is_empty()).count();
    let mut connector = Connector {
        network: Arc::new(Network::new(&setup.clock, &setup.meter, regions.len() + homes)),
        accounts: Vec::new(),
        profiles: Vec::new(),
        watched: Vec::new(),
    };
    if context.options.demo {
        (setup.mode, setup.clock) = (Mode::Demo, Clock::simulated(setup.clock.now(), demo_speed.into()));
        let backend = Simulation::watch(sim::demo(), DEMO_SEED, &setup.clock, &setup.meter).backend;
        let target = TargetConfig {
            kinds: context.options.kind.clone(),
            tags: context.options.tag.clone(),
            ..TargetConfig::default()
        };
        let watch = |(label, selection)| Watch { label, backend: Arc::clone(&backend), selection };
        setup.watches = wanted.spread(&target, None, sim::REGION, &config.policies).into_iter().map(watch).collect();
    } else {
        for target in &chosen {
            setup.watches.extend(connector.watches(context, target).await?);
        }
    }
    connector.watched = setup.watches.iter().map(|watch| (watch.label.clone(), Arc::clone(&watch.backend))).collect();
    Ok(Connection { setup, connector })
}

/// `None` if it has not ended in time. It goes on all the same, so that a helper is never run twice.
async fn attempt(sign_in: &Arc<SignIn>, limit: Duration) -> Option<Result<(), Failure>> {
    let sign_in = Arc::clone(sign_in);
    timeout(limit, tokio::spawn(async move { sign_in.check().await })).await.ok()?.ok()
}

/// Signs in while the terminal is still ordinary, so that a credential process or an MFA prompt can use it.
async fn sign_in_with_prompts(sign_in: &Arc<SignIn>, limit: Duration) -> Result<(), Failure> {
    const TRIES: usize = 3;
    // A person may need minutes, and can press ctrl-c.
    let limit = if io::stdin().is_terminal() { Duration::MAX } else { limit };
    for tried in 0..TRIES {
        let Some(Err(failure)) = attempt(sign_in, limit).await else { break };
        let Some(device) = sign_in.wants_code() else { return Err(failure) };
        if tried > 0 {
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
