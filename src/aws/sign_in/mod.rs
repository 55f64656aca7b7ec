//! Credentials that renew themselves. The files are read afresh each time, so a new login is noticed without a restart.

mod cache;
mod load;
mod process;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, UNIX_EPOCH},
};

use aws_config::SdkConfig;
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, error::CredentialsError, future},
};
use load::chain;
pub use process::{Lender, Loan};
use tokio::time::{Instant, timeout};

use super::{
    Guard,
    files::{Files, Section},
};
use crate::model::{Failure, Fault, Operation, Seconds, Time};

/// The least time between two attempts to sign in, and between two runs of a helper, which may take over the screen.
const RETRY_AFTER: (Duration, Duration) = (Duration::from_secs(5), Duration::from_mins(1));
/// How long an attempt may take, and one with a helper, which may be waiting for a person.
const LOAD_LIMIT: (Duration, Duration) = (Duration::from_mins(1), Duration::from_mins(30));
const RENEW_BEFORE: Seconds = 120;
const NO_CREDENTIALS: &str = "no AWS credentials were found. Run `aws configure` or `aws login`, or pass --profile. To look around without AWS, run `queuewatch demo`.";

#[derive(Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a profile")]
pub struct SignIn {
    profile: String,
    /// Whether the profile was asked for by name, which puts it before keys in the environment.
    is_explicit: bool,
    has_helper: bool,
    has_mfa: bool,
    /// Whether the credentials come from a login that the AWS CLI keeps in a cache.
    has_login: bool,
    renewal: String,
    /// The sign-in that this one's role is assumed with, and the role's ARN.
    source: Option<(Arc<SignIn>, String)>,
    config: SdkConfig,
    guard: Guard,
    state: Mutex<State>,
    /// When the last attempt ended, and how. It is locked for as long as one runs.
    last_attempt: tokio::sync::Mutex<Option<(Instant, Result<(), Failure>)>>,
}

#[derive(Debug, Default)]
struct State {
    held: Option<Credentials>,
    is_rejected: bool,
    has_left: bool,
    mfa_wanted_for: Option<String>,
    mfa_code: Option<String>,
    lender: Option<Lender>,
}

impl SignIn {
    pub(super) fn new(files: &Files, profile: &Section, is_explicit: bool, config: SdkConfig, guard: Guard) -> Self {
        let chain = if is_explicit || !has_environment_keys() { chain(files, profile) } else { Vec::new() };
        let uses = |keys: &[&str]| chain.iter().find(|profile| keys.iter().any(|key| profile.get(key).is_some()));
        let login = |command, profile: &Section| {
            format!("run `aws {command} --profile {}`", shlex::try_quote(&profile.name).unwrap_or_default())
        };
        let renewal = match (uses(&["sso_session", "sso_start_url"]), uses(&["login_session"])) {
            _ if chain.is_empty() => "restart with new keys in the environment, or with a profile".into(),
            (Some(profile), _) => login("sso login", profile),
            (_, Some(profile)) => login("login", profile),
            _ => format!("renew the credentials of profile {}", profile.name),
        };
        Self {
            profile: profile.name.clone(),
            is_explicit,
            has_helper: uses(&["credential_process"]).is_some(),
            has_mfa: uses(&["mfa_serial"]).is_some(),
            has_login: uses(&["sso_session", "sso_start_url", "login_session"]).is_some(),
            renewal,
            source: None,
            config,
            guard,
            state: Mutex::default(),
            last_attempt: None.into(),
        }
    }

    /// All that need a person is left to `source`, so that a code is asked for once.
    pub(super) fn assuming(source: &Arc<Self>, role_arn: String) -> Self {
        Self {
            profile: source.profile.clone(),
            is_explicit: source.is_explicit,
            has_helper: false,
            has_mfa: false,
            has_login: false,
            renewal: source.renewal.clone(),
            source: Some((Arc::clone(source), role_arn)),
            config: source.config.clone(),
            guard: source.guard.clone(),
            state: Mutex::default(),
            last_attempt: None.into(),
        }
    }

    /// Whether its account has left the organisation, or is suspended.
    pub fn has_left(&self) -> bool {
        self.state().has_left
    }

    pub fn set_has_left(&self, has_left: bool) {
        self.state().has_left = has_left;
    }

    /// Whether signing in may need the terminal.
    pub fn is_interactive(&self) -> bool {
        self.has_helper || self.has_mfa
    }

    /// From now on a screen holds the terminal, and a helper must borrow it.
    pub fn borrow_terminal_from(&self, lender: Lender) {
        self.state().lender = Some(lender);
    }

    pub fn found_nothing(failure: &Failure) -> bool {
        failure.message.as_str() == NO_CREDENTIALS
    }

    /// The MFA device whose code is needed now.
    pub fn wants_code(&self) -> Option<String> {
        self.state().mfa_wanted_for.clone()
    }

    pub fn give_code(&self, code: &str) {
        let mut state = self.state();
        (state.mfa_wanted_for, state.mfa_code) = (None, Some(code.split_whitespace().collect()));
    }

    /// Signs in, unless the credentials at hand are still good. Only one attempt runs at a time.
    pub async fn check(&self) -> Result<(), Failure> {
        // While one call renews them, the others go on with the old ones.
        if self.lasts(RENEW_BEFORE) || (self.lasts(0) && self.last_attempt.try_lock().is_err()) {
            return Ok(());
        }
        let mut last = self.last_attempt.lock().await;
        let (pause, limit) =
            if self.has_helper { (RETRY_AFTER.1, LOAD_LIMIT.1) } else { (RETRY_AFTER.0, LOAD_LIMIT.0) };
        let outcome = match &*last {
            Some((at, outcome)) if at.elapsed() < pause && self.state().mfa_code.is_none() => outcome.clone(),
            _ => {
                let hung =
                    |_| Err(Failure::new(Operation::GetCallerIdentity, Fault::Timeout, "signing in gave no answer"));
                let outcome = timeout(limit, self.load_or_assume()).await.unwrap_or_else(hung).map(|credentials| {
                    let mut state = self.state();
                    (state.held, state.is_rejected) = (Some(credentials), false);
                });
                last.insert((Instant::now(), outcome)).1.clone()
            }
        };
        if self.lasts(0) { Ok(()) } else { outcome }
    }

    fn lasts(&self, seconds: Seconds) -> bool {
        let state = self.state();
        !state.is_rejected
            && state
                .held
                .as_ref()
                .is_some_and(|held| expiry(held).is_none_or(|at| at - self.guard.clock.now() > seconds))
    }

    /// Learns from a failed call, and adds the way to renew to one that needs it.
    pub(super) fn note(&self, failure: Failure) -> Failure {
        if !matches!(failure.cause, Fault::Expired | Fault::Credentials) {
            return failure;
        }
        let mut state = self.state();
        // One service that refuses a session must not cost the others theirs. Keys from a file are free to read again.
        state.is_rejected |= failure.cause == Fault::Expired
            || (!self.has_helper && state.held.as_ref().is_some_and(|held| held.expiry().is_none()));
        Failure { message: format!("{}. AWS says: {}", self.renewal, failure.message).into(), ..failure }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The SDK is only ever given what is at hand: its timeouts would cut a slow sign-in short.
impl ProvideCredentials for SignIn {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::ready(self.state().held.clone().ok_or_else(CredentialsError::not_loaded_no_source))
    }
}

pub(super) fn has_environment_keys() -> bool {
    std::env::var_os("AWS_ACCESS_KEY_ID").is_some_and(|key| !key.is_empty())
}

fn expiry(credentials: &Credentials) -> Option<Time> {
    jiff::Timestamp::try_from(credentials.expiry()?).ok().map(Time::from)
}

fn failure(cause: Fault, message: impl Into<String>) -> Failure {
    Failure::new(Operation::GetCallerIdentity, cause, message.into())
}

/// Credentials as a helper prints them, and as the AWS CLI caches them.
#[derive(serde::Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Keys {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    expiration: Option<String>,
}

impl Keys {
    fn credentials(self, source: &'static str) -> Option<Credentials> {
        // Some versions of the AWS CLI write the zone as a word.
        let parse = |text: String| {
            text.replace("UTC", "Z").parse::<jiff::Timestamp>().map(|at| UNIX_EPOCH + at.as_duration().unsigned_abs())
        };
        let expires = self.expiration.filter(|text| !text.is_empty()).map(parse).transpose().ok()?;
        Some(Credentials::new(
            self.access_key_id,
            self.secret_access_key,
            self.session_token.filter(|token| !token.is_empty()),
            expires,
            source,
        ))
    }
}
