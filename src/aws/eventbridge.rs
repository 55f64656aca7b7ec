//! Rules and pipes.

use aws_sdk_eventbridge::types::{Rule, RuleState};
use aws_sdk_pipes::types::{Pipe, PipeSourceParameters};

use super::{Aws, errors};
use crate::model::{
    Endpoint, Failure, Fault, Found, Listing, Operation, Outlet, PipeSettings, Reply, ResourceId, RuleSettings,
    Settings, Text,
};

impl Aws {
    /// One bus that cannot be read hides no other.
    pub(super) async fn rules(&self) -> Result<Found, Failure> {
        let send = |token| self.events().list_event_buses().set_next_token(token).send();
        let buses = self.calls.pages(Operation::ListEventBuses, send, |page| page.next_token()).await?;
        let names: Vec<&str> = buses.iter().flat_map(|page| page.event_buses()).filter_map(|bus| bus.name()).collect();
        let (mut listings, mut failure) = (Vec::new(), None);
        for bus in names {
            let send = |token| self.events().list_rules().event_bus_name(bus).set_next_token(token).send();
            match self.calls.pages(Operation::ListRules, send, |page| page.next_token()).await {
                Ok(pages) => listings
                    .extend(pages.iter().flat_map(|page| page.rules()).filter_map(|rule| rule_listing(bus, rule))),
                Err(failed) if failed.cause == Fault::Gone => {}
                Err(failed) => {
                    failure = Some(Failure { message: format!("bus {bus}: {}", failed.message).into(), ..failed });
                }
            }
        }
        Ok(match failure {
            Some(failure) => Found::Partly(listings, failure),
            None => Found::Resources(listings),
        })
    }

    pub(super) async fn rule_targets(&self, rule: &ResourceId) -> Result<Reply, Failure> {
        let (bus, name) = rule.on_bus();
        let send = |token| {
            self.events()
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
        let send = |token| self.pipes_api().list_pipes().set_next_token(token).send();
        let pages = match self.calls.pages(Operation::ListPipes, send, |page| page.next_token()).await {
            // Some Regions have no endpoint for Pipes, and so no pipes.
            Err(failure) if errors::is_unknown_host(&failure) && self.has_pipes.get().is_none() => {
                return Ok(Vec::new());
            }
            pages => pages?,
        };
        self.has_pipes.get_or_init(|| ());
        Ok(pages.iter().flat_map(|page| page.pipes()).filter_map(pipe_listing).collect())
    }

    pub(super) async fn pipe_outlet(&self, pipe: &ResourceId) -> Result<Reply, Failure> {
        let send = || self.pipes_api().describe_pipe().name(pipe.name.as_str()).send();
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
        is_scheduled: rule.schedule_expression().is_some_and(|schedule| !schedule.is_empty()),
        is_managed: rule.managed_by().is_some_and(|service| !service.is_empty()),
    };
    Some(Listing::described(ResourceId::from_arn(rule.arn()?)?, Settings::Rule(settings)))
}

fn pipe_listing(pipe: &Pipe) -> Option<Listing> {
    let settings = PipeSettings {
        state: pipe.current_state().map_or("UNKNOWN", |state| state.as_str()).into(),
        reason: pipe.state_reason().filter(|reason| !reason.is_empty()).map(Text::from),
        source: Endpoint::from_arn(pipe.source().unwrap_or_default()),
        target: Endpoint::from_arn(pipe.target().unwrap_or_default()),
    };
    Some(Listing::described(ResourceId::from_arn(pipe.arn()?)?, Settings::Pipe(settings)))
}
