//! One line and an exit code, as Nagios expects them.

use crate::{
    digest::{Digest, ProblemGroup},
    model::{State, units::plural},
};

pub const UNKNOWN: u8 = 3;

pub fn line(digest: &Digest) -> (String, u8) {
    let rows = digest.worst_first();
    let blinding = digest.problems.iter().filter(|group| group.blinding);
    let titles: Vec<String> = blinding.clone().take(3).map(ProblemGroup::title).collect();
    let problem = blinding.map(|first| format!("{}: {}", titles.join(", "), first.failure.message)).next();
    let troubled: Vec<_> = rows.iter().filter(|entry| entry.state >= State::Unknown).collect();
    let mut named: Vec<String> =
        troubled.iter().take(3).map(|entry| format!("{} {}", digest.title(&entry.resource), entry.words())).collect();
    named.extend((troubled.len() > 3).then(|| format!("{} more", troubled.len() - 3)));
    let (word, code, detail) = match digest.state {
        State::Critical => ("CRITICAL", 2, named.join(", ")),
        State::Warning => ("WARNING", 1, named.join(", ")),
        State::Unknown if problem.is_none() && named.is_empty() => {
            ("UNKNOWN", UNKNOWN, "CloudWatch has no points".into())
        }
        State::Unknown => ("UNKNOWN", UNKNOWN, problem.unwrap_or_else(|| named.join(", "))),
        _ if rows.is_empty() => {
            ("UNKNOWN", UNKNOWN, "nothing to watch was found; check the pattern and the Region".into())
        }
        _ => {
            let minor =
                digest.problems.iter().find(|group| !group.is_quiet()).map(|group| format!("; {}", group.title()));
            ("OK", 0, plural(digest.entries.len(), "resource") + &minor.unwrap_or_default())
        }
    };
    let count = |state| rows.iter().filter(|entry| entry.state == state).count();
    let [critical, warning, unknown] = [State::Critical, State::Warning, State::Unknown].map(count);
    // A bar starts the performance data.
    (format!("{word} - {} | critical={critical} warning={warning} unknown={unknown}", detail.replace('|', "/")), code)
}
