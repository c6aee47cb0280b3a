//! The threads that the client crate's runtime needs, for hosts that may refuse one.

use std::num::NonZeroUsize;
use std::sync::Once;

use crate::exit::{Exit, Status};

/// Starts the reactor, or exits with one line. It takes a thread and three descriptors, and panics without them.
pub fn start_reactor() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        std::panic::set_hook(Box::new(|_| {
            warn!("the system refused a thread or a file descriptor; check the limits on processes and open files");
            Exit::from(Status::System).leave()
        }));
        // A timer starts the reactor when it is first polled.
        let _ = futures::FutureExt::now_or_never(async_io::Timer::after(std::time::Duration::from_secs(3600)));
        drop(std::panic::take_hook());
    });
}

/// Has the crate look all names up in one thread, which its pool then keeps. A pool that may grow spins for as long
/// as the system refuses it a thread, as when a job fills a limit.
pub fn limit_lookup_threads() {
    blocking::set_max_blocking_threads(NonZeroUsize::MIN);
}
