//! The `single` layout, which has no queue: the lock is the ephemeral node PATH, and all others wait for it to go.
//!
//! Every holder's node has the same name, so a zklock also makes a marker with its session's id beside it.

use super::blocked::{self, Blocked};
use super::layout::{Layout, LockSpec, Marker};
use crate::clock::Moment;
use crate::zk::{Op, SessionId};

/// Returns the operations that create the markers for those of the locks that are `single`.
pub fn create_markers(locks: &[LockSpec], session: SessionId) -> Vec<Op> {
    let mut dirs: Vec<_> = locks.iter().filter(|lock| lock.layout == Layout::Single).map(LockSpec::dir).collect();
    dirs.sort_unstable();
    dirs.dedup();
    dirs.into_iter().map(|dir| Op::ephemeral(Marker::Held.path(dir, session), vec![])).collect()
}

/// Makes an operation that fails unless the lock's node is still that session's, if its name does not show that.
pub fn check_holder(lock: &LockSpec, session: SessionId) -> Option<Op> {
    (lock.layout == Layout::Single).then(|| Op::Check { path: Marker::Held.path(lock.dir(), session), version: None })
}

/// Describes a node that keeps us from creating ours: one of the same name, or an ephemeral one above.
/// It warns, unless that is just a `single` holder like us.
pub fn blocked_by(locks: &[LockSpec], node: &str, is_ephemeral: bool) -> Blocked {
    let theirs = if is_ephemeral { Layout::Single } else { Layout::Universal };
    match locks.iter().find(|lock| lock.path == node && !lock.layout.is_sibling()) {
        Some(lock) if lock.layout == theirs => {}
        Some(_) => blocked::warn_of_layout(node, theirs),
        None => blocked::warn_once(format!("{node} is an ephemeral node, so no lock can go below it until it is gone")),
    }
    step!("waiting for {node}");
    Blocked { path: node.into(), ahead: 1, first_node: node.into(), is_reserved: false, check_at: Moment::NEVER }
}
