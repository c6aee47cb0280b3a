//! A loopback TCP proxy that can go silent, lag, or lose a chosen message.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak, mpsc};
use std::thread::spawn;
use std::time::{Duration, Instant};

use crate::{eventually, free_port};

/// ZooKeeper's request codes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    Connect = 0,
    Delete = 2,
    Exists = 3,
    GetData = 4,
    SetData = 5,
    GetAcl = 6,
    Ping = 11,
    GetChildren = 12,
    Multi = 14,
    MultiRead = 22,
    Close = -11,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub op: i32,
    pub bytes: Vec<u8>,
}

impl Request {
    /// Whether this is an `op` whose bytes include `text`, such as part of a path.
    pub fn is(&self, op: Op, text: &str) -> bool {
        self.op == op as i32 && String::from_utf8_lossy(&self.bytes).contains(text)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    DropReply,
    SilenceBefore,
    /// The number is an index in `State::holds`.
    HoldBack(usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Awaited,
    Held,
    Released,
}

#[derive(Default)]
struct State {
    silent: bool,
    closed: bool,
    forgets_sessions: bool,
    holds: Vec<Hold>,
    delay: Duration,
    gap: Duration,
    replacement: Option<[String; 2]>,
    traps: Vec<(Op, String, Fault)>,
    sprung: usize,
    requests: Vec<Request>,
    sockets: Vec<Weak<TcpStream>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn await_open_link(&self) {
        drop(self.changed.wait_while(self.state(), |state| state.silent && !state.closed));
    }

    /// Marks a request as held, and blocks until the test releases it.
    fn hold(&self, index: usize) {
        let mut state = self.state();
        if state.holds[index] == Hold::Awaited {
            state.holds[index] = Hold::Held;
        }
        drop(self.changed.wait_while(state, |state| state.holds[index] == Hold::Held && !state.closed));
    }
}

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
            for client in listener.incoming().flatten().take_while(|_| !shared.state().closed) {
                let shared = shared.clone();
                spawn(move || relay(&shared, client, target, framed));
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

    pub fn set_round_trip(&self, round_trip: Duration) {
        self.shared.state().delay = round_trip / 2;
    }

    /// Passes on only one message in each direction in this time, as a swamped server does.
    pub fn set_gap(&self, gap: Duration) {
        self.shared.state().gap = gap;
    }

    /// Replaces text in each connection's first message with other text of the same length.
    pub(crate) fn replace(&self, old: String, new: String) {
        self.shared.state().replacement = Some([old, new]);
    }

    /// Lets the next `op` that mentions `text` through, and closes the connection in place of its reply.
    pub fn drop_reply_to(&self, op: Op, text: &str) {
        self.shared.state().traps.push((op, text.into(), Fault::DropReply));
    }

    /// Goes silent just before the next `op` that mentions `text`.
    pub fn silence_before(&self, op: Op, text: &str) {
        self.shared.state().traps.push((op, text.into(), Fault::SilenceBefore));
    }

    /// Holds back the next `op` that mentions `text`, and all that follows it on its connection.
    ///
    /// Other connections, and replies to earlier requests, go on as usual.
    pub fn hold_back(&self, op: Op, text: &str) -> HeldRequest {
        let mut state = self.shared.state();
        let index = state.holds.len();
        state.holds.push(Hold::Awaited);
        state.traps.push((op, text.into(), Fault::HoldBack(index)));
        HeldRequest { shared: self.shared.clone(), index }
    }

    /// Zeroes the session id and password in each connect request from now on.
    ///
    /// A client that reconnects then gets a new session, as from a server that restores none.
    pub fn forget_sessions(&self) {
        self.shared.state().forgets_sessions = true;
    }

    /// Counts the faults of `drop_reply_to` and `silence_before` that have happened.
    pub fn faults_sprung(&self) -> usize {
        self.shared.state().sprung
    }

    /// Takes the requests seen since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.state().requests)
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

/// Zeroes the session id and the password in a connect request.
fn zero_session(request: &mut [u8]) {
    // Before them come the length, the protocol's version, the last zxid and the timeout.
    let password_length = u32::from_be_bytes(request[28..32].try_into().unwrap()) as usize;
    request[20..28].fill(0);
    request[32..32 + password_length].fill(0);
}

fn relay(shared: &Shared, client: TcpStream, target: u16, framed: bool) -> io::Result<()> {
    shared.await_open_link();
    let [client, server] = [client, connect(target, framed)?].map(Arc::new);
    shared.state().sockets.retain(|socket| socket.strong_count() > 0);
    for socket in [&client, &server] {
        socket.set_nodelay(true)?;
        shared.state().sockets.push(Arc::downgrade(socket));
    }
    // Both a request and its reply start with a length and the request's id; a handshake has no id.
    let doomed_id = Mutex::new(None);
    let pass_request = |index: usize, bytes: &mut [u8]| {
        let op = if index == 0 { Op::Connect as i32 } else { i32::from_be_bytes(bytes[8..12].try_into().unwrap()) };
        let request = Request { op, bytes: bytes.to_vec() };
        let mut state = shared.state();
        if index == 0 && state.forgets_sessions {
            zero_session(bytes);
        }
        let mut hold = None;
        if let Some(trap) = state.traps.iter().position(|(op, text, _)| request.is(*op, text)) {
            match state.traps.remove(trap).2 {
                Fault::DropReply => *doomed_id.lock().unwrap() = Some(bytes[4..8].to_vec()),
                Fault::SilenceBefore => (state.silent, state.sprung) = (true, state.sprung + 1),
                Fault::HoldBack(index) => hold = Some(index),
            }
        }
        state.requests.push(request);
        drop(state);
        if let Some(index) = hold {
            shared.hold(index);
        }
        true
    };
    let pass_reply = |index: usize, bytes: &mut [u8]| {
        let doomed = doomed_id.lock().unwrap().as_ref().is_some_and(|id| index == 0 || *id == bytes[4..8]);
        shared.state().sprung += usize::from(doomed);
        !doomed
    };
    std::thread::scope(|scope| {
        scope.spawn(|| pump(shared, &client, &server, framed, pass_request));
        pump(shared, &server, &client, framed, pass_reply);
    });
    Ok(())
}

/// A follower retries a new leader's port if it is refused, but gives the election up if it is hung up on.
/// A proxy has accepted already, so on raw links it does the retrying.
fn connect(port: u16, framed: bool) -> io::Result<TcpStream> {
    let start = Instant::now();
    loop {
        match TcpStream::connect(("127.0.0.1", port)) {
            Err(_) if !framed && start.elapsed() < Duration::from_secs(2) => {
                std::thread::sleep(Duration::from_millis(50));
            }
            connected => return connected,
        }
    }
}

/// Copies one direction. A second thread does the writing, so that a delay does not add up.
fn pump(
    shared: &Shared,
    mut from: &TcpStream,
    mut to: &TcpStream,
    framed: bool,
    pass: impl Fn(usize, &mut [u8]) -> bool,
) {
    let (queue, due) = mpsc::channel::<(Instant, Vec<u8>)>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for (at, bytes) in due {
                let gap = shared.state().gap;
                std::thread::sleep(at.saturating_duration_since(Instant::now()).max(gap));
                shared.await_open_link();
                let _ = to.write_all(&bytes);
            }
            shared.await_open_link();
            let _ = to.shutdown(Shutdown::Both);
        });
        for index in 0.. {
            let Ok(mut bytes) = read_message(&mut from, framed) else { break };
            if framed && !pass(index, &mut bytes) {
                break;
            }
            if let Some([old, new]) = shared.state().replacement.as_ref().filter(|_| index == 0)
                && let Some(at) = bytes.windows(old.len()).position(|text| text == old.as_bytes())
            {
                bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
            }
            queue.send((Instant::now() + shared.state().delay, bytes)).unwrap();
        }
        drop(queue);
    });
}

fn read_message(from: &mut impl Read, framed: bool) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; if framed { 4 } else { 16 << 10 }];
    if framed {
        from.read_exact(&mut bytes)?;
        bytes.resize(4 + u32::from_be_bytes(bytes[..].try_into().unwrap()) as usize, 0);
        from.read_exact(&mut bytes[4..])?;
    } else {
        let length = from.read(&mut bytes)?;
        bytes.truncate(length);
    }
    if bytes.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
}
