use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use strum::{Display, EnumIter, EnumString};

use super::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Kind {
    Queue,
    Stream,
    Topic,
    Rule,
    Pipe,
    ScheduleGroup,
    ConsumerGroup,
    Kms,
    TableStream,
}

impl Kind {
    /// Queues and streams are the product's subject: not seeing them is being blind.
    pub fn is_core(self) -> bool {
        matches!(self, Self::Queue | Self::Stream)
    }

    /// Whether a call lists them. The other kinds are watched because a queue's key or a mapping names them.
    pub fn is_listed(self) -> bool {
        !matches!(self, Self::Kms | Self::TableStream)
    }

    /// Whether each of its readers needs every record, and has a lag of its own.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Stream | Self::TableStream)
    }
}

/// One account in one Region.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Scope {
    pub account: Text,
    pub region: Text,
}

impl Scope {
    /// Whether a word has the form of a Region's name, as `eu-west-1` and `us-gov-east-1` have.
    pub fn is_region(word: &str) -> bool {
        const BEARINGS: [&str; 5] = ["north", "south", "east", "west", "central"];
        matches!(word.split('-').collect::<Vec<_>>()[..], [area, .., bearing, number] if area.len() <= 4 && BEARINGS.iter().any(|it| bearing.starts_with(it)) && number.parse::<u8>().is_ok())
    }

    pub fn partition(&self) -> &'static str {
        const BY_PREFIX: [(&str, &str); 7] = [
            ("cn-", "aws-cn"),
            ("us-gov-", "aws-us-gov"),
            ("us-iso-", "aws-iso"),
            ("us-isob-", "aws-iso-b"),
            ("eu-isoe-", "aws-iso-e"),
            ("us-isof-", "aws-iso-f"),
            ("eusc-", "aws-eusc"),
        ];
        BY_PREFIX.iter().find(|(prefix, _)| self.region.starts_with(prefix)).map_or("aws", |(_, partition)| partition)
    }

    pub fn id(&self, kind: Kind, name: impl Into<Text>) -> ResourceId {
        ResourceId { name: name.into(), kind, scope: self.clone() }
    }
}

/// Stored as `kind:account:region:name`, and ordered by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ResourceId {
    pub name: Text,
    pub kind: Kind,
    pub scope: Scope,
}

impl ResourceId {
    /// The resource that an ARN names, if it is of a kind that can be watched. A fan-out reader names its stream.
    pub fn from_arn(arn: &str) -> Option<Self> {
        let Arn { service, region, account, resource } = Arn::parse(arn)?;
        let (kind, name) = match service {
            "sqs" => (Kind::Queue, resource),
            "sns" => (Kind::Topic, resource),
            "kinesis" => (Kind::Stream, resource.strip_prefix("stream/")?.split('/').next()?),
            "dynamodb" => (Kind::TableStream, resource.strip_prefix("table/")?.split_once("/stream/")?.0),
            "events" => (Kind::Rule, resource.strip_prefix("rule/")?),
            "pipes" => (Kind::Pipe, resource.strip_prefix("pipe/")?),
            _ => return None,
        };
        (!name.is_empty()).then(|| Scope { account: account.into(), region: region.into() }.id(kind, name))
    }

    /// Every form of queue URL ends in `/account/name`. The host gives the Region if it is one of AWS's.
    pub fn from_queue_url(url: &str, default_region: &str) -> Option<Self> {
        let (host, path) = url.split_once("://")?.1.split_once('/')?;
        let mut segments = path.trim_end_matches('/').rsplit('/');
        let (name, account) = (segments.next()?, segments.next()?);
        let labels: Vec<&str> = host.split('.').collect();
        let region = match labels[..] {
            ["queue", "amazonaws", ..] => "us-east-1",
            [region, "queue", "amazonaws", ..]
            | ["sqs" | "sqs-fips", region, "amazonaws" | "api", ..]
            | [_, "sqs", region, "vpce", ..] => region,
            _ => default_region,
        };
        Some(Scope { account: account.into(), region: region.into() }.id(Kind::Queue, name))
    }

    /// A rule's bus and its own name. On the default bus it goes by its name alone, and on any other by `bus/name`.
    pub fn on_bus(&self) -> (Option<&str>, &str) {
        self.name.rsplit_once('/').map_or((None, &self.name), |(bus, name)| (Some(bus), name))
    }

    pub fn queue_url(&self) -> String {
        self.queue_url_at(None)
    }

    /// `prefix` is what came before the account in the URLs that were listed, if any were.
    pub fn queue_url_at(&self, prefix: Option<&str>) -> String {
        let Scope { account, region } = &self.scope;
        let domain = match self.scope.partition() {
            "aws-cn" => "amazonaws.com.cn",
            "aws-eusc" => "amazonaws.eu",
            _ => "amazonaws.com",
        };
        format!(
            "{}/{account}/{}",
            prefix.map_or_else(|| format!("https://sqs.{region}.{domain}"), str::to_owned),
            self.name
        )
    }

    pub fn arn(&self) -> Option<String> {
        let (service, prefix) = match self.kind {
            Kind::Queue => ("sqs", ""),
            Kind::Topic => ("sns", ""),
            Kind::Stream => ("kinesis", "stream/"),
            Kind::Rule => ("events", "rule/"),
            Kind::Pipe => ("pipes", "pipe/"),
            Kind::ScheduleGroup => ("scheduler", "schedule-group/"),
            Kind::TableStream => ("dynamodb", "table/"),
            Kind::ConsumerGroup | Kind::Kms => return None,
        };
        let Scope { account, region } = &self.scope;
        Some(format!("arn:{}:{service}:{region}:{account}:{prefix}{}", self.scope.partition(), self.name))
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}:{}", self.kind, self.scope.account, self.scope.region, self.name)
    }
}

impl From<ResourceId> for String {
    fn from(id: ResourceId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ResourceId {
    type Error = &'static str;

    fn try_from(stored: String) -> Result<Self, Self::Error> {
        let mut fields = stored.splitn(4, ':');
        let mut next = || fields.next().ok_or("a resource is written kind:account:region:name");
        let kind = Kind::from_str(next()?).map_err(|_| "unknown kind of resource")?;
        let scope = Scope { account: next()?.into(), region: next()?.into() };
        Ok(Self { name: SmolStr::new(next()?).into(), kind, scope })
    }
}

/// The fields of an ARN, in any partition.
#[derive(Clone, Copy, Debug)]
pub struct Arn<'a> {
    pub service: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(arn: &'a str) -> Option<Self> {
        let mut fields = arn.strip_prefix("arn:")?.splitn(5, ':').skip(1);
        Some(Self {
            service: fields.next()?,
            region: fields.next()?,
            account: fields.next()?,
            resource: fields.next()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arns_round_trip_in_every_partition() {
        for arn in [
            "arn:aws:sqs:eu-west-1:123456789012:orders.fifo",
            "arn:aws-us-gov:kinesis:us-gov-west-1:123456789012:stream/clicks",
            "arn:aws-cn:sns:cn-north-1:123456789012:alerts",
            "arn:aws:events:us-east-1:123456789012:rule/shop/placed",
        ] {
            assert_eq!(ResourceId::from_arn(arn).unwrap().arn().unwrap(), arn);
        }
    }

    #[test]
    fn a_fan_out_reader_names_its_stream() {
        let id = ResourceId::from_arn("arn:aws:kinesis:us-east-1:1:stream/clicks/consumer/etl:17").unwrap();
        assert_eq!(id.to_string(), "stream:1:us-east-1:clicks");
    }

    #[test]
    fn queue_urls_give_their_region() {
        for (url, region) in [
            ("https://sqs.cn-north-1.amazonaws.com.cn/1/q", "cn-north-1"),
            ("https://eu-west-2.queue.amazonaws.com/1/q", "eu-west-2"),
            ("https://queue.amazonaws.com/1/q/", "us-east-1"),
            ("https://vpce-1a.sqs.eu-west-3.vpce.amazonaws.com/1/q", "eu-west-3"),
            ("http://127.0.0.1:5000/1/q", "default"),
        ] {
            assert_eq!(ResourceId::from_queue_url(url, "default").unwrap().to_string(), format!("queue:1:{region}:q"));
        }
    }
}
