//! The threads that carry one connection through the proxy, and the state that steers them.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Weak, mpsc};
use std::time::{Duration, Instant};

use super::request::{Op, Request, int_at, zero_session};

/// What to do to a chosen request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    DropReply,
    SilenceBefore,
    /// The number is an index in `State::holds`.
    HoldBack(usize),
}

/// How far a request that is to be held back has come.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hold {
    Awaited,
    Held,
    Released,
}

/// The test's settings, and what the connections have seen.
#[derive(Default)]
pub(super) struct State {
    pub silent: bool,
    pub closed: bool,
    pub forgets_sessions: bool,
    pub logins_to_answer_first: usize,
    pub holds: Vec<Hold>,
    pub delay: Duration,
    pub gap: Duration,
    pub replacement: Option<[String; 2]>,
    pub planned_faults: Vec<(Op, String, Fault)>,
    pub faults_done: usize,
    pub requests: Vec<Request>,
    pub sockets: Vec<Weak<TcpStream>>,
}

#[derive(Default)]
pub(super) struct Shared {
    state: Mutex<State>,
    pub changed: Condvar,
}

impl Shared {
    pub fn state(&self) -> MutexGuard<'_, State> {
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

/// Connects a client to the target port until one side closes. `framed` says that they speak ZooKeeper's protocol.
pub(super) fn relay(
    shared: &Shared,
    client: TcpStream,
    connection: usize,
    target: u16,
    framed: bool,
) -> io::Result<()> {
    shared.await_open_link();
    let [client, server] = [client, connect(target, framed)?].map(Arc::new);
    shared.state().sockets.retain(|socket| socket.strong_count() > 0);
    for socket in [&client, &server] {
        socket.set_nodelay(true)?;
        shared.state().sockets.push(Arc::downgrade(socket));
    }
    let answers_login_first = shared.state().logins_to_answer_first > 0 && starts_with_login(&client)?;
    // Both a request and its reply start with a length and the request's id; a handshake has no id.
    let id_to_drop = Mutex::new(None);
    let pass_request = |index: usize, bytes: &mut [u8]| {
        let op = if index == 0 { Op::Connect as i32 } else { int_at(bytes, 8) };
        let request = Request { op, bytes: bytes.to_vec(), connection };
        let mut state = shared.state();
        if index == 0 && state.forgets_sessions {
            zero_session(bytes);
        }
        let mut hold = None;
        if let Some(planned) = state.planned_faults.iter().position(|(op, text, _)| request.is(*op, text)) {
            match state.planned_faults.remove(planned).2 {
                Fault::DropReply => *id_to_drop.lock().unwrap() = Some(bytes[4..8].to_vec()),
                Fault::SilenceBefore => (state.silent, state.faults_done) = (true, state.faults_done + 1),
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
        let is_dropped = id_to_drop.lock().unwrap().as_ref().is_some_and(|id| index == 0 || *id == bytes[4..8]);
        shared.state().faults_done += usize::from(is_dropped);
        !is_dropped
    };
    std::thread::scope(|scope| {
        scope.spawn(|| copy(shared, &client, &server, framed, pass_request));
        if answers_login_first && read_message(&mut &*server, framed).is_ok() {
            let mut state = shared.state();
            state.logins_to_answer_first = state.logins_to_answer_first.saturating_sub(1);
            state.faults_done += 1;
        }
        copy(shared, &server, &client, framed, pass_reply);
    });
    Ok(())
}

/// Tells whether more follows the connect request in the client's first write, as only credentials do.
fn starts_with_login(client: &TcpStream) -> io::Result<bool> {
    let mut bytes = [0; 256];
    Ok(client.peek(&mut bytes)? > 4 + int_at(&bytes, 0) as usize)
}

/// Connects to the target.
///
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

/// Copies one direction, until `pass` refuses a message. A second thread does the writing, so that a delay does not add up.
fn copy(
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
        bytes.resize(4 + int_at(&bytes, 0) as usize, 0);
        from.read_exact(&mut bytes[4..])?;
    } else {
        let length = from.read(&mut bytes)?;
        bytes.truncate(length);
    }
    if bytes.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(bytes) }
}
