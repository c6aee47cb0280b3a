//! Finding every lock in a subtree, among other applications' nodes.

use std::collections::{BTreeSet, HashMap};

use super::inspect::{self, Contender, Survey};
use super::{Client, owner};
use crate::zk::{self, Error, Node, Session, path};

#[derive(Default)]
pub struct Found {
    /// By path; holders first, then waiters in order.
    pub contenders: Vec<Contender>,
    /// The directories whose name ends as asked.
    pub marked: Vec<String>,
    pub unreadable: BTreeSet<String>,
}

pub fn locks_below(session: &mut Session, top: &str, marked_by: &str) -> zk::Result<Found> {
    let mut found = Found::default();
    if top != "/" {
        found.contenders = inspect::siblings(session, top, session.children(path::parent(top)))?;
    }
    // A node that looks like a contender and is none may have locks below it, so this can take rounds.
    let mut dirs = vec![top.to_owned()];
    while !dirs.is_empty() {
        let Listed { queues, ephemerals } = list(session, dirs, top, marked_by, &mut found)?;
        let mut surveys: Vec<_> = queues.iter().map(|(dir, children)| Survey::new(dir, children)).collect();
        let wanted = surveys.iter().flat_map(Survey::nodes_to_read).chain(ephemerals.clone()).collect();
        let read = read(session, wanted, &mut found)?;
        surveys.iter_mut().for_each(|survey| survey.pass_over(&found.unreadable));

        // Another program's ephemeral node is a `single` lock only to someone who names it as one.
        let singles = ephemerals.iter().filter_map(|path| Some(Contender::single(path, read.get(path)?)));
        found.contenders.extend(singles.filter(|single| single.client == Some(Client::Zklock) || single.path == top));
        dirs = vec![];
        for (contenders, lookalikes) in surveys.iter().map(|survey| survey.describe(&read)) {
            found.contenders.extend(contenders);
            dirs.extend(lookalikes);
        }
    }
    found.contenders.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(found)
}

/// For completion: the children of `dir` that start with `prefix` and are not lock nodes. Those
/// with more such children end in a slash.
pub fn paths_in(session: &mut Session, dir: &str, prefix: &str) -> zk::Result<Vec<String>> {
    /// More than this would take too long to look into.
    const MOST_EXPLORED: usize = 100;
    let others = |dir: &str, listing: Option<zk::Listing>| -> Vec<String> {
        let children = listing.map(|(children, _)| children).unwrap_or_default();
        Survey::new(dir, &children).others.iter().map(|name| path::join(dir, name)).collect()
    };
    let mut paths = others(dir, session.wait(session.children(dir))?);
    paths.retain(|path| path.starts_with(prefix) && path != "/zookeeper");
    if paths.len() <= MOST_EXPLORED {
        let listings: Vec<_> = paths.iter().map(|path| session.children(path)).collect();
        for (path, listing) in paths.iter_mut().zip(listings) {
            if !others(path, session.wait(listing).unwrap_or_default()).is_empty() {
                path.push('/');
            }
        }
    }
    Ok(paths)
}

#[derive(Default)]
struct Listed {
    /// Directories with children named like contenders.
    queues: Vec<(String, Vec<String>)>,
    /// Other ephemeral nodes: only their data can show them to be `single` locks.
    ephemerals: Vec<String>,
}

fn list(session: &mut Session, dirs: Vec<String>, top: &str, marked_by: &str, found: &mut Found) -> zk::Result<Listed> {
    let mut listed = Listed::default();
    let visit = |dir: String, listing, dirs: &mut Vec<String>| {
        let Some((children, stat)): Option<zk::Listing> = unless_denied(listing, found)? else { return Ok(()) };
        if stat.ephemeral_owner != 0 {
            let may_be_ours = (1..=owner::LARGEST).contains(&(stat.data_length as usize));
            listed.ephemerals.extend((may_be_ours || dir == top).then_some(dir));
            return Ok(());
        }
        found.marked.extend(dir.ends_with(marked_by).then(|| dir.clone()));
        let others = Survey::new(&dir, &children).others;
        dirs.extend(others.iter().map(|name| path::join(&dir, name)).filter(|child| child != "/zookeeper"));
        if others.len() < children.len() {
            listed.queues.push((dir, children));
        }
        Ok(())
    };
    session.pipeline(dirs, |session, dir| session.children(dir), visit)?;
    Ok(listed)
}

fn read(session: &mut Session, paths: Vec<String>, found: &mut Found) -> zk::Result<HashMap<String, Node>> {
    let mut nodes = HashMap::with_capacity(paths.len());
    let keep = |path, node, _: &mut _| {
        if let Some(Node { mut data, stat }) = unless_denied(node, found)? {
            // Anyone's nodes may hold a megabyte each.
            data.truncate(if data.len() > owner::LARGEST { 1024 } else { data.len() });
            data.shrink_to_fit();
            nodes.insert(path, Node { data, stat });
        }
        Ok(())
    };
    session.pipeline(paths, |session, path| session.data(path), keep)?;
    Ok(nodes)
}

fn unless_denied<T>(answer: zk::Result<Option<T>>, found: &mut Found) -> zk::Result<Option<T>> {
    let Err(Error::Denied(path)) = answer else { return answer };
    found.unreadable.insert(path);
    Ok(None)
}
