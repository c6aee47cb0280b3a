//! A lock that is ours, and how its holder learns that it no longer is.

use std::collections::BTreeSet;
use std::time::Duration;

use super::inside::{self, Inside};
use super::layout::{LockSpec, Marker};
use super::loss::Loss;
use super::owner::Owner;
use crate::clock::Moment;
use crate::lease::Pace;
use crate::zk::{self, Client, Error, Node, Op, path};

/// A job shorter than this costs no watches and no heartbeat.
const WATCH_DELAY: Duration = Duration::from_millis(50);

pub struct Hold {
    /// The fencing token, which is higher for each later exclusive holder.
    pub token: i64,
    locks: Vec<LockSpec>,
    pub nodes: Vec<String>,
    inside: Vec<Inside>,
    earliest_watch: Moment,
    /// When to set the watches again.
    watch_at: Moment,
    /// Whether the nodes' age would overstate the hold's.
    needs_marker: bool,
}

impl Hold {
    pub(super) fn new(
        locks: Vec<LockSpec>,
        nodes: Vec<String>,
        inside: Vec<Inside>,
        token: i64,
        queued: Moment,
    ) -> Self {
        let (watch_at, needs_marker) = (Moment::now() + WATCH_DELAY, (Moment::now() - queued).as_secs() > 0);
        Self { token, locks, nodes, inside, earliest_watch: watch_at, watch_at, needs_marker }
    }

    /// Keeps the session going and watches for a loss. It returns when the lease is extended, and when interrupted.
    pub fn keep(&mut self, zk: &mut Client) -> Option<Loss> {
        let kept = if self.watch_at.has_passed() {
            zk.set_pace(Pace::Holding);
            zk.keep_retrying(|zk| self.watch(zk))
        } else {
            self.idle(zk)
        };
        kept.unwrap_or_else(|error| (error != Error::Interrupted).then_some(Loss::Session(error)))
    }

    /// Tells whoever broke the lock that the job needed KILL. Nothing waits for this.
    pub fn announce_kill(&self, zk: &Client) {
        for dir in self.nodes.iter().map(|node| path::parent(node)).collect::<BTreeSet<_>>() {
            zk.write(vec![Op::ephemeral(Marker::Killed.path(dir, zk.id()), vec![])]);
        }
    }

    fn idle(&mut self, zk: &mut Client) -> zk::Result<Option<Loss>> {
        if zk.idle(self.watch_at)? {
            self.watch_at = self.earliest_watch;
        }
        Ok(None)
    }

    /// Watches our nodes and the requests to stop, and returns a loss that has happened already.
    fn watch(&mut self, zk: &mut Client) -> zk::Result<Option<Loss>> {
        let nodes = zk.wait_all(self.nodes.iter().map(|node| zk.watch(node)).collect())?;
        let is_ours = |node: &Option<Node>| node.as_ref().is_some_and(|node| node.stat.ephemeral_owner == zk.id().0);
        if let Some(gone) = nodes.iter().position(|node| !is_ours(node)) {
            return Ok(Some(Loss::Deleted(self.nodes[gone].clone())));
        }
        let request = watch_for_break(zk, &self.locks)?;
        let end = inside::watch_all(zk, &mut self.inside)?;
        // The job is told once, and then has its grace.
        self.inside.retain(|_| end.is_none());
        self.watch_at = inside::first_end(&self.inside);
        if std::mem::take(&mut self.needs_marker) {
            // Only `list` and `metrics` depend on this, so nothing waits for it.
            for lock in self.locks.iter().filter(|lock| lock.layout.is_own()) {
                zk.write(vec![Op::ephemeral(Marker::Held.path(lock.dir(), zk.id()), vec![])]);
            }
        }
        Ok(request.or(end))
    }
}

/// Watches for a request to stop, and returns it if it is there already.
pub(super) fn watch_for_break(zk: &mut Client, locks: &[LockSpec]) -> zk::Result<Option<Loss>> {
    let breakable = locks.iter().filter(|lock| lock.layout.has_queue());
    let requests: Vec<_> = breakable.map(|lock| Marker::Stop.path(lock.dir(), zk.id())).collect();
    let found = zk.wait_all(requests.iter().map(|request| zk.watch_creation(request)).collect())?;
    for (request, _) in requests.iter().zip(found).filter(|(_, stat)| stat.is_some()) {
        if let Some(node) = zk.wait(zk.data(request))? {
            return Ok(Some(Loss::Broken(Owner::parse(&node.data).unwrap_or_default().into())));
        }
    }
    Ok(None)
}
