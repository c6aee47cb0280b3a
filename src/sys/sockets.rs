//! What zklock must do to the client crate's sockets, which that crate hides.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::c_int;

/// Turns Nagle's algorithm off. It would hold a pipelined request back for a round trip, to share its packet.
pub fn disable_nagle() {
    // New descriptors get the lowest free number, so a miss takes dozens of inherited ones, and only costs time.
    (3..64).for_each(|fd| _ = set_no_delay_if_ours(fd));
}

/// Returns whether the descriptor is a TCP socket of ours. Those close on exec, as no inherited one does.
fn set_no_delay_if_ours(fd: c_int) -> bool {
    let (no_delay, size) = (c_int::from(true), size_of::<c_int>() as libc::socklen_t);
    super::is_close_on_exec(fd) == Some(true)
        // SAFETY: the pointer and size are those of `no_delay`. On anything but TCP the call just fails.
        && unsafe { libc::setsockopt(fd, libc::IPPROTO_TCP, libc::TCP_NODELAY, (&raw const no_delay).cast(), size) } == 0
}

thread_local! {
    /// The size past which a buffer that grows on this thread cuts the connections; zero once one has.
    static BUFFER_LIMIT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// Calls `read`. If that grows a buffer past `limit`, shuts all our connections down and returns None.
/// The crate reads without a pause for as long as data comes, so only the allocator can notice in time.
pub fn limit_buffers<T>(limit: usize, read: impl FnOnce() -> T) -> Option<T> {
    BUFFER_LIMIT.set(limit);
    let result = read();
    (BUFFER_LIMIT.replace(usize::MAX) > 0).then_some(result)
}

struct LimitingAllocator;

#[global_allocator]
static ALLOCATOR: LimitingAllocator = LimitingAllocator;

// SAFETY: every call is passed on unchanged to the system's allocator.
unsafe impl GlobalAlloc for LimitingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if (1..size).contains(&BUFFER_LIMIT.get()) {
            BUFFER_LIMIT.set(0);
            for fd in (3..1024).filter(|&fd| set_no_delay_if_ours(fd)) {
                // SAFETY: shutdown takes no pointers, and leaves the descriptor open.
                unsafe { libc::shutdown(fd, libc::SHUT_RDWR) };
            }
        }
        // SAFETY: passed on from the caller.
        unsafe { System.realloc(pointer, layout, size) }
    }
}
