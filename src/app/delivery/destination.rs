//! What can be told of alerts, and how an attempt to tell it can end.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::{command, post::Poster};
use crate::config::{Notify, route::Route};

#[derive(Clone)]
pub enum Destination {
    Command(Notify),
    /// An address, with every route that leads to it.
    Service(Poster, Vec<Route>),
}

/// Why a message was not delivered, in words that hold no secret.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// The service is down or busy, and may have said for how long.
    Unavailable(String, Option<Duration>),
    /// The service will not take this message as things stand.
    Refused(String),
    /// The command failed, which can be either.
    Unclear(String),
}

impl Failure {
    pub fn words(&self) -> &str {
        let (Self::Unavailable(words, _) | Self::Refused(words) | Self::Unclear(words)) = self;
        words
    }
}

impl Destination {
    pub(super) fn of_command(notify: &Notify) -> Option<Self> {
        (!notify.command.is_empty()).then(|| Self::Command(notify.clone()))
    }

    pub fn of_routes(routes: &[Route]) -> Result<Vec<Self>, String> {
        let firsts = routes
            .iter()
            .enumerate()
            .filter(|&(index, route)| routes[..index].iter().all(|earlier| earlier.address != route.address));
        let destination = |(index, first): (usize, &Route)| {
            let sharing = routes.iter().filter(|route| route.address == first.address).cloned().collect();
            Ok(Self::Service(Poster::new(index + 1, &first.address)?, sharing))
        };
        firsts.map(destination).collect()
    }

    /// It stays the same when a command is mended, a filter edited, or the secret in a variable replaced.
    pub(super) fn identity(&self) -> String {
        match self {
            Self::Command(_) => "command".into(),
            Self::Service(poster, _) => poster.identity.clone(),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Command(_) => "the notify command",
            Self::Service(poster, _) => &poster.name,
        }
    }

    /// The least time between two messages.
    pub(super) fn spacing(&self) -> Duration {
        match self {
            Self::Command(_) => Duration::ZERO,
            Self::Service(poster, _) => poster.spacing(),
        }
    }

    pub(super) fn send(&self, body: String) -> BoxFuture<'static, Result<(), Failure>> {
        match self.clone() {
            Self::Command(notify) => {
                Box::pin(async move { command::run(&notify, &body).await.map_err(Failure::Unclear) })
            }
            Self::Service(poster, _) => Box::pin(async move { poster.post(&body).await }),
        }
    }
}
