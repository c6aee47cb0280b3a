//! Finding and watching whoever is in the way, by applying the rules of `queue` to the listings.

use std::collections::BTreeSet;

use super::blocked::{self, Blocked};
use super::entry::{self, Entry};
use super::layout::LockSpec;
use super::queue::{self, Mode};
use super::reservation::{self, State};
use crate::zk::{self, Client, Error, Listing, path};

/// The default `jute.maxbuffer`, past which Java clients cannot read a listing.
const MAX_JAVA_REPLY: usize = (1 << 20) - 1;

#[derive(Default)]
pub struct Blockers {
    /// Nodes named like contenders that turned out to be none.
    non_contenders: BTreeSet<String>,
    cached: Option<Cached>,
}

/// The blockers that the last listing showed, to avoid listing a long queue again. Never used to grant the lock.
struct Cached {
    lock: LockSpec,
    names: Vec<String>,
    /// The reservations ahead that are watched too.
    reservations: Vec<String>,
    /// The connection on which they are watched.
    connection_epoch: u64,
    blocked: Blocked,
}

pub enum FindResult {
    Clear,
    Blocked(Blocked),
    /// The listings are out of date.
    ListAgain,
}

impl Blockers {
    /// Finds the first lock on which others block our nodes, and watches them.
    pub fn find(
        &mut self,
        zk: &mut Client,
        locks: &[LockSpec],
        nodes: &[Vec<String>],
        listings: &[Listing],
    ) -> zk::Result<FindResult> {
        let queues = locks.iter().zip(nodes).zip(listings);
        let queues: Vec<_> =
            queues.map(|((lock, nodes), (names, _))| (lock, self.ahead(lock, &nodes[0], names))).collect();
        // A refusal on any path comes before a wait on any other.
        for (lock, ahead) in &queues {
            let Some((position, theirs)) = queue::disagreement(&modes(ahead), lock.mode) else { continue };
            let other = &ahead[position];
            if watch(zk, lock, std::slice::from_ref(other), &mut self.non_contenders)?.is_empty()
                || (other.reserver.is_some()
                    && matches!(reservation::read_or_clear(zk, lock.dir(), other)?, State::Gone))
            {
                return Ok(FindResult::ListAgain);
            }
            let path = &lock.path;
            return Err(Error::config(format!(
                "{path} is in use with --limit {theirs}; all contenders must give the same"
            )));
        }
        for (lock, ahead) in &queues {
            let modes = modes(ahead);
            let Some(nearest) = ahead[queue::blockers(&modes, lock.mode)].last() else { continue };
            let connection_epoch = zk.connection_epoch();
            let there = watch(zk, lock, &ahead[queue::to_watch(&modes, lock.mode)], &mut self.non_contenders)?;
            let Some(names) = names_if_blocking(lock, &there) else { return Ok(FindResult::ListAgain) };
            if nearest.layout != lock.layout {
                blocked::warn_of_layout(&lock.path, nearest.layout);
            }
            let Some((reservations, check_at)) = reservation::watch_ahead(zk, lock.dir(), ahead)? else {
                return Ok(FindResult::ListAgain);
            };
            let first_node = path::join(lock.dir(), ahead[0].name);
            let blocked = Blocked {
                path: lock.path.clone(),
                ahead: ahead.len(),
                first_node,
                is_reserved: !reservations.is_empty(),
                check_at,
            };
            self.cached =
                Some(Cached { lock: (*lock).clone(), names, reservations, connection_epoch, blocked: blocked.clone() });
            return Ok(FindResult::Blocked(blocked));
        }
        Ok(FindResult::Clear)
    }

    /// Sees whether the cached blockers still keep us waiting. A release or a reconnection wakes many
    /// waiters, whose listings of a long queue would swamp the server.
    pub fn recheck(&mut self, zk: &mut Client) -> zk::Result<Option<Blocked>> {
        self.cached.take_if(|cached| {
            cached.blocked.check_at.has_passed() || !cached.reservations.iter().all(|node| zk.is_watching(node))
        });
        let Some(cached) = &mut self.cached else { return Ok(None) };
        let (connection_epoch, lock) = (zk.connection_epoch(), &cached.lock);
        let mut there: Vec<_> = cached.names.iter().filter_map(|name| Entry::parse(name)).collect();
        if cached.connection_epoch == connection_epoch {
            there.retain(|entry| zk.is_watching(&path::join(lock.dir(), entry.name)));
        } else {
            there = watch(zk, lock, &there, &mut self.non_contenders)?;
        }
        match names_if_blocking(lock, &there) {
            Some(names) => (cached.names, cached.connection_epoch) = (names, connection_epoch),
            None => self.forget(),
        }
        Ok(self.cached.as_ref().map(|cached| cached.blocked.clone()))
    }

    pub fn forget(&mut self) {
        self.cached = None;
    }

    /// Returns the contenders before our own node.
    fn ahead<'a>(&self, lock: &LockSpec, own_node: &str, names: &'a [String]) -> Vec<Entry<'a>> {
        if names.iter().map(|name| size_of::<u32>() + name.len()).sum::<usize>() > MAX_JAVA_REPLY {
            let cure = "so Java clients cannot list or lock it without a larger jute.maxbuffer";
            blocked::warn_once(format!("the queue in {} has passed 1 MiB, {cure}", lock.dir()));
        }
        // Sequence numbers have ten digits, so most of a long queue is dropped unparsed.
        let is_earlier = |name: &&String| name.as_bytes().last_chunk::<10>() < own_node.as_bytes().last_chunk();
        let may_contend = |name: &&String| {
            self.non_contenders.is_empty() || !self.non_contenders.contains(&path::join(lock.dir(), name))
        };
        entry::queue_of(lock, names.iter().filter(is_earlier).filter(may_contend))
    }
}

/// Watches the entries, and returns those that are still there and are contenders.
fn watch<'a>(
    zk: &mut Client,
    lock: &LockSpec,
    entries: &[Entry<'a>],
    non_contenders: &mut BTreeSet<String>,
) -> zk::Result<Vec<Entry<'a>>> {
    let ask = |entry: &Entry| {
        let path = path::join(lock.dir(), entry.name);
        (!zk.is_watching(&path)).then(|| (zk.watch(&path), path))
    };
    let mut there = vec![];
    for (entry, asked) in entries.iter().zip(entries.iter().map(ask).collect::<Vec<_>>()) {
        if let Some((reply, path)) = asked {
            let Some(node) = zk.wait(reply)? else { continue };
            if !entry.is_contender(&node.stat) {
                non_contenders.insert(path);
                continue;
            }
        }
        there.push(entry.clone());
    }
    Ok(there)
}

/// Returns the entries' names, unless they leave room for us.
fn names_if_blocking(lock: &LockSpec, entries: &[Entry]) -> Option<Vec<String>> {
    let nearest = entries[queue::blockers(&modes(entries), lock.mode)].last()?;
    step!("waiting for {}", path::join(lock.dir(), nearest.name));
    Some(entries.iter().map(|entry| entry.name.to_owned()).collect())
}

fn modes(entries: &[Entry]) -> Vec<Mode> {
    entries.iter().map(|entry| entry.mode).collect()
}
