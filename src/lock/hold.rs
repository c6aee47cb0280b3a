//! A lock that is ours, and how its holder learns that it no longer is.

use std::time::Duration;

use super::layout::Marker;
use super::{Layout, Owner, Place};
use crate::clock::Moment;
use crate::lease::Pace;
use crate::zk::{self, Error, Op, Session};

/// A job shorter than this costs no watches and no heartbeat.
const SETTLING: Duration = Duration::from_millis(50);

pub enum Loss {
    /// With who asked.
    Broken(Owner),
    /// With the node.
    Deleted(String),
    Session(Error),
}

pub struct Hold {
    /// Higher for each later exclusive holder.
    pub token: i64,
    places: Vec<Place>,
    nodes: Vec<String>,
    /// When to set the watches; never while they are set.
    watch_at: Moment,
    /// Whether the nodes' age would overstate the hold's.
    needs_marker: bool,
}

impl Hold {
    pub(super) fn new(places: Vec<Place>, nodes: Vec<String>, token: i64, waited: Duration) -> Self {
        Self { token, places, nodes, watch_at: Moment::now() + SETTLING, needs_marker: waited.as_secs() > 0 }
    }

    /// Keeps the session going. It returns when the lease is extended, and on an interruption.
    pub fn keep(&mut self, session: &mut Session) -> Option<Loss> {
        match self.watch_and_idle(session) {
            Ok(loss) => loss,
            Err(Error::Disconnected | Error::Interrupted) => None,
            Err(error) => Some(Loss::Session(error)),
        }
    }

    fn watch_and_idle(&mut self, session: &mut Session) -> zk::Result<Option<Loss>> {
        if self.watch_at.has_passed() {
            session.set_pace(Pace::Holding);
            session.connect(Moment::NEVER)?;
            let nodes = session.wait_all(self.nodes.iter().map(|node| session.watch(node)).collect())?;
            let is_ours =
                |node: &Option<zk::Node>| node.as_ref().is_some_and(|node| node.stat.ephemeral_owner == session.id().0);
            if let Some(gone) = nodes.iter().position(|node| !is_ours(node)) {
                return Ok(Some(Loss::Deleted(self.nodes[gone].clone())));
            }
            let request = watch_for_break(session, &self.places)?;
            self.watch_at = Moment::NEVER;
            self.mark_start(session);
            return Ok(request);
        }
        if session.idle(self.watch_at)? && self.watch_at == Moment::NEVER {
            self.watch_at = Moment::now();
        }
        Ok(None)
    }

    /// Only `list` and `metrics` depend on this, so nothing waits for it.
    fn mark_start(&mut self, session: &Session) {
        if std::mem::take(&mut self.needs_marker) {
            for place in self.places.iter().filter(|place| place.layout == Layout::Universal) {
                session.write(vec![Op::ephemeral(Marker::Held.path(place.dir(), session.id()), vec![])]);
            }
        }
    }
}

/// Watches for a request to stop, and returns it if it is there already.
pub(super) fn watch_for_break(session: &mut Session, places: &[Place]) -> zk::Result<Option<Loss>> {
    let breakable = places.iter().filter(|place| place.layout != Layout::Single);
    let requests: Vec<_> = breakable.map(|place| Marker::Stop.path(place.dir(), session.id())).collect();
    let found = session.wait_all(requests.iter().map(|request| session.watch_creation(request)).collect())?;
    for (request, _) in requests.iter().zip(found).filter(|(_, stat)| stat.is_some()) {
        if let Some(node) = session.wait(session.data(request))? {
            return Ok(Some(Loss::Broken(Owner::parse(&node.data).unwrap_or_default())));
        }
    }
    Ok(None)
}
