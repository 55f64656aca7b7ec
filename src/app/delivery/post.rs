//! Posts messages to PagerDuty, Slack or a webhook, and reads the answers as their documentation says to.

use std::{error::Error, time::Duration};

use aws_smithy_http_client::{
    Connector,
    proxy::ProxyConfig,
    tls::{Provider, rustls_provider::CryptoMode},
};
use aws_smithy_runtime_api::client::{
    http::{HttpConnector, SharedHttpConnector},
    orchestrator::HttpResponse,
};
use aws_smithy_types::{base64, body::SdkBody};
use http::{StatusCode, Uri, header};
use http_body_util::{BodyExt, Limited};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::destination::Failure;
use crate::{
    config::route::{self, Address, Secret, Service},
    model::Text,
    report::page::Page,
};

const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);
/// The bytes of an answer that are read.
const ANSWER: usize = 4096;
/// The length of the longest reason that is repeated.
const REASON: usize = 100;

#[derive(Clone)]
pub struct Poster {
    /// As in `route 2 (slack)`.
    pub name: String,
    pub(super) identity: String,
    /// A hash of its URL and key.
    pub(super) secret: String,
    service: Service,
    url: Uri,
    key: Option<String>,
    connector: SharedHttpConnector,
}

impl Poster {
    /// `number` is the route's place in the configuration, from 1.
    pub fn new(number: usize, address: &Address) -> Result<Self, String> {
        let name = format!("route {number} ({})", address.service);
        let named = |failure: &str| format!("{name}: {failure}");
        let url = route::parse_url(&address.url.reveal().map_err(|failure| named(&failure))?).map_err(named)?;
        let key = address.key.as_ref().map(Secret::reveal).transpose().map_err(|failure| named(&failure))?;
        let sources = [&address.url]
            .into_iter()
            .chain(&address.key)
            .map(|(Secret::Written(text) | Secret::InVariable(text))| text.as_str());
        Ok(Self {
            identity: format!("{} {}", address.service, sources.collect::<Vec<_>>().join(" ")),
            connector: SharedHttpConnector::new(
                Connector::builder()
                    .tls_provider(Provider::Rustls(CryptoMode::AwsLc))
                    .proxy_config(ProxyConfig::from_env())
                    .build(),
            ),
            secret: super::claim::hash(&format!("{url} {key:?}")),
            service: address.service,
            name,
            url,
            key,
        })
    }

    pub fn is_pager(&self) -> bool {
        self.service == Service::PagerDuty
    }

    /// PagerDuty takes 120 events a minute for a key, and Slack one message a second.
    pub fn spacing(&self) -> Duration {
        match self.service {
            Service::PagerDuty => Duration::from_millis(500),
            Service::Slack => Duration::from_secs(1),
            Service::Webhook => Duration::ZERO,
        }
    }

    pub fn body(&self, page: &Page) -> String {
        match self.service {
            Service::PagerDuty => page.for_pagerduty(),
            Service::Slack => page.for_slack(),
            Service::Webhook => page.for_webhook(),
        }
        .to_string()
    }

    pub async fn post(&self, body: &str) -> Result<(), Failure> {
        let exchange = async {
            let response =
                self.connector.call(self.request(body).map_err(|error| Failure::Refused(error.to_string()))?).await;
            self.outcome(response.map_err(|error| Failure::Unavailable(root_cause(&error), None))?).await
        };
        tokio::time::timeout(TIMEOUT, exchange)
            .await
            .unwrap_or_else(|_| Err(Failure::Unavailable("it did not answer in time".into(), None)))
    }

    fn request(&self, body: &str) -> anyhow::Result<aws_smithy_runtime_api::http::Request> {
        let mut body: serde_json::Map<String, Value> = serde_json::from_str(body)?;
        body.extend(self.key.as_deref().map(|key| ("routing_key".into(), key.into())));
        let mut request = http::Request::post(&self.url)
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::USER_AGENT, concat!("queuewatch/", env!("CARGO_PKG_VERSION")));
        if let Some((user, _)) = self.url.authority().and_then(|authority| authority.as_str().rsplit_once('@')) {
            request = request.header(
                header::AUTHORIZATION,
                format!("Basic {}", base64::encode(percent_decode_str(user).collect::<Vec<_>>())),
            );
        }
        Ok(request.body(SdkBody::from(serde_json::to_vec(&body)?))?.try_into()?)
    }

    async fn outcome(&self, response: HttpResponse) -> Result<(), Failure> {
        let status = StatusCode::from_u16(response.status().as_u16()).unwrap_or(StatusCode::BAD_GATEWAY);
        if status.is_success() {
            return Ok(());
        }
        let wait = response.headers().get("retry-after").and_then(retry_after);
        let answer = Limited::new(response.into_body(), ANSWER)
            .collect()
            .await
            .map(http_body_util::Collected::to_bytes)
            .unwrap_or_default();
        let words =
            format!("HTTP {status}{}", self.reason(&answer).map(|reason| format!(", {reason}")).unwrap_or_default());
        if status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT) {
            Err(Failure::Unavailable(words, wait))
        } else {
            Err(Failure::Refused(words))
        }
    }

    /// Slack's `channel_is_archived`, or PagerDuty's first error. Other answers can repeat the URL or the key.
    fn reason(&self, answer: &[u8]) -> Option<String> {
        let listed = serde_json::from_slice::<Value>(answer)
            .ok()
            .and_then(|answer| answer["errors"][0].as_str().map(String::from));
        let reason = listed.unwrap_or_else(|| String::from_utf8_lossy(answer).trim().into());
        let is_plain = (1..=REASON).contains(&reason.len())
            && reason.chars().all(|c| c.is_ascii_alphanumeric() || " _'().,".contains(c));
        let secrets = format!(
            "{}/{}",
            self.url.path_and_query().map_or("", |it| it.as_str()),
            self.key.as_deref().unwrap_or_default()
        );
        let is_echo = secrets.split(|c: char| !c.is_ascii_alphanumeric()).any(|word| {
            !word.is_empty() && reason.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|own| own == word)
        });
        (is_plain && !is_echo).then_some(reason)
    }
}

/// The header holds seconds or a date.
fn retry_after(header: &str) -> Option<Duration> {
    let until =
        || jiff::fmt::rfc2822::parse(header).ok()?.timestamp().duration_since(jiff::Timestamp::now()).try_into().ok();
    header.trim().parse().ok().map(Duration::from_secs).or_else(until).map(|wait| wait.min(LONGEST_RETRY_AFTER))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    Text::without_urls(&root.to_string())
}
