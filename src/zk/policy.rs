//! How long a blocking call may wait, and what else it attends to meanwhile.

use std::cell::{Cell, RefCell};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::task::{Context, Poll};
use std::time::Duration;

use async_io::{Async, Timer};
use futures::FutureExt;

use super::error::Result;
use crate::clock::Moment;

/// A descriptor of the caller's that a blocking call can watch.
pub struct Descriptor(Async<OwnedFd>);

impl Descriptor {
    pub fn new(descriptor: BorrowedFd) -> std::io::Result<Self> {
        super::adapter::start_reactor();
        Async::new_nonblocking(descriptor.try_clone_to_owned()?).map(Self)
    }
}

pub struct Policy<'a> {
    /// When calls fail with `Unreachable`, whatever the connection is doing.
    pub deadline: Cell<Moment>,
    /// How long a session may be without a connection before calls fail so. None for its own timeout.
    pub max_outage: Option<Duration>,
    /// Whether to let lock holders connect first after an outage, as a server takes only so many from one host.
    pub yields_to_holders: bool,
    /// The caller's descriptors. `on_event` is called when one is readable. Its error ends the call, and the time that
    /// it returns brings the deadline forward.
    pub events: &'a [Descriptor],
    pub on_event: &'a dyn Fn() -> Result<Moment>,
    /// This is called while there is no connection, and returns when to call it again.
    pub on_outage: &'a dyn Fn() -> Moment,
}

impl Default for Policy<'_> {
    fn default() -> Self {
        let deadline = Moment::NEVER.into();
        Self {
            deadline,
            max_outage: None,
            yields_to_holders: false,
            events: &[],
            on_event: &|| Ok(Moment::NEVER),
            on_outage: &|| Moment::NEVER,
        }
    }
}

/// How far a blocking call has come.
pub(super) enum Progress<T> {
    Done(T),
    /// It is to be polled again by then, or when a descriptor is ready.
    Until(Moment),
}

impl Policy<'_> {
    /// Makes a policy that tries for this long from now, however old an outage is, and attends to nothing else.
    pub fn within(span: Duration) -> Self {
        Self { deadline: (Moment::now() + span).into(), max_outage: Some(Moment::NEVER.0), ..Self::default() }
    }

    /// Waits for other work than ZooKeeper's, for at most this long, and attends to the events meanwhile.
    pub fn wait_for<T>(&self, work: impl Future<Output = T>, span: Duration) -> Result<Option<T>> {
        let (mut work, until) = (std::pin::pin!(work), self.deadline.get().min(Moment::now() + span));
        self.block(|cx| match work.poll_unpin(cx) {
            Poll::Ready(value) => Ok(Progress::Done(Some(value))),
            Poll::Pending => Ok(if until.has_passed() { Progress::Done(None) } else { Progress::Until(until) }),
        })
    }

    /// Calls `poll` until it is done, and sleeps in between. `poll` must heed the deadline itself.
    pub(super) fn block<T>(&self, mut poll: impl FnMut(&mut Context) -> Result<Progress<T>>) -> Result<T> {
        futures::executor::block_on(std::future::poll_fn(|cx| {
            loop {
                let wake_at = match poll(cx)? {
                    Progress::Done(value) => return Poll::Ready(Ok(value)),
                    Progress::Until(wake_at) => wake_at.min(self.deadline.get()),
                };
                if self.events.iter().any(|descriptor| descriptor.0.poll_readable(cx).is_ready()) {
                    self.deadline.set(self.deadline.get().min((self.on_event)()?));
                } else if !poll_alarm(wake_at, cx) {
                    return Poll::Pending;
                }
            }
        }))
    }
}

/// Sets the alarm, and says whether it has rung. It may ring early: moving it costs more than looking again.
fn poll_alarm(at: Moment, cx: &mut Context) -> bool {
    thread_local!(static ALARM: RefCell<(Moment, Timer)> = RefCell::new((Moment::NEVER, Timer::never())));
    ALARM.with_borrow_mut(|alarm| {
        if at < alarm.0 {
            *alarm = (at, Timer::after(at - Moment::now()));
        }
        let has_rung = alarm.1.poll_unpin(cx).is_ready();
        if has_rung {
            *alarm = (Moment::NEVER, Timer::never());
        }
        has_rung
    })
}
