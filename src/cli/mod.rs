//! The command line. The man pages and completions are generated from it.

mod connection;
mod errors;
mod run;
mod values;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};

pub(crate) use self::connection::ConnectionOptions;
pub(crate) use self::run::Run;
use self::values::parse_lock_path;
use crate::clock::parse_duration;
use crate::schedule::parse_key;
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
    Cli::try_parse().map_err(errors::explain)
}
