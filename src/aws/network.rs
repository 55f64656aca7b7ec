//! What every profile and Region of one process shares, so that many targets stay within the usual 1,024 open files.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use aws_smithy_runtime_api::client::http::SharedHttpClient;
use tokio::sync::Semaphore;

use super::{Guard, ProfileError, http};
use crate::collect::{Clock, Meter};

const CALLS_AT_ONCE: usize = 256;
/// Idle connections that are kept, over all Regions: to SQS, and to each other service.
const IDLE_CONNECTIONS: (usize, usize) = (256, 24);

#[derive(Clone)]
pub(super) struct HttpClients {
    pub sqs: SharedHttpClient,
    pub others: SharedHttpClient,
}

pub struct Network {
    pub(super) guard: Guard,
    pub(super) in_flight: Arc<Semaphore>,
    regions: usize,
    /// By CA bundle.
    clients: Mutex<HashMap<Option<PathBuf>, HttpClients>>,
}

impl Network {
    /// `regions` is how many will be watched.
    pub fn new(clock: &Clock, meter: &Meter, regions: usize) -> Self {
        Self {
            guard: Guard { meter: meter.clone(), clock: clock.clone() },
            in_flight: Arc::new(Semaphore::new(CALLS_AT_ONCE)),
            regions: regions.max(1),
            clients: Mutex::default(),
        }
    }

    pub(super) fn clients(&self, bundle: Option<PathBuf>) -> Result<HttpClients, ProfileError> {
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = clients.get(&bundle) {
            return Ok(known.clone());
        }
        let client = |idle: usize| {
            http::client(bundle.as_deref(), (idle / self.regions).max(1)).map_err(|error| ProfileError::CaBundle {
                path: bundle.clone().unwrap_or_default(),
                reason: error.to_string(),
            })
        };
        let new = HttpClients { sqs: client(IDLE_CONNECTIONS.0)?, others: client(IDLE_CONNECTIONS.1)? };
        Ok(clients.entry(bundle).or_insert(new).clone())
    }
}
