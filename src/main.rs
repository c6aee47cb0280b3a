//! Rust's own start-up would ignore SIGPIPE and reopen closed descriptors before we could see how
//! the caller left them, and the job must inherit both. So this is a C `main`.
#![no_main]

// Loading libgcc_s for the unwinder would take 3% of a whole run. The Kerberos build loads libraries anyway,
// and with this it would need glibc 2.35, which RHEL 9 lacks.
#[cfg(all(target_env = "gnu", not(feature = "kerberos")))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

// SAFETY: `no_main` leaves the symbol to us.
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    zklock::sys::start_up();
    zklock::main()
}
