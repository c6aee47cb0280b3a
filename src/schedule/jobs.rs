//! Finding the jobs in a subtree, and reading as few of their records as tell how each is doing.

mod state;

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use self::state::Reading;
pub use self::state::{Job, State};
use super::history::Stored;
use super::latest::{self, Latest};
use super::recent::Recent;
use super::record::{self, RECORDS_SUFFIX};
use crate::lock::inspect::Contender;
use crate::lock::reservation;
use crate::zk::{self, Client, path};

pub struct Survey {
    /// The jobs, sorted by path.
    pub jobs: Vec<Job>,
    /// The nodes that an ACL hides. Jobs may lie below them.
    pub hidden: Vec<String>,
    /// The directories in which a reservation was seen, for the caller to read and give to `note_pauses`.
    pub reserved_dirs: Vec<String>,
}

impl Survey {
    /// Marks the scheduled jobs whose locks are reserved.
    pub fn note_pauses(&mut self, contenders: &[Contender]) {
        let is_in_force =
            |one: &&Contender| one.is_reservation && one.expires_at.is_none_or(|end| Timestamp::now() < end);
        for reservation in contenders.iter().filter(is_in_force) {
            if let Ok(at) = self.jobs.binary_search_by(|job| job.path.cmp(&reservation.path))
                && self.jobs[at].is_scheduled()
            {
                self.jobs[at].paused_by = Some(reservation.clone());
            }
        }
    }
}

/// Whether to read a job's keys. They have no order, so its last run is known only once all of them are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    Read,
    Ignore,
}

/// Returns the directories in which to look for the jobs at or below a path. The path's own records lie beside it.
pub fn tops_for(path: &str) -> Vec<String> {
    [path.to_owned()].into_iter().chain((path != "/").then(|| record::records_dir(path))).collect()
}

/// Reads the jobs whose records are in or below these directories. Each round asks for all jobs at once.
pub fn survey(zk: &mut Client, tops: Vec<String>, keys: Keys) -> zk::Result<Survey> {
    let (mut readings, mut survey) = find(zk, tops, keys)?;
    loop {
        let wanted: Vec<_> = readings.values_mut().flat_map(|reading| reading.wanted.drain(..)).collect();
        if wanted.is_empty() {
            break;
        }
        let unreadable = zk.read_many(wanted, |path, node| {
            let Some(reading) = readings.get_mut(path::parent(&path)) else { return };
            reading.recent.records.extend(Stored::new(&path, &node));
            if path::name(&path) == latest::NAME {
                reading.latest = Latest::read(&node).map(|latest| (latest.slot, node.stat.mzxid));
            }
        })?;
        for node in unreadable {
            readings.entry(path::parent(&node).into()).or_default().is_hidden = true;
            survey.hidden.push(node);
        }
        for reading in readings.values_mut().filter(|reading| !reading.is_hidden) {
            // After a change of schedule, the slot that was claimed last need not sort last.
            reading.wanted.extend(reading.latest.as_ref().and_then(|(slot, _)| reading.recent.take(slot)));
            reading.wanted.extend(reading.recent.next_paths());
        }
    }
    let now = Timestamp::now();
    let jobs = readings.iter().filter_map(|(dir, reading)| Job::new(lock_of(dir)?, reading, now));
    let by_path: BTreeMap<_, _> = jobs.map(|job| (job.path.clone(), job)).collect();
    Ok(Survey { jobs: by_path.into_values().collect(), ..survey })
}

/// Lists the directories of records, and does not look inside the records.
fn find(zk: &mut Client, tops: Vec<String>, keys: Keys) -> zk::Result<(HashMap<String, Reading>, Survey)> {
    let (mut readings, mut reserved_dirs) = (HashMap::new(), vec![]);
    let hidden = zk.list_many(tops, |dir, names, dirs| {
        let is_ours = |name: &String| record::is_slot(name) || record::is_key(name) || name == latest::NAME;
        let has_records = lock_of(&dir).is_some();
        let (ours, others): (Vec<_>, _) = names.into_iter().partition(|name| has_records && is_ours(name));
        reserved_dirs.extend(others.iter().any(|name| reservation::is_name(name)).then(|| dir.clone()));
        dirs.extend(others.iter().map(|name| path::join(&dir, name)).filter(|child| child != "/zookeeper"));
        if !ours.is_empty() {
            let is_wanted = |name: &&String| *name == latest::NAME || (keys == Keys::Read && record::is_key(name));
            let mut wanted: Vec<_> = ours.iter().filter(is_wanted).map(|name| path::join(&dir, name)).collect();
            let mut recent = Recent::new(&dir, ours);
            wanted.extend(recent.next_paths());
            readings.insert(dir, Reading { recent, wanted, ..Reading::default() });
        }
    })?;
    for dir in hidden.iter().filter(|dir| lock_of(dir).is_some()) {
        readings.insert(dir.clone(), Reading { is_hidden: true, ..Reading::default() });
    }
    Ok((readings, Survey { jobs: vec![], hidden, reserved_dirs }))
}

fn lock_of(dir: &str) -> Option<&str> {
    dir.strip_suffix(RECORDS_SUFFIX).filter(|lock| !lock.ends_with('/'))
}
