//! Finding every lock in a subtree, among other applications' nodes.

use std::collections::{BTreeSet, HashMap};

use super::inspect::{self, Contender, Survey};
use super::layout::Marker;
use super::{Client, owner};
use crate::zk::{self, Session, path};

#[derive(Default)]
pub struct Found {
    /// By path; holders first, then waiters in order.
    pub contenders: Vec<Contender>,
    pub record_dirs: Vec<String>,
    pub unreadable: BTreeSet<String>,
}

pub fn locks_below(session: &mut Session, top: &str, records_suffix: &str) -> zk::Result<Found> {
    let mut found = Found::default();
    if top != "/" {
        found.contenders = inspect::siblings(session, top, session.children(path::parent(top)))?;
    }
    let mut listed = Listed { queues: vec![], maybe_single: vec![top.to_owned()] };
    // A node that looks like a contender and is none may have locks below it, so this can take rounds.
    let mut dirs = vec![top.to_owned()];
    while !dirs.is_empty() {
        list(session, dirs, records_suffix, &mut listed, &mut found)?;
        dirs = read_queues(session, &std::mem::take(&mut listed.queues), &mut found)?;
    }
    read_singles(session, listed.maybe_single, top, &mut found)?;
    found.contenders.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

struct Listed {
    /// Directories with children named like contenders.
    queues: Vec<(String, Vec<String>)>,
    maybe_single: Vec<String>,
}

fn list(
    session: &mut Session,
    dirs: Vec<String>,
    records_suffix: &str,
    listed: &mut Listed,
    found: &mut Found,
) -> zk::Result<()> {
    let unreadable = session.list_many(dirs, |dir, children, dirs| {
        found.record_dirs.extend(dir.ends_with(records_suffix).then(|| dir.clone()));
        let others = Survey::new(&dir, &children).others;
        let below = others.iter().map(|name| path::join(&dir, name)).filter(|child| child != "/zookeeper");
        // A zklock that holds a `single` lock has a marker beside it.
        if children.iter().any(|name| Marker::is_one(name)) {
            listed.maybe_single.extend(below.clone());
        }
        dirs.extend(below);
        if others.len() < children.len() {
            listed.queues.push((dir, children));
        }
    })?;
    found.unreadable.extend(unreadable);
    Ok(())
}

/// Returns the nodes that only looked like contenders.
fn read_queues(session: &mut Session, queues: &[(String, Vec<String>)], found: &mut Found) -> zk::Result<Vec<String>> {
    let surveys: Vec<_> = queues.iter().map(|(dir, children)| Survey::new(dir, children)).collect();
    let mut nodes = HashMap::new();
    let unreadable =
        session.read_many(surveys.iter().flat_map(Survey::nodes_to_read).collect(), |path, mut node| {
            // Anyone's nodes may hold a megabyte each.
            if node.data.len() > owner::LARGEST {
                node.data = node.data[..1024].into();
            }
            nodes.insert(path, node);
        })?;
    found.unreadable.extend(unreadable);
    let mut all_lookalikes = vec![];
    for mut survey in surveys {
        survey.pass_over(&found.unreadable);
        let (contenders, lookalikes) = survey.describe(&nodes);
        found.contenders.extend(contenders);
        all_lookalikes.extend(lookalikes);
    }
    Ok(all_lookalikes)
}

/// Another program's ephemeral node is a `single` lock only to someone who names it as one.
fn read_singles(session: &mut Session, paths: Vec<String>, top: &str, found: &mut Found) -> zk::Result<()> {
    let unreadable = session.read_many(paths, |path, node| {
        let single = (node.stat.ephemeral_owner != 0).then(|| Contender::single(&path, &node));
        found.contenders.extend(single.filter(|single| single.client == Some(Client::Zklock) || path == top));
    })?;
    found.unreadable.extend(unreadable);
    Ok(())
}
