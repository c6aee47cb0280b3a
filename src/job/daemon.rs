//! Tells the daemons among a job's leftovers from its background work.
//!
//! A session other than the caller's is not enough: `su -c`, `script` and `sudo` start one for an ordinary command.

use std::path::{Path, PathBuf};

use nix::unistd::Pid;

use crate::sys::proc::Process;

/// Tells whether a leftover is background work, which keeps the lock. In doubt, it is.
pub fn is_background(process: &Process, callers_session: Pid) -> bool {
    // Further down the tree, a process belongs to the leftover above it.
    process.session == callers_session || (process.parent == Pid::this() && !is_daemon(process))
}

fn is_daemon(process: &Process) -> bool {
    let has_leader = Process::read_even_hidden(process.session).is_some_and(|leader| leader.can_run());
    has_leader || has_detached_itself(process)
}

/// Tells whether a process whose session leader has gone bears the marks of a daemon that forked twice.
fn has_detached_itself(process: &Process) -> bool {
    // A shell's `&` ignores both. It does so after the fork, but before the child first sleeps.
    let may_be_from_shell = !process.is_asleep || (process.ignores(libc::SIGINT) && process.ignores(libc::SIGQUIT));
    let is_let_go = |descriptor| match process.link(descriptor) {
        Ok(target) => target == Path::new("/dev/null"),
        Err(error) => error.kind() == std::io::ErrorKind::NotFound,
    };
    let is_root = |directory: std::io::Result<PathBuf>| directory.is_ok_and(|directory| directory == Path::new("/"));
    let has_moved_to_root = is_root(process.link("cwd")) && !is_root(std::env::current_dir());
    !may_be_from_shell && is_let_go("fd/0") && is_let_go("fd/1") && (process.is_forked_copy || has_moved_to_root)
}
