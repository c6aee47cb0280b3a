//! Taking a lock away: by asking its holder, by force, or for a zklock that died.

use std::time::Duration;

use super::inspect::{self, Contender};
use super::layout::{Entry, Marker};
use super::{Client, Layout, Owner, Place};
use crate::clock::Moment;
use crate::zk::{self, Error, Op, Session, SessionId, path, unless_overtaken};

/// How long a holder has to answer, beyond its own `--kill-after`.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub fn can_be_asked(holder: &Contender) -> bool {
    holder.client == Some(Client::Zklock)
}

/// How long the slowest of these may take to stop its job and release.
pub fn time_to_stop(holders: &[Contender]) -> Duration {
    let grace = holders.iter().map(|holder| holder.owner.kill_after_ms).max().unwrap_or_default();
    Duration::from_millis(grace.min(u32::MAX.into())) + ANSWER_TIME
}

/// Asks the holders to stop their jobs and release, and returns those that have not by `until`.
/// A request names its holder's session and ends with ours, so it cannot hit a later holder.
pub fn ask(session: &mut Session, holders: &[Contender], asker: &Owner, until: Moment) -> zk::Result<Vec<Contender>> {
    session.retry(|session| {
        loop {
            let nodes = session.wait_all(holders.iter().map(|holder| session.watch(&holder.node)).collect())?;
            let is_there = |(holder, node): (&Contender, Option<zk::Node>)| {
                (node?.stat.czxid == holder.czxid).then(|| holder.clone())
            };
            let remaining: Vec<_> = holders.iter().zip(nodes).filter_map(is_there).collect();
            if remaining.is_empty() {
                return Ok(remaining);
            }
            let request = |holder: &Contender| {
                let path = Marker::Stop.path(path::parent(&holder.node), holder.session);
                session.write(vec![Op::ephemeral(path, asker.to_bytes())])
            };
            for reply in remaining.iter().map(request).collect::<Vec<_>>() {
                unless_overtaken(session.wait(reply))?;
            }
            if !session.idle(until)? && until.has_passed() {
                return Ok(remaining);
            }
        }
    })
}

/// Deletes a holder's nodes, whatever its job is doing. False if they had gone already.
pub fn force(session: &mut Session, holder: &Contender) -> zk::Result<bool> {
    let dir = path::parent(&holder.node);
    let Some(entry) = Entry::parse(path::name(&holder.node)) else { return Ok(false) };
    let is_its =
        |name: &&String| Entry::parse(name).is_some_and(|other| other.name == entry.name || other.is_twin(&entry));
    let mut has_tried = false;
    session.retry(|session| {
        // A directory that is made anew hands out the same names again. While this node lasts, it is the same one.
        let witness = Marker::Held.path(dir, session.id());
        loop {
            unless_overtaken(session.wait(session.write(vec![Op::ephemeral(witness.clone(), vec![])])))?;
            let (stat, children) = (session.stat(&holder.node), session.children(dir));
            if session.wait(stat)?.is_none_or(|stat| stat.czxid != holder.czxid) {
                return Ok(has_tried);
            }
            let children = zk::names(session.wait(children)?);
            let mut ops = vec![Op::Check { path: witness.clone(), version: None }];
            ops.extend(children.iter().filter(is_its).map(|name| Op::delete(path::join(dir, name))));
            // If the reply is lost, the nodes may have gone by our doing.
            has_tried = true;
            match session.wait(session.write(ops)) {
                Err(Error::NoNode(_)) => has_tried = false,
                outcome => return outcome.map(|_| true),
            }
        }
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
    unless_overtaken(session.wait(session.write(ops))).map(drop)
}
