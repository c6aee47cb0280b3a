//! Deleting a key's record, or all of a job's.

use super::{latest, record};
use crate::zk::{self, Client, Error, Op, path};

/// The most deletions in one transaction. With the longest paths and keys, it stays under ZooKeeper's 1 MiB.
const BATCH_SIZE: usize = 400;

/// Finds a key's record, and returns its path and `czxid`.
pub fn find_key(zk: &mut Client, lock: &str, key: &str) -> zk::Result<Option<(String, i64)>> {
    let node = path::join(&record::records_dir(lock), &record::name_of_key(key));
    Ok(zk.wait(zk.stat(&node))?.map(|stat| (node, stat.czxid)))
}

/// Deletes a record that `find_key` found, and no later one. It fails with `NotEmpty` while a run is under way.
pub fn key(zk: &mut Client, (node, czxid): &(String, i64)) -> zk::Result<()> {
    let plan = |zk: &mut Client| {
        let Some((children, _)) = zk.wait(zk.children(node))?.filter(|(_, stat)| stat.czxid == *czxid) else {
            return Ok(vec![]);
        };
        // Another `forget` may be at work too.
        let others = children.iter().filter(|name| name.ends_with(zk::PIN_SUFFIX) && **name != zk.pin_name());
        Ok(others.map(|pin| path::join(node, pin)).chain([node.clone()]).map(Op::delete).collect())
    };
    zk.commit_pinned(node, plan).map(drop)
}

/// Lists the nodes that make up a job's records.
pub fn find_all(zk: &mut Client, lock: &str) -> zk::Result<Vec<String>> {
    let dir = record::records_dir(lock);
    let names = zk::names(zk.wait(zk.children(&dir))?);
    let ours = names.iter().filter(|name| *name == latest::NAME || record::label_of(name).is_some());
    Ok(ours.map(|name| path::join(&dir, name)).collect())
}

/// Deletes the nodes that `find_all` found. It fails with `NotEmpty` while a run is under way.
pub fn all(zk: &mut Client, nodes: &[String]) -> zk::Result<()> {
    if let Some((running, _)) = zk.read_all(nodes.into())?.into_iter().find(|(_, node)| node.stat.num_children > 0) {
        return Err(Error::NotEmpty(running));
    }
    for batch in nodes.chunks(BATCH_SIZE) {
        zk.commit_pinned(path::parent(&batch[0]), |zk| {
            let stored = zk.read_all(batch.into())?.into_iter();
            Ok(stored.map(|(path, node)| Op::Delete { path, version: Some(node.stat.version) }).collect())
        })?;
    }
    Ok(())
}
