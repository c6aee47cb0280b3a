//! Reading a job's newest records, only as far back as its last success.
//!
//! That is one record for a healthy job. A run that does not succeed copies what came before it into its own record,
//! so it is one record for a failing job too.

use jiff::Timestamp;

use super::history::Stored;
use super::record::{self, Earlier, Record};
use crate::zk::{self, Client, path};

#[derive(Default)]
pub struct Recent {
    dir: String,
    /// The slots that have not been read, oldest first.
    unread: Vec<String>,
    pub records: Vec<Stored>,
}

impl Recent {
    pub fn new(dir: &str, names: impl IntoIterator<Item = String>) -> Self {
        Self { dir: dir.into(), unread: record::slots_in_order(names), records: vec![] }
    }

    /// Takes a slot out of its turn, and returns its path if it has not been read.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let at = self.unread.iter().rposition(|unread| unread == name)?;
        Some(path::join(&self.dir, &self.unread.remove(at)))
    }

    /// Returns the paths to read next: twice as many each time, and none once the last success is known.
    pub fn next_paths(&mut self) -> Vec<String> {
        let slots = || self.records.iter().filter(|stored| stored.is_slot);
        let mut readable = slots().filter_map(|stored| stored.record.as_ref());
        if readable.any(|record| record.last_success_at().is_some() || record.earlier.is_some()) {
            return vec![];
        }
        let next = self.unread.split_off(self.unread.len().saturating_sub(slots().count().max(1)));
        next.iter().map(|name| path::join(&self.dir, name)).collect()
    }

    pub fn last_success_at(&self) -> Option<Timestamp> {
        let copied = self.readable().filter_map(|record| record.earlier.as_ref()?.succeeded_at);
        self.readable().filter_map(Record::last_success_at).chain(copied).max()
    }

    fn readable(&self) -> impl Iterator<Item = &Record> {
        self.records.iter().flat_map(|stored| &stored.record)
    }

    /// Returns the duration and the status of the job that ended last.
    pub fn last_end(&self) -> (Option<f64>, Option<i32>) {
        let ends = self.records.iter().filter_map(|stored| {
            let record = stored.record.as_ref()?;
            let own = record.runs.iter().rfind(|run| run.duration_seconds.is_some());
            let own = own.map(|run| (run.duration_seconds, run.exit_code));
            let copied = record.earlier.as_ref().map(|earlier| (earlier.duration_seconds, earlier.exit_code));
            Some((stored.mzxid, own.or(copied).filter(|(duration, _)| duration.is_some())?))
        });
        ends.max_by_key(|(mzxid, _)| *mzxid).map(|(_, end)| end).unwrap_or_default()
    }
}

/// Sums up the slots other than this record's. None while one of their runs is under way, as it may yet succeed.
pub fn before(zk: &mut Client, node: &str, names: &[String]) -> zk::Result<Option<Earlier>> {
    let mut recent = Recent::new(path::parent(node), names.iter().filter(|name| *name != path::name(node)).cloned());
    loop {
        let paths = recent.next_paths();
        if paths.is_empty() {
            break;
        }
        recent.records.extend(zk.read_all(paths)?.iter().filter_map(|(path, node)| Stored::new(path, node)));
    }
    let (duration_seconds, exit_code) = recent.last_end();
    let is_final = !recent.readable().filter_map(|record| record.runs.last()).any(|run| run.outcome.is_under_way());
    Ok(is_final.then(|| Earlier { succeeded_at: recent.last_success_at(), duration_seconds, exit_code }))
}
