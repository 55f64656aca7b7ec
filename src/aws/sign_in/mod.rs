//! Credentials that renew themselves. The chain is built afresh each time, so a new login is noticed without a restart.

mod load;

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use aws_config::{
    SdkConfig,
    profile::{Profile, ProfileSet},
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, error::CredentialsError, future},
};
use load::chain;
use tokio::time::{Instant, timeout};

use super::Guard;
use crate::model::{Failure, Fault, Operation, Seconds, Time};

/// The least time between two attempts to sign in.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// A credential process can hang, and every call waits behind it.
const LOAD_LIMIT: Duration = Duration::from_mins(1);
const RENEW_BEFORE: Seconds = 120;
const NO_CREDENTIALS: &str = "no AWS credentials were found. Run `aws configure` or `aws login`, or pass --profile. To look around without AWS, run `queuewatch demo`.";

#[derive(Debug)]
pub struct SignIn {
    profile: String,
    /// Whether the profile was asked for by name, which puts it before keys in the environment.
    is_explicit: bool,
    is_interactive: bool,
    /// Whether the credentials come from a login that the AWS CLI keeps in a cache.
    has_login: bool,
    renewal: String,
    config: SdkConfig,
    guard: Guard,
    state: tokio::sync::Mutex<State>,
    mfa: Mutex<Mfa>,
}

#[derive(Debug, Default)]
struct State {
    held: Option<Credentials>,
    is_rejected: bool,
    last_attempt: Option<(Instant, Result<Credentials, Failure>)>,
}

#[derive(Debug, Default)]
struct Mfa {
    wanted_for: Option<String>,
    code: Option<String>,
}

impl SignIn {
    pub(super) fn new(profiles: &ProfileSet, is_explicit: bool, config: SdkConfig, guard: Guard) -> Self {
        let (chain, name) = (chain(profiles), profiles.selected_profile());
        let uses = |keys: &[&str]| chain.iter().find(|profile| keys.iter().any(|key| profile.get(key).is_some()));
        let login = |command, profile: &Profile| {
            format!("run `aws {command} --profile {}`", shlex::try_quote(profile.name()).unwrap_or_default())
        };
        let renewal = match (uses(&["sso_session", "sso_start_url"]), uses(&["login_session"])) {
            _ if !is_explicit && has_environment_keys() => {
                "restart with new keys in the environment, or with a profile".into()
            }
            (Some(profile), _) => login("sso login", profile),
            (_, Some(profile)) => login("login", profile),
            _ => format!("renew the credentials of profile {name}"),
        };
        let has_login = uses(&["sso_session", "sso_start_url", "login_session"]).is_some();
        let is_interactive = uses(&["mfa_serial", "credential_process"]).is_some();
        Self {
            profile: name.into(),
            is_explicit,
            is_interactive,
            has_login,
            renewal,
            config,
            guard,
            state: State::default().into(),
            mfa: Mutex::default(),
        }
    }

    /// Whether signing in may need the terminal.
    pub fn is_interactive(&self) -> bool {
        self.is_interactive
    }

    pub fn found_nothing(failure: &Failure) -> bool {
        failure.message.as_str() == NO_CREDENTIALS
    }

    /// The MFA device whose code is needed now.
    pub fn wants_code(&self) -> Option<String> {
        self.mfa().wanted_for.clone()
    }

    pub fn give_code(&self, code: &str) {
        *self.mfa() = Mfa { wanted_for: None, code: Some(code.split_whitespace().collect()) };
    }

    /// Signs in, unless the credentials at hand are still good.
    pub async fn check(&self) -> Result<(), Failure> {
        self.credentials().await.map(drop)
    }

    pub(super) async fn credentials(&self) -> Result<Credentials, Failure> {
        let mut state = self.state.lock().await;
        let lasts = |credentials: &Credentials, seconds| {
            expiry(credentials).is_none_or(|at| at - self.guard.clock.now() > seconds)
        };
        if let Some(held) = state.held.as_ref().filter(|held| !state.is_rejected && lasts(held, RENEW_BEFORE)) {
            return Ok(held.clone());
        }
        let is_recent = |(at, _): &(Instant, _)| at.elapsed() < RETRY_AFTER && self.mfa().code.is_none();
        let attempt = if let Some((_, attempt)) = state.last_attempt.clone().filter(is_recent) {
            attempt
        } else {
            let hung = |_| {
                Err(Failure::new(Operation::GetCallerIdentity, Fault::Timeout, "signing in gave no answer in a minute"))
            };
            let attempt = timeout(LOAD_LIMIT, Box::pin(self.load())).await.unwrap_or_else(hung);
            if let Ok(credentials) = &attempt {
                (state.held, state.is_rejected) = (Some(credentials.clone()), false);
            }
            state.last_attempt.insert((Instant::now(), attempt)).1.clone()
        };
        attempt.or_else(|failure| state.held.clone().filter(|held| !state.is_rejected && lasts(held, 0)).ok_or(failure))
    }

    /// Learns from a failed call, and adds the way to renew to one that needs it.
    pub(super) async fn note(&self, failure: Failure) -> Failure {
        if !matches!(failure.cause, Fault::Expired | Fault::Credentials) {
            return failure;
        }
        let mut state = self.state.lock().await;
        // A Region that is not enabled rejects good credentials too, and must not cost the others their session.
        state.is_rejected |=
            failure.cause == Fault::Expired || state.held.as_ref().is_some_and(|held| held.expiry().is_none());
        Failure { message: format!("{}. AWS says: {}", self.renewal, failure.message).into(), ..failure }
    }

    fn mfa(&self) -> MutexGuard<'_, Mfa> {
        self.mfa.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ProvideCredentials for SignIn {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.credentials().await.map_err(|failure| CredentialsError::provider_error(failure.message.to_string()))
        })
    }
}

pub(super) fn has_environment_keys() -> bool {
    std::env::var_os("AWS_ACCESS_KEY_ID").is_some_and(|key| !key.is_empty())
}

fn expiry(credentials: &Credentials) -> Option<Time> {
    jiff::Timestamp::try_from(credentials.expiry()?).ok().map(Time::from)
}
