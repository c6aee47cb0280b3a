//! Finding every lock in a subtree, among other applications' nodes.

use std::collections::{BTreeSet, HashMap};

use super::entry::Library;
use super::inspect::{self, Contender, Queues};
use super::layout::Marker;
use super::owner;
use crate::zk::{self, Client, path};

/// How many directories have their raw nodes in memory at a time.
const DIRS_PER_BATCH: usize = 1024;

#[derive(Default)]
pub struct Found {
    /// The contenders by path: holders first, then waiters in order.
    pub contenders: Vec<Contender>,
    pub record_dirs: Vec<String>,
    pub unreadable: BTreeSet<String>,
    /// The directories with children named like contenders, until those are read.
    queues: Vec<(String, Vec<String>)>,
    maybe_single: Vec<String>,
}

/// Finds the locks at or below `top`, and the directories whose names end in `records_suffix`.
pub fn locks_below(zk: &mut Client, top: &str, records_suffix: &str) -> zk::Result<Found> {
    let mut found = Found { maybe_single: vec![top.to_owned()], ..Found::default() };
    if top != "/" {
        found.contenders = inspect::siblings(zk, top, zk.children(path::parent(top)))?;
    }
    // A node that looks like a contender and is none may have locks below it, so this can take rounds.
    let mut dirs = vec![top.to_owned()];
    while !dirs.is_empty() {
        list(zk, dirs, records_suffix, &mut found)?;
        dirs = vec![];
        let mut queues = std::mem::take(&mut found.queues).into_iter();
        while queues.len() > 0 {
            let batch: Vec<_> = queues.by_ref().take(DIRS_PER_BATCH).collect();
            dirs.extend(read_queues(zk, &batch, &mut found)?);
        }
    }
    read_singles(zk, top, &mut found)?;
    // This sorts in place, where `sort_by` would make room for half of the contenders again.
    found.contenders.sort_by_cached_key(|contender| contender.path.clone());
    Ok(found)
}

/// Lists these directories and all below them, but for nodes named like contenders.
fn list(zk: &mut Client, dirs: Vec<String>, records_suffix: &str, found: &mut Found) -> zk::Result<()> {
    let unreadable = zk.list_many(dirs, |dir, children, dirs| {
        found.record_dirs.extend(dir.ends_with(records_suffix).then(|| dir.clone()));
        let others = Queues::new(&dir, &children).others;
        let below = others.iter().map(|name| path::join(&dir, name)).filter(|child| child != "/zookeeper");
        // A zklock that holds a `single` lock has a marker beside it.
        if children.iter().any(|name| Marker::is_marker(name)) {
            found.maybe_single.extend(below.clone());
        }
        dirs.extend(below);
        if others.len() < children.len() {
            found.queues.push((dir, children));
        }
    })?;
    found.unreadable.extend(unreadable);
    Ok(())
}

/// Reads the contenders in these directories, and returns the nodes that only looked like contenders.
fn read_queues(zk: &mut Client, listings: &[(String, Vec<String>)], found: &mut Found) -> zk::Result<Vec<String>> {
    let mut dirs: Vec<_> = listings.iter().map(|(dir, children)| Queues::new(dir, children)).collect();
    let mut all_non_contenders: Vec<_> = dirs.iter_mut().flat_map(Queues::drop_doubtful).collect();
    let mut nodes = HashMap::new();
    let unreadable = zk.read_many(dirs.iter().flat_map(Queues::nodes_to_read).collect(), |path, mut node| {
        // Anyone's nodes may hold a megabyte each.
        if node.data.len() > owner::MAX_BYTES {
            node.data = node.data[..1024].into();
        }
        nodes.insert(path, node);
    })?;
    found.unreadable.extend(unreadable);
    for mut queues in dirs {
        queues.drop_unreadable(&found.unreadable);
        let (contenders, non_contenders) = queues.describe(&nodes);
        found.contenders.extend(contenders);
        all_non_contenders.extend(non_contenders);
    }
    Ok(all_non_contenders)
}

/// Reads the holders of `single` locks. Another program's ephemeral node is one only to someone who names it as one.
fn read_singles(zk: &mut Client, top: &str, found: &mut Found) -> zk::Result<()> {
    let unreadable = zk.read_many(std::mem::take(&mut found.maybe_single), |path, node| {
        let single = (node.stat.ephemeral_owner != 0).then(|| Contender::unnumbered(&path, path.clone(), &node));
        found.contenders.extend(single.filter(|single| single.library == Some(Library::Zklock) || path == top));
    })?;
    found.unreadable.extend(unreadable);
    Ok(())
}
