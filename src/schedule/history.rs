//! Reading and forgetting run records.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::record::{self, Record, Run};
use crate::zk::{self, Error, Op, Session, path, time_of};

pub struct Stored {
    /// The slot or the key.
    pub label: String,
    /// When ZooKeeper last stored it, by ZooKeeper's clock.
    pub written_at: Timestamp,
    /// None if it is damaged or from a newer version.
    record: Option<Record>,
    czxid: i64,
}

/// The record created last comes first.
pub struct History(Vec<Stored>);

impl History {
    pub fn read(session: &mut Session, lock: &str) -> zk::Result<Self> {
        let dir = record::records_dir(lock);
        let names = zk::names(session.wait(session.children(&dir))?);
        let records = names.iter().filter(|name| record::label_of(name).is_some()).map(|name| path::join(&dir, name));
        let mut entries = vec![];
        let unreadable = session.read_many(records.collect(), |path, node| {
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

    /// Newest first. A record's runs keep their order, whatever their hosts' clocks said.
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

    /// Of the run that ended last.
    pub fn last_duration(&self) -> Option<f64> {
        let ended = self.runs().filter_map(|(entry, run)| Some((entry.written_at, run.duration_seconds?)));
        ended.min_by_key(|&(written_at, _)| Reverse(written_at)).map(|(_, seconds)| seconds)
    }
}

/// Whether the key had a record. It fails with `NotEmpty` while a run is under way.
pub fn forget(session: &mut Session, lock: &str, key: &str) -> zk::Result<bool> {
    let node = path::join(&record::records_dir(lock), &record::name_of_key(key));
    let Some(seen) = session.retry(|session| session.wait(session.stat(&node)))? else { return Ok(false) };
    // After a lost reply, a record of that name may be a later run's.
    session.retry(|session| match session.wait(session.stat(&node))? {
        Some(stat) if stat.czxid == seen.czxid => {
            zk::unless_overtaken(session.wait(session.write(vec![Op::delete(node.clone())]))).map(|_| true)
        }
        _ => Ok(true),
    })
}
