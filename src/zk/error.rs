//! What can end a call to ZooKeeper.

use std::fmt;

use crate::exit::Status;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The connection broke, so a write may or may not have happened. `Client::retry` handles this.
    Disconnected,
    /// The session has expired, and its nodes are gone. `Sessions::attempt` handles this.
    SessionLost,
    /// Someone deleted a node that the session queued with. `Sessions::attempt` handles this too.
    Evicted,

    /// The caller's `Policy` ended the wait, for an event of its own. A write may yet happen.
    Interrupted,
    /// The caller's `Policy` ended the wait, for this signal, which is to end the command too.
    Signal(i32),
    /// The caller's `Policy` ended the wait, as ZooKeeper did not answer in time.
    Unreachable(String),

    // What a request ran into, with its path.
    NoNode(String),
    Exists(String),
    NotEmpty(String),
    BadVersion(String),
    EphemeralParent(String),
    Denied(String),
    OverQuota(String),

    /// The command must end, with this status and message.
    Fatal(Status, String),
}

impl Error {
    pub fn config(message: impl Into<String>) -> Self {
        Self::Fatal(Status::Config, message.into())
    }

    pub(super) fn sessions_are_local() -> Self {
        Self::config(
            "ZooKeeper lets no session make ephemeral nodes; with localSessionsEnabled, its servers need \
             localSessionsUpgradingEnabled too",
        )
    }
}

/// Turns the failure of a write whose nodes were not as last seen into None.
pub fn ignore_conflict<T>(written: Result<T>) -> Result<Option<T>> {
    match written {
        Err(Error::Exists(_) | Error::BadVersion(_) | Error::NoNode(_)) => Ok(None),
        written => written.map(Some),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Disconnected => write!(f, "the connection to ZooKeeper broke"),
            Self::SessionLost => write!(f, "the ZooKeeper session expired"),
            Self::Evicted => write!(f, "our node was deleted"),
            Self::Interrupted | Self::Signal(_) => write!(f, "interrupted"),
            Self::NoNode(path) => write!(f, "{path} does not exist"),
            Self::Exists(path) => write!(f, "{path} already exists"),
            Self::NotEmpty(path) => write!(f, "{path} is not empty"),
            Self::BadVersion(path) => write!(f, "{path} was changed by someone else"),
            Self::EphemeralParent(path) => write!(f, "{path} is an ephemeral node, so nothing can go below it"),
            Self::Denied(path) => {
                let or_else = if cfg!(feature = "kerberos") { ", or the Kerberos principal" } else { "" };
                write!(
                    f,
                    "an ACL denies access to {path}; check the user and password in --auth-file or ZKLOCK_AUTH{or_else}"
                )
            }
            Self::OverQuota(path) => {
                write!(f, "a hard quota on {path} or above it is used up; raise it with zkCli.sh setquota")
            }
            Self::Unreachable(message) | Self::Fatal(_, message) => f.write_str(message),
        }
    }
}

/// Makes a failure outside ZooKeeper end the call, with its own status.
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(Status::of(&error), format!("{error:#}"))
    }
}

/// Gives an error that nobody has handled the status with which it ends the command.
impl From<Error> for anyhow::Error {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Fatal(status, _) => status,
            Error::Denied(_) => Status::Denied,
            Error::EphemeralParent(_) | Error::OverQuota(_) => Status::Config,
            _ => Status::Unavailable,
        };
        status.because(error)
    }
}
