//! Joining the queues exactly once, whatever replies are lost.
//!
//! All of a run's nodes are made in one transaction. So any two runs stand in the same order wherever
//! they meet, and cannot deadlock.

use super::blocked::Blocked;
use super::entry::Entry;
use super::layout::LockSpec;
use super::nesting::LockRequest;
use super::turn::Queued;
use super::{inspect, single};
use crate::zk::{self, Access, Client, Error, Kind, Op, ParentAcls, path};

/// A parent's counter sticks or turns negative at 2³¹−1, and then gives no order.
const MAX_SEQUENCE: i64 = i32::MAX as i64 - 10_000;

/// Creates our nodes. If another node keeps us from that, watches it and returns `Blocked`.
pub fn enqueue(zk: &mut Client, request: &LockRequest) -> zk::Result<Result<Queued, Blocked>> {
    zk.retry(|zk| request.inside.iter().try_for_each(|inside| inside.enter(zk, &request.owner)))?;
    let (mut is_repeat, mut last_denial) = (false, None);
    let joined = zk.retry(|zk| {
        if std::mem::replace(&mut is_repeat, true)
            && let Some(queued) = find_own_nodes(zk, request)?
        {
            return Ok(Ok(queued));
        }
        loop {
            let refusal = match create_nodes(zk, request) {
                Err(refusal @ (Error::Exists(_) | Error::EphemeralParent(_) | Error::Denied(_))) => refusal,
                created => return created.map(Ok),
            };
            if let Some(blocked) = watch_obstacle(zk, &request.locks, refusal, &mut last_denial)? {
                return Ok(Err(blocked));
            }
        }
    })?;
    let own_nodes = joined.iter().flat_map(|queued| request.locks.iter().zip(&queued.nodes));
    for (lock, nodes) in own_nodes.filter(|(lock, _)| lock.layout.has_queue()) {
        if Entry::parse(path::name(&nodes[0])).is_none_or(|own| own.sequence > MAX_SEQUENCE) {
            return Err(counter_spent(lock));
        }
    }
    Ok(joined)
}

/// Creates the nodes and their missing parents, in one round trip if none is missing and two otherwise.
fn create_nodes(zk: &mut Client, request: &LockRequest) -> zk::Result<Queued> {
    let (id, locks, data, mut creates) = (zk.id(), &request.locks, request.owner.to_bytes(), vec![]);
    for lock in locks {
        let kind = if lock.layout.has_queue() { Kind::EphemeralSequential } else { Kind::Ephemeral };
        let create = |path| Op::Create { path, data: data.clone(), kind, access: Access::ReadOnly };
        creates.extend(lock.nodes(id).into_iter().map(create));
    }
    creates.extend(single::create_markers(locks, id));
    let mut parents = vec![];
    loop {
        let written = zk.write([&parents[..], &creates].concat());
        let listings = Queued::list(zk, locks);
        let parent_acls = ParentAcls::ask(zk, locks.iter().map(LockSpec::dir));
        match zk.wait(written) {
            Ok(written) => {
                let mut created = written.created.into_iter().skip(parents.len());
                let nodes = locks.iter().map(|lock| created.by_ref().take(lock.nodes(id).len()).collect()).collect();
                return Ok(Queued::new(request, nodes, Some(listings)));
            }
            Err(Error::NoNode(_)) => {}
            Err(Error::Exists(node)) if parents.iter().any(|op| op.path() == node) => {}
            Err(error) => return Err(error),
        }
        parents = parent_acls.create_missing(zk)?;
    }
}

/// Finds out whether a create whose reply was lost has happened.
fn find_own_nodes(zk: &mut Client, request: &LockRequest) -> zk::Result<Option<Queued>> {
    let (id, locks) = (zk.id(), &request.locks);
    let nodes = locks.iter().map(|lock| inspect::nodes_of(zk, lock, id)).collect::<zk::Result<Vec<_>>>()?;
    match nodes.iter().filter(|nodes| nodes.is_empty()).count() {
        0 => Ok(Some(Queued::new(request, nodes, None))),
        missing if missing == locks.len() => Ok(None),
        _ => Err(Error::Evicted),
    }
}

/// Watches the node that a refused create names. None if it is no longer in the way.
/// `last_denial` is the `czxid` of the node whose ACL last refused us, or zero if it had gone.
fn watch_obstacle(
    zk: &mut Client,
    locks: &[LockSpec],
    refusal: Error,
    last_denial: &mut Option<i64>,
) -> zk::Result<Option<Blocked>> {
    let (Error::Exists(node) | Error::EphemeralParent(node) | Error::Denied(node)) = &refusal else {
        return Err(refusal);
    };
    let exists = matches!(refusal, Error::Exists(_));
    if let Some(lock) =
        locks.iter().find(|lock| exists && lock.layout.has_queue() && lock.nodes(zk.id()).contains(node))
    {
        return Err(counter_spent(lock));
    }
    let stat = zk.wait(zk.watch(node))?.map(|found| found.stat);
    let (owner, czxid) = stat.map_or((0, 0), |stat| (stat.ephemeral_owner, stat.czxid));
    if owner == zk.id().0 {
        Err(Error::Evicted)
    } else if owner != 0 || (exists && stat.is_some()) {
        Ok(Some(single::blocked_by(locks, node, owner != 0)))
    } else if matches!(refusal, Error::Denied(_)) && last_denial.replace(czxid) == Some(czxid) {
        // The server checks a parent's ACL before its kind, so a `single` holder's read-only node
        // denies too. As that may just have gone, a denial counts only when it is repeated.
        Err(refusal)
    } else {
        Ok(None)
    }
}

fn counter_spent(lock: &LockSpec) -> Error {
    let dir = lock.dir();
    Error::config(format!("the sequence counter of {dir} is at its limit; delete {dir} while it is unused"))
}
