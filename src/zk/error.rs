use std::fmt;

use zookeeper_client::Error as ClientError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// The connection broke. A write may or may not have happened; the session may live on.
    Disconnected,
    Expired,
    /// A descriptor given to `Session::interrupt_on` is readable. As with `Disconnected`, a write
    /// may yet happen.
    Interrupted,

    // What a request ran into, with its path.
    NoNode(String),
    Exists(String),
    NotEmpty(String),
    BadVersion(String),
    EphemeralParent(String),
    Denied(String),

    // What ends a command, with the whole message.
    Unavailable(String),
    Untrusted(String),
    Misconfigured(String),
}

/// EPHEMERALONLOCALSESSION, which the crate does not know.
const EPHEMERAL_ON_LOCAL_SESSION: i32 = -120;

impl Error {
    /// Only the leader says so. A follower calls each such session expired.
    pub(super) fn sessions_are_local() -> Self {
        Self::Misconfigured(
            "ZooKeeper lets no session make ephemeral nodes; with localSessionsEnabled, its servers need \
             localSessionsUpgradingEnabled too"
                .into(),
        )
    }

    pub(super) fn from_client(error: ClientError, path: &str) -> Self {
        let path = path.to_owned();
        match error {
            // `Custom` is any failure of the socket, and a timeout.
            ClientError::ConnectionLoss | ClientError::Custom(_) | ClientError::SessionMoved => Self::Disconnected,
            ClientError::Throttled => Self::Disconnected,
            ClientError::SessionExpired => Self::Expired,
            ClientError::UnexpectedErrorCode(EPHEMERAL_ON_LOCAL_SESSION) => Self::sessions_are_local(),
            ClientError::NoNode => Self::NoNode(path),
            ClientError::NodeExists => Self::Exists(path),
            ClientError::NotEmpty => Self::NotEmpty(path),
            ClientError::BadVersion => Self::BadVersion(path),
            ClientError::NoChildrenForEphemerals => Self::EphemeralParent(super::path::parent(&path).into()),
            ClientError::NoAuth | ClientError::AuthFailed => Self::Denied(path),
            ClientError::Unimplemented | ClientError::MarshallingError => {
                Self::Misconfigured(format!("the server did not understand a request on {path}; use ZooKeeper 3.5+"))
            }
            other => Self::Unavailable(format!("ZooKeeper failed on {path}: {other}")),
        }
    }
}

/// None if a write failed because its nodes were not as last seen.
pub fn unless_overtaken<T>(written: Result<T>) -> Result<Option<T>> {
    match written {
        Err(Error::Exists(_) | Error::BadVersion(_) | Error::NoNode(_)) => Ok(None),
        written => written.map(Some),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Disconnected => write!(f, "the connection to ZooKeeper broke"),
            Self::Expired => write!(f, "the ZooKeeper session expired"),
            Self::Interrupted => write!(f, "interrupted"),
            Self::NoNode(path) => write!(f, "{path} does not exist"),
            Self::Exists(path) => write!(f, "{path} already exists"),
            Self::NotEmpty(path) => write!(f, "{path} is not empty"),
            Self::BadVersion(path) => write!(f, "{path} was changed by someone else"),
            Self::EphemeralParent(path) => write!(f, "{path} is an ephemeral node, so nothing can go below it"),
            Self::Denied(path) => {
                write!(f, "an ACL denies access to {path}; check the user and password in --auth-file or ZKLOCK_AUTH")
            }
            Self::Unavailable(message) | Self::Untrusted(message) | Self::Misconfigured(message) => {
                f.write_str(message)
            }
        }
    }
}

impl std::error::Error for Error {}
