//! What a killed zklock leaves in ZooKeeper. Its guard removes it once the job is dead.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::clock::Moment;
use crate::lock::{Place, revoke};
use crate::zk::{Op, Session, SessionId, Settings};

#[derive(Serialize, Deserialize)]
pub struct Estate {
    pub session: SessionId,
    pub places: Vec<Place>,
    pub claimant_node: Option<String>,
}

impl Estate {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an estate is plain data")
    }
}

/// If this fails, the nodes go when their session expires.
pub fn clear(settings: &Settings, json: &str) {
    let Ok(estate) = serde_json::from_str::<Estate>(json) else { return };
    let mut session = Session::open(settings);
    session.set_deadline(Moment::now() + settings.session_timeout);
    let _ = session.retry(|session| {
        estate.places.iter().try_for_each(|place| revoke::clear(session, place, estate.session))?;
        let Some(claimant) = &estate.claimant_node else { return Ok(()) };
        // Each claim changes the record's version, so this cannot hit a later claimant.
        let record = crate::zk::path::parent(claimant);
        let stats = session.wait_all(vec![session.stat(record), session.stat(claimant)])?;
        match stats[..] {
            [Some(stat), Some(owned)] if owned.ephemeral_owner == estate.session.0 => {
                let unchanged = Op::Check { path: record.into(), version: Some(stat.version) };
                session.wait(session.write(vec![unchanged, Op::delete(claimant.clone())])).map(drop)
            }
            _ => Ok(()),
        }
    });
    let _ = session.close(Moment::now() + Duration::from_secs(1));
}
