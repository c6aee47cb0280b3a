//! Whether this session's wait can never end.

use std::collections::{BTreeMap, BTreeSet};

use super::inspect::{self, Contender};
use super::{Layout, queue};
use crate::zk::{self, Error, Session, SessionId};

/// Reads the queues of these paths and of all that their contenders mention, and describes the
/// cycle that this session is in, if there is one.
pub fn find(session: &mut Session, mut paths: Vec<String>) -> zk::Result<Option<String>> {
    let mut queues: BTreeMap<String, Vec<Contender>> = BTreeMap::new();
    while let Some(path) = paths.pop() {
        if queues.contains_key(&path) || zk::path::clean(&path).as_ref() != Ok(&path) {
            continue;
        }
        let queue = match inspect::contenders(session, &path) {
            Err(Error::Denied(_)) => vec![],
            queue => queue?,
        };
        paths.extend(queue.iter().flat_map(|contender| contender.owner.related.clone()));
        queues.insert(path, queue);
    }
    // A path in the `sibling` layout is a lock of its own.
    let split =
        |both: Vec<Contender>| <[Vec<_>; 2]>::from(both.into_iter().partition(|one| one.layout == Layout::Sibling));
    let mut queues: Vec<_> = queues.into_values().flat_map(split).collect();
    while let_finish(&mut queues) {}
    Ok(describe(&queues, session.id()))
}

fn blocker(queue: &[Contender], session: SessionId) -> Option<&Contender> {
    let position = queue.iter().position(|contender| contender.session == session)?;
    let modes: Vec<_> = queue[..position].iter().map(|contender| contender.mode).collect();
    queue::is_blocked(&modes, queue[position].mode).then(|| &queue[0])
}

/// Removes every contender that has all its locks and no nested run. False if there was none.
fn let_finish(queues: &mut [Vec<Contender>]) -> bool {
    let (mut holding, mut waiting) = (BTreeSet::new(), BTreeSet::new());
    let enclosing: BTreeSet<_> = queues.iter().flatten().flat_map(|nested| &nested.owner.within).collect();
    for queue in queues.iter() {
        let holders = queue::holders(&queue.iter().map(|contender| contender.mode).collect::<Vec<_>>());
        let unencumbered = queue[..holders].iter().filter(|holder| !enclosing.contains(&holder.owner.process));
        holding.extend(unencumbered.map(|holder| holder.session));
        waiting.extend(queue[holders..].iter().map(|waiter| waiter.session));
    }
    let finished = &holding - &waiting;
    queues.iter_mut().for_each(|queue| queue.retain(|contender| !finished.contains(&contender.session)));
    !finished.is_empty()
}

/// Follows the waits among those that cannot finish, from us back to us.
fn describe(queues: &[Vec<Contender>], us: SessionId) -> Option<String> {
    let (mut links, mut seen, mut waiter) = (vec![], BTreeSet::new(), us);
    let wait_of = |session| queues.iter().find_map(|queue| blocker(queue, session));
    while seen.insert(waiter) {
        let holder = wait_of(waiter)?;
        links.push(format!("waits for {}, held by {}", holder.path, holder.owner.describe()));
        // The holder either waits itself, or has a run inside its job that does.
        let inside = queues.iter().flatten().filter(|nested| nested.owner.within.contains(&holder.owner.process));
        let mut stuck: Vec<_> = [holder].into_iter().chain(inside).map(|contender| contender.session).collect();
        stuck.retain(|&session| wait_of(session).is_some());
        waiter = if stuck.contains(&us) { us } else { *stuck.first()? };
    }
    // Behind someone else's cycle we just wait: its nested run will leave.
    (waiter == us).then(|| format!("this run {}, whose job this run is part of", links.join(", which ")))
}
