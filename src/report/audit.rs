//! `audit`, as text and as JSON.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::{
    audit::{Audit, AuditFinding},
    digest::Digest,
    model::{ResourceId, units::plural},
};

pub fn json(audit: &Audit) -> Value {
    let findings = audit.findings.iter().map(|AuditFinding { check, resource, flaw }| {
        json!({
            "check": check, "severity": flaw.severity, "resource": resource.name,
            "kind": resource.kind, "account": resource.scope.account, "region": resource.scope.region,
            "summary": flaw.summary, "why": flaw.why, "advice": flaw.advice,
        })
    });
    let skipped = audit.skipped.iter().map(|skipped| {
        let resources: Vec<_> = skipped.resources.iter().map(|id| &id.name).collect();
        json!({ "checks": skipped.checks, "reason": skipped.reason, "resources": resources })
    });
    json!({ "version": 1, "findings": findings.collect::<Value>(), "not_run": skipped.collect::<Value>() })
}

pub fn text(out: &mut impl Write, audit: &Audit, digest: &Digest) -> io::Result<()> {
    let title = |id: &ResourceId| {
        digest.snapshot.get(id).map_or_else(|| id.name.to_string(), |resource| digest.title(resource))
    };
    for alike in audit
        .findings
        .chunk_by(|a, b| (a.check, a.flaw.severity, &a.flaw.advice) == (b.check, b.flaw.severity, &b.flaw.advice))
    {
        let AuditFinding { check, flaw, .. } = &alike[0];
        writeln!(out, "{} {check}\n  why: {}\n  fix: {}", flaw.severity, flaw.why, flaw.advice)?;
        alike
            .iter()
            .try_for_each(|finding| writeln!(out, "  - {}: {}", title(&finding.resource), finding.flaw.summary))?;
        writeln!(out)?;
    }
    audit.skipped.iter().try_for_each(|skipped| writeln!(out, "not run: {skipped}"))?;
    writeln!(out, "{} in {}", plural(audit.findings.len(), "finding"), plural(digest.entries.len(), "resource"))
}
