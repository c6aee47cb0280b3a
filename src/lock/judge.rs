//! Applying the rules of `queue` to the listings, and watching whoever is in the way.

use std::collections::BTreeSet;

use anyhow::Result;

use super::join::{Barrier, Queued};
use super::layout::Entry;
use super::{Layout, Mode, Owner, Place, inspect, queue};
use crate::exit::Status;
use crate::zk::{self, Listing, Session, SessionId, path};

/// The default `jute.maxbuffer`. zklock reads replies of any size.
const LARGEST_FOR_JAVA: usize = (1 << 20) - 1;

#[derive(Default)]
pub struct Judge {
    /// Nodes named like contenders that turned out to be none.
    bystanders: BTreeSet<String>,
    /// The session that found them. A later one may meet the same names in a directory made anew.
    found_by: SessionId,
    vigil: Option<Vigil>,
    has_warned: bool,
}

/// Whom we watched after the last listing. That can show that we must go on waiting, but never that we hold.
#[derive(Clone)]
struct Vigil {
    place: Place,
    names: Vec<String>,
    /// The session's count when the watches were set.
    breaks: u64,
    blocked: Blocked,
}

pub enum Ruling {
    Clear,
    Behind(Blocked),
    /// The listings are out of date.
    Changed,
}

#[derive(Clone)]
pub struct Blocked {
    pub path: String,
    pub ahead: usize,
    first_node: String,
}

impl Blocked {
    pub fn holder(&self, session: &mut Session) -> zk::Result<Option<Owner>> {
        let node = session.wait(session.data(&self.first_node))?;
        Ok(node.map(|node| inspect::identify(&self.first_node, &node.data).1))
    }
}

impl Judge {
    pub fn rule(
        &mut self,
        session: &mut Session,
        places: &[Place],
        us: &Queued,
        listings: &[Listing],
    ) -> Result<Ruling> {
        if std::mem::replace(&mut self.found_by, session.id()) != session.id() {
            self.bystanders.clear();
            places.iter().zip(listings).for_each(|(place, (names, _))| self.warn_if_too_long(place.dir(), names));
        }
        self.vigil = None;
        let queues = places.iter().zip(&us.nodes).zip(listings);
        let queues = queues.map(|((place, nodes), (names, _))| (place, self.ahead(place, &nodes[0], names)));
        let queues: Vec<_> = queues.collect();
        // A refusal on any path comes before a wait on any other.
        for (place, ahead) in &queues {
            let Some((position, theirs)) = queue::disagreement(&modes(ahead), place.mode) else { continue };
            if self.watch(session, place, &ahead[position..=position])?.is_empty() {
                return Ok(Ruling::Changed);
            }
            let message = format!("{} is in use with --limit {theirs}; all contenders must give the same", place.path);
            return Err(Status::Config.because(message));
        }
        for (place, ahead) in &queues {
            let modes = modes(ahead);
            let Some(nearest) = ahead[queue::blockers(&modes, place.mode)].last() else { continue };
            let there = self.watch(session, place, &ahead[queue::to_watch(&modes, place.mode)])?;
            let first_node = path::join(place.dir(), ahead[0].name);
            let blocked = Blocked { path: place.path.clone(), ahead: ahead.len(), first_node };
            let Some(blocked) = self.keep_vigil(session, place, &there, blocked) else { return Ok(Ruling::Changed) };
            if nearest.layout != place.layout {
                self.warn_of_layout(&place.path, nearest.layout);
            }
            return Ok(Ruling::Behind(blocked));
        }
        Ok(Ruling::Clear)
    }

    /// After a release or a reconnection: whether those that we watched still keep us waiting. Each of these
    /// wakes many waiters, whose listings of a long queue would swamp the server.
    pub fn recall(&mut self, session: &mut Session) -> zk::Result<Option<Blocked>> {
        let Some(vigil) = self.vigil.clone().filter(|_| self.found_by == session.id()) else { return Ok(None) };
        let mut there: Vec<_> = vigil.names.iter().filter_map(|name| Entry::parse(name)).collect();
        if vigil.breaks == session.breaks() {
            there.retain(|entry| session.is_watching(&path::join(vigil.place.dir(), entry.name)));
        } else {
            there = self.watch(session, &vigil.place, &there)?;
        }
        Ok(self.keep_vigil(session, &vigil.place, &there, vigil.blocked))
    }

    pub fn forget(&mut self) {
        self.vigil = None;
    }

    /// None if those that are there leave room for us.
    fn keep_vigil(&mut self, session: &Session, place: &Place, there: &[Entry], blocked: Blocked) -> Option<Blocked> {
        self.vigil = None;
        let nearest = there[queue::blockers(&modes(there), place.mode)].last()?;
        step!("waiting for {}", path::join(place.dir(), nearest.name));
        let names = there.iter().map(|entry| entry.name.to_owned()).collect();
        self.vigil = Some(Vigil { place: place.clone(), names, breaks: session.breaks(), blocked: blocked.clone() });
        Some(blocked)
    }

    /// Says why we cannot join, unless the barrier is just a `single` holder like us.
    pub fn explain(&mut self, places: &[Place], Barrier { node, is_ephemeral }: Barrier) -> Blocked {
        let theirs = if is_ephemeral { Layout::Single } else { Layout::Universal };
        match places.iter().find(|place| place.path == node && place.layout != Layout::Sibling) {
            Some(place) if place.layout == theirs => {}
            Some(_) => self.warn_of_layout(&node, theirs),
            None => self.warn_once(format!("{node} is an ephemeral node, so no lock can go below it until it is gone")),
        }
        step!("waiting for {node}");
        Blocked { path: node.clone(), ahead: 1, first_node: node }
    }

    fn ahead<'a>(&self, place: &Place, own_node: &str, names: &'a [String]) -> Vec<Entry<'a>> {
        // Sequence numbers have ten digits, so most of a long queue is dropped unparsed. `single` has no queue.
        let is_earlier = |name: &&String| name.as_bytes().last_chunk::<10>() < own_node.as_bytes().last_chunk();
        let may_contend =
            |name: &&String| self.bystanders.is_empty() || !self.bystanders.contains(&path::join(place.dir(), name));
        place.queue(names.iter().filter(is_earlier).filter(may_contend))
    }

    /// Those of the entries that are still there and are contenders. They are then watched.
    fn watch<'a>(&mut self, session: &mut Session, place: &Place, entries: &[Entry<'a>]) -> zk::Result<Vec<Entry<'a>>> {
        let ask = |entry: &Entry| {
            let path = path::join(place.dir(), entry.name);
            (!session.is_watching(&path)).then(|| (session.watch(&path), path))
        };
        let mut there = vec![];
        for (entry, asked) in entries.iter().zip(entries.iter().map(ask).collect::<Vec<_>>()) {
            if let Some((reply, path)) = asked {
                let Some(node) = session.wait(reply)? else { continue };
                if !entry.is_contender(&node.stat) {
                    self.bystanders.insert(path);
                    continue;
                }
            }
            there.push(entry.clone());
        }
        Ok(there)
    }

    fn warn_if_too_long(&mut self, dir: &str, names: &[String]) {
        if names.iter().map(|name| size_of::<u32>() + name.len()).sum::<usize>() > LARGEST_FOR_JAVA {
            self.warn_once(format!(
                "the queue in {dir} has passed 1 MiB, so Java clients cannot list or lock it without a larger jute.maxbuffer"
            ));
        }
    }

    fn warn_of_layout(&mut self, path: &str, theirs: Layout) {
        let theirs = theirs.name();
        self.warn_once(format!(
            "waiting for a contender of another layout on {path}; with --layout {theirs} it would wait for us too"
        ));
    }

    fn warn_once(&mut self, message: String) {
        if !std::mem::replace(&mut self.has_warned, true) {
            warn!("{message}");
        }
    }
}

fn modes(entries: &[Entry]) -> Vec<Mode> {
    entries.iter().map(|entry| entry.mode).collect()
}
