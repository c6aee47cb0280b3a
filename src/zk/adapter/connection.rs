//! One connection to one server.

use std::cell::RefCell;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use async_io::Timer;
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

/// The largest reply that is read. A listing of 100,000 waiters takes 11 MB.
const MAX_REPLY_BYTES: usize = 64 << 20;
pub const REPLY_TOO_LARGE: &str = "sent a reply of over 64 MiB, which is more than zklock reads";
/// The pauses before each new try of a login whose answer came out of order. Without a pause, the server's threads
/// tend to run in the same order again, dozens of times in a row.
const LOGIN_PAUSES_MS: [u64; 9] = [2, 2, 4, 8, 16, 32, 64, 128, 256];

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
    /// When connecting began, which is no later than the connect request was sent.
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
        let mut opened = Self::try_open(host, address, transport, resume).await;
        let is_unexplained = |opened: &Result<Self, Failure>| matches!(opened, Err(Failure::Unknown));
        if is_unexplained(&opened) && transport.credentials.is_some() && Self::is_served(host, address, transport).await
        {
            for pause in LOGIN_PAUSES_MS {
                Timer::after(Duration::from_millis(pause)).await;
                opened = Self::try_open(host, address, transport, resume).await;
                if !is_unexplained(&opened) {
                    break;
                }
            }
        }
        opened
    }

    /// Returns whether the server grants or refuses a session without credentials, as opposed to hanging up.
    pub async fn is_served(host: &str, address: SocketAddr, transport: &Transport) -> bool {
        let anonymous = Transport { credentials: None, ..transport.clone() };
        matches!(Self::try_open(host, address, &anonymous, None).await, Ok(_) | Err(Failure::Unauthenticated))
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
