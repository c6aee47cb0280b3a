//! Taking a lock away: by asking its holder, by force, or for a zklock that died.

use std::time::Duration;

use super::entry::{Entry, Library};
use super::inspect::{self, Contender};
use super::layout::{LockSpec, Marker};
use super::owner::Owner;
use super::single;
use crate::clock::Moment;
use crate::zk::{self, Client, Op, SessionId, ignore_conflict, path};

/// How long a holder has to answer, beyond its own `--kill-after`.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub fn can_be_asked(holder: &Contender) -> bool {
    holder.library == Some(Library::Zklock)
}

/// Returns how long the slowest of these may take to stop its job and release.
pub fn time_to_stop(holders: &[Contender]) -> Duration {
    let grace = holders.iter().map(|holder| holder.owner.kill_after_ms).max().unwrap_or_default();
    Duration::from_millis(grace.min(u32::MAX.into())) + ANSWER_TIME
}

/// Asks the holders to stop their jobs and release, and returns those that have not by `until`.
/// A request names its holder's session and ends with ours, so it cannot hit a later holder.
pub fn ask(zk: &mut Client, holders: &[Contender], asker: &Owner, until: Moment) -> zk::Result<Vec<Contender>> {
    loop {
        let nodes = zk.wait_all(holders.iter().map(|holder| zk.watch(&holder.node)).collect())?;
        let is_there =
            |(holder, node): (&Contender, Option<zk::Node>)| holder.is_at(&node?.stat).then(|| holder.clone());
        let remaining: Vec<_> = holders.iter().zip(nodes).filter_map(is_there).collect();
        let request = |holder: &Contender| {
            let path = Marker::Stop.path(path::parent(&holder.node), holder.session);
            zk.write(vec![Op::ephemeral(path, asker.to_bytes())])
        };
        for reply in remaining.iter().map(request).collect::<Vec<_>>() {
            ignore_conflict(zk.wait(reply))?;
        }
        if remaining.is_empty() || (!zk.idle(until)? && until.has_passed()) {
            return Ok(remaining);
        }
    }
}

/// Watches for holders to say that their jobs needed KILL. Their markers go again as they release.
pub struct KillWatch {
    session: SessionId,
    connection_epoch: u64,
}

impl KillWatch {
    pub fn start(zk: &mut Client, holders: &[Contender]) -> zk::Result<Self> {
        let watch = Self { session: zk.id(), connection_epoch: zk.connection_epoch() };
        zk.wait_all(holders.iter().map(|holder| zk.watch_creation(&Self::marker(holder))).collect())?;
        Ok(watch)
    }

    /// Tells whether a holder that has released said so. After a broken connection that is not known.
    pub fn was_killed(&self, zk: &mut Client, holder: &Contender) -> zk::Result<bool> {
        zk.idle(Moment::now())?;
        let is_intact = (zk.id(), zk.connection_epoch()) == (self.session, self.connection_epoch);
        Ok(is_intact && !zk.is_watching(&Self::marker(holder)))
    }

    fn marker(holder: &Contender) -> String {
        Marker::Killed.path(path::parent(&holder.node), holder.session)
    }
}

/// Deletes a holder's nodes, whatever its job is doing. False if they had gone already.
pub fn force(zk: &mut Client, holder: &Contender) -> zk::Result<bool> {
    let dir = path::parent(&holder.node);
    let Some(entry) = inspect::entry_of(holder) else { return Ok(false) };
    let is_its =
        |name: &&String| Entry::parse(name).is_some_and(|other| other.name == entry.name || other.is_twin(&entry));
    zk.commit_pinned(dir, |zk| {
        let (stat, children) = (zk.stat(&holder.node), zk.children(dir));
        let is_there = zk.wait(stat)?.is_some_and(|stat| holder.is_at(&stat));
        let children = if is_there { zk::names(zk.wait(children)?) } else { vec![] };
        Ok(children.iter().filter(is_its).map(|name| Op::delete(path::join(dir, name))).collect())
    })
}

/// Deletes the nodes of a session whose zklock has died, so that nobody waits for it to expire.
pub fn clear(zk: &mut Client, lock: &LockSpec, dead: SessionId) -> zk::Result<()> {
    let marker = Marker::Held.path(lock.dir(), dead);
    let plan = |zk: &mut Client| {
        let has_marker = zk.stat(&marker);
        let mut ops: Vec<_> = inspect::nodes_of(zk, lock, dead)?.into_iter().map(Op::delete).collect();
        match (zk.wait(has_marker)?, single::check_holder(lock, dead)) {
            (Some(_), check) => ops.push(check.unwrap_or_else(|| Op::delete(marker.clone()))),
            (None, Some(_)) => ops.clear(),
            (None, None) => {}
        }
        Ok(ops)
    };
    zk.commit_pinned(lock.dir(), plan).map(drop)
}
