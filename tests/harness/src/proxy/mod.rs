//! A loopback TCP proxy that can go silent, lag, or lose a chosen message.

mod relay;
mod request;

use std::collections::HashMap;
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::spawn;
use std::time::Duration;

use self::relay::{Fault, Hold, Shared, relay};
pub use self::request::{Op, Request};
use crate::{eventually, free_port};

/// A link to a server, on which a test causes faults. Dropping it closes its port and its connections.
pub struct Proxy {
    pub port: u16,
    ip: Ipv4Addr,
    shared: Arc<Shared>,
}

impl Proxy {
    /// Relays ZooKeeper's client protocol, and logs the requests.
    pub fn to(port: u16) -> Self {
        Self::start(Ipv4Addr::LOCALHOST, free_port(), port, true)
    }

    /// Relays to `target` like [`Proxy::to`], but listens on a chosen loopback address and port.
    ///
    /// Several proxies can share one port from [`free_port`], as the addresses of one DNS name do.
    pub fn listening_on(ip: impl Into<Ipv4Addr>, port: u16, target: u16) -> Self {
        Self::start(ip.into(), port, target, true)
    }

    /// Relays any bytes: TLS, or the links between servers.
    pub fn raw_to(port: u16) -> Self {
        Self::start(Ipv4Addr::LOCALHOST, free_port(), port, false)
    }

    fn start(ip: Ipv4Addr, port: u16, target: u16, framed: bool) -> Self {
        assert!(ip.is_loopback(), "{ip} is not a loopback address");
        let listener = TcpListener::bind((ip, port)).unwrap();
        let proxy = Self { port, ip, shared: Arc::default() };
        let shared = proxy.shared.clone();
        spawn(move || {
            let clients = listener.incoming().flatten().take_while(|_| !shared.state().closed);
            for (connection, client) in clients.enumerate() {
                let shared = shared.clone();
                spawn(move || relay(&shared, client, connection, target, framed));
            }
        });
        proxy
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.ip, self.port)
    }

    /// Holds back everything, closes included, as a dead link does. Connections are still accepted.
    pub fn silence(&self) {
        self.shared.state().silent = true;
    }

    /// Delivers what was held back.
    pub fn resume(&self) {
        self.shared.state().silent = false;
        self.shared.changed.notify_all();
    }

    /// Closes the open connections.
    pub fn cut(&self) {
        for socket in self.shared.state().sockets.drain(..).filter_map(|socket| socket.upgrade()) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Delays each message by half of this time.
    pub fn set_round_trip(&self, round_trip: Duration) {
        self.shared.state().delay = round_trip / 2;
    }

    /// Passes on only one message in each direction in this time, as an overloaded server does.
    pub fn set_gap(&self, gap: Duration) {
        self.shared.state().gap = gap;
    }

    /// Replaces text in each connection's first message with other text of the same length.
    pub(crate) fn replace(&self, old: String, new: String) {
        self.shared.state().replacement = Some([old, new]);
    }

    /// Lets the next `op` that mentions `text` through, and closes the connection in place of its reply.
    pub fn drop_reply_to(&self, op: Op, text: &str) {
        self.shared.state().planned_faults.push((op, text.into(), Fault::DropReply));
    }

    /// Goes silent just before the next `op` that mentions `text`.
    pub fn silence_before(&self, op: Op, text: &str) {
        self.shared.state().planned_faults.push((op, text.into(), Fault::SilenceBefore));
    }

    /// Holds back the next `op` that mentions `text`, and all that follows it on its connection.
    ///
    /// Other connections, and replies to earlier requests, go on as usual.
    pub fn hold_back(&self, op: Op, text: &str) -> HeldRequest {
        let mut state = self.shared.state();
        let index = state.holds.len();
        state.holds.push(Hold::Awaited);
        state.planned_faults.push((op, text.into(), Fault::HoldBack(index)));
        HeldRequest { shared: self.shared.clone(), index }
    }

    /// Zeroes the session id and password in each connect request from now on.
    ///
    /// A client that reconnects then gets a new session, as from a server that restores none.
    pub fn forget_sessions(&self) {
        self.shared.state().forgets_sessions = true;
    }

    /// Leaves out the answer to the connect request on the next `count` connections that log in.
    ///
    /// The first that the client hears is then the answer to its login, as it sometimes is from a Netty server.
    pub fn answer_logins_first(&self, count: usize) {
        self.shared.state().logins_to_answer_first = count;
    }

    /// Counts the faults of `drop_reply_to`, `silence_before` and `answer_logins_first` that have happened.
    pub fn faults_sprung(&self) -> usize {
        self.shared.state().faults_done
    }

    /// Takes the requests seen since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.state().requests)
    }

    /// Takes the requests so far, and those until this many zklocks have each sent two more heartbeats.
    ///
    /// News of an earlier change reaches a zklock before the reply to the first of them. So any request that the
    /// news causes is sent before the second, and a count of such requests is complete.
    #[track_caller]
    pub fn take_requests_until_settled(&self, zklocks: usize) -> Vec<Request> {
        let (mut requests, mut heartbeats) = (self.take_requests(), HashMap::<_, usize>::new());
        eventually("each zklock has sent two heartbeats", || {
            for request in self.take_requests() {
                *heartbeats.entry(request.connection).or_default() += usize::from(request.is_heartbeat());
                requests.push(request);
            }
            heartbeats.values().filter(|&&count| count >= 2).count() >= zklocks
        });
        requests
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.state().closed = true;
        self.cut();
        self.resume();
        let _ = TcpStream::connect(self.address());
    }
}

/// A request that [`Proxy::hold_back`] waits for or holds. Dropping this releases it.
#[must_use]
pub struct HeldRequest {
    shared: Arc<Shared>,
    index: usize,
}

impl HeldRequest {
    /// Tells whether the request has reached the proxy.
    pub fn is_held(&self) -> bool {
        self.shared.state().holds[self.index] == Hold::Held
    }

    /// Waits until the request has reached the proxy.
    #[track_caller]
    pub fn await_held(&self) {
        eventually("the request is held back", || self.is_held());
    }

    /// Sends the request, and what followed it, on to the server.
    pub fn release(self) {}
}

impl Drop for HeldRequest {
    fn drop(&mut self) {
        self.shared.state().holds[self.index] = Hold::Released;
        self.shared.changed.notify_all();
    }
}
