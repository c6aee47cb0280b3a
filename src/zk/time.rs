//! ZooKeeper's time of day, which only a write tells.

use jiff::Timestamp;

use super::adapter::{Access, Kind, Node, Op, Written, time_of};
use super::client::Client;
use super::error::{Error, Result, ignore_conflict};
use super::path;

impl Client<'_> {
    /// Reads the leader's clock, by a transaction in `dir` that leaves nothing. If `dir` has gone, the time is
    /// later than any, since all that was in it has ended.
    pub fn server_time(&mut self, dir: &str) -> Result<Timestamp> {
        let path = path::join(dir, &format!("z{}.time", self.id()));
        let create = Op::Create { path: path.clone(), data: vec![], kind: Kind::Ephemeral, access: Access::Open };
        let ops = vec![create, Op::Set { path: path.clone(), data: vec![], version: None }, Op::delete(path)];
        let written = match ignore_conflict(self.commit(ops)) {
            Err(Error::OverQuota(_)) => self.rewrite(dir)?,
            written => written?,
        };
        Ok(written.and_then(|written| written.stat).map_or(Timestamp::MAX, |stat| time_of(stat.mtime)))
    }

    /// Writes a node's own data to it. That wakes whoever watches it, but no quota forbids it.
    fn rewrite(&mut self, path: &str) -> Result<Option<Written>> {
        while let Some(Node { data, stat }) = self.wait(self.data(path))? {
            let set = Op::Set { path: path.into(), data, version: Some(stat.version) };
            if let Some(written) = ignore_conflict(self.commit(vec![set]))? {
                return Ok(Some(written));
            }
        }
        Ok(None)
    }
}
