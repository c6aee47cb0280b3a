//! The command line. The man pages and completions are generated from it.

mod connection;
mod errors;
mod flock;
mod queueing;
mod reserve;
mod run;
mod values;

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

pub(crate) use self::connection::ConnectionOptions;
pub(crate) use self::queueing::Queueing;
pub(crate) use self::reserve::{Acquire, parse_owner};
pub(crate) use self::run::Run;
use self::values::{add_path_flag, parse_lock_path};
use crate::clock::parse_duration;
use crate::exit::Status;
use crate::schedule::parse_key;
use crate::zk::path;

/// flock for clusters: run a command under a ZooKeeper lock
#[derive(Parser)]
#[command(name = "zklock", version, max_term_width = 100, disable_help_subcommand = true)]
#[command(help_template = "{about}\n{usage-heading} {usage}\n\nCommands:\n{subcommands}\n\nOptions:\n{options}")]
pub struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) connection: ConnectionOptions,
}

#[derive(Subcommand)]
#[command(defer = true, mut_subcommands = add_path_flag)]
pub(crate) enum Command {
    /// Run a command while holding a lock
    #[command(after_help = "More options: zklock run --help", after_long_help = "")]
    Run(Run),
    /// Reserve a lock for a name and a time, with no process to hold it
    Acquire(Acquire),
    /// End a reservation
    Release {
        /// The lock
        #[arg(value_parser = parse_lock_path)]
        path: String,
        /// Whose reservation it is [default: ZKLOCK_OWNER]
        #[arg(long, value_name = "NAME", value_parser = parse_owner)]
        owner: Option<String>,
    },
    /// Exit 0 if a lock is free, and 1 if it is held
    Status {
        /// The lock
        #[arg(value_parser = parse_lock_path)]
        path: String,
        /// Print the holders as one JSON array
        #[arg(long)]
        json: bool,
        /// Wait at most this long for it to be free
        #[arg(short, long, alias = "timeout", value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
        wait: Option<Duration>,
    },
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
    /// Show which scheduled jobs ran, failed or were missed
    Jobs {
        /// Show the jobs at or below this path
        #[arg(default_value = "/", value_parser = path::clean)]
        path: String,
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show one job's runs, newest first
    History {
        /// The job's first --path
        #[arg(value_parser = parse_lock_path)]
        path: String,
        /// Print one JSON array
        #[arg(long)]
        json: bool,
    },
    /// Tell a monitor whether a job has failed or was missed
    Check {
        /// Judge each job at or below this path by its own schedule
        #[arg(value_parser = path::clean)]
        path: String,
        /// Judge only the job at PATH, and exit 2 if its last success is older than this
        #[arg(long, value_name = "DUR", value_parser = parse_duration, allow_negative_numbers = true)]
        max_age: Option<Duration>,
    },
    /// Print Prometheus metrics of locks and runs
    Metrics {
        /// Cover the locks at or below this path
        #[arg(default_value = "/", value_parser = path::clean)]
        path: String,
    },
    /// Let a --once key run again, or retire a job
    Forget {
        /// The job's first --path
        #[arg(value_parser = parse_lock_path)]
        path: String,
        /// The key
        #[arg(value_parser = parse_key, required_unless_present = "all")]
        key: Option<String>,
        /// Delete all the job's records, so that it is no longer missed
        #[arg(long, conflicts_with = "key")]
        all: bool,
    },
    /// Check that this host can reach ZooKeeper and guard a job
    Doctor {
        /// Also check that this path can be locked
        #[arg(value_parser = parse_lock_path)]
        path: Option<String>,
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

/// Parses this process's arguments.
pub(crate) fn parse() -> Result<Cli> {
    let words = values::split_path_flag(std::env::args_os());
    if let Some(cli) = parse_with_one_command(&words) {
        return Ok(cli);
    }
    Cli::try_parse_from(words).map_err(|error| errors::explain(error, Cli::command())).map_err(|error| {
        let line = Cli::command().ignore_errors(true).try_get_matches();
        if line.is_ok_and(|line| line.subcommand_name() == Some("check")) {
            Status::Unknown.because(error)
        } else {
            error
        }
    })
}

/// Parses a valid line that starts with its command. With the whole tree, clap copies the connection options into
/// every command, which takes a tenth of a run. Help and errors need the whole tree.
fn parse_with_one_command(words: &[OsString]) -> Option<Cli> {
    let root = || clap::Command::new("zklock").disable_help_subcommand(true);
    let command = Command::augment_subcommands(root()).find_subcommand(words.get(1)?)?.clone();
    let mut matches = ConnectionOptions::augment_args(root()).subcommand(command).try_get_matches_from(words).ok()?;
    Cli::from_arg_matches_mut(&mut matches).ok()
}
