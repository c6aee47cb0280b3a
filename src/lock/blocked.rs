//! What keeps a contender waiting, as it is told to the user.

use std::sync::Once;

use super::inspect;
use super::layout::Layout;
use super::owner::Owner;
use crate::zk::{self, Client};

/// A lock that others are ahead for. Whoever is in the way is watched.
#[derive(Clone)]
pub struct Blocked {
    pub path: String,
    pub ahead: usize,
    pub(super) first_node: String,
}

impl Blocked {
    /// Reads who is first in the queue; None if they have just gone.
    pub fn holder(&self, zk: &mut Client) -> zk::Result<Option<Owner>> {
        let node = zk.wait(zk.data(&self.first_node))?;
        Ok(node.map(|node| inspect::identify(&self.first_node, &node.data).1))
    }
}

pub fn warn_of_layout(path: &str, theirs: Layout) {
    let theirs = theirs.name();
    warn_once(format!(
        "waiting for a contender of another layout on {path}; with --layout {theirs} it would wait for us too"
    ));
}

/// Prints the run's first warning about its queues, and no other.
pub fn warn_once(message: String) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| warn!("{message}"));
}
