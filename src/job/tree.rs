//! The descendants of this process. It is a subreaper, so no `setsid` or double fork leaves them.

use std::collections::VecDeque;
use std::time::Duration;

use nix::unistd::Pid;
use rustix::io::Errno;
use rustix::process::{self, PidfdFlags, Signal};

use crate::clock::Moment;
use crate::sys::proc::{self, Process};

/// Yields these children of ours and all below them, parents first, each with the parent it was seen under.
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

/// Yields the descendants that can still run.
pub fn living() -> impl Iterator<Item = Process> {
    let processes = walk(proc::children(Pid::this())).filter_map(|(pid, _)| Process::read_even_hidden(pid));
    processes.filter(|process| !process.is_exiting || process.threads > 1)
}

/// Runs a check of the tree, and tells whether it passed while the tree stayed the same. A process that
/// forks and exits during a walk hides its child from it, but changes the tree.
pub fn is_unchanged_while(check: impl FnOnce() -> bool) -> bool {
    let pids = || living().map(|process| process.pid).collect::<Vec<_>>();
    let (children, before) = (proc::children(Pid::this()), pids());
    check() && before == pids() && children == proc::children(Pid::this())
}

/// Ends a tree, for the guard or for a zklock whose guard has died.
#[derive(Default)]
pub struct Killer {
    has_sent_term: bool,
    has_reported: bool,
}

impl Killer {
    /// Sends these children and all below them TERM once, or KILL from `kill_at` on, and returns when to be called
    /// again: one pass can miss a new process. `report` gets one warning of processes that we may not kill.
    pub fn signal(&mut self, children: Vec<Pid>, kill_at: Moment, report: impl FnOnce(String)) -> Moment {
        if !kill_at.has_passed() {
            if !std::mem::replace(&mut self.has_sent_term, true) {
                send_to_all(children, &[Signal::TERM, Signal::CONT]);
            }
            return kill_at;
        }
        let unkillable = send_to_all(children, &[Signal::KILL]);
        if !unkillable.is_empty() && !std::mem::replace(&mut self.has_reported, true) {
            report(format!("not permitted to kill {}; keeping the lock while the session lasts", names(unkillable)));
        }
        Moment::now() + pause_after(Moment::now() - kill_at)
    }
}

/// Returns how long to wait between checks of something that has gone on for this long.
pub fn pause_after(span: Duration) -> Duration {
    (span / 4).clamp(Duration::from_millis(5), Duration::from_secs(1))
}

/// Signals these children and all below them, and returns those that we may not signal.
fn send_to_all(children: Vec<Pid>, signals: &[Signal]) -> Vec<Process> {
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

/// Lists processes for a message, as in `sleep (812), worker (815)`.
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
