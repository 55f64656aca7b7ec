//! Tells of blindness once it has lasted, so that light throttling is no news.

use super::Engine;
use crate::{
    model::{Blindness, Extent, Freshness, MINUTE, Seconds, Snapshot, units::plural},
    services::permissions,
};

/// Total blindness has lasted [`Snapshot::BLIND_AFTER`] already, unless the host has just woken and has yet to read.
const WAKING: Seconds = 20;
/// How long a part must be unseen.
const UNSEEN_FOR: Seconds = 2 * MINUTE;
/// How long sight must be back.
const SEEN_FOR: Seconds = 3 * MINUTE;

fn unseen(snapshot: &Snapshot) -> usize {
    snapshot.iter().filter(|resource| resource.verdict.is_unseen()).count()
}

fn words(snapshot: &Snapshot, extent: Extent) -> String {
    let problem = snapshot.problems().into_iter().find(|problem| problem.blinding).map(|problem| problem.failure);
    let reason = problem
        .map(|it| format!(": {} on {}", it.cause.words(), permissions::action(it.operation)))
        .unwrap_or_default();
    match (extent, unseen(snapshot)) {
        (Extent::None, _) => "everything can be read again".into(),
        (Extent::Partial, 0) => format!("new resources cannot be found{reason}"),
        (Extent::Partial, unseen) => format!("{} cannot be seen{reason}", plural(unseen, "resource")),
        (Extent::Total, _) => match snapshot.unseen_target().filter(|_| !snapshot.is_blind(snapshot.now)) {
            Some(target) => format!("nothing in {target} can be seen{reason}"),
            None => format!("nothing can be read{reason}"),
        },
    }
}

impl Engine {
    pub(super) fn note_blindness(&mut self) {
        let (snapshot, now) = (&self.snapshot, self.snapshot.now);
        let extent = snapshot.unseen();
        let since = self.unseen.filter(|&(before, _)| before == extent).map_or(now, |(_, since)| since);
        self.unseen = Some((extent, since));

        let told = snapshot.blindness.as_ref().map(|blindness| blindness.extent);
        let has_lasted = match (told, extent) {
            _ if told == Some(extent) => false,
            (_, Extent::Total) if snapshot.is_blind(now) => now - since >= WAKING,
            (_, Extent::Total) => now - since >= Snapshot::BLIND_AFTER,
            (None, Extent::None) => {
                snapshot.has_read_anything() && !snapshot.iter().any(|it| it.verdict.freshness() == Freshness::Loading)
            }
            // With nothing read meanwhile, it is about to be total, and is told then.
            (None | Some(Extent::None), _) => now - since >= UNSEEN_FOR && snapshot.last_good_read > Some(since),
            (Some(_), _) => now - since >= SEEN_FOR,
        };
        if has_lasted {
            let last_read = snapshot.last_good_read.or(snapshot.first_seen).filter(|_| snapshot.is_blind(now));
            let blindness =
                Blindness { extent, since: last_read.unwrap_or(since), text: words(snapshot, extent).into() };
            if told.unwrap_or_default() != extent {
                self.tell(blindness.event(now));
            }
            self.snapshot.blindness = Some(blindness);
        }
    }
}
