//! Taking a lock away: by asking its holder, by force, or for a zklock that died.

use std::time::Duration;

use super::inspect::{self, Contender};
use super::layout::{Entry, Marker};
use super::{Client, Layout, Owner, Place};
use crate::clock::Moment;
use crate::zk::{self, Error, Op, Session, SessionId, path};

/// How long a holder has to answer, beyond its own `--kill-after`.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub fn can_be_asked(holder: &Contender) -> bool {
    holder.client == Some(Client::Zklock)
}

/// Asks the holders to stop their jobs and release, and returns those that have not done so in time.
/// A request names its holder's session and ends with ours, so it cannot hit a later holder.
pub fn ask(session: &mut Session, holders: &[Contender], asker: &Owner) -> zk::Result<Vec<Contender>> {
    let grace = holders.iter().map(|holder| holder.owner.kill_after_ms).max().unwrap_or_default();
    let deadline = Moment::now() + Duration::from_millis(grace.min(u32::MAX.into())) + ANSWER_TIME;
    session.retry(|session| {
        loop {
            let mut remaining = vec![];
            for holder in holders {
                if session.wait(session.watch(&holder.node))?.is_some_and(|node| node.stat.czxid == holder.czxid) {
                    let request = Marker::Stop.path(path::parent(&holder.node), holder.session);
                    tolerate_race(session.wait(session.write(vec![Op::ephemeral(request, asker.to_bytes())])))?;
                    remaining.push(holder.clone());
                }
            }
            if remaining.is_empty() || deadline.has_passed() {
                return Ok(remaining);
            }
            session.idle(deadline)?;
        }
    })
}

/// Deletes a holder's nodes, whatever its job is doing.
pub fn force(session: &mut Session, holder: &Contender) -> zk::Result<()> {
    let dir = path::parent(&holder.node);
    let Some(entry) = Entry::parse(path::name(&holder.node)) else { return Ok(()) };
    session.retry(|session| {
        let (stat, children) = (session.stat(&holder.node), session.children(dir));
        if session.wait(stat)?.is_none_or(|stat| stat.czxid != holder.czxid) {
            return Ok(());
        }
        let children = session.wait(children)?.map(|(children, _)| children).unwrap_or_default();
        let is_its =
            |name: &&String| Entry::parse(name).is_some_and(|other| other.name == entry.name || other.is_twin(&entry));
        let deletes = children.iter().filter(is_its).map(|name| Op::delete(path::join(dir, name))).collect();
        tolerate_race(session.wait(session.write(deletes)))
    })
}

/// Deletes the nodes of a session whose zklock has died, so that nobody waits for it to expire.
pub fn clear(session: &mut Session, place: &Place, dead: SessionId) -> zk::Result<()> {
    let marker = Marker::Held.path(place.dir(), dead);
    let mut ops: Vec<_> = inspect::nodes_of(session, place, dead)?.into_iter().map(Op::delete).collect();
    if place.layout == Layout::Single {
        // Should the session expire first, the name may be another holder's by now.
        ops.insert(0, Op::Check { path: marker, version: None });
    } else {
        session.write(vec![Op::delete(marker)]);
    }
    tolerate_race(session.wait(session.write(ops)))
}

fn tolerate_race<T>(outcome: zk::Result<T>) -> zk::Result<()> {
    match outcome {
        Ok(_) | Err(Error::NoNode(_) | Error::Exists(_)) => Ok(()),
        Err(error) => Err(error),
    }
}
