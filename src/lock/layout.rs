//! Layouts: where a lock's nodes go, and what they are called.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::queue::Mode;
use crate::zk::{SessionId, path};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Layout {
    /// Children that Curator, kazoo and ZooKeeper's recipe all wait for
    Universal,
    /// A child PATH/lock_N
    Sequence,
    /// A node PATH_lock_N beside PATH
    Sibling,
    /// The ephemeral node PATH itself, with no queue
    Single,
}

impl Layout {
    /// Tells whether contenders have numbered nodes. Without them there is no order, and no telling holders apart by
    /// name.
    pub fn has_queue(self) -> bool {
        self != Self::Single
    }

    /// Tells whether the nodes lie beside the path. Such a lock and one of another layout do not see each other.
    pub fn is_sibling(self) -> bool {
        self == Self::Sibling
    }

    /// Tells whether the nodes' names and their directory are ours to choose, rather than other code's.
    pub fn is_own(self) -> bool {
        self == Self::Universal
    }
}

/// One lock as one contender asks for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockSpec {
    pub path: String,
    pub layout: Layout,
    pub mode: Mode,
    /// Whether the nodes are to become a reservation.
    pub reserves: bool,
}

pub(super) const SIBLING_MARK: &str = "_lock_";
const MARKER_END: &str = "__9999999999";

/// Starts a reservation's names, which go on with its mode in 3 hexadecimal digits and its session in 16. Of persistent
/// nodes, zklock 0.1.0 waits only for those with kazoo's 32 digits; kazoo's own have a 4 in place of this 0.
pub(super) const RESERVATION_PREFIX: &str = "feedfeedfeed0";
/// Stands for a shared reservation, where 0 is an exclusive one and any other number a limit.
pub(super) const SHARED_CODE: u32 = 0xfff;

/// Returns what comes before the sequence numbers of a `universal` contender's nodes, in their order: one for Curator's
/// mutex, one for its read-write lock, and one for kazoo.
pub(super) fn marks(mode: Mode) -> [&'static str; 3] {
    if mode == Mode::Shared { ["-lock-", "__READ__", "__rlock__"] } else { ["-lock-", "__WRIT__", "__lock__"] }
}

impl LockSpec {
    pub fn new(path: &str, layout: Layout, mode: Mode) -> Result<Self, String> {
        if mode != Mode::Exclusive && !layout.is_own() {
            return Err(format!("--layout {layout} has no way to mark --shared or --limit"));
        } else if layout.is_sibling() && format!("{}_", path::name(path).to_lowercase()).contains(SIBLING_MARK) {
            return Err(format!(
                "with --layout sibling, a name may not contain {SIBLING_MARK} or end in _lock: {path}"
            ));
        }
        Ok(Self { path: path.into(), layout, mode, reserves: false })
    }

    /// Returns the lock that stands in for this one among the runs inside a holder's job.
    pub(super) fn inside(&self, holder: SessionId, mode: Mode) -> Self {
        Self { path: format!("{}.nested-{holder}", self.key()), layout: Layout::Universal, mode, reserves: false }
    }

    /// Returns text that is equal for two specs of one lock.
    pub fn key(&self) -> String {
        match self.layout {
            Layout::Sibling => path::join(self.dir(), &path::name(&self.path).to_lowercase()),
            _ => self.path.clone(),
        }
    }

    /// Returns the directory that the nodes go in.
    pub fn dir(&self) -> &str {
        match self.layout {
            Layout::Universal | Layout::Sequence => &self.path,
            Layout::Sibling | Layout::Single => path::parent(&self.path),
        }
    }

    /// Returns the paths to create; ZooKeeper adds a sequence number to each, except in `single`.
    pub(super) fn nodes(&self, session: SessionId) -> Vec<String> {
        let stem = match (self.reserves, self.mode) {
            (false, Mode::Exclusive) => format!("z{session}"),
            (false, Mode::Shared) => format!("z{session}s"),
            (false, Mode::Limited(limit)) => format!("z{session}n{limit}"),
            (true, mode) => {
                let code = mode.limit().unwrap_or(if mode == Mode::Shared { SHARED_CODE } else { 0 });
                format!("{RESERVATION_PREFIX}{code:03x}{:016x}", session.0)
            }
        };
        match self.layout {
            Layout::Universal => marks(self.mode).map(|mark| format!("{}/{stem}{mark}", self.path)).into(),
            Layout::Sequence => vec![format!("{}/lock_", self.path)],
            Layout::Sibling => vec![format!("{}{SIBLING_MARK}", self.path)],
            Layout::Single => vec![self.path.clone()],
        }
    }
}

/// Ephemeral nodes beside a session's lock nodes. Other libraries sort these names last or ignore them.
#[derive(Clone, Copy, Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Marker {
    /// Someone asks that session to stop its job.
    Stop,
    /// That session holds. It dates a hold that began long after its queueing, and names a `single` holder.
    Held,
    /// The job that that session was asked to stop needed KILL.
    Killed,
}

impl Marker {
    pub fn name(self, session: SessionId) -> String {
        format!("z{session}.{self}{MARKER_END}")
    }

    pub fn is_marker(name: &str) -> bool {
        name.starts_with('z') && name.ends_with(MARKER_END)
    }

    pub fn path(self, dir: &str, session: SessionId) -> String {
        path::join(dir, &self.name(session))
    }
}
