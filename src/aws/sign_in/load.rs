//! Walks a profile's chain to its credentials, in the AWS CLI's order. Roles are assumed here, because the SDK cannot ask for an MFA code.

use std::{
    ops::RangeInclusive,
    time::{Duration, SystemTime},
};

use aws_config::{
    Region,
    ecs::EcsCredentialsProvider,
    environment::EnvironmentVariableCredentialsProvider,
    imds::credentials::ImdsCredentialsProvider,
    login::LoginCredentialsProvider,
    meta::credentials::CredentialsProviderChain,
    provider_config::ProviderConfig,
    retry::RetryConfig,
    sso::SsoCredentialsProvider,
    web_identity_token::{StaticConfiguration, WebIdentityTokenCredentialsProvider},
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider, error::CredentialsError},
};

use aws_sdk_sts::operation::assume_role::builders::AssumeRoleFluentBuilder;
use futures_util::future::BoxFuture;

use super::{NO_CREDENTIALS, RENEW_BEFORE, SignIn, cache, expiry, failure, has_environment_keys};
use crate::{
    aws::{
        client, errors,
        files::{Files, Section, expand_home, first_set},
        profile::timeouts,
    },
    model::{Failure, Fault, Operation},
};

/// Ends a chain of profiles that loops.
const LONGEST_CHAIN: usize = 8;
/// Each account's session has a length of its own, so that they are not all renewed at once. A chain allows an hour.
const SESSION_SECONDS: RangeInclusive<i32> = 2700..=3600;
const SESSION_NAME: &str = "queuewatch";

/// The profiles from the selected one back to the one that holds credentials.
pub fn chain<'a>(files: &'a Files, selected: &'a Section) -> Vec<&'a Section> {
    let source = |profile: &&Section| {
        let holds_keys = profile.name != selected.name && profile.get("aws_access_key_id").is_some();
        files.section(
            "profile",
            profile
                .get("role_arn")
                .and(profile.get("source_profile"))
                .filter(|&source| !holds_keys && source != profile.name)?,
        )
    };
    std::iter::successors(Some(selected), source).take(LONGEST_CHAIN).collect()
}

fn keys(profile: &Section) -> Option<Credentials> {
    let token = profile.get("aws_security_token").or(profile.get("aws_session_token")).map(str::to_owned);
    Some(Credentials::new(
        profile.get("aws_access_key_id")?,
        profile.get("aws_secret_access_key")?,
        token,
        None,
        "profile",
    ))
}

impl SignIn {
    pub(super) fn load_or_assume(&self) -> BoxFuture<'_, Result<Credentials, Failure>> {
        let Some((source, role_arn)) = &self.source else { return Box::pin(self.load()) };
        Box::pin(async move {
            source.check().await?;
            let held = source.state().held.clone().ok_or_else(|| failure(Fault::Credentials, NO_CREDENTIALS))?;
            let seconds = fastrand::i32(SESSION_SECONDS);
            let request =
                self.request(held).role_arn(role_arn).role_session_name(SESSION_NAME).duration_seconds(seconds);
            session(request, role_arn).await.map_err(|failure| match failure.cause {
                Fault::Expired => source.note(failure),
                _ => failure,
            })
        })
    }

    async fn load(&self) -> Result<Credentials, Failure> {
        if !self.is_explicit && has_environment_keys() {
            return self.ask(EnvironmentVariableCredentialsProvider::new()).await;
        }
        let unreadable = |error: crate::aws::ProfileError| failure(Fault::Credentials, error.to_string());
        let files = Files::read().map_err(unreadable)?;
        let selected = files.profile(&self.profile).map_err(unreadable)?;
        let mut roles = chain(&files, &selected);
        let base = roles.pop().unwrap_or(&selected);
        let is_role = base.get("role_arn").is_some()
            && base.get("web_identity_token_file").is_none()
            && (roles.is_empty() || keys(base).is_none());
        roles.extend(is_role.then_some(base));

        let mut credentials = match roles.iter().enumerate().find_map(|(index, role)| Some((index, self.cached(role)?)))
        {
            Some((index, session)) => {
                roles.truncate(index);
                session
            }
            None if is_role => self.beneath(&files, base).await?,
            None => match self.own(&files, base).await {
                Some(credentials) => credentials?,
                None if roles.is_empty() => self.of_host().await?,
                None => {
                    return Err(failure(
                        Fault::Credentials,
                        format!("profile {} is a source_profile, and has no credentials", base.name),
                    ));
                }
            },
        };
        for role in roles.into_iter().rev() {
            credentials = self.assume(role, credentials).await?;
        }
        Ok(credentials)
    }

    /// A session that the AWS CLI has left, unless it is about to run out or is the one that we are replacing.
    fn cached(&self, role: &Section) -> Option<Credentials> {
        let (now, held) = (self.guard.clock.now(), self.state().held.clone());
        cache::sessions(role).find(|session| {
            expiry(session).is_some_and(|at| at - now > RENEW_BEFORE)
                && held.as_ref().is_none_or(|held| held.access_key_id() != session.access_key_id())
        })
    }

    /// The SDK passes none of these on to its credential providers by itself.
    fn provider_config(&self) -> ProviderConfig {
        let config = ProviderConfig::without_region()
            .with_region(self.config.region().cloned())
            .with_behavior_version(self.config.behavior_version())
            .with_use_fips(self.config.use_fips())
            .with_use_dual_stack(self.config.use_dual_stack())
            .with_timeout_config(timeouts(Duration::from_secs(5)));
        self.config.http_client().into_iter().fold(config, ProviderConfig::with_http_client)
    }

    async fn ask(&self, provider: impl ProvideCredentials) -> Result<Credentials, Failure> {
        provider.provide_credentials().await.map_err(|error| self.explain(&error))
    }

    /// What a profile gives without assuming a role, if it gives anything.
    async fn own(&self, files: &Files, profile: &Section) -> Option<Result<Credentials, Failure>> {
        let config = self.provider_config();
        // Variables in the environment may be another account's, so a named profile does not use them.
        let setting = |variable, key| {
            first_set([variable])
                .filter(|_| !self.is_explicit && profile.name == self.profile)
                .or(profile.get(key).map(str::to_owned))
        };
        Some(
            if let Some((file, role_arn)) = setting("AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file")
                .zip(setting("AWS_ROLE_ARN", "role_arn"))
            {
                let session_name = setting("AWS_ROLE_SESSION_NAME", "role_session_name").unwrap_or(SESSION_NAME.into());
                let identity =
                    StaticConfiguration { web_identity_token_file: expand_home(&file), role_arn, session_name };
                self.ask(
                    WebIdentityTokenCredentialsProvider::builder()
                        .configure(&config)
                        .static_configuration(identity)
                        .build(),
                )
                .await
            } else if let Some((account, role)) = profile.get("sso_account_id").zip(profile.get("sso_role_name")) {
                let session = profile.get("sso_session");
                let portal = session.and_then(|name| files.section("sso-session", name)).unwrap_or(profile);
                let Some((url, region)) = portal.get("sso_start_url").zip(portal.get("sso_region")) else {
                    return Some(Err(failure(
                        Fault::Credentials,
                        format!("profile {} has no sso_start_url or no sso_region", profile.name),
                    )));
                };
                let mut provider = SsoCredentialsProvider::builder()
                    .configure(&config)
                    .account_id(account)
                    .role_name(role)
                    .start_url(url)
                    .region(Region::new(region.to_owned()));
                provider.set_session_name(session.map(str::to_owned));
                self.ask(provider.build()).await
            } else if let Some(keys) = keys(profile).filter(|_| profile.has_stored_keys) {
                Ok(keys)
            } else if let Some(session) = profile.get("login_session") {
                self.ask(LoginCredentialsProvider::builder(session).configure(&config).build()).await
            } else if let Some(command) = profile.get("credential_process") {
                self.run_helper(&profile.name, command).await
            } else {
                Ok(keys(profile)?)
            },
        )
    }

    async fn of_host(&self) -> Result<Credentials, Failure> {
        let config = self.provider_config();
        let container = CredentialsProviderChain::first_try(
            "container",
            EcsCredentialsProvider::builder().configure(&config).build(),
        );
        self.ask(container.or_else("instance", ImdsCredentialsProvider::builder().configure(&config).build())).await
    }

    /// What the first role of a chain is assumed with: its `credential_source`, or its own keys.
    async fn beneath(&self, files: &Files, role: &Section) -> Result<Credentials, Failure> {
        let config = self.provider_config();
        match role.get("credential_source").map(str::to_lowercase).as_deref() {
            Some("environment") => self.ask(EnvironmentVariableCredentialsProvider::new()).await,
            Some("ecscontainer") => self.ask(EcsCredentialsProvider::builder().configure(&config).build()).await,
            Some("ec2instancemetadata") => {
                self.ask(ImdsCredentialsProvider::builder().configure(&config).build()).await
            }
            _ => self.own(files, role).await.unwrap_or_else(|| {
                Err(failure(
                    Fault::Credentials,
                    format!("profile {} has a role_arn, and no source_profile that leads to credentials", role.name),
                ))
            }),
        }
    }

    fn request(&self, source: Credentials) -> AssumeRoleFluentBuilder {
        let config = self
            .config
            .to_builder()
            .retry_config(RetryConfig::standard())
            .credentials_provider(SharedCredentialsProvider::new(source))
            .build();
        client!(aws_sdk_sts, &config, self.guard).assume_role()
    }

    async fn assume(&self, role: &Section, source: Credentials) -> Result<Credentials, Failure> {
        let setting = |key| role.get(key).map(str::to_owned);
        let code = setting("mfa_serial").map(|serial| self.take_code(serial)).transpose()?;
        let request = self
            .request(source)
            .set_role_arn(setting("role_arn"))
            .role_session_name(role.get("role_session_name").unwrap_or(SESSION_NAME))
            .set_external_id(setting("external_id"))
            .set_duration_seconds(role.get("duration_seconds").and_then(|seconds| seconds.parse().ok()))
            .set_serial_number(setting("mfa_serial"))
            .set_token_code(code);
        let outcome = session(request, &format!("the role of profile {}", role.name)).await;
        outcome.inspect_err(|_| self.state().mfa_wanted_for = setting("mfa_serial"))
    }

    fn take_code(&self, serial: String) -> Result<String, Failure> {
        let mut state = self.state();
        state.mfa_code.take().ok_or_else(|| {
            let message = format!("profile {} needs an MFA code for {serial}", self.profile);
            state.mfa_wanted_for = Some(serial);
            failure(Fault::Expired, message)
        })
    }

    fn explain(&self, error: &CredentialsError) -> Failure {
        let text = errors::chain(error).map(ToString::to_string).collect::<Vec<_>>().join(": ").to_lowercase();
        let signs_of_expiry = ["expired", "cached sso token", "login token", "unauthorized", "invalidgrant"];
        let lacks_cache = self.has_login && text.contains("no such file");
        match error {
            CredentialsError::CredentialsNotLoaded(_) => failure(Fault::Credentials, NO_CREDENTIALS),
            _ if lacks_cache || signs_of_expiry.iter().any(|sign| text.contains(sign)) => {
                failure(Fault::Expired, format!("the sign-in has run out: {}", self.renewal))
            }
            _ if text.contains("dispatch failure") || text.contains("timeout") => {
                failure(Fault::Network, format!("cannot sign in: {}", errors::root_cause(error)))
            }
            _ => failure(Fault::Credentials, format!("cannot sign in: {}", errors::root_cause(error))),
        }
    }
}

async fn session(request: AssumeRoleFluentBuilder, role: &str) -> Result<Credentials, Failure> {
    let output = Box::pin(request.send()).await.map_err(|error| {
        let refusal = errors::classify(Operation::AssumeRole, &error);
        let cause = if refusal.cause.is_refusal() { Fault::Credentials } else { refusal.cause };
        failure(cause, format!("{role} cannot be assumed: {}", refusal.message))
    })?;
    let keys = output.credentials.ok_or_else(|| failure(Fault::Service, "STS gave no credentials"))?;
    let expires = SystemTime::try_from(keys.expiration).ok();
    Ok(Credentials::new(keys.access_key_id, keys.secret_access_key, Some(keys.session_token), expires, "AssumeRole"))
}
