//! `status` and `check`.

use std::{io::Write, path::Path, process::ExitCode, sync::Arc};

use anyhow::{Result, bail};

use super::{Context, args::StatusFormat, complain, connect, print, print_json, recordings, targets::Wanted};
use crate::{
    collect::Purpose,
    digest::Digest,
    model::Snapshot,
    report::{check, json, prometheus, text},
};

pub fn status(context: &Context, format: StatusFormat) -> Result<ExitCode> {
    let snapshot = connect::read_once(context, Purpose::Report)?;
    point_out_unmatched(context, &snapshot, false)?;
    report(context, snapshot, format)
}

/// What the dashboard prints with no screen. Here a mistyped command must not pass for a pattern.
pub fn in_place_of_screen(context: &Context) -> Result<ExitCode> {
    let snapshot = connect::read_once(context, Purpose::Report)?;
    point_out_unmatched(context, &snapshot, true)?;
    report(context, snapshot, StatusFormat::Text)
}

pub fn of_recording(context: &Context, file: &Path, format: StatusFormat) -> Result<ExitCode> {
    report(context, recordings::moment(context, file)?, format)
}

fn report(context: &Context, snapshot: Snapshot, format: StatusFormat) -> Result<ExitCode> {
    let (digest, policies) = (Digest::new(Arc::new(snapshot)), &context.config.policies);
    match format {
        StatusFormat::Text => print(|out| text::status(out, &digest, policies, context.config.zone)),
        StatusFormat::Json => print_json(&json::status(&digest, policies)),
        StatusFormat::Prometheus => print(|out| prometheus::status(out, &digest, policies)),
    }?;
    policies.unmatched(&digest.snapshot).iter().for_each(|warning| complain(warning));
    require_something_read(&digest)
}

pub fn point_out_unmatched(context: &Context, snapshot: &Snapshot, is_fatal: bool) -> Result<()> {
    match Wanted::of(context)?.unmatched(snapshot) {
        Some(complaint) if is_fatal => bail!(complaint),
        Some(complaint) => complain(&complaint),
        None => {}
    }
    Ok(())
}

pub fn require_something_read(digest: &Digest) -> Result<ExitCode> {
    if !digest.snapshot.has_read_anything() {
        let reason = digest.problems.first().map(|group| format!(": {}: {}", group.title(), group.failure.message));
        bail!("nothing could be read{}", reason.unwrap_or_default());
    }
    Ok(ExitCode::SUCCESS)
}

pub fn check(context: &Context) -> Result<ExitCode> {
    let digest = Digest::new(Arc::new(connect::read_once(context, Purpose::Verdict)?));
    let (line, code) = check::line(&digest);
    point_out_unmatched(context, &digest.snapshot, code == 0)?;
    print(|out| writeln!(out, "{line}"))?;
    Ok(code.into())
}
