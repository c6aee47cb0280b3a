//! The paths that a shell may offer.

use super::inspect::Queues;
use crate::zk::{self, Client, path};

/// Returns the children of `dir` that start with `prefix` and are not lock nodes. Those
/// with more such children end in a slash.
pub fn paths_in(zk: &mut Client, dir: &str, prefix: &str) -> zk::Result<Vec<String>> {
    /// The most paths that are looked into. More would take too long.
    const MAX_EXPLORED: usize = 100;
    let others = |dir: &str, listing: Option<zk::Listing>| -> Vec<String> {
        let children = zk::names(listing);
        Queues::new(dir, &children).others.iter().map(|name| path::join(dir, name)).collect()
    };
    let mut paths = others(dir, zk.wait(zk.children(dir))?);
    paths.retain(|path| path.starts_with(prefix) && path != "/zookeeper");
    if paths.len() <= MAX_EXPLORED {
        let listings: Vec<_> = paths.iter().map(|path| zk.children(path)).collect();
        for (path, listing) in paths.iter_mut().zip(listings) {
            if !others(path, zk.wait(listing).unwrap_or_default()).is_empty() {
                path.push('/');
            }
        }
    }
    Ok(paths)
}
