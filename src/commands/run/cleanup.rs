//! What a killed zklock leaves in ZooKeeper. Its guard removes it once the job is dead.

use serde::{Deserialize, Serialize};

use crate::lock::{LockSpec, claimant, revoke};
use crate::schedule::give_back;
use crate::zk::{Policy, SessionId, Sessions, Settings};

/// The nodes to delete if zklock dies: those of its session, for these locks and this run record.
#[derive(Serialize, Deserialize)]
pub struct CleanupPlan {
    pub session: SessionId,
    pub locks: Vec<LockSpec>,
    pub record: Option<String>,
    /// The run whose claim is to be given back, for as long as its job has not been started.
    pub unstarted_run: Option<String>,
}

impl CleanupPlan {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a plan is plain data")
    }
}

/// Deletes the nodes in a plan. If this fails, they go when their session expires.
pub fn delete_nodes(settings: &Settings, json: &str) {
    let Ok(plan) = serde_json::from_str::<CleanupPlan>(json) else { return };
    let mut sessions = Sessions::new(settings);
    let _ = sessions.attempt(&Policy::within(settings.session_timeout), |zk| {
        // This comes first, as it is the one step that expiry does not do for us.
        if let (Some(record), Some(run)) = (&plan.record, &plan.unstarted_run) {
            give_back(zk, record, run)?;
        }
        plan.locks.iter().try_for_each(|lock| revoke::clear(zk, lock, plan.session))?;
        plan.record.iter().try_for_each(|record| claimant::clear(zk, record, plan.session))
    });
    sessions.close_briefly();
}
