use std::{process::ExitCode, sync::Arc};

use anyhow::{Result, bail, ensure};

use super::{
    Context,
    args::AuditFormat,
    connect, print, print_json,
    status::{point_out_unmatched, require_something_read},
};
use crate::{digest::Digest, model::Severity, report, rules::audit::audit, source::Purpose};

pub fn run(context: &Context, format: AuditFormat, fail_on: Option<Severity>) -> Result<ExitCode> {
    let digest = Digest::new(Arc::new(connect::read_once(context, Purpose::Audit)?));
    let audit = audit(&digest.snapshot, &context.config.policies);
    match format {
        AuditFormat::Text => print(|out| report::audit::text(out, &audit, &digest)),
        AuditFormat::Json => print_json(&report::audit::json(&audit)),
    }?;
    require_something_read(&digest)?;
    point_out_unmatched(context, &digest.snapshot, fail_on.is_some())?;
    if let Some(group) = digest.problems.iter().find(|group| group.blinding && fail_on.is_some()) {
        bail!("the audit cannot pass without seeing everything: {}", group.title());
    }
    ensure!(
        fail_on.is_none() || !digest.entries.is_empty(),
        "nothing was found to audit; check the pattern and the Region"
    );
    let fails = fail_on.is_some_and(|least| audit.findings.iter().any(|finding| finding.flaw.severity >= least));
    Ok(u8::from(fails).into())
}
