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
    pub(super) guard: Pid,
}

impl EnclosingJob {
    /// Innermost first.
    pub fn all() -> Vec<Self> {
        let guards = proc::ancestors().filter(|process| process.name.as_bytes() == guard::NAME.to_bytes());
        let job_of =
            |guard: Process| Some(Self { wrapper_identity: Process::read(guard.parent)?.identity(), guard: guard.pid });
        guards.filter_map(job_of).collect()
    }
}

/// Makes that guard's job last while the file is open. None if the job has already ended.
pub(super) fn join(guard: Pid) -> Option<File> {
    let directory = File::open(format!("/proc/{guard}")).ok().filter(|directory| directory.try_lock_shared().is_ok());
    directory.filter(|_| proc::ancestors().any(|process| process.pid == guard && !process.is_exiting))
}

/// For a guard: keeps runs from joining its job while the file is open. None if one has joined.
pub(super) fn close_to_joiners() -> Option<File> {
    File::open("/proc/self").ok().filter(|directory| directory.try_lock().is_ok())
}
