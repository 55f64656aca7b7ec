//! `share`: a small recording of one resource, with every name replaced.

use std::{io::Write, path::Path, process::ExitCode, sync::Arc};

use anyhow::{Context as _, Result};

use super::{Context, connect, explain, print, recordings, status::require_something_read};
use crate::{app, collect::Purpose, digest::Digest};

pub fn run(context: &Context, output: &Path, recording: Option<&Path>) -> Result<ExitCode> {
    let engine = match recording {
        Some(file) => recordings::engine_at_moment(context, file)?,
        None => connect::engine_after_one_read(context, Purpose::Report)?,
    };
    let digest = Digest::new(Arc::new(engine.snapshot().clone()));
    require_something_read(&digest)?;
    let id = &explain::the_one(context, &digest)?.id;
    let sentences = app::share(&engine, id, output).with_context(|| format!("cannot write {}", output.display()))?;
    print(|out| writeln!(out, "{}", sentences.join("\n")))
}
