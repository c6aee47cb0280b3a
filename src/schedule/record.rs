//! The stored form of a slot's or a key's runs. docs/records.md describes it; later releases must read it.

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::zk::Node;

const VERSION: u32 = 1;

pub const RECORDS_SUFFIX: &str = ".runs";
const KEY_PREFIX: &str = "key-";
const MAX_KEY_BYTES: usize = 256;
/// A key can fail any number of times; its record keeps this many of the runs.
pub const MAX_RUNS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// Both None for a key.
    pub period: Option<String>,
    pub slot_ends_at: Option<Timestamp>,
    /// Oldest first, and never empty.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// Lets a claimant know its own run after a lost reply.
    pub id: String,
    pub host: Option<String>,
    pub user: Option<String>,
    pub program: Option<String>,
    pub started_at: Timestamp,
    pub duration_seconds: Option<f64>,
    pub exit_code: Option<i32>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    #[default]
    Running,
    Succeeded,
    Failed,
    TimedOut,
    Lost,
    Overrun,
}

impl Outcome {
    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(Into::into)).unwrap_or_default()
    }
}

impl Record {
    pub fn new(period: Option<String>, slot_ends_at: Option<Timestamp>) -> Self {
        Self { version: VERSION, period, slot_ends_at, runs: vec![] }
    }

    /// Parses a record; None if it is damaged or from a newer version. A run is running only while its
    /// claimant's ephemeral child is there.
    pub fn read(node: &Node) -> Option<Self> {
        let mut record = serde_json::from_slice::<Self>(&node.data).ok().filter(|record| record.version == VERSION)?;
        let last = record.runs.len().checked_sub(1)?;
        for (index, run) in record.runs.iter_mut().enumerate() {
            if run.outcome == Outcome::Running && (index < last || node.stat.num_children == 0) {
                run.outcome = Outcome::Lost;
            }
        }
        Some(record)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a record is plain data")
    }

    pub fn last(&self) -> &Run {
        self.runs.last().expect("a stored record has a run")
    }

    pub fn success(&self) -> Option<&Run> {
        self.runs.iter().rfind(|run| run.outcome == Outcome::Succeeded)
    }

    /// Updates a run, or adds it.
    pub fn put(&mut self, run: &Run) {
        match self.runs.iter_mut().find(|stored| stored.id == run.id) {
            Some(stored) => *stored = run.clone(),
            None => self.runs.push(run.clone()),
        }
        self.runs.drain(..self.runs.len().saturating_sub(MAX_RUNS));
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

/// The slot or key that a child of the records' directory stands for; None if it is no record.
pub fn label_of(name: &str) -> Option<String> {
    match name.strip_prefix(KEY_PREFIX) {
        Some(key) => Some(percent_decode_str(key).decode_utf8_lossy().into_owned()),
        None => is_slot(name).then(|| name.into()),
    }
}

pub fn is_slot(name: &str) -> bool {
    name.split_once('-').is_some_and(|(year, _)| year.len() == 4 && year.parse::<u16>().is_ok())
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
