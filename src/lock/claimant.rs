//! The nodes below a run record that show who has claimed it, and which nested runs wait for that claim.
//!
//! A claim is a lock with one holder, so a wait for it can be part of a cycle.

use super::inspect::Contender;
use super::owner::Owner;
use crate::zk::{self, Client, Op, SessionId, ignore_conflict, path};

const CLAIMANT: &str = "claimant";
const STANDBY_PREFIX: &str = "standby-";

/// Returns the path of the ephemeral node that exists while a record's run is under way.
pub fn path_in(record: &str) -> String {
    path::join(record, CLAIMANT)
}

/// Returns the operation that claims a record for a run that will take these locks.
pub fn create(record: &str, lock_keys: &[String]) -> Op {
    Op::ephemeral(path_in(record), serde_json::to_vec(lock_keys).expect("paths are plain data"))
}

/// Deletes the claimant node of a session whose zklock has died.
pub fn clear(zk: &mut Client, record: &str, dead: SessionId) -> zk::Result<()> {
    let plan = |zk: &mut Client| {
        let stats = zk.wait_all(vec![zk.stat(record), zk.stat(&path_in(record))])?;
        Ok(match stats[..] {
            // Each claim changes the record's version.
            [Some(stat), Some(claimant)] if claimant.ephemeral_owner == dead.0 => {
                vec![Op::Check { path: record.into(), version: Some(stat.version) }, Op::delete(path_in(record))]
            }
            _ => vec![],
        })
    };
    zk.commit_pinned(record, plan).map(drop)
}

/// Shows other runs that this session waits for the record's claimant.
pub(super) fn stand_by(zk: &mut Client, record: &str, owner: &Owner) -> zk::Result<()> {
    let standby = Op::ephemeral(path::join(record, &format!("{STANDBY_PREFIX}{}", zk.id())), owner.to_bytes());
    ignore_conflict(zk.commit(vec![standby])).map(drop)
}

/// Reads a record's claimant and then its standbys; nothing if the path is no claimed record.
/// Of the claimant only the session is known, and its locks, as `related`.
pub(super) fn queue(zk: &mut Client, record: &str) -> zk::Result<Vec<Contender>> {
    let Some(node) = zk.wait(zk.data(&path_in(record)))? else { return Ok(vec![]) };
    let Ok(related) = serde_json::from_slice(&node.data) else { return Ok(vec![]) };
    let mut claimant = Contender::unnumbered(record, path_in(record), &node);
    claimant.owner = Owner { related, ..Owner::default() };
    let names = zk::names(zk.wait(zk.children(record))?);
    let standbys = names.iter().filter(|name| name.starts_with(STANDBY_PREFIX)).map(|name| path::join(record, name));
    let standbys = zk.read_all(standbys.collect())?.into_iter();
    let mut standbys: Vec<_> = standbys.map(|(path, node)| Contender::unnumbered(record, path, &node)).collect();
    standbys.retain(|standby| standby.session != claimant.session);
    Ok([vec![claimant], standbys].concat())
}
