//! Reading all of a job's records.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;

use jiff::Timestamp;

use super::missed::Calendar;
use super::prune::KEPT_SLOTS;
use super::record::{self, Record};
use super::run::{Outcome, Run};
use crate::zk::{self, Client, Node, path, time_of};

/// A job that has been down for a year costs no more to show than one that has been down for a day.
const MAX_MISSED_SLOTS: usize = 100;

pub struct Stored {
    /// The slot or the key.
    pub label: String,
    /// When ZooKeeper last stored it, by ZooKeeper's clock.
    pub written_at: Timestamp,
    pub(super) is_slot: bool,
    /// Its contents; None if they are damaged or from a newer version.
    pub(super) record: Option<Record>,
    pub(super) czxid: i64,
    pub(super) mzxid: i64,
}

impl Stored {
    /// Reads a node as a record, or returns None if its name is no slot or key.
    pub(super) fn new(path: &str, node: &Node) -> Option<Self> {
        let (name, stat) = (path::name(path), node.stat);
        let (label, is_slot, written_at) = (record::label_of(name)?, record::is_slot(name), time_of(stat.mtime));
        let mut record = Record::read(node);
        // Most records have one run, and parsing leaves room for four.
        record.iter_mut().for_each(|record| record.runs.shrink_to_fit());
        Some(Self { label, written_at, is_slot, record, czxid: stat.czxid, mzxid: stat.mzxid })
    }

    pub fn why_unreadable(&self) -> String {
        format!("the record of {} is damaged or from a newer zklock", self.label)
    }

    /// Tells whether it is a slot or key that every claimant has given back.
    pub(super) fn is_given_back(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.runs.is_empty())
    }
}

/// A job's records; the one created last comes first.
pub struct History(Vec<Stored>);

impl History {
    pub fn read(zk: &mut Client, lock: &str) -> zk::Result<Self> {
        let dir = record::records_dir(lock);
        let names = zk::names(zk.wait(zk.children(&dir))?);
        let records = names.into_iter().filter(|name| record::label_of(name).is_some());
        let records = records.map(|name| path::join(&dir, &name));
        let mut entries = vec![];
        zk.read_each(records.collect(), |path, node| entries.extend(Stored::new(&path, &node)))?;
        entries.sort_by_cached_key(|entry| Reverse(entry.czxid));
        Ok(Self(entries))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Lists all runs with their slot or key, newest first. A record's runs keep their order, whatever their hosts'
    /// clocks said. A missed slot stands among them as a run that nobody made.
    pub fn runs(&self, now: Timestamp) -> impl IntoIterator<Item = (String, Run)> {
        let mut runs = vec![];
        for entry in self.0.iter().rev() {
            let mut not_before = Timestamp::MIN;
            for run in entry.record.iter().flat_map(|record| &record.runs) {
                not_before = not_before.max(run.started_at);
                runs.push((not_before, Cow::from(&entry.label), Some(run)));
            }
        }
        runs.extend(self.missed(now).into_iter().map(|(label, due_at)| (due_at, label.into(), None)));
        runs.sort_by_key(|&(start, ..)| start);
        runs.into_iter().rev().map(|(started_at, label, run)| {
            let missed = || Run { started_at, outcome: Outcome::Missed, ..Run::default() };
            (label.into_owned(), run.cloned().unwrap_or_else(missed))
        })
    }

    /// Lists the newest missed slots. Each gap between two records is counted by the schedule of the earlier.
    fn missed(&self, now: Timestamp) -> Vec<(String, Timestamp)> {
        let recorded = self.0.iter().filter(|entry| entry.is_slot && !entry.is_given_back());
        let recorded: HashSet<_> = recorded.map(|entry| &entry.label).collect();
        // Further back, a slot without a record may have been pruned.
        let all = record::slots_in_order(self.0.iter().filter(|entry| entry.is_slot).map(|entry| entry.label.clone()));
        let kept: HashSet<_> = all.iter().rev().take(KEPT_SLOTS).collect();
        let (mut missed, mut until) = (vec![], now);
        for (label, record, fired_at) in self.slots().filter(|(label, ..)| kept.contains(label)) {
            if record.slot_ends_at.is_some_and(|ends_at| ends_at <= until)
                && let Some(calendar) = Calendar::after(label, record)
            {
                let gap = calendar.missed(until, now).filter(|(label, _)| !recorded.contains(label));
                missed.extend(gap.take(MAX_MISSED_SLOTS - missed.len()));
            }
            until = until.min(fired_at);
        }
        missed
    }

    /// Lists the slots that have a run, newest first, each with when its schedule first started it.
    fn slots(&self) -> impl Iterator<Item = (&String, &Record, Timestamp)> {
        let mut slots = vec![];
        for entry in self.0.iter().filter(|entry| entry.is_slot) {
            let first = entry.record.as_ref().and_then(|record| Some((record, record.current_runs().next()?)));
            slots.extend(first.map(|(record, run)| (&entry.label, record, run.start())));
        }
        slots.sort_by_key(|&(.., fired_at)| Reverse(fired_at));
        slots.into_iter()
    }

    pub(super) fn newest_slot(&self) -> Option<&str> {
        self.slots().next().map(|(label, ..)| label.as_str())
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &Stored> {
        self.0.iter().filter(|entry| entry.record.is_none())
    }

    /// Returns the last success, and when ZooKeeper stored it.
    pub fn last_success(&self) -> Option<(Timestamp, &Run)> {
        let runs = self.0.iter().flat_map(|entry| &entry.record).flat_map(|record| &record.runs);
        runs.filter_map(|run| Some((run.succeeded_at?, run))).max_by_key(|&(time, _)| time)
    }
}
