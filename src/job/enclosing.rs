//! The jobs of other zklock runs that this process descends from.
//!
//! A run that relies on an enclosing job's lock must keep that job from ending, even from inside a
//! daemon. It holds a shared flock on the guard's directory in /proc, and a guard lets processes go
//! only under the exclusive one.

use std::fs::File;

use nix::unistd::Pid;

use super::tree::GUARD_NAME;
use crate::sys::proc::{self, Process};

pub struct EnclosingJob {
    /// The zklock process that runs it.
    pub wrapper_identity: String,
    guard: Pid,
    /// A flock belongs to the open file, so a guard forked later has ours too, even if zklock dies.
    directory: File,
}

impl EnclosingJob {
    /// Finds the enclosing jobs, innermost first.
    pub fn all() -> Vec<Self> {
        let guards = proc::ancestors().filter(|process| process.name.as_bytes() == GUARD_NAME.to_bytes());
        let job_of = |guard: Process| {
            // Each mount of /proc has files of its own, so a flock must be taken in the guard's.
            let seen_here = format!("/proc/{}", guard.pid);
            let directory =
                File::open(format!("{seen_here}/root{seen_here}")).or_else(|_| File::open(seen_here)).ok()?;
            Some(Self { wrapper_identity: Process::read(guard.parent)?.identity(), guard: guard.pid, directory })
        };
        guards.filter_map(job_of).collect()
    }

    /// Makes the job last until we leave it or end. Returns false if it has already ended.
    pub fn join(&self) -> bool {
        let is_guarded = || proc::ancestors().any(|process| process.pid == self.guard && !process.is_exiting);
        self.directory.try_lock_shared().is_ok() && is_guarded()
    }

    pub fn leave(&self) {
        let _ = self.directory.unlock();
    }
}

/// Keeps nested runs from joining the calling guard's job from now on. Returns false if one has joined.
pub fn close_to_nested_runs() -> bool {
    let locked = File::open("/proc/self").ok().filter(|directory| directory.try_lock().is_ok());
    locked.map(std::mem::forget).is_some()
}
