//! The descendants of this process. It is a subreaper, so no `setsid` or double fork leaves them.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::time::Duration;

use nix::unistd::Pid;
use rustix::io::Errno;
use rustix::process::{self, PidfdFlags, Signal};

use crate::clock::Moment;
use crate::sys::proc::{self, Process};
use crate::text::first_few;

/// The guard's process name. Killing zklock by name or by command line must miss the guard.
pub const GUARD_NAME: &CStr = c"lease-guard";

/// How long the guard of a nested run may outlive the KILL of its tree, to delete that run's nodes.
const NESTED_CLEANUP_TIME: Duration = Duration::from_millis(750);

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

/// Reads these children of ours and all below them.
pub fn processes(children: Vec<Pid>) -> impl Iterator<Item = Process> {
    walk(children).filter_map(|(pid, parent)| {
        let mut process = Process::read_even_hidden(pid)?;
        // /proc does not tell the parent of a hidden process.
        process.parent = parent;
        Some(process)
    })
}

/// Yields the descendants that can still run.
pub fn living() -> impl Iterator<Item = Process> {
    processes(proc::children(Pid::this())).filter(Process::can_run)
}

/// Runs a check of the tree, and tells whether it passed while the tree stayed the same. A process that
/// forks and exits during a walk hides its child from it, but changes the tree.
pub fn is_unchanged_while(check: impl FnOnce() -> bool) -> bool {
    let pids = || living().map(|process| process.pid).collect::<Vec<_>>();
    let (children, before) = (proc::children(Pid::this()), pids());
    // The caller has children, so an empty list means that /proc could not be read.
    !children.is_empty() && check() && before == pids() && children == proc::children(Pid::this())
}

/// Ends a tree, for the guard or for a zklock whose guard has died.
#[derive(Default)]
pub struct Killer {
    has_sent_term: bool,
    has_reported: bool,
}

impl Killer {
    /// Sends these children and all below them TERM once, or KILL from `kill_at` on, and returns when to be called
    /// again: one pass can miss a new process. From `lease_kill_at` on, nothing is put off and nobody is spared.
    /// `report` gets one warning of processes that we may not kill.
    pub fn signal(
        &mut self,
        children: Vec<Pid>,
        kill_at: Moment,
        lease_kill_at: Moment,
        report: impl FnOnce(String),
    ) -> Moment {
        let kill_at = kill_at.min(lease_kill_at);
        if !kill_at.has_passed() {
            if !std::mem::replace(&mut self.has_sent_term, true) {
                // On a starved host this pass can last until KILL is due.
                for (pid, parent) in walk(children).take_while(|_| !kill_at.has_passed()) {
                    let _ = send(pid, parent, |_| &[Signal::TERM, Signal::CONT]);
                }
            }
            return kill_at;
        }
        let spares_guards = !lease_kill_at.min(kill_at + NESTED_CLEANUP_TIME).has_passed();
        let choose = |process: &Process| -> &[Signal] {
            if spares_guards && is_guard(process) { &[Signal::CONT] } else { &[Signal::KILL] }
        };
        let refused = walk(children).filter(|&(pid, parent)| send(pid, parent, choose) == Err(Errno::PERM));
        let unkillable: Vec<_> =
            refused.filter_map(|(pid, _)| Process::read_even_hidden(pid)).filter(Process::can_run).collect();
        if !unkillable.is_empty() && !std::mem::replace(&mut self.has_reported, true) {
            report(format!("not permitted to kill {}; keeping the lock while the session lasts", names(unkillable)));
        }
        let again = Moment::now() + pause_after(Moment::now() - kill_at);
        if spares_guards { again.min(lease_kill_at) } else { again }
    }
}

/// Tells whether it is the guard of a nested run, which runs none of the job's code.
fn is_guard(process: &Process) -> bool {
    process.name.as_bytes() == GUARD_NAME.to_bytes() && process.is_forked_copy && process.session == process.pid
}

/// Returns how long to wait between checks of something that has gone on for this long.
pub fn pause_after(span: Duration) -> Duration {
    (span / 4).clamp(Duration::from_millis(5), Duration::from_secs(1))
}

/// Sends the signals that `choose` picks to a process that was seen under `parent`.
fn send(pid: Pid, parent: Pid, choose: impl Fn(&Process) -> &'static [Signal]) -> Result<(), Errno> {
    let (this, target) = (Pid::this(), process::Pid::from_raw(pid.as_raw()).ok_or(Errno::SRCH)?);
    // Where another process reaps this one, its pid may have been reused since we saw it.
    let handle = (parent != this).then(|| process::pidfd_open(target, PidfdFlags::empty()).ok()).flatten();
    let process = match parent == this {
        true => Process::read_even_hidden(pid),
        false => Process::read(pid).filter(|process| [parent, this].contains(&process.parent)),
    };
    choose(&process.ok_or(Errno::SRCH)?).iter().try_for_each(|&signal| {
        match handle.as_ref().map(|handle| process::pidfd_send_signal(handle, signal)) {
            Some(sent @ (Ok(()) | Err(Errno::SRCH))) => sent,
            // An old seccomp profile refuses pidfds. The pid was checked a moment ago.
            _ => process::kill_process(target, signal),
        }
    })
}

/// Lists processes for a message, as in `sleep (812), worker (815)`.
pub fn names(processes: impl IntoIterator<Item = Process>) -> String {
    let names: Vec<_> = processes.into_iter().map(|process| format!("{} ({})", process.name, process.pid)).collect();
    first_few(&names, 5)
}
