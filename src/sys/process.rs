//! Making, naming and reaping processes.

use std::ffi::CStr;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::unistd::{ForkResult, Pid};

/// Runs `child` in a copy of this process, which then exits with the status that it returns.
/// Call this only while the process has one thread.
pub fn fork<T>(for_parent: T, child: impl FnOnce() -> i32) -> io::Result<(Pid, T)> {
    debug_assert_eq!(std::fs::read_dir("/proc/self/task")?.count(), 1);
    // SAFETY: with one thread, no lock is held in the copy, so the child may do anything.
    match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Ok((child, for_parent)),
        ForkResult::Child => {
            drop(for_parent);
            exit(child())
        }
    }
}

/// Sets an environment variable. Call this only in a child of `fork` that has started no thread.
pub fn set_variable(name: &str, value: &str) {
    // SAFETY: no other thread can be reading the environment.
    unsafe { std::env::set_var(name, value) }
}

/// Exits at once. Nothing is buffered, and the libraries' exit handlers only cost time.
pub fn exit(code: i32) -> ! {
    // SAFETY: _exit has no preconditions.
    unsafe { libc::_exit(code) }
}

pub enum Reaped {
    Child(Pid, ExitStatus),
    NoneYet,
    NoChildren,
}

/// Collects one ended child, of any kind, without waiting. nix's `waitpid` loses real-time signals.
pub fn reap(which: Option<Pid>) -> Reaped {
    let mut status = 0;
    // SAFETY: the pointer is to a local.
    match unsafe { libc::waitpid(which.map_or(-1, Pid::as_raw), &mut status, libc::WNOHANG | libc::__WALL) } {
        0 => Reaped::NoneYet,
        -1 => Reaped::NoChildren,
        pid => Reaped::Child(Pid::from_raw(pid), ExitStatus::from_raw(status)),
    }
}

/// Changes both the name and the command line that `ps` and `pkill` see.
pub fn rename(name: &CStr) -> io::Result<()> {
    unsafe extern "C" {
        /// The C library's copy of `argv[0]`.
        static program_invocation_name: *mut u8;
    }
    let length = std::env::args_os().map(|argument| argument.len() + 1).sum();
    // SAFETY: the kernel lays the argument strings end to end. They are writable, and were copied when parsed.
    let arguments = unsafe { std::slice::from_raw_parts_mut(program_invocation_name, length) };
    let kept = name.count_bytes().min(length.saturating_sub(1));
    arguments.fill(0);
    arguments[..kept].copy_from_slice(&name.to_bytes()[..kept]);
    Ok(nix::sys::prctl::set_name(name)?)
}
