//! The job: a process tree under a guard that ends it by a deadline, whatever happens to zklock.

mod command;
mod daemon;
mod enclosing;
mod guard;
mod handle;
mod lateness;
mod message;
mod phase;
mod program_name;
mod signals;
mod spawn;
mod strangers;
mod timing;
mod tree;

use std::ffi::CStr;
use std::time::Duration;

pub use command::Command;
pub use handle::{Gone, Job};
pub use message::{Ending, Environment, Stop};
pub use program_name::names_a_job;

/// The guard's process name. Killing zklock by name or by command line must miss the guard.
const GUARD_NAME: &CStr = c"lease-guard";

/// What to do with the processes that remain when the command ends by itself.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Leftovers {
    /// Keep the lock for background processes, but let daemons go
    Wait,
    /// Keep the lock for daemons too
    WaitAll,
    /// Stop them all, then release
    Kill,
    /// Release at once, and let them run on
    Detach,
}

/// The options that say when and how a job is stopped.
#[derive(Clone, Copy)]
pub struct Limits {
    pub max_runtime: Option<Duration>,
    pub kill_after: Duration,
    pub leftovers: Leftovers,
}
