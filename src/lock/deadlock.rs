//! Whether this session's wait can never end, because it is part of a cycle of waits for locks and claims.

use std::collections::{BTreeMap, BTreeSet};

use super::inspect::{self, Contender};
use super::{claimant, queue};
use crate::zk::{self, Client, Error, SessionId};

/// Reads the queues of these paths and of all that their contenders mention. If this session should give way
/// to end a cycle, describes that cycle.
pub fn find(zk: &mut Client, mut paths: Vec<String>) -> zk::Result<Option<String>> {
    let (mut seen, mut queues, mut claims) = (BTreeSet::new(), vec![], vec![]);
    let unless_denied = |read| if let Err(Error::Denied(_)) = read { Ok(vec![]) } else { read };
    while let Some(path) = paths.pop() {
        if zk::path::clean(&path).as_ref() != Ok(&path) || !seen.insert(path.clone()) {
            continue;
        }
        let claim = unless_denied(claimant::queue(zk, &path))?;
        let contenders = unless_denied(inspect::contenders(zk, &path))?;
        paths.extend(claim.iter().chain(&contenders).flat_map(|contender| contender.owner.related.clone()));
        queues.extend(<[Vec<_>; 2]>::from(contenders.into_iter().partition(|one| one.layout.is_sibling())));
        claims.extend((!claim.is_empty()).then_some(claim));
    }
    claims.iter_mut().for_each(|claim| identify_claimant(&mut claim[0], &mut queues));
    queues.append(&mut claims);
    while remove_finishing(&mut queues) {}
    Ok(describe(&queues, zk.id()))
}

/// Finds out from its locks who a claimant is. One that has no node yet is put last in their queues.
fn identify_claimant(claimant: &mut Contender, queues: &mut [Vec<Contender>]) {
    if let Some(queued) = queues.iter().flatten().find(|contender| contender.session == claimant.session) {
        claimant.owner = queued.owner.clone();
        return;
    }
    for queue in queues {
        let Some(holder) = queue.first() else { continue };
        if claimant.owner.related.iter().any(|lock| lock.to_lowercase() == holder.path.to_lowercase()) {
            queue.push(Contender { mode: holder.mode, ..claimant.clone() });
        }
    }
}

/// Removes every contender that has all its locks and no nested run. False if there was none.
fn remove_finishing(queues: &mut [Vec<Contender>]) -> bool {
    let (mut holding, mut waiting) = (BTreeSet::new(), BTreeSet::new());
    let enclosing: BTreeSet<_> = queues.iter().flatten().flat_map(|nested| &nested.owner.within).collect();
    for queue in queues.iter() {
        let holders = queue::holders(&queue.iter().map(|contender| contender.mode).collect::<Vec<_>>());
        let without_nested_runs = queue[..holders].iter().filter(|holder| !enclosing.contains(&holder.owner.process));
        holding.extend(without_nested_runs.map(|holder| holder.session));
        waiting.extend(queue[holders..].iter().map(|waiter| waiter.session));
    }
    let finished = &holding - &waiting;
    queues.iter_mut().for_each(|queue| queue.retain(|contender| !finished.contains(&contender.session)));
    !finished.is_empty()
}

/// Follows the waits among those that cannot finish, from us back to us. Of the nested runs in a cycle,
/// the one that began to wait last gives way: it is sure to see the others.
fn describe(queues: &[Vec<Contender>], us: SessionId) -> Option<String> {
    let wait_of = |session| queues.iter().find_map(|queue| waiter_and_holder(queue, session));
    let (mut links, mut waiters, mut session) = (vec![], BTreeMap::new(), us);
    while !waiters.contains_key(&session) {
        let (waiter, holder) = wait_of(session)?;
        waiters.insert(session, waiter);
        links.push(format!("waits for {}, held by {}", holder.path, holder.owner.describe()));
        // The holder either waits itself, or has a run inside its job that does.
        let inside = queues.iter().flatten().filter(|nested| nested.owner.within.contains(&holder.owner.process));
        let mut stuck: Vec<_> = [holder].into_iter().chain(inside).map(|contender| contender.session).collect();
        stuck.retain(|&session| wait_of(session).is_some());
        session = if stuck.contains(&us) { us } else { *stuck.first()? };
    }
    let last_nested = waiters.values().filter(|waiter| !waiter.owner.within.is_empty()).max_by_key(|one| one.czxid)?;
    // Behind someone else's cycle we just wait: its nested run will leave.
    (session == us && last_nested.session == us)
        .then(|| format!("this run {}, whose job this run is part of", links.join(", which ")))
}

/// Returns the session's contender in the queue, if it is blocked there, and the first in that queue.
fn waiter_and_holder(queue: &[Contender], session: SessionId) -> Option<(&Contender, &Contender)> {
    let position = queue.iter().position(|contender| contender.session == session)?;
    let modes: Vec<_> = queue[..position].iter().map(|contender| contender.mode).collect();
    queue::is_blocked(&modes, queue[position].mode).then(|| (&queue[position], &queue[0]))
}
