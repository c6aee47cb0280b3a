//! The node that names a job's latest claim of a slot.
//!
//! Hosts with different schedules or zones give one firing different labels, so they never meet in a record. They
//! meet here: each claim rewrites this node, in its own transaction and at the version that it read.

use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use super::decide::{SAME_MINUTE, other_schedule};
use super::once::Firing;
use super::rule::Schedule;
use super::run::Run;
use crate::zk::Node;

/// The node's name in the records' directory.
pub const NAME: &str = "latest";

#[derive(Serialize, Deserialize)]
pub struct Latest {
    pub slot: String,
    #[serde(flatten)]
    schedule: Schedule,
    /// When the claimant was started; None for a rerun, which is no firing.
    fired_at: Option<Timestamp>,
    /// The zone's offset at that time. None if the slots are the same in every zone.
    utc_offset_seconds: Option<i32>,
    by: String,
}

impl Latest {
    pub fn new(firing: &Firing, run: &Run) -> Self {
        Self {
            slot: firing.slot.label.clone(),
            schedule: firing.schedule.clone(),
            fired_at: Some(firing.fired_at).filter(|_| !run.again),
            utc_offset_seconds: firing.zone.as_ref().map(|zone| zone.to_offset(firing.fired_at).seconds()),
            by: run.who(),
        }
    }

    pub fn read(node: &Node) -> Option<Self> {
        serde_json::from_slice(&node.data).ok()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a claim is plain data")
    }

    /// Says why a firing must not claim its free slot, if this claim was for the same firing by another label.
    pub fn conflict_with(&self, firing: &Firing) -> Option<String> {
        let is_recent = |then: &Timestamp| firing.fired_at.duration_since(*then).abs() < SAME_MINUTE;
        let then = self.fired_at.filter(is_recent).filter(|_| self.slot != firing.slot.label)?;
        // Both offsets are taken at one instant, or a change of the clocks would look like another zone.
        let our_offset = firing.zone.as_ref().map(|zone| zone.to_offset(then).seconds());
        let is_other_zone = self.utc_offset_seconds.zip(our_offset).is_some_and(|(theirs, ours)| theirs != ours);
        (is_other_zone || !self.schedule.agrees_with(&firing.schedule)).then(|| {
            let theirs = with_zone(&self.schedule, self.utc_offset_seconds);
            other_schedule(&self.by, theirs, with_zone(&firing.schedule, our_offset))
        })
    }
}

fn with_zone(schedule: &Schedule, offset_seconds: Option<i32>) -> String {
    match offset_seconds.and_then(|seconds| Offset::from_seconds(seconds).ok()) {
        Some(offset) => format!("{schedule} in {} ({offset})", schedule.zone.as_deref().unwrap_or("its zone")),
        None => schedule.to_string(),
    }
}
