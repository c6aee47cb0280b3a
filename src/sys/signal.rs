//! Signals by number, since nix's type has no real-time ones.

use std::ffi::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;

use nix::sys::signal::SigSet;
use nix::unistd::Pid;

/// What the caller had set, for the two dispositions that zklock changes.
static INHERITED: OnceLock<[(c_int, libc::sighandler_t); 2]> = OnceLock::new();

/// Makes a broken pipe an error, and keeps ended children until they are reaped.
pub(super) fn take_over_dispositions() {
    let ours = [(libc::SIGPIPE, libc::SIG_IGN), (libc::SIGCHLD, libc::SIG_DFL)];
    INHERITED.get_or_init(|| ours.map(|(signal, action)| (signal, set_disposition(signal, action))));
}

/// Sets a disposition and returns the old one. Both are SIG_IGN or SIG_DFL: zklock has no handlers.
fn set_disposition(signal: c_int, action: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: neither action runs code.
    unsafe { libc::signal(signal, action) }
}

/// Has the command start with the caller's dispositions, and this mask.
pub fn restore_on_exec(command: &mut Command, mask: SigSet) {
    let restore = move || {
        for &(signal, action) in INHERITED.get().into_iter().flatten() {
            set_disposition(signal, action);
        }
        Ok(mask.thread_set_mask()?)
    };
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe { command.pre_exec(restore) };
}

pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid sigaction, and a null new action only reads the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn is_member(set: &SigSet, signal: c_int) -> bool {
    // SAFETY: the set is initialised.
    unsafe { libc::sigismember(set.as_ref(), signal) == 1 }
}

/// Sends a signal. It is safe only for this process and its unreaped children, whose pids cannot have been reused.
pub fn send(pid: Pid, signal: c_int) -> nix::Result<()> {
    // SAFETY: kill takes no pointers.
    nix::errno::Errno::result(unsafe { libc::kill(pid.as_raw(), signal) }).map(drop)
}

/// Dies of the signal, without a core that would overwrite the job's.
pub fn die_of(signal: c_int) {
    let _ = nix::sys::prctl::set_dumpable(false);
    set_disposition(signal, libc::SIG_DFL);
    let mut others = *SigSet::all().as_ref();
    // SAFETY: the set is initialised, and the old mask is not asked for.
    unsafe {
        libc::sigdelset(&mut others, signal);
        libc::pthread_sigmask(libc::SIG_SETMASK, &others, std::ptr::null_mut());
    }
    let _ = send(Pid::this(), signal);
}
