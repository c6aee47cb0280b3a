//! Whether a path can be locked, and whether anyone could break its lock.

use super::findings::Findings;
use crate::exit::Status;
use crate::zk::{self, Client, Error, Op, ParentAcls, Policy, Sessions, Settings, Stat, path};

/// Returns the existing node in which the lock's first node would be made.
pub fn check(findings: &mut Findings, sessions: &mut Sessions, settings: &Settings, path: &str) -> zk::Result<String> {
    let policy = Policy::within(settings.connect_timeout);
    let (dir, risk) = sessions.retry(&policy, |zk| try_locking(zk, path)).map_err(|error| match error {
        Error::Unreachable(_) => error,
        _ => Error::config(format!("{path} cannot be locked: {error}")),
    })?;
    findings.ok(format!("{path} can be locked"));
    let Some(risk) = risk else {
        findings.ok(format!("the ACL of {dir} keeps strangers from breaking its locks"));
        return Ok(dir);
    };
    // Credentials show that locks are meant to be protected. The servers may do that by turning strangers away.
    if settings.credentials.is_some() && !refuses_anonymous_clients(settings) {
        findings.problem(risk)
    } else {
        findings.note(risk)
    }
    Ok(dir)
}

/// Tries the lock without taking it. Returns its nearest existing directory, and the risk that its ACL leaves.
fn try_locking(zk: &mut Client, lock: &str) -> zk::Result<(String, Option<String>)> {
    loop {
        let (dir, stat) = nearest_existing(zk, lock)?;
        // While `--layout single` holds the path, it is a node in its parent.
        let is_held_singly = dir != lock && zk.wait(zk.stat(lock))?.is_some_and(|stat| stat.ephemeral_owner != 0);
        if zk::ignore_conflict(create_and_delete(zk, if is_held_singly { dir } else { lock }))?.is_some() {
            return Ok((dir.into(), find_risk(zk, lock, dir, stat)?));
        }
    }
}

/// Finds the nearest node at or above the path that can have children. Listing it takes the right to read.
fn nearest_existing<'a>(zk: &mut Client, lock: &'a str) -> zk::Result<(&'a str, Stat)> {
    for dir in path::lineage(lock) {
        match zk.wait(zk.children(dir))? {
            Some((_, stat)) if stat.ephemeral_owner == 0 => return Ok((dir, stat)),
            Some(_) if dir != lock => return Err(Error::EphemeralParent(dir.into())),
            _ => {}
        }
    }
    Err(Error::NoNode("/".into()))
}

/// Creates a node in `dir`, with its missing parents, and deletes them all in the same transaction. Nobody sees them.
fn create_and_delete(zk: &mut Client, dir: &str) -> zk::Result<()> {
    let mut ops = ParentAcls::ask(zk, [dir]).create_missing(zk)?;
    ops.push(Op::ephemeral(path::join(dir, &zk.pin_name()), vec![]));
    let deletes: Vec<_> = ops.iter().rev().map(|op| Op::delete(op.path().into())).collect();
    zk.commit([ops, deletes].concat()).map(drop)
}

/// Says how a client without credentials could interfere with a lock in `dir`, if it could.
fn find_risk(zk: &mut Client, lock: &str, dir: &str, stat: Stat) -> zk::Result<Option<String>> {
    let mut is_open = |node: &str| match zk.wait(zk.acl(node)) {
        Err(Error::Denied(_)) => Ok(false),
        acl => Ok::<_, Error>(acl?.is_some_and(|acl| acl.lets_anyone_change_children())),
    };
    Ok(if is_open(dir)? {
        let cure = "put it under a root with an ACL";
        Some(format!("anyone who can connect can take or break {lock}, as {dir} is open to all; {cure}"))
    } else if dir != "/" && stat.num_children == 0 && is_open(path::parent(dir))? {
        Some(format!("anyone who can connect can delete and replace {dir} while it is empty; create {dir}/.keep"))
    } else {
        None
    })
}

/// Tells whether some server says that it wants credentials, and none does without.
fn refuses_anonymous_clients(settings: &Settings) -> bool {
    let visits = zk::survey::visit_all(&Settings { credentials: None, ..settings.clone() });
    let causes: Option<Vec<_>> = visits.iter().flatten().map(|visit| visit.outcome.as_ref().err()).collect();
    causes.is_some_and(|causes| causes.iter().any(|cause| cause.lasting == Some(Status::Denied)))
}
