//! What keeps a contender waiting, as it is told to the user.

use std::sync::Once;

use super::inspect::Contender;
use super::layout::Layout;
use crate::clock::Moment;
use crate::zk::{self, Client};

/// A lock that others are ahead for. Whoever is in the way is watched.
#[derive(Clone)]
pub struct Blocked {
    pub path: String,
    pub ahead: usize,
    pub first_node: String,
    /// Whether a reservation is ahead, or a run that waits to make one.
    pub is_reserved: bool,
    /// When to look again though no watch has fired, as a reservation will have expired.
    pub check_at: Moment,
}

impl Blocked {
    /// Reads who is first in the queue; None if they have just gone.
    pub fn holder(&self, zk: &mut Client) -> zk::Result<Option<Box<Contender>>> {
        let node = zk.wait(zk.data(&self.first_node))?;
        Ok(node.map(|node| Contender::unnumbered(&self.path, self.first_node.clone(), &node).into()))
    }
}

pub fn warn_of_layout(path: &str, theirs: Layout) {
    warn_once(format!(
        "waiting for a contender of another layout on {path}; with --layout {theirs} it would wait for us too"
    ));
}

/// Prints the run's first warning about its queues, and no other.
pub fn warn_once(message: String) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| warn!("{message}"));
}
