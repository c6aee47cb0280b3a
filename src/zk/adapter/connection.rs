//! One connection to one server.

use std::cell::RefCell;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, poll_fn};
use serde::{Deserialize, Serialize};
use zookeeper_client::{Error as CrateError, SessionInfo, SessionState, StateWatcher};

use super::failure::Failure;
use super::options::Transport;
use super::requests::Requests;
use super::runtime;
use crate::clock::Moment;
use crate::exit::Status;
use crate::sys::sockets;
use crate::zk::error::{Error, Result};

/// Far more than any listing of a sound ensemble: 100,000 waiters take 11 MB.
const MAX_REPLY_BYTES: usize = 64 << 20;
pub const REPLY_TOO_LARGE: &str = "sent a reply of over 64 MiB, which is more than zklock reads";

/// A session's number: unique in an ensemble's life, and the `ephemeralOwner` of the session's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SessionId(pub i64);

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

/// A session's id and password, with which another connection can resume it.
#[derive(Clone)]
pub struct SessionToken(SessionInfo);

impl SessionToken {
    pub fn id(&self) -> SessionId {
        SessionId(self.0.id().0)
    }
}

pub struct Connection {
    /// No later than the connect request was sent.
    pub dialled: Moment,
    pub token: SessionToken,
    /// The session timeout that this server granted.
    pub granted: Duration,
    pub requests: Requests,
    state: StateWatcher,
    task: Fuse<BoxFuture<'static, ()>>,
    last_polled: Moment,
}

/// Receives the task that the crate would have run in the background.
#[derive(Default)]
struct TaskSlot(RefCell<Option<spawns_core::Task>>);

impl spawns_core::Spawn for TaskSlot {
    fn spawn(&self, task: spawns_core::Task) {
        self.0.replace(Some(task));
    }
}

impl Connection {
    /// Connects to an address of `host`, and resumes the session or else starts a new one.
    pub async fn open(
        host: &str,
        address: SocketAddr,
        transport: &Transport,
        resume: Option<&SessionToken>,
    ) -> Result<Self, Failure> {
        #[cfg(feature = "kerberos")]
        if let Some(super::Credentials::Kerberos(kerberos)) = &transport.credentials {
            kerberos.prepare(host).await?;
        }
        // A server's hang-up can hide its answer to a login, on a busy host several times in a row.
        let mut retries = if transport.credentials.is_some() { 4 } else { 0 };
        loop {
            match Self::try_open(host, address, transport, resume).await {
                Err(Failure::Unknown) if retries > 0 => retries -= 1,
                opened => return opened,
            }
        }
    }

    async fn try_open(
        host: &str,
        address: SocketAddr,
        transport: &Transport,
        resume: Option<&SessionToken>,
    ) -> Result<Self, Failure> {
        let (dialled, slot, mut connector) = (Moment::now(), TaskSlot::default(), transport.connector(host));
        if let Some(token) = resume {
            connector = connector.with_session(token.0.clone());
        }
        let looks_up = transport.tls.is_some() && host.parse::<IpAddr>().is_err();
        if looks_up {
            runtime::limit_lookup_threads();
        }
        let server = if looks_up { format!("{host}:{}", address.port()) } else { address.to_string() };
        let target =
            format!("{}://{server}{}", if transport.tls.is_some() { "tcp+tls" } else { "tcp" }, transport.chroot);
        let mut connecting = pin!(connector.connect(&target));
        let connected = poll_fn(|cx| {
            let _scope = spawns_core::enter(&slot);
            let polled = sockets::limit_buffers(MAX_REPLY_BYTES, || connecting.as_mut().poll(cx));
            polled.map_or(Poll::Ready(Err(Failure::ReplyTooLarge)), |polled| polled.map(Ok))
        });
        let client = connected.await?.map_err(|error| match error {
            CrateError::SessionExpired => Failure::SessionLost,
            #[cfg(feature = "kerberos")]
            CrateError::AuthFailed if matches!(transport.credentials, Some(super::Credentials::Kerberos(_))) => {
                Failure::TicketRefused
            }
            CrateError::AuthFailed => Failure::Unauthenticated,
            // The only other failure before a socket is opened.
            CrateError::Custom(_) => Failure::KeyMismatch,
            _ if Moment::now() - dialled >= transport.silence_limit() => Failure::NoAnswer,
            _ => Failure::Unknown,
        })?;
        if resume.is_some_and(|token| token.0.id() != client.session_id()) {
            return Err(Failure::SessionLost);
        }
        sockets::disable_nagle();
        let task = slot.0.take().expect("a session has a task");
        Ok(Self {
            dialled,
            token: SessionToken(client.session().clone()),
            granted: client.session_timeout(),
            state: client.state_watcher(),
            requests: Requests::over(client),
            task: BoxFuture::from(task.future).fuse(),
            last_polled: Moment::now(),
        })
    }

    /// Does the connection's input and output. After an error the connection is of no more use.
    pub fn poll(&mut self, cx: &mut Context) -> Result<()> {
        let now = Moment::now();
        if now - std::mem::replace(&mut self.last_polled, now) > self.granted / 2 {
            return Err(Error::Disconnected);
        }
        let polled = sockets::limit_buffers(MAX_REPLY_BYTES, || self.task.poll_unpin(cx));
        let _ = polled.ok_or_else(|| Error::Fatal(Status::Unavailable, format!("ZooKeeper {REPLY_TOO_LARGE}")))?;
        let delivered = self.requests.deliver();
        match self.state.peek_state() {
            SessionState::SyncConnected => delivered,
            SessionState::Expired | SessionState::Closed => Err(Error::SessionLost),
            _ => Err(Error::Disconnected),
        }
    }
}
