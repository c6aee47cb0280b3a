//! ZooKeeper's time of day, which only a write tells.

use jiff::Timestamp;

use super::adapter::{Access, Kind, Op, time_of};
use super::client::Client;
use super::error::{Result, ignore_conflict};
use super::path;

impl Client<'_> {
    /// Reads the leader's clock, by a transaction in `dir` that leaves nothing. If `dir` has gone, the time is
    /// later than any, since all that was in it has ended.
    pub fn server_time(&mut self, dir: &str) -> Result<Timestamp> {
        let path = path::join(dir, &format!("z{}.time", self.id()));
        let create = Op::Create { path: path.clone(), data: vec![], kind: Kind::Ephemeral, access: Access::Open };
        let ops = vec![create, Op::Set { path: path.clone(), data: vec![], version: None }, Op::delete(path)];
        let stat = ignore_conflict(self.commit(ops))?.and_then(|written| written.stat);
        Ok(stat.map_or(Timestamp::MAX, |stat| time_of(stat.mtime)))
    }
}
