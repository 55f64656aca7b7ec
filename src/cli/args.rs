//! The command line. These doc comments are the help text.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
};

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::{
    config::values::{Age, Budget, Choice, Delay, Form, Region},
    model::{Kind, Rule, Severity, Zone},
    recording::Keep,
    rules::TagFilter,
    services::permissions::Extra,
};

/// A read-only dashboard for SQS, Kinesis and what feeds them. It says why a queue is in trouble, and when it will lose data.
#[derive(Parser)]
#[command(
    name = "queuewatch",
    version,
    max_term_width = 110,
    subcommand_precedence_over_arg = true,
    after_help = "To look around without AWS, run `queuewatch demo`."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub patterns: Patterns,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args, Default)]
pub struct Patterns {
    /// What to watch: part of a name or label, a glob, TAG=VALUE, !NOT, or a queue's URL or ARN
    #[arg(value_name = "PATTERN")]
    pub patterns: Vec<String>,
}

#[derive(Args)]
pub struct Stretch {
    /// The recording or, with --from, what to look at
    #[arg(value_name = "FILE|PATTERN", required_unless_present = "from")]
    pub subjects: Vec<String>,
    /// Rebuild the time from here on from CloudWatch: 13:00, "2026-12-30 23:10" or "3h ago"
    #[arg(long, value_name = "TIME")]
    pub from: Option<String>,
    /// Where that ends [default: now]
    #[arg(long, value_name = "TIME", requires = "from")]
    pub to: Option<String>,
}

#[derive(Args)]
pub struct SilenceArgs {
    /// What to silence: part of a name or label, a glob, TAG=VALUE, !NOT, or a queue's URL or ARN
    #[arg(value_name = "PATTERN", required_unless_present_any = ["list", "end"])]
    pub patterns: Vec<String>,
    /// How long it lasts
    #[arg(long = "for", value_name = "TIME", required_unless_present_any = ["list", "end"], value_parser = Age::read)]
    pub lasting: Option<f64>,
    /// When it begins: 22:00, "2027-01-09 22:00" or "in 2h" [default: now]
    #[arg(long, value_name = "TIME")]
    pub from: Option<String>,
    /// Only this rule; repeat for several
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = Choice::<Rule>::read)]
    pub rule: Vec<Rule>,
    /// Why, for whoever sees it
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// List the silences that stand or are to come
    #[arg(long, conflicts_with_all = ["patterns", "lasting", "end"])]
    pub list: bool,
    /// End this silence
    #[arg(long, value_name = "ID", conflicts_with_all = ["patterns", "lasting"])]
    pub end: Option<String>,
}

#[derive(Args)]
pub struct BacktestArgs {
    #[command(flatten)]
    pub patterns: Patterns,
    /// How far back to go. Beyond 14d, only the objectives are counted
    #[arg(long, value_name = "TIME", default_value = "7d", value_parser = Age::read)]
    pub last: f64,
    /// Show which messages come and go under this other configuration
    #[arg(long, value_name = "FILE")]
    pub against: Option<PathBuf>,
    /// Use the whole of a recording, without calling AWS
    #[arg(long, value_name = "FILE", conflicts_with_all = ["patterns", "last"])]
    pub replay: Option<PathBuf>,
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: BacktestFormat,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the dashboard on a simulated account in mid-incident
    Demo {
        /// Run the simulation this many times faster
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=60))]
        speed: u8,
        #[command(flatten)]
        patterns: Patterns,
    },
    /// Print one complete report
    Status {
        #[arg(long, default_value = "text", ignore_case = true)]
        format: StatusFormat,
        /// Report the end of a recording, without calling AWS
        #[arg(long, value_name = "FILE", conflicts_with = "patterns")]
        replay: Option<PathBuf>,
        #[command(flatten)]
        patterns: Patterns,
    },
    /// Print one line, and exit 0 if ok, 1 on a warning, 2 on a critical, 3 if unknown
    Check(Patterns),
    /// Show why each rule did or did not fire for one resource
    Explain {
        /// Its name, a part of that which fits no other, or a queue's URL or ARN
        name: String,
        #[arg(long, default_value = "text", ignore_case = true)]
        format: Format,
        /// Explain a recording, at its end or at the moment given with --at
        #[arg(long, value_name = "FILE")]
        replay: Option<PathBuf>,
    },
    /// Wait for queues to drain or be healthy; exit 0 when they have, 1 at the timeout, 3 if blind
    Wait {
        /// What to wait for: part of a name, a glob, or a queue's URL or ARN
        #[arg(value_name = "PATTERN", required = true)]
        patterns: Vec<String>,
        #[arg(long, ignore_case = true)]
        until: Goal,
        /// How long that must hold
        #[arg(long = "for", value_name = "TIME", default_value = "30s", value_parser = Delay::read)]
        lasting: f64,
    },
    /// Keep routes quiet about some resources, for planned work
    Silence(SilenceArgs),
    /// List the settings that will cause the next incident
    Audit {
        #[arg(long, default_value = "text", ignore_case = true)]
        format: Format,
        /// Exit 1 if a finding is at least this severe: info, warning or critical
        #[arg(long, value_name = "SEVERITY", value_parser = Choice::<Severity>::read)]
        fail_on: Option<Severity>,
        #[command(flatten)]
        patterns: Patterns,
    },
    /// Record to a new file, with no screen, until interrupted
    Record {
        file: PathBuf,
        #[command(flatten)]
        patterns: Patterns,
    },
    /// Run unattended: send incidents to the routes, and serve /metrics, /healthz and /status
    Serve {
        /// Where to listen. Anyone who can reach it can read the status
        #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:9750", value_parser = address)]
        listen: SocketAddr,
        /// With --record, delete the recording's parts beyond this many, or older than a time such as 7d
        #[arg(long, value_name = "COUNT|TIME")]
        keep: Option<Keep>,
        #[command(flatten)]
        patterns: Patterns,
    },
    /// Play a recording, or a stretch of the past, in the dashboard
    Replay {
        #[command(flatten)]
        stretch: Stretch,
        /// Stay at the end of a recording that is still being written
        #[arg(long, conflicts_with = "from")]
        follow: bool,
    },
    /// Write the facts of a recording, or of a stretch of the past, as a Markdown post-mortem
    Report(Stretch),
    /// Show what would have been sent over the last days, and send nothing
    Backtest(BacktestArgs),
    /// Write a small recording of one resource, with every name replaced, for a bug report
    Share {
        /// Its name, a part of that which fits no other, or a queue's URL or ARN
        name: String,
        /// The new file
        #[arg(long, value_name = "FILE")]
        output: PathBuf,
        /// Take it from a recording, at its end or at the moment given with --at
        #[arg(long, value_name = "FILE")]
        replay: Option<PathBuf>,
    },
    /// Try the credentials, the clock and each permission
    Doctor(Patterns),
    /// Show, check or start a configuration, or test its routes
    Config {
        #[arg(default_value = "show")]
        action: ConfigAction,
        /// For test-route, a route's number or service [default: all]
        route: Option<String>,
    },
    /// Print the least IAM policy that works
    IamPolicy {
        /// Also grant what can show secrets: changes (CloudTrail), logs or function-timeouts
        #[arg(long, value_delimiter = ',', value_name = "EXTRA", value_parser = Choice::<Extra>::read)]
        with: Vec<Extra>,
        #[arg(long, default_value = "policy", ignore_case = true)]
        format: PolicyFormat,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum StatusFormat {
    Text,
    Json,
    Prometheus,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum BacktestFormat {
    Text,
    Markdown,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum PolicyFormat {
    /// An IAM policy document
    Policy,
    /// A template of the role, to deploy in every account
    Cloudformation,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Goal {
    /// Nothing is waiting, in flight or delayed
    Drained,
    /// Nothing is in trouble, pending or unknown
    Healthy,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ConfigAction {
    /// Print the settings in force
    Show,
    /// Check the file and its theme
    Check,
    /// Write the commented example, unless there is a file already
    Init,
    /// Print where the file is looked for
    Path,
    /// Print the JSON Schema
    Schema,
    /// Send a message that is marked as a test to each route
    TestRoute,
}

#[derive(Args, Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent flags")]
pub struct Options {
    /// An AWS profile, or a glob of them; repeat for several
    #[arg(long, global = true, help_heading = "What to watch", value_name = "NAME")]
    pub profile: Vec<String>,
    /// An AWS Region; repeat for several
    #[arg(long, global = true, help_heading = "What to watch", value_delimiter = ',', value_parser = Region::read)]
    pub region: Vec<String>,
    /// Only what has this tag; repeat to need several
    #[arg(long, global = true, help_heading = "What to watch", value_name = "KEY[=GLOB]")]
    pub tag: Vec<TagFilter>,
    /// Only these kinds: queue, stream, topic, rule, pipe, schedule-group, consumer-group, kms, table-stream
    #[arg(long, global = true, help_heading = "What to watch", value_delimiter = ',', value_parser = Choice::<Kind>::read)]
    pub kind: Vec<Kind>,
    /// Look at a past moment: 14:05, "2026-12-30 23:10", an RFC 3339 time, or "2h ago"
    #[arg(long, global = true, help_heading = "What to watch", value_name = "TIME", conflicts_with = "record")]
    pub at: Option<String>,
    /// Use the simulated account
    #[arg(long, global = true, help_heading = "What to watch")]
    pub demo: bool,
    /// Send every call to this URL
    #[arg(long, global = true, help_heading = "What to watch", value_name = "URL", value_parser = url)]
    pub endpoint_url: Option<String>,

    /// Start on the wallboard
    #[arg(long, global = true, help_heading = "Display")]
    pub wallboard: bool,
    /// default, dark, light, high-contrast, colour-blind, nord, gruvbox, or a file [env: `QUEUEWATCH_THEME`]
    #[arg(long, global = true, help_heading = "Display")]
    pub theme: Option<String>,
    /// Draw with ASCII only
    #[arg(long, global = true, help_heading = "Display")]
    pub ascii: bool,
    /// Show and read times in utc or local time
    #[arg(long, global = true, help_heading = "Display", value_name = "ZONE", value_parser = Choice::<Zone>::read)]
    pub time_zone: Option<Zone>,

    /// The configuration file [env: `QUEUEWATCH_CONFIG`]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// US dollars a day to keep under [default: 5]
    #[arg(long, global = true, value_name = "USD", value_parser = Budget::read)]
    pub budget: Option<f64>,
    /// Also record to this new file
    #[arg(long, global = true, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// How long the command may take [default: 45s, and 30m for wait]
    #[arg(long, global = true, value_name = "TIME", value_parser = Age::read)]
    pub timeout: Option<f64>,
    /// Audit Lambda timeouts; the call also returns each function's environment, which is dropped
    #[arg(long, global = true)]
    pub function_timeouts: bool,
    /// Append failures and changes to this file
    #[arg(long, global = true, value_name = "FILE")]
    pub log_file: Option<PathBuf>,
}

impl Options {
    /// An empty variable counts as unset, which clap's own reading of them does not allow.
    pub fn with_environment(self) -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        Self {
            theme: self.theme.or_else(|| Some(variable("QUEUEWATCH_THEME")?.to_string_lossy().into())),
            config: self.config.or_else(|| variable("QUEUEWATCH_CONFIG").map(PathBuf::from)),
            ..self
        }
    }
}

/// A port alone is on loopback.
fn address(text: &str) -> Result<SocketAddr, String> {
    let whole =
        text.trim_start_matches(':').parse::<u16>().map_or_else(|_| text.into(), |port| format!("127.0.0.1:{port}"));
    whole
        .to_socket_addrs()
        .ok()
        .and_then(Iterator::min)
        .ok_or_else(|| "an address is written like 127.0.0.1:9750".into())
}

fn url(text: &str) -> Result<String, String> {
    let host = text.strip_prefix("https://").or(text.strip_prefix("http://"));
    host.filter(|host| !host.is_empty())
        .map(|_| text.into())
        .ok_or_else(|| "a URL starts with http:// or https://".into())
}
