//! Rust's own start-up would ignore SIGPIPE and reopen closed descriptors before we could see how
//! the caller left them, and the job must inherit both. So this is a C `main`.
#![no_main]

// Loading libgcc_s for the unwinder would take 3% of a whole run.
#[cfg(target_env = "gnu")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

// SAFETY: `no_main` leaves the symbol to us.
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    zklock::sys::start_up();
    zklock::main()
}
