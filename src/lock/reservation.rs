//! Reservations: places in a queue that belong to a name, and last for a stated time by ZooKeeper's clock.
//!
//! One queues as any run does, and at the head swaps its ephemeral nodes for persistent ones of the same names.
//! Those names hold its session's id, so they never come again. docs/nodes.md has the stored format.

use std::time::Duration;

use jiff::Timestamp;

use super::entry::{self, Entry};
use super::inspect::{self, Contender};
use super::layout::LockSpec;
use super::owner::{Owner, Terms};
use super::queue;
use crate::clock::Moment;
use crate::zk::{self, Access, Client, Error, Kind, Op, ignore_conflict, path};

/// A reservation that was in force when it was read.
pub struct Reservation {
    pub holder: Contender,
    /// When its time is up by this host's timer, unless it is renewed.
    pub ends: Moment,
    version: i32,
}

/// Turns our ephemeral nodes into a reservation, in one transaction.
pub fn make(zk: &mut Client, nodes: &[String], owner: &Owner) -> zk::Result<()> {
    let dir = path::parent(&nodes[0]);
    let (stat, acl) = (zk.stat(&nodes[0]), zk.acl(dir));
    // The reply to an earlier try was lost.
    if zk.wait(stat)?.ok_or(Error::Evicted)?.ephemeral_owner == 0 {
        return Ok(());
    }
    let access = Access::inherit(zk.wait(acl)?.ok_or(Error::Evicted)?, dir)?;
    let swap = |node: &String| {
        let (data, access) = (owner.to_bytes(), access.clone());
        [Op::delete(node.clone()), Op::Create { path: node.clone(), data, kind: Kind::Persistent, access }]
    };
    ignore_conflict(zk.commit(nodes.iter().flat_map(swap).collect()))?.map(drop).ok_or(Error::Evicted)
}

/// Finds the reservations that are in force on a lock, and clears those that have expired.
pub fn find_all(zk: &mut Client, lock: &str) -> zk::Result<Vec<Reservation>> {
    let names = zk::names(zk.wait(zk.children(lock))?);
    let queue = entry::in_order(names.iter().filter_map(|name| Entry::parse(name)).collect());
    let (mut found, mut still_queued) = (vec![], vec![]);
    for entry in queue.iter().filter(|entry| entry.reserver.is_some()) {
        if queue::is_blocked(&still_queued, entry.mode) {
            break;
        }
        match read_or_clear(zk, lock, entry)? {
            State::InForce(reservation) => found.push(*reservation),
            State::Queued => still_queued.push(entry.mode),
            State::Gone => {}
        }
    }
    Ok(found)
}

/// Finds the reservations of one owner.
pub fn find(zk: &mut Client, lock: &str, owner: &str) -> zk::Result<Vec<Reservation>> {
    let mut found = find_all(zk, lock)?;
    found.retain(|reservation| reservation.holder.reserved_for() == Some(owner));
    Ok(found)
}

/// Starts the time of the owner's reservation again, on new terms. False if the owner has none.
///
/// An owner who asked twice at the same instant can have two places in a lock that has several. Both are renewed.
pub fn renew(zk: &mut Client, lock: &LockSpec, terms: &Terms, note: Option<&str>) -> zk::Result<bool> {
    loop {
        let mut ops = vec![];
        for Reservation { holder, version, .. } in find(zk, &lock.path, &terms.owner)? {
            if holder.mode != lock.mode {
                let (owner, path, mode) = (&terms.owner, &lock.path, holder.mode.describe());
                return Err(Error::config(format!("'{owner}' has reserved {path} as {mode}; renew it as that")));
            }
            let note = note.map(Into::into).or(holder.owner.note.clone());
            let data = Owner { reservation: Some(terms.clone()), note, ..holder.owner.clone() }.to_bytes();
            ops.push(Op::Check { path: holder.node.clone(), version: Some(version) });
            ops.extend(nodes_of(&holder).into_iter().map(|path| Op::Set { path, data: data.clone(), version: None }));
        }
        if ops.is_empty() {
            return Ok(false);
        } else if ignore_conflict(zk.commit(ops))?.is_some() {
            return Ok(true);
        }
    }
}

/// Watches the owner's other requests for a lock, so that `Client::idle` returns when one becomes a reservation.
pub fn watch_requests(zk: &mut Client, lock: &str, owner: &str) -> zk::Result<()> {
    let (mut requests, session) = (inspect::contenders(zk, lock)?, zk.id());
    requests.retain(|other| other.reserved_for() == Some(owner) && !other.is_reservation && other.session != session);
    requests.iter().try_for_each(|request| request.watch(zk).map(drop))
}

/// Ends a reservation. A run inside it keeps the place until its job is dead.
pub fn end(zk: &mut Client, holder: &Contender) -> zk::Result<()> {
    loop {
        let deletes: Vec<_> = zk.read_all(nodes_of(holder))?.into_keys().map(Op::delete).collect();
        if deletes.is_empty() || ignore_conflict(zk.commit(deletes))?.is_some() {
            return Ok(());
        }
    }
}

/// Reads the runs that are inside a reservation, or were when it ended.
pub fn runs_inside(zk: &mut Client, holder: &Contender) -> zk::Result<Vec<Contender>> {
    let names = zk::names(zk.wait(zk.children(&holder.path))?);
    let is_inside = |entry: &Entry| entry.reserver.is_none() && Some(entry.sequence) == first_number(holder);
    let entries: Vec<_> = names.iter().filter_map(|name| Entry::parse(name)).filter(is_inside).collect();
    let nodes = zk.read_all(entries.iter().map(|entry| path::join(&holder.path, entry.name)).collect())?;
    let run = |(node, found)| Contender::new(&holder.path, node, &found, holder.layout, holder.mode);
    Ok(nodes.into_iter().map(run).collect())
}

/// Watches the reservations that a waiter must see to, and clears those that have expired. Returns their nodes and
/// when the first will expire, or None if the queue has changed.
///
/// Other libraries clear nothing, so it is not enough to watch whoever is just ahead. But one that waits to reserve
/// is a zklock, and sees to those before it.
pub(super) fn watch_ahead(zk: &mut Client, lock: &str, ahead: &[Entry]) -> zk::Result<Option<(Vec<String>, Moment)>> {
    let mut entries: Vec<_> = ahead.iter().filter(|entry| entry.reserver.is_some()).collect();
    if queue::holders(&entries.iter().map(|entry| entry.mode).collect::<Vec<_>>()) < entries.len() {
        entries.drain(..entries.len() - 1);
    }
    let (mut nodes, mut first_end) = (vec![], Moment::NEVER);
    for entry in entries {
        nodes.push(path::join(lock, entry.name));
        zk.watch(&path::join(lock, entry.name));
        match read_or_clear(zk, lock, entry)? {
            State::InForce(reservation) => first_end = first_end.min(reservation.ends),
            State::Queued => {}
            State::Gone => return Ok(None),
        }
    }
    Ok(Some((nodes, first_end)))
}

pub(super) enum State {
    /// Its nodes are still ephemeral.
    Queued,
    InForce(Box<Reservation>),
    Gone,
}

/// Reads a reservation, and clears it if its time is up or someone has deleted a part of it.
pub(super) fn read_or_clear(zk: &mut Client, lock: &str, entry: &Entry) -> zk::Result<State> {
    let paths = entry.reservation_nodes(lock);
    loop {
        let nodes = zk.wait_all(paths.iter().map(|path| zk.data(path)).collect())?;
        let there: Vec<_> = paths.iter().zip(nodes).filter_map(|(path, node)| Some((path, node?))).collect();
        let Some((path, node)) = there.first() else { return Ok(State::Gone) };
        if node.stat.ephemeral_owner != 0 {
            return Ok(State::Queued);
        }
        let holder = Contender::new(lock, (*path).clone(), node, entry.layout, entry.mode);
        let ends = match holder.expires_at {
            _ if there.len() < paths.len() => None,
            Some(expires_at) => time_left(expires_at, zk.server_time(lock)?).map(|left| Moment::now() + left),
            None => Some(Moment::NEVER),
        };
        if let Some(ends) = ends {
            return Ok(State::InForce(Box::new(Reservation { holder, ends, version: node.stat.version })));
        }
        // A renewal changes the versions, and so wins against this.
        let delete =
            |(path, node): &(&String, zk::Node)| Op::Delete { path: (*path).clone(), version: Some(node.stat.version) };
        if ignore_conflict(zk.commit(there.iter().map(delete).collect()))?.is_some() {
            step!("cleared the expired reservation {path}");
            return Ok(State::Gone);
        }
    }
}

/// Tells whether a node's name is that of a reservation, or of a run that waits to make one.
pub fn is_name(name: &str) -> bool {
    Entry::parse(name).is_some_and(|entry| entry.reserver.is_some())
}

/// Returns how long a reservation has left at a time of day; None if it has expired.
pub fn time_left(expires_at: Timestamp, now: Timestamp) -> Option<Duration> {
    (now < expires_at).then(|| expires_at.duration_since(now).unsigned_abs())
}

/// Returns the paths of a reservation's nodes.
pub(super) fn nodes_of(holder: &Contender) -> Vec<String> {
    inspect::entry_of(holder).map(|entry| entry.reservation_nodes(&holder.path)).unwrap_or_default()
}

/// Returns the sequence number of a reservation's first node, which the runs inside it share.
pub(super) fn first_number(holder: &Contender) -> Option<i64> {
    inspect::entry_of(holder)?.first_number
}
