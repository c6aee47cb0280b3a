//! Getting into the queues exactly once, whatever replies are lost, and seeing that we are still there.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::layout::{Entry, Marker};
use super::{Layout, Owner, Place, inspect};
use crate::clock::Moment;
use crate::exit::Status;
use crate::zk::{self, Access, Ancestry, Error, Kind, Listing, Op, Session, SessionId, path};

/// A parent's counter sticks or turns negative at 2³¹−1, and then gives no order.
const LAST_SEQUENCE: i64 = i32::MAX as i64 - 10_000;

pub struct Entrant {
    owner: Vec<u8>,
    standing: Standing,
    /// The `czxid` of the node whose ACL last refused us, or zero if it had gone.
    denied_by: Option<i64>,
}

enum Standing {
    Outside,
    /// The reply to our create has not been seen.
    Unsure(SessionId),
    Queued(Queued),
}

pub struct Queued {
    session: SessionId,
    pub since: Moment,
    /// Our nodes, for each place.
    pub nodes: Vec<Vec<String>>,
    /// Each directory's `czxid`. Sequence numbers start again in a directory that was made anew.
    dirs: Vec<i64>,
}

pub enum View<'a> {
    /// With each place's directory, which lists our nodes.
    Queued(&'a Queued, Vec<Listing>),
    Barred(Barrier),
    /// Look again.
    Changed,
}

/// A watched node that keeps us from joining: one that we would create, or an ephemeral one above it.
pub struct Barrier {
    pub node: String,
    pub is_ephemeral: bool,
}

enum Attempt {
    Joined(Vec<Option<Listing>>),
    Refused(Error),
}

impl Entrant {
    pub fn new(owner: &Owner) -> Self {
        Self { owner: owner.to_bytes(), standing: Standing::Outside, denied_by: None }
    }

    /// Joins if need be, and lists the queues.
    pub fn look(&mut self, session: &mut Session, places: &[Place]) -> Result<View<'_>> {
        let listings = match &self.standing {
            Standing::Queued(queued) if queued.session == session.id() => session.wait_all(list(session, places))?,
            Standing::Unsure(id) if *id == session.id() => {
                self.recover(session, places)?;
                return Ok(View::Changed);
            }
            _ => match self.join(session, places)? {
                Attempt::Joined(listings) => listings,
                Attempt::Refused(refusal) => return self.examine(session, places, refusal),
            },
        };
        let Standing::Queued(queued) = &mut self.standing else { unreachable!("only the queued have listings") };
        let listings: Vec<_> = listings.into_iter().flatten().collect();
        if !queued.is_intact(&listings) {
            return Err(start_afresh(session));
        }
        for (place, nodes) in places.iter().zip(&queued.nodes).filter(|(place, _)| place.layout != Layout::Single) {
            if Entry::parse(path::name(&nodes[0])).is_none_or(|own| own.sequence > LAST_SEQUENCE) {
                return Err(counter_spent(place));
            }
        }
        Ok(View::Queued(queued, listings))
    }

    /// One round trip where the parents exist, and two where they do not.
    fn join(&mut self, session: &mut Session, places: &[Place]) -> zk::Result<Attempt> {
        let (id, mut parents) = (session.id(), vec![]);
        let (creates, counts) = self.creates(id, places);
        loop {
            self.standing = Standing::Unsure(id);
            let made = session.write([&parents[..], &creates].concat());
            let listings = list(session, places);
            let ancestry = Ancestry::ask(session, places.iter().map(Place::dir));
            match session.wait(made) {
                Ok(made) => {
                    let mut created = made.created.into_iter().skip(parents.len());
                    self.enter(id, counts.iter().map(|&count| created.by_ref().take(count).collect()).collect());
                    return session.wait_all(listings).map(Attempt::Joined);
                }
                Err(Error::NoNode(_)) => parents = ancestry.missing_parents(session)?,
                Err(Error::Exists(node)) if parents.iter().any(|op| op.path() == node) => {
                    parents = ancestry.missing_parents(session)?;
                }
                Err(refusal @ (Error::Exists(_) | Error::EphemeralParent(_) | Error::Denied(_))) => {
                    self.standing = Standing::Outside;
                    return Ok(Attempt::Refused(refusal));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// The operations that enqueue us, and how many of them make each place's nodes.
    fn creates(&self, id: SessionId, places: &[Place]) -> (Vec<Op>, Vec<usize>) {
        let (mut ops, mut counts, mut witnesses) = (vec![], vec![], BTreeSet::new());
        for place in places {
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

    fn recover(&mut self, session: &mut Session, places: &[Place]) -> zk::Result<()> {
        let id = session.id();
        let nodes = places.iter().map(|place| inspect::nodes_of(session, place, id));
        let nodes = nodes.collect::<zk::Result<Vec<_>>>()?;
        if nodes.iter().all(Vec::is_empty) {
            self.standing = Standing::Outside;
        } else {
            self.enter(id, nodes);
        }
        Ok(())
    }

    /// Watches the node that a refusal names, and sees whether it is still in the way.
    fn examine(&mut self, session: &mut Session, places: &[Place], refusal: Error) -> Result<View<'static>> {
        let (Error::Exists(node) | Error::EphemeralParent(node) | Error::Denied(node)) = &refusal else {
            return Err(refusal.into());
        };
        let is_numbered = |place: &&Place| place.layout != Layout::Single && place.nodes(session.id()).contains(node);
        if let Some(place) = places.iter().find(is_numbered).filter(|_| matches!(refusal, Error::Exists(_))) {
            return Err(counter_spent(place));
        }
        let stat = session.wait(session.watch(node))?.map(|found| found.stat);
        let (owner, czxid) = stat.map_or((0, 0), |stat| (stat.ephemeral_owner, stat.czxid));
        if owner == session.id().0 {
            return Err(start_afresh(session));
        } else if owner != 0 || (stat.is_some() && matches!(refusal, Error::Exists(_))) {
            self.denied_by = None;
            return Ok(View::Barred(Barrier { node: node.clone(), is_ephemeral: owner != 0 }));
        }
        // The server checks a parent's ACL before its kind, so a `single` holder's read-only node
        // denies too. As that may just have gone, a denial counts only when it is repeated.
        if matches!(refusal, Error::Denied(_)) && self.denied_by.replace(czxid) == Some(czxid) {
            return Err(refusal.into());
        }
        Ok(View::Changed)
    }
}

impl Queued {
    fn is_intact(&mut self, listings: &[Listing]) -> bool {
        let dirs: Vec<_> = listings.iter().map(|(_, stat)| stat.czxid).collect();
        if self.dirs.is_empty() {
            self.dirs = dirs.clone();
        }
        let is_listed = |(nodes, (names, _)): (&Vec<String>, &Listing)| {
            !nodes.is_empty() && nodes.iter().all(|node| names.iter().any(|name| name == path::name(node)))
        };
        dirs.len() == self.nodes.len() && dirs == self.dirs && self.nodes.iter().zip(listings).all(is_listed)
    }
}

fn list(session: &Session, places: &[Place]) -> Vec<zk::Reply<Option<Listing>>> {
    places.iter().map(|place| session.children(place.dir())).collect()
}

/// Someone has deleted a node of ours. Closing the session removes the rest, and a new one queues again.
fn start_afresh(session: &mut Session) -> anyhow::Error {
    step!("our node was deleted");
    // Briefly, as closing heeds neither signals nor -w. Unclosed, the session expires.
    let _ = session.close(Moment::now() + Duration::from_millis(400));
    Error::Expired.into()
}

fn counter_spent(place: &Place) -> anyhow::Error {
    let dir = place.dir();
    Status::Config.because(format!("the sequence counter of {dir} is at its limit; delete {dir} while it is unused"))
}
