//! Applying the rules of `queue` to the listings, and watching whoever is in the way.

use std::collections::BTreeSet;

use anyhow::Result;

use super::join::{Barrier, Queued};
use super::layout::Entry;
use super::{Layout, Mode, Owner, Place, inspect, queue};
use crate::exit::Status;
use crate::zk::{self, Listing, Session, SessionId, path};

#[derive(Default)]
pub struct Judge {
    /// Nodes named like contenders that turned out to be none.
    bystanders: BTreeSet<String>,
    /// The session that found them. A later one may meet the same names in a directory made anew.
    found_by: SessionId,
    has_warned: bool,
}

pub enum Ruling {
    Clear,
    Behind(Blocked),
    /// The listings are out of date.
    Changed,
}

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
        }
        let queues = places.iter().zip(&us.nodes).zip(listings);
        let queues = queues.map(|((place, nodes), (names, _))| (place, self.ahead(place, &nodes[0], names)));
        let queues: Vec<_> = queues.collect();
        // A refusal on any path comes before a wait on any other.
        for (place, ahead) in &queues {
            let Some((position, theirs)) = queue::disagreement(&modes(ahead), place.mode) else { continue };
            if !self.watch(session, place, &ahead[position..=position])? {
                return Ok(Ruling::Changed);
            }
            let message = format!("{} is in use with --limit {theirs}; all contenders must give the same", place.path);
            return Err(Status::Config.because(message));
        }
        for (place, ahead) in &queues {
            let blockers = &ahead[queue::blockers(&modes(ahead), place.mode)];
            let Some(nearest) = blockers.last() else { continue };
            if !self.watch(session, place, blockers)? {
                return Ok(Ruling::Changed);
            } else if nearest.layout != place.layout {
                self.warn_of_layout(&place.path, nearest.layout);
            }
            step!("waiting for {}", path::join(place.dir(), nearest.name));
            let first_node = path::join(place.dir(), ahead[0].name);
            return Ok(Ruling::Behind(Blocked { path: place.path.clone(), ahead: ahead.len(), first_node }));
        }
        Ok(Ruling::Clear)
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
        // In `single`, whoever has a node holds.
        let Some(own) = Entry::parse(path::name(own_node)) else { return vec![] };
        let may_contend =
            |name: &&String| self.bystanders.is_empty() || !self.bystanders.contains(&path::join(place.dir(), name));
        let mut queue = place.queue(names.iter().filter(may_contend));
        queue.retain(|entry| entry.sequence < own.sequence);
        queue
    }

    /// Whether all of these are still there and are contenders. They are then watched.
    fn watch(&mut self, session: &mut Session, place: &Place, entries: &[Entry]) -> zk::Result<bool> {
        let paths = entries.iter().map(|entry| (entry, path::join(place.dir(), entry.name)));
        // A semaphore's release wakes up to N waiters, which must not each set N watches again.
        let unwatched = paths.filter(|(_, path)| !session.is_watching(path));
        let asked: Vec<_> = unwatched.map(|(entry, path)| (entry, session.watch(&path), path)).collect();
        let mut are_all_there = true;
        for (entry, reply, path) in asked {
            let is_contender = session.wait(reply)?.map(|node| entry.is_contender(&node.stat));
            are_all_there &= is_contender == Some(true);
            self.bystanders.extend((is_contender == Some(false)).then_some(path));
        }
        Ok(are_all_there)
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
