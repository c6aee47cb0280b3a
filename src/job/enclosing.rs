//! The jobs of other zklock runs that this process descends from.
//!
//! A run that relies on an enclosing job's lock must keep that job from ending, even from inside a
//! daemon. It holds a shared flock on the guard's directory in /proc, and a guard lets processes go
//! only under the exclusive one.

use std::fs::File;

use nix::unistd::Pid;

use super::guard;
use crate::sys::proc::{self, Process};

pub struct EnclosingJob {
    /// The zklock process that runs it.
    pub wrapper_identity: String,
    guard: Pid,
    guard_directory: File,
}

impl EnclosingJob {
    /// Innermost first. Call this before forking our own guard, which then shares the flocks.
    pub fn all() -> Vec<Self> {
        let guards = proc::ancestors().filter(|process| process.name.as_bytes() == guard::NAME.to_bytes());
        let job_of = |guard: Process| {
            Some(Self {
                wrapper_identity: Process::read(guard.parent)?.identity(),
                guard: guard.pid,
                guard_directory: File::open(format!("/proc/{}", guard.pid)).ok()?,
            })
        };
        guards.filter_map(job_of).collect()
    }

    /// Makes the job last as long as this run. False if it has already ended.
    pub fn join(&self) -> bool {
        self.guard_directory.try_lock_shared().is_ok()
            && proc::ancestors().any(|process| process.pid == self.guard && !process.is_exiting)
    }
}

/// For a guard: keeps runs from joining its job while the file is open. None if one has joined.
pub(super) fn close_to_joiners() -> Option<File> {
    File::open("/proc/self").ok().filter(|directory| directory.try_lock().is_ok())
}
