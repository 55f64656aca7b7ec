//! An AWS profile, read as the AWS CLI reads it.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use aws_config::{
    BehaviorVersion, Region, SdkConfig, identity::IdentityCache, retry::RetryConfig,
    stalled_stream_protection::StalledStreamProtectionConfig, timeout::TimeoutConfig,
};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};

use super::{
    Aws, Calls, Network, SignIn,
    files::{Files, expand_home, first_set},
    network::HttpClients,
    regions,
    sign_in::has_environment_keys,
};

use crate::model::Scope;

/// The AWS CLI's default.
const ATTEMPTS: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("the AWS configuration cannot be read: {0}")]
    Unreadable(String),
    #[error("there is no AWS profile named {name:?}; {known}")]
    Unknown { name: String, known: String },
    #[error("the CA bundle {} cannot be used: {reason}", path.display())]
    CaBundle { path: PathBuf, reason: String },
    #[error(
        "no AWS Region is set. Pass --region, set AWS_REGION, or run `aws configure`.\nTo look around without AWS, run `queuewatch demo`."
    )]
    NoRegion,
}

#[derive(Clone)]
pub struct Profile {
    /// The profile whose credentials are in use, if the user named one anywhere.
    pub name: Option<String>,
    pub sign_in: Arc<SignIn>,
    /// The Region to use when none is asked for.
    pub region: String,
    config: SdkConfig,
    http: HttpClients,
    attempts: u32,
    /// Targets in one Region share a backend, and so its quotas.
    backends: HashMap<String, Arc<Aws>>,
}

pub(super) fn timeouts(attempt: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(Duration::from_millis(3100)).operation_attempt_timeout(attempt).build()
}

pub fn profile_names() -> Result<Vec<String>, ProfileError> {
    Ok(Files::read()?.profile_names().map(str::to_owned).collect())
}

impl Profile {
    /// `region` is the default Region, if the profile has none of its own.
    pub async fn open(
        name: Option<&str>,
        region: Option<&str>,
        endpoint_url: Option<&str>,
        network: &Network,
    ) -> Result<Self, ProfileError> {
        // The AWS CLI reads the older variable too, and the SDK does not.
        let (files, from_environment) = (Files::read()?, first_set(["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]));
        let profile = files.profile(name.or(from_environment.as_deref()).unwrap_or("default"))?;
        let setting = |variable, key| first_set([variable]).or_else(|| profile.get(key).map(str::to_owned));
        let http = network.clients(setting("AWS_CA_BUNDLE", "ca_bundle").as_deref().map(expand_home))?;
        let own = first_set(["AWS_REGION"]).or_else(|| setting("AWS_DEFAULT_REGION", "region"));

        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .profile_files(
                EnvConfigFiles::builder().with_contents(EnvConfigFileKind::Config, files.for_sdk(&profile)).build(),
            )
            .profile_name("default")
            .http_client(http.others.clone())
            .no_credentials()
            .identity_cache(IdentityCache::no_cache())
            // Our timeouts already cover a reply that stalls.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            // The SDK's own retries would bypass our pacing.
            .retry_config(RetryConfig::disabled())
            .timeout_config(timeouts(Duration::from_secs(5)));
        if let Some(region) = region.or(own.as_deref()) {
            loader = loader.region(Region::new(regions::for_signing_in(region, own.as_deref()).to_owned()));
        }
        if let Some(url) = endpoint_url {
            loader = loader.endpoint_url(url);
        }
        // With no Region anywhere, the SDK asks the instance for its own.
        let config = Box::pin(loader.load()).await;
        let region = own
            .or(region.map(str::to_owned))
            .or(config.region().map(Region::to_string))
            .filter(|region| !region.is_empty())
            .ok_or(ProfileError::NoRegion)?;

        Ok(Self {
            name: (name.is_some() || (profile.name != "default" && !has_environment_keys()))
                .then(|| profile.name.clone()),
            sign_in: Arc::new(SignIn::new(&files, &profile, name.is_some(), config.clone(), network.guard.clone())),
            attempts: setting("AWS_MAX_ATTEMPTS", "max_attempts")
                .and_then(|attempts| attempts.trim().parse().ok())
                .unwrap_or(ATTEMPTS),
            region,
            config,
            http,
            backends: HashMap::new(),
        })
    }

    /// The same settings, with a role that this profile assumes in an account.
    pub fn in_account(&self, account: &str, role: &str) -> Self {
        let partition = Scope { account: account.into(), region: self.region.as_str().into() }.partition();
        let sign_in = SignIn::assuming(&self.sign_in, format!("arn:{partition}:iam::{account}:role/{role}"));
        Self { sign_in: Arc::new(sign_in), backends: HashMap::new(), ..self.clone() }
    }

    pub fn backend(&mut self, region: &str, reads_function_timeouts: bool, network: &Network) -> Arc<Aws> {
        let new = || {
            let provider = SharedCredentialsProvider::from(Arc::clone(&self.sign_in) as Arc<_>);
            Arc::new(Aws {
                region: region.into(),
                config: self
                    .config
                    .to_builder()
                    .region(Region::new(region.to_owned()))
                    .credentials_provider(provider)
                    .build(),
                sqs_http: self.http.sqs.clone(),
                guard: network.guard.clone(),
                calls: Calls::new(Arc::clone(&self.sign_in), region, self.attempts, network),
                reads_function_timeouts,
                account: OnceLock::new(),
                queue_prefix: OnceLock::new(),
                has_pipes: OnceLock::new(),
                clients: super::Clients::default(),
            })
        };
        Arc::clone(self.backends.entry(region.into()).or_insert_with(new))
    }
}
