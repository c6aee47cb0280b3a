//! The stored form of a slot's or a key's runs. docs/records.md describes it; later releases must read it.

use jiff::Timestamp;
use jiff::civil::Date;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::rule::Schedule;
use super::run::{Outcome, Run};
use crate::zk::{Node, time_of};

const VERSION: u32 = 1;

pub const RECORDS_SUFFIX: &str = ".runs";
const KEY_PREFIX: &str = "key-";
const MAX_KEY_BYTES: usize = 256;
/// A key can fail any number of times; its record keeps this many of the runs.
pub const MAX_RUNS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    #[serde(flatten)]
    pub schedule: Schedule,
    /// When the slot ends; None for a key.
    pub slot_ends_at: Option<Timestamp>,
    /// From when the next slot counts as missed, so that a reader needs no zone to tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_missed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Earlier>,
    /// The runs, oldest first. There are none if every claim was given back.
    pub runs: Vec<Run>,
}

/// The last success and the last ended job among the slots before one that has no success.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Earlier {
    pub succeeded_at: Option<Timestamp>,
    pub duration_seconds: Option<f64>,
    pub exit_code: Option<i32>,
}

impl Record {
    pub fn new() -> Self {
        let schedule = Schedule::default();
        Self { version: VERSION, schedule, slot_ends_at: None, next_missed_at: None, earlier: None, runs: vec![] }
    }

    /// Parses a record; None if it is damaged or from a newer version. A run is under way only while its claimant's
    /// ephemeral child is there. After that, one that was running is lost, and one that was waiting is given back.
    /// A standby's node or a pin passes for that child while it lasts, which can only keep another run from starting.
    pub fn read(node: &Node) -> Option<Self> {
        let mut record = serde_json::from_slice::<Self>(&node.data).ok().filter(|record| record.version == VERSION)?;
        let mut later_runs = record.runs.len().checked_sub(1)?;
        record.runs.retain_mut(|run| {
            let is_claimed = later_runs == 0 && node.stat.num_children > 0;
            later_runs = later_runs.saturating_sub(1);
            run.unfold_stored_form();
            match run.outcome {
                Outcome::Running if !is_claimed => run.outcome = Outcome::Lost,
                Outcome::Succeeded => run.succeeded_at = run.succeeded_at.or(Some(time_of(node.stat.mtime))),
                _ => {}
            }
            is_claimed || run.outcome != Outcome::Waiting
        });
        Some(record)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut stored = self.clone();
        stored.runs.iter_mut().for_each(Run::fold_into_stored_form);
        serde_json::to_vec(&stored).expect("a record is plain data")
    }

    /// Lists the runs under the record's present schedule.
    pub fn current_runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.runs.iter().filter(|run| !run.superseded)
    }

    pub fn success(&self) -> Option<&Run> {
        self.current_runs().rfind(|run| run.outcome == Outcome::Succeeded)
    }

    /// Tells when ZooKeeper stored the last success among the runs that were read.
    pub fn last_success_at(&self) -> Option<Timestamp> {
        self.runs.iter().filter_map(|run| run.succeeded_at).max()
    }

    /// Updates a run, or adds it.
    pub fn put(&mut self, run: &Run) {
        match self.runs.iter_mut().find(|stored| stored.id == run.id) {
            Some(stored) => *stored = run.clone(),
            None => self.runs.push(run.clone()),
        }
        // However many reruns fail, the last success stays.
        let kept = self.runs.iter().rposition(|run| run.outcome == Outcome::Succeeded);
        if self.runs.len() > MAX_RUNS {
            self.runs.remove(usize::from(kept == Some(0)));
        }
    }
}

pub fn records_dir(lock: &str) -> String {
    format!("{lock}{RECORDS_SUFFIX}")
}

pub fn parse_key(key: &str) -> Result<String, String> {
    if key.trim().is_empty() {
        Err("the key is empty".into())
    } else if key.contains(char::is_control) {
        Err("a key may not contain control characters".into())
    } else if key.len() > MAX_KEY_BYTES {
        Err(format!("a key is at most {MAX_KEY_BYTES} bytes"))
    } else {
        Ok(key.into())
    }
}

pub fn name_of_key(key: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    format!("{KEY_PREFIX}{}", utf8_percent_encode(key, ESCAPED))
}

/// Returns the slot or key that a child of the records' directory stands for; None if it is no record.
pub fn label_of(name: &str) -> Option<String> {
    match name.strip_prefix(KEY_PREFIX) {
        Some(key) => Some(percent_decode_str(key).decode_utf8_lossy().into_owned()),
        None => is_slot(name).then(|| name.into()),
    }
}

pub fn is_slot(name: &str) -> bool {
    name.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok())
}

pub fn is_key(name: &str) -> bool {
    name.starts_with(KEY_PREFIX)
}

/// Picks out the names of slots, and sorts them oldest first.
pub fn slots_in_order(names: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut slots: Vec<_> = names.into_iter().filter(|name| is_slot(name)).collect();
    if slots.iter().any(|name| name.contains('W')) {
        // A week sorts as its Monday, among the labels of the schedules before and after it.
        let monday = |name: &String| Date::strptime("%G-W%V-%u", format!("{name}-1")).map(|date| date.to_string());
        slots.sort_by_cached_key(|name| monday(name).unwrap_or_else(|_| name.clone()));
    } else {
        slots.sort_unstable();
    }
    slots
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::zk::path;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_key_has_a_legal_name_of_its_own(key in "(\\PC|[%/.]|%2F){1,40}") {
            let name = name_of_key(&key);
            prop_assert_eq!(label_of(&name), Some(key));
            prop_assert!(!name.contains('/') && !is_slot(&name));
            prop_assert_eq!(path::clean(&format!("/{name}")), Ok(format!("/{name}")));
        }
    }
}
