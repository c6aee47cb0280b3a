//! All unsafe code, and what Linux tells through /proc.

pub(crate) mod cgroup;
#[cfg(feature = "kerberos")]
pub(crate) mod gssapi;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod nss;
pub(crate) mod priority;
pub(crate) mod proc;
pub(crate) mod process;
pub(crate) mod signal;
pub(crate) mod sockets;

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
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    nss::use_only_built_in_services();
}

/// Tells whether a descriptor closes on exec, or returns None if it is not open.
fn is_close_on_exec(fd: c_int) -> Option<bool> {
    // SAFETY: F_GETFD only reads a flag, of any number.
    let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
    (flags >= 0).then_some(flags & libc::FD_CLOEXEC != 0)
}
