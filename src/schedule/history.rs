//! Reading and forgetting run records.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::record::{self, Record, Run};
use crate::zk::{self, Client, Error, Op, path, time_of};

pub struct Stored {
    /// The slot or the key.
    pub label: String,
    /// When ZooKeeper last stored it, by ZooKeeper's clock.
    pub written_at: Timestamp,
    /// None if it is damaged or from a newer version.
    record: Option<Record>,
    czxid: i64,
}

/// A job's records; the one created last comes first.
pub struct History(Vec<Stored>);

impl History {
    pub fn read(zk: &mut Client, lock: &str) -> zk::Result<Self> {
        let dir = record::records_dir(lock);
        let names = zk::names(zk.wait(zk.children(&dir))?);
        let records = names.iter().filter(|name| record::label_of(name).is_some()).map(|name| path::join(&dir, name));
        let mut entries = vec![];
        let unreadable = zk.read_many(records.collect(), |path, node| {
            entries.extend(record::label_of(path::name(&path)).map(|label| Stored {
                label,
                written_at: time_of(node.stat.mtime),
                record: Record::read(&node),
                czxid: node.stat.czxid,
            }));
        })?;
        if let Some(record) = unreadable.into_iter().next() {
            return Err(Error::Denied(record));
        }
        entries.sort_by_key(|entry| Reverse(entry.czxid));
        Ok(Self(entries))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// All runs, newest first. A record's runs keep their order, whatever their hosts' clocks said.
    pub fn runs(&self) -> impl Iterator<Item = (&Stored, &Run)> {
        let mut runs = vec![];
        for entry in self.0.iter().rev() {
            let mut not_before = Timestamp::MIN;
            for run in entry.record.iter().flat_map(|record| &record.runs) {
                not_before = not_before.max(run.started_at);
                runs.push((not_before, entry, run));
            }
        }
        runs.sort_by_key(|&(start, ..)| start);
        runs.into_iter().rev().map(|(_, entry, run)| (entry, run))
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &Stored> {
        self.0.iter().filter(|entry| entry.record.is_none())
    }

    pub fn last_success(&self) -> Option<(&Stored, &Run)> {
        let successes = self.0.iter().filter_map(|entry| Some((entry, entry.record.as_ref()?.success()?)));
        successes.max_by_key(|(entry, _)| entry.written_at)
    }

    /// The duration of the run that ended last.
    pub fn last_duration(&self) -> Option<f64> {
        let ended = self.runs().filter_map(|(entry, run)| Some((entry.written_at, run.duration_seconds?)));
        ended.min_by_key(|&(written_at, _)| Reverse(written_at)).map(|(_, seconds)| seconds)
    }
}

/// Finds a key's record, and returns its path and `czxid`.
pub fn find_key(zk: &mut Client, lock: &str, key: &str) -> zk::Result<Option<(String, i64)>> {
    let node = path::join(&record::records_dir(lock), &record::name_of_key(key));
    Ok(zk.wait(zk.stat(&node))?.map(|stat| (node, stat.czxid)))
}

/// Deletes a record that `find_key` found, and no later one. It fails with `NotEmpty` while a run is under way.
pub fn forget(zk: &mut Client, (node, czxid): &(String, i64)) -> zk::Result<()> {
    let plan = |zk: &mut Client| {
        let Some((children, _)) = zk.wait(zk.children(node))?.filter(|(_, stat)| stat.czxid == *czxid) else {
            return Ok(vec![]);
        };
        // Another `forget` may be at work too.
        let others = children.iter().filter(|name| name.ends_with(zk::PIN_SUFFIX) && **name != zk.pin_name());
        Ok(others.map(|pin| path::join(node, pin)).chain([node.clone()]).map(Op::delete).collect())
    };
    zk.delete_in(node, plan).map(drop)
}
