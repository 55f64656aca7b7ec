//! Walks a profile's chain to its credentials. Roles are assumed here, because the SDK cannot ask for an MFA code.

use std::time::{Duration, SystemTime};

use aws_config::{
    default_provider::credentials::DefaultCredentialsChain,
    ecs::EcsCredentialsProvider,
    imds::credentials::ImdsCredentialsProvider,
    meta::credentials::CredentialsProviderChain,
    profile::{Profile, ProfileFileCredentialsProvider, ProfileSet},
    provider_config::ProviderConfig,
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider, error::CredentialsError},
};
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};

use super::{NO_CREDENTIALS, SignIn, has_environment_keys};
use crate::{
    aws::{
        client, errors,
        profile::{read_profiles, timeouts},
    },
    model::{Failure, Fault, Operation},
};

/// Ends a chain of profiles that loops.
const LONGEST_CHAIN: usize = 8;

/// The profiles from the selected one back to the one that holds credentials.
pub fn chain(profiles: &ProfileSet) -> Vec<&Profile> {
    let first = profiles.get_profile(profiles.selected_profile());
    let source = |profile: &&Profile| {
        let holds_keys = profile.name() != profiles.selected_profile() && profile.get("aws_access_key_id").is_some();
        let source = profile
            .get("role_arn")
            .and(profile.get("source_profile"))
            .filter(|&source| !holds_keys && source != profile.name());
        profiles.get_profile(source?)
    };
    std::iter::successors(first, source).take(LONGEST_CHAIN).collect()
}

fn failure(cause: Fault, message: impl Into<String>) -> Failure {
    Failure::new(Operation::GetCallerIdentity, cause, message.into())
}

impl SignIn {
    pub(super) async fn load(&self) -> Result<Credentials, Failure> {
        let profiles =
            read_profiles(&self.profile).await.map_err(|error| failure(Fault::Credentials, error.to_string()))?;
        let mut roles = chain(&profiles);
        let Some(base) = roles.pop().filter(|_| self.is_explicit || !has_environment_keys()) else {
            return self.default_chain().await;
        };
        let is_own_role = base.get("role_arn").is_some()
            && base.get("web_identity_token_file").is_none()
            && (roles.is_empty() || base.get("aws_access_key_id").is_none());
        let has_login = ["sso_session", "sso_start_url", "login_session", "web_identity_token_file"]
            .iter()
            .any(|key| base.get(key).is_some());
        let uses_keys = base.get("aws_access_key_id").is_some() && !(has_login && roles.is_empty());
        let mut credentials = if is_own_role || uses_keys {
            self.beneath(base).await?
        } else {
            self.of_profile(base, roles.is_empty()).await?
        };
        for role in is_own_role.then_some(base).into_iter().chain(roles.into_iter().rev()) {
            credentials = self.assume(role, credentials).await?;
        }
        Ok(credentials)
    }

    fn provider_config(&self) -> ProviderConfig {
        let config = ProviderConfig::without_region()
            .with_region(self.config.region().cloned())
            .with_behavior_version(self.config.behavior_version());
        let config = config.with_timeout_config(timeouts(Duration::from_secs(5)));
        self.config.http_client().into_iter().fold(config, ProviderConfig::with_http_client)
    }

    async fn default_chain(&self) -> Result<Credentials, Failure> {
        if self.is_explicit {
            // Keys in the environment may be another account's, so a named profile falls back only on the host's role.
            let config = self.provider_config();
            let chain = CredentialsProviderChain::first_try(
                "container",
                EcsCredentialsProvider::builder().configure(&config).build(),
            )
            .or_else("instance", ImdsCredentialsProvider::builder().configure(&config).build());
            return chain.provide_credentials().await.map_err(|error| self.explain(&error));
        }
        let chain =
            DefaultCredentialsChain::builder().configure(self.provider_config()).region(self.config.region().cloned());
        chain
            .profile_name(&self.profile)
            .build()
            .await
            .provide_credentials()
            .await
            .map_err(|error| self.explain(&error))
    }

    async fn of_profile(&self, profile: &Profile, may_fall_back: bool) -> Result<Credentials, Failure> {
        let provider =
            ProfileFileCredentialsProvider::builder().configure(&self.provider_config()).profile_name(profile.name());
        match provider.build().provide_credentials().await {
            Err(CredentialsError::CredentialsNotLoaded(_)) if may_fall_back => self.default_chain().await,
            result => result.map_err(|error| self.explain(&error)),
        }
    }

    /// A profile's own keys or `credential_source`, without the role that it goes on to assume.
    async fn beneath(&self, profile: &Profile) -> Result<Credentials, Failure> {
        let keys = [
            "credential_source",
            "credential_process",
            "aws_access_key_id",
            "aws_secret_access_key",
            "aws_session_token",
        ];
        // As in the AWS CLI, keys come before a process.
        let keys =
            keys.into_iter().filter(|&key| key != "credential_process" || profile.get("aws_access_key_id").is_none());
        let settings: Vec<String> = keys.filter_map(|key| Some(format!("{key} = {}", profile.get(key)?))).collect();
        if settings.is_empty() {
            return Err(failure(
                Fault::Credentials,
                format!("profile {} has a role_arn, and no source_profile that leads to credentials", profile.name()),
            ));
        }
        let files = EnvConfigFiles::builder()
            .with_contents(EnvConfigFileKind::Config, format!("[default]\n{}", settings.join("\n")));
        let provider =
            ProfileFileCredentialsProvider::builder().configure(&self.provider_config()).profile_files(files.build());
        provider.profile_name("default").build().provide_credentials().await.map_err(|error| self.explain(&error))
    }

    async fn assume(&self, role: &Profile, source: Credentials) -> Result<Credentials, Failure> {
        let setting = |key| role.get(key).map(str::to_owned);
        let code = setting("mfa_serial").map(|serial| self.take_code(serial)).transpose()?;
        let config = self.config.to_builder().credentials_provider(SharedCredentialsProvider::new(source)).build();
        let request = client!(aws_sdk_sts, &config, self.guard)
            .assume_role()
            .set_role_arn(setting("role_arn"))
            .role_session_name(role.get("role_session_name").unwrap_or("queuewatch"))
            .set_external_id(setting("external_id"))
            .set_duration_seconds(role.get("duration_seconds").and_then(|seconds| seconds.parse().ok()))
            .set_serial_number(setting("mfa_serial"))
            .set_token_code(code);
        let output = Box::pin(request.send()).await.map_err(|error| {
            self.mfa().wanted_for = setting("mfa_serial");
            let refusal = errors::classify(Operation::AssumeRole, &error);
            let cause = if refusal.cause.is_refusal() { Fault::Credentials } else { refusal.cause };
            failure(cause, format!("the role of profile {} cannot be assumed: {}", role.name(), refusal.message))
        })?;
        let keys = output.credentials.ok_or_else(|| failure(Fault::Service, "STS gave no credentials"))?;
        let expires = SystemTime::try_from(keys.expiration).ok();
        Ok(Credentials::new(
            keys.access_key_id,
            keys.secret_access_key,
            Some(keys.session_token),
            expires,
            "AssumeRole",
        ))
    }

    fn take_code(&self, serial: String) -> Result<String, Failure> {
        let mut mfa = self.mfa();
        mfa.code.take().ok_or_else(|| {
            let message = format!("profile {} needs an MFA code for {serial}", self.profile);
            mfa.wanted_for = Some(serial);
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
