//! What zklock and its guard tell each other, as lines of JSON.

use std::io::{self, Write};
use std::marker::PhantomData;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use nix::errno::Errno;
use nix::sys::socket::{MsgFlags, recv};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::lease::Cutoff;

pub type Environment = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// What the guard needs in order to clean up, should zklock die.
    Bequeath(String),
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
    /// The lock may already be another's, so there is no time for TERM.
    LockGone,
    GuardDied,
    /// The system refused the guard something.
    GuardFailed,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    WaitingFor(String),
    CannotKill(String),
    Ended(Ending),
    /// The guard's last words.
    Failed(String),
}

/// No process of the job is left, but for those that `Leftovers` lets go.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Ending {
    /// With the command's wait status.
    Finished(i32),
    Stopped(Stop),
}

pub struct Channel<Out, In> {
    socket: UnixStream,
    unread: Vec<u8>,
    pub is_closed: bool,
    messages: PhantomData<(Out, In)>,
}

pub fn channel() -> io::Result<(Channel<Order, Report>, Channel<Report, Order>)> {
    UnixStream::pair().map(|(one, other)| (Channel::over(one), Channel::over(other)))
}

impl<Out: Serialize, In: DeserializeOwned> Channel<Out, In> {
    fn over(socket: UnixStream) -> Self {
        Self { socket, unread: vec![], is_closed: false, messages: PhantomData }
    }

    /// A dead peer is noticed by `receive`.
    pub fn send(&self, message: &Out) {
        let mut line = serde_json::to_vec(message).expect("messages are plain data");
        line.push(b'\n');
        let _ = (&self.socket).write_all(&line);
    }

    /// The next message, if one has arrived.
    pub fn receive(&mut self) -> Option<In> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                return Some(serde_json::from_slice(&line).expect("both ends are one program"));
            }
            let mut buffer = [0; 1024];
            match recv(self.socket.as_raw_fd(), &mut buffer, MsgFlags::MSG_DONTWAIT) {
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

impl<Out, In> AsFd for Channel<Out, In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
