//! Where a static build looks names up.
//!
//! Static glibc loads the modules that nsswitch.conf names. They belong to the host's own glibc, and crash
//! inside another. Since 2.34, `files` and `dns` are built in.

use std::ffi::{c_char, c_int};

unsafe extern "C" {
    /// Overrides a line of nsswitch.conf for good, and turns nscd off for it. See <nss.h>.
    fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
}

/// Keeps both databases that zklock reads to the built-in services. Call this before any look-up or thread.
pub fn use_only_built_in_services() {
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that last for ever.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
