//! The threads that the client crate's runtime needs, for hosts that may refuse one.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::{Once, mpsc};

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

/// Calls `queue_lookup`, which has the crate look a name up, and then keeps the thread that does that from ending.
/// The crate would start one each time, and spin for as long as the system refuses, as when a job fills a limit.
pub fn with_lookup_thread<T>(queue_lookup: impl FnOnce() -> T) -> T {
    thread_local!(static RELEASE: Cell<Option<mpsc::Sender<()>>> = const { Cell::new(None) });
    blocking::set_max_blocking_threads(NonZeroUsize::MIN);
    let result = queue_lookup();
    // The thread leaves the task that held it, does the look-up, and is then held by this one.
    let (release, released) = mpsc::channel();
    blocking::unblock(move || released.recv()).detach();
    RELEASE.set(Some(release));
    result
}
