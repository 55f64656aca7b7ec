//! `explain`: every rule for one resource.

use std::{path::Path, process::ExitCode, sync::Arc};

use anyhow::{Result, bail};

use super::{
    Context, args::Format, connect, print, print_json, recordings, status::require_something_read, targets::Wanted,
};
use crate::{
    collect::Purpose,
    digest::{Digest, Explanation},
    model::{Origin, Resource},
    report,
};

/// How many names an ambiguous one is answered with.
const MOST_CANDIDATES: usize = 8;

pub fn run(context: &Context, format: Format, recording: Option<&Path>) -> Result<ExitCode> {
    let snapshot = match recording {
        Some(file) => recordings::moment(context, file)?,
        None => connect::read_once(context, Purpose::Verdict)?,
    };
    let digest = Digest::new(Arc::new(snapshot));
    require_something_read(&digest)?;
    let explanation = Explanation::of(&digest.snapshot, the_one(context, &digest)?, &context.config.policies);
    match format {
        Format::Text => print(|out| report::explain::text(out, &explanation, context.config.zone)),
        Format::Json => print_json(&report::explain::json(&explanation)),
    }
}

/// The resource with exactly that name, or else the only one that it fits.
pub fn the_one<'a>(context: &Context, digest: &'a Digest) -> Result<&'a Resource> {
    let (wanted, name) = (Wanted::of(context)?, context.patterns.join(" "));
    let kinds = &context.options.kind;
    let mut fitting: Vec<&Resource> = digest
        .snapshot
        .iter()
        .filter(|it| wanted.patterns.matches(it) && (kinds.is_empty() || kinds.contains(&it.id.kind)))
        .collect();
    for narrower in [
        &(|it: &Resource| *it.id.name == name || it.label.eq_ignore_ascii_case(&name)) as &dyn Fn(&Resource) -> bool,
        &|it| it.origin != Origin::Implied && !it.is_dead_letter_queue(),
    ] {
        if fitting.iter().any(|it| narrower(it)) {
            fitting.retain(|it| narrower(it));
        }
    }
    match fitting[..] {
        [only] => Ok(only),
        [] => bail!("nothing matches {name:?}"),
        _ => {
            let names: Vec<_> = fitting
                .iter()
                .take(MOST_CANDIDATES)
                .map(|it| format!("{} {} in {}", it.id.kind, it.id.name, it.id.scope.region))
                .collect();
            bail!(
                "{name:?} fits {} resources; give the whole name, --kind or --region:\n  {}",
                fitting.len(),
                names.join("\n  ")
            )
        }
    }
}
