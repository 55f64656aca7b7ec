//! Which of the shared flags each command's help lists. All are accepted everywhere, so that they can stand before the command.

use clap::{Command, CommandFactory};

use super::Cli;

/// Those that choose what is read from AWS.
const READING: &str = "profile region tag kind demo endpoint_url config log_file";
const SCREEN: &str = "wallboard theme ascii time_zone config";

fn flags(command: &str) -> [&'static str; 2] {
    match command {
        "demo" => [SCREEN, "tag kind at budget record"],
        "status" | "explain" => [READING, "at time_zone timeout record budget"],
        "check" => [READING, "at timeout record"],
        "wait" => [READING, "timeout budget record"],
        "audit" => [READING, "timeout function_timeouts record"],
        "record" => [READING, "budget"],
        "serve" => [READING, "budget record time_zone"],
        "replay" => [SCREEN, "profile region tag kind endpoint_url timeout"],
        "report" => [READING, "time_zone timeout record"],
        "backtest" => [READING, "time_zone timeout"],
        "share" => [READING, "at time_zone timeout"],
        "silence" => ["config", "tag time_zone"],
        "doctor" => ["profile region tag kind endpoint_url config log_file", "timeout function_timeouts"],
        "config" => ["config", "theme ascii time_zone budget"],
        "iam-policy" => ["kind config", "function_timeouts"],
        _ => ["", ""],
    }
}

pub fn command() -> Command {
    let command = Cli::command();
    let shared: Vec<_> = command.get_arguments().filter(|flag| flag.is_global_set()).cloned().collect();
    // A command's own copy of a flag takes the place of the shared one.
    command.mut_subcommands(|own| {
        let listed = flags(own.get_name()).join(" ");
        own.args(
            shared
                .iter()
                .filter(|flag| !listed.split(' ').any(|id| id == flag.get_id()))
                .map(|flag| flag.clone().hide(true)),
        )
    })
}
