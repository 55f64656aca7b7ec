//! Sits in every SDK client: refuses what is not on the read-only list, limits the size of replies, and reads AWS's clock.

use aws_smithy_runtime_api::{
    box_error::BoxError,
    client::{
        interceptors::{
            Intercept,
            context::{BeforeDeserializationInterceptorContextMut, BeforeSerializationInterceptorContextRef},
        },
        orchestrator::Metadata,
        runtime_components::RuntimeComponents,
    },
};
use aws_smithy_types::{DateTime, body::SdkBody, config_bag::ConfigBag, date_time::Format};

use http_body_util::Limited;
use strum::IntoEnumIterator;

use crate::{
    collect::{Clock, Meter},
    model::Operation,
    services::permissions::permission,
};

/// Bytes. The largest real reply, a full page of metrics, is about a tenth of this.
pub const MAX_REPLY: usize = 32 << 20;

#[derive(Clone, Debug)]
pub struct Guard {
    pub meter: Meter,
    pub clock: Clock,
}

/// By service as well as by name, since two services can give one name to different calls.
fn operation(config: &ConfigBag) -> Result<Operation, BoxError> {
    let (service, name) = config.load::<Metadata>().map_or(("", ""), |metadata| (metadata.service(), metadata.name()));
    let is_it = |&operation: &Operation| {
        <&str>::from(operation) == name && iam_prefix(service).eq_ignore_ascii_case(permission(operation).service)
    };
    Operation::iter().find(is_it).ok_or_else(|| format!("{name} is not on the read-only list").into())
}

/// The SDK's name for a service is its prefix in IAM, but for these.
fn iam_prefix(service: &str) -> &str {
    match service {
        "EventBridge" => "events",
        "Application Auto Scaling" => "application-autoscaling",
        "Auto Scaling" => "autoscaling",
        "CloudWatch Logs" => "logs",
        "Resource Groups Tagging API" => "tag",
        other => other,
    }
}

impl Intercept for Guard {
    fn name(&self) -> &'static str {
        "Guard"
    }

    fn read_before_serialization(
        &self,
        _: &BeforeSerializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        operation(config).map(drop)
    }

    fn modify_before_deserialization(
        &self,
        context: &mut BeforeDeserializationInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        config: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        self.meter.note_answer(operation(config)?);
        let body = context.response_mut().body_mut();
        *body = SdkBody::from_body_1_x(Limited::new(std::mem::replace(body, SdkBody::taken()), MAX_REPLY));
        // A proxy's own page has a date too, but no request id.
        let headers = context.response().headers();
        let date = headers.get("date").filter(|_| headers.contains_key("x-amzn-requestid"));
        if let Some(Ok(date)) = date.map(|date| DateTime::from_str(date, Format::HttpDate)) {
            self.clock.agree_with(date.secs().into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::{
        super::{client, errors::root_cause, http},
        *,
    };
    use aws_config::{BehaviorVersion, Region, SdkConfig};
    use aws_credential_types::{Credentials, provider::SharedCredentialsProvider};

    #[test]
    fn the_list_holds_only_reads() {
        for name in Operation::iter().map(<&str>::from).filter(|&name| name != "AssumeRole") {
            assert!(
                ["List", "Describe", "Get", "Lookup", "Filter"].iter().any(|verb| name.starts_with(verb)),
                "{name}"
            );
            assert!(!["GetRecords", "GetShardIterator"].contains(&name), "{name} uses a consumer's quota");
        }
    }

    #[test]
    fn no_client_is_built_without_the_guard() {
        fn text(path: &Path) -> String {
            let folder = |_| std::fs::read_dir(path).unwrap().map(|entry| text(&entry.unwrap().path())).collect();
            std::fs::read_to_string(path).unwrap_or_else(folder)
        }
        let source = text(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
        let constructors =
            ["new(", "from_conf("].map(|constructor| source.matches(&format!("::Client::{constructor}")).count());
        assert_eq!(constructors, [0, 1]);
    }

    #[tokio::test]
    async fn an_operation_off_the_list_is_never_sent() {
        let config = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new("us-east-1"))
            .endpoint_url("http://127.0.0.1:9")
            .credentials_provider(SharedCredentialsProvider::new(Credentials::new("test", "test", None, None, "test")))
            .http_client(http::client(None, 1).unwrap())
            .build();
        let sqs = client!(aws_sdk_sqs, &config, Guard { meter: Meter::default(), clock: Clock::system() });
        let refusal = sqs.receive_message().queue_url("q").send().await.unwrap_err();
        assert_eq!(root_cause(&refusal), "ReceiveMessage is not on the read-only list");
    }
}
