//! The descendants of this process. It is a subreaper, so no `setsid` or double fork leaves them.

use std::collections::VecDeque;

use nix::unistd::Pid;
use rustix::io::Errno;
pub use rustix::process::Signal;
use rustix::process::{self, PidfdFlags};

use crate::sys::proc::{self, Process};

/// These children of ours and all below them, parents first, each with the parent it was seen under.
/// A process's children are read before it is yielded, as a signal may make it drop them.
fn walk(children: Vec<Pid>) -> impl Iterator<Item = (Pid, Pid)> {
    let this = Pid::this();
    let mut ahead: VecDeque<_> = children.into_iter().map(|child| (child, this)).collect();
    std::iter::from_fn(move || {
        let (pid, parent) = ahead.pop_front()?;
        ahead.extend(proc::children(pid).into_iter().map(|child| (child, pid)));
        Some((pid, parent))
    })
}

pub fn living() -> impl Iterator<Item = Process> {
    let processes = walk(proc::children(Pid::this())).filter_map(|(pid, _)| Process::read_even_hidden(pid));
    processes.filter(|process| !process.is_exiting || process.threads > 1)
}

/// Signals these children and all below them, and returns those that we may not signal.
/// One pass can miss a new process, so KILL is repeated until no child is left.
pub fn send_to_all(children: Vec<Pid>, signals: &[Signal]) -> Vec<Process> {
    let this = Pid::this();
    let send = |pid: Pid, parent| {
        let target = process::Pid::from_raw(pid.as_raw()).ok_or(Errno::SRCH)?;
        if parent == this {
            return signals.iter().try_for_each(|&signal| process::kill_process(target, signal));
        }
        // Another process reaps this one, so its pid may have been reused since we saw it.
        let handle = process::pidfd_open(target, PidfdFlags::empty())?;
        Process::read(pid).filter(|process| [parent, this].contains(&process.parent)).ok_or(Errno::SRCH)?;
        signals.iter().try_for_each(|&signal| process::pidfd_send_signal(&handle, signal))
    };
    let refused = walk(children).filter(|&(pid, parent)| send(pid, parent) == Err(Errno::PERM));
    refused.filter_map(|(pid, _)| Process::read_even_hidden(pid)).filter(|process| !process.is_exiting).collect()
}

/// `sleep (812), worker (815)`, for a message.
pub fn names(processes: impl IntoIterator<Item = Process>) -> String {
    const SHOWN: usize = 5;
    let mut names: Vec<_> =
        processes.into_iter().map(|process| format!("{} ({})", process.name, process.pid)).collect();
    if names.len() > SHOWN {
        let more = names.split_off(SHOWN).len();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}
