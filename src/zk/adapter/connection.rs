//! One connection to one server.

use std::cell::RefCell;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::task::Context;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Fuse, poll_fn};
use serde::{Deserialize, Serialize};
use zookeeper_client::{Error as CrateError, SessionInfo, SessionState, StateWatcher};

use super::options::Transport;
use super::requests::Requests;
use crate::clock::Moment;
use crate::zk::error::{Error, Result};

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

/// Why a connection could not be opened.
#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    SessionLost,
    Unauthenticated,
    KeyMismatch,
    NoAnswer,
    /// Anything else that the network or the server did.
    Unknown,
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
        let server = match transport.tls {
            Some(_) if host.parse::<IpAddr>().is_err() => format!("tcp+tls://{host}:{}", address.port()),
            Some(_) => format!("tcp+tls://{address}"),
            None => format!("tcp://{address}"),
        };
        match Self::try_open(&server, transport, resume).await {
            Err(Failure::Unknown) if transport.credentials.is_some() => {
                Self::try_open(&server, transport, resume).await
            }
            opened => opened,
        }
    }

    async fn try_open(server: &str, transport: &Transport, resume: Option<&SessionToken>) -> Result<Self, Failure> {
        let (dialled, slot, mut connector) = (Moment::now(), TaskSlot::default(), transport.connector());
        if let Some(token) = resume {
            connector = connector.with_session(token.0.clone());
        }
        let target = format!("{server}{}", transport.chroot);
        let mut connecting = pin!(connector.connect(&target));
        let connected = poll_fn(|cx| {
            let _scope = spawns_core::enter(&slot);
            connecting.as_mut().poll(cx)
        });
        let client = connected.await.map_err(|error| match error {
            CrateError::SessionExpired => Failure::SessionLost,
            CrateError::AuthFailed => Failure::Unauthenticated,
            // The only other failure before a socket is opened.
            CrateError::Custom(_) => Failure::KeyMismatch,
            _ if Moment::now() - dialled >= transport.silence_limit() => Failure::NoAnswer,
            _ => Failure::Unknown,
        })?;
        crate::sys::disable_nagle();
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
        let _ = self.task.poll_unpin(cx);
        let delivered = self.requests.deliver();
        match self.state.peek_state() {
            SessionState::SyncConnected => delivered,
            SessionState::Expired | SessionState::Closed => Err(Error::SessionLost),
            _ => Err(Error::Disconnected),
        }
    }
}
