//! The command line. The man pages and completions are generated from it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint, value_parser};

use crate::clock::parse_duration;
use crate::exit::Status;
use crate::job::Leftovers;
use crate::lock::Layout;
use crate::schedule::{Once, Period, parse_key};
use crate::zk::path;

/// flock for clusters: run a command under a ZooKeeper lock
#[derive(Parser)]
#[command(name = "zklock", version, max_term_width = 100, disable_help_subcommand = true)]
pub struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) connection: ConnectionOptions,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Run a command while holding a lock
    #[command(after_help = "More options: zklock run --help", after_long_help = "")]
    Run(Run),
    /// Show who holds and who waits
    List {
        /// Show the locks at or below this path
        #[arg(default_value = "/", value_parser = path::clean)]
        path: String,
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Have a lock's holder stop its job and release
    Break {
        /// The lock
        #[arg(value_parser = parse_lock_path)]
        path: String,
        /// Delete the nodes of a holder that cannot be asked; its job may then overlap the next
        #[arg(long)]
        force: bool,
    },
    /// Show the runs under --once-per and --once, newest first
    History {
        /// The job's first --path
        #[arg(value_parser = parse_lock_path)]
        path: String,
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Tell a monitor whether a run succeeded recently
    Check {
        /// The job's first --path
        #[arg(value_parser = parse_lock_path)]
        path: String,
        /// Exit 2 if the last success is older than this
        #[arg(long, value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
        max_age: Duration,
    },
    /// Print Prometheus metrics of locks and runs
    Metrics {
        /// Cover the locks at or below this path
        #[arg(default_value = "/", value_parser = path::clean)]
        path: String,
    },
    /// Let a --once key run again
    Forget {
        /// The job's first --path
        #[arg(value_parser = parse_lock_path)]
        path: String,
        /// The key
        #[arg(value_parser = parse_key)]
        key: String,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// These stay text here, since the environment and the config file give them too.
#[derive(Args, Default)]
#[command(next_help_heading = "Connection", about = None, long_about = None)]
pub(crate) struct ConnectionOptions {
    /// ZooKeeper's servers: a:2181,b:2181/chroot
    #[arg(short = 'z', long, global = true, value_name = "LIST")]
    pub servers: Option<String>,
    /// The session timeout to ask for [default: 40s]
    #[arg(long, global = true, value_name = "DUR", hide_short_help = true, allow_negative_numbers = true)]
    pub session_timeout: Option<String>,
    /// Exit 69 if there is no session by then [default: 30s for run, else 5s]
    #[arg(long, global = true, value_name = "DUR", hide_short_help = true, allow_negative_numbers = true)]
    pub connect_timeout: Option<String>,
    /// A file that holds digest:USER:PASSWORD or sasl:USER:PASSWORD
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub auth_file: Option<String>,
    /// Connect with TLS, trusting the system's authorities
    #[arg(long, global = true, hide_short_help = true)]
    pub tls: bool,
    /// Connect with TLS, trusting the authorities in this PEM file
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub tls_ca: Option<String>,
    /// The client certificate, in PEM
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub tls_cert: Option<String>,
    /// The client certificate's key, in PEM
    #[arg(long, global = true, value_name = "FILE", value_hint = ValueHint::FilePath, hide_short_help = true)]
    pub tls_key: Option<String>,
    /// Read this file in place of the user's and the system's config.toml
    #[arg(long, global = true, value_name = "FILE", hide_short_help = true)]
    pub config: Option<PathBuf>,
    /// Show steps and timings on stderr
    #[arg(short, long, global = true, overrides_with = "verbose")]
    pub verbose: bool,
}

#[derive(Args)]
#[command(override_usage = "zklock run [OPTIONS] --path <PATH> [--] <COMMAND> [ARG]...\n       \
                            zklock run [OPTIONS] --path <PATH> -c <STRING>")]
pub(crate) struct Run {
    /// The lock; repeat it to take several
    #[arg(short, long, required = true, value_parser = parse_lock_path)]
    pub path: Vec<String>,
    /// Do not wait
    #[arg(short, long, aliases = ["nb", "nonblocking"])]
    pub nonblock: bool,
    /// Wait at most this long
    #[arg(short, long, alias = "timeout", value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
    pub wait: Option<Duration>,
    /// The status when the lock is busy
    #[arg(
        short = 'E',
        long,
        value_name = "N",
        default_value_t = 1,
        hide_short_help = true,
        allow_negative_numbers = true
    )]
    pub conflict_exit_code: u8,
    /// Hold the lock alone; this is the default
    #[arg(short = 'x', long, group = "mode", hide_short_help = true)]
    pub exclusive: bool,
    /// Share the lock with other --shared runs
    #[arg(short, long, group = "mode")]
    pub shared: bool,
    /// Be one of at most N holders
    #[arg(long, value_name = "N", group = "mode", value_parser = value_parser!(u32).range(1..=1000), allow_negative_numbers = true)]
    pub limit: Option<u32>,
    /// Run this with $SHELL -c
    #[arg(short, long, value_name = "STRING", conflicts_with = "words")]
    pub command: Option<OsString>,
    /// Stop the job after this long, and exit 124
    #[arg(long, value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
    pub max_runtime: Option<Duration>,
    /// The time from TERM to KILL when zklock stops the job
    #[arg(long, value_name = "DUR", default_value = "5s", value_parser = parse_duration)]
    #[arg(hide_short_help = true, allow_negative_numbers = true)]
    pub kill_after: Duration,
    /// What to do with processes left when the command ends by itself
    #[arg(long, value_name = "HOW", default_value = "wait", hide_short_help = true)]
    pub leftovers: Leftovers,
    /// Text for zklock list to show
    #[arg(long, value_name = "TEXT", value_parser = parse_note, hide_short_help = true)]
    pub note: Option<String>,
    /// The names of the nodes, to share a lock with other code
    #[arg(long, value_name = "NAME", default_value = "universal", hide_short_help = true)]
    pub layout: Layout,
    /// Run on one host each minute, hour, day, week, month or DUR
    #[arg(long, value_name = "PERIOD", conflicts_with = "once")]
    pub once_per: Option<Period>,
    /// Run until one success is recorded for KEY
    #[arg(long, value_name = "KEY", value_parser = parse_key)]
    pub once: Option<String>,
    /// With --once-per: let other hosts take over after a failure, up to N runs in all
    #[arg(long, value_name = "N", requires = "once_per", conflicts_with = "once", hide_short_help = true)]
    #[arg(value_parser = value_parser!(u32).range(1..=Once::MAX_ATTEMPTS as i64), allow_negative_numbers = true)]
    pub attempts: Option<u32>,
    /// The command and its arguments, passed on unchanged
    #[arg(
        value_name = "COMMAND",
        trailing_var_arg = true,
        required_unless_present = "command",
        hide_short_help = true
    )]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    pub words: Vec<OsString>,
}

fn parse_lock_path(text: &str) -> Result<String, String> {
    let path = path::clean(text)?;
    if path == "/" {
        Err("the root is no lock; name one, such as /lock/backup".into())
    } else if path::lineage(&path).any(|ancestor| ancestor == "/zookeeper") {
        Err("/zookeeper is reserved for ZooKeeper itself".into())
    } else {
        Ok(path)
    }
}

fn parse_note(text: &str) -> Result<String, &'static str> {
    if text.len() > 1024 { Err("a note is at most 1024 bytes") } else { Ok(text.into()) }
}

pub(crate) fn parse() -> Result<Cli> {
    Cli::try_parse().map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => error.exit(),
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            let _ = error.print();
            crate::exit::Exit::from(Status::Usage).leave()
        }
        _ => Status::Usage.because(in_one_line(&error)),
    })
}

/// clap's message and tips, without its usage block.
fn in_one_line(error: &clap::Error) -> String {
    let text = error.to_string();
    let text = text.split("\n\nUsage: ").next().and_then(|text| text.split("\n\nFor more information").next());
    let text = text.unwrap_or_default().trim_start_matches("error: ");
    text.replace("\n\n  tip:", ";").replace("\n  tip:", ";").replace("\n  ", " ")
}
