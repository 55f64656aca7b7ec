//! An AWS profile, read as the AWS CLI reads it.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use aws_config::{
    BehaviorVersion, Region, SdkConfig, identity::IdentityCache, profile::ProfileSet, retry::RetryConfig,
    stalled_stream_protection::StalledStreamProtectionConfig, timeout::TimeoutConfig,
};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_runtime::env_config::file::EnvConfigFiles;

use super::{Aws, Calls, Guard, SignIn, errors, http, sign_in::has_environment_keys};
use crate::collect::{Clock, Meter};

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

pub struct Profile {
    /// The profile whose credentials are in use, if the user named one anywhere.
    pub name: Option<String>,
    pub sign_in: Arc<SignIn>,
    /// The Region to use when none is asked for.
    pub region: String,
    config: SdkConfig,
    guard: Guard,
}

pub(super) fn timeouts(attempt: Duration) -> TimeoutConfig {
    let builder = TimeoutConfig::builder().connect_timeout(Duration::from_millis(3100));
    builder.operation_attempt_timeout(attempt).operation_timeout(attempt + Duration::from_secs(5)).build()
}

pub(super) async fn read_profiles(name: &str) -> Result<ProfileSet, ProfileError> {
    #[expect(clippy::default_trait_access, reason = "the types are in a crate that is not a direct dependency")]
    let (files, environment) = (Default::default(), Default::default());
    let profiles =
        aws_config::profile::load(&files, &environment, &EnvConfigFiles::default(), Some(name.to_owned().into())).await;
    profiles.map_err(|error| {
        // The parser's message goes on to quote the line, which may be a key.
        let reason = errors::root_cause(&error);
        ProfileError::Unreadable(reason.lines().next().unwrap_or_default().trim_end_matches(':').into())
    })
}

impl Profile {
    /// `region` is where to sign in. It is also the default Region, if the profile has none of its own.
    pub async fn open(
        name: Option<&str>,
        region: Option<&str>,
        endpoint_url: Option<&str>,
        clock: &Clock,
        meter: &Meter,
    ) -> Result<Self, ProfileError> {
        // The AWS CLI reads this older variable too, and the SDK does not.
        let from_environment = first_set(["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]);
        let profiles = read_profiles(name.or(from_environment.as_deref()).unwrap_or("default")).await?;
        let selected = profiles.selected_profile();
        if selected != "default" && profiles.get_profile(selected).is_none() {
            let mut known: Vec<_> = profiles.profiles().collect();
            known.sort_unstable();
            let known =
                if known.is_empty() { "none is configured".into() } else { format!("there are: {}", known.join(", ")) };
            return Err(ProfileError::Unknown { name: selected.into(), known });
        }
        let bundle = std::env::var_os("AWS_CA_BUNDLE")
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
            .or_else(|| profiles.get("ca_bundle").map(expand_home));
        let client = http::client(bundle.as_deref())
            .map_err(|error| ProfileError::CaBundle { path: bundle.unwrap_or_default(), reason: error.to_string() })?;
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .profile_name(selected)
            .http_client(client)
            .no_credentials()
            .identity_cache(IdentityCache::no_cache())
            // Our timeouts already cover a reply that stalls.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(400)))
            .timeout_config(timeouts(Duration::from_secs(5)));
        if let Some(region) = region {
            loader = loader.region(Region::new(region.to_owned()));
        }
        if let Some(url) = endpoint_url {
            loader = loader.endpoint_url(url);
        }
        let config = Box::pin(loader.load()).await;
        let own = first_set(["AWS_REGION", "AWS_DEFAULT_REGION"]).or_else(|| profiles.get("region").map(str::to_owned));
        let region = own
            .into_iter()
            .chain(config.region().map(Region::to_string))
            .find(|region| !region.is_empty())
            .ok_or(ProfileError::NoRegion)?;
        let guard = Guard { meter: meter.clone(), clock: clock.clone() };
        let sign_in = Arc::new(SignIn::new(&profiles, name.is_some(), config.clone(), guard.clone()));
        Ok(Self {
            name: (name.is_some() || (selected != "default" && !has_environment_keys())).then(|| selected.into()),
            sign_in,
            region,
            config,
            guard,
        })
    }

    pub fn backend(&self, region: &str, reads_function_timeouts: bool) -> Aws {
        let provider: Arc<SignIn> = Arc::clone(&self.sign_in);
        let config = self.config.to_builder().region(Region::new(region.to_owned()));
        Aws {
            region: region.into(),
            config: config.credentials_provider(SharedCredentialsProvider::from(provider as Arc<_>)).build(),
            guard: self.guard.clone(),
            calls: Calls::new(Arc::clone(&self.sign_in)),
            reads_function_timeouts,
            account: OnceLock::new(),
            clients: OnceLock::new(),
        }
    }
}

fn first_set(variables: [&str; 2]) -> Option<String> {
    variables.into_iter().find_map(|variable| std::env::var(variable).ok().filter(|value| !value.is_empty()))
}

fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}
