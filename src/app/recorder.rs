//! Writes the recording on a thread of its own, so that a slow or full disk stops only the recording.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, SyncSender, TrySendError, sync_channel},
    },
    time::Duration,
};

use super::{Sink, Warn};
use crate::{
    engine::Engine,
    model::{Fact, Observation},
    recording::Recorder,
};

/// How many batches may wait for the disk. There is one every five seconds.
const BACKLOG: usize = 120;
/// How long the last batch is waited for at the end.
const LAST_WRITE: Duration = Duration::from_secs(5);

/// Some observations and, if the file is full, those that open the next.
struct Batch {
    observations: Vec<Observation>,
    opening: Option<Vec<Observation>>,
}

pub struct RecordingSink {
    pending: Vec<Observation>,
    /// `None` once the recording has stopped.
    batches: Option<SyncSender<Batch>>,
    is_full: Arc<AtomicBool>,
    finished: Receiver<()>,
    warn: Warn,
}

impl RecordingSink {
    pub const TOPIC: &str = "recording";
    /// How its one warning begins.
    pub const STOPPED: &str = "recording stopped";

    pub fn start(mut recorder: Recorder, warn: Warn) -> Self {
        let ((batches, queue), (finishing, finished)) = (sync_channel::<Batch>(BACKLOG), sync_channel(0));
        let is_full = Arc::new(AtomicBool::new(false));
        let (filled, report) = (Arc::clone(&is_full), Arc::clone(&warn));
        std::thread::spawn(move || {
            let _finishing = finishing;
            let written = queue.iter().try_for_each(|Batch { observations, opening }| {
                recorder.append(&observations)?;
                // The loop can ask twice before it learns that the file has been changed.
                opening.filter(|_| recorder.is_full()).map(|opening| recorder.rotate(&opening)).transpose()?;
                filled.store(recorder.is_full(), Relaxed);
                std::io::Result::Ok(())
            });
            if let Err(error) = written {
                report(Self::TOPIC, Some(format!("{}: {error}", Self::STOPPED)));
            }
        });
        Self { pending: Vec::new(), batches: Some(batches), is_full, finished, warn }
    }

    fn send(&mut self, opening: Option<Vec<Observation>>) {
        let batch = Batch { observations: std::mem::take(&mut self.pending), opening };
        let Some(Err(error)) = self.batches.as_ref().map(|batches| batches.try_send(batch)) else { return };
        self.batches = None;
        if matches!(error, TrySendError::Full(_)) {
            (self.warn)(Self::TOPIC, Some(format!("{}: the disk has taken no writes for ten minutes", Self::STOPPED)));
        }
    }
}

impl Sink for RecordingSink {
    fn observed(&mut self, observation: &Observation, engine: &Engine) {
        if self.batches.is_none() {
            return;
        }
        self.pending.push(observation.clone());
        if matches!(observation.fact, Fact::Tick { .. }) {
            self.send(self.is_full.swap(false, Relaxed).then(|| engine.restate()));
        }
    }
}

impl Drop for RecordingSink {
    fn drop(&mut self) {
        if !self.pending.is_empty() {
            self.send(None);
        }
        self.batches = None;
        let _ = self.finished.recv_timeout(LAST_WRITE);
    }
}
