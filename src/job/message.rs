//! What zklock and its guard tell each other, as lines of JSON.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::lease::Cutoff;

pub type Environment = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
pub enum ToGuard {
    /// What the guard needs in order to clean up, should zklock die.
    SetCleanup(String),
    Start(Environment, Cutoff),
    Extend(Cutoff),
    Signal(Received),
    Stop(Stop),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Received {
    pub signal: i32,
    /// The terminal sent it to zklock's whole process group.
    pub from_terminal: bool,
}

/// Why a job was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Stop {
    MaxRuntime,
    /// Someone asked for the lock.
    Broken,
    LeaseRanOut,
    /// The lease ran out, or was about to, while zklock or its guard waited this long for a processor.
    Starved(Duration),
    /// The lock may already be another's, so there is no time for TERM.
    LockGone,
    GuardDied,
    /// The system refused the guard something.
    GuardFailed,
}

#[derive(Serialize, Deserialize)]
pub enum FromGuard {
    Warning(String),
    /// The command has ended, and the job now lasts as long as its leftovers.
    AwaitingLeftovers,
    Ended(Ending),
    /// The system refused the guard something, and it exits.
    Failed(String),
}

/// How a job ended. None of its processes is left, but for those that `Leftovers` lets go.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// The job ended with this wait status, which is the command's unless `cut_short_by` replaced it.
    Finished(i32),
    Stopped(Stop),
}

impl Ending {
    /// Returns the ending of a job whose leftovers a signal has stopped. It is never a success: the job
    /// counts as killed by that signal.
    pub fn cut_short_by(self, signal: i32) -> Self {
        if self == Self::Finished(0) { Self::Finished(signal) } else { self }
    }
}

/// One end of a socket pair that carries typed messages.
pub struct Channel<Out, In> {
    pub socket: UnixStream,
    unread: Vec<u8>,
    pub is_closed: bool,
    messages: PhantomData<(Out, In)>,
}

pub fn channel<A, B>() -> io::Result<(Channel<A, B>, Channel<B, A>)> {
    let (one, other) = UnixStream::pair()?;
    let one = Channel { socket: one, unread: vec![], is_closed: false, messages: PhantomData };
    Ok((one, Channel { socket: other, unread: vec![], is_closed: false, messages: PhantomData }))
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    /// Sends a message. A dead peer is noticed by `receive`.
    pub fn send(&self, message: &Out) {
        let mut line = serde_json::to_vec(message).expect("messages are plain data");
        line.push(b'\n');
        let _ = (&self.socket).write_all(&line);
    }

    /// Waits for the next message, and returns None if the peer has gone.
    pub fn wait(&mut self) -> Option<In> {
        self.read(MsgFlags::empty())
    }

    /// Returns the next message, if one has arrived.
    pub fn receive(&mut self) -> Option<In> {
        self.read(MsgFlags::MSG_DONTWAIT)
    }

    fn read(&mut self, flags: MsgFlags) -> Option<In> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                return Some(serde_json::from_slice(&line).expect("both ends are one program"));
            }
            let mut buffer = [0; 1024];
            match recv(self.socket.as_raw_fd(), &mut buffer, flags) {
                Ok(length @ 1..) => self.unread.extend(&buffer[..length]),
                Err(Errno::EAGAIN) => return None,
                _ => {
                    self.is_closed = true;
                    return None;
                }
            }
        }
    }
}
