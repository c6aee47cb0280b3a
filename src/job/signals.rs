//! Signals, blocked and read from a descriptor: there are no handlers.

use std::os::fd::BorrowedFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getsid};

use super::message::Received;
use crate::sys;

/// The signals that mean "stop".
pub const STOP_SIGNALS: [i32; 5] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGKILL];

pub struct Signals {
    pub descriptor: SignalFd,
    pub callers_mask: SigSet,
}

impl Signals {
    /// Blocks every signal but those of job control, which must act on zklock and its job together.
    pub fn for_wrapper() -> nix::Result<Self> {
        let mut set = SigSet::all();
        [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU, Signal::SIGCONT].into_iter().for_each(|s| set.remove(s));
        Self::block(set)
    }

    pub fn block(set: SigSet) -> nix::Result<Self> {
        let callers_mask = set.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let descriptor = SignalFd::with_flags(&set, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        Ok(Self { descriptor, callers_mask })
    }

    /// Returns the next pending signal. Those that the caller ignores, or that we caused, are passed over.
    pub fn next(&self) -> Option<Received> {
        loop {
            let info = self.descriptor.read_signal().ok()??;
            let signal = info.ssi_signo as i32;
            if sys::signal::is_ignored(signal) || info.ssi_pid == std::process::id() {
                continue;
            }
            let reaches_group = match signal {
                libc::SIGINT | libc::SIGQUIT | libc::SIGWINCH => true,
                // A hang-up goes to the session's leader alone, and to the rest when that exits.
                libc::SIGHUP => getsid(None) != Ok(Pid::this()),
                _ => false,
            };
            return Some(Received { signal, from_terminal: reaches_group && info.ssi_code == libc::SI_KERNEL });
        }
    }

    /// Tells whether the signal would have killed a program that left signals as it found them.
    pub fn is_fatal(&self, signal: i32) -> bool {
        let harmless = [libc::SIGCHLD, libc::SIGURG, libc::SIGWINCH].contains(&signal);
        !harmless && !sys::signal::is_member(&self.callers_mask, signal)
    }
}

/// Sleeps until one of the descriptors is readable.
pub fn await_readable(descriptors: &[BorrowedFd], timeout: impl Into<PollTimeout>) {
    let mut polled: Vec<_> = descriptors.iter().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
    let _ = poll(&mut polled, timeout);
}
