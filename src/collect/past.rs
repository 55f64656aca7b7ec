//! A backend as it was at an earlier moment, as far as that can be known.

use std::sync::Arc;

use futures_util::FutureExt;

use super::{Backend, Clock, backend::Answer};
use crate::{
    model::{
        Aspect, Failure, Found, LogLines, MINUTE, Reply, Resource, Series, Settings, Survey, Text, Time, Window, Write,
    },
    services::Query,
};

/// Metrics are history. Lists and settings are today's, with the states that could have changed since left out.
pub struct Past {
    pub backend: Arc<dyn Backend>,
    pub clock: Clock,
    /// The present, which decides how finely CloudWatch still has a time.
    pub today: Time,
}

impl Backend for Past {
    fn survey<'a>(&'a self, survey: Survey, account: &'a Text) -> Answer<'a, Found> {
        let forget_states = |mut found| {
            match &mut found {
                Found::Mappings(mappings) => {
                    for mapping in mappings {
                        mapping.state.take_if(|_| mapping.modified.is_none_or(|modified| modified > self.clock.now()));
                        mapping.problem = None;
                    }
                }
                Found::Alarms(alarms) => alarms.iter_mut().for_each(|alarm| alarm.state = "UNKNOWN".into()),
                Found::Resources(listings) | Found::Partly(listings, _) => {
                    listings.iter_mut().filter_map(|listing| listing.settings.as_mut()).for_each(forget_state);
                }
                Found::Account(_)
                | Found::Readers(_)
                | Found::Tags(_)
                | Found::Scalings(_)
                | Found::Trail(_)
                | Found::Failed(_) => {}
            }
            found
        };
        self.backend.survey(survey, account).map(move |found| found.map(forget_states)).boxed()
    }

    fn read<'a>(&'a self, resource: &'a Resource, aspect: Aspect) -> Answer<'a, Reply> {
        let forget_live = |reply| match reply {
            Reply::Settings(settings, _) => Reply::Settings(settings, None),
            Reply::Redrive(_) => Reply::Redrive(None),
            Reply::Functions(mut functions) => {
                for function in &mut functions {
                    function.reserved_concurrency = None;
                }
                Reply::Functions(functions)
            }
            reply => reply,
        };
        self.backend.read(resource, aspect).map(move |reply| reply.map(forget_live)).boxed()
    }

    fn metrics<'a>(&'a self, window: Window, queries: &'a [Query]) -> Answer<'a, Vec<Result<Series, Failure>>> {
        self.backend.metrics(
            Window { end: window.end.min(self.clock.now().floor(MINUTE)), ..window.as_kept(self.today) },
            queries,
        )
    }

    fn writes(&self, from: Time, to: Time) -> Answer<'_, Vec<Write>> {
        self.backend.writes(from, to)
    }

    fn errors<'a>(&'a self, group: &'a str, from: Time, to: Time) -> Answer<'a, LogLines> {
        self.backend.errors(group, from, to)
    }
}

fn forget_state(settings: &mut Settings) {
    match settings {
        Settings::Rule(rule) => rule.enabled = None,
        Settings::Pipe(pipe) => (pipe.state, pipe.reason) = ("UNKNOWN".into(), None),
        _ => {}
    }
}
