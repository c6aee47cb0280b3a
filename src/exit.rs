//! How zklock ends.

use std::fmt::Display;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use crate::sys;

/// zklock's own statuses, after sysexits(3), timeout(1) and the shell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Success = 0,
    Failure = 1,
    /// `check` cannot tell. Monitors know no higher status.
    Unknown = 3,
    Usage = 64,
    Unavailable = 69,
    System = 71,
    Lost = 75,
    Denied = 77,
    Config = 78,
    TimedOut = 124,
    CannotRun = 126,
    NotFound = 127,
}

impl Status {
    /// Makes an error that ends zklock with this status.
    pub fn because(self, message: impl Display) -> anyhow::Error {
        Refusal { status: self, message: message.to_string() }.into()
    }

    /// Returns the status that an error ends zklock with. One without a status of its own is the system's.
    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Refusal>().map_or(Self::System, |refusal| refusal.status)
    }
}

/// An error with a status of its own.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refusal {
    status: Status,
    message: String,
}

/// How a process ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    /// Returns the number that a shell would show.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }

    /// Ends this process.
    pub fn leave(self) -> ! {
        if let Self::Signal(signal) = self {
            // This returns in PID 1, which its own signals cannot kill.
            sys::signal::die_of(signal);
        }
        sys::process::exit(self.code())
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        Self::Code(status as i32)
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or_else(|| Self::Code(status.code().unwrap_or_default()), Self::Signal)
    }
}
