//! What people and their tools do to the simulated account: deployments, other changes, and the errors that follow.

use super::world::{Part, World};
use crate::model::{Fleet, LogLines, MINUTE, Rollout, Seconds, Time, Write};

/// How late CloudTrail is, and how often a failing task is started again and logs its errors.
const TRAIL_DELAY: Seconds = 5 * MINUTE;
const RESTART_EVERY: Seconds = 80;
/// A service may grow to this many times its tasks.
const HEADROOM: u32 = 5;

impl World {
    pub fn writes(&self, from: Time, to: Time, now: Time) -> Vec<Write> {
        let write = |&(minute, [event, subject, by]): &(f64, [&str; 3])| Write {
            at: self.time_at(minute),
            event: event.into(),
            subject: Some(subject.into()),
            by: Some(by.into()),
            fields: Vec::new(),
            cluster: None,
            is_automatic: false,
        };
        self.parts
            .iter()
            .flat_map(|part| &part.node.writes)
            .map(write)
            .filter(|write| (from..=to.min(now - TRAIL_DELAY)).contains(&write.at))
            .collect()
    }

    /// A service with no workers is in a deployment that fails, since the last change to it.
    pub fn fleet(&self, part: &Part, now: Time) -> Option<Fleet> {
        let ((id, tasks), is_down) = (part.node.service.clone()?, part.load.workers == 0.0);
        let deployed = part
            .node
            .writes
            .iter()
            .filter(|(_, [_, subject, _])| **subject == **id.name())
            .map(|&(minute, _)| self.time_at(minute))
            .rfind(|&at| at <= now);
        let rollout = deployed.map(|started| Rollout {
            started,
            is_complete: !is_down,
            has_failed: false,
            failed_tasks: if is_down { ((now - started) / RESTART_EVERY) as u32 } else { 0 },
            task: format!("{}:42", id.name()).into(),
            replaces: is_down.then(|| format!("{}:41", id.name()).into()),
        });
        Some(Fleet {
            id,
            desired: tasks,
            running: if is_down { 0 } else { tasks },
            maximum: Some(HEADROOM * tasks),
            is_suspended: false,
            rollout,
        })
    }

    pub fn errors(&self, group: &str, from: Time, to: Time) -> Option<LogLines> {
        let logs_there = |part: &&Part| {
            part.node
                .mapping
                .iter()
                .map(|mapping| &mapping.function)
                .chain(part.node.service.iter().map(|(id, _)| id.name()))
                .any(|name| group.rsplit('/').next() == Some(name))
        };
        let (node, mut lines) = (&self.parts.iter().find(logs_there)?.node, Vec::new());
        for at in (0..).map(|turn| from.floor(RESTART_EVERY) + turn * RESTART_EVERY).take_while(|&at| at <= to) {
            let (load, turn) = ((node.script)(self.minute_at(at)), at.epoch_seconds() / RESTART_EVERY);
            let is_unwell =
                load.workers == 0.0 || load.failing + load.poison_rate > 0.0 || load.workers / load.job < load.rate;
            // The first error is the commonest.
            let logged = (1..).zip(node.errors).filter(|(every, _)| is_unwell && turn % every == 0);
            lines.extend(logged.map(|(_, error)| (at, error.replace('#', &(turn % 90_000).to_string()).into())));
        }
        Some(LogLines { lines, is_cut: false })
    }
}
