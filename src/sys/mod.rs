//! All unsafe code, and what Linux tells through /proc.

pub(crate) mod priority;
pub(crate) mod proc;
pub(crate) mod process;
pub(crate) mod signal;

use std::ffi::c_int;
use std::os::fd::IntoRawFd;

/// Does what Rust's runtime would have done, but in a way that the job does not inherit.
pub fn start_up() {
    signal::take_over_dispositions();
    // The reactor's thread allocates too little to be worth mapping an arena of its own.
    #[cfg(target_env = "gnu")]
    // SAFETY: mallopt takes no pointers.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    for standard in 0..3 {
        // A socket must not land on a closed stderr. This stand-in closes again on exec.
        if is_close_on_exec(standard).is_none() {
            let _ = std::fs::File::open("/dev/null").map(IntoRawFd::into_raw_fd);
        }
    }
}

/// Tells whether a descriptor closes on exec, or returns None if it is not open.
fn is_close_on_exec(fd: c_int) -> Option<bool> {
    // SAFETY: F_GETFD only reads a flag, of any number.
    let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
    (flags >= 0).then_some(flags & libc::FD_CLOEXEC != 0)
}

/// Nagle's algorithm holds a pipelined request back for a round trip, to share its packet. The
/// client crate hides its socket; ours are those that close on exec, as no inherited one does.
pub(crate) fn disable_nagle() {
    // New descriptors get the lowest free number, so a miss takes dozens of inherited ones, and only costs time.
    for fd in 3..64 {
        if is_close_on_exec(fd) == Some(true) {
            let (no_delay, size) = (c_int::from(true), size_of::<c_int>() as libc::socklen_t);
            // SAFETY: the pointer and size are those of `no_delay`. On anything but TCP the call just fails.
            unsafe { libc::setsockopt(fd, libc::IPPROTO_TCP, libc::TCP_NODELAY, (&raw const no_delay).cast(), size) };
        }
    }
}
