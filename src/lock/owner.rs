//! What a contender's node says about it.

use std::time::Duration;

use jiff::Timestamp;
use nix::unistd::{Pid, gethostname};
use serde::{Deserialize, Serialize};

use crate::sys::proc::Process;

/// The most data that is read as an owner. zklock writes far less.
pub(super) const MAX_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Owner {
    /// The format's version, and what tells our data from anyone else's.
    pub(super) zklock: u32,
    pub host: Option<String>,
    pub pid: Option<u32>,
    pub user: Option<String>,
    pub program: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default)]
    pub kill_after_ms: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_timeout_ms: Option<u64>,

    /// The zklock process, and those whose jobs it descends from.
    #[serde(default)]
    pub(super) process: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) within: Vec<String>,
    /// Its other locks, its run record, and those of the enclosing jobs: where to look for a cycle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) related: Vec<String>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reservation: Option<Terms>,
}

/// Whom a reservation is for, and for how long.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    version: u32,
    pub owner: String,
    /// How long it lasts from the last write to the node; None for no end.
    ttl_ms: Option<u64>,
}

impl Terms {
    const VERSION: u32 = 1;

    pub fn new(owner: String, ttl: Option<Duration>) -> Self {
        Self { version: Self::VERSION, owner, ttl_ms: ttl.map(|ttl| ttl.as_millis() as u64) }
    }

    /// Returns when a reservation that was last written then expires. One of an unknown version never does.
    pub(super) fn expires_at(&self, written_at: Timestamp) -> Option<Timestamp> {
        written_at.checked_add(Duration::from_millis(self.ttl_ms.filter(|_| self.version == Self::VERSION)?)).ok()
    }
}

impl Owner {
    pub fn this_process(user: String, program: &str, note: Option<&str>, kill_after: Duration) -> Self {
        Self {
            zklock: 1,
            host: gethostname().ok().map(|host| host.to_string_lossy().into_owned()),
            pid: Some(std::process::id()),
            user: Some(user),
            program: Some(program.into()),
            note: note.map(Into::into),
            kill_after_ms: kill_after.as_millis() as u64,
            process: Process::read(Pid::this()).map(|process| process.identity()).unwrap_or_default(),
            ..Self::default()
        }
    }

    pub(super) fn parse(data: &[u8]) -> Option<Self> {
        (data.len() <= MAX_BYTES).then(|| serde_json::from_slice(data).ok())?
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("an owner is plain data")
    }

    /// Says who it is: `backup (root@db2, pid 4121)`, or as much of it as is known.
    pub fn describe(&self) -> String {
        let host = self.host.as_deref().unwrap_or("an unknown host");
        if let (Some(terms), Some(user)) = (&self.reservation, &self.user) {
            return format!("reservation '{}' ({user}@{host})", terms.owner);
        }
        match (&self.program, &self.user, self.pid) {
            (Some(program), Some(user), Some(pid)) => format!("{program} ({user}@{host}, pid {pid})"),
            _ => format!("another client on {host}"),
        }
    }
}
