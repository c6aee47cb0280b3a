//! Giving back a claim whose job never started.
//!
//! A run that is stored as waiting has not started its job, and reads as absent once its claimant node has gone. So
//! a claimant that waits gives its claim back however it ends. This is for one that ended before it had to wait.

use super::record::Record;
use super::run::Outcome;
use crate::zk::{self, Client, Op};

/// Stores a run as waiting. The caller must know that its job has not started, and never will.
pub fn give_back(zk: &mut Client, node: &str, run_id: &str) -> zk::Result<()> {
    // The pin keeps a delayed write from hitting a later record of the same name and version.
    let plan = |zk: &mut Client| {
        let Some(stored) = zk.wait(zk.data(node))? else { return Ok(vec![]) };
        let Some(mut record) = Record::read(&stored) else { return Ok(vec![]) };
        let is_unended = |outcome| matches!(outcome, Outcome::Running | Outcome::Lost);
        match record.runs.iter_mut().find(|run| run.id == run_id && is_unended(run.outcome)) {
            Some(run) => run.outcome = Outcome::Waiting,
            None => return Ok(vec![]),
        }
        Ok(vec![Op::Set { path: node.into(), data: record.to_bytes(), version: Some(stored.stat.version) }])
    };
    zk.commit_pinned(node, plan).map(drop)
}
