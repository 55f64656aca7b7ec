//! Arguments and wiring, one file a command.

mod accounts;
mod args;
mod audit;
mod backtest;
mod config;
mod connect;
mod context;
mod dashboard;
mod doctor;
mod explain;
mod help;
mod history;
mod iam_policy;
mod moment;
mod progress;

mod recordings;
mod share;
mod silence;
mod status;
mod targets;
mod test_route;
mod unattended;
mod wait;

use std::{
    io::{self, BufWriter, ErrorKind, StdoutLock, Write},
    path::Path,
    process::ExitCode,
};

use anyhow::Result;
pub use args::Cli;
use args::{Command, Options, Patterns, Stretch};
use clap::{CommandFactory, FromArgMatches};
use context::Context;
use progress::Progress;

use crate::{
    model::{Seconds, Text},
    report::check::UNKNOWN,
};

pub fn main() -> ExitCode {
    let cli = match help::command().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            // To a monitor, clap's 2 would mean critical.
            let is_check = error.use_stderr() && std::env::args_os().any(|argument| argument == "check");
            return ExitCode::from(if is_check { UNKNOWN } else { error.exit_code() as u8 });
        }
    };
    let is_check = matches!(cli.command, Some(Command::Check(_)));
    // To a deploy script, 1 means that the time ran out.
    let failure =
        if matches!(cli.command, Some(Command::Wait { .. })) { ExitCode::from(UNKNOWN) } else { ExitCode::FAILURE };
    run(cli).unwrap_or_else(|error| {
        let message = format!("{error:#}");
        if is_check {
            let _ = writeln!(io::stdout(), "UNKNOWN - {}", Text::from(message).replace('|', "/"));
            return ExitCode::from(UNKNOWN);
        }
        complain(&message);
        failure
    })
}

fn run(Cli { command, patterns, options }: Cli) -> Result<ExitCode> {
    let options = options.with_environment();
    // Patterns may stand before a command as well as after it.
    let with = |options, own: Patterns| Context::new(options, [patterns.patterns.clone(), own.patterns].concat());
    let (context, plain) = (|own| with(options.clone(), own), || with(options.clone(), Patterns::default()));
    match command {
        None => dashboard::watch(plain()?, 1),
        Some(Command::Demo { speed, patterns }) => {
            dashboard::watch(with(Options { demo: true, ..options.clone() }, patterns)?, speed)
        }
        Some(Command::Status { format, replay: Some(file), patterns }) => {
            status::of_recording(&recordings::whole(context(patterns)?)?, &file, format)
        }
        Some(Command::Status { format, replay: None, patterns }) => status::status(&context(patterns)?, format),
        Some(Command::Explain { name, format, replay }) => {
            explain::run(&context(Patterns { patterns: vec![name] })?, format, replay.as_deref())
        }
        Some(Command::Wait { patterns, until, lasting }) => {
            wait::run(&context(Patterns { patterns })?, until, lasting as Seconds)
        }
        Some(Command::Silence(args)) => silence::run(&context(Patterns { patterns: args.patterns.clone() })?, args),
        Some(Command::Check(patterns)) => status::check(&context(patterns)?),
        Some(Command::Audit { format, fail_on, patterns }) => audit::run(&context(patterns)?, format, fail_on),
        Some(Command::Record { file, patterns }) => {
            unattended::record(with(Options { record: Some(file), ..options.clone() }, patterns)?)
        }
        Some(Command::Serve { listen, keep, patterns }) => unattended::serve(context(patterns)?, listen, keep),
        Some(Command::Replay { stretch, follow }) => {
            with_recording(stretch, context, |context, file| dashboard::replay(context, file, follow))
        }
        Some(Command::Report(stretch)) => {
            with_recording(stretch, context, |context, file| recordings::report(&context, file))
        }
        Some(Command::Backtest(args)) => {
            let context = context(Patterns { patterns: args.patterns.patterns.clone() })?;
            backtest::run(&if args.replay.is_some() { recordings::whole(context)? } else { context }, &args)
        }
        Some(Command::Share { name, output, replay }) => {
            share::run(&context(Patterns { patterns: vec![name] })?, &output, replay.as_deref())
        }
        Some(Command::Doctor(patterns)) => doctor::run(&context(patterns)?),
        Some(Command::Config { action, route }) => config::run(&options, action, route.as_deref()),
        Some(Command::IamPolicy { with, format }) => iam_policy::run(&plain()?, with, format),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "queuewatch", &mut script);
            print(|out| out.write_all(&script))
        }
        Some(Command::Man) => print(|out| clap_mangen::Man::new(Cli::command()).render(out)),
    }
}

/// Runs a command on the recording that was named, or on one that is rebuilt from CloudWatch.
fn with_recording(
    stretch: Stretch,
    context: impl Fn(Patterns) -> Result<Context>,
    command: impl FnOnce(Context, &Path) -> Result<ExitCode>,
) -> Result<ExitCode> {
    if let Some(from) = &stretch.from {
        let mut context = context(Patterns { patterns: stretch.subjects.clone() })?;
        let (_folder, file) = history::rebuild(&context, from, &stretch)?;
        context.options.record = None;
        return command(context, &file);
    }
    let mut subjects = stretch.subjects.into_iter();
    let file = subjects.next().unwrap_or_default();
    command(recordings::whole(context(Patterns { patterns: subjects.collect() })?)?, Path::new(&file))
}

/// Writes to standard output. A reader that has seen enough and closed the pipe is no error.
fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<ExitCode> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<ExitCode> {
    print(|out| serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from).and_then(|()| writeln!(out)))
}

/// Writes to standard error, which may have gone with the terminal.
fn complain(message: &str) {
    let lines: Vec<String> = message.lines().map(|line| Text::from(line).to_string()).collect();
    let _ = writeln!(io::stderr(), "queuewatch: {}", lines.join("\n"));
}
