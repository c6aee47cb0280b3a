//! The one acquire loop, for every kind and layout.

use std::collections::BTreeSet;

use anyhow::Result;

use super::layout::{Entry, Marker};
use super::{Hold, Layout, Loss, Owner, Place, hold, inspect, queue};
use crate::clock::Moment;
use crate::exit::Status;
use crate::zk::{self, Access, Ancestry, Error, Kind, Op, Session, SessionId, path};

/// A parent's counter sticks or turns negative at 2³¹−1, and then gives no order.
const LAST_SEQUENCE: i64 = i32::MAX as i64 - 10_000;

pub enum Turn {
    Mine(Hold),
    /// A watch is set on whatever is in the way.
    Behind(Blocked),
    /// Asked to stop while holding some paths and waiting for another.
    Lost(Loss),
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

/// A place in the queue of each path, all taken in one transaction. So any two tickets stand in
/// the same order wherever they meet, and cannot deadlock.
pub struct Ticket {
    places: Vec<Place>,
    owner: Vec<u8>,
    standing: Standing,
    /// Nodes named like contenders that turned out to be none.
    bystanders: BTreeSet<String>,
    has_warned_of_layout: bool,
}

enum Standing {
    Outside,
    /// The reply to our create has not been seen.
    Unsure(SessionId),
    Queued(Queued),
}

struct Queued {
    session: SessionId,
    since: Moment,
    /// Our nodes, for each place.
    nodes: Vec<Vec<String>>,
    /// Each directory's `czxid`. Sequence numbers start again in a directory that was made anew.
    dirs: Vec<i64>,
}

type Listings = Vec<Option<zk::Listing>>;

impl Ticket {
    pub fn new(places: Vec<Place>, owner: &Owner) -> Self {
        let (standing, bystanders) = (Standing::Outside, BTreeSet::new());
        Self { places, owner: owner.to_bytes(), standing, bystanders, has_warned_of_layout: false }
    }

    /// Joins the queues if need be, and sees whose turn it is. It may be called again after any error.
    pub fn advance(&mut self, session: &mut Session) -> Result<Turn> {
        loop {
            let listings = match &self.standing {
                Standing::Queued(queued) if queued.session == session.id() => session.wait_all(self.list(session))?,
                Standing::Unsure(id) if *id == session.id() => {
                    self.recover(session)?;
                    continue;
                }
                _ => match self.join(session) {
                    Ok(listings) => listings,
                    Err(Error::Exists(node) | Error::EphemeralParent(node)) => match self.await_node(session, node)? {
                        Some(blocked) => return Ok(Turn::Behind(blocked)),
                        None => continue,
                    },
                    Err(error) => return Err(error.into()),
                },
            };
            if let Some(turn) = self.judge(session, listings)? {
                return Ok(turn);
            }
        }
    }

    fn list(&self, session: &Session) -> Vec<zk::Reply<Option<zk::Listing>>> {
        self.places.iter().map(|place| session.children(place.dir())).collect()
    }

    /// One round trip where the parents exist, and two where they do not.
    fn join(&mut self, session: &mut Session) -> zk::Result<Listings> {
        let (id, mut parents) = (session.id(), vec![]);
        let (creates, counts) = self.creates(id);
        loop {
            self.standing = Standing::Unsure(id);
            let made = session.write([&parents[..], &creates].concat());
            let listings = self.list(session);
            let ancestry = Ancestry::ask(session, self.places.iter().map(Place::dir));
            match session.wait(made) {
                Ok(made) => {
                    let mut created = made.created.into_iter().skip(parents.len());
                    self.enter(id, counts.iter().map(|&count| created.by_ref().take(count).collect()).collect());
                    return session.wait_all(listings);
                }
                Err(Error::NoNode(_)) => parents = ancestry.missing_parents(session)?,
                Err(Error::Exists(node)) if parents.iter().any(|op| op.path() == node) => {
                    parents = ancestry.missing_parents(session)?;
                }
                Err(refusal @ (Error::Exists(_) | Error::EphemeralParent(_))) => {
                    self.standing = Standing::Outside;
                    return Err(refusal);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The operations that enqueue us, and how many of them make each place's nodes.
    fn creates(&self, id: SessionId) -> (Vec<Op>, Vec<usize>) {
        let (mut ops, mut counts, mut witnesses) = (vec![], vec![], BTreeSet::new());
        for place in &self.places {
            let kind = if place.layout == Layout::Single { Kind::Ephemeral } else { Kind::EphemeralSequential };
            let create = |path| Op::Create { path, data: self.owner.clone(), kind, access: Access::ReadOnly };
            let nodes = place.nodes(id);
            counts.push(nodes.len());
            ops.extend(nodes.into_iter().map(create));
            witnesses.extend((place.layout == Layout::Single).then(|| Marker::Held.path(place.dir(), id)));
        }
        // Every `single` holder's node has the same name. This one lets a guard delete only its own.
        ops.extend(witnesses.into_iter().map(|witness| Op::ephemeral(witness, vec![])));
        (ops, counts)
    }

    fn enter(&mut self, session: SessionId, nodes: Vec<Vec<String>>) {
        step!("queued as {}", nodes.concat().join(" "));
        self.standing = Standing::Queued(Queued { session, since: Moment::now(), nodes, dirs: vec![] });
    }

    fn recover(&mut self, session: &mut Session) -> zk::Result<()> {
        let id = session.id();
        let nodes = self.places.iter().map(|place| inspect::nodes_of(session, place, id));
        let nodes = nodes.collect::<zk::Result<Vec<_>>>()?;
        if nodes.iter().all(Vec::is_empty) {
            self.standing = Standing::Outside;
        } else {
            self.enter(id, nodes);
        }
        Ok(())
    }

    /// Watches a `single` lock that kept us from joining. None if it has gone since.
    fn await_node(&mut self, session: &mut Session, node: String) -> Result<Option<Blocked>> {
        let Some(found) = session.wait(session.watch(&node))? else {
            let is_sequential = |place: &&Place| place.layout != Layout::Single;
            return match self
                .places
                .iter()
                .filter(is_sequential)
                .find(|place| place.nodes(session.id()).contains(&node))
            {
                Some(place) => Err(counter_spent(place)),
                None => Ok(None),
            };
        };
        let is_ephemeral = found.stat.ephemeral_owner != 0;
        if (self.places[0].layout == Layout::Single) != is_ephemeral {
            self.warn_of_layout(&node, if is_ephemeral { Layout::Single } else { Layout::Universal });
        }
        Ok(Some(Blocked { path: node.clone(), ahead: 1, first_node: node }))
    }

    /// None if things changed while we looked.
    fn judge(&mut self, session: &mut Session, listings: Listings) -> Result<Option<Turn>> {
        let Standing::Queued(queued) = &mut self.standing else { unreachable!("only the queued judge") };
        let listings: Vec<_> = listings.into_iter().flatten().collect();
        let dirs: Vec<_> = listings.iter().map(|(_, stat)| stat.czxid).collect();
        if queued.dirs.is_empty() {
            queued.dirs = dirs.clone();
        }
        let is_listed = |(nodes, (names, _)): (&Vec<String>, &zk::Listing)| {
            !nodes.is_empty() && nodes.iter().all(|node| names.iter().any(|name| name == path::name(node)))
        };
        if dirs.len() < self.places.len() || dirs != queued.dirs || !queued.nodes.iter().zip(&listings).all(is_listed) {
            step!("our node was deleted");
            session.close(Moment::NEVER)?;
            return Err(Error::Expired.into());
        }

        let (nodes, since) = (queued.nodes.clone(), queued.since);
        for (index, (names, _)) in listings.iter().enumerate() {
            let place = self.places[index].clone();
            let ahead = self.ahead(&place, &nodes[index][0], names)?;
            let modes: Vec<_> = ahead.iter().map(|entry| entry.mode).collect();
            if let Some(theirs) = queue::disagreement(&modes, place.mode) {
                let message =
                    format!("{} is in use with --limit {theirs}; all contenders must give the same", place.path);
                return Err(Status::Config.because(message));
            }
            let blockers = &ahead[queue::blockers(&modes, place.mode)];
            if blockers.is_empty() {
                continue;
            } else if !self.watch(session, &place, blockers)? {
                return Ok(None);
            } else if let Some(loss) = self.watch_for_break(session)? {
                return Ok(Some(Turn::Lost(loss)));
            }
            let first_node = path::join(place.dir(), ahead[0].name);
            return Ok(Some(Turn::Behind(Blocked { path: place.path, ahead: ahead.len(), first_node })));
        }
        // The last change to these directories came after every earlier holder's listing.
        let token = listings.iter().map(|(_, stat)| stat.pzxid).max().unwrap_or_default();
        Ok(Some(Turn::Mine(Hold::new(self.places.clone(), nodes.concat(), token, Moment::now() - since))))
    }

    fn ahead<'a>(&self, place: &Place, own_node: &str, names: &'a [String]) -> Result<Vec<Entry<'a>>> {
        if place.layout == Layout::Single {
            return Ok(vec![]);
        }
        let own = Entry::parse(path::name(own_node)).filter(|own| own.sequence <= LAST_SEQUENCE);
        let own = own.ok_or_else(|| counter_spent(place))?;
        let is_bystander =
            |entry: &Entry| entry.client.is_none() && self.bystanders.contains(&path::join(place.dir(), entry.name));
        let mut queue = place.queue(names);
        queue.retain(|entry| entry.sequence < own.sequence && !is_bystander(entry));
        Ok(queue)
    }

    /// Whether all the blockers are still there, and now watched.
    fn watch(&mut self, session: &mut Session, place: &Place, blockers: &[Entry]) -> zk::Result<bool> {
        let paths: Vec<_> = blockers.iter().map(|entry| path::join(place.dir(), entry.name)).collect();
        let replies: Vec<_> = paths.iter().map(|path| session.watch(path)).collect();
        for ((entry, path), reply) in blockers.iter().zip(paths).zip(replies) {
            let Some(node) = session.wait(reply)? else { return Ok(false) };
            if entry.client.is_none() && !entry.is_contender(&node.stat) {
                self.bystanders.insert(path);
                return Ok(false);
            } else if entry.layout != place.layout {
                self.warn_of_layout(&place.path, entry.layout);
            }
            step!("waiting for {path}");
        }
        Ok(true)
    }

    fn watch_for_break(&self, session: &mut Session) -> zk::Result<Option<Loss>> {
        if self.places.len() == 1 { Ok(None) } else { hold::watch_for_break(session, &self.places) }
    }

    fn warn_of_layout(&mut self, path: &str, theirs: Layout) {
        if !std::mem::replace(&mut self.has_warned_of_layout, true) {
            warn!(
                "waiting for a contender of another layout on {path}; with --layout {} it would wait for us too",
                theirs.name()
            );
        }
    }
}

fn counter_spent(place: &Place) -> anyhow::Error {
    let dir = place.dir();
    Status::Config.because(format!("the sequence counter of {dir} is at its limit; delete {dir} while it is unused"))
}
