//! A record that holds a run of ours, and keeping that run up to date in it.

use super::record::Record;
use super::run::{Outcome, Run};
use crate::zk::{self, Client, Error, Op, SessionId};

pub struct OwnedRecord {
    /// The session that owns the record's claimant node.
    pub session: SessionId,
    /// The record and its version, as we last saw them.
    pub record: Record,
    pub version: i32,
}

impl OwnedRecord {
    /// Stores our run, and keeps whatever others have added since.
    pub fn save(&mut self, zk: &mut Client, node: &str, run: &Run) -> zk::Result<()> {
        // Without our claimant node the record can be deleted, and one made anew counts versions from 0 again.
        let mut is_current = self.session == zk.id();
        loop {
            if !is_current && !self.reread(zk, node, run)? {
                return Ok(());
            }
            // Another host has taken over and succeeded, so how our run ended is no news.
            if self.record.success().is_some() && run.outcome != Outcome::Succeeded && !run.again {
                return Ok(());
            }
            // A later schedule may have taken the record over since.
            let superseded = self.record.runs.iter().any(|stored| stored.id == run.id && stored.superseded);
            self.record.put(&Run { superseded, ..run.clone() });
            let set = Op::Set { path: node.into(), data: self.record.to_bytes(), version: Some(self.version) };
            match zk.commit(vec![set]) {
                Err(Error::BadVersion(_)) => is_current = false,
                saved => return saved.map(|_| self.version += 1),
            }
        }
    }

    /// Reads the record again, and returns whether it still has a place for our run.
    fn reread(&mut self, zk: &mut Client, node: &str, run: &Run) -> zk::Result<bool> {
        let stored = zk.wait(zk.data(node))?.ok_or_else(|| Error::NoNode(node.into()))?;
        let changed = || Error::BadVersion(node.into());
        (self.record, self.version) = (Record::read(&stored).ok_or_else(changed)?, stored.stat.version);
        if self.record.runs.iter().any(|stored| stored.id == run.id) {
            return Ok(true);
        }
        // A run that only waited gave its claim back with its session. How it ended matters if no other has run.
        if run.outcome.ended_unstarted() { Ok(self.record.runs.is_empty()) } else { Err(changed()) }
    }
}
