//! Writes the recording on a thread of its own, so that a slow or full disk holds up only the recording.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    time::Duration,
};

use super::{Sink, Warn};
use crate::{
    engine::Engine,
    model::{Fact, Observation, Seconds, Time},
    recording::Recorder,
};

/// How many batches may wait for the disk. There is one every five seconds.
const BACKLOG: usize = 120;
/// How long the last batch is waited for at the end.
const LAST_WRITE: Duration = Duration::from_secs(5);
/// How often a recording that has stopped is tried again.
const RETRY_EVERY: Seconds = 30;

/// Some observations and, if a new part is wanted, those that open it.
struct Batch {
    observations: Vec<Observation>,
    opening: Option<Vec<Observation>>,
    /// Whether some were dropped before these, so that the part cannot go on.
    follows_a_gap: bool,
}

/// Opens the recording's next part.
type Resume = Box<dyn Fn() -> io::Result<Recorder> + Send>;

pub struct RecordingSink {
    pending: Vec<Observation>,
    batches: Option<SyncSender<Batch>>,
    wants_opening: Arc<AtomicBool>,
    restated_at: Time,
    has_dropped: bool,
    finished: Receiver<()>,
    warn: Warn,
}

/// Takes the batch, and returns the recorder for the next. There is none while the recording is stopped.
fn write(recorder: Option<Recorder>, batch: Batch, resume: &Resume) -> io::Result<Option<Recorder>> {
    match (recorder.filter(|_| !batch.follows_a_gap), batch.opening) {
        (Some(mut recorder), opening) => {
            recorder.append(&batch.observations)?;
            // The loop can ask twice before it learns that the file has been changed.
            opening.filter(|_| recorder.is_full()).map(|opening| recorder.rotate(&opening)).transpose()?;
            Ok(Some(recorder))
        }
        (None, Some(opening)) => resume()?.opened_with(&opening).map(Some),
        (None, None) => Ok(None),
    }
}

impl RecordingSink {
    pub const TOPIC: &str = "recording";
    /// How its warnings begin.
    pub const STOPPED: &str = "recording stopped";

    pub fn start(first: io::Result<Recorder>, resume: Resume, warn: Warn) -> Self {
        let ((batches, queue), (finishing, finished)) = (sync_channel::<Batch>(BACKLOG), sync_channel(0));
        let wants_opening = Arc::new(AtomicBool::new(false));
        let (wants, report) = (Arc::clone(&wants_opening), Arc::clone(&warn));
        std::thread::spawn(move || {
            let _finishing = finishing;
            let stop = |error| report(Self::TOPIC, Some(format!("{}: {error}", Self::STOPPED)));
            let mut recorder = first.map_err(stop).ok();
            for batch in queue {
                let was_stopped = recorder.is_none() || batch.follows_a_gap;
                recorder = write(recorder, batch, &resume).map_err(stop).ok().flatten();
                if was_stopped && recorder.is_some() {
                    report(Self::TOPIC, None);
                }
                wants.store(recorder.as_ref().is_none_or(Recorder::is_full), Relaxed);
            }
        });
        let (pending, batches) = (Vec::new(), Some(batches));
        Self { pending, batches, wants_opening, restated_at: Time::default(), has_dropped: false, finished, warn }
    }

    fn send(&mut self, opening: Option<Vec<Observation>>) {
        let batch = Batch { observations: std::mem::take(&mut self.pending), opening, follows_a_gap: self.has_dropped };
        self.has_dropped = self.batches.as_ref().is_some_and(|batches| batches.try_send(batch).is_err());
        if self.has_dropped {
            (self.warn)(Self::TOPIC, Some(format!("{}: the disk has taken no writes for ten minutes", Self::STOPPED)));
        }
    }
}

impl Sink for RecordingSink {
    fn observed(&mut self, observation: &Observation, engine: &Engine) {
        self.pending.push(observation.clone());
        if matches!(observation.fact, Fact::Tick { .. }) {
            let restates =
                (observation.at - self.restated_at).abs() >= RETRY_EVERY && self.wants_opening.swap(false, Relaxed);
            if restates {
                self.restated_at = observation.at;
            }
            self.send(restates.then(|| engine.restate()));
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
