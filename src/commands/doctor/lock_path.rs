//! Whether a path can be locked, and whether anyone could break its lock.

use super::findings::Findings;
use crate::zk::{self, Client, Error, Op, ParentAcls, Policy, Sessions, Settings, Stat, path};

/// How a client without credentials could interfere.
enum Exposure {
    /// This node's ACL, which governs the lock, lets it.
    Acl(String),
    /// This protected node is empty, and its parent's ACL lets anyone delete it.
    EmptyRoot(String),
}

/// Returns the existing node in which the lock's first node would be made.
pub fn check(findings: &mut Findings, sessions: &mut Sessions, settings: &Settings, path: &str) -> zk::Result<String> {
    let policy = Policy::within(settings.connect_timeout);
    let (dir, exposure) = sessions.retry(&policy, |zk| try_locking(zk, path)).map_err(|error| match error {
        Error::Unreachable(_) => error,
        _ => Error::config(format!("{path} cannot be locked: {error}")),
    })?;
    findings.ok(format!("{path} can be locked"));
    let risk = match exposure {
        None => {
            findings.ok(format!("the ACL of {dir} keeps strangers from breaking its locks"));
            return Ok(dir);
        }
        Some(Exposure::Acl(node)) => {
            format!(
                "anyone who can connect can take or break {path}, as {node} is open to all; put it under a root with an ACL"
            )
        }
        Some(Exposure::EmptyRoot(node)) => {
            format!("anyone who can connect can delete and replace {node} while it is empty; create {node}/.keep")
        }
    };
    // Credentials show that locks are meant to be protected. The servers may do that by turning strangers away.
    if settings.credentials.is_some() && admits_anonymous_clients(settings) {
        findings.problem(risk)
    } else {
        findings.note(risk)
    }
    Ok(dir)
}

/// Tries the lock without taking it. Returns its nearest existing directory, and how that is exposed.
fn try_locking(zk: &mut Client, lock: &str) -> zk::Result<(String, Option<Exposure>)> {
    loop {
        let (dir, stat) = nearest_existing(zk, lock)?;
        // While `--layout single` holds the path, it is a node in its parent.
        let is_held_singly = dir != lock && zk.wait(zk.stat(lock))?.is_some_and(|stat| stat.ephemeral_owner != 0);
        if zk::ignore_conflict(create_and_delete(zk, if is_held_singly { dir } else { lock }))?.is_some() {
            return Ok((dir.into(), find_exposure(zk, dir, stat)?));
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

fn find_exposure(zk: &mut Client, dir: &str, stat: Stat) -> zk::Result<Option<Exposure>> {
    let mut is_open = |node: &str| match zk.wait(zk.acl(node)) {
        Err(Error::Denied(_)) => Ok(false),
        acl => Ok::<_, Error>(acl?.is_some_and(|acl| acl.lets_anyone_change_children())),
    };
    Ok(if is_open(dir)? {
        Some(Exposure::Acl(dir.into()))
    } else if dir != "/" && stat.num_children == 0 && is_open(path::parent(dir))? {
        Some(Exposure::EmptyRoot(dir.into()))
    } else {
        None
    })
}

fn admits_anonymous_clients(settings: &Settings) -> bool {
    let anonymous = Settings { credentials: None, ..settings.clone() };
    zk::survey::visit_all(&anonymous).iter().flatten().any(|visit| visit.outcome.is_ok())
}
