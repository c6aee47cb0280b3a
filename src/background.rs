//! Calls into the C library that may hang, such as look-ups of names, kept off the main thread.

use futures::FutureExt;
use futures::channel::oneshot;

/// Starts `work` on a thread of its own. Dropping the result lets the thread run on unheeded.
pub fn start<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> std::io::Result<impl Future<Output = T>> {
    let (sender, receiver) = oneshot::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    crate::sys::priority::pass_on_real_time();
    Ok(receiver.map(|result| result.expect("the work does not panic")))
}
