//! One connection to one server.
//!
//! The crate's task is polled here, on the caller's thread, and dropped when the connection breaks.
//! Left alone it would reconnect with pauses that grow without bound, or spin on an unreachable host.

use std::cell::RefCell;
use std::collections::HashMap;
use std::pin::pin;
use std::rc::Rc;
use std::task::Context;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, LocalBoxFuture, poll_fn};
use tracing::instrument::WithSubscriber;
use zookeeper_client::{Client, Connector, Error as ClientError, SessionInfo, SessionState, StateWatcher};

use super::diagnosis::{Cause, Complaint};
use crate::clock::Moment;

/// The crate drops a connection that is silent for this long, or for less in a short session.
const SILENCE_LIMIT: Duration = Duration::from_secs(8);

/// By path, each ready when its node has changed.
pub type Watches = Rc<RefCell<HashMap<String, LocalBoxFuture<'static, ()>>>>;

pub struct Connection {
    pub address: String,
    /// No later than the connect request was sent.
    pub dialled: Moment,
    pub session: SessionInfo,
    pub granted: Duration,
    /// Dropping the last copy of this closes the session.
    pub client: Option<Client>,
    pub watches: Watches,
    state: StateWatcher,
    task: Fuse<BoxFuture<'static, ()>>,
    last_polled: Moment,
}

pub enum Failure {
    Expired,
    Other(Cause),
}

#[derive(Default)]
struct TaskCatcher(RefCell<Option<spawns_core::Task>>);

impl spawns_core::Spawn for TaskCatcher {
    fn spawn(&self, task: spawns_core::Task) {
        self.0.replace(Some(task));
    }
}

impl Connection {
    /// One attempt.
    pub async fn open(connector: Connector, address: &str, chroot: &str, uses_tls: bool) -> Result<Self, Failure> {
        let (dialled, complaint, catcher) = (Moment::now(), Complaint::default(), TaskCatcher::default());
        let target = format!("{}://{address}{chroot}", if uses_tls { "tcp+tls" } else { "tcp" });
        let connector = connector.with_fail_eagerly().with_connection_timeout(SILENCE_LIMIT);
        let mut connecting = pin!(connector.connect(&target).with_subscriber(complaint.clone()));
        let connected = poll_fn(|cx| {
            let _scope = spawns_core::enter(&catcher);
            connecting.as_mut().poll(cx)
        });
        let client = connected.await.map_err(|error| match error {
            ClientError::SessionExpired => Failure::Expired,
            ClientError::AuthFailed => Failure::Other(Cause::Rejected(
                "authentication failed; check the user and password in --auth-file or ZKLOCK_AUTH",
            )),
            // The only other failure before a socket is opened.
            ClientError::Custom(_) => Failure::Other(Cause::Unusable("the key in --tls-key does not fit --tls-cert")),
            _ => Failure::Other(complaint.cause(uses_tls)),
        })?;
        crate::sys::disable_nagle();
        let task = catcher.0.take().expect("a session has a task");
        Ok(Self {
            address: address.into(),
            dialled,
            session: client.session().clone(),
            granted: client.session_timeout(),
            state: client.state_watcher(),
            client: Some(client),
            watches: Watches::default(),
            task: BoxFuture::from(task.future).fuse(),
            last_polled: Moment::now(),
        })
    }

    /// Does the connection's input and output.
    pub fn poll(&mut self, cx: &mut Context) -> SessionState {
        // After a long suspension the crate thinks its time is up, and may then spin without yielding.
        let now = Moment::now();
        if now - std::mem::replace(&mut self.last_polled, now) > self.granted / 2 {
            return SessionState::Disconnected;
        }
        let _ = self.task.poll_unpin(cx);
        self.state.peek_state()
    }

    /// Whether a watched node has changed since the last call.
    pub fn poll_watches(&self, cx: &mut Context) -> bool {
        let mut watches = self.watches.borrow_mut();
        let before = watches.len();
        watches.retain(|_, watch| watch.poll_unpin(cx).is_pending());
        watches.len() < before
    }
}
