//! Rules and pipes.

use aws_sdk_eventbridge::types::{Rule, RuleState};
use aws_sdk_pipes::types::{Pipe, PipeSourceParameters};

use super::Aws;
use crate::model::{
    Endpoint, Failure, Listing, Operation, Outlet, PipeSettings, Reply, ResourceId, RuleSettings, Settings, Text,
};

impl Aws {
    pub(super) async fn rules(&self) -> Result<Vec<Listing>, Failure> {
        let send = |token| self.clients().events.list_event_buses().set_next_token(token).send();
        let buses = self.calls.pages(Operation::ListEventBuses, send, |page| page.next_token()).await?;
        let names: Vec<&str> = buses.iter().flat_map(|page| page.event_buses()).filter_map(|bus| bus.name()).collect();
        let mut listings = Vec::new();
        for bus in names {
            let send = |token| self.clients().events.list_rules().event_bus_name(bus).set_next_token(token).send();
            let pages = self.calls.pages(Operation::ListRules, send, |page| page.next_token()).await?;
            listings.extend(pages.iter().flat_map(|page| page.rules()).filter_map(|rule| rule_listing(bus, rule)));
        }
        Ok(listings)
    }

    pub(super) async fn rule_targets(&self, rule: &ResourceId) -> Result<Reply, Failure> {
        let (bus, name) = rule.on_bus();
        let send = |token| {
            self.clients()
                .events
                .list_targets_by_rule()
                .event_bus_name(bus.unwrap_or("default"))
                .rule(name)
                .set_next_token(token)
                .send()
        };
        let pages = self.calls.pages(Operation::ListTargetsByRule, send, |page| page.next_token()).await?;
        let outlets = pages.iter().flat_map(|page| page.targets()).map(|target| {
            Outlet::new(
                Endpoint::from_arn(target.arn()),
                target.dead_letter_config().and_then(|config| ResourceId::from_arn(config.arn()?)),
            )
        });
        Ok(Reply::Outlets(outlets.collect()))
    }

    pub(super) async fn pipes(&self) -> Result<Vec<Listing>, Failure> {
        let send = |token| self.clients().pipes.list_pipes().set_next_token(token).send();
        let pages = self.calls.pages(Operation::ListPipes, send, |page| page.next_token()).await?;
        Ok(pages.iter().flat_map(|page| page.pipes()).filter_map(pipe_listing).collect())
    }

    pub(super) async fn pipe_outlet(&self, pipe: &ResourceId) -> Result<Reply, Failure> {
        let send = || self.clients().pipes.describe_pipe().name(pipe.name.as_str()).send();
        let pipe = self.calls.one(Operation::DescribePipe, send).await?;
        let to = Endpoint::from_arn(pipe.target().unwrap_or_default());
        Ok(Reply::Outlets(vec![Outlet::new(to, pipe.source_parameters().and_then(stream_dlq))]))
    }
}

fn stream_dlq(source: &PipeSourceParameters) -> Option<ResourceId> {
    let kinesis = source.kinesis_stream_parameters().and_then(|stream| stream.dead_letter_config());
    ResourceId::from_arn(kinesis.or_else(|| source.dynamo_db_stream_parameters()?.dead_letter_config())?.arn()?)
}

fn rule_listing(bus: &str, rule: &Rule) -> Option<Listing> {
    let settings = RuleSettings {
        bus: bus.into(),
        name: rule.name()?.into(),
        enabled: rule.state().map(|state| *state != RuleState::Disabled),
    };
    Some(Listing { id: ResourceId::from_arn(rule.arn()?)?, settings: Some(Settings::Rule(settings)) })
}

fn pipe_listing(pipe: &Pipe) -> Option<Listing> {
    let settings = PipeSettings {
        state: pipe.current_state().map_or("UNKNOWN", |state| state.as_str()).into(),
        reason: pipe.state_reason().filter(|reason| !reason.is_empty()).map(Text::from),
        source: Endpoint::from_arn(pipe.source().unwrap_or_default()),
        target: Endpoint::from_arn(pipe.target().unwrap_or_default()),
    };
    Some(Listing { id: ResourceId::from_arn(pipe.arn()?)?, settings: Some(Settings::Pipe(settings)) })
}
