use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, bail, ensure};

use super::{
    Context,
    args::Format,
    connect, print, print_json,
    status::{point_out_unmatched, require_something_read},
};
use crate::{audit::audit, collect::Purpose, digest::Digest, model::Severity, report};

pub fn run(context: &Context, format: Format, fail_on: Option<Severity>) -> Result<ExitCode> {
    let digest = Digest::new(Arc::new(connect::read_once(context, Purpose::Audit)?));
    let audit = audit(&digest.snapshot, &context.config.policies);
    match format {
        Format::Text => print(|out| report::audit::text(out, &audit, &digest)),
        Format::Json => print_json(&report::audit::json(&audit)),
    }?;
    require_something_read(&digest)?;
    point_out_unmatched(context, &digest.snapshot, fail_on.is_some())?;
    if let Some(group) = digest.problems.iter().find(|group| group.blinding && fail_on.is_some()) {
        bail!("the audit cannot pass without seeing everything: {}", group.title());
    }
    if let Some(skipped) = fail_on.and_then(|least| audit.cut_off(least)) {
        bail!("the audit cannot pass while checks are cut off; raise --timeout. Not run: {skipped}");
    }
    ensure!(
        fail_on.is_none() || !digest.entries.is_empty(),
        "nothing was found to audit; check the pattern and the Region"
    );
    let fails = fail_on.is_some_and(|least| audit.findings.iter().any(|finding| finding.flaw.severity >= least));
    Ok(u8::from(fails).into())
}
