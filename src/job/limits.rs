//! The options that say when and how a job is stopped.

use std::time::Duration;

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

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_runtime: Option<Duration>,
    pub kill_after: Duration,
    pub leftovers: Leftovers,
}
